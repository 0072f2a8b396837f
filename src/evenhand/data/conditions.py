"""What `exclude` and `where` ask of one column: some values, or ranges of numbers or dates."""

import datetime
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from evenhand.data.columns import Columns
from evenhand.data.dates import iso_period
from evenhand.data.values import fold, number_of
from evenhand.errors import InputError


@dataclass(frozen=True)
class Condition:
    """One column's entry in `exclude` or `where`. A row matches if it has one of the values or is in a range."""

    setting: str
    column: str
    values: frozenset[str]
    """Folded, with "" for a blank."""
    numbers: tuple[tuple[float, float], ...]
    """Both ends belong to a range."""
    days: tuple[tuple[datetime.date, datetime.date], ...]

    @classmethod
    def of(cls, setting: str, column: str, texts: Sequence[str]) -> "Condition":
        """Sort what the user wrote into values and ranges."""
        values, numbers, days = set(), [], []
        for text in texts:
            if between := _number_range(text):
                numbers.append(between)
            elif period := _day_range(text):
                days.append(period)
            else:
                values.add(fold(text))
        if any(low > high for low, high in numbers) or any(first > last for first, last in days):
            raise InputError(f'In {setting}, a range of "{column}" ends before it starts. Write the lower end first.')
        if days and (numbers or values - {""}):
            raise InputError(f'In {setting}, "{column}" has both dates and other values. Write dates as 2027-01-31.')
        return cls(setting, column, frozenset(values), tuple(numbers), tuple(days))

    def matches(self, value: Any) -> bool:
        """Whether a value is named or in a range. For a condition on dates, it is a date or None."""
        if self.days and value is not None:
            return any(first <= value <= last for first, last in self.days)
        if fold(value) in self.values:
            return True
        number = number_of(value)
        return math.isfinite(number) and any(low <= number <= high for low, high in self.numbers)

    def drops(self, matched: bool) -> bool:
        """Whether a row is left out, given whether it matches."""
        return matched == (self.setting == "exclude")


def conditions_of(columns: Columns) -> list[Condition]:
    """The conditions, in the order in which they claim a row: `where` first says who is of interest at all."""
    settings = {"where": columns.where, "exclude": columns.exclude}
    return [
        Condition.of(setting, column, _with_other_names(texts, columns.same_in(column) or {}))
        for setting, named in settings.items()
        for column, texts in named.items()
        if texts
    ]


def _with_other_names(texts: Sequence[str], renames: Mapping[str, str]) -> list[str]:
    """A condition on a group holds for every value that `same` puts in it."""
    named = set(map(fold, texts))
    return [*texts, *(value for value, group in renames.items() if fold(group) in named)]


def _number_range(text: str) -> tuple[float, float] | None:
    low, dots, high = text.partition("..")
    if not dots or not (low or high):
        return None
    try:
        return float(low or "-inf"), float(high or "inf")
    except ValueError:
        return None


def _day_range(text: str) -> tuple[datetime.date, datetime.date] | None:
    """From the first day of one period to the last of another. A whole date alone is a range of one day."""
    start, dots, end = (part.strip() for part in text.partition(".."))
    first, last = iso_period(start), iso_period(end)
    if not dots:
        return (first[1], first[1]) if first and first[0] == "day" else None
    if not (first or last) or (start and not first) or (end and not last):
        return None
    return (first[1] if first else datetime.date.min, last[2] - datetime.timedelta(1) if last else datetime.date.max)
