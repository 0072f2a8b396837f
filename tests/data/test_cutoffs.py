"""`top`, against trying every cut-off."""

import duckdb
import ibis
import numpy as np
import pandas as pd
import polars as pl
import pytest

import evenhand
from evenhand import InputError
from evenhand.data import cutoffs
from evenhand.mitigate.steering import CutOff
from evenhand.stats.shares import cut_at_share

SIZE = 600
rng = np.random.default_rng(0)
SCORES = {
    "smooth": rng.random(SIZE),
    "deciles": rng.integers(1, 11, SIZE),
    "outlier": np.r_[1e12, rng.normal(size=SIZE - 1)],
    "narrow": 1e9 + rng.random(SIZE) * 1e-5,
    "mostly zero": np.where(rng.random(SIZE) < 0.7, 0, rng.random(SIZE) * 1e-9),
    "float32": rng.random(SIZE).round(2).astype(np.float32),
}
PEOPLE = pd.DataFrame(
    {"g": rng.choice(["a", "b", "c"], SIZE), "n": rng.integers(0, 4, SIZE), "w": rng.random(SIZE), **SCORES}
)
ENGINES = {
    "pandas": lambda frame: frame,
    "polars": lambda frame: pl.from_pandas(frame).lazy(),
    "duckdb": duckdb.from_df,
    "ibis": ibis.memtable,
}
TIED = {"g": list("abababab"), "s": [1, 1, 2, 2, 3, 3, 4, 4], "n": [500, 500, 2500, 2500, 1500, 1500, 500, 500]}


def by_brute_force(scores, weights, top, opposite=False):
    """The share that is nearest to `top` among all cut-offs with someone on either side, and the larger of two."""
    levels = np.unique(scores[weights > 0])[1:]
    shares = [np.average((scores >= level) != opposite, weights=weights) for level in levels]
    return min(shares, key=lambda share: (round(abs(share - top), 10), -share))


def selected(data, **options):
    return evenhand.audit(data, "g", **options).rate("selection_rate").value


@pytest.mark.parametrize("score", SCORES)
@pytest.mark.parametrize("few_rows", [500_000, 3])
def test_the_share_is_the_nearest_that_ties_allow(score, few_rows, monkeypatch):
    monkeypatch.setattr(cutoffs, "_FEW_ROWS", few_rows)
    options = {"score": score, "count": "n", "weight": "w", "missing": {score: []}}  # The outlier is a real score.
    for top in (0.0001, 0.25, 0.5, 0.9999):
        for direction in ("same", "opposite"):
            found = selected(PEOPLE, top=top, score_direction=direction, **options)
            expected = by_brute_force(SCORES[score], (PEOPLE.n * PEOPLE.w).to_numpy(), top, direction == "opposite")
            assert found == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("score", ["smooth", "deciles", "outlier", "float32"])
def test_each_engine_cuts_among_the_rows_that_are_kept(engine, score):
    kept = PEOPLE[PEOPLE.g != "c"]
    found = selected(ENGINES[engine](PEOPLE), score=score, top=0.3, count="n", exclude={"g": "c"})
    assert found == pytest.approx(by_brute_force(kept[score].to_numpy(), kept.n.to_numpy(), 0.3), abs=1e-12)


@pytest.mark.parametrize("engine", ["pandas", "duckdb"])
def test_rows_that_are_dropped_do_not_move_the_cut_off(engine):
    data = pd.DataFrame({"g": list("ab") * 50, "s": [None, *range(99)], "who": [*range(81), *[None] * 19]})
    assert selected(ENGINES[engine](data), score="s", top=0.25, id="who", drop_missing=True) == 0.25


def test_of_two_cut_offs_that_are_equally_near_the_one_that_selects_more_is_taken():
    assert selected(TIED, score="s", count="n", top=0.25) == 0.4
    assert selected(TIED, score="s", count="n", top=0.35, score_direction="opposite") == 0.6


def test_mitigators_cut_by_the_same_rule():
    scores = SCORES["deciles"].astype(float)
    for top in np.linspace(0.1, 0.9, 17):
        expected = by_brute_force(scores, np.ones(SIZE), top)
        assert np.mean(scores >= cut_at_share(scores, None, top)) == expected
        assert np.mean(scores >= CutOff(0.5, top).among(scores, None)) == expected


def test_the_result_gives_the_threshold_and_the_share_that_it_selects(cli, tmp_path):
    pd.DataFrame(TIED).to_csv(tmp_path / "a.csv", index=False)
    result = cli("audit", tmp_path / "a.csv", "--group=g", "--score=s", "--count=n", "--top=0.3", "--json=-").json()
    assert (result["settings"]["top"], result["settings"]["threshold"]) == (0.3, 3)
    assert "s at or above 3 is positive" in result["reading"]["text"][0]
    assert "40.0% got the positive decision, not 30%" in result["reading"]["text"][1]


def policy(top):
    data = {"groups": "g", "score": "s", "count": "n", "top": top, "favorable": "positive"}
    return {"format": 1, "model": {"name": "m"}, "data": data, "limit": [{"criterion": "four_fifths"}]}


def test_a_gate_does_not_pass_on_a_share_far_from_the_policys():
    assert evenhand.gate(TIED, policy(0.4)).verdict == "pass"
    assert evenhand.gate(TIED, policy(0.7)).verdict == "inconclusive"


def test_tallies_that_were_cut_at_different_scores_do_not_add(tmp_path):
    first = evenhand.tally(TIED, "g", score="s", count="n", top=0.4)
    first.save(tmp_path / "t.json")
    assert evenhand.Tally.load(tmp_path / "t.json") == first
    assert evenhand.audit(first + first).rate("selection_rate").value == 0.4
    second = evenhand.tally(TIED | {"s": [2 * s for s in TIED["s"]]}, "g", score="s", count="n", top=0.4)
    with pytest.raises(InputError, match="cut at different scores"):
        first + second


@pytest.mark.parametrize("option", [{"exclude": {"g": "a"}}, {"score_direction": "opposite"}])
def test_a_tally_refuses_what_would_move_its_cut_off(option):
    with pytest.raises(InputError, match="counted with"):
        evenhand.audit(evenhand.tally(TIED, "g", score="s", count="n", top=0.4), **option)


def test_an_explanation_says_that_each_period_has_its_own_cut_off():
    later = TIED | {"s": [2 * s for s in TIED["s"]]}
    text = " ".join(evenhand.explain_change(TIED, later, "g", score="s", count="n", top=0.4).reading.text)
    assert "its own score, from 3 to 6" in text


def test_the_monitor_cuts_each_batch_by_itself(tmp_path):
    monitor = evenhand.Monitor(policy(0.4), tmp_path / "store.db")
    monitor.add(TIED, batch="2026-01-01")
    monitor.add(TIED | {"s": [2 * s for s in TIED["s"]]}, batch="2026-01-02")
    assert not monitor.status().alerts
    with pytest.raises(InputError, match="one batch at a time"):
        monitor.add(TIED | {"day": ["2026-02-01"] * 8}, time="day")


def test_a_scan_takes_a_share_or_a_number_of_subgroups():
    data = PEOPLE.assign(s=PEOPLE.smooth + (PEOPLE.g == "a"))
    found = evenhand.scan(data, ["g"], score="s", top=0.25, metric="selection_rate", subgroups=1)
    assert found.overall.value == 0.25
    assert len(found.subgroups) == 1
    assert len(evenhand.scan(data, ["g"], score="s", threshold=1, top=1, metric="selection_rate").subgroups) == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"score": "s", "top": 75}, "--top 0.75"),
        ({"score": "s", "top": 0}, "between 0 and 1"),
        ({"score": "s", "top": 0.5, "threshold": 2}, "not both"),
        ({"decision": "s", "top": 0.5}, "--score"),
        ({"score": "same", "top": 0.5}, "fewer than two different scores"),
    ],
)
def test_what_cannot_be_cut_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        evenhand.tally(TIED | {"same": [1] * 8}, "g", **options)


@pytest.mark.parametrize("cut", [{"top": 0.25}, {"threshold": 11}, {}])
@pytest.mark.parametrize("name", ["Rank", "final_rank", "ListRanking"])
def test_a_column_of_ranks_needs_its_direction(name, cut):
    ranks = {"g": ["a"] * 20 + ["b"] * 20, name: np.arange(1, 41)}
    with pytest.raises(InputError, match=r"looks like a rank.*--score-direction opposite"):
        evenhand.impact(ranks, "g", score=name, favorable="positive", **cut)
    found = evenhand.impact(ranks, "g", score=name, score_direction="opposite", favorable="positive", **cut)
    assert [row.selected for row in found.tables[0].groups] == [10 if cut else 20, 0]


def test_a_percentile_rank_is_a_score():
    ranks = {"g": ["a", "b"] * 20, "Percentile rank": np.arange(1, 41)}
    assert evenhand.impact(ranks, "g", score="Percentile rank", top=0.25, favorable="positive").cut_off == 31


def test_several_cut_offs_within_strata_are_refused_with_a_way_that_works():
    data = {"g": ["a", "b"] * 20, "job": ["x"] * 20 + ["y"] * 20, "s": np.arange(40)}
    with pytest.raises(InputError, match="--where job=VALUE"):
        evenhand.audit(data, "g", score="s", thresholds=[5, 9], control="job", favorable="positive")


def test_a_command_with_one_cut_off_points_to_the_audit(cli):
    assert "give it to evenhand audit" in cli("impact", "a.csv", "--thresholds", "60").err
