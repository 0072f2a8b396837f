"""Generalized entropy indices (Speicher et al. 2018)."""

from collections.abc import Sequence

import numpy as np
from scipy.special import chdtri, xlogy

from evenhand.stats.bounds import Bounds, Floats, z_score
from evenhand.stats.design import Totals
from evenhand.stats.linearised import Linearised


def entropy_indices(benefits: Floats, shares: Floats, orders: Sequence[float]) -> Floats:
    """The generalized entropy index of each order, for benefits that are held by these shares of people.

    That of order a is the mean of `(r**a - 1) / (a * (a - 1))`, where r is a benefit over the mean benefit, and the
    limit of that at orders 0 and 1. Both arrays are (kinds of people,).

    >>> entropy_indices(np.array([0, 1, 2]), np.array([0.25, 0.5, 0.25]), [1, 2]).round(4)
    array([0.3466, 0.25  ])
    """
    is_held = shares > 0
    with np.errstate(divide="ignore", invalid="ignore"):
        relative = benefits[is_held] / (shares @ benefits)
        terms = {order: _entropy_terms(relative, order) for order in set(orders)}
        means = (shares[is_held] * np.array([terms[order] for order in orders])).sum(1)
        return np.asarray(np.maximum(means, 0))


def _entropy_terms(relative: Floats, order: float) -> Floats:
    if order == 1:
        return np.asarray(xlogy(relative, relative))
    if order == 0:
        return np.asarray(-np.log(relative))
    return (relative**order - 1) / (order * (order - 1))


def between_group_indices(table: Totals, benefits: Floats, orders: Sequence[float], tail: float) -> Bounds:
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
    value = entropy_indices(means, shares, orders)
    root = np.sqrt(value)
    return Bounds(value, np.float_power(np.maximum(root - below, 0), 2), np.float_power(root + above, 2))
