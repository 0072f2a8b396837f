"""A limit on a gap, taken apart into pairs of groups: which pair shows most, and what is known of each group.

A limit holds if every pair is inside it. So a pass needs each pair's one-sided bound inside the limit, with no
correction for their number (intersection-union; Berger and Hsu 1996). One pair outside is enough for a failure, so
those bounds share the error rate (Bonferroni).
"""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Literal

import numpy as np

from evenhand.govern.coverage import ROUNDING
from evenhand.metrics.criteria import IntervalVerdict
from evenhand.metrics.gaps import estimate
from evenhand.metrics.table import Grouping
from evenhand.parts import Estimate, Group, Part, finite
from evenhand.stats.bounds import Bools, Bounds, Floats, Ints

MOST_GROUPS = 100
"""Without a reference, pairs grow as the square of the groups, so only this many of the largest get a verdict."""
_MOST_PAIRS = 200_000
_EXTREMES = 5


class Harm(Enum):
    """On which side of the reference a group is worse off."""

    BELOW = "below"
    ABOVE = "above"
    EITHER = "either"


class PairCheck(Part, frozen=True, kw_only=True):
    """Two groups under a limit, in one metric."""

    metric: str
    group: Group
    against: Group
    stratum: Group | None = None
    estimate: Estimate
    """With the pair's own interval: `group` over `against` under a ratio limit, and otherwise `group` less it."""
    passing_bound: float | None
    """The one-sided bound on the ratio, or on the size of the difference, that must be inside the limit to pass."""
    failing_bound: float | None
    """The opposite bound, which allows for all checks and pairs. If it is outside the limit, the pair fails."""
    side: Literal["below", "above"] | None = None
    """Whether the bounds are on how far `group` is below `against`, or on how far it is above."""


class GroupCheck(Part, frozen=True, kw_only=True):
    """One group under a limit."""

    group: Group
    n: int
    people: int | None = None
    """Its distinct ids, if the policy has an `id`."""
    verdict: IntervalVerdict
    pair: PairCheck | None
    """The pair that decided the verdict. None if the group has no value."""


@dataclass(frozen=True)
class Pairs:
    """Ordered pairs of groups, each asking whether `lower` is too far below `higher` in one row. Shapes: (pairs,)."""

    row: Ints
    lower: Ints
    higher: Ints

    @classmethod
    def among(cls, groups: Ints, defined: Bools) -> "Pairs":
        """Every ordered pair of some groups. `defined` is (rows, all groups)."""
        present = defined[:, groups]
        distinct = ~np.eye(len(groups), dtype=bool)
        row, lower, higher = np.nonzero(present[:, :, None] & present[:, None, :] & distinct)
        return cls(row, groups[lower], groups[higher])

    @classmethod
    def against(cls, reference: int, defined: Bools, harms: Sequence[Harm]) -> "Pairs":
        """Each other group with the reference, in the order or orders that `harms` gives for each row."""
        comparable = defined & defined[:, [reference]]
        comparable[:, reference] = False
        below_harms = np.array([harm is not Harm.ABOVE for harm in harms])
        above_harms = np.array([harm is not Harm.BELOW for harm in harms])
        rows_below, below = np.nonzero(comparable & below_harms[:, None])
        rows_above, above = np.nonzero(comparable & above_harms[:, None])
        return cls(
            row=np.concatenate([rows_below, rows_above]),
            lower=np.concatenate([below, np.full_like(above, reference)]),
            higher=np.concatenate([np.full_like(below, reference), above]),
        )

    def __len__(self) -> int:
        return len(self.row)

    def shortfalls(self, values: Bounds, *, as_ratio: bool) -> Bounds:
        """How far `lower` is below `higher`, from (rows, groups) values. A ratio is negated, so more is worse."""
        lower = values[self.row, self.lower]
        higher = values[self.row, self.higher]
        return -(lower / higher) if as_ratio else higher - lower


def listed_groups(sizes: Floats, joint: Bounds) -> Ints:
    """The groups whose pairs are examined: all, or if they are too many the largest and the surest extremes."""
    most = min(MOST_GROUPS, max(math.isqrt(_MOST_PAIRS // len(joint.value)), 2))
    if len(sizes) <= most:
        return np.arange(len(sizes))
    largest = np.argsort(-sizes, kind="stable")[:most]
    surely_high = np.argsort(-np.fmax.reduce(joint.low, axis=0))[:_EXTREMES]
    surely_low = np.argsort(np.fmin.reduce(joint.high, axis=0))[:_EXTREMES]
    return np.unique(np.concatenate([largest, surely_high, surely_low]))


@dataclass(frozen=True)
class Contrasts:
    """The pairs of one check. Their arrays hold shortfalls, in which more is worse whatever the kind of limit."""

    grouping: Grouping
    sizes: Floats
    """(groups,): the rows' people."""
    metrics: Sequence[str]
    """(rows,): the metric of each row."""
    strata: Sequence[Group] | None
    """(rows,): the stratum of each row, if rows are strata."""
    undefined: Bools
    """(groups,): which lack a value in some row."""
    reference: int | None
    pairs: Pairs
    as_ratio: bool
    limit: float
    own: Bounds
    """Each pair's shortfall, with its own two-sided interval."""
    at_most: Floats
    """The one-sided bound that decides a pass."""
    at_least: Floats
    """The corrected bound that decides a failure."""
    values: Bounds | None = None
    """(rows, groups): each group's own value, where the pairs were made from such values."""
    clarity: Floats | None = None
    """`at_least` before it was widened for variation between batches, if it was."""
    prefers_unsettled: bool = False
    """Whether `surest` is one of the pairs that hold back a pass, if there are any."""

    def in_limit_terms(self, shortfall: float) -> float | None:
        """A shortfall as the ratio, or the size of a difference, that a limit bounds."""
        return finite(abs(shortfall) if self.as_ratio else max(shortfall, 0.0))

    def worst(self, could_be: float) -> Estimate:
        """The widest gap in the limit's terms, from what is surely so to the shortfall that it `could_be`."""
        value = self.in_limit_terms(np.nanmax(self.own.value))
        surely = self.in_limit_terms(self.at_least.max())
        possibly = self.in_limit_terms(could_be)
        return Estimate(value, possibly, surely) if self.as_ratio else Estimate(value, surely, possibly)

    @property
    def reference_group(self) -> Group | None:
        """The group that each other is held against, if there is one."""
        return None if self.reference is None else self.grouping.group(self.reference)

    @property
    def widest(self) -> PairCheck:
        """The pair that is farthest apart in the data."""
        return self._pair(int(np.nanargmax(self.own.value)))

    @property
    def surest(self) -> PairCheck:
        """The pair with the best evidence of a gap."""
        return self._pair(self._surest_place)

    @property
    def _surest_place(self) -> int:
        """Widened bounds favour the steadiest pair, however small its gap, so they choose only a pair that fails.

        Otherwise it is the clearest gap in the rows. If they show none, it is among the pairs that hold back a pass.
        """
        unsettled = np.flatnonzero(self.at_most > self._allowed)
        if self.prefers_unsettled and len(unsettled):
            return int(unsettled[self.at_least[unsettled].argmax()])
        if self.clarity is None or self.at_least.max() > self._allowed:
            return int(self.at_least.argmax())
        if self.clarity.max() > self._no_gap or not len(unsettled):
            return int(self.clarity.argmax())
        return int(unsettled[self.clarity[unsettled].argmax()])

    @property
    def _no_gap(self) -> float:
        return -1.0 if self.as_ratio else 0.0

    @property
    def _allowed(self) -> float:
        """The greatest shortfall that is inside the limit."""
        return (-self.limit if self.as_ratio else self.limit) + ROUNDING

    @property
    def surest_values(self) -> tuple[Estimate, Estimate]:
        """The values of the `surest` pair's group, and of the group that it is against."""
        assert self.values is not None
        i = self._surest_place
        lower, higher = (self.values[self.pairs.row[i], side[i]] for side in (self.pairs.lower, self.pairs.higher))
        if self._pair(i).side == "above":
            lower, higher = higher, lower
        return estimate(lower), estimate(higher)

    @property
    def loosest(self) -> PairCheck:
        """The pair whose gap could be the widest. A pass rests on it."""
        return self._pair(int(self.at_most.argmax()))

    @property
    def farthest_reaching(self) -> PairCheck:
        """The pair whose own interval reaches the widest gap."""
        return self._pair(int(np.nanargmax(self.own.high)))

    def _pair(self, i: int) -> PairCheck:
        row = int(self.pairs.row[i])
        group = int(self.pairs.lower[i])
        against = int(self.pairs.higher[i])
        own = -self.own[i]
        is_turned = group == self.reference and not self.as_ratio
        if is_turned:
            group, against = against, group
            own = self.own[i]
        return PairCheck(
            metric=self.metrics[row],
            group=self.grouping.group(group),
            against=self.grouping.group(against),
            stratum=self.strata[row] if self.strata else None,
            estimate=Estimate.of(float(own.value), float(own.low), float(own.high), "It would divide by zero."),
            passing_bound=self.in_limit_terms(float(self.at_most[i])),
            failing_bound=self.in_limit_terms(float(self.at_least[i])),
            side="above" if is_turned else "below",
        )

    @functools.cached_property
    def _answerable(self) -> Ints:
        """(pairs,): the group whose verdict each pair bears on.

        With a reference, it is the other group. Without one, it is the lower group if a gap between the two is
        established. If none is, any doubt comes from the smaller group, which answers for it. The largest group
        always answers for being below the next largest, so that no verdict rests on nothing.
        """
        lower, higher = self.pairs.lower, self.pairs.higher
        if self.reference is not None:
            return np.where(lower == self.reference, higher, lower)
        established = np.fmax(self.own.low, self.at_least) > self._no_gap
        rank = np.argsort(np.argsort(-self.sizes, kind="stable"))
        higher_is_smaller = rank[higher] > np.maximum(rank[lower], 1)
        return np.where(higher_is_smaller & ~established, higher, lower)

    def by_group(self, people: Floats | None) -> tuple[GroupCheck, ...]:
        """A verdict for each group but the reference. `people` gives each group's distinct ids."""
        order = np.argsort(self._answerable, kind="stable")
        groups, starts = np.unique(self._answerable[order], return_index=True)
        pairs_of = dict(zip(groups.tolist(), np.split(order, starts[1:]), strict=True))
        listed = pairs_of.keys() | set(np.flatnonzero(self.undefined).tolist())
        checks = []
        for group in sorted(listed - {self.reference}):
            verdict, pair = self._judged(group, pairs_of.get(group))
            checks.append(
                GroupCheck(
                    group=self.grouping.group(group),
                    n=int(self.sizes[group]),
                    people=None if people is None else int(people[group]),
                    verdict=verdict,
                    pair=pair,
                )
            )
        return tuple(checks)

    def _judged(self, group: int, pairs: Ints | None) -> tuple[IntervalVerdict, PairCheck | None]:
        if pairs is None:
            return "inconclusive", None
        surest = int(pairs[self.at_least[pairs].argmax()])
        if self.at_least[surest] > self._allowed:
            return "fail", self._pair(surest)
        loosest = int(pairs[self.at_most[pairs].argmax()])
        lacks_value = self.undefined[group] or (self.reference is not None and self.undefined[self.reference])
        is_inside = self.at_most[loosest] <= self._allowed and not lacks_value
        return "pass" if is_inside else "inconclusive", self._pair(loosest)
