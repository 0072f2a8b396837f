"""Squared errors hold their level, or have no upper bound and say why."""

import numpy as np
import pytest
from simulations.heavy_tails import error_coverage, income_errors

import evenhand


def test_two_groups_of_real_incomes_hold_their_level(real_data):
    races = income_errors(real_data / "acs_2024.csv.gz")
    for groups, size in [(races[-2:], 10), (races[-2:], 30), (races[4:6], 100), (races[:2], 500)]:
        assert error_coverage(groups, size, 0, 200)["mean_squared_error"].min() >= 0.93


def normal_errors(size, rows=1, **options):
    person = np.repeat(np.arange(2 * size), rows)
    error = np.random.default_rng(0).normal(size=2 * size)[person]
    data = {"g": person // size, "person": person, "x": person + error, "t": person}
    return evenhand.audit(data, "g", score="x", label="t", task="regression", **options)


@pytest.mark.parametrize("options", [{}, {"rows": 10, "id": "person"}])
def test_few_people_give_no_upper_bound_and_the_reason(options):
    audit = normal_errors(30, **options)
    for name in ("mean_squared_error", "root_mean_squared_error"):
        assert audit.rate(name, g=0).low > 0
        assert audit.rate(name, g=0).high is None
    assert any("no upper bound" in note for note in audit.notes)


def test_light_tails_of_moderate_size_keep_a_useful_interval():
    audit = normal_errors(100)
    found = audit.rate("root_mean_squared_error", g=0)
    assert 0.75 < found.low < 1 < found.high < 1.3
    assert not any("no upper bound" in note for note in audit.notes)
