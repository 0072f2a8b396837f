"""Three columns of which one is computed from the other two, as a debt-to-income ratio is."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from evenhand.data.first_rows import first_numbers
from evenhand.data.source import Source
from evenhand.stats.bounds import Floats

_MOST_ROWS = 1000
_FEWEST_ROWS = 30
_EXTREME = 0.01
"""The share of a column's values, at each end, that take no part in the search. They would decide any fit alone."""
_STRAYS = 0.02
"""The share of rows that a formula may miss, as it does where a value was capped or corrected."""
_MOST_ERROR = 0.1
"""A formula's error, which comes from rounding, over that of a line in the better of its two terms."""
_LEAST_VARIED = 0.1
"""A column that has one value in nearly all rows fits any formula that gives that value."""
_CANDIDATES = 10
"""The pairs of each form that are checked row by row."""

Form = Callable[[Floats, Floats], list[Floats]]
"""From two terms, the parts of which a column is a weighted sum."""


def _sum(first: Floats, second: Floats) -> list[Floats]:
    return [first, second, np.ones(len(first))]


def _product(first: Floats, second: Floats) -> list[Floats]:
    return [first * second]


def _ratio(first: Floats, second: Floats) -> list[Floats]:
    return [first / np.where(second == 0, np.nan, second)]


def _inverse_ratio(first: Floats, second: Floats) -> list[Floats]:
    return _ratio(second, first)


@dataclass(frozen=True)
class Formula:
    """A column as a weighted sum of two terms, or as a multiple of their product or ratio."""

    form: Form
    weights: Floats
    floors: Sequence[float]
    """The least that each term may be. A divisor that is always positive must not be shifted through zero."""

    @classmethod
    def of(cls, column: Floats, first: Floats, second: Floats) -> "Formula | None":
        """How a column is computed from two others, if it is, and needs both."""
        triple = np.column_stack([column[:_MOST_ROWS], first[:_MOST_ROWS], second[:_MOST_ROWS]])
        triple = _without_extremes(triple)
        for form in (_sum, _product, _ratio, _inverse_ratio):
            weights = _exact_weights(form, *triple.T)
            if weights is not None:
                floors = [_floor(first, divides=form is _inverse_ratio), _floor(second, divides=form is _ratio)]
                return cls(form, weights, floors)
        return None

    def after(self, own: Floats, old: Sequence[Floats], new: Sequence[Floats]) -> Floats:
        """The column, where its terms went from `old` to `new`. Each row keeps its own rounding."""
        return np.asarray(own + np.nan_to_num(self._value(new) - self._value(old)))

    def _value(self, terms: Sequence[Floats]) -> Floats:
        first, second = (np.maximum(term, floor) for term, floor in zip(terms, self.floors, strict=True))
        return np.asarray(np.column_stack(self.form(first, second)) @ self.weights)


def ties_of(column: Floats, others: Mapping[str, Floats]) -> Iterator[tuple[str, str]]:
    """The pairs of other columns that make a formula with this one, whichever of the three is its result."""
    if len(others) < 2:
        return
    names = list(others)
    table = _without_extremes(np.column_stack([values[:_MOST_ROWS] for values in (column, *others.values())]))
    table = table[~np.isnan(table[:, 0])]
    for i, j in _likeliest_pairs(table[:, :1], table[:, 1:]):
        first, second = others[names[i]], others[names[j]]
        if Formula.of(column, first, second) or Formula.of(first, column, second) or Formula.of(second, column, first):
            yield names[i], names[j]


def unread_terms(source: Source, nodes: Sequence[str], inputs: Sequence[str]) -> list[str]:
    """The table's other columns that make a formula with a node and an input, as debt does with income and a ratio."""
    unread = [name for name in source.columns if name and source.columns.count(name) == 1]
    unread = [name for name in unread if name not in nodes and name not in inputs]
    if not unread or not nodes:
        return []
    numbers = first_numbers(source, list(dict.fromkeys([*nodes, *inputs, *unread])), _MOST_ROWS)
    found = []
    for node in (node for node in nodes if node in numbers):
        others = {name: values for name, values in numbers.items() if name != node}
        for pair in ties_of(numbers[node], others):
            if any(name in inputs for name in pair):
                found += [name for name in pair if name in unread]
    return found


def _floor(term: Floats, *, divides: bool) -> float:
    known = term[~np.isnan(term)]
    return float(known[known > 0].min()) if divides and known.min() >= 0 else -np.inf


def _without_extremes(table: Floats) -> Floats:
    """A table with each column's few lowest and highest values made missing."""
    ordered = np.sort(table, axis=0)
    last = np.maximum(np.count_nonzero(~np.isnan(table), axis=0) - 1, 0)
    cut = (_EXTREME * last).astype(np.intp)
    columns = np.arange(table.shape[1])
    return np.where((table >= ordered[cut, columns]) & (table <= ordered[last - cut, columns]), table, np.nan)


def _exact_weights(form: Form, column: Floats, first: Floats, second: Floats) -> Floats | None:
    """The weights with which a form gives a column, if it does so far better than either term alone."""
    parts = np.column_stack(form(first, second))
    known = np.isfinite(column) & np.isfinite(parts).all(1)
    column = column[known]
    if len(column) < _FEWEST_ROWS or np.mean(column != np.median(column)) < _LEAST_VARIED:
        return None
    weights, error = _trimmed_fit(parts[known], column)
    alone = min(_trimmed_fit(np.vander(term[known], 2), column)[1] for term in (first, second))
    is_one_term_enough = alone <= 1e-6 * column.std()
    return weights if error < _MOST_ERROR * alone and not is_one_term_enough else None


def _trimmed_fit(parts: Floats, column: Floats) -> tuple[Floats, float]:
    """Least squares without the strays, and its mean absolute error in the other rows."""
    kept = np.arange(len(column))
    for _ in range(3):
        weights = np.linalg.lstsq(parts[kept], column[kept], rcond=None)[0]
        errors = np.abs(column - parts @ weights)
        kept = np.argsort(errors)[: len(column) - int(_STRAYS * len(column))]
    return weights.astype(float), float(errors[kept].mean())


def _likeliest_pairs(column: Floats, others: Floats) -> list[tuple[int, int]]:
    """The pairs among (rows, others) that best fit a formula with a (rows, 1) column, all scored at once."""
    known = (~np.isnan(others)).astype(float)
    others = np.nan_to_num(others)
    with np.errstate(divide="ignore", invalid="ignore"):
        misfits = [_misfit_of_sums(column, others, known), *_misfits_of_products(column, others, known)]
    is_pair = np.triu(known.T @ known >= _FEWEST_ROWS, 1)
    pairs: dict[tuple[int, int], None] = {}
    for misfit in misfits:
        firsts, seconds = np.nonzero(is_pair & (misfit < 0.5))
        for best in np.argsort(misfit[firsts, seconds])[:_CANDIDATES]:
            pairs[int(firsts[best]), int(seconds[best])] = None
    return list(pairs)


def _misfit_of_sums(column: Floats, others: Floats, known: Floats) -> Floats:
    """(others, others): the variance that a pair leaves unexplained, over what the better of the two leaves.

    Each entry is over the rows in which both of its columns are known.
    """
    rows = known.T @ known
    own = (column * known).T @ known / rows
    first = others.T @ known / rows
    own_spread = np.sqrt((column**2 * known).T @ known / rows - own**2)
    spread = np.sqrt((others**2).T @ known / rows - first**2)
    with_first = ((column * others).T @ known / rows - own * first) / (own_spread * spread)
    with_second = with_first.T
    between = (others.T @ others / rows - first * first.T) / (spread * spread.T)
    explained = (with_first**2 + with_second**2 - 2 * with_first * with_second * between) / (1 - between**2)
    return np.asarray((1 - explained) / (1 - np.maximum(with_first**2, with_second**2)))


def _misfits_of_products(column: Floats, others: Floats, known: Floats) -> tuple[Floats, Floats]:
    """(others, others): the share of squares left by the column as a pair's product, and by it as a factor."""
    all_three = ((column * others).T @ others) ** 2
    squares = others**2
    as_product = 1 - all_three / (((column**2 * known).T @ known) * (squares.T @ squares))
    as_factor = 1 - all_three / ((squares.T @ known) * (known.T @ (column**2 * squares)))
    return as_product, np.fmin(as_factor, as_factor.T)
