"""Scores that stand for "no candidate", such as the -1e9 that hides an item which a user has already seen."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from evenhand.stats.bounds import Floats

HIGHEST_MASK = -999
_APART = 100
"""A mask is at least this many times the size of every real score."""
MINUS_INFINITY = ("-inf", "-infinity")
"""How files and engines write it."""


def mask_edge(lowest: float, highest: float, lowest_above: Callable[[float], float]) -> float:
    """The score at or below which all are masks. It is minus infinity if no finite score is one.

    Real scores are those that can be reached from the highest without a leap of `_APART` times. So masks may differ,
    as when an item that is both seen and sold out has -1e9 added twice.

    Parameters
    ----------
    lowest, highest
        The ends of the scores.
    lowest_above
        Gives the least score that is over a number.
    """
    size = abs(highest)
    while lowest <= (edge := min(HIGHEST_MASK, -_APART * size)) and edge > -np.inf:
        lowest_real = lowest_above(edge)
        if -lowest_real <= size:
            return edge
        size = -lowest_real
    return -np.inf


def masks_among(scores: Floats, lowest: float) -> NDArray[np.bool_]:
    """Which scores are minus infinity, or lie far below all the rest. `lowest` is the least of them."""
    highest = float(np.fmax.reduce(scores, None, initial=-np.inf))
    return scores <= mask_edge(lowest, highest, lambda edge: float(scores[scores > edge].min()))
