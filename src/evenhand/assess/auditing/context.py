"""The parts of an audit that put its gaps in context: strata, trade-offs and indices.

They are kept apart from the code that computes them, which needs SciPy.
"""

from collections.abc import Mapping

from evenhand.metrics.results import Gap, GroupResult
from evenhand.parts import Estimate, Group, Part


class ConditionalParity(Gap, frozen=True, kw_only=True):
    """The largest gap in any stratum."""

    stratum: Group | None
    """Where it lies. None if no stratum has a gap."""


class StratifiedPair(Part, frozen=True, kw_only=True):
    """One group against the reference: with the strata pooled (crude), and within them (Mantel and Haenszel)."""

    group: Group
    reference: Group
    crude_odds_ratio: Estimate
    crude_difference: Estimate
    mantel_haenszel_odds_ratio: Estimate
    mantel_haenszel_difference: Estimate
    chi_square: float | None
    p_value: float | None
    breslow_day_p_value: float | None
    reversed: bool
    """Whether a clear crude difference has the other sign within strata."""


class StratumResult(Part, frozen=True, kw_only=True):
    """The groups in one stratum, and their gap."""

    stratum: Group
    difference: Estimate
    ratio: Estimate
    groups: tuple[GroupResult, ...]


class Strata(Part, frozen=True, kw_only=True):
    """One attribute's groups, compared within the strata that the controls form."""

    by: tuple[str, ...]
    control: tuple[str, ...]
    metric: str
    conditional_parity: ConditionalParity
    pairs: tuple[StratifiedPair, ...]
    warnings: tuple[str, ...]
    within: tuple[StratumResult, ...]


class GroupBaseRate(Part, frozen=True, kw_only=True):
    """A group's share of positive labels."""

    group: Group
    base_rate: Estimate


class Conflict(Part, frozen=True, kw_only=True):
    """The gap in a metric of one family of criteria that meeting another would force."""

    meeting: str
    forces: str
    metric: str
    difference: Estimate


class Tradeoff(Part, frozen=True, kw_only=True):
    """What the base rates of two groups mean for meeting several criteria at once."""

    by: tuple[str, ...]
    groups: tuple[GroupBaseRate, ...]
    base_rates_differ: bool
    at: Mapping[str, float]
    """The model's overall rates, at which the conflicts are worked out."""
    conflicts: tuple[Conflict, ...]


class IndexPart(Part, frozen=True):
    """A part whose estimates are indices, each named by its field."""

    def estimates(self) -> dict[str, Estimate]:
        """The indices that it holds, by name."""
        fields = {name: getattr(self, name) for name in self.__struct_fields__}
        return {name: value for name, value in fields.items() if isinstance(value, Estimate)}


class Inequality(IndexPart, frozen=True, kw_only=True):
    """How unequally the benefit of errors falls, among people and between groups."""

    favorable: str
    alpha: float
    """The order of the generalized entropy index."""
    generalized_entropy_index: Estimate
    between_group_generalized_entropy_index: Estimate
    theil_index: Estimate
    between_group_theil_index: Estimate
    coefficient_of_variation: Estimate
    between_group_coefficient_of_variation: Estimate


class TreatmentEquality(IndexPart, frozen=True, kw_only=True):
    """The balance of one group's two kinds of error."""

    group: Group
    false_negatives_per_false_positive: Estimate


class AverageDifferences(IndexPart, frozen=True, kw_only=True):
    """One group against the reference. The signed averages can cancel, and are named so."""

    group: Group
    reference: Group
    signed_average_odds_difference: Estimate
    average_abs_odds_difference: Estimate
    signed_average_predictive_value_difference: Estimate


class Indices(IndexPart, frozen=True, kw_only=True):
    """The summaries that other toolkits report. All but differential fairness need labels."""

    by: tuple[str, ...]
    differential_fairness: Estimate
    differential_fairness_of_labels: Estimate | None = None
    bias_amplification: Estimate | None = None
    inequality: tuple[Inequality, ...] = ()
    """One for each reading of which decision is the good one."""
    treatment_equality: tuple[TreatmentEquality, ...] | None = None
    """This and `pairs` are also None where the groups are too many to list."""
    pairs: tuple[AverageDifferences, ...] | None = None

    def estimate(self, criterion: str) -> Estimate:
        """An index of the whole comparison, by name. One of inequality is taken in its first reading."""
        found = self.estimates()
        if self.inequality:
            found |= self.inequality[0].estimates()
        return found[criterion]
