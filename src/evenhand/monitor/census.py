"""Who is in the batches: the groups of an attribute that come or go, and the people whose group is unknown."""

from collections.abc import Container
from dataclasses import dataclass, field

import numpy as np

from evenhand.data.counts import Counts
from evenhand.data.values import fold
from evenhand.stats.bounds import Bounds
from evenhand.stats.rates import rate_bounds

_SURELY_SEEN = 18
"""A group with this many people expected has none by chance once in 60 million batches."""
_TAIL = 1e-7
"""The chance that a bound on the unknown share errs. It is tiny, as every batch is tested."""
_ENOUGH_TO_KNOW = 1000
"""After this many people, any group of 1% has been seen, but for one chance in 20,000."""
_BY_CHANCE = 1e-4


@dataclass
class Presence:
    """One group's record. Batches are given by their place in the history."""

    name: str
    """Its value, as it was first spelt."""
    new_at: int | None
    """The batch that it first appeared in, unless too few people came before or the policy expects the group."""
    people: float = 0.0
    """Its people in all the batches so far."""
    expected_while_absent: float = 0.0
    """The people it should have had, at its usual share, in the batches since it was last seen."""
    vanished_at: int | None = None
    """The batch from which its absence has been too long for chance."""

    @property
    def cautious_count(self) -> float:
        """Its people less two standard errors, so that a group seen once or twice is not missed."""
        return float(max(self.people - 2 * self.people**0.5, 0))

    def seen(self, people: float) -> None:
        """Take a batch that has some of it."""
        self.people += people
        self.expected_while_absent = 0.0
        self.vanished_at = None

    def missed(self, expected: float, batch: int) -> None:
        """Take a batch that has none of it."""
        self.expected_while_absent += expected
        if self.vanished_at is None and self.expected_while_absent >= _SURELY_SEEN:
            self.vanished_at = batch


@dataclass(frozen=True)
class Jump:
    """A rise in the share of people whose group is unknown."""

    at: int
    """The place of the batch that showed it."""
    share: float
    """The share in that batch."""
    batch: str
    allowed: float | None
    """The policy's limit, if the share was surely over it. Otherwise it was far over the usual share."""
    usual: float | None

    def has_ended(self, share: Bounds, max_missing_share: float) -> bool:
        """Whether a later batch's share ends it: by halving to within the limit, or by being surely back within it."""
        if share.value > max_missing_share:
            return False
        is_surely_back = self.allowed is not None and share.high <= max_missing_share
        return bool(is_surely_back or share.value < self.share / 2)


@dataclass
class Census:
    """One attribute, over the batches so far."""

    people: float = 0.0
    """Everyone in them."""
    groups: dict[str, Presence] = field(default_factory=dict)
    """Each value that has been seen, under its folded spelling."""
    usual_people: float = 0.0
    """Everyone in the batches outside a jump, which set the usual unknown share."""
    usual_unknown: float = 0.0
    """Those of them whose group is unknown."""
    jump: Jump | None = None
    """The jump that lasts now, if any."""

    def add(
        self, tally: Counts, attribute: str, batch: int, name: str, expected: Container[str], max_missing_share: float
    ) -> None:
        """Take the next batch, with its place and name. `expected` holds the folded values whose arrival is no news."""
        key = tally.cells.keys[attribute]
        totals = key.totals(tally.cells.sums["n"]).tolist()
        sizes: dict[str, float] = {}
        unknown = 0.0
        for level, size in zip(key.levels, totals, strict=True):
            if not size:
                continue
            folded = fold(level)
            if not folded:
                unknown = size
                continue
            sizes[folded] = size
            if folded not in self.groups:
                is_news = folded not in expected and self._would_have_been_seen(size, tally.n)
                self.groups[folded] = Presence(level, new_at=batch if is_news else None)

        people = tally.n
        for folded, group in self.groups.items():
            if folded in sizes:
                group.seen(sizes[folded])
            else:
                group.missed(people * group.cautious_count / self.people, batch)
        self._follow_unknown(unknown, people, batch, name, max_missing_share)
        self.people += people

    def _would_have_been_seen(self, size: float, people: int) -> bool:
        """Whether the earlier batches were large enough to show a group that has `size` of this batch's `people`."""
        chance_that_all_fall_here = (people / (people + self.people)) ** size
        return self.people >= _ENOUGH_TO_KNOW or bool(chance_that_all_fall_here < _BY_CHANCE)

    def _follow_unknown(self, unknown: float, people: int, batch: int, name: str, max_missing_share: float) -> None:
        if self.jump is None and unknown <= people * min(max_missing_share, 0.01):  # No bound is needed.
            self.usual_unknown += unknown
            self.usual_people += people
            return
        unknowns = np.array([unknown, self.usual_unknown], dtype=float)
        everyone = np.array([people, self.usual_people], dtype=float)
        shares = rate_bounds(unknowns, everyone - unknowns, _TAIL)
        now, usual = shares[0], shares[1]
        # Far over is twice the usual share and a point. The first batch has no usual share.
        far_over_usual = float(np.nan_to_num(2 * usual.high + 0.01, nan=1))

        if now.low > min(max_missing_share, far_over_usual):
            allowed = max_missing_share if now.low > max_missing_share else None
            usual_share = float(usual.value) if self.usual_people else None
            self.jump = self.jump or Jump(batch, float(now.value), name, allowed, usual_share)
        elif self.jump is None or self.jump.has_ended(now, max_missing_share):
            self.jump = None
            self.usual_unknown += unknown
            self.usual_people += people
