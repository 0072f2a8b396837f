"""Several tables in the engine that holds the log, so that they can be joined there."""

import importlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import narwhals as nw
import numpy as np

from evenhand.data.files import FileSource, SqlSource
from evenhand.data.ids import WHOLE
from evenhand.data.layouts import sql_text
from evenhand.data.lazy import Frame, LazySource, collect
from evenhand.data.memory import MemorySource
from evenhand.data.source import Source
from evenhand.data.values import text_of
from evenhand.data.views import View
from evenhand.errors import InputError
from evenhand.stats.clusters import BUCKETS

_TYPES = {"O": "STRING", "f": "DOUBLE", "i": "BIGINT"}
_MOST_ROWS_STORED = 1_000_000


class Engine:
    """Files, frames in memory and read-only tables go to a private DuckDB. A lazy log stays where it is."""

    def __init__(self, log: Source, user: str) -> None:
        self._files: list[FileSource] = []
        self._native = None
        self._uploads = 0
        self._frames: dict[tuple[Source, str], Frame] = {}
        stored = underlying(log)
        if isinstance(log, LazySource) and not isinstance(stored, SqlSource) and not stored.read_only:
            self._native = log.select([user], [])
            return
        self._own = stored if isinstance(stored, FileSource) else SqlSource()
        # It spills past that limit.
        self._own.connection.execute("SET memory_limit = '640MB'; SET preserve_insertion_order = false")

    def frame(self, source: Source, raw: Mapping[str, str], numbers: Mapping[str, str]) -> Frame:
        """Some columns of a table. `raw` and `numbers` map new names to those kept as stored, and read as numbers."""
        if isinstance(underlying(source), SqlSource):  # A file may have been mended since its last frame.
            return self._new_frame(source, raw, numbers)
        key = source, repr((raw, numbers))  # Any other table may need copying, which is done once.
        if key not in self._frames:
            self._frames[key] = self._new_frame(source, raw, numbers)
        return self._frames[key]

    def _new_frame(self, source: Source, raw: Mapping[str, str], numbers: Mapping[str, str]) -> Frame:
        given = list(raw.values()), list(numbers.values())
        names = {f"r{i}": name for i, name in enumerate(raw)}
        names |= {f"n{i}": name for i, name in enumerate(numbers)}
        stored = underlying(source)
        if self._native is None and isinstance(stored, FileSource):
            stored.skip_blank_rows()
            if stored not in self._files:
                self._files.append(stored)
            if stored is self._own and isinstance(source, LazySource):
                return source.select(*given).rename(names)
            if stored is source:
                return nw.from_native(self._own.connection.sql(stored.sql(*given))).rename(names)
        if self._native is not None and isinstance(source, LazySource) and not isinstance(stored, SqlSource):
            frame = source.select(*given)
            if frame.implementation == self._native.implementation and not stored.read_only:
                return frame.rename(names)
        return self._copied(source, raw, numbers)

    def _copied(self, source: Source, raw: Mapping[str, str], numbers: Mapping[str, str]) -> Frame:
        """Columns of a table that is in another engine, by way of arrays."""
        arrays = {name: _plain(source, column) for name, column in raw.items()}
        if not numbers:
            return self.upload(arrays)
        _, amounts = source.fetch([], list(numbers.values()))
        arrays |= {name: amounts[column] for name, column in numbers.items()}
        return self.upload(arrays).with_columns(*(nw.col(name).fill_nan(None) for name in numbers))

    def kept(self, source: Source, purpose: str, query: Callable[[], Frame]) -> Frame:
        """A query on a source that many others read. The private DuckDB runs it once, and keeps its rows."""
        if self._native is not None:
            return query()

        def stored() -> Frame:
            self._uploads += 1
            name = f"kept{self._uploads}"
            query().to_native().create(name)
            rows: Frame = nw.from_native(self._own.connection.sql(f"FROM {name}"))
            return rows

        if (source, purpose) not in self._frames:
            self._frames[source, purpose] = self._own.run(stored) if self._own in self._files else stored()
        return self._frames[source, purpose]

    def lookup(self, key: str, name: str, pairs: Mapping[str, object], dtype: type) -> Frame:
        """A dict as a table of two columns: `key`, which is text, and `name`."""
        return self.upload({key: np.array(list(pairs), object), name: np.array(list(pairs.values()), dtype)})

    def upload(self, arrays: Mapping[str, np.ndarray]) -> Frame:
        """Arrays as a table in this engine."""
        native = self._in_own_duckdb(arrays) if self._native is None else _beside(self._native, arrays)
        frame: Frame = nw.from_native(native)
        return frame

    def _in_own_duckdb(self, arrays: Mapping[str, np.ndarray]) -> Any:
        connection = self._own.connection
        self._uploads += 1
        name = f"upload{self._uploads}"
        # Arrays of objects hold text. DuckDB 1.4 fails if it samples one that is all None.
        connection.execute("SET pandas_analyze_sample = 0")
        connection.register(name, dict(arrays))
        rows = len(next(iter(arrays.values())))
        if rows > _MOST_ROWS_STORED:
            return connection.sql(f"FROM {name}")
        # A table has statistics, which make joins to it quicker.
        connection.execute(f"CREATE TABLE {name}_table AS FROM {name}")
        return connection.sql(f"FROM {name}_table")

    def run(self, query: Callable[[], Frame]) -> MemorySource:
        """Build a query and collect it. A file that DuckDB rejects is mended or explained, as elsewhere."""
        query()  # so that every file is known

        def attempt(files: Sequence[FileSource]) -> MemorySource:
            if not files:
                return collect(query())
            try:
                return files[0].run(lambda: collect(query()))
            except InputError as error:
                if error.__cause__ is None or len(files) == 1:
                    raise
                return attempt(files[1:])

        return attempt(self._files)


def _beside(log: Frame, arrays: Mapping[str, np.ndarray]) -> Any:
    """Arrays as a native table in the engine of a lazy log."""
    engine = log.implementation
    lists = {name: values.tolist() for name, values in arrays.items()}
    types = {name: _TYPES[values.dtype.kind] for name, values in arrays.items()}
    if engine.is_polars():
        return importlib.import_module("polars").LazyFrame(lists)
    if engine.is_spark_like():
        schema = ", ".join(f"{name} {types[name]}" for name in lists)
        rows = list(zip(*lists.values(), strict=True))
        return log.to_native().sparkSession.createDataFrame(rows, schema)
    if engine.is_duckdb():
        # A relation does not give its connection away, but it can run a query on it.
        columns = []
        for name, values in lists.items():
            cells = ", ".join("NULL" if value is None else sql_text(value) for value in values)
            columns.append(f"unnest([{cells}]::{types[name]}[]) AS {name}")
        return log.to_native().query("evenhand_log", f"SELECT {', '.join(columns)}")
    return importlib.import_module("ibis").memtable(lists)


def spellings_of(value: object) -> set[str]:
    """The texts that a value may have in the engine: as it is stored, or tidied on the way from memory."""
    tidied = str(text_of(value))
    return {tidied, value} if isinstance(value, str) else {tidied}


def underlying(source: Source) -> Source:
    """The table as it is stored, before `missing`, `exclude` and `where`."""
    return source.below if isinstance(source, View) else source


def _plain(source: Source, column: str) -> np.ndarray:
    """A column as whole numbers if 64 signed bits hold them, and otherwise as text."""
    if isinstance(source, MemorySource) and source.dtype(column) == "number":
        values = np.asanyarray(source.column(column))
        if not np.ma.isMaskedArray(values) and values.dtype.kind in "iu" and np.can_cast(values.dtype, np.int64):
            return np.asarray(values, dtype=np.int64)
    factors, _ = source.fetch([column])
    codes, levels = factors[column]
    return np.array([text_of(level) for level in levels], dtype=object)[codes]


def fits_int64(dtype: Any) -> bool:
    """Whether every value of a type is a whole number that 64 signed bits hold."""
    return bool(dtype.is_integer()) and dtype not in (nw.UInt64, nw.Int128, nw.UInt128)


def matched(frames: Sequence[Frame], key: str) -> list[Frame]:
    """Make a key comparable across tables: whole numbers if it is in all of them, and otherwise its ids as text."""
    if all(fits_int64(frame.collect_schema()[key]) for frame in frames):
        return [frame.with_columns(nw.col(key).cast(nw.Int64)) for frame in frames]
    return [with_text_ids(frame, key) for frame in frames]


def with_text_ids(frame: Frame, key: str) -> Frame:
    """A column as `id_of` writes its values, made in the engine. No id is rounded."""
    dtype = frame.collect_schema()[key]
    column = nw.col(key)
    if dtype.is_integer():
        return frame.with_columns(column.cast(nw.String))
    if dtype.is_float():
        # Engines write a large float with an exponent, so whole ones pass through an integer.
        number = column.fill_nan(None)
        whole = nw.when((number == number.floor()) & (number.abs() < 2.0**63)).then(number)
        text = nw.coalesce(whole.cast(nw.Int64).cast(nw.String), number.cast(nw.String))
        return frame.with_columns(text.alias(key))
    frame = frame.with_columns(column.cast(nw.String).str.strip_chars())
    padded = column.str.contains(".", literal=True)
    if not dtype.is_decimal():  # A decimal's last zeros come from its type. In text, "1.10" is not "1.1".
        padded &= column.str.contains(WHOLE)
    plain = nw.when(padded).then(column.str.replace_all(r"\.?0+$", "")).otherwise(column)
    return frame.with_columns(plain.alias(key))


def bucketed(frame: Frame) -> Frame:
    """Add each user's bucket. Narwhals has no hash, so this uses each engine's own."""
    native = frame.to_native()
    engine = frame.implementation
    if engine.is_duckdb():
        # 24, 24.0 and "24" are one user, so they must share a bucket.
        whole = 'try_cast("user" AS BIGINT)'
        hashed = f'if({whole} = try_cast("user" AS DOUBLE), hash({whole}), hash(trim("user"::VARCHAR)))'
        native = native.project(f"*, ({hashed} % {BUCKETS})::INTEGER AS bucket")
    elif engine.is_polars():
        native = native.with_columns(bucket=importlib.import_module("polars").col("user").hash() % BUCKETS)
    elif engine.is_spark_like():
        native = native.selectExpr("*", f"pmod(xxhash64(`user`), {BUCKETS}) AS bucket")
    else:
        native = native.mutate(bucket=(native["user"].hash() % BUCKETS).abs())
    found: Frame = nw.from_native(native)
    return found
