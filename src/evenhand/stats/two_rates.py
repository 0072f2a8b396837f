"""Tests of two rates whose rows share ids. `hits` and `misses` each have one cell for either group."""

import math

import numpy as np

from evenhand.stats.bounds import Floats
from evenhand.stats.design import ClusteredShare, Totals
from evenhand.stats.tables import log_fisher_above


def _effective_counts(hits: Totals, misses: Totals, tail: float) -> tuple[Floats, Floats, float]:
    """The two rates, the numbers of independent people who would tell as much, and the rates' correlation."""
    both = hits + misses
    if both.clusters is None:
        return hits.weights / both.weights, both.effective_size, 0.0
    share = ClusteredShare.of(hits, misses, both.clusters.count)
    # Were the rates equal, each would have erred away from the other. Unseen people lie on that other side.
    distance = np.where(share.value < share.value[::-1], 1 - share.value, share.value)
    influence = share.influence
    correlation = float(influence[0].correlation(influence[1]))
    return share.value, both.effective_size / share.effect(distance, tail), correlation


def clustered_z(hits: Totals, misses: Totals, tail: float = 0.025) -> tuple[float, float]:
    """The z statistic for the first rate minus the second, and its two-sided p-value.

    It is `pooled_z` on counts divided by their design effects, less the covariance of people who are in both groups.
    """
    rates, sizes, correlation = _effective_counts(hits, misses, tail)
    pooled = rates @ sizes / sizes.sum()
    if not 0 < pooled < 1:
        return math.nan, math.nan
    variance = pooled * (1 - pooled) * ((1 / sizes).sum() - 2 * correlation / np.sqrt(sizes.prod()))
    z = float((rates[0] - rates[1]) / np.sqrt(variance))
    return z, math.erfc(abs(z) / math.sqrt(2))


def log_clustered_above(hits: Totals, misses: Totals, tail: float) -> float:
    """The log of a one-sided p-value for the first rate being higher, meant to hold as far out as `tail`.

    It is Fisher's test on effective counts. People in both groups can weaken the evidence, and never strengthen it.
    """
    rates, sizes, correlation = _effective_counts(hits, misses, tail)
    if np.isnan(rates).any():
        return 0.0
    sizes = sizes / (1 - min(correlation, 0))
    first, second = rates * sizes
    return min(log_fisher_above(first, sizes[0], second, sizes[1]), 0) if rates[0] > rates[1] else 0.0
