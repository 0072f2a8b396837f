"""Yes/no groups that are parts of one attribute, so that the "no" of each holds the people of the others."""

import itertools
import re
from collections.abc import Sequence

from evenhand.data.cells import Cells
from evenhand.data.columns import Columns
from evenhand.data.one_of import NONE
from evenhand.data.values import YES_NO, fold, outcome_key
from evenhand.errors import InputError, flags, option, quoted
from evenhand.stats.bounds import Floats

_RACE = re.compile(
    r"((is|race|eth|ethnicity)[ _.]?)?(black|afam|african[ _]american|hisp(an(ic)?)?|latin[oax]|asian|aapi|aian|nhpi"
    r"|native([ _]american)?|american[ _]indian|pacific[ _]islander)"
)
"""The usual names of a minority's flag."""
_SURELY_SOME = 7
"""If unrelated flags would share this many people, they share none less than once in a thousand times."""


def checked_flags(stored: Sequence[str], columns: Columns, cells: Cells, people: Floats) -> list[str]:
    """Refuse groups that are flags which exclude each other. Give a note where only their names suggest it."""
    if not columns.honours("groups"):
        return []
    states = {name: state for name in columns.plain_groups if (state := _states(cells, name)) is not None}
    unsettled = [name for name in states if columns.same_in(name) is None]
    pairs = [pair for pair in itertools.combinations(unsettled, 2) if _exclude_each_other(pair, states, people)]
    if pairs:
        first = set(pairs[0])
        related = first.union(*(pair for pair in pairs if first & set(pair)))
        raise _refusal(columns, [name for name in unsettled if name in related])
    named_as_races = [name for name in unsettled if _RACE.fullmatch(fold(name))]
    if not named_as_races:
        return []
    name = named_as_races[0]
    others = [column for column in stored if _RACE.fullmatch(fold(column)) and fold(column) != fold(name)]
    if not others:
        return []
    return [
        f'People without the flag "{name}" include any with {quoted(others)}, which can hide a gap. '
        f"{_as_one_attribute([name, *others])}"
    ]


def _states(cells: Cells, name: str) -> Floats | None:
    """Each cell's 1, 0 or NaN, if a group is a flag with both answers."""
    key = cells.keys[name]
    if len(key.levels) > len(YES_NO):
        return None
    answers = [None if level is None else YES_NO.get(outcome_key(level), -1) for level in key.levels]
    return key.recode(answers).numbers() if set(answers) - {None} == {0, 1} else None


def _exclude_each_other(pair: tuple[str, str], states: dict[str, Floats], people: Floats) -> bool:
    first, second = (states[name] for name in pair)

    def having(one: int, other: int) -> float:
        return float(people[(first == one) & (second == other)].sum())

    only_first, only_second, neither = having(1, 0), having(0, 1), having(0, 0)
    if having(1, 1) or not (only_first and only_second and neither):
        return False
    both_by_chance = only_first * only_second / (only_first + only_second + neither)
    return both_by_chance >= _SURELY_SOME or all(_RACE.fullmatch(fold(name)) for name in pair)


def _refusal(columns: Columns, names: Sequence[str]) -> InputError:
    apart = "each in a run of its own"
    if columns.honours("same"):
        apart = f"{flags('same', {name: [] for name in names})} (in Python, same={ {name: {} for name in names}!r})"
    return InputError(
        f'Nobody has both "{names[0]}" and "{names[1]}", so they look like flags of one attribute. Taken apart, each '
        f"is compared with a reference that holds the other, which can hide a gap. {_as_one_attribute(names)} "
        f"If they are separate attributes, give {apart}."
    )


def _as_one_attribute(names: Sequence[str]) -> str:
    attribute = "race_group" if any(_RACE.fullmatch(fold(name)) for name in names) else "attribute"
    return (
        f'To compare each with "{NONE}", give {flags("group", attribute)} in their place, with '
        f"{option('one_of', {attribute: list(names)})}."
    )
