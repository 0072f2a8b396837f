"""Gaps between named groups, as the typed objects that results hold."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from evenhand.metrics.results import Gap as Gap
from evenhand.metrics.results import ReferenceGap
from evenhand.metrics.table import Grouping, group_name
from evenhand.parts import Estimate, changed
from evenhand.stats.bounds import Bounds, Floats
from evenhand.stats.gaps import Gaps, largest_gaps, pair_tail


def estimate(bounds: Bounds, reason: str = "It cannot be computed.") -> Estimate:
    """One value of a `Bounds` as an `Estimate`."""
    return Estimate.of(float(bounds.value), float(bounds.low), float(bounds.high), reason)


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
        joint = bounds(pair_tail(alpha / shared, int(grouping.known.sum())))
        gaps = largest_gaps(grouping.only_known(each), grouping.only_known(joint))
        return cls(grouping, names, each, joint, reason, gaps, bounds, alpha)

    def stricter(self, shared: float) -> "Measured":
        """The same, where each metric's gap is one of `shared` checks that must all hold."""
        return Measured.of(self.grouping, self.names, self.bounds, self.alpha, self.reason, shared)

    @property
    def by(self) -> tuple[str, ...]:
        """The attributes that form the groups."""
        return tuple(self.grouping.keys)

    def estimate(self, row: int, group: int) -> Estimate:
        """One metric of one group."""
        found = estimate(self.each[row, group])
        return found if found.value is not None else Estimate(None, reason=self.reason(row, group))

    def estimates(self, rows: int | None = None) -> list[dict[str, Estimate]]:
        """For each group, the first `rows` metrics by name."""
        each = self.each[:rows]
        # There may be millions, so they are made from whole lists and not by indexing arrays.
        flat = list(map(Estimate, _listed(each.value.T), _listed(each.low.T), _listed(each.high.T)))
        names = self.names[:rows]
        width = len(names)
        found = [dict(zip(names, flat[start : start + width], strict=True)) for start in range(0, len(flat), width)]
        for row, group in np.argwhere(~np.isfinite(each.value)).tolist():
            found[group][names[row]] = Estimate(None, reason=self.reason(row, group))
        return found

    def surest_pair(self, row: int) -> tuple[int, int]:
        """The lower and the higher of the two groups with the best evidence of a gap in one metric."""
        return int(self.gaps.surest_low[row]), int(self.gaps.surest_high[row])

    @functools.cached_property
    def _undefined(self) -> np.ndarray:
        return np.asarray(np.isnan(self.each.value) & self.grouping.known)

    def gap(self, row: int) -> Gap:
        """The gap in one metric."""
        undefined = self._undefined[row]
        lowest = highest = None
        if np.isnan(self.gaps.difference.value[row]):
            why = "A gap needs at least two groups."
            if undefined.any():
                group = int(undefined.argmax())
                why = f"It is undefined for {group_name(self.grouping.group(group))}. {self.reason(row, group)}"
            difference = ratio = Estimate(None, reason=why)
        else:
            difference = estimate(self.gaps.difference[row])
            ratio = estimate(self.gaps.ratio[row], "A ratio needs a highest value above zero, and none below zero.")
            lowest = self.grouping.group(int(self.gaps.lowest[row]))
            highest = self.grouping.group(int(self.gaps.highest[row]))
        return Gap(
            by=self.by,
            metric=self.names[row],
            difference=difference,
            ratio=ratio,
            lowest=lowest,
            highest=highest,
            undefined_for=int(undefined.sum()),
        )

    def versus(self, reference: Mapping[str, str], rows: int | None = None) -> list[ReferenceGap]:
        """Signed differences from a reference group, and ratios to it, each with its own interval."""
        wanted = {name: reference.get(name) for name in self.by}
        if None in wanted.values():
            return []
        groups = self.grouping.groups()
        if wanted not in groups:
            return []
        base = groups.index(wanted)
        each = self.each[:rows]
        differences = each - each[:, [base]]
        ratios = each / each[:, [base]]

        def against_base(row: int, group: int) -> ReferenceGap:
            lacking = [i for i in (group, base) if np.isnan(each.value[row, i])]
            why = self.reason(row, lacking[0]) if lacking else "A ratio needs a reference value above zero."
            is_signed = min(each.value[row, group], each.value[row, base]) < 0
            return ReferenceGap(
                by=self.by,
                group=groups[group],
                reference=wanted,
                metric=self.names[row],
                difference=estimate(differences[row, group], why),
                ratio=Estimate(None, reason=why) if is_signed else estimate(ratios[row, group], why),
            )

        others = [group for group in np.flatnonzero(self.grouping.known).tolist() if group != base]
        return [against_base(row, group) for group in others for row in range(len(each.value))]


def _listed(values: Floats) -> list[float | None]:
    """An array as a flat list, with None for whatever is not finite."""
    flat = values.ravel()
    found: list[float | None] = list(flat.tolist())
    for position in np.flatnonzero(~np.isfinite(flat)).tolist():
        found[position] = None
    return found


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
