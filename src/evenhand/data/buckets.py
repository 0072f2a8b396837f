"""From the rows of each id to a tally's buckets and its census. No id goes further than this."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from evenhand.data.cells import Cells, Factor, distinct
from evenhand.data.census import Census
from evenhand.data.columns import Columns
from evenhand.data.hashing import BUCKETS, bucket_of
from evenhand.data.pairing import count_pairs
from evenhand.data.source import ById, IdCodes
from evenhand.data.tally import BUCKET
from evenhand.stats.bounds import Bools, Ints


def with_buckets(columns: Columns, interpreted: Cells, parts: ById, notes: list[str]) -> tuple[Cells, Census]:
    """The cells by their keys and `BUCKET`, with the sums of `parts`, and the census of their ids.

    The sum `cell` of `interpreted` says where each of its cells stood in `parts.cells`.
    """
    parts = _moved_to(interpreted, parts)
    rows = int(interpreted.sums["rows"].sum())
    cells = _by_bucket(parts)
    if "n" in parts.sums:  # A row that stands for nobody is no person.
        parts = _only(parts, parts.sums["n"] > 0)
    intersection, groups = _merged({name: interpreted.keys[name] for name in columns.groups}, len(interpreted))
    narrow = intersection.astype(np.min_scalar_type(-len(interpreted) - 1))
    census = Census.of(rows, groups, parts.ids.codes, narrow[parts.cell])
    crossed = [name for name in columns.plain_groups if sum(census.ids([name]).values()) > census.total]
    return cells, replace(census, pairs=count_pairs(columns, parts, crossed, notes))


def _moved_to(interpreted: Cells, parts: ById) -> ById:
    """The parts of the cells that were kept, pointing into `interpreted`."""
    if len(interpreted) == len(parts.cells):
        return parts._replace(cells=interpreted)
    position = np.full(len(parts.cells), -1)
    position[interpreted.sums["cell"].astype(np.intp)] = np.arange(len(interpreted))
    cell = position[parts.cell]
    return _only(parts._replace(cells=interpreted, cell=cell), cell >= 0)


def _only(parts: ById, keep: Bools) -> ById:
    ids = IdCodes(parts.ids.codes[keep], parts.ids.hashes)
    return ById(parts.cells, parts.cell[keep], ids, {name: amounts[keep] for name, amounts in parts.sums.items()})


def _merged(keys: Mapping[str, Factor], size: int) -> tuple[Ints, dict[str, Factor]]:
    """Each cell's number among the different combinations of `keys`, and the keys of those."""
    index, examples = distinct(list(keys.values()), size)
    return index, {name: Factor(key.codes[examples], key.levels) for name, key in keys.items()}


def _by_bucket(parts: ById) -> Cells:
    merged, keys = _merged(parts.cells.keys, len(parts.cells))
    index = (merged * BUCKETS)[parts.cell]
    index += bucket_of(parts.ids.hashes)[parts.ids.codes]
    numbers = None
    if (merged.max() + 1) * BUCKETS > 4 * len(index):
        numbers, index = np.unique(index, return_inverse=True)
    sums = {"rows": np.bincount(index, parts.sums.get("rows")).astype(float)}
    sums |= {name: np.bincount(index, amounts) for name, amounts in parts.sums.items() if name != "rows"}
    present = np.flatnonzero(np.bincount(index))  # With `selected`, a cell may have people and no rows.
    cell, bucket = np.divmod(present if numbers is None else numbers, BUCKETS)
    keys = {name: Factor(key.codes[cell], key.levels) for name, key in keys.items()}
    used, codes = np.unique(bucket, return_inverse=True)
    keys[BUCKET] = Factor(codes, used.tolist())
    return Cells(keys, {name: amounts[present] for name, amounts in sums.items()})
