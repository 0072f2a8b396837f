"""The result of explaining a change, and its parts. A "part" of a change is in the units of the ratio."""

from enum import StrEnum

from evenhand.data.column_settings import ColumnSettings
from evenhand.parts import Estimate, Group, Part
from evenhand.result import Record


class Cause(StrEnum):
    """The likeliest cause of a change. It is a reading of associations, not a proof."""

    NOISE = "noise"
    POPULATION_SHIFT = "population shift"
    FEATURE_DRIFT = "feature drift"
    LABEL_DRIFT = "label drift"
    CHANGED_MODEL = "changed model"
    CHANGED_TREATMENT = "changed treatment"
    SCORES_MOVED = "scores moved"
    """Other applicants, a retrained model and drifting inputs could each have done that."""
    ERROR_RATES_MOVED = "error rates moved"
    """Other applicants and other treatment could each have done that."""
    UNKNOWN = "unknown"


class ChangeParts(Part, frozen=True, kw_only=True):
    """What each kind of rate, in both groups together, added to the change. The parts add up to the change."""

    base_rate: Estimate
    true_positive_rate: Estimate
    false_positive_rate: Estimate
    unlabelled: Estimate | None = None
    """The rest, if people without a label count in the ratio."""

    def by_name(self) -> dict[str, Estimate]:
        """The parts that there are, in order."""
        parts = {
            "base_rate": self.base_rate,
            "true_positive_rate": self.true_positive_rate,
            "false_positive_rate": self.false_positive_rate,
        }
        if self.unlabelled is not None:
            parts["unlabelled"] = self.unlabelled
        return parts


class FactorChange(Part, frozen=True, kw_only=True):
    """How one group's base rate, true positive rate or false positive rate moved."""

    group: Group
    factor: str
    """The name of the rate."""
    before: Estimate
    after: Estimate
    change: Estimate
    part: Estimate
    """What that added to the change in the ratio."""


class SegmentSplit(Part, frozen=True, kw_only=True):
    """The whole change, split by one column into who is where and how each place fares."""

    segment: str
    mix: Estimate
    """The part that comes from people moving between the column's values."""
    rate: Estimate
    """The part that comes from the rates within its values."""
    most_mix: str | None
    """The value that adds most to `mix`. None is the missing value."""
    most_rate: str | None
    """The value that adds most to `rate`."""
    concentrated: bool | None = None
    """Whether `most_rate` surely holds most of the change. None in an alert from an older store."""

    @property
    def mix_matters(self) -> bool:
        """Whether the mix is clear of zero and at least a fifth of the change, so that `most_mix` is worth naming."""
        mix, rate = self.mix, self.rate
        if mix.value is None or mix.low is None or mix.high is None or mix.low <= 0 <= mix.high:
            return False
        return abs(mix.value) >= abs(mix.value + (rate.value or 0)) / 5


class ScoreSplit(Part, frozen=True, kw_only=True):
    """The whole change, split into who gets which score and how people of one score are decided."""

    bands: int
    mix: Estimate
    """The part that comes from people moving between bands of the score."""
    rate: Estimate
    """The part that comes from the decisions within the bands."""
    outcomes_expected: Estimate
    """How the ratio of the base rates would have changed, had each band kept its rate of positive labels."""
    outcomes_observed: Estimate
    """How it did change. Other people bring other outcomes with them, and another model does not."""


class FeatureShift(Part, frozen=True, kw_only=True):
    """How far one feature moved. A distance is the share of people who would have to change value to undo it."""

    feature: str
    part: Estimate | None = None
    """The part of the change that comes from its mix. None in an alert from an older store."""
    shifts: tuple[Estimate, Estimate]
    """The distance between the periods, in the group and in the reference."""
    link_change: Estimate
    """The change in the distance between the two groups."""
    supported: float
    """The most by which any of those three is beyond noise, or zero."""


class Change(Part, frozen=True, kw_only=True):
    """How the ratio of one group's rate to the reference's moved, and why."""

    by: tuple[str, ...]
    metric: str
    group: Group
    reference: Group
    before: Estimate
    after: Estimate
    change: Estimate
    beyond_noise: bool
    """Whether the change is sure, allowing for the number of groups that were compared."""
    n: tuple[int, int]
    """The group's people, before and after."""
    n_reference: tuple[int, int]
    rates: tuple[Estimate, Estimate] | None = None
    """The group's rate, before and after. None in a result that was saved without it."""
    rates_reference: tuple[Estimate, Estimate] | None = None
    causes: ChangeParts
    error_rates: Estimate
    """The parts of the true and false positive rates together."""
    factors: tuple[FactorChange, ...]
    """Empty if the change cannot be split. The estimates in `causes` then say why."""
    scores: ScoreSplit | None = None
    """None without scores in both periods, and for a rate such as precision, whose people the decisions choose."""
    segments: tuple[SegmentSplit, ...]
    features: tuple[FeatureShift, ...]
    """Those that surely moved furthest come first."""
    cause: Cause
    next_steps: tuple[str, ...]


class PeriodSummary(Part, frozen=True, kw_only=True):
    """One of the two periods."""

    name: str
    n: int
    people: int | None = None
    """The different ids among those rows, where that is known."""
    versions: tuple[str, ...]
    """The versions of the model that decided in it, where they are known."""


class ExplanationSettings(ColumnSettings, frozen=True, kw_only=True):
    """The settings of `evenhand.explain_change`."""

    favorable: str | None
    confidence: float
    segments: tuple[str, ...]


class Explanation(Record, frozen=True, kw_only=True, tag="explain"):
    """The result of `evenhand.explain_change`."""

    settings: ExplanationSettings
    rows: int
    periods: tuple[PeriodSummary, PeriodSummary]
    changes: list[Change]
    """Each group against the reference, surest change first."""
