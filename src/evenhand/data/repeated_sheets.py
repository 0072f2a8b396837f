"""Noticing a sheet that holds the rows of others, such as a master list beside a sheet for each job."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from evenhand.data.values import fold
from evenhand.errors import InputError, flags, option, quoted

SheetColumns = Mapping[str, Sequence[Any]]
"""A sheet's cells, by the folded name of their column."""
Rows = Counter[tuple[Any, ...]]

_FEWEST_IN_A_SUM, _FEWEST_IN_A_COPY, _FEWEST_TELLING = 20, 50, 5
"""With fewer rows, sheets of different people could agree by chance."""
_TELLING = 0.9
"""The share of a sheet's rows that must differ, before finding a row in it says that it is the same person's."""
_NEARLY_ALL = 0.95
"""A master list may be a few edits behind."""


def refuse_repeated_sheets(workbook: str, sheets: Mapping[str, SheetColumns], wanted: Sequence[str]) -> None:
    """Refuse sheets that are read together, if one has the people of others."""
    sheets = {title: columns for title, columns in sheets.items() if columns}
    if len(sheets) < 2:
        return
    shared = sorted(set.intersection(*map(set, sheets.values())))
    whole = {title: _rows(columns, shared) for title, columns in sheets.items()}
    # A rank or a row number may start again on each sheet, so a sum is judged by the columns in use.
    in_use = [name for name in shared if name in map(fold, wanted)] or shared
    used = {title: _rows(columns, in_use) for title, columns in sheets.items()}
    smallest_first = sorted(sheets, key=lambda title: whole[title].total())
    for master in reversed(smallest_first):
        if parts := _summed_in(master, used):
            raise _refusal(workbook, master, parts, [title for title in sheets if title != master])
        if parts := [title for title in sheets if title != master and _lies_in(whole[title], whole[master])]:
            is_only_those = sum(whole[title].total() for title in parts) == whole[master].total()
            dropped = [master] if is_only_those else parts
            raise _refusal(workbook, master, parts, [title for title in sheets if title not in dropped])


def _rows(columns: SheetColumns, names: Sequence[str]) -> Rows:
    try:
        return Counter(zip(*(columns[name] for name in names), strict=True))
    except TypeError:  # An error cell has no hash, but its text has.
        values = ([getattr(cell, "value", cell) for cell in columns[name]] for name in names)
        return Counter(zip(*values, strict=True))


def _summed_in(master: str, sheets: Mapping[str, Rows]) -> list[str]:
    """The two or more sheets whose rows together are exactly those of `master`, if there are such."""
    rows = sheets[master]
    parts = [title for title in sheets if title != master and sheets[title] <= rows]
    if len(parts) < 2 or rows.total() < _FEWEST_IN_A_SUM:
        return []
    together: Rows = Counter()
    for title in parts:
        together.update(sheets[title])
    return parts if together == rows else []


def _lies_in(part: Rows, master: Rows) -> bool:
    """Whether one sheet's people are on another. Rows of a sex and a decision alone are on every sheet."""
    if part.total() >= _FEWEST_IN_A_COPY and part == master:
        return True
    if part.total() < _FEWEST_TELLING or len(master) < _TELLING * master.total():
        return False
    return (part & master).total() >= _NEARLY_ALL * part.total()


def _refusal(workbook: str, master: str, parts: Sequence[str], to_read: Sequence[str]) -> InputError:
    return InputError(
        f'Sheet "{master}" of "{workbook}" repeats the rows of {quoted(parts)}, so those people would be counted '
        f"twice. Read only {' '.join(flags('sheet', title) for title in to_read)}. If they are other applications, "
        f"give {option('totals', 'keep')}."
    )
