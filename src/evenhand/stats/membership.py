"""Rates of groups that are known only as probabilities, by two estimators.

Let q be a person's chances of being in each group, and w their weight. Both estimators give each person a *loading*
on each group that is linear in q, and take a group's rate as a ratio of two sums of loadings:

- **Weighted.** The loading is the chance itself. That is right if outcomes depend only on what the chances were made
  from, such as an address.
- **Regression.** The loadings are `inverse(sum(w q q')) q`, so their sums are the coefficients of a regression on q.
  That is right if outcomes depend on the true group, and not otherwise on those inputs.

Where both matter, neither need be right. So a verdict rests on `envelope`, which both must be inside.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from evenhand.stats.bounds import Bounds, Floats, Ints, z_score
from evenhand.stats.buckets import BUCKETS, bucket_of
from evenhand.stats.clustering import Clustering
from evenhand.stats.influence import Influence
from evenhand.stats.rates import rate_bounds

_LEAST_VARIATION = 1e-9
"""The least eigenvalue of the chances' scaled products at which they still tell the groups apart."""


class Estimator(StrEnum):
    """A way to get a group's rate from chances of membership."""

    WEIGHTED = "weighted"
    REGRESSION = "regression"


@dataclass(frozen=True)
class Subsample:
    """Outcomes that are known for a random part of each stratum. Both are (strata, kinds) masks of 0 and 1."""

    everyone: Floats
    observed: Floats


@dataclass(frozen=True)
class Memberships:
    """Additive sums of people's chances, for each kind of person, such as declined and approved.

    >>> chances = np.array([[0.8, 0.2], [0.8, 0.2], [0.2, 0.8], [0.2, 0.8]])
    >>> table = Memberships.of_rows(chances, np.array([0, 1, 0, 1]), 2, count=np.array([440, 560, 560, 440]))
    >>> approved, everyone = np.array([0.0, 1.0]), np.ones(2)
    >>> [table.rate(estimator, approved, everyone, 0.025).value.round(3) for estimator in Estimator]
    [array([0.536, 0.464]), array([0.6, 0.4])]
    """

    sums: Floats
    """(buckets, kinds, groups): the sums of `w q`. There is one bucket unless rows share ids."""
    products: Floats
    """(buckets, kinds, groups, groups): the sums of `w q q'`."""
    squares: Floats
    """(kinds, groups, groups): the sums of `w² q q'`."""

    @classmethod
    def of_rows(
        cls,
        chances: Floats,
        kind: Ints,
        kinds: int,
        *,
        count: Floats | None = None,
        weight: Floats | None = None,
        cluster: Ints | None = None,
    ) -> "Memberships":
        """Add up (rows, groups) chances, which sum to 1 in each row. Rows with the same `cluster` are one person's."""
        rows, groups = chances.shape
        weight = np.ones(rows) if weight is None else weight
        amount = weight if count is None else weight * count
        buckets = 1 if cluster is None else BUCKETS
        bucket = np.zeros(rows, dtype=np.intp) if cluster is None else bucket_of(cluster)
        cell = bucket * kinds + kind
        sums = np.empty((buckets * kinds, groups))
        products = np.empty((buckets * kinds, groups, groups))
        squares = np.empty((kinds, groups, groups))
        for i in range(groups):
            weighted = amount * chances[:, i]
            sums[:, i] = np.bincount(cell, weighted, buckets * kinds)
            for j in range(i + 1):
                product = weighted * chances[:, j]
                products[:, i, j] = products[:, j, i] = np.bincount(cell, product, buckets * kinds)
                squares[:, i, j] = squares[:, j, i] = np.bincount(kind, product * weight, kinds)
        return cls(sums.reshape(buckets, kinds, groups), products.reshape(buckets, kinds, groups, groups), squares)

    @property
    def sizes(self) -> Floats:
        """(groups,): the expected weight of each group."""
        return np.asarray(self.sums.sum((0, 1)))

    @property
    def separable(self) -> bool:
        """Whether the chances vary enough between people for a regression to tell the groups apart."""
        gram = self.products.sum((0, 1))
        scale = np.sqrt(np.diag(gram))
        if len(gram) < 2 or not scale.all():
            return False
        return bool(np.linalg.eigvalsh(gram / np.outer(scale, scale))[0] > _LEAST_VARIATION)

    def loadings(self, estimator: Estimator) -> Floats:
        """(groups, groups): with this as A, `chances @ A.T` is each person's loading on each group.

        A group's mean of anything is its mean weighted by those loadings. They are NaN if the groups are not separable.
        """
        gram = self.products.sum((0, 1))
        if estimator is Estimator.WEIGHTED:
            return np.eye(len(gram))
        return np.asarray(np.linalg.inv(gram), dtype=float) if self.separable else np.full(gram.shape, np.nan)

    def of_groups(self, groups: Ints) -> "Memberships":
        """The same people, less the columns of groups that nobody has any chance of being in."""
        pairs = (..., groups[:, None], groups)
        return Memberships(self.sums[..., groups], self.products[pairs], self.squares[pairs])

    def rate(
        self,
        estimator: Estimator,
        of: Floats,
        among: Floats,
        tail: float,
        subsample: Subsample | None = None,
        *,
        clipped: bool = True,
    ) -> Bounds:
        """(groups,): the share of the kinds `among` who are of the kinds `of`, which are (kinds,) masks of 0 and 1.

        Each bound errs with chance `tail`. The bounds know how the groups covary, so their differences and ratios,
        and the functions of `evenhand.stats.gaps`, allow for it. A regression is kept from 0 to 1 if `clipped`, which
        suits one estimate, but would bias a sum of many.
        """
        with np.errstate(divide="ignore", invalid="ignore"):
            return _Rate(self, estimator, of, among, subsample).bounds(tail, clipped)


def envelope(estimates: Sequence[Bounds]) -> Bounds:
    """Bounds that hold each estimator's, with the first one's values. They are undefined where any is.

    A limit is outside these bounds only if every estimator gives it the same verdict.
    """
    low = np.minimum.reduce([one.low for one in estimates])
    high = np.maximum.reduce([one.high for one in estimates])
    defined = np.logical_and.reduce([~np.isnan(one.value) for one in estimates])
    return Bounds(estimates[0].value, low, high).where(defined)


class _Rate:
    """One rate of every group by one estimator, linearised. Arrays are (groups,) or (groups, kinds)."""

    def __init__(
        self, table: Memberships, estimator: Estimator, of: Floats, among: Floats, subsample: Subsample | None
    ) -> None:
        self.table = table
        self.is_regression = estimator is Estimator.REGRESSION
        self.of = of
        self.among = among
        self.subsample = subsample
        self.loadings = table.loadings(estimator)
        self.amounts = self.loadings @ table.sums.sum(0).T
        self.squared_loadings = np.einsum("ga,kab,gb->gk", self.loadings, table.squares, self.loadings).clip(0)
        self.expansion = self._expansion()
        self.denominator = (self.amounts * self.expansion) @ among
        hits = (self.amounts * self.expansion) @ of
        self.value = np.where(self.denominator > 0, hits / self.denominator, np.nan)

    def _expansion(self) -> Floats:
        """How many people each observed one stands for. NaN where a stratum that the rate needs was not observed."""
        expansion = np.ones(self.amounts.shape)
        if self.subsample is None:
            return expansion
        peopled = self.table.sums.sum((0, 2))
        for everyone, observed in zip(self.subsample.everyone, self.subsample.observed, strict=True):
            if peopled @ (everyone - observed) > 0 and observed @ self.among > 0:
                seen = self.amounts @ observed
                factor = np.where(seen > 0, self.amounts @ everyone / seen, np.nan)
                expansion[:, observed > 0] = factor[:, None]
        return expansion

    def _slopes(self, scores: Floats) -> Floats:
        """How far a unit of loading of each kind moves the expanded sum of `scores`, over the denominator."""
        slopes = scores * self.expansion
        if self.subsample is not None:
            for everyone, observed in zip(self.subsample.everyone, self.subsample.observed, strict=True):
                mean = np.nan_to_num((self.amounts * scores) @ observed / (self.amounts @ observed), posinf=0, neginf=0)
                slopes = slopes + mean[:, None] * (everyone - observed * self.expansion)
        return np.asarray(slopes / self.denominator[:, None])

    def _row_moves(self, slopes: Floats) -> Floats:
        """(groups, kinds * groups): a square root of the covariance, if rows are independent.

        A regression's sandwich would need fourth powers of the chances. A constant for each group takes the place of
        its fitted values here, which adds their small spread to the variance, and is exact for certain membership.
        """
        if self.is_regression:
            leverage = np.einsum("ga,kab,gb->gk", self.loadings, self.table.products.sum(0), self.loadings)
            centre = (leverage * slopes).sum(1) / leverage.sum(1)
            slopes = slopes - centre[:, None]
        spreads, axes = np.linalg.eigh(self.table.squares)
        roots = axes * np.sqrt(spreads.clip(0))[:, None, :]
        moves: Floats = np.einsum("gk,ga,kab->gkb", slopes, self.loadings, roots)
        return moves.reshape(len(slopes), -1)

    def _bucket_moves(self, slopes: Floats) -> Floats:
        """(groups, buckets): each bucket's part of the error."""
        table = self.table
        moves: Floats = np.einsum("gk,ga,bka->gb", slopes, self.loadings, table.sums)
        if self.is_regression:
            coefficients = slopes @ table.sums.sum(0) @ self.loadings
            moves -= np.einsum("ga,bac,gc->gb", self.loadings, table.products.sum(1), coefficients)
        return moves

    def bounds(self, tail: float, clipped: bool) -> Bounds:
        """The rates with their bounds, and how they covary."""
        value = self.value.clip(0, 1)
        slopes = self._slopes(self.of - value[:, None] * self.among)
        moves = self._row_moves(slopes)
        variance = (moves**2).sum(1)
        effect = np.ones_like(variance)
        unseen = np.zeros_like(variance)
        if len(self.table.sums) > 1:
            chance_squares = np.einsum("kgg->gk", self.table.squares)
            clustering = Clustering.of(np.einsum("bkg,k->gb", self.table.sums, self.among), chance_squares @ self.among)
            moves = clustering.unshrunk(self._bucket_moves(slopes))
            effect = clustering.design_effect(moves, variance, np.maximum(value, 1 - value), tail)
            unseen = clustering.person_share
        people = self._effective_people() / effect
        if self.is_regression:
            reach = self._regression_reach(variance, effect, people, tail)
            low, high = (value - reach).clip(0), (value + reach).clip(max=1)
            if not clipped:
                value, low, high = self.value, self.value - reach, self.value + reach
        else:
            size = np.fmin(np.where(variance > 0, value * (1 - value) / (variance * effect), np.inf), people)
            counted = rate_bounds(value * size, (1 - value) * size, tail)
            low, high = np.minimum(counted.low, value), np.maximum(counted.high, value)
        bounds = Bounds(value, low, high).where(~np.isnan(value))
        return Bounds(bounds.value, bounds.low, bounds.high, Influence.of(moves, unseen))

    def _effective_people(self) -> Floats:
        """Kish's effective size of each group's denominator, with people weighted by their chances."""
        weights = self.table.sums.sum(0).T * self.expansion
        squares = np.einsum("kgg->gk", self.table.squares) * self.expansion**2
        return np.asarray((weights @ self.among) ** 2 / (squares @ self.among))

    def _regression_reach(self, variance: Floats, effect: Floats, people: Floats, tail: float) -> Floats:
        """The distance to either bound. Loadings have both signs, so the skew may lie on either side.

        Few hits understate the variance, so it is raised to that at Wilson's bound on the side of one half. A noisy
        denominator widens the bounds as in Fieller's interval, and one that could be zero leaves none.
        """
        z = z_score(tail)
        squares = self.squared_loadings * self.expansion**2
        share = ((squares @ self.of) / (squares @ self.among)).clip(0, 1)
        counted = rate_bounds(share * people, (1 - share) * people, tail)
        nearest_half = np.clip(0.5, counted.low, counted.high)
        understated = nearest_half * (1 - nearest_half) - share * (1 - share)
        variance = variance + understated * (squares @ self.among) / self.denominator**2
        denominator_moves = self._row_moves(self._slopes(np.broadcast_to(self.among, self.amounts.shape)))
        firmness = 1 - z**2 * effect * (denominator_moves**2).sum(1)
        return np.asarray(np.where(firmness > 0, z * np.sqrt(variance * effect / firmness), np.inf))
