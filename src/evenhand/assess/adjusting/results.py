"""The result of `evenhand.adjusted`, and its parts."""

from collections.abc import Mapping
from typing import Literal

from evenhand.data.column_settings import ColumnSettings
from evenhand.metrics.unknown_groups import UnknownGroups
from evenhand.parts import Estimate, Group, Part
from evenhand.result import Record

Form = Literal["categories", "line", "curve", "redundant"]


class AdjustedEffect(Part, frozen=True, kw_only=True):
    """A group less its reference: in the rate of the positive decision, or in the outcome's units."""

    group: Group
    reference: Group
    n: int
    n_reference: int | None = None
    compared: int
    """Those of its `n` who have every factor, and on whom the adjusted gap rests."""
    raw: Estimate
    raw_compared: Estimate | None = None
    """The raw gap among those who have every factor, if some do not."""
    adjusted: Estimate
    """The average marginal effect: the change from the reference to this group, averaged over everyone compared."""
    odds_ratio: Estimate
    established: bool
    """Whether the adjusted gap differs from zero, allowing for the number of comparisons."""
    overlap: float | None
    """The share of the two groups' distributions of factors that is common to both, from 0 to 1."""
    cautions: tuple[str, ...]
    """Reasons to trust the adjusted gap less than its interval says."""
    mean: float | None = None
    """The group's rate or mean, before any factor. Less `reference_mean`, it is `raw`."""
    reference_mean: float | None = None


class FactorForm(Part, frozen=True, kw_only=True):
    """How a factor entered the model of one attribute."""

    attribute: str
    factor: str
    form: Form
    """A redundant factor is constant, or follows from those before it."""
    columns: int
    cuts: tuple[float, ...]
    """The outcome steps just above each of these values."""


class MissingFactor(Part, frozen=True, kw_only=True):
    """The people of one group who lack one factor."""

    factor: str
    group: Group
    n: int
    share: float
    kept: bool
    """Whether they were compared all the same, with "missing" as their value."""


class AdjustedSettings(ColumnSettings, frozen=True, kw_only=True):
    """What `evenhand.adjusted` was asked."""

    outcome: str | None
    factors: tuple[str, ...]
    categorical: tuple[str, ...]
    linear: tuple[str, ...]
    keep_missing: tuple[str, ...]
    reference: Mapping[str, str]
    favorable: str | None
    confidence: float


class Adjusted(Record, frozen=True, kw_only=True, tag="adjusted"):
    """The result of `evenhand.adjusted`."""

    settings: AdjustedSettings
    rows: int
    effects: tuple[AdjustedEffect, ...]
    factors: tuple[FactorForm, ...]
    missing_factors: tuple[MissingFactor, ...]
    unknown_groups: tuple[UnknownGroups, ...] = ()
    """The attributes that are unknown so unevenly between the decisions that their gaps are distorted."""
