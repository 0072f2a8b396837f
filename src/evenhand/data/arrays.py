"""The arrays of a scikit-learn style call, as the table that the rest of the product reads."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from evenhand.data.cells import Factor
from evenhand.data.columns import by_column
from evenhand.data.groups import as_groups
from evenhand.data.ids import id_of
from evenhand.data.selection import without_values
from evenhand.data.source import find_column
from evenhand.data.values import text_of
from evenhand.errors import InputError
from evenhand.stats.bounds import Ints

Missing = Mapping[str, Any] | Sequence[Any] | None
"""Values that mean "not known": in every attribute, or by attribute. An empty list turns the placeholders off."""


def missing_by_attribute(missing: Missing, attributes: Sequence[str]) -> dict[str, list[str]]:
    """`missing` as texts under the attributes' own names."""
    if missing is None:
        return {}
    if not isinstance(missing, Mapping):
        missing = dict.fromkeys(attributes, missing)
    found = {}
    for name, values in by_column("missing", missing, attributes).items():
        found[name] = [text_of(value) or "" for value in listed(values)]
    return found


def listed(given: Any) -> list[Any]:
    """One value or several, as a list."""
    if isinstance(given, np.ndarray):
        given = given.tolist()
    if isinstance(given, Iterable) and not isinstance(given, str):
        return list(given)
    return [given]


def read_attribute(attribute: str, key: Factor, missing: Sequence[str] | None) -> Factor:
    """An attribute's values as the names of groups, and None where they are missing."""
    if missing:
        key = without_values(key, missing)
    return as_groups(attribute, key, placeholders=missing is None or len(missing) > 0)[0]


def attribute_columns(sensitive_features: Any) -> dict[str, Any]:
    """One column or several, in any container, by name."""
    given = sensitive_features
    if isinstance(given, Mapping):
        return {str(name): column for name, column in given.items()}
    if hasattr(given, "columns"):
        return {str(name): given[name] for name in column_names(given)}
    if isinstance(given, list | tuple) and len(given) and isinstance(given[0], list | tuple | np.ndarray):
        given = np.array(given, dtype=object)
    if getattr(given, "ndim", 1) == 2:
        return {f"group {i + 1}": given[:, i] for i in range(given.shape[1])}
    return {str(getattr(given, "name", None) or "group"): given}


def shaped(table: Any) -> Any:
    """A table as it is if it has a `shape`, and otherwise as an array."""
    return table if hasattr(table, "shape") else np.asarray(table)


def column_names(table: Any) -> list[Any]:
    """The names of a frame's columns, and none for an array. PyArrow's `columns` are the columns themselves."""
    if hasattr(table, "iloc"):  # pandas would answer `column_names` with a column of that name.
        return list(getattr(table, "columns", ()))
    return list(getattr(table, "column_names", None) or getattr(table, "columns", ()))


def categories_of(X: Any) -> dict[str, tuple[Any, ...]]:
    """The levels of each categorical column, if X is a pandas frame."""
    if not hasattr(X, "select_dtypes"):
        return {}
    return {name: tuple(column.cat.categories.tolist()) for name, column in X.select_dtypes("category").items()}


def column_at(table: Any, position: int) -> Any:
    """One column of a frame, an array or a sparse matrix."""
    if hasattr(table, "iloc"):
        return table.iloc[:, position]
    if hasattr(table, "columns"):
        return table[column_names(table)[position]]
    if hasattr(table, "tocsc"):
        return table.tocsc()[:, [position]].toarray()[:, 0]
    return np.asarray(table)[:, position]


def without_columns(table: Any, positions: Sequence[int]) -> Any:
    """A table of the same kind that lacks some columns."""
    kept = [i for i in range(_width(table)) if i not in positions]
    if hasattr(table, "iloc"):
        return table.iloc[:, kept]
    if hasattr(table, "columns"):
        names = column_names(table)
        return table.select([names[i] for i in kept])
    if not kept:
        raise InputError(f"X has {_width(table)} feature(s), all named in groups=, so none is left to learn from.")
    matrix = table.tocsr() if hasattr(table, "tocsr") else np.asarray(table)
    return matrix[:, kept]


def column_positions(table: Any, wanted: Any) -> dict[str, int]:
    """Where the columns of X stand that are given by name or by position, under what each is called in results."""
    called: dict[int, str] = {}
    for one in listed(wanted):
        position = _position(table, one)
        called.setdefault(position, str(one) if isinstance(one, str) else f"column {position}")
    if not called:
        raise InputError("groups is empty. Give the name or the position of at least one column of X.")
    return {name: position for position, name in called.items()}


def names_every_column(wanted: Any) -> bool:
    """Whether some columns are all given by name, and none by position."""
    return all(isinstance(column, str) for column in listed(wanted))


def named_columns(table: Any, names: Any) -> dict[str, Any]:
    """Columns of X, by name in a frame or by position."""
    return {name: column_at(table, position) for name, position in column_positions(table, names).items()}


def _position(table: Any, column: Any) -> int:
    if isinstance(column, str):
        if not hasattr(table, "columns"):
            raise InputError(
                f"X has no column names, so {column!r} cannot be found. Give a data frame, or column positions."
            )
        return find_column([str(name) for name in column_names(table)], column, "X")
    if isinstance(column, bool) or not isinstance(column, int | np.integer):
        raise InputError(f"groups holds {column!r}. Give the names of columns of X, or their positions from 0.")
    return column_position(int(column), _width(table))


def column_position(column: int, width: int) -> int:
    """A position from 0, for one that may count back from the end."""
    if not -width <= column < width:
        raise InputError(f"X has {width:,} columns, so there is none at position {column}. Positions count from 0.")
    return column % width


def _width(table: Any) -> int:
    shape = shaped(table).shape
    if len(shape) != 2:
        raise InputError("X must have rows and columns for groups= to name one. Or give sensitive_features=.")
    return int(shape[1])


def flat(values: Any) -> Any:
    """A single column given in two dimensions, in one."""
    if getattr(values, "ndim", 1) == 2 and values.shape[1] == 1:
        return values.iloc[:, 0] if hasattr(values, "iloc") else np.asarray(values)[:, 0]
    return values


def id_array(ids: Any) -> np.ndarray:
    """Ids from any container, with their values as given."""
    if isinstance(ids, list | tuple):  # NumPy would round long whole numbers if a float stood among them.
        return np.asarray(flat(np.array(ids, dtype=object)))
    return np.asarray(flat(ids))


def person_codes(ids: np.ndarray) -> Ints:
    """Each row's person, numbered from 0 in order of appearance. A row with a blank id is a person by itself.

    >>> person_codes(np.array(["b", 24, None, "24.0", "b", None], dtype=object)).tolist()
    [0, 1, 2, 1, 0, 3]
    """
    if ids.dtype.kind in "iu":
        _, first_rows, person = np.unique(ids, return_index=True, return_inverse=True)
        first_row = first_rows[person]
    else:
        first_row = np.arange(len(ids))
        seen: dict[str, int] = {}
        for row, person_id in enumerate(map(id_of, ids.tolist())):
            if person_id is not None:
                first_row[row] = seen.setdefault(person_id, row)
    is_first = first_row == np.arange(len(ids))
    return np.asarray((np.cumsum(is_first) - 1)[first_row])
