"""Choosing the sheet to read, unless others may be more rows of the same table."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from evenhand.data.aliases import Aliases, with_more_aliases
from evenhand.data.join_option import Join
from evenhand.data.likeness import Evidence, Match, SheetTable, matched_columns, value_of
from evenhand.data.options import Reading
from evenhand.data.repeats import identifiers_among
from evenhand.data.sheet_joins import has_one_row_each, join_advice, shares_keys
from evenhand.errors import InputError, flags, option, quoted

SHEET_COLUMN = "Sheet"
"""The column that holds each row's sheet, if several are read or a job names it. A stored column always wins."""

_NEARLY_ALL = 0.9
_MOST = 0.6
_SUMMARY_WORDS = re.compile(r"\b(summary|pivot|totals?|sum|mean|median|average|avg|count|headcount|lookup|codes)\b")
_STATISTICS = {"count", "n", "mean", "average", "median", "std", "sd", "min", "max", "minimum", "maximum", "total"}

Matches = Mapping[int, Match]


def refuse_other_parts(
    workbook: str,
    place: Path,
    read: SheetTable,
    sheets: Sequence[SheetTable],
    fitting: Sequence[str],
    wanted: Sequence[str],
    reading: Reading,
    *,
    is_joined: bool,
) -> None:
    """Refuse to take `read` alone, if more of the `sheets` may be part of its table.

    `fitting` are the titles of those that have as many of the wanted columns as it has. Advice joins `place`.
    """
    if is_joined:  # More rows of a joined table would have other keys.
        sheets = [sheet for sheet in sheets if sheet.title in fitting or not shares_keys(read, sheet, reading.keys)]
    needed = {position for name in wanted if (position := read.position(name)) is not None}
    parts = [sheet for sheet in sheets if sheet is read or _is_alike(read, sheet, needed, sheet.title in fitting)]
    others = [part for part in parts if part is not read]
    if all(part.title not in fitting and _has_the_people_of(read, part, wanted) for part in others):
        return
    if is_joined:
        raise _unclear_join(workbook, place, parts, fitting, reading.keys)
    lacks_columns = any(read.position(name) is None for name in wanted)
    if lacks_columns and not reading.joins and (advice := join_advice(place, sheets, wanted, None)):
        raise InputError(f"No sheet has all the columns that were named. {advice}")
    opening = f"{workbook} has the sheets {_all_of(parts)}, which look like parts of one table."
    largest = max(parts, key=lambda part: len(part.rows))
    smaller = [part for part in parts if len(part.rows) < len(largest.rows)]
    repeated = [part for part in smaller if _has_the_people_of(largest, part, wanted)]
    sentences = [opening]
    if repeated:
        sentences.append(f'Sheet "{largest.title}" already has the people of {_all_of(repeated)}.')
    together = [part for part in parts if part not in repeated]
    sentences.append(_how_to_read(together, wanted, reading.alias))
    if together != [read]:
        sentences.append(f"To read one sheet alone: {option('sheet', read.title)}.")
    raise InputError(" ".join(sentences))


def _unclear_join(
    workbook: str, place: Path, parts: Sequence[SheetTable], fitting: Sequence[str], key: Sequence[str]
) -> InputError:
    """The error for a joined workbook in which the sheet is not plain."""

    def joining(sheets: Sequence[SheetTable]) -> str:
        return option("join", Join(place, (), tuple(sheet.title for sheet in sheets)).place)

    choices = [part for part in parts if part.title in fitting]
    first = next((part for part in choices if has_one_row_each(part, key)), choices[0])
    if any(shares_keys(first, part, key) and set(part.header) != set(first.header) for part in parts):
        return InputError(
            f"{workbook} has the sheets {_all_of(parts)}, which could each be the joined table. Name one, as in "
            f"{joining([first])}."
        )
    return InputError(
        f"{workbook} has the sheets {_all_of(parts)}, which look like parts of one table. If each has different "
        f"people, join them all: {joining(parts)}. To join one alone: {joining([first])}."
    )


def _all_of(sheets: Sequence[SheetTable]) -> str:
    return quoted((sheet.title for sheet in sheets), len(sheets))


def _how_to_read(parts: Sequence[SheetTable], wanted: Sequence[str], given: Aliases) -> str:
    sheets = " ".join(flags("sheet", part.title) for part in parts)
    aliases: dict[str, list[str]] = {}
    lacks = []
    used = list(dict.fromkeys([*wanted, *identifiers_among(parts[0].header)]))
    for part in parts:
        names = _other_names(part, parts, used)
        for column, name in names.items():
            if name is not None:
                aliases.setdefault(column, []).append(name)
        if absent := [column for column, name in names.items() if name is None and column in wanted]:
            lacks.append(f'sheet "{part.title}" has no column {quoted(absent, len(absent))}')
    fix = f"{sheets} {option('alias', with_more_aliases(given, aliases))}" if aliases else sheets
    if lacks:
        return f"But {', and '.join(lacks)}. Give each sheet every column, and then read them together: {fix}."
    if len(parts) == 1:
        return f"Read only {fix}."
    condition = "If each has different people" + (", and only the names of columns differ" if aliases else "")
    return f"{condition}, read them together, with their names in a column {SHEET_COLUMN}: {fix}."


def _other_names(part: SheetTable, sheets: Sequence[SheetTable], wanted: Sequence[str]) -> dict[str, str | None]:
    """A part's name for each wanted column that only other sheets have. None if it has no such column."""
    names: dict[str, str | None] = {}
    for column in wanted:
        having = next((sheet for sheet in sheets if sheet.position(column) is not None), None)
        if having is None or part.position(column) is not None:
            continue
        position = having.position(column) or 0
        match = matched_columns(having, part).get(position)
        name = part.header[match.position] if match else ""
        is_data = isinstance(value_of(name), float) or value_of(name) in having.profiles[position].distinct
        names[column] = name if name and not is_data else None
    return names


def _is_alike(read: SheetTable, other: SheetTable, needed: set[int], fits: bool) -> bool:
    """Whether a sheet has the same sort of rows as the one that is read."""
    if not other.rows or not needed:
        return fits
    matches = matched_columns(read, other)
    if _is_summary(read, other, matches, needed, fits):
        return False
    if fits:
        return True
    telling = sum(match.evidence >= Evidence.WORDS for match in matches.values())
    by_values = sum(match.evidence >= Evidence.NUMBERS for match in matches.values())
    if telling and all(i in matches or _has_a_stand_in(read, i, other, matches) for i in needed):
        return True
    if len(read.profiles) == len(other.profiles) and by_values > _MOST * len(read.profiles):
        return True
    # It lacks a column that is needed, so only the likeness of the rest can tell.
    width = min(len(read.profiles), len(other.profiles))
    has_most_needed = 2 * len(needed & matches.keys()) >= len(needed)
    return telling >= 2 and has_most_needed and by_values > _MOST * width and 2 * by_values >= len(read.profiles)


def _has_a_stand_in(read: SheetTable, position: int, other: SheetTable, matches: Matches) -> bool:
    """Whether a column would match one that another has taken on values alone, as yes-or-no columns do."""
    guessed = [match.position for match in matches.values() if match.evidence < Evidence.NAME]
    return any(read.profiles[position].likeness(other.profiles[j]) >= _MOST for j in guessed)


def _is_summary(read: SheetTable, other: SheetTable, matches: Matches, needed: set[int], fits: bool) -> bool:
    """Whether a sheet has one row for each value of some columns, as a summary or a list of codes has."""
    if 2 * len(other.rows) > len(read.rows) or _shares_an_id(read, other, matches, needed):
        return False
    labels = other.profiles[min(other.profiles)].distinct
    if 2 * len(labels & _STATISTICS) > len(labels) > 1:
        return True
    own_names = [name for name in other.header if read.position(name) is None]
    says_so = _SUMMARY_WORDS.search(" ".join([other.title, *own_names]).casefold().replace("_", " "))
    likeness = {i: read.profiles[i].likeness(other.profiles[match.position]) for i, match in matches.items()}
    has_every_column = len(matches) == len(read.profiles)  # As a small site has, in a table of counts.
    could_be_people = has_every_column or (fits and all(likeness.get(i, 0) >= _MOST for i in needed))
    has_averages = any(other.profiles[match.position].is_finer_than(read.profiles[i]) for i, match in matches.items())
    if could_be_people and not says_so and not has_averages:
        return False
    keys = [
        i
        for i, match in matches.items()
        if match.evidence >= Evidence.WORDS and _repeats(read, i) and _shares_values(read, i, other, match)
    ]
    words = [i for i in keys if not read.profiles[i].is_numeric]
    choices = {tuple(keys), tuple(words), *((i,) for i in keys), *((i, j) for i in keys for j in keys if i < j)}
    return any(_lists_each_once(read, other, {i: matches[i] for i in choice}) for choice in choices if choice)


def _repeats(sheet: SheetTable, position: int) -> bool:
    profile = sheet.profiles[position]
    return len(profile.distinct) < _NEARLY_ALL * len(profile.values)


def _shares_values(read: SheetTable, position: int, other: SheetTable, match: Match) -> bool:
    return read.profiles[position].share_in(other.profiles[match.position]) >= _MOST


def _shares_an_id(read: SheetTable, other: SheetTable, matches: Matches, needed: set[int]) -> bool:
    """Whether both start with a column of one name that tells rows apart, which a summary would not have."""
    first = min(read.profiles)
    if first in needed or first not in matches or _repeats(read, first):
        return False
    name = other.header[matches[first].position].casefold()
    return matches[first].evidence == Evidence.NAME and not _SUMMARY_WORDS.search(name)


def _lists_each_once(read: SheetTable, other: SheetTable, keys: Matches) -> bool:
    theirs = list(zip(*(other.column(match.position) for match in keys.values()), strict=True))
    theirs = [key for key in theirs if "" not in key]
    if len(set(theirs)) < len(theirs):
        return False
    ours = set(zip(*map(read.column, keys), strict=True))
    return 2 * len(ours) <= len(read.rows) and len(ours.intersection(theirs)) >= _MOST * len(ours)


def _has_the_people_of(sheet: SheetTable, other: SheetTable, wanted: Sequence[str]) -> bool:
    """Whether the other sheet only says more about a sheet's people, or lists some of them again."""
    matches = matched_columns(sheet, other)
    shared = {i: match for i, match in matches.items() if match.evidence >= Evidence.WORDS}
    if sum(len(other.profiles[match.position].distinct) > 1 for match in shared.values()) < 2:
        shared = matches  # Ids may start again at 1 in each sheet, so they alone prove nothing.
    if not shared or not other.rows:
        return False
    ours = set(zip(*map(sheet.column, shared), strict=True))
    if len(ours) < _NEARLY_ALL * len(sheet.rows):
        return False
    theirs = list(zip(*(other.column(match.position) for match in shared.values()), strict=True))
    found = sum(row in ours for row in theirs)
    if {sheet.position(name) for name in wanted} - {None} <= shared.keys():
        return found == len(theirs)
    return found >= _NEARLY_ALL * len(theirs)  # A list of other facts may still have a few people who left.
