"""The first question: did a group's ratio to the reference move by more than noise?"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from evenhand.assess.change.periods import AFTER, BEFORE, period_of
from evenhand.data.columns import Columns
from evenhand.data.tally import Tally
from evenhand.data.values import fold
from evenhand.metrics.catalogue import EVERYONE, Cell, Rate
from evenhand.metrics.gaps import estimate
from evenhand.metrics.table import Confusion, Grouping, group_name, kinds
from evenhand.parts import Estimate, Group
from evenhand.stats.bounds import Bounds

MOST_PAIRS = 20
"""The groups of one comparison whose changes are explained."""


@dataclass(frozen=True)
class PeriodTables:
    """The confusion tables of the groups that some attributes form, in each period."""

    columns: Columns
    grouping: Grouping
    before: Confusion
    after: Confusion

    @classmethod
    def of(cls, both: Tally, by: Sequence[str]) -> "PeriodTables":
        """Tabulate a joined tally by the attributes `by`."""
        grouping = Grouping.of(both.cells, by)
        kind = kinds(both.cells)

        def table(period: int) -> Confusion:
            people = both.totals.where(period_of(both) == period)
            return Confusion(grouping.tabulate(people, kind, len(Cell)))

        return cls(both.columns, grouping, table(BEFORE), table(AFTER))

    def sizes(self, group: int) -> tuple[int, int]:
        """One group's people, before and after."""
        return int(self.before.totals.people[group].sum()), int(self.after.totals.people[group].sum())

    def period_without(self, group: int) -> str | None:
        """Which period has none of a group's people, "earlier" or "later", if either."""
        before, after = self.sizes(group)
        if not before:
            return "earlier"
        return None if after else "later"


@dataclass(frozen=True)
class RatioChange:
    """The ratio of one group's rate to the reference's, in both periods."""

    group: int
    """Its place in the grouping."""
    reference: int
    before: Estimate
    after: Estimate
    change: Estimate
    beyond_noise: bool
    rates: tuple[Estimate, Estimate]
    """The group's, before and after."""
    rates_reference: tuple[Estimate, Estimate]


def ratio_changes(
    tables: PeriodTables,
    rate: Rate,
    chosen_reference: Mapping[str, str],
    only: Group | None,
    alpha: float,
    attributes: int,
) -> list[RatioChange]:
    """The change for each group, or for the group `only`, surest first.

    Intervals are MOVER's, at level `1 - alpha`. A change is beyond noise if its interval still leaves out zero
    once `alpha` is shared among the groups and the number of `attributes` that are examined (Bonferroni).
    """
    tail = alpha / 2
    rate_before = _rates(tables.before, rate, tail)
    rate_after = _rates(tables.after, rate, tail)
    usable = tables.grouping.known & ~np.isnan(rate_before.value) & ~np.isnan(rate_after.value)
    if usable.sum() < 2:
        return []

    # The reference is picked on both periods together, which says next to nothing of the change between them.
    overall = _rates(Confusion(tables.before.totals + tables.after.totals), rate, tail)
    # Adding one puts even a rate of zero ahead of the groups that cannot be used.
    preference = np.where(usable, overall.low + 1, 0)
    reference = tables.grouping.reference(chosen_reference, preference)
    groups = tables.grouping.groups()
    others = [group for group in np.flatnonzero(usable).tolist() if group != reference]
    if only:
        others = [group for group in others if _folded(groups[group]) == _folded(only)]

    strict_tail = tail / max(len(others), 1) / attributes
    strict_before = _rates(tables.before, rate, strict_tail)
    strict_after = _rates(tables.after, rate, strict_tail)
    with np.errstate(invalid="ignore"):
        ratio_before = rate_before / rate_before[reference]
        ratio_after = rate_after / rate_after[reference]
        change = ratio_after - ratio_before
        strict_change = strict_after / strict_after[reference] - strict_before / strict_before[reference]
    # How far the strict interval stays from zero. It is negative if the interval holds zero.
    clearance = np.nan_to_num(np.fmax(strict_change.low, -strict_change.high), nan=-np.inf)
    others.sort(key=lambda group: -clearance[group])

    reason = _why_undefined(tables, rate, reference, rate_before, rate_after)
    return [
        RatioChange(
            group=group,
            reference=reference,
            before=estimate(ratio_before[group], reason),
            after=estimate(ratio_after[group], reason),
            change=estimate(change[group], reason),
            beyond_noise=bool(clearance[group] > 0),
            rates=(estimate(rate_before[group]), estimate(rate_after[group])),
            rates_reference=(estimate(rate_before[reference], reason), estimate(rate_after[reference], reason)),
        )
        for group in others[:MOST_PAIRS]
    ]


def _rates(table: Confusion, rate: Rate, tail: float) -> Bounds:
    """One rate for each group, with shape (groups,)."""
    return table.bounds([rate], tail)[0]


def _folded(group: Group) -> list[str | None]:
    return [fold(value) for value in group.values()]


def _why_undefined(tables: PeriodTables, rate: Rate, reference: int, before: Bounds, after: Bounds) -> str:
    name = group_name(tables.grouping.group(reference))
    if period := tables.period_without(reference):
        return f"{name} has nobody in the {period} period."
    if np.isnan(before.value[reference]) or np.isnan(after.value[reference]):
        return f"The rate is undefined for {name} in one period."
    if rate.among == EVERYONE:
        return f"Nobody in {name} got that decision in one period."
    return f"The rate is zero for {name} in one period."
