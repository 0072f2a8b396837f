"""All that is measured for the groups that some attributes form."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Protocol

from msgspec import UNSET, UnsetType

from evenhand.assess.auditing.breakdown import Breakdown
from evenhand.assess.auditing.panel import Panel
from evenhand.assess.auditing.tasks import task_of
from evenhand.data.cells import Cells
from evenhand.data.tally import Tally
from evenhand.errors import InputError, closest
from evenhand.metrics.estimates import GroupEstimates
from evenhand.metrics.gaps import Measured
from evenhand.metrics.results import Definition, Gap, GroupResult, ReferenceGap
from evenhand.metrics.table import Grouping
from evenhand.stats.bounds import Floats

if TYPE_CHECKING:
    from evenhand.assess.auditing.scores import Scores

By = tuple[str, ...]

MAX_GROUPS_WITH_IDS = 5000
"""Each rate of each group keeps a number for every bucket of ids, which comes to about 2 GB for this many."""


def check_group_count(tally: Tally, comparisons: Sequence[By]) -> None:
    """Refuse comparisons whose intervals would not fit in memory."""
    if not tally.totals.clusters:
        return
    groups = sum(Grouping.of(tally.cells, by).size for by in comparisons)
    if groups > MAX_GROUPS_WITH_IDS:
        raise InputError(
            f"There are {groups:,} groups and intersections. With an id the limit is {MAX_GROUPS_WITH_IDS:,}, to bound "
            f"the memory that intervals take. Name fewer group columns at a time, or merge their rare values."
        )


class HasCells(Protocol):
    """Any tally: its cells have the sum `n`."""

    @property
    def cells(self) -> Cells: ...


@dataclass(frozen=True)
class Measurements:
    """The metrics of the groups in one comparison: the rates of yes-or-no decisions, and panels of others."""

    grouping: Grouping
    breakdown: Breakdown | None = None
    scores: "Scores | None" = None
    panels: tuple[Panel, ...] = ()
    labelled: Floats | None = None
    """(groups,) the people with a label, for amounts and classes. A breakdown counts its own."""

    @classmethod
    def of(cls, tally: Tally, by: By, favorable: str | None, alpha: float) -> "Measurements":
        """Measure whatever the tally allows."""
        check_group_count(tally, [by])
        columns = tally.columns
        grouping = Grouping.of(tally.cells, by)
        task = task_of(columns)
        if task.panel is not None:
            labelled = None if columns.label is None else grouping.totals(tally.cells.sums["n"] * tally.has_label())
            return cls(grouping, panels=(task.panel(tally, grouping, alpha),), labelled=labelled)
        breakdown = Breakdown.of(tally, grouping, favorable, alpha) if columns.decided else None
        if tally.span and (len(by) <= 1 or by == columns.plain_groups or not columns.decided):
            from evenhand.assess.auditing.scores import MAX_GROUPS, Scores

            if grouping.size <= MAX_GROUPS:
                scores = Scores.of(tally, grouping, alpha, favorable)
                return cls(grouping, breakdown, scores, (scores.panel,))
        return cls(grouping, breakdown)

    @classmethod
    def of_panels(cls, *panels: Panel) -> "Measurements":
        """Panels that were measured on the same groups."""
        return cls(panels[0].measured.grouping, panels=panels)

    def with_panels(self, panels: Sequence[Panel]) -> "Measurements":
        """These measurements, and some more of the same groups that were made on labelled people."""
        if self.breakdown and self.breakdown.labelled:
            panels = [panel.withheld(self.breakdown.confusion.selective) for panel in panels]
        return replace(self, panels=(*self.panels, *panels))

    def tables(self) -> Iterator[tuple[Measured, int]]:
        """Each table of metrics, and how many of its rows are metrics of their own."""
        if self.breakdown:
            yield self.breakdown.measured, len(self.breakdown.metrics)
        for panel in self.panels:
            yield panel.measured, len(panel.entries)

    def find(self, metric: str) -> tuple[Measured, int]:
        """The table and the row of a metric."""
        found = {name: (table, row) for table, rows in self.tables() for row, name in enumerate(table.names[:rows])}
        if metric not in found:
            raise InputError(f'This audit has no "{metric}". {closest(metric, found)}')
        return found[metric]

    def definitions(self, words: Mapping[str, str] | None = None) -> dict[str, Definition]:
        """What each metric means. The rates of decisions need `words`, the `phrases` of the columns."""
        found = self.breakdown.definitions(words or {}) if self.breakdown else {}
        for panel in self.panels:
            found |= panel.definitions()
        return found

    def groups(self, tally: HasCells) -> list[GroupResult]:
        """Each group's size and metrics, or nothing if no metric was measured."""
        tables = [table.table(rows) for table, rows in self.tables()]
        if not tables:
            return []
        metrics = [GroupEstimates(tables, group) for group in range(self.grouping.size)]
        if self.breakdown:
            return self.breakdown.groups(metrics)
        sizes = self.grouping.totals(tally.cells.sums["n"]).astype(int).tolist()
        return [
            GroupResult(group=group, n=sizes[i], labelled_share=self._labelled_share(i, sizes[i]), metrics=metrics[i])
            for i, group in enumerate(self.grouping.groups())
        ]

    def _labelled_share(self, group: int, size: int) -> float | UnsetType | None:
        if self.labelled is None:
            return UNSET
        return float(self.labelled[group]) / size if size else None

    def gaps(self) -> list[Gap]:
        """The gap in each metric."""
        return [table.gap(row) for table, rows in self.tables() for row in range(rows)]

    def versus(self, reference: Mapping[str, str]) -> list[ReferenceGap]:
        """Each group against the reference, on each metric."""
        return [gap for table, rows in self.tables() for gap in table.versus(reference, rows)]
