"""Telling a totals row from a person. A label such as "Total" raises the question, and only evidence answers it."""

import functools
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from evenhand.data.values import TOTAL, TOTAL_PHRASE, fold

Row = tuple[int, list[str]]
"""A line number, and the cells on that line."""

_LACKS = "lacks a cell that the other rows have"
_SUMS = "holds the sum of the rows above it"
_AVERAGES = "holds the means of the rows above it"


class Total(NamedTuple):
    """A row that sums up others."""

    line: int
    label: str
    evidence: str


class TotalsFinder:
    """The search for totals in one table, whose last rows show which cells a person always has."""

    def __init__(self, tail: Sequence[list[str]]) -> None:
        self._tail = [cells for cells in tail if not _is_footnote(cells)]
        self._width = max(map(len, self._tail), default=0)

    @functools.cached_property
    def _always(self) -> set[int]:
        """The columns that every person fills."""
        people = [_filled(cells) for cells in self._tail[:-1] if not _is_worded(cells)]
        return set.intersection(*people) if people else set()

    def suspected(self) -> bool:
        """Whether the last rows give a reason to read the whole table."""
        if not self._tail:
            return False
        if any(_is_worded(cells) and self._has_its_own_label(cells) for cells in self._tail[-3:]):
            return True
        if any(self._has_a_gap(cells) and _is_worded(cells) and self._lacks_a_cell(cells) for cells in self._tail):
            return True
        return self._may_be_unworded_total(self._tail[-1])

    def find(self, rows: Iterable[Row]) -> list[Total]:
        """The totals among all the rows of the table, in order."""
        table = _Sums()
        section = _Sums()
        by_label: dict[str, list[Total]] = defaultdict(list)
        people_by_label: Counter[str] = Counter()
        unworded: list[Total] = []
        for line, cells in rows:
            if _is_footnote(cells):
                continue
            unworded = []  # Only the last row may be a total without saying so.
            label = _label(cells)
            if _is_worded(cells):
                if evidence := self._evidence(cells, table, section):
                    by_label[fold(label)].append(Total(line, label, evidence))
                    section = _Sums()
                    continue
                people_by_label[fold(label)] += 1
            elif self._may_be_unworded_total(cells) and table.summed_in(cells, fewest=4):
                unworded = [Total(line, label, f"{_LACKS}, and {_SUMS}")]
            numbers = [_number(cell) for cell in cells]
            table.add(numbers)
            section.add(numbers)
        # A label that ordinary rows also carry, such as a rating of "Average", is a value like any other.
        worded = [total for label, same in by_label.items() if len(same) > people_by_label[label] for total in same]
        return sorted(worded + unworded)

    def _evidence(self, cells: list[str], table: "_Sums", section: "_Sums") -> str | None:
        if self._lacks_a_cell(cells):
            return _LACKS
        for above in (table, section):
            if above.summed_in(cells, fewest=3) or above.summed_throughout(cells):
                return _SUMS
        return _AVERAGES if table.averaged_throughout(cells) else None

    def _lacks_a_cell(self, cells: list[str]) -> bool:
        return self._has_a_gap(cells) and bool(self._always - _filled(cells))

    def _has_a_gap(self, cells: list[str]) -> bool:
        return len(cells) < self._width or not all(map(str.strip, cells))

    def _has_its_own_label(self, cells: list[str]) -> bool:
        label = fold(_label(cells))
        return sum(fold(_label(other)) == label for other in self._tail) == 1

    def _may_be_unworded_total(self, cells: list[str]) -> bool:
        """A total in a language that we do not know has a gap, and starts with a label or a gap instead of an id."""
        return _number(cells[0]) is None and self._lacks_a_cell(cells)


class _Sums:
    """Running sums of the numbers in each column."""

    def __init__(self) -> None:
        self._sums: dict[int, float] = defaultdict(float)
        self._numbers: Counter[int] = Counter()
        self._nonzero: Counter[int] = Counter()

    def add(self, numbers: Sequence[float | None]) -> None:
        for column, number in enumerate(numbers):
            if number is not None:
                self._sums[column] += number
                self._numbers[column] += 1
                self._nonzero[column] += number != 0

    def summed_in(self, cells: Sequence[str], fewest: int) -> bool:
        """Whether some cell is the sum of its column, in which at least `fewest` numbers are not zero."""
        columns = [column for column in self._numeric(cells) if self._nonzero[column] >= fewest]
        return any(_shows(cells[column], self._sums[column]) for column in columns)

    def summed_throughout(self, cells: Sequence[str]) -> bool:
        """Whether every number is the sum of its column, which is evidence even below two rows."""
        columns = self._numeric(cells)
        adds_up = all(_shows(cells[column], self._sums[column]) for column in columns)
        return adds_up and any(self._nonzero[column] >= 2 for column in columns)

    def averaged_throughout(self, cells: Sequence[str]) -> bool:
        """Whether every number is the mean of its column. Whole numbers alone could be so by chance."""
        means = {column: self._sums[column] / self._numbers[column] for column in self._numeric(cells)}
        agrees = all(_shows(cells[column], mean) for column, mean in means.items())
        return agrees and any(self._numbers[column] >= 3 and not mean.is_integer() for column, mean in means.items())

    def _numeric(self, cells: Sequence[str]) -> list[int]:
        return [column for column, cell in enumerate(cells) if self._numbers[column] and _number(cell) is not None]


def _shows(cell: str, value: float) -> bool:
    """Whether a cell is a value, rounded to the decimals that the cell shows."""
    decimals = len(cell.strip().replace(",", ".").partition(".")[2])
    rounding = 0.51 * 10.0**-decimals if decimals else 0.0
    return math.isclose(_number(cell) or 0.0, value, abs_tol=rounding)


def _number(cell: str) -> float | None:
    try:
        number = float(cell.replace(",", "."))
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def _label(cells: Sequence[str]) -> str:
    return next(cell.strip() for cell in cells if cell.strip())


def _filled(cells: Sequence[str]) -> set[int]:
    return {column for column, cell in enumerate(cells) if cell.strip()}


def _is_worded(cells: Sequence[str]) -> bool:
    label = _label(cells).casefold()
    return bool(TOTAL.match(label) or TOTAL_PHRASE.search(label))


def _is_footnote(cells: Sequence[str]) -> bool:
    return sum(map(bool, map(str.strip, cells))) == 1 and not TOTAL.match(_label(cells).casefold())
