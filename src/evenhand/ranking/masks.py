"""Scores that stand for "no candidate", such as the -1e9 that hides an item which a user has already seen."""

import numpy as np
from numpy.typing import NDArray

from evenhand.stats.bounds import Floats

HIGHEST_MASK = -999
_APART = 100
"""A mask is at least this many times the size of every real score."""


def masks_among(scores: Floats, lowest: float) -> NDArray[np.bool_]:
    """Which scores are minus infinity, or lie far below all the rest. `lowest` is the least of them."""
    masks = np.isneginf(scores)
    if lowest == -np.inf:
        lowest = np.min(scores, where=np.isfinite(scores), initial=0)
    if lowest > HIGHEST_MASK:
        return masks
    far = scores < lowest / 2
    rest = scores[scores >= lowest / 2]
    is_apart = rest.size and np.abs(rest).max() * _APART <= -lowest
    return far if is_apart else masks
