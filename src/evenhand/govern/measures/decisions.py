"""Measures of yes-or-no decisions."""

from dataclasses import dataclass, replace

from evenhand.data.source import Source
from evenhand.data.tally import Tally
from evenhand.govern.coverage import Coverage
from evenhand.govern.measures.base import (
    ONE_GROUP,
    BoundedValues,
    BoundKind,
    By,
    CountedRate,
    Measure,
    Measurement,
    Question,
)
from evenhand.govern.measures.gaps import held_to_limit
from evenhand.govern.measures.inferred import inferred_coverage, inferred_gap
from evenhand.govern.measures.panels import audited, values_of
from evenhand.metrics.catalogue import Metric, Rate, metric_named
from evenhand.metrics.gaps import Measured
from evenhand.metrics.table import Confusion, Grouping, phrases
from evenhand.stats.design import share_of


@dataclass(frozen=True)
class RateGap(Measure[Tally]):
    """The widest gap between any two groups, in any of some rates of the confusion table."""

    share: bool = True
    followed: bool = True

    has_incumbent = True
    reweights = True
    takes_probabilities = True

    def coverage(self, question: Question, tally: Tally) -> Coverage:
        if tally.columns.probabilities:
            return inferred_coverage(question, tally)
        return super().coverage(question, tally)

    def read(self, question: Question, tally: Tally, source: Source | None = None) -> Measurement:
        if tally.columns.probabilities:
            return inferred_gap(question, tally, self.rates(question.favorable))
        return super().read(question, tally, source)

    def estimate(self, question: Question, tally: Tally) -> Measurement:
        names = self.rates(question.favorable)
        metrics = [metric_named(name) for name in names]
        grouping = Grouping.of(tally.cells, question.by)
        confusion = Confusion.of(tally, grouping)
        words = phrases(tally.columns)
        table = Measured.of(
            grouping,
            names,
            bounds=lambda tail: confusion.bounds(metrics, tail),
            alpha=question.alpha,
            reason=lambda row, group: confusion.reason(metrics[row], group, words),
        )
        fewest = min(_fewest_people(confusion, metric) for metric in metrics)
        return held_to_limit(question, tally, table, range(len(names)), fewest=fewest)

    def by_group(self, tally: Tally, by: By, metric: str, alpha: float = 0.05) -> CountedRate | BoundedValues:
        rate = metric_named(metric)
        if not isinstance(rate, Rate):  # A blend of rates, such as balanced accuracy.
            return values_of(tally, *audited(tally, by, metric, alpha))
        grouping = Grouping.of(tally.cells, by)
        confusion = Confusion.of(tally, grouping)
        hits = confusion.totals.map(lambda kinds: kinds @ rate.of.mask)
        misses = confusion.totals.map(lambda kinds: kinds @ (rate.among.mask - rate.of.mask))
        return CountedRate(grouping, confusion.values([rate])[0], hits, misses)


def _fewest_people(confusion: Confusion, metric: Metric) -> float:
    """The smallest denominator of a metric in any group. A reweighted rate has none, so it counts as resting on few."""
    if confusion.is_reweighted(metric).any():
        return 0
    return min(float((confusion.n @ part.among.mask).min()) for part in metric.parts)


class StratifiedGap(Measure[Tally]):
    """The widest gap in the favourable rate within any stratum of the controls."""

    def estimate(self, question: Question, tally: Tally) -> Measurement:
        from evenhand.assess.auditing.strata import tables_by_stratum

        grouping = Grouping.of(tally.cells, question.by)
        strata = Grouping.of(tally.cells, tally.columns.control)
        people = tables_by_stratum(tally, grouping, strata, question.favorable)
        table = Measured.of(
            grouping,
            ["favorable_rate"] * strata.size,
            bounds=lambda tail: share_of(people[..., 0], people[..., 1], tail),
            alpha=question.alpha,
            reason=lambda *_: "The group has nobody in this stratum.",
        )
        reading = held_to_limit(question, tally, table, range(strata.size), strata=strata.groups())
        incomplete = int((people.people.sum(2) == 0).any(1).sum())
        if incomplete:
            return replace(reading, doubts=[f"A group is absent from {incomplete:,} of the strata.", *reading.doubts])
        return reading


@dataclass(frozen=True)
class InequalityIndex(Measure[Tally]):
    """One number for all the groups, such as the Theil index."""

    bounds: tuple[BoundKind, ...] = ("max_value",)

    def estimate(self, question: Question, tally: Tally) -> Measurement:
        from evenhand.assess.auditing.breakdown import Breakdown
        from evenhand.assess.auditing.indices import indices_of

        grouping = Grouping.of(tally.cells, question.by)
        breakdown = Breakdown.of(tally, grouping, question.favorable, question.alpha)
        tail = question.projected(question.alpha / question.looks / 2)
        (indices,) = indices_of([breakdown], {}, 2 * tail)
        estimate = indices.estimate(question.limit.criterion)
        return Measurement(estimate, doubts=[ONE_GROUP] if grouping.size < 2 else [])
