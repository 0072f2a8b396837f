"""Text, HTML, Markdown and plots of results. Nothing here does statistics.

Each kind of result has a module with `layout(result) -> Document`, which arranges it as blocks. It may also have
`sheets(result) -> list[Sheet]`, for the tables of its workbook.
"""

import importlib
import importlib.util
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from evenhand.errors import InputError, MissingExtraError, closest
from evenhand.output import PathLike
from evenhand.report.blocks import Document, walk
from evenhand.report.charts import Chart
from evenhand.result import DataReading, Result, flat_record, with_unread

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def laid_out(result: Result) -> Document:
    """The layout of a result."""
    layout = importlib.import_module(f"evenhand.report.{result.kind}").layout
    document: Document = layout(result)
    if result.words and result.words.title:
        document = replace(document, title=result.words.title)
    reading: DataReading | None = getattr(result, "reading", None)
    if reading is not None and not document.reading:
        notes = getattr(result, "notes", ())  # A monitor gets the notes on new data after its heading is made.
        document = replace(document, reading=with_unread(reading, notes).text)
    return replace(document, date=document.date or result.made or "The result was saved without a date.")


def passed_around(result: Result) -> Document:
    """The layout for a page, which withholds the figures of very small groups."""
    from evenhand.report.withheld import page_of

    return page_of(result, laid_out)


def text(result: Result, width: int = 100) -> str:
    """The view for a terminal."""
    from evenhand.report.to_text import to_text

    return to_text(laid_out(result), width)


def markdown(result: Result) -> str:
    """The view for a pull request or a wiki."""
    from evenhand.report.to_text import to_markdown

    return to_markdown(passed_around(result))


def html(result: Result, *, embedded: bool = False) -> str:
    """One offline page, or a fragment for a notebook."""
    from evenhand.report.to_html import to_html

    return to_html(passed_around(result), embedded=embedded)


def xlsx(result: Result, path: PathLike) -> None:
    """A workbook of every table."""
    from evenhand.report.to_xlsx import to_xlsx

    to_xlsx(result, path)


def plot(result: Result, index: int) -> "Figure":
    """One of the report's plots."""
    from evenhand.report.plots import figure_of

    plots = [block for block in walk(laid_out(result).body) if isinstance(block, Chart)]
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
    rows = [flat_record(record) for record in tables[table]]
    names = dict.fromkeys(name for row in rows for name in row)
    ordered = sorted(names, key=lambda name: not name.startswith(("by", "group")))
    return nw.from_dict({name: [row.get(name) for row in rows] for name in ordered}, backend=library).to_native()
