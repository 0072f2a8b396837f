"""Totals in a table of counts: a value of some column whose counts are the sum of the others'."""

import re
from collections.abc import Sequence

from evenhand.data.cells import Cells, Factor, distinct
from evenhand.data.values import fold, name_of
from evenhand.errors import InputError, flags, option
from evenhand.stats.bounds import Floats

_TOTAL_WORD = re.compile(r"^$|\b((sub|grand )?totals?|all|overall|both|everyone|combined|sum|gesamt|alle|tous)\b")
_SUPPRESSED = 0.05
"""A published total may exceed its parts by this share, where small cells were withheld."""


def refuse_margins(cells: Cells, column: str, outcomes: Sequence[str], others: Sequence[str]) -> None:
    """Refuse a table in which one value of `column` sums the rest: for each outcome, or in each cell of `others`."""
    key = cells.keys[column]
    key = key.recode([name_of(level) for level in key.levels])
    if not 3 <= len(key.levels) <= 1000:
        return
    sizes = key.totals(cells.sums["n"])
    largest = int(sizes.argmax())
    in_largest = key.codes == largest
    name = key.levels[largest]
    for within in (outcomes, [*outcomes, *others]):
        codes, examples = distinct([cells.keys[other] for other in within], len(cells))
        places = Factor(codes, range(len(examples)))
        total = places.totals(cells.sums["n"] * in_largest)
        parts = places.totals(cells.sums["n"] * ~in_largest)
        compared = (total > 0) & (parts > 0) if within is not outcomes else total + parts > 0
        if _is_margin(name, total[compared], parts[compared], sizes):
            shown = "blank" if name is None else f'"{name}"'
            raise InputError(
                f'The rows where "{column}" is {shown} hold the sum of the counts of the others, so everyone would '
                f"be counted twice. Leave these totals out with {option('exclude', {column: [name or '']})}. If "
                f"they really are other people, give {flags('totals', 'keep')}."
            )


def _is_margin(name: str | None, total: Floats, parts: Floats, sizes: Floats) -> bool:
    if not len(total):
        return False
    exact = bool((total == parts).all())
    if _TOTAL_WORD.search(fold(name)):
        return bool(((total >= parts) & (total <= parts * (1 + _SUPPRESSED))).all())
    # Without a word for it, the match must be too good for chance. Designed samples have round sizes.
    designed = not (sizes % 5).any()
    return exact and len(total) >= 2 and total.sum() >= 50 and not designed
