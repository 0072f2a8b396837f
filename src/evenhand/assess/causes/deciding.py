"""How a user's model decides: at a stated threshold, by its own `predict`, or at one half."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from evenhand.data.rows import Rows
from evenhand.parts import changed
from evenhand.result import Heading
from evenhand.stats.bounds import Bools, Floats, Ints

HALF = 0.5
_ROWS_TO_PROBE = 2_000


@dataclass(frozen=True)
class DecisionRule:
    """What turns a model's output into decisions."""

    threshold: float | None
    """The score from which the decision is positive, in the rows as they are. None if there is no such score."""
    by_predict: bool = False
    """Whether the model's `predict` has the last word."""

    @property
    def decides(self) -> bool:
        """Whether there are decisions, and not only scores."""
        return self.by_predict or self.threshold is not None

    def in_words(self, model: str, *, gives_decisions: bool) -> str:
        """The line that opens a result."""
        if not self.decides:
            return f"Score: that of {model}. No threshold was given, so there are no decisions."
        if gives_decisions:
            return f"Decision: that of {model} itself."
        if not self.by_predict:
            return f"Decision: a score from {model} at or above {self.threshold:g} is positive."
        agreement = "is not the same as" if self.threshold is None else "here is the same as"
        return f"Decision: that of {model}'s own predict, which {agreement} a probability at or above {HALF:g}."


def predicts_at_half(scores: Floats, predicted: Callable[[Ints], Bools]) -> bool:
    """Whether a classifier's decisions, which `predicted` gives for some rows, are its probabilities cut at one half.

    Any other cut-off shows in the nearest score on one side, and a rule of another kind in rows from all over.
    """
    rows = np.arange(len(scores))
    if len(scores) > _ROWS_TO_PROBE:
        nearest_above = np.where(scores >= HALF, scores, np.inf).argmin()
        nearest_below = np.where(scores < HALF, scores, -np.inf).argmax()
        drawn = np.random.default_rng(0).choice(len(scores), _ROWS_TO_PROBE, replace=False)
        rows = np.append(drawn, [nearest_above, nearest_below])
    return bool((predicted(rows) == (scores[rows] >= HALF)).all())


def opening_with(rows: Rows, lines: list[str]) -> Heading:
    """The first fields of a result, with more lines on how the data was read."""
    opening = rows.opening()
    reading = opening["reading"]
    assert reading is not None
    opening["reading"] = changed(reading, text=(*lines, *reading.text))
    return opening
