"""Two groups compared within strata. Tables are (strata, 2, 2): group by (hits, misses)."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from evenhand.stats.bounds import Bounds, Floats, normal_bounds
from evenhand.stats.design import Totals
from evenhand.stats.linearised import Linearised, adjusted_chi_square

_SIGNS = np.array([[1.0, -1.0], [-1.0, 1.0]])
"""Whether more people in a cell of a table raise its odds ratio or lower it."""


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
        effects = _design_effects(totals, ratio, difference, tail) if totals.clusters and len(a) else _Effects()
        variance = variance * effects.odds_ratio
        # The added half keeps the interval open where every stratum has one outcome.
        sato = sato * effects.difference + 0.5 * effects.rows_of_a_person**2
        chi_square = max(abs((r - s).sum()) - 0.5, 0) ** 2 / spread / effects.test
        return MantelHaenszel(
            normal_bounds(np.where(ratio > 0, np.log(ratio), np.nan), np.sqrt(variance), tail).map(np.exp),
            normal_bounds(difference, np.sqrt(sato) / weight, tail).map(lambda x: np.clip(x, -1, 1)),
            float(chi_square),
            float(chdtrc(1, chi_square)),
            _breslow_day(totals, a, first, second, hits, float(ratio)),
        )


class _Effects(NamedTuple):
    """What rows that share an id multiply each variance by."""

    odds_ratio: float = 1
    difference: float = 1
    test: float = 1
    rows_of_a_person: float = 1


def _design_effects(totals: Totals, ratio: float, difference: float, tail: float) -> _Effects:
    """Linearise each estimating equation: the sum over strata of `r - ratio * s`, or `r - s - difference * weight`."""
    cells = totals.weights
    n = cells.sum((1, 2), keepdims=True)
    sizes = cells.sum(2, keepdims=True)
    other_share = sizes[:, ::-1] / n
    opposite = cells[:, ::-1, ::-1] / n  # The slope of r or s in each cell, at a fixed n.

    def linearised(slope: Floats) -> Linearised:
        # Each equation is of degree one in a stratum's cells, which gives the slope through n.
        through_n = (slope * cells).sum((1, 2), keepdims=True) / (2 * n)
        return Linearised.of(totals, slope - through_n, None, other_share)

    of_ratio = linearised(opposite * np.where(_SIGNS > 0, 1, -ratio))
    of_difference = linearised(opposite * _SIGNS - difference * other_share)
    other_outcome_share = cells.sum(1, keepdims=True)[..., ::-1] / n
    if_equal = Linearised.of(totals, _SIGNS * other_share * other_outcome_share, None, other_share)
    return _Effects(
        odds_ratio=float(of_ratio.effect(tail, least=0)),
        difference=float(of_difference.effect(tail, least=0)),
        test=float(if_equal.effect(tail, least=0)),
        rows_of_a_person=float(if_equal.clustering.worst_effect),
    )


def _breslow_day(totals: Totals, a: Floats, first: Floats, second: Floats, hits: Floats, ratio: float) -> float:
    varied = (hits > 0) & (hits < first + second)
    a, first, second, hits = a[varied], first[varied], second[varied], hits[varied]
    if len(a) < 2 or not 0 < ratio < np.inf:
        return np.nan
    # The count that the common odds ratio leads one to expect is the root of a quadratic.
    linear = ratio * (first + hits) + second - hits
    constant = ratio * first * hits
    expected = 2 * constant / (linear + np.sqrt(linear**2 + 4 * (1 - ratio) * constant))
    fitted = np.stack([expected, first - expected, hits - expected, second - hits + expected], 1).reshape(-1, 2, 2)
    precision = (1 / fitted).sum((1, 2))
    if np.median(precision) > 1:
        return np.nan  # The test needs large strata.
    statistic = ((a - expected) ** 2 * precision).sum()
    clusters = totals[varied].clusters
    if clusters is None:
        return float(chdtrc(len(a) - 1, statistic))
    # Each term is a stratum's log odds ratio over its error, less the part that all strata have in common.
    scale = fitted.sum() / totals.weights[varied].sum()
    moves = clusters.total(_SIGNS * scale / fitted, (1, 2)) / np.sqrt(precision)[:, None]
    common = np.sqrt(1 / precision / (1 / precision).sum())
    statistic, freedom = adjusted_chi_square(statistic, moves - np.outer(common, common @ moves))
    return float(chdtrc(freedom, statistic))


def _effective(tables: Floats, squares: Floats) -> Floats:
    """Weights scaled so that, read as counts, they give the linearised variance of the pooled difference."""
    if not len(tables):
        return tables
    n = tables.sum((1, 2), keepdims=True)
    influence = (tables.sum(2, keepdims=True)[:, ::-1] * tables.sum(1, keepdims=True)[..., ::-1] / n**2) ** 2
    counted = (influence * tables).sum()
    return np.asarray(tables / ((influence * squares).sum() / counted if counted else squares.sum() / tables.sum()))
