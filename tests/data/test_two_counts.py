"""Applicants and selected as two columns, against the same people in a row for each decision."""

import duckdb
import ibis
import pandas as pd
import polars as pl
import pytest

import evenhand
from evenhand import InputError

WIDE = pd.DataFrame(
    {
        "job": ["clerk", "clerk", "cook", "cook", "guard", "guard"],
        "sex": ["f", "m"] * 3,
        "applicants": [120, 200, 80, 41, 7, 33],
        "hired": [24, 90, 0, 41, 3, 12],
        "w": [1.5, 0.3, 2.0, 1.0, 0.7, 1.1],
    }
)
LONG = pd.concat([WIDE.assign(ok=1, n=WIDE.hired), WIDE.assign(ok=0, n=WIDE.applicants - WIDE.hired)])
LONG = LONG.drop(columns=["applicants", "hired"])
TWO, ONE = {"count": "applicants", "selected": "hired"}, {"count": "n", "decision": "ok"}
ENGINES = {
    "pandas": lambda frame: frame,
    "polars": lambda frame: pl.from_pandas(frame).lazy(),
    "duckdb": duckdb.from_df,
    "ibis": ibis.memtable,
}


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("more", [{}, {"weight": "w"}, {"id": "job"}, {"exclude": {"job": "cook"}, "control": "job"}])
def test_an_audit_equals_that_of_the_long_table(engine, more):
    wide = evenhand.audit(ENGINES[engine](WIDE), "sex", **TWO, **more)
    long = evenhand.audit(LONG, "sex", **ONE, **more)
    assert wide.n == long.n
    assert wide.rows == long.rows / 2
    assert str(wide.gap("selection_rate").ratio) == str(long.gap("selection_rate").ratio)


def test_a_saved_tally_opens_and_says_how_it_was_read(tmp_path):
    evenhand.tally(WIDE, "sex", **TWO).save(tmp_path / "t.json")
    result = evenhand.audit(tmp_path / "t.json")
    assert result.rate("selection_rate", sex="f").value == pytest.approx(27 / 207)
    assert "counted in hired is positive (170 people)" in result.reading.text[0]


def test_a_scan_equals_that_of_the_long_table():
    options = {"metric": "selection_rate", "favorable": "positive"}
    wide = evenhand.scan(WIDE, ["job", "sex"], **TWO, **options)
    assert wide.subgroups
    assert wide.subgroups == evenhand.scan(LONG, ["job", "sex"], **ONE, **options).subgroups
    assert wide.rows == 6


def test_the_gate_and_an_explanation_take_it():
    data = {"groups": "sex", "favorable": "positive", **TWO}
    policy = {"format": 1, "model": {"name": "m"}, "data": data, "limit": [{"criterion": "four_fifths"}]}
    assert evenhand.gate(WIDE, policy).verdict == "fail"
    assert evenhand.explain_change(WIDE, WIDE.assign(hired=WIDE.applicants // 2), "sex", **TWO).changes


def test_impact_from_a_file(cli, tmp_path):
    WIDE.to_csv(tmp_path / "a.csv", index=False)
    options = ["--group=sex", "--count=applicants", "--selected=hired", "--favorable=positive", "--json=-"]
    women = cli("impact", tmp_path / "a.csv", *options).json()["tables"][0]["groups"][0]
    assert women["ratio"]["value"] == pytest.approx((27 / 207) / (143 / 274))


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(
    ("first", "message"),
    [(121, 'greater than "applicants" in 1 row, as for sex "f"'), (0.2, "fractional"), (None, "missing in 1 row")],
)
def test_an_impossible_number_selected_is_refused(engine, first, message):
    table = WIDE.assign(hired=[first, *WIDE.hired[1:]])
    with pytest.raises(InputError, match=message):
        evenhand.tally(ENGINES[engine](table), "sex", **TWO)


def test_a_row_with_no_number_selected_is_left_out_whole():
    result = evenhand.audit(WIDE.assign(hired=[None, *WIDE.hired[1:]]), "sex", drop_missing=True, **TWO)
    assert result.n == 361
    assert [lost.n for lost in result.reading.left_out] == [120]


@pytest.mark.parametrize("column", ["job", "sex"])
def test_a_row_of_totals_is_refused(column):
    totals = WIDE.groupby("sex" if column == "job" else "job", as_index=False)[["applicants", "hired", "w"]].sum()
    with pytest.raises(InputError, match="counted twice"):
        evenhand.tally(pd.concat([WIDE, totals.assign(**{column: "All"})]), "sex", **TWO)


@pytest.mark.parametrize("rows", [2, 6])
def test_counts_given_as_the_decision_get_the_option(rows):
    with pytest.raises(InputError, match="--selected hired"):
        evenhand.tally(WIDE[:rows], "sex", decision="hired", count="applicants")


@pytest.mark.parametrize(
    "options",
    [{"selected": "hired"}, {**TWO, "decision": "w"}, {**TWO, "count": "Hired"}, {**TWO, "task": "multiclass"}],
)
def test_options_that_contradict_it_are_refused(options):
    with pytest.raises(InputError, match="selected"):
        evenhand.tally(WIDE, "sex", **options)
