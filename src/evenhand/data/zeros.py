"""Zeros that an export wrote where there is no amount, such as the rate of a loan that was never made."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from evenhand.data.columns import Columns
from evenhand.data.sentinels import WILD, code_advice
from evenhand.data.source import Source, Terms
from evenhand.errors import InputError, plural
from evenhand.stats.bounds import Floats

NEAR_ZERO = 1 / 6
"""Scores up to this share of the threshold, or of the mean, are near zero."""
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


def checked_zero_scores(source: Source, columns: Columns, zeros: float, just_above: float) -> list[str]:
    """Refuse a pile of zeros that stands apart in a score that decides, as for people who missed a test.

    The caller has counted the rows at `zeros` and some of those `just_above`, which spares most scores a query.
    """
    assert columns.score is not None
    if not zeros or just_above > WILD * zeros:
        return []
    # A test's scores have a longer tail towards zero than pay has.
    found = zeros_in(source, columns, columns.score, stray_share=_PILE)
    if found is None or not found.stand_apart:
        return []
    # A model with labels, or in production, may well give 0 by a rule of its own.
    decides_alone = columns.decision is None and columns.selected is None and columns.label is None
    if decides_alone and found.share >= _PILE and columns.job in ("impact", "audit"):
        raise InputError(f"{found} {code_advice(columns, columns.score, 0)} {_WITHOUT_A_SCORE}")
    return [found.note(columns)]


def rows_at_and_near_zero(bins: Floats, rows: Floats, totals: Floats) -> tuple[float, float]:
    """The rows that score just 0, and those in the next few bins, from each cell's bin, rows and total score."""
    starts_with_zeros = not (bins < 0).any() and not (totals[bins == 0] > 0).any()
    if not starts_with_zeros or not rows[bins > 0].sum():
        return 0, 0
    mean = np.average(bins[bins > 0], weights=rows[bins > 0])
    return float(rows[bins == 0].sum()), float(rows[(bins > 0) & (bins <= NEAR_ZERO * mean)].sum())


_WITHOUT_A_SCORE = "People who missed a test have no score, and would otherwise count as failing it."
WITHOUT_AN_AMOUNT = (
    "If such rows can have no amount, as a denied application has no rate, keep only the others with "
    "--where COLUMN=VALUE."
)


def zeros_in(source: Source, columns: Columns, column: str, stray_share: float = _STRAY_SHARE) -> Zeros | None:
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
    strays = min(WILD * zeros, stray_share * others)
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
