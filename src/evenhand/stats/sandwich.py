"""Sandwich intervals for a contrast between two groups, made to hold when either has few people or few events.

A contrast's error is a sum over people of a lever times a residual. Its variance is the sum of the squares of each
id's total, with residuals inflated for their leverage (HC3). Three things are added, all of which fade with size:
a group's part is drawn up towards the model's own variance when it rests on few terms, the quantile is Student's,
and each end is stretched for skew.
"""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv, logit, stdtrit

from evenhand.stats.bounds import Bools, Floats, Ints, z_score
from evenhand.stats.model_matrix import ModelMatrix, indicators
from evenhand.stats.regression import Fit

_MODEL_TERMS = 10
"""The model's own variance counts as this many terms of the sandwich."""
_UNSEEN_ROWS = 2
"""With ids, rows may cancel exactly. This many typical rows are added, for the people in whom they would not."""
_CONTINUITY = 0.25
"""The beta quantiles of a rate lie halfway between those of Jeffreys (0.5) and of Clopper and Pearson (0)."""
_MOST_LEVERAGE = 0.9
_MOST_DENSE_CELLS = 20_000_000


@dataclass(frozen=True)
class Sample:
    """The rows of a regression. Arrays have the shape (rows,)."""

    outcome: Floats
    is_binary: bool
    group: Ints
    groups: int
    count: Floats
    """The people whom each row stands for."""
    weight: Floats
    """Their total weight, scaled so that a person's is 1 on average."""
    clusters: Ints | None

    def where(self, keep: Bools) -> "Sample":
        """Some of the rows."""
        if keep.all():
            return self
        clusters = None if self.clusters is None else np.unique(self.clusters[keep], return_inverse=True)[1]
        count, weight = self.count[keep], self.weight[keep]
        weight = weight * (count.sum() / (weight.sum() or 1))
        return Sample(self.outcome[keep], self.is_binary, self.group[keep], self.groups, count, weight, clusters)

    def by_group(self, amounts: Floats) -> Floats:
        """(groups,): sums."""
        return np.bincount(self.group, amounts, self.groups).astype(float, copy=False)

    @functools.cached_property
    def group_weights(self) -> Floats:
        return self.by_group(self.weight)

    @functools.cached_property
    def means(self) -> Floats:
        """(groups,): the mean outcome, or 0 for a group with no rows."""
        return self.by_group(self.weight * self.outcome) / np.maximum(self.group_weights, 1e-300)

    @functools.cached_property
    def people(self) -> Floats:
        """(groups,): the different ids, or without ids the people."""
        if self.clusters is None:
            return self.by_group(self.count)
        pairs = np.unique(self.clusters * self.groups + self.group)
        return np.bincount(pairs % self.groups, minlength=self.groups).astype(float)

    def own_total(self, amounts: Floats) -> Floats:
        """For each row, its person's amount in its group: over the id's rows, or one of the people whom it counts."""
        if self.clusters is None:
            return amounts / self.count
        cell = np.unique(self.clusters * self.groups + self.group, return_inverse=True)[1]
        return np.asarray(np.bincount(cell, amounts)[cell], dtype=float)

    def share_of_group(self, amounts: Floats) -> Floats:
        """`own_total` as a share of the group's."""
        return self.own_total(amounts) / np.maximum(self.by_group(amounts), 1e-300)[self.group]


@dataclass(frozen=True)
class Spread:
    """The sampling error of one contrast."""

    variance: float
    parts: tuple[float, float]
    """What the rows of the group, and those of the reference, would give alone."""
    freedom: float
    skew: float
    """That of the estimate, if the outcome is an amount."""

    def _reach(self, tail: float) -> float:
        return float(-stdtrit(self.freedom, tail)) * math.sqrt(self.variance)

    def around_amount(self, tail: float) -> tuple[float, float]:
        """How far an interval reaches below and above. The end in the long tail gets its Cornish-Fisher term."""
        extra = self.skew * (2 * float(z_score(tail)) ** 2 + 1) / 6 * math.sqrt(self.variance)
        return self._reach(tail) + max(-extra, 0), self._reach(tail) + max(extra, 0)

    def around_rates(self, rates: tuple[float, float], tail: float) -> tuple[float, float]:
        """The same for a difference of two rates."""
        sizes = [_size(rate, part) for rate, part in zip(rates, self.parts, strict=True)]
        return self._stretched(rates, sizes, tail, float)

    def around_log_odds(self, rates: tuple[float, float], tail: float) -> tuple[float, float]:
        """The same for a log odds ratio, between groups whose rates are strictly between 0 and 1."""
        sizes = [1 / (part * rate * (1 - rate)) for rate, part in zip(rates, self.parts, strict=True)]
        return self._stretched(rates, sizes, tail, logit)

    def _stretched(
        self, rates: tuple[float, float], sizes: list[float], tail: float, scale: Callable[[float], float]
    ) -> tuple[float, float]:
        """Give the interval the shape of each rate's beta interval, joined by squaring and adding."""
        down, up = [], []
        for rate, size in zip(rates, sizes, strict=True):
            hits, misses = rate * size, (1 - rate) * size
            low = betaincinv(hits + _CONTINUITY, misses + 1 - _CONTINUITY, tail)
            high = betaincinv(hits + 1 - _CONTINUITY, misses + _CONTINUITY, 1 - tail)
            down.append(max(scale(rate) - scale(low), 0))
            up.append(max(scale(high) - scale(rate), 0))
        factor = self._reach(tail) / (float(z_score(tail)) * math.sqrt(sum(self.parts)))
        return factor * math.hypot(down[0], up[1]), factor * math.hypot(up[0], down[1])


def _size(rate: float, variance: float) -> float:
    """The independent people whose rate would have this variance. A rate of 0 or 1 counts as half a person off."""
    return rate * (1 - rate) / variance if 0 < rate < 1 else math.sqrt(0.5 / variance)


@dataclass(frozen=True)
class Residuals:
    """What a fit leaves over, from which any contrast gets its `Spread`. Arrays have the shape (rows,)."""

    sample: Sample
    inflated: Floats
    expected_square: Floats | float
    """The variance of a residual, if the model is right."""
    skew: float
    leverage: float
    """Its mean, weighted by information."""

    @classmethod
    def of_means(cls, sample: Sample) -> "Residuals":
        """Around each group's own mean."""
        people = np.maximum(sample.people, 1)
        rates = np.clip(sample.means, 0.5 / (people + 1), 1 - 0.5 / (people + 1))
        residual = sample.outcome - sample.means[sample.group]
        return cls._of(sample, residual, (rates * (1 - rates))[sample.group], sample.share_of_group(sample.weight))

    @classmethod
    def of_fit(cls, sample: Sample, matrix: ModelMatrix, fit: Fit) -> "Residuals":
        """Around a regression that has a term for the group."""
        return cls._of(sample, sample.outcome - fit.mean, fit.slope, _leverages(sample, matrix, fit))

    @classmethod
    def _of(cls, sample: Sample, residual: Floats, binomial: Floats, leverage: Floats) -> "Residuals":
        leverage = leverage.clip(0, _MOST_LEVERAGE)
        inflated = residual / (1 - leverage)
        if sample.is_binary:
            return cls(sample, inflated, binomial, 0.0, float(np.average(leverage, weights=sample.weight * binomial)))
        square = float(np.average(residual * inflated, weights=sample.weight))
        cube = float(np.average(residual * residual * inflated, weights=sample.weight))
        return cls(sample, inflated, square, cube / square**1.5 if square > 0 else 0.0, 0.0)

    def spread(self, lever: Floats, pair: tuple[int, int], direct: Floats | float = 0.0) -> Spread:
        """For a contrast of the `pair` of groups, whose error sums `weight * (lever * residual + direct)`."""
        sample = self.sample
        reach = sample.weight * lever
        errors = reach * self.inflated + sample.weight * direct
        squares = errors * errors / sample.count
        expected = reach * reach * self.expected_square / sample.count
        seen = sample.by_group(squares)
        if not seen.sum() + expected.sum() > 0:
            return Spread(0.0, (0.0, 0.0), 1.0, 0.0)

        effect, unseen = 1.0, 0.0
        if sample.clusters is None:
            fourth_powers = float((expected * expected / sample.count).sum())
        else:
            effect = float((np.bincount(sample.clusters, errors) ** 2).sum() / seen.sum()) if seen.sum() else 1.0
            fourth_powers = float((np.bincount(sample.clusters, expected) ** 2).sum())
            if sample.is_binary:
                unseen = _UNSEEN_ROWS * float((expected * expected / sample.count).sum() / expected.sum())

        growth = max(effect, 1.0)
        terms = seen**2 / np.maximum(sample.by_group(squares * squares / sample.count), 1e-300) / growth
        drawn = (terms * seen + _MODEL_TERMS * sample.by_group(expected)) / (terms + _MODEL_TERMS)
        parts = np.maximum(np.maximum(seen, drawn)[list(pair)], 1e-9 * expected.sum())
        variance = effect * float(seen.sum() - seen[list(pair)].sum() + parts.sum()) + unseen

        freedom = max(float(expected.sum()) ** 2 / fourth_powers - 1, 1.0)
        if sample.is_binary and sample.clusters is None:
            freedom *= 4  # A rate fixes most of its own variance, and the beta quantiles allow for that part.
        skew = self.skew * self._lopsidedness(reach) if self.skew else 0.0
        return Spread(variance, (growth * float(parts[0]), growth * float(parts[1])), freedom, skew)

    def _lopsidedness(self, reach: Floats) -> float:
        """The skew of a weighted sum of residuals, for each unit of their own."""
        count = self.sample.count
        if self.sample.clusters is not None:
            reach = np.bincount(self.sample.clusters, reach).astype(float)
            count = np.ones(len(reach))
        squares = reach * reach / count
        return float((squares * reach / count).sum() / max(squares.sum() ** 1.5, 1e-300))


def _leverages(sample: Sample, matrix: ModelMatrix, fit: Fit) -> Floats:
    """How much of each row's fitted value is its own person's doing.

    In a large table that is the person's share of the group, plus an even share of the other columns.
    """
    information = sample.weight * fit.slope
    if matrix.rows * matrix.width > _MOST_DENSE_CELLS:
        others = max(int(np.count_nonzero(fit.inverse.diagonal())) - sample.groups, 0)
        others_share = others * sample.own_total(information) / information.sum()
        return np.asarray(sample.share_of_group(information) + others_share)
    own = matrix.quadratic(fit.inverse) * information
    if sample.clusters is None:
        return own / sample.count
    summing = indicators(sample.clusters, int(sample.clusters.max()) + 1)
    totals = summing @ (matrix.dense() * information[:, None])
    shared = ((totals @ fit.inverse) * totals).sum(axis=1) / np.maximum(summing @ information, 1e-300)
    return np.asarray(np.maximum(np.maximum(own, shared[sample.clusters]), sample.share_of_group(information)))
