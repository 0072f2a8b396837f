"""Cells that hold lists, as text that any engine can group by, and back again."""

import importlib
import json
import re
from typing import Any

import numpy as np

MARK = "\x01"
"""It starts the text of a list, and stands between its items."""
COLLECTIONS = (list, tuple, set, frozenset, np.ndarray)

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ITEM = re.compile(rf"""{_QUOTED}|[^,\s][^,]*""")
_BRACKETED = re.compile(r"\[([^\[\]]*)\]|\{([^{}]*)\}")


def duckdb_text(column: str) -> str:
    """DuckDB's SQL for a list as text."""
    joined = f"coalesce(array_to_string({column}::VARCHAR[], chr(1)), '')"
    return f"CASE WHEN {column} IS NOT NULL THEN chr(1) || {joined} END"


def lazy_text(frame: Any, column: str) -> Any:
    """The native table of a Narwhals frame, with a column of lists as text. Narwhals cannot join a list's items."""
    native, engine = frame.to_native(), frame.implementation
    if engine.is_duckdb():
        return native.project(f"* REPLACE ({duckdb_text(column)} AS {column})")
    if engine.is_polars():
        polars = importlib.import_module("polars")
        return native.with_columns(_polars_text(polars.col(column)).alias(column))
    if engine.is_ibis():
        ibis = importlib.import_module("ibis")
        joined = native[column].cast("array<string>").join(MARK).fill_null("")
        return native.mutate(**{column: ibis.ifelse(native[column].isnull(), None, MARK + joined)})
    return native.selectExpr(
        *(
            f"concat(chr(1), array_join(cast({name} AS array<string>), chr(1))) AS {name}" if name == column else name
            for name in native.columns
        )
    )


def _polars_text(lists: Any) -> Any:
    polars = importlib.import_module("polars")
    return MARK + lists.cast(polars.List(polars.String)).list.join(MARK)


def memory_text(column: Any) -> Any:
    """A column in memory with its lists as text. Records, and lists of lists, are left for the caller to refuse."""
    library = type(column).__module__.partition(".")[0]
    if library == "polars":
        is_flat_list = hasattr(column.dtype, "inner") and not column.dtype.inner.is_nested()
        return _polars_text(column) if is_flat_list else column
    if library == "pyarrow":
        return _arrow_text(column)
    if hasattr(getattr(column, "dtype", None), "pyarrow_dtype"):
        return _arrow_text(importlib.import_module("pyarrow").array(column))
    cells = column.tolist() if hasattr(column, "tolist") else column
    return [_text(cell) if isinstance(cell, COLLECTIONS) else cell for cell in cells]


def _arrow_text(column: Any) -> Any:
    arrow, compute = importlib.import_module("pyarrow"), importlib.import_module("pyarrow.compute")
    if not hasattr(column.type, "value_field") or column.type.value_type.num_fields:
        return column
    lists = column.cast(arrow.list_(arrow.string()))
    joined = compute.binary_join(lists, MARK)
    if joined.null_count > lists.null_count:  # One null item makes its whole list null.
        return memory_text(lists.to_pylist())
    return compute.binary_join_element_wise("", joined, MARK)


def _text(items: Any) -> Any:
    try:
        return MARK + MARK.join(items)
    except TypeError:
        if any(isinstance(item, (*COLLECTIONS, dict)) for item in items):
            return list(items)
        return MARK + MARK.join(str(item) for item in items if item is not None and item == item)


def items_of(cell: Any) -> list[Any] | None:
    """The items of a list, which may be written out as JSON, Python, NumPy or PostgreSQL do it. None for no list.

    >>> [items_of(text) for text in ('["a", "b"]', "['a' 'b']", "{a,b}", "a;b")]
    [['a', 'b'], ['a', 'b'], ['a', 'b'], None]
    """
    if isinstance(cell, COLLECTIONS):
        return list(cell)
    if not isinstance(cell, str):
        return None
    if cell.startswith(MARK):
        return cell.split(MARK)
    text = cell.strip()
    if not text.startswith(("[", "{")):
        return None
    try:
        parsed = json.loads(text)
    except (ValueError, RecursionError):
        return _items_in_brackets(text)
    return list(parsed) if isinstance(parsed, list) or not parsed else [parsed]


def _items_in_brackets(text: str) -> list[Any] | None:
    if not _BRACKETED.fullmatch(text):
        return None
    items = _ITEM.findall(text[1:-1])
    return [re.sub(r"\\(['\"\\])", r"\1", item[1:-1]) if re.fullmatch(_QUOTED, item) else item for item in items]
