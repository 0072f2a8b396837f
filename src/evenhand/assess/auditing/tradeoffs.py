"""The impossibility results, on an audit's own base rates.

Each line holds one family of criteria exactly, at the model's present overall rates, and works out what
the two base rates then force on another family. Only the base rates are treated as uncertain.
"""

from collections.abc import Callable, Sequence

import numpy as np

from evenhand.assess.auditing.breakdown import Breakdown
from evenhand.assess.auditing.context import Conflict, GroupBaseRate, Tradeoff
from evenhand.metrics.gaps import estimates_in
from evenhand.parts import Estimate
from evenhand.stats.bounds import Bounds, Floats, propagate

Forced = Callable[[Floats], Floats]


def forced_rates(selected: float, tpr: float, fpr: float, ppv: float, npv: float) -> dict[tuple[str, str, str], Forced]:
    """For (family met, family forced, rate), that rate in a group as a function of its base rate."""

    def separated(b: Floats) -> Floats:
        return b * tpr + (1 - b) * fpr

    def sufficient(b: Floats) -> Floats:
        return (b - (1 - npv)) / (ppv + npv - 1)

    return {
        ("separation", "independence", "selection_rate"): separated,
        ("separation", "sufficiency", "positive_predictive_value"): lambda b: b * tpr / separated(b),
        ("separation", "sufficiency", "negative_predictive_value"): lambda b: (1 - b) * (1 - fpr) / (1 - separated(b)),
        ("sufficiency", "independence", "selection_rate"): sufficient,
        ("sufficiency", "separation", "true_positive_rate"): lambda b: sufficient(b) * ppv / b,
        ("sufficiency", "separation", "false_positive_rate"): lambda b: sufficient(b) * (1 - ppv) / (1 - b),
        # Independence leaves one rate free, so the other rate of the forced family is held equal too.
        ("independence", "separation", "false_positive_rate"): lambda b: (selected - b * tpr) / (1 - b),
        ("independence", "sufficiency", "negative_predictive_value"): lambda b: (
            1 - (b - selected * ppv) / (1 - selected)
        ),
    }


def tradeoff_of(part: Breakdown, everyone: Breakdown) -> Tradeoff | None:
    """The conflict between the two groups whose base rates most surely differ, if they are known."""
    if not part.labelled:
        return None
    measured = part.measured
    row = part.rows["base_rate", 1]
    names = ("true_positive_rate", "false_positive_rate", "positive_predictive_value", "negative_predictive_value")
    overall = {name: everyone.measured.each.value[everyone.rows[name, 1], 0] for name in ("base_rate", *names)}
    if np.isnan([measured.gaps.difference.value[row], *overall.values()]).any():
        return None
    pair = measured.surest_pair(row)
    low, high = (measured.joint[row, i] for i in pair)
    base, tpr, fpr, ppv, npv = overall.values()
    selected = base * tpr + (1 - base) * fpr
    rates = forced_rates(selected, tpr, fpr, ppv, npv)
    gaps = _forced_gaps(list(rates.values()), low, high)
    return Tradeoff(
        by=measured.by,
        groups=tuple(
            GroupBaseRate(group=measured.grouping.group(i), base_rate=measured.estimate(row, i)) for i in pair
        ),
        base_rates_differ=bool(measured.gaps.difference.low[row] > 0),
        at={name: float(overall[name]) for name in names},
        conflicts=tuple(
            Conflict(meeting=met, forces=forced, metric=metric, difference=gap)
            for (met, forced, metric), gap in zip(rates, gaps, strict=True)
        ),
    )


def _forced_gaps(rates: Sequence[Forced], low: Bounds, high: Bounds) -> list[Estimate]:
    """The size of the gap in each forced rate, between groups with these two base rates."""

    def forced(base_rate: Floats) -> Floats:
        return np.array([rate(base_rate) for rate in rates])

    with np.errstate(divide="ignore", invalid="ignore"):
        needed = np.array([forced(low.value), forced(high.value)])
        is_possible = (needed.min(0) >= -1e-9) & (needed.max(0) <= 1 + 1e-9)
        signed = propagate(lambda first, second: forced(second) - forced(first), low, high)
    floor = np.where(signed.value < 0, -signed.high, signed.low)
    size = Bounds(np.abs(signed.value), np.maximum(floor, 0), np.minimum(np.maximum(signed.high, -signed.low), 1))
    reason = "No rule can meet it at these overall rates: a group would need a rate below 0 or above 1."
    return estimates_in(size.where(is_possible), reason)
