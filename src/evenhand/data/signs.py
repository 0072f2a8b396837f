"""Money and percentages that are written as text, such as "$195,000" and "6.125%". Every job reads them by this."""

import math
import re
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from evenhand.data.values import fold, number_of, text_of
from evenhand.errors import InputError, option, quoted

CURRENCIES = "$€£¥₹"
SPACES = " \t\xa0\u202f"
ZERO = f"[{CURRENCIES}][{SPACES}]*[-–—]|[-–—][{SPACES}]*[{CURRENCIES}]"
"""How a spreadsheet's accounting format writes zero. A dash with no currency may as well mean "not known"."""
AMOUNT = rf"(?:(?:-?[{CURRENCIES}] ?-?|-)?\d(?:[\d.,]*\d)?(?: ?[%{CURRENCIES}])?|{ZERO})"
"""A number, with or without its sign."""
DIGITS = {
    ".": r"-?([1-9]\d{0,2}(,\d{3})+|[1-9]\d*|0)(\.\d+)?",
    ",": r"-?([1-9]\d{0,2}(\.\d{3})+|[1-9]\d*|0)(,\d+)?",
}
"""What a number looks like with each decimal mark."""
DROPPED = f"[{CURRENCIES}%{SPACES}]"
"""What is no part of the digits. Python and DuckDB read these patterns alike."""

_IS_AMOUNT = re.compile(AMOUNT)
_IS_ZERO = re.compile(ZERO)
_SIGN = re.compile(f"[{CURRENCIES}%]")
_DROPPED = re.compile(DROPPED)
_DIGITS = {mark: re.compile(pattern) for mark, pattern in DIGITS.items()}


@dataclass(frozen=True)
class Notation:
    """How one column writes its amounts."""

    sign: str
    """A currency's, "%", or nothing."""
    mark: str
    """The decimal mark."""
    zero: str | None = None
    """Its accounting zero, if it has any."""

    @property
    def separator(self) -> str:
        """What is between thousands."""
        return "," if self.mark == "." else "."

    def number(self, value: object) -> float:
        """A cell as `number_of` gives it, but for this way of writing."""
        digits = _digits_of(text_of(value) or "")
        if not _DIGITS[self.mark].fullmatch(digits):
            return number_of(value)
        return float(digits.replace(self.separator, "").replace(self.mark, "."))

    def fits(self, amount: str) -> bool:
        """Whether an amount's digits can be read with this mark."""
        return bool(_DIGITS[self.mark].fullmatch(_digits_of(amount)))

    def note(self, column: str) -> str:
        """What was done, by an example that is nobody's own amount."""
        if not self.sign:
            return f'In "{column}", a number such as "1{self.separator}250{self.mark}50" was read as 1250.5.'
        example = f'"{self.sign}1{self.separator}250" is 1250'
        if self.sign == "%":
            example = f'"12{self.mark}5%" is 12.5'
        if self.zero:
            example += f' and "{self.zero}" is 0'
        return f'In "{column}", the sign "{self.sign}" was dropped, so that {example}.'


def _digits_of(amount: str) -> str:
    return "0" if _IS_ZERO.fullmatch(amount) else _DROPPED.sub("", amount)


def signs_in(column: str, amounts: Iterable[str]) -> str:
    """The one sign that some amounts have, or nothing. Two are refused."""
    signs = sorted(set(_SIGN.findall("".join(amounts))))
    if len(signs) > 1:
        raise InputError(f'Column "{column}" mixes {quoted(signs)}. Convert it to one unit, and save plain numbers.')
    return "".join(signs)


def notation_fitting(column: str, amounts: Sequence[str], sign: str, decimal: str | None) -> Notation | None:
    """The notation with the one decimal mark that suits all amounts. It is refused if they leave that open."""
    zero = min(filter(_IS_ZERO.fullmatch, amounts), default=None)
    candidates = [Notation(sign, mark, zero) for mark in DIGITS if decimal in (None, mark)]
    fitting = [notation for notation in candidates if all(map(notation.fits, amounts))]
    if len(fitting) < 2:
        return next(iter(fitting), None)
    with_point, with_comma = fitting
    unclear = [amount for amount in amounts if with_point.number(amount) != with_comma.number(amount)]
    # "$195,000" and "4.125%" are everyday English. "195.000 €" and "$195.000" may be thousands.
    usual_mark = {"$": ",", "£": ",", "%": "."}.get(sign)
    unusual = [amount for amount in unclear if not usual_mark or usual_mark not in amount]
    if not unusual:
        return with_point
    example = min(unusual)
    raise InputError(
        f'In column "{column}", "{example}" may be {with_point.number(example):.15g} or '
        f"{with_comma.number(example):.15g}. For the first give {option('decimal', '.')}, and for the second "
        f"{option('decimal', ',')}."
    )


def notation_in(column: str, values: Iterable[object], decimal: str | None) -> Notation | None:
    """How a column's distinct values write money or percentages, if they clearly do. Words are passed over."""
    amounts = [text for value in values if (text := text_of(value)) and _IS_AMOUNT.fullmatch(text)]
    sign = signs_in(column, amounts)
    if not sign:
        return None
    if sign == "%" and any("%" not in amount and number_of(amount) != 0 for amount in amounts):
        return None  # Beside 35%, 0.4 may be 40% or 0.4%.
    return notation_fitting(column, amounts, sign, decimal)


def notation_without_sign(values: Iterable[str], mark: str) -> Notation | None:
    """For a column whose decimal mark is known, its notation if all amounts fit it and some are no plain numbers."""
    notation = Notation("", mark)
    amounts = [text for text in values if _IS_AMOUNT.fullmatch(text)]
    is_needed = any(math.isinf(number_of(amount)) for amount in amounts)
    return notation if is_needed and all(map(notation.fits, amounts)) else None


def signed_number(value: object, decimal: str | None) -> float:
    """One cell's number if it has a sign, and otherwise NaN. So `missing` finds "$0.00" by the number 0."""
    if not isinstance(value, str) or not _SIGN.search(value) or not _IS_AMOUNT.fullmatch(text_of(value) or ""):
        return math.nan
    candidates = (Notation("", mark) for mark in DIGITS if decimal in (None, mark))
    return next((notation.number(value) for notation in candidates if notation.fits(value)), math.nan)


@dataclass
class Signs:
    """The columns of a table that may hold money or percentages, and how those that do are written.

    A column is looked at only once it has failed as plain numbers, so other tables pay nothing for this.
    """

    notes: list[str]
    """The table's own, to which one is added for each such column."""
    decimal: str | None = None
    in_features: dict[str, Notation] = field(default_factory=dict)
    """How features were found to be written."""
    known_marks: dict[str, str] = field(default_factory=dict)
    """The decimal marks that features had in earlier data. They settle what these rows leave open."""
    _allowed: set[str] = field(default_factory=set)
    _found: dict[str, Notation] = field(default_factory=dict)
    _cuts: dict[str, float] = field(default_factory=dict)
    _greatest_percentages: dict[str, float] = field(default_factory=dict)
    _looking: threading.Lock = field(default_factory=threading.Lock)

    def allow(self, columns: Iterable[str], cuts: Mapping[str, float]) -> None:
        """Let some columns have a sign. `cuts` holds the threshold, or the highest edge, of those that are cut."""
        self._allowed.update(map(fold, columns))
        self._cuts = {fold(name): edge for name, edge in cuts.items()}
        for name in cuts:
            self._refuse_cut_at_a_share(name)

    def of(self, column: str) -> Notation | None:
        """A column's notation, if it has been found to have one."""
        return self._found.get(fold(column)) if self._found else None

    def is_percent(self, column: str) -> bool:
        """Whether a column has been found to hold percentages."""
        return fold(column) in self._greatest_percentages

    def find(self, column: str, distinct_values: Callable[[], Sequence[object]]) -> Notation | None:
        """A column's notation, which is settled once for all its rows."""
        with self._looking:  # Blocks of rows are counted in threads.
            if fold(column) in self._allowed and self.of(column) is None:
                self._settle(column, distinct_values())
        self._refuse_cut_at_a_share(column)
        return self.of(column)

    def _settle(self, column: str, values: Sequence[object]) -> None:
        notation = notation_in(column, values, self.decimal)
        if notation is None:
            return
        if notation.sign == "%":
            self._greatest_percentages[fold(column)] = max(filter(math.isfinite, map(notation.number, values)))
        self._found[fold(column)] = notation
        self.notes.append(notation.note(column))

    def _refuse_cut_at_a_share(self, column: str) -> None:
        """A percentage is read as it is written, so a cut at 0.43 was most likely meant for 43."""
        edge = self._cuts.get(fold(column), 0)
        if 0 < edge < 1 and 100 * edge <= self._greatest_percentages.get(fold(column), 0):
            raise InputError(
                f'Column "{column}" holds percentages, which are read as written, so it would be cut at {edge:g}%. '
                f"For {100 * edge:g}%, give {100 * edge:g}. If {edge:g}% is meant, save the column as plain numbers."
            )
