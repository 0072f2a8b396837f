"""Noticing a sheet that would be passed over for a header, although it is one more part of the table."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from evenhand.data.aliases import other_name
from evenhand.data.values import fold
from evenhand.errors import InputError, flags, option, quoted

_FEW_VALUES = 20
_NEARLY_ALL = 0.9


class SheetTable(NamedTuple):
    """A sheet's header, and the filled rows below it."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]

    def column(self, name: str) -> list[str]:
        """A column's folded cells."""
        position = list(map(fold, self.header)).index(fold(name))
        return [fold(getattr(row[position], "value", row[position])) for row in self.rows]


def refuse_unread_parts(
    workbook: str, fitting: Sequence[str], read: SheetTable, others: Sequence[SheetTable], wanted: Sequence[str]
) -> None:
    """Refuse to read only the `fitting` sheets, of which `read` is one, if others have people in nearly its columns."""
    needed = [name for name in read.header if fold(name) in map(fold, wanted)]
    parts = [other for other in others if other.rows and _is_another_part(read, other, needed)]
    if not parts:
        return
    lacked = [name for name in needed if any(fold(name) not in map(fold, part.header) for part in parts)]
    aliases = {name: _other_names(name, read, parts) for name in lacked}
    titles = [part.title for part in parts]
    subject = (
        f"Sheet {quoted(titles)} of {workbook} has"
        if len(parts) == 1
        else f"Sheets {quoted(titles)} of {workbook} have"
    )
    raise InputError(
        f'{subject} nearly the columns of sheet "{read.title}", but not {quoted(lacked)}, so the people there would be '
        f"left out. {_how_to_read([*fitting, *titles], aliases)} To read one sheet alone: "
        f"{option('sheet', read.title)}."
    )


def _other_names(column: str, read: SheetTable, parts: Sequence[SheetTable]) -> list[str]:
    """A column's names in the parts that lack it, or none if one has nothing in its place."""
    lacking = [part for part in parts if fold(column) not in map(fold, part.header)]
    names = [other_name(column, read.header, part.header) for part in lacking]
    return [] if None in names else list(dict.fromkeys(filter(None, names)))


def _how_to_read(titles: Sequence[str], aliases: Mapping[str, list[str]]) -> str:
    sheets = " ".join(flags("sheet", title) for title in titles)
    if not all(aliases.values()):
        return f"To read them together, give each sheet every column, and then {sheets}."
    return f"If only the name differs, read them together: {sheets} {option('alias', aliases)}."


def _is_another_part(read: SheetTable, other: SheetTable, needed: Sequence[str]) -> bool:
    names = [name for name in read.header if name]
    shared = [name for name in names if fold(name) in map(fold, other.header)]
    lacked = [name for name in needed if name not in shared]
    # A few columns in common may be those of a summary or a list of codes, so then the values must fit as well.
    has_most = len(shared) >= 3 * (len(names) - len(shared))
    if not lacked or not shared or not (has_most or all(_is_renamed(name, read, other) for name in lacked)):
        return False
    return 2 * len(shared) >= len(names) and not _has_the_same_people(read, other, shared)


def _is_renamed(column: str, read: SheetTable, other: SheetTable) -> bool:
    """Whether the other sheet has a column's few values under another name."""
    name = other_name(column, read.header, other.header)
    if name is None:
        return False
    ours, theirs = set(read.column(column)) - {""}, set(other.column(name)) - {""}
    return len(ours) <= _FEW_VALUES and 2 * len(ours & theirs) > len(theirs)


def _has_the_same_people(read: SheetTable, other: SheetTable, shared: Sequence[str]) -> bool:
    """Whether the other sheet only says more about people who are read, or lists some of them again."""
    ours = set(zip(*map(read.column, shared), strict=True))
    if len(ours) < _NEARLY_ALL * len(read.rows):
        return False
    found = sum(row in ours for row in zip(*map(other.column, shared), strict=True))
    return found >= _NEARLY_ALL * len(other.rows)
