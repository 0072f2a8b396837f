"""A score far below the rest stays a candidate, and does not hide the cost of re-ranking."""

import numpy as np
import pytest
from simulations.ranking_checks import candidates

from evenhand.ranking import Reranker, rerank
from evenhand.ranking.demoted import lowest_ordinary

SCORES, GROUPS, KINDS = candidates(400, 60)
FLOORS = {1: 0.3, 2: 0.25}
WEIGHTS = 1 / np.log2(np.arange(2, 7))


def losses_by_hand(scores, top):
    kept, best = np.take_along_axis(scores, top, 1) @ WEIGHTS, -np.sort(-scores)[:, :5] @ WEIGHTS
    return 1 - np.bincount(KINDS, kept) / np.bincount(KINDS, best)


def demoted(share, penalty):
    is_demoted = np.random.default_rng(1).random(SCORES.shape) < share
    is_demoted[7, 3] = True
    return SCORES - penalty * is_demoted


@pytest.mark.parametrize(("share", "penalty"), [(0, 50), (0, 2), (0.01, 50), (0.6, 50)])
def test_the_losses_and_their_cap_are_those_of_the_ordinary_scores(share, penalty):
    scores = demoted(share, penalty)
    result = rerank(scores, GROUPS, 5, floors=FLOORS, user_groups=KINDS, max_user_gap=0.002)
    losses = losses_by_hand(scores, result.top)
    assert [group.loss for group in result.users] == pytest.approx(losses)
    assert np.ptp(losses) <= 0.002 + 1e-8
    assert f"Taken as demoted: {(scores < 0).sum():,} score" in result.notes[0]


def test_a_request_at_a_time_measures_the_same_losses():
    scores = demoted(0.02, 50)
    reranker = Reranker([0, 1, 2], 5, floors=FLOORS, user_groups=[0, 1])
    top = np.array([reranker.rank(*request) for request in zip(scores, GROUPS, KINDS, strict=True)])
    assert list(reranker.status().losses.values()) == pytest.approx(losses_by_hand(scores, top))


def test_demoted_scores_in_the_models_own_lists_have_no_relevance():
    scores = SCORES.copy()
    scores[:20] -= 50
    result = rerank(scores, GROUPS, 5, floors=FLOORS)
    shown = np.take_along_axis(scores, result.top, 1) @ WEIGHTS
    best = -np.sort(-scores)[:, :5] @ WEIGHTS
    assert result.relevance_kept == pytest.approx(1 - (best - shown).sum() / best[20:].sum())
    assert result.scores.after == pytest.approx(shown.mean() / WEIGHTS.sum())


@pytest.mark.parametrize("width", [5, 30, 300])
def test_ordinary_negative_scores_are_seldom_taken_for_demoted(width):
    rng = np.random.default_rng(0)
    shape = (1000, width)
    for scores in (rng.normal(size=shape), -rng.random(shape), rng.integers(-2, 3, shape).astype(float)):
        falling = -np.sort(-scores)
        assert (lowest_ordinary(falling, falling[:, 1]) > falling[:, -1]).mean() < 0.02


@pytest.mark.parametrize("link", [lambda logits: logits, lambda logits: -np.logaddexp(0, -logits)])
def test_scores_that_one_strong_feature_splits_in_two_are_not_demoted(link):
    rng = np.random.default_rng(0)
    scores = link(rng.uniform(-1, 1, SCORES.shape) + np.where(rng.random(SCORES.shape) < 0.3, 5, -5))
    assert rerank(scores, GROUPS, 5, floors=FLOORS).scores.zero == scores.min()


def test_many_scores_at_one_low_value_are_demoted():
    scores = np.where(demoted(0.4, 50) < 0, -2, SCORES)
    assert rerank(scores, GROUPS, 5, floors=FLOORS).scores.zero == 0
