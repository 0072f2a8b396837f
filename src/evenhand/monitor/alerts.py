"""An alert, and the event that tells a webhook of it."""

from typing import Literal

from msgspec import UNSET, UnsetType

from evenhand.assess.change.explanation import Explanation
from evenhand.govern.withholding.sizes import GroupSize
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
    "rate_collapse",
    "version_outside",
]

URGENT: tuple[AlertKind, ...] = ("breach", "version_outside", "one_decision", "rate_collapse")
"""The kinds that say that people are being harmed now, gravest first."""
_GRAVEST_FIRST = (*URGENT, "feed_stopped", "missing_decisions", "low_volume", "drift", "missing_groups")


def gravity(kind: str) -> int:
    """A key that sorts alerts with the gravest first."""
    return _GRAVEST_FIRST.index(kind) if kind in _GRAVEST_FIRST else len(_GRAVEST_FIRST)


_ADVICE: dict[AlertKind, str] = {
    "breach": "Tell the model's owner, check what was released at that time, and run the gate on recent rows.",
    "drift": "Check what changed at that time. A drift is no breach, so acknowledge it if the change was intended.",
    "new_group": "If the value is right, acknowledge the alert. If not, mend the feed and replace the batch.",
    "vanished_group": "Compare the feed with its source. If the group is rightly gone, acknowledge the alert.",
    "missing_groups": "Check the column or the join that supplies the attribute, then replace the batches since.",
    "review_due": "Ask for the review to be recorded.",
    "feed_stopped": "Check the job that adds the batches. Until it runs, nothing here says how the model stands.",
    "low_volume": "Check for a partial export or a new filter. If the fall is real, acknowledge the alert.",
    "one_decision": "Check the model's service, its inputs and any fallback rule now. Equal rates prove nothing here.",
    "missing_decisions": "Find what happens to those people, such as a time-out, and record their decisions.",
    "rate_collapse": "Check the model's service, its inputs and any fallback rule now. If intended, acknowledge it.",
    "version_outside": "Halt that version's roll-out, tell the model's owner, and run `evenhand monitor versions`.",
}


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
    sizes: tuple[GroupSize, ...] = ()
    """Those of the groups that it names, by which a page knows what to withhold."""
    batch: str
    """The batch that raised it."""
    since: str | None = None
    """The batch in which the change probably began."""
    text: str
    explanation: Explanation | UnsetType | None = UNSET
    """Why the gap moved. It is None if that cannot be said, and unset, which is also false, for other kinds."""
    figure: str | None = None
    """For a breach, the group's pooled figure when it was raised, as a sentence."""
    next_step: str | None = None
    """What to do, where the evidence says more than the kind does."""
    acknowledged: Acknowledgement | None
    recovered: str | None
    """The latest batch when it was found to be over, or was closed by the policy."""
    closed_by_policy: bool = False
    """Whether an edit of the policy ended it, and not the data. Nothing need have got better."""
    counts: bool
    """Whether its limit is binding today, and not waived. It is false for an alert that has no `limit`."""

    @property
    def exit_status(self) -> int:
        """What it alone makes a command exit with: 1 for a breach that counts, else 3, and 0 once it is closed."""
        if self.acknowledged or self.recovered:
            return 0
        return 1 if self.kind == "breach" and self.counts else 3

    @property
    def advice(self) -> str:
        """What to do next."""
        return self.next_step or _ADVICE[self.kind]


class AlertEvent(Part, frozen=True, kw_only=True):
    """What a webhook is sent, with the event's `id` and its `text` for a chat tool."""

    event: Literal["opened", "recovered", "closed"]
    """An alert is "closed" by an edit of the policy."""
    model: str
    alert: Alert

    @property
    def exit_status(self) -> int:
        """That of its alert."""
        return self.alert.exit_status
