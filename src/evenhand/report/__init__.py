"""Text, HTML, Markdown and plots of results. Nothing here does statistics.

Each kind of result has a module with `layout(data) -> Document`, which arranges its `to_dict()` as blocks.
"""

import importlib
import importlib.util
from typing import TYPE_CHECKING, Any

from evenhand.errors import InputError, MissingExtraError, closest
from evenhand.report.blocks import Document, Plot, walk
from evenhand.result import Json, Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def laid_out(data: Json) -> Document:
    """The layout of a result's JSON."""
    document: Document = importlib.import_module(f"evenhand.report.{data['kind']}").layout(data)
    return document


def text(result: Result, width: int = 100) -> str:
    """The view for a terminal."""
    from evenhand.report.to_text import to_text

    return to_text(laid_out(result.to_dict()), width)


def markdown(result: Result) -> str:
    """The view for a pull request or a wiki."""
    from evenhand.report.to_text import to_markdown

    return to_markdown(laid_out(result.to_dict()))


def html(result: Result, *, embedded: bool = False) -> str:
    """One offline page, or a fragment for a notebook."""
    from evenhand.report.to_html import to_html

    return to_html(laid_out(result.to_dict()), embedded=embedded)


def plot(result: Result, index: int) -> "Figure":
    """One of the report's plots."""
    from evenhand.report.plots import figure_of

    plots = [block for block in walk(laid_out(result.to_dict()).blocks) if isinstance(block, Plot)]
    if not -len(plots) <= index < len(plots):
        choices = "; ".join(f"{i}: {one.caption}" for i, one in enumerate(plots))
        raise InputError(f"There is no plot {index}. This result has {choices or 'none'}")
    return figure_of(plots[index])


def frame(result: Result, table: str | None, backend: str | None) -> Any:
    """A list of records in a result's JSON as a flat data frame."""
    import narwhals as nw

    tables = {
        name: value
        for name, value in result.to_dict().items()
        if isinstance(value, list) and all(isinstance(item, dict) for item in value) and name != "notes"
    }
    table = table or ("groups" if "groups" in tables else next(iter(tables), ""))
    if table not in tables:
        raise InputError(f'This result has no table "{table}". {closest(table, tables)}')
    library: Any = backend or next(filter(importlib.util.find_spec, ("pandas", "polars", "pyarrow")), None)
    if library is None:
        raise MissingExtraError("A frame needs pandas, Polars or PyArrow. Install one, or use to_dict().")
    rows = [_flat(record) for record in tables[table]]
    names = dict.fromkeys(name for row in rows for name in row)
    ordered = sorted(names, key=lambda name: not name.startswith(("by", "group")))
    return nw.from_dict({name: [row.get(name) for row in rows] for name in ordered}, backend=library).to_native()


def _flat(record: Json) -> Json:
    """An estimate becomes three columns, and each attribute of the record's group a column of its own."""
    row: Json = {}
    for name, value in record.items():
        if name == "group" and isinstance(value, dict):
            row |= {"by": " & ".join(value)} | {f"group_{column}": level for column, level in value.items()}
        elif isinstance(value, dict) and "value" in value:
            row |= {name: value["value"], f"{name}_low": value.get("low"), f"{name}_high": value.get("high")}
        elif isinstance(value, dict) and name not in ("lowest", "highest", "reference", "where"):
            row |= _flat(value)
        else:
            row[name] = _cell(value)
    return row


def _cell(value: Any) -> Any:
    if isinstance(value, dict):
        return " & ".join(f"{column}={level}" for column, level in value.items())
    if isinstance(value, list):
        return (" & " if all(isinstance(item, str) for item in value) else "; ").join(
            str(_cell(item)) for item in value
        )
    return value
