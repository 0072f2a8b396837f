"""What every file of text cells has: a header, and rows with their line numbers.

DuckDB reads a file's body, as text and with nothing left to guess. A file that it rejects, or cannot
open, is first copied row by row into a tidy CSV, which is also where a fault gets its line number.
"""

import csv
import glob
import math
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, TextIO

from evenhand.data.paths import File, writing_scratch
from evenhand.data.source import find_column
from evenhand.data.totals import Row, TotalsFinder
from evenhand.data.values import fold, number_of, text_of
from evenhand.errors import InputError, listing, option, plural, quoted

HEAD_LINES = 200
"""The header is looked for in this many lines."""
TAIL_ROWS = 1000
"""Totals are first looked for in this many last rows."""
MAX_LINE = 16_000_000
"""The most characters in a line or a cell."""


def sql_text(text: object) -> str:
    """A SQL string literal."""
    return "'" + str(text).replace("'", "''") + "'"


def sql_path(path: Path) -> str:
    """A literal that names exactly one local file, whatever characters are in its name."""
    return sql_text(glob.escape(str(path.resolve())))


def read_csv(path: Path, width: int, *settings: str) -> str:
    """The SQL that reads a CSV file as the text columns c0, c1, ..."""
    columns = ", ".join(f"c{i}: 'VARCHAR'" for i in range(width))
    return (
        f"read_csv({sql_path(path)}, columns={{{columns}}}, quote='\"', escape='\"', header=false, "
        f"auto_detect=false, strict_mode=true, hive_partitioning=false, {', '.join(settings)})"
    )


def is_blank(cells: Sequence[str]) -> bool:
    """Whether a row holds nothing but spaces."""
    return not "".join(cells).strip()


class Header(NamedTuple):
    """The row that serves best as a header. Of two candidates, the greater is the better."""

    wanted: int
    """How many of the wanted names it holds."""
    filled: int
    """How many of its cells are not empty."""
    row: Row


def find_header(head: Sequence[Row], wanted: Iterable[str]) -> Header:
    """The first row with most of the wanted names. A title loses a tie, since it fills few cells."""
    names = {fold(name) for name in wanted}

    def as_header(row: Row) -> Header:
        _, cells = row
        return Header(len(names.intersection(map(fold, cells))), sum(bool(cell.strip()) for cell in cells), row)

    rows = head or [(1, [])]
    first = as_header(rows[0])
    if first.wanted == len(names) and 2 * first.filled > max(len(cells) for _, cells in rows):
        return first  # No later row can do better.
    candidates = list(map(as_header, rows))
    half_width = max(candidate.filled for candidate in candidates) / 2
    return max(candidates, key=lambda candidate: (candidate.wanted, candidate.filled > half_width))


class Layout:
    """A file of text cells. Subclasses say how to walk its rows."""

    columns: list[str]
    header_line = 0
    direct: str | None = None
    """The SQL that reads the file as columns c0, c1, ..., if DuckDB can."""
    is_tidy = False
    """Whether `direct` reads a tidy copy, which has no blank rows."""

    def __init__(self, file: File, wanted: Sequence[str]) -> None:
        self.file = file
        self.name = f'"{file.name}"'
        self.wanted = wanted
        self.notes: list[str] = []
        self._totals_lines: set[int] = set()

    def rows(self) -> Iterator[Row]:
        """Every row with its line number, the header and what is above it included."""
        raise NotImplementedError

    def rough_size(self) -> int:
        """About how many rows there are, without reading them."""
        raise NotImplementedError

    def plain_columns(self) -> list[str]:
        """The columns that the file stores."""
        return self.columns

    def body(self) -> Iterator[Row]:
        """The rows that stand for people, each as wide as the header."""
        width = len(self.columns)
        named = max((i + 1 for i, name in enumerate(self.columns) if name), default=0)
        for line, cells in self._below_header():
            if line in self._totals_lines:
                continue
            if len(cells) != width:
                if len(cells) < named or not is_blank(cells[width:]):
                    raise self._ragged(line, len(cells), named)
                cells = (cells + [""] * width)[:width]
            yield line, cells

    def _below_header(self) -> Iterator[Row]:
        return ((line, cells) for line, cells in self.rows() if line > self.header_line and not is_blank(cells))

    def _ragged(self, line: int, cells: int, named: int) -> InputError:
        message = (
            f"Line {line} of {self.name} has {plural(cells, 'cell')}, but the header has {named}. "
            "Mend this ragged row, or delete it if it is a note."
        )
        if cells > named:
            message += " A value that holds the separator, such as a decimal comma, needs quotes around it."
        return InputError(message)

    def tidy(self, target: Path) -> None:
        """Copy the body to a file that DuckDB will accept."""
        with writing_scratch(self.name), target.open("w", encoding="utf-8", newline="") as out:
            csv.writer(out).writerow(range(len(self.columns)))  # DuckDB takes its line end from the first line.
            self._write_body(out)
        self.is_tidy = True
        longest = 2 * MAX_LINE
        sizes = f"max_line_size={longest}, buffer_size={longest}"
        self.direct = read_csv(target, len(self.columns), "delim=','", "skip=1", "compression='none'", sizes)

    def _write_body(self, out: TextIO) -> None:
        csv.writer(out, quoting=csv.QUOTE_ALL).writerows(cells for _, cells in self.body())

    def confirm(self) -> None:
        """Refuse a file that DuckDB accepts but misreads. This follows each query, so that both can work at once."""

    def cell(self, column: str) -> str:
        """The SQL for a column's text, among the columns of `direct`."""
        return f"c{self.position(column)}"

    def every_cell(self) -> list[str]:
        """The SQL for each column's text, in order."""
        return [f"c{i}" for i in range(len(self.columns))]

    def position(self, column: str) -> int:
        """The index of a column in this file."""
        try:
            return find_column(self.columns, column, f"{self.name} (header on line {max(self.header_line, 1)})")
        except InputError as error:
            raise InputError(f"{error} {self._layout_advice()}".strip()) from None

    def _layout_advice(self) -> str:
        """The option that would give this file its columns, if the fault seems to be in its layout."""
        return self._header_advice(self.columns)

    def _header_advice(self, first_row: Sequence[str]) -> str:
        if not self.header_line or set(map(fold, self.wanted)) & set(map(fold, first_row)):
            return ""
        names = ",".join(f"column{i + 1}" for i in range(len(first_row)))
        has_number = any(math.isfinite(number_of(cell)) for cell in first_row)
        opening = "That line seems to be data. If" if has_number else "If"
        return f"{opening} the file has no header, name its columns in order: {option('header', names)}"

    def _take_header(self, head: Sequence[Row], given: Sequence[str]) -> None:
        """Find the header among the first rows, unless the user has given the names."""
        filled = [(line, cells) for line, cells in head if not is_blank(cells)]
        if not filled:
            raise InputError(f"{self.name} is empty. It needs a header and at least one row.")
        if given:
            self._take_names(given, *filled[0])
            return
        self.header_line, cells = find_header(filled, self.wanted).row
        self.columns = [text_of(cell) or "" for cell in cells]
        if filled[0][0] < self.header_line:
            self.notes.append(
                f"The header of {self.name} is on line {self.header_line}; the text above it was skipped."
            )

    def _take_names(self, names: Sequence[str], line: int, first_row: Sequence[str]) -> None:
        self.columns = list(names)
        if len(first_row) < len(names) or not is_blank(first_row[len(names) :]):
            raise InputError(
                f"--header names {plural(len(names), 'column')}, but line {line} of {self.name} has "
                f"{plural(len(first_row), 'cell')}: {quoted(cell[:40] for cell in first_row)}. "
                f"{self._separator_advice(first_row) or 'Give one name for each cell.'}"
            )
        repeated = sum(fold(name) == fold(cell) for name, cell in zip(names, first_row, strict=False))
        if repeated == len(names):
            self.header_line = line
        elif repeated > len(names) / 2:
            raise InputError(f"Line {line} of {self.name} is a header already. Leave --header out.")

    def _separator_advice(self, cells: Sequence[str]) -> str:
        return ""

    def _settle_totals(self, tail: Sequence[list[str]], choice: str) -> None:
        """Refuse totals rows, or leave them out, as the `totals` option says."""
        if choice == "keep":
            return
        totals = TotalsFinder(self._below_last_header(tail[-TAIL_ROWS:]))
        if choice != "skip" and not totals.suspected():
            return
        found = totals.find(self._below_header())
        if not found:
            return
        if choice != "skip":
            raise InputError(
                f'Line {found[0].line} of {self.name} looks like a totals row ("{found[0].label}"): '
                f"it {found[0].evidence}. To leave such rows out, use {option('totals', 'skip')}. "
                f"If they are people, use {option('totals', 'keep')}."
            )
        self._totals_lines = {total.line for total in found}
        places = listing(f'line {total.line} ("{total.label}")' for total in found)
        self.notes.append(f"Left out {plural(len(found), 'totals row')} of {self.name}: {places}.")
        self.direct = None

    def _below_last_header(self, rows: Sequence[list[str]]) -> list[list[str]]:
        body: list[list[str]] = []
        for cells in rows:
            if self._is_the_header(cells):
                body.clear()
            elif not is_blank(cells):
                body.append(cells)
        return body

    def _is_the_header(self, cells: Sequence[str]) -> bool:
        if len(cells) != len(self.columns):
            return False
        return all((text_of(cell) or "") == name for cell, name in zip(cells, self.columns, strict=True))
