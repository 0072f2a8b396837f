"""Rows whose time is blank, or is the placeholder that some system writes for a blank."""

import datetime
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from evenhand.data.account import with_reason
from evenhand.data.cells import Cells, Factor
from evenhand.data.dates import days_of
from evenhand.data.probabilities import probability_sum_names
from evenhand.data.source import Source
from evenhand.data.tally import Tally
from evenhand.data.values import text_of
from evenhand.errors import InputError, listing, option, plural

_DAY = datetime.timedelta(days=1)
_ZEROS = [datetime.date(year, 1, 1) for year in (1900, 1904, 1960, 1970, 1980, 2000, 2001)]
"""The days from which common systems count time."""
_NEAR_ZERO = {zero + shift * _DAY for zero in _ZEROS for shift in (-1, 0, 1)}
"""A time zone moves a zero by up to a day."""
_FAR = 5 * 365 * _DAY
_UNIX_ZERO = datetime.date(1970, 1, 1)


def placeholders_among(days: Sequence[datetime.date | None]) -> set[datetime.date]:
    """The days that are some clock's zero, and lie years before all the others."""
    known = {day for day in days if day is not None}
    suspects = known & _NEAR_ZERO
    others = known - suspects
    if all((day.month, day.day) == (1, 1) for day in others or known) and len(known) > 1:
        return set()  # Whole years, as of a census.
    if not others:
        return {day for day in suspects if abs(day - _UNIX_ZERO) <= _DAY}
    return {day for day in suspects if min(others) - day > _FAR}


def days_or_none(source: Source, time: str, levels: Sequence[Any]) -> tuple[list[datetime.date | None], list[str]]:
    """Each level's day, with None for a blank or a placeholder, and the placeholders."""
    days = days_of(source, time, levels)
    # A bare year or month names a period, and no clock wrote it.
    is_period = [source.date_format is None and len(text_of(level) or "") < len("19700101") for level in levels]
    placeholders = set() if all(is_period) else placeholders_among(days)
    return [None if day in placeholders else day for day in days], sorted(map(str, placeholders))


def undated_error(source: Source, time: str, placeholders: Sequence[str], rows: str, fix: str = "") -> InputError:
    """The error for some `rows` that count and have no date."""
    if placeholders:
        fault = (
            f"has no real date in {rows}: {listing(placeholders)} is where a clock starts, and stands for a time that "
            "is not known"
        )
    else:
        place = source.locate(time, lambda cell: text_of(cell) is None)
        fault = f"is missing in {rows}{place and ', first' + place}"
    return InputError(f'The time column "{time}" {fault}. Give every row a date{fix}.')


def without_undated(source: Source, time: str, tally: Tally) -> Tally:
    """Refuse a tally's rows that have no date, or with `drop_missing` count them as left out."""
    cells, columns = tally.cells, tally.columns
    key = cells.keys[time]
    used = np.flatnonzero(key.totals(cells.sums["rows"]))
    days, placeholders = days_or_none(source, time, [key.levels[code] for code in used.tolist()])
    undated_codes = used[[day is None for day in days]]
    if not len(undated_codes):
        return tally
    is_undated = np.isin(key.codes, undated_codes)
    if len(undated_codes) == len(used):
        raise undated_error(source, time, placeholders, "every row")
    if not columns.drop_missing:
        rows = plural(cells.sums["rows"][is_undated].sum(), "row")
        fix = f", or leave such rows out with {option('drop_missing', True)}"
        raise undated_error(source, time, placeholders, rows, fix)

    lost = cells.where(is_undated).rollup(name for name in columns.groups if name in cells.keys)
    lost = Cells(lost.keys, {name: lost.sums[name] for name in ("rows", "n", *probability_sum_names(columns))})
    lost = lost.with_key(time, Factor(np.zeros(len(lost), dtype=np.intp), [None]))
    account = tally.account.with_left_out(with_reason(lost, "missing", time))
    return replace(tally, cells=cells.where(~is_undated), account=account)
