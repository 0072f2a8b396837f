"""Rows that share an id, and the reference in `proxies`."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsRegressor

from evenhand import InputError, counterfactual, individual, proxies


def people(n=300, times=1, seed=0):
    rng = np.random.default_rng(seed)
    sex = rng.integers(0, 2, n)
    x = rng.normal(sex)
    columns = {"who": np.arange(n), "sex": sex, "x": x, "noise": rng.normal(size=n), "ok": x + rng.normal(size=n) > 0.5}
    return {name: np.repeat(column, times) for name, column in columns.items()}


def width(estimate):
    return estimate.high - estimate.low


def test_noise_is_no_proxy_once_people_are_held_out_whole():
    data = people(times=10)
    assert proxies(data, "sex", ["noise"]).together[0].established
    assert not proxies(data, "sex", ["noise"], id="who").together[0].established


def test_copies_do_not_narrow_the_intervals_of_proxies():
    once = proxies(people(1000), "sex", ["x"], decision="ok")
    copied = proxies(people(1000, times=9), "sex", ["x"], decision="ok", id="who")
    assert width(copied.proxies[0].strength) == pytest.approx(width(once.proxies[0].strength), rel=0.2)
    assert width(copied.channels[0].gap) == pytest.approx(width(once.channels[0].gap), rel=0.05)


def test_proxies_hold_each_group_against_the_reference():
    rng = np.random.default_rng(0)
    race = rng.choice(["a", "b", "c"], 9000)
    x = rng.normal(2.0 * (race == "c"))
    data = {"race": race, "x": x, "ok": x > 0.5}
    against_c = proxies(data, "race", decision="ok", reference={"race": "C"})
    assert against_c.proxies[0].strength.value == pytest.approx(2 * roc_auc_score(race == "c", x) - 1, abs=0.02)
    assert sorted((one.highest, one.lowest) for one in against_c.channels) == [("c", "a"), ("c", "b")]
    gaps = {one.lowest: one.gap.value for one in against_c.channels}
    assert gaps["a"] == pytest.approx(data["ok"][race == "c"].mean() - data["ok"][race == "a"].mean())
    # Only one of the two other groups can be told from this reference.
    against_a = proxies(data, "race", ["x"], reference={"race": "a"})
    assert against_a.proxies[0].strength.value == pytest.approx(against_c.proxies[0].strength.value / 2, abs=0.04)
    with pytest.raises(InputError, match="is not a value"):
        proxies(data, "race", reference={"race": "d"})


def test_a_person_is_not_their_own_neighbour():
    once = individual(people(), ["noise"], decision="ok", k=2).consistency
    copied = individual(people(times=5), ["noise"], decision="ok", k=2, id="who").consistency
    assert individual(people(times=5), ["noise"], decision="ok", k=2).consistency.value == 1
    assert copied.value == pytest.approx(once.value)
    assert width(copied) == pytest.approx(width(once), rel=0.15)


def test_a_person_is_not_their_own_pair():
    data = {"who": [1, 1, 2, 2], "x": [0, 0, 5, 5], "ok": [0, 1, 0, 1]}
    found = individual(data, decision="ok", id="who", k=2, lipschitz=1, scale=False)
    assert [pair.distance for pair in found.opposite_pairs] == [5]
    assert found.lipschitz.violating_share.value == 0


def effect(data, **settings):
    settings |= {"graph": ["sex -> x", "noise -> x"], "features": ["x"], "model": lambda table: table["x"]}
    return counterfactual(data, "sex", **settings).effects[0]


def test_copies_do_not_narrow_a_counterfactual():
    once = width(effect(people()).score_change)
    assert width(effect(people(times=9)).score_change) < 0.5 * once
    assert width(effect(people(times=9), id="who").score_change) == pytest.approx(once, rel=0.4)


class Strangers(KNeighborsRegressor):
    """Fails if it is asked about someone whom it has learnt."""

    def fit(self, X, y):
        self.learnt_ = set(X[:, -1])
        return super().fit(X, y)

    def predict(self, X):
        assert not self.learnt_ & set(X[:, -1])
        return super().predict(X)


def test_cross_fitting_serves_only_people_who_were_not_learnt():
    effect(people(times=3), mechanism=Strangers(), id="who")
    with pytest.raises(AssertionError):
        effect(people(times=3), mechanism=Strangers())
