from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.optimize import linprog
from simulations.ranking_checks import candidates

from evenhand import InputError
from evenhand.ranking import Reranker, rerank

FLOORS = {1: 0.3, 2: 0.25}


def achieved(scores, groups, kinds, top):
    """Total relevance, shares of exposure, and each kind of user's relative loss."""
    weights = 1 / np.log2(np.arange(2, top.shape[1] + 2))
    relevance, best = np.take_along_axis(scores, top, 1) @ weights, -np.sort(-scores)[:, : len(weights)] @ weights
    shares = [((np.take_along_axis(groups, top, 1) == g) @ weights).mean() / weights.sum() for g in range(3)]
    return relevance.sum(), shares, 1 - np.bincount(kinds, relevance) / np.bincount(kinds, best)


def optimum(scores, groups, kinds, k, cap):
    """The linear program over every user, candidate and place."""
    users, width = scores.shape
    weights = 1 / np.log2(np.arange(2, k + 2))
    gain, best = scores[..., None] * weights, np.bincount(kinds, -np.sort(-scores)[:, :k] @ weights)
    rows = [-((groups == g)[..., None] * weights).ravel() / users / weights.sum() for g in FLOORS]
    apart = (gain * np.where(kinds, 1 / best[1], -1 / best[0])[:, None, None]).ravel()
    once = sparse.kron(sparse.eye(users * width), np.ones((1, k)))
    filled = sparse.kron(sparse.eye(users), sparse.kron(np.ones((1, width)), sparse.eye(k)))
    right = [*(-share for share in FLOORS.values()), cap or 1, cap or 1, *np.ones(users * width)]
    return -linprog(
        -gain.ravel(), sparse.vstack([np.array([*rows, apart, -apart]), once]), right, filled, np.ones(users * k)
    ).fun


@pytest.mark.parametrize("cap", [None, 0.005])
@pytest.mark.parametrize("seed", range(5))
def test_within_one_per_cent_of_the_linear_program(seed, cap):
    scores, groups, kinds = candidates([12, 30, 60, 200, 40][seed], 15, seed)
    top = rerank(scores, groups, 4, floors=FLOORS, user_groups=kinds, max_user_gap=cap).top
    relevance, shares, losses = achieved(scores, groups, kinds, top)
    assert all(len(set(row)) == 4 for row in top.tolist())
    assert all(shares[g] >= floor - 1e-8 for g, floor in FLOORS.items())
    assert np.ptp(losses) <= (cap or 1) + 1e-8
    assert relevance >= 0.99 * optimum(scores, groups, kinds, 4, cap)


@pytest.mark.parametrize("tied", [False, True])
def test_a_large_batch_meets_targets_exactly(tied):
    scores, groups, kinds = candidates(12_000, 40)
    scores = scores.round(1) if tied else scores
    result = rerank(scores, groups, targets={0: 0.4, 2: 0.3}, user_groups=kinds, max_user_gap=0.01)
    _, shares, losses = achieved(scores, groups, kinds, result.top)
    assert shares == pytest.approx([0.4, 0.3, 0.3], abs=0.01001)
    assert np.ptp(losses) <= 0.01 + 1e-8
    assert [user["loss"] for user in result["users"]] == pytest.approx(losses)
    assert result["tradeoff"][0]["relevance_kept"] > result["tradeoff"][-1]["relevance_kept"]


def test_it_says_when_the_candidates_cannot_do_it():
    scores, groups = [[0.9, 0.8, 0.1], [0.5, np.nan, np.nan]], ["a", "a", "b"]
    with pytest.raises(InputError, match=r'cannot meet.*"b" 33.3% of exposure, not 60.0%'):
        rerank(scores, groups, 2, floors={"b": 0.6}, discount=False)
    closest = rerank(scores, groups, 2, floors={"b": 0.6}, discount=False, strict=False)
    assert (closest.met, sorted(closest.top[0]), closest.top[1].tolist()) == (False, [0, 2], [0, -1])


def test_a_request_at_a_time_nears_the_batch_and_can_be_saved(tmp_path):
    scores, groups, kinds = candidates(6000, 40)
    reranker = Reranker([0, 1, 2], floors=FLOORS, user_groups=[0, 1], max_user_gap=0.01)
    top = [reranker.rank(*request) for request in zip(scores[:3000], groups, kinds, strict=False)]
    reranker.save(tmp_path / "state.json")
    reranker = Reranker.load(tmp_path / "state.json")
    top += [reranker.rank(*request) for request in zip(scores[3000:], groups[3000:], kinds[3000:], strict=True)]
    relevance, shares, losses = achieved(scores, groups, kinds, np.array(top))
    assert (
        min(shares[g] - floor for g, floor in FLOORS.items()) > -0.002,
        np.ptp(losses) < 0.013,
        reranker.status()["met"],
    ) == (True, True, True)
    assert (
        relevance
        > 0.99
        * achieved(
            scores, groups, kinds, rerank(scores, groups, floors=FLOORS, user_groups=kinds, max_user_gap=0.01).top
        )[0]
    )
    assert (tmp_path / "state.json").stat().st_size < 1000


def test_an_unreachable_floor_shows_in_the_status():
    reranker = Reranker(["a", "b"], 2, floors={"b": 0.9})
    for _ in range(3000):
        reranker.rank([3, 2, 1], ["a", "a", "b"])
    assert reranker.status()["unreachable"]
    with pytest.raises(InputError, match="finite"):
        reranker.rank([3, np.nan, 1], ["a", "a", "b"])


def test_format_1_keeps_opening():
    assert Reranker.load(Path(__file__).with_name("reranker_format_1.json")).status()["requests"] == 100


def test_the_command_line(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scores = np.random.default_rng(0).random((50, 30)) * np.linspace(1, 0.3, 30)
    pd.DataFrame({"user": np.repeat(np.arange(50), 30), "item": np.tile(np.arange(30), 50), "score": scores.ravel()})[
        3:
    ].to_csv("c.csv", index=False)
    pd.DataFrame({"item": range(30), "kind": np.repeat(["head", "tail"], 15)}).to_csv("i.csv", index=False)
    tables = ["--items", "i.csv", "--item-group", "kind", "--k", 5]
    assert (
        "Every demand is met"
        in cli(
            "ranking", "rerank", "c.csv", *tables, "--min-exposure-ratio", 0.8, "--out", "o.csv", "--html", "r.html"
        ).out
    )
    assert (
        0.8 <= cli("ranking", "audit", "o.csv", *tables, "--json", "-").json()["lowest"][1]["estimate"]["value"] < 0.82
    )
