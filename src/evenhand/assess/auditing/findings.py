"""What an audit leads with: the gaps that the evidence supports, in sentences."""

from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np

from evenhand.assess.auditing.breakdown import Breakdown, headline_metrics
from evenhand.assess.auditing.panel import Panel
from evenhand.data.cells import distinct
from evenhand.metrics.catalogue import title_of
from evenhand.metrics.gaps import Measured, estimate
from evenhand.metrics.table import Confusion, Group, by_name, group_name
from evenhand.parts import Estimate, Part

_MOST_PER_INTERSECTION = 2


class Finding(Part, frozen=True, kw_only=True):
    """A gap whose interval excludes zero.

    Attributes
    ----------
    kind : str
        "gap" between two groups, or "intersection" for a group that stands out from each of its attributes.
    supported : float
        The least gap that the evidence supports. Findings are ranked by it.
    established : bool
        Whether it also holds after allowing for every other gap that the audit looked at.
    """

    kind: Literal["gap", "intersection"]
    by: tuple[str, ...]
    metric: str
    groups: tuple[Group, ...]
    difference: Estimate
    supported: float
    established: bool
    text: str


def findings_of(breakdowns: Sequence[Breakdown], panels: Sequence[Panel], alpha: float) -> tuple[Finding, ...]:
    """The findings of an audit, strongest first. Gaps in different units are not ranked against each other."""
    looked_at = [
        (part.measured, {part.rows[name, 1]: True for name in headline_metrics(list(part.metrics))})
        for part in breakdowns
    ] + [(p.measured, {row: e.share for row, e in enumerate(p.entries.values()) if e.headline}) for p in panels]
    checks = sum(len(rows) for _, rows in looked_at)
    found: dict[str, list[Finding]] = {"": []}
    for measured, rows in looked_at:
        if rows := {row: share for row, share in rows.items() if measured.gaps.difference.low[row] > 0}:
            survives = measured.stricter(checks).gaps.difference.low > 0
            for row, share in rows.items():
                finding = gap_finding(measured, row, alpha, bool(survives[row]), share=share)
                found.setdefault("" if share else finding.metric, []).append(finding)
    found[""] += [finding for part in breakdowns for finding in _stand_out(part, alpha / len(breakdowns))]
    ordered = [finding for same_unit in found.values() for finding in ranked(same_unit)]
    return tuple(sorted(ordered, key=lambda finding: not finding.established))


def ranked(findings: Sequence[Finding]) -> tuple[Finding, ...]:
    """Strongest first, without an intersection's gap that fewer attributes already show."""
    gaps = [finding for finding in findings if finding.kind == "gap"]

    def repeats(one: Finding) -> bool:
        return one.kind == "gap" and any(
            other.metric == one.metric and set(other.by) < set(one.by) and other.supported >= one.supported
            for other in gaps
        )

    kept = [finding for finding in findings if not repeats(finding)]
    return tuple(sorted(kept, key=lambda finding: (not finding.established, -finding.supported)))


def gap_finding(measured: Measured, row: int, alpha: float, established: bool, *, share: bool = True) -> Finding:
    """The finding for one metric. It names the best-evidenced pair, not the most extreme."""
    supported = float(measured.gaps.difference.low[row])
    pair = int(measured.gaps.surest_low[row]), int(measured.gaps.surest_high[row])
    low, high = (measured.joint[row, i] for i in pair)
    groups = tuple(measured.grouping.group(i) for i in pair)
    apart, metric = high - low, measured.names[row]
    gap = Estimate.of(float(apart.value), supported, min(float(apart.high), measured.gaps.difference.high[row]))
    level, size, unit = ("{:.1%}".format, _points, " points") if share else (_figure, _figure, "")
    text = (
        f"By {by_name(measured.by)}, the {title_of(metric)} was {level(float(low.value))} for "
        f"{group_name(groups[0])} and "
        f"{level(float(high.value))} for {group_name(groups[1])}: a gap of {size(gap.value)}{unit} "
        f"({100 * (1 - alpha):g}% interval {size(gap.low)} to {size(gap.high)})."
    )
    if not established:
        text += " Among so many comparisons, this one could be chance."
    return Finding(
        kind="gap",
        by=measured.by,
        metric=metric,
        groups=groups,
        difference=gap,
        supported=supported,
        established=established,
        text=text,
    )


def _points(share: float | None) -> str:
    return "unbounded" if share is None else f"{100 * share:.1f}"


def _figure(value: float | None) -> str:
    return "unbounded" if value is None else f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"


def _stand_out(part: Breakdown, alpha: float) -> Iterator[Finding]:
    """Intersections that fare worse than the other people who share any one side of them."""
    grouping, confusion = part.measured.grouping, part.confusion
    by = part.measured.by
    if len(by) < 2:
        return
    sides = [[name for name in by if name != dropped] for dropped in by]
    parents = [distinct([grouping.keys[name] for name in side], grouping.size)[0] for side in sides]

    def with_neighbours(table: np.ndarray) -> np.ndarray:
        table = table * grouping.known[:, None]
        totals = np.zeros((len(by), grouping.size, 6))
        for total, parent in zip(totals, parents, strict=True):
            np.add.at(total, parent, table)
        rests = [np.maximum(total[parent] - table, 0) for total, parent in zip(totals, parents, strict=True)]
        return np.concatenate([table, *rests])

    tables = Confusion(confusion.totals.map(with_neighbours))
    # -1 where a lower rate is worse. Without `favorable`, either direction of the selection rate may be.
    worse = [("favorable_rate", -1)] if part.favorable else [("selection_rate", -1), ("selection_rate", 1)]
    worse += [(name, 1) for name in ("false_positive_rate", "false_negative_rate") if name in part.metrics]
    tail = alpha / (grouping.size * len(worse))
    rates = tables.bounds([part.metrics[name] for name, _ in worse], tail)
    rates = rates.map(lambda values: values.reshape(len(worse), -1, grouping.size))
    for row, (metric, sign) in enumerate(worse):
        own, rest = rates[row, :1], rates[row, 1:]
        excess = own - rest if sign > 0 else rest - own
        # It must stand out from every side, so the weakest comparison decides and needs no correction.
        supported = np.nan_to_num(excess.low, nan=-1).min(0)
        for i in np.argsort(-supported)[:_MOST_PER_INTERSECTION].tolist():
            if supported[i] > 0:
                group = grouping.group(i)
                others = " and ".join(
                    f"{rest.value[j, i]:.1%} for the rest of {group_name({name: group[name] for name in side})}"
                    for j, side in enumerate(sides)
                )
                text = (
                    f"{group_name(group)} stands out from each of its attributes: its {title_of(metric)} was "
                    f"{own.value[0, i]:.1%}, against {others}. That is at least {_points(supported[i])} points "
                    f"{'higher' if sign > 0 else 'lower'} than {'either' if len(by) == 2 else 'any of them'}."
                )
                weakest = estimate(excess[int(excess.low[:, i].argmin()), i])
                yield Finding(
                    kind="intersection",
                    by=by,
                    metric=metric,
                    groups=(group,),
                    difference=weakest,
                    supported=float(supported[i]),
                    established=True,
                    text=text,
                )
