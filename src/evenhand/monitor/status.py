"""What the monitor knows, as a result."""

from collections.abc import Mapping
from typing import Literal, Self

import msgspec

from evenhand.assess.change.explanation import Explanation
from evenhand.data.columns import ColumnSettings
from evenhand.govern.checks import Bounded
from evenhand.govern.files import GuardedRecord
from evenhand.monitor.alerts import Alert
from evenhand.output import PathLike
from evenhand.parts import Estimate, Group, Part

BatchOutcome = Literal["added", "unchanged", "labels updated", "replaced"]


class MonitorSettings(ColumnSettings, frozen=True, kw_only=True):
    """The policy's columns and error rates."""

    false_alarm_rate: float
    confidence: float


class LatestBatch(Part, frozen=True, kw_only=True):
    """The last batch of the history."""

    name: str
    day: str
    version: str | None
    n: int


class LimitReading(Bounded, frozen=True, kw_only=True):
    """One limit for one comparison, measured on some batches with an ordinary interval."""

    name: str
    by: tuple[str, ...]
    estimate: Estimate
    text: str


class SeriesPoint(Part, frozen=True, kw_only=True):
    """One batch of the dashboard, or several together if the history is long."""

    batches: tuple[str, ...]
    version: str | None
    n: int
    estimates: tuple[Estimate, ...]
    """One for each of the status's `limits`."""


class ModelVersion(Part, frozen=True, kw_only=True):
    """A version of the model, and the batch from which it ran."""

    version: str | None
    from_: str = msgspec.field(name="from")


class Quarter(Part, frozen=True, kw_only=True):
    """The batches of the last 91 days, together."""

    batches: tuple[str, ...]
    n: int
    limits: tuple[LimitReading, ...]


class LabelledCohort(Part, frozen=True, kw_only=True):
    """How many of a group's people have a label, in the batches of one age."""

    age: str
    group: Group
    n: int
    labelled_share: float


class Status(GuardedRecord, frozen=True, kw_only=True, tag="monitor"):
    """What the monitor knows. From `report`, `to_html()` is the dashboard.

    Only `report` gives `past_alerts`, `series`, `versions`, `quarter` and `labelled`, and only `add` gives `added`.
    """

    settings: MonitorSettings
    model: str
    batches: int
    latest: LatestBatch
    alerts: list[Alert]
    """The alerts that are neither acknowledged nor recovered."""
    acknowledged_alerts: list[Alert]
    """Those that are acknowledged, and have not recovered."""
    limits: tuple[LimitReading, ...]
    """Each followed limit on the latest batch."""
    past_alerts: list[Alert] | None = None
    """Every alert that is acknowledged or has recovered."""
    series: tuple[SeriesPoint, ...] | None = None
    versions: tuple[ModelVersion, ...] | None = None
    quarter: Quarter | None = None
    labelled: tuple[LabelledCohort, ...] | None = None
    added: Mapping[str, BatchOutcome] | None = None
    """What became of each batch that was given, by name."""
    undelivered: int
    """The events that still wait for the webhook."""

    @property
    def exit_status(self) -> int:
        """For cron: 1 for an open breach of a binding limit, 3 for any other open or undelivered alert, else 0."""
        if any(alert.kind == "breach" and alert.counts for alert in self.alerts):
            return 1
        if self.alerts or self.undelivered:
            return 3
        return 0

    def to_prometheus(self, path: PathLike | None = None) -> str:
        """The latest values and open alerts in Prometheus's text format. It needs the `prometheus` extra."""
        from evenhand.monitor.gauges import prometheus  # It imports this module.

        return prometheus(self, self._allowed(path))


class GuardedExplanation(GuardedRecord, Explanation, frozen=True, kw_only=True, dict=True, tag="explain"):
    """An explanation from a store, which is never written over that store or the policy's files."""

    @classmethod
    def of(cls, explanation: Explanation) -> Self:
        """The same explanation, ready for `guarding`."""
        return cls(**msgspec.structs.asdict(explanation))

    def __eq__(self, other: object) -> bool:
        """It equals the plain explanation that its JSON loads as."""
        return isinstance(other, Explanation) and msgspec.structs.asdict(self) == msgspec.structs.asdict(other)

    def __ne__(self, other: object) -> bool:
        return not self == other
