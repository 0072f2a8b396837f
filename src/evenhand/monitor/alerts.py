"""An alert, and the event that tells a webhook of it."""

from typing import Literal

from msgspec import UNSET, UnsetType

from evenhand.assess.change.explanation import Explanation
from evenhand.parts import Group, Part

AlertKind = Literal[
    "breach",
    "drift",
    "new_group",
    "vanished_group",
    "missing_groups",
    "review_due",
    "feed_stopped",
    "low_volume",
    "one_decision",
    "missing_decisions",
]


class Acknowledgement(Part, frozen=True, kw_only=True):
    """That somebody has seen an alert."""

    date: str
    note: str


class Alert(Part, frozen=True, kw_only=True):
    """Something that the monitor noticed. Only a breach or a drift has the fields about a limit."""

    id: int
    kind: AlertKind
    limit: str | None = None
    bound: tuple[str, float] | None = None
    """The limit's kind of bound, such as "min_ratio", and its value."""
    by: tuple[str, ...] | None = None
    values: tuple[str, ...] | None = None
    """The groups that are new, or have vanished."""
    metric: str | None = None
    group: Group | None = None
    """The group that is worse off."""
    reference: Group | None = None
    """The group that it was held against."""
    batch: str
    """The batch that raised it."""
    since: str | None = None
    """The batch in which the change probably began."""
    text: str
    explanation: Explanation | UnsetType | None = UNSET
    """Why the gap moved. It is None if that cannot be said, and unset, which is also false, for other kinds."""
    figure: str | None = None
    """For a breach or a drift, the pair's pooled figure when it was raised, as a sentence."""
    next_step: str | None = None
    acknowledged: Acknowledgement | None
    recovered: str | None
    """The latest batch when it was found to be over."""
    counts: bool
    """Whether its limit is binding today, and not waived."""


class AlertEvent(Part, frozen=True, kw_only=True):
    """What a webhook is sent, with the event's `id`."""

    event: Literal["opened", "recovered"]
    model: str
    alert: Alert
