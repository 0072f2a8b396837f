"""Bounds on the largest difference and the smallest ratio among groups, or against a reference.

Resampling max minus min fails, because noise alone spreads the groups. Here the gap is at least what
the best-evidenced pair shows, which needs a correction for all pairs, and at most what the loosest pair
allows, which needs none (intersection-union).
"""

from dataclasses import dataclass

import numpy as np

from evenhand.stats.bounds import LARGE_TABLE, Bounds, Floats, Ints, difference_floor, ratio_floor

_SIGNS = np.array([1.0, -1.0, 1.0, -1.0])[:, None, None]
_PRUNE_ABOVE = 16
_PRUNE_CORRELATED_ABOVE = 100
"""Up to this many groups that covary, every pair is bounded with its own correlation."""


@dataclass(frozen=True, slots=True)
class Gaps:
    """One gap for each row of a (measures, groups) array. NaN where under two groups have a value."""

    difference: Bounds
    ratio: Bounds
    lowest: Ints
    highest: Ints
    surest_low: Ints
    """With `surest_high`, the pair that sets the lower bound of the difference."""
    surest_high: Ints


def pair_tail(alpha: float | Floats, groups: int | Ints) -> Floats:
    """The error rate for each bound when all ordered pairs share `alpha`.

    Two groups get a third of it, not half. More groups have slack in the correction; two have none, and
    Newcombe's interval dips below its level at some sizes.
    """
    return np.asarray(alpha / np.maximum(np.multiply(groups, np.subtract(groups, 1)), 3), dtype=float)


def largest_gaps(each: Bounds, joint: Bounds) -> Gaps:
    """Bound the gap in every row.

    `each` holds the groups' bounds at `alpha / 2`, and `joint` holds them at `pair_tail`. Groups whose
    value is NaN take no part. With `each` at `alpha`, the upper bound of the difference and the lower bound of the
    ratio are one-sided, as a pass needs.

    The ratio is NaN if a value is negative or all are zero.
    """
    rows = np.arange(len(each.value))
    if each.value.shape[1] == 1:
        undefined = Bounds(*np.full((3, len(rows)), np.nan))
        only = np.zeros_like(rows)
        return Gaps(undefined, undefined, only, only, only, only)
    missing = np.isnan(each.value)
    lowest = np.where(missing, np.inf, each.value).argmin(1)
    # The last of equal maxima, so that level groups are still two groups.
    highest = missing.shape[1] - 1 - np.where(missing, -np.inf, each.value)[:, ::-1].argmax(1)
    enough = np.where((~missing).sum(1) >= 2, 1.0, np.nan)
    least = each.value[rows, lowest] * enough
    most = each.value[rows, highest] * enough

    is_pruned = missing.shape[1] > (_PRUNE_CORRELATED_ABOVE if each.influence else _PRUNE_ABOVE)
    if is_pruned:
        contenders = _contenders(each.value, joint.low, joint.high, each.high, each.low)
    else:
        contenders = np.zeros((4, *missing.shape), dtype=np.intp) + np.arange(missing.shape[1])
    sure_tops, sure_bottoms, loose_tops, loose_bottoms = contenders
    with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
        top, bottom, apart = _pairs(joint, sure_tops, sure_bottoms)
        floors = np.where(apart, difference_floor(top, bottom), -np.inf).reshape(len(rows), -1)
        ratio_high = 1 / np.where(apart, ratio_floor(top, bottom), 0).max((1, 2))
        top, bottom, apart = _pairs(each, loose_tops, loose_bottoms)
        ceilings = -difference_floor(bottom, top)
        ratio_lows = ratio_floor(bottom, top)
        if is_pruned and each.influence:
            # A pair that was pruned may covary more than these do. Bounds set end to end hold at any correlation.
            ceilings = top.high - bottom.low
            ratio_lows = np.where(bottom.low > 0, bottom.low / top.high, 0)
        ceiling = np.where(apart, ceilings, -np.inf).max((1, 2))
        ratio_low = np.where(apart, ratio_lows, np.inf).min((1, 2))
        ratio = np.where((most > 0) & (least >= 0), least / most, np.nan)
    surest_top, surest_bottom = np.divmod(floors.argmax(1), sure_bottoms.shape[1])
    return Gaps(
        difference=Bounds(most - least, np.maximum(floors.max(1), 0) * enough, ceiling * enough),
        ratio=Bounds(ratio, np.minimum(ratio_low, ratio), np.maximum(np.minimum(ratio_high, 1), ratio)),
        lowest=lowest,
        highest=highest,
        surest_low=sure_bottoms[rows, surest_bottom],
        surest_high=sure_tops[rows, surest_top],
    )


def _pairs(bounds: Bounds, tops: Ints, bottoms: Ints) -> tuple[Bounds, Bounds, np.ndarray]:
    rows = np.arange(len(tops))[:, None, None]
    i, j = tops[:, :, None], bottoms[:, None, :]
    top, bottom = bounds[rows, i], bounds[rows, j]
    return top, bottom, (i != j) & ~np.isnan(top.value) & ~np.isnan(bottom.value)


def _contenders(value: Floats, *edges: Floats) -> Ints:
    """For each of the four bounds that a pair can use, the groups that could be in the extreme pair.

    A pair's bound rises with the top group's value and with its edge, so only groups that are beaten on
    both by at most one other (their partner) matter. That keeps 10,000 groups from needing all pairs.
    """
    if len(value) > 1 and value.size > LARGE_TABLE:
        rows = [_contenders(value[[row]], *(edge[[row]] for edge in edges)) for row in range(len(value))]
        most = max(row.shape[2] for row in rows)
        return np.concatenate([np.pad(row, ((0, 0), (0, 0), (0, most - row.shape[2])), "edge") for row in rows], 1)
    falling = np.argsort(np.array([-value, value]), axis=2)  # NaN sorts last
    order = np.concatenate([falling, falling])
    starts = np.arange(0, order.size, value.shape[1]).reshape(4, -1, 1)  # of each row, once the arrays are flat
    edge = np.fmax((np.array(edges) * _SIGNS).take(starts + order), -np.inf)
    best = np.maximum.accumulate(edge, axis=2)
    second = np.maximum.accumulate(np.minimum(edge[..., 1:], best[..., :-1]), axis=2)
    keep = np.ones(edge.shape, dtype=bool)
    keep[..., 2:] = edge[..., 2:] > second[..., :-1]
    first = np.argsort(~keep, axis=2, kind="stable")[..., : keep.sum(2).max()]
    return np.asarray(order.take(starts + first))


@dataclass(frozen=True, slots=True)
class ReferenceGaps:
    """Every group against one reference, as (measures, groups) arrays. The reference's own column is NaN."""

    difference: Bounds
    """Group minus reference."""
    ratio: Bounds
    """Group over reference. NaN if either is negative, or the reference is zero."""

    @property
    def distance(self) -> Bounds:
        """The size of each difference."""
        signed = self.difference
        nearest = np.maximum(np.maximum(signed.low, -signed.high), 0)
        return Bounds(np.abs(signed.value), nearest, np.maximum(signed.high, -signed.low))


def reference_tail(alpha: float | Floats, groups: int | Ints) -> Floats:
    """The error rate for each bound when both sides of every other group's gap to a reference share `alpha`."""
    return np.asarray(alpha / np.maximum(2 * np.subtract(groups, 1), 3), dtype=float)


def reference_gaps(bounds: Bounds, reference: int) -> ReferenceGaps:
    """Hold each group of (measures, groups) bounds against the one at `reference`.

    Each bound of a gap errs as often as each of `bounds` does. So give bounds at `alpha / 2` for each pair's own
    interval, at `reference_tail` to establish a gap in any group, and at `alpha` for a one-sided pass, which needs
    no correction because every group must pass (Berger and Hsu 1996).

    >>> rates = Bounds(np.array([[0.5, 0.3]]), np.array([[0.47, 0.26]]), np.array([[0.53, 0.34]]))
    >>> reference_gaps(rates, 0).difference.high.round(2)
    array([[  nan, -0.15]])
    """
    base = bounds[:, [reference]]
    is_other = np.arange(bounds.value.shape[1]) != reference
    has_ratio = is_other & (bounds.value >= 0) & (base.value > 0)
    with np.errstate(invalid="ignore"):
        return ReferenceGaps((bounds - base).where(is_other), (bounds / base).where(has_ratio))
