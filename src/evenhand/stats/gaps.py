"""Bounds on the largest difference and the smallest ratio among groups, or against a reference.

Resampling max minus min fails, because noise alone spreads the groups. Here the gap is at least what
the best-evidenced pair shows, which needs a correction for all pairs, and at most what the loosest pair
allows, which needs none (intersection-union).
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from evenhand.stats.bounds import LARGE_TABLE, Bools, Bounds, Floats, Ints, difference_floor, ratio_floor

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
    return np.asarray(alpha / np.maximum(groups * (groups - 1), 3), dtype=float)


def largest_gaps(each: Bounds, joint: Bounds) -> Gaps:
    """Bound the gap in every row.

    `each` holds the groups' bounds at `alpha / 2`, and `joint` holds them at `pair_tail`. Groups whose
    value is NaN take no part. With `each` at `alpha`, the upper bound of the difference and the lower bound of the
    ratio are one-sided, as a pass needs.

    The ratio is NaN if a value is negative or all are zero.
    """
    if each.value.shape[1] == 1:
        undefined = Bounds(*np.full((3, len(each.value)), np.nan))
        only = np.zeros(len(each.value), dtype=np.intp)
        return Gaps(undefined, undefined, only, only, only, only)
    extremes = _Extremes.of(each.value)
    sure, loose = _pairs_to_bound(each, joint)
    with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
        floors = sure.each_row(difference_floor(sure.top, sure.bottom), -np.inf)
        ceilings = loose.each_row(loose.difference_ceilings(), -np.inf)
        ratio = _ratio(extremes, sure, loose)
    floor = np.maximum(floors.max(1), 0) * extremes.enough
    difference = Bounds(extremes.most - extremes.least, floor, ceilings.max(1) * extremes.enough)
    surest_high, surest_low = sure.groups_of(floors.argmax(1))
    return Gaps(difference, ratio, extremes.lowest, extremes.highest, surest_low, surest_high)


def smallest_ratios(each: Bounds, joint: Bounds) -> Bounds:
    """The `ratio` of `largest_gaps` alone, for two groups or more."""
    with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
        return _ratio(_Extremes.of(each.value), *_pairs_to_bound(each, joint))


class _Extremes(NamedTuple):
    """The lowest and the highest group in each row, and their values."""

    lowest: Ints
    highest: Ints
    least: Floats
    most: Floats
    enough: Floats
    """1 where two groups or more have a value. Elsewhere it is NaN, as are `least` and `most`."""

    @classmethod
    def of(cls, value: Floats) -> "_Extremes":
        rows = np.arange(len(value))
        groups = value.shape[1]
        missing = np.isnan(value)
        lowest = np.where(missing, np.inf, value).argmin(1)
        # The last of equal maxima, so that level groups are still two groups.
        highest = groups - 1 - np.where(missing, -np.inf, value)[:, ::-1].argmax(1)
        enough = np.where(missing.sum(1) <= groups - 2, 1.0, np.nan)
        return cls(lowest, highest, value[rows, lowest] * enough, value[rows, highest] * enough, enough)


class _Pairs(NamedTuple):
    """Some groups against some others, in arrays that broadcast to (measures, tops, bottoms)."""

    top: Bounds
    bottom: Bounds
    is_pair: Bools
    """Whether they are two different groups, which both have a value."""
    chosen: tuple[Ints, Ints] | None = None
    """The (measures, tops) and the (measures, bottoms) groups, unless both are all of them."""

    @classmethod
    def of_all(cls, bounds: Bounds) -> "_Pairs":
        has_value = ~np.isnan(bounds.value)
        groups = np.arange(has_value.shape[1])
        is_pair = has_value[:, :, None] & has_value[:, None, :] & (groups[:, None] != groups)
        return cls(bounds[:, :, None], bounds[:, None, :], is_pair)

    @classmethod
    def of_chosen(cls, bounds: Bounds, tops: Ints, bottoms: Ints) -> "_Pairs":
        rows = np.arange(len(tops))[:, None, None]
        i, j = tops[:, :, None], bottoms[:, None, :]
        top, bottom = bounds[rows, i], bounds[rows, j]
        return cls(top, bottom, (i != j) & ~np.isnan(top.value) & ~np.isnan(bottom.value), (tops, bottoms))

    def each_row(self, values: Floats, blank: float) -> Floats:
        """A value for each pair as a (measures, pairs) array, with `blank` where there is no pair."""
        return np.where(self.is_pair, values, blank).reshape(len(values), -1)

    def groups_of(self, pair: Ints) -> tuple[Ints, Ints]:
        """The top and the bottom group at one place in each row of `each_row`."""
        top, bottom = np.divmod(pair, self.is_pair.shape[2])
        if self.chosen is None:
            return top, bottom
        rows = np.arange(len(pair))
        tops, bottoms = self.chosen
        return tops[rows, top], bottoms[rows, bottom]

    @property
    def _hides_correlations(self) -> bool:
        """Whether a pair that was pruned may covary more than these do. Bounds set end to end then still hold."""
        return self.chosen is not None and self.top.influence is not None

    def difference_ceilings(self) -> Floats:
        """The upper bound of top minus bottom."""
        if self._hides_correlations:
            return self.top.high - self.bottom.low
        return -difference_floor(self.bottom, self.top)

    def ratio_floors(self) -> Floats:
        """The lower bound of bottom over top."""
        if self._hides_correlations:
            return np.where(self.bottom.low > 0, self.bottom.low / self.top.high, 0)
        return ratio_floor(self.bottom, self.top)


def _pairs_to_bound(each: Bounds, joint: Bounds) -> tuple[_Pairs, _Pairs]:
    """The pairs that could show the surest gap, with `joint` bounds, and the loosest, with those of `each`."""
    if each.value.shape[1] <= (_PRUNE_CORRELATED_ABOVE if each.influence else _PRUNE_ABOVE):
        return _Pairs.of_all(joint), _Pairs.of_all(each)
    sure_tops, sure_bottoms, loose_tops, loose_bottoms = _contenders(
        each.value, joint.low, joint.high, each.high, each.low
    )
    return _Pairs.of_chosen(joint, sure_tops, sure_bottoms), _Pairs.of_chosen(each, loose_tops, loose_bottoms)


def _ratio(extremes: _Extremes, sure: _Pairs, loose: _Pairs) -> Bounds:
    least, most = extremes.least, extremes.most
    ratio = np.where((most > 0) & (least >= 0), least / most, np.nan)
    low = loose.each_row(loose.ratio_floors(), np.inf).min(1)
    high = 1 / sure.each_row(ratio_floor(sure.top, sure.bottom), 0).max(1)
    return Bounds(ratio, np.minimum(low, ratio), np.maximum(np.minimum(high, 1), ratio))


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


def shortfall_tail(alpha: float, ratios: int) -> float:
    """The error rate for the upper ends of some ratios, any of which may be called surely under a limit.

    That claim is one-sided, so it has all of `alpha` to share. No end is closer than in the ratio's own interval.
    """
    return alpha / max(ratios, 2)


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
