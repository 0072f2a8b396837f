"""A factor that only booked loans have would explain any denial."""

import numpy as np
import pandas as pd
import pytest

import evenhand
from evenhand.errors import InputError

OPTIONS = {"decision": "approved", "factors": ["fico", "rate"], "favorable": "positive", "reference": {"g": "r"}}


@pytest.fixture
def loans():
    """Group a is approved ten points less often, and 6% of offers are not taken up."""
    rng = np.random.default_rng(0)
    group = rng.choice(["a", "r"], 4000)
    approved = rng.random(4000) < np.where(group == "a", 0.7, 0.8)
    booked = approved & (rng.random(4000) < 0.94)
    rate = np.where(booked, rng.normal(6, 0.4, 4000), np.nan)
    return pd.DataFrame({"g": group, "approved": approved * 1, "fico": rng.normal(700, 40, 4000), "rate": rate})


@pytest.mark.parametrize("job", [evenhand.adjusted, evenhand.matched_files])
@pytest.mark.parametrize("kept", [None, "rate"])
def test_a_factor_that_the_denied_lack_is_refused(loans, job, kept):
    with pytest.raises(InputError, match='"rate" is blank for 100% of people with the negative decision'):
        job(loans, "g", **OPTIONS, keep_missing=kept)


def test_a_factor_that_is_zero_for_the_denied_keeps_a_limit_from_passing(loans):
    filled = loans.fillna(0)
    (caution,) = evenhand.adjusted(filled, "g", **OPTIONS).effects[0].cautions
    assert '"rate" has one value for 100% of people with one decision' in caution
    policy = {
        "format": 1,
        "model": {"name": "underwriting"},
        "data": {"groups": "g", "decision": "approved", "favorable": "positive", "reference": {"g": "r"}},
        "limit": [{"criterion": "adjusted_gap", "factors": ["fico", "rate"], "max_difference": 0.05}],
    }
    assert evenhand.gate(filled, policy).verdict == "inconclusive"


def test_a_factor_that_the_denied_lack_more_often_is_kept(loans):
    lacks_score = np.random.default_rng(1).random(4000) < np.where(loans.approved, 0.02, 0.5)
    thin_files = loans.assign(fico=loans.fico.mask(lacks_score))
    effect = evenhand.adjusted(thin_files, "g", **OPTIONS | {"factors": "fico"}, keep_missing="fico").effects[0]
    assert effect.adjusted.high < 0
