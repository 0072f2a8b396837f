"""Workbooks: xlsx, xls, xlsb and ods."""

import functools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TextIO

from evenhand.data.aliases import bare, renamed
from evenhand.data.columns import names_of
from evenhand.data.layouts import HEAD_LINES, TAIL_ROWS, Layout, find_header, is_blank
from evenhand.data.likeness import SheetTable
from evenhand.data.options import Reading
from evenhand.data.paths import File
from evenhand.data.sheet_joins import join_advice
from evenhand.data.totals import Row
from evenhand.data.unread_sheets import SHEET_COLUMN, refuse_other_parts
from evenhand.data.values import fold, several, text_of
from evenhand.errors import InputError, closest, quoted
from evenhand.result import NOT_READ

MAX_SHEET_BYTES = 200_000_000
MAX_SHEET_CELLS = 50_000_000
_SMALL_BYTES = 2_000_000

Grid = list[list[Any]]


def sheets_of(
    file: File, place: Path, wanted: Sequence[str], reading: Reading, *, is_joined: bool = False
) -> list["Sheet"]:
    """The sheets that are named, or else the one that has the wanted columns. Advice names the workbook by `place`."""
    if reading.sheet is None:
        sheets = [Sheet(file, place, wanted, reading, None, is_joined=is_joined)]
    else:
        titles = names_of(list(several(reading.sheet)))
        sheets = [Sheet(file, place, wanted, reading, title, among_others=len(titles) > 1) for title in titles]
    if sheets and not reading.joins:  # A join gives this note once it has opened all of its tables.
        sheets[0].notes += unread_notes(sheets)
    return sheets


def titles_of(file: File) -> list[str]:
    """A workbook's sheets. One that does not open has none, and says why when it is read."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with file.path.open("rb") as stream:
            return CalamineWorkbook.from_filelike(stream).sheet_names
    except CalamineError:
        return []


def unread_notes(sheets: Sequence["Sheet"]) -> list[str]:
    """For each workbook that some sheets are from, a note on its others."""
    notes = []
    for file, first in {sheet.file: sheet for sheet in sheets}.items():
        read = list(dict.fromkeys(sheet.title for sheet in sheets if sheet.file == file))
        if first.filled_titles is None:
            unread = _maybe_filled(file, [title for title in first.all_titles if title not in read])
        else:
            unread = [title for title in first.filled_titles if title not in read]
        if unread:
            notes.append(f'{NOT_READ}{_sheets(unread)} of "{file.name}". Only the rows of {_sheets(read)} count.')
    return notes


def _maybe_filled(file: File, titles: Sequence[str]) -> Sequence[str]:
    """Some sheets, less the empty ones. A large workbook is not read again just to find those."""
    from python_calamine import CalamineError, CalamineWorkbook

    if not titles or file.path.stat().st_size > _SMALL_BYTES:
        return titles
    try:
        with file.path.open("rb") as stream:
            book: Any = CalamineWorkbook.from_filelike(stream)
        return [title for title in titles if book.get_sheet_by_name(title, load_merged_cells=False).height]
    except CalamineError:  # A fault in a sheet that nobody asked for stops nothing.
        return titles


def _sheets(titles: Sequence[str]) -> str:
    return f"{'sheet' if len(titles) == 1 else 'sheets'} {quoted(titles, len(titles))}"


class Sheet(Layout):
    """One sheet of a workbook.

    Turning cells into text costs more than loading them, so the tidy copy holds only the columns that are asked for.
    """

    def __init__(
        self,
        file: File,
        place: Path,
        wanted: Sequence[str],
        reading: Reading,
        title: str | None,
        *,
        among_others: bool = False,
        is_joined: bool = False,
    ) -> None:
        super().__init__(file, wanted)
        if file.path.stat().st_size > MAX_SHEET_BYTES:
            raise InputError(
                f"{self.name} is over the limit of {MAX_SHEET_BYTES // 10**6} MB for a workbook. Save it as CSV."
            )
        self._place = place
        self._reading = reading
        self.filled_titles: list[str] | None = None
        """The sheets that are not empty, if all were loaded."""
        grids = self._load(title)
        title = self.title = self._choose(grids, reading, is_joined=is_joined)
        self._grid = grids[title]
        self.among_others = among_others
        if among_others:
            self.name = f'sheet "{title}" of {self.name}'
        self._take_header(list(_rows(self._grid[:HEAD_LINES])), reading.header)
        self._settle_totals([cells for _, cells in _rows(self._grid[-TAIL_ROWS:])], reading.totals)
        self._has_own_header = not reading.header
        self._stored = len(self.columns)
        names = set(map(fold, wanted))
        if (among_others or fold(SHEET_COLUMN) in names) and fold(SHEET_COLUMN) not in map(fold, self.columns):
            self._add_column(SHEET_COLUMN, title)
        self._asked = {position for position, name in enumerate(self.columns) if fold(name) in names}
        self._written: dict[int, list[str]] = {}

    def _add_column(self, name: str, value: str) -> None:
        """Give every row one more cell. A blank row stays blank."""
        for row in self._grid:
            row.insert(len(self.columns), value if _is_filled(row) else "")
        self.columns.append(name)

    def _load(self, sheet: str | None) -> dict[str, Grid]:
        """The sheet that is named, or else all of them."""
        from python_calamine import CalamineError, CalamineWorkbook

        try:
            with self.file.path.open("rb") as stream:
                book = CalamineWorkbook.from_filelike(stream)
            self.all_titles: list[str] = book.sheet_names
            titles = [title for title in book.sheet_names if sheet is None or fold(title) == fold(sheet)]
            grids = {title: self._cells(book, title) for title in titles}
        except CalamineError as error:
            raise InputError(f"{self.name} does not open as a workbook ({error}). Save it again as xlsx.") from error
        if not grids:
            raise InputError(f'{self.name} has no sheet "{sheet}". {closest(sheet or "", book.sheet_names)}')
        return grids

    def _cells(self, book: Any, title: str) -> Grid:
        from python_calamine import MergedCellsNotSupported

        try:
            sheet = book.get_sheet_by_name(title, load_merged_cells=True)
            merges = sheet.merged_cell_ranges
        except MergedCellsNotSupported:  # The format is ods.
            sheet = book.get_sheet_by_name(title, load_merged_cells=False)
            merges = []
        if sheet.total_height * sheet.total_width > MAX_SHEET_CELLS:
            raise InputError(
                f'Sheet "{title}" of {self.name} is over the limit of {MAX_SHEET_CELLS:,} cells. Save it as CSV.'
            )
        grid: Grid = sheet.to_python(skip_empty_area=False, preserve_errors=True)
        for (top, left), (bottom, right) in merges:
            if left == right:  # A value merged down a column belongs to each of its rows.
                for row in grid[top + 1 : bottom + 1]:
                    row[left : left + 1] = grid[top][left : left + 1]
        return grid

    def _choose(self, grids: dict[str, Grid], reading: Reading, *, is_joined: bool) -> str:
        """The title of the one sheet that has most of the wanted columns."""
        headers = {title: find_header(list(_rows(grid[:HEAD_LINES])), self.wanted) for title, grid in grids.items()}
        filled = [title for title, header in headers.items() if header.filled]
        if reading.sheet is None:
            self.filled_titles = filled
        choices = filled
        if is_joined:
            key = set(map(fold, reading.keys))
            with_key = [one for one in filled if key <= set(map(fold, renamed(headers[one].row[1], reading.alias)))]
            choices = with_key or filled
        most = max((headers[one].wanted for one in choices), default=0)
        fitting = [one for one in choices if headers[one].wanted == most]
        title = max(fitting, key=lambda title: len(grids[title]), default=next(iter(grids)))
        if len(filled) > 1:
            lines = {one: headers[one].row[0] for one in fitting}
            columns = headers[title].row[1]
            lines |= {one: _header_line(grids[one], columns) for one in filled if one not in fitting}
            tables = {one: _table(one, grids[one], lines[one], reading) for one in filled}
            sheets = list(tables.values())
            refuse_other_parts(
                self.name, self._place, tables[title], sheets, fitting, self.wanted, reading, is_joined=is_joined
            )
        if len(grids) > 1:
            self.notes.append(f'Sheet "{title}" of {self.name} was read, since it has the columns that were named.')
        return title

    def _layout_advice(self) -> str:
        return self._join_advice or super()._layout_advice()

    @functools.cached_property
    def _join_advice(self) -> str:
        """How to take the columns that this sheet lacks from the others."""
        if len(self.all_titles) == 1 or self.among_others or self._reading.joins or self._reading.header:
            return ""
        try:
            grids = self._load(None)
        except InputError:  # A fault in a sheet that nobody asked for is not the one to report.
            return ""
        tables = {}
        for title, grid in grids.items():
            header = find_header(list(_rows(grid[:HEAD_LINES])), self.wanted)
            if header.wanted:
                tables[title] = _table(title, grid, header.row[0], self._reading)
        if self._reading.sheet is None:
            return join_advice(self._place, list(tables.values()), self.wanted, None)
        tables[self.title] = _table(self.title, grids[self.title], self.header_line, self._reading)
        return join_advice(self._place, list(tables.values()), self.wanted, tables[self.title])

    def rough_size(self) -> int:
        return len(self._grid)

    def plain_columns(self) -> list[str]:
        return self.columns[: self._stored]

    def rows(self) -> Iterator[Row]:
        return _rows(self._grid)

    def cell(self, column: str) -> str:
        self._ask([self.position(column)])
        return super().cell(column)

    def every_cell(self) -> list[str]:
        self._ask(range(len(self.columns)))
        return super().every_cell()

    def _ask(self, positions: Iterable[int]) -> None:
        if new := set(positions) - self._asked:
            self._asked |= new
            self.direct = None

    @functools.cached_property
    def _people(self) -> Grid:
        """The rows of `body`, with their cells as they were loaded."""
        below = enumerate(self._grid[self.header_line :], self.header_line + 1)
        return [row for line, row in below if line not in self._totals_lines and _is_filled(row)]

    def _write_body(self, out: TextIO) -> None:
        if not self._has_own_header:  # The rows may be wider than the names that were given, which `body` checks.
            super()._write_body(out)
            return
        for position in self._asked - self._written.keys():
            self._written[position] = _as_csv([row[position] for row in self._people])
        unasked = ['""'] * len(self._people)
        columns = [self._written.get(position, unasked) for position in range(len(self.columns))]
        out.writelines(f"{line}\r\n" for line in map(",".join, zip(*columns, strict=True)))


def _header_line(grid: Grid, names: Sequence[str]) -> int:
    """The line that has most of some names, whatever their spaces and punctuation."""
    head = [(line, [bare(cell) or cell for cell in cells]) for line, cells in _rows(grid[:HEAD_LINES])]
    return find_header(head, filter(None, map(bare, names))).row[0]


def _table(title: str, grid: Grid, header_line: int, reading: Reading) -> SheetTable:
    header = [text_of(cell) or "" for cell in _texts(grid[header_line - 1])]
    return SheetTable(title, renamed(header, reading.alias), list(filter(_is_filled, grid[header_line:])))


def _is_filled(row: Sequence[Any]) -> bool:
    first = row[0]
    if type(first) is float or (type(first) is str and first.strip()):
        return True
    return not is_blank(_texts(row))


def _as_csv(column: Sequence[Any]) -> list[str]:
    """A column's cells as quoted text. Each distinct value is written once."""
    try:
        return list(map(functools.lru_cache(maxsize=None, typed=True)(_quoted), column))
    except TypeError:  # An error cell has no hash.
        return list(map(_quoted, column))


def _quoted(cell: Any) -> str:
    text = cell if isinstance(cell, str) else _text(cell)
    return '"' + text.replace('"', '""') + '"'


def _rows(grid: Iterable[Sequence[Any]]) -> Iterator[Row]:
    for line, row in enumerate(grid, 1):
        yield line, _texts(row)


def _texts(row: Sequence[Any]) -> list[str]:
    return [cell if isinstance(cell, str) else _text(cell) for cell in row]


def _text(cell: Any) -> str:
    """A typed cell as text. An error cell has its text, such as #N/A, as its value."""
    return text_of(getattr(cell, "value", cell)) or ""
