"""What an audit says of scores beyond each group's metrics. `scores` computes it, and needs SciPy."""

from collections.abc import Mapping

from msgspec import UNSET, UnsetType, field

from evenhand.parts import Estimate, Group, Part


class ThresholdGap(Part, frozen=True, kw_only=True):
    """The gap in one rate at one threshold."""

    difference: Estimate
    ratio: Estimate


class ThresholdStep(Part, frozen=True, kw_only=True):
    """The gap in each rate if the decision were made at this threshold."""

    threshold: float
    gaps: Mapping[str, ThresholdGap]


class BandGroup(Part, frozen=True, kw_only=True):
    """One group's people with a label in one band of scores."""

    group: Group
    n: int
    mean_score: float | None
    outcome_rate: Estimate


class ScoreBand(Part, frozen=True, kw_only=True):
    """Each group's outcome rate in a band of scores, and the gap there."""

    from_: float = field(name="from")
    below: float | None
    """None for the top band."""
    difference: Estimate
    groups: tuple[BandGroup, ...]


class CalibrationOfGroup(Part, frozen=True, kw_only=True):
    """The test of one group's calibration. The p-value is None for a group that is too small."""

    group: Group
    p_value: float | None


class CalibrationTest(Part, frozen=True, kw_only=True):
    """The test that outcomes match the probabilities that the scores claim, in every group."""

    p_value: float | None
    groups: tuple[CalibrationOfGroup, ...]


class StandardizedDifference(Part, frozen=True, kw_only=True):
    """A group's mean score minus the reference's, over the standard deviation within the two (Cohen's d)."""

    group: Group
    reference: Group
    """The reference that was given, or else the largest group."""
    difference: Estimate


class ScoreSummary(Part, frozen=True, kw_only=True):
    """The scores of one attribute's groups. Bands, tests and the AUC's error need labels."""

    by: tuple[str, ...]
    probabilities: bool
    """Whether every score lies from 0 to 1."""
    bin_width: float
    standardized_mean_difference: Estimate
    thresholds: tuple[ThresholdStep, ...]
    auc_binning_error: float | UnsetType | None = UNSET
    """The most that counting scores in bins can have moved an AUC."""
    bands: tuple[ScoreBand, ...] | None = None
    same_outcomes_p_value: float | UnsetType | None = UNSET
    """The test that groups have equal outcome rates at equal scores."""
    calibration_test: CalibrationTest | None = None
    outcomes_among: str | None = None
    """Whom the bands and the two tests describe, as in "the approved (loan = yes)". None for everyone."""
    standardized_differences: tuple[StandardizedDifference, ...] = ()
