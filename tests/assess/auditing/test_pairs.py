"""Ids that were seen in two groups, and repeated people, against known truths."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import evenhand
from evenhand.assess.auditing.pairs import pairs_of
from evenhand.report.pairs import pair_blocks
from evenhand.report.vocabulary import Vocabulary


def cvs(seed, penalty=3.0, size=200):
    """Each CV is scored under two names."""
    rng = np.random.default_rng(seed)
    merit = np.tile(rng.normal(60, 18, size), 2)
    second = np.arange(2 * size) >= size
    return {
        "cv": np.tile(np.arange(size) + seed * size, 2),
        "name": np.where(second, "b", "a"),
        "score": merit - penalty * second + rng.normal(0, 1, 2 * size),
    }


def count(data, groups="name", **more):
    return evenhand.tally(data, groups, **{"score": "score", "threshold": 60, "id": "cv"} | more)


def pairs(data, reference=None, **more):
    return pairs_of(count(data, **more), reference or {}, 0.05)


def test_200_cvs_under_two_names_give_the_flips_and_the_change_in_score():
    data = cvs(0)
    as_a, as_b = data["score"].reshape(2, -1)
    (found,) = pairs(data)
    paired_t = stats.ttest_rel(as_b, as_a).confidence_interval()
    assert (found.group, found.against, found.n) == ("b", "a", 200)
    assert found.lost.n == ((as_a >= 60) & (as_b < 60)).sum() > 8
    assert found.gained.n == ((as_a < 60) & (as_b >= 60)).sum()
    assert found.rate_change.high < 0
    assert found.score_change.value == pytest.approx((as_b - as_a).mean())
    assert (found.score_change.low, found.score_change.high) == pytest.approx(paired_t, abs=0.02)
    assert f"only as a in {found.lost.n:.0f} " in pair_blocks([found], Vocabulary())[0].blocks[0].items[0]


def test_a_penalty_is_found_and_covered_and_none_is_invented():
    penalised = [pairs(cvs(seed))[0] for seed in range(100)]
    even = [pairs(cvs(seed, penalty=0))[0] for seed in range(100)]
    assert all(found.score_change.high < 0 for found in penalised)
    assert np.mean([found.rate_change.high < 0 for found in penalised]) >= 0.95
    assert np.mean([found.score_change.low < -3 < found.score_change.high for found in penalised]) >= 0.9
    assert np.mean([found.rate_change.low < 0 < found.rate_change.high for found in even]) >= 0.93


def test_ten_rows_a_person_are_covered_at_the_stated_level():
    def covers(seed, id):
        rng = np.random.default_rng(seed)
        who = np.arange(2000) // 10
        data = {"who": who + 200 * seed, "sex": who % 2, "ok": (rng.random(200) < 0.4)[who]}
        rate = evenhand.audit(data, "sex", decision="ok", id=id)["overall"]["metrics"]["selection_rate"]
        return rate["low"] < 0.4 < rate["high"]

    assert np.mean([covers(seed, "who") for seed in range(100)]) >= 0.91
    assert np.mean([covers(seed, None) for seed in range(40)]) < 0.7


def test_the_reference_turns_the_comparison_round():
    (forward,), (back,) = pairs(cvs(1)), pairs(cvs(1), {"name": "b"})
    assert (back.group, back.against) == ("a", "b")
    assert back.gained == forward.lost
    assert back.score_change.high == pytest.approx(-forward.score_change.low)


def test_several_rows_and_groups_with_weights_match_brute_force():
    rng = np.random.default_rng(2)
    data = pd.DataFrame({"cv": rng.integers(0, 80, 400), "name": rng.choice(["a", "b", "c", None], 400)})
    data = data.assign(score=rng.normal(60, 9, 400), w=1.0 + data.cv % 3)
    found = pairs(data, {"name": "b"}, weight="w")
    assert [(entry.group, entry.against) for entry in found] == [("a", "b"), ("c", "b")]
    for entry in found:
        both = data[data.name == entry.group].merge(data[data.name == "b"], on="cv", suffixes=("", "_b"))
        both = both.assign(gained=(both.score >= 60) & (both.score_b < 60), change=both.score - both.score_b)
        each = both.groupby("cv")[["gained", "change", "w"]].mean()
        assert entry.n == len(each)
        assert entry.gained.n == pytest.approx(each.gained.sum())
        assert entry.gained.share.value == pytest.approx(np.average(each.gained, weights=each.w))
        assert entry.score_change.value == pytest.approx(np.average(each.change, weights=each.w))


def test_a_regression_has_a_change_and_no_flips():
    (found,) = pairs(cvs(3), task="regression", threshold=None)
    assert found.gained is None
    assert found.score_change == pairs(cvs(3))[0].score_change


def test_ids_that_stay_in_one_group_make_no_pairs():
    assert pairs(cvs(0) | {"cv": np.arange(400) // 2}) == ()


def test_pairs_survive_saving_and_a_turned_score(tmp_path):
    count(cvs(4)).save(tmp_path / "t.json")
    turned = evenhand.tally(tmp_path / "t.json", score_direction="opposite")
    assert pairs_of(turned, {}, 0.05) == pairs(cvs(4), score_direction="opposite")


def test_added_tallies_gain_evidence_only_from_new_ids():
    def width(tallies):
        (found,) = pairs_of(sum(tallies), {}, 0.05)
        return found.score_change.high - found.score_change.low

    alone = width([count(cvs(5))])
    assert width([count(cvs(5))] * 4) > 0.85 * alone
    assert width([count(cvs(seed)) for seed in range(5, 9)]) < 0.65 * alone
