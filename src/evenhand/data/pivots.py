"""Pivot tables that would be misread: counts taken for people, labels left blank, and fields that share a column."""

import contextlib
import itertools
import math
import re
from collections.abc import Sequence

import numpy as np

from evenhand.data.cells import Cells, Factor, distinct
from evenhand.data.columns import Columns
from evenhand.data.source import Day, Source
from evenhand.data.values import TOTAL_PHRASE, fold, name_of, number_of
from evenhand.errors import InputError, flags, option, plural, quoted
from evenhand.stats.bounds import Bools, Floats

SMALL_TABLE_ROWS, SMALL_TABLE_COLUMNS = 5000, 20
"""A larger table is not looked at row by row."""

_COUNT_NAME = re.compile(
    r"n|counts?|freq(uency)?|head ?count"
    r"|((n|num|no\.?|#|number|count|total)([ _]of)?[ _]?)?(people|applicants|applications|candidates)([ _]count)?"
)
_MOSTLY_BLANK = 0.3
"""Blocks of two rows leave half of a column blank, and some blocks have only one."""
_MOST_FIELDS = 5
"""In the rows of a compact pivot table."""


def check_unused_counts(source: Source, columns: Columns, rows: float) -> list[str]:
    """Refuse a table of counts whose count was not named, and mention a column that is only named like one."""
    if (columns.job is not None and not columns.honours("count")) or rows > SMALL_TABLE_ROWS:
        return []
    unused = [name for name in source.columns if columns.spelled(name) not in columns.named]
    notes = []
    for name in (name for name in unused if _COUNT_NAME.fullmatch(fold(name))):
        if columns.id is None and (people := _people_in_a_cross_table(source, columns, name)):
            raise InputError(
                f"This looks like a table of counts: each of its {rows:,.0f} rows is a different combination, and "
                f'"{name}" adds up to {people:,.0f}. Give {option("count", name)}. If each row is one person, rename '
                "that column."
            )
        notes.append(
            f'Each row was counted as one person. If "{name}" says how many a row stands for, give '
            f"{option('count', name)}."
        )
    return notes


def _people_in_a_cross_table(source: Source, columns: Columns, count: str) -> float:
    """The sum of `count`, if it holds counts and the rows cross some columns' values once each. Otherwise 0.

    People's rows repeat combinations of a few columns, and fill almost none of the combinations of many.
    """
    keys = _columns_of(source, source.columns if len(source.columns) <= SMALL_TABLE_COLUMNS else [])
    if count not in keys:
        return 0
    counts = keys.pop(count)
    amounts = np.array([number_of(level) for level in counts.levels])[counts.codes]
    known = amounts[np.isfinite(amounts)]
    if not len(known) or (known % 1).any() or known.min() < 0 or known.max() <= 1:
        return 0
    crossed = [key for name, key in keys.items() if columns.spelled(name) in columns.named]
    others = [key for name, key in keys.items() if columns.spelled(name) not in columns.named]
    others.sort(key=lambda key: len(key.levels))
    rows, combinations = len(amounts), len(distinct(crossed, len(amounts))[1])
    if any(len(key.levels) > max(rows / 2, 2) for key in crossed):
        return 0
    for key in others:
        with_it = len(distinct([*crossed, key], rows)[1])
        if with_it > combinations and len(key.levels) <= rows / 2:
            crossed, combinations = [*crossed, key], with_it
    fills_the_cross = rows > math.prod(len(key.levels) for key in crossed) / 2
    return float(known.sum()) if combinations == rows and fills_the_cross else 0


def refuse_labels_left_blank(source: Source, columns: Columns, cells: Cells, left_out: Cells | None) -> None:
    """Refuse a group, a control or a condition whose blanks stand for the label above them."""
    used = [name for name in columns.keys if name not in columns.tags and not isinstance(name, Day)]
    is_small = _rows_in_all(cells, left_out) <= SMALL_TABLE_ROWS
    suspects = [name for name in used if _may_be_left_blank(cells.keys[name], cells, is_small)]
    if columns.count is not None and is_small:
        suspects += [*columns.where, *columns.exclude]
    everyone = source.selection.everyone if source.selection else source
    for name in (name for name in suspects if name not in columns.missing):
        to_its_left = source.columns[: source.position(name)][:SMALL_TABLE_COLUMNS] if is_small else []
        keys = _columns_of(everyone, [*to_its_left, name])
        if name not in keys or not _heads_blocks(keys[name]):
            continue
        is_blank = _is_blank(keys[name])
        for outer in keys.values():
            if _heads_blocks(outer) and _names_each_once(outer) and _lies_within(keys[name], outer):
                raise InputError(
                    f'Column "{name}" is blank in {plural(int(is_blank.sum()), "row")}, and seems to name each value '
                    "only on the first of its rows, as a pivot table does. Fill each value down (in Excel: PivotTable "
                    'Design, Report Layout, Repeat All Item Labels). If the blanks are not known, write "Unknown".'
                )


def refuse_compact_layout(source: Source, columns: Columns, cells: Cells, left_out: Cells | None) -> None:
    """Refuse a group or a control that holds several fields, with each subtotal above the rows that it sums."""
    if columns.count is None or columns.reading.totals == "keep" or _rows_in_all(cells, left_out) > SMALL_TABLE_ROWS:
        return
    everyone = source.selection.everyone if source.selection else source
    counts = [name for name in (columns.count, columns.selected) if name is not None]
    for name in columns.keys:
        if name in columns.tags or columns.is_binned(name) or isinstance(name, Day) or len(cells.keys[name].levels) < 3:
            continue
        keys, numbers = everyone.fetch([name], counts)
        labels = [name_of(level) or "" for level in keys[name].tolist()]
        amounts = np.nan_to_num(np.column_stack([numbers[count] for count in counts]))
        rows = [row for row, label in enumerate(labels) if amounts[row, 0] and not TOTAL_PHRASE.search(fold(label))]
        depths = _depths(amounts[rows])
        if depths is None:
            continue
        fields: list[dict[str, None]] = [{} for _ in range(max(depths) + 1)]
        for row, depth in zip(rows, depths, strict=True):
            fields[depth][labels[row]] = None
        inner = fields[-1]
        headings = [label for label in fields[0] if label not in inner]
        kept = {name_of(level) for level in cells.keys[name].levels}
        if len(headings) >= 2 and sum(not kept.isdisjoint(field) for field in fields) > 1:
            raise InputError(
                f'Column "{name}" holds several fields, as in a pivot table\'s compact layout: the rows of '
                f"{quoted(headings, 3)} hold the sums of those under them, such as {quoted(inner, 3)}, so everyone "
                "would be counted more than once. Give each field a column of its own (in Excel: PivotTable Design, "
                "Report Layout, Show in Tabular Form, then Repeat All Item Labels), and add "
                f"{option('totals', 'skip')}. If every row has different people, give {flags('totals', 'keep')}."
            )


def _rows_in_all(cells: Cells, left_out: Cells | None) -> float:
    return float(cells.sums["rows"].sum() + (0 if left_out is None else left_out.sums["rows"].sum()))


def _depths(amounts: Floats) -> list[int] | None:
    """Each row's depth from 0, if the whole table is subtotals that stand above their parts.

    `amounts` has a row for each of the table's, with its people, who are more than 0, and then any other counts.
    """
    for fields in range(2, _MOST_FIELDS + 1):
        depths = _depths_with(amounts, fields)
        if depths is None:
            continue
        # A subtotal of a single row is only two equal counts, which is no evidence.
        further_parts = sum(depth > 0 and depth <= above for above, depth in itertools.pairwise(depths))
        if further_parts >= 2:
            return depths
    return None


def _depths_with(amounts: Floats, fields: int) -> list[int] | None:
    """`_depths`, for a known number of fields."""
    depths = []
    unaccounted: list[Floats] = []  # For each subtotal that is still open, what its parts have yet to add up to.
    for row in amounts:
        depths.append(len(unaccounted))
        if unaccounted:
            unaccounted[-1] = unaccounted[-1] - row
            if (unaccounted[-1] < 0).any():
                return None
        if len(unaccounted) < fields - 1:
            unaccounted.append(row)
        while unaccounted and not unaccounted[-1].any():
            unaccounted.pop()
    return None if unaccounted else depths


def _may_be_left_blank(key: Factor, cells: Cells, is_small: bool) -> bool:
    rows = key.totals(cells.sums["rows"])
    labelled = np.count_nonzero(rows == 1)
    if not is_small and labelled < np.count_nonzero(rows) - 2:  # A blank may come as null, and as empty text.
        return False
    blank = sum(total for level, total in zip(key.levels, rows.tolist(), strict=True) if name_of(level) is None)
    return bool(blank >= _MOSTLY_BLANK * rows.sum())


def _heads_blocks(key: Factor) -> bool:
    """Whether a column starts with a label, and several labels have blanks under them."""
    is_blank = _is_blank(key)
    blocks = np.count_nonzero(~is_blank[:-1] & is_blank[1:])
    return bool(blocks >= 2 and not is_blank[0] and is_blank.mean() >= _MOSTLY_BLANK)


def _names_each_once(key: Factor) -> bool:
    """Whether it could be the outermost column. The labels of one further in come again in each outer block."""
    return bool(np.bincount(key.codes[~_is_blank(key)]).max() == 1)


def _lies_within(inner: Factor, outer: Factor) -> bool:
    """Whether each of the outer blocks starts with an inner label, and has none of them twice."""
    starts, labelled = ~_is_blank(outer), ~_is_blank(inner)
    block = np.cumsum(starts)
    pairs = block[labelled] * len(inner.levels) + inner.codes[labelled]
    return bool(labelled[starts].all()) and len(np.unique(pairs)) == len(pairs)


def _is_blank(key: Factor) -> Bools:
    return key.flags(lambda level: name_of(level) is None)


def _columns_of(source: Source, names: Sequence[str]) -> dict[str, Factor]:
    """Some columns with one level for each value. Those that cannot be read, such as lists, are in no pivot table."""
    found = {}
    for name in filter(None, names):
        with contextlib.suppress(InputError):
            key = source.fetch([name])[0][name]
            used, codes = np.unique(key.codes, return_inverse=True)
            found[name] = Factor(codes, range(len(used))).recode([name_of(key.levels[code]) for code in used.tolist()])
    return found
