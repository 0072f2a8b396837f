"""Generalized entropy indices (Speicher et al. 2018)."""

from collections.abc import Iterable

import numpy as np
from scipy.special import chdtri, xlogy

from evenhand.stats.bounds import Bounds, Floats, z_score
from evenhand.stats.design import Totals
from evenhand.stats.linearised import Linearised


def entropy_index(benefits: Floats, shares: Floats, alpha: float) -> Floats:
    """The generalized entropy index of benefits that are held by these shares of people.

    It is the mean of `(r**alpha - 1) / (alpha * (alpha - 1))`, where r is a benefit over the mean benefit, and the
    limit of that at orders 0 and 1. Both arrays are (kinds of people,).

    >>> round(float(entropy_index(np.array([0, 1, 2]), np.array([0.25, 0.5, 0.25]), 1)), 4)
    0.3466
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        relative = benefits / (shares @ benefits)
        if alpha == 1:
            terms = xlogy(relative, relative)
        elif alpha == 0:
            terms = -np.log(relative)
        else:
            terms = (relative**alpha - 1) / (alpha * (alpha - 1))
        return np.asarray(np.maximum((shares * terms)[shares > 0].sum(), 0))


def between_group_indices(table: Totals, benefits: Floats, orders: Iterable[float], tail: float) -> dict[float, Bounds]:
    """The index of each order if everyone had their group's mean benefit.

    It takes a (groups, kinds) table and each kind's benefit. An index's root is close to a length, which noise can
    only stretch by so much (Scheffé).
    """
    groups = table.sum(1)
    means = table.weights @ benefits / groups.weights
    shares = groups.weights / groups.weights.sum()
    typical_weight = groups.squares / groups.weights
    squares = (table.squares * (benefits - means[:, None]) ** 2).sum(1)
    variance = (squares + typical_weight**2) / groups.weights
    if table.clusters:
        variance = variance * Linearised.of(table, benefits - means[:, None], 1).effect(tail)
    with np.errstate(divide="ignore", invalid="ignore"):
        error = np.sqrt(variance.max() / groups.weights.sum() / 2) / (shares @ means)
    below = np.sqrt(chdtri(len(means) - 1, tail)) * error
    above = z_score(tail) * error
    found = {}
    for order in orders:
        value = entropy_index(means, shares, order)
        root = np.sqrt(value)
        found[order] = Bounds(value, np.maximum(root - below, 0) ** 2, (root + above) ** 2)
    return found
