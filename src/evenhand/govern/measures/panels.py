"""Measures that are means or curves: of scores, and of a regression's errors."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from evenhand.data.counts import Counts
from evenhand.data.tally import Tally
from evenhand.govern.measures.base import (
    GAP_BOUNDS,
    BoundedValues,
    BoundKind,
    By,
    Measure,
    Measurement,
    Need,
    Question,
    T,
    grouped_by,
)
from evenhand.govern.measures.gaps import held_to_limit, no_reference, reference_in
from evenhand.metrics.catalogue import title_of
from evenhand.metrics.gaps import Measured
from evenhand.metrics.table import Grouping
from evenhand.stats.bounds import Bounds, Floats


def audited(tally: Tally, by: By, metric: str, alpha: float) -> tuple[Measured, int]:
    """The table in which an audit would show a metric, and its row there."""
    from evenhand.assess.auditing.measurements import Measurements

    return Measurements.of(grouped_by(tally, by), by, None, alpha).find(metric)


def values_of(tally: Counts, table: Measured, row: int) -> BoundedValues:
    """One row of a table that was measured on a tally."""
    return BoundedValues(table.grouping, table.each[row], table.grouping.tabulate(tally.totals).people)


@dataclass(frozen=True)
class PanelGap(Measure[T]):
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

    def find(self, tally: T, by: By, metric: str, alpha: float) -> tuple[Measured, int]:
        """The table that holds a metric, and its row there."""
        raise NotImplementedError

    def estimate(self, question: Question, tally: T) -> Measurement:
        table, row = self.find(tally, question.by, self.metrics[0], question.alpha)
        return held_to_limit(question, tally, table, [row])

    def by_group(self, tally: T, by: By, metric: str, alpha: float = 0.05) -> BoundedValues:
        return values_of(tally, *self.find(tally, by, metric, alpha))


class ScoreGap(PanelGap[Tally]):
    """A gap in a metric of scores, such as the AUC."""

    needs_bins = True

    def can_read(self, tally: Tally) -> bool:
        return tally.span is not None

    def find(self, tally: Tally, by: By, metric: str, alpha: float) -> tuple[Measured, int]:
        return audited(tally, by, metric, alpha)


class StandardizedGap(Measure[Tally]):
    """Each group's mean score less the reference's, in standard deviations within the two (Cohen's d)."""

    needs_bins = True
    needs_reference = True
    unit = "standard deviations"

    def can_read(self, tally: Tally) -> bool:
        return tally.span is not None

    def estimate(self, question: Question, tally: Tally) -> Measurement:
        from evenhand.assess.auditing.scores import Scores

        grouping = Grouping.of(tally.cells, question.by)
        wanted = question.reference or {}
        reference = reference_in(grouping, wanted)
        if reference is None:
            return no_reference(wanted)
        scores = Scores.of(tally, grouping, question.alpha)
        spelled = {name: str(value) for name, value in grouping.group(reference).items()}
        is_reference = np.arange(grouping.size) == reference

        def from_reference(tail: float | Floats) -> Bounds:
            """The differences already hold the reference's error, so it stands at exactly zero."""
            _, differences = scores.standardized_differences(spelled, float(tail))
            return differences.map(lambda values: np.where(is_reference, 0.0, values))[None]

        reason = "Its scores and the reference's do not vary."
        table = Measured.of(grouping, self.metrics, from_reference, question.alpha, lambda *_: reason)
        return held_to_limit(question, tally, table, [0])


class RegressionGap(PanelGap[Tally]):
    """A gap in a regression's predictions or errors."""

    @property
    def must_vary(self) -> tuple[Need, ...]:
        return ()  # Its tally says only whether each person has a label.

    def find(self, tally: Tally, by: By, metric: str, alpha: float) -> tuple[Measured, int]:
        return audited(tally, by, metric, alpha)
