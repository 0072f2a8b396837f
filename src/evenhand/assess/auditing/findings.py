"""What an audit leads with: the gaps that the evidence supports, in sentences."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

import numpy as np

from evenhand.assess.auditing.breakdown import Breakdown, headline_metrics
from evenhand.assess.auditing.pairs import Pairs
from evenhand.assess.auditing.panel import Panel
from evenhand.data.cells import distinct
from evenhand.errors import plural
from evenhand.metrics.catalogue import title_of
from evenhand.metrics.gaps import Measured, estimate
from evenhand.metrics.reference import FromReference, reference_position
from evenhand.metrics.table import Confusion, Group, Grouping, by_name, group_name
from evenhand.parts import Estimate, Part
from evenhand.stats.bounds import Bounds, Floats, difference_floor

_COULD_BE_CHANCE = " Among so many comparisons, this one could be chance."
_MOST_PER_INTERSECTION = 2
_MOST_FROM_REFERENCE = 20
"""For one metric in one comparison. The audit's `comparisons` have every group."""


class Finding(Part, frozen=True, kw_only=True):
    """A gap whose interval excludes zero.

    Attributes
    ----------
    kind : str
        "gap" between two groups, "intersection" for a group that stands out from each of its attributes, or "pairs"
        for a change within the ids that were seen in both of two groups. "tag" is a gap between a tag's holders and
        the people whom they are compared with.
    supported : float
        The least gap that the evidence supports. Findings are ranked by it.
    established : bool
        Whether it also holds after allowing for every other gap that the audit looked at.
    reference : dict or None
        Which of the two groups is the reference, if the comparison has one.
    """

    kind: Literal["gap", "intersection", "pairs", "tag"]
    by: tuple[str, ...]
    metric: str
    groups: tuple[Group, ...]
    difference: Estimate
    supported: float
    established: bool
    text: str
    reference: Group | None = None


class Searched(Protocol):
    """Another part of an audit that gives findings, and so shares its error rate."""

    @property
    def checks(self) -> int:
        """How many metrics it looks at."""

    def findings(self, checks: int) -> Iterator[tuple[Finding, bool]]:
        """Its findings among so many checks in all, each with whether its gap is in points."""


def findings_of(
    breakdowns: Sequence[Breakdown],
    panels: Sequence[Panel],
    alpha: float,
    reference: Mapping[str, str] | None = None,
    pairs_at: Callable[[float], Sequence[Pairs]] = lambda _: (),
    others: Sequence[Searched] = (),
) -> tuple[Finding, ...]:
    """The findings of an audit, strongest first. Gaps in different units are not ranked against each other.

    `pairs_at` gives the pairs across groups, with intervals at an error rate.
    """
    reference = reference or {}
    looked_at = [_headline_rates(part) for part in breakdowns] + [_headline_entries(panel) for panel in panels]
    paired = _paired_changes(pairs_at(alpha))
    checks = sum(len(is_share) for _, is_share in looked_at) + len(paired)
    checks += sum(other.checks for other in others)
    in_points: list[Finding] = []
    in_own_units: dict[str, list[Finding]] = {}
    for measured, is_share in looked_at:
        against = FromReference.of(measured, reference)
        if against:
            pairs = _pairs_with_reference(against, list(is_share), reference, checks)
        else:
            pairs = _surest_pairs(measured, list(is_share), checks)
        for pair in pairs:
            finding = gap_finding(measured, pair, share=is_share[pair.row])
            if is_share[pair.row]:
                in_points.append(finding)
            else:
                in_own_units.setdefault(finding.metric, []).append(finding)
    for other in others:
        for finding, is_in_points in other.findings(checks):
            (in_points if is_in_points else in_own_units.setdefault(finding.metric, [])).append(finding)
    if paired:
        jointly = _paired_changes(pairs_at(alpha / len(paired)))
        strictly = _paired_changes(pairs_at(alpha / checks))
        for own, joint, strict in zip(paired, jointly, strictly, strict=True):
            if joint.supported > 0:
                finding = _paired_finding(own, joint.supported, reference, alpha, established=strict.supported > 0)
                (in_points if own.is_share else in_own_units.setdefault(own.metric, [])).append(finding)
    for part in breakdowns:
        if reference_position(part.measured.grouping, reference) is None:
            in_points += _stand_out(part, alpha / len(breakdowns))
    ordered = [finding for same_unit in (in_points, *in_own_units.values()) for finding in ranked(same_unit)]
    return tuple(sorted(ordered, key=lambda finding: (not finding.established, finding.reference is None)))


@dataclass(frozen=True)
class ClearPair:
    """Two groups of a table whose gap in one row has an interval that excludes zero."""

    row: int
    low: int
    high: int
    supported: float
    established: bool
    reference: int | None = None


def _surest_pairs(measured: Measured, rows: Sequence[int], checks: int) -> Iterator[ClearPair]:
    """For each metric with a gap, the best-evidenced pair, which may not be the most extreme."""
    supported = measured.gaps.difference.low
    clear = [row for row in rows if supported[row] > 0]
    if not clear:
        return
    strict = measured.joint_among(checks)
    for row in clear:
        low, high = measured.surest_pair(row)
        survives = difference_floor(strict[row, high], strict[row, low]) > 0
        yield ClearPair(row, low, high, float(supported[row]), bool(survives))


def _pairs_with_reference(
    against: FromReference, rows: Sequence[int], reference: Mapping[str, str], checks: int
) -> Iterator[ClearPair]:
    """Each group that differs from the reference, after allowing for the number of groups."""
    strict = FromReference.of(against.measured, reference, checks)
    assert strict is not None
    for row in rows:
        others = against.others(row)
        supported = against.supported(row)
        survives = strict.supported(row) > 0
        values = against.measured.each.value[row]
        for i in np.argsort(-supported)[:_MOST_FROM_REFERENCE].tolist():
            if supported[i] > 0:
                low, high = sorted((int(others[i]), against.base), key=values.__getitem__)
                yield ClearPair(row, low, high, float(supported[i]), bool(survives[i]), against.base)


def _headline_rates(part: Breakdown) -> tuple[Measured, Mapping[int, bool]]:
    """A table, and for each of its rows that can give a finding, whether it is a share."""
    return part.measured, {part.rows[name, 1]: True for name in headline_metrics(list(part.metrics))}


def _headline_entries(panel: Panel) -> tuple[Measured, Mapping[int, bool]]:
    return panel.measured, {row: entry.share for row, entry in enumerate(panel.entries.values()) if entry.headline}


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


def gap_finding(measured: Measured, pair: ClearPair, *, share: bool, among: Bounds | None = None) -> Finding:
    """The finding for one pair. Its lower bound allows for the search among pairs.

    Its upper bound is the pair's own, or that from the bounds `among`.
    """
    bounds = measured.each if among is None else among
    low = bounds[pair.row, pair.low]
    high = bounds[pair.row, pair.high]
    metric = measured.names[pair.row]
    apart = high - low
    gap = Estimate.of(float(apart.value), pair.supported, float(apart.high))
    level = _percent if share else _figure
    size = _points if share else _figure
    unit = " points" if share else ""

    def name(group: int) -> str:
        suffix = " (the reference)" if group == pair.reference else ""
        return group_name(measured.grouping.group(group)) + suffix

    text = (
        f"By {by_name(measured.by)}, the {title_of(metric)} was {level(float(low.value))} for {name(pair.low)} "
        f"and {level(float(high.value))} for {name(pair.high)}: a gap of {size(gap.value)}{unit} "
        f"({100 * (1 - measured.alpha):g}% interval {size(gap.low)} to {size(gap.high)})."
    )
    if not pair.established:
        text += _COULD_BE_CHANCE
    return Finding(
        kind="gap",
        by=measured.by,
        metric=metric,
        groups=(measured.grouping.group(pair.low), measured.grouping.group(pair.high)),
        difference=gap,
        supported=pair.supported,
        established=pair.established,
        text=text,
        reference=None if pair.reference is None else measured.grouping.group(pair.reference),
    )


@dataclass(frozen=True)
class _PairedChange:
    """The change in one metric within the ids that two groups share."""

    pairs: Pairs
    metric: str
    change: Estimate

    @property
    def is_share(self) -> bool:
        return self.metric == "selection_rate"

    @property
    def supported(self) -> float:
        """How far the interval stays from zero."""
        return max(self.change.low or 0.0, -(self.change.high or 0.0), 0.0)


def _paired_changes(all_pairs: Sequence[Pairs]) -> list[_PairedChange]:
    return [
        _PairedChange(pairs, metric, change)
        for pairs in all_pairs
        for metric, change in (("selection_rate", pairs.rate_change), ("mean_score", pairs.score_change))
        if change is not None
    ]


def _paired_finding(
    paired: _PairedChange, supported: float, reference: Mapping[str, str], alpha: float, *, established: bool
) -> Finding:
    """The finding for a change within pairs. `supported` allows for the other changes that were looked at."""
    pairs, change = paired.pairs, paired.change
    assert change.value is not None
    lower, higher, furthest = pairs.against, pairs.group, change.high
    if change.value < 0:
        lower, higher, furthest = pairs.group, pairs.against, change.low
    gap = Estimate(abs(change.value), supported, None if furthest is None else abs(furthest))
    groups: tuple[Group, Group] = ({pairs.attribute: lower}, {pairs.attribute: higher})
    size = _points if paired.is_share else _figure
    unit = " points" if paired.is_share else ""
    text = (
        f"By {pairs.attribute}, in {plural(pairs.n, 'pair')} with the same id, the {title_of(paired.metric)} was "
        f"{size(gap.value)}{unit} lower as {group_name(groups[0])} than as {group_name(groups[1])} "
        f"({100 * (1 - alpha):g}% interval {size(gap.low)} to {size(gap.high)})."
    )
    return Finding(
        kind="pairs",
        by=(pairs.attribute,),
        metric=paired.metric,
        groups=groups,
        difference=gap,
        supported=supported,
        established=established,
        text=text if established else text + _COULD_BE_CHANCE,
        reference={pairs.attribute: pairs.against} if pairs.attribute in reference else None,
    )


def _percent(share: float) -> str:
    return f"{share:.1%}"


def _points(share: float | None) -> str:
    return "unbounded" if share is None else f"{100 * share:.1f}"


def _figure(value: float | None) -> str:
    if value is None:
        return "unbounded"
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"


def _stand_out(part: Breakdown, alpha: float) -> Iterator[Finding]:
    """Intersections that fare worse than the other people who share any one side of them."""
    grouping = part.measured.grouping
    by = part.measured.by
    if len(by) < 2:
        return
    sides = [[name for name in by if name != dropped] for dropped in by]
    worse = _worse_directions(part)
    tail = alpha / (grouping.size * len(worse))
    tables = _with_neighbours(part.confusion, grouping, sides)
    rates = tables.bounds([part.metrics[metric] for metric, _ in worse], tail)
    rates = rates.map(lambda values: values.reshape(len(worse), 1 + len(sides), grouping.size))
    above_rest = rates[:, :1] - rates[:, 1:]
    for row, (metric, direction) in enumerate(worse):
        excess = above_rest[row] if direction == "higher" else -above_rest[row]
        # It must stand out from every side, so the weakest comparison decides and needs no correction.
        supported = np.fmax(excess.low, -1).min(0)
        for i in np.argsort(-supported)[:_MOST_PER_INTERSECTION].tolist():
            if supported[i] <= 0:
                continue
            own = rates[row, 0]
            rest = rates[row, 1:]
            group = grouping.group(i)
            text = (
                f"{group_name(group)} stands out from each of its attributes: its {title_of(metric)} was "
                f"{own.value[i]:.1%}, against {_neighbours_text(group, sides, rest[:, i])}. That is at least "
                f"{_points(supported[i])} points {direction} than {'either' if len(by) == 2 else 'any of them'}."
            )
            weakest_side = int(excess.low[:, i].argmin())
            yield Finding(
                kind="intersection",
                by=by,
                metric=metric,
                groups=(group,),
                difference=estimate(excess[weakest_side, i]),
                supported=float(supported[i]),
                established=True,
                text=text,
            )


def _worse_directions(part: Breakdown) -> list[tuple[str, str]]:
    """Some rates, each with the direction in which it is worse. Without `favorable`, either may be."""
    worse = [("favorable_rate", "lower")]
    if not part.favorable:
        worse = [("selection_rate", "lower"), ("selection_rate", "higher")]
    if part.labelled:
        worse += [("false_positive_rate", "higher"), ("false_negative_rate", "higher")]
    return worse


def _with_neighbours(confusion: Confusion, grouping: Grouping, sides: Sequence[Sequence[str]]) -> Confusion:
    """Each group's own table, and then for each side the table of the other people who share that side."""
    parents = [distinct([grouping.keys[name] for name in side], grouping.size)[0] for side in sides]

    def regroup(cells: Floats) -> Floats:
        own = cells * grouping.known[:, None]
        tables = [own]
        for parent in parents:
            totals = np.zeros_like(own)
            np.add.at(totals, parent, own)
            tables.append(np.maximum(totals[parent] - own, 0))
        return np.concatenate(tables)

    return Confusion(confusion.totals.map(regroup))


def _neighbours_text(group: Group, sides: Sequence[Sequence[str]], rates: Bounds) -> str:
    return " and ".join(
        f"{rate:.1%} for the rest of {group_name({name: group[name] for name in side})}"
        for side, rate in zip(sides, rates.value, strict=True)
    )
