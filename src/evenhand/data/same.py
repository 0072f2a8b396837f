"""The option `same`, which says that some values are one group, and the usual spellings that call for it."""

import functools
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from evenhand.data import eeo1_words
from evenhand.data.cells import Factor
from evenhand.data.values import fold, name_of
from evenhand.errors import InputError, flags, listing, quoted

Renames = Mapping[str, str]
"""For some values of one column, the group that each belongs to."""

_MOST_VALUES = 200
_NARROWER = re.compile(
    r"mexican|chican|puerto|cuban|samoan|chamorro|guamanian|chinese|filipino|japanese|korean|vietnamese"
    r"|(south|east|other) asian|asian indian|^alaskan? native$|^native (alaskan|hawaiian)$|^hawaiian$|^other pacific"
)
"""Names that fall in an EEO-1 category, but are not another name for all of it."""


def checked_renames(column: str, given: Any) -> dict[str, str]:
    """One column's entry, as text."""
    if not isinstance(given, Mapping):
        raise InputError(f"same takes each value with its group, as in {advice(column, {'F': 'Female'})}.")
    renames = {name_of(value) or "": name_of(group) or "" for value, group in given.items()}
    groups: dict[str, str] = {}
    for value, group in renames.items():
        if not value or not group:
            raise InputError(f'same has a blank for "{column}". For values that are not known, use missing.')
        if fold(groups.setdefault(fold(value), group)) != fold(group):
            raise InputError(f'same puts "{value}" of "{column}" in two groups. Name it once.')
    for value, group in renames.items():
        if fold(onward := groups.get(fold(group), group)) != fold(group):
            raise InputError(f'same puts "{value}" in "{group}", and that in "{onward}". Put both in "{onward}".')
    return renames


def renames_of_words(column: str, words: Sequence[str]) -> dict[str, str]:
    """One column's entry as the command line writes it: VALUE=GROUP, or nothing to keep every value apart."""
    renames: dict[str, str] = {}
    for word in filter(None, words):
        value, equals, group = word.rpartition("=")
        if not equals:
            raise InputError(
                f'--same must name the group of "{word}" too, as in {flags("same", {column: word + "=GROUP"})}.'
            )
        if renames.setdefault(value, group) != group:
            raise InputError(f'--same puts "{value}" of "{column}" in two groups. Name it once.')
    return renames


def by_folded_value(renames: Renames | None) -> dict[str, str]:
    """The group of each value, whatever its case and spacing."""
    return {fold(value): group for value, group in (renames or {}).items()}


def renamed(key: Factor, renames: Renames | None) -> Factor:
    """A column with each value that is named replaced by its group."""
    if not renames:
        return key
    groups = by_folded_value(renames)
    return key.recode([groups.get(fold(level), level) for level in key.levels])


def advice(column: str, renames: Renames) -> str:
    """The option, to be pasted into either interface."""
    words = [f"{value}={group}" for value, group in renames.items()]
    return f"{flags('same', {column: words})} (in Python, same={ {column: dict(renames)}!r})"


def synonyms_in(column: str, names: Sequence[str | None], stated: Renames | None) -> str | None:
    """What to tell the user if some groups are usual names for one, and `same` does not settle them."""
    if len(names) > _MOST_VALUES or (stated is not None and not stated):
        return None
    kept_apart = by_folded_value(stated)
    by_meaning: dict[frozenset[str], list[str]] = defaultdict(list)
    for name in filter(None, names):
        if fold(name) not in kept_apart and (meaning := _meaning(name)):
            by_meaning[meaning].append(name)
    # Names that differ only in their punctuation have a note of their own.
    alike = [own for own in by_meaning.values() if len({re.sub(r"[\W_]", "", fold(name)) for name in own}) > 1]
    if not alike:
        return None
    targets = set(map(fold, kept_apart.values()))
    merging = dict(stated or {})
    for own in alike:
        group = max(own, key=lambda name: (fold(name) in targets, _is_official(name), len(name)))
        merging = {value: group if old in own else old for value, old in merging.items()}
        merging |= {name: group for name in own if name != group}
    return (
        f'"{column}" has several names for one group: {"; ".join(map(quoted, alike))}. Counted apart, they would give '
        f"wrong ratios. Merge them with {advice(column, merging)}. If they do differ, give {advice(column, {})}."
    )


def usual_renames(values: Sequence[str], groups: Sequence[str]) -> dict[str, str]:
    """Each of some values that is a usual name for just one of some groups, with that group."""
    renames = {}
    for value in values:
        alike = [group for group in groups if _meaning(value) and _meaning(group) == _meaning(value)]
        if len(alike) == 1:
            renames[value] = alike[0]
    return renames


def same_line(column: str, renames: Renames) -> str:
    """The line of a result that says what was merged."""
    return (
        f"""Same group in {column}: {listing((f'"{value}" as "{group}"' for value, group in renames.items()), 20)}."""
    )


@functools.lru_cache(maxsize=4096)
def _meaning(name: str) -> frozenset[str] | None:
    if _NARROWER.search(fold(name)):
        return None
    return eeo1_words.sex_in(name) or eeo1_words.races_in(name)


def _is_official(name: str) -> bool:
    return fold(name) in map(fold, (*eeo1_words.SEXES, *eeo1_words.RACES))
