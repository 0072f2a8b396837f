"""Counting columns that are already in memory: pandas, PyArrow, Polars and plain arrays."""

import collections
import contextlib
import itertools
import math
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from evenhand.data.cells import Cells, Factor, combine
from evenhand.data.id_codes import blank_rows, from_factor, from_integers, plain_integers
from evenhand.data.memory_days import days_in
from evenhand.data.nested import nested_error
from evenhand.data.source import (
    HAS_ID,
    MAX_CELLS,
    ById,
    Day,
    Formula,
    Fractions,
    IdCodes,
    Key,
    Source,
    Terms,
    too_many_cells,
)
from evenhand.data.tag_lists import memory_text
from evenhand.data.tag_option import Listed
from evenhand.data.values import EPOCH_TICKS, fold, number_of
from evenhand.data.zones import QUARTERS_A_DAY, merged_quarters
from evenhand.errors import InputError
from evenhand.stats.bounds import Floats, Ints

_BLOCK, _LARGEST_BLOCK = 1 << 17, 1 << 21
"""Rows counted at a time: enough to outnumber the cells that are merged afterwards, and few enough to bound memory."""
_COLLECTIONS = (list, dict, set, frozenset, np.ndarray)
"""Tuples are left out: they are how a caller names an intersection, whose order has a meaning."""
_THREADS = min(os.cpu_count() or 1, 4)


class MemorySource(Source):
    """Columns of equal length. Only those that a query names are ever converted."""

    def __init__(self, columns: Sequence[Any], column_at: Callable[[int], Any], rows: int) -> None:
        super().__init__([str(name) for name in columns])
        self._column_at = column_at
        self.rows = rows
        self._coded_text: dict[tuple[str, bool, range], Factor] = {}
        """Blocks of text that a query has coded, for the next one. Their codes are as narrow as they can be."""
        self._spellings_of: dict[tuple[str, tuple[Any, ...]], list[Any]] = {}

    @classmethod
    def of(cls, arrays: Mapping[Any, Any]) -> "MemorySource":
        """Wrap a dict of arrays, after checking that their rows belong together."""
        columns = list(arrays.values())
        return cls(list(arrays), columns.__getitem__, check_aligned(arrays))

    def column(self, name: str) -> Any:
        """A column as the user gave it."""
        return self._column_at(self.position(name))

    def in_own_spelling(self, name: str, levels: Sequence[Any]) -> list[Any]:
        """Some values of a column in the user's own spelling and type. A model is given them many times over."""
        key = (name, tuple(levels))
        if key not in self._spellings_of:
            written = {fold(level): level for level in self.fetch([name])[0][name].levels}
            self._spellings_of[key] = [None if level is None else written.get(fold(level), level) for level in levels]
        return self._spellings_of[key]

    def dtype(self, column: str) -> str:
        values = self.column(column)
        if isinstance(values, Factor) or _plain_numbers(values[:1000]) is None:
            return "other"
        name = str(getattr(values, "dtype", getattr(values, "type", ""))).lower()
        return "float32" if name.split("[")[0] in ("float32", "float") else "number"

    def fetch(
        self, factors: Sequence[str] = (), numbers: Sequence[str] = ()
    ) -> tuple[dict[str, Factor], dict[str, Floats]]:
        return (
            {name: self._plain(name, slice(None)) for name in factors},
            {name: self._numbers(name, slice(None)) for name in numbers},
        )

    def span(self, column: str) -> tuple[float, float]:
        values = self._numbers(column, slice(None))
        return float(np.fmin.reduce(values, initial=np.nan)), float(np.fmax.reduce(values, initial=np.nan))

    def aggregate(self, keys: Mapping[str, Key], sums: Mapping[str, Formula]) -> Cells:
        if self.rows <= _BLOCK:
            return self._count(slice(None), keys, sums)
        step = -(-self.rows // (_THREADS * -(-self.rows // (_THREADS * _LARGEST_BLOCK))))
        blocks = [slice(start, start + step) for start in range(0, self.rows, step)]
        parts: list[Cells] = []
        with ThreadPoolExecutor(_THREADS) as pool:
            for start in range(0, len(blocks), 32):
                parts += pool.map(lambda block: self._count(block, keys, sums), blocks[start : start + 32])
                parts = [Cells.concat(parts).rollup()]
                if len(parts[0]) > MAX_CELLS:
                    raise too_many_cells()
        return parts[0]

    def by_id(self, id: str, keys: Mapping[str, Key], sums: Mapping[str, Formula], *, placeholders: bool) -> ById:
        with ThreadPoolExecutor(1) as background:
            coding = background.submit(self._id_codes, id, placeholders)
            terms = self._terms(slice(None))
            factors = self._factors(slice(None), keys, terms)
            amounts = {name: _without_gaps(formula(terms)) for name, formula in sums.items()}
            cell, size = combine(factors.values(), self.rows)
        ids = coding.result()
        blank = blank_rows(ids)
        factors[HAS_ID] = Factor(np.zeros(self.rows, dtype=np.int8), [1])
        if blank is not None:
            factors[HAS_ID] = Factor(blank.astype(np.intp), [1, None])
            cell, size = combine(factors.values(), self.rows)
        totals = {"rows": np.bincount(cell, amounts.get("rows"), size).astype(float)}
        totals |= {name: np.bincount(cell, values, size) for name, values in amounts.items() if name != "rows"}
        cells = _occupied(factors, cell, totals)
        if len(cells) > MAX_CELLS:
            raise too_many_cells()
        if len(cells) < size:
            cell = (np.cumsum(totals["rows"] > 0) - 1)[cell]
        return ById(cells, cell, ids, amounts)

    def _id_codes(self, name: str, placeholders: bool) -> IdCodes:
        integers = plain_integers(self.column(name))
        if integers is not None:
            return from_integers(integers)
        return from_factor(self._plain(name, slice(None)), placeholders=placeholders)

    def _terms(self, block: slice) -> Terms:
        read: dict[str, Floats] = {}

        def number(name: str) -> Floats:
            if name not in read:
                read[name] = self._numbers(name, block)
            return read[name]

        return Terms(number, np.floor, when)

    def _factors(self, block: slice, keys: Mapping[str, Key], terms: Terms) -> dict[str, Factor]:
        def coded(key: Key) -> Factor:
            if isinstance(key, str):
                return self.coded(key, block)
            return _few_numbers(key(terms)) if isinstance(key, Fractions) else _whole(key(terms))

        return {name: coded(key) for name, key in keys.items()}

    def _count(self, block: slice, keys: Mapping[str, Key], sums: Mapping[str, Formula]) -> Cells:
        terms = self._terms(block)
        factors = self._factors(block, keys, terms)
        rows = len(range(self.rows)[block])
        index, size = combine(factors.values(), rows)
        totals = {"rows": np.bincount(index, minlength=size).astype(float)}
        for name, formula in sums.items():
            amounts = formula(terms)
            totals[name] = np.bincount(index, amounts, size)
            if np.isnan(totals[name]).any():
                totals[name] = np.bincount(index, np.nan_to_num(amounts), size)
        return _occupied(factors, index, totals)

    def coded(self, column: str, block: slice = slice(None)) -> Factor:
        """A column as a key: its own values, or its days."""
        if not isinstance(column, Day):
            return self._plain(column, block)
        if self.date_format in EPOCH_TICKS:
            ticks = self._numbers(column, block)
            if self.date_format == "excel":
                return _whole(np.floor(ticks))
            quarters = np.floor(ticks / (EPOCH_TICKS[self.date_format] // QUARTERS_A_DAY))
            return _whole(merged_quarters(quarters, self.time_zone, np.floor))
        return days_in(sliced(self.column(column), block), self.date_format, self.time_zone, factorize)

    def _plain(self, name: str, block: slice) -> Factor:
        everyone = range(self.rows)
        is_listed = isinstance(name, Listed)
        for rows, wanted in ((everyone[block], slice(None)), (everyone, block)):
            if known := self._coded_text.get((name, is_listed, rows)):
                return Factor(known.codes[wanted].astype(np.intp), known.levels)
        column = sliced(self.column(name), block)
        factor = self._factorized(name, column)
        if _is_uncoded_text(column):
            narrow = factor.codes.astype(np.min_scalar_type(len(factor.levels)))
            self._coded_text[name, is_listed, everyone[block]] = Factor(narrow, factor.levels)
        return factor

    @staticmethod
    def _factorized(name: str, column: Any) -> Factor:
        with contextlib.suppress(_NestedError):
            return factorize(column)
        if isinstance(name, Listed):
            with contextlib.suppress(_NestedError):
                return factorize(memory_text(column))
        raise nested_error(name)

    def _numbers(self, name: str, block: slice) -> Floats:
        column = sliced(self.column(name), block)
        plain = _plain_numbers(column)
        if plain is not None and not np.isinf(plain).any():
            return plain.astype(float, copy=False)
        factor = factorize(column)
        numbers = np.array([number_of(level) for level in factor.levels], dtype=float)[factor.codes]
        if np.isinf(numbers).any() and (notation := self.signs.find(name, lambda: self._distinct(name))):
            numbers = np.array([notation.number(level) for level in factor.levels], dtype=float)[factor.codes]
        if np.isinf(numbers).any():
            raise self.not_a_number(name, str(factor.levels[factor.codes[np.isinf(numbers).argmax()]]))
        return numbers

    def _distinct(self, name: str) -> Sequence[Any]:
        return _used(factorize(self.column(name))).levels


def when(condition: Any, then: Any, otherwise: Any) -> Any:
    """`np.where`. Between two whole numbers it uses arithmetic, which an unpredictable condition does not slow."""
    if type(then) is int and type(otherwise) is int:
        return otherwise + (then - otherwise) * np.asarray(condition, dtype=bool)
    return np.where(condition, then, otherwise)


def _occupied(factors: Mapping[str, Factor], index: Ints, totals: Mapping[str, Floats]) -> Cells:
    """The cells that have rows, given what `combine` made of `factors`, and the totals for each of its numbers."""
    size = len(totals["rows"])
    present = np.flatnonzero(totals["rows"])
    shape = [len(key.levels) for key in factors.values()]
    if shape and math.prod(shape) == size:  # The numbers were not compacted, so they spell out their codes.
        codes = list(np.unravel_index(present, shape))
    else:
        example = _examples(index, size)[present]
        codes = [key.codes[example] for key in factors.values()]
    return Cells(
        {name: _used(Factor(c, key.levels)) for c, (name, key) in zip(codes, factors.items(), strict=True)},
        {name: amounts[present] for name, amounts in totals.items()},
    )


def _without_gaps(amounts: Floats) -> Floats:
    return np.nan_to_num(amounts) if np.isnan(amounts.sum()) else amounts


def check_aligned(arrays: Mapping[Any, Any]) -> int:
    """The common length of some columns. pandas Series must also share their index."""
    for name, values in arrays.items():
        if isinstance(values, str) or not hasattr(values, "__len__") or getattr(values, "ndim", 1) != 1:
            raise InputError(f'"{name}" must be one column: a list, a Series or a one-dimensional array.')
    lengths = {name: len(v.codes if isinstance(v, Factor) else v) for name, v in arrays.items()}
    if len(set(lengths.values())) > 1:
        sizes = ", ".join(f'"{name}" has {length:,}' for name, length in lengths.items())
        raise InputError(f"Columns must have the same number of rows, but {sizes}.")
    indexed = [(name, values.index) for name, values in arrays.items() if hasattr(values, "iloc")]
    for name, index in indexed[1:]:
        if not index.equals(indexed[0][1]):
            raise InputError(
                f'"{indexed[0][0]}" and "{name}" are pandas objects with different indexes, so their rows may '
                "not belong together. Align them with .reindex(), or pass .to_numpy() to match by position."
            )
    return next(iter(lengths.values()), 0)


def factorize(column: Any) -> Factor:
    """Code a column by the quickest route that its own library offers. Levels may repeat or go unused."""
    if isinstance(column, Factor):
        return column
    library = type(column).__module__.partition(".")[0]
    if library == "pandas":
        values = getattr(column, "array", column)
        if hasattr(values, "categories"):
            return _with_missing(values.codes, _flat(values.categories.tolist()))
        if hasattr(column.dtype, "pyarrow_dtype") and column.dtype.pyarrow_dtype.num_fields:
            raise _NestedError
        if not isinstance(column.dtype, np.dtype) and getattr(column.dtype, "storage", "") != "python":
            codes, levels = values.factorize()
            return _with_missing(codes, levels.tolist())
        column = values  # NumPy takes several times as long to unwrap a Series.
    elif library == "pyarrow":
        if column.type.num_fields:
            raise _NestedError
        coded = column.dictionary_encode()
        coded = coded.combine_chunks() if hasattr(coded, "chunks") else coded
        codes = coded.indices.cast("int64").fill_null(-1).to_numpy()
        return _with_missing(codes, coded.dictionary.to_pylist())
    elif library == "polars" and column.dtype.is_numeric() and not column.dtype.is_decimal():
        if column.null_count():
            return factorize(np.ma.masked_array(column.fill_null(0).to_numpy(), column.is_null().to_numpy()))
    elif library == "polars":
        if column.dtype.is_nested():
            raise _NestedError
        if column.dtype.is_temporal() or column.dtype.is_decimal():
            found = column.drop_nulls().unique().sort()
            return _with_missing(column.rank("dense").cast(int).fill_null(0).to_numpy() - 1, found.to_list())
        text, polars = column.cast(str), sys.modules["polars"]
        levels = text.drop_nulls().unique()
        codes = text.cast(polars.Enum(levels)).to_physical().cast(polars.Int64).fill_null(-1).to_numpy()
        return _with_missing(codes, levels.to_list())
    elif isinstance(column, np.ma.MaskedArray):
        codes, levels = factorize(column.compressed())
        full = np.full(len(column), -1, dtype=np.intp)
        full[~np.ma.getmaskarray(column)] = codes
        return _with_missing(full, list(levels))
    elif isinstance(column, list | tuple):
        return _objects(np.fromiter(column, dtype=object, count=len(column)))
    array = np.asarray(column)
    if array.dtype.kind in "biuf" and len(array):
        with np.errstate(invalid="ignore"):
            whole = array if array.dtype.kind != "f" or not (array != np.floor(array))[array == array].any() else None
        if whole is not None and abs(float(np.fmax.reduce(whole))) + abs(float(np.fmin.reduce(whole))) < 1 << 12:
            factor = _whole(whole)
            return Factor(factor.codes, [bool(v) for v in factor.levels]) if array.dtype == bool else factor
    if array.dtype.kind in "OUST":
        return _objects(array)
    levels, codes = np.unique(array, return_inverse=True)
    return Factor(codes, list(levels))


def _objects(array: np.ndarray) -> Factor:
    pandas = sys.modules.get("pandas")
    if pandas and array.dtype == object:
        # Text columns mostly repeat a few objects, whose addresses hash far faster than their characters.
        addresses = np.frombuffer(array.tobytes(), dtype=np.intp)
        sample = np.sort(addresses[:2000])
        if 1 + np.count_nonzero(sample[1:] != sample[:-1]) < 1000:
            codes, found = pandas.factorize(addresses, size_hint=256)
            return Factor(codes, _flat(array[_examples(codes, len(found))].tolist()))
    position: dict[Any, int] = collections.defaultdict(itertools.count().__next__)  # A new value gets the next code.
    try:
        codes = np.fromiter(map(position.__getitem__, array.tolist()), np.intp, len(array))
    except TypeError as error:
        raise _NestedError from error
    return Factor(codes, _flat(list(position)) if array.dtype == object else list(position))


def _is_uncoded_text(column: Any) -> bool:
    """Whether NumPy or pandas holds it as objects or strings, which are slow to code."""
    dtype = getattr(column, "dtype", None)
    return getattr(dtype, "kind", None) == "O" and not hasattr(dtype, "categories")


def _few_numbers(values: Floats) -> Factor:
    """Code numbers that mostly repeat. Sorting the values alone is several times as fast as sorting their places."""
    levels = np.unique(values) + 0.0  # -0.0 becomes 0.0
    return Factor(np.searchsorted(levels, values), levels.tolist())


def _flat(levels: list[Any]) -> list[Any]:
    """The levels, unless one is a collection, whose text would depend on the order of its items.

    A column that was unpickled has a new NaN for each blank. No two of those are equal, so they become one object.
    """
    kinds = set(map(type, levels))
    if any(issubclass(kind, _COLLECTIONS) for kind in kinds):
        raise _NestedError
    if any(issubclass(kind, float) for kind in kinds):
        return [math.nan if isinstance(level, float) and math.isnan(level) else level for level in levels]
    return levels


class _NestedError(InputError):
    """A column holds lists or records. A source, which knows the column's name, says more."""

    def __init__(self) -> None:
        super().__init__("A column holds nested values, such as lists or records. Give one plain value a row.")


def _whole(values: np.ndarray) -> Factor:
    """Code whole numbers in a narrow range, where NaN is missing, by subtraction alone."""
    least = float(np.fmin.reduce(values)) if len(values) else np.nan
    if np.isnan(least):
        return Factor(np.zeros(len(values), dtype=np.intp), [None])
    first, last = int(least), int(np.fmax.reduce(values))
    if last - first > 1 << 16:
        found, codes = np.unique(values, return_inverse=True)
        return Factor(codes, [None if np.isnan(value) else int(value) for value in found.tolist()])
    levels: list[int | None] = list(range(first, last + 1))
    if values.dtype.kind == "f" and np.isnan(values.max()):
        values = np.where(np.isnan(values), last + 1, values)
        levels.append(None)
    codes = values.astype(np.intp, copy=False)
    return Factor(codes - first if first else codes, levels)


def _with_missing(codes: np.ndarray, levels: list[Any]) -> Factor:
    """Turn the code -1 into a last level, None."""
    if len(codes) and codes.min() < 0:
        return Factor(np.where(codes < 0, len(levels), codes.astype(np.intp)), [*levels, None])
    return Factor(codes, levels)


def _examples(codes: Ints, size: int) -> Ints:
    example = np.zeros(size, dtype=np.intp)
    example[codes] = np.arange(len(codes))
    return example


def _used(key: Factor) -> Factor:
    used = np.bincount(key.codes, minlength=len(key.levels)) > 0
    return Factor((np.cumsum(used) - 1)[key.codes], [key.levels[i] for i in np.flatnonzero(used).tolist()])


def sliced(column: Any, block: slice) -> Any:
    """A block of a column, in its own library."""
    if block == slice(None):
        return column
    if isinstance(column, Factor):
        return Factor(column.codes[block], column.levels)
    return getattr(column, "iloc", column)[block]


def _plain_numbers(column: Any) -> np.ndarray | None:
    """The column as a numeric array, if it is held as one."""
    if isinstance(column, Factor):
        return None
    if isinstance(column, np.ma.MaskedArray):
        return np.ma.filled(column.astype(float), np.nan) if column.dtype.kind in "biuf" else None
    if hasattr(column, "iloc") and column.dtype.kind in "biuf" and not isinstance(column.dtype, np.dtype):
        return np.asarray(column.to_numpy(dtype=float, na_value=np.nan))
    array = np.asarray(column)
    return array if array.dtype.kind in "biuf" else None
