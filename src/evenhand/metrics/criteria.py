"""Fairness criteria: which rates each one wants equal."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from evenhand.stats.bounds import Bools, Floats

IntervalVerdict = Literal["pass", "fail", "inconclusive"]


@dataclass(frozen=True)
class Criterion:
    """Equality of some rates. Its gap is the largest of theirs.

    `rates` apply when the positive decision is the good one, and `mirrored` when the negative one is.
    """

    name: str
    title: str
    family: str
    rates: tuple[str, ...]
    mirrored: tuple[str, ...] = ()

    def metrics(self, favorable: str | None) -> tuple[str, ...]:
        """The rates that it compares."""
        return self.mirrored if self.mirrored and favorable == "negative" else self.rates


FAMILIES = {
    "independence": "Do groups receive each decision equally often?",
    "separation": "Among people with the same true outcome, are groups treated alike?",
    "sufficiency": "Is a decision equally likely to be right, whatever the group?",
}
_PPV, _NPV = "positive_predictive_value", "negative_predictive_value"
CRITERIA = {
    criterion.name: criterion
    for criterion in (
        Criterion(
            "demographic_parity", "demographic parity", "independence", ("selection_rate",), ("non_selection_rate",)
        ),
        Criterion("four_fifths", "four-fifths rule", "independence", ("selection_rate",), ("non_selection_rate",)),
        Criterion(
            "equal_opportunity", "equal opportunity", "separation", ("true_positive_rate",), ("true_negative_rate",)
        ),
        Criterion("false_positive_parity", "false-positive parity", "separation", ("false_positive_rate",)),
        Criterion("equalized_odds", "equalized odds", "separation", ("true_positive_rate", "false_positive_rate")),
        Criterion("predictive_parity", "predictive parity", "sufficiency", (_PPV,)),
        Criterion("sufficiency", "sufficiency", "sufficiency", (_PPV, _NPV)),
    )
}
FOUR_FIFTHS = 0.8
_EXACT_IN_FLOATS = 100_000
"""Up to this many people in a group, the allowance for rounding is far less than one in a product of two counts."""


def below_four_fifths(selected: Floats, totals: Floats, top: int | None = None) -> Bools:
    """Which groups' rates are below four-fifths of the highest, or of the group `top`.

    Whole counts are compared exactly: division wrongly flags many ratios of exactly 0.8.
    """
    top = int((selected / totals).argmax()) if top is None else top
    if totals.max() <= _EXACT_IN_FLOATS or (selected % 1).any() or (totals % 1).any():
        return np.asarray(5 * selected * totals[top] < 4 * selected[top] * totals * (1 - 1e-12))
    # Python's integers cannot overflow.
    hits = selected.astype(np.int64).astype(object)
    sizes = totals.astype(np.int64).astype(object)
    return np.asarray(5 * hits * sizes[top] < 4 * hits[top] * sizes, dtype=bool)


def verdict(
    low: float | None, high: float | None, *, at_least: float | None = None, at_most: float | None = None
) -> IntervalVerdict:
    """Whether an interval lies inside a limit ("pass"), outside it ("fail") or across it ("inconclusive")."""
    low = -np.inf if low is None else low
    high = np.inf if high is None else high
    least = -np.inf if at_least is None else at_least
    most = np.inf if at_most is None else at_most
    if high < least or low > most:
        return "fail"
    if least <= low and high <= most:
        return "pass"
    return "inconclusive"
