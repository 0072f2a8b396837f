"""Totals in a table of counts: a value of some column whose counts are the sum of the others'."""

import itertools
import re
from collections.abc import Sequence

from evenhand.data.cells import Cells, Factor, distinct
from evenhand.data.values import fold, name_of
from evenhand.errors import InputError, flags, option
from evenhand.stats.bounds import Floats

_TOTAL_WORD = re.compile(r"\b((sub|grand )?totals?|all|overall|both|everyone|combined|sum|gesamt|alle|tous)\b")
_SUPPRESSED = 0.05
"""A published total may exceed its parts by this share, where small cells were withheld."""


def is_named_like_a_total(name: str | None) -> bool:
    """Whether a value has a word such as "All" or "Total" in it."""
    return bool(_TOTAL_WORD.search(fold(name)))


def margin_in(cells: Cells, column: str, outcomes: Sequence[str], others: Sequence[str]) -> str | None:
    """The value of `column` that sums the rest, for each outcome or in each cell of `others`. "" is a blank."""
    key = cells.keys[column]
    key = key.recode([name_of(level) for level in key.levels])
    if not 3 <= len(key.levels) <= 1000:
        return None
    sizes = key.totals(cells.sums["n"])
    largest = int(sizes.argmax())
    # Where another column has subtotals too, a real group may be counted twice and so be the largest.
    suspects = [level for level, name in enumerate(key.levels) if name is None or is_named_like_a_total(name)]
    for level in dict.fromkeys([largest, *suspects]):
        name, in_level = key.levels[level], key.codes == level
        worded = is_named_like_a_total(name) or (name is None and level == largest)
        for within in (outcomes, [*outcomes, *others]):
            codes, examples = distinct([cells.keys[other] for other in within], len(cells))
            places = Factor(codes, range(len(examples)))
            total = places.totals(cells.sums["n"] * in_level)
            parts = places.totals(cells.sums["n"] * ~in_level)
            compared = (total > 0) & (parts > 0) if within is not outcomes else total + parts > 0
            is_mostly_compared = level == largest or 3 * total[compared].sum() >= sizes[level]
            if is_mostly_compared and _is_margin(total[compared], parts[compared], sizes, worded=worded):
                return name or ""
    return None


def rows_where(column: str, value: str) -> str:
    """The rows of a margin, in words."""
    return f'rows where "{column}" is ' + (f'"{value}"' if value else "blank")


def margin_error(column: str, value: str, *, can_skip: bool) -> InputError:
    """The refusal of a margin. Only those among the groups and controls can be skipped."""
    fix = f"Leave these totals out with {option('totals', 'skip')}" if can_skip else "Remove these rows from the file"
    return InputError(
        f"The {rows_where(column, value)} hold the sum of the counts of the others, so everyone would be counted "
        f"twice. {fix}. {option('exclude', {column: [value]})} also drops them, but reports them as people who were "
        f"left out. If they really are other people, give {flags('totals', 'keep')}."
    )


def refuse_separate_totals(cells: Cells, groups: Sequence[str]) -> None:
    """Refuse a table that gives the totals of one attribute, then those of another, and never both on a row."""

    def is_group(level: object) -> bool:
        return name_of(level) is not None and not is_named_like_a_total(name_of(level))

    several = [name for name in groups if sum(map(is_group, cells.keys[name].levels)) > 1]
    for one, other in itertools.combinations(several, 2):
        has_one, has_other = cells.keys[one].flags(is_group), cells.keys[other].flags(is_group)
        if not (has_one & has_other).any():
            raise InputError(
                f'No row gives both "{one}" and "{other}": the table has separate totals for each, so everyone is in '
                f"it twice. Counts of {one} by {other} are needed, with a row for each combination, and cannot be "
                "worked out from these totals. Ask for them, or for one row for each person. For one attribute "
                f"alone, keep only its rows, and give just {flags('group', one)} to evenhand impact or audit."
            )


def _is_margin(total: Floats, parts: Floats, sizes: Floats, *, worded: bool) -> bool:
    if not len(total):
        return False
    if worded:
        return bool(((total >= parts) & (total <= parts * (1 + _SUPPRESSED))).all())
    # Without a word for it, the match must be too good for chance. Designed samples have round sizes.
    designed = not (sizes % 5).any()
    return bool((total == parts).all()) and len(total) >= 2 and total.sum() >= 50 and not designed
