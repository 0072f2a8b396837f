"""People whose measurements are not independent, because they are made from each other's outcomes."""

import numpy as np

from evenhand.stats.bounds import Floats
from evenhand.stats.design import Totals


def overlapping_people(size: int, design_effect: float | Floats) -> Totals:
    """One cell for each of `size` equal people, whose mean has `design_effect` times the usual variance.

    >>> float(overlapping_people(100, 4).sum().effective_size)
    25.0
    """
    return overlapping_counts(np.ones(size), np.asarray(design_effect))


def overlapping_counts(people: Floats, design_effect: Floats) -> Totals:
    """A table of equal people, whose means have `design_effect` times the usual variance. The arguments broadcast."""
    return Totals(people, people, people * design_effect, weighted=True)
