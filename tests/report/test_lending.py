"""What a lender reads of adjusted gaps, matched files and their limits says the same in every form."""

import csv

import numpy as np
import openpyxl
import pandas as pd
import pytest

import evenhand
from evenhand.assess.combined import combine
from evenhand.errors import InputError
from evenhand.report.gate_plot import plotted
from evenhand.report.vocabulary import Vocabulary

DECIDED = {"decision": "denied", "favorable": "negative", "reference": {"g": "r"}}
MATCHED = {"factors": ["ltv"], "better": {"ltv": "lower"}, "id": "app", **DECIDED}


@pytest.fixture(scope="module")
def loans():
    rng = np.random.default_rng(0)
    g = np.repeat(["r", "a", "few"], [3000, 1000, 12])
    ltv = rng.normal(75, 10, len(g)).round(1)
    denied = rng.random(len(g)) < 0.2 + 0.1 * (g == "a")
    rate = 5 + 0.2 * (g == "a") + rng.normal(0, 0.3, len(g))
    return pd.DataFrame({"app": range(len(g)), "g": g, "ltv": ltv, "denied": denied, "rate": rate})


def policy(criterion="adjusted_gap", **data):
    limit = {"criterion": criterion, "max_difference": 0.02, "factors": ["ltv"]}
    data = {"groups": "g", "reference": {"g": "r"}} | data
    return {"format": 1, "model": {"name": "pricing"}, "data": data, "limit": [limit]}


def book_of(result, folder):
    result.to_xlsx(folder / "book.xlsx")
    book = {sheet.title: list(sheet.values) for sheet in openpyxl.load_workbook(folder / "book.xlsx")}
    return {title: [dict(zip(rows[0], row, strict=True)) for row in rows[1:]] for title, rows in book.items()}


def test_co_applicants_are_one_case(loans, tmp_path):
    repeated = pd.concat([loans, loans.sample(frac=0.4, random_state=0)]).sort_values("app")
    once = evenhand.matched_files(loans, "g", **MATCHED)
    found = evenhand.matched_files(repeated, "g", out=tmp_path / "pairs.csv", **MATCHED)
    assert found.groups == once.groups
    assert found.rules == once.rules
    with (tmp_path / "pairs.csv").open(encoding="utf-8") as file:
        cases = {line["case"] for line in csv.DictReader(file)}
    assert len(cases) == (loans.denied & (loans.g != "r")).sum()


def test_rows_of_one_id_that_differ_stay_apart():
    data = {"app": [1, 1, 1, 1, 2], "g": list("aaabr"), "ltv": [80, 80, 90, 80, 80], "denied": [1, 1, 1, 1, 0]}
    found = evenhand.matched_files(data, "g", **MATCHED)
    assert [entry.review.turned_down for entry in found.groups] == [2, 1]


def test_a_gate_s_text_chart_and_workbook_give_one_figure(loans, tmp_path):
    gate = evenhand.gate(loans, policy(**DECIDED))
    (check,) = gate.limits
    (name, drawn), (other, _) = plotted(check, Vocabulary.of(gate))
    assert (name, other.split()[0]) == ("g: a above g: r", "few")
    assert f"{drawn.value:.1f} points above that for r (95% interval {drawn.low:.1f} to {drawn.high:.1f})" in check.text
    (row,) = book_of(gate, tmp_path)["Limits"]
    assert [row["Value"], row["Value, low"], row["Value, high"]] == pytest.approx([drawn.value, drawn.low, drawn.high])
    assert (row["Unit"], row["Factors"], row["Passing bound set by"]) == ("percentage points", "ltv", "few (12 people)")


def test_a_gate_names_the_rate_its_worse_side_and_the_factors(loans):
    (check,) = evenhand.gate(loans, policy(**DECIDED)).to_dict()["limits"]
    assert 'the rate of "denied", where higher is worse for the person, after allowing for "ltv"' in check["text"]
    assert (check["subject"], check["factors"]) == ('the rate of "denied"', ["ltv"])


def test_an_amount_is_named_alike_in_a_policy_and_in_adjusted(loans):
    words = {"outcome": "rate", "favorable": "negative"}
    gate = evenhand.gate(loans, policy("adjusted_amount_gap", **words))
    result = evenhand.adjusted(loans, "g", factors="ltv", **words)
    assert gate.limits[0].pair.estimate.value == pytest.approx(result.effects[0].adjusted.value)
    assert "to the disadvantage of g: a" in " ".join(str(result).split())


@pytest.mark.parametrize(
    ("data", "advice"),
    [
        ({"outcome": "rate"}, 'favorable = "negative"'),
        ({"score": "rate", "favorable": "negative"}, 'outcome = "COLUMN"'),
        ({"outcome": "rate", **DECIDED}, r"In \[data\], outcome is an amount"),
    ],
)
def test_a_wrong_policy_for_an_amount_says_what_to_write(loans, data, advice):
    with pytest.raises(InputError, match=advice):
        evenhand.gate(loans, policy("adjusted_amount_gap", **data))


def test_a_code_in_a_limit_s_factor_is_refused(loans):
    coded = loans.assign(ltv=loans.ltv.where(loans.app % 50 > 0, 999))
    with pytest.raises(InputError, match=r"(?s)is 999.*under \[data\]"):
        evenhand.gate(coded, policy(**DECIDED))


def test_no_finding_reads_as_proof_of_no_gap(loans):
    result = evenhand.adjusted(loans[loans.g != "a"], "g", factors="ltv", **DECIDED)
    assert "cannot tell whether a gap remains" in " ".join(str(result).split())


def test_a_review_s_workbook_has_few_sheets_with_units(loans, tmp_path):
    gaps = evenhand.adjusted(loans, "g", factors="ltv", **DECIDED)
    results = [gaps, evenhand.matched_files(loans, "g", **MATCHED), evenhand.gate(loans, policy(**DECIDED))]
    book = book_of(combine(*results), tmp_path)
    assert list(book) == [
        *("Summary", "1 Adjusted gaps", "1 Factors", "2 Searches", "2 What counted as alike", "3 Limits"),
        *("3 Limits by group", "Input and settings"),
    ]
    assert book["1 Adjusted gaps"][0]["Adjusted gap (points)"] == pytest.approx(100 * gaps.effects[0].adjusted.value)
