"""A column that has another name in some files or sheets."""

import difflib
import re
from collections.abc import Mapping, Sequence

from evenhand.data.tag_option import Listed
from evenhand.data.values import fold

Aliases = Mapping[str, Sequence[str]] | None
"""For each of some columns, its other names."""

ALIKE = 0.7
"""The `name_likeness` from which two names may be one."""
_NEAR = 0.6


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


def for_table(aliases: Aliases, title: str) -> dict[str, tuple[str, ...]]:
    """The option as one joined table reads it, in which TITLE.NAME is its own column NAME."""
    return {column: tuple(_without_title(name, title) for name in names) for column, names in (aliases or {}).items()}


def _without_title(name: str, title: str) -> str:
    prefix = f"{title}."
    return name[len(prefix) :] if title and fold(name[: len(prefix)]) == fold(prefix) else name


def with_more_aliases(given: Aliases, more: Mapping[str, Sequence[str]]) -> dict[str, list[str]]:
    """The whole option, since in Python a pasted one takes the place of the one that was given."""
    given = given or {}
    return {
        column: list(dict.fromkeys([*given.get(column, ()), *more.get(column, ())])) for column in {**given, **more}
    }


def bare(name: str) -> str:
    """A name without its case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", fold(name))


def name_likeness(one: str, other: str) -> float:
    """From 0 to 1, which is for names that differ only in case, spaces and punctuation."""
    shorter, longer = sorted([bare(one), bare(other)], key=len)
    if not shorter:
        return 0
    spelling = difflib.SequenceMatcher(None, shorter, longer).ratio()
    fewer, more = sorted((set(re.findall(r"[^\W_]+", fold(name))) for name in (one, other)), key=len)
    return max(spelling, ALIKE) if fewer <= more else spelling


def likest_name(column: str, names: Sequence[str]) -> str | None:
    """The name that is most like a column's, if any is near."""
    likest = max(names, key=lambda name: name_likeness(column, name), default="")
    return likest if name_likeness(column, likest) >= _NEAR else None


def other_name(column: str, header: Sequence[str], other_header: Sequence[str]) -> str | None:
    """The name that a column of `header` most likely has in a header that lacks it."""
    ours = [name for name in map(fold, header) if name and name not in map(fold, other_header)]
    theirs = {fold(name): name for name in other_header if name and fold(name) not in map(fold, header)}
    if near := likest_name(column, list(theirs.values())):
        return near
    if len(ours) == len(theirs):
        return list(theirs.values())[ours.index(fold(column))]
    in_its_place = dict(zip(map(fold, header), map(fold, other_header), strict=False))
    return theirs.get(in_its_place.get(fold(column), ""))
