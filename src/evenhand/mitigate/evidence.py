"""The evidence that a rule meets its limit on people it has not seen."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec
import numpy as np

from evenhand.errors import NotCertifiedError
from evenhand.metrics.table import Confusion, group_name
from evenhand.mitigate.certificate import Certificate, GroupRates, Unlabelled
from evenhand.mitigate.people import People
from evenhand.mitigate.program import Goal
from evenhand.parts import Group, finite
from evenhand.stats.bounds import Bools, Bounds, Floats, Ints
from evenhand.stats.design import Totals
from evenhand.stats.union import ceiling_of_largest

SPENT = 0.8
"""The share of the error rate that is spent. The rest covers the dips in the bounds' coverage."""
_ROOM = 1.5
"""The room that a rule needs, in multiples of its test's noise: no rule can be aimed exactly."""


def repeated_people(people: People) -> Ints | None:
    """Each row's person, or None if nobody has two rows."""
    clusters = people.clusters
    return None if clusters is None or clusters.max(initial=-1) + 1 == len(people) else clusters


class Slack(NamedTuple):
    """A gap in a goal's terms, which is a difference or one minus a ratio, with its one-sided upper bound."""

    value: float
    bound: float


def pair_gaps(goal: Goal, rates: Bounds) -> tuple[Floats, Floats]:
    """The (rates, pairs) gaps in a goal's terms, and their upper bounds."""
    values = []
    highs = []
    for higher, lower in goal.pairs():
        if goal.ratio:
            ratio = rates[:, lower] / rates[:, higher]
            values.append(1 - ratio.value)
            highs.append(1 - np.nan_to_num(ratio.low))
        else:
            difference = rates[:, higher] - rates[:, lower]
            values.append(difference.value)
            highs.append(difference.high)
    return np.hstack(values), np.hstack(highs)


def largest_gap(goal: Goal, rates: Bounds, tail: float) -> Slack:
    """The gap and the value that it exceeds with chance `tail`, from (rates, groups) bounds at that tail.

    The chances of all the constrained pairs are added up, since these rows also aim the rule at the limit, and
    then any pair may be the one that breaks it.
    """
    if np.isnan(rates.value[:, np.flatnonzero(goal.bound)]).any() or goal.bound.sum() < 2:
        return Slack(math.nan, 1.0)
    value, high = (ends.ravel() for ends in pair_gaps(goal, rates))
    defined = np.isfinite(value)  # A ratio to a rate of zero is not.
    if not defined.any():
        return Slack(math.nan, 1.0)
    bound = ceiling_of_largest(np.where(defined, value, 0), high, tail)
    return Slack(float(value[defined].max()), min(bound, 1.0))


def group_rates(goal: Goal, groups: Sequence[Group], values: Floats) -> tuple[GroupRates, ...]:
    """The (rates, groups) values of a goal's rates, for a certificate."""
    names = [rate.name for rate in goal.rates]
    return tuple(
        GroupRates(group, dict(zip(names, map(finite, rates), strict=True)))
        for group, rates in zip(groups, values.T, strict=True)
    )


class PartlyLabelled(NamedTuple):
    """What a certificate may say of the outcomes of people who do not all have one."""

    accuracy: float | None
    unlabelled: Unlabelled

    @classmethod
    def of(cls, people: People, chances: Floats) -> "PartlyLabelled | None":
        """From each row's chance of a positive decision. None if everyone has a label."""
        if people.labelled is None or people.labelled.all():
            return None
        weight = np.ones(len(people)) if people.weight is None else people.weight
        known_weight = weight * people.labelled
        is_right = np.where(people.y, chances, 1 - chances)
        accuracy = float(np.average(is_right, weights=known_weight)) if known_weight.any() else None
        selected = float((weight - known_weight) @ chances / max((weight - known_weight).sum(), 1e-300))
        return cls(accuracy, Unlabelled(people.unlabelled_rows, selected))


@dataclass(frozen=True)
class RuleEvidence:
    """A rule's decisions on some people, measured against a goal."""

    goal: Goal
    groups: Sequence[Group]
    outcomes: Totals
    """(groups, labels, decisions), with stand-ins for any unknown labels."""
    rows: int
    partly_labelled: PartlyLabelled | None = field(default=None, kw_only=True)

    @classmethod
    def of(cls, goal: Goal, people: People, decisions: Bools | Floats) -> "RuleEvidence":
        """From each row's decision, or its chance of a positive one."""
        size = 2 * len(people.groups)
        cell = 2 * people.group + people.y
        clusters = repeated_people(people)
        chances = decisions.astype(float)
        # Each row counts in part as rejected, and in part as selected.
        outcomes = Totals.of_people(
            np.concatenate([2 * cell, 2 * cell + 1]),
            2 * size,
            weight=None if people.weight is None else np.tile(people.weight, 2),
            share=np.concatenate([1 - chances, chances]),
            cluster=None if clusters is None else np.tile(clusters, 2),
        )
        return cls(
            goal,
            people.groups,
            outcomes.reshape(-1, 2, 2),
            len(people),
            partly_labelled=PartlyLabelled.of(people, chances),
        )

    @classmethod
    def expected(cls, goal: Goal, people: People, selected: Floats) -> "RuleEvidence":
        """From the expected (groups, labels) weight of positive decisions."""
        rejected = (people.totals() - selected).clip(0)
        outcomes = Totals.counted(np.stack([rejected, selected], axis=-1))
        return cls(goal, people.groups, outcomes, len(people))

    @property
    def confusion(self) -> Confusion:
        """The table that metrics read. It has a third label, for an unknown outcome, which nobody has here."""
        with_unknown = self.outcomes.map(lambda cells: np.pad(cells, ((0, 0), (0, 1), (0, 0))))
        return Confusion(with_unknown.reshape(len(self.groups), -1))

    def gap(self, alpha: float) -> Slack:
        """The gap, and the value that it exceeds with chance `alpha`."""
        return largest_gap(self.goal, self.confusion.bounds(self.goal.rates, SPENT * alpha), SPENT * alpha)

    def beats_constant(self, budget: float | None) -> bool:
        """Whether it costs clearly less than the best rule that ignores the person."""
        rejected, selected = self.outcomes.sum(0).weights.T
        return self.goal.is_useful(selected, rejected + selected, budget)

    def certificate(self, constraint: str, confidence: float | None, tests: int = 1) -> Certificate:
        """The record of it, where the error rate is shared by this many `tests`."""
        goal = self.goal
        gap = self.gap((1 - (confidence or 0.95)) / tests)
        everyone = self.outcomes.sum(0).weights
        partly = self.partly_labelled
        return Certificate(
            constraint=constraint,
            measure="ratio" if goal.ratio else "difference",
            limit=float(round(1 - goal.slack, 12) if goal.ratio else goal.slack),
            confidence=None if confidence is None else float(confidence),
            value=finite(goal.as_measure(gap.value)),
            bound=None if confidence is None else goal.as_measure(gap.bound),
            rows=self.rows,
            accuracy=partly.accuracy if partly else float(np.trace(everyone) / everyone.sum()),
            groups=group_rates(goal, self.groups, self.confusion.values(goal.rates)),
            reference=None if goal.reference is None else self.groups[goal.reference],
            unlabelled=partly.unlabelled if partly else msgspec.UNSET,
        )

    def refusal(self, alpha: float, rows: int, *, hopeless: bool = False) -> NotCertifiedError:
        """Why even the strictest rule fell short, or with `hopeless` none could be fitted, and what would do."""
        gap = Slack(0.0, 1.0) if hopeless else self.gap(alpha)
        asked = self.goal.as_measure(self.goal.slack)
        rounded_up = math.ceil(gap.bound * 1000) / 1000
        supported = round(self.goal.as_measure(rounded_up), 3)
        name, strictest = ("min_ratio", "largest") if self.goal.ratio else ("tolerance", "smallest")
        needed = self._rows_needed(gap, rows)
        remedy = f"About {needed:,} rows would be needed for {asked:g}." if needed else None
        sentences = [
            f"{rows:,} rows cannot certify {name}={asked:g}.",
            f"The {strictest} {name} that they support is {supported:g}.",
            remedy or "No sample can prove exact equality.",
            self._least_evidence(),
            "confidence=None (--no-certify) fits without a promise.",
        ]
        return NotCertifiedError(" ".join(sentences), tolerance=supported, rows_needed=needed)

    def _rows_needed(self, gap: Slack, rows: int) -> int | None:
        """The rows that would fit the noise into the goal's slack, to two figures. Noise shrinks with their root."""
        if not self.goal.slack:
            return None
        noise = _ROOM * (gap.bound - np.nan_to_num(gap.value))
        shrinkage = max(noise / self.goal.slack, gap.bound / self.goal.slack, 1.2)
        return int(float(f"{rows * shrinkage**2:.2g}"))

    def _least_evidence(self) -> str:
        return f"The group with the least evidence is {group_name(self._thinnest_group())}."

    def _thinnest_group(self) -> Group:
        """The constrained group with the smallest denominator in any rate."""
        by_label = self.outcomes.sum(2).weights
        sizes = self.goal.among(by_label).min(0)
        return self.groups[int(np.where(self.goal.bound, sizes, np.inf).argmin())]
