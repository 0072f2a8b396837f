"""What a rule remembers of the scores that it was fitted on."""

import math
from typing import Self

import numpy as np

from evenhand.parts import Part
from evenhand.stats.bounds import Floats

_ROUNDING = 1e-6
"""A copy of the scores may have passed through single precision."""


class FittedScores(Part, frozen=True):
    """A summary of some scores, in their own units and without weights."""

    rows: int
    mean: float
    deviation: float
    lowest: float
    highest: float

    @classmethod
    def of(cls, scores: Floats) -> Self:
        """From each row's score."""
        return cls(len(scores), float(scores.mean()), float(scores.std()), float(scores.min()), float(scores.max()))

    def describes(self, scores: Floats) -> bool:
        """Whether some scores are these very ones, in any order. Those that are NaN do not count."""
        scores = scores[~np.isnan(scores)]
        if len(scores) != self.rows:
            return False
        other = self.of(scores)
        pairs = [(self.mean, other.mean), (self.deviation, other.deviation)]
        return all(math.isclose(*pair, rel_tol=_ROUNDING, abs_tol=_ROUNDING * self.deviation) for pair in pairs)
