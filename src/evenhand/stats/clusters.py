"""Bounds on a ratio of totals whose independent units are clusters."""

import numpy as np

from evenhand.stats.bounds import Bounds, Floats
from evenhand.stats.means import skewed_bounds

BUCKETS = 512
"""A recommender's users are hashed into this many clusters, so that intervals need no row for each user."""


def share_bounds(part: Floats, whole: Floats, people: Floats, tail: float | Floats) -> Bounds:
    """Bound `part / whole`, a share, from (..., clusters) sums and the people in each cluster.

    The variance is the jackknife's, and its degrees of freedom fall when a few clusters hold much of the whole.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        total = whole.sum(-1, keepdims=True)
        value = part.sum(-1, keepdims=True) / total
        moved = np.where(whole < total, (part - value * whole) / (total - whole), 0)
        variance = (moved**2).sum(-1)
        weight = (whole / total) ** 2
        freedom = np.minimum(weight.sum(-1) ** 2 / (weight**2).sum(-1), 2 * variance**2 / (moved**4).sum(-1))
        size = 1 / (weight / people.clip(1)).sum(-1)
        skew = np.nan_to_num((moved**3).sum(-1) / variance**1.5)
    return skewed_bounds(
        value[..., 0], np.sqrt(variance), skew, np.nan_to_num(freedom, nan=np.inf) - 1, size, tail, (0, 1)
    )
