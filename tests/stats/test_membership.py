import numpy as np
import pytest
from simulations.inferred_groups import Town

from evenhand.stats.bounds import Bounds
from evenhand.stats.membership import Estimator, Memberships, Subsample, envelope
from evenhand.stats.rates import rate_bounds

APPROVED, EVERYONE = np.array([0.0, 1.0]), np.ones(2)
RIGHT = {"group": Estimator.REGRESSION, "address": Estimator.WEIGHTED}


def holds(bounds, truth):
    return (bounds.low <= truth) & (truth <= bounds.high)


def test_the_estimators_are_a_weighted_mean_and_least_squares():
    chances, _, approved = Town.of((0.6, 0.25, 0.15)).rows(np.random.default_rng(0), 20_000)
    table = Memberships.of_rows(chances, approved, 2)
    weighted, regression = (table.rate(one, APPROVED, EVERYONE, 0.025) for one in Estimator)
    fitted = np.linalg.lstsq(chances, approved)[0]
    assert weighted.value == pytest.approx(approved @ chances / chances.sum(0))
    assert regression.value == pytest.approx(fitted)
    influence = chances @ np.linalg.inv(chances.T @ chances) * (approved - chances @ fitted)[:, None]
    sandwich = np.sqrt(((influence[:, 1] - influence[:, 0]) ** 2).sum())
    gap = regression[1] - regression[0]
    assert gap.high - gap.value == pytest.approx(1.96 * sandwich, rel=0.02)


def test_certain_membership_gives_the_usual_bounds():
    counts = np.array([70.0, 30, 50, 50])
    table = Memberships.of_rows(np.repeat(np.eye(2), 2, axis=0), np.array([0, 1, 0, 1]), 2, count=counts)
    usual = rate_bounds(counts[1::2], counts[::2], 0.025)
    assert table.rate(Estimator.WEIGHTED, APPROVED, EVERYONE, 0.025).stacked() == pytest.approx(usual.stacked())
    assert table.rate(Estimator.REGRESSION, APPROVED, EVERYONE, 0.025).high[0] == pytest.approx(usual.high[0])


def test_equal_chances_leave_the_regression_undefined():
    table = Memberships.of_rows(np.tile([0.7, 0.3], (4, 1)), np.array([0, 1, 0, 1]), 2)
    rates = [table.rate(one, APPROVED, EVERYONE, 0.025) for one in Estimator]
    assert not table.separable
    assert np.isnan(envelope(rates).stacked()).all()


def test_the_envelope_holds_both_intervals():
    both = envelope([Bounds(*np.array([0.9, 0.85, 0.95])), Bounds(*np.array([0.75, 0.7, 0.8]))])
    assert (both.low, both.high) == (0.7, 0.95)


@pytest.mark.parametrize("driver", RIGHT)
@pytest.mark.parametrize("design", ["plain", "rare", "weights", "ids"])
def test_the_right_estimator_covers_the_rates_and_their_ratio(driver, design):
    rng = np.random.default_rng(1)
    town = Town.of(driver=driver, rate=0.02 if design == "rare" else 0.6)
    truth = town.true_rates
    covered = []
    for _ in range(400):
        chances, _, approved = town.rows(rng, 1000)
        options = {}
        if design == "weights":  # The approved are undersampled, and weigh more.
            kept = rng.random(1000) < np.where(approved, 0.3, 1)
            chances, approved = chances[kept], approved[kept]
            options = {"weight": np.where(approved, 1 / 0.3, 1)}
        if design == "ids":
            person = np.repeat(np.arange(1000), rng.integers(1, 9, 1000))
            chances, approved = chances[person], approved[person]
            options = {"cluster": person}
        rates = Memberships.of_rows(chances, approved, 2, **options).rate(RIGHT[driver], APPROVED, EVERYONE, 0.025)
        covered.append([*holds(rates, truth), holds(rates[1] / rates[0], 0.77)])
    assert np.mean(covered, axis=0).min() >= 0.92


@pytest.mark.parametrize("declined_labelled", [1, 0.2])
def test_regression_finds_a_true_positive_rate_when_base_rates_differ(declined_labelled):
    rng = np.random.default_rng(2)
    town = Town.of()
    sensitivity = np.array([0.9, 0.7])
    sides = np.array([[1.0, 0, 1, 0, 1, 0], [0, 1, 0, 1, 0, 1]])
    subsample = Subsample(sides, sides * [1, 1, 1, 1, 0, 0])
    hits, positives = np.array([0.0, 0, 0, 1, 0, 0]), np.array([0.0, 0, 1, 1, 0, 0])
    covered, widths = [], []
    for _ in range(400):
        chances, group, _ = town.rows(rng, 4000)
        label = rng.random(4000) < np.array([0.7, 0.3])[group]
        approved = rng.random(4000) < np.where(label, sensitivity[group], 0.2)
        known = approved | (rng.random(4000) < declined_labelled)
        table = Memberships.of_rows(chances, 2 * np.where(known, label, 2) + approved, 6)
        rates = table.rate(Estimator.REGRESSION, hits, positives, 0.025, subsample)
        covered.append(holds(rates, sensitivity))
        widths.append(rates.high[1] - rates.low[1])
    assert np.mean(covered, axis=0).min() >= 0.92
    assert np.median(widths) < 0.4
