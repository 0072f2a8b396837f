"""Adding columns from a second table, matched on a key, without losing or repeating a row."""

import re
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from evenhand.data.cells import Factor
from evenhand.data.files import SPACE, FileSource, SqlSource
from evenhand.data.memory import MemorySource
from evenhand.data.source import Source
from evenhand.data.values import fold, text_of
from evenhand.errors import InputError, plural
from evenhand.result import Json

T = TypeVar("T")
_WHOLE = r"^(\d+)\.0$"
"""An id that passed through a column of floats."""


def joined(main: Source, other: Source, on: str, wanted: Sequence[str]) -> Source:
    """Every row of `main`, with the columns of `other` where the key matches and missing where not."""
    ours = {fold(name) for name in main.columns}
    for name in wanted:
        if fold(name) != fold(on) and fold(name) in ours and fold(name) in map(fold, other.columns):
            raise InputError(f'Column "{name}" is in both {main.name} and {other.name}. Rename it in one.')
    added = [name for name in other.columns if name and fold(name) not in ours]
    if isinstance(main, FileSource) and isinstance(other, FileSource):
        return _JoinedFiles(main, other, on, added)
    if not isinstance(main, FileSource | MemorySource):
        raise InputError("join= would pull a lazy table out of its engine. Join the tables in that engine.")
    return _joined_in_memory(main, other, on, added)


def _duplicate(other: Source, on: str, key: str, times: int) -> InputError:
    return InputError(
        f'The key "{on}" has duplicates in {other.name}: "{key}" is there {times:,} times, so that person '
        "would be counted more than once. Keep one row for each key."
    )


def _unmatched(main: Source, other: Source, on: str, rows: int, matched: int) -> list[str]:
    if rows and not matched:
        raise InputError(f'No "{on}" in {main.name} matches one in {other.name}. Check that both write it alike.')
    return [
        *main.notes,
        *other.notes,
        f'Joined {other.name} on "{on}": {matched:,} of {plural(rows, "row")} matched, and the '
        f"{rows - matched:,} unmatched have missing values in its columns.",
    ]


class _JoinedFiles(SqlSource):
    def __init__(self, main: FileSource, other: FileSource, on: str, added: Sequence[str]) -> None:
        super().__init__()
        Source.__init__(self, [*main.columns, *added])
        self._main, self._other, self._on = main, other, on
        self.name = f"{main.name} or {other.name}"
        main.counts = other.counts = self.counts
        main.skip_blank_rows()
        key = _key("r0")

        def fetch(query: Callable[[], str]) -> list[Any]:
            return self.run(lambda: self.connection.sql(query()).fetchall())

        repeats = f"SELECT {key} AS k, count(*) AS n FROM ({{}}) GROUP BY k HAVING n > 1 AND k IS NOT NULL"
        if repeated := fetch(lambda: repeats.format(other.sql([on], [])) + " ORDER BY k LIMIT 1"):
            raise _duplicate(other, on, *repeated[0])
        counts = fetch(lambda: f"SELECT count(*), count(b.r0) FROM {self._tables([], [], [], [])}")
        self.notes += _unmatched(main, other, on, *counts[0])

    def _side(self, column: str) -> FileSource:
        return self._main if self.position(column) < len(self._main.columns) else self._other

    def _tables(self, raw_a: list[str], numbers_a: list[str], raw_b: list[str], numbers_b: list[str]) -> str:
        return (
            f"({self._main.sql([self._on, *raw_a], numbers_a)}) AS a LEFT JOIN "
            f"({self._other.sql([self._on, *raw_b], numbers_b)}) AS b ON {_key('a.r0')} = {_key('b.r0')}"
        )

    def sql(self, raw: Sequence[str], numbers: Sequence[str]) -> str:
        asked: dict[str, list[str]] = {"a.r": [], "a.n": [], "b.r": [], "b.n": []}
        picked = []
        for kind, names in (("r", raw), ("n", numbers)):
            for i, name in enumerate(names):
                place = f"{'a' if self._side(name) is self._main else 'b'}.{kind}"
                picked.append(f"{place}{len(asked[place]) + (kind == 'r')} AS {kind}{i}")
                asked[place].append(name)
        return f"SELECT {', '.join(picked)} FROM {self._tables(*asked.values())}"

    def fetch(self, factors: Sequence[str] = (), numbers: Sequence[str] = ()) -> Any:
        # A SQL join does not keep the order of rows, which row-level checks report by.
        added = self.columns[len(self._main.columns) :]
        return _joined_in_memory(self._main, self._other, self._on, added).fetch(factors, numbers)

    def run(self, query: Callable[[], T]) -> T:
        try:
            return self._main.run(query)
        except InputError as first:
            if first.__cause__ is None:
                raise
            return self._other.run(query)

    def dtype(self, column: str) -> str:
        return self._side(column).dtype(column)

    def malformed(self, column: str) -> InputError:
        return self._side(column).malformed(column)

    def locate(self, column: str, test: Callable[[str], bool]) -> str:
        return self._side(column).locate(column, test)

    def describe(self) -> Json:
        return {"files": self._main.describe()["files"] + self._other.describe()["files"]}


def _key(column: str) -> str:
    return f"nullif(regexp_replace(trim({column}::VARCHAR, {SPACE}), '{_WHOLE}', '\\1'), '')"


def _joined_in_memory(main: Source, other: Source, on: str, added: Sequence[str]) -> MemorySource:
    ours, theirs = (_keys(source, on) for source in (main, other))
    for key, times in zip(theirs.levels, theirs.totals(), strict=True):
        if key is not None and times > 1:
            raise _duplicate(other, on, key, int(times))
    row_of = {key: row for row, key in enumerate(theirs.tolist()) if key is not None}
    rows = np.array([row_of.get(key, -1) for key in ours.levels], dtype=np.intp)[ours.codes]
    columns = [*main.columns, *added]
    fetched: dict[int, Any] = {}

    def column_at(position: int) -> Any:
        name = columns[position]
        if position not in fetched:
            if position >= len(main.columns):
                codes, levels = other.fetch([name])[0][name]
                fetched[position] = Factor(np.append(codes, len(levels))[rows], [*levels, None])
            else:
                fetched[position] = main.column(name) if isinstance(main, MemorySource) else main.fetch([name])[0][name]
        return fetched[position]

    source = MemorySource(columns, column_at, len(rows))
    source.notes += _unmatched(main, other, on, len(rows), int((rows >= 0).sum()))
    return source


def _keys(source: Source, on: str) -> Factor:
    key = source.fetch([on])[0][on]
    return key.recode([re.sub(_WHOLE, r"\1", text_of(level) or "") or None for level in key.levels])
