"""Values with bounds, and the bounds of their sums, differences and ratios (MOVER)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Bools = NDArray[np.bool_]


@dataclass(frozen=True, slots=True)
class Bounds:
    """Arrays of values with their lower and upper bounds. NaN marks an undefined value."""

    value: Floats
    low: Floats
    high: Floats

    def __getitem__(self, index: Any) -> "Bounds":
        return Bounds(self.value[index], self.low[index], self.high[index])

    def __neg__(self) -> "Bounds":
        return Bounds(-self.value, -self.high, -self.low)

    def __add__(self, other: "Bounds") -> "Bounds":
        """The sum of independent estimates: distances to the bounds add as squares."""
        value = self.value + other.value
        below = (self.value - self.low) ** 2 + (other.value - other.low) ** 2
        above = (self.high - self.value) ** 2 + (other.high - other.value) ** 2
        return Bounds(value, value - np.sqrt(below), value + np.sqrt(above))

    def __sub__(self, other: "Bounds") -> "Bounds":
        return self + -other

    def __truediv__(self, other: "Bounds") -> "Bounds":
        """The ratio of independent estimates that cannot be negative."""
        with np.errstate(divide="ignore", invalid="ignore"):
            value = np.where(other.value > 0, self.value / other.value, np.nan)
            return Bounds(value, ratio_floor(self, other), 1 / ratio_floor(other, self))

    def map(self, increasing: Any) -> "Bounds":
        """Carry the bounds through an increasing function."""
        return Bounds(increasing(self.value), increasing(self.low), increasing(self.high))

    def stacked(self) -> Floats:
        """One array whose last axis is (value, low, high)."""
        return np.stack([self.value, self.low, self.high], axis=-1)


def ratio_floor(top: Bounds, bottom: Bounds) -> Floats:
    """The smallest r at which the lower bound of `top - r * bottom` reaches zero."""
    product = top.value * bottom.value
    near = top.low * (2 * top.value - top.low)
    far = bottom.high * (2 * bottom.value - bottom.high)
    # This root of the quadratic stays finite when either rate is zero.
    divisor = product + np.sqrt(np.maximum(product**2 - near * far, 0))
    floor: Floats = np.where(near > 0, near / np.maximum(divisor, 1e-300), 0)
    return floor


def z_score(tail: float | Floats) -> Floats:
    """The normal quantile that leaves `tail` above it, without the cost of importing SciPy."""
    tails = np.asarray(tail, dtype=float)
    quantile = NormalDist().inv_cdf
    return np.reshape([-quantile(one) for one in tails.ravel().tolist()], tails.shape)


def normal_bounds(value: Floats, error: Floats, tail: float | Floats) -> Bounds:
    """Symmetric bounds from a standard error."""
    reach = z_score(tail) * error
    return Bounds(value, value - reach, value + reach)


def stack(rows: Sequence[Bounds]) -> Bounds:
    """Join bounds of one shape along a new first axis."""
    return Bounds(*(np.stack([getattr(row, end) for row in rows]) for end in ("value", "low", "high")))


def propagate(function: Callable[..., Any], *inputs: Bounds) -> Bounds:
    """Bound a smooth function of independent estimates, by moving each to its bounds in turn (MOVER)."""
    centre = [one.value for one in inputs]
    with np.errstate(divide="ignore", invalid="ignore"):
        value = np.asarray(function(*centre), dtype=float)
        moves = np.array(
            [
                [function(*centre[:i], end, *centre[i + 1 :]) - value for end in (one.low, one.high)]
                for i, one in enumerate(inputs)
            ]
        )
    below, above = (np.sqrt((np.maximum(side * moves, 0).max(1) ** 2).sum(0)) for side in (-1, 1))
    return Bounds(value, value - below, value + above)
