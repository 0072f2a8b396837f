"""Codes such as -999 that stand for "not known" among a column's numbers."""

import functools
import math
import operator
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from evenhand.data.columns import Columns
from evenhand.data.memory import MemorySource
from evenhand.data.source import Source, Terms
from evenhand.data.values import fold, name_of
from evenhand.errors import InputError, flags, option, plural
from evenhand.stats.bounds import Floats

USUAL_RANGE = (0, 999)
"""No score's code lies from the first of these to below the second, so a score that stays there needs no more look."""

_CODE = re.compile(r"-1|-9+[78]?|9{2,}[789]|99|-?9{3,}\.9+|1111|7777|8888")
"""The last three are those of HMDA, where 1111 is "exempt"."""
_RARER_CODE = re.compile(r"-?(9{3,}\.\d+|10{3,}|([1-8])\2{2,})")
"""Such as 999999.375, 1000000 and 666. Real amounts are often written so, and so these must lie further out."""
_RARER_REACH = 0.1
"""The share of the way to such a code that the other numbers may go."""
_SHORT_CODES = (97, 98, 99, 997, 998, 999, 1111, 7777, 8888, 9999)
_USUAL_CODES = (-9999, -999, -99, -9, -1, 99, 999, 1111, 7777, 8888, 9999, 99_999, 999_999, 9_999_999)
"""These are sought even behind a few wild values."""
WILD = 0.1
"""Rows near or beyond a code, as a share of its own, that are taken for slips and not for the rest of a scale."""
_FAR = 4
"""Standard deviations of the other numbers."""
_TAIL_REACH = 0.25
"""A long tail that gets this share of the way to a row of nines may have been cut off there."""


@dataclass(frozen=True)
class Sentinel:
    """A number that is written like a code, and lies far from the rest of its column."""

    column: str
    code: str
    rows: int
    may_be_top_code: bool
    """Whether it ends a long tail, as the 99999 of a census's capital gains does."""

    def __str__(self) -> str:
        return f'Column "{self.column}" is {self.code} in {plural(self.rows, "row")}, far from its other numbers.'

    def advice(self, columns: Columns) -> str:
        """How to say that it is a code, and how to say that it is not."""
        return code_advice(columns, self.column, float(self.code) if "." in self.code else int(self.code))


def code_advice(columns: Columns, column: str, code: float) -> str:
    """How to say that a number is a code, and how to say that it is not."""
    named = _named_missing(columns, column)
    as_code = option("missing", {column: [*named, code]})
    if column == columns.score and not columns.drop_missing and not columns.refuses_drop_missing:
        as_code += f", with {flags('drop_missing', True)} to leave those rows out"
    as_real = option("missing", {column: []})
    if named:
        as_real += f", and leave out the rows that it named before with {option('exclude', {column: named})}"
    return f"If that means not known, say so: {as_code}. If it is a real value, give {as_real}."


def is_written_like_a_code(number: float) -> bool:
    """Whether a number could be a code, wherever the column's others lie."""
    return bool(_CODE.fullmatch(name_of(number) or ""))


def _may_be_a_code(number: float) -> bool:
    return is_written_like_a_code(number) or bool(_RARER_CODE.fullmatch(name_of(number) or ""))


def refuse_sentinels(
    source: Source, columns: Columns, column: str, span: tuple[float, float] | None = None, *, top_codes: bool = False
) -> None:
    """Refuse a column of a table that holds a code. With `top_codes`, one that may be a top-code is let through."""
    if not columns.has_placeholders(column):
        return
    for end in span or source.span(column):
        found = sentinel_at_end(source, column, end)
        if found and not (top_codes and found.may_be_top_code):
            raise InputError(f"{found} {found.advice(columns)}")


def sentinel_at_end(source: Source, column: str, end: float) -> Sentinel | None:
    """The code that a score's least or greatest number is, if it is one. A usual number costs no query."""
    return None if USUAL_RANGE[0] <= end < USUAL_RANGE[1] else _sentinel_at(source, column, end)


def sentinels_among(numbers: Floats, columns: Columns, column: str, *, top_codes: bool = False) -> list[Sentinel]:
    """The codes in a column that is already in memory."""
    if not len(numbers) or not columns.has_placeholders(column):
        return []
    least, greatest = float(np.fmin.reduce(numbers)), float(np.fmax.reduce(numbers))
    suspects = [greatest, least, *(code for code in _USUAL_CODES if least < code < greatest)]
    found = []
    for code in filter(_may_be_a_code, dict.fromkeys(suspects)):
        is_beyond = numbers > code if code > 0 else numbers < code
        if np.count_nonzero(is_beyond) <= WILD * np.count_nonzero(numbers == code):
            found.append(_sentinel_at(MemorySource.of({column: numbers[~is_beyond]}), column, code))
    return [one for one in found if one and not (top_codes and one.may_be_top_code)]


def refuse_sentinels_among(numbers: Mapping[str, Floats], columns: Columns, *, top_codes: bool = False) -> None:
    """`refuse_sentinels`, for columns that are already in memory. The error has a line for each that holds a code."""
    lines = []
    for column, values in numbers.items():
        if found := sentinels_among(values, columns, column, top_codes=top_codes):
            lines.append(f"{found[0]} {found[0].advice(columns)}")
    if lines:
        raise InputError("\n".join(lines))


def _named_missing(columns: Columns, column: str) -> list[str]:
    return [value for name, values in columns.missing.items() if fold(name) == fold(column) for value in values]


def _sentinel_at(source: Source, column: str, end: float) -> Sentinel | None:
    """The code at one end of a column, unless it is no code or the other numbers reach towards it."""
    if not _may_be_a_code(end):
        return None
    # Codes come in runs, such as 997 to 999, and in sets, such as 7777, 8888 and 9999.
    neighbours = 0 if end == -1 else 2
    lesser_codes = [math.copysign(code, end) for code in _SHORT_CODES if code < abs(end)]

    def kind(t: Terms) -> Any:
        value = t.number(column)
        is_in_run = (value >= end - neighbours) & (value <= end + neighbours)
        is_lesser_code = functools.reduce(operator.or_, [value == code for code in lesser_codes], is_in_run)
        return t.when(is_in_run, 1, t.when(is_lesser_code, 2, t.when(value > -1e300, 0, 2)))

    def is_fraction(t: Terms) -> object:
        return t.when(t.floor(t.number(column)) < t.number(column), 1, 0)

    def others_from(start: float) -> float:
        """The rows, codes aside, that lie between `start` and the end."""
        low, high = sorted([start, end])
        is_near = {"near": lambda t: t.when((t.number(column) >= low) & (t.number(column) <= high), 1, 0)}
        near = source.aggregate({"kind": kind}, is_near)
        return float(near.sums["near"][near.keys["kind"].numbers() == 0].sum())

    powers = {"x": lambda t: t.number(column), "x2": lambda t: t.number(column) * t.number(column)}
    cells = source.aggregate({"kind": kind}, {**powers, "fractions": is_fraction})
    others, codes = (cells.keys["kind"].numbers() == number for number in (0, 1))
    rows, total, squares, fractions = (cells.sums[name][others].sum() for name in ("rows", "x", "x2", "fractions"))
    if rows < 20:
        return None
    mean = total / rows
    spread = math.sqrt(max(squares / rows - mean**2, 0))
    is_a_short_scale = end == -1 and not fractions and mean < 10  # as in -1, 0 and 1
    if is_a_short_scale or abs(end - mean) <= _FAR * spread:
        return None
    coded = int(cells.sums["rows"][codes].sum())
    if others_from((end + mean) / 2) > WILD * coded:
        return None
    if not is_written_like_a_code(end):
        is_one_of_two_amounts = spread == 0  # as in a bonus of 0 or 1000
        is_a_lone_outlier = coded == 1 and end == int(end)
        if is_one_of_two_amounts or is_a_lone_outlier:
            return None
        if others_from(mean + _RARER_REACH * (end - mean)) > WILD * coded:
            return None
    has_long_tail = end > 0 and spread > abs(mean) / 2 and others_from(_TAIL_REACH * end) > 0
    return Sentinel(column, str(name_of(end)), coded, has_long_tail)
