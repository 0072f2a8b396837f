"""The selection rates of groups that are known only as probabilities, as `impact` gives them."""

from collections.abc import Mapping
from typing import Any

from evenhand.assess.auditing.inferred import inferred_rates, reference_among
from evenhand.data.tally import Tally
from evenhand.metrics.catalogue import metric_named
from evenhand.metrics.criteria import IntervalVerdict
from evenhand.metrics.inferred import InferredRates
from evenhand.parts import Estimate, Part

_NO_GAP = Estimate(0.0, 0.0, 0.0)


class InferredGroup(Part, frozen=True, kw_only=True):
    """A group's selection rate, and its gap and ratio to the reference, by two estimators."""

    name: str
    n: float
    """The expected number of people in it."""
    reference: str
    """The group that was named, or else the largest."""
    weighted_rate: Estimate
    weighted_gap: Estimate
    regression_rate: Estimate
    regression_gap: Estimate
    weighted_ratio: Estimate | None = None
    regression_ratio: Estimate | None = None
    four_fifths: IntervalVerdict | None = None
    """"pass" or "fail" if both estimators' intervals put the ratio on that side of 0.8."""


def by_probability(
    tally: Tally, favorable: str | None, reference: Mapping[str, Any] | None, alpha: float
) -> tuple[InferredGroup, ...]:
    """Each group's rate of the favourable decision, from a tally that was counted with `probabilities`."""
    rates = InferredRates.of(tally)
    metrics = {"favorable_rate": metric_named("favorable_rate", favorable)}
    return tuple(
        InferredGroup(
            name=group.name,
            n=group.n,
            reference=group.reference,
            weighted_rate=group.weighted_rate,
            weighted_gap=group.weighted_gap or _NO_GAP,
            regression_rate=group.regression_rate,
            regression_gap=group.regression_gap or _NO_GAP,
            weighted_ratio=group.weighted_ratio,
            regression_ratio=group.regression_ratio,
            four_fifths=group.four_fifths,
        )
        for group in inferred_rates(rates, metrics, reference_among(rates, reference), alpha)
    )
