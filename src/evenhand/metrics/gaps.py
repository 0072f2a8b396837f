"""Gaps between named groups, as the typed objects that results hold."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from evenhand.metrics.table import Group, Grouping, group_name
from evenhand.parts import Estimate, Json
from evenhand.stats.bounds import Bounds, Floats
from evenhand.stats.gaps import Gaps, largest_gaps, pair_tail


@dataclass(frozen=True)
class Gap:
    """The largest difference, and the smallest ratio, between any two groups on one metric.

    Attributes
    ----------
    lowest, highest : dict or None
        The groups with the most extreme values, which may be small ones.
    undefined_for : int
        How many groups have no value, and so are not covered.
    """

    by: tuple[str, ...]
    metric: str
    difference: Estimate
    ratio: Estimate
    lowest: Group | None
    highest: Group | None
    undefined_for: int = 0

    def to_dict(self) -> Json:
        """The JSON form."""
        return {
            "by": list(self.by),
            "metric": self.metric,
            "difference": self.difference.to_dict(),
            "ratio": self.ratio.to_dict(),
            "lowest": self.lowest and dict(self.lowest),
            "highest": self.highest and dict(self.highest),
            "undefined_for": self.undefined_for,
        }


def estimate(bounds: Bounds, reason: str = "It cannot be computed.") -> Estimate:
    """One value of a `Bounds` as an `Estimate`."""
    return Estimate.of(float(bounds.value), float(bounds.low), float(bounds.high), reason)


@dataclass(frozen=True)
class Measured:
    """Some metrics for every group of one comparison, with their gaps.

    Any kind of metric gets its estimates, gaps and JSON from here, once it can give bounds.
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

    def estimates(self, rows: int | None = None) -> list[dict[str, Json]]:
        """For each group, the JSON of the first `rows` metrics."""
        table = self.each[:rows].stacked().transpose(1, 0, 2)
        cells = np.where(np.isfinite(table), table, None).tolist()  # type: ignore[call-overload]
        return [
            {
                name: {"value": None, "reason": self.reason(row, group)}
                if value is None
                else {"value": value, "low": low, "high": high}
                for row, (name, (value, low, high)) in enumerate(zip(self.names, metrics, strict=False))
            }
            for group, metrics in enumerate(cells)
        ]

    @functools.cached_property
    def _undefined(self) -> np.ndarray:
        return np.asarray(np.isnan(self.each.value) & self.grouping.known)

    def gap(self, row: int) -> Gap:
        """The gap in one metric."""
        undefined = self._undefined[row]
        left_out = int(undefined.sum())
        if np.isnan(self.gaps.difference.value[row]):
            why = "A gap needs at least two groups."
            if left_out:
                group = int(undefined.argmax())
                why = f"It is undefined for {group_name(self.grouping.group(group))}. {self.reason(row, group)}"
            return Gap(
                self.by, self.names[row], Estimate(None, reason=why), Estimate(None, reason=why), None, None, left_out
            )
        return Gap(
            self.by,
            self.names[row],
            estimate(self.gaps.difference[row]),
            estimate(self.gaps.ratio[row], "A ratio needs a highest value above zero, and none below zero."),
            self.grouping.group(int(self.gaps.lowest[row])),
            self.grouping.group(int(self.gaps.highest[row])),
            left_out,
        )

    def versus(self, reference: Mapping[str, str], rows: int | None = None) -> list[Json]:
        """Signed differences from a reference group, and ratios to it, each with its own interval."""
        groups = self.grouping.groups()
        wanted = {name: reference.get(name) for name in self.by}
        if None in wanted.values() or wanted not in groups:
            return []
        base = groups.index(wanted)
        each = self.each[:rows]
        differences, ratios = each - each[:, [base]], each / each[:, [base]]
        found = []
        for group in np.flatnonzero(self.grouping.known).tolist():
            for row, name in enumerate(self.names[:rows] if group != base else ()):
                lacking = [i for i in (group, base) if np.isnan(each.value[row, i])]
                why = self.reason(row, lacking[0]) if lacking else "A ratio needs a reference value above zero."
                signed = min(each.value[row, group], each.value[row, base]) < 0
                found.append(
                    {
                        "by": list(self.by),
                        "group": dict(groups[group]),
                        "reference": dict(wanted),
                        "metric": name,
                        "difference": estimate(differences[row, group], why).to_dict(),
                        "ratio": (
                            Estimate(None, reason=why) if signed else estimate(ratios[row, group], why)
                        ).to_dict(),
                    }
                )
        return found


def worst_of(gaps: Sequence[Gap]) -> Gap:
    """The gap of a criterion that wants several rates equal. Each must have shared `alpha` with the rest."""
    if len(gaps) == 1:
        return gaps[0]

    def pick(estimates: Sequence[Estimate], choose: Callable[..., float]) -> Estimate:
        if lacking := [one for one in estimates if one.value is None]:
            return lacking[0]
        value, low, high = (choose(getattr(one, end) for one in estimates) for end in ("value", "low", "high"))
        return Estimate(value, low, high)

    difference = pick([gap.difference for gap in gaps], max)
    widest = max(gaps, key=lambda gap: np.inf if gap.difference.value is None else gap.difference.value)
    ratio = pick([gap.ratio for gap in gaps], min)
    undefined_for = max(gap.undefined_for for gap in gaps)
    return Gap(widest.by, widest.metric, difference, ratio, widest.lowest, widest.highest, undefined_for)
