import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from sklearn.linear_model import LogisticRegression

import evenhand
from evenhand.demo import SCORES


def strengths(result):
    return {tuple(proxy["features"]): proxy for proxy in result.proxies}


def test_adult(cli):
    found = cli("proxies", SCORES, "--group", "sex", "--score", "score", "--threshold", 0.5, "--json", "-").json()
    assert found["proxies"][0]["features"] == ["relationship"]
    assert found["together"][0]["strength"]["low"] > found["proxies"][0]["strength"]["high"]


def test_noise_is_chance_while_codes_and_xor_are_found():
    rng, n = np.random.default_rng(0), 20_000
    a, b = rng.normal(size=n), rng.integers(0, 2, n)
    sex = (a > 0) ^ (b == 1)
    zips = rng.permutation(np.arange(10_000, 12_000))[rng.integers(0, 1000, n) + 1000 * sex]
    data = {
        "sex": sex,
        "a": a,
        "b": b,
        "zip": zips,
        "id": [f"p{i}" for i in range(n)],
        "noise": rng.integers(0, 5000, n).astype(str),
    }
    result = evenhand.proxies(
        data | {"gaps": np.where(rng.random(n) < 0.2 + 0.4 * sex, np.nan, 1)}, "sex", categorical="noise"
    )
    found = strengths(result)
    assert not any(found[name,]["established"] for name in ("id", "noise", "a", "b"))
    assert min(found["a", "b"]["strength"]["low"], found["zip",]["strength"]["low"]) > 0.9
    assert found["gaps",]["strength"]["value"] == pytest.approx(0.4, abs=0.03)
    assert "a and b leak more together" in result.to_html()


def test_strength_is_that_of_the_best_possible_rule():
    rng = np.random.default_rng(1)
    sex = rng.integers(0, 2, 30_000)
    strength = evenhand.proxies({"sex": sex, "x": sex + rng.normal(size=len(sex))}, "sex").proxies[0]["strength"]
    assert strength["low"] < 2 * norm.cdf(2**-0.5) - 1 < strength["high"]


def test_a_harmful_proxy_is_told_from_a_useful_feature():
    rng, n = np.random.default_rng(2), 20_000
    sex = rng.integers(0, 2, n)
    data = pd.DataFrame({"sex": sex, "proxy": sex + rng.normal(size=n), "skill": rng.normal(size=n)})
    data["y"] = data.skill + rng.normal(size=n) > 0
    data["s"] = 2 * data.proxy + data.skill + 0.5 * sex
    channel = evenhand.proxies(data, "sex", score="s", label="y").to_dict()["channels"][0]
    proxy, skill = channel["features"]
    assert proxy["gap"]["low"] < 2 < proxy["gap"]["high"]
    assert channel["unexplained"]["value"] == pytest.approx(0.5, abs=0.01)
    assert proxy["label_gain"]["high"] < 0.01 < 0.25 < skill["label_gain"]["low"]
    model = LogisticRegression().fit(data[["proxy", "skill"]], data.s > 1)
    channel = evenhand.proxies(data, "sex", model=model).to_dict()["channels"][0]
    parts = [entry["gap"]["value"] for entry in channel["features"]]
    assert sum(parts) + channel["unexplained"]["value"] == pytest.approx(channel["gap"]["value"], abs=1e-4)


def test_the_gap_is_worded_without_saying_who_is_better_off():
    data = {"sex": ["f", "m"] * 100, "x": list(range(200)), "denied": [1, 0, 1, 0, 0, 1, 1, 0] * 25}
    text = evenhand.proxies(data, "sex", decision="denied").to_markdown()
    assert 'sex: f has a higher share marked "denied" than sex: m' in text


def test_all_features_together_are_never_weaker_than_one_of_them():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(1000, 20))).add_prefix("noise ")
    table["sex"] = rng.choice(["female", "male"], 1000)
    table["club"] = np.where(rng.random(1000) < 0.7, table.sex == "male", table.sex == "female")

    found = evenhand.proxies(table, "sex")

    assert found.proxies[0].features == ("club",)
    assert found.together[0].strength.value >= found.proxies[0].strength.value
    assert len(found.together[0].features) == 21


@pytest.mark.parametrize("highest", [3, 300])
@pytest.mark.parametrize("form", ["\u2212{}", "({})", "{}-"])
def test_dressed_negatives_do_not_turn_a_feature_into_categories(form, highest):
    rng = np.random.default_rng(0)
    balances = rng.integers(-highest, highest, 400)
    written = [form.format(-balance) if balance < 0 else str(balance) for balance in balances]
    table = pd.DataFrame({"sex": rng.choice(["female", "male"], 400), "balance": written})

    with pytest.raises(evenhand.InputError, match="plain minus sign"):
        evenhand.proxies(table, "sex")
