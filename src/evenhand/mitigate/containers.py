"""The rows of X, in whichever container it comes."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from evenhand.data.arrays import shaped
from evenhand.data.memory import check_aligned
from evenhand.errors import InputError


def rows_of(table: Any, rows: Any) -> Any:
    """Some rows of whatever X is."""
    if isinstance(table, np.ndarray):
        return table[rows]
    from sklearn.utils import _safe_indexing  # A rule on scores is fitted and applied without waiting for it.

    return _safe_indexing(table.tocsr() if hasattr(table, "tocsr") else table, rows)


def row_count(table: Any) -> int:
    """The number of rows in whatever X is."""
    if isinstance(table, list | tuple | range):
        return len(table)
    return int(shaped(table).shape[0])


def check_rows(X: Any, columns: Mapping[str, Any]) -> None:
    """Refuse columns whose length, or pandas index, is not that of X."""
    for given in (X, *columns.values()):
        if np.isscalar(given):
            raise InputError(f'"{given!s}" is one value, where a column is needed. For one person, give lists of one.')
    rows = X.index.to_series() if hasattr(X, "iloc") else range(row_count(X))
    check_aligned({"X": rows, **{name: values for name, values in columns.items() if values is not None}})
