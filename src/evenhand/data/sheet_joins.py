"""Finding the joins that would bring a job's columns together from several sheets of a workbook."""

import contextlib
import os
from collections.abc import Sequence
from pathlib import Path

from evenhand.data.join_option import Join, spelled_joins
from evenhand.data.likeness import Evidence, SheetTable, Value, matched_columns
from evenhand.data.paths import File
from evenhand.errors import listing, quoted

_HALF = 0.5
_NEARLY_ALL = 0.9


def join_advice(place: Path, sheets: Sequence[SheetTable], wanted: Sequence[str], named: SheetTable | None) -> str:
    """How to join the sheets that have the wanted columns, or nothing if no key links them.

    `named` is the sheet that the user chose to count, if any.
    """
    found = [name for name in wanted if any(_has(sheet, name) for sheet in sheets)]
    starts = [sheet for sheet in sheets if any(_has(sheet, name) for name in found)]
    # The first column is a group. Starting from its sheet would lose the people who gave no answer.
    starts.sort(key=lambda sheet: (_has(sheet, found[0]), -len(sheet.rows)))
    for start in [named] if named else starts:
        if not (keys := _keys_to_others(start, sheets, found)):
            continue
        lacking = [name for name in found if not _has(start, name)]
        places = [
            f'sheet "{sheet.title}" has {quoted(name for name in lacking if _has(sheet, name))}' for sheet in keys
        ]
        joins = [Join(place, key, (sheet.title,)) for sheet, key in keys.items()]
        return (
            f'In "{place.name}", {listing(places)}. To add that to the rows of sheet "{start.title}", give '
            f"{spelled_joins(joins, None if named else start.title)}."
        )
    return ""


def path_to_paste(files: Sequence[File]) -> Path:
    """A workbook's path, or a glob for several, since a sheet of only one would leave the others' rows unmatched."""
    path = files[0].path
    if len(files) > 1:
        folders = {file.path.parent for file in files}
        path = Path(os.path.commonpath(list(folders)), "**" if len(folders) > 1 else "", f"*{path.suffix}")
    with contextlib.suppress(ValueError):
        return path.relative_to(Path.cwd())
    return path


def shares_keys(one: SheetTable, other: SheetTable, key: Sequence[str]) -> bool:
    """Whether two sheets are about the same things: most keys of the one that has fewer are in the other."""
    if not all(_has(sheet, name) for sheet in (one, other) for name in key):
        return False
    ours, theirs = _keys(one, key), _keys(other, key)
    return len(ours & theirs) > _HALF * min(len(ours), len(theirs))


def has_one_row_each(sheet: SheetTable, key: Sequence[str], wanted: Sequence[str] | None = None) -> bool:
    """Whether it has the key, and none is in rows that differ: in the `wanted` columns, or else in any."""
    if not all(_has(sheet, name) for name in key):
        return False
    rows = (
        sheet.rows if wanted is None else _key_of_rows(sheet, [*key, *(name for name in wanted if _has(sheet, name))])
    )
    cells = zip(_key_of_rows(sheet, key), rows, strict=True)
    different_rows = {(its_key, tuple(map(str, row))) for its_key, row in cells if "" not in its_key}
    return len(different_rows) == len(_keys(sheet, key))


def _keys_to_others(
    start: SheetTable, sheets: Sequence[SheetTable], wanted: Sequence[str]
) -> dict[SheetTable, tuple[str, ...]]:
    """The key to each sheet that must be joined. There are none unless they give all that `start` lacks."""
    lacking = [name for name in wanted if not _has(start, name)]
    keys = {}
    for sheet in sorted(sheets, key=lambda sheet: (-sum(_has(sheet, name) for name in lacking), len(sheet.header))):
        offered = [name for name in lacking if _has(sheet, name)]
        if offered and not _are_renamed(start, sheet, offered) and (key := _key_between(start, sheet, wanted)):
            keys[sheet] = key
            lacking = [name for name in lacking if name not in offered]
    return {} if lacking else keys


def _are_renamed(start: SheetTable, other: SheetTable, columns: Sequence[str]) -> bool:
    """Whether `start` seems to have some columns of the other under its own names, as more rows of it would."""
    matches = matched_columns(other, start)
    theirs = [matches.get(other.position(name) or 0) for name in columns]
    return all(match is not None and match.evidence >= Evidence.WORDS for match in theirs)


def _key_between(start: SheetTable, other: SheetTable, wanted: Sequence[str]) -> tuple[str, ...]:
    """The shared columns that pick one row of `other`, or none.

    A candidate may have one offer and several applications. So the key grows by each column that the sheets agree on,
    for as long as that tells more of their rows apart.
    """
    shared = [name for name in other.header if name and _has(start, name)]
    shared.sort(key=lambda name: -len(_keys(other, [name])))
    if not shared or not shares_keys(start, other, shared[:1]):
        return ()
    key, differing = shared[:1], []
    for name in shared[1:]:
        longer = [*key, name]
        is_wanted = any(other.position(column) == other.position(name) for column in wanted)
        if _common(start, other, longer) < _NEARLY_ALL * _common(start, other, key):
            differing.append(is_wanted)
        elif is_wanted or any(len(_keys(sheet, longer)) > len(_keys(sheet, key)) for sheet in (start, other)):
            key = longer
    # Ids that start again in each sheet match too, but then little else does.
    if any(differing) or 2 * len(differing) > len(shared) or not has_one_row_each(other, key, wanted):
        return ()
    return tuple(key)


def _has(sheet: SheetTable, name: str) -> bool:
    return sheet.position(name) is not None


def _key_of_rows(sheet: SheetTable, key: Sequence[str]) -> list[tuple[Value, ...]]:
    return list(zip(*(sheet.column(sheet.position(name) or 0) for name in key), strict=True))


def _keys(sheet: SheetTable, key: Sequence[str]) -> set[tuple[Value, ...]]:
    return {its_key for its_key in _key_of_rows(sheet, key) if "" not in its_key}


def _common(one: SheetTable, other: SheetTable, key: Sequence[str]) -> int:
    return len(_keys(one, key) & _keys(other, key))
