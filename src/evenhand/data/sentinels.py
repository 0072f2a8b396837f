"""Codes such as -999 that stand for "not known" among a column's numbers."""

import math
import re

from evenhand.data.columns import Columns
from evenhand.data.source import Source, Terms
from evenhand.data.values import name_of
from evenhand.errors import InputError, flags, option, plural

USUAL_RANGE = (0, 999)
"""No code lies from the first of these to below the second, so a column that stays there needs no second look."""

_CODE = re.compile(r"-1|-9+[78]?|9{2,}[789]")
_FAR = 4
"""Standard deviations of the other numbers."""


def refuse_sentinels(source: Source, columns: Columns, column: str, span: tuple[float, float] | None = None) -> None:
    """Refuse a column whose least or greatest number is written like a code, and lies far from all the others."""
    if not columns.has_placeholders(column):
        return
    for end in span or source.span(column):
        code = name_of(end)
        if code and _CODE.fullmatch(code) and (rows := _rows_apart(source, column, end)):
            raise InputError(
                f'Column "{column}" is {code} in {plural(rows, "row")}, far from all its other numbers. If that '
                f"means not known, say so: {option('missing', {column: [int(end)]})}. If it is a real value, give "
                f"{flags('missing', {column: []})}."
            )


def _rows_apart(source: Source, column: str, end: float) -> int:
    """The rows that hold `end`, or 0 if the other numbers reach towards it."""
    neighbours = 0 if end == -1 else 2  # Codes come in runs, such as 997 to 999.

    def kind(t: Terms) -> object:
        value = t.number(column)
        is_code = (value >= end - neighbours) & (value <= end + neighbours)
        return t.when(is_code, 1, t.when(value > -1e300, 0, 2))

    def is_fraction(t: Terms) -> object:
        return t.when(t.floor(t.number(column)) < t.number(column), 1, 0)

    powers = {"x": lambda t: t.number(column), "x2": lambda t: t.number(column) * t.number(column)}
    cells = source.aggregate({"kind": kind}, {**powers, "fractions": is_fraction})
    others, codes = (cells.keys["kind"].numbers() == number for number in (0, 1))
    rows, total, squares, fractions = (cells.sums[name][others].sum() for name in ("rows", "x", "x2", "fractions"))
    if rows < 20:
        return 0
    mean = total / rows
    spread = math.sqrt(max(squares / rows - mean**2, 0))
    is_a_short_scale = end == -1 and not fractions and mean < 10  # as in -1, 0 and 1
    if is_a_short_scale or abs(end - mean) <= _FAR * spread:
        return 0
    low, high = sorted([end, (end + mean) / 2])
    near = source.aggregate(
        {"near": lambda t: t.when((t.number(column) >= low) & (t.number(column) <= high), 1, 0)}, {}
    )
    coded = int(cells.sums["rows"][codes].sum())
    return coded if near.sums["rows"][near.keys["near"].numbers() == 1].sum() == coded else 0
