"""A table that is named by its database's address, and counted there through Ibis."""

import functools
import importlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import narwhals as nw

from evenhand.data.addresses import Address, address_in
from evenhand.data.connecting import Database
from evenhand.data.ids import KEY_SEPARATOR, WHOLE
from evenhand.data.join_option import Join
from evenhand.data.joins import (
    added_columns,
    duplicate_key,
    is_among,
    key_name,
    match_note,
    refuse_shared_column,
    repeats_notes,
)
from evenhand.data.lazy import Frame, LazySource
from evenhand.data.options import Reading
from evenhand.errors import InputError, plural

T = TypeVar("T")
_SPACES = " \t\xa0"
_HONOURED = ("table", "date_format", "time_zone", "join", "on", "one_of")


class _Table(LazySource):
    """An Ibis table."""

    def __init__(self, table: Any) -> None:
        super().__init__(nw.from_native(table))
        self.table = table

    def _raw(self, name: str) -> nw.Expr:
        """SQLite's cells need not have their column's type, so they are read as text, as a file's are."""
        column = super()._raw(name)
        return column.cast(nw.String) if self.table.get_backend().name == "sqlite" else column


class DatabaseSource(_Table):
    """A table or a view. Results name it, and never its address."""

    read_only = True

    def __init__(self, database: Database, table: Any, name: str) -> None:
        super().__init__(table)
        self.database = database
        self.name = name

    @classmethod
    def at(cls, address: Address, reading: Reading) -> "DatabaseSource":
        """Connect, and find the table."""
        for name in reading.stated():
            if name not in _HONOURED:
                raise InputError(f"{name} says how to read a file, so it cannot apply to a database. Leave it out.")
        named = address.table_named(reading.table)
        database = Database(address)
        return cls(database, database.table(named), f'the table "{named}"')

    @functools.cached_property
    def _sorted(self) -> LazySource:
        """A table has no order of its own, yet columns that are fetched one after another must line up."""
        types = self.table.schema().items()
        keys = [name for name, kind in types if not (kind.is_nested() or kind.is_json() or kind.is_geospatial())]
        sortable = [self.table[name].cast("string") if self.table[name].type().is_unknown() else name for name in keys]
        return _Table(self.table.order_by(sortable))

    def select(self, raw: Sequence[str], numbers: Sequence[str]) -> Frame:
        for name in (*raw, *numbers):
            self.position(name)  # so that an error names this table
        return self._sorted.select(raw, numbers)

    def select_unordered(self, raw: Sequence[str], numbers: Sequence[str]) -> Frame:
        return super().select(raw, numbers)

    def run(self, query: Callable[[], T]) -> T:
        return self.database.run(query)

    def export(self, path: Path) -> None:
        """Write every row and column as Parquet."""
        self.run(lambda: self.table.to_parquet(path))

    def with_joins(self, joins: Sequence[Join], wanted: Sequence[str]) -> "DatabaseSource":
        """This table, with each of some others joined in turn."""
        source = self
        keys = [name for join in joins for name in join.on]
        for join in joins:
            source = source._joined(join, wanted, keys)
        return source

    def _joined(self, join: Join, wanted: Sequence[str], keys: Sequence[str]) -> "DatabaseSource":
        """Every row, with the columns of another table of the same database where the key matches."""
        on = join.on
        address = address_in(join.table)
        if address is None or address != self.database.address:
            raise InputError(
                "A table is joined in its database, so join must be the same address, ending in ?table=NAME. "
                "Load the second table into that database."
            )
        other = DatabaseSource(self.database, self.database.table(address.table), f'the table "{address.table}"')
        refuse_shared_column(self, other, join, wanted)
        added = added_columns(self, other)
        our_parts = [self._key(name) for name in on]
        their_parts = [other._key(name) for name in on]
        ours, theirs = our_parts[0], their_parts[0]
        if len(on) > 1 or not (ours.type().is_integer() and theirs.type().is_integer()):
            ours, theirs = _as_key(our_parts), _as_key(their_parts)
        key = "@" * max(map(len, [*self.columns, *added])) + "key"  # Longer than any column's name.
        right = other.table.select(*added, **{key: theirs})
        right = right.filter(right[key].notnull())
        repeats = self.run(lambda: int((right.count() - right[key].nunique()).execute()))
        differing: list[str] = []
        if repeats:
            # JSON cannot be compared in every database, but its text can.
            as_text = {name: "string" for name, kind in right.schema().items() if kind.is_json()}
            right = right.cast(as_text)
            differing = self.run(lambda: self._differing(other, on, right, key, [*wanted, *keys]))
            added = [name for name in added if name not in differing]
            right = right.select(*added, key).distinct()
        note = self.run(lambda: self._checked_match(other, on, self.table.select(key=ours), right.select(key=key)))
        if self.database.address.engine == "sqlite":
            # Its rows are distinct already. Saying so makes SQLite index the keys once, and not scan them for each row.
            right = right.distinct()
        both = self.table.left_join(right, ours == right[key]).select(*self.columns, *added)
        source = DatabaseSource(self.database, both, f"{self.name} or {other.name}")
        source.made_from = [self, other]
        source.notes += [*self.notes, note, *repeats_notes(other, repeats, differing)]
        return source

    def _key(self, on: str) -> Any:
        key = self.table[self.columns[self.position(on)]]
        kind = key.type()
        if not (kind.is_integer() or kind.is_string() or kind.is_uuid() or kind.is_decimal()):
            raise InputError(f'The key "{on}" is {kind} in {self.name}. Cast it to a whole number or text in a view.')
        return key

    def _differing(
        self, other: "DatabaseSource", on: Sequence[str], rows: Any, key: str, in_use: Sequence[str]
    ) -> list[str]:
        """The columns in which rows with one key differ. One that is in use is refused."""
        differing = []
        for name in added_columns(self, other):
            values = rows.select(key=rows[key], value=rows[name]).distinct()
            times = values.group_by("key").aggregate(times=values.count())
            clashing = times.filter(times.times > 1).order_by("key").head(1).to_pyarrow().to_pylist()
            if not clashing:
                continue
            if is_among(name, in_use):
                first = clashing[0]["key"]
                raise duplicate_key(self, other, on, name, first, _count(rows.filter(rows[key] == first)))
            differing.append(name)
        return differing

    def _checked_match(self, other: "DatabaseSource", on: Sequence[str], ours: Any, theirs: Any) -> str:
        """Refuse keys that nearly match, as for files, and say how many rows matched."""
        rows = _count(ours)
        matched = _count(ours.filter(ours.key.isin(theirs.key)))
        if matched < rows and ours.key.type().is_string():
            loose = _loosely(ours.key, len(on)).isin(_loosely(theirs.key, len(on)))
            near = _count(ours.filter(loose)) - matched
            if near:
                raise InputError(
                    f"In {plural(near, 'row')} of {self.name}, {key_name(on)} would match one in {other.name} but for "
                    "leading zeros or letter case. Write the keys alike in both."
                )
        return match_note(self, other, on, rows, matched)


def _count(table: Any) -> int:
    return int(table.count().execute())


def _as_id(key: Any) -> Any:
    """`ids.id_of` in Ibis."""
    text = _trimmed("ltrim", _trimmed("rtrim", key.cast("string"), _SPACES), _SPACES)
    # SQLite calls back into Python for a regular expression, so few keys should need one.
    return text.like("%.%").ifelse(text.re_replace(WHOLE, r"\1"), text).nullif("")


def _as_key(parts: Sequence[Any]) -> Any:
    """`ids.key_sql` in Ibis."""
    return functools.reduce(lambda key, part: key + KEY_SEPARATOR + part, map(_as_id, parts))


def _loosely(key: Any, parts: int) -> Any:
    if parts > 1:
        key = key.re_replace(f"{KEY_SEPARATOR}0+", KEY_SEPARATOR)
    return _trimmed("ltrim", key, "0").lower()


def _trimmed(function: str, text: Any, characters: str) -> Any:
    """SQL's ltrim or rtrim. Ibis's own strip only white space."""

    def signature(text: str, characters: str) -> str:
        raise NotImplementedError

    return importlib.import_module("ibis").udf.scalar.builtin(signature, name=function)(text, characters)
