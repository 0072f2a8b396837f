"""Measuring one limit for one comparison, and saying what the evidence makes of it."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from evenhand.assess.auditing.audit import Comparison
from evenhand.assess.auditing.lists import lowest
from evenhand.data.cells import Cells
from evenhand.data.placeholders import is_placeholder
from evenhand.data.tally import Tally
from evenhand.data.values import fold
from evenhand.errors import InputError, listing
from evenhand.govern.policy import Limit, Policy
from evenhand.metrics.catalogue import metric_named, title_of
from evenhand.metrics.criteria import verdict
from evenhand.metrics.gaps import Gap, Measured, worst_of
from evenhand.metrics.table import Confusion, Group, Grouping, group_name, phrases
from evenhand.parts import Estimate, Json

By = tuple[str, ...]


@dataclass(frozen=True)
class Reading:
    """A limit's measure, and anything that keeps it from passing whatever its value."""

    estimate: Estimate
    gap: Gap | None = None
    doubts: Sequence[str] = ()
    too_small: Sequence[Json] = ()
    lowest: Group | None = None


def judged(limit: Limit, estimate: Estimate, *, point: bool = False) -> str:
    """ "pass", "fail" or "inconclusive", by the interval or by the value alone."""
    if estimate.value is None:
        return "inconclusive"
    kind, bound = limit.bound
    ends = (estimate.value, estimate.value) if point else (estimate.low, estimate.high)
    # Rounding must not flag a ratio of exactly the limit.
    return verdict(*ends, at_least=bound - 1e-12) if kind.startswith("min") else verdict(*ends, at_most=bound + 1e-12)


def bound_of(check: Json) -> tuple[str, float]:
    """The kind of bound in a check's JSON, and its value."""
    return next((key, value) for key, value in check.items() if key.startswith(("min_", "max_")))


def distinct_names(checks: Sequence[Json], names: Sequence[str]) -> list[str]:
    """The checks' names, with the bound added to those that clash, and a number if that is the same too."""
    uses, seen, found = Counter(names), Counter[str](), []
    for check, name in zip(checks, names, strict=True):
        kind, bound = bound_of(check)
        title = name if uses[name] == 1 else f"{name} ({kind} {bound})"
        seen[title] += 1
        found.append(title if seen[title] == 1 else f"{title} number {seen[title]}")
    return found


def _expected_groups(policy: Policy, name: str) -> list[str]:
    """The values of an attribute that somebody must have. One that is read as missing is not a group."""
    listed = [
        value for key, values in policy.gate.expected_groups.items() if fold(key) == fold(name) for value in values
    ]
    if not listed or not policy.columns.has_placeholders(name):
        return listed
    return [value for value in listed if not is_placeholder(value)]


def coverage(policy: Policy, cells: Cells, by: By) -> tuple[np.ndarray, list[str], list[Json]]:
    """The cells of the groups that are judged, the doubts that the rest raise, and the groups that are too small."""
    rules, grouping = policy.gate, Grouping.of(cells, by)
    sizes, groups, doubts = grouping.totals(cells.sums["n"]), grouping.groups(), []
    weights = grouping.totals(cells.sums["w"])
    unknown = max(totals[~grouping.known].sum() / totals.sum() for totals in (sizes, weights))
    if unknown > rules.max_missing_share + 1e-12:
        doubts.append(
            f"The group is unknown for {unknown:.1%} of people, over the {100 * rules.max_missing_share:g}% allowed."
        )
    present = [{fold(group[name]) for group, size in zip(groups, sizes, strict=True) if size} - {""} for name in by]
    for name, seen in zip(by, present, strict=True):
        expected = _expected_groups(policy, name)
        if absent := [value for value in expected if fold(value) not in seen]:
            doubts.append(f"Nobody has {name} {listing(absent)}, which the policy expects.")
    if (
        empty := math.prod(map(len, present)) - int((grouping.known & (sizes > 0)).sum())
    ) > 0 and not rules.min_group_size:
        doubts.append(f"{empty:,} of the intersections {'has' if empty == 1 else 'have'} nobody.")
    small = grouping.known & (sizes < max(rules.min_group_size, 1))
    return (
        (grouping.known & ~small)[grouping.index],
        doubts,
        [{"group": groups[i], "n": int(sizes[i])} for i in np.flatnonzero(small).tolist()],
    )


def read_tally(policy: Policy, limit: Limit, by: By, tally: Tally, checks: int) -> Reading:
    """Measure a limit on a tally. A failure must hold after allowing for `checks` looks."""
    if limit.measure.kind == "creators":
        return _read_exposure(policy, limit, by, tally, checks)
    keep, doubts, small = coverage(policy, tally.cells, by)
    if not keep.any():
        return Reading(Estimate(None, reason="No group is known and large enough to judge."), None, doubts, small)
    tally = replace(
        tally, columns=replace(tally.columns, groups=by), cells=tally.cells if keep.all() else tally.cells.where(keep)
    )
    alpha, favorable, measure = 1 - policy.gate.confidence, policy.data.favorable, limit.measure
    names = measure.rates(favorable)
    if measure.kind == "rates":
        grouping, metrics, words = (
            Grouping.of(tally.cells, by),
            [metric_named(name) for name in names],
            phrases(tally.columns),
        )
        confusion = Confusion.of(tally, grouping)
        table = Measured.of(
            grouping,
            names,
            lambda tail: confusion.bounds(metrics, tail),
            alpha,
            lambda row, group: confusion.reason(metrics[row], group, words),
            checks * len(names),
        )
        return of_gaps(limit, [table.gap(row) for row in range(len(names))], doubts, small)
    if measure.kind in ("panel", "users"):
        table, row = Comparison.of(tally, by, favorable, alpha).find(names[0])
        return of_gaps(limit, [table.stricter(checks).gap(row)], doubts, small)
    if measure.kind == "strata":
        from evenhand.assess.auditing.strata import within_strata

        strata = within_strata(tally, by, favorable, {}, alpha / checks)
        parity = strata["conditional_parity"]
        if lacking := sum(len(s["groups"]) < Grouping.of(tally.cells, by).size for s in strata["within"]):
            doubts.append(f"A group is absent from {lacking:,} of the strata.")
        gap = Gap(
            by,
            parity["metric"],
            Estimate(**parity["difference"]),
            Estimate(**parity["ratio"]),
            parity["lowest"],
            parity["highest"],
        )
        return of_gaps(limit, [gap], doubts, small)
    from evenhand.assess.auditing.indices import indices_of

    breakdown = Comparison.of(replace(tally, span=None), by, favorable, alpha).breakdown
    assert breakdown is not None
    indices = indices_of(breakdown, {}, alpha / checks)
    doubts += ["A gap needs at least two groups."] * (breakdown.measured.grouping.size < 2)
    return Reading(
        Estimate(**(indices | next(iter(indices.get("inequality", [])), {}))[limit.criterion]), None, doubts, small
    )


def _read_exposure(policy: Policy, limit: Limit, by: By, tally: Tally, checks: int) -> Reading:
    """The lowest group's ratio. A group that is never shown counts, so sizes here are items in the catalogue."""
    items = tally.cells.sums["items"]
    keep, doubts, small = coverage(policy, Cells(tally.cells.keys, {"rows": items, "n": items, "w": items}), by)
    part = Comparison.of(tally, by, None, 1 - policy.gate.confidence)
    judged_groups = part.grouping.totals(keep.astype(float)) > 0
    estimate, group = lowest(part.panels[0], limit.criterion, checks, judged_groups)
    return Reading(
        estimate,
        None,
        doubts + ["A gap needs at least two groups."] * bool(judged_groups.sum() < 2),
        small,
        part.grouping.group(group),
    )


def of_gaps(limit: Limit, gaps: Sequence[Gap], doubts: Sequence[str], small: Sequence[Json]) -> Reading:
    """The worst of some gaps, in the limit's own terms. A rate that is defined can fail, though another is not."""
    side = "ratio" if limit.bound[0] == "min_ratio" else "difference"
    defined = [gap for gap in gaps if getattr(gap, side).value is not None]
    doubts = [*doubts, *(getattr(gap, side).reason for gap in gaps if defined and gap not in defined)]
    doubts += [
        f"The {title_of(gap.metric)} is undefined for {gap.undefined_for:,} of the groups."
        for gap in defined
        if gap.undefined_for
    ]
    worst = max(
        defined,
        key=lambda gap: (gap.difference.value or 0) if side == "difference" else -(gap.ratio.value or 0),
        default=gaps[0],
    )
    return Reading(getattr(worst_of(defined or gaps[:1]), side), worst, doubts, small)


def read_rows(policy: Policy, limit: Limit, by: By, source: Any, tally: Tally, checks: int) -> Reading:
    """Measure a limit that needs the rows."""
    from evenhand.assess.causes.counterfactual import counterfactual
    from evenhand.assess.causes.individual import individual
    from evenhand.assess.causes.proxies import proxies

    data, level = policy.data, 1 - (1 - policy.gate.confidence) / checks
    _, doubts, small = coverage(policy, tally.cells, by)
    if data.count or data.weight or len(by) > 1:
        raise InputError(f"{limit.criterion} takes one attribute at a time, and no counts or weights.")
    bins = {name: edges for name, edges in policy.columns.bins.items() if name in by}
    missing = policy.columns.missing  # The source has applied it, but it also says whether placeholders are groups.
    if limit.criterion == "individual_fairness":
        outcome: Json = {
            "decision": data.decision,
            "score": data.score,
            "threshold": data.threshold,
            "score_direction": data.score_direction,
            "drop_missing": data.drop_missing,
        }
        found = individual(
            source,
            data.features,
            ignore=[name for name in data.features if fold(name) in map(fold, data.groups)],
            pairs=0,
            confidence=level,
            **outcome | policy.columns.meaning_of(data.decision),
        )
        return Reading(found.consistency, None, doubts, small)
    if limit.criterion == "proxy_strength":
        searched = proxies(source, by, data.features, bins=bins, missing=missing, confidence=level)
        strength = searched.to_dict()["together"][0]["strength"]
        return Reading(Estimate(**strength), None, doubts, small)
    result = counterfactual(
        source,
        by,
        graph=policy.path(limit.graph or ""),
        model=policy.model.predictor,
        features=data.features,
        threshold=data.threshold,
        missing=missing,
        pos_label=next(iter(policy.columns.positive.get(data.label or "", ())), None),
        confidence=level,
    ).to_dict()
    if "changed" not in result["effects"][0]:
        raise InputError("counterfactual_fairness counts changed decisions, so [data] needs a score and a threshold.")
    if (
        len({tuple(effect["group"].values()) for effect in result["effects"]}) + len(small)
        < Grouping.of(tally.cells, by).known.sum()
    ):
        doubts.append("Some groups are too small to model.")
    value, low, high = (max(effect["changed"][end] for effect in result["effects"]) for end in ("value", "low", "high"))
    return Reading(Estimate(value, low, high), None, doubts, small)


def people_to_settle(policy: Policy, limit: Limit, by: By, tally: Tally, checks: int) -> int | None:
    """How many more people would settle a limit, if every rate and every group's share stayed as it is."""
    keep = coverage(policy, tally.cells, by)[0]
    cells = tally.cells.where(keep)

    def settled(factor: float) -> bool:
        grown = Cells(cells.keys, {name: amounts * factor for name, amounts in cells.sums.items()})
        return (
            judged(limit, read_tally(policy, limit, by, replace(tally, cells=grown), checks).estimate) != "inconclusive"
        )

    low, high = 1.0, 1e4
    if not settled(high):
        return None
    for _ in range(9):
        middle = math.sqrt(low * high)
        low, high = (low, middle) if settled(middle) else (middle, high)
    return max(int(float(f"{(high - 1) * tally.n:.2g}")), 1)


def sentence(limit: Limit, reading: Reading, confidence: float, favorable: str) -> str:
    """The measure and its limit, as a sentence that can be quoted."""
    (kind, bound), estimate, gap = limit.bound, reading.estimate, reading.gap
    if estimate.value is None:
        return f"It cannot be measured. {estimate.reason}"
    in_points = kind == "max_difference" and limit.measure.share

    def shown(value: float | None) -> str:
        return "unbounded" if value is None else f"{100 * value:.1f}" if in_points else f"{value:.3f}"

    interval = f"({100 * confidence:g}% interval {shown(estimate.low)} to {shown(estimate.high)})"
    rule = (
        f"The limit is {'at least' if kind.startswith('min') else 'at most'} "
        f"{f'{100 * bound:g} points' if in_points else f'{bound:g}'}."
    )
    if gap is None:
        whose = f", that of {group_name(reading.lowest)}," if reading.lowest else ""
        return f"The {limit.measure.title}{whose} is {shown(estimate.value)} {interval}. {rule}"
    good = "selection_rate" if favorable == "positive" else "non_selection_rate"
    ends: list[Group] = [gap.lowest or {}, gap.highest or {}]
    subject = (
        f"The {title_of('favorable_rate' if gap.metric == good else gap.metric)} for {group_name(ends[0])} is "
        f"{shown(estimate.value)}"
    )
    relation = "times that" if kind == "min_ratio" else "points below that" if in_points else "below that"
    return f"{subject} {relation} for {group_name(ends[1])} {interval}. {rule}"
