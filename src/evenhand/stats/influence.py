"""How each bucket of ids moves an estimate, from which follows how two estimates covary."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.float64]
_STEP = 1e-4
"""The share of a move over which a function is taken to be straight."""


def _finite(values: Any) -> _Floats:
    return np.asarray(np.where(np.isfinite(values), values, 0.0))


@dataclass(frozen=True, slots=True)
class Influence:
    """The errors of an array of estimates, split by where they come from."""

    shared: _Floats
    """(..., buckets): each bucket's part of the error. The sum of products over buckets is a covariance."""
    own: _Floats
    """(...): the standard error of a part that covaries with nothing. It stands for people who were not seen, and
    keeps two estimates that happen to agree in every bucket from being taken as one."""

    @classmethod
    def of(cls, shared: _Floats, own: _Floats) -> "Influence":
        """An influence in which undefined estimates have none."""
        return cls(_finite(shared), _finite(np.broadcast_to(own, shared.shape[:-1])))

    @classmethod
    def joined(cls, join: Callable[[list[_Floats]], _Floats], parts: Sequence["Influence"]) -> "Influence":
        """Several as one, by a function that joins arrays along their first axis."""
        return cls(join([part.shared for part in parts]), join([part.own for part in parts]))

    def __getitem__(self, index: Any) -> "Influence":
        axes = index if isinstance(index, tuple) else (index,)
        return Influence(self.shared[(*axes, slice(None))], self.own[index])

    def __add__(self, other: "Influence") -> "Influence":
        return Influence(self.shared + other.shared, np.hypot(self.own, other.own))

    def times(self, slope: Any) -> "Influence":
        """The influence on a multiple of the estimates."""
        slope = _finite(slope)
        return Influence(self.shared * slope[..., None], self.own * np.abs(slope))

    def through(self, function: Callable[[_Floats], _Floats], value: _Floats) -> "Influence":
        """The influence on a function of the estimates, which may also rearrange them."""
        with np.errstate(all="ignore"):
            centre = function(value)

            def moved(move: _Floats) -> _Floats:
                return _finite((function(value + _STEP * move) - centre) / _STEP)

            if self.shared.ndim == 1:  # One estimate can only rise or fall, so two slopes serve every bucket.
                largest = np.abs(self.shared).max(initial=0)
                share = _finite(self.shared / largest)
                shared = moved(largest)[..., None] * share.clip(0) + moved(-largest)[..., None] * (-share).clip(0)
            else:
                shared = np.stack([moved(move) for move in np.moveaxis(self.shared, -1, 0)], axis=-1)
            return Influence(shared, np.abs(moved(self.own)))

    @property
    def error(self) -> _Floats:
        """The standard errors."""
        return np.asarray(np.sqrt(np.einsum("...b,...b->...", self.shared, self.shared) + self.own**2))

    def correlation(self, other: "Influence") -> _Floats:
        """The correlation of each estimate with its counterpart. The two arrays are broadcast."""
        covariance = np.einsum("...b,...b->...", self.shared, other.shared)
        with np.errstate(divide="ignore", invalid="ignore"):
            return _finite(covariance / (self.error * other.error))
