"""What a rule remembers of the scores that it was fitted on."""

import math
from typing import NamedTuple, Self

import numpy as np

from evenhand.data.sentinels import USUAL_RANGE, is_written_like_a_code
from evenhand.parts import Part
from evenhand.stats.bounds import Floats

_ROUNDING = 1e-6
"""A copy of the scores may have passed through single precision."""
_MARGIN = 0.1
"""The share of the fitted range by which a score may pass it and still be usual."""
_FEWEST_TO_REFUSE = 10
_MOST_UNUSUAL = 0.25
"""Beyond this share of unusual scores, they are not what the rule was fitted for."""
_FEWEST_FOR_SHAPE = 100
"""In fewer rows, the mean and the deviation are not judged."""
_FAR_SHIFT = 0.75
"""A mean that has moved by this many of the fit's deviations gets a note, and is held against the mirror image."""
_LIKE_MIRROR = 0.2
"""Reversed scores miss the mirrored mean, and the deviation, by at most this many of the fit's deviations."""
_LEAST_SPREAD = 0.02
"""Scores with under this share of the fit's deviation are a constant, or have been divided by 100."""
_FAR_CODE = 0.5
"""A code that is also a common score, as 0 and 99 are, lies this share of the fitted range outside it."""
_NO_PROBABILITY = 0.5
"""A score this far outside 0 to 1 is no probability, even from a linear model."""
_OTHER_SCALE = 3
"""A score that passes the fitted range by this many times its width is on another scale."""


class NewScores(NamedTuple):
    """The scores that a rule is to decide on. The `unusual` ones lie outside `usual_range`."""

    rows: int
    unusual: int
    lowest: float
    highest: float
    mean: float
    deviation: float

    @classmethod
    def of(cls, scores: Floats, fitted: "FittedScores | None") -> Self:
        """From each row's score."""
        low, high = usual_range(fitted)
        unusual = np.count_nonzero((scores < low) | (scores > high))
        own = FittedScores.of(scores)
        return cls(own.rows, int(unusual), own.lowest, own.highest, own.mean, own.deviation)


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
    def range_in_words(self) -> str:
        return f"the rule was fitted on {self.lowest:.4g} to {self.highest:.4g}"

    def fault(self, column: str, new: NewScores) -> str | None:
        """Why the thresholds mean nothing for some scores, and what to do. None for scores that have only shifted."""
        if self._is_mirrored_by(new):
            return (
                f"{self._means(column, new)} That is their mirror image, as when a model gives the chance of the other "
                "class, and the rule would select the wrong end. Turn them round."
            )
        are_many = new.unusual >= _FEWEST_TO_REFUSE and new.unusual > _MOST_UNUSUAL * new.rows
        # Probabilities lie inside the range of percentages, so none of them is unusual.
        have_shrunk = new.rows >= _FEWEST_TO_REFUSE and 0 <= new.lowest < new.highest < 1 and self.mean > 5
        hardly_vary = new.rows >= _FEWEST_FOR_SHAPE and new.deviation < _LEAST_SPREAD * self.deviation
        if are_many or have_shrunk or hardly_vary:
            return self.on_another_scale(column, new)
        return None

    def on_another_scale(self, column: str, new: NewScores) -> str:
        """What to say of scores that are."""
        return (
            f"{self._ranges(column, new)} Its thresholds mean nothing for such scores. Put them on the scale of "
            "the fit, or fit the rule again on scores like these, with any denied applicants."
        )

    def rules_out(self, new: NewScores) -> bool:
        """Whether some scores are plainly on another scale than the fit's. It can tell from one row."""
        if self.rows < _FEWEST_FOR_SHAPE:
            return False
        if self.lowest >= 0 and self.highest <= 1:
            return new.lowest < -_NO_PROBABILITY or new.highest > 1 + _NO_PROBABILITY
        if new.unusual <= _MOST_UNUSUAL * new.rows:  # A long tail puts a few of many scores far out.
            return False
        are_fractions = new.lowest > 0 and new.highest < 1 and self.mean > 5
        beyond = max(self.lowest - new.lowest, new.highest - self.highest)
        return are_fractions or beyond > _OTHER_SCALE * (self.highest - self.lowest)

    def notes(self, column: str, new: NewScores) -> list[str]:
        """What is unusual in scores that have no `fault`."""
        if new.unusual:
            return [f"{self._ranges(column, new)} Far outside that: {new.unusual:,} of {new.rows:,}. Check the scale."]
        if self._has_shifted(new):
            return [f"{self._means(column, new)} The rule's limit may not hold for these people. Audit the decisions."]
        return []

    def takes_for_a_code(self, score: float) -> bool:
        """Whether a score is written like a code, and lies where the fit had none. It can tell from one row."""
        beyond = max(self.lowest - score, score - self.highest)
        if beyond <= 0 or not (score == 0 or is_written_like_a_code(score)):
            return False
        if score < 0 <= self.lowest:
            return True
        is_common = USUAL_RANGE[0] <= score < USUAL_RANGE[1] or score == -1
        return beyond > (_FAR_CODE if is_common else _MARGIN) * (self.highest - self.lowest)

    def _has_shifted(self, new: NewScores) -> bool:
        return new.rows >= _FEWEST_FOR_SHAPE and abs(new.mean - self.mean) > _FAR_SHIFT * self.deviation

    def _is_mirrored_by(self, new: NewScores) -> bool:
        """Whether the mean has moved far, to just where 1 - p or the like would put it, with the same deviation."""
        allowed = _LIKE_MIRROR * self.deviation
        if not self._has_shifted(new) or abs(new.deviation - self.deviation) > allowed:
            return False
        return abs(new.mean - self._mirrored_mean) <= allowed

    @property
    def _mirrored_mean(self) -> float:
        """The mean of these scores if they were reversed. NaN for points, where an honest shift too often meets it."""
        if self.lowest < 0:
            return -self.mean
        if self.highest <= 1:
            return 1 - self.mean
        if 50 < self.highest <= 100:
            return 100 - self.mean
        return math.nan

    def _ranges(self, column: str, new: NewScores) -> str:
        return f'"{column}" runs from {new.lowest:.4g} to {new.highest:.4g}, and {self.range_in_words}.'

    def _means(self, column: str, new: NewScores) -> str:
        return f'"{column}" averages {new.mean:.3g}, and the rule was fitted on scores that averaged {self.mean:.3g}.'

    def describes(self, scores: Floats) -> bool:
        """Whether some scores are these very ones, in any order. Those that are NaN do not count."""
        scores = scores[~np.isnan(scores)]
        if len(scores) != self.rows:
            return False
        other = self.of(scores)
        pairs = [(self.mean, other.mean), (self.deviation, other.deviation)]
        return all(math.isclose(*pair, rel_tol=_ROUNDING, abs_tol=_ROUNDING * self.deviation) for pair in pairs)


def usual_range(fitted: FittedScores | None) -> tuple[float, float]:
    """Where a new score is not unusual."""
    if fitted is None:
        return -math.inf, math.inf
    margin = _MARGIN * (fitted.highest - fitted.lowest)
    return fitted.lowest - margin, fitted.highest + margin
