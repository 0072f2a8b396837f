"""Measures that are means or curves: of scores, of a regression's errors, and of a recommender's lists."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from evenhand.data.source import Source
from evenhand.data.tally import Tally
from evenhand.govern.coverage import Coverage, coverage_of
from evenhand.govern.measures.base import (
    GAP_BOUNDS,
    ONE_GROUP,
    BoundedValues,
    BoundKind,
    By,
    Measure,
    Need,
    Question,
    Reading,
    Side,
    grouped_by,
    worst_gap,
)
from evenhand.metrics.catalogue import title_of
from evenhand.stats.design import Totals


def audited_values(tally: Tally, by: By, metric: str, alpha: float) -> BoundedValues:
    """Each group's value of any metric that an audit of the tally would show."""
    from evenhand.assess.auditing.audit import Comparison

    table, row = Comparison.of(grouped_by(tally, by), by, None, alpha).find(metric)
    return BoundedValues(table.grouping, table.each[row], table.grouping.tabulate(tally.totals).people)


@dataclass(frozen=True)
class PanelGap(Measure):
    """The widest gap between any two groups, in one metric of an audit's panel."""

    followed: bool = True

    @classmethod
    def of(
        cls,
        metric: str,
        needs: tuple[Need, ...],
        *,
        bounds: tuple[BoundKind, ...] = GAP_BOUNDS,
        share: bool = False,
        followed: bool = True,
    ) -> Self:
        """The measure that takes its title from its metric."""
        return cls(title_of(metric), needs, (metric,), bounds=bounds, share=share, followed=followed)

    def estimate(self, question: Question, tally: Tally) -> Reading:
        from evenhand.assess.auditing.audit import Comparison

        table, row = Comparison.of(tally, question.by, question.favorable, question.alpha).find(self.metrics[0])
        return worst_gap(question.limit.bound, [table.stricter(question.looks).gap(row)])

    def by_group(self, tally: Tally, by: By, metric: str, alpha: float = 0.05) -> BoundedValues:
        return audited_values(tally, by, metric, alpha)


class ScoreGap(PanelGap):
    """A gap in a metric of scores, such as the AUC."""

    needs_bins = True


class RegressionGap(PanelGap):
    """A gap in a regression's predictions or errors."""

    @property
    def must_vary(self) -> tuple[Need, ...]:
        return ()  # Its tally says only whether each person has a label.


class UserGap(PanelGap):
    """A gap in how well a recommender serves groups of users."""

    side = Side.USERS
    projects = False


@dataclass(frozen=True)
class LowestExposure(Measure):
    """The exposure of the least shown group of creators, over what that group is due."""

    bounds: tuple[BoundKind, ...] = ("min_value",)
    followed: bool = True

    side = Side.CREATORS
    anchor = 1.0
    projects = False

    def coverage(self, question: Question, tally: Tally) -> Coverage:
        """A group that is never shown counts, so sizes are items in the catalogue."""
        return coverage_of(question.policy, tally.cells, question.by, Totals.counted(tally.cells.sums["items"]))

    def read(self, question: Question, tally: Tally, source: Source | None = None) -> Reading:
        """Groups share the impressions, so those that are not judged stay in the tally."""
        from evenhand.assess.auditing.audit import Comparison
        from evenhand.assess.auditing.lists import lowest

        coverage = self.coverage(question, tally)
        comparison = Comparison.of(tally, question.by, None, question.alpha)
        judged = comparison.grouping.totals(coverage.judged.astype(float)) > 0
        estimate, group = lowest(comparison.panels[0], self.metrics[0], question.looks, judged)
        doubts = [ONE_GROUP] if judged.sum() < 2 else []
        return Reading(estimate, doubts=doubts, lowest=comparison.grouping.group(group)).within(coverage)

    def by_group(self, tally: Tally, by: By, metric: str, alpha: float = 0.05) -> BoundedValues:
        """Each share rests on all the impressions, so a group that is never shown is measured all the same."""
        values = audited_values(tally, by, metric, alpha)
        return replace(values, people=np.full(values.grouping.size, values.people.sum()))
