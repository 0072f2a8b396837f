import numpy as np
import pytest

from evenhand.stats.design import Totals
from evenhand.stats.resampling import resampled_weights


def test_draws_have_the_mean_and_the_variance_of_the_weights():
    weights = np.random.default_rng(0).gamma(2, size=300)
    table = Totals.of_people(np.arange(300) % 2, 2, weights)
    draws = resampled_weights(table, draws=50_000)
    assert draws.mean(0) == pytest.approx(table.weights, rel=0.01)
    assert draws.var(0) == pytest.approx(table.squares, rel=0.03)


def test_an_empty_cell_stays_empty():
    assert not resampled_weights(Totals.counted(np.array([5.0, 0.0])))[:, 1].any()
