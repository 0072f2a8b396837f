"""The option `--words`, whose keys are written as in TOML."""

from collections.abc import Sequence

from evenhand.errors import InputError
from evenhand.parts import Json
from evenhand.words import Words


def word_files(given: Sequence[str] | None) -> list[str]:
    """The TOML files among the option's values."""
    return [item for item in given or () if "=" not in item and item.lower().endswith(".toml")]


def words_of(given: Sequence[str] | None) -> Words | None:
    """The words of any files, and over them those that are written KEY=TEXT."""
    if not given:
        return None
    from evenhand.data.toml import read_toml

    files, words = word_files(given), None
    for file in files:
        words = Words.of(read_toml(file)).over(words)
    typed: Json = {}
    for pair in given:
        if pair not in files:
            _add(typed, pair)
    return Words.of(typed).over(words)


def _add(tables: Json, pair: str) -> None:
    key, equals, text = pair.partition("=")
    if not equals:
        raise InputError(f'--words "{pair}" must say what it stands for, as in --words "decision={pair}".')
    depth = {"columns": 1, "values": 2}.get(key.partition(".")[0], 0)
    *path, last = key.split(".", depth)
    if len(path) < depth:
        raise InputError(f'--words "{pair}" is incomplete. Write columns.COLUMN=NAME or values.COLUMN.VALUE=NAME.')
    for step in path:
        tables = tables.setdefault(step, {})
    if last in tables:
        raise InputError(f"--words gives {key} twice. Keep one.")
    tables[last] = text
