"""Features that were filled in after the decision, such as the price of a loan.

A model that reads one learns who was approved. It looks good on past files, and decides otherwise for new applicants.
"""

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from evenhand.data.arrays import column_at, column_names
from evenhand.data.hindsight import FEWEST_ROWS, is_blank_until_decided
from evenhand.data.values import text_of
from evenhand.errors import InputError
from evenhand.mitigate.containers import rows_of
from evenhand.stats.bounds import Bools, Ints

_MOST_ROWS = 1000
"""The rows that are read on each side. The shares that are looked for are too far apart to need more."""


class Sides(NamedTuple):
    """The rows that went ahead, and words for them and for the others."""

    went_ahead: Bools
    ahead: str = "with an outcome"
    stopped: str = "with no outcome"


def refuse_blank_until_approved(X: Any, sides: Sides) -> None:
    """Refuse a feature that nearly all who were turned down lack, while most of the others have it."""
    for name, ahead, stopped in _columns_by_side(X, sides.went_ahead):
        blank_ahead, blank_stopped = _blank_share(ahead), _blank_share(stopped)
        if is_blank_until_decided(blank_stopped, blank_ahead):
            raise InputError(
                f'The feature "{name}" is blank in {blank_stopped:.0%} of the rows {sides.stopped}, and in '
                f"{blank_ahead:.0%} of those {sides.ahead}. So it seems to be known only after approval, and new "
                "applicants will not have it. Name the other inputs with --feature (in Python, leave it out of X)."
            )


def refuse_copies_of_the_decision(X: Any, sides: Sides) -> None:
    """Refuse a column with a value that marks one side, such as a price of 0, or a blank reason for denial.

    A rule that decides by one true input looks the same, so this is only for columns that nobody asked for.
    """
    for name, ahead, stopped in _columns_by_side(X, sides.went_ahead):
        for own, others, words in ((stopped, ahead, sides.stopped), (ahead, stopped, sides.ahead)):
            value, rows = Counter(map(text_of, own)).most_common(1)[0]
            share = rows / len(own)
            if share < 0.99:
                continue
            elsewhere = np.mean([text_of(other) == value for other in others])
            if elsewhere <= 0.05:
                shown = "blank" if value is None else f'"{value}"'
                raise InputError(
                    f'Column "{name}" is {shown} in {share:.0%} of the rows {words}, and in {elsewhere:.0%} of the '
                    "others. It seems to have been filled in after the decision, and would become a feature. Name the "
                    "inputs that are known beforehand with --feature."
                )


def _columns_by_side(X: Any, went_ahead: Bools) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Each column's name, and its values among those who went ahead and among the others."""
    sides = np.flatnonzero(went_ahead), np.flatnonzero(~went_ahead)
    names = column_names(X)
    if not names and isinstance(X, np.ndarray) and X.ndim == 2:
        names = [f"column {place}" for place in range(X.shape[1])]
    if not names or min(map(len, sides)) < FEWEST_ROWS:
        return
    ahead, stopped = (rows_of(X, _sample(rows)) for rows in sides)
    for place, name in enumerate(names):
        yield str(name), np.asarray(column_at(ahead, place)), np.asarray(column_at(stopped, place))


def _sample(rows: Ints) -> Ints:
    """Some of the rows, the same each time. Even steps could fall in with a pattern in their order."""
    if len(rows) <= _MOST_ROWS:
        return rows
    return np.random.default_rng(0).choice(rows, _MOST_ROWS, replace=False)


def _blank_share(values: np.ndarray) -> float:
    if values.dtype.kind in "biuf":
        return float(np.isnan(values).mean())
    return float(np.mean([text_of(value) is None for value in values]))
