"""Values with bounds, and the bounds of their sums, differences and ratios (MOVER)."""

import functools
import itertools
from collections.abc import Callable, Sequence
from statistics import NormalDist
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from evenhand.stats.influence import Influence

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Bools = NDArray[np.bool_]

LARGE_TABLE = 100_000
"""Past this many cells a table is worked through a row at a time, which keeps temporary arrays small and in cache."""


class Bounds(msgspec.Struct, frozen=True, gc=False):
    """Arrays of values with their lower and upper bounds. NaN marks an undefined value.

    Arithmetic takes two estimates as independent, unless both know their `influence`.
    """

    value: Floats
    low: Floats
    high: Floats
    influence: Influence | None = None
    """How the buckets of ids move the values, if rows share ids."""

    def __getitem__(self, index: Any) -> "Bounds":
        influence = self.influence and self.influence[index]
        return Bounds(self.value[index], self.low[index], self.high[index], influence)

    def __neg__(self) -> "Bounds":
        return Bounds(-self.value, -self.high, -self.low, self.influence and self.influence.times(-1))

    def __add__(self, other: "Bounds") -> "Bounds":
        """The sum: distances to the bounds add as standard errors do."""
        value = self.value + other.value
        below = _reach(self.value - self.low, other.value - other.low, self, other, 1)
        above = _reach(self.high - self.value, other.high - other.value, self, other, 1)
        return Bounds(value, value - below, value + above, _combined([self, other], [1, 1]))

    def __sub__(self, other: "Bounds") -> "Bounds":
        low = difference_floor(self, other)
        high = -difference_floor(other, self)
        return Bounds(self.value - other.value, low, high, _combined([self, other], [1, -1]))

    def __truediv__(self, other: "Bounds") -> "Bounds":
        """The ratio of estimates that cannot be negative."""
        with np.errstate(divide="ignore", invalid="ignore"):
            value = np.where(other.value > 0, self.value / other.value, np.nan)
            influence = _combined([self, other], [np.divide(1, other.value), -value / other.value])
            return Bounds(value, ratio_floor(self, other), 1 / ratio_floor(other, self), influence)

    def map(self, increasing: Any) -> "Bounds":
        """Carry the bounds through a function that is increasing, or that rearranges the values."""
        influence = self.influence and self.influence.through(increasing, self.value)
        return Bounds(increasing(self.value), increasing(self.low), increasing(self.high), influence)

    def where(self, keep: Bools) -> "Bounds":
        """The same shape, with the values that are not kept undefined."""
        value, low, high = (np.where(keep, end, np.nan) for end in (self.value, self.low, self.high))
        return Bounds(value, low, high, self.influence and self.influence.times(keep))

    def with_ends(self, low: Floats, high: Floats) -> "Bounds":
        """The same estimates, with other bounds."""
        return Bounds(self.value, low, high, self.influence)

    def stacked(self) -> Floats:
        """One array whose last axis is (value, low, high)."""
        return np.stack([self.value, self.low, self.high], axis=-1)


def _covariance(correlation: Floats, first: Floats, second: Floats) -> Floats:
    """The cross term of two distances to bounds. An endless distance needs none, as its square is endless."""
    with np.errstate(invalid="ignore"):
        product = correlation * first * second
    return np.where(np.isfinite(product), product, 0)


def _influences(estimates: Sequence[Bounds]) -> list[Influence]:
    """Every estimate's influence, or nothing if none has one. One that has none covaries with nothing."""
    known = [one.influence for one in estimates if one.influence]
    if not known:
        return []

    def independent(one: Bounds) -> Influence:
        unmoved = np.zeros((*np.shape(one.value), known[0].shared.shape[-1]))
        return Influence.of(unmoved, (one.high - one.low) / 4)

    return [one.influence or independent(one) for one in estimates]


def _combined(estimates: Sequence[Bounds], slopes: Sequence[Any]) -> Influence | None:
    """The influence on a function with these slopes in the estimates."""
    influences = _influences(estimates)
    if not influences:
        return None
    terms = [influence.times(slope) for influence, slope in zip(influences, slopes, strict=True)]
    return sum(terms[1:], terms[0])


def difference_floor(top: Bounds, bottom: Bounds) -> Floats:
    """The lower bound of `top - bottom`, without the cost of its influence."""
    floor: Floats = top.value - bottom.value - _reach(top.value - top.low, bottom.high - bottom.value, top, bottom, -1)
    return floor


def _reach(first: Floats, second: Floats, of_first: Bounds, of_second: Bounds, sign: int) -> Floats:
    """The distance to a bound of a sum (`sign` is 1) or a difference (-1), from that of each of its two terms."""
    square = first**2 + second**2
    if of_first.influence and of_second.influence:
        correlation = of_first.influence.correlation(of_second.influence)
        square = np.maximum(square + 2 * sign * _covariance(correlation, first, second), 0)
    reach: Floats = np.sqrt(square)
    return reach


def ratio_floor(top: Bounds, bottom: Bounds) -> Floats:
    """The smallest r at which the lower bound of `top - r * bottom` reaches zero."""
    product = top.value * bottom.value
    if top.influence and bottom.influence:
        correlation = top.influence.correlation(bottom.influence)
        product = product - _covariance(correlation, top.value - top.low, bottom.high - bottom.value)
    near = top.low * (2 * top.value - top.low)
    far = bottom.high * (2 * bottom.value - bottom.high)
    # This root of the quadratic stays finite when either rate is zero.
    divisor = product + np.sqrt(np.maximum(product**2 - near * far, 0))
    floor: Floats = np.where(near > 0, near / np.maximum(divisor, 1e-300), 0)
    return floor


def z_score(tail: float | Floats) -> Floats:
    """The normal quantile that leaves `tail` above it, without the cost of importing SciPy."""
    tails = np.asarray(tail, dtype=float)
    scores: Floats = np.array(list(map(_z_score, tails.ravel().tolist()))).reshape(tails.shape)
    return scores[()]  # A single one becomes a scalar, whose arithmetic is far quicker.


@functools.lru_cache(maxsize=1024)
def _z_score(tail: float) -> float:
    return -NormalDist().inv_cdf(tail)


def normal_bounds(value: Floats, error: Floats, tail: float | Floats, influence: Influence | None = None) -> Bounds:
    """Symmetric bounds from a standard error."""
    reach = z_score(tail) * error
    return Bounds(value, value - reach, value + reach, influence)


def stack(rows: Sequence[Bounds]) -> Bounds:
    """Join bounds of one shape along a new first axis."""
    return _joined(np.stack, rows)


def concatenate(blocks: Sequence[Bounds]) -> Bounds:
    """Join bounds along their first axis."""
    return _joined(np.concatenate, blocks)


def _joined(join: Callable[[list[Floats]], Floats], parts: Sequence[Bounds]) -> Bounds:
    influences = _influences(parts)
    return Bounds(
        join([part.value for part in parts]),
        join([part.low for part in parts]),
        join([part.high for part in parts]),
        Influence.joined(join, influences) if influences else None,
    )


def propagate(function: Callable[..., Any], *inputs: Bounds) -> Bounds:
    """Bound a smooth function of estimates, by moving each to its bounds in turn (MOVER)."""
    centre = [one.value for one in inputs]

    def varying(i: int) -> Callable[[Floats], Floats]:
        return lambda moved: np.asarray(function(*centre[:i], moved, *centre[i + 1 :]), dtype=float)

    with np.errstate(divide="ignore", invalid="ignore"):
        value = np.asarray(function(*centre), dtype=float)
        moves = np.array([[varying(i)(end) - value for end in (one.low, one.high)] for i, one in enumerate(inputs)])
    terms = [influence.through(varying(i), centre[i]) for i, influence in enumerate(_influences(inputs))]
    below, above = (_together(np.maximum(side * moves, 0).max(1), terms) for side in (-1, 1))
    return Bounds(value, value - below, value + above, sum(terms[1:], terms[0]) if terms else None)


def _together(distances: Floats, terms: Sequence[Influence]) -> Floats:
    """The distance to a bound of a sum, from those of its terms, which are along the first axis."""
    square = (distances**2).sum(0)
    for i, j in itertools.combinations(range(len(terms)), 2):
        square = square + 2 * _covariance(terms[i].correlation(terms[j]), distances[i], distances[j])
    return np.asarray(np.sqrt(np.maximum(square, 0)))
