"""Files as one table, read by DuckDB without ever guessing a type."""

import contextlib
import functools
import glob
import hashlib
import os
import re
import shutil
import sys
import tempfile
import weakref
import zlib
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

import duckdb
import narwhals as nw

from evenhand.data.cells import Cells, Factor
from evenhand.data.layouts import GZIP, Delimited, JsonLines, Layout, Sheet, first_bytes, sql_path, sql_text
from evenhand.data.lazy import Frame, LazySource
from evenhand.data.options import Reading
from evenhand.data.source import Formula, Key, Source
from evenhand.data.values import NOT_GIVEN, fold, text_of
from evenhand.errors import InputError, closest
from evenhand.output import PathLike
from evenhand.result import Json
from evenhand.stats.bounds import Floats

T = TypeVar("T")
SPACE = "' ' || chr(9) || chr(160)"
_SUFFIXES = {
    **dict.fromkeys((".parquet", ".pq", ".parq"), "parquet"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), "sheet"),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "json"),
}
_SIGNATURES = {rb"PAR1[\0-\x1f]": "parquet", rb"PK\x03\x04": "sheet", rb'(\xef\xbb\xbf)?\s*\{\s*"': "json"}


class SqlSource(LazySource):
    """A table that is a piece of DuckDB SQL, run on a private connection that cannot install anything."""

    def __init__(self) -> None:
        self.scratch = Path(tempfile.mkdtemp(prefix="evenhand-"))
        weakref.finalize(self, shutil.rmtree, self.scratch, ignore_errors=True)
        self.connection = duckdb.connect(
            config={
                "autoinstall_known_extensions": False,
                "temp_directory": str(self.scratch),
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

    def __init__(self, patterns: Sequence[PathLike], wanted: Sequence[str], reading: Reading) -> None:
        super().__init__()
        sheet, encoding = reading.sheet, reading.encoding
        self._marks = "," if reading.decimal == "," else ""
        self._files = self._expand(patterns)
        pool = ThreadPoolExecutor(1)
        self._hashes = pool.map(_fingerprint, self._files, self._files.values())
        pool.shutdown(wait=False)
        self._layouts: list[Layout] = []
        self._parquet: list[Path] = []
        for path, name in self._files.items():
            kind = _format(path, name)
            if kind == "parquet":
                self._parquet.append(path)
            elif kind == "sheet":
                self._layouts.append(Sheet(path, name, sheet, wanted))
            else:
                self._layouts.append((JsonLines if kind else Delimited)(path, name, encoding, wanted))
        self.name = " and ".join(f'"{name}"' for name in list(self._files.values())[:2])
        self._tidied = self._skip_blank = False
        self._types: dict[str, str] = self.run(self._parquet_types) if self._parquet else {}
        Source.__init__(self, list(self._types) or self._layouts[0].columns)
        self.notes += [note for layout in self._layouts for note in layout.notes]

    def _expand(self, patterns: Sequence[PathLike]) -> dict[Path, str]:
        """Each file once, with the name that messages give it."""
        files: dict[Path, str] = {}
        for pattern in patterns:
            path = Path(pattern).expanduser()
            if pattern == "-" or path.is_fifo():
                with (self.scratch / f"stream{len(files)}").open("wb") as copy:
                    shutil.copyfileobj(sys.stdin.buffer if pattern == "-" else path.open("rb"), copy)
                files[Path(copy.name)] = "standard input"
                continue
            files |= {file.resolve(): file.name for file in matching(pattern)}
        if not files:
            raise InputError("No file was given. Name at least one.")
        return files

    @property
    def _read_parquet(self) -> str:
        paths = ", ".join(map(sql_path, self._parquet))
        return f"read_parquet([{paths}], union_by_name=true, hive_types_autocast=false)"

    def _parquet_types(self) -> dict[str, str]:
        table = self.connection.sql(f"FROM {self._read_parquet}")
        return dict(zip(table.columns, map(str, table.types), strict=True))

    def dtype(self, column: str) -> str:
        kind = "VARCHAR" if self._layouts else self._types[self.columns[self.position(column)]]
        numeric = kind.endswith(("INT", "INTEGER", "DOUBLE")) or kind.startswith("DECIMAL")
        return "float32" if kind == "FLOAT" else "number" if numeric else "other"

    def position(self, column: str) -> int:
        return super().position(column) if self._parquet else self._layouts[0].position(column)

    def sql(self, raw: Sequence[str], numbers: Sequence[str]) -> str:
        parts = []
        for i, layout in enumerate(self._layouts):
            if layout.direct is None:
                layout.tidy(self.scratch / f"tidy{i}.csv")
            # Only delimited text is all in one style. Elsewhere, cells that are stored as numbers have points.
            marks = self._marks and (",." if isinstance(layout, Delimited) else ",")
            picked = [f"c{layout.position(name)} AS r{j}" for j, name in enumerate(raw)]
            picked += [
                f"{_parsed(f'c{layout.position(name)}', marks, name in self.counts)} AS n{j}"
                for j, name in enumerate(numbers)
            ]
            every = ", ".join(f"c{j}" for j in range(len(layout.columns)))
            filled = f" WHERE trim(concat({every}), {SPACE}) <> ''" if self._skip_blank else ""
            parts.append(f"SELECT {', '.join(picked)} FROM {layout.direct}{filled}")
        if self._parquet:
            picked = [f"{self._stored(name)}{'::VARCHAR' if parts else ''} AS r{j}" for j, name in enumerate(raw)]
            for j, name in enumerate(numbers):
                column, kind = self._stored(name), self._types[self.columns[self.position(name)]]
                number = _parsed(column, self._marks) if kind == "VARCHAR" else f"{column}::DOUBLE"
                number = f"nullif({number}, 'nan')" if kind in ("FLOAT", "DOUBLE") else number
                picked.append(f"{number} AS n{j}")
            parts.append(f"SELECT {', '.join(picked)} FROM {self._read_parquet}")
        return " UNION ALL ".join(parts)

    def _stored(self, column: str) -> str:
        """A Parquet column's quoted name, once it is known that no file would fill it with nulls."""
        name = self.columns[self.position(column)]
        having = self._parquet_files.get(fold(column))
        if having is not None and (lacking := [path for path in self._parquet if str(path) not in having]):
            raise InputError(f'There is no column "{column}" in "{lacking[0].name}", though other files have it.')
        return '"' + name.replace('"', '""') + '"'

    @functools.cached_property
    def _parquet_files(self) -> dict[str, set[str]]:
        having: dict[str, set[str]] = {}
        if len(self._parquet) > 1:
            query = f"SELECT name, file_name FROM parquet_schema([{', '.join(map(sql_path, self._parquet))}])"
            for name, file in self.connection.sql(query).fetchall():
                having.setdefault(fold(name), set()).add(file)
        return having

    def run(self, query: Callable[[], T]) -> T:
        try:
            return query()
        except (duckdb.InvalidInputException, duckdb.IOException, duckdb.ConversionException) as error:
            if self._tidied or not self._layouts:
                raise InputError(f"Cannot read {self.name}: {str(error).splitlines()[0]}") from error
        self._tidied = True
        for layout in self._layouts:
            layout.direct = None
        return self.run(query)

    def skip_blank_rows(self) -> None:
        """From now on, look at every column of a row to see whether it is blank."""
        self._skip_blank = True

    def aggregate(self, keys: Mapping[str, Key], sums: Mapping[str, Formula]) -> Cells:
        # Looking at every column is slow, so it is done only if some row is blank in the named ones.
        named = [name for name, key in keys.items() if isinstance(key, str)]
        self._skip_blank |= not named
        cells = super().aggregate(keys, sums)
        if self._layouts and not self._skip_blank:
            blank = [cells.keys[name].flags(lambda value: text_of(value) is None) for name in named]
            if functools.reduce(lambda a, b: a & b, blank).any():
                self.skip_blank_rows()
                return super().aggregate(keys, sums)
        return cells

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
            position = layout.position(column)
            for line, cells in layout.body():
                if passes(cells[position]):
                    return f" on line {line} of {layout.name}"
        return ""

    @functools.cached_property
    def _described(self) -> list[Json]:
        return list(self._hashes)

    def describe(self) -> Json:
        return {"files": self._described}


def matching(pattern: PathLike) -> list[Path]:
    """The readable files that a path or a glob names."""
    path = Path(pattern).expanduser()
    if path.is_dir():
        raise InputError(f'"{pattern}" is a folder. Name its files, as in "{path / "*.parquet"}".')
    found = [path] if path.exists() else sorted(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
    if not found:
        near = closest(path.name, [file.name for file in path.parent.glob("*")])
        raise InputError(f'There is no file "{pattern}". {near if "closest" in near else ""}'.strip())
    for file in found:
        if not os.access(file, os.R_OK):
            raise InputError(f'"{file}" cannot be read. Check its permissions.')
    return [file for file in found if not file.is_dir()]


def _parsed(column: str, marks: str = "", count: bool = False) -> str:
    """Text as a number: null if it is missing and infinite if it is malformed, as `select` promises."""
    # With a decimal comma a point may separate thousands, so it is made malformed, not read.
    text = f"translate({column}, '{marks}', '.x')" if marks else column
    text = rf"regexp_replace({text}, '\.\d{{3}}\s*$', 'x')" if count else text
    clean = f"trim({text}, {SPACE})"
    missing = f"coalesce(lower({clean}), '') IN ({', '.join(map(sql_text, NOT_GIVEN))})"
    slow = f"CASE WHEN {missing} THEN NULL ELSE coalesce(TRY_CAST({clean} AS DOUBLE), 'inf'::DOUBLE) END"
    return f"nullif(coalesce(TRY_CAST({text} AS DOUBLE), {slow}), 'nan'::DOUBLE)"


def _format(path: Path, name: str) -> str | None:
    """The format that an extension names. Streams and warehouse exports have none, so their first bytes do."""
    if kind := _SUFFIXES.get(Path(name.lower().removesuffix(".gz")).suffix):
        return kind
    start = first_bytes(path)
    if start.startswith(GZIP):
        with contextlib.suppress(zlib.error):  # The reader explains a damaged file.
            start = zlib.decompressobj(wbits=31).decompress(start, 100)
    return next((kind for mark, kind in _SIGNATURES.items() if re.match(mark, start)), None)


def _fingerprint(path: Path, name: str) -> Json:
    with path.open("rb") as file:
        return {"name": name, "sha256": hashlib.file_digest(file, "sha256").hexdigest()}
