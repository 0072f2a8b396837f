"""Rows that share an id, kept as sums over hash buckets of the id.

All of one person's rows fall in one bucket, so buckets are independent even though rows are not. Ids must be spread
over the buckets at random, as a hash does: the unevenness of the buckets is what tells how many rows a person has.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from evenhand.stats.bounds import Floats, Ints

BUCKETS = 256

Shape = tuple[int, ...]


def bucket_of(cluster: Ints) -> Ints:
    """Hash whole-number codes into `BUCKETS`, by the mixing steps of SplitMix64."""
    mixed = (cluster.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.asarray((mixed >> np.uint64(32)) % np.uint64(BUCKETS), dtype=np.intp)


def _sparse(*content: Any, shape: Shape | None = None) -> Any:
    from scipy.sparse import csr_array  # Only data with ids pays for the import.

    return csr_array(*content, shape=shape)


@dataclass(frozen=True, slots=True)
class Buckets:
    """The weight that each bucket puts in each cell of a table."""

    matrix: Any
    """Sparse, (cells, buckets), with the table's cells in flat order."""
    shape: Shape
    """The shape of the table."""

    @classmethod
    def of(cls, cell: Ints, size: int, bucket: Ints, weight: Floats, buckets: int = BUCKETS) -> "Buckets":
        """Add up weights that each belong to one cell and one bucket."""
        return cls(_sparse((weight, (cell, bucket)), shape=(size, buckets)), (size,))

    @classmethod
    def of_independent(cls, weights: Floats, squares: Floats, buckets: int) -> "Buckets":
        """Deal out people who have no id, so that their table can be joined to one that has buckets."""
        effective = np.divide(weights**2, squares, out=np.zeros(np.shape(weights)), where=squares > 0)
        people = np.ceil(effective.ravel()).astype(np.int64)
        # Seeded by the content, so that different tables are dealt differently and each is dealt the same every time.
        dealt = np.random.default_rng(people[:1000]).multinomial(people, np.full(buckets, 1 / buckets))
        unit = np.ravel(weights) / people.clip(1)
        return cls(_sparse(dealt * unit[:, None]), np.shape(weights))

    @classmethod
    def joined(cls, join: Callable[[list[Floats]], Floats], tables: Sequence["Buckets"], shape: Shape) -> "Buckets":
        """Apply a linear function of several tables, whose result has `shape`, to each bucket."""
        from scipy.sparse import vstack

        matrix = vstack([table.matrix for table in tables], format="csr")
        ends = np.cumsum([table.matrix.shape[0] for table in tables]).tolist()
        pieces = list(zip([0, *ends], ends, [table.shape for table in tables], strict=False))

        def join_flat(cells: Floats) -> Floats:
            return join([cells[start:end].reshape(piece) for start, end, piece in pieces])

        cells, buckets = matrix.shape
        if 0 < cells < buckets:  # It takes fewer calls to see where each cell goes.
            return cls(_each_column(join_flat, _sparse(np.eye(cells))) @ matrix, shape)
        return cls(_each_column(join_flat, matrix), shape)

    @property
    def count(self) -> int:
        """The number of buckets."""
        return int(self.matrix.shape[1])

    def dense(self) -> Floats:
        """The weights as an array of the table's shape, with one more axis for the buckets."""
        return np.asarray(self.matrix.toarray(), dtype=float).reshape(*self.shape, self.count)

    def picked(self, pick: Callable[[Any], Any]) -> "Buckets":
        """Apply a function that picks or moves cells, and adds none."""
        source = pick(np.arange(math.prod(self.shape)).reshape(self.shape))
        return Buckets(self.matrix[np.ravel(source)], np.shape(source))

    def gathered(self, place: Ints, shape: Shape) -> "Buckets":
        """Add each cell into its flat `place` in a table of `shape`."""
        entries = self.matrix.tocoo()
        cell = np.broadcast_to(place, self.shape).ravel()[entries.row]
        return Buckets(_sparse((entries.data, (cell, entries.col)), shape=(math.prod(shape), self.count)), shape)

    def scaled(self, factor: Any) -> "Buckets":
        """Multiply each cell by a factor. The table is broadcast against the factors."""
        shape = np.broadcast_shapes(self.shape, np.shape(factor))
        matrix = self.matrix if shape == self.shape else self.picked(lambda cells: np.broadcast_to(cells, shape)).matrix
        factors = np.repeat(np.broadcast_to(factor, shape).ravel(), np.diff(matrix.indptr))
        return Buckets(_sparse((matrix.data * factors, matrix.indices, matrix.indptr), shape=matrix.shape), shape)

    def summed(self, axis: int | Shape | None, *, keepdims: bool = False) -> "Buckets":
        """Add cells up along some axes."""
        summed_axes = np.arange(len(self.shape)) if axis is None else np.atleast_1d(axis) % len(self.shape)
        kept = tuple(1 if i in summed_axes else length for i, length in enumerate(self.shape))
        dropped = tuple(length for i, length in enumerate(self.shape) if i not in summed_axes)
        return self.gathered(np.arange(math.prod(kept)).reshape(kept), kept if keepdims else dropped)

    def total(self, amount: Any, axis: int | Shape | None) -> Floats:
        """(..., buckets): the sum along some axes of each weight times its cell's `amount`, skipping NaN."""
        return self.scaled(np.nan_to_num(amount, posinf=0, neginf=0)).summed(axis).dense()


def _each_column(function: Callable[[Floats], Floats], matrix: Any) -> Any:
    """Apply a function to each column of a sparse matrix, with only one column dense at a time."""
    columns = matrix.tocsc()
    cells = []
    amounts = []
    for start, end in zip(columns.indptr[:-1], columns.indptr[1:], strict=True):
        column = np.zeros(matrix.shape[0])
        column[columns.indices[start:end]] = columns.data[start:end]
        result = np.ravel(function(column))
        cells.append(np.flatnonzero(result))
        amounts.append(result[cells[-1]])
    starts = np.cumsum([0, *map(len, cells)])
    by_column = _sparse((np.concatenate(amounts), np.concatenate(cells), starts), shape=(len(cells), len(result)))
    return by_column.T.tocsr()
