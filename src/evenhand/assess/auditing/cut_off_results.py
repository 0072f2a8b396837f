"""What an audit says of the cut-offs and the quantiles that it was asked for."""

from collections.abc import Mapping

from msgspec import field

from evenhand.parts import Estimate, Group, Part


class GroupAtCutOff(Part, frozen=True, kw_only=True):
    """One group's rates if the decision were made at a cut-off."""

    group: Group
    n: int
    metrics: Mapping[str, Estimate]
    ratio: Estimate | None
    """Its favourable rate over the reference's. None for the reference, and for people whose group is missing."""
    surely_under: bool | None = None
    """Whether that is under four-fifths after allowing for every group and cut-off. Older results have None."""


class AtCutOff(Part, frozen=True, kw_only=True):
    """Each group's rates at one cut-off."""

    threshold: float
    top: float | None
    """The share that was asked for, if the threshold comes from one."""
    share: float
    """The share of everyone with the positive decision. Ties may keep it from `top`."""
    groups: tuple[GroupAtCutOff, ...]


class CutOffTable(Part, frozen=True, kw_only=True):
    """One attribute's groups at each cut-off, in the order of the share selected."""

    by: tuple[str, ...]
    reference: Group
    """The reference that was given, or else the largest group."""
    rows: tuple[AtCutOff, ...]
    errors_withheld: bool
    """Whether error rates are left out, because those who have a label do not stand for the rest."""


class GroupInQuantile(Part, frozen=True, kw_only=True):
    """One group's people in one range of scores."""

    group: Group
    n: int
    share: Estimate
    """Of all the group's people."""
    outcome_rate: Estimate | None
    """Among those with a label. None without labels."""


class Quantile(Part, frozen=True, kw_only=True):
    """A range of scores. None is an open end."""

    from_: float | None = field(name="from")
    below: float | None
    share: float
    """Of everyone. Equal scores stay together, so it may be far from an equal part."""
    groups: tuple[GroupInQuantile, ...]


class QuantileTable(Part, frozen=True, kw_only=True):
    """One attribute's groups in each quantile of everyone's scores, from the lowest."""

    by: tuple[str, ...]
    asked: int
    """The number of quantiles that was asked for. Ties may allow fewer."""
    rows: tuple[Quantile, ...]
    outcome: str | None
    """The label that a high score predicts, in words. None without labels."""
    labels_are_selective: bool
    """Whether who has a label depends on the decision or the score, so that outcome rates describe only them."""
