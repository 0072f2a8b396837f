"""Two periods, and one tally that holds them both."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from evenhand.data.cells import Factor
from evenhand.data.tally import Tally
from evenhand.errors import InputError
from evenhand.stats.bounds import Ints

BEFORE, AFTER = 0, 1
"""The places on an axis of periods."""
GROUP, REFERENCE = 0, 1
"""The places on an axis of the two groups that are compared."""

_PERIOD = "@period"


@dataclass(frozen=True)
class Period:
    """The people of one period, counted."""

    name: str
    tally: Tally
    extras: Mapping[str, Tally]
    """For each segment or feature, the same people counted with that column as their control."""
    versions: Sequence[str] = ()
    """The versions of the model that decided in it."""


def counted_alike(tallies: Sequence[Tally]) -> list[Tally]:
    """The tallies with score bins only if all have them, and likewise with the buckets of an id."""
    if not all(tally.span for tally in tallies):
        tallies = [tally.without_scores() if tally.span else tally for tally in tallies]
    if not all(tally.columns.id for tally in tallies):
        tallies = [tally.without_ids() for tally in tallies]
    return list(tallies)


def joined(before: Tally, after: Tally) -> Tally:
    """Both periods in one tally, so that they share their groups' spellings. `period_of` tells them apart.

    It has score bins if both periods do. An id has one bucket in both, so the same people may be in each.
    """
    if before.columns.keys != after.columns.keys:
        raise InputError("The two periods were counted by different attributes.")
    before, after = counted_alike([before, after])
    marked = []
    for period, counts in ((BEFORE, before), (AFTER, after)):
        same_for_all = Factor(np.zeros(len(counts.cells), dtype=np.intp), [period])
        cells = counts.cells.with_key(_PERIOD, same_for_all)
        marked.append(replace(counts, columns=after.columns, cells=cells))
    return Tally.pool(marked)


def period_of(both: Tally) -> Ints:
    """`BEFORE` or `AFTER`, for each cell of a joined tally."""
    return both.cells.keys[_PERIOD].numbers().astype(np.intp)
