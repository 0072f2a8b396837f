"""A gap between two groups, and parts of it that were measured on a sample but add up to the gap of all rows."""

import functools
from dataclasses import dataclass

import numpy as np

from evenhand.assess.causes.people import People
from evenhand.data.cells import Factor
from evenhand.metrics.gaps import estimate
from evenhand.parts import Estimate
from evenhand.stats.bounds import Bools, Floats, Ints, normal_bounds

_MOST_GROUPS = 10
_FEWEST_IN_GROUP = 10


@dataclass(frozen=True)
class Contrast:
    """The mean of one group's rows less that of another's."""

    in_first: Bools
    in_second: Bools

    @functools.cached_property
    def weights(self) -> Floats:
        """Their product with a column is its gap."""
        return np.asarray(self.in_first / self.in_first.sum() - self.in_second / self.in_second.sum())

    def influence(self, values: Floats) -> Floats:
        """What each row adds to the error of the gap in `values`."""
        group_means = np.where(self.in_first, values[self.in_first].mean(), values[self.in_second].mean())
        return np.asarray(self.weights * (values - group_means))


@dataclass(frozen=True)
class SampledParts:
    """Parts that add up to the gap in a sample."""

    values: Floats
    """(parts,)"""
    influence: Floats
    """(draws, parts): what each draw adds to each part's error."""
    rows: tuple[Ints, ...]
    """The row behind each draw, or two such arrays if a draw is a pair of rows."""

    @property
    def rows_used(self) -> int:
        """How many different rows the sample holds."""
        return len(np.unique(np.concatenate(self.rows)))


@dataclass(frozen=True)
class Gap:
    """The gap in an outcome between two groups, on all their rows."""

    value: float
    influence: Floats
    """One for every row of the data."""
    rows: int
    people: People
    alpha: float

    @classmethod
    def of(cls, outcome: Floats, key: Factor, pair: tuple[int, int], people: People, alpha: float) -> "Gap":
        """The first level's mean less the second's."""
        contrast = Contrast(key.codes == pair[0], key.codes == pair[1])
        rows = int(np.count_nonzero(contrast.weights))
        return cls(float(contrast.weights @ outcome), contrast.influence(outcome), rows, people, alpha)

    def whole(self) -> Estimate:
        """The gap with its interval."""
        return self._bounded(self.value, self._variance(self.influence))

    def split(self, sample: SampledParts) -> list[Estimate]:
        """Parts that add up to this gap, by the regression estimator of two-phase sampling.

        What the sample's gap misses is shared out by the slope of each part's error on the error of their sum. The
        slopes add up to 1, and that of a part which is 0 for everyone is 0.
        """
        total = sample.influence.sum(axis=1)
        slopes = _slopes(sample, total)
        values = sample.values + slopes * (self.value - sample.values.sum())
        parts = []
        for value, slope, own in zip(values, slopes, sample.influence.T, strict=True):
            residual = own - slope * total
            by_row = slope * self.influence
            for rows in sample.rows:
                by_row += np.bincount(rows, residual, len(by_row))
            variance = self._variance(by_row)
            if len(sample.rows) == 2:
                # A pair's own noise was counted for both of its people.
                noise = float(residual @ residual)
                variance = max(variance - noise, noise)
            parts.append(self._bounded(value, variance))
        return parts

    def _variance(self, influence: Floats) -> float:
        return self.people.variance(np.arange(len(influence)), influence)

    def _bounded(self, value: float, variance: float) -> Estimate:
        return estimate(normal_bounds(np.asarray(value), np.sqrt(variance), self.alpha / 2))


def _slopes(sample: SampledParts, total: Floats) -> Floats:
    squares = total @ total
    if squares > 1e-12 * (sample.influence**2).sum():
        return np.asarray(total @ sample.influence / squares)
    # The outcome is the same throughout each sampled group, so there is no slope to fit.
    sizes = np.abs(sample.values)
    return np.asarray(sizes / (sizes.sum() or 1))


def pairs_to_compare(key: Factor, reference: int | None, outcome: Floats, people: People) -> list[tuple[int, int]]:
    """The two levels with the best-evidenced gap, or `reference` with each of the largest others."""
    sizes = people.count_by(np.arange(len(outcome)), key)
    sizes[[level is None for level in key.levels]] = 0
    if reference is None:
        return [_surest_extremes(key, outcome, sizes > 1)] if (sizes > 1).sum() > 1 else []
    if sizes[reference] < 2:
        return []
    largest = np.argsort(-sizes, kind="stable")[:_MOST_GROUPS].tolist()
    return [(reference, other) for other in largest if other != reference and sizes[other] >= _FEWEST_IN_GROUP]


def _surest_extremes(key: Factor, outcome: Floats, eligible: Bools) -> tuple[int, int]:
    """The groups whose means are highest and lowest, after two standard errors of doubt."""
    groups = len(key.levels)
    sizes = np.bincount(key.codes, minlength=groups).clip(1e-9)
    means = np.bincount(key.codes, outcome, groups) / sizes
    doubt = np.where(eligible, 2 * outcome.std() / np.sqrt(sizes), np.inf)
    highest = int((means - doubt).argmax())
    ceilings = means + doubt
    ceilings[highest] = np.inf
    return highest, int(ceilings.argmin())
