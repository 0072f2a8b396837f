"""Applying `missing`, `exclude` and `where` to a source, in the engine that holds it.

Which values match is decided here, on a column's distinct values. The engine is then told only the spellings
that it holds itself, so every engine keeps the same rows.
"""

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from evenhand.data.account import COLUMN, WHY
from evenhand.data.cells import Cells, Factor
from evenhand.data.columns import Columns
from evenhand.data.conditions import Condition, conditions_of
from evenhand.data.dates import days_of
from evenhand.data.memory import MemorySource, factorize
from evenhand.data.signs import signed_number
from evenhand.data.source import Day, Formula, Key, Source, Terms
from evenhand.data.values import at_precision, fold, number_of, text_of
from evenhand.errors import NobodyLeftError, closest, quoted
from evenhand.stats.bounds import Bools, Ints


def selected(source: Source, columns: Columns) -> Source:
    """A source with the values in `missing` blank, and only the rows that `exclude` and `where` keep."""
    # In tags, `missing` names single tags and not whole cells.
    missing = {name: values for name, values in columns.missing.items() if name not in columns.tags}
    for name in (*missing, *columns.exclude, *columns.where):
        source.position(name)
    blanks = {source.position(name): values for name, values in missing.items() if values}
    conditions = conditions_of(columns)
    if isinstance(source, MemorySource):
        everyone = _blanked(source, blanks)
        selection = Selection(everyone, conditions)
        table: Source = _kept_rows(everyone, selection) if conditions else everyone
    else:
        from evenhand.data.views import View

        as_text = [source.position(condition.column) for condition in conditions]
        selection = Selection(View(source, blanks, as_text=as_text), conditions)
        table = View(source, blanks, selection=selection)
    selection.before_missing = source
    table.selection = selection
    return table


@dataclass(frozen=True)
class Test:
    """A condition as an engine can run it: a row is dropped if its key is one of these."""

    key: Key
    dropped: frozenset[Any]


class Selection:
    """The conditions on a table, and the rows that they leave out."""

    def __init__(self, everyone: Source, conditions: Sequence[Condition]) -> None:
        self.everyone, self.conditions = everyone, conditions
        self.before_missing = everyone
        """The same rows, in which the values that `missing` names are not yet blank."""
        self.notes: list[str] = []
        self._keys = {f"@condition {i}": self._key(condition) for i, condition in enumerate(conditions)}
        self._tests: list[Test] | None = None
        self._counted: dict[Any, Cells] = {}

    def _key(self, condition: Condition) -> Key:
        if condition.days:
            return Day(condition.column)
        if condition.values:
            return condition.column
        return functools.partial(_in_ranges, condition, self.everyone.dtype(condition.column))

    @property
    def tests(self) -> list[Test]:
        """One for each condition."""
        if self._tests is None and self.conditions:
            self.left_out({}, {})
        return self._tests or []

    def left_out(self, keys: Mapping[str, Key], sums: Mapping[str, Formula]) -> Cells:
        """The rows that are not kept, by `keys`, `WHY` and `COLUMN`. The same query settles the tests."""
        asked = (*keys, *sums)
        if asked not in self._counted:
            self._counted[asked] = self._count(keys, sums)
        return self._counted[asked]

    def _count(self, keys: Mapping[str, Key], sums: Mapping[str, Formula]) -> Cells:
        cells = self.everyone.aggregate({**keys, **self._keys}, sums)
        blamed = np.full(len(cells), -1)
        tests, notes = [], []
        for i, (condition, (name, key)) in enumerate(zip(self.conditions, self._keys.items(), strict=True)):
            found = cells.keys[name]
            drops = np.array(self._drops(condition, key, found.levels), dtype=bool)
            tests.append(Test(key, frozenset(level for level, drop in zip(found.levels, drops, strict=True) if drop)))
            blamed[(blamed < 0) & drops[found.codes]] = i
            signed = [signed_number(level, self.everyone.signs.decimal) for level in found.levels]
            notes += _absent_values(condition, [*found.levels, *filter(math.isfinite, signed)])
        if len(cells) and (blamed >= 0).all():
            raise NobodyLeftError(" ".join(["No rows are left after where and exclude. Check their values.", *notes]))
        self._tests, self.notes = tests, notes
        reasons = Factor(blamed[blamed >= 0], range(len(self.conditions)))
        dropped = cells.where(blamed >= 0)
        dropped = dropped.with_key(WHY, reasons.recode([condition.setting for condition in self.conditions]))
        dropped = dropped.with_key(COLUMN, reasons.recode([condition.column for condition in self.conditions]))
        return dropped.rollup([*keys, WHY, COLUMN])

    def _drops(self, condition: Condition, key: Key, levels: Sequence[Any]) -> list[bool]:
        if not isinstance(key, str):
            return [condition.drops(level == 1) for level in levels]
        values = days_of(self.everyone, condition.column, levels) if condition.days else levels
        return [condition.drops(self._matches(condition, value)) for value in values]

    def _matches(self, condition: Condition, value: Any) -> bool:
        """Money and percentages match by their numbers too."""
        number = signed_number(value, self.everyone.signs.decimal)
        return condition.matches(value) or (math.isfinite(number) and condition.matches(number))

    @functools.cached_property
    def positions(self) -> Ints:
        """Where each row that is kept stands in the input, from 0."""
        everyone = self.everyone
        if not isinstance(everyone, MemorySource):
            names = [Day(one.column) if one.days else one.column for one in self.conditions]
            everyone = MemorySource.of(everyone.fetch(names)[0])
            everyone.read_like(self.everyone)
            return Selection(everyone, self.conditions).positions
        keep = np.ones(everyone.rows, dtype=bool)
        for condition, key in zip(self.conditions, self._keys.values(), strict=True):
            keep &= ~self._dropped_rows(everyone, condition, key)
        return np.flatnonzero(keep)

    def _dropped_rows(self, everyone: MemorySource, condition: Condition, key: Key) -> Bools:
        if isinstance(key, str):
            found = everyone.coded(key)
        else:
            numbers = everyone.fetch([], [condition.column])[1]
            found = factorize(key(Terms(numbers.__getitem__, np.floor, np.where)))
        return np.array(self._drops(condition, key, found.levels), dtype=bool)[found.codes]


def _in_ranges(condition: Condition, dtype: str, t: Terms) -> Any:
    value, largest = t.number(condition.column), np.finfo(float).max
    tests = [
        (value >= max(at_precision(low, dtype), -largest)) & (value <= min(at_precision(high, dtype), largest))
        for low, high in condition.numbers
    ]
    return t.when(functools.reduce(lambda a, b: a | b, tests), 1, 0)


def _absent_values(condition: Condition, levels: Sequence[Any]) -> list[str]:
    """A note on values that match nothing. They may be typing errors, or just absent from this batch."""
    if condition.days or not (absent := sorted(condition.values - {fold(level) for level in levels})):
        return []
    present = [text for level in levels[:1000] if (text := text_of(level))]
    hint = closest(absent[0], present)
    # Without a near match the hint lists the column, whose values may be people's ids.
    hint = hint if len(levels) <= 20 else ""
    return [f'{condition.setting} names {quoted(absent)}, but "{condition.column}" has no such value. {hint}'.strip()]


def _blanked(source: MemorySource, blanks: Mapping[int, Sequence[str]]) -> MemorySource:
    @functools.cache
    def column_at(position: int) -> Any:
        column = source.column(source.columns[position])
        return _without(column, blanks[position], source.signs.decimal) if position in blanks else column

    return _like(source, MemorySource(source.columns, column_at, source.rows))


def _without(column: Any, values: Sequence[str], decimal: str | None) -> Any:
    """A column in which some values are missing."""
    if not isinstance(column, Factor | list | tuple) and (array := np.asanyarray(column)).dtype.kind in "iuf":
        numbers = np.array([number_of(value) for value in values])
        # Every word reads as infinity, but only these name it.
        names_infinity = [fold(value).lstrip("+-") in ("inf", "infinity") for value in values]
        numbers = numbers[np.isfinite(numbers) | names_infinity].astype(
            array.dtype if array.dtype.kind == "f" else float
        )
        return np.ma.masked_where(np.isin(array, numbers), array)
    return without_values(factorize(column), values, decimal)


def without_values(key: Factor, values: Sequence[str], decimal: str | None = None) -> Factor:
    """A factor in which some values are None."""
    folded = set(map(fold, values))
    numbers = set(filter(math.isfinite, map(number_of, values)))

    def is_named(level: Any) -> bool:
        return fold(level) in folded or (bool(numbers) and signed_number(level, decimal) in numbers)

    return key.recode([None if is_named(level) else level for level in key.levels])


def _kept_rows(everyone: MemorySource, selection: Selection) -> MemorySource:
    rows = selection.positions

    @functools.cache
    def column_at(position: int) -> Any:
        return taken(everyone.column(everyone.columns[position]), rows)

    return _like(everyone, MemorySource(everyone.columns, column_at, len(rows)))


def taken(column: Any, rows: Ints) -> Any:
    """Some rows of a column, in its own library."""
    if isinstance(column, Factor):
        return Factor(column.codes[rows], column.levels)
    if hasattr(column, "take"):
        return column.take(rows)
    if hasattr(column, "gather"):
        return column.gather(rows)
    return [column[row] for row in rows.tolist()]


def _like(source: Source, table: MemorySource) -> MemorySource:
    table.read_like(source)
    return table
