"""The option `one_of`, which reads yes/no columns such as "black" and "hispanic" as one more column, "race".

What each flag's values mean is decided here. The engine is then told only the spellings that it holds itself.
"""

import functools
import operator
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from evenhand.data.cells import Factor
from evenhand.data.memory import MemorySource
from evenhand.data.placeholders import is_placeholder
from evenhand.data.source import Source
from evenhand.data.values import NOT_GIVEN, YES_NO, fold, name_of, outcome_key, text_of
from evenhand.errors import InputError, flags, quoted

if TYPE_CHECKING:
    import narwhals as nw

NONE = "none of these"
SEVERAL = "two or more"

OneOf = Mapping[str, tuple[str, ...]]
"""The flag columns of each attribute."""


def asked_for(one_of: OneOf, named: Iterable[str]) -> OneOf:
    """The attributes that are among some columns. A recommender has several tables, and only one has the flags."""
    folded = set(map(fold, named))
    return {name: columns for name, columns in one_of.items() if fold(name) in folded}


def with_flags_for(one_of: OneOf, named: Sequence[str]) -> list[str]:
    """The table's own columns for some names."""
    made_from = {fold(name): columns for name, columns in one_of.items()}
    return [column for name in named for column in made_from.get(fold(name), [name])]


def with_attributes(source: Source, one_of: OneOf) -> Source:
    """A table with one more column for each attribute."""
    for name, columns in one_of.items():
        if fold(name) in map(fold, source.columns):
            raise InputError(f'one_of makes the column "{name}", but {source.name} has one. Choose another name.')
        source.notes.append(
            f'"{name}" was made from the flags {quoted(columns)}. People with no flag are "{NONE}", and any with '
            f'several are "{SEVERAL}". To name a group, give {flags("same", {name: f"{NONE}=NAME"})}.'
        )
    if isinstance(source, MemorySource):
        return _in_memory(source, one_of)
    from evenhand.data.views import View

    positions = [source.position(column) for columns in one_of.values() for column in columns]
    as_text = View(source, {}, as_text=positions)
    return View(source, {}, made={name: Flags.in_table(as_text, columns) for name, columns in one_of.items()})


def _state(source: Source, column: str, value: Any) -> int | None:
    """A flag's value as 1, 0, or None if it is not known."""
    text = outcome_key(value)
    if text in YES_NO:
        return YES_NO[text]
    if text in NOT_GIVEN or is_placeholder(value):
        return None
    place = source.locate(column, lambda cell: text_of(cell) == text_of(value))
    raise InputError(
        f'The flag column "{column}" holds "{name_of(value)}"{place}. Write it as 1 and 0, true and false, or yes and '
        "no, with a blank for not known."
    )


def _in_memory(source: MemorySource, one_of: OneOf) -> MemorySource:
    made = [_attribute(source, columns) for columns in one_of.values()]
    own = len(source.columns)

    def column_at(position: int) -> Any:
        return source.column(source.columns[position]) if position < own else made[position - own]

    table = MemorySource([*source.columns, *one_of], column_at, source.rows)
    table.read_like(source)
    return table


def _attribute(source: MemorySource, columns: Sequence[str]) -> Factor:
    states = []
    for column, key in source.fetch(columns)[0].items():
        used = zip(key.levels, key.totals(), strict=True)
        states.append(key.recode([_state(source, column, level) if rows else None for level, rows in used]).numbers())
    held = np.equal(states, 1)
    levels = [*columns, SEVERAL, NONE, None]
    codes = np.select(
        [held.sum(axis=0) > 1, held.any(axis=0), np.equal(states, 0).all(axis=0)],
        [levels.index(SEVERAL), held.argmax(axis=0), levels.index(NONE)],
        levels.index(None),
    )
    used_codes, codes = np.unique(codes, return_inverse=True)
    return Factor(codes, [levels[code] for code in used_codes])


@dataclass(frozen=True)
class Flags:
    """One attribute's flag columns in a lazy table, with the engine's own texts for yes and for no in each."""

    columns: tuple[str, ...]
    yes: tuple[tuple[str, ...], ...]
    no: tuple[tuple[str, ...], ...]

    @classmethod
    def in_table(cls, as_text: Source, columns: tuple[str, ...]) -> "Flags":
        """Check the flags' values, in one query."""
        keys = as_text.aggregate({column: column for column in columns}, {}).keys
        states = [{level: _state(as_text, column, level) for level in keys[column].levels} for column in columns]

        def spellings(wanted: int) -> tuple[tuple[str, ...], ...]:
            return tuple(tuple(text for text, state in own.items() if state == wanted) for own in states)

        return cls(columns, spellings(1), spellings(0))

    def expression(self, aliases: Sequence[str]) -> "nw.Expr":
        """The attribute, from a frame that has the flags under some aliases."""
        import narwhals as nw

        def is_any(alias: str, texts: Sequence[str]) -> nw.Expr:
            # DuckDB may run `is_in` as a join, which loses the order of rows.
            text = nw.col(alias).cast(nw.String)
            matches = functools.reduce(operator.or_, [text == one for one in texts], text != text)
            return nw.when(matches).then(1).otherwise(0)

        held = [is_any(alias, texts) for alias, texts in zip(aliases, self.yes, strict=True)]
        denied = [is_any(alias, texts) for alias, texts in zip(aliases, self.no, strict=True)]
        group: nw.Expr = nw.when(functools.reduce(operator.add, denied) == len(denied)).then(nw.lit(NONE))
        for column, is_held in zip(self.columns, held, strict=True):
            group = nw.when(is_held == 1).then(nw.lit(column)).otherwise(group)
        return nw.when(functools.reduce(operator.add, held) > 1).then(nw.lit(SEVERAL)).otherwise(group)
