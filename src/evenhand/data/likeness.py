"""Which columns of two sheets hold the same thing, by their names or by their values."""

import datetime
import enum
import functools
import itertools
import math
import re
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from evenhand.data.aliases import ALIKE, name_likeness
from evenhand.data.values import NOT_GIVEN, YES_NO, fold, number_of

_ROWS_SAMPLED = 500
_MOST = 0.6
_FEW_VALUES = 4
_FEWEST_SERIALS = 8
_SIGNS = re.compile(r"[$€£%, ]")

Value = str | float
"""A cell in a form that does not depend on how it was typed. A blank is the empty text."""


class Evidence(enum.IntEnum):
    """Why two columns may be one, from the weakest."""

    PLACE = 1
    """They have the same sort of values, in the same place of sheets that are equally wide."""
    NUMBERS = 2
    WORDS = 3
    NAME = 4


class Match(NamedTuple):
    """A column's counterpart in another sheet."""

    position: int
    evidence: Evidence


@dataclass(frozen=True, eq=False)
class SheetTable:
    """A sheet's header, and the filled rows below it."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]

    def column(self, position: int) -> list[Value]:
        """All of a column's values."""
        return [value_of(row[position]) for row in self.rows]

    def position(self, name: str) -> int | None:
        """Where a column is, if the sheet has it."""
        return next((i for i, own in enumerate(self.header) if fold(own) == fold(name)), None)

    @functools.cached_property
    def profiles(self) -> dict[int, "Profile"]:
        """Each column that has a name or a value, by its position."""
        rows = self.rows[:: 1 + len(self.rows) // _ROWS_SAMPLED]
        found = {i: Profile([value_of(row[i]) for row in rows]) for i in range(len(self.header))}
        return {i: profile for i, profile in found.items() if self.header[i] or profile.values}


class Profile:
    """A sample of a column's values."""

    def __init__(self, cells: Sequence[Value]) -> None:
        self.values = [cell for cell in cells if cell != ""]
        self.distinct = set(self.values)
        numbers = [value for value in self.values if isinstance(value, float)]
        self.is_numeric = len(numbers) > _MOST * len(self.values)
        self.is_flag = self.distinct <= {0.0, 1.0}
        self.low, self.high = min(numbers, default=0.0), max(numbers, default=0.0)
        rises = all(one < following for one, following in itertools.pairwise(numbers))
        self.is_serial = len(numbers) >= _FEWEST_SERIALS and rises and all(map(float.is_integer, numbers))
        self.median = statistics.median(numbers or [0.0])

    def share_in(self, other: "Profile") -> float:
        """The share of its cells whose value the other has too."""
        return sum(value in other.distinct for value in self.values) / max(len(self.values), 1)

    def likeness(self, other: "Profile") -> float:
        """From 0 to 1, how well another column's values would pass for more of these."""
        if not self.values or not other.values or self.is_numeric != other.is_numeric:
            return 0
        if not self.is_numeric:
            return max(other.share_in(self), self._abbreviates(other), other._abbreviates(self))
        if self.is_flag or other.is_flag:
            return float(self.is_flag and other.is_flag)
        if self.is_serial and other.is_serial:  # Each sheet may have its own range of ids.
            return 1
        sizes = sorted([abs(self.median), abs(other.median)])
        ratio = sizes[0] / sizes[1] if sizes[1] else 1.0
        if self.low <= other.median <= self.high and other.low <= self.median <= other.high:
            return _MOST + (1 - _MOST) * ratio
        return ratio

    def is_finer_than(self, other: "Profile") -> bool:
        """Whether most of its numbers have more decimals than any of the other's, as averages do."""
        if not self.is_numeric or not other.is_numeric:
            return False
        most = max(map(_decimals, other.distinct))
        return 2 * sum(_decimals(value) > most for value in self.values) > len(self.values)

    def _abbreviates(self, other: "Profile") -> bool:
        """As F and M do Female and Male."""
        return len(other.distinct) <= _FEW_VALUES and self.distinct == {str(value)[0] for value in other.distinct}


def _decimals(value: Value) -> int:
    return len(f"{value:.8f}".rstrip("0").partition(".")[2]) if isinstance(value, float) else 0


def value_of(cell: object) -> Value:
    """A cell as a number if it can be one, with yes as 1 and a date as its day, or else as folded text."""
    if isinstance(cell, float):
        return cell
    if isinstance(cell, datetime.date):
        return float(cell.toordinal())
    return _value_of_text(cell if isinstance(cell, str) else fold(getattr(cell, "value", cell)))


@functools.lru_cache(4096)
def _value_of_text(cell: str) -> Value:
    text = fold(cell)
    if text in NOT_GIVEN:
        return ""
    number = float(YES_NO[text]) if text in YES_NO else number_of(_SIGNS.sub("", text))
    return number if math.isfinite(number) else text


def matched_columns(ours: SheetTable, theirs: SheetTable) -> dict[int, Match]:
    """The counterpart of each column that has one. The likest pairs are taken first, and no column twice."""
    ours_left, theirs_left = set(ours.profiles), set(theirs.profiles)
    by_name = {fold(name): j for j, name in enumerate(theirs.header) if name}
    matches = {}
    for i in ours.profiles:
        if (j := by_name.pop(fold(ours.header[i]), None)) is not None:
            matches[i] = Match(j, Evidence.NAME)
            ours_left.remove(i)
            theirs_left.remove(j)
    pairs = [(*found, i, j) for i in ours_left for j in theirs_left if (found := _likeness(ours, i, theirs, j))]
    for evidence, _, i, j in sorted(pairs, reverse=True):
        if i in ours_left and j in theirs_left:
            matches[i] = Match(j, evidence)
            ours_left.remove(i)
            theirs_left.remove(j)
    return matches


def _likeness(ours: SheetTable, i: int, theirs: SheetTable, j: int) -> tuple[Evidence, float] | None:
    one, other = ours.profiles[i], theirs.profiles[j]
    of_names = name_likeness(ours.header[i], theirs.header[j])
    of_values = one.likeness(other)
    in_place = i == j and len(ours.profiles) == len(theirs.profiles)
    same_sort = one.is_numeric == other.is_numeric and one.is_flag == other.is_flag
    score = 2 * of_names + of_values + in_place
    if of_names == 1 or (of_names >= ALIKE and (same_sort or in_place)):
        return Evidence.NAME, score
    if of_values >= _MOST:
        return (Evidence.NUMBERS if one.is_numeric else Evidence.WORDS), score
    # A decision may be 1 and 0 in one sheet, and two words in another.
    if in_place and (same_sort or len(one.distinct) == len(other.distinct) == 2 < len(other.values)):
        return Evidence.PLACE, score
    return None
