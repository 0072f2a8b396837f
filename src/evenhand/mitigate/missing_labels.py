"""Which rows of a table a fit uses, where some have no label."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.special import chdtrc

from evenhand.data.account import with_reason
from evenhand.data.cells import Factor, combine
from evenhand.data.rows import Feature, Rows, take
from evenhand.data.tally import DECISION, LABEL
from evenhand.errors import InputError, option, plural
from evenhand.metrics.catalogue import needs_label
from evenhand.mitigate.program import constrained_rates
from evenhand.stats.bounds import Bools, Floats, Ints

_BANDS = (0.2, 0.4, 0.6, 0.8)
_BY_CHANCE = 1e-4
_LEAST_SPREAD = 0.025
"""The standard deviation, between the bands of a column, from which the share of missing labels is uneven."""


def rows_to_fit(rows: Rows, constraint: str, favorable: str | None, min_accuracy: float | None = None) -> Rows:
    """All the rows, unless a setting needs labels. Then those that have one, if they can speak for the others."""
    unknown = np.isnan(rows.outcome(LABEL))
    label = str(rows.columns.label)
    if unknown.all():
        raise InputError(f'No row has a value of "{label}", so there is nothing to fit a rule on.')
    compares_errors = any(map(needs_label, constrained_rates(constraint, favorable)))
    if not unknown.any() or not (compares_errors or min_accuracy is not None):
        return rows

    setting = constraint if compares_errors else "min_accuracy"
    fact = f'"{label}" is missing in {plural(unknown.sum(), "row")}, and {setting} needs it'
    if cause := _cause_of(unknown, rows):
        remedy = "Use demographic_parity, which needs no label" if compares_errors else "Leave min_accuracy out"
        raise InputError(
            f'{fact}. Whether it is known depends on "{cause}", as when only approved people have an outcome, so a '
            f"promise on the rest would not hold for everyone. {remedy}, or fit on people who were approved at random."
        )
    if not rows.columns.drop_missing:
        raise InputError(f"{fact}. To fit on the rest, use {option('drop_missing', True)}.")
    lost = with_reason(rows.cells.where(unknown).rollup(rows.columns.groups), "missing", label)
    return replace(
        rows,
        cells=rows.cells.where(~unknown),
        features={name: take(feature, ~unknown) for name, feature in rows.features.items()},
        account=rows.account.with_left_out(lost),
    )


def _cause_of(unknown: Bools, rows: Rows) -> str | None:
    """The first column on which a label's absence clearly depends. Groups may differ, since each has its own rates."""
    group, _ = combine([rows.cells.keys[name] for name in rows.columns.groups], len(rows))
    usual = np.bincount(group, unknown) / np.bincount(group).clip(1)
    excess = unknown - usual[group]
    return next((name for name, column in _columns_of(rows) if _is_uneven(excess, _bands(column))), None)


def _columns_of(rows: Rows) -> Iterator[tuple[str, Feature]]:
    if rows.columns.decision is not None:
        yield rows.columns.decision, rows.cells.keys[DECISION]
    if rows.columns.score is not None:
        yield rows.columns.score, rows.cells.sums["score"]
    yield from rows.features.items()


def _bands(column: Feature) -> Ints:
    """A category's codes, or each number's fifth. Those without a number are in a band of their own."""
    if isinstance(column, Factor):
        return column.codes
    is_number = np.isfinite(column)
    edges = np.quantile(column[is_number], _BANDS) if is_number.any() else np.zeros(0)
    # Both sides of an edge count, so that a value which many people share is a band by itself.
    band = np.searchsorted(edges, column, side="left") + np.searchsorted(edges, column, side="right")
    return np.where(is_number, band + 1, 0)


def _is_uneven(excess: Floats, band: Ints) -> bool:
    """Whether the bands' means differ by more than chance (Pearson's test), and by enough to matter."""
    sizes = np.bincount(band)
    between = (np.bincount(band, excess) ** 2 / sizes.clip(1)).sum()
    if between / len(excess) < _LEAST_SPREAD**2:
        return False
    return bool(chdtrc(np.count_nonzero(sizes) - 1, between / excess.var()) < _BY_CHANCE)
