"""Counting where the data is: one Narwhals query for DuckDB, Polars, Ibis and Spark."""

import functools
import importlib
import importlib.util
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import narwhals as nw
import numpy as np
from narwhals.dtypes import DType

from evenhand.data.cells import Cells, Factor
from evenhand.data.lazy_days import with_days
from evenhand.data.memory import MemorySource
from evenhand.data.nested import nested_error
from evenhand.data.source import MAX_CELLS, ById, Day, Formula, Key, Source, Terms, too_many_cells
from evenhand.data.tag_lists import lazy_text
from evenhand.data.tag_option import Listed
from evenhand.data.values import NOT_GIVEN
from evenhand.errors import InputError
from evenhand.stats.bounds import Floats

T = TypeVar("T")
Frame = nw.LazyFrame[Any]
_FLOAT_DIGITS = 15
"""The most decimal digits that a float always keeps."""


class LazySource(Source):
    """A table that stays in its engine. Only the result of a query is sent back."""

    def __init__(self, frame: Frame) -> None:
        super().__init__(frame.collect_schema().names())
        self._frame = _numbered(frame, self.columns)
        self._schema = self._frame.collect_schema()
        if _is_sqlite(frame):
            self.read_only = True

    def dtype(self, column: str) -> str:
        dtype = self._schema[f"c{self.position(column)}"]
        if dtype == nw.Float32:
            return "float32"
        return "number" if dtype.is_numeric() else "other"

    def select(self, raw: Sequence[str], numbers: Sequence[str]) -> Frame:
        """Columns as r0, r1, ... and numbers as n0, n1, ..., null if missing and infinite if malformed."""
        frame = self._frame
        for name in filter(self._holds_tag_lists, raw):
            frame = nw.from_native(lazy_text(frame, f"c{self.position(name)}"))
        picked = {f"r{i}": self._raw(name) for i, name in enumerate(raw)}
        for i, name in enumerate(numbers):
            column = f"c{self.position(name)}"
            dtype = self._schema[column]
            if not dtype.is_numeric() and dtype != nw.Boolean:
                raise InputError(f'Column "{name}" is {dtype}. Cast it to a number first.')
            if _is_sqlite(frame):
                frame = _with_sqlite_number(frame, column, f"n{i}")
                picked[f"n{i}"] = nw.col(f"n{i}")
            else:
                picked[f"n{i}"] = _as_number(nw.col(column), dtype)
        return frame.select(**picked)

    def select_unordered(self, raw: Sequence[str], numbers: Sequence[str]) -> Frame:
        """`select` for a query that does not need the rows in order, which spares a join its sort."""
        return self.select(raw, numbers)

    def _holds_tag_lists(self, name: str) -> bool:
        dtype = self._schema[f"c{self.position(name)}"]
        return isinstance(name, Listed) and isinstance(dtype, nw.List | nw.Array) and not dtype.inner.is_nested()

    def _raw(self, name: str) -> nw.Expr:
        column = f"c{self.position(name)}"
        dtype = self._schema[column]
        if dtype.is_nested() and not self._holds_tag_lists(name):
            raise nested_error(name)
        has_zone = isinstance(dtype, nw.Datetime) and dtype.time_zone is not None
        if isinstance(name, Day) and has_zone and self._frame.implementation.is_spark_like():
            return nw.col(column).dt.to_string("%Y-%m-%d %H:%M:%S%z")  # Spark's own text leaves the zone out.
        # No array holds 128 bits, so such ids would come back rounded.
        return nw.col(column).cast(nw.String) if dtype in (nw.Int128, nw.UInt128) else nw.col(column)

    def run(self, query: Callable[[], T]) -> T:
        """Run a query. Files use this to explain, and where they can to mend, what the engine rejects."""
        return query()

    def malformed(self, column: str) -> InputError:
        """The error for a column in which a query met something that is no finite number."""
        return InputError(
            f'Column "{column}" must hold numbers, but has "inf" or text in some row. Correct or empty the cell.'
        )

    def aggregate(self, keys: Mapping[str, Key], sums: Mapping[str, Formula]) -> Cells:
        found = self._grouped(keys, sums, MAX_CELLS + 1)
        if found.rows > MAX_CELLS:
            raise too_many_cells()
        factors, amounts = found.fetch(_aliases("k", keys), ["rows", *_aliases("s", sums)])
        named = zip(["rows", *sums], amounts.values(), strict=True)
        cells = Cells(dict(zip(keys, factors.values(), strict=True)), {k: np.nan_to_num(v) for k, v in named})
        return cells.where(np.ones(len(cells), dtype=bool))

    def by_id(self, id: str, keys: Mapping[str, Key], sums: Mapping[str, Formula], *, placeholders: bool) -> ById:
        found = self._grouped({**keys, "@id": id}, sums, None)
        columns = zip(["rows", *sums], ["rows", *_aliases("s", sums)], strict=True)
        return found.by_id(
            f"k{len(keys)}",
            dict(zip(keys, _aliases("k", keys), strict=True)),
            {name: functools.partial(_number, column) for name, column in columns},
            placeholders=placeholders,
        )

    def _grouped(self, keys: Mapping[str, Key], sums: Mapping[str, Formula], limit: int | None) -> MemorySource:
        """Run a grouped query. Its answer has the keys as k0, k1, ..., the sums as s0, s1, ..., and `rows`."""
        raw = [key for key in keys.values() if isinstance(key, str)]
        numbers: dict[str, str] = {}
        terms = lazy_terms(lambda name: nw.col(numbers.setdefault(name, f"n{len(numbers)}")))
        derived = {
            f"k{i}": nw.col(f"r{raw.index(key)}") if isinstance(key, str) else key(terms)
            for i, key in enumerate(keys.values())
        }
        by = list(derived)
        days = {name: key for name, key in zip(by, keys.values(), strict=True) if isinstance(key, Day)}
        derived |= {name: nw.col(f"day_{name}") for name in days}
        derived |= {f"s{i}": formula(terms) for i, formula in enumerate(sums.values())}
        totals = [nw.col(f"s{i}").sum() for i in range(len(sums))]
        # The sum of a column is finite unless a cell is not.
        checks = [nw.col(column).abs().alias(f"a{column}") for column in numbers.values()]
        totals += [nw.col(f"a{column}").sum() for column in numbers.values()]

        def query() -> MemorySource:
            frame = self.select_unordered(raw, list(numbers))
            for name, key in days.items():
                frame = with_days(frame, f"r{raw.index(key)}", f"day_{name}", self)
            frame = frame.select(*checks, **derived)
            frame = frame.group_by(by).agg(*totals, rows=nw.len())
            return collect(frame, large=True) if limit is None else collect(frame.head(limit))

        return self._checked(query, [(name, f"a{column}") for name, column in numbers.items()])

    def span(self, column: str) -> tuple[float, float]:
        ends = {"low": nw.col("n0").min(), "high": nw.col("n0").max()}
        found = self._checked(
            lambda: collect(self.select_unordered([], [column]).select(**ends)), [(column, end) for end in ends]
        )
        low, high = found.fetch([], list(ends))[1].values()
        return float(low[0]), float(high[0])

    def fetch(
        self, factors: Sequence[str] = (), numbers: Sequence[str] = ()
    ) -> tuple[dict[str, Factor], dict[str, Floats]]:
        columns = {name: f"n{i}" for i, name in enumerate(numbers)}
        found = self._checked(lambda: collect(self._select_to_fetch(factors, numbers)), list(columns.items()))
        coded, amounts = found.fetch([f"r{i}" for i in range(len(factors))], list(columns.values()))
        return (
            dict(zip(factors, coded.values(), strict=True)),
            {name: amounts[column] for name, column in columns.items()},
        )

    def _select_to_fetch(self, raw: Sequence[str], numbers: Sequence[str]) -> Frame:
        """`select` for rows that must line up with those of another fetch."""
        return self.select(raw, numbers)

    def _checked(self, query: Callable[[], MemorySource], numbers: Sequence[tuple[str, str]]) -> MemorySource:
        """Run a query, and again if a column turns out to have signs. `numbers` pairs columns with their answers."""
        found = self.run(query)
        malformed = dict.fromkeys(name for name, answer in numbers if not _is_finite(found, answer))
        for name in malformed:
            if self.signs.of(name) or not self.signs.find(name, functools.partial(self._distinct, name)):
                raise self.malformed(name)
        return self._checked(query, numbers) if malformed else found

    def _distinct(self, column: str) -> Sequence[Any]:
        """The values of a column of text. One that is typed as numbers has no signs, whatever SQLite let into it."""
        if self.dtype(column) != "other":
            return []
        return self.aggregate({"value": column}, {}).keys["value"].levels


def _is_finite(found: MemorySource, column: str) -> bool:
    try:
        found.span(column)
    except InputError:
        return False
    return True


def lazy_terms(number: Callable[[str], nw.Expr]) -> Terms:
    """The words of a formula as Narwhals expressions, given those for columns of numbers."""
    return Terms(
        number=number,
        floor=lambda x: x.floor(),
        when=lambda test, then, other: nw.when(test).then(then).otherwise(other),
        log=lambda x: x.log(),
    )


def _aliases(letter: str, named: Mapping[str, Any]) -> list[str]:
    return [f"{letter}{i}" for i in range(len(named))]


def _number(column: str, terms: Terms) -> Any:
    return terms.number(column)


def collect(frame: Frame, *, large: bool = False) -> MemorySource:
    """Run a query, without needing pandas or PyArrow unless the engine itself does.

    A `large` answer from DuckDB comes through PyArrow if that is installed, as NumPy makes an object of each text.
    """
    native, names = frame.to_native(), frame.collect_schema()
    if frame.implementation.is_duckdb():
        plain = ", ".join(f"{for_numpy(name, dtype)} AS {name}" for name, dtype in names.items())
        if large and importlib.util.find_spec("pyarrow"):
            answer = native.project(plain).to_arrow_table()
            return MemorySource(answer.column_names, answer.column, len(answer))
        return MemorySource.of(native.project(plain).fetchnumpy())
    if frame.implementation.is_spark_like():
        rows = native.collect()
        return MemorySource.of({name: [row[i] for row in rows] for i, name in enumerate(names)})
    table = native.collect(engine="streaming") if frame.implementation.is_polars() else frame.collect().to_native()
    return MemorySource.of({name: table[name] for name in names})


def plain_digits(number: str) -> str:
    """DuckDB's SQL for a number as text, with every digit but the zeros that end a fraction."""
    return rf"regexp_replace({number}::VARCHAR, '(\.\d*[1-9])0+$|\.0+$', '\1')"


def for_numpy(column: str, dtype: DType) -> str:
    """DuckDB's SQL for a column in a type that NumPy holds exactly."""
    if isinstance(dtype, nw.Decimal) and dtype.precision > _FLOAT_DIGITS:
        return plain_digits(column)
    if dtype.is_numeric() or dtype in (nw.Boolean(), nw.Datetime("us")):
        return column
    return f"{column}::VARCHAR"


def _as_number(values: nw.Expr, dtype: DType) -> nw.Expr:
    if dtype == nw.Boolean:
        values = values.cast(nw.Int32)  # PostgreSQL casts a boolean to nothing else.
    number = values.cast(nw.Float64)
    return number.fill_nan(None) if dtype.is_float() else number


def _is_sqlite(frame: Frame) -> bool:
    return frame.implementation.is_ibis() and frame.to_native().get_backend().name == "sqlite"


def _with_sqlite_number(frame: Frame, column: str, name: str) -> Frame:
    """Add a column as a number. SQLite has no NaN, but lets any cell hold text, which a cast would read as 0."""
    ibis = importlib.import_module("ibis")
    table = frame.to_native()
    cell = table[column]
    number = ibis.cases(
        (cell.typeof().isin(["real", "integer", "null"]), cell.cast("float64")),
        (cell.cast("string").strip().lower().isin(NOT_GIVEN), ibis.null("float64")),
        else_=ibis.literal(sys.float_info.max) * 2,  # Infinity has no literal there.
    )
    added: Frame = nw.from_native(table.mutate(**{name: number}))
    return added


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
