"""The order in time that the names of files or sheets imply, which is seldom that of the alphabet."""

import itertools
import re
from collections import defaultdict
from collections.abc import Sequence

_MONTHS = (
    *("jan(?:uary)?", "feb(?:ruary)?", "mar(?:ch)?", "apr(?:il)?", "may", "june?", "july?", "aug(?:ust)?"),
    *("sep(?:t|tember)?", "oct(?:ober)?", "nov(?:ember)?", "dec(?:ember)?"),
)
_START_OF_WORD = r"(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))"
_FIELD = re.compile(rf"\d+|{_START_OF_WORD}(?i:{'|'.join(_MONTHS)})(?![a-z])")
_YEAR = re.compile(r"(19|20)\d\d")
_YEAR_LAST = re.compile(r"(?<!\d)(?!20\d\d[01])(\d\d)(\d\d)?(20\d\d)(?!\d)")
"""A date without separators, such as 01312025."""
_FIRST_YEAR = 1900
_MOST_FIELDS = 4
_HALF_A_YEAR = 6


def misplaced(names: Sequence[str]) -> tuple[int, int] | None:
    """The positions of two names, of which the first is the later by its month or its numbers, if there are any.

    Only names that are otherwise the same are compared, and any reading that puts them in order is accepted.
    """
    series: dict[str, dict[int, list[str]]] = defaultdict(dict)
    for position, name in enumerate(names):
        spaced = _YEAR_LAST.sub(r"\1-\2-\3", name)
        series[_FIELD.sub("\0", spaced).casefold()][position] = _FIELD.findall(spaced)
    for fields in series.values():
        positions = list(fields)
        steps_back = [_steps_back(times) for times in _readings(list(fields.values()))]
        if steps_back and all(steps_back):
            step = min(steps_back, key=len)[0]
            return positions[step], positions[step + 1]
    return None


def _steps_back(times: Sequence[tuple[int, ...]]) -> list[int]:
    return [step for step, (one, following) in enumerate(itertools.pairwise(times)) if one > following]


def _readings(names: Sequence[Sequence[str]]) -> list[list[tuple[int, ...]]]:
    """For each way to read the fields of some names, a time for each name."""
    fields = [field for field in zip(*names, strict=True) if len(set(field)) > 1]
    if not 0 < len(fields) <= _MOST_FIELDS:
        return []
    numbers = [[_number(text) for text in field] for field in fields]
    if len(fields) == 1 and not fields[0][0].isdecimal() and not any(map(_YEAR.fullmatch, names[0])):
        numbers = [_across_new_year(numbers[0])]
    if _YEAR.fullmatch(names[0][-1]):
        # The month may stand before the day or after it, but is never over 12.
        years = [field for field in numbers if min(field) >= _FIRST_YEAR]
        rest = [field for field in numbers if field not in years]
        month_first = [order for order in itertools.permutations(rest) if order and max(order[0]) <= len(_MONTHS)]
        orders = [(*years, *order) for order in month_first or itertools.permutations(rest)]
    elif all(field[0].isdecimal() for field in fields) and any(map(_YEAR.fullmatch, names[0][:-1])):
        orders = [tuple(numbers)]
    else:
        orders = list(itertools.permutations(numbers))
    return [list(zip(*order, strict=True)) for order in orders]


def _number(text: str) -> int:
    if text.isdecimal():
        return int(text)
    return next(number for number, month in enumerate(_MONTHS, 1) if re.fullmatch(month, text, re.IGNORECASE))


def _across_new_year(months: Sequence[int]) -> list[int]:
    """Months with no year, counted on past 12 where January follows December."""
    steps = [(following - month) % 12 for month, following in itertools.pairwise(months)]
    if max(steps) >= _HALF_A_YEAR:
        return list(months)
    return list(itertools.accumulate(steps, initial=months[0]))
