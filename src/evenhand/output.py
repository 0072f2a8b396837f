"""Writing files so that a failure never leaves half of one, and reading versioned ones back."""

import functools
import itertools
import json
import numbers
import os
import re
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from evenhand.errors import EvenhandError, InputError

PathLike = str | os.PathLike[str]
_PARQUET = (".parquet", ".pq", ".parq")
_NOT_WRITTEN = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".json", ".jsonl", ".ndjson", ".tsv", ".gz")

# The two patterns are written so that Python and DuckDB read them alike.
_BLANK = "\\s\v\x1c-\x1f\x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000"
FORMULA = f"^(?:[{_BLANK}]*[-=+@＝＋－＠]|[\t\r])"
"""The start of a cell that a spreadsheet would try to run."""
HARMLESS = " *(?:[-+][$€£]?[.,]?[0-9][0-9.,' \xa0\u202f]*(?:[eE][-+]?[0-9]+)?[%€]?|-+|[+]) *"
"""A whole cell that starts like a formula but has nothing to run: a signed number as people write it, or a dash."""
_FORMULA, _HARMLESS = re.compile(FORMULA), re.compile(HARMLESS)


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` once the block has ended well."""
    given = Path(path)
    try:
        if given.exists() and not given.is_file() and not given.is_dir():
            yield given  # A pipe or a device is written to, never replaced.
        else:
            with _beside(given.resolve()) as scratch:
                yield scratch
    except OSError as error:
        raise InputError(f'Cannot write "{path}": {error.strerror}. Choose another path.') from error


@contextmanager
def _beside(target: Path) -> Iterator[Path]:
    scratch = target.with_name(f".{os.urandom(6).hex()}.tmp")  # Collectors that watch for an extension skip it.
    try:
        yield scratch
        with scratch.open("ab") as written:
            os.fsync(written.fileno())
        if target.is_file():
            scratch.chmod(target.stat().st_mode)
        scratch.replace(target)
    finally:
        if scratch.exists():
            scratch.unlink()


def write_text(path: PathLike, text: str) -> None:
    """Write UTF-8 text atomically."""
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")


def json_text(value: object, *, indent: int | None = None) -> str:
    """Strict JSON: a NaN that reaches this point is a fault, not a number to publish."""
    return json.dumps(value, allow_nan=False, indent=indent) + "\n"


def table_format(path: PathLike, *, parquet: bool = True) -> str:
    """The format that the name of an output asks for: "csv" or, if `parquet` allows it, "parquet"."""
    suffix = Path(path).suffix.lower()
    if parquet and suffix in _PARQUET:
        return "parquet"
    if suffix in _PARQUET + _NOT_WRITTEN:
        endings = ".csv or .parquet" if parquet else ".csv"
        raise InputError(f'"{path}" would hold CSV under the extension {suffix}. End its name in {endings}.')
    return "csv"


def write_csv(path: PathLike, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Write a table in which no cell can become a formula when a spreadsheet opens it."""
    _write_cells(path, header, (map(csv_cell, row) for row in rows))


def write_csv_columns(path: PathLike, header: Sequence[str], columns: Iterable[Iterable[object]]) -> None:
    """The same for a long table, whose values repeat. Those in a column are of one type, as 1 and 1.0 are equal."""
    cells = [map(functools.cache(csv_cell), column) for column in columns]
    _write_cells(path, header, zip(*cells, strict=True))


def _write_cells(path: PathLike, header: Sequence[str], rows: Iterable[Iterable[str]]) -> None:
    table_format(path, parquet=False)
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        file.writelines(",".join(row) + "\r\n" for row in itertools.chain([map(csv_cell, header)], rows))


def csv_cell(value: object) -> str:
    """A value as CSV. Quoting all text keeps a spreadsheet that expects semicolons from splitting a cell."""
    if isinstance(value, int | float | numbers.Number):
        return str(value)
    return '"' + _inert("" if value is None else str(value)).replace('"', '""') + '"'


def _inert(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) and not _HARMLESS.fullmatch(text) else text


@contextmanager
def stored(path: PathLike, kinds: Container[str], version: int, what: str) -> Iterator[dict[str, Any]]:
    """Yield a saved JSON object of one of some kinds, in any format from 1 up to `version`.

    A key that is missing or wrong in the block means damage.
    """
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Give the path of a saved {what}. This is of type {type(path).__name__}.")
    try:
        found = json.loads(Path(path).read_text(encoding="utf-8-sig"), parse_constant=_refuse_constant)
        if not isinstance(found, dict) or str(found.get("kind")) not in kinds:
            raise InputError(f'"{path}" is not a saved {what}.')
        if not isinstance(found["format"], int | float):
            raise ValueError("its format is no number")
        if found["format"] not in range(1, version + 1):
            raise InputError(f'"{path}" has format {found["format"]}, but this Evenhand reads {version}. Upgrade it.')
        yield found
    except EvenhandError:
        raise
    except OSError as error:
        raise InputError(f'Cannot read "{path}": {error.strerror}. Check the path.') from error
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f'"{path}" is a damaged {what} ({error!r}). Restore it, or make it again.') from error


def _refuse_constant(name: str) -> None:
    """Python reads NaN and Infinity, but they are no JSON, and are never written."""
    raise ValueError(f"it holds {name}")
