"""The arrays of a scikit-learn style call, as the table that the rest of the product reads."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from evenhand.data.columns import names_of
from evenhand.data.source import find_column
from evenhand.errors import InputError


def attribute_columns(sensitive_features: Any) -> dict[str, Any]:
    """One column or several, in any container, by name."""
    given = sensitive_features
    if isinstance(given, Mapping):
        return {str(name): column for name, column in given.items()}
    if hasattr(given, "columns"):
        return {str(name): given[name] for name in getattr(given, "column_names", given.columns)}
    if isinstance(given, list | tuple) and len(given) and isinstance(given[0], list | tuple | np.ndarray):
        given = np.array(given, dtype=object)
    if getattr(given, "ndim", 1) == 2:
        return {f"group {i + 1}": given[:, i] for i in range(given.shape[1])}
    return {str(getattr(given, "name", None) or "group"): given}


def named_columns(table: Any, names: Any) -> dict[str, Any]:
    """Columns of X, by name in a frame or by position in an array."""
    wanted: list[Any] = [names] if isinstance(names, str | int) else list(names)
    if hasattr(table, "columns") and all(isinstance(name, str) for name in wanted):
        known = list(getattr(table, "column_names", table.columns))
        return {name: table[known[find_column(list(map(str, known)), name, "X")]] for name in names_of(wanted)}
    if not all(isinstance(name, int | np.integer) for name in wanted):
        raise InputError(
            f"X has no column names, so {names!r} cannot be found. Give a data frame, or column positions."
        )
    if hasattr(table, "iloc"):
        return {f"column {i}": table.iloc[:, i] for i in wanted}
    array = table.tocsc()[:, wanted].toarray() if hasattr(table, "tocsc") else np.asarray(table)[:, wanted]
    return {f"column {i}": array[:, j] for j, i in enumerate(wanted)}


def flat(values: Any) -> Any:
    """A single column given in two dimensions, in one."""
    if getattr(values, "ndim", 1) == 2 and values.shape[1] == 1:
        return values.iloc[:, 0] if hasattr(values, "iloc") else np.asarray(values)[:, 0]
    return values
