"""The options `join` and `on`: which tables are joined, and on which columns."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from evenhand.data.values import fold, several
from evenhand.errors import InputError, flags, option
from evenhand.passwords import is_address, redacted


class Join(NamedTuple):
    """A table to take columns from."""

    table: Any
    on: tuple[str, ...]
    """The columns of its key."""
    sheets: tuple[str, ...] = ()
    """For a workbook, those that were named."""

    @property
    def place(self) -> str:
        """A file and its sheets, as users write them."""
        query = "&".join(f"sheet={title}" for title in self.sheets)
        return f"{self.table}?{query}" if query else str(self.table)

    @property
    def title(self) -> str:
        """What `alias` calls a table of files: its first sheet, or its first file without the extension."""
        if self.sheets:
            return self.sheets[0]
        first = self.table[0] if isinstance(self.table, list | tuple) and self.table else self.table
        return Path(first).name.partition(".")[0] if isinstance(first, str | os.PathLike) else ""


def joins_of(join: Any, on: Any) -> tuple[Join, ...]:
    """Check the options as users write them: a table and its key, or a list of such pairs in `join`."""
    if join is None and on is None:
        return ()
    if not _are_pairs(join):
        return (_checked(join, on),)
    if on is not None:
        raise InputError("join gives each table with its key, so leave on out.")
    return tuple(_checked(table, key) for table, key in join)


def tables_in(join: Any) -> list[Any]:
    """The tables that `join` names, without their keys and sheets."""
    tables = [table for table, _ in join] if _are_pairs(join) else [join]
    return [_with_sheets(table)[0] for table in tables]


def join_flags(joins: Sequence[Join]) -> list[str]:
    """Joins as the command line takes them, without any password."""
    words = []
    for join in joins:
        words += [flags("join", redacted(join.place)), *(flags("on", name) for name in join.on)]
    return words


def spelled_joins(joins: Sequence[Join], sheet: str | None = None) -> str:
    """Joins of files, and the sheet that they are joined to, for both interfaces."""
    words = [flags("sheet", sheet)] if sheet else []
    keywords = [f"sheet={sheet!r}"] if sheet else []
    words += join_flags(joins)
    pairs = [(join.place, join.on[0] if len(join.on) == 1 else list(join.on)) for join in joins]
    keywords.append(f"join={pairs[0][0]!r}, on={pairs[0][1]!r}" if len(pairs) == 1 else f"join={pairs!r}")
    return f"{' '.join(words)} (in Python, {', '.join(keywords)})"


def _are_pairs(join: Any) -> bool:
    if not isinstance(join, list | tuple) or not join:
        return False
    return all(isinstance(pair, list | tuple) and len(pair) == 2 for pair in join)


def _checked(table: Any, on: Any) -> Join:
    names = [] if on is None else list(several(on))
    if table is None or not names:
        raise InputError(f"A join needs both the second table and its key: --join FILE with {option('on', 'id')}")
    if any(isinstance(name, list | tuple) for name in names):
        raise InputError('Give each joined table with its own key, as in join=[(people, "id"), (jobs, "job")].')
    key = tuple({fold(name): str(name) for name in names}.values())
    table, sheets = _with_sheets(table)
    return Join(table, key, sheets)


def _with_sheets(table: Any) -> tuple[Any, tuple[str, ...]]:
    """A workbook's path and its sheets, from BOOK?sheet=NAME. Any other table stays as it is."""
    if not isinstance(table, str | os.PathLike) or is_address(table):
        return table, ()
    path, mark, titles = str(table).partition("?sheet=")
    if not mark or Path(table).exists():
        return table, ()
    return path, tuple(titles.split("&sheet="))
