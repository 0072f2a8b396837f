"""Copying files whole, with columns added. DuckDB writes the copy, so their cells never pass through Python."""

import errno
import tempfile
import weakref
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from pathlib import Path

import duckdb
import numpy as np

from evenhand.data.addresses import address_in
from evenhand.data.files import FileSource, Part, cell_sql, is_partition
from evenhand.data.ids import id_sql
from evenhand.data.joins import joined
from evenhand.data.json_lines import JsonLines, Keys
from evenhand.data.layouts import Layout, sql_path, sql_text
from evenhand.data.options import Reading
from evenhand.data.paths import writing_scratch
from evenhand.data.source import Source
from evenhand.data.values import fold
from evenhand.errors import InputError, plural, quoted
from evenhand.output import FORMULA, HARMLESS, PathLike, csv_cell, replacing, table_format

_MOST_DIGITS = 38
_WIDENING = ("TINYINT", "SMALLINT", "INTEGER", "BIGINT")
"""Types of which each holds every value of those before it."""


@dataclass(frozen=True)
class FileQuery:
    """Files that DuckDB reads at once: a query with the columns c0, c1, ..., and their names and types."""

    sql: str
    names: Sequence[str]
    types: Sequence[str]


class _WholeJson(JsonLines):
    def _find_keys(self) -> list[Keys]:
        """The keys of every record, however late they first appear."""
        return list(dict.fromkeys(keys for _, record in self._records() for keys, _ in self._fields(record)))


class WholeFiles(FileSource):
    """Files that also offer their columns by position: those with no name, a repeated one, or in some files only."""

    def _open(self, wanted: Sequence[str], reading: Reading, background: Executor) -> Iterator[Part]:
        for part in super()._open(wanted, reading, background):
            yield _WholeJson(part.file, wanted, reading.encoding) if isinstance(part, JsonLines) else part

    def file_queries(self) -> list[FileQuery]:
        """The rows that `fetch` gives, in its order."""
        self.skip_blank_rows()
        file_queries = []
        for index, part in enumerate(self._parts):
            if isinstance(part, Layout):
                cells = [f"c{i}" for i in range(len(part.columns))]
            else:
                cells = [part.cell(name) for name in part.columns]
            from_folders = [name for name in self.columns if is_partition(part, name)]
            cells += [cell_sql(part, name) for name in from_folders]
            picked = ", ".join(f"{cell} AS c{i}" for i, cell in enumerate(cells))
            sql = f"SELECT {picked} FROM {self._table(part, index)}"
            types = [str(kind) for kind in self.connection.sql(sql).types]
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


class Copy:
    """Files, and perhaps a table that is joined to them, on their way to one CSV or Parquet file."""

    @classmethod
    def of(cls, files: Sequence[PathLike], wanted: Sequence[str], reading: Reading) -> "Copy":
        """Open files without reading their rows. `wanted` names columns, which helps to find the header."""
        if address_in(files) or address_in(reading.join) or reading.table:
            return cls._exported(files, wanted, reading)
        if reading.on is None:
            main = WholeFiles(files, wanted, reading)
            return cls(main, main)
        named = [*wanted, reading.on]
        main = WholeFiles(files, named, reading)
        other = WholeFiles([reading.join], named, replace(reading, sheet=None, header=()))
        return cls(joined(main, other, reading.on, wanted), main, other, reading.on)

    @classmethod
    def _exported(cls, files: Sequence[PathLike], wanted: Sequence[str], reading: Reading) -> "Copy":
        """A database's table, by way of a working copy that lasts as long as this does."""
        from evenhand.data.database import DatabaseSource

        address = address_in(files)
        if address is None:
            raise InputError(
                "Files are copied with files, and a table with tables. Give only paths, or only addresses."
            )
        table = DatabaseSource.at(address, reading)
        if reading.on is not None:
            table = table.joined(reading.join, reading.on, wanted)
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
        self, source: Source, main: WholeFiles, other: WholeFiles | None = None, on: str | None = None
    ) -> None:
        self.source = source
        """The same rows, to compute the added columns from."""
        self._main = main
        self._other = other
        self._on = on
        self._connection = main.connection
        self._own = _columns_of(main.run(main.file_queries))
        self._joinable = _columns_of(other.run(other.file_queries)) if other else []
        own_names = {fold(column.name) for column in self._own}
        self._joined = [column for column in self._joinable if column.name and fold(column.name) not in own_names]
        self._columns = self._own + self._joined
        self.names = [column.name for column in self._columns]

    def write(self, out: PathLike, added: Mapping[str, np.ndarray]) -> list[str]:
        """Write every row with its value of each added column, empty if masked. Returns notes on what changed."""
        notes = [
            f'"{column.name}" has different types in the files, so it was written as text.'
            for column in self._columns
            if len(column.types) > 1 and column.type == "VARCHAR" and table_format(out) == "parquet"
        ]
        if rounded := self._main.rounded_columns():
            notes.append(f"Decimals of over {_MOST_DIGITS} digits were rounded to floats, in {quoted(rounded)}.")
        rows = self._main.run(lambda: self._rows(list(added.values())))
        if table_format(out) == "parquet":
            return notes + self._write_parquet(out, rows, list(added))
        return notes + self._write_csv(out, rows, list(added))

    def _rows(self, added: Sequence[np.ndarray]) -> str:
        """The query for the copy, with the old columns as c0, c1, ... and the added ones as a0, a1, ..."""
        file_queries = self._main.file_queries()
        sizes = [
            self._connection.sql(f"SELECT count(*) FROM ({file_query.sql})").fetchall()[0][0]
            for file_query in file_queries
        ]
        if sum(sizes) != len(added[0]):
            raise InputError(f"{self._main.name} changed while it was read. Wait until it is complete, and try again.")
        queries = []
        start = 0
        for index, (file_query, size) in enumerate(zip(file_queries, sizes, strict=True)):
            arrays = {}
            cells = [f"{column.cell(index)} AS c{i}" for i, column in enumerate(self._own)]
            for i, values in enumerate(added):
                part = values[start : start + size]
                arrays[f"value{i}"] = np.ma.getdata(part)
                arrays[f"empty{i}"] = np.ma.getmaskarray(part)
                cells.append(f"CASE WHEN NOT empty{i} THEN value{i} END AS a{i}")
            if self._other:
                arrays["place"] = np.arange(start, start + size)
                cells.append("place")
            self._connection.register(f"added{index}", arrays)
            # Each query is paired with its own values, so that no decision depends on the order in which they run.
            queries.append(f"SELECT {', '.join(cells)} FROM ({file_query.sql}) POSITIONAL JOIN added{index}")
            start += size
        rows = " UNION ALL ".join(queries)
        return self._with_joined(rows, self._other) if self._other else rows

    def _with_joined(self, rows: str, other: WholeFiles) -> str:
        own_key = next(i for i, column in enumerate(self._own) if fold(column.name) == fold(self._on))
        other_key = next(column for column in self._joinable if fold(column.name) == fold(self._on))
        queries = []
        for index, file_query in enumerate(other.file_queries()):
            cells = [f"{column.cell(index)} AS c{i}" for i, column in enumerate(self._joined, len(self._own))]
            cells.append(f"{id_sql(other_key.cell(index))} AS id")
            queries.append(f"SELECT {', '.join(cells)} FROM ({file_query.sql})")
        others = " UNION ALL ".join(queries)
        return f"SELECT * FROM ({rows}) LEFT JOIN ({others}) ON {id_sql(f'c{own_key}')} = id ORDER BY place"

    def _write_parquet(self, out: PathLike, rows: str, added: Sequence[str]) -> list[str]:
        names = _distinct_names(self.names, added)
        cells = [f"c{i} AS {_identifier(name)}" for i, name in enumerate(names)]
        cells += [f"a{i} AS {_identifier(name)}" for i, name in enumerate(added)]
        self._copy(f"SELECT {', '.join(cells)} FROM ({rows})", out, "FORMAT parquet")
        renamed = [new for old, new in zip(self.names, names, strict=True) if old != new]
        return [f"Parquet needs a distinct name for each column, so it has {quoted(renamed)}."] if renamed else []

    def _write_csv(self, out: PathLike, rows: str, added: Sequence[str]) -> list[str]:
        formulas = self._count_formulas(rows)
        cells = []
        texts = []
        for i, column in enumerate(self._columns):
            if formulas.get(i):
                text = f"c{i}::VARCHAR"
                cells.append(f"CASE WHEN {_could_run(text)} THEN '''' || {text} ELSE {text} END AS c{i}")
            elif column.type in ("FLOAT", "DOUBLE"):
                cells.append(f"nullif(c{i}, 'nan') AS c{i}")
            else:
                cells.append(f"c{i}")
            if _holds_text(column.type):
                texts.append(f"c{i}")
        cells += [f"a{i}" for i in range(len(added))]
        # DuckDB's own header could not hold an empty or repeated name.
        header = ",".join(map(csv_cell, [*self.names, *added])) + "\r\n"
        settings = f"FORMAT csv, HEADER false, NEW_LINE '\\r\\n', PREFIX {sql_text(header)}, SUFFIX '\r\n'"
        if texts:  # Quotes keep a spreadsheet that expects semicolons from splitting a cell.
            settings += f", FORCE_QUOTE ({', '.join(texts)})"
        self._copy(f"SELECT {', '.join(cells)} FROM ({rows})", out, settings)
        guarded = [self.names[i] for i, count in formulas.items() if count]
        if not guarded:
            return []
        return [
            f"{plural(sum(formulas.values()), 'cell')} of {quoted(guarded)} could run as a formula in a spreadsheet, "
            "and got an apostrophe in front. To keep every cell as it is, end the output's name in .parquet."
        ]

    def _count_formulas(self, rows: str) -> dict[int, int]:
        """How many cells could run, in each column that holds text."""
        places = [i for i, column in enumerate(self._columns) if _holds_text(column.type)]
        if not places:
            return {}
        counts = ", ".join(f"count(*) FILTER ({_could_run(f'c{i}::VARCHAR')})" for i in places)
        found = self._main.run(lambda: self._connection.sql(f"SELECT {counts} FROM ({rows})").fetchall()[0])
        return dict(zip(places, found, strict=True))

    def _copy(self, query: str, out: PathLike, settings: str) -> None:
        def copy_to(scratch: Path) -> None:
            try:
                self._connection.execute(f"COPY ({query}) TO {sql_text(scratch)} ({settings}, USE_TMP_FILE false)")
            except duckdb.IOException as error:
                if str(scratch) not in str(error):
                    raise
                cause = str(error).rpartition(": ")[2].partition('"')[0]
                raise OSError(errno.EIO, cause) from error

        with replacing(out) as scratch:
            self._main.run(lambda: copy_to(scratch))


def _holds_text(kind: str) -> bool:
    """Whether a type's values may be written with any characters, unlike numbers, dates and truth values."""
    plain = kind.endswith(("INT", "INTEGER")) or kind in ("FLOAT", "DOUBLE", "BOOLEAN", "DATE")
    return not plain and not (kind.startswith("DECIMAL") and kind.endswith(")"))


def _could_run(text: str) -> str:
    return f"regexp_matches({text}, {sql_text(FORMULA)}) AND NOT regexp_full_match({text}, {sql_text(HARMLESS)})"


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
