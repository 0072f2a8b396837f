"""Adding columns from a second table, matched on a key, without losing or repeating a row."""

import threading
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import narwhals as nw
import numpy as np

from evenhand.data.aliases import Aliases, likest_name, with_more_aliases
from evenhand.data.cells import Factor, distinct
from evenhand.data.files import FileSource, SqlSource
from evenhand.data.ids import KEY_SEPARATOR, id_of, key_sql
from evenhand.data.join_option import Join
from evenhand.data.lazy import Frame
from evenhand.data.memory import MemorySource
from evenhand.data.source import Source
from evenhand.data.tag_option import Listed
from evenhand.data.values import fold, text_of
from evenhand.errors import InputError, flags, option, plural, quoted
from evenhand.result import InputFile
from evenhand.stats.bounds import Floats

T = TypeVar("T")


def joined(main: Source, other: Source, on: Sequence[str], in_use: Sequence[str]) -> Source:
    """Every row of `main`, with the columns of `other` where the key matches and missing where not.

    Rows of `other` that share a key must agree in the columns `in_use`. Any other in which they differ is left out.
    """
    for name in on:
        _refuse_key_under_another_name(main, other, name)
        _refuse_key_under_another_name(other, main, name)
    added = added_columns(main, other)
    if isinstance(main, FileSource | _JoinedFiles) and isinstance(other, FileSource):
        return _JoinedFiles(main, other, on, added, in_use)
    if not isinstance(main, SqlSource | MemorySource):
        raise InputError("join= would pull a lazy table out of its engine. Join the tables in that engine.")
    return _JoinedInMemory(main, other, on, added, in_use)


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


def added_columns(main: Source, other: Source) -> list[str]:
    """The columns that only `other` has."""
    ours = set(map(fold, main.columns))
    return [name for name in other.columns if name and fold(name) not in ours]


def refuse_shared_column(
    main: Source, other: Source, join: Join, wanted: Sequence[str], aliases: Aliases = None
) -> None:
    """Refuse a wanted column that both tables have, unless it is part of the key."""
    shared = (set(map(fold, main.columns)) & set(map(fold, other.columns))) - set(map(fold, join.on))
    name = next((name for name in wanted if fold(name) in shared), None)
    if name is None:
        return
    fix = "Rename it in one."
    if isinstance(other, FileSource):
        renamed = f"{join.title} {name}"
        alias = option("alias", with_more_aliases(aliases, {renamed: [f"{join.title}.{name}"]}))
        fix = f'Give {alias}. Then "{name}" is the first of them, and "{renamed}" the second.'
    raise InputError(
        f'Column "{name}" is in both {_table_with(main, name).name} and {other.name}, so it is not clear which is '
        f"meant. {fix}"
    )


def _table_with(source: Source, column: str) -> Source:
    """Of the tables that have been joined so far, the one that a column comes from."""
    for table in source.made_from:
        if is_among(column, table.columns):
            return _table_with(table, column)
    return source


def is_among(column: str, names: Sequence[str]) -> bool:
    """Whether a column is one of some, however they spell it."""
    return fold(column) in map(fold, names)


def duplicate_key(main: Source, other: Source, on: Sequence[str], column: str, key: object, times: int) -> InputError:
    """The error for a key that the joined table repeats with different values of a column in use."""
    others = set(map(fold, main.columns)) - set(map(fold, on))
    shared = [name for name in other.columns if name and fold(name) in others]
    fix = f"add the column that tells them apart to both tables, and to the key: {_key_option([*on, 'COLUMN'])}."
    if shared:
        fix = (
            f"add the column that tells them apart to the key. Both tables have {quoted(shared)}: "
            f"{_key_option([*on, shared[0]])}."
        )
    return InputError(
        f"The key {key_name(on)} has duplicates in {other.name}: {_shown(key)} is there {times:,} times, in rows that "
        f'differ in "{column}", so it is not clear which is that person\'s. If they are different people or '
        f"applications, {fix} Only if they are versions of one record, keep one row for each key."
    )


def _key_option(on: Sequence[str]) -> str:
    return f"{' '.join(flags('on', name) for name in on)} (in Python, on={list(on)!r})"


def _shown(key: object) -> str:
    return " with ".join(f'"{part}"' for part in str(key).split(KEY_SEPARATOR))


def repeats_notes(other: Source, repeats: int, differing: Sequence[str]) -> list[str]:
    """Say how many rows of the joined table only repeat another, and which columns were left out to make it so."""
    if differing:
        return [
            f"Left out {plural(repeats, 'row')} of {other.name} as repeats in every column in use. Not joined, as "
            f"those rows differ there: {quoted(differing)}."
        ]
    return [f"Left out {plural(repeats, 'row')} of {other.name} as exact repeats."] if repeats else []


def one_row_each(query: str, key: str) -> str:
    """SQL that keeps one row of a query for each key."""
    return f"FROM ({query}) QUALIFY row_number() OVER (PARTITION BY {key}) = 1"


def _loosely(key: str) -> str:
    return _without_zeros(key).casefold()


def _without_zeros(key: str) -> str:
    return KEY_SEPARATOR.join(part.lstrip("0") for part in key.split(KEY_SEPARATOR))


def _difference(key: str, twin: str) -> str:
    """What sets apart two keys that are loosely the same."""
    if _without_zeros(key) == _without_zeros(twin):
        return "leading zeros"
    return "letter case" if key.casefold() == twin.casefold() else "leading zeros and letter case"


def _refuse_near_matches(main: Source, other: Source, on: Sequence[str]) -> None:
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
            example = example or f"{_shown(key)} and {_shown(twin)}"
    if causes:
        raise InputError(
            f"In {plural(causes.total(), 'row')} of {_table_with(main, on[0]).name}, {key_name(on)} would match one "
            f"in {other.name} but for {' or '.join(sorted(causes))}, as with {example}. Write the keys alike in both; "
            "in a spreadsheet, store them as text. If they are different people, give each a row in the joined "
            "table."
        )


def _unmatched(main: Source, other: Source, on: Sequence[str], rows: int, matched: int) -> list[str]:
    if matched < rows:
        _refuse_near_matches(main, other, on)
    return [*main.notes, *other.notes, match_note(main, other, on, rows, matched)]


def key_name(on: Sequence[str]) -> str:
    """A key's columns, for a message."""
    return " with ".join(f'"{name}"' for name in on)


def match_note(main: Source, other: Source, on: Sequence[str], rows: int, matched: int) -> str:
    """Say how many rows matched, or refuse a join in which none did."""
    if rows and not matched:
        raise InputError(
            f"No {key_name(on)} in {_table_with(main, on[0]).name} matches one in {other.name}. Check that both write "
            "it alike."
        )
    return (
        f"Joined {other.name} on {key_name(on)}: {matched:,} of {plural(rows, 'row')} matched, and the "
        f"{rows - matched:,} unmatched have missing values in its columns."
    )


class _JoinedFiles(SqlSource):
    def __init__(
        self,
        main: "FileSource | _JoinedFiles",
        other: FileSource,
        on: Sequence[str],
        added: Sequence[str],
        in_use: Sequence[str],
    ) -> None:
        super().__init__()
        Source.__init__(self, [*main.columns, *added])
        self._main = main
        self._other = other
        self.made_from = [main, other]
        self._on = on
        self.can_exclude = main.can_exclude
        self.name = f"{main.name} or {other.name}"
        _share_reading(self, self)
        if isinstance(main, FileSource):
            main.skip_blank_rows()
        repeats = self._answer(self._repeats)[0][0]
        differing = self._differing(added) if repeats and added else []
        if clashing := next((name for name in differing if is_among(name, in_use)), None):
            raise duplicate_key(main, other, on, clashing, *self._answer(lambda: self._first_clash(clashing))[0])
        self.columns = [name for name in self.columns if name not in differing]
        other.repeats_keys = repeats > 0
        other.differing = differing
        rows, matched = self._answer(self._matches)[0]
        self.notes += [*_unmatched(main, other, on, rows, matched), *repeats_notes(other, repeats, differing)]

    def _answer(self, query: Callable[[], str]) -> list[Any]:
        return self.run(lambda: self.connection.sql(query()).fetchall())

    def _key(self, table: str = "") -> str:
        """The SQL for the key, in a query whose first columns are the key's."""
        return key_sql(f"{table}r{i}" for i in range(len(self._on)))

    def _repeats(self) -> str:
        ids = f"SELECT {self._key()} AS id FROM ({self._other.sql(self._on, [])})"
        return f"SELECT count(id) - count(DISTINCT id) FROM ({ids})"

    def _values_by_key(self, names: Sequence[str]) -> str:
        """For each key, its rows as `times`, and how many values each of some columns has, as v0, v1, ..."""
        cells = [f"coalesce(trim(r{len(self._on) + i}::VARCHAR), '')" for i in range(len(names))]
        counts = ", ".join(f"count(DISTINCT {cell}) AS v{i}" for i, cell in enumerate(cells))
        rows = self._other.sql([*self._on, *names], [])
        return f"SELECT {self._key()} AS id, count(*) AS times, {counts} FROM ({rows}) GROUP BY id HAVING id NOT NULL"

    def _differing(self, added: Sequence[str]) -> list[str]:
        most = self._answer(lambda: f"SELECT max(COLUMNS('^v')) FROM ({self._values_by_key(added)})")[0]
        return [name for name, values in zip(added, most, strict=True) if values > 1]

    def _first_clash(self, column: str) -> str:
        return f"SELECT id, times FROM ({self._values_by_key([column])}) WHERE v0 > 1 ORDER BY id LIMIT 1"

    def _tables(self, main: str, other: str) -> str:
        """The join of a query on each side, whose first columns are the key's."""
        if self._other.repeats_keys:
            other = one_row_each(other, self._key())
        return f"({main}) AS main LEFT JOIN ({other}) AS other ON {self._key('main.')} = {self._key('other.')}"

    def _main_rows(self, raw: Sequence[str], numbers: Sequence[str], *, placed: bool) -> str:
        if isinstance(self._main, _JoinedFiles):
            return self._main._rows(raw, numbers, placed=placed)
        rows = self._main.sql(raw, numbers)
        return f"SELECT *, row_number() OVER () AS place FROM ({rows})" if placed else rows

    def _matches(self) -> str:
        tables = self._tables(self._main_rows(self._on, [], placed=False), self._other.sql(self._on, []))
        return f"SELECT count(*), count(other.r0) FROM {tables}"

    def _is_added(self, column: str) -> bool:
        return self.position(column) >= len(self._main.columns)

    def _side(self, column: str) -> SqlSource:
        return self._other if self._is_added(column) else self._main

    def _rows(self, raw: Sequence[str], numbers: Sequence[str], *, placed: bool) -> str:
        """The rows in any order. If they are `placed`, each has its `place` in the main files."""
        asked = {}
        origin: dict[tuple[str, str], str] = {}
        for table, is_added in (("main", False), ("other", True)):
            its_raw = [name for name in raw if self._is_added(name) == is_added]
            its_numbers = [name for name in numbers if self._is_added(name) == is_added]
            asked[table] = [*self._on, *its_raw], its_numbers
            origin |= {("r", name): f"{table}.r{i}" for i, name in enumerate(its_raw, len(self._on))}
            origin |= {("n", name): f"{table}.n{i}" for i, name in enumerate(its_numbers)}
        picked = [f"{origin['r', name]} AS r{i}" for i, name in enumerate(raw)]
        picked += [f"{origin['n', name]} AS n{i}" for i, name in enumerate(numbers)]
        if placed:
            picked.append("main.place")
        tables = self._tables(self._main_rows(*asked["main"], placed=placed), self._other.sql(*asked["other"]))
        return f"SELECT {', '.join(picked)} FROM {tables}"

    def sql(self, raw: Sequence[str], numbers: Sequence[str]) -> str:
        """The query behind `select`. A SQL join loses the order of rows, so they are numbered and sorted again."""
        return f"SELECT * EXCLUDE (place) FROM ({self._rows(raw, numbers, placed=True)}) ORDER BY place"

    def select_unordered(self, raw: Sequence[str], numbers: Sequence[str]) -> Frame:
        return nw.from_native(self.connection.sql(self._rows(raw, numbers, placed=False)))

    def run(self, query: Callable[[], T]) -> T:
        try:
            result = self._main.run(query)
        except InputError as error:
            if error.__cause__ is None:  # The main files have explained it.
                raise
            result = self._other.run(query)
        self.confirm()
        return result

    def confirm(self) -> None:
        """Wait for the checks that large files get while they are queried."""
        self._main.confirm()
        self._other.confirm()

    def dtype(self, column: str) -> str:
        return self._side(column).dtype(column)

    def malformed(self, column: str) -> InputError:
        return self._side(column).malformed(column)

    def locate(self, column: str, test: Callable[[str], bool]) -> str:
        return self._side(column).locate(column, test)

    def files(self) -> tuple[InputFile, ...]:
        ours = self._main.files()
        return ours + tuple(file for file in self._other.files() if file not in ours)


def _share_reading(table: Source, whole: Source) -> None:
    """Have every table under a join read counts and signs as the whole is told to."""
    table.counts, table.signs = whole.counts, whole.signs
    if isinstance(table, _JoinedFiles | _JoinedInMemory):
        _share_reading(table._main, whole)
        _share_reading(table._other, whole)


class _JoinedInMemory(MemorySource):
    def __init__(
        self, main: Source, other: Source, on: Sequence[str], added: Sequence[str], in_use: Sequence[str]
    ) -> None:
        self._listed = {fold(name): name for name in in_use if isinstance(name, Listed)}
        ours = _ids(main, on)
        theirs = _ids(other, on)
        repeats, differing = _repeats(main, other, on, theirs, in_use)
        added = [name for name in added if name not in differing]
        row_of = {key: row for row, key in enumerate(theirs.tolist()) if key is not None}
        # An unmatched row points to the end, where each column of the other table gets a missing value.
        self._other_rows = np.array([row_of.get(key, -1) for key in ours.levels], dtype=np.intp)[ours.codes]
        self._main = main
        self._other = other
        self.made_from = [main, other]
        self._fetched: dict[int, Any] = {}
        self._parsed: dict[str, Floats] = {}
        self._one_query = threading.Lock()  # Blocks are counted in threads, which cannot share a connection.
        super().__init__([*main.columns, *added], self._joined_column, len(self._other_rows))
        _share_reading(self, self)
        self.notes += _unmatched(main, other, on, self.rows, int((self._other_rows >= 0).sum()))
        self.notes += repeats_notes(other, repeats, differing)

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
        if side is self._main and isinstance(side, _JoinedInMemory):
            return side._numbers(name, block)
        if side is self._main and isinstance(side, MemorySource):
            return super()._numbers(name, block)
        if side.dtype(name) == "other" and not isinstance(side, SqlSource):
            return super()._numbers(name, block)
        with self._one_query:
            if name not in self._parsed:
                numbers = side.fetch([], [name])[1][name]
                self._parsed[name] = numbers if side is self._main else np.append(numbers, np.nan)[self._other_rows]
        return self._parsed[name][block]


def _repeats(
    main: Source, other: Source, on: Sequence[str], keys: Factor, in_use: Sequence[str]
) -> tuple[int, list[str]]:
    """The number of rows that repeat a key, and the columns in which they differ. One that is in use is refused."""
    times = np.bincount(keys.codes, minlength=len(keys.levels))
    is_known = keys.flags(lambda key: key is not None)
    rows = np.flatnonzero(is_known & (times[keys.codes] > 1))
    if not len(rows):
        return 0, []
    repeated, first, owner = np.unique(keys.codes[rows], return_index=True, return_inverse=True)
    differing = []
    for name in added_columns(main, other):
        column = other.fetch([name])[0][name]
        values = column.recode([text_of(level) for level in column.levels]).codes[rows]
        clashing = keys.codes[rows[values != values[first][owner]]]
        if not len(clashing):
            continue
        if is_among(name, in_use):
            raise duplicate_key(main, other, on, name, keys.levels[clashing[0]], int(times[clashing[0]]))
        differing.append(name)
    return len(rows) - len(repeated), differing


def _ids(source: Source, on: Sequence[str]) -> Factor:
    """Each row's key as one text, or None if any of its columns is blank."""
    parts = [key.recode([id_of(level) for level in key.levels]) for key in source.fetch(on)[0].values()]
    if len(parts) == 1:
        return parts[0]
    codes, examples = distinct(parts, len(parts[0].codes))
    ids = zip(*(Factor(part.codes[examples], part.levels).tolist() for part in parts), strict=True)
    keys = [None if None in own else KEY_SEPARATOR.join(own) for own in ids]
    return Factor(codes, keys).recode(keys)
