"""Zeros and odd codes where there is no amount, and the way from there to a limit on a price."""

import numpy as np
import pandas as pd
import pytest

import evenhand
from evenhand.errors import InputError

PRICED = {"outcome": "rate", "factors": "ltv", "reference": {"g": "r"}}


@pytest.fixture
def loans():
    """Group a is denied more often, and pays a quarter of a point more."""
    rng = np.random.default_rng(0)
    group = rng.choice(["a", "r"], 2000)
    booked = rng.random(2000) < np.where(group == "a", 0.6, 0.9)
    rate = rng.normal(6 + 0.25 * (group == "a"), 0.3)
    ltv = rng.normal(75, 10, 2000)
    return pd.DataFrame({"g": group, "booked": booked * 1, "ltv": ltv, "rate": np.where(booked, rate, 0)})


def price_policy(**data):
    return {
        "format": 1,
        "model": {"name": "pricing"},
        "data": {"groups": "g", "reference": {"g": "r"}, "outcome": "rate", "favorable": "negative", **data},
        "limit": [{"criterion": "adjusted_amount_gap", "factors": ["ltv"], "max_difference": 0.5}],
    }


def test_a_rate_of_zero_is_refused_in_every_job_that_averages_it(loans, tmp_path):
    loans.to_csv(path := tmp_path / "loans.csv", index=False)
    with pytest.raises(InputError, match=r"--missing rate=0 .* --where"):
        evenhand.adjusted(loans, "g", **PRICED)
    with pytest.raises(InputError, match="--missing rate=0 "):
        evenhand.audit(path, "g", score="rate", task="regression")
    with pytest.raises(InputError, match=r'missing = \{ "rate" = \[0\] \}'):
        evenhand.gate(path, price_policy())


@pytest.mark.parametrize("fix", [{"where": {"booked": 1}}, {"missing": {"rate": 0}, "drop_missing": True}])
def test_each_fix_gives_the_gap_among_booked_loans(loans, fix):
    assert evenhand.adjusted(loans, "g", **PRICED, **fix).effects[0].adjusted.value == pytest.approx(0.25, abs=0.04)


def test_zeros_can_be_declared_real(loans):
    assert evenhand.adjusted(loans, "g", **PRICED, missing={"rate": []}).effects[0].adjusted.value < -1


def test_zeros_are_refused_beside_widely_spread_rates(loans):
    loans["rate"] = loans.booked * (5 + np.random.default_rng(0).gamma(2, 3.5, len(loans)))
    with pytest.raises(InputError, match="--missing rate=0 "):
        evenhand.adjusted(loans, "g", **PRICED)


@pytest.mark.parametrize("amounts", [[0, 1, 2, 3], [0, 500, 1000], [0, 5000], [0, 0.25, 0.5], [0] * 9 + [*range(99)]])
def test_zeros_that_begin_a_scale_get_only_a_note(loans, amounts):
    loans["rate"] = np.resize(amounts, len(loans))
    assert any("--missing rate=0 " in note for note in evenhand.adjusted(loans, "g", **PRICED).notes)


def test_zeros_that_stand_apart_in_a_factor_or_a_label_get_a_note(loans):
    as_factor = evenhand.adjusted(loans, "g", outcome="ltv", factors="rate")
    as_label = evenhand.audit(loans, "g", score="ltv", label="rate", task="regression")
    assert any("--missing rate=0 " in note for note in as_factor.notes)
    assert any("--missing rate=0 " in note for note in as_label.notes)


@pytest.mark.parametrize("code", [999999.375, 1000000, 666, -8888])
@pytest.mark.parametrize("parts", [{"outcome": "ltv", "factors": "booked"}, {"decision": "booked", "factors": "ltv"}])
def test_a_rarer_code_is_refused_until_it_is_named(loans, code, parts):
    loans["ltv"] -= 40
    loans.loc[:1, "ltv"] = code
    with pytest.raises(InputError, match=f"--missing ltv={code} "):
        evenhand.adjusted(loans, "g", **parts)
    evenhand.adjusted(loans, "g", **parts, missing={"ltv": code}, drop_missing=True)


def test_one_refusal_names_the_codes_of_every_factor(loans):
    loans.loc[:1, ["ltv", "rate"]] = [1000000, 666]
    with pytest.raises(InputError, match=r"(?s)ltv=1000000.*rate=666"):
        evenhand.adjusted(loans, "g", decision="booked", factors=["ltv", "rate"])


@pytest.mark.parametrize("amounts", [[*np.linspace(3e4, 3e5, 1998), 1e6, 1e6], [0] * 1900 + [1000] * 100])
def test_a_round_amount_at_the_top_is_no_code(loans, amounts):
    loans["ltv"] = amounts
    assert not evenhand.adjusted(loans, "g", decision="booked", factors="ltv", reference={"g": "r"}).notes


def test_a_price_limit_leads_from_blank_rates_to_where(loans):
    loans["rate"] = loans.rate.replace(0, np.nan)
    with pytest.raises(InputError, match="where = "):
        evenhand.gate(loans, price_policy())
    assert "where = { COLUMN" in evenhand.gate(loans, price_policy(drop_missing=True)).to_json()
    assert evenhand.gate(loans, price_policy(where={"booked": ["1"]})).verdict == "pass"


def test_a_policy_with_a_decision_and_a_price_is_told_to_become_two(loans):
    with pytest.raises(InputError, match="a policy each"):
        evenhand.gate(loans, price_policy(decision="booked"))
