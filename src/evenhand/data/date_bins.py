"""Bins whose edges are dates, which give age bands from a date of birth."""

import bisect
import datetime
import itertools
from collections.abc import Sequence
from typing import Any

from evenhand.data.cells import Factor
from evenhand.data.dates import FIRST_YEAR, day_of, is_code, iso_period, refuse_unread
from evenhand.data.memory import MemorySource
from evenhand.data.placeholders import is_placeholder
from evenhand.data.source import Day, Source
from evenhand.data.values import NOT_GIVEN, fold, text_of
from evenhand.errors import InputError, option, quoted

_NO_DATES = {"1753-01-01", "1800-01-01", "1899-12-30", "1899-12-31", "1900-01-01", "2099-12-31"}
"""What databases and spreadsheets write where a date is required and not known. So is any outside `_YEARS`."""
_YEARS = range(1200, 2201)
_FIRST_OF_EXCEL = 1900
_MOST_CODES = 8
_DAY = datetime.timedelta(1)


def date_range_names(edges: Sequence[datetime.date]) -> list[str]:
    """What each range is called. An edge is the first day of the range after it."""
    between = [f"{first} to {following - _DAY}" for first, following in itertools.pairwise(edges)]
    return [f"{edges[0] - _DAY} or earlier", *between, f"{edges[-1]} or later"]


def in_date_ranges(
    source: Source, column: str, key: Factor, edges: Sequence[str], *, strict: bool, has_placeholders: bool
) -> Factor:
    """A column's values as the names of their ranges. Unless `strict`, what is no date is missing."""
    firsts = [datetime.date.fromisoformat(edge) for edge in edges]
    used = zip(key.levels, key.totals(), strict=True)
    written = [level if rows and not _is_blank(level) else None for level, rows in used]
    table = MemorySource.of({column: written})
    table.read_like(source)
    cut = table.coded(Day(column)).tolist()
    first_year = _FIRST_OF_EXCEL if source.date_format == "excel" else FIRST_YEAR
    days = [day_of(level, source.date_format, source.time_zone, first_year) for level in cut]
    if strict:
        if has_placeholders:
            _refuse_codes(column, written, days)
        refuse_unread(source, column, cut, days, first_year)
        _refuse_periods_across_edges(column, written, firsts)
    if "%y" in (source.date_format or ""):
        days = [day and _in_the_past(day) for day in days]
    names = date_range_names(firsts)
    return Factor(key.codes, [None if day is None else names[bisect.bisect_right(firsts, day)] for day in days])


def _is_blank(value: Any) -> bool:
    return fold(value) in NOT_GIVEN or (not fold(value)[0].isdigit() and is_placeholder(value))


def _in_the_past(day: datetime.date) -> datetime.date:
    """`strptime` reads the year 65 as 2065, in which nobody has been born yet."""
    return day.replace(year=day.year - 100) if day > datetime.date.today() else day


def _refuse_codes(column: str, written: Sequence[Any], days: Sequence[datetime.date | None]) -> None:
    """Refuse what stands for no date, which would put its people in the first range or the last."""
    codes = {}
    for value, day in zip(written, days, strict=True):
        text = text_of(value) or ""
        if is_code(text) if day is None else (day.year not in _YEARS or day.isoformat() in _NO_DATES):
            codes[text] = day
    if not codes:
        return
    named = sorted(codes)[:_MOST_CODES]
    message = (
        f'Column "{column}" has {quoted(named)}, which often {"stands" if len(named) == 1 else "stand"} for no date. '
        f"If so, give {option('missing', {column: named})}."
    )
    if all(codes.values()):
        message += f" If it is a real date, give {option('missing', {column: []})}."
    raise InputError(message)


def _refuse_periods_across_edges(column: str, written: Sequence[Any], edges: Sequence[datetime.date]) -> None:
    for value in written:
        text = text_of(value) or ""
        if period := iso_period(text):
            kind, first, following = period
            if any(first < edge < following for edge in edges):
                raise InputError(
                    f'Column "{column}" gives only the {kind} in "{text}", and an edge of its bins falls within that. '
                    f"Put each edge on the first day of a {kind}, such as {following}."
                )
