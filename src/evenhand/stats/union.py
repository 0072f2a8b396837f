"""One upper bound for the largest of several estimates."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr

from evenhand.stats.bounds import Floats, z_score


def ceiling_of_largest(value: Floats, high: Floats, tail: float) -> float:
    """The value that any of some quantities exceeds with chance at most `tail`, however they are correlated.

    `value` and `high` are (quantities,) estimates and their own upper bounds at `tail`, whose distance gives a
    standard error. The result is the b at which `sum(P(Z > (b - value) / error))` is `tail` (Boole's inequality).
    So a quantity far below the largest costs nothing, where Bonferroni's equal shares would charge for it.

    >>> round(ceiling_of_largest(np.array([0.0, -9.0]), np.array([1.645, -7.355]), 0.05), 2)
    1.65
    >>> round(ceiling_of_largest(np.zeros(2), np.full(2, 1.645), 0.05), 2)
    1.96
    """
    tail = min(tail, 0.4)  # At a half, a bound is its estimate and tells nothing of the error.
    error = np.maximum((high - value) / z_score(tail), 1e-12)

    def excess_chance(ceiling: float) -> float:
        return float(ndtr((value - ceiling) / error).sum() - tail)

    surely_above = (value + (z_score(tail / len(value)) + 1) * error).max()
    return float(brentq(excess_chance, value.max(), surely_above, xtol=1e-14))
