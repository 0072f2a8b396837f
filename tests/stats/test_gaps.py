import itertools

import numpy as np
import pytest
from simulations import gap_coverage as design
from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint

from evenhand.stats.rates import rate_bounds


def test_rates_are_wilson_and_exact_on_the_near_side_of_few():
    hits, n = np.arange(61.0), 60
    ours = rate_bounds(hits, n - hits, 0.025)
    wilson, exact = (proportion_confint(hits, n, method=method) for method in ("wilson", "beta"))
    assert ours.low == pytest.approx(np.where(hits <= 10, exact[0], wilson[0]), abs=1e-12)
    assert ours.high == pytest.approx(np.where(hits >= 50, exact[1], wilson[1]), abs=1e-12)


def test_two_groups_give_newcombes_interval():
    gap = design.gaps_of(np.array([[48.0, 20.0]]), np.array([[32.0, 60.0]])).difference
    low, high = (confint_proportions_2indep(48, 80, 20, 80, method="newcomb", alpha=a) for a in (0.1 / 3, 0.05))
    assert (gap.low[0], gap.high[0]) == pytest.approx((low[0], high[1]))


def test_weighted_width_is_the_linearised_one_in_large_samples():
    rng = np.random.default_rng(0)
    y = rng.random(200_000) < 0.3
    w = rng.lognormal(0, 0.7, len(y)) * np.where(y, 3, 1)
    sums = [np.array([(w[side] ** power).sum()]) for power in (1, 2) for side in (y, ~y)]
    ours = rate_bounds(sums[0], sums[1], 0.025, (sums[2], sums[3]))
    error = np.sqrt(((w * (y - ours.value)) ** 2).sum()) / w.sum()
    assert ours.high - ours.low == pytest.approx(2 * 1.96 * error, rel=0.01)


def test_pruning_gives_what_all_pairs_give():
    rng = np.random.default_rng(0)
    sizes = np.exp(rng.uniform(0, 8, (60, 40))).astype(int) * (rng.random((60, 40)) > 0.1)
    hits = rng.binomial(sizes, rng.uniform(0, 1, (60, 1)) * rng.uniform(0.5, 1, 40)).astype(float)
    ours = design.gaps_of(hits, sizes - hits)
    each, joint = (rate_bounds(hits, sizes - hits, tail) for tail in (0.025, 0.05 / (40 * 39)))
    i, j = np.array(list(itertools.permutations(range(40), 2))).T
    defined = np.where((sizes[:, i] > 0) & (sizes[:, j] > 0), 1, np.nan)
    assert ours.difference.low == pytest.approx(np.nanmax((joint[:, i] - joint[:, j]).low, 1).clip(0))
    assert ours.difference.high == pytest.approx(np.nanmax((each[:, i] - each[:, j]).high, 1))
    assert ours.ratio.low == pytest.approx(np.nanmin((each[:, i] / each[:, j]).low * defined, 1))
    assert ours.ratio.high == pytest.approx(np.nanmin((joint[:, i] / joint[:, j]).high * defined, 1).clip(max=1))


@pytest.mark.parametrize("weights", design.WEIGHTS)
@pytest.mark.parametrize("groups", [2, 10, 60])
def test_intervals_hold_the_truth(groups, weights):
    for sizes, rates in [("30", "all 0.03"), ("30 to 5000", "one 0.3, rest 0.4"), ("5000 to 30", "0.03 to 0.6")]:
        held = design.coverage(design.SIZES[sizes](groups), design.RATES[rates](groups), design.WEIGHTS[weights])
        assert min(held) >= 0.94, (sizes, rates)


def test_intervals_are_not_merely_wide():
    assert design.width_against_newcombe(200, 0.03, 0.1) < 1.1
    assert design.power() >= 0.9
