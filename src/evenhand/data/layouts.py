"""How one file is laid out: its header, its separator, its rows with their line numbers.

DuckDB reads a file's body, as text and with nothing left to guess. A file that it rejects, or cannot
open, is first copied row by row into a tidy CSV, which is also where a fault gets its line number.
"""

import codecs
import csv
import glob
import gzip
import itertools
import json
import math
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from evenhand.data.source import find_column
from evenhand.data.values import TOTAL, TOTAL_PHRASE, fold, number_of, text_of
from evenhand.errors import InputError, closest, option, plural, quoted

MAX_SHEET_BYTES, MAX_SHEET_CELLS = 200_000_000, 50_000_000
GZIP = b"\x1f\x8b"
_HEAD_LINES = 200
_TAIL_BYTES, _TAIL_ROWS = 1 << 16, 1000
_SEPARATORS = ",;\t|"

Row = tuple[int, list[str]]


def sql_text(text: object) -> str:
    """A SQL string literal."""
    return "'" + str(text).replace("'", "''") + "'"


def sql_path(path: Path) -> str:
    """A literal that names exactly one local file, whatever characters are in its name."""
    return sql_text(glob.escape(str(path.resolve())))


def first_bytes(path: Path) -> bytes:
    """Enough of a file to tell its format."""
    with path.open("rb") as file:
        return file.read(4096)


class Layout:
    """A file of text cells. Subclasses say how to walk its rows."""

    columns: list[str]
    header_line = 0
    direct: str | None = None
    """The SQL that reads the file as columns c0, c1, ..., if DuckDB can."""

    def __init__(self, path: Path, name: str) -> None:
        self.path, self.name = path, f'"{name}"'
        self.notes: list[str] = []

    def rows(self) -> Iterator[Row]:
        """Every row with its line number, the header and what is above it included."""
        raise NotImplementedError

    def body(self) -> Iterator[Row]:
        """The rows below the header that are not blank, each as wide as the header."""
        width = len(self.columns)
        named = max((i + 1 for i, name in enumerate(self.columns) if name), default=0)
        for line, cells in self.rows():
            if line <= self.header_line or not "".join(cells).strip():
                continue
            if len(cells) != width:
                if len(cells) < named or "".join(cells[width:]).strip():
                    raise InputError(
                        f"Line {line} of {self.name} has {plural(len(cells), 'cell')}, but the header has {named}. "
                        "Mend this ragged row, or delete it if it is a note."
                        + " A value that holds the separator, such as a decimal comma, needs quotes around it."
                        * (len(cells) > width)
                    )
                cells = (cells + [""] * width)[:width]
            yield line, cells

    def tidy(self, target: Path) -> None:
        """Copy the body to a file that DuckDB will accept."""
        with target.open("w", encoding="utf-8", newline="") as out:
            writer = csv.writer(out, quoting=csv.QUOTE_ALL)
            writer.writerow(range(len(self.columns)))  # DuckDB takes its line end from the first line.
            writer.writerows(cells for _, cells in self.body())
        self.direct = _read_csv(target, len(self.columns), ",", 1, "none")

    def position(self, column: str) -> int:
        """The index of a column in this file."""
        return find_column(self.columns, column, f"{self.name} (header on line {max(self.header_line, 1)})")

    def _take_header(self, head: Sequence[Row], wanted: Iterable[str]) -> None:
        if not any("".join(cells).strip() for _, cells in head):
            raise InputError(f"{self.name} is empty. It needs a header and at least one row.")
        self.header_line, cells = head[_header(head, wanted)[1]]
        self.columns = [text_of(cell) or "" for cell in cells]
        if any("".join(cells).strip() for line, cells in head if line < self.header_line):
            self.notes.append(
                f"The header of {self.name} is on line {self.header_line}; the text above it was skipped."
            )

    def _refuse_totals(self, tail: Sequence[list[str]]) -> None:
        tail = tail[-_TAIL_ROWS:]
        headers = [i for i, cells in enumerate(tail) if [text_of(cell) or "" for cell in cells] == self.columns]
        body = tail[headers[-1] + 1 :] if headers else tail
        if totals := _totals_row([cells for cells in body if "".join(cells).strip()]):
            line = max(line for line, cells in self.rows() if cells == totals)
            word = next(cell.strip() for cell in totals if cell.strip())
            raise InputError(
                f'Line {line} of {self.name} looks like a totals row ("{word}"), which would be counted as '
                "a person. Delete it, or fill in its empty cells if it really is a person."
            )


def _totals_row(rows: Sequence[list[str]]) -> list[str] | None:
    """A row that sums up others. One that does not plainly say so must also lack a cell that the others have."""
    starts = [fold(next(filter(str.strip, cells))) for cells in rows]
    for cells, start in zip(rows[-3:], starts[-3:], strict=True):
        at = cells.index(next(filter(str.strip, cells)))
        if TOTAL.match(start) and sum(fold("".join(row[at : at + 1])) == start for row in rows) == 1:
            return cells
    filled = [{at for at, cell in enumerate(cells) if cell.strip()} for cells in rows]
    full = [i for i in range(len(rows)) if len(filled[i]) > 1]  # A row of one cell is a footnote.
    worded = {i for i in full if TOTAL_PHRASE.search(starts[i])}
    people = [i for i in full[:-1] if i not in worded]
    if len(people) < 2:
        return None
    always = set.intersection(*(filled[i] for i in people))
    for i in sorted(worded):
        if always - filled[i]:
            return rows[i]
    # With no known word, the last row must add up a column, and start with a label or a gap instead of an id.
    last, lacking = rows[full[-1]], always - filled[full[-1]]
    if lacking and not math.isfinite(number_of(last[0])):
        sums = (_is_sum(last[at], [rows[i][at] for i in people]) for at in always - lacking)
        return last if any(sums) else None
    return None


def _is_sum(cell: str, above: Sequence[str]) -> bool:
    parts = [number for number in map(number_of, above) if number]
    return len(parts) > 3 and math.isfinite(total := sum(parts)) and math.isclose(number_of(cell), total)


def _header(head: Sequence[Row], wanted: Iterable[str]) -> tuple[tuple[int, int], int]:
    """How well the best row serves as a header, and its index: the first with most of the wanted names."""
    names = {fold(name) for name in wanted}
    filled = [sum(bool(cell.strip()) for cell in cells) for _, cells in head]
    wide = max(filled) / 2
    best, index = (-1, False), 0
    for i, (_, cells) in enumerate(head):
        merit = (len(names.intersection(map(fold, cells))), filled[i] > wide)
        if merit > best:
            best, index = merit, i
        if merit == (len(names), True):
            break
    return (best[0], filled[index]), index


def _read_csv(path: Path, width: int, separator: str, skip: int, compression: str) -> str:
    columns = ", ".join(f"c{i}: 'VARCHAR'" for i in range(width))
    return (
        f"read_csv({sql_path(path)}, columns={{{columns}}}, delim={sql_text(separator)}, quote='\"', "
        f"escape='\"', skip={skip}, header=false, auto_detect=false, strict_mode=true, "
        f"hive_partitioning=false, compression='{compression}')"
    )


class _Text(Layout):
    """A file of encoded text, perhaps gzipped."""

    def __init__(self, path: Path, name: str, encoding: str | None) -> None:
        super().__init__(path, name)
        try:
            codec = codecs.lookup(encoding or "utf-8").name
        except LookupError:
            raise InputError(f'"{encoding}" is not an encoding. Try cp1252, latin-1 or utf-16.') from None
        self.utf8 = codec in ("utf-8", "utf-8-sig")
        self.encoding = "utf-8-sig" if self.utf8 else codec
        self.compression = "gzip" if first_bytes(path).startswith(GZIP) else "none"

    @contextmanager
    def _open(self, mode: str = "rt") -> Iterator[IO[Any]]:
        opener: Any = gzip.open if self.compression == "gzip" else open
        try:
            with opener(self.path, mode, **{"encoding": self.encoding, "newline": ""} if "t" in mode else {}) as file:
                yield file
        except UnicodeError as error:
            raise self._undecodable() from error
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise InputError(f"{self.name} is not a whole gzip file ({error}). Copy or compress it again.") from error

    def _undecodable(self) -> InputError:
        return InputError(
            f"{self.name} is not {self.encoding.removesuffix('-sig').upper()} text. Name its encoding, "
            f"as in {option('encoding', 'cp1252')}, or utf-16 for Excel's Unicode text."
        )


class Delimited(_Text):
    """CSV, TSV and their kin."""

    def __init__(self, path: Path, name: str, encoding: str | None, wanted: Sequence[str]) -> None:
        super().__init__(path, name, encoding)
        with self._open() as file:
            lines = list(itertools.islice(file, _HEAD_LINES))
        if lines and "\0" in lines[0]:
            raise self._undecodable()
        heads = {mark: list(self._parse(lines, mark)) or [(1, [])] for mark in _SEPARATORS}
        self.separator = max(heads, key=lambda mark: _header(heads[mark], wanted)[0])
        self._take_header(heads[self.separator], wanted)
        self._refuse_totals(self._tail())
        above = "".join(lines[: self.header_line])
        # DuckDB and the csv module count lines alike only where no quote or lone return is involved.
        plain = self.header_line == 1 or not re.search(r'"|\r(?!\n)', above)
        if self.utf8 and plain:
            self.direct = _read_csv(path, len(self.columns), self.separator, self.header_line, self.compression)

    def rows(self) -> Iterator[Row]:
        with self._open() as file:
            yield from self._parse(file, self.separator, whole=True)

    def _parse(self, lines: Iterable[str], separator: str, *, whole: bool = False) -> Iterator[Row]:
        end = "\0end"  # It comes back as a row of its own unless a quote is still open.
        reader = csv.reader(itertools.chain(lines, [end]), delimiter=separator, skipinitialspace=True)
        start = 1
        try:
            for cells in reader:
                if cells == [end]:
                    return
                if cells and cells[-1].endswith(end):
                    break
                yield reader.line_num, cells
                start = reader.line_num + 1
        except csv.Error:
            pass
        if whole:
            raise InputError(f"A quote opens on line {start} of {self.name} and does not close. Close or delete it.")

    def _tail(self) -> list[list[str]]:
        """The last rows. Totals come from spreadsheets, so a large compressed file is not unpacked for them."""
        if self.compression == "gzip" and self.path.stat().st_size > 10_000_000:
            return []
        if not self.utf8:
            return [cells for _, cells in self.rows()]
        with self._open("rb") as file:
            start = file.seek(max(file.seek(0, 2) - _TAIL_BYTES, 0))
            lines = file.read().decode(self.encoding, "replace").splitlines(keepends=True)
        return [cells for _, cells in self._parse(lines[start > 0 :], self.separator)]


class JsonLines(_Text):
    """One JSON object a line."""

    def __init__(self, path: Path, name: str, encoding: str | None, wanted: Sequence[str]) -> None:
        super().__init__(path, name, encoding)
        names: dict[str, None] = {}
        for line, record in self._records():
            names |= dict.fromkeys(record)
            if line > _HEAD_LINES and set(map(fold, wanted)) <= set(map(fold, names)):
                break
        if not names:
            raise InputError(f"{self.name} is empty. It needs at least one record.")
        self.columns = list({fold(key): key for key in names}.values())
        if self.utf8 and len(self.columns) == len(names):
            types = ", ".join(f"{sql_text(key)}: 'VARCHAR'" for key in self.columns)
            self.direct = (
                f"read_json({sql_path(path)}, columns={{{types}}}, format='newline_delimited', "
                f"hive_partitioning=false, compression='{self.compression.replace('none', 'uncompressed')}') "
                f"AS records({', '.join(f'c{i}' for i in range(len(names)))})"
            )

    def _records(self) -> Iterator[tuple[int, dict[str, Any]]]:
        with self._open() as file:
            for line, text in enumerate(file, 1):
                try:
                    record = json.loads(text.strip() or "{}", parse_float=str)
                except ValueError:
                    record = None
                if not isinstance(record, dict):
                    raise InputError(
                        f"Line {line} of {self.name} is not one JSON object. Write JSON Lines: one whole record "
                        "on each line, with no list around them."
                    )
                yield line, record

    def rows(self) -> Iterator[Row]:
        keys = [fold(name) for name in self.columns]
        for line, record in self._records():
            values = {fold(key): value for key, value in record.items()}
            yield line, [text_of(values.get(key)) or "" for key in keys]


class Sheet(Layout):
    """One sheet of a workbook."""

    def __init__(self, path: Path, name: str, sheet: str | None, wanted: Sequence[str]) -> None:
        from python_calamine import CalamineError, CalamineWorkbook

        super().__init__(path, name)
        if path.stat().st_size > MAX_SHEET_BYTES:
            raise InputError(
                f"{self.name} is over the limit of {MAX_SHEET_BYTES // 10**6} MB for a workbook. Save it as CSV."
            )
        merges = not name.lower().endswith(".ods")  # calamine knows of none in that format
        try:
            with path.open("rb") as file:
                book = CalamineWorkbook.from_filelike(file)
            names = [title for title in book.sheet_names if sheet is None or fold(title) == fold(sheet)]
            sheets = {title: self._load(book.get_sheet_by_name(title, load_merged_cells=merges)) for title in names}
        except CalamineError as error:
            raise InputError(f"{self.name} does not open as a workbook ({error}). Save it again as xlsx.") from error
        if not sheets:
            raise InputError(f'{self.name} has no sheet "{sheet}". {closest(sheet or "", book.sheet_names)}')
        heads = {title: list(_sheet_rows(cells[:_HEAD_LINES])) or [(1, [])] for title, cells in sheets.items()}
        merit = {title: _header(head, wanted)[0] for title, head in heads.items()}
        fitting = [title for title in heads if merit[title][0] == max(merit.values())[0] and merit[title][1]]
        if len(fitting) > 1:
            raise InputError(f"{self.name} has the sheets {quoted(fitting)}. Choose one: {option('sheet', fitting[0])}")
        title = (fitting or names)[0]
        if len(sheets) > 1:
            self.notes.append(f'Sheet "{title}" of {self.name} was read, since it has the columns that were named.')
        self._cells = sheets[title]
        self._take_header(heads[title], wanted)
        self._refuse_totals([cells for _, cells in _sheet_rows(self._cells[-_TAIL_ROWS:])])

    def _load(self, sheet: Any) -> list[list[Any]]:
        if sheet.total_height * sheet.total_width > MAX_SHEET_CELLS:
            raise InputError(
                f'Sheet "{sheet.name}" of {self.name} is over the limit of {MAX_SHEET_CELLS:,} cells. Save it as CSV.'
            )
        cells: list[list[Any]] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
        for (top, left), (bottom, right) in sheet.merged_cell_ranges or ():
            for row in cells[top + 1 : bottom + 1] if left == right else ():
                # A value merged down a column belongs to each of its rows.
                row[left : left + 1] = cells[top][left : left + 1]
        return cells

    def rows(self) -> Iterator[Row]:
        return _sheet_rows(self._cells)


def _sheet_rows(cells: Iterable[Sequence[Any]]) -> Iterator[Row]:
    for line, row in enumerate(cells, 1):
        yield line, [cell if isinstance(cell, str) else text_of(getattr(cell, "value", cell)) or "" for cell in row]
