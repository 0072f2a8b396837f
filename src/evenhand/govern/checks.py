"""The typed outcome of holding one limit against the evidence."""

from collections.abc import Mapping
from typing import Self, get_args

from evenhand.errors import percentage_points
from evenhand.govern.contrasts import GroupCheck, PairCheck
from evenhand.govern.coverage import SmallGroup
from evenhand.govern.judging import Verdict
from evenhand.govern.measures import MEASURES, Bound, BoundKind
from evenhand.govern.withholding.sizes import GroupSize
from evenhand.parts import Estimate, Group, Part

OUT_OF_REACH = "It is too near the limit for any realistic number of people to settle."
_MOST_GROWTH = 100
_ALWAYS_WITHIN_REACH = 100_000


def is_within_reach(more_people: int, rows: int) -> bool:
    """Whether so many more people are worth quoting. Near a limit, the number grows without bound."""
    return more_people <= max(_MOST_GROWTH * rows, _ALWAYS_WITHIN_REACH)


class Bounded(Part, frozen=True, kw_only=True):
    """A part that records a limit's bound. Exactly one of these fields is set."""

    min_ratio: float | None = None
    max_difference: float | None = None
    min_value: float | None = None
    max_value: float | None = None

    @classmethod
    def of(cls, bound: Bound, **own: object) -> Self:
        """The part with a bound, and the fields that the subclass adds."""
        return cls(**{bound.kind: bound.value}, **own)  # type: ignore[arg-type]

    @property
    def bound(self) -> Bound:
        """The kind of bound, and its value."""
        kind = next(kind for kind in get_args(BoundKind) if getattr(self, kind) is not None)
        return Bound(kind, getattr(self, kind))


class GroupUnderBoth(Part, frozen=True, kw_only=True):
    """One group's figure under a candidate recommender and under the one in use."""

    group: Group
    n: int
    """Its users or its impressions, in the log that has fewer."""
    incumbent: Estimate
    candidate: Estimate
    change: Estimate


class Incumbent(Part, frozen=True, kw_only=True):
    """The model in use, under the same limit and on the same rows."""

    estimate: Estimate
    difference_change: Estimate
    """The candidate's widest difference between groups, less the incumbent's."""
    in_points: bool = True
    """Whether that is a difference of shares. A recommender's NDCG and exposure ratios are plain numbers."""
    groups: tuple[GroupUnderBoth, ...] = ()
    """For a recommender, each group that is judged."""

    def sized(self, change: float) -> str:
        """The size of a change in its one unit."""
        return f"{abs(100 * change):.1f} points" if self.in_points else f"{abs(change):.3f}"

    def allowing(self, most: float) -> str:
        """A policy's `max_increase` in that unit."""
        return percentage_points(most) if self.in_points else f"{most:g}"


class GroupRate(Part, frozen=True, kw_only=True):
    """One side of a gap."""

    group: Group
    rate: Estimate
    among: int
    """The rows that the rate is taken over, each one person or its `count`. Weights play no part."""


class WaiverTerms(Part, frozen=True, kw_only=True):
    """A limit's latest waiver, which may have expired."""

    reason: str
    expires: str
    approved_by: str | None


class LimitCheck(Bounded, frozen=True, kw_only=True):
    """One limit, for one comparison."""

    name: str
    criterion: str
    by: tuple[str, ...]
    binding: bool
    waived: bool
    counts: bool
    """Whether it bears on the gate's verdict: it binds, and is not waived."""
    verdict: Verdict
    estimate: Estimate
    metric: str | None
    lowest: Group | None
    highest: Group | None
    doubts: tuple[str, ...]
    """What keeps it from passing, whatever its value."""
    too_small: tuple[SmallGroup, ...]
    more_people: int | None
    """About how many more people would settle it, if it is inconclusive."""
    incumbent: Incumbent | None
    rationale: str | None
    text: str
    reference: Group | None = None
    """The group that each other was held against. None where all pairs were compared."""
    pair: PairCheck | None = None
    """The pair with the best evidence of a gap, among those that hold back a pass if any do. `text` names it."""
    passing_bound: float | None = None
    """The bound that must be inside the limit for a pass."""
    failing_bound: float | None = None
    """The bound that must be outside it for a failure. It allows for all the binding checks and their pairs."""
    sizes: tuple[GroupSize, ...] = ()
    """Those of the groups that its figures name, by which a page knows what to withhold."""
    groups: tuple[GroupCheck, ...] = ()
    """A verdict for each group, if the limit is on a gap."""
    estimators: Mapping[str, Estimate] | None = None
    """With `probabilities`, the "weighted" and the "regression" estimate. `estimate` is the worse, and spans both."""
    subject: str | None = None
    """For an adjusted gap, the rate or the mean that it is in."""
    factors: tuple[str, ...] = ()
    """For an adjusted gap, what it allows for."""
    rates: tuple[GroupRate, ...] = ()
    """The rates of the two groups of `pair`, if the gap is in a plain rate."""
    waiver: WaiverTerms | None = None

    @property
    def in_points(self) -> bool:
        """Whether it bounds a difference between shares, which reports give in percentage points."""
        measure = MEASURES.get(self.criterion)
        return self.max_difference is not None and measure is not None and measure.share
