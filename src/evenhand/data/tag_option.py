"""The option `tags`, which declares attributes whose groups overlap."""

from collections.abc import Mapping, Sequence
from typing import Any

from evenhand.data.values import fold
from evenhand.errors import InputError, option

MAX_TAGS = 200

Declared = Mapping[str, tuple[str, ...]]
"""For each attribute: its flag columns, or the one separator in its text, or nothing if the values tell."""


class Listed(str):
    """A column's name, where its cells may be lists. An engine sends each list back as text."""

    __slots__ = ()


def declared_tags(given: Any) -> dict[str, tuple[str, ...]]:
    """Check `tags` as users write it: one column, several, or a dict of separators and flag columns."""
    if given is None:
        return {}
    if isinstance(given, str):
        given = [given]
    if isinstance(given, list | tuple) and all(isinstance(name, str) for name in given):
        given = dict.fromkeys(given, ())
    if not isinstance(given, Mapping):
        raise InputError('tags takes the name of a column, or a dict such as {"race": ";"} or {"race": ["a", "b"]}.')
    if len(set(map(fold, given))) < len(given):
        raise InputError("tags names an attribute twice, in different spellings. Name it once.")
    return {str(name): _checked(str(name), how) for name, how in given.items()}


def _checked(name: str, how: Any) -> tuple[str, ...]:
    if isinstance(how, str):
        how = [how] if _is_separator(how) else [column.strip() for column in how.split(",")]
    is_list = isinstance(how, Sequence) or hasattr(how, "inferred_type")
    if not is_list or not all(isinstance(word, str) and word for word in how):
        raise InputError(f'For "{name}", tags takes a separator or the names of flag columns: {advice(name, ";")}')
    words = tuple({fold(word): str(word) for word in how}.values())
    if len(words) > 1 and any(map(_is_separator, words)):
        raise InputError(f'For "{name}", tags takes one separator, or else flag columns. Give one of the two.')
    if len(words) > MAX_TAGS:
        raise InputError(f'"{name}" has {len(words):,} flag columns, over the limit of {MAX_TAGS}. Name fewer.')
    return words


def _is_separator(word: str) -> bool:
    return not any(map(str.isalnum, word))


def flag_columns(how: Sequence[str]) -> tuple[str, ...]:
    """The flag columns in one attribute's declaration, if it has any."""
    return tuple(word for word in how if not _is_separator(word))


def separator_of(how: Sequence[str]) -> str | None:
    """The separator in one attribute's declaration, if it states one."""
    return next(filter(_is_separator, how), None)


def stored_columns(names: Sequence[str], tags: Declared) -> list[str]:
    """The table's own columns for some names, of which an attribute that is made from flags is not one."""
    stored: list[str] = []
    for name in names:
        stored += (flag_columns(tags[name]) or [Listed(name)]) if name in tags else [name]
    return stored


def tags_of_words(words: Sequence[str]) -> dict[str, list[str]]:
    """The option as the command line writes it: COLUMN, COLUMN=SEPARATOR or NAME=FLAG,FLAG."""
    found: dict[str, list[str]] = {}
    for word in words:
        name, _, how = word.partition("=")
        found.setdefault(name, []).extend(_checked(name, how) if how else ())
    return found


def advice(column: str, separator: str | None = None) -> str:
    """How to declare a column as tags."""
    return option("tags", column if separator is None else {column: separator})


def refuse_tags(tags: Declared, job: str) -> None:
    """Refuse tags in a job that needs each person to be in one group."""
    for name in tags:
        raise InputError(
            f'"{name}" holds tags, whose groups overlap, and {job} cannot honour that. Tags work in audit, impact, '
            "gate and review. Here, leave tags out, and name a yes/no column for one tag as a group."
        )
