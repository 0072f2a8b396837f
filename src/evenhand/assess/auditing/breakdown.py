"""The decision audit of one attribute or one intersection: its rates, gaps and criteria."""

import functools
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from msgspec import UNSET, UnsetType
from msgspec.structs import asdict

from evenhand.data.tally import Tally
from evenhand.metrics.catalogue import LABELLED, NOT_SELECTED, SELECTED, Cell, Metric, Rate, favorable_sign, metrics_for
from evenhand.metrics.criteria import CRITERIA, FOUR_FIFTHS, Criterion, below_four_fifths, verdict
from evenhand.metrics.gaps import Gap, Measured, worst_of
from evenhand.metrics.reference import FromReference, reference_position, surest_shortfall
from evenhand.metrics.results import ConfusionCounts, CriterionGap, Definition, GroupResult
from evenhand.metrics.table import Confusion, Grouping, phrases
from evenhand.parts import Estimate, Group
from evenhand.stats.bounds import Bounds, Floats, Ints

_ALL_SUBSETS_UP_TO = 4


def comparisons_of(groups: Sequence[str]) -> list[tuple[str, ...]]:
    """Each attribute and each intersection. Past four attributes: each alone, each pair, and all together."""
    sizes = range(1, len(groups) + 1) if len(groups) <= _ALL_SUBSETS_UP_TO else (1, 2, len(groups))
    return [by for size in sizes for by in itertools.combinations(groups, size)]


def headline_metrics(metrics: Sequence[str]) -> list[str]:
    """The rates that the criteria compare. Each of the others mirrors or blends these."""
    rates = [rate for criterion in CRITERIA.values() for rate in criterion.rates if rate in metrics]
    first = {"selection_rate": "favorable_rate"} if "favorable_rate" in metrics else {}
    return [first.get(rate, rate) for rate in dict.fromkeys(rates)]


@functools.cache
def _rows_for(metrics: tuple[str, ...]) -> Mapping[tuple[str, int], int]:
    """A row for each metric alone, and one more where a criterion shares its error rate among several."""
    wanted = [(name, 1) for name in metrics]
    wanted += [(name, len(one.rates)) for one in CRITERIA.values() for name in one.rates if name in metrics]
    return {key: row for row, key in enumerate(dict.fromkeys(wanted))}


@dataclass(frozen=True)
class Breakdown:
    """Every rate of every group that some attributes form."""

    confusion: Confusion
    metrics: dict[str, Metric]
    measured: Measured
    rows: Mapping[tuple[str, int], int]
    """The row of `measured` for a metric and the number of checks that share its error rate."""
    favorable: str | None

    @classmethod
    def of(cls, tally: Tally, grouping: Grouping, favorable: str | None, alpha: float) -> "Breakdown":
        """Measure the groups of a grouping of `tally`."""
        confusion = Confusion.of(tally, grouping)
        metrics = metrics_for(labelled=tally.columns.label is not None, favorable=favorable)
        rows = _rows_for(tuple(metrics))
        names = [name for name, _ in rows]
        listed = tuple(metrics[name] for name in names)
        words = phrases(tally.columns)
        at_one_rate: dict[float, Bounds] = {}  # Criteria and findings ask for the same few error rates again and again.

        def bounds(tails: float | Floats) -> Bounds:
            if isinstance(tails, np.ndarray) and tails.ndim:
                return confusion.bounds(listed, tails)
            tail = float(tails)
            if tail not in at_one_rate:
                at_one_rate[tail] = confusion.bounds(listed, tail)
            return at_one_rate[tail]

        measured = Measured.of(
            grouping,
            names,
            bounds,
            alpha,
            lambda row, group: confusion.reason(listed[row], group, words),
            np.array([shared for _, shared in rows], dtype=float),
        )
        return cls(confusion, metrics, measured, rows, favorable)

    def gap(self, metric: str, shared: int = 1) -> Gap:
        """The gap in one metric."""
        return self.measured.gap(self.rows[metric, shared])

    def criterion(self, criterion: Criterion, favorable: str | None, reference: Mapping[str, str] | None = None) -> Gap:
        """The gap that a criterion wants to be zero: from the reference, if this comparison has one."""
        names = criterion.metrics(favorable)
        against = FromReference.of(self.measured, reference or {}, len(names))
        if against is None:
            return worst_of([self.gap(name, len(names)) for name in names])
        signs = {name: favorable_sign(self.metrics[name], favorable) for name in names}
        return worst_of([against.gap(self.rows[name, 1], sign) for name, sign in signs.items()])

    @property
    def labelled(self) -> bool:
        """Whether there is a column of labels."""
        return "base_rate" in self.metrics

    def definitions(self, words: Mapping[str, str]) -> dict[str, Definition]:
        """What each rate means, in the user's own columns."""
        headlines = headline_metrics(list(self.metrics))
        return {
            name: Definition(
                meaning=metric.meaning.format_map(words),
                family="decisions",
                share=True,
                headline=name in headlines,
            )
            for name, metric in self.metrics.items()
        }

    def groups(self, metrics: Sequence[Mapping[str, Estimate]]) -> list[GroupResult]:
        """Each group's counts, with the metrics that are given for it."""
        totals = self.confusion.totals
        people = totals.people.astype(int).tolist()
        weights = totals.weights.sum(1).tolist()
        found = []
        for i, group in enumerate(self.measured.grouping.groups()):
            tn, fp, fn, tp, _, selected_without_label = people[i]
            size = sum(people[i])
            counts = None
            labelled_share: float | UnsetType | None = UNSET
            if self.labelled:
                counts = ConfusionCounts(tp=tp, fp=fp, fn=fn, tn=tn)
                labelled_share = (tn + fp + fn + tp) / size if size else None
            found.append(
                GroupResult(
                    group=group,
                    n=size,
                    selected=fp + tp + selected_without_label,
                    counts=counts,
                    labelled_share=labelled_share,
                    weight=weights[i] if totals.weighted else None,
                    metrics=metrics[i],
                )
            )
        return found

    def criteria(self, reference: Mapping[str, str]) -> list[CriterionGap]:
        """Each criterion, in both readings where it matters which decision is favourable."""
        base = reference_position(self.measured.grouping, reference)
        return [
            self._criterion_gap(criterion, favorable, reference, base)
            for criterion in CRITERIA.values()
            if criterion.rates[0] in self.metrics
            for favorable in self._readings(criterion)
        ]

    def _readings(self, criterion: Criterion) -> tuple[str | None, ...]:
        if criterion.mirrored and not self.favorable and criterion.name != "demographic_parity":
            return "positive", "negative"
        return (self.favorable,)

    def _criterion_gap(
        self, criterion: Criterion, favorable: str | None, reference: Mapping[str, str], base: int | None
    ) -> CriterionGap:
        gap = self.criterion(criterion, favorable, reference)
        of_rule: dict[str, Any] = {}
        if criterion.name == "four_fifths":
            of_rule["below"] = self._below_four_fifths(gap.metric, base)
            of_rule["verdict"] = verdict(gap.ratio.low, gap.ratio.high, at_least=FOUR_FIFTHS)
            of_rule["surest"] = surest_shortfall(self.measured, self.rows[gap.metric, 1], reference)
        return CriterionGap(
            criterion=criterion.name,
            family=criterion.family,
            favorable=favorable,
            reference=None if base is None else self.measured.grouping.group(base),
            **asdict(gap),
            **of_rule,
        )

    def _below_four_fifths(self, metric: str, base: int | None) -> tuple[Group, ...]:
        """The groups that fall short of the group `base`, or else of the highest, by the prescribed arithmetic."""
        rate = self.metrics[metric]
        assert isinstance(rate, Rate)
        judged, weights, totals = self._with_weight
        if not len(judged) or (base is not None and base not in judged):
            return ()
        top = None if base is None else judged.tolist().index(base)
        is_below = below_four_fifths(weights @ rate.of.mask, totals, top)
        return tuple(self.measured.grouping.groups(judged[is_below]))

    @functools.cached_property
    def _with_weight(self) -> tuple[Ints, Floats, Floats]:
        """The known groups that have any weight, the weights of their kinds of people, and their totals."""
        totals = self.confusion.w.sum(1)
        judged = np.flatnonzero(self.measured.grouping.known & (totals > 0))
        return judged, self.confusion.w[judged], totals[judged]

    def label_notes(self, words: Mapping[str, str]) -> list[str]:
        """What missing labels do to the error rates."""
        people = self.confusion.n.sum(0)
        if not self.labelled or people @ LABELLED.mask == people.sum():
            return []

        def labelled_share(side: Cell) -> float:
            return float(people @ (side & LABELLED).mask / max(people @ side.mask, 1))

        selected = labelled_share(SELECTED)
        not_selected = labelled_share(NOT_SELECTED)
        note = (
            f"Labels are known for {selected:.0%} of people with {words['decision']} and {not_selected:.0%} of those "
            f"with {words['no_decision']}. Decision rates use everyone; error rates use people with a label"
        )
        if self.confusion.blind.any():
            return [note + ". Rates that need the outcomes that were never observed cannot be known."]
        return [
            note + ", reweighted by the share labelled in each group and decision. That is right only if, within "
            "those, the labelled are a random sample."
        ]
