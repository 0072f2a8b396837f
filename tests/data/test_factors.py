"""Codes, money and ranges among outcomes, factors and features."""

import re

import numpy as np
import pandas as pd
import pytest

import evenhand
from evenhand.data.cells import Factor
from evenhand.data.columns import Columns
from evenhand.data.rows import load_rows
from evenhand.errors import InputError

DECIDED = {"decision": "denied", "favorable": "negative", "reference": {"g": "r"}}
HMDA_DTI = ["<20%", "20%-<30%", "30%-<36%", "36", "49", "50%-60%", ">60%"]


@pytest.fixture
def loans():
    rng = np.random.default_rng(0)
    size = 2000
    return pd.DataFrame(
        {
            "g": rng.choice(["a", "r"], size),
            "ltv": rng.normal(75, 10, size).round(1),
            "rate": rng.normal(5, 0.4, size).round(3),
            "denied": rng.random(size) < 0.3,
        }
    )


def read(texts, **options):
    rows = load_rows({"x": texts}, Columns.of(**options), ["x"], as_factors=True)
    return rows.features["x"]


@pytest.mark.parametrize("codes", [[999], [-999], [-1], [1111], [999.99], [7777, 8888, 9999]])
@pytest.mark.parametrize("job", [evenhand.adjusted, evenhand.matched_files])
def test_a_code_in_a_factor_is_refused_until_it_is_named(loans, job, codes):
    loans.loc[:59, "ltv"] = np.resize(codes, 60)
    with pytest.raises(InputError, match=f"--missing ltv={codes[-1]} "):
        job(loans, "g", factors="ltv", **DECIDED)
    job(loans, "g", factors="ltv", missing={"ltv": codes}, **DECIDED)
    job(loans, "g", factors="ltv", missing={"ltv": []}, **DECIDED)


def test_a_few_wild_values_hide_no_code(loans):
    loans.loc[:59, "ltv"] = 999
    loans.loc[60:61, "ltv"] = [2350.7, 800]
    with pytest.raises(InputError, match="is 999 in 60 rows"):
        evenhand.adjusted(loans, "g", factors="ltv", **DECIDED)


def test_a_code_in_an_outcome_is_refused_with_a_fix_that_works(loans):
    clean = evenhand.adjusted(loans[30:], "g", outcome="rate", factors="ltv")
    loans.loc[:29, "rate"] = 999
    with pytest.raises(InputError, match=r"--missing rate=999 .* --drop-missing"):
        evenhand.adjusted(loans, "g", outcome="rate", factors="ltv")
    fixed = evenhand.adjusted(loans, "g", outcome="rate", factors="ltv", missing={"rate": 999}, drop_missing=True)
    assert fixed.effects[0].adjusted.value == pytest.approx(clean.effects[0].adjusted.value)


@pytest.mark.parametrize("column", ["rate", "ltv"])
def test_a_code_in_a_regression_is_refused(loans, column):
    loans.loc[:29, column] = 999
    with pytest.raises(InputError, match=f"--missing {column}=999"):
        evenhand.audit(loans, "g", score="rate", label="ltv", task="regression")


def test_a_code_in_a_distance_is_refused_and_in_a_scan_it_is_noted(loans):
    loans.loc[:29, "ltv"] = 999
    with pytest.raises(InputError, match="--missing ltv=999"):
        evenhand.individual(loans, ["ltv"], decision="denied")
    found = evenhand.scan(loans, features=["ltv"], decision="denied", metric="selection_rate")
    assert any("--missing ltv=999" in note for note in found.notes)


def test_a_top_code_passes_as_a_feature_and_a_round_price_as_a_factor(loans):
    loans["gain"] = np.r_[[99_999] * 10, np.geomspace(100, 41_000, 190), np.zeros(1800)]
    loans["price"] = np.resize([199, 499, 799, 999], len(loans))
    assert not evenhand.individual(loans, ["gain"], decision="denied").notes
    assert evenhand.adjusted(loans, "g", factors="price", **DECIDED).effects[0].adjusted.value is not None


@pytest.mark.parametrize(
    ("texts", "numbers"),
    [
        (HMDA_DTI, [15, 25, 33, 36, 49, 55, 65]),
        (["under 25", "25 to 35", "35–45", "45+"], [20, 30, 40, 50]),
        (["$0-$10,000", "$10,000-$30,000", "Unknown", "NA"], [5000, 20_000, np.nan, np.nan]),
        (["$195,000", "$1,200.50", "-$40", "300", ""], [195_000, 1200.5, -40, 300, np.nan]),
        (["1.200,50 €", "195.000 €"], [1200.5, 195_000]),
        (["4.125%", "5%"], [4.125, 5]),
        (["(-inf, 10.0]", "(10.0, 30.0]", "[30, Inf)"], [5, 20, 40]),
    ],
)
def test_ranges_and_money_are_read_as_numbers(texts, numbers):
    np.testing.assert_array_equal(read(texts), numbers)


@pytest.mark.parametrize("texts", [["1-5", "2-8"], ["2023-01", "2023-02"], ["01-05", "06-09"], ["FHA", "VA", "5-10"]])
def test_what_has_no_order_stays_categories(texts):
    assert isinstance(read(texts), Factor)


@pytest.mark.parametrize(
    ("texts", "advice"),
    [
        ([*HMDA_DTI, "Exempt"], "--missing x=Exempt"),
        (["180", "360", "Exempt"], "--categorical x"),
        (["None", "1-2", "3+"], "--categorical x"),
        (["$5", "€5"], "one unit"),
        (["195.000 €", "20.000 €"], "may be 195 or 195000"),
        (["<25", "25-34", "35-44", ">44"] * 10 + ["8888"], "--missing x=8888"),
    ],
)
def test_what_is_unclear_is_refused(texts, advice):
    with pytest.raises(InputError, match=re.escape(advice)):
        read(texts)


def test_a_stated_decimal_mark_settles_an_amount(tmp_path):
    (path := tmp_path / "a.csv").write_text("x;y\n195.000 €;1\n20.000 €;2\n", encoding="utf-8")
    for mark, first in ((",", 195_000), (".", 195)):
        assert load_rows(path, Columns.of(decimal=mark), ["x"], as_factors=True).features["x"][0] == first


def test_ranges_have_a_better_direction():
    data = {"g": list("aarr"), "dti": ["30%-<36%", "49", "36", "<20%"], "denied": [1, 1, 0, 0]}
    found = evenhand.matched_files(data, "g", factors="dti", tolerance={"dti": 15}, better={"dti": "lower"}, **DECIDED)
    assert (found.groups[0].review.matched, found.groups[0].review.as_strong) == (2, 1)
    assert '"30%-<36%" as 33' in found.notes[0]
