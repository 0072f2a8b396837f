"""Measures of a recommender's lists: for its users, and for its creators."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from evenhand.data.source import Source
from evenhand.govern.coverage import Coverage, coverage_of
from evenhand.govern.measures.base import ONE_GROUP, BoundedValues, BoundKind, By, Measure, Measurement, Question, Side
from evenhand.govern.measures.panels import PanelGap, values_of
from evenhand.metrics.gaps import Measured
from evenhand.stats.design import Totals

if TYPE_CHECKING:
    from evenhand.ranking.tallies import CreatorTally, UserTally


class UserGap(PanelGap["UserTally"]):
    """A gap in how well a recommender serves groups of users."""

    side = Side.USERS
    projects = False

    def find(self, tally: "UserTally", by: By, metric: str, alpha: float) -> tuple[Measured, int]:
        return tally.find(metric, by, alpha)


@dataclass(frozen=True)
class ExposureFloor(Measure["CreatorTally"]):
    """The exposure of the least shown group of creators, over what that group is due."""

    bounds: tuple[BoundKind, ...] = ("min_value",)
    followed: bool = True

    side = Side.CREATORS
    anchor = 1.0
    projects = False

    def coverage(self, question: Question, tally: "CreatorTally") -> Coverage:
        """A group that is never shown counts, so sizes are items in the catalogue."""
        return coverage_of(question.policy, tally, question.by, Totals.counted(tally.members))

    def read(self, question: Question, tally: "CreatorTally", source: Source | None = None) -> Measurement:
        """Groups share the impressions, so those that are not judged stay in the tally."""
        from evenhand.ranking.tallies import lowest

        coverage = self.coverage(question, tally)
        panel = tally.panel(question.by, question.alpha)
        grouping = panel.measured.grouping
        judged = grouping.totals(coverage.judged.astype(float)) > 0
        estimate, group = lowest(panel, self.metrics[0], question.looks, judged)
        doubts = [ONE_GROUP] if judged.sum() < 2 else []
        return Measurement(estimate, doubts=doubts, lowest=grouping.group(group)).within(coverage)

    def by_group(self, tally: "CreatorTally", by: By, metric: str, alpha: float = 0.05) -> BoundedValues:
        """Each share rests on all the impressions, so a group that is never shown is measured all the same."""
        values = values_of(tally, *tally.find(metric, by, alpha))
        return replace(values, people=np.full(values.grouping.size, values.people.sum()))
