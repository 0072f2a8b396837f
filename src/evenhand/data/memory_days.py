"""A `Day` key of a column in memory. `zones.py` says how timestamps with a zone are placed."""

import datetime
import math
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from evenhand.data.cells import Factor
from evenhand.data.values import TIME_OF_DAY, text_of
from evenhand.data.zones import MARK, SECONDS_A_QUARTER, merged_quarters, quarter_of


def days_in(column: Any, date_format: str | None, zone: str | None, factorize: Callable[[Any], Factor]) -> Factor:
    """Dates and times as text without the time of day, or with a zone as a date and quarters of an hour."""
    dtype = getattr(column, "dtype", getattr(column, "type", ""))
    if not re.match("datetime|timestamp", str(dtype), re.I):
        key = factorize(column)
        return key.recode([_cut(level, date_format, zone) for level in key.levels])

    stored_as = getattr(dtype, "pyarrow_dtype", dtype)
    has_zone = bool(getattr(stored_as, "tz", None) or getattr(stored_as, "time_zone", None))
    if has_zone and type(column).__module__.startswith("pandas"):
        column = getattr(column, "dt", column).tz_convert(None)
    moments = np.asarray(column)
    if has_zone:
        key = _counted_in(moments, f"{SECONDS_A_QUARTER}s", factorize)
        return key.recode(["" if level is None else _marked("1970-01-01", int(level), zone) for level in key.levels])
    key = _counted_in(moments, "D", factorize)
    return key.recode(["" if level is None else str(np.datetime64(int(level), "D")) for level in key.levels])


def _counted_in(moments: np.ndarray, unit: str, factorize: Callable[[Any], Factor]) -> Factor:
    """Whole units of time since 1970. They are counted from the earliest, as small numbers are coded without a sort."""
    whole = moments.astype(f"datetime64[{unit}]")
    blank = np.isnat(whole)
    numbers = whole.view(np.int64)
    first = 0 if blank.all() else int(numbers[~blank].min())
    key = factorize(np.ma.masked_array(numbers - first, blank) if blank.any() else numbers - first)
    return Factor(key.codes, [None if level is None else level + first for level in key.levels])


def _cut(level: Any, date_format: str | None, zone: str | None) -> str:
    is_aware = isinstance(level, datetime.datetime) and level.tzinfo is not None
    text = level.isoformat() if is_aware else text_of(level) or ""
    date = text[:10] if date_format is None else re.sub(TIME_OF_DAY, "", text)
    quarter = quarter_of(text) if len(text) > len(date) else None
    return date if quarter is None else _marked(date, quarter, zone)


def _marked(date: str, quarter: int, zone: str | None) -> str:
    return f"{date}{MARK}{merged_quarters(quarter, zone, math.floor)}"
