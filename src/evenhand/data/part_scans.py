"""The files and sheets of one table side by side, in the columns that they all have."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from evenhand.data.layouts import Layout, sql_text
from evenhand.data.overlap_samples import Sampler
from evenhand.data.parquet import Parquet, read_parquet
from evenhand.data.repeated_parts import Place, refuse_repeated_parts
from evenhand.data.sheets import Sheet
from evenhand.data.values import fold

if TYPE_CHECKING:
    from evenhand.data.files import FileSource, Part


def refuse_overlaps(source: "FileSource", parts: Sequence["Part"], wanted: Sequence[str]) -> None:
    """Refuse a table whose files or sheets repeat each other's rows."""
    scans = Scans(source, parts)
    if not scans.shared:
        return
    names = set(map(fold, wanted))
    used = [i for i, name in enumerate(scans.shared) if name in names]
    width = len(scans.shared) + len(scans.from_folders)
    sampler = Sampler(scans.sql, scans.answer, source.run(scans.sizes), width, typed_alike=len(parts) == 1)
    refuse_repeated_parts(scans.places, sampler, used)


class Scans:
    """Queries that tell a table's files and sheets apart, on all their shared columns or `only` some."""

    def __init__(self, source: "FileSource", parts: Sequence["Part"], only: Sequence[str] | None = None) -> None:
        self._source = source
        self._parts = parts
        self.places = [place for part in parts for place in _places(part)]
        self._stored = [_comparable(part) for part in parts]
        self.shared = [name for name in self._stored[0] if all(name in stored for stored in self._stored)]
        partitions = [{fold(name): value for name, value in place.file.partitions().items()} for place in self.places]
        names = [name for name in map(fold, source.columns) if name not in self.shared]
        self.from_folders = [
            [folders[name] for folders in partitions] for name in names if all(name in its for its in partitions)
        ]
        """For each column that folders add, its value in each place."""
        if only is not None:
            self.shared = [name for name in self.shared if name in map(fold, only)]

    def sizes(self) -> list[int]:
        """Roughly how many rows each place has."""
        sizes = []
        for part in self._parts:
            sizes += [part.rough_size()] if isinstance(part, Layout) else part.sizes(self._source.connection)
        return sizes

    def answer(self, query: Callable[[], str]) -> dict[str, Any]:
        """The columns that a query gives."""
        return self._source.run(lambda: self._source.connection.sql(query()).fetchnumpy())

    def sql(self, chosen: Sequence[int], rows: int | None) -> str:
        """The `Scan` of these parts."""
        queries: list[str] = []
        first = 0
        wanted = set(chosen)
        for index, part in enumerate(self._parts):
            count = len(part.files) if isinstance(part, Parquet) else 1
            if numbers := [number for number in range(first, first + count) if number in wanted]:
                queries += self._queries(index, numbers, rows)
            first += count
        from_folders = [
            f", [{', '.join(sql_text(value or '') for value in values)}][part + 1] AS v{i}"
            for i, values in enumerate(self.from_folders, len(self.shared))
        ]
        return f"SELECT *{''.join(from_folders)} FROM ({' UNION ALL '.join(queries)})"

    def _queries(self, index: int, numbers: Sequence[int], rows: int | None) -> Iterator[str]:
        part = self._parts[index]
        cast = "::VARCHAR" if len(self._parts) > 1 else ""
        names = [self._stored[index][name] for name in self.shared]
        cells = ", ".join(f"{part.cell(name)}{cast} AS v{i}" for i, name in enumerate(names))
        limit = "" if rows is None else f" LIMIT {rows}"
        if isinstance(part, Layout):
            yield f"(SELECT {numbers[0]} AS part, {cells} FROM {self._source.table(part, index)}{limit})"
        elif len(numbers) == 1 or "file_row_number" in map(fold, part.columns):
            for number in numbers:
                yield f"(SELECT {number} AS part, {cells} FROM {read_parquet([self.places[number].file])}{limit})"
        else:
            table = read_parquet([self.places[number].file for number in numbers])
            first_rows = "" if rows is None else f" WHERE file_row_number < {rows}"
            yield f"(SELECT {list(numbers)}[file_index::BIGINT + 1] AS part, {cells} FROM {table}{first_rows})"


def _places(part: "Part") -> list[Place]:
    if isinstance(part, Parquet):
        return [Place(file) for file in part.files]
    return [Place(part.file, part.title if isinstance(part, Sheet) and part.among_others else None)]


def _comparable(part: "Part") -> dict[str, str]:
    """The stored columns of plain values that have a name to themselves, by their folded name."""
    names = part.plain_columns()
    times = Counter(map(fold, part.columns))
    return {fold(name): name for name in names if name and times[fold(name)] == 1}
