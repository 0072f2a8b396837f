"""Bounds on proportions, from counts or from survey weights."""

import math

import numpy as np

from evenhand.stats.bounds import LARGE_TABLE, Bools, Bounds, Floats, z_score

EXACT_UP_TO = 10
"""Wilson's bound lies too close to a count this small, on the side of zero."""

_PRIOR_PEOPLE = 5
_SOLVE_EACH_UP_TO = 200
_MOST_CASES = 2_000_000


def rate_bounds(
    hits: Floats, misses: Floats, tail: float | Floats, squares: tuple[Floats, Floats] | None = None
) -> Bounds:
    """Bound `hits / (hits + misses)`, so that each bound errs with chance `tail`.

    With survey weights, `hits` and `misses` are sums of weights, `squares` holds their sums of squared
    weights, and the last axis runs over groups of one survey.

    >>> rate_bounds(np.array([0.0]), np.array([10.0]), 0.025).high.round(3)
    array([0.278])
    """
    if np.ndim(hits) == 2 and len(hits) > 1 and hits.size > LARGE_TABLE:
        return _row_by_row(hits, misses, tail, squares)
    sides = np.array([hits, misses])
    with np.errstate(divide="ignore", invalid="ignore"):
        value = hits / (hits + misses)
        ceilings = _ceiling(sides, tail) if squares is None else _weighted(sides, np.stack(squares), tail)
    # These also carry an undefined value into its bounds.
    return Bounds(value, np.minimum(1 - ceilings[1], value), np.maximum(ceilings[0], value))


def _row_by_row(hits: Floats, misses: Floats, tail: float | Floats, squares: tuple[Floats, Floats] | None) -> Bounds:
    found = Bounds(*np.empty((3, *hits.shape)))
    tails = np.broadcast_to(tail, (len(hits), np.shape(tail)[-1] if np.ndim(tail) else 1))
    for row in range(len(hits)):
        own = rate_bounds(hits[row], misses[row], tails[row], squares and (squares[0][row], squares[1][row]))
        found.value[row], found.low[row], found.high[row] = own.value, own.low, own.high
    return found


def _ceiling(sides: Floats, tail: float | Floats) -> Floats:
    """The upper bound on each side's share: Wilson's, or Clopper and Pearson's if the other side is few."""
    others = sides[::-1]
    total = sides[0] + sides[1]
    z = z_score(tail)
    z_squared = z * z
    reach = z * np.sqrt(sides[0] * sides[1] / total + z_squared / 4)
    bound: Floats = (sides + z_squared / 2 + reach) / (total + z_squared)
    few = others <= EXACT_UP_TO
    if not np.count_nonzero(few):
        return bound
    few &= (others > 0) & (sides > 0)
    if few.any():
        bound[few] = np.maximum(bound[few], _exact_ceilings(sides, tail, few))
    bound[others == 0] = 1
    return bound


def _exact_ceilings(sides: Floats, tail: float | Floats, wanted: Bools) -> Floats:
    """Clopper and Pearson's upper bound for the `wanted` entries.

    Each takes microseconds, and many small groups have the same few counts, so each case is solved once.
    """
    from scipy.special import betaincinv

    own = sides[wanted]
    others = sides[::-1][wanted]
    if len(own) > _SOLVE_EACH_UP_TO:
        tails = np.unique(tail)
        shape = (len(tails), EXACT_UP_TO + 1, int(own.max()) + 1)
        counts = others.astype(np.intp), own.astype(np.intp)
        if math.prod(shape) <= _MOST_CASES and (counts[0] == others).all() and (counts[1] == own).all():
            which_tail = np.broadcast_to(np.searchsorted(tails, tail), sides.shape)[wanted]
            case = np.ravel_multi_index((which_tail, *counts), shape)
            ceilings = np.zeros(shape)
            ceilings.ravel()[case] = 1
            which_tail, other_count, own_count = met = np.nonzero(ceilings)
            ceilings[met] = 1 - betaincinv(other_count, own_count + 1, tails[which_tail])
            return ceilings.ravel()[case]
    return np.asarray(1 - betaincinv(others, own + 1, np.broadcast_to(tail, sides.shape)[wanted]))


def _weighted(sides: Floats, squares: Floats, tail: float | Floats) -> Floats:
    """Upper bounds from each side's own effective count.

    The linearised variance of the log odds is the sum of the two inverse effective counts. One effective
    size for both sides (Kish's) would be wrong when weights depend on the outcome.
    """
    seen = sides > 0
    unit = np.where(seen, squares / sides, 0)
    counts = np.where(seen, sides / unit, 0)
    share = _ceiling(counts, tail)
    unseen = counts[::-1] * share / (1 - share) - counts
    # A few people say little about the weight of those who might have been drawn instead, so lean on the
    # group's other side, scaled by how the two sides' weights compare over all groups.
    pooled = squares.sum(-1, keepdims=True) / sides.sum(-1, keepdims=True)
    prior = unit[::-1] * _shrunk(np.nan_to_num(pooled / pooled[::-1]), counts.sum(-1, keepdims=True), 1.0)
    most = sides + unseen * np.maximum(unit, _shrunk(unit, counts, prior))
    return np.where(seen[::-1] & (share < 1), most / (most + sides[::-1]), 1.0)


def _shrunk(value: Floats, count: Floats, prior: float | Floats) -> Floats:
    return (count * value + _PRIOR_PEOPLE * prior) / (count + _PRIOR_PEOPLE)
