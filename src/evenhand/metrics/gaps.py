"""Gaps between named groups, as the typed objects that results hold."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from evenhand.metrics.estimates import EstimateTable, GroupEstimates
from evenhand.metrics.results import Gap as Gap
from evenhand.metrics.results import ReferenceGap
from evenhand.metrics.table import Grouping, group_name
from evenhand.parts import Estimate, changed
from evenhand.stats.bounds import Bools, Bounds, Floats
from evenhand.stats.gaps import Gaps, largest_gaps, pair_tail


def estimate(bounds: Bounds, reason: str = "It cannot be computed.") -> Estimate:
    """One value of a `Bounds` as an `Estimate`."""
    return Estimate.of(float(bounds.value), float(bounds.low), float(bounds.high), reason)


def estimates_in(bounds: Bounds, reason: str = "It cannot be computed.") -> list[Estimate]:
    """Each value of a `Bounds` with one axis as an `Estimate`."""
    numbers = zip(bounds.value.tolist(), bounds.low.tolist(), bounds.high.tolist(), strict=True)
    return [
        Estimate(value, low, high) if math.isfinite(value + low + high) else Estimate.of(value, low, high, reason)
        for value, low, high in numbers
    ]


@dataclass(frozen=True)
class Measured:
    """Some metrics for every group of one comparison, with their gaps.

    Any kind of metric gets its estimates and gaps from here, once it can give bounds.
    """

    grouping: Grouping
    names: Sequence[str]
    each: Bounds
    """(metrics, groups), with each group's own interval."""
    joint: Bounds
    """The same with bounds that hold for all pairs at once."""
    reason: Callable[[int, int], str]
    """Why the metric and group at two indexes have no value."""
    gaps: Gaps
    bounds: Callable[[float | Floats], Bounds]
    alpha: float

    @classmethod
    def of(
        cls,
        grouping: Grouping,
        names: Sequence[str],
        bounds: Callable[[float | Floats], Bounds],
        alpha: float,
        reason: Callable[[int, int], str],
        shared: float | Floats = 1,
    ) -> "Measured":
        """Measure with `bounds(tail)`. A metric that is one of `shared` checks gets that part of `alpha`."""
        each = bounds(alpha / 2)
        # Everyone together is compared with nobody.
        joint = bounds(pair_tail(alpha / shared, grouping.compared)) if grouping.keys else each
        gaps = largest_gaps(grouping.only_known(each), grouping.only_known(joint))
        return cls(grouping, names, each, joint, reason, gaps, bounds, alpha)

    def stricter(self, shared: float) -> "Measured":
        """The same, where each metric's gap is one of `shared` checks that must all hold."""
        return Measured.of(self.grouping, self.names, self.bounds, self.alpha, self.reason, shared)

    def joint_among(self, shared: float) -> Bounds:
        """The `joint` bounds of `stricter`, without the cost of its gaps."""
        return self.bounds(pair_tail(self.alpha / shared, self.grouping.compared))

    @property
    def by(self) -> tuple[str, ...]:
        """The attributes that form the groups."""
        return tuple(self.grouping.keys)

    def estimate(self, row: int, group: int) -> Estimate:
        """One metric of one group."""
        found = estimate(self.each[row, group])
        return found if found.value is not None else Estimate(None, reason=self.reason(row, group))

    def table(self, rows: int | None = None) -> EstimateTable:
        """The first `rows` metrics of every group."""
        return EstimateTable(self.names[:rows], self.each[:rows], self.reason)

    def estimates(self) -> list[Mapping[str, Estimate]]:
        """For each group, the metrics by name."""
        tables = [self.table()]
        return [GroupEstimates(tables, group) for group in range(self.grouping.size)]

    def surest_pair(self, row: int) -> tuple[int, int]:
        """The lower and the higher of the two groups with the best evidence of a gap in one metric."""
        return int(self.gaps.surest_low[row]), int(self.gaps.surest_high[row])

    def gap(self, row: int) -> Gap:
        """The gap in one metric."""
        return self._gap_of_each[row]

    @functools.cached_property
    def _gap_of_each(self) -> list[Gap]:
        undefined = np.isnan(self.each.value) & self.grouping.known
        undefined_for = undefined.sum(1).tolist()
        has_gap = (~np.isnan(self.gaps.difference.value)).tolist()
        differences = estimates_in(self.gaps.difference)
        ratios = estimates_in(self.gaps.ratio, "A ratio needs a highest value above zero, and none below zero.")
        lowest = self.grouping.groups(self.gaps.lowest)
        highest = self.grouping.groups(self.gaps.highest)
        by = self.by
        found = []
        for row, name in enumerate(self.names):
            if not has_gap[row]:
                differences[row] = ratios[row] = Estimate(None, reason=self._why_no_gap(row, undefined[row]))
            gap = Gap(
                by=by,
                metric=name,
                difference=differences[row],
                ratio=ratios[row],
                lowest=lowest[row] if has_gap[row] else None,
                highest=highest[row] if has_gap[row] else None,
                undefined_for=undefined_for[row],
            )
            found.append(gap)
        return found

    def _why_no_gap(self, row: int, undefined: Bools) -> str:
        if not undefined.any():
            return "A gap needs at least two groups."
        group = int(undefined.argmax())
        return f"It is undefined for {group_name(self.grouping.group(group))}. {self.reason(row, group)}"

    def versus(self, reference: Mapping[str, str], rows: int | None = None) -> list[ReferenceGap]:
        """Signed differences from a reference group, and ratios to it, each with its own interval."""
        wanted = {name: reference.get(name) for name in self.by}
        base = None if None in wanted.values() else self.grouping.position(wanted)
        if base is None:
            return []
        groups = self.grouping.groups()
        each = self.each[:rows]
        differences = each - each[:, [base]]
        ratios = each / each[:, [base]]

        is_signed = np.minimum(each.value, each.value[:, [base]]) < 0
        ratios = ratios.where(~is_signed)
        names = self.names[:rows]
        by = self.by

        def explained(found: Estimate, row: int, group: int) -> Estimate:
            if found.value is not None:
                return found
            lacking = [i for i in (group, base) if math.isnan(each.value[row, i])]
            why = self.reason(row, lacking[0]) if lacking else "A ratio needs a reference value above zero."
            return Estimate(None, reason=why)

        differences_in = [estimates_in(differences[row]) for row in range(len(names))]
        ratios_in = [estimates_in(ratios[row]) for row in range(len(names))]
        others = [group for group in np.flatnonzero(self.grouping.known).tolist() if group != base]
        return [
            ReferenceGap(
                by=by,
                group=groups[group],
                reference=wanted,
                metric=name,
                difference=explained(differences_in[row][group], row, group),
                ratio=explained(ratios_in[row][group], row, group),
            )
            for group in others
            for row, name in enumerate(names)
        ]


def worst_of(gaps: Sequence[Gap]) -> Gap:
    """The gap of a criterion that wants several rates equal. Each must have shared `alpha` with the rest."""
    if len(gaps) == 1:
        return gaps[0]
    widest = max(gaps, key=lambda gap: np.inf if gap.difference.value is None else gap.difference.value)
    return changed(
        widest,
        difference=_extreme([gap.difference for gap in gaps], max),
        ratio=_extreme([gap.ratio for gap in gaps], min),
        undefined_for=max(gap.undefined_for for gap in gaps),
    )


def _extreme(estimates: Sequence[Estimate], choose: Callable[..., float]) -> Estimate:
    """The `max` or `min` of some estimates, end by end. It is undefined if any of them is."""
    for one in estimates:
        if one.value is None:
            return one
    return Estimate(
        choose(one.value for one in estimates),
        choose(one.low for one in estimates),
        choose(one.high for one in estimates),
    )
