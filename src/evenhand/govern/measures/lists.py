"""Measures of a recommender's lists: for its users, and for its creators."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from evenhand.data.source import Source
from evenhand.govern.coverage import Coverage, coverage_of
from evenhand.govern.measures.base import ONE_GROUP, BoundedValues, BoundKind, By, Measure, Measurement, Question, Side
from evenhand.govern.measures.panels import PanelGap, values_of
from evenhand.metrics.gaps import Measured
from evenhand.metrics.table import group_name
from evenhand.parts import Estimate
from evenhand.stats.design import Totals

if TYPE_CHECKING:
    from evenhand.ranking.tallies import CreatorTally, UserTally


class UserGap(PanelGap["UserTally"]):
    """A gap in how well a recommender serves groups of users."""

    side = Side.USERS
    projects = False

    def find(self, tally: "UserTally", by: By, metric: str, alpha: float) -> tuple[Measured, int]:
        return tally.find(metric, by, alpha)

    def estimate(self, question: Question, tally: "UserTally") -> Measurement:
        """A metric that is the same for everyone by the way that the data was made shows no gap, and is no pass."""
        from evenhand.ranking.ceilings import ceiling_reason
        from evenhand.ranking.tallies import ALWAYS_A_HIT

        reading = super().estimate(question, tally)
        attributable = self.attributable(tally, question.by) if _is_outside(question, reading) else tally
        if attributable is not tally and not _is_outside(question, super().estimate(question, attributable)):
            reason = ceiling_reason(tally, question.by)
            return Measurement(Estimate(None, reason=reason), doubts=[reason])
        metric = self.metrics[0]
        total, users = tally.total(metric).sum(), tally.measured(metric).sum()
        is_always_a_hit = tally.total("hit_rate").sum() == tally.measured("hit_rate").sum() > 0
        if metric in ("hit_rate", "recall") and is_always_a_hit and total == users:
            return replace(reading, doubts=(*reading.doubts, ALWAYS_A_HIT))
        if users and not total:
            return replace(reading, doubts=(*reading.doubts, "It is 0 for every user, so it cannot show a gap."))
        return reading

    def attributable(self, tally: "UserTally", by: By) -> "UserTally":
        from evenhand.ranking.ceilings import allowing_for_ceilings

        return allowing_for_ceilings(tally, by) if self.metrics == ("recall",) else tally

    def coverage(self, question: Question, tally: "UserTally") -> Coverage:
        """A group is as large as its users who are measured. One with none of them is still there, and undefined."""
        everyone = super().coverage(question, tally)
        measured = tally.measured(self.metrics[0])
        if not question.policy.gate.min_group_size or not measured.any():
            return everyone
        of_measured = coverage_of(question.policy, tally, question.by, Totals.counted(measured))
        return replace(everyone, judged=of_measured.judged, too_small=of_measured.too_small)

    def by_group(self, tally: "UserTally", by: By, metric: str, alpha: float = 0.05) -> BoundedValues:
        values = super().by_group(tally, by, metric, alpha)
        return replace(values, people=values.grouping.totals(tally.measured(metric)))


def _is_outside(question: Question, reading: Measurement) -> bool:
    """Whether a reading fails its limit, or its own interval lies wholly outside it."""
    from evenhand.govern.judging import judged, judged_reading

    by_point = question.policy.gate.judge == "point"
    return "fail" in (judged(question.limit, reading.estimate), judged_reading(question.limit, reading, point=by_point))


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
        least = lowest(panel, self.metrics[0], question.looks, judged)
        doubts = [ONE_GROUP] if judged.sum() < 2 else []
        basis = []
        if least.surest != least.group and (least.estimate.high or 0) < question.limit.bound.value:
            value = panel.measured.each.value[list(panel.entries).index(self.metrics[0]), least.surest]
            basis.append(f"The group most surely short is {group_name(grouping.group(least.surest))}, at {value:.3f}.")
        reading = Measurement(least.estimate, doubts=doubts, lowest=grouping.group(least.group), basis=basis)
        return reading.within(coverage)

    def by_group(self, tally: "CreatorTally", by: By, metric: str, alpha: float = 0.05) -> BoundedValues:
        """Each share rests on all the impressions, so a group that is never shown is measured all the same."""
        values = values_of(tally, *tally.find(metric, by, alpha))
        return replace(values, people=np.full(values.grouping.size, values.people.sum()))
