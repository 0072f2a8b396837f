"""The sampling design: how many people a cell of a table holds, and what their weights make of that."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np

from evenhand.stats.bounds import Bounds, Floats, Ints
from evenhand.stats.buckets import BUCKETS, Buckets, bucket_of
from evenhand.stats.clustering import Clustering
from evenhand.stats.influence import Influence
from evenhand.stats.rates import rate_bounds


class Totals(msgspec.Struct, frozen=True, gc=False):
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
    clusters: Buckets | None = None
    """`weights` again for each bucket of ids, if rows share ids. Then `people` and `squares` are of rows."""

    @classmethod
    def counted(cls, people: Floats) -> "Totals":
        """Independent people who weigh the same."""
        return cls(people, people, people, weighted=False)

    @classmethod
    def of_people(
        cls,
        cell: Ints,
        size: int,
        weight: Floats | None = None,
        share: Floats | None = None,
        cluster: Ints | None = None,
    ) -> "Totals":
        """Add people up into `size` cells. With `share`, such as a chance of approval, each counts only that much.

        Rows with the same whole number in `cluster` are of one person.
        """

        def summed(amounts: Floats | None) -> Floats:
            return np.bincount(cell, amounts, size).astype(float)

        part = 1 if share is None else share
        if weight is None:
            table = cls.counted(summed(share))
        else:
            table = cls(summed(share), summed(weight * part), summed(weight**2 * part), weighted=True)
        if cluster is None:
            return table
        amounts = (np.ones(len(cell)) if weight is None else weight) * part
        return table._with(Buckets.of(cell, size, bucket_of(cluster), amounts))

    def in_buckets(self, bucket: Ints, buckets: int = BUCKETS) -> "Totals":
        """A flat list of cells, each of whose rows have ids in one hash `bucket`, from 0 to `buckets - 1`."""
        size = len(bucket)
        return self._with(Buckets.of(np.arange(size), size, bucket, self.weights, buckets))

    def unclustered(self) -> "Totals":
        """The same table, as if each row were a different person. It is cheaper where only values are wanted."""
        return self._with(None)

    def _with(self, clusters: Buckets | None) -> "Totals":
        if clusters is self.clusters:
            return self
        return Totals(self.people, self.weights, self.squares, self.weighted, clusters)

    def buckets(self, count: int) -> Buckets:
        """The table's clusters. If it has none, its people are dealt into `count` buckets."""
        return self.clusters or Buckets.of_independent(self.weights, self.squares, count)

    @classmethod
    def joined(cls, join: Callable[[list[Floats]], Floats], tables: Sequence["Totals"]) -> "Totals":
        """Several tables as one, by a function such as `np.stack` or `np.concatenate`."""
        people = join([table.people for table in tables])
        if any(table.weighted for table in tables):
            weights = join([table.weights for table in tables])
            whole = cls(people, weights, join([table.squares for table in tables]), weighted=True)
        else:
            whole = cls.counted(people)
        known = next((table.clusters for table in tables if table.clusters), None)
        if known is None:
            return whole
        return whole._with(Buckets.joined(join, [table.buckets(known.count) for table in tables], whole.shape))

    def map(self, regroup: Callable[[Floats], Floats]) -> "Totals":
        """Apply a function that only picks, moves or adds up cells.

        With clusters it is called once for each bucket, so the methods below are faster on large tables.
        """
        table = self._mapped(regroup)
        if self.clusters is None:
            return table
        return table._with(Buckets.joined(lambda only: regroup(only[0]), [self.clusters], table.shape))

    def _mapped(self, regroup: Callable[[Floats], Floats], clusters: Buckets | None = None) -> "Totals":
        people = regroup(self.people)
        if not self.weighted:
            return Totals(people, people, people, False, clusters)
        return Totals(people, regroup(self.weights), regroup(self.squares), True, clusters)

    def _picked(self, pick: Callable[[Floats], Floats]) -> "Totals":
        return self._mapped(pick, self.clusters and self.clusters.picked(pick))

    def __getitem__(self, index: Any) -> "Totals":
        return self._picked(lambda cells: cells[index])

    def __add__(self, other: "Totals") -> "Totals":
        return Totals.joined(lambda both: both[0] + both[1], [self, other])

    def __sub__(self, part: "Totals") -> "Totals":
        """The people who are left once some of them are taken away."""
        return Totals.joined(lambda both: both[0] - both[1], [self, part])

    def gathered(self, place: Ints, size: int) -> "Totals":
        """Add each of a flat list of cells into its `place` among `size` cells."""
        clusters = self.clusters and self.clusters.gathered(place, (size,))
        return self._mapped(lambda cells: np.bincount(place, cells, size).astype(float), clusters)

    def sum(self, axis: int | tuple[int, ...] | None = None, *, keepdims: bool = False) -> "Totals":
        """Add cells up along some axes."""
        clusters = self.clusters and self.clusters.summed(axis, keepdims=keepdims)
        return self._mapped(lambda cells: cells.sum(axis, keepdims=keepdims), clusters)

    def reshape(self, *shape: int) -> "Totals":
        """The same cells in another shape."""
        return self._picked(lambda cells: cells.reshape(shape))

    def transpose(self, *axes: int) -> "Totals":
        """The same cells with their axes in another order."""
        return self._picked(lambda cells: cells.transpose(*axes))

    def where(self, keep: np.ndarray) -> "Totals":
        """The same shape, with nobody in the cells that are not kept."""
        return self._mapped(lambda cells: cells * keep, self.clusters and self.clusters.scaled(keep))

    def reweighted(self, factor: Floats) -> "Totals":
        """The same people, with the weight of each multiplied by their cell's factor."""
        clusters = self.clusters and self.clusters.scaled(factor)
        return Totals(self.people, self.weights * factor, self.squares * factor**2, True, clusters)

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
    known = hits.clusters or misses.clusters
    if known:
        return ClusteredShare.of(hits, misses, known.count).bounds(tail)
    squares = (hits.squares, misses.squares) if hits.weighted else None
    return rate_bounds(hits.weights, misses.weights, tail, squares)


@dataclass(frozen=True, slots=True)
class ClusteredShare:
    """Shares of hits among rows that share ids."""

    hits: Totals
    misses: Totals
    value: Floats
    clustering: Clustering
    moves: Floats
    """(..., buckets): each bucket's part of the error."""

    @classmethod
    def of(cls, hits: Totals, misses: Totals, buckets: int) -> "ClusteredShare":
        """Linearise the shares over so many buckets."""
        hits_by_bucket = hits.buckets(buckets).dense()
        sizes = hits_by_bucket + misses.buckets(buckets).dense()
        clustering = Clustering.of(sizes, hits.squares + misses.squares)
        with np.errstate(divide="ignore", invalid="ignore"):
            value = hits.weights / (hits.weights + misses.weights)
        return cls(hits, misses, value, clustering, clustering.moves(hits_by_bucket - value[..., None] * sizes))

    @property
    def influence(self) -> Influence:
        """The buckets' influence on the shares."""
        return Influence.of(self.moves, self.clustering.person_share)

    def effect(self, distance: Floats, tail: float | Floats) -> Floats:
        """The design effect, for a bound on the side where the end of the scale is at `distance`."""
        squares = self.hits.squares * (1 - self.value) ** 2 + self.misses.squares * self.value**2
        with np.errstate(divide="ignore", invalid="ignore"):
            row_variance = squares / self.clustering.total**2
        return self.clustering.design_effect(self.moves, row_variance, distance, tail)

    def bounds(self, tail: float | Floats) -> Bounds:
        """The bounds for independent rows, with the counts divided by the design effect (Korn and Graubard 1998)."""
        hits, misses = self.hits, self.misses

        def deflated(effect: Floats) -> Bounds:
            squares = (hits.squares / effect, misses.squares / effect) if hits.weighted else None
            return rate_bounds(hits.weights / effect, misses.weights / effect, tail, squares)

        low = deflated(self.effect(self.value, tail)).low
        high = deflated(self.effect(1 - self.value, tail)).high
        return Bounds(self.value, np.minimum(low, self.value), np.maximum(high, self.value), self.influence)
