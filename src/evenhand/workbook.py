"""Tables as an Excel workbook, in which numbers are numbers and text is never a formula or a link."""

import datetime
import math
import numbers
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from pathlib import Path
from typing import Any

from evenhand.errors import InputError
from evenhand.output import PathLike, replacing

PERCENT = "0.0%"
AS_GIVEN = "General"

MOST_ROWS = 1_048_575
"""What a sheet holds below its header."""
_MOST_COLUMNS = 16_384
_LONGEST_TEXT = 32_767
_LONGEST_NAME = 31
_EXACT_DIGITS = 15
_NARROWEST, _WIDEST, _PROSE_WIDTH = 11, 60, 120
_LINE_HEIGHT, _TALLEST = 15, 409
_ROWS_MEASURED = 200
_NOT_IN_NAMES = re.compile(r"[\[\]:*?/\\'\x00-\x1f]|[^\x00-\ud7ff\ue000-\ufffd]")


@dataclass(frozen=True)
class Sheet:
    """One table. Its header is the sheet's first row, and its title and caption are listed on the first sheet.

    A cell is text, a number, a bool, a date, or None for an empty one.
    """

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    caption: str = ""
    formats: Mapping[str, str] = field(default_factory=dict)
    """Excel's number formats, such as `PERCENT`, by heading. Other numbers get one that suits their size."""
    labels: int = 1
    """How many of the first columns stay in view."""


@dataclass(frozen=True)
class Line:
    """A paragraph of the first sheet. Its style is "text", "heading" or "title"."""

    text: str
    style: str = "text"


def check_workbook_name(path: PathLike) -> None:
    """Refuse a name under which Excel would not open a workbook."""
    if Path(path).suffix.lower() != ".xlsx":
        raise InputError(f'"{path}" would hold a workbook, which Excel opens only as .xlsx. End its name in .xlsx.')


def write_workbook(path: PathLike, sheets: Iterable[Sheet], summary: Sequence[Line] = ()) -> None:
    """Write the sheets atomically, behind one that holds `summary` and the contents, if there is a summary."""
    import xlsxwriter
    from xlsxwriter.exceptions import FileCreateError

    check_workbook_name(path)
    pieces = [piece for sheet in sheets for piece in _pieces(sheet)]
    names = _sheet_names([piece.title for piece in pieces])
    with replacing(path) as scratch, scratch.open("wb") as file, tempfile.TemporaryDirectory() as folder:
        try:
            with xlsxwriter.Workbook(file, {"constant_memory": True, "tmpdir": folder, "use_zip64": True}) as book:
                writer = _Writer(book)
                if summary:
                    writer.summary([*summary, *_contents(names, pieces)])
                for name, piece in zip(names, pieces, strict=True):
                    writer.table(name, piece)
        except FileCreateError as error:
            raise error.args[0] from None  # It wraps the OSError, which `replacing` explains.


def _pieces(sheet: Sheet) -> Iterator[Sheet]:
    """A table as the sheets that it fills. XlsxWriter would drop whatever lies beyond the edge of one."""
    if len(sheet.header) > _MOST_COLUMNS:
        raise InputError(
            f'The table "{sheet.title}" has {len(sheet.header):,} columns, and a sheet holds {_MOST_COLUMNS:,}. '
            "Save it in another format."
        )
    yield replace(sheet, rows=sheet.rows[:MOST_ROWS])
    for start in range(MOST_ROWS, len(sheet.rows), MOST_ROWS):
        yield replace(sheet, rows=sheet.rows[start : start + MOST_ROWS], caption="It continues the sheet before.")


def _sheet_names(titles: Sequence[str]) -> list[str]:
    """Names that Excel accepts: short, free of its special signs, and distinct in any case."""
    taken = {"summary", "history"}  # Excel keeps "History" for itself.
    names = []
    for title in titles:
        plain = " ".join(_NOT_IN_NAMES.sub(" ", title).split()) or "Table"
        name = plain[:_LONGEST_NAME].rstrip()
        number = 1
        while name.casefold() in taken:
            number += 1
            suffix = f" ({number})"
            name = plain[: _LONGEST_NAME - len(suffix)].rstrip() + suffix
        taken.add(name.casefold())
        names.append(name)
    return names


def _contents(names: Sequence[str], sheets: Sequence[Sheet]) -> list[Line]:
    lines = [Line("Sheets", "heading")] if sheets else []
    for name, sheet in zip(names, sheets, strict=True):
        full_title = "" if name == sheet.title else f"{sheet.title}, "
        size = "1 row" if len(sheet.rows) == 1 else f"{len(sheet.rows):,} rows"
        lines.append(Line(f"{name}: {full_title}{size}. {sheet.caption}".strip()))
    return lines


class _Writer:
    """Fills a workbook's sheets, each from the top down."""

    def __init__(self, book: Any) -> None:
        self._book = book
        self._number_formats: dict[str, Any] = {}
        self._plain = book.add_format({"num_format": "@"})  # Such a cell stays text even after it is edited.
        self._header = book.add_format(
            {"num_format": "@", "bold": True, "text_wrap": True, "valign": "top", "bg_color": "#E8EDF2", "bottom": 1}
        )
        prose = {"num_format": "General", "text_wrap": True, "valign": "top"}
        self._styles = {
            "text": book.add_format(prose),
            "heading": book.add_format(prose | {"bold": True, "font_size": 12}),
            "title": book.add_format(prose | {"bold": True, "font_size": 16}),
        }

    def summary(self, lines: Sequence[Line]) -> None:
        page = self._page("Summary")
        page.hide_gridlines(2)
        page.fit_to_pages(1, 0)
        page.set_column(0, 0, _PROSE_WIDTH)
        row = 0
        for line in lines:
            if line.style == "heading":
                row += 1
            _write_text(page, row, 0, line.text, self._styles[line.style])
            row += 1

    def table(self, name: str, sheet: Sheet) -> None:
        page = self._page(name)
        widths = [_width(sheet, column) for column in range(len(sheet.header))]
        header_lines = 1
        for column, (heading, width) in enumerate(zip(sheet.header, widths, strict=True)):
            page.set_column(column, column, width)
            header_lines = max(header_lines, math.ceil(len(heading) / (width - 4)))
        page.set_row(0, min(_LINE_HEIGHT * header_lines, _TALLEST))
        page.freeze_panes(1, sheet.labels)
        page.repeat_rows(0)
        if sheet.rows:
            page.autofilter(0, 0, len(sheet.rows), len(sheet.header) - 1)
        for column, heading in enumerate(sheet.header):
            _write_text(page, 0, column, heading, self._header)
        formats = [sheet.formats.get(heading) for heading in sheet.header]
        for row, cells in enumerate(sheet.rows, 1):
            for column, (value, number_format) in enumerate(zip(cells, formats, strict=True)):
                self._cell(page, row, column, value, number_format)

    def _page(self, name: str) -> Any:
        page = self._book.add_worksheet(name)
        page.set_landscape()
        return page

    def _cell(self, page: Any, row: int, column: int, value: Any, number_format: str | None) -> None:
        if value is None or value != value:  # Only NaN differs from itself.
            return
        if isinstance(value, bool):
            page.write_boolean(row, column, value)
        elif _fits_a_number_cell(value):
            page.write_number(row, column, float(value), self._format(number_format or _suited_format(value)))
        elif type(value) is datetime.date and value.year > 1900:
            page.write_datetime(row, column, value, self._format("yyyy-mm-dd"))
        else:
            _write_text(page, row, column, str(value), self._plain)

    def _format(self, number_format: str) -> Any:
        if number_format not in self._number_formats:
            self._number_formats[number_format] = self._book.add_format({"num_format": number_format})
        return self._number_formats[number_format]


def _fits_a_number_cell(value: Any) -> bool:
    """Excel keeps 15 digits, so it would change a long identifier, and it has no infinity."""
    if isinstance(value, str):
        return False
    if isinstance(value, numbers.Integral):
        return bool(abs(int(value)) < 10**_EXACT_DIGITS)
    if isinstance(value, Decimal):
        return value.is_finite() and len(value.as_tuple().digits) <= _EXACT_DIGITS
    return isinstance(value, numbers.Real) and math.isfinite(value)


def _suited_format(value: Any) -> str:
    if isinstance(value, numbers.Integral):
        return "#,##0"
    if abs(value) >= 100:
        return "#,##0.0"
    return "0.0E+00" if 0 < abs(value) < 0.0001 else "0.0000"


def _write_text(page: Any, row: int, column: int, text: str, style: Any) -> None:
    text = text.encode("utf-8", "backslashreplace").decode()  # A file's name may hold bytes that are no text.
    if len(text) > _LONGEST_TEXT:
        mark = f" … (cut from {len(text):,} characters, which no cell holds)"
        text = text[: _LONGEST_TEXT - len(mark)] + mark
    if text.startswith("<r>") and text.endswith("</r>"):
        # XlsxWriter takes such text for its own mark-up and copies it unescaped, unless it comes in pieces.
        page.write_rich_string(row, column, text[0], text[1], text[2:], style)
    else:
        page.write_string(row, column, text, style)


def _width(sheet: Sheet, column: int) -> int:
    """Room for the first cells, and for a heading on up to three lines."""
    heading = sheet.header[column]
    lengths = [len(heading) // 3 + 2, *(len(word) + 2 for word in heading.split())]
    for cells in sheet.rows[:_ROWS_MEASURED]:
        value = cells[column]
        lengths.append(len(f"{value:,.1f}" if isinstance(value, int | float) else str(value)))
    return min(max(max(lengths) + 2, _NARROWEST), _WIDEST)
