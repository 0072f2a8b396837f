"""A collapse in the share who get a decision. It can leave every group's rate equal, so no limit shows it."""

import math
from dataclasses import dataclass, field

_USUAL_BATCHES = 28
_FEWEST_BATCHES = 3
_WEEK = 7
_FALL = 0.5
"""A decision has collapsed below this much of its share in the usual batches that had least of it."""
_FIRST_WEEK_FALL = 0.25
"""The same until a week has shown how a weekend differs."""
_RETURN = 0.75
_Z = 3.0


@dataclass(frozen=True)
class Fall:
    """A run of batches in which one decision is far rarer than usual."""

    at: int
    since: str
    positive: bool
    """The decision that has become rare."""
    hits: int
    n: int
    usual_share: float


@dataclass
class OverallRate:
    """Each decision's share of a batch, against the earlier batches."""

    usual: list[tuple[int, int]] = field(default_factory=list)
    """The negative and the positive decisions of the latest batches. Low ones stay out, so they never set the norm."""
    run: Fall | None = None
    alarming: Fall | None = None
    """The run, as it stood when it became too deep for chance."""

    def add(self, name: str, positives: int, n: int, place: int, *, is_announced: bool = False) -> None:
        """Take the next batch. `is_announced` says that another alert already tells of it."""
        counts = (n - positives, positives)
        rare = next((positive for positive in (False, True) if self._is_low(positive, counts[positive] / n)), None)
        if self.run and self.run.positive != rare:
            self.run = self.alarming = None
        if rare is None:
            self.usual = [*self.usual, counts][-_USUAL_BATCHES:]
            return
        usual_share = sum(earlier[rare] for earlier in self.usual) / sum(map(sum, self.usual))
        run = self.run or Fall(place, name, rare, 0, 0, usual_share)
        self.run = Fall(place, run.since, rare, run.hits + counts[rare], run.n + n, usual_share)
        halved = _FALL * usual_share
        is_sure = self.run.hits < self.run.n * halved - _Z * math.sqrt(self.run.n * halved * (1 - halved))
        if is_sure and not is_announced:
            self.alarming = self.alarming or self.run

    def _is_low(self, positive: bool, share: float) -> bool:
        """The second lowest usual share is the yardstick, which allows for weekends and forgives one odd batch."""
        if len(self.usual) < _FEWEST_BATCHES:
            return False
        floor = sorted(counts[positive] / sum(counts) for counts in self.usual)[1]
        if self.alarming and self.alarming.positive == positive:
            return share < _RETURN * floor
        return share < (_FALL if len(self.usual) >= _WEEK else _FIRST_WEEK_FALL) * floor
