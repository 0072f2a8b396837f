"""What a measure is: the evidence that it needs, and how it reads that evidence."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from statistics import NormalDist
from typing import TYPE_CHECKING, ClassVar, Generic, Literal, NamedTuple, TypeVar

from evenhand.data.cells import Cells
from evenhand.data.columns import Columns
from evenhand.data.counts import Counts
from evenhand.data.source import Source
from evenhand.govern.contrasts import Contrasts
from evenhand.govern.coverage import Coverage, SmallGroup, coverage_of
from evenhand.metrics.catalogue import title_of
from evenhand.metrics.gaps import worst_of
from evenhand.metrics.results import Gap
from evenhand.metrics.table import Grouping
from evenhand.parts import Estimate, Group
from evenhand.stats.bounds import Bounds, Floats
from evenhand.stats.design import Totals
from evenhand.stats.membership import Estimator

if TYPE_CHECKING:
    from evenhand.govern.policy import Limit, Policy

By = tuple[str, ...]
"""The attributes that form the groups of one comparison."""
BoundKind = Literal["min_ratio", "max_difference", "min_value", "max_value"]
GAP_BOUNDS: tuple[BoundKind, ...] = ("min_ratio", "max_difference")
ONE_GROUP = "A gap needs at least two groups."
_PASSING_SHARE = 0.9
"""Bounds on counts dip below their level at some sizes, so a passing bound spends only this much of the error rate."""
_PASSING_SHARE_OF_FEW = 0.8
"""The same where a rate rests on under `_FEW` people, and the dips are deeper, or where the bounds are approximate."""
_FEW = 50


T = TypeVar("T", bound=Counts)
"""The sort of tally that a measure reads."""


class Bound(NamedTuple):
    """What a limit allows, such as a `min_ratio` of 0.8."""

    kind: BoundKind
    value: float

    @property
    def is_floor(self) -> bool:
        """Whether the measure must be at least the value, and not at most."""
        return self.kind in ("min_ratio", "min_value")


class Side(StrEnum):
    """Whom a tally counts. A recommender's log has one tally for its users and one for its creators."""

    DECISIONS = "decisions"
    USERS = "users"
    CREATORS = "creators"


class Need(StrEnum):
    """What a policy must give before a measure can be taken, as the policy spells it."""

    DECISION = "decision"
    LABEL = "label"
    SCORE = "score"
    CONTROL = "control"
    FEATURES = "features"
    PREDICTOR = "predictor"
    REGRESSION = 'task = "regression"'
    USER_GROUPS = "user_groups"
    RELEVANT = "relevant"
    COMPLETED = "completed"
    ITEM_GROUPS = "item_groups"
    MERIT = "merit"


def has_binary_decisions(columns: Columns) -> bool:
    """Whether the columns give each person a yes or a no."""
    return columns.decided and not columns.task


@dataclass(frozen=True)
class Question:
    """One limit of a policy, for one comparison."""

    policy: "Policy"
    limit: "Limit"
    by: By
    looks: int = 1
    """How many checks share the error rate. A failure must hold after allowing for them all (Bonferroni)."""
    growth: float = 1.0
    """Judge as if there were this many times the people, with the same values."""

    @property
    def alpha(self) -> float:
        """The error rate, before it is shared."""
        return 1 - self.policy.gate.confidence

    def passing_tail(self, fewest: float) -> float:
        """The error rate of the one-sided bound that decides a pass, if no rate rests on under `fewest` people."""
        share = _PASSING_SHARE if fewest * self.growth >= _FEW else _PASSING_SHARE_OF_FEW
        return share * self.alpha

    def projected(self, tail: float) -> float:
        """The error rate at which today's bound lies where that of `tail` would, after `growth`."""
        if self.growth == 1:
            return tail
        normal = NormalDist()
        return normal.cdf(normal.inv_cdf(tail) / math.sqrt(self.growth))

    @property
    def reference(self) -> Group | None:
        """The group that each other is held against, if the policy gives one for every attribute compared."""
        return self.policy.reference_for(self.by)

    @property
    def favorable(self) -> str:
        """Which decision is the good one."""
        return self.policy.data.favorable


@dataclass(frozen=True)
class Measurement:
    """A limit's measure, and anything that keeps it from passing whatever its value."""

    estimate: Estimate
    gap: Gap | None = None
    """The gap that the estimate is the ratio or the difference of."""
    doubts: Sequence[str] = ()
    too_small: Sequence[SmallGroup] = ()
    lowest: Group | None = None
    """The group whose value the estimate is, if it is one group's."""
    deciding: Estimate | None = None
    """The estimate with the bounds that are judged, where a pass is one-sided. Otherwise its own interval is judged."""
    contrasts: Contrasts | None = None
    """Its pairs of groups, if it is a gap."""
    estimators: Mapping[Estimator, "Measurement"] = field(default_factory=dict)
    """For groups that are known as probabilities, each estimator's own reading. The rest then spans both."""
    alone: Mapping[Estimator, "Measurement"] = field(default_factory=dict)
    """The same readings as if each were the only one. In `estimators`, a pair's failing bound is that of both."""
    subject: str | None = None
    """The rate or the mean that is compared, where the metric's name does not say."""
    basis: Sequence[str] = ()
    """Sentences on what was measured, and how its columns were read."""

    def within(self, coverage: Coverage) -> "Measurement":
        """The same, with what it leaves uncovered."""
        return replace(self, doubts=(*coverage.doubts, *self.doubts), too_small=coverage.too_small)


@dataclass(frozen=True)
class CountedRate:
    """Each group's rate, as the people who are in its numerator and the rest of its denominator. Shapes: (groups,)."""

    grouping: Grouping
    value: Floats
    """NaN where the rate is undefined, or cannot be known."""
    hits: Totals
    misses: Totals


@dataclass(frozen=True)
class BoundedValues:
    """Each group's value of a metric that is no plain count. Shapes: (groups,)."""

    grouping: Grouping
    bounds: Bounds
    people: Floats
    """How many people each value rests on."""


@dataclass(frozen=True)
class Measure(Generic[T]):
    """Something that a limit can bound. A subclass gives `estimate`, and `by_group` if a monitor can follow it."""

    title: str
    needs: tuple[Need, ...]
    metrics: tuple[str, ...] = ()
    mirrored: tuple[str, ...] = ()
    """What takes the place of `metrics` when the negative decision is the good one."""
    bounds: tuple[BoundKind, ...] = GAP_BOUNDS
    """The kinds of bound that a limit may put on it."""
    default_bound: Bound | None = None
    share: bool = False
    """Whether it is a share, whose differences are given in points."""
    followed: bool = False
    """Whether a monitor can follow it batch by batch."""

    side: ClassVar[Side] = Side.DECISIONS
    """The tally that it reads."""
    needs_bins: ClassVar[bool] = False
    """Whether that tally must hold score bins."""
    needs_rows: ClassVar[bool] = False
    """Whether it reads the rows too, so that a saved tally will not do."""
    needs_graph: ClassVar[bool] = False
    """Whether its limit names a causal graph."""
    needs_factors: ClassVar[bool] = False
    """Whether its limit names legitimate factors."""
    needs_reference: ClassVar[bool] = False
    """Whether it exists only against a reference group."""
    unit: ClassVar[str] = ""
    """What its differences are in, unless that is points or the metric's own unit."""
    anchor: ClassVar[float | None] = None
    """The constant that each group is held against, or None if groups are held against each other."""
    has_incumbent: ClassVar[bool] = False
    """Whether it is a gap in rates of decisions, which can be compared with that of the model in use."""
    reweights: ClassVar[bool] = False
    """Whether it allows for outcomes that are known more often with one decision than with the other."""
    takes_probabilities: ClassVar[bool] = False
    """Whether it can be measured on groups that are known only as probabilities."""
    projects: ClassVar[bool] = True
    """Whether scaling its tally up shows how many more people would settle it."""

    @property
    def needs_label(self) -> bool:
        """Whether it must wait for the true outcomes."""
        return Need.LABEL in self.needs

    @property
    def must_vary(self) -> tuple[Need, ...]:
        """The columns in which no gap could show if everyone had the same value."""
        return self.needs

    def rates(self, favorable: str) -> tuple[str, ...]:
        """The metrics that it bounds."""
        if self.mirrored and favorable == "negative":
            return self.mirrored
        return self.metrics

    def can_read(self, tally: T) -> bool:
        """Whether a tally was counted finely enough."""
        return True

    def coverage(self, question: Question, tally: T) -> Coverage:
        """Which groups are judged."""
        return coverage_of(question.policy, tally, question.by, tally.totals)

    def read(self, question: Question, tally: T, source: Source | None = None) -> Measurement:
        """Take the measure on the groups that are known and large enough. Only `needs_rows` calls for a `source`."""
        coverage = self.coverage(question, tally)
        if not coverage.judged.any():
            return Measurement(Estimate(None, reason="No group is known and large enough to judge.")).within(coverage)
        cells = tally.cells if coverage.judged.all() else tally.cells.where(coverage.judged)
        return self.estimate(question, grouped_by(tally, question.by, cells)).within(coverage)

    def estimate(self, question: Question, tally: T) -> Measurement:
        """The measure with its interval, from a tally that holds only the judged groups."""
        raise NotImplementedError

    def attributable(self, tally: T, by: By) -> T:
        """The tally less any part of a gap that even the best model could have. Only the rest may blame a model."""
        return tally

    def by_group(self, tally: T, by: By, metric: str, alpha: float = 0.05) -> CountedRate | BoundedValues:
        """One of its metrics for every group of a batch. Bounds have the error rate `alpha`."""
        raise NotImplementedError


def grouped_by(tally: T, by: By, cells: Cells | None = None) -> T:
    """A tally whose only attributes are those of one comparison."""
    return replace(tally, columns=replace(tally.columns, groups=by), cells=tally.cells if cells is None else cells)


def worst_gap(bound: Bound, gaps: Sequence[Gap]) -> Measurement:
    """The worst of some gaps, in the bound's own terms. A rate that is defined can fail, though another is not."""

    def size(gap: Gap) -> Estimate:
        return gap.ratio if bound.kind == "min_ratio" else gap.difference

    defined = [gap for gap in gaps if size(gap).value is not None]
    if not defined:
        return Measurement(size(gaps[0]), gaps[0])
    doubts = [size(gap).reason or "" for gap in gaps if size(gap).value is None]
    for gap in defined:
        if gap.undefined_for:
            doubts.append(f"The {title_of(gap.metric)} is undefined for {gap.undefined_for:,} of the groups.")
    worst = min if bound.is_floor else max
    return Measurement(size(worst_of(defined)), worst(defined, key=lambda gap: size(gap).value or 0), doubts)
