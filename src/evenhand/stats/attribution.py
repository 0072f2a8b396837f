"""Splitting a change exactly among the things that changed."""

import math
from collections.abc import Callable

import numpy as np

from evenhand.stats.bounds import Floats


def shapley(function: Callable[[Floats], Floats], before: Floats, after: Floats) -> Floats:
    """Each input's part of `function(after) - function(before)`, averaged over every order of changing them.

    With n inputs, the part of input i is the sum, over the sets S of other inputs, of
    `(f(S and i changed) - f(S changed)) / (n * C(n - 1, |S|))` (Shapley 1953).

    `before`, `after` and the result have shape (inputs,). `function` takes (inputs, cases) and gives (cases,).
    """
    size = len(before)
    # A set of inputs is numbered by its bits: input i is in it if the bit of value 2**i is set.
    sets = np.arange(2**size)
    bits = 2 ** np.arange(size)
    is_changed = (sets & bits[:, None]) > 0  # (inputs, sets)
    set_sizes = is_changed.sum(0)
    values = function(np.where(is_changed, after[:, None], before[:, None]))
    weight_by_size = np.array([1 / (size * math.comb(size - 1, others)) for others in range(size)])

    parts = np.empty(size)
    for i, bit in enumerate(bits):
        without = sets[~is_changed[i]]
        gains = values[without | bit] - values[without]
        parts[i] = weight_by_size[set_sizes[without]] @ gains
    return parts
