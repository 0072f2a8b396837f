"""The result of `evenhand.mitigate.compare`."""

from msgspec import UNSET, UnsetType

from evenhand.mitigate.certificate import Certificate
from evenhand.parts import Estimate, Group, Part
from evenhand.result import Record


class ComparisonSettings(Part, frozen=True, kw_only=True):
    """How the candidates were fitted and measured."""

    constraint: str
    favorable: str | None
    confidence: float | None
    threshold: float | None
    test_size: float
    random_state: int | None
    reference: Group | None = None
    """The group that each other is held against. Without one, gaps are between the two farthest groups."""


class GroupEffect(Part, frozen=True, kw_only=True):
    """What a candidate changes for one group, from the baseline."""

    group: Group
    rate_change: Estimate
    """In the favourable rate, or without a favourable decision in the selection rate."""
    accuracy_change: Estimate


class Candidate(Part, frozen=True, kw_only=True):
    """One model, measured on the held-out rows. If it could not be fitted, it has an `error` and no figures."""

    name: str
    attribute_use: str
    error: str | None = None
    accuracy: Estimate | None = None
    difference: Estimate | None = None
    """The largest gap between two groups in a constrained rate."""
    ratio: Estimate | None = None
    accuracy_change: Estimate | None = None
    """From the baseline, paired on the same people, as is `difference_change`."""
    difference_change: Estimate | None = None
    groups: tuple[GroupEffect, ...] = ()
    certificate: Certificate | UnsetType | None = UNSET
    """None for a model that promises no limit."""


class Comparison(Record, frozen=True, kw_only=True, tag="comparison"):
    """The result of `compare`. Every candidate is in it, also those that could not be fitted.

    Attributes
    ----------
    candidates : tuple
        The baseline first. Each has a `name`, and either an `error` or its `accuracy`, `difference` and `ratio`,
        their changes from the baseline, its `groups` and its `certificate`.
    rows, test_rows : int
        All the rows, and those that were held out to measure on.
    people, test_people : int or None
        The different ids among them. None without `ids`.
    """

    settings: ComparisonSettings
    rows: int
    test_rows: int
    candidates: tuple[Candidate, ...]
    people: int | None = None
    test_people: int | None = None
