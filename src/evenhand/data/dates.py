"""Dates as exports write them. Only a column's distinct days are ever parsed."""

import datetime
import re
from collections.abc import Sequence
from typing import Any

from evenhand.data.source import Source
from evenhand.data.values import EPOCH_TICKS, TIME_OF_DAY, text_of
from evenhand.data.zones import MARK, local_day
from evenhand.errors import InputError, option

_ISO = re.compile(r"(\d{4})(?:[-/](\d\d?)(?:[-/](\d\d?))?|-Q([1-4])|-W(\d\d))?(?![\d/.-])")
_MARKED = re.compile(rf"(.+){re.escape(MARK)}(-?\d+)")
_CODE = re.compile(
    r"((0000|0001|9999|1753|1800)[-/.]\d\d[-/.]\d\d|\d\d?[-/.]\d\d?[-/.](0000|0001|9999)|1899-12-3[01]|2958465|0+|9{4}|9{8})"
    r"([ T].*)?"
)
"""2958465 is a spreadsheet's number for 9999-12-31."""
_CLOCK_FORMAT = re.compile(r"[ T,]*%[HITXR].*$")
_UNIX_EPOCH, _EXCEL_EPOCH = datetime.date(1970, 1, 1), datetime.date(1899, 12, 30)
FIRST_YEAR = 1971
"""Of dates that are counted from some day. Seconds that are read as milliseconds all fall in January 1970."""
USUAL_FORMATS = (
    *(
        mark.join(parts)
        for mark in "/-."
        for year in ("%Y", "%y")
        for parts in (("%m", "%d", year), ("%d", "%m", year))
    ),
    "%Y%m%d",
    "%Y.%m.%d",
    "%d-%b-%Y",
    "%d-%b-%y",
    "%d%b%Y",
    "%d %b %Y",
    "%d %B %Y",
    "%b %d, %Y",
    "%B %d, %Y",
    "%m/%Y",
)


def iso_day(text: str) -> datetime.date | None:
    """The first day of a period that is written year first, as in 2027, 2027-Q1, 2027-01, 2027-W05 or 2027-01-31."""
    found = _ISO.match(text)
    if not found or not 1900 <= int(found[1]) <= 2200:
        return None
    year, month, day, quarter, week = (int(part or 0) for part in found.groups())
    try:
        if week:
            return datetime.date.fromisocalendar(year, week, 1)
        if quarter:
            return datetime.date(year, 3 * quarter - 2, 1)
        return datetime.date(year, month or 1, day or 1)
    except ValueError:
        return None


def iso_period(name: str) -> tuple[str, datetime.date, datetime.date] | None:
    """If a name is a period and nothing more: its kind, its first day, and the day after its last."""
    found, start = _ISO.fullmatch(name), iso_day(name)
    if not found or not start:
        return None
    _, month, day, quarter, week = found.groups()
    if day:
        return "day", start, start + datetime.timedelta(1)
    if week:
        return "week", start, start + datetime.timedelta(7)
    if month:
        return "month", start, _months_later(start, 1)
    if quarter:
        return "quarter", start, _months_later(start, 3)
    return "year", start, _months_later(start, 12)


def _months_later(start: datetime.date, months: int) -> datetime.date:
    years, month = divmod(start.month - 1 + months, 12)
    return datetime.date(start.year + years, month + 1, 1)


def day_of(
    level: Any, date_format: str | None, zone: str | None = None, first_year: int = FIRST_YEAR
) -> datetime.date | None:
    """One value of a `Day` key as a date, or None if it is not one. For epoch times it counts quarters of an hour."""
    text = text_of(level)
    if text is None:
        return None
    if marked := _MARKED.fullmatch(text):
        written = day_of(marked[1], date_format)
        return written and local_day(written, int(marked[2]), zone)
    if date_format is None:
        return iso_day(text)
    try:
        if date_format in EPOCH_TICKS:
            if date_format == "excel":
                day = _EXCEL_EPOCH + datetime.timedelta(int(float(text)))
            else:
                day = local_day(_UNIX_EPOCH, int(float(text)), zone)
            return day if first_year <= day.year <= 2200 else None
        return datetime.datetime.strptime(text, _CLOCK_FORMAT.sub("", date_format)).date()
    except (ValueError, OverflowError):
        # Cells that are stored as dates come back in ISO form, whatever the text beside them looks like.
        return iso_day(text) if re.fullmatch(r"\d{4}-\d\d-\d\d", text) else None


def days_of(
    source: Source, column: str, levels: Sequence[Any], first_year: int = FIRST_YEAR
) -> list[datetime.date | None]:
    """The levels of a `Day` key as dates, with None for a blank. Anything else is refused."""
    days = [day_of(level, source.date_format, source.time_zone, first_year) for level in levels]
    refuse_unread(source, column, levels, days, first_year)
    return days


def is_code(text: str) -> bool:
    """Whether a text that was not read as a date is a usual way to write that there is none, such as 0000-00-00."""
    return bool(_CODE.fullmatch(text))


def refuse_unread(
    source: Source, column: str, levels: Sequence[Any], days: Sequence[datetime.date | None], first_year: int
) -> None:
    """Refuse the levels that are not blank, and that `day_of` made no day of."""
    unread = [text for level, day in zip(levels, days, strict=True) if day is None and (text := text_of(level))]
    if unread:
        texts = [text.partition(MARK)[0] for text in unread]
        raise _unread(source, column, texts, first_year, some_were_read=any(days))


def zone_used(source: Source, levels: Sequence[Any]) -> str | None:
    """The zone that decided the days of a `Day` key, or None if they all stand as written."""
    if source.date_format in ("epoch", "epoch_ms") or any(MARK in str(level) for level in levels):
        return source.time_zone or "UTC"
    return None


def _unread(source: Source, column: str, texts: Sequence[str], first_year: int, *, some_were_read: bool) -> InputError:
    if source.date_format in EPOCH_TICKS:
        other = "epoch_ms" if source.date_format == "epoch" else "epoch"
        return InputError(
            f'Read as {source.date_format}, column "{column}" has times before {first_year} or after 2200. '
            f"Try {option('date_format', other)}"
        )
    found = _first_cell(source, column, texts[0])
    if source.date_format is not None:
        return InputError(
            f"{found}, which does not fit the format {source.date_format}. Correct the format, or if the value "
            f"means that the date is not known, say so: {option('missing', {column: [texts[0]]})}"
        )
    fitting = [option("date_format", pattern) for pattern in _fitting_formats(texts)]
    if some_were_read and not fitting:
        fix = f"Correct it, or if it means that the date is not known, say so: {option('missing', {column: texts[:1]})}"
        if not is_code(texts[0]) and day_of(texts[0], "%Y-%m-%d"):
            fix += f". If it is a real date, give {option('date_format', '%Y-%m-%d')}"
        return InputError(f"{found}, which is no date from 1900 to 2200 with the year first, as others are. {fix}")
    if not fitting:
        fitting = [option("date_format", "%m/%d/%Y")]
    return InputError(
        f"{found}, which is ambiguous or no date. Say how its dates are written: {' or '.join(fitting[:2])}"
    )


def _first_cell(source: Source, column: str, start: str) -> str:
    """The first cell that starts with a text, whole, and its place. A date may have been cut to ten characters."""
    cells = [start]

    def starts_so(cell: str) -> bool:
        text = text_of(cell) or ""
        if text.startswith(start):
            cells.append(text)
        return text.startswith(start)

    place = source.locate(column, starts_so)
    return f'Column "{column}" has "{cells[-1]}"{place}'


def _fitting_formats(texts: Sequence[str]) -> list[str]:
    """The usual formats that read the most of some dates. Without a format, each was cut to ten characters."""
    if all(re.fullmatch(r"\d{9,10}\.?", text) for text in texts):
        return ["epoch", "epoch_ms"]
    if all(re.fullmatch(r"[1-6]\d{4}(\.\d*)?", text) for text in texts):
        return ["excel"]
    dates = [re.sub(TIME_OF_DAY + r"|(?<=[-/.]\d\d) \d*$|(?<=[-/.]\d{4}) \d*$", "", text) for text in texts[:2000]]
    dates = [re.sub(r"(?<=[a-z,] )20\d?$", "2000", text) for text in dates]  # The cut may have shortened a year.
    read = {pattern: sum(day_of(text, pattern) is not None for text in dates) for pattern in USUAL_FORMATS}
    most = max(read.values())
    return [pattern for pattern, count in read.items() if count == most > 0]
