"""The impossibility results, on an audit's own base rates.

Each line holds one family of criteria exactly, at the model's present overall rates, and works out what
the two base rates then force on another family. Only the base rates are treated as uncertain.
"""

from collections.abc import Callable

import numpy as np

from evenhand.assess.auditing.breakdown import Breakdown
from evenhand.metrics.gaps import estimate
from evenhand.parts import Json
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


def tradeoffs_of(part: Breakdown, everyone: Breakdown) -> list[Json]:
    """The conflict between the two groups whose base rates most surely differ, if they are known."""
    if "base_rate" not in part.metrics:
        return []
    measured, row = part.measured, part.rows["base_rate", 1]
    names = ("true_positive_rate", "false_positive_rate", "positive_predictive_value", "negative_predictive_value")
    overall = {name: everyone.measured.each.value[everyone.rows[name, 1], 0] for name in ("base_rate", *names)}
    if np.isnan([measured.gaps.difference.value[row], *overall.values()]).any():
        return []
    pair = int(measured.gaps.surest_low[row]), int(measured.gaps.surest_high[row])
    low, high = (measured.joint[row, i] for i in pair)
    base, tpr, fpr, ppv, npv = overall.values()
    conflicts = []
    for (met, forced, metric), rate in forced_rates(base * tpr + (1 - base) * fpr, tpr, fpr, ppv, npv).items():
        with np.errstate(divide="ignore", invalid="ignore"):
            possible = all(-1e-9 <= rate(group.value) <= 1 + 1e-9 for group in (low, high))
        signed = propagate(lambda a, b, rate=rate: rate(b) - rate(a), low, high)
        signed = -signed if signed.value < 0 else signed
        size = Bounds(
            signed.value if possible else np.array(np.nan),
            signed.low.clip(0),
            np.maximum(signed.high, -signed.low).clip(max=1),
        )
        reason = "No rule can meet it at these overall rates: a group would need a rate below 0 or above 1."
        conflicts.append(
            {"meeting": met, "forces": forced, "metric": metric, "difference": estimate(size, reason).to_dict()}
        )
    return [
        {
            "by": list(measured.by),
            "groups": [
                {"group": measured.grouping.group(i), "base_rate": measured.estimate(row, i).to_dict()} for i in pair
            ],
            "base_rates_differ": bool(measured.gaps.difference.low[row] > 0),
            "at": {name: float(overall[name]) for name in names},
            "conflicts": conflicts,
        }
    ]
