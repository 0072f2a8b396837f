"""A column that has another name in some files or sheets."""

import difflib
from collections.abc import Mapping, Sequence

from evenhand.data.tag_option import Listed
from evenhand.data.values import fold

Aliases = Mapping[str, Sequence[str]] | None
"""For each of some columns, its other names."""


def with_aliases(wanted: Sequence[str], aliases: Aliases) -> list[str]:
    """The names by which the wanted columns may be found."""
    others = {fold(column): names for column, names in (aliases or {}).items()}
    found = list(wanted)
    for column in wanted:
        names = others.get(fold(column), ())
        found += map(Listed, names) if isinstance(column, Listed) else names
    return found


def renamed(header: Sequence[str], aliases: Aliases) -> list[str]:
    """A header in which columns have their own names. One that is stored under its own name always wins."""
    stored = set(map(fold, header))
    own = {
        fold(name): column for column, names in (aliases or {}).items() if fold(column) not in stored for name in names
    }
    return [own.get(fold(name), name) for name in header]


def other_name(column: str, header: Sequence[str], other_header: Sequence[str]) -> str | None:
    """The name that a column of `header` most likely has in a header that lacks it."""
    ours = [name for name in map(fold, header) if name and name not in map(fold, other_header)]
    theirs = {fold(name): name for name in other_header if name and fold(name) not in map(fold, header)}
    if near := difflib.get_close_matches(fold(column), theirs, n=1):
        return theirs[near[0]]
    if len(ours) == len(theirs):
        return list(theirs.values())[ours.index(fold(column))]
    in_its_place = dict(zip(map(fold, header), map(fold, other_header), strict=False))
    return theirs.get(in_its_place.get(fold(column), ""))
