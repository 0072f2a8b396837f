"""The sizes that a limit's reading keeps, so that a page can tell later whether it may be shown."""

import functools
from collections.abc import Iterable

from evenhand.data.counts import Counts
from evenhand.data.values import fold
from evenhand.govern.contrasts import PairCheck
from evenhand.govern.coverage import distinct_people
from evenhand.govern.measures import Measurement
from evenhand.govern.withholding.sizes import GroupSize
from evenhand.metrics.table import Grouping
from evenhand.parts import Group


def sizes_of(tally: Counts, groups: Iterable[tuple[Group | None, Group | None]]) -> tuple[GroupSize, ...]:
    """The size of each of some groups, given with its stratum. Those known only as probabilities have none."""

    @functools.cache
    def counted(by: tuple[str, ...]) -> dict[tuple[str, ...], tuple[int, int | None]]:
        if not set(by) <= tally.cells.keys.keys():
            return {}
        grouping = Grouping.of(tally.cells, by)
        rows, ids = grouping.totals(tally.cells.sums["n"]), distinct_people(tally, grouping)
        return {
            _spelling(group): (int(rows[place]), None if ids is None else int(ids[place]))
            for place, group in enumerate(grouping.groups())
        }

    found = {}
    for group, stratum in groups:
        cell = {**(group or {}), **(stratum or {})}
        if group and (size := counted(tuple(cell)).get(_spelling(cell))):
            found[tuple(cell.items())] = GroupSize(group=group, stratum=stratum, n=size[0], people=size[1])
    return tuple(found.values())


def _spelling(group: Group) -> tuple[str, ...]:
    return tuple(map(fold, group.values()))


def sizes_behind(
    reading: Measurement, tally: Counts, reference: Group | None, others: Iterable[PairCheck | None] = ()
) -> tuple[GroupSize, ...]:
    """The sizes of the groups that a measure's value or its sentence is of, and of those in some other pairs."""
    groups = [reading.lowest, reference]
    if reading.gap is not None:
        groups += [reading.gap.lowest, reading.gap.highest]
    pairs = [pair for pair in others if pair is not None and pair.stratum]
    if reading.contrasts is not None:
        pairs += [reading.contrasts.widest, reading.contrasts.surest]
    in_pairs = [(group, pair.stratum) for pair in pairs for group in (pair.group, pair.against)]
    return sizes_of(tally, [*((group, None) for group in groups), *in_pairs])
