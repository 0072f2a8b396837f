"""A history of statuses, or several exports of one pipeline, as the latest row of each application."""

import functools
from typing import Any

import numpy as np

from evenhand.data.cells import Factor, distinct
from evenhand.data.columns import Columns
from evenhand.data.features import plainly_numeric
from evenhand.data.memory import MemorySource
from evenhand.data.repeats import id_key
from evenhand.data.row_order import UNDECIDED, order_of
from evenhand.data.selection import taken
from evenhand.data.source import Cut, Source
from evenhand.data.tag_option import Listed
from evenhand.data.values import fold
from evenhand.errors import InputError, listing, plural, quoted
from evenhand.stats.bounds import Ints


class LatestRows(MemorySource):
    """The rows that `latest_of` and `latest_by` keep, before `missing`, `where` and `exclude`."""

    def __init__(self, below: Source, columns: Columns) -> None:
        self._below = below
        self._options = columns
        reading = columns.reading
        application = _applications(below, columns)
        order = order_of(below, columns, application)
        in_order = np.lexsort([order, application])
        latest = in_order[np.cumsum(np.bincount(application)) - 1]
        self._positions = np.sort(latest)
        self._chosen = latest[application]
        """For each row that was read, the one that is kept of its application."""
        is_as_late = (order == order[self._chosen]) & (order != UNDECIDED)
        self._tied = np.flatnonzero(is_as_late & (self._chosen != np.arange(len(order))))
        super().__init__(below.columns, functools.cache(self._column), len(latest))
        self.read_like(below)
        self.cut = Cut(below, self._positions)
        by = f'"{reading.latest_by}"' if reading.latest_by else "the order of the files and their rows"
        self.notes.append(
            f"Only the latest row of each {listing(reading.latest_of)} counts, by {by}: "
            f"{plural(len(application), 'row')} became {self.rows:,}."
        )

    def _column(self, position: int) -> Any:
        below = self._below
        name = self._options.spelled(below.columns[position])
        if len(self._tied):
            self._refuse_ties(name)
        if isinstance(below, MemorySource):
            return taken(below.column(name), self._positions)
        written = self._written(name)
        if below.dtype(name) == "float32" or self._has_decimal_commas(name, written):
            numbers = below.fetch([], [name])[1][name][self._positions]
            return numbers.astype(np.float32) if below.dtype(name) == "float32" else numbers
        return taken(written, self._positions)

    def _written(self, name: str) -> Factor:
        return self._below.fetch([Listed(name) if name in self._options.tags else name])[0][name]

    def _has_decimal_commas(self, name: str, written: Factor) -> bool:
        """Only the table's own engine reads those."""
        if self._options.reading.decimal != "," or not any("," in str(level) for level in written.levels):
            return False
        return bool(plainly_numeric(self._below, [name]))

    def _refuse_ties(self, name: str) -> None:
        """Rows that are equally late must say the same. Two words for the positive decision do."""
        positive = set(map(fold, self._options.positive.get(name, ())))
        written = self._written(name)
        meanings = written.recode([True if fold(level) in positive else fold(level) for level in written.levels]).codes
        chosen = self._chosen[self._tied]
        clashing = len(np.unique(chosen[meanings[self._tied] != meanings[chosen]]))
        if not clashing:
            return
        reading = self._options.reading
        raise InputError(
            f'For {plural(clashing, "application")}, rows with the same {quoted(reading.latest_of)} and the latest "'
            f'{reading.latest_by}" disagree on "{name}". If they are different people, such as co-applicants, add the '
            "column that tells them apart with another --latest-of. Otherwise give --latest-by a column with the "
            "time of day, or put the rows in order, oldest first, and leave it out."
        )


def _applications(source: Source, columns: Columns) -> Ints:
    """A code from 0 for each row. One with no id is an application of its own."""
    names = columns.reading.latest_of
    written = source.fetch(names)[0]
    ids = [id_key(written[name], placeholders=columns.has_placeholders(name)) for name in names]
    has_no_id = ids[0][1]
    alone = Factor(np.where(has_no_id, np.cumsum(has_no_id), 0), range(int(has_no_id.sum()) + 1))
    return distinct([*(key for key, _ in ids), alone], len(has_no_id))[0]
