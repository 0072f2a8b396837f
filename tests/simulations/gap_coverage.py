"""Simulations of how often gap intervals hold the truth, and of how wide they are."""

import functools

import numpy as np

import evenhand
from evenhand.stats.gaps import largest_gaps, pair_tail
from evenhand.stats.rates import rate_bounds

SIZES = {
    "30": lambda k: np.full(k, 30),
    "200": lambda k: np.full(k, 200),
    "5000": lambda k: np.full(k, 5000),
    "30 to 5000": lambda k: np.geomspace(30, 5000, k).round().astype(int),
    "5000 to 30": lambda k: np.geomspace(5000, 30, k).round().astype(int),
}
RATES = {
    **{f"all {p}": lambda k, p=p: np.full(k, p) for p in (0.03, 0.1, 0.3, 0.6)},
    "0.03 to 0.6": lambda k: np.linspace(0.03, 0.6, k),
    "0.03 to 0.06": lambda k: np.linspace(0.03, 0.06, k),
    "one 0.3, rest 0.4": lambda k: np.r_[0.3, np.full(k - 1, 0.4)],
    "one 0.03, rest 0.1": lambda k: np.r_[0.03, np.full(k - 1, 0.1)],
    "half 0.45, half 0.6": lambda k: np.repeat([0.45, 0.6], k // 2),
}
# The spread of log weights, and how much heavier a positive person is.
WEIGHTS = {"none": None, "lognormal": (0.8, 1), "positives 4x": (0.5, 4), "positives 1/4": (0.5, 0.25)}


def gaps_of(hits, misses, squares=None):
    """One gap for each run."""
    tails = (0.025, pair_tail(0.05, hits.shape[1]))
    return largest_gaps(*(rate_bounds(hits, misses, tail, squares) for tail in tails))


@functools.cache
def running_totals(spread):
    pool = np.random.default_rng(1).lognormal(0, spread, 4_000_000)
    return [np.r_[0, np.cumsum(pool**power)] for power in (1, 2)]


def simulate(sizes, rates, weights=None, runs=2000, seed=0):
    """Gaps in samples from groups whose population rates are `rates`."""
    rng = np.random.default_rng(seed)
    spread, heavier = weights or (0, 1)
    hits = rng.binomial(sizes, rates / (rates + heavier * (1 - rates)), (runs, len(sizes)))
    if weights is None:
        return gaps_of(hits.astype(float), (sizes - hits).astype(float))
    totals = running_totals(spread)

    def summed(counts, scale):  # The weights of a group are a random stretch of one long draw.
        start = rng.integers(0, len(totals[0]) - 5001, counts.shape)
        return [(total[start + counts] - total[start]) * scale**power for power, total in enumerate(totals, 1)]

    (w1, q1), (w0, q0) = summed(hits, heavier), summed(sizes - hits, 1)
    return gaps_of(w1, w0, (q1, q0))


def coverage(sizes, rates, weights=None, runs=2000, seed=0):
    """The share of runs that hold the true difference, and of those with a ratio that hold the true ratio."""
    gaps = simulate(sizes, rates, weights, runs, seed)
    held = []
    for bounds, truth in ((gaps.difference, np.ptp(rates)), (gaps.ratio, rates.min() / rates.max())):
        bounds = bounds[~np.isnan(bounds.value)]
        held.append(np.mean((bounds.low <= truth + 1e-12) & (truth - 1e-12 <= bounds.high)))
    return held


def width_against_newcombe(n, p, q, runs=300):
    """Our mean width over that of Newcombe's interval for the signed difference."""
    from statsmodels.stats.proportion import confint_proportions_2indep

    hits = np.random.default_rng(0).binomial(n, [p, q], (runs, 2)).astype(float)
    ours = gaps_of(hits, n - hits).difference
    low, high = confint_proportions_2indep(hits[:, 0], n, hits[:, 1], n, method="newcomb")
    return np.mean(ours.high - ours.low) / np.mean(high - low)


def power():
    """How often one group at 0.3, among nine at 0.4 and all of 1,000, gives an interval that excludes 0."""
    return np.mean(simulate(np.full(10, 1000), RATES["one 0.3, rest 0.4"](10)).difference.low > 0)


def findings_against_a_reference(shortfall, groups=12, size=500, runs=2000):
    """How often an audit establishes a finding, when one group is `shortfall` below the others' rate of 0.5."""
    rates = np.r_[np.full(groups - 1, 0.5), 0.5 - shortfall]
    keys = {"g": np.tile(np.arange(groups), 2), "d": np.repeat([1, 0], groups)}
    options = {"decision": "d", "count": "n", "favorable": "positive", "reference": {"g": "0"}, "totals": "keep"}
    found = []
    for selected in np.random.default_rng(0).binomial(size, rates, (runs, groups)):
        result = evenhand.audit(keys | {"n": np.r_[selected, size - selected]}, "g", **options)
        found.append(any(finding.established for finding in result.findings))
    return np.mean(found)
