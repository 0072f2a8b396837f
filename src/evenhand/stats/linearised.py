"""The design effect of any smooth statistic of a table whose rows share ids, and tests that allow for it."""

from dataclasses import dataclass

import numpy as np

from evenhand.stats.bounds import Floats
from evenhand.stats.clustering import Clustering
from evenhand.stats.design import Totals
from evenhand.stats.influence import Influence

Axes = int | tuple[int, ...] | None


def clustering_of(table: Totals, axis: Axes, leverage: float | Floats = 1.0) -> Clustering:
    """How the rows along some axes of a clustered table are spread over people, if each counts by its `leverage`."""
    assert table.clusters is not None
    return Clustering.of(table.clusters.total(leverage, axis), np.asarray(np.nansum(table.squares * leverage**2, axis)))


@dataclass(frozen=True, slots=True)
class Linearised:
    """The errors of an array of statistics, each taken as a sum over the rows of a clustered table."""

    clustering: Clustering
    moves: Floats
    """(..., buckets): each bucket's part of the error."""
    row_variance: Floats
    """The variance if the rows were independent."""

    @classmethod
    def of(cls, table: Totals, slope: Floats, axis: Axes, leverage: float | Floats = 1.0) -> "Linearised":
        """`slope` is how far a unit of weight in each cell moves the statistic, which pools the cells along `axis`."""
        assert table.clusters is not None
        clustering = clustering_of(table, axis, leverage)
        moves = clustering.unshrunk(table.clusters.total(slope, axis))
        with np.errstate(invalid="ignore"):
            return cls(clustering, moves, np.asarray(np.nansum(table.squares * slope**2, axis)))

    @property
    def _deviation(self) -> Floats:
        """The standard deviation of one row."""
        return np.asarray(np.sqrt(self.row_variance * self.clustering.worst_effect / self.clustering.person_share))

    def effect(self, tail: float | Floats, least: float = 1) -> Floats:
        """What to multiply the variance for independent rows by. Only a contrast of pairs can have less than 1."""
        return self.clustering.design_effect(self.moves, self.row_variance, self._deviation, tail, least)

    @property
    def influence(self) -> Influence:
        """The buckets' influence on the statistics."""
        return Influence.of(self.moves, self.clustering.person_share * self._deviation)


def adjusted_chi_square(statistic: Floats, moves: Floats) -> tuple[Floats, Floats]:
    """A sum of squared terms, rescaled to be chi-square under clustering, and its degrees of freedom.

    `moves` is (..., terms, buckets), and gives the terms' covariance C. The sum has mean `trace(C)` and variance
    `2 trace(C C)`, which a scaled chi-square is made to match (Satterthwaite's approximation).
    """
    terms, buckets = moves.shape[-2:]
    turned = np.swapaxes(moves, -1, -2)
    products = moves @ turned if terms <= buckets else turned @ moves  # Both have the same traces.
    mean = (moves**2).sum((-2, -1))
    half_variance = (products**2).sum((-2, -1))
    with np.errstate(divide="ignore", invalid="ignore"):
        return statistic * mean / half_variance, mean**2 / half_variance
