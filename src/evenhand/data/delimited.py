"""CSV, TSV and their kin."""

import csv
import functools
import itertools
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future
from pathlib import Path

from evenhand.data.layouts import HEAD_LINES, MAX_LINE, find_header, is_blank, read_csv, sql_text
from evenhand.data.options import Reading
from evenhand.data.paths import File
from evenhand.data.quotes import RowShape, has_doubtful_line
from evenhand.data.text import TextFile
from evenhand.data.totals import Row
from evenhand.errors import InputError, option

_USUAL_SEPARATORS = ",;\t|"
_NAMED_SEPARATORS = {"space": " ", "tab": "\t", "\\t": "\t"}
_STAND_IN = "\x1f"
"""Takes the place of a separator of several characters, which the csv module does not accept."""
_END = "\0end"
"""A line put after the last. It comes back as a row of its own unless a quote is still open."""
_TAIL_BYTES = 1 << 16
_LARGE_BYTES = 10_000_000


class Delimited(TextFile):
    """A file with a separator between its cells."""

    def __init__(
        self, file: File, wanted: Sequence[str], reading: Reading, background: Executor, recoded: Path
    ) -> None:
        super().__init__(file, wanted, reading.encoding, recoded)
        # The csv module has one limit for the whole process, so it is only ever raised.
        csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
        self._large = self.path.stat().st_size > _LARGE_BYTES
        self._head = list(itertools.islice(self.lines(), HEAD_LINES))
        if self._head and "\0" in self._head[0]:
            raise self._undecodable()
        self.separator = self._choose_separator(reading)
        self._take_header(self._sample(self._head, self.separator), reading.header)
        if self._suits_duckdb():
            compression = "gzip" if self.gzipped else "none"
            settings = f"delim={sql_text(self.separator)}, skip={self.header_line}, compression='{compression}'"
            self.direct = read_csv(self.path, len(self.columns), settings)
        if reading.totals != "keep":
            self._settle_totals(self._tail(), reading.totals)
        self._doubtful_line: Future[bool] | None = None
        if self.direct and self._large:
            self._doubtful_line = background.submit(self._has_doubtful_line)
        elif self.direct and self._has_doubtful_line():
            self._check_every_row()

    def _choose_separator(self, reading: Reading) -> str:
        if reading.separator is not None:
            if not reading.separator or set(reading.separator) & set('"\r\n'):
                raise InputError(
                    f"The separator cannot be empty, or hold a quote or a line end. Try {option('separator', ';')}"
                )
            return _NAMED_SEPARATORS.get(reading.separator, reading.separator)

        def merit(separator: str) -> tuple[int, int]:
            header = find_header(self._sample(self._head, separator), self.wanted)
            if reading.header:
                return len(header.row[1]) == len(reading.header), header.filled
            return header.wanted, header.filled

        # Separators that the text lacks all read it alike, so only the first of those is tried.
        text = "".join(self._head)
        repeats = [separator for separator in _USUAL_SEPARATORS if separator not in text][1:]
        return max((separator for separator in _USUAL_SEPARATORS if separator not in repeats), key=merit)

    def _suits_duckdb(self) -> bool:
        if self.separator == " " or len(self.separator.encode()) > 4:
            return False
        # DuckDB and the csv module count lines alike only where no quote or lone return is involved.
        above = "".join(self._head[: self.header_line])
        return self.header_line == 1 or not re.search(r'"|\r(?!\n)', above)

    def confirm(self) -> None:
        if self._doubtful_line and self._doubtful_line.result():
            self._check_every_row()
        self._doubtful_line = None

    def _has_doubtful_line(self) -> bool:
        with self._open("rb") as stream:
            return has_doubtful_line(stream)

    def _check_every_row(self) -> None:
        deque(self.rows(), maxlen=0)

    def rows(self) -> Iterator[Row]:
        start = 1
        for cells, lines in _records(self.lines(), self.separator):
            if cells is None:
                raise InputError(
                    f"A quote opens on line {start} of {self.name} and does not close. Close or delete it."
                )
            end = start + len(lines) - 1
            if end > start and self._shape.swallows_rows(lines):
                raise InputError(
                    f"A quote opens on line {start} of {self.name} and runs to line {end}, which would make "
                    "those rows into one. Delete it, or quote the whole cell and double the quote inside, "
                    'as in """Al".'
                )
            yield end, cells
            start = end + 1

    @functools.cached_property
    def _shape(self) -> RowShape:
        records = [lines for _, lines in _records(self._head[self.header_line :], self.separator)]
        rows = [lines[0] for lines in records if len(lines) == 1]
        if not rows:  # The quote may have opened on the first row.
            rows = [line for lines in records for line in lines if '"' not in line]
        return RowShape(rows, _one_character(self.separator), len(self.columns))

    @staticmethod
    def _sample(text: Iterable[str], separator: str) -> list[Row]:
        """The whole rows in a piece of the file."""
        rows = []
        end = 0
        for cells, lines in _records(text, separator):
            end += len(lines)
            if cells is not None:
                rows.append((end, cells))
        return rows

    def _tail(self) -> list[list[str]]:
        """The last rows. Totals come from spreadsheets, so a large compressed file is not unpacked for them."""
        if self.gzipped and self._large:
            return []
        with self._open("rb") as stream:
            size = stream.seek(0, 2)
            start = stream.seek(max(size - _TAIL_BYTES, 0))
            lines = stream.read().decode("utf-8-sig", "replace").splitlines(keepends=True)
        whole_lines = lines[1:] if start else lines
        return [cells for _, cells in self._sample(whole_lines, self.separator)]

    def _layout_advice(self) -> str:
        if separator := self._unusual_separator(self.columns):
            rows = self._sample(self._head, _NAMED_SEPARATORS.get(separator, separator))
            first_row = find_header(rows, self.wanted).row[1]
            return f"{self._separator_advice(self.columns)}. {self._header_advice(first_row)}"
        return super()._layout_advice()

    def _separator_advice(self, cells: Sequence[str]) -> str:
        separator = self._unusual_separator(cells)
        return f"Its cells seem to have another separator: {option('separator', separator)}" if separator else ""

    def _unusual_separator(self, cells: Sequence[str]) -> str | None:
        """A separator that would split the first lines evenly, and into more cells than the present one."""
        lines = [line for line in self._head[:20] if line.strip()]
        marks = re.findall(r"[^\w\s\"'.-]+", "".join(lines[:1])[:1000])
        for separator in [*dict.fromkeys(marks), "space"]:
            rows = self._sample(lines, _NAMED_SEPARATORS.get(separator, separator))
            widths = {len(row) for _, row in rows if not is_blank(row)}
            if len(widths) == 1 and widths.pop() > len(cells):
                return separator
        return None


def _records(text: Iterable[str], separator: str) -> Iterator[tuple[list[str] | None, list[str]]]:
    """Each record's cells, with the lines that it spans. The cells are None if a quote never closes."""
    lines: list[str] = []

    def remembered() -> Iterator[str]:
        for line in _for_csv(text, separator):
            lines.append(line)
            yield line
        yield _END

    try:
        for cells in csv.reader(remembered(), delimiter=_one_character(separator), skipinitialspace=True):
            if cells == [_END]:
                return
            if cells and cells[-1].endswith(_END):
                break
            if len(separator) > 1:
                cells = [cell.replace(_STAND_IN, separator) for cell in cells]
            yield cells, lines
            lines = []
    except csv.Error:  # A cell has passed the limit, as the rest of a large file does after an open quote.
        pass
    yield None, lines


def _for_csv(lines: Iterable[str], separator: str) -> Iterable[str]:
    """The lines as the csv module needs them, with a separator of one character."""
    if separator == " ":
        return (line.replace("\t", " ").strip() + "\n" for line in lines)
    if len(separator) > 1:
        return (line.replace(separator, _STAND_IN) for line in lines)
    return lines


def _one_character(separator: str) -> str:
    return separator if len(separator) == 1 else _STAND_IN
