"""Gaps from a reference group, where each other group is held against it and not against the rest."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from evenhand.metrics.gaps import Measured, estimate
from evenhand.metrics.results import Gap, ReferenceGap
from evenhand.metrics.table import Grouping, group_name
from evenhand.parts import Estimate
from evenhand.stats.bounds import Bounds, Floats, Ints, difference_floor, ratio_floor
from evenhand.stats.gaps import reference_gaps, reference_tail

_CONTENDERS = 16
"""How many of the most surely low, and high, groups are searched for the best-evidenced ratio."""


def reference_position(grouping: Grouping, reference: Mapping[str, str]) -> int | None:
    """Where the reference group is. None unless every attribute has a reference and somebody has them all."""
    if not (reference and grouping.keys and all(name in reference for name in grouping.keys)):
        return None
    return grouping.position(reference)


@dataclass(frozen=True)
class FromReference:
    """A table of metrics, seen from its reference group."""

    measured: Measured
    base: int
    """The position of the reference group."""
    joint: Bounds
    """(metrics, groups) bounds that hold for every group's gap from the reference at once."""

    @classmethod
    def of(cls, measured: Measured, reference: Mapping[str, str], shared: float = 1) -> "FromReference | None":
        """None if the comparison has no reference. A metric that is one of `shared` checks gets that part of alpha."""
        base = reference_position(measured.grouping, reference)
        if base is None:
            return None
        tail = reference_tail(measured.alpha / shared, measured.grouping.compared)
        return cls(measured, base, measured.bounds(tail))

    def others(self, row: int) -> Ints:
        """The groups that can be held against the reference on one metric."""
        has_value = ~np.isnan(self.measured.each.value[row])
        compared = has_value & has_value[self.base] & self.measured.grouping.known
        compared[self.base] = False
        return np.flatnonzero(compared)

    def supported(self, row: int) -> Floats:
        """For each of `others`, the least gap that the evidence supports, which may be zero."""
        return np.asarray(reference_gaps(self.joint[[row]], self.base).distance.low[0, self.others(row)])

    def gap(self, row: int, sign: int = 0) -> Gap:
        """The largest distance of any group from the reference, and the lowest ratio.

        The ratio is the group's value over the reference's where more is better for the person (`sign` is 1), the
        inverse where less is (-1), and otherwise the lower of the two. As in `largest_gaps`, only the bound that
        shows a gap is corrected for the number of groups.
        """
        measured = self.measured
        others = self.others(row)
        is_undefined = np.isnan(measured.each.value[row]) & measured.grouping.known
        lowest = highest = None
        if len(others):
            apart = reference_gaps(measured.each[[row]], self.base).distance[0, others]
            widest = int(apart.value.argmax())
            difference = Estimate.of(
                float(apart.value[widest]), float(self.supported(row).max()), float(apart.high.max())
            )
            ratio = self._lowest_ratio(row, sign)
            pair = sorted((int(others[widest]), self.base), key=lambda group: measured.each.value[row, group])
            lowest, highest = (measured.grouping.group(group) for group in pair)
        else:
            difference = ratio = Estimate(None, reason=self._why_undefined(row))
        return Gap(
            by=measured.by,
            metric=measured.names[row],
            difference=difference,
            ratio=ratio,
            lowest=lowest,
            highest=highest,
            undefined_for=int(is_undefined.sum()),
        )

    def _lowest_ratio(self, row: int, sign: int) -> Estimate:
        others = self.others(row)
        bases = np.full_like(others, self.base)
        tops, bottoms = (others, bases) if sign > 0 else (bases, others)
        if sign == 0:
            tops, bottoms = np.r_[tops, bottoms], np.r_[bottoms, tops]
        own = self.measured.each[row, tops] / self.measured.each[row, bottoms]
        jointly = self.joint[row, tops] / self.joint[row, bottoms]
        if np.isnan(own.value).all():
            return Estimate(None, reason="A ratio needs a value above zero to divide by.")
        ceiling = np.inf if sign else 1.0
        return Estimate.of(float(np.nanmin(own.value)), float(own.low.min()), min(float(jointly.high.min()), ceiling))

    def _why_undefined(self, row: int) -> str:
        if not np.isnan(self.measured.each.value[row, self.base]):
            return self.measured.gap(row).difference.reason or "A gap needs at least two groups."
        name = group_name(self.measured.grouping.group(self.base))
        return f"It is undefined for the reference, {name}. {self.measured.reason(row, self.base)}"


def gaps_of(measured: Measured, reference: Mapping[str, str], signs: Sequence[int]) -> list[Gap]:
    """The gap in every row: from the reference if there is one. `signs` has each row's `favorable_sign`."""
    against = FromReference.of(measured, reference)
    return [against.gap(row, sign) if against else measured.gap(row) for row, sign in enumerate(signs)]


def surest_shortfall(measured: Measured, row: int, reference: Mapping[str, str]) -> ReferenceGap | None:
    """The group with the best evidence of a low ratio to the reference, or else to any other group.

    The intervals are that pair's own. The bound on the side of equality allows for the search among pairs.
    """
    against = FromReference.of(measured, reference)
    each = measured.each[row]
    if against:
        joint = against.joint[row]
        lows, highs = against.others(row), np.array([against.base])
    else:
        joint = measured.joint[row]
        compared = np.flatnonzero(measured.grouping.known & ~np.isnan(each.value))
        lows = compared[joint.high[compared].argsort()[:_CONTENDERS]]
        highs = compared[(-joint.low[compared]).argsort()[:_CONTENDERS]]
    is_pair = (lows != highs[:, None]) & (each.value[highs, None] > 0)
    if not against:
        is_pair &= each.value[lows] <= each.value[highs, None]
    of_highs, of_lows = is_pair.nonzero()
    if not len(of_lows):
        return None
    low, high = lows[of_lows], highs[of_highs]
    with np.errstate(divide="ignore", invalid="ignore"):
        ceilings = 1 / ratio_floor(joint[high], joint[low])
        best = int(ceilings.argmin())
        group, other = int(low[best]), int(high[best])
        lower, higher = each[group], each[other]
        ratio = Bounds(lower.value / higher.value, ratio_floor(lower, higher), ceilings[best])
    widest = -difference_floor(joint[other], joint[group])
    difference = Bounds(lower.value - higher.value, difference_floor(lower, higher), widest)
    return ReferenceGap(
        by=measured.by,
        group=measured.grouping.group(group),
        reference=measured.grouping.group(other),
        metric=measured.names[row],
        difference=estimate(difference),
        ratio=estimate(ratio),
    )
