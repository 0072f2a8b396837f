"""What a candidate's decisions do for some people, and how that differs from another's."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from evenhand.data.cells import Factor
from evenhand.metrics.catalogue import SELECTION_RATE, favorable_sign, metric_named
from evenhand.metrics.gaps import Measured, estimate, worst_of
from evenhand.metrics.paired import paired_tables
from evenhand.metrics.reference import FromReference
from evenhand.metrics.table import Confusion, Grouping
from evenhand.mitigate.comparison import Candidate, ComparisonSettings, GroupEffect, Standing
from evenhand.mitigate.evidence import RuleEvidence, repeated_people
from evenhand.mitigate.people import People
from evenhand.mitigate.program import Goal
from evenhand.parts import Estimate, Group, changed
from evenhand.stats.bounds import Bools, Bounds, Floats, Ints
from evenhand.stats.calibration import auc
from evenhand.stats.changes import (
    auc_change,
    lowest_ratio_change,
    mean_loss,
    mean_loss_change,
    widest_difference_change,
)
from evenhand.stats.design import Totals, share_of
from evenhand.stats.paired import gap_change, rate_change
from evenhand.stats.shares import cut_at_share

_LABEL, _FIRST, _SECOND = np.indices((2, 2, 2))
"""What each cell of a (label, first decision, second decision) table stands for."""
_EVERYONE = np.ones((2, 2, 2))


class Decided(NamedTuple):
    """A model's decisions on some people."""

    positive: Bools
    scores: Floats | None
    """None unless the decisions are one cut-off on one score."""

    def among(self, rows: Bools | None) -> "Decided":
        """Those on some of the people, or with None on all."""
        if rows is None:
            return self
        return Decided(self.positive[rows], None if self.scores is None else self.scores[rows])


def attributes_of(groups: Sequence[Group], places: Ints) -> dict[str, Factor]:
    """The value of each attribute for some places among the groups."""
    return {name: Factor(places, [group[name] for group in groups]) for name in groups[0]}


def share_selected(people: People, positive: Bools) -> float:
    """The weighted share that gets the positive decision."""
    return float(np.average(positive, weights=people.weight))


def _within(bounds: Bounds, most: float = 1.0) -> Estimate:
    """An estimate whose interval stops where the figure must: at `most`, either side of zero."""
    return estimate(bounds.with_ends(np.maximum(bounds.low, -most), np.minimum(bounds.high, most)))


def head_count(people: People, rows: Bools | None = None) -> list[int]:
    """For each group, the different people among some rows, or among all."""
    among = slice(None) if rows is None else rows
    size = len(people.groups)
    group = people.group[among]
    if people.clusters is not None:
        group = np.unique(people.clusters[among] * size + group) % size
    return [int(count) for count in np.bincount(group, minlength=size)]


def as_missing(groups: Sequence[Group], hidden: Bools) -> list[Group]:
    """The groups, with some of them made unknown, so that they take no part in gaps."""
    return [dict.fromkeys(group) if hide else group for group, hide in zip(groups, hidden, strict=True)]


@dataclass(frozen=True)
class Yardstick:
    """Measures decisions on one part of the rows."""

    people: People
    goal: Goal
    settings: ComparisonSettings
    alpha: float

    @property
    def _tail(self) -> float:
        return self.alpha / 2

    @property
    def _good(self) -> int:
        """The favourable decision, or else the positive one."""
        return int(self.settings.favorable != "negative")

    @functools.cached_property
    def _labelled(self) -> "Yardstick":
        """The yardstick of the rows that have a label, on which every figure that needs one is measured."""
        if self.people.labelled is None:
            return self
        return replace(self, people=self.people.without_features().with_labels())

    def standing(self, decided: Decided) -> Standing:
        """The few figures that a choice rests on."""
        difference, ratio = self._worst_gap(self._confusion(decided))
        known = self._labelled.people
        on_known = decided.among(self.people.labelled)
        area = self._labelled._auc(on_known)
        return Standing(
            selected=share_selected(self.people, decided.positive),
            difference=difference.value,
            ratio=ratio.value,
            auc=None if area is None else area.value,
            cost=float(np.average(self._costs(known.y, on_known.positive), weights=known.weight)),
        )

    def measure(self, candidate: Candidate, baseline: Decided, decided: Decided) -> Candidate:
        """The candidate with its figures, and their changes from the baseline's."""
        confusion = self._confusion(decided)
        difference, ratio = self._worst_gap(confusion)
        pairs = self.people.tabulate(baseline.positive, decided.positive)
        labelled = self.people.labelled
        return changed(
            self._labelled._with_outcomes(candidate, baseline.among(labelled), decided.among(labelled)),
            selected=estimate(confusion.pooled().bounds((SELECTION_RATE,), self._tail)[0, 0]),
            difference=difference,
            difference_change=self._gap_change(pairs),
            ratio=ratio,
            ratio_change=self._ratio_change(pairs),
            groups=self._effects(confusion, pairs, baseline, decided),
            unlabelled_share=self._unlabelled_share(decided),
        )

    def measure_at_same_share(self, candidate: Candidate, baseline: Decided, decided: Decided) -> Candidate:
        """`measure`, from a baseline that selects as many as the candidate: of everyone, and of the labelled.

        Selecting more narrows a ratio, and where most outcomes are good it raises accuracy, with no better model.
        """
        of_everyone = self.measure(candidate, self._cut_like(baseline, decided), decided)
        known = self._labelled
        before, after = baseline.among(self.people.labelled), decided.among(self.people.labelled)
        return known._with_outcomes(of_everyone, known._cut_like(before, after), after)

    def added_cost(self, baseline: Decided, decided: Decided) -> float:
        """The cost per person, less that of the baseline when it selects as many of the labelled."""
        known = self._labelled.people
        before, after = baseline.among(self.people.labelled), decided.among(self.people.labelled)
        before = self._labelled._cut_like(before, after)
        change = self._costs(known.y, after.positive) - self._costs(known.y, before.positive)
        return float(np.average(change, weights=known.weight))

    def _cut_like(self, baseline: Decided, decided: Decided) -> Decided:
        """The baseline with its cut-off moved to another's share, if it has one."""
        if baseline.scores is None:
            return baseline
        cut = cut_at_share(baseline.scores, self.people.weight, share_selected(self.people, decided.positive))
        return Decided(baseline.scores >= cut, baseline.scores)

    def in_use(self, positive: Bools) -> Candidate:
        """The gap of the decisions that were really made. They chose who has an outcome, so no figure uses those."""
        confusion = self._confusion(Decided(positive, None))
        difference, ratio = self._worst_gap(confusion)
        selected = estimate(confusion.pooled().bounds((SELECTION_RATE,), self._tail)[0, 0])
        return Candidate(
            name="in use", attribute_use="not known", selected=selected, difference=difference, ratio=ratio
        )

    def _with_outcomes(self, candidate: Candidate, baseline: Decided, decided: Decided) -> Candidate:
        """The candidate with the figures that need labels, which all of these people must have."""
        tail = self._tail
        accuracy = metric_named("accuracy").parts
        pairs = self.people.tabulate(baseline.positive, decided.positive)
        pooled = pairs.sum(0)
        correct = paired_tables(accuracy, pairs)[0]
        got_good = pooled[:, :, self._good].sum(1)
        costs_before = (self._costs(_LABEL, _FIRST), _EVERYONE)
        costs_after = (self._costs(_LABEL, _SECOND), _EVERYONE)
        dearest = max(self.settings.false_positive_cost, self.settings.false_negative_cost)
        return changed(
            candidate,
            auc=self._auc(decided),
            auc_change=self._auc_change(baseline, decided),
            bad_rate=estimate(share_of(got_good[[1 - self._good]], got_good[[self._good]], tail)[0]),
            bad_rate_change=_within(mean_loss_change(pooled, self._bad(_FIRST), self._bad(_SECOND), tail)),
            cost=_within(mean_loss(pooled, *costs_after, tail), dearest),
            cost_change=_within(mean_loss_change(pooled, costs_before, costs_after, tail), dearest),
            accuracy=estimate(self._confusion(decided).pooled().bounds(accuracy, tail)[0, 0]),
            accuracy_change=_within(rate_change(correct.sum(0, keepdims=True), tail)[0]),
        )

    def _unlabelled_share(self, decided: Decided) -> float | None:
        if self.people.labelled is None:
            return None
        has_good = decided.positive == self._good
        favoured = share_selected(self.people, has_good)
        return share_selected(self.people, has_good & ~self.people.labelled) / favoured if favoured else 0.0

    def _confusion(self, decided: Decided) -> Confusion:
        return RuleEvidence.of(self.goal, self.people, decided.positive).confusion

    def _costs(self, label: Ints, decision: Ints | Bools) -> Floats:
        of_error = np.where(decision, self.settings.false_positive_cost, self.settings.false_negative_cost)
        return np.asarray(of_error * (label != decision))

    def _bad(self, decision: Ints) -> tuple[Floats, Floats]:
        """The cells that the bad rate is of, and those that it is among."""
        return np.not_equal(_LABEL, self._good).astype(float), np.equal(decision, self._good).astype(float)

    def _auc(self, decided: Decided) -> Estimate | None:
        if decided.scores is None:
            return None
        people = self.people
        levels, rank = np.unique(decided.scores, return_inverse=True)
        table = Totals.of_people(2 * rank + people.y, 2 * len(levels), people.weight, cluster=repeated_people(people))
        bounds, _ = auc(table.reshape(1, -1, 2), np.zeros((1, len(levels))))
        return estimate(bounds(self._tail)[0])

    def _auc_change(self, baseline: Decided, decided: Decided) -> Estimate | None:
        if baseline.scores is None or decided.scores is None:
            return None
        people = self.people
        change = auc_change(baseline.scores, decided.scores, people.y, people.weight, people.clusters, self._tail)
        return _within(change)

    def _effects(
        self, confusion: Confusion, pairs: Totals, baseline: Decided, decided: Decided
    ) -> tuple[GroupEffect, ...]:
        """Each group's fortunes."""
        had = baseline.positive == self._good
        has = decided.positive == self._good
        labelled = self.people.labelled
        known_pairs = self._labelled.people.tabulate(
            baseline.among(labelled).positive, decided.among(labelled).positive
        )
        favorable = self.settings.favorable
        good_rate = metric_named("favorable_rate", favorable).parts if favorable else (SELECTION_RATE,)
        rates = confusion.bounds(good_rate, self._tail)[0]
        rate_changes = rate_change(paired_tables(good_rate, pairs)[0], self._tail)
        accuracy_changes = rate_change(paired_tables(metric_named("accuracy").parts, known_pairs)[0], self._tail)
        everyone = head_count(self.people)
        gained = head_count(self.people, has & ~had)
        lost = head_count(self.people, had & ~has)
        base = self.goal.reference
        return tuple(
            GroupEffect(
                group=dict(group),
                rate=estimate(rates[place]),
                ratio=None if base is None or base == place else estimate(rates[place] / rates[base]),
                rate_change=_within(rate_changes[place]),
                accuracy_change=_within(accuracy_changes[place]),
                people=everyone[place],
                gained=gained[place],
                lost=lost[place],
            )
            for place, group in enumerate(self.people.groups)
        )

    def _gap_change(self, pairs: Totals) -> Estimate:
        """The change in the largest gap, from a (groups, labels, baseline's decision, decision) table."""
        rates = self.goal.rates
        if self.goal.reference is None:
            return _within(gap_change(paired_tables(rates, pairs[self.goal.bound]), self._tail))
        tables = paired_tables(rates, pairs).reshape(-1, 2, 2)
        return _within(widest_difference_change(tables, *self._compared([0] * len(rates)), self._tail))

    def _ratio_change(self, pairs: Totals) -> Estimate:
        """The change in the lowest ratio, over the pairs of groups that `_worst_gap` looks at."""
        signs = [favorable_sign(rate, self.settings.favorable) for rate in self.goal.rates]
        tables = paired_tables(self.goal.rates, pairs).reshape(-1, 2, 2)
        can_pass_one = self.goal.reference is not None and all(signs)
        return _within(lowest_ratio_change(tables, *self._compared(signs), self._tail), np.inf if can_pass_one else 1.0)

    def _compared(self, signs: Sequence[int]) -> tuple[Ints, Ints]:
        """Ordered pairs of places in a flattened (rates, groups) table.

        A reference comes second where a rate's sign is 1, first where it is -1, and both ways where it is 0.
        """
        bound = self.goal.bound
        size = len(bound)
        compared = np.outer(bound, bound) & ~np.eye(size, dtype=bool)
        by_sign = dict.fromkeys((1, -1, 0), compared)
        if self.goal.reference is not None:
            over_reference = compared & (np.arange(size) == self.goal.reference)
            by_sign = {1: over_reference, -1: over_reference.T, 0: over_reference | over_reference.T}
        rate, first, second = np.nonzero([by_sign[sign] for sign in signs])
        return rate * size + first, rate * size + second

    def _worst_gap(self, confusion: Confusion) -> tuple[Estimate, Estimate]:
        """The largest difference and the smallest ratio in any constrained rate, between groups or from a reference."""
        rates = self.goal.rates
        size = len(self.people.groups)
        judged = as_missing(self.people.groups, ~self.goal.bound)
        measured = Measured.of(
            Grouping(attributes_of(judged, np.arange(size)), self.people.group, size),
            [rate.name for rate in rates],
            lambda tail: confusion.bounds(rates, tail),
            self.alpha,
            lambda *_: "The group has nobody that it can be measured on.",
            len(rates),
        )
        reference = {name: str(value) for name, value in (self.settings.reference or {}).items()}
        against = FromReference.of(measured, reference, len(rates))
        if against is None:
            gaps = [measured.gap(row) for row in range(len(rates))]
        else:
            gaps = [against.gap(row, favorable_sign(rate, self.settings.favorable)) for row, rate in enumerate(rates)]
        worst = worst_of(gaps)
        return worst.difference, worst.ratio
