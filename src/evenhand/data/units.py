"""An amount that is written in two units, such as hourly rates among yearly salaries."""

import math
from typing import Any

import numpy as np

from evenhand.data.columns import Columns
from evenhand.data.source import Source, Terms
from evenhand.errors import InputError, option

_STEPS_PER_DECADE = 8
_APART = 10
"""Two clusters are in different units if one starts this many times above the end of the other."""
_FEWEST_ROWS, _LEAST_SHARE = 3, 0.005
"""What each cluster must hold. Fewer rows are outliers."""
_FEWEST_AMOUNTS = 30
_FEWEST_STEPS = 4
"""A few fixed amounts, such as fees, may lie anywhere."""
_NO_STEP = -(1 << 11)
"""The step of zeros, blanks and negative numbers."""


def refuse_mixed_units(source: Source, columns: Columns, column: str, span: tuple[float, float]) -> None:
    """Refuse an amount whose positive numbers fall into two clusters, with nothing between them."""
    least, greatest = span
    if not columns.has_placeholders(column) or least < 0 or not greatest > _APART * least:
        return

    def step(t: Terms) -> Any:
        is_positive = t.number(column) > 0
        logarithm = t.log(t.when(is_positive, t.number(column), 1))
        return t.when(is_positive, t.floor(logarithm * (_STEPS_PER_DECADE / math.log(10))), _NO_STEP)

    cells = source.aggregate({"step": step}, {"total": lambda t: t.number(column)})
    steps = cells.keys["step"].numbers()
    rising = [place for place in np.argsort(steps) if steps[place] != _NO_STEP]
    steps, rows, totals = steps[rising], cells.sums["rows"][rising], cells.sums["total"][rising]
    if rows.sum() < _FEWEST_AMOUNTS or len(steps) < _FEWEST_STEPS:
        return
    fewest = max(_FEWEST_ROWS, _LEAST_SHARE * rows.sum())
    empty_steps = np.diff(steps) - 1
    for split in np.flatnonzero(empty_steps >= _STEPS_PER_DECADE * math.log10(_APART)) + 1:
        small, large = rows[:split].sum(), rows[split:].sum()
        if min(small, large) >= fewest:
            small_mean, large_mean = totals[:split].sum() / small, totals[split:].sum() / large
            raise InputError(
                f'Column "{column}" averages {rounded(small_mean)} in {small:,.0f} rows and {rounded(large_mean)} in '
                f"{large:,.0f} others, with nothing between. It seems to mix units, as hourly and yearly pay do. Write "
                "it in one unit, or take one kind at a time with --where COLUMN=VALUE. If it is in one unit, give "
                f"{option('missing', {column: []})}."
            )


def rounded(amount: float) -> str:
    """An amount as a message gives it."""
    return f"{amount:,.0f}" if amount >= 100 else f"{amount:.3g}"
