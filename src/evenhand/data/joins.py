"""Adding columns from a second table, matched on a key, without losing or repeating a row."""

import threading
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import narwhals as nw
import numpy as np

from evenhand.data.aliases import likest_name, with_more_aliases
from evenhand.data.cells import Factor
from evenhand.data.files import FileSource, SqlSource
from evenhand.data.ids import id_of, id_sql
from evenhand.data.lazy import Frame
from evenhand.data.memory import MemorySource
from evenhand.data.source import Source
from evenhand.data.tag_option import Listed
from evenhand.data.values import fold, text_of
from evenhand.errors import InputError, option, plural
from evenhand.result import InputFile
from evenhand.stats.bounds import Floats

T = TypeVar("T")


def joined(main: Source, other: Source, on: str, wanted: Sequence[str]) -> Source:
    """Every row of `main`, with the columns of `other` where the key matches and missing where not."""
    _refuse_key_under_another_name(main, other, on)
    _refuse_key_under_another_name(other, main, on)
    added = added_columns(main, other, on, wanted)
    if isinstance(main, FileSource) and isinstance(other, FileSource):
        return _JoinedFiles(main, other, on, added)
    if not isinstance(main, FileSource | MemorySource):
        raise InputError("join= would pull a lazy table out of its engine. Join the tables in that engine.")
    return _JoinedInMemory(main, other, on, added, [name for name in wanted if isinstance(name, Listed)])


def _refuse_key_under_another_name(having: Source, lacking: Source, on: str) -> None:
    """Offering only the closest name would send the user from one table's name to the other's, and back."""
    ours = set(map(fold, having.columns))
    if fold(on) not in ours or fold(on) in map(fold, lacking.columns):
        return
    name = likest_name(on, [name for name in lacking.columns if fold(name) not in ours])
    try:
        lacking.position(on)
    except InputError as error:
        if "--alias" in str(error):
            raise
        if not isinstance(lacking, FileSource):
            fix = "rename it"
        else:
            fix = f"give {option('alias', with_more_aliases(lacking.aliases, {on: [name or 'NAME']}))}"
        called = f'is called "{name}"' if name else "has another name"
        raise InputError(f"{error} Both tables need the key. If it {called} there, {fix}.") from None


def added_columns(main: Source, other: Source, on: str, wanted: Sequence[str]) -> list[str]:
    """The columns that only `other` has. One that is wanted may not be in both."""
    ours = {fold(name) for name in main.columns}
    for name in wanted:
        if fold(name) != fold(on) and fold(name) in ours and fold(name) in map(fold, other.columns):
            raise InputError(f'Column "{name}" is in both {main.name} and {other.name}. Rename it in one.')
    return [name for name in other.columns if name and fold(name) not in ours]


def duplicate_key(other: Source, on: str, key: str, times: int) -> InputError:
    """The error for a key that the joined table repeats with different values."""
    return InputError(
        f'The key "{on}" has duplicates in {other.name}: "{key}" is there {times:,} times, in rows that differ, so it '
        "is not clear which is that person's. Keep one row for each key."
    )


def repeats_notes(other: Source, repeats: int) -> list[str]:
    """Say how many rows of the joined table only repeat another."""
    return [f"Left out {plural(repeats, 'row')} of {other.name} as exact repeats."] if repeats else []


def one_row_each(query: str, key: str) -> str:
    """SQL that keeps one row of a query for each key."""
    return f"FROM ({query}) QUALIFY row_number() OVER (PARTITION BY {key}) = 1"


def _loosely(key: str) -> str:
    return key.lstrip("0").casefold()


def _difference(key: str, twin: str) -> str:
    """What sets apart two keys that are loosely the same."""
    if key.lstrip("0") == twin.lstrip("0"):
        return "leading zeros"
    return "letter case" if key.casefold() == twin.casefold() else "leading zeros and letter case"


def _refuse_near_matches(main: Source, other: Source, on: str) -> None:
    """Refuse keys that fail to match only by leading zeros or letter case. Those rows are seldom a random part."""
    ours = _ids(main, on)
    theirs = _ids(other, on)
    known = {key for key, times in zip(theirs.levels, theirs.totals(), strict=True) if key is not None and times}
    twins = {_loosely(key): key for key in theirs.levels if key in known}
    causes: Counter[str] = Counter()
    example = ""
    for key, times in zip(ours.levels, ours.totals(), strict=True):
        if key is None or not times or key in known:
            continue
        if twin := twins.get(_loosely(key)):
            causes[_difference(key, twin)] += int(times)
            example = example or f'"{key}" and "{twin}"'
    if causes:
        raise InputError(
            f'In {plural(causes.total(), "row")} of {main.name}, "{on}" would match one in {other.name} but for '
            f"{' or '.join(sorted(causes))}, as with {example}. Write the keys alike in both; in a spreadsheet, store "
            "them as text. If they are different people, give each a row in the joined table."
        )


def _unmatched(main: Source, other: Source, on: str, rows: int, matched: int) -> list[str]:
    if matched < rows:
        _refuse_near_matches(main, other, on)
    return [*main.notes, *other.notes, match_note(main, other, on, rows, matched)]


def match_note(main: Source, other: Source, on: str, rows: int, matched: int) -> str:
    """Say how many rows matched, or refuse a join in which none did."""
    if rows and not matched:
        raise InputError(f'No "{on}" in {main.name} matches one in {other.name}. Check that both write it alike.')
    return (
        f'Joined {other.name} on "{on}": {matched:,} of {plural(rows, "row")} matched, and the '
        f"{rows - matched:,} unmatched have missing values in its columns."
    )


class _JoinedFiles(SqlSource):
    def __init__(self, main: FileSource, other: FileSource, on: str, added: Sequence[str]) -> None:
        super().__init__()
        Source.__init__(self, [*main.columns, *added])
        self._main = main
        self._other = other
        self._on = on
        self.can_exclude = main.can_exclude
        self.name = f"{main.name} or {other.name}"
        main.counts = other.counts = self.counts
        main.signs = other.signs = self.signs
        main.skip_blank_rows()
        repeats = self._answer(self._repeats)[0][0]
        if repeats and added and (clashing := self._answer(lambda: self._first_clash(added))):
            raise duplicate_key(other, on, *clashing[0])
        other.repeats_keys = repeats > 0
        rows, matched = self._answer(self._matches)[0]
        self.notes += [*_unmatched(main, other, on, rows, matched), *repeats_notes(other, repeats)]

    def _answer(self, query: Callable[[], str]) -> list[Any]:
        return self.run(lambda: self.connection.sql(query()).fetchall())

    def _repeats(self) -> str:
        ids = f"SELECT {id_sql('r0')} AS id FROM ({self._other.sql([self._on], [])})"
        return f"SELECT count(id) - count(DISTINCT id) FROM ({ids})"

    def _first_clash(self, added: Sequence[str]) -> str:
        cells = ", ".join(f"coalesce(trim(r{i}::VARCHAR), '')" for i in range(1, len(added) + 1))
        return (
            f"SELECT {id_sql('r0')} AS id, count(*) FROM ({self._other.sql([self._on, *added], [])}) "
            f"GROUP BY id HAVING count(DISTINCT [{cells}]) > 1 AND id IS NOT NULL ORDER BY id LIMIT 1"
        )

    def _rows_of(self, side: FileSource, raw: Sequence[str], numbers: Sequence[str]) -> str:
        """A side's query, whose first column is the key."""
        query = side.sql(raw, numbers)
        return one_row_each(query, id_sql("r0")) if side.repeats_keys else query

    def _matches(self) -> str:
        tables = _left_join(self._main.sql([self._on], []), self._rows_of(self._other, [self._on], []))
        return f"SELECT count(*), count(other.r0) FROM {tables}"

    def _side(self, column: str) -> FileSource:
        return self._main if self.position(column) < len(self._main.columns) else self._other

    def sql(self, raw: Sequence[str], numbers: Sequence[str], *, ordered: bool = True) -> str:
        """The query behind `select`. A SQL join loses the order of rows, so they are numbered and sorted again."""
        queries = {}
        origin: dict[tuple[str, str], str] = {}
        for table, side in (("main", self._main), ("other", self._other)):
            its_raw = [self._on, *(name for name in raw if self._side(name) is side)]
            its_numbers = [name for name in numbers if self._side(name) is side]
            queries[table] = self._rows_of(side, its_raw, its_numbers)
            origin |= {("r", name): f"{table}.r{i}" for i, name in enumerate(its_raw) if i}
            origin |= {("n", name): f"{table}.n{i}" for i, name in enumerate(its_numbers)}
        picked = [f"{origin['r', name]} AS r{i}" for i, name in enumerate(raw)]
        picked += [f"{origin['n', name]} AS n{i}" for i, name in enumerate(numbers)]
        if not ordered:
            return f"SELECT {', '.join(picked)} FROM {_left_join(queries['main'], queries['other'])}"
        numbered = f"SELECT *, row_number() OVER () AS place FROM ({queries['main']})"
        return f"SELECT {', '.join(picked)} FROM {_left_join(numbered, queries['other'])} ORDER BY main.place"

    def select_unordered(self, raw: Sequence[str], numbers: Sequence[str]) -> Frame:
        return nw.from_native(self.connection.sql(self.sql(raw, numbers, ordered=False)))

    def run(self, query: Callable[[], T]) -> T:
        try:
            result = self._main.run(query)
        except InputError as error:
            if error.__cause__ is None:  # The main files have explained it.
                raise
            result = self._other.run(query)
        self._main.confirm()
        self._other.confirm()
        return result

    def dtype(self, column: str) -> str:
        return self._side(column).dtype(column)

    def malformed(self, column: str) -> InputError:
        return self._side(column).malformed(column)

    def locate(self, column: str, test: Callable[[str], bool]) -> str:
        return self._side(column).locate(column, test)

    def files(self) -> tuple[InputFile, ...]:
        return self._main.files() + self._other.files()


def _left_join(main: str, other: str) -> str:
    return f"({main}) AS main LEFT JOIN ({other}) AS other ON {id_sql('main.r0')} = {id_sql('other.r0')}"


class _JoinedInMemory(MemorySource):
    def __init__(self, main: Source, other: Source, on: str, added: Sequence[str], listed: Sequence[Listed]) -> None:
        self._listed = {fold(name): name for name in listed}
        ours = _ids(main, on)
        theirs = _ids(other, on)
        repeats = _exact_repeats(other, on, theirs, added)
        row_of = {key: row for row, key in enumerate(theirs.tolist()) if key is not None}
        # An unmatched row points to the end, where each column of the other table gets a missing value.
        self._other_rows = np.array([row_of.get(key, -1) for key in ours.levels], dtype=np.intp)[ours.codes]
        self._main = main
        self._other = other
        self._fetched: dict[int, Any] = {}
        self._parsed: dict[str, Floats] = {}
        self._one_query = threading.Lock()  # Blocks are counted in threads, which cannot share a connection.
        super().__init__([*main.columns, *added], self._joined_column, len(self._other_rows))
        main.counts = other.counts = self.counts
        main.signs = other.signs = self.signs
        self.notes += _unmatched(main, other, on, self.rows, int((self._other_rows >= 0).sum()))
        self.notes += repeats_notes(other, repeats)

    def _side(self, column: str) -> Source:
        return self._main if self.position(column) < len(self._main.columns) else self._other

    def _joined_column(self, position: int) -> Any:
        name = self._listed.get(fold(self.columns[position]), self.columns[position])
        if position < len(self._main.columns) and isinstance(self._main, MemorySource):
            return self._main.column(name)
        with self._one_query:
            if position not in self._fetched:
                side = self._side(name)
                key = side.fetch([name])[0][name]
                if side is self._other:
                    key = Factor(np.append(key.codes, len(key.levels))[self._other_rows], [*key.levels, None])
                self._fetched[position] = key
        return self._fetched[position]

    def dtype(self, column: str) -> str:
        return "float32" if self._side(column).dtype(column) == "float32" else super().dtype(column)

    def _numbers(self, name: str, block: slice) -> Floats:
        """Numbers as their own table reads them, which keeps its precision and its decimal mark."""
        side = self._side(name)
        if side is self._main and isinstance(side, MemorySource):
            return super()._numbers(name, block)
        if side.dtype(name) == "other" and not isinstance(side, FileSource):
            return super()._numbers(name, block)
        with self._one_query:
            if name not in self._parsed:
                numbers = side.fetch([], [name])[1][name]
                self._parsed[name] = numbers if side is self._main else np.append(numbers, np.nan)[self._other_rows]
        return self._parsed[name][block]


def _exact_repeats(other: Source, on: str, keys: Factor, added: Sequence[str]) -> int:
    """The number of rows that only repeat another. A key whose rows differ is refused."""
    times = np.bincount(keys.codes, minlength=len(keys.levels))
    is_known = keys.flags(lambda key: key is not None)
    rows = np.flatnonzero(is_known & (times[keys.codes] > 1))
    if not len(rows):
        return 0
    repeated, first, owner = np.unique(keys.codes[rows], return_index=True, return_inverse=True)
    for name in added:
        column = other.fetch([name])[0][name]
        values = column.recode([text_of(level) for level in column.levels]).codes[rows]
        if len(clashing := keys.codes[rows[values != values[first][owner]]]):
            raise duplicate_key(other, on, keys.levels[clashing[0]], int(times[clashing[0]]))
    return len(rows) - len(repeated)


def _ids(source: Source, on: str) -> Factor:
    key = source.fetch([on])[0][on]
    return key.recode([id_of(level) for level in key.levels])
