"""The one rule for turning a share of people into a cut-off on their scores.

People with equal scores get the same decision. Of the cut-offs that allow this, the one that selects most nearly the
share is taken, and of two that are equally near, the one that selects more.
"""

import numpy as np

from evenhand.stats.bounds import Floats

_EQUALLY_NEAR = 1e-12
"""Two shares closer than this differ only by rounding."""


def levels_selected(weights: Floats, share: float) -> int:
    """How many scores are selected, given (levels,) weights of the different scores, starting from the best.

    >>> levels_selected(np.array([10.0, 30.0, 60.0]), 0.3)
    2
    """
    reached = np.concatenate([[0.0], np.cumsum(weights)]) / weights.sum()
    distance = np.abs(reached - share)
    return int(np.flatnonzero(distance <= distance.min() + _EQUALLY_NEAR)[-1])


def cut_at_share(scores: Floats, weight: Floats | None, share: float) -> float:
    """A cut-off that about `share` of the scores are at or above, and at least one. It lies midway between two."""
    levels, weights = _levels(scores, weight)
    lowest = len(levels) - max(levels_selected(weights[::-1], share), 1)
    if lowest == 0:
        return float(levels[0])
    midway = (float(levels[lowest - 1]) + float(levels[lowest])) / 2
    is_apart = levels.dtype.type(midway) > levels[lowest - 1]
    return midway if is_apart else float(levels[lowest])


def _levels(scores: Floats, weight: Floats | None) -> tuple[Floats, Floats]:
    """The different scores in rising order, and the weight of each."""
    if weight is None:
        levels, counts = np.unique(scores, return_counts=True)
        return levels, counts.astype(float)
    levels, rank = np.unique(scores, return_inverse=True)
    return levels, np.bincount(rank, weight).astype(float)
