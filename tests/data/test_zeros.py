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


def no_shows(share):
    """Scores around 60 with no gap, but for a share of the women who have 0."""
    rng = np.random.default_rng(0)
    sex = np.resize(["f", "m"], 4000)
    score = np.clip(rng.normal(60, 15, 4000).round(), 1, 100)
    return {"sex": sex, "score": np.where((sex == "f") & (rng.random(4000) < share), 0, score)}


@pytest.mark.parametrize(
    ("job", "rule"),
    [("impact", {"threshold": 60}), ("impact", {"top_count": 50}), ("impact", {}), ("audit", {"threshold": 60})],
)
def test_zero_scores_that_stand_apart_are_refused_until_their_meaning_is_stated(job, rule):
    def run(data, **stated):
        return getattr(evenhand, job)(data, "sex", score="score", favorable="positive", **rule, **stated)

    with pytest.raises(InputError, match=r"is 0 in \d+ rows.*--missing score=0.*missed a test"):
        run(no_shows(0.25))
    assert not run(no_shows(0.25), missing={"score": []}).notes
    assert run(no_shows(0.25), missing={"score": [0]}, drop_missing=True).rows == (no_shows(0.25)["score"] > 0).sum()


@pytest.mark.parametrize("job", ["impact", "audit"])
def test_a_few_zero_scores_get_a_note(job):
    data = {
        "sex": np.resize(["f", "m"], 1000),
        "score": np.concatenate([np.zeros(5), np.resize(np.arange(40, 90), 995)]),
    }
    found = getattr(evenhand, job)(data, "sex", score="score", threshold=60, favorable="positive")
    assert "is 0 in 5 rows" in found.notes[0]


@pytest.mark.parametrize("job", ["impact", "audit"])
def test_zero_at_the_end_of_a_scale_is_a_score(job):
    rng = np.random.default_rng(0)
    for score in (rng.poisson(2, 2000), rng.integers(0, 5, 2000) * 25, rng.beta(0.3, 1, 2000).round(2)):
        data = {"sex": np.resize(["f", "m"], 2000), "score": score}
        assert not getattr(evenhand, job)(data, "sex", score="score", top=0.3, favorable="positive").notes
