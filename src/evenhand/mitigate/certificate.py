"""The evidence that a rule meets its limit on people it has not seen."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evenhand.errors import NotCertifiedError
from evenhand.metrics.catalogue import title_of
from evenhand.metrics.table import Confusion, Group, group_name
from evenhand.mitigate.base import People
from evenhand.mitigate.program import Goal
from evenhand.parts import Json, finite
from evenhand.stats.bounds import Bools, Floats
from evenhand.stats.design import Totals
from evenhand.stats.gaps import largest_gaps

_MARGIN = 0.8
"""The share of the error rate that is spent. The rest covers the dips in the bounds' coverage."""


@dataclass(frozen=True)
class Certificate:
    """What is known of a fitted rule's gap.

    Attributes
    ----------
    measure : {"difference", "ratio", "loss"}
    limit : float
    value : float
        The measure on `rows` held-out rows, for the decisions as they are really made. Without a
        `confidence`, it is the expected value on the rows that were fitted.
    bound : float or None
        The worst value that the evidence allows.
    accuracy : float or None
    groups : tuple of dict
        Each group's rates.
    """

    constraint: str
    measure: str
    limit: float
    confidence: float | None
    value: float | None
    bound: float | None
    rows: int
    accuracy: float | None
    groups: tuple[Json, ...]

    @property
    def certified(self) -> bool:
        """Whether the limit is promised for unseen people."""
        return self.confidence is not None

    def to_dict(self) -> Json:
        """The JSON form."""
        return {**vars(self), "groups": list(self.groups), "certified": self.certified}

    def __str__(self) -> str:
        rates = [
            f"{group_name(one['group'])}: "
            + ", ".join(f"{title_of(name)} {rate:.1%}" for name, rate in one.items() if isinstance(rate, float))
            for one in self.groups[:12]
        ]
        accuracy = "" if self.accuracy is None else f"\nAccuracy {self.accuracy:.1%}. {'; '.join(rates)}."
        return self._promise() + accuracy

    def _promise(self) -> str:
        what, side = f"the {title_of(self.constraint)} {self.measure}", "least" if self.measure == "ratio" else "most"
        value = "undefined" if self.value is None else f"{self.value:.3f}"
        if self.confidence is None:
            return (
                f"Not certified. On the {self.rows:,} rows that were fitted, {what} is {value}; on new people it may "
                f"pass {self.limit:g}."
            )
        return (
            f"Certified with {100 * self.confidence:g}% confidence: {what} is at {side} {self.limit:g}. On "
            f"{self.rows:,} "
            f"held-out rows it was {value}, and at {side} {self.bound:.3f}."
        )


@dataclass(frozen=True)
class Evidence:
    """A rule's decisions on some people, measured against a goal. Gaps are in the goal's terms of slack."""

    goal: Goal
    groups: Sequence[Group]
    confusion: Confusion
    rows: int

    @classmethod
    def of(cls, goal: Goal, people: People, decisions: Bools) -> "Evidence":
        """From real decisions."""
        w = _table(people.totals(decisions), people.totals())
        w2 = None if people.weight is None else _table(people.totals(decisions, 2), people.totals(None, 2))
        return cls(
            goal,
            people.groups,
            Confusion(Totals.counted(w) if w2 is None else Totals(w, w, w2, weighted=True)),
            len(people),
        )

    @classmethod
    def expected(cls, goal: Goal, people: People, selected: Floats) -> "Evidence":
        """From the expected weight of positive decisions."""
        w = _table(selected, people.totals())
        return cls(goal, people.groups, Confusion(Totals.counted(w)), len(people))

    def gap(self, alpha: float) -> tuple[float, float]:
        """The gap and its one-sided bound. A rule passes only if every pair does, so no correction is needed."""
        each = self.confusion.bounds(self.goal.rates, _MARGIN * alpha)[:, self.goal.bound]
        if np.isnan(each.value).any() or each.value.shape[1] < 2:
            return math.nan, 1.0
        gaps = largest_gaps(each, each)
        if self.goal.ratio:
            return float(1 - gaps.ratio.value.min()), float(1 - np.nan_to_num(gaps.ratio.low).min())
        return float(gaps.difference.value.max()), float(gaps.difference.high.max())

    def beats_constant(self, budget: float | None) -> bool:
        """Whether it costs clearly less than the best rule that ignores the person."""
        total = self.confusion.w.sum(0)[:4].reshape(2, 2)
        return bool(self.goal.loss(total[:, 1], total.sum(1)) < useful_loss(self.goal, total.sum(1), budget))

    def certificate(self, constraint: str, confidence: float | None) -> Certificate:
        """The record of it."""
        value, bound = (1 - gap if self.goal.ratio else gap for gap in self.gap(1 - (confidence or 0.95)))
        rates, w = self.confusion.values(self.goal.rates), self.confusion.w
        groups = tuple(
            {"group": dict(group), **{rate.name: finite(rates[m, g]) for m, rate in enumerate(self.goal.rates)}}
            for g, group in enumerate(self.groups)
        )
        measure, limit = (
            ("ratio", round(1 - self.goal.slack, 12)) if self.goal.ratio else ("difference", self.goal.slack)
        )
        accuracy = float(w[:, [0, 3]].sum() / w.sum())
        return Certificate(
            constraint, measure, limit, confidence, finite(value), confidence and bound, self.rows, accuracy, groups
        )

    def refusal(self, alpha: float, rows: int, *, hopeless: bool = False) -> NotCertifiedError:
        """Why even the strictest rule fell short, or with `hopeless` none could be fitted, and what would do."""
        gap, bound = (0.0, 1.0) if hopeless else self.gap(alpha)
        goal, slack = self.goal, math.ceil(bound * 1000) / 1000
        # Noise shrinks with the root of the rows, and the fitted rule needs about as much room again as its test.
        noise = 2.7 * (bound - np.nan_to_num(gap))
        needed = (
            int(float(f"{rows * max(noise / goal.slack, bound / goal.slack, 1.2) ** 2:.2g}")) if goal.slack else None
        )
        name, asked, could = (
            ("min_ratio", 1 - goal.slack, round(1 - slack, 3)) if goal.ratio else ("tolerance", goal.slack, slack)
        )
        sizes = goal.among(self.confusion.w[:, :4].reshape(-1, 2, 2).sum(2)).min(0)
        smallest = group_name(self.groups[int(np.where(goal.bound, sizes, np.inf).argmin())])
        return NotCertifiedError(
            f"{rows:,} rows cannot certify {name}={asked:g}. The {'largest' if goal.ratio else 'smallest'} {name} "
            f"that they support is {could:g}. "
            + (
                f"About {needed:,} rows would be needed for {asked:g}. "
                if needed
                else "No sample can prove exact equality. "
            )
            + (
                f"The group with the least evidence is {smallest}. confidence=None (--no-certify) fits without a "
                f"promise."
            ),
            tolerance=could,
            rows_needed=needed,
        )


def useful_loss(goal: Goal, totals: Floats, budget: float | None) -> float:
    """The loss to beat: 2% under that of the best rule that gives everyone the same chance."""
    return 0.98 * min(float(goal.loss(share * totals, totals)) for share in ((0, 1) if budget is None else (budget,)))


def _table(selected: Floats, totals: Floats) -> Floats:
    cells = np.stack([(totals - selected).clip(0), selected], axis=-1).reshape(-1, 4)
    return np.pad(cells, ((0, 0), (0, 2)))
