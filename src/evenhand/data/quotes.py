"""Telling a cell of several lines from a stray quote that swallows the rows below it."""

import csv
import math
import re
from collections.abc import Callable, Sequence
from typing import IO

import numpy as np

from evenhand.data.values import YES_NO, fold, number_of

_CHUNK = 1 << 20
_LONG_LINE = 1 << 20


def has_doubtful_line(stream: IO[bytes]) -> bool:
    """Whether some line has an odd number of quotes, or is so long that DuckDB may drop it without a word."""
    inside = False
    while chunk := stream.read(_CHUNK):
        if len(chunk) >= _LONG_LINE and b"\n" not in chunk and b"\r" not in chunk:
            return True
        if not inside and b'"' not in chunk:
            continue
        characters = np.frombuffer(chunk, dtype=np.uint8)
        is_line_end = characters == ord("\n")
        if b"\r" in chunk:
            is_line_end |= characters == ord("\r")
        starts = np.append(0, np.flatnonzero(is_line_end))
        is_quote = (characters == ord('"')).view(np.uint8)
        odd = np.bitwise_xor.reduceat(is_quote, starts)
        odd[0] ^= inside
        if odd[:-1].any():
            return True
        inside = bool(odd[-1])
    return False


class RowShape:
    """What a table's rows look like: their width, and the columns that hold numbers or a few repeated words."""

    def __init__(self, lines: Sequence[str], separator: str, width: int) -> None:
        self._separator = separator
        self._width = width
        rows = [cells for cells in map(self._split, lines) if len(cells) == width]
        self._tests: dict[int, Callable[[str], bool]] = {}
        for column, cells in enumerate(zip(*rows, strict=True)):
            if all(map(_is_number_or_flag, cells)):
                self._tests[column] = _is_number_or_flag
            elif len(set(cells)) <= len(cells) / 10:
                self._tests[column] = set(cells).__contains__

    def swallows_rows(self, lines: Sequence[str]) -> bool:
        """Whether the lines that quotes make into one record are really several rows."""
        if not self._closes_at_a_cell_end(lines):
            return True
        # One end of a true cell shares its line with the rest of the row, so one line may fit.
        return sum(map(self._fits, lines)) >= 2

    def _closes_at_a_cell_end(self, lines: Sequence[str]) -> bool:
        padding = rf'" +(?={re.escape(self._separator)}|\s*$)'
        if self._separator != " ":
            lines = [re.sub(padding, '"', line) for line in lines]
        try:
            list(csv.reader(lines, delimiter=self._separator, skipinitialspace=True, strict=True))
        except csv.Error:
            return False
        return True

    def _fits(self, line: str) -> bool:
        cells = self._split(line)
        if len(cells) != self._width or not self._tests:
            return False
        return all(test(cells[column]) for column, test in self._tests.items())

    def _split(self, line: str) -> list[str]:
        """A line's cells, if its unpaired quotes are taken for plain characters."""
        unquoted = re.sub(r'"[^"]*"', lambda cell: cell[0].replace(self._separator, "_"), line).replace('"', "")
        return [fold(cell) for cell in unquoted.split(None if self._separator == " " else self._separator)]


def _is_number_or_flag(cell: str) -> bool:
    return cell in YES_NO or not math.isinf(number_of(cell.replace(",", ".")))
