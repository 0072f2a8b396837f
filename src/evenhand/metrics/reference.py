"""Gaps from a reference group, where each other group is held against it and not against the rest."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from evenhand.metrics.gaps import Measured
from evenhand.metrics.results import Gap
from evenhand.metrics.table import Grouping, group_name
from evenhand.parts import Estimate
from evenhand.stats.bounds import Bounds, Floats, Ints


def reference_position(grouping: Grouping, reference: Mapping[str, str]) -> int | None:
    """Where the reference group is. None unless every attribute has a reference and somebody has them all."""
    if not grouping.keys or not all(name in reference for name in grouping.keys):
        return None
    wanted = {name: reference[name] for name in grouping.keys}
    groups = grouping.groups()
    return groups.index(wanted) if wanted in groups else None


def least_distance(differences: Bounds) -> Floats:
    """How far each interval stays from zero. It is negative for one that spans zero."""
    return np.maximum(differences.low, -differences.high)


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
        others = int(measured.grouping.known.sum()) - 1
        # Each other group can err on two sides. A single one gets a third, for the reason in `pair_tail`.
        return cls(measured, base, measured.bounds(measured.alpha / shared / max(2 * others, 3)))

    def others(self, row: int) -> Ints:
        """The groups that can be held against the reference on one metric."""
        has_value = ~np.isnan(self.measured.each.value[row])
        compared = has_value & has_value[self.base] & self.measured.grouping.known
        compared[self.base] = False
        return np.flatnonzero(compared)

    def supported(self, row: int) -> Floats:
        """For each of `others`, the least gap that the evidence supports. It is negative if it supports none."""
        return least_distance(self.joint[row, self.others(row)] - self.joint[row, [self.base]])

    def gap(self, row: int, *, higher_is_better: bool = False) -> Gap:
        """The largest distance of any group from the reference, and the lowest ratio.

        The ratio is the group's value over the reference's if `higher_is_better`, and otherwise the lower of the two
        over the higher. As in `largest_gaps`, only the bound that shows a gap is corrected for the number of groups.
        """
        measured = self.measured
        others = self.others(row)
        is_undefined = np.isnan(measured.each.value[row]) & measured.grouping.known
        lowest = highest = None
        if len(others):
            apart = measured.each[row, others] - measured.each[row, [self.base]]
            widest = int(np.abs(apart.value).argmax())
            difference = Estimate.of(
                float(abs(apart.value[widest])),
                max(float(self.supported(row).max()), 0.0),
                float(np.maximum(apart.high, -apart.low).max()),
            )
            ratio = self._lowest_ratio(row, higher_is_better=higher_is_better)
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

    def _lowest_ratio(self, row: int, *, higher_is_better: bool) -> Estimate:
        tops = self.others(row)
        bottoms = np.full_like(tops, self.base)
        if not higher_is_better:
            tops, bottoms = np.r_[tops, bottoms], np.r_[bottoms, tops]
        own = self.measured.each[row, tops] / self.measured.each[row, bottoms]
        jointly = self.joint[row, tops] / self.joint[row, bottoms]
        if np.isnan(own.value).all():
            return Estimate(None, reason="A ratio needs a reference value above zero.")
        ceiling = np.inf if higher_is_better else 1.0
        return Estimate.of(float(np.nanmin(own.value)), float(own.low.min()), min(float(jointly.high.min()), ceiling))

    def _why_undefined(self, row: int) -> str:
        if not np.isnan(self.measured.each.value[row, self.base]):
            return self.measured.gap(row).difference.reason or "A gap needs at least two groups."
        name = group_name(self.measured.grouping.group(self.base))
        return f"It is undefined for the reference, {name}. {self.measured.reason(row, self.base)}"


def gaps_of(measured: Measured, reference: Mapping[str, str], higher_is_better: str) -> list[Gap]:
    """The gap in every row: from the reference if there is one. `higher_is_better` names the favourable rate."""
    against = FromReference.of(measured, reference)
    if against is None:
        return [measured.gap(row) for row in range(len(measured.names))]
    return [against.gap(row, higher_is_better=name == higher_is_better) for row, name in enumerate(measured.names)]
