"""Reading tags from flag columns, lists or text, into one key whose values are whole sets of tags.

A set is named by the JSON list of its tags in order, so each person is in one cell of a tally. "[]" is no tags, and
None is that they are not known.
"""

import functools
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from evenhand.data.cells import Cells, Factor, distinct
from evenhand.data.columns import Columns
from evenhand.data.groups import commonest, near_twins, refuse_identifiers
from evenhand.data.nested import nested_error
from evenhand.data.placeholders import is_placeholder
from evenhand.data.same import by_folded_value
from evenhand.data.tag_lists import COLLECTIONS, items_of
from evenhand.data.tag_option import MAX_TAGS, Listed, advice, flag_columns, separator_of
from evenhand.data.values import NOT_GIVEN, YES_NO, fold, is_sheet_error, name_of, natural_order, outcome_key
from evenhand.errors import InputError, option, plural, quoted
from evenhand.stats.bounds import Floats

_USUAL_SEPARATORS = re.compile(r"[;|\n]")
_NO_TAGS = ("none", "no tags")
_MOST_VALUES_LOOKED_AT = 500


def set_name(tags: Iterable[str]) -> str:
    """The name of a set of tags."""
    return json.dumps(sorted(tags, key=fold), ensure_ascii=False)


def tags_among(key: Factor) -> list[str]:
    """Every tag in some set."""
    return sorted({tag for level in key.levels if level for tag in json.loads(level)})


def set_in_words(name: str) -> str:
    """A set of tags as a reader would write it."""
    return " + ".join(json.loads(name)) or "(no tags)"


def tag_keys(columns: Columns, name: str) -> dict[str, str]:
    """What to ask the engine for, to read one attribute's tags."""
    return {_flag_key(name, flag): flag for flag in flag_columns(columns.tags[name])} or {name: Listed(name)}


def _flag_key(name: str, flag: str) -> str:
    return f"@flag {name} {flag}"


def with_flags_merged(columns: Columns, cells: Cells, *, strict: bool = True) -> Cells:
    """The cells with one key for each attribute in place of its flags. Unless `strict`, odd values are unknown."""
    for name, how in columns.tags.items():
        flags = flag_columns(how)
        if not flags:
            continue
        keys = dict(cells.keys)
        states = [_flag_states(columns, name, flag, keys.pop(_flag_key(name, flag)), strict) for flag in flags]
        index, examples = distinct(states, len(cells))
        held = np.stack([Factor(key.codes[examples], key.levels).numbers() for key in states], axis=1)
        names = [None if np.isnan(row).any() else set_name(flags[i] for i in np.flatnonzero(row)) for row in held]
        cells = Cells({**keys, name: Factor(index, names).recode(names)}, cells.sums)
    return cells


def _flag_states(columns: Columns, name: str, flag: str, key: Factor, strict: bool) -> Factor:
    """A flag column as 1, 0 and None."""
    meanings: dict[str, int | None] = {**dict.fromkeys(NOT_GIVEN), **YES_NO}
    for state, named in ((1, columns.positive), (0, columns.negative), (None, columns.missing)):
        meanings |= dict.fromkeys(map(outcome_key, named.get(name, ())), state)
    states = [meanings.get(outcome_key(level)) for level in key.levels]
    if not strict:
        return key.recode(states)
    for level in key.levels:
        if outcome_key(level) not in meanings and not is_placeholder(level):
            value = name_of(level)
            raise InputError(
                f'The flag column "{flag}" holds "{value}", which is not 1 or 0, true or false, or yes or no. Say '
                f"what it means with {option('positive', {name: [value]})}, or likewise with negative or missing. "
                "Or write the column as 1 and 0."
            )
    has_blanks = any(fold(level) == "" for level in key.levels)
    if has_blanks and 0 not in states:
        raise InputError(
            f'The flag column "{flag}" has blanks and never says no. If a blank means that the person lacks the tag, '
            f"say so: {option('negative', {name: ['']})}. Otherwise write 0 for those who lack it."
        )
    return key.recode(states)


def as_tag_sets(columns: Columns, name: str, key: Factor, rows: Floats) -> tuple[Factor, list[str]]:
    """An attribute's values as the names of sets of tags, with notes on how they were read."""
    reader = _CellReader(columns, name)
    sets = [reader.tags_in(level) for level in key.levels]
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    for tags, total in zip(sets, key.totals(rows).tolist(), strict=True):
        for folded, spelling in (tags or {}).items():
            spellings[folded][spelling] += total
    chosen = {folded: commonest(found) for folded, found in spellings.items()}
    names = [
        None if tags is None else json.dumps([chosen[folded] for folded in sorted(tags)], ensure_ascii=False)
        for tags in sets
    ]
    notes = _spelling_notes(name, spellings, chosen) + near_twins(name, sorted(chosen.values()))
    if reader.placeholders:
        notes.append(f'In "{name}", anyone with {quoted(sorted(reader.placeholders))} has unknown tags.')
    blanks = rows[key.flags(lambda level: name_of(level) is None)].sum()
    if blanks and reader.from_flags:
        notes.append(
            f'In {plural(blanks, "row")}, some flag of "{name}" is not known, so the tags were taken as unknown.'
        )
    elif blanks and not reader.blank_is_empty:
        notes.append(
            f'"{name}" is blank in {plural(blanks, "row")}, whose tags were taken as unknown. If a blank means no '
            f"tags, use {option('negative', {name: ['']})}."
        )
    return key.recode(names, natural_order), notes


class _CellReader:
    """Reads the cells of one attribute."""

    def __init__(self, columns: Columns, name: str) -> None:
        self.name = name
        self.from_flags = bool(flag_columns(columns.tags[name]))
        self.separator = separator_of(columns.tags[name])
        self.has_placeholders = columns.has_placeholders(name)
        self.unknown = set() if self.from_flags else set(map(fold, columns.missing.get(name, ())))
        self.empty = set() if self.from_flags else set(map(fold, columns.negative.get(name, ())))
        self.blank_is_empty = "" in self.empty
        self.empty |= {"", *_NO_TAGS}
        self.placeholders: set[str] = set()
        self._same = by_folded_value(columns.same_in(name))
        self._tags: set[str] = set()
        self._read_item = functools.cache(self._item)

    def tags_in(self, cell: Any) -> dict[str, str] | None:
        """A cell's tags, each under its folded name. None if any of them is not known."""
        items = items_of(cell)
        if items is None:
            text = name_of(cell)
            if text is None:
                return {} if self.blank_is_empty else None
            items = self._split(cell if isinstance(cell, str) else text)
        if any(isinstance(item, (*COLLECTIONS, dict)) for item in items):
            raise nested_error(self.name)
        read = [self._read_item(item) for item in items]
        if None in read:
            return None
        return {folded: spelling for folded, spelling in filter(None, read) if folded not in self.empty}

    def _split(self, text: str) -> list[str]:
        if fold(text) in self.empty or self._is_unknown(text):
            return [text]
        if self.separator is not None:
            return text.split(self.separator.strip() or self.separator)
        if "," in text:
            raise InputError(
                f'"{self.name}" has a comma in "{text}", which may stand between tags or inside one. Name the '
                f"separator: {advice(self.name, ',')}, or {advice(self.name, '|' if '|' in text else ';')}."
            )
        return _USUAL_SEPARATORS.split(text)

    def _is_unknown(self, text: str) -> bool:
        return fold(text) in self.unknown or (self.has_placeholders and is_placeholder(text))

    def _item(self, item: Any) -> tuple[str, str] | None:
        spelling = name_of(item) or ""
        spelling = self._same.get(fold(spelling), spelling)
        folded = fold(spelling)
        if folded in self.empty and folded not in self.unknown:
            return folded, spelling
        if self._is_unknown(spelling):
            self.placeholders.add(spelling)
            return None
        if is_sheet_error(spelling):
            raise InputError(
                f'Column "{self.name}" has the spreadsheet error {spelling}. Mend the formula, or if the value is not '
                f"known, use {option('missing', {self.name: [spelling]})}."
            )
        self._tags.add(folded)
        check_tag_count(self.name, len(self._tags))
        return folded, spelling


def check_tag_count(name: str, count: int) -> None:
    """Refuse more tags than can be compared."""
    if count > MAX_TAGS:
        raise InputError(
            f'"{name}" has over {MAX_TAGS} different tags, which is the limit. Check its separator, as in '
            f"{advice(name, ';')}, or merge the rare tags."
        )


def _spelling_notes(name: str, spellings: Mapping[str, Counter[str]], chosen: Mapping[str, str]) -> list[str]:
    merged = [f'{quoted(sorted(found))} as "{chosen[tag]}"' for tag, found in spellings.items() if len(found) > 1]
    return [f'Spellings in "{name}" were merged: {"; ".join(sorted(merged)[:20])}.'] if merged else []


def check_tags(columns: Columns, name: str, key: Factor, people: Floats) -> list[str]:
    """Refuse sets that cannot be tags of people, and note signs that they were misread."""
    sets: list[list[str]] = [json.loads(level) if level else [] for level in key.levels]
    holders: dict[str, float] = defaultdict(float)
    for tags, total in zip(sets, key.totals(people).tolist(), strict=True):
        for tag in tags:
            holders[tag] += total
    refuse_identifiers(name, Factor.of(list(holders)), np.array(list(holders.values())))
    held = set(map(fold, holders))
    for value in columns.exclude.get(name, ()):
        if fold(value) in held:
            raise InputError(
                f'exclude matches whole cells, and would keep those who hold "{value}" with other tags. Exclude them '
                "by a yes/no column for that tag."
            )
    if flags := flag_columns(columns.tags[name]):
        unheld = [flag for flag in flags if fold(flag) not in held]
        return [f'In "{name}", nobody whose tags are known holds {quoted(unheld)}.'] if unheld else []
    if max(map(len, sets)) == 1:
        return [f'Nobody has more than one tag in "{name}". If some should, name the separator: {advice(name, "/")}.']
    return []


def like_tags_notes(column: str, groups: Sequence[str | None], takes_tags: bool = True) -> list[str]:
    """A note on groups that look like several other groups joined, as "Asian; White" does beside "White"."""
    names = [name for name in groups[:_MOST_VALUES_LOOKED_AT] if name]
    for separator in ";|,":
        joined = [name for name in names if separator in name]
        if not joined:
            continue
        alone = {fold(name) for name in names if separator not in name}
        shared = Counter(fold(part) for name in joined for part in name.split(separator))
        for name in joined:
            parts = [fold(part) for part in name.split(separator)]
            recurs = [part in alone or (separator != "," and shared[part] > 1) for part in parts]
            is_list = name.startswith(("['", '["'))
            if is_list or (all(recurs) if separator == "," else any(recurs)):
                fix = "evenhand audit and evenhand impact can compare each of them."
                if takes_tags:
                    fix = f"audit them with {advice(column, None if is_list else separator)}."
                return [
                    f'In "{column}", each value such as "{name}" is a group of its own. If it lists several tags, {fix}'
                ]
    return []
