"""The sampling design: how many people a cell of a table holds, and what their weights make of that."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from evenhand.stats.bounds import Bounds, Floats, Ints
from evenhand.stats.rates import rate_bounds


@dataclass(frozen=True, slots=True)
class Totals:
    """A table of any shape, with all that an interval needs to know of how its people were sampled.

    Code outside `stats` reads `people` and `weights`, rearranges the table with the methods here, and hands it to
    a function in `stats`. So a new kind of design changes this class and those functions, and nothing else.

    >>> table = Totals.of_people(np.array([0, 0, 1]), 2, np.array([1.0, 3.0, 2.0]))
    >>> table.people, table.weights, table.sum().effective_size.round(2)
    (array([2., 1.]), array([4., 2.]), np.float64(2.57))
    """

    people: Floats
    weights: Floats
    """The sum of the people's survey weights. Without a survey, it is `people`."""
    squares: Floats
    """The sum of their squared weights, which is the variance of `weights`."""
    weighted: bool

    @classmethod
    def counted(cls, people: Floats) -> "Totals":
        """Independent people who weigh the same."""
        return cls(people, people, people, weighted=False)

    @classmethod
    def of_people(cls, cell: Ints, size: int, weight: Floats | None = None, share: Floats | None = None) -> "Totals":
        """Add people up into `size` cells. With `share`, such as a chance of approval, each counts only that much."""

        def summed(amounts: Floats | None) -> Floats:
            return np.bincount(cell, amounts, size).astype(float)

        if weight is None:
            return cls.counted(summed(share))
        part = 1 if share is None else share
        return cls(summed(share), summed(weight * part), summed(weight**2 * part), weighted=True)

    @classmethod
    def joined(cls, join: Callable[[list[Floats]], Floats], tables: Sequence["Totals"]) -> "Totals":
        """Several tables as one, by a function such as `np.stack` or `np.concatenate`."""
        people = join([table.people for table in tables])
        if not any(table.weighted for table in tables):
            return cls.counted(people)
        weights = join([table.weights for table in tables])
        return cls(people, weights, join([table.squares for table in tables]), weighted=True)

    def map(self, regroup: Callable[[Floats], Floats]) -> "Totals":
        """Apply a function that only picks, moves or adds up cells."""
        if not self.weighted:
            return Totals.counted(regroup(self.people))
        return Totals(regroup(self.people), regroup(self.weights), regroup(self.squares), weighted=True)

    def __getitem__(self, index: Any) -> "Totals":
        return self.map(lambda cells: cells[index])

    def __add__(self, other: "Totals") -> "Totals":
        return Totals.joined(lambda both: both[0] + both[1], [self, other])

    def __sub__(self, part: "Totals") -> "Totals":
        """The people who are left once some of them are taken away."""
        return Totals.joined(lambda both: both[0] - both[1], [self, part])

    def sum(self, axis: int | tuple[int, ...] | None = None, *, keepdims: bool = False) -> "Totals":
        """Add cells up along some axes."""
        return self.map(lambda cells: np.sum(cells, axis, keepdims=keepdims))

    def reshape(self, *shape: int) -> "Totals":
        """The same cells in another shape."""
        return self.map(lambda cells: cells.reshape(shape))

    def transpose(self, *axes: int) -> "Totals":
        """The same cells with their axes in another order."""
        return self.map(lambda cells: cells.transpose(*axes))

    def where(self, keep: np.ndarray) -> "Totals":
        """The same shape, with nobody in the cells that are not kept."""
        return self.map(lambda cells: cells * keep)

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the table."""
        return self.people.shape

    @property
    def effective_size(self) -> Floats:
        """The number of equally weighted people who would tell as much as each cell's (Kish 1965)."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.weights**2 / self.squares


def share_of(hits: Totals, misses: Totals, tail: float | Floats) -> Bounds:
    """Bound the share of hits, so that each bound errs with chance `tail`. The last axis runs over groups."""
    squares = (hits.squares, misses.squares) if hits.weighted else None
    return rate_bounds(hits.weights, misses.weights, tail, squares)
