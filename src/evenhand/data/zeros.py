"""Zeros that an export wrote where there is no amount, such as the rate of a loan that was never made."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from evenhand.data.columns import Columns
from evenhand.data.sentinels import WILD, code_advice
from evenhand.data.source import Source, Terms
from evenhand.errors import InputError, plural

_FEWEST_AMOUNTS = 20
_STEPS = 30
"""The steps of a histogram from zero to the mean of the other amounts."""
_EMPTY_STEPS = 10
"""Zeros stand apart if this many steps after them are empty."""
_STRAY_SHARE = 0.002
_PILE = 0.02
"""The share of rows from which zeros get a note, though the other amounts reach down to them."""


@dataclass(frozen=True)
class Zeros:
    """The zeros of a column whose other numbers are positive."""

    column: str
    rows: int
    share: float
    stand_apart: bool

    def __str__(self) -> str:
        where = ", far from its other numbers" if self.stand_apart else ""
        return f'Column "{self.column}" is 0 in {plural(self.rows, "row")}{where}.'

    def note(self, columns: Columns) -> str:
        """For a job that goes on with them."""
        return f"{self} They were taken as numbers. {code_advice(columns, self.column, 0)}"


def checked_zeros(source: Source, columns: Columns, column: str) -> list[str]:
    """Refuse zeros that stand apart in an amount whose averages are compared, and give a note on other piles."""
    zeros = zeros_in(source, columns, column)
    if zeros is None:
        return []
    if columns.label is not None:  # A model may well predict a loss that is mostly nothing, and otherwise large.
        return [zeros.note(columns)] if zeros.stand_apart else []
    if zeros.stand_apart:
        raise InputError(f"{zeros} {code_advice(columns, column, 0)} {WITHOUT_AN_AMOUNT}")
    return [zeros.note(columns)] if zeros.share >= _PILE else []


WITHOUT_AN_AMOUNT = (
    "If such rows can have no amount, as a denied application has no rate, keep only the others with "
    "--where COLUMN=VALUE."
)


def zeros_in(source: Source, columns: Columns, column: str) -> Zeros | None:
    """The zeros of a column whose least number is zero, unless the user has said that its numbers are all real."""
    if not columns.has_placeholders(column):
        return None

    def sign(t: Terms) -> Any:
        return t.when(t.number(column) > 0, 1, t.when(t.number(column) == 0, 0, -1))

    cells = source.aggregate({"sign": sign}, {"total": lambda t: t.number(column)})
    signs = cells.keys["sign"].numbers()
    zeros = int(cells.sums["rows"][signs == 0].sum())
    others = int(cells.sums["rows"][signs == 1].sum())
    if not zeros or others < _FEWEST_AMOUNTS:
        return None
    mean = float(cells.sums["total"][signs == 1].sum()) / others
    strays = min(WILD * zeros, _STRAY_SHARE * others)
    return Zeros(column, zeros, zeros / (zeros + others), _has_gap_after_zero(source, column, mean, strays))


def _has_gap_after_zero(source: Source, column: str, mean: float, strays: float) -> bool:
    """Whether the amounts start well above zero, and not just by the step of a scale such as 0, 500, 1000."""

    def step(t: Terms) -> Any:
        value = t.number(column)
        return t.when((value > 0) & (value < 2 * mean), t.floor(value * (_STEPS / mean)), -1)

    cells = source.aggregate({"step": step}, {})
    steps = cells.keys["step"].numbers()
    occupied = np.sort(steps[steps >= _EMPTY_STEPS])
    near_zero = cells.sums["rows"][(steps >= 0) & (steps < _EMPTY_STEPS)].sum()
    if near_zero > strays or len(occupied) < 2:
        return False
    return bool(occupied[0] > 2 * np.median(np.diff(occupied)))
