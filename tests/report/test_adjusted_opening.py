"""The first screen of adjusted gaps that the factors explain."""

import numpy as np
import pytest

import evenhand


@pytest.mark.parametrize(("favorable", "sign", "worse"), [("negative", 1, "higher"), ("positive", -1, "lower")])
def test_it_bounds_the_harm_and_leads_with_the_largest_raw_gap(favorable, sign, worse):
    rng = np.random.default_rng(0)
    race = np.repeat(["White", "Asian", "Black"], [2000, 400, 400])
    risk = rng.normal(race == "Black", 1)
    noise = rng.normal(0, 1, len(race))
    for name in set(race):
        noise[race == name] -= noise[race == name].mean()
    data = {"race": race, "risk": risk, "amount": sign * (risk + noise - 0.06 * (race == "Asian"))}
    result = evenhand.adjusted(data, "race", outcome="amount", factors="risk", linear=True, favorable=favorable)
    text = " ".join(str(result).split())
    black = result.effects[1].adjusted
    assert f"as much as {max(sign * black.low, sign * black.high):.3f} {worse} for Black" in text
    assert text.index("Black against White") < text.index("Asian against White")
