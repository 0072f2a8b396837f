"""Which of an application's rows is the later: by a column, or by the order of reading if nothing contradicts it."""

import contextlib
import datetime
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from evenhand.data.columns import Columns
from evenhand.data.dates import USUAL_FORMATS, day_of, days_of, is_code
from evenhand.data.memory import MemorySource
from evenhand.data.name_order import misplaced
from evenhand.data.repeats import PLAINLY
from evenhand.data.source import Day, Source
from evenhand.data.values import TIME_OF_DAY, fold, number_of, text_of
from evenhand.errors import InputError, flags, option, plural
from evenhand.stats.bounds import Bools, Floats, Ints

UNDECIDED = -np.inf
"""The moment of a row that has no date because nothing has been decided yet."""
MOVES = 0.9
"""The share of further rows in which a column must change, to be taken for their order."""
_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
_DATE = re.compile(r"date|time|as[ _-]?of|updated|modified|(^|[ _])(at|on|dt|day|month)$")
_OF_ANOTHER_EVENT = re.compile(r"birth|expir|expect|estimat|\best\b|target|schedul|due|next|maturity")
_STATUS = re.compile(r"((loan|app|application|current)[ _-]?)?status")
_OPEN = re.compile(
    r"(in|under)[ _-]?(process|progress|review|underwriting)|processing|underwriting|pending([ _-](review|decision))?"
    r"|undecided|open|new|applied|submitted|received"
)


def dates_among(names: Sequence[str]) -> list[str]:
    """The columns that are named as if they could say when a row was written."""
    return [name for name in names if _DATE.search(fold(name)) and not _OF_ANOTHER_EVENT.search(fold(name))]


def order_of(source: Source, columns: Columns, application: Ints) -> Floats:
    """A number for each row that is greater for a later one."""
    column = columns.reading.latest_by
    if column is None:
        return _order_of_reading(source, columns, application)
    order = _with_undecided(source, columns, _moments(source, column))
    is_one_of_several = np.bincount(application)[application] > 1
    if undated := int((np.isnan(order) & is_one_of_several).sum()):
        raise InputError(
            f'Column "{column}" is missing in {plural(undated, "row")} of applications that have several, with no '
            'status such as "In Process" or "Pending", so their order is not known. Fill it in, or name the files one '
            f"by one, oldest first, with their rows in order, and leave out {flags('latest_by', column)}."
        )
    if undecided := int(((order == UNDECIDED) & is_one_of_several).sum()):
        source.notes.append(
            f'Taken as earlier than any dated row: {plural(undecided, "undecided row")} with no "{column}".'
        )
    return np.where(np.isnan(order), 0, order)


def _with_undecided(source: Source, columns: Columns, moments: Floats) -> Floats:
    is_blank = np.isnan(moments)
    if not is_blank.any():
        return moments
    return np.where(is_blank & _undecided(source, columns), UNDECIDED, moments)


def _undecided(source: Source, columns: Columns) -> Bools | bool:
    """The rows with a blank decision, or an open status. Being excluded is no sign, as a withdrawal comes last."""
    statuses = [name for name in source.columns if _STATUS.fullmatch(fold(name))]
    undecided: Bools | bool = False
    for name in dict.fromkeys(filter(None, [columns.decision, *columns.exclude, *columns.where, *statuses])):
        written = source.fetch([name])[0][name]
        undecided = undecided | written.flags(lambda status: bool(_OPEN.fullmatch(fold(status))))
        if name == columns.decision:
            undecided = undecided | written.flags(lambda decision: text_of(decision) is None)
    return undecided


class _Witness(NamedTuple):
    """What a column of dates says of the order of reading."""

    column: str
    date_format: str | None
    backward: int
    """The applications whose last row is not their latest."""
    forward: int
    """Those whose last row is their latest, and later than another."""


def _order_of_reading(source: Source, columns: Columns, application: Ints) -> Floats:
    if not isinstance(source, MemorySource) and not hasattr(getattr(source, "below", source), "sql"):
        raise InputError(f"The rows of {source.name} have no order. Give {option('latest_by', 'COLUMN')} too.")
    several = int((np.bincount(application) > 1).sum())
    if several and columns.reading.totals != "keep":
        witnesses = list(_witnesses(source, columns, application))
        if not any(one.forward >= MOVES * several and not one.backward for one in witnesses):
            _refuse_contrary_dates(source, witnesses, several)
        _refuse_contrary_names(source)
    return np.arange(len(application), dtype=float)


def _witnesses(source: Source, columns: Columns, application: Ints) -> Iterator[_Witness]:
    """One for each column of dates. Where day and month could be swapped, it has the reading that fits best."""
    in_order = np.argsort(application, kind="stable")
    sizes = np.bincount(application)
    ends = np.cumsum(sizes)
    for column in dates_among(source.columns):
        readings = []
        for date_format, moments in _readings(source, column):
            dated = _with_undecided(source, columns, moments)[in_order]
            last = dated[ends - 1]
            is_backward = last < np.fmax.reduceat(dated, ends - sizes)
            is_forward = ~is_backward & (last > np.fmin.reduceat(dated, ends - sizes))
            readings.append(_Witness(column, date_format, int(is_backward.sum()), int(is_forward.sum())))
        if readings:
            yield min(readings, key=lambda reading: reading.backward)


def _readings(source: Source, column: str) -> Iterator[tuple[str | None, Floats]]:
    """Each format that reads all of a column as dates, with its rows' moments. The stated one is enough."""
    try:
        written = source.fetch([column])[0][column]
    except InputError:  # Only some of the files have it.
        return
    texts = [None if text is None or is_code(text) else text for text in map(text_of, written.levels)]
    if not any(texts):
        return
    with contextlib.suppress(ValueError):
        seconds = [_seconds(text, source.date_format) for text in texts]
        yield source.date_format, np.array(seconds)[written.codes]
        return
    days = written.recode([text and re.sub(TIME_OF_DAY, "", text) for text in texts])
    for date_format in dict.fromkeys([source.date_format, None, *USUAL_FORMATS]):
        if all(day_of(text, date_format) for text in days.levels if text):
            yield date_format, _ordinals([day_of(text, date_format) for text in days.levels])[days.codes]
            if date_format == source.date_format:
                return


def _refuse_contrary_dates(source: Source, witnesses: Sequence[_Witness], several: int) -> None:
    """A few may be corrections, and get a note."""
    contrary = [one for one in witnesses if one.backward]
    if not contrary:
        return
    witness = max(contrary, key=lambda one: (one.backward >= PLAINLY * several, one.backward + one.forward))
    found = f'For {plural(witness.backward, "application")}, the last row read is not the latest by "{witness.column}".'
    if witness.backward < PLAINLY * several:
        source.notes.append(found)
        return
    fix = option("latest_by", witness.column)
    if witness.date_format not in (None, source.date_format):
        fix += f" and {option('date_format', witness.date_format)}"
    raise InputError(
        f"{found} To go by that column, give {fix}. If the files and their rows do run oldest first, give "
        f"{option('totals', 'keep')}."
    )


def _refuse_contrary_names(source: Source) -> None:
    places = source.places()
    if pair := misplaced(places):
        later, earlier = (Path(places[position]) for position in pair)
        if later.name != earlier.name:
            later, earlier = Path(later.name), Path(earlier.name)
        raise InputError(
            f'"{later}" is read before "{earlier}", though its name makes it the later, and the last row read would '
            f"count. Give {option('latest_by', 'COLUMN')} with the date of each row, or name the files or sheets one "
            f"by one, oldest first. If they are in that order already, give {option('totals', 'keep')}."
        )


def _moments(source: Source, column: str) -> Floats:
    """A column of numbers, times or dates as numbers, with NaN for a blank."""
    written = source.fetch([column])[0][column]
    numbers = np.array([number_of(level) for level in written.levels], dtype=float)
    is_formatted = "%" in (source.date_format or "")
    if not np.isinf(numbers).any() and not is_formatted:
        return numbers[written.codes]
    with contextlib.suppress(ValueError):
        seconds = [_seconds(text_of(level), source.date_format if is_formatted else None) for level in written.levels]
        return np.array(seconds, dtype=float)[written.codes]
    written = source.fetch([Day(column)])[0][column]
    return _ordinals(days_of(source, column, written.levels))[written.codes]


def _ordinals(days: Sequence[datetime.date | None]) -> Floats:
    return np.array([day.toordinal() if day else np.nan for day in days], dtype=float)


def _seconds(text: str | None, date_format: str | None) -> float:
    if text is None:
        return np.nan
    moment = datetime.datetime.strptime(text, date_format) if date_format else datetime.datetime.fromisoformat(text)
    return (moment.replace(tzinfo=moment.tzinfo or datetime.UTC) - _EPOCH).total_seconds()
