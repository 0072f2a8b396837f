"""Opening a table together with those that are joined to it."""

import contextlib
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

from evenhand.data.aliases import for_table
from evenhand.data.files import FileSource
from evenhand.data.join_option import Join
from evenhand.data.joins import joined, refuse_shared_column
from evenhand.data.options import Reading
from evenhand.data.paths import File, matching
from evenhand.data.sheets import titles_of, unread_notes
from evenhand.data.source import Source
from evenhand.data.values import fold
from evenhand.errors import InputError, option, quoted
from evenhand.result import NOT_READ


class Opener(Protocol):
    """Opens one table."""

    def __call__(self, data: Any, wanted: Sequence[str], reading: Reading, /, *, is_joined: bool = False) -> Source: ...


def with_joins(data: Any, wanted: Sequence[str], reading: Reading, opener: Opener) -> tuple[Source, list[Source]]:
    """The data with the columns of each joined table in turn, and the tables themselves, with the data first.

    A key may be a column that an earlier join added.
    """
    if reading.sheet is None:
        _refuse_unnamed_sheet(data, reading.joins, reading.pattern)
    named = [*wanted, *reading.keys]
    source = _named_by_sheet(opener(data, named, reading))
    tables = [source]
    for join in reading.joins:
        present = set(map(fold, source.columns))
        sought = [*join.on, *(name for name in named if fold(name) not in present and name not in join.on)]
        alias = for_table(reading.alias, join.title) or None
        its_reading = replace(reading, alias=alias, sheet=join.sheets or None, header=(), join=join.table, on=join.on)
        tables.append(_named_by_sheet(opener(join.table, sought, its_reading, is_joined=True)))
        refuse_shared_column(source, tables[-1], join, wanted, reading.alias)
        source = joined(source, tables[-1], join.on, named)
    # A sheet that one table leaves unread may be another of the tables.
    sheets = [sheet for table in tables if isinstance(table, FileSource) for sheet in table.sheets]
    source.notes[:] = [*(note for note in source.notes if not note.startswith(NOT_READ)), *unread_notes(sheets)]
    return source, tables


def _refuse_unnamed_sheet(data: Any, joins: Sequence[Join], pattern: str | None) -> None:
    """Which sheet is joined to which decides who is counted, and their columns cannot tell."""
    joined_paths = [_paths(join.table, pattern) for join in joins]
    for path in sorted(_paths(data, pattern) & set().union(*joined_paths)):
        file = File(path, path.name)
        if file.format() != "sheet":
            continue
        own_joins = [join for join, paths in zip(joins, joined_paths, strict=True) if path in paths]
        taken = {fold(title) for join in own_joins for title in join.sheets}
        if titles := [title for title in titles_of(file) if fold(title) not in taken]:
            raise InputError(
                f'"{file.name}" is both the data and a joined table. Name the sheet whose rows are counted, as in '
                f"{option('sheet', titles[0])}. The choices are {quoted(titles, len(titles))}."
            )


def _paths(table: Any, pattern: str | None) -> set[Path]:
    """The stored files that a table is read from, if any."""
    paths: set[Path] = set()
    for place in table if isinstance(table, list | tuple) else [table]:
        if isinstance(place, str | os.PathLike):
            with contextlib.suppress(InputError):  # It is a stream or an address, or opening it will say what is wrong.
                paths |= {path.resolve() for path in matching(place, pattern) if path.is_file()}
    return paths


def _named_by_sheet(table: Source) -> Source:
    """Have messages tell two sheets of one workbook apart."""
    if isinstance(table, FileSource) and len(table.sheets) == 1:
        sheet = table.sheets[0]
        if len(sheet.all_titles) > 1 and table.name == sheet.name:
            table.name = sheet.name = f'sheet "{sheet.title}" of {sheet.name}'
    return table
