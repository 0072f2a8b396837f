"""A history that `where` and `exclude` cut down to one row for each person. Its other rows are not people left out."""

import functools
from typing import Any

import numpy as np

from evenhand.data.cells import Factor, distinct
from evenhand.data.columns import Columns
from evenhand.data.memory import MemorySource
from evenhand.data.repeats import Repeats, id_key, requisitions_among
from evenhand.data.selection import Selection
from evenhand.data.source import Source
from evenhand.data.table import open_table
from evenhand.data.tag_option import Listed
from evenhand.errors import listing, plural
from evenhand.stats.bounds import Ints


class CutDown:
    """The rows that a selection keeps and leaves out, by the application that each belongs to."""

    def __init__(self, selection: Selection, repeats: Repeats) -> None:
        self._everyone = selection.everyone
        jobs = requisitions_among(self._everyone.columns)[:1]
        self._by = [*repeats.by, *jobs]
        self._application = self._number_the_applications(repeats, jobs)
        self._conditions_met = np.zeros(len(self._application), dtype=np.intp)
        """For each row, how many of the conditions it meets before one leaves it out."""
        for count in range(1, len(selection.conditions) + 1):
            self._conditions_met[Selection(self._everyone, selection.conditions[:count]).positions] = count
        self._is_kept = self._conditions_met == len(selection.conditions)

    def _number_the_applications(self, repeats: Repeats, jobs: list[str]) -> Ints:
        person = repeats.people + np.arange(len(repeats.known))  # A row with no id is a person of its own.
        person[repeats.known] = repeats.person
        keys = [Factor(person, range(repeats.people + len(person)))]
        keys += [id_key(self._everyone.fetch([job])[0][job], placeholders=False)[0] for job in jobs]
        return distinct(keys, len(person))[0]

    @property
    def is_plainly_a_history(self) -> bool:
        """Whether most rows that are kept have another of the same application that is not."""
        has_another = np.isin(self._application[self._is_kept], self._application[~self._is_kept])
        return bool(2 * has_another.sum() > len(has_another))

    def counted_once(self, columns: Columns) -> tuple[Source, list[str]]:
        """A table of the rows that are kept, and one for each application that has none; and a line that says so."""
        # The row that meets the most conditions shows which of them leaves its application out.
        in_order = np.lexsort([self._conditions_met, self._application])
        is_counted = self._is_kept.copy()
        nearest = in_order[np.cumsum(np.bincount(self._application)) - 1]
        is_counted[nearest] = True
        table = open_table(_SomeRows(self._everyone, columns, np.flatnonzero(is_counted)), columns)
        passed_over = int(np.count_nonzero(~is_counted))
        if not passed_over:
            return table, []
        return table, [
            f"Rows with the same {listing(self._by)} are one application, which counts as left out only if none of "
            f"its rows is kept, and then once. That passes over {plural(passed_over, 'row')}."
        ]


def column_in_memory(source: Source, columns: Columns, name: str) -> Any:
    """A whole column in the form that its role needs: numbers, or else a factor."""
    if name not in (columns.score, columns.count, *columns.bins, *columns.probabilities):
        return source.fetch([Listed(name) if name in columns.tags else name])[0][name]
    numbers = source.fetch([], [name])[1][name]
    return numbers.astype(np.float32) if source.dtype(name) == "float32" else numbers


class _SomeRows(MemorySource):
    """Some rows of a table, whose columns are each fetched when asked for."""

    def __init__(self, below: Source, columns: Columns, positions: Ints) -> None:
        self._below, self._options, self._positions = below, columns, positions
        super().__init__(below.columns, functools.cache(self._fetched), len(positions))
        self.read_like(below)

    def _fetched(self, position: int) -> Any:
        whole = column_in_memory(self._below, self._options, self._options.spelled(self.columns[position]))
        if isinstance(whole, Factor):
            return Factor(whole.codes[self._positions], whole.levels)
        return whole[self._positions]
