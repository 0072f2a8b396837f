"""Copying the rows that a search held out, on which its model can be gated."""

from collections.abc import Sequence

import numpy as np

from evenhand.data.addresses import address_in
from evenhand.data.columns import Columns
from evenhand.data.copying import Added, Copy
from evenhand.data.rows import load_rows, take
from evenhand.errors import InputError
from evenhand.mitigate.fitted import SearchedTable
from evenhand.mitigate.saved_model import flagged_rows
from evenhand.mitigate.seen_rows import keys_of
from evenhand.output import PathLike, table_format


def check_held_out(files: Sequence[PathLike], columns: Columns, out: PathLike) -> None:
    """Before the search, refuse a copy that could not be made."""
    table_format(out)
    if address_in(files) or columns.reading.table:
        raise InputError("A database's rows have no order to find them again by. For --held-out, export the table.")


def write_held_out(files: Sequence[PathLike], columns: Columns, searched: SearchedTable, out: PathLike) -> list[str]:
    """Write those rows with all their cells, and return notes on what the copy changed."""
    seen = searched.seen_rows
    copy = Copy.of(files, [*columns.named, *seen.features], columns.reading)
    rows = load_rows(copy.source, columns, seen.features, seen.categorical, for_model=False)
    held_out = np.flatnonzero(np.isin(rows.cells.sums["position"], searched.held_out))
    keys = keys_of([take(feature, held_out) for feature in rows.features.values()])
    if not np.array_equal(keys, searched.held_out_keys):
        raise InputError(f"{copy.source.name} changed during the search, so its held-out rows were not written.")

    positions = rows.input_positions()[held_out]
    is_held_out = np.bincount(positions) > 0
    numbered, flag = flagged_rows(copy, is_held_out)

    def kept() -> str:
        return f"FROM ({numbered()}) WHERE CASE WHEN place <= {len(is_held_out)} THEN {flag} = 1 END"

    return copy.write(out, Added(kept, {}, confirm=lambda: None))
