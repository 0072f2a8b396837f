"""Files as one table, read by DuckDB without ever guessing a type."""

import functools
import itertools
import os
import re
import shutil
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple, TypeVar

import duckdb
import narwhals as nw

from evenhand.data.aliases import other_name, renamed, with_aliases, with_more_aliases
from evenhand.data.cells import Cells, Factor
from evenhand.data.columns import Columns
from evenhand.data.delimited import Delimited
from evenhand.data.json_lines import JsonLines
from evenhand.data.layouts import Layout, sql_text
from evenhand.data.lazy import Frame, LazySource, plain_digits
from evenhand.data.options import Reading
from evenhand.data.parquet import Parquet, by_schema, read_parquet
from evenhand.data.paths import File, copies, gather, matching, no_room, scratch_folder
from evenhand.data.repeats import identifiers_among
from evenhand.data.sheet_joins import path_to_paste
from evenhand.data.sheets import Sheet, sheets_of
from evenhand.data.signs import DIGITS, DROPPED, SPACES, ZERO, Notation
from evenhand.data.source import HAS_ID, ById, Formula, Key, Source
from evenhand.data.values import NOT_GIVEN, fold, text_of
from evenhand.errors import InputError, listing, option
from evenhand.output import PathLike
from evenhand.result import InputFile
from evenhand.stats.bounds import Floats

__all__ = ["FileSource", "SqlSource", "matching"]

T = TypeVar("T")
Part = Layout | Parquet
"""What DuckDB reads in one scan."""

SPACE = "' ' || chr(9) || chr(160)"
_REJECTIONS = (
    duckdb.InvalidInputException,
    duckdb.IOException,
    duckdb.ConversionException,
    duckdb.NotImplementedException,  # for a line that is longer than its buffers
)
_FAULTS = (duckdb.Error, UnicodeDecodeError)
"""Damaged bytes fail in many ways, and may even be quoted in the error."""


class _OtherName(NamedTuple):
    column: str
    name: str
    having: Part
    lacking: Part


class SqlSource(LazySource):
    """A table that is a piece of DuckDB SQL, run on a private connection that cannot install anything."""

    def __init__(self) -> None:
        folder = scratch_folder()
        if folder:
            weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        # Most files need no working copy. Without a folder, only an attempt to make one fails.
        self.scratch = folder or Path(os.devnull)
        self.connection = duckdb.connect(
            config={
                "autoinstall_known_extensions": False,
                "temp_directory": str(folder or ""),
                "enable_external_file_cache": False,
            }
        )
        self.connection.execute("SET enable_progress_bar = false")

    def sql(self, raw: Sequence[str], numbers: Sequence[str]) -> str:
        """The query behind `select`."""
        raise NotImplementedError

    def select(self, raw: Sequence[str], numbers: Sequence[str]) -> Frame:
        return nw.from_native(self.connection.sql(self.sql(raw, numbers)))


class FileSource(SqlSource):
    """One or more files with the same columns, in any order and any mix of formats."""

    json_reader = JsonLines
    repeats_keys = False
    """Whether a join has found rows in it that only repeat another, and must take one of each."""
    differing: Sequence[str] = ()
    """The columns that the join leaves out, since those rows differ in them."""

    def __init__(
        self, paths: Sequence[PathLike], wanted: Sequence[str], reading: Reading, *, is_joined: bool = False
    ) -> None:
        """A table that `is_joined` to another may repeat rows, since the join reads each once."""
        super().__init__()
        self._decimal_comma = reading.decimal == ","
        self._wanted = wanted
        self.aliases = reading.alias
        self._is_joined = is_joined
        self._in_one_unit: set[str] = set()
        self._tidied = False
        self._skip_blank = False
        self._files = gather(paths, reading.pattern, self.scratch)
        self._places = {file: place for place, file in enumerate(self._files)}
        self.name = " and ".join(f'"{file.name}"' for file in self._files[:2])
        background = ThreadPoolExecutor(2)
        try:
            self._parts = list(self._open(with_aliases(wanted, reading.alias), reading, background))
            self._hashes = self._start_hashing(background)
        finally:
            background.shutdown(wait=False)
        if reading.alias:
            for part in self._parts:
                part.columns = renamed(part.columns, reading.alias)
        self._layouts = [part for part in self._parts if isinstance(part, Layout)]
        self.sheets = [part for part in self._parts if isinstance(part, Sheet)]
        self._parquet = [part for part in self._parts if isinstance(part, Parquet)]
        Source.__init__(self, self._column_names(wanted, reading))
        self.notes += [note for layout in self._layouts for note in layout.notes]
        self._refuse_copies()
        may_overlap = reading.totals == "keep" or reading.latest_of or is_joined
        if (len(self._files) > 1 or len(self._parts) > 1) and not may_overlap:
            from evenhand.data.part_scans import refuse_overlaps

            refuse_overlaps(self, self._parts, wanted)

    def _open(self, wanted: Sequence[str], reading: Reading, background: Executor) -> Iterator[Part]:
        for kind, files in itertools.groupby(self._files, File.format):
            if kind == "parquet":
                yield from self._open_parquet(list(files), wanted)
            elif kind == "sheet":
                workbooks = list(files)
                place = path_to_paste(workbooks)
                for file in workbooks:
                    yield from sheets_of(file, place, wanted, reading, is_joined=self._is_joined)
            elif kind == "json":
                yield from (self.json_reader(file, wanted, reading.encoding, self._recoded(file)) for file in files)
            else:
                yield from (Delimited(file, wanted, reading, background, self._recoded(file)) for file in files)

    def _recoded(self, file: File) -> Path:
        return self.scratch / f"utf8-{self._places[file]}"

    def _start_hashing(self, background: Executor) -> list[Future[str]]:
        return [background.submit(file.sha256) for file in self._files]

    def _open_parquet(self, files: Sequence[File], wanted: Sequence[str]) -> list[Parquet]:
        try:
            return [Parquet(alike, wanted, self.connection) for alike in by_schema(files, self.connection)]
        except _FAULTS:
            self._refuse_damaged(files, rows=0)
            raise

    def _column_names(self, wanted: Sequence[str], reading: Reading) -> list[str]:
        """The stored columns, then those that folders add."""
        if self._parquet:
            names = list(self._parquet[0].columns)
            for part in self._parquet[1:]:
                known = set(map(fold, names))
                names += [name for name in part.columns if fold(name) not in known]
        else:
            names = list(self._layouts[0].columns)
        partitions = [file.partitions() for file in self._files]
        stored = set(map(fold, names))
        added = [name for name in partitions[0] if fold(name) not in stored and all(name in p for p in partitions)]
        if self._parquet or reading.pattern:
            return names + added
        # A text file may lie under a folder such as run=3 by accident.
        return names + [name for name in added if fold(name) in map(fold, wanted)]

    def _refuse_copies(self) -> None:
        part_of = {file: part for part in self._parts for file in _files_of(part)}
        for same_bytes in copies(self._files):
            part = part_of[same_bytes[0]]
            if self._is_empty(part, same_bytes[0]):
                continue
            added = [name for name in self.columns if is_partition(part, name)]
            seen: dict[tuple[str | None, ...], File] = {}
            for file in same_bytes:
                first = seen.setdefault(tuple(file.partitions().get(name) for name in added), file)
                if first is not file:
                    one, other = (first.path, file.path) if first.name == file.name else (first.name, file.name)
                    raise InputError(
                        f'"{one}" and "{other}" hold the same bytes, so everyone in them would be counted twice. '
                        "Leave one out."
                    )

    def refuse_two_units(self, columns: Columns, names: Sequence[str]) -> None:
        unchecked = [name for name in names if columns.has_placeholders(name) and fold(name) not in self._in_one_unit]
        if unchecked and (len(self._files) > 1 or len(self._parts) > 1):
            from evenhand.data.file_units import refuse_units_by_file

            refuse_units_by_file(self, self._parts, columns, unchecked)
        self._in_one_unit.update(map(fold, names))

    def _is_empty(self, part: Part, file: File) -> bool:
        if isinstance(part, Layout):
            return next(part.body(), None) is None
        return not self.connection.sql(f"SELECT 1 FROM {read_parquet([file])} LIMIT 1").fetchall()

    def position(self, column: str) -> int:
        try:
            return self._position(column)
        except InputError:
            self._refuse_other_names([column])
            raise

    def _position(self, column: str) -> int:
        if self._parquet or is_partition(self._parts[0], column):
            try:
                return super().position(column)
            except InputError:
                self._parts[0].position(column)  # Its error says more about the file.
                raise
        return self._layouts[0].position(column)

    def dtype(self, column: str) -> str:
        kinds = self._kinds(column)
        if kinds == {"FLOAT"}:
            return "float32"
        return "number" if all(map(_is_numeric, kinds)) else "other"

    def _kinds(self, column: str) -> set[str]:
        """The types that a column has in the files."""
        if not self._parquet:
            return {"VARCHAR"}
        self.position(column)
        return {_kind(part, column) for part in self._parts}

    def sql(self, raw: Sequence[str], numbers: Sequence[str]) -> str:
        picked = self._picked(aliased("r", raw), aliased("n", numbers))
        queries = []
        for index, part in enumerate(self._parts):
            queries.append(f"SELECT {', '.join(picked[index])} FROM {self.table(part, index)}")
        return " UNION ALL ".join(queries)

    def _picked(self, raw: Mapping[str, str], numbers: Mapping[str, str]) -> list[list[str]]:
        """For each part, the SQL for some columns as they stand and some as numbers. They are given by alias."""
        if len(self._parts) > 1:
            self._refuse_other_names([*raw.values(), *numbers.values()])
        kinds = {name: self._kinds(name) for name in (*raw.values(), *numbers.values())}
        picked = []
        for part in self._parts:
            cells = [f"{_raw(part, name, kinds[name])} AS {alias}" for alias, name in raw.items()]
            cells += [f"{self._number(part, name, kinds[name])} AS {alias}" for alias, name in numbers.items()]
            picked.append(cells)
        return picked

    def _refuse_other_names(self, columns: Sequence[str]) -> None:
        """Say how to read columns that some parts seem to have under other names, all in one go."""
        first = next(self._other_names(columns), None)
        if first is None:
            return
        aliases: dict[str, list[str]] = {}
        used = [*columns, *self._wanted, *identifiers_among(self.columns)]
        for found in self._other_names(list(dict.fromkeys(used))):
            aliases.setdefault(found.column, []).append(found.name)
        pairs = [f'"{name}" is "{column}"' for column, names in aliases.items() for name in dict.fromkeys(names)]
        raise InputError(
            f'There is no column "{first.column}" in {first.lacking.name}, though {first.having.name} has one. If '
            f"{listing(pairs, len(pairs))}, give {option('alias', with_more_aliases(self.aliases, aliases))}."
        ) from None

    def _other_names(self, columns: Sequence[str]) -> Iterator[_OtherName]:
        for column in columns:
            lacking = [part for part in self._parts if fold(column) not in map(fold, part.columns)]
            having = next((part for part in self._parts if part not in lacking), None) if lacking else None
            if having is None:
                continue
            for part in lacking:
                if not is_partition(part, column) and (name := other_name(column, having.columns, part.columns)):
                    yield _OtherName(column, name, having, part)

    def table(self, part: Part, index: int) -> str:
        """The SQL that reads one part. Ask for its cells first, since a sheet is copied with only those."""
        if isinstance(part, Parquet):
            return part.direct
        if part.direct is None:
            part.tidy(self.scratch / f"tidy{index}.csv")
        if not self._skip_blank or part.is_tidy:
            return f"{part.direct}"
        every_cell = ", ".join(f"c{i}" for i in range(len(part.columns)))
        is_filled = f"trim(concat({every_cell}), {SPACE}) <> ''"
        # The first character settles it for most rows, which saves joining their cells.
        return f"{part.direct} WHERE CASE WHEN c0 >= '!' AND c0 < '~' THEN true ELSE {is_filled} END"

    def _number(self, part: Part, column: str, kinds: set[str]) -> str:
        cell = cell_sql(part, column)
        kind = _kind(part, column)
        if kind == "VARCHAR" and (notation := self.signs.of(column)):
            return _parsed(_without_signs(cell, notation))
        if kind == "VARCHAR":
            return _parsed(cell, self._decimal_marks(part), isinstance(part, Layout) and column in self.counts)
        if kind != "BOOLEAN" and not _is_numeric(kind):  # A date or a list is as malformed as a word.
            return _parsed(f"{cell}::VARCHAR")
        if kind == "FLOAT" and len(kinds) > 1:
            # Widening would make 0.7 into 0.699999988, which misses a threshold that the other files' 0.7 meets.
            cell = f"{cell}::VARCHAR"
        return f"nullif({cell}::DOUBLE, 'nan')" if kind in ("FLOAT", "DOUBLE") else f"{cell}::DOUBLE"

    def _decimal_marks(self, part: Part) -> str:
        if not self._decimal_comma:
            return ""
        # Only delimited text is all in one style. Elsewhere, cells that are stored as numbers have points.
        return ",." if isinstance(part, Delimited) else ","

    def run(self, query: Callable[[], T]) -> T:
        try:
            result = query()
        except _FAULTS as error:
            self._mend(error)
            return self.run(query)
        self.confirm()
        return result

    def confirm(self) -> None:
        """Wait for the checks that large files get while they are queried."""
        for layout in self._layouts:
            layout.confirm()

    def _mend(self, error: Exception) -> None:
        """Have the text files copied tidily for another attempt, or explain why the query failed."""
        if "No space left" in str(error) or str(self.scratch / "duckdb_temp") in str(error):
            raise no_room(self.name, str(error).splitlines()[0]) from None
        if isinstance(error, _REJECTIONS) and self._layouts and not self._tidied:
            self._tidied = True
            for layout in self._layouts:
                layout.direct = None
            return
        if not isinstance(error, duckdb.BinderException | duckdb.ParserException | duckdb.InterruptException):
            self._refuse_damaged([file for part in self._parquet for file in part.files])
        if isinstance(error, _REJECTIONS):
            raise InputError(f"Cannot read {self.name}: {str(error).splitlines()[0]}") from error
        raise error

    def _refuse_damaged(self, files: Sequence[File], rows: int | None = None) -> None:
        """Read Parquet files one by one, to name the one at fault."""
        for file in files:
            table = f"FROM {read_parquet([file])} LIMIT {'ALL' if rows is None else rows}"
            try:
                with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
                    connection.sql(f"SELECT max(hash(COLUMNS(*))) FROM ({table})").fetchall()
            except _FAULTS as error:
                raise InputError(
                    f'Cannot read "{file.name}": it is damaged, or is not Parquet ({str(error).splitlines()[0]}). '
                    "Copy or export it again."
                ) from None

    def skip_blank_rows(self) -> None:
        """From now on, look at every column of a row to see whether it is blank."""
        self._skip_blank = True

    def aggregate(self, keys: Mapping[str, Key], sums: Mapping[str, Formula]) -> Cells:
        # Looking at every column is slow, so it is done only if some row is blank in the named ones.
        named = [name for name, key in keys.items() if isinstance(key, str) and not self._from_a_folder(key)]
        if not named:
            self.skip_blank_rows()
        cells = super().aggregate(keys, sums)
        if self._layouts and not self._skip_blank:
            blank = [cells.keys[name].flags(lambda value: text_of(value) is None) for name in named]
            if functools.reduce(lambda a, b: a & b, blank).any():
                self.skip_blank_rows()
                return super().aggregate(keys, sums)
        return cells

    def by_id(self, id: str, keys: Mapping[str, Key], sums: Mapping[str, Formula], *, placeholders: bool) -> ById:
        if self._from_a_folder(id):
            self.skip_blank_rows()
        found = super().by_id(id, keys, sums, placeholders=placeholders)
        if self._layouts and not self._skip_blank and None in found.cells.keys[HAS_ID].levels:
            self.skip_blank_rows()
            return super().by_id(id, keys, sums, placeholders=placeholders)
        return found

    def _from_a_folder(self, column: str) -> bool:
        return any(is_partition(layout, column) for layout in self._layouts)

    def fetch(
        self, factors: Sequence[str] = (), numbers: Sequence[str] = ()
    ) -> tuple[dict[str, Factor], dict[str, Floats]]:
        self.skip_blank_rows()
        return super().fetch(factors, numbers)

    def malformed(self, column: str) -> InputError:
        query = f"SELECT r0::VARCHAR FROM ({self.sql([column], [column])}) WHERE isinf(n0) LIMIT 1"
        return self.not_a_number(column, self.connection.sql(query).fetchall()[0][0].strip())

    def locate(self, column: str, test: Callable[[str], bool]) -> str:
        passes = functools.lru_cache(4096)(test)
        for layout in self._layouts:
            if is_partition(layout, column):
                continue
            position = layout.position(column)
            for line, cells in layout.body():
                if passes(cells[position]):
                    return f" on line {line} of {layout.name}"
        return ""

    def places(self) -> list[str]:
        places = []
        for part in self._parts:
            sheet = f"?sheet={part.title}" if isinstance(part, Sheet) and part.among_others else ""
            places += [f"{file.path}{sheet}" for file in _files_of(part)]
        return places

    def files(self) -> tuple[InputFile, ...]:
        hashes = zip(self._files, self._hashes, strict=True)
        return tuple(InputFile(file.name, sha256.result()) for file, sha256 in hashes)


def aliased(letter: str, names: Sequence[str]) -> dict[str, str]:
    """Columns by the aliases that `select` gives them."""
    return {f"{letter}{i}": name for i, name in enumerate(names)}


def _files_of(part: Part) -> Sequence[File]:
    return part.files if isinstance(part, Parquet) else [part.file]


def is_partition(part: Part, column: str) -> bool:
    """Whether a column comes from the names of folders. A stored column always wins."""
    name = fold(column)
    in_folders = all(name in map(fold, file.partitions()) for file in _files_of(part))
    return in_folders and name not in map(fold, part.columns)


def _kind(part: Part, column: str) -> str:
    return "VARCHAR" if isinstance(part, Layout) or is_partition(part, column) else part.kind(column)


def _is_numeric(kind: str) -> bool:
    return kind.endswith(("INT", "INTEGER")) or _has_fractions(kind)


def _has_fractions(kind: str) -> bool:
    return kind in ("FLOAT", "DOUBLE") or (kind.startswith("DECIMAL") and kind.endswith(")"))


def cell_sql(part: Part, column: str) -> str:
    """The SQL for a column's values, whether it is stored or comes from folders."""
    if not is_partition(part, column):
        return part.cell(column)
    values = []
    for file in _files_of(part):
        value = {fold(name): value for name, value in file.partitions().items()}[fold(column)]
        values.append("NULL::VARCHAR" if value is None else sql_text(value))
    return values[0] if len(set(values)) == 1 else f"[{', '.join(values)}][file_index::BIGINT + 1]"


def _raw(part: Part, column: str, kinds: set[str]) -> str:
    """A column as it stands. Where the files' types differ it is text, which rounds nothing."""
    cell = cell_sql(part, column)
    if len(kinds) == 1 or all(kind.startswith(("DATE", "TIMESTAMP")) for kind in kinds):
        return cell
    return plain_digits(cell) if _has_fractions(_kind(part, column)) else f"{cell}::VARCHAR"


def _without_signs(column: str, notation: Notation) -> str:
    """`Notation.number` in SQL, as text that `_parsed` reads."""
    digits = f"regexp_replace({column}, {sql_text(DROPPED)}, '', 'g')"
    if notation.zero:
        is_zero = f"regexp_full_match(trim({column}, {sql_text(SPACES)}), {sql_text(ZERO)})"
        digits = f"CASE WHEN {is_zero} THEN '0' ELSE {digits} END"
    plain = f"replace(replace({digits}, '{notation.separator}', ''), '{notation.mark}', '.')"
    return f"CASE WHEN regexp_full_match({digits}, {sql_text(DIGITS[notation.mark])}) THEN {plain} ELSE {column} END"


def _parsed(column: str, marks: str = "", count: bool = False) -> str:
    """Text as a number: null if it is missing and infinite if it is malformed, as `select` promises."""
    # With a decimal comma a point may separate thousands, so it is made malformed, not read.
    text = f"translate({column}, '{marks}', '.x')" if marks else column
    text = rf"regexp_replace({text}, '\.\d{{3}}\s*$', 'x')" if count else text
    clean = f"trim({text}, {SPACE})"
    # DuckDB may run `IN` as a join, which would lose the order of rows.
    words = "|".join(map(re.escape, NOT_GIVEN))
    missing = f"regexp_full_match(coalesce(lower({clean}), ''), {sql_text(words)})"
    slow = f"CASE WHEN {missing} THEN NULL ELSE coalesce(TRY_CAST({clean} AS DOUBLE), 'inf'::DOUBLE) END"
    return f"nullif(coalesce(TRY_CAST({text} AS DOUBLE), {slow}), 'nan'::DOUBLE)"
