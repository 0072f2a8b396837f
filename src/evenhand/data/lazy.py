"""Counting where the data is: one Narwhals query for DuckDB, Polars, Ibis and Spark."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import narwhals as nw
import numpy as np

from evenhand.data.cells import Cells, Factor
from evenhand.data.memory import MemorySource
from evenhand.data.source import MAX_CELLS, Day, Formula, Key, Source, Terms, too_many_cells
from evenhand.data.values import EPOCH_TICKS, TIME_OF_DAY
from evenhand.errors import InputError
from evenhand.stats.bounds import Floats

T = TypeVar("T")
Frame = nw.LazyFrame[Any]


class LazySource(Source):
    """A table that stays in its engine. Only the result of a query is sent back."""

    def __init__(self, frame: Frame) -> None:
        super().__init__(frame.collect_schema().names())
        self._frame = _numbered(frame, self.columns)
        self._schema = self._frame.collect_schema()

    def dtype(self, column: str) -> str:
        dtype = self._schema[f"c{self.position(column)}"]
        return "float32" if dtype == nw.Float32 else "number" if dtype.is_numeric() else "other"

    def select(self, raw: Sequence[str], numbers: Sequence[str]) -> Frame:
        """Columns as r0, r1, ... and numbers as n0, n1, ..., null if missing and infinite if malformed."""
        picked = {f"r{i}": nw.col(f"c{self.position(name)}") for i, name in enumerate(raw)}
        for i, name in enumerate(numbers):
            column = f"c{self.position(name)}"
            if self.dtype(name) == "other" and self._schema[column] != nw.Boolean:
                raise InputError(f'Column "{name}" is {self._schema[column]}. Cast it to a number first.')
            picked[f"n{i}"] = nw.col(column).cast(nw.Float64).fill_nan(None)
        return self._frame.select(**picked)

    def run(self, query: Callable[[], T]) -> T:
        """Run a query. Files use this to explain, and where they can to mend, what the engine rejects."""
        return query()

    def malformed(self, column: str) -> InputError:
        """The error for a column in which a query met something that is no finite number."""
        return self.not_a_number(column, "inf")

    def aggregate(self, keys: Mapping[str, Key], sums: Mapping[str, Formula]) -> Cells:
        raw = [key for key in keys.values() if isinstance(key, str)]
        numbers: dict[str, str] = {}
        terms = Terms(
            lambda name: nw.col(numbers.setdefault(name, f"n{len(numbers)}")),
            lambda x: x.floor(),
            lambda test, then, otherwise: nw.when(test).then(then).otherwise(otherwise),
        )
        derived = {
            f"k{i}": nw.col(f"r{raw.index(key)}") if isinstance(key, str) else key(terms)
            for i, key in enumerate(keys.values())
        }
        by = list(derived)
        for name, key in zip(by, keys.values(), strict=True):
            if isinstance(key, Day):
                derived[name] = cut_to_day(derived[name], self.date_format)
        derived |= {f"s{i}": formula(terms) for i, formula in enumerate(sums.values())}
        totals = [nw.col(f"s{i}").sum() for i in range(len(sums))]
        # The sum of a column is finite unless a cell is not.
        checks = [nw.col(column).abs().alias(f"a{column}") for column in numbers.values()]
        totals += [nw.col(f"a{column}").sum() for column in numbers.values()]

        def query() -> MemorySource:
            frame = self.select(raw, list(numbers)).select(*checks, **derived)
            return collect(frame.group_by(by).agg(*totals, rows=nw.len()).head(MAX_CELLS + 1))

        found = self.run(query)
        if found.rows > MAX_CELLS:
            raise too_many_cells()
        self._check(found, {name: f"a{column}" for name, column in numbers.items()})
        factors, amounts = found.fetch(by, ["rows", *(f"s{i}" for i in range(len(sums)))])
        named = zip(["rows", *sums], amounts.values(), strict=True)
        cells = Cells(dict(zip(keys, factors.values(), strict=True)), {k: np.nan_to_num(v) for k, v in named})
        return cells.where(np.ones(len(cells), dtype=bool))

    def span(self, column: str) -> tuple[float, float]:
        ends = {"low": nw.col("n0").min(), "high": nw.col("n0").max()}
        found = self.run(lambda: collect(self.select([], [column]).select(**ends)))
        for end in ends:
            self._check(found, {column: end})
        low, high = found.fetch([], list(ends))[1].values()
        return float(low[0]), float(high[0])

    def fetch(
        self, factors: Sequence[str] = (), numbers: Sequence[str] = ()
    ) -> tuple[dict[str, Factor], dict[str, Floats]]:
        found = self.run(lambda: collect(self.select(factors, numbers)))
        columns = {name: f"n{i}" for i, name in enumerate(numbers)}
        self._check(found, columns)
        coded, amounts = found.fetch([f"r{i}" for i in range(len(factors))], list(columns.values()))
        return (
            dict(zip(factors, coded.values(), strict=True)),
            {name: amounts[column] for name, column in columns.items()},
        )

    def _check(self, found: MemorySource, columns: Mapping[str, str]) -> None:
        for name, column in columns.items():
            try:
                found.span(column)
            except InputError:
                raise self.malformed(name) from None


def cut_to_day(dates: nw.Expr, date_format: str | None) -> nw.Expr:
    """Dates and times as text without the time of day, or epoch times as whole days."""
    if date_format in EPOCH_TICKS:
        return (dates.cast(nw.Float64) / EPOCH_TICKS[date_format]).floor()
    text = dates.cast(nw.String).str.strip_chars()
    return text.str.slice(0, 10) if date_format is None else text.str.replace_all(TIME_OF_DAY, "")


def collect(frame: Frame) -> MemorySource:
    """Run a query, without needing pandas or PyArrow unless the engine itself does."""
    native, names = frame.to_native(), frame.collect_schema()
    if frame.implementation.is_duckdb():
        kept = (nw.Boolean(), nw.Datetime("us"))
        plain = (name if t.is_numeric() or t in kept else f"{name}::VARCHAR AS {name}" for name, t in names.items())
        return MemorySource.of(native.project(", ".join(plain)).fetchnumpy())
    if frame.implementation.is_spark_like():
        rows = native.collect()
        return MemorySource.of({name: [row[i] for row in rows] for i, name in enumerate(names)})
    table = native.collect(engine="streaming") if frame.implementation.is_polars() else frame.collect().to_native()
    return MemorySource.of({name: table[name] for name in names})


def _numbered(frame: Frame, columns: Sequence[str]) -> Frame:
    """Rename columns by position, since engines read dots, quotes and stars in names as syntax."""
    native, safe = frame.to_native(), [f"c{i}" for i in range(len(columns))]
    if frame.implementation.is_spark_like():
        native = native.toDF(*safe)
    elif frame.implementation.is_duckdb():
        native = native.project(", ".join(f"#{i + 1} AS {name}" for i, name in enumerate(safe)))
    else:
        return frame.rename(dict(zip(columns, safe, strict=True)))
    numbered: Frame = nw.from_native(native)
    return numbered
