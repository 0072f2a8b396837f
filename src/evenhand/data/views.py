"""A lazy table with some values blank and some rows filtered out, still in its own engine."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

import narwhals as nw

from evenhand.data.cells import Cells, Factor
from evenhand.data.lazy import Frame, LazySource, collect, lazy_terms
from evenhand.data.lazy_days import with_days
from evenhand.data.one_of import Flags
from evenhand.data.selection import Selection, Test, without_values
from evenhand.data.source import ById, Day, Formula, Key, Source
from evenhand.data.values import at_precision, fold, name_of, number_of, text_of
from evenhand.errors import InputError
from evenhand.result import InputFile
from evenhand.stats.bounds import Floats

T = TypeVar("T")
Select = Callable[[Sequence[str], Sequence[str]], Frame]


class View(LazySource):
    """Every query on it is a query on the table below.

    Parameters
    ----------
    blanks
        For the positions of some columns, the values that are missing.
    as_text
        The positions of columns that are sent back as the engine's own text, which a `Test` then names.
    made
        More columns, each made from flags.
    """

    def __init__(
        self,
        below: Source,
        blanks: Mapping[int, Sequence[str]],
        as_text: Sequence[int] = (),
        selection: Selection | None = None,
        made: Mapping[str, Flags] | None = None,
    ) -> None:
        assert isinstance(below, LazySource)
        if isinstance(below, View) and below.made and not below._blanks and below._selection is None:
            made, below = below.made, below.below
        self.made: Mapping[str, Flags] = made or {}
        Source.__init__(self, [*below.columns, *self.made])
        self.below: LazySource = below
        self._blanks: Mapping[int, Sequence[str]] = blanks
        self._as_text = as_text
        self._selection: Selection | None = selection
        self.read_like(below)
        self.can_exclude = below.can_exclude
        if hasattr(below, "skip_blank_rows"):
            below.skip_blank_rows()

    def select(self, raw: Sequence[str], numbers: Sequence[str]) -> Frame:
        return self._narrowed(self.below.select, raw, numbers)

    def select_unordered(self, raw: Sequence[str], numbers: Sequence[str]) -> Frame:
        return self._narrowed(self.below.select_unordered, raw, numbers)

    def _select_to_fetch(self, raw: Sequence[str], numbers: Sequence[str]) -> Frame:
        """DuckDB runs a long `is_in` as a join, which loses the order of rows. So they are numbered, and sorted."""
        frame = self.select(raw, numbers)
        if not frame.implementation.is_duckdb():
            return frame

        def numbered(raw: Sequence[str], numbers: Sequence[str]) -> Frame:
            rows = self.below.select(raw, numbers).to_native()
            placed: Frame = nw.from_native(rows.project("*, row_number() OVER () AS place"))
            return placed

        return self._narrowed(numbered, raw, numbers, "place").sort("place").drop("place")

    def _narrowed(self, select: Select, raw: Sequence[str], numbers: Sequence[str], *others: str) -> Frame:
        tests = self._selection.tests if self._selection else []
        wanted = [f"r{i}" for i in range(len(raw))] + [f"n{i}" for i in range(len(numbers))]
        raw, numbers = list(raw), list(numbers)
        asked_for = len(raw)
        kept = [self._kept(test, raw, numbers) for test in tests if test.dropped]
        frame = self.blanked(select, raw, numbers)
        for i in range(asked_for, len(raw)):
            if isinstance(raw[i], Day):
                frame = with_days(frame, f"r{i}", f"day{i}", self)
        return (frame.filter(*kept) if kept else frame).select(*wanted, *others)

    def _kept(self, test: Test, raw: list[str], numbers: list[str]) -> nw.Expr:
        """The rows that pass a test. The columns that it reads are added to `raw` and `numbers`."""

        def number(name: str) -> nw.Expr:
            numbers.append(name)
            return nw.col(f"n{len(numbers) - 1}")

        if isinstance(test.key, str):
            raw.append(test.key)
            place = len(raw) - 1
            key = nw.col(f"day{place}") if isinstance(test.key, Day) else nw.col(f"r{place}").cast(nw.String)
        else:
            key = test.key(lazy_terms(number))
        values = sorted(level for level in test.dropped if level is not None and level == level)
        drops_blanks = len(values) < len(test.dropped)
        other = ~key.is_null() & ~key.is_in(values) if values else ~key.is_null()
        return other if drops_blanks else key.is_null() | other

    def blanked(self, select: Select, raw: Sequence[str], numbers: Sequence[str]) -> Frame:
        """What `select` gives of the table below, with null for each value in `missing`. Other columns stay."""
        worded = [name for name in numbers if self._words(name)]
        frame = self._with_made(select, [*raw, *worded], numbers)
        changed = {}
        for i, name in enumerate(raw):
            column = nw.col(f"r{i}")
            if self.position(name) in self._as_text:
                column = changed[f"r{i}"] = column.cast(nw.String)
            if values := self._blanks.get(self.position(name)):
                changed[f"r{i}"] = _null_if(_folded(nw.col(f"r{i}")).is_in(_spellings(values)), column)
        for i, name in enumerate(numbers):
            column = nw.col(f"n{i}")
            if codes := self._codes(name):
                column = changed[f"n{i}"] = _null_if(column.is_in(codes), column)
            if name in worded:
                text = _folded(nw.col(f"r{len(raw) + worded.index(name)}"))
                changed[f"n{i}"] = _null_if(text.is_in(_spellings(self._words(name))), column)
        return frame.with_columns(**changed) if changed else frame

    def _with_made(self, select: Select, raw: Sequence[str], numbers: Sequence[str]) -> Frame:
        """`select`, which may also name the columns that are made from flags."""
        for name in filter(self._flags_of, numbers):
            raise InputError(f'Column "{name}" is made from flags, so it holds no numbers. Name it only as a group.')
        stored, made = list(raw), {}
        for i, name in enumerate(raw):
            if flags := self._flags_of(name):
                stored[i] = flags.columns[0]  # It keeps the place of the column that is made.
                made[f"r{i}"] = flags.expression([f"r{len(stored) + j}" for j in range(len(flags.columns))])
                stored += flags.columns
        frame = select(stored, numbers)
        return frame.with_columns(**made) if made else frame

    def _flags_of(self, column: str) -> Flags | None:
        return next((flags for name, flags in self.made.items() if fold(name) == fold(column)), None)

    def _codes(self, column: str) -> list[float]:
        """The missing values of a column that are numbers."""
        numbers = map(number_of, self._blanks.get(self.position(column), ()))
        return [at_precision(number, self.dtype(column)) for number in numbers if math.isfinite(number)]

    def _words(self, column: str) -> list[str]:
        """Those that are not."""
        values = self._blanks.get(self.position(column), ())
        return [value for value in values if not math.isfinite(number_of(value))]

    def aggregate(self, keys: Mapping[str, Key], sums: Mapping[str, Formula]) -> Cells:
        return self._keys_without_blanks(keys, super().aggregate(keys, sums))

    def by_id(self, id: str, keys: Mapping[str, Key], sums: Mapping[str, Formula], *, placeholders: bool) -> ById:
        found = super().by_id(id, keys, sums, placeholders=placeholders)
        return found._replace(cells=self._keys_without_blanks(keys, found.cells))

    def _keys_without_blanks(self, keys: Mapping[str, Key], cells: Cells) -> Cells:
        for name, key in keys.items():
            if isinstance(key, str) and not isinstance(key, Day) and self.position(key) not in self._as_text:
                cells = cells.with_key(name, self._without_blanks(key, cells.keys[name]))
        return cells

    def fetch(
        self, factors: Sequence[str] = (), numbers: Sequence[str] = ()
    ) -> tuple[dict[str, Factor], dict[str, Floats]]:
        coded, amounts = super().fetch(factors, numbers)
        return {name: self._without_blanks(name, key) for name, key in coded.items()}, amounts

    def _without_blanks(self, column: str, key: Factor) -> Factor:
        """The engine blanks the usual spellings. This finds the rest, such as those with odd spaces or accents."""
        values = self._blanks.get(self.position(column))
        return without_values(key, values, self.signs.decimal) if values else key

    def dtype(self, column: str) -> str:
        return "other" if self._flags_of(column) else self.below.dtype(column)

    def position(self, column: str) -> int:
        return super().position(column) if self._flags_of(column) else self.below.position(column)

    def run(self, query: Callable[[], T]) -> T:
        return self.below.run(query)

    def malformed(self, column: str) -> InputError:
        def first() -> Frame:
            return self.select([column], [column]).filter(nw.col("n0").abs() > 1.7e308).select("r0").head(1)

        cells = self.run(lambda: collect(first())).fetch(["r0"])[0]["r0"].tolist()
        return self.not_a_number(column, text_of(cells[0]) or "") if cells else self.below.malformed(column)

    def locate(self, column: str, test: Callable[[str], bool]) -> str:
        return "" if self._flags_of(column) else self.below.locate(column, test)

    def files(self) -> tuple[InputFile, ...]:
        return self.below.files()


def _null_if(test: nw.Expr, column: nw.Expr) -> nw.Expr:
    return nw.when(~test).then(column)


def _folded(column: nw.Expr) -> nw.Expr:
    return column.cast(nw.String).str.strip_chars().str.to_lowercase()


def _spellings(values: Sequence[str]) -> list[str]:
    """How an engine may write some values, in lower case. A whole number may have been written with decimals."""
    names = [(name_of(value) or "").lower() for value in values]
    zeros = [mark + "0" * places for mark in ".," for places in range(1, 11) if mark + "0" * places != ",000"]
    return [*names, *(name + ending for name in names if name.lstrip("-").isdigit() for ending in zeros)]
