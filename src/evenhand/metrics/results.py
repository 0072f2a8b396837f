"""The parts in which results give metrics: by group, as gaps, and against a reference."""

from collections.abc import Mapping

from msgspec import UNSET, UnsetType

from evenhand.metrics.criteria import IntervalVerdict
from evenhand.parts import Estimate, Group, Part


class Definition(Part, frozen=True, kw_only=True):
    """What a metric means, and how it is shown."""

    meaning: str
    family: str
    """"decisions", or the family of its panel, such as "scores"."""
    share: bool
    """Whether it reads as a percentage."""
    headline: bool
    """Whether its gap can be a finding."""


class ConfusionCounts(Part, frozen=True, kw_only=True):
    """The true and false positives and negatives among a group's people with a label."""

    tp: int
    fp: int
    fn: int
    tn: int


class GroupResult(Part, frozen=True, kw_only=True):
    """One group's size and metrics."""

    group: Group
    n: int
    """Its rows, each counted as one person or as its `count`."""
    people: int | None = None
    """The different ids among them, if there is an `id` and that is known."""
    selected: int | None = None
    """The people with a positive decision, where decisions are yes or no."""
    counts: ConfusionCounts | UnsetType | None = UNSET
    """None without labels, and unset without yes-or-no decisions."""
    labelled_share: float | UnsetType | None = UNSET
    """None for a group of nobody, and unset without labels."""
    weight: float | None = None
    """The sum of the survey weights, if there are any."""
    metrics: Mapping[str, Estimate]


class Gap(Part, frozen=True, kw_only=True):
    """The largest difference, and the smallest ratio, between any two groups on one metric.

    Attributes
    ----------
    lowest, highest : dict or None
        The groups with the most extreme values, which may be small ones.
    undefined_for : int
        How many groups have no value, and so are not covered.
    """

    by: tuple[str, ...]
    metric: str
    difference: Estimate
    ratio: Estimate
    lowest: Group | None
    highest: Group | None
    undefined_for: int


class ReferenceGap(Part, frozen=True, kw_only=True):
    """One group's signed difference from the reference group, and its ratio to it."""

    by: tuple[str, ...]
    group: Group
    reference: Group
    metric: str
    difference: Estimate
    ratio: Estimate


class _NamedGap(Gap, frozen=True):
    # Fields that are not keyword-only come first, so these lead the JSON and the columns of a frame.
    criterion: str
    family: str
    favorable: str | None


class CriterionGap(_NamedGap, frozen=True, kw_only=True):
    """The gap that a `criterion` wants to be zero, when the `favorable` decision is the good one."""

    below: tuple[Group, ...] | None = None
    """For the four-fifths rule, the groups that are below it by the prescribed arithmetic."""
    verdict: IntervalVerdict | None = None
    """For the four-fifths rule, what the interval shows."""
    reference: Group | None = None
    """The group that each other was held against. None if all pairs were compared."""
    surest: ReferenceGap | None = None
    """For the four-fifths rule, the pair with the best evidence of a low ratio, with that pair's own intervals."""
