"""An audit's figures for groups that are known only as probabilities."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from evenhand.assess.auditing.breakdown import headline_metrics
from evenhand.assess.auditing.findings import Finding
from evenhand.data.columns import PROBABILITIES
from evenhand.data.tally import Tally
from evenhand.data.values import fold
from evenhand.errors import InputError, closest
from evenhand.metrics.catalogue import Metric, metrics_for, title_of
from evenhand.metrics.criteria import FOUR_FIFTHS, IntervalVerdict, verdict
from evenhand.metrics.gaps import Measured, estimate
from evenhand.metrics.inferred import NOT_SEPARABLE, InferredRates
from evenhand.parts import Estimate, Part
from evenhand.stats.bounds import Bounds
from evenhand.stats.gaps import pair_tail, reference_gaps, reference_tail
from evenhand.stats.membership import Estimator, envelope


class InferredRate(Part, frozen=True, kw_only=True):
    """One metric of one group that is known only as a probability, by both estimators.

    A gap is the group less the reference, and a ratio the group over it. The reference itself has neither.
    """

    name: str
    """Its column, or "everyone else"."""
    n: float
    """The expected number of people in it."""
    reference: str
    metric: str
    weighted_rate: Estimate
    weighted_gap: Estimate | None
    weighted_ratio: Estimate | None
    regression_rate: Estimate
    regression_gap: Estimate | None
    regression_ratio: Estimate | None
    four_fifths: IntervalVerdict | None = None
    """For the favourable rate: "pass" or "fail" if both estimators' intervals put the ratio on that side of 0.8.

    Unless a reference was named, that is the ratio to the highest rate."""


def reference_among(rates: InferredRates, given: Mapping[str, Any] | None) -> str | None:
    """The group that `reference={"probabilities": COLUMN}` names, if it is given."""
    if not rates.memberships.separable:
        raise InputError(f"{NOT_SEPARABLE} Give each person's own probabilities, with each group in one column.")
    if not given:
        return None
    if not isinstance(given, Mapping) or list(map(fold, given)) != [PROBABILITIES]:
        raise InputError(
            f"With probabilities, the reference is one of their columns: --reference {PROBABILITIES}={rates.names[0]} "
            f"(in Python, reference={ {PROBABILITIES: rates.names[0]} })."
        )
    (wanted,) = map(str, given.values())
    position = rates.position(wanted)
    if position is None:
        raise InputError(
            f'The reference "{wanted}" is not a probability that anybody has. {closest(wanted, rates.names)}'
        )
    return rates.names[position]


def _position_of(rates: InferredRates, reference: str | None) -> int:
    """The place of the group that gaps are from: the reference, or else the largest."""
    return int(rates.people.argmax()) if reference is None else rates.names.index(reference)


def _four_fifths(
    rates: InferredRates, metrics: dict[str, Metric], reference: int | None, alpha: float
) -> dict[int, IntervalVerdict]:
    """Each group's verdict against the reference, or else against every other, as the largest may be the worst off.

    A pass needs every pair's interval inside, but one pair is enough for a failure, so those share the error rate.
    """
    if "favorable_rate" not in metrics:
        return {}
    size = len(rates.names)

    def ratios(tail: float) -> Bounds:
        by_estimator = [rates.bounds(estimator, metrics["favorable_rate"], tail) for estimator in Estimator]
        with np.errstate(invalid="ignore"):
            return envelope([bounds[:, None] / bounds[None, :] for bounds in by_estimator])

    passing = ratios(alpha / 2).low
    failing = ratios(float(pair_tail(alpha, size) if reference is None else reference_tail(alpha, size))).high
    verdicts = {}
    for group in set(range(size)) - {reference}:
        others = [other for other in range(size) if other != group and reference in (None, other)]
        low, high = passing[group, others].min(), np.fmin.reduce(failing[group, others])
        verdicts[group] = verdict(float(low), float(high), at_least=FOUR_FIFTHS)
    return verdicts


def inferred_rates(
    rates: InferredRates, metrics: dict[str, Metric], reference: str | None, alpha: float
) -> tuple[InferredRate, ...]:
    """Each metric of each group, with its own intervals."""
    base = _position_of(rates, reference)
    tables = rates.measured(metrics, alpha)
    weighted, regression = tables[Estimator.WEIGHTED], tables[Estimator.REGRESSION]
    weighted_gaps, regression_gaps = reference_gaps(weighted.each, base), reference_gaps(regression.each, base)
    four_fifths = _four_fifths(rates, metrics, base if reference else None, alpha)

    def against_reference(values: Bounds, row: int, group: int) -> Estimate | None:
        if group == base:
            return None
        lacking = weighted.estimate(row, group).reason or weighted.estimate(row, base).reason
        return estimate(values[row, group], lacking or "The reference's rate is zero.")

    return tuple(
        InferredRate(
            name=name,
            n=float(rates.people[group]),
            reference=rates.names[base],
            metric=metric,
            weighted_rate=weighted.estimate(row, group),
            weighted_gap=against_reference(weighted_gaps.difference, row, group),
            weighted_ratio=against_reference(weighted_gaps.ratio, row, group),
            regression_rate=regression.estimate(row, group),
            regression_gap=against_reference(regression_gaps.difference, row, group),
            regression_ratio=against_reference(regression_gaps.ratio, row, group),
            four_fifths=four_fifths.get(group) if metric == "favorable_rate" else None,
        )
        for row, metric in enumerate(metrics)
        for group, name in enumerate(rates.names)
    )


def audited_metrics(tally: Tally, favorable: str | None) -> dict[str, Metric]:
    """The rates that an audit of these columns gives."""
    return metrics_for(labelled=tally.columns.label is not None, favorable=favorable)


def inferred_findings(
    rates: InferredRates, favorable: str | None, reference: str | None, alpha: float
) -> tuple[Finding, ...]:
    """The gaps from the reference that both estimators put on one side of zero, strongest first."""
    known = audited_metrics(rates.tally, favorable)
    metrics = {name: known[name] for name in headline_metrics(list(known))}
    tables = rates.measured(metrics, alpha)
    base = _position_of(rates, reference)
    reference = rates.names[base]

    def differences(tail: float) -> list[Bounds]:
        return [reference_gaps(table.bounds(tail), base).difference for table in tables.values()]

    def least_gap(tail: float) -> Any:
        both = envelope(differences(tail))
        return np.nan_to_num(np.maximum(both.low, -both.high))

    own = differences(alpha / 2)
    supported = least_gap(float(reference_tail(alpha, len(rates.names))))
    established = least_gap(float(reference_tail(alpha / len(metrics), len(rates.names)))) > 0
    findings = []
    for row, group in np.argwhere(supported > 0).tolist():
        gaps = [bounds[row, group] for bounds in own]
        nearest = min(gaps, key=lambda gap: abs(float(gap.value)))
        pair = [{PROBABILITIES: rates.names[group]}, {PROBABILITIES: reference}]
        is_below = nearest.value < 0
        size = envelope([-gap if is_below else gap for gap in (nearest, *gaps)])
        text = _sentence(tables[Estimator.WEIGHTED], row, rates.names[group], reference, gaps, alpha)
        if not established[row, group]:
            text += " Among so many comparisons, this one could be chance."
        findings.append(
            Finding(
                kind="gap",
                by=(PROBABILITIES,),
                metric=list(metrics)[row],
                groups=tuple(pair if is_below else pair[::-1]),
                difference=estimate(size),
                supported=float(supported[row, group]),
                established=bool(established[row, group]),
                text=text,
                reference=pair[1],
            )
        )
    return tuple(sorted(findings, key=lambda finding: -finding.supported))


def _sentence(table: Measured, row: int, group: str, reference: str, gaps: list[Bounds], alpha: float) -> str:
    is_below = gaps[0].value < 0
    weighted, regression = (100 * (-gap if is_below else gap).stacked() for gap in gaps)
    return (
        f"The {title_of(table.names[row])} for {group} was {'below' if is_below else 'above'} that for {reference} by "
        f"both estimators: {weighted[0]:.1f} points by weighting ({100 * (1 - alpha):g}% interval {weighted[1]:.1f} to "
        f"{weighted[2]:.1f}), and {regression[0]:.1f} by regression ({regression[1]:.1f} to {regression[2]:.1f})."
    )
