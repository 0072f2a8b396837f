"""Columns that are a node of a causal graph in another form: its dummies, its codes, its bands or its logarithm."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evenhand.assess.causes.causal import is_categorical
from evenhand.assess.causes.coding import exact, numbers_of
from evenhand.assess.causes.copies import follows
from evenhand.data.cells import Factor
from evenhand.data.determined import typical_rows
from evenhand.data.rows import Feature, blanks_in, take
from evenhand.stats.bounds import Bools, Floats, Ints

_MOST_TURNS = 2
"""Enough for a cubic. What merely shares a cluster with a number, as a school's size does with its fees, has more."""
_FEWEST_ROWS = 5
_FEWEST_PEOPLE = 20
_MOST_STRAYS = 0.01
_END_SHARE = 0.05
"""The share of a curve's points, at each end, whose slope carries it on."""
_RUNS, _RUN_LENGTH = 10, 100
"""The neighbours in a node's order that are glanced at first."""
_MOST_ROUGH = 0.3
"""Among them, a recoding breaks step at most twice for each stray. Noise turns in two rows of three."""


@dataclass(frozen=True)
class Recoding:
    """A column's value at each value of a node."""

    node: str
    points: Floats
    """The node's values or codes, in order."""
    values: np.ndarray
    """The column's value or code at each point."""
    is_curve: bool
    """Whether the column can take values in between."""

    def after(self, own: Feature, old: Feature, new: Feature, draws: Floats) -> Feature:
        """The column, where the node went from `old` to `new`. `draws` are uniform, one for each row."""
        moved = (numbers_of(new) != numbers_of(old)) & ~np.isnan(numbers_of(new))
        to = numbers_of(new)[moved]
        recoded = numbers_of(own).copy()
        recoded[moved] = self._on_curve(to) if self.is_curve else self._at_a_point(to, draws[moved])
        return Factor(recoded, own.levels) if isinstance(own, Factor) else recoded

    def _at_a_point(self, to: Floats, draws: Floats) -> np.ndarray:
        """Between two points, the nearer is likelier. Always taking it would lose any shift of under half a step."""
        place = np.interp(to, self.points, np.arange(len(self.points)))
        below = np.floor(place).astype(np.intp)
        return np.asarray(self.values[below + (draws < place - below)])

    def _on_curve(self, to: Floats) -> Floats:
        points, values = self.points, self.values
        span = max(int(len(points) * _END_SHARE), 1)
        first_slope = (values[span] - values[0]) / (points[span] - points[0])
        last_slope = (values[-1] - values[-1 - span]) / (points[-1] - points[-1 - span])
        before = first_slope * (to - points[0]).clip(max=0)
        beyond = last_slope * (to - points[-1]).clip(min=0)
        return np.asarray(np.interp(to, points, values) + before + beyond)


@dataclass(frozen=True)
class Node:
    """A node's values in some rows, to hold other columns of those rows against."""

    name: str
    feature: Feature

    @cached_property
    def key(self) -> Factor:
        """Each of its values as a level."""
        return exact(self.feature)

    @cached_property
    def is_categorical(self) -> bool:
        """Whether it only ever takes values that it has in the data."""
        return is_categorical(self.feature)

    def recoding(self, column: Feature) -> Recoding | None:
        """How a column follows from the node, if it does."""
        if self._is_noise(column):
            return None
        if self._has_dummy(column) or (self.is_categorical and follows(column, self.key)):
            return self._table(column, np.ones(len(self.key.codes), dtype=bool))
        if self.is_categorical:
            return None
        known = ~blanks_in(self.feature) & ~blanks_in(column)
        if known.sum() < max(_FEWEST_PEOPLE, len(known) / 2):
            return None
        table = self._table(column, known)
        own = numbers_of(column)[known]
        expected = table.values[np.searchsorted(table.points, numbers_of(self.feature)[known])]
        uncommon = len(own) - np.unique(own, return_counts=True)[1].max()
        strays = np.count_nonzero(~np.isclose(own, expected, rtol=1e-9, atol=0))
        if uncommon < _FEWEST_ROWS or strays > _MOST_STRAYS * uncommon:
            return None
        return table if _is_simple(table.values, has_order=not isinstance(column, Factor)) else None

    @cached_property
    def _in_order(self) -> Ints:
        """Some rows that are neighbours in its order, and so share a value wherever many rows do."""
        known = np.flatnonzero(~blanks_in(self.feature))
        ordered = known[np.argsort(numbers_of(self.feature)[known], kind="stable")]
        if len(ordered) <= _RUNS * _RUN_LENGTH:
            return ordered
        starts = np.linspace(0, len(ordered) - _RUN_LENGTH, _RUNS).astype(np.intp)
        return np.asarray(ordered[starts[:, None] + np.arange(_RUN_LENGTH)].ravel())

    def _is_noise(self, column: Feature) -> bool:
        """Whether a glance rules a column out, which spares most of them a search of every row."""
        rows = self._in_order[~blanks_in(take(column, self._in_order))]
        if len(rows) < _RUNS * _RUN_LENGTH / 2:
            return False
        values = numbers_of(column)[rows]
        if not self.is_categorical:
            return _turns(values) > _MOST_ROUGH * len(rows)
        changes_alone = (np.diff(values) != 0) & (np.diff(self.key.codes[rows]) == 0)
        return bool(changes_alone.mean() > _MOST_ROUGH)

    def _has_dummy(self, column: Feature) -> bool:
        """Whether the column marks just the rows of one value, however few they are."""
        if isinstance(column, Factor) and len(column.levels) != 2:
            return False
        if len(self.key.codes) < max(_FEWEST_PEOPLE, _FEWEST_ROWS * len(self.key.levels)):
            return False
        values = numbers_of(column)
        marked = values == values.max()
        if not (marked ^ (values == values.min())).all():
            return False
        return any(np.array_equal(side, self.key.codes == self.key.codes[side.argmax()]) for side in (marked, ~marked))

    def _table(self, column: Feature, rows: Bools) -> Recoding:
        """The column's commonest value at each of the node's values, among some rows."""
        rows = rows & ~np.isnan(numbers_of(self.feature))
        own = take(column, rows)
        typical = typical_rows(exact(take(self.key, rows)), exact(own))
        points, first = np.unique(numbers_of(self.feature)[rows], return_index=True)
        values = numbers_of(own)[typical[first]]
        has_many_values = len(np.unique(values)) > max(2, len(points) / 2)
        is_curve = has_many_values and not self.is_categorical and not isinstance(column, Factor)
        return Recoding(self.name, points, values, is_curve)


def _is_simple(values: np.ndarray, *, has_order: bool) -> bool:
    """Whether values, in the order of a number, seldom turn. Categories must seldom come back."""
    if has_order:
        return _turns(values) <= _MOST_TURNS
    return int(np.count_nonzero(np.diff(values))) <= len(np.unique(values))


def _turns(values: np.ndarray) -> int:
    """How often values go from rising to falling, or back."""
    steps = np.diff(values.astype(float))
    return int(np.count_nonzero(np.diff(np.sign(steps[steps != 0]))))
