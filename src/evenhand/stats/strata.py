"""Two groups compared within strata. Tables are (strata, 2, 2): group by (hits, misses)."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from evenhand.stats.bounds import Bounds, Floats, normal_bounds
from evenhand.stats.design import Totals


@dataclass(frozen=True)
class MantelHaenszel:
    """The common odds ratio and rate difference, the test that they are 1 and 0, and the test that they are common."""

    odds_ratio: Bounds
    difference: Bounds
    chi_square: float
    p_value: float
    breslow_day_p_value: float


def mantel_haenszel(totals: Totals, tail: float) -> MantelHaenszel:
    """Pool the strata that hold both groups.

    In the usual notation, a stratum's first group has a hits and b misses, and its second c and d. The odds ratio
    is `sum(a d / n) / sum(b c / n)`, and the difference weighs each stratum by `(a + b) (c + d) / n`.
    """
    totals = totals[(totals.weights.sum(2) > 0).all(1)]
    tables = _effective(totals.weights, totals.squares) if totals.weighted else totals.weights
    a, b, c, d = tables.reshape(-1, 4).T
    first = a + b
    second = c + d
    hits = a + c
    n = a + b + c + d
    with np.errstate(divide="ignore", invalid="ignore"):
        r = a * d / n
        s = b * c / n
        p = (a + d) / n
        ratio = r.sum() / s.sum()
        # Robins, Breslow and Greenland's variance, and Sato's, hold for many small strata as for few large ones.
        variance = (
            (p * r).sum() / r.sum() ** 2
            + (p * s + (1 - p) * r).sum() / (r.sum() * s.sum())
            + ((1 - p) * s).sum() / s.sum() ** 2
        ) / 2
        weight = (first * second / n).sum()
        difference = (r - s).sum() / weight
        sato = (
            difference * ((first**2 * c - second**2 * a + first * second * (second - first) / 2) / n**2).sum()
            + (r + s).sum() / 2
        )
        spread = np.where(n > 1, first * second * hits * (n - hits) / (n**2 * (n - 1)), 0).sum()
        chi_square = max(abs((r - s).sum()) - 0.5, 0) ** 2 / spread
        return MantelHaenszel(
            normal_bounds(np.where(ratio > 0, np.log(ratio), np.nan), np.sqrt(variance), tail).map(np.exp),
            # The added half keeps the interval open where every stratum has one outcome.
            normal_bounds(difference, np.sqrt(sato + 0.5) / weight, tail).map(lambda x: np.clip(x, -1, 1)),
            float(chi_square),
            float(chdtrc(1, chi_square)),
            _breslow_day(a, first, second, hits, float(ratio)),
        )


def _breslow_day(a: Floats, first: Floats, second: Floats, hits: Floats, ratio: float) -> float:
    varied = (hits > 0) & (hits < first + second)
    a, first, second, hits = a[varied], first[varied], second[varied], hits[varied]
    if len(a) < 2 or not 0 < ratio < np.inf:
        return np.nan
    # The count that the common odds ratio leads one to expect is the root of a quadratic.
    linear = ratio * (first + hits) + second - hits
    constant = ratio * first * hits
    expected = 2 * constant / (linear + np.sqrt(linear**2 + 4 * (1 - ratio) * constant))
    precision = 1 / expected + 1 / (first - expected) + 1 / (hits - expected) + 1 / (second - hits + expected)
    if np.median(precision) > 1:
        return np.nan  # The test needs large strata.
    return float(chdtrc(len(a) - 1, ((a - expected) ** 2 * precision).sum()))


def _effective(tables: Floats, squares: Floats) -> Floats:
    """Weights scaled so that, read as counts, they give the linearised variance of the pooled difference."""
    if not len(tables):
        return tables
    n = tables.sum((1, 2), keepdims=True)
    influence = (tables.sum(2, keepdims=True)[:, ::-1] * tables.sum(1, keepdims=True)[..., ::-1] / n**2) ** 2
    counted = (influence * tables).sum()
    return np.asarray(tables / ((influence * squares).sum() / counted if counted else squares.sum() / tables.sum()))
