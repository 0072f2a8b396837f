"""Splitting a change exactly among the things that changed."""

import math
from collections.abc import Callable

import numpy as np

from evenhand.stats.bounds import Floats


def shapley(function: Callable[[Floats], Floats], before: Floats, after: Floats) -> Floats:
    """Each input's part of `function(after) - function(before)`, averaged over every order of changing them.

    The function takes the inputs on its first axis, for many cases at once.
    """
    size = len(before)
    changed = (np.arange(2**size) >> np.arange(size)[:, None] & 1).astype(bool)
    values = function(np.where(changed, after[:, None], before[:, None]))
    weights = np.array([1 / (size * math.comb(size - 1, others)) for others in range(size)])
    sets = [np.flatnonzero(~row) for row in changed]
    return np.array(
        [weights[changed[:, rest].sum(0)] @ (values[rest + 2**i] - values[rest]) for i, rest in enumerate(sets)]
    )
