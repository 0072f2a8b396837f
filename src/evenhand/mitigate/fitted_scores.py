"""What a rule remembers of the scores that it was fitted on."""

import math
from typing import NamedTuple, Self

import numpy as np

from evenhand.errors import InputError
from evenhand.parts import Part
from evenhand.stats.bounds import Floats

_ROUNDING = 1e-6
"""A copy of the scores may have passed through single precision."""
_MARGIN = 0.1
"""The share of the fitted range by which a score may pass it and still be usual."""
_FEWEST_TO_REFUSE = 10
_MOST_UNUSUAL = 0.25
"""Beyond this share of unusual scores, they are not what the rule was fitted for."""


class NewScores(NamedTuple):
    """The scores that a rule is to decide on. The `unusual` ones lie outside `FittedScores.usual_range`."""

    rows: int
    unusual: int
    lowest: float
    highest: float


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

    @property
    def usual_range(self) -> tuple[float, float]:
        margin = _MARGIN * (self.highest - self.lowest)
        return self.lowest - margin, self.highest + margin

    def check(self, column: str, new: NewScores) -> list[str]:
        """Refuse scores on another scale, or of other people. A few unusual ones get a note."""
        ranges = (
            f'"{column}" runs from {new.lowest:.4g} to {new.highest:.4g}, and the rule was fitted on {self.lowest:.4g} '
            f"to {self.highest:.4g}."
        )
        are_many = new.unusual >= _FEWEST_TO_REFUSE and new.unusual > _MOST_UNUSUAL * new.rows
        # Probabilities lie inside the range of percentages, so none of them is unusual.
        have_shrunk = new.rows >= _FEWEST_TO_REFUSE and 0 <= new.lowest < new.highest < 1 and self.mean > 5
        if are_many or have_shrunk:
            raise InputError(
                f"{ranges} Its thresholds mean nothing for such scores. Put them on the scale of the fit, or fit the "
                "rule again on scores like these, with any denied applicants."
            )
        return [f"{ranges} Far outside that: {new.unusual:,} of {new.rows:,}. Check the scale."] if new.unusual else []

    def describes(self, scores: Floats) -> bool:
        """Whether some scores are these very ones, in any order. Those that are NaN do not count."""
        scores = scores[~np.isnan(scores)]
        if len(scores) != self.rows:
            return False
        other = self.of(scores)
        pairs = [(self.mean, other.mean), (self.deviation, other.deviation)]
        return all(math.isclose(*pair, rel_tol=_ROUNDING, abs_tol=_ROUNDING * self.deviation) for pair in pairs)
