"""How a gap differs between two sets of decisions on the same people."""

import numpy as np

from evenhand.stats.bounds import Bounds, Floats, Ints, normal_bounds, z_score
from evenhand.stats.design import Totals
from evenhand.stats.linearised import clustering_of

_MOST_PAIRS = 400
_OUTCOMES = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
"""The first and second outcome in each of a table's four cells."""


def _moments(tables: Totals, tail: float) -> tuple[Floats, Floats, Floats]:
    """Means (..., 2) and their covariance (..., 2, 2), from tables (..., 2, 2) of the first and second outcome.

    Where rows share ids, most of the covariance is in the third array instead: each bucket's part of the error,
    (..., 2, buckets), stretched so that the normal quantile at `tail` acts as Student's. Without ids it is empty.
    """
    cells = tables.reshape(*tables.shape[:-2], 4)
    total = cells.sum(-1, keepdims=True)
    with np.errstate(divide="ignore", invalid="ignore"):
        means = cells.weights @ _OUTCOMES / total.weights
        # Half a person in each cell keeps the variance above zero when nobody's decision differs.
        squares = cells.squares + 0.5 * (total.squares / total.weights) ** 2
        deviations = _OUTCOMES - means[..., None, :]
        moves = np.zeros((*means.shape, 0))
        if cells.clusters:
            clustering = clustering_of(cells, -1)
            residuals = np.einsum("...cb,...ci->i...b", cells.clusters.dense(), deviations)
            moves = np.moveaxis(clustering.moves(residuals) * clustering.student_factor(tail)[..., None], 0, -2)
            squares = np.broadcast_to(0.5 * (clustering.person_share * clustering.total)[..., None] ** 2, cells.shape)
        products = np.einsum("...c,...ci,...cj->...ij", squares, deviations, deviations)
        return means, products / total.weights[..., None] ** 2, moves


def rate_change(tables: Totals, tail: float) -> Bounds:
    """The second outcome's rate minus the first's, from (..., 2, 2) tables, with Wald's paired interval."""
    means, covariance, moves = _moments(tables, tail)
    variance = covariance[..., 0, 0] + covariance[..., 1, 1] - 2 * covariance[..., 0, 1]
    variance = variance + ((moves[..., 1, :] - moves[..., 0, :]) ** 2).sum(-1)
    return normal_bounds(means[..., 1] - means[..., 0], np.sqrt(variance), tail)


def gap_change(tables: Totals, tail: float, reference: int | None = None) -> Bounds:
    """The second outcome's largest gap minus the first's, from (rates, groups, 2, 2) tables.

    That is the max over the second's pairs of groups of the min over the first's, so each bound needs a
    correction for one set of pairs only. Given the position of a `reference`, every pair includes that group.
    """
    rates, groups = tables.shape[:2]
    high, low = _ordered_pairs(rates, groups, reference)
    pair_tail = tail / max(len(high), 1)
    means, covariance, moves = _moments(tables, pair_tail)
    if groups < 2 or np.isnan(means).any():
        return Bounds(*np.full(3, np.nan))
    means = means.reshape(-1, 2)
    covariance = covariance.reshape(-1, 2, 2)
    moves = moves.reshape(len(means), 2, moves.shape[-1])
    gap_moves = moves[high] - moves[low]  # (pairs, 2, buckets)
    z = z_score(pair_tail)
    gaps = means[high] - means[low]  # (pairs, 2)
    variances = np.einsum("pii->pi", covariance[high] + covariance[low]) + (gap_moves**2).sum(-1)

    # Only the pairs whose gap could be the largest matter.
    ceilings = gaps + z * np.sqrt(variances)
    first = np.argsort(-ceilings[:, 0])[:_MOST_PAIRS]
    second = np.argsort(-ceilings[:, 1])[:_MOST_PAIRS]

    def covariance_of(in_second: Ints, in_first: Ints) -> Floats:
        """Apart from the buckets, two rates covary only where they belong to the same group."""
        same_group = in_second[second, None] == in_first[first]
        return np.where(same_group, covariance[in_second[second], 0, 1][:, None], 0)

    shared = covariance_of(high, high) + covariance_of(low, low) - covariance_of(high, low) - covariance_of(low, high)
    shared = shared + gap_moves[second, 1] @ gap_moves[first, 0].T
    change = gaps[second, 1, None] - gaps[first, 0]
    variance = variances[second, 1, None] + variances[first, 0] - 2 * shared
    reach = z * np.sqrt(variance.clip(0))
    return Bounds(
        gaps[:, 1].max() - gaps[:, 0].max(),
        (change - reach).min(1).max(),
        (change + reach).min(1).max(),
    )


def _ordered_pairs(rates: int, groups: int, reference: int | None) -> tuple[Ints, Ints]:
    """Each ordered pair of groups on each rate, as two positions in a flattened (rates, groups) array."""
    position = np.arange(rates * groups).reshape(rates, groups)
    high, low = compared_pairs(groups, reference)
    return position[:, high].ravel(), position[:, low].ravel()


def compared_pairs(groups: int, reference: int | None) -> tuple[Ints, Ints]:
    """The positions of each ordered pair of groups: all pairs, or those that include a reference."""
    compared = ~np.eye(groups, dtype=bool)
    if reference is not None:
        is_reference = np.arange(groups) == reference
        compared &= is_reference | is_reference[:, None]
    high, low = np.nonzero(compared)
    return high, low
