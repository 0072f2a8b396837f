"""Tables that give, on one row, how many people there were and how many of them were selected.

Such a row holds two kinds of people. One query sums both, and each cell of its answer then becomes two: those who
were not selected, who keep the cell's `rows`, and those who were.
"""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from evenhand.data.cells import Cells, Factor
from evenhand.data.columns import Columns
from evenhand.data.source import ById, Formula, IdCodes, Key, Source, Terms
from evenhand.data.tally import DECISION
from evenhand.errors import InputError, flags, option, plural
from evenhand.stats.bounds import Floats

_SELECTED = "selected "


def aggregate(source: Source, columns: Columns, keys: Mapping[str, Key], sums: Mapping[str, Formula]) -> Cells:
    """`Source.aggregate`, with `DECISION` as one more key if `selected` gives it."""
    if columns.selected is None:
        return source.aggregate(keys, sums)
    return _split(source.aggregate(keys, _for_both(columns, sums)))


def by_id(source: Source, columns: Columns, keys: Mapping[str, Key], sums: Mapping[str, Formula]) -> ById:
    """`Source.by_id`, with `DECISION` as one more key if `selected` gives it."""
    assert columns.id is not None
    placeholders = columns.has_placeholders(columns.id)
    if columns.selected is None:
        return source.by_id(columns.id, keys, sums, placeholders=placeholders)
    parts = source.by_id(columns.id, keys, _for_both(columns, sums), placeholders=placeholders)
    return ById(
        cells=_split(parts.cells),
        cell=np.concatenate([parts.cell, parts.cell.astype(np.intp) + len(parts.cells)]),
        ids=IdCodes(np.tile(parts.ids.codes, 2), parts.ids.hashes, parts.ids.placeholders),
        sums=_stacked({"rows": np.ones(len(parts.cell)), **parts.sums}),
    )


def split_rows(cells: Cells, selected: Floats) -> Cells:
    """Two cells for each one that stands for a row. Only `n` differs between them."""
    sums = {**cells.sums, "n": cells.sums["n"] - np.nan_to_num(selected), _SELECTED + "n": selected}
    return _split(Cells(cells.keys, sums))


def _for_both(columns: Columns, sums: Mapping[str, Formula]) -> dict[str, Formula]:
    """Each sum for those who were not selected, under its own name, and for those who were."""
    count, selected = columns.count, columns.selected
    assert count is not None and selected is not None

    def those_selected(t: Terms) -> Any:
        return t.when(t.number(selected) >= 0, t.number(selected), 0)

    def the_rest(t: Terms) -> Any:
        return t.number(count) - those_selected(t)

    def summed_for(people: Formula, formula: Formula, t: Terms) -> Any:
        return formula(t._replace(number=lambda name: people(t) if name == count else t.number(name)))

    both: dict[str, Formula] = {}
    for name, formula in sums.items():
        both[name] = functools.partial(summed_for, the_rest, formula)
        both[_SELECTED + name] = functools.partial(summed_for, those_selected, formula)
    return both


def _split(cells: Cells) -> Cells:
    keys = {name: Factor(np.tile(key.codes, 2), key.levels) for name, key in cells.keys.items()}
    keys[DECISION] = Factor(np.repeat(np.arange(2), len(cells)), [0, 1])
    return Cells(keys, _stacked(cells.sums))


def _stacked(sums: Mapping[str, Floats]) -> dict[str, Floats]:
    """Each sum for the rest, followed by that for the selected. One that was not split is repeated."""
    of_selected = {**sums, _SELECTED + "rows": np.zeros(len(sums["rows"]))}
    return {
        name: np.concatenate([amounts, of_selected.get(_SELECTED + name, amounts)])
        for name, amounts in sums.items()
        if not name.startswith(_SELECTED)
    }


def too_many_selected(columns: Columns, cells: Cells) -> InputError:
    """The refusal for `cells`, in whose rows more people were selected than there were."""
    rows = plural(cells.sums["rows"].sum(), "row")
    named = [name for name in columns.keys if name not in columns.bins]
    example = ", ".join(f'{name} "{cells.keys[name].levels[cells.keys[name].codes[0]]}"' for name in named)
    return InputError(
        f'"{columns.selected}" is greater than "{columns.count}" in {rows}{example and ", as for " + example}. '
        f"{flags('count', columns.count)} must be everyone, selected or not, and {flags('selected', columns.selected)} "
        "those of them who were selected. Correct the rows, or exchange the two columns."
    )


def advice_on_counts(columns: Columns, column: str) -> str:
    """For a column of whole numbers that was given as the decision."""
    everyone = columns.count or "COLUMN"
    return (
        f"If it counts the people selected on each row, give {flags('count', everyone)}, the number of all the "
        f"row's people, and in place of the decision {option('selected', column)}."
    )
