"""The tables of cut-offs and of quantiles, against single audits and pandas."""

import numpy as np
import pandas as pd
import pytest
from simulations.cut_off_coverage import DESIGNS, coverage

import evenhand
from evenhand import InputError

SIZE = 3000
rng = np.random.default_rng(0)
PEOPLE = pd.DataFrame({"g": rng.choice(["a", "b", "c", None], SIZE, p=[0.5, 0.3, 0.15, 0.05]), "s": rng.random(SIZE)})
PEOPLE["s"] **= np.where(PEOPLE.g == "b", 1.4, 1)
PEOPLE = PEOPLE.assign(y=rng.random(SIZE) < PEOPLE.s, w=rng.random(SIZE) + 0.5, who=rng.integers(0, 900, SIZE))
USUAL = {"score": "s", "label": "y", "favorable": "positive", "reference": {"g": "c"}}
RISK = {"score_direction": "opposite", "label_direction": "opposite"}


def ends(estimate):
    return pytest.approx((estimate.value, estimate.low, estimate.high))


@pytest.mark.parametrize("more", [{}, {"weight": "w"}, {"id": "who"}, {"favorable": "negative"}, RISK])
def test_each_row_is_what_an_audit_at_that_cut_off_gives(more):
    options = USUAL | more
    table = evenhand.audit(PEOPLE, "g", thresholds=[0.612345, 0.3], tops=[0.75], **options).cut_offs[0]
    assert len(table.rows) == 3
    for row in table.rows:
        cut = {"threshold": row.threshold} if row.top is None else {"top": row.top}
        single = evenhand.audit(PEOPLE, "g", **cut, **options)
        assert row.share == pytest.approx(single.rate("selection_rate").value)
        b = row.groups[1]
        assert len(b.metrics) == 5
        for name, rate in b.metrics.items():
            assert (rate.value, rate.low, rate.high) == ends(single.rate(name, g="b"))
        versus = next(gap for gap in single.comparisons if (gap.metric, gap.group) == ("favorable_rate", b.group))
        assert (b.ratio.value, b.ratio.low, b.ratio.high) == ends(versus.ratio)


def test_deciles_are_those_of_pandas():
    table = evenhand.audit(PEOPLE, "g", quantiles=10, **USUAL).quantiles[0]
    decile = pd.qcut(PEOPLE.s, 10, labels=False)
    b = PEOPLE[PEOPLE.g == "b"].groupby(decile).y
    assert [row.share for row in table.rows] == pytest.approx([0.1] * 10)
    assert [row.groups[1].share.value for row in table.rows] == pytest.approx(list(b.size() / b.size().sum()))
    assert [row.groups[1].outcome_rate.value for row in table.rows] == pytest.approx(list(b.mean()))


def test_ties_are_owned_up_to():
    tied = PEOPLE.assign(s=(PEOPLE.s > 0.5).astype(int) + (PEOPLE.s > 0.9))
    text = " ".join(str(evenhand.audit(tied, "g", tops=[0.7], quantiles=10, **USUAL)).split())
    assert f"the nearest to the top 70% is {(tied.s > 0).mean():.1%}" in text
    assert "Ties allow only 3." in text


@pytest.mark.parametrize("decision", [{}, {"decision": "ok"}])
def test_error_rates_are_withheld_where_only_the_approved_have_labels(decision):
    data = PEOPLE.assign(ok=PEOPLE.s > 0.5, y=PEOPLE.y.astype(float).where(PEOPLE.s > 0.5))
    result = evenhand.audit(data, "g", thresholds=[0.7], quantiles=4, **USUAL, **decision)
    assert list(result.cut_offs[0].rows[0].groups[0].metrics) == ["favorable_rate", "selection_rate"]
    assert result.quantiles[0].labels_are_selective


def test_the_command_line_writes_tables_that_load(cli, tmp_path):
    PEOPLE.to_csv(tmp_path / "a.csv", index=False)
    asked = ["--tops=0.5", "--tops=0.25", "--thresholds=0.1", "--quantiles=5", "--favorable=positive"]
    cli("audit", tmp_path / "a.csv", "--group=g", "--score=s", *asked, "--json", tmp_path / "r.json")
    result = evenhand.load_result(tmp_path / "r.json")
    assert [row.top for row in result.cut_offs[0].rows] == [0.25, 0.5, None]
    assert result.cut_offs[0].reference == {"g": "a"}
    assert len(result.quantiles[0].rows) == 5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"score": "s", "tops": [0.5]}, "--favorable"),
        ({"decision": "y", "quantiles": 10}, "--score"),
        (USUAL | {"tops": [50]}, "--tops 0.5"),
        (USUAL | {"thresholds": ["high"]}, "thresholds holds high. Give a finite number"),
        (USUAL | {"quantiles": 0.1}, "whole number"),
    ],
)
def test_what_cannot_be_tabled_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        evenhand.audit(PEOPLE, "g", **options)


def test_a_tally_is_refused():
    with pytest.raises(InputError, match="need the rows"):
        evenhand.audit(evenhand.tally(PEOPLE, "g", score="s"), quantiles=10)


def test_intervals_hold_at_a_cut_off_that_comes_from_the_same_rows():
    found = coverage(DESIGNS["300 people, top 75%"], runs=100)
    assert min(share for key, share in found.items() if key[0] == "reported") >= 0.89


POINTS = {"g": list("aabb"), "s": [650, 700, 650, 700], "n": [800, 200, 400, 600]}


def test_a_cut_off_under_four_fifths_is_among_the_findings():
    result = evenhand.audit(
        POINTS, "g", score="s", count="n", favorable="positive", thresholds=[600, 680], reference={"g": "b"}
    )
    findings = " ".join(str(result).split("At each cut-off")[0].split())
    assert "At 1 of 2 cut-offs, the favourable rate for g: a would be under four-fifths" in findings


@pytest.mark.parametrize(("threshold", "cautioned"), [(0.5, True), (680, False)])
def test_a_threshold_off_the_scale_is_pointed_out(threshold, cautioned):
    result = evenhand.audit(POINTS, "g", score="s", count="n", threshold=threshold)
    assert ("Check the threshold" in result.reading.text[0]) == cautioned
