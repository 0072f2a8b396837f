"""Copying files whole, with columns added. DuckDB writes the copy, so their cells never pass through Python.

A row and its added cells come from one query, so they cannot part. The rows keep their order because that query has
only clauses for which DuckDB promises it, or else ends in a sort:
https://duckdb.org/docs/2.0/sql/dialect/order_preservation.html
"""

import errno
import itertools
import tempfile
import weakref
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar, cast

import duckdb
import narwhals as nw

from evenhand.data.addresses import address_in
from evenhand.data.files import FileSource, aliased, cell_sql, is_partition
from evenhand.data.ids import key_sql
from evenhand.data.joining import with_joins
from evenhand.data.joins import one_row_each
from evenhand.data.json_lines import JsonLines, Keys
from evenhand.data.layouts import Layout, sql_path, sql_text
from evenhand.data.lazy import Frame, LazySource
from evenhand.data.options import Reading
from evenhand.data.paths import writing_scratch
from evenhand.data.values import fold, several
from evenhand.errors import InputError, plural, quoted
from evenhand.output import FORMULA, HARMLESS, PathLike, csv_cell, replacing, table_format

T = TypeVar("T")
_MOST_DIGITS = 38
_MEGABYTES_A_THREAD = 250
"""DuckDB's limit, of which COPY buffers a quarter. It starts a further thread only if that leaves 4 MB a column."""
_UNSAFE_OPTIMIZERS = (
    "in_clause",  # It runs `x IN (a, b, ...)` as a join, which loses the order of rows.
    "statistics_propagation",  # It makes a column without gaps NOT NULL, so two batches could get different schemas.
)
_WIDENING = ("TINYINT", "SMALLINT", "INTEGER", "BIGINT")
"""Types of which each holds every value of those before it."""


@dataclass(frozen=True)
class FileQuery:
    """Files that DuckDB reads at once: a query with the columns c0, c1, ..., and their names and types."""

    sql: str
    names: Sequence[str]
    types: Sequence[str]


@dataclass(frozen=True)
class Added:
    """The columns that a copy gains."""

    rows: Callable[[], str]
    """Gives a query on `Copy.select` that keeps its rows and columns. A join or a grouping would lose the order."""
    cells: Mapping[str, str]
    """Each new column's SQL, on those rows. It is run once for each."""
    confirm: Callable[[], None]
    """Called once all are written. If it raises, the output is not kept."""


class CellCount:
    """Counts cells as they are written, which saves reading the files once more.

    It is a Python function, since a sequence of DuckDB's would keep the whole query on one thread.
    """

    def __init__(self, connection: duckdb.DuckDBPyConnection, name: str) -> None:
        self._name = name
        self._numbers = itertools.count()  # Unlike `+= 1`, taking its next number is safe from several threads.
        connection.create_function(name, self._add_one, [], "BOOLEAN", side_effects=True)

    def _add_one(self) -> bool:
        next(self._numbers)
        return True

    def counted(self, value: str) -> str:
        """The SQL that gives a value and adds one to the count. In a branch of a CASE, it counts that branch's rows."""
        return f"CASE WHEN {self._name}() THEN {value} END"

    def take(self) -> int:
        """The count so far. It then starts again."""
        total, self._numbers = next(self._numbers), itertools.count()
        return total


class _WholeJson(JsonLines):
    def _find_keys(self) -> list[Keys]:
        """The keys of every record, however late they first appear."""
        return list(dict.fromkeys(keys for _, record in self._records() for keys, _ in self._fields(record)))


class WholeFiles(FileSource):
    """Files that also offer their columns by position: those with no name, a repeated one, or in some files only."""

    json_reader = _WholeJson
    can_exclude = False

    def _start_hashing(self, background: Executor) -> list[Future[str]]:
        """A copy records no hashes."""
        return []

    def versions(self) -> list[tuple[int, int] | None]:
        """Each file's size and time of change, or None if it has gone."""
        states = [file.path.stat() if file.path.exists() else None for file in self._files]
        return [None if state is None else (state.st_size, state.st_mtime_ns) for state in states]

    def file_queries(
        self, raw: Mapping[str, str] | None = None, numbers: Mapping[str, str] | None = None
    ) -> list[FileQuery]:
        """The rows that `fetch` gives, in its order. `raw` and `numbers` add columns as `select` reads them."""
        self.skip_blank_rows()
        read = self._picked(raw or {}, numbers or {})
        file_queries = []
        for index, part in enumerate(self._parts):
            cells = part.every_cell() if isinstance(part, Layout) else [part.cell(name) for name in part.columns]
            from_folders = [name for name in self.columns if is_partition(part, name)]
            cells += [cell_sql(part, name) for name in from_folders]
            picked = [f"{cell} AS c{i}" for i, cell in enumerate(cells)]
            sql = f"SELECT {', '.join([*picked, *read[index]])} FROM {self.table(part, index)}"
            types = [str(kind) for kind in self.connection.sql(sql).types[: len(cells)]]
            file_queries.append(FileQuery(sql, [*part.columns, *from_folders], types))
        return file_queries

    def rounded_columns(self) -> list[str]:
        """The Parquet decimals that have more digits than DuckDB's, so that it reads them as floats."""
        paths = ", ".join(sql_path(file.path) for part in self._parquet for file in part.files)
        if not paths:
            return []
        query = f"SELECT DISTINCT name FROM parquet_schema([{paths}]) WHERE precision > {_MOST_DIGITS} ORDER BY name"
        return [name for (name,) in self.connection.sql(query).fetchall()]


@dataclass
class _Column:
    """A column of several queries: where it stands in each that has it, and the types that it has there."""

    name: str
    places: dict[int, int] = field(default_factory=dict)
    types: set[str] = field(default_factory=set)

    @property
    def type(self) -> str:
        """A type that holds every value unchanged."""
        if len(self.types) == 1:
            return next(iter(self.types))
        return max(self.types, key=_WIDENING.index) if self.types <= set(_WIDENING) else "VARCHAR"

    def cell(self, query: int) -> str:
        """The SQL for its values in one query."""
        cell = f"c{self.places[query]}" if query in self.places else "NULL"
        return f"{cell}::{self.type}"


def _columns_of(file_queries: Sequence[FileQuery]) -> list[_Column]:
    """The columns of all the queries. The second of one name in a file goes with the second in the next."""
    columns: dict[tuple[str, int], _Column] = {}
    for index, file_query in enumerate(file_queries):
        seen: Counter[str] = Counter()
        for place, (name, kind) in enumerate(zip(file_query.names, file_query.types, strict=True)):
            seen[fold(name)] += 1
            column = columns.setdefault((fold(name), seen[fold(name)]), _Column(name))
            column.places[index] = place
            column.types.add(kind)
    return list(columns.values())


def _whole_files(data: Any, wanted: Sequence[str], reading: Reading, *, is_joined: bool = False) -> WholeFiles:
    return WholeFiles(list(several(data)), wanted, reading, is_joined=is_joined)


@dataclass(frozen=True)
class _Joined:
    """Files that are joined to those being copied."""

    files: WholeFiles
    key: list[_Column]
    added: list[_Column]
    first: int
    """Where the added columns start in the copy."""


def _position(columns: Sequence[_Column], name: str) -> int:
    return next(i for i, column in enumerate(columns) if fold(column.name) == fold(name))


class Copy:
    """Files, and any tables that are joined to them, on their way to one CSV or Parquet file."""

    @classmethod
    def of(cls, files: Sequence[PathLike], wanted: Sequence[str], reading: Reading) -> "Copy":
        """Open files without reading their rows. `wanted` names columns, which helps to find the header."""
        if address_in(files) or any(address_in(join.table) for join in reading.joins) or reading.table:
            return cls._exported(files, wanted, reading)
        if not reading.joins:
            main = WholeFiles(files, wanted, reading)
            return cls(main, main)
        whole, tables = with_joins(files, wanted, reading, _whole_files)
        assert isinstance(whole, LazySource)
        main, *others = cast(list[WholeFiles], tables)
        return cls(whole, main, [(other, join.on) for other, join in zip(others, reading.joins, strict=True)])

    @classmethod
    def _exported(cls, files: Sequence[PathLike], wanted: Sequence[str], reading: Reading) -> "Copy":
        """A database's table, by way of a working copy that lasts as long as this does."""
        from evenhand.data.database import DatabaseSource

        address = address_in(files)
        if address is None:
            raise InputError(
                "Files are copied with files, and a table with tables. Give only paths, or only addresses."
            )
        table = DatabaseSource.at(address, reading).with_joins(reading.joins, wanted)
        with writing_scratch(table.name):
            folder = tempfile.TemporaryDirectory(prefix="evenhand-")
            path = Path(folder.name, "table.parquet")
            table.export(path)
        main = WholeFiles([path], wanted, Reading(date_format=reading.date_format))
        weakref.finalize(main, folder.cleanup)
        main.name = table.name
        main.notes += table.notes
        return cls(main, main)

    def __init__(
        self, source: LazySource, main: WholeFiles, joins: Sequence[tuple[WholeFiles, Sequence[str]]] = ()
    ) -> None:
        self.source = source
        """The same rows, to compute the added columns from."""
        self._main = main
        self._tables = [main, *(other for other, _ in joins)]
        self.connection = main.connection
        self._versions = self._versions_now()
        self._own = _columns_of(main.run(main.file_queries))
        self._columns = list(self._own)
        self._joins: list[_Joined] = []
        for other, on in joins:
            theirs = _columns_of(other.run(other.file_queries))
            names = {fold(column.name) for column in self._columns}
            names.update(map(fold, other.differing))
            added = [column for column in theirs if column.name and fold(column.name) not in names]
            self._joins.append(
                _Joined(other, [theirs[_position(theirs, name)] for name in on], added, len(self._columns))
            )
            self._columns += added
        self.names = [column.name for column in self._columns]
        self._counts: list[CellCount] = []

    def new_count(self) -> CellCount:
        """A count that starts again with each attempt to write."""
        self._counts.append(CellCount(self.connection, f"count_cell{len(self._counts)}"))
        return self._counts[-1]

    def run(self, query: Callable[[], T]) -> T:
        """Run a query on `select`. If a file has to be tidied first, it is called again."""
        return self.source.run(query)

    def select(self, raw: Sequence[str], numbers: Sequence[str]) -> Frame:
        """What `LazySource.select` gives, beside every column of the copy as c0, c1, ...

        A join's rows come in any order, each with its `place` in the main files.
        """
        read = aliased("r", raw), aliased("n", numbers)
        rows = self._rows_of(self._main, [], self._own, 0, *read)
        if self._joins:
            rows = f"SELECT *, row_number() OVER () AS place FROM ({rows})"
        for join in self._joins:
            others = self._rows_of(join.files, join.key, join.added, join.first, *read)
            if join.files.repeats_keys:
                others = one_row_each(others, "key")
            ours = key_sql(f"c{_position(self._columns, column.name)}" for column in join.key)
            rows = f"SELECT * EXCLUDE (key) FROM ({rows}) LEFT JOIN ({others}) ON {ours} = key"
        return nw.from_native(self.connection.sql(rows))

    def _rows_of(
        self,
        side: WholeFiles,
        key: Sequence[_Column],
        columns: Sequence[_Column],
        first: int,
        raw: dict[str, str],
        numbers: dict[str, str],
    ) -> str:
        """The query for one side's share of `select`, and any `key`. Its columns count from `first`."""
        raw = {alias: name for alias, name in raw.items() if self._side(name) is side}
        numbers = {alias: name for alias, name in numbers.items() if self._side(name) is side}
        queries = []
        for index, file_query in enumerate(side.file_queries(raw, numbers)):
            cells = [f"{column.cell(index)} AS c{i}" for i, column in enumerate(columns, first)]
            cells += [*raw, *numbers]
            if key:
                cells.append(f"{key_sql(column.cell(index) for column in key)} AS key")
            queries.append(f"SELECT {', '.join(cells)} FROM ({file_query.sql})")
        return " UNION ALL ".join(queries)

    def _side(self, column: str) -> WholeFiles:
        if self._joins:
            self.source.position(column)  # so that an error names every table
        return next((table for table in self._tables if fold(column) in map(fold, table.columns)), self._main)

    def _versions_now(self) -> list[tuple[int, int] | None]:
        return [version for table in self._tables for version in table.versions()]

    def write(self, out: PathLike, added: Added) -> list[str]:
        """Write every row with its added columns, and return notes on what the copy changed."""
        is_parquet = table_format(out) == "parquet"
        notes = [
            f'"{column.name}" has different types in the files, so it was written as text.'
            for column in self._columns
            if len(column.types) > 1 and column.type == "VARCHAR" and is_parquet
        ]
        if rounded := self._main.rounded_columns():
            notes.append(f"Decimals of over {_MOST_DIGITS} digits were rounded to floats, in {quoted(rounded)}.")
        return notes + (self._write_parquet(out, added) if is_parquet else self._write_csv(out, added))

    def _write_parquet(self, out: PathLike, added: Added) -> list[str]:
        names = _distinct_names(self.names, list(added.cells))
        cells = [f"c{i} AS {_identifier(name)}" for i, name in enumerate(names)]
        cells += [f"{cell} AS {_identifier(name)}" for name, cell in added.cells.items()]
        self._copy(cells, added, out, "FORMAT parquet")
        renamed = [new for old, new in zip(self.names, names, strict=True) if old != new]
        return [f"Parquet needs a distinct name for each column, so it has {quoted(renamed)}."] if renamed else []

    def _write_csv(self, out: PathLike, added: Added) -> list[str]:
        formulas = {i: self.new_count() for i, column in enumerate(self._columns) if _holds_text(column.type)}
        cells = []
        for i, column in enumerate(self._columns):
            if i in formulas:
                guarded = _guarded(f"c{i}::VARCHAR", formulas[i])
                cells.append(f"{guarded} AS c{i}")
            elif column.type in ("FLOAT", "DOUBLE"):
                cells.append(f"nullif(c{i}, 'nan') AS c{i}")
            else:
                cells.append(f"c{i}")
        cells += [f"{cell} AS a{i}" for i, cell in enumerate(added.cells.values())]
        texts = [f"c{i}" for i in formulas]
        # DuckDB's own header could not hold an empty or repeated name.
        header = ",".join(map(csv_cell, [*self.names, *added.cells])) + "\r\n"
        settings = f"FORMAT csv, HEADER false, NEW_LINE '\\r\\n', PREFIX {sql_text(header)}, SUFFIX '\r\n'"
        if texts:  # Quotes keep a spreadsheet that expects semicolons from splitting a cell.
            settings += f", FORCE_QUOTE ({', '.join(texts)})"
        self._copy(cells, added, out, settings)
        totals = {i: count.take() for i, count in formulas.items()}
        changed = [self.names[i] for i, total in totals.items() if total]
        if not changed:
            return []
        return [
            f"{plural(sum(totals.values()), 'cell')} of {quoted(changed)} could run as a formula in a spreadsheet, "
            "and got an apostrophe in front. To keep every cell as it is, end the output's name in .parquet."
        ]

    def _copy(self, cells: Sequence[str], added: Added, out: PathLike, settings: str) -> None:
        def copy_to(scratch: Path) -> None:
            for count in self._counts:
                count.take()
            query = f"SELECT {', '.join(cells)} FROM ({added.rows()})"
            if self._joins:
                query += " ORDER BY place"
            try:
                self._execute_aside(f"COPY ({query}) TO {sql_text(scratch)} ({settings}, USE_TMP_FILE false)")
            except duckdb.IOException as error:
                if str(scratch) not in str(error):
                    raise
                cause = str(error).rpartition(": ")[2].partition('"')[0]
                raise OSError(errno.EIO, cause) from error

        self.connection.execute(f"SET disabled_optimizers = '{','.join(_UNSAFE_OPTIMIZERS)}'")
        with replacing(out) as scratch:
            # A join has to sort the rows, and a pipe cannot be written a second time.
            if self._joins or scratch.exists():
                self.run(lambda: copy_to(scratch))
            else:
                self.run(lambda: self._in_little_memory(lambda: copy_to(scratch)))
            if self._versions_now() != self._versions:
                raise InputError(
                    f"{self.source.name} changed while it was read. Wait until it is complete, and try again."
                )
            added.confirm()

    def _in_little_memory(self, write: Callable[[], None]) -> None:
        """Keep DuckDB from buffering as many rows as the machine could hold, unless they are too wide for less."""
        settings = "SELECT current_setting('threads'), current_setting('memory_limit')"
        threads, usual_limit = self.connection.sql(settings).fetchall()[0]
        try:
            self.connection.execute(f"SET memory_limit = '{max(threads, 2) * _MEGABYTES_A_THREAD}MB'")
            write()
        except duckdb.OutOfMemoryException:
            self.connection.execute(f"SET memory_limit = {sql_text(usual_limit)}")
            write()

    def _execute_aside(self, statement: str) -> None:
        """Run it on another thread. A signal that arrived in a Python function of the query would pass for bad data."""
        with ThreadPoolExecutor(1) as thread:
            try:
                thread.submit(self.connection.execute, statement).result()
            except (KeyboardInterrupt, SystemExit):
                self.connection.interrupt()
                raise


def _holds_text(kind: str) -> bool:
    """Whether a type's values may be written with any characters, unlike numbers, dates and truth values."""
    plain = kind.endswith(("INT", "INTEGER")) or kind in ("FLOAT", "DOUBLE", "BOOLEAN", "DATE")
    return not plain and not (kind.startswith("DECIMAL") and kind.endswith(")"))


def _guarded(text: str, formulas: CellCount) -> str:
    """The SQL for a text, with an apostrophe before a formula. A digit or a letter in front spares it the patterns."""
    is_plain = f"({text} >= 'A' AND {text} < '~') OR ({text} >= '0' AND {text} < '=')"
    could_run = f"regexp_matches({text}, {sql_text(FORMULA)}) AND NOT regexp_full_match({text}, {sql_text(HARMLESS)})"
    disarmed = formulas.counted(f"'''' || {text}")
    return f"CASE WHEN {is_plain} THEN {text} WHEN {could_run} THEN {disarmed} ELSE {text} END"


def _distinct_names(names: Sequence[str], added: Sequence[str]) -> list[str]:
    """A name for each column. One that is empty or repeated gains its position."""
    taken = {fold(name) for name in [*names, *added]}
    chosen: dict[str, str] = {}
    for position, name in enumerate(names, 1):
        distinct = name
        if not name or fold(name) in chosen:
            distinct = f"{name or 'column'}_{position}"
            while fold(distinct) in taken or fold(distinct) in chosen:
                distinct += "_"
        chosen[fold(distinct)] = distinct
    return list(chosen.values())


def _identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
