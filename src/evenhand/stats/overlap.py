"""People whose measurements are not independent, because they are made from each other's outcomes."""

import numpy as np

from evenhand.stats.design import Totals


def overlapping_people(size: int, design_effect: float) -> Totals:
    """One cell for each of `size` equal people, whose mean has `design_effect` times the usual variance.

    >>> float(overlapping_people(100, 4).sum().effective_size)
    25.0
    """
    ones = np.ones(size)
    return Totals(ones, ones, ones * design_effect, weighted=True)
