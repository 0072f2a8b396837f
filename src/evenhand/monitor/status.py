"""What the monitor knows, as a result."""

import datetime
from collections.abc import Mapping
from typing import Literal, Self

import msgspec

from evenhand.assess.change.explanation import Explanation
from evenhand.data.column_settings import ColumnSettings
from evenhand.govern.checks import Bounded
from evenhand.govern.files import GuardedRecord
from evenhand.govern.withholding.sizes import GroupSize
from evenhand.metrics.criteria import IntervalVerdict
from evenhand.monitor.alerts import Alert
from evenhand.output import PathLike
from evenhand.parts import Estimate, Group, Part, changed

BatchOutcome = Literal["added", "unchanged", "labels updated", "replaced"]
StatusVerdict = Literal["breach", "warning", "inconclusive", "pass"]
"""How a model stands, worst first:

- "breach": a binding limit is in breach, acknowledged or not.
- "warning": another alert is open or is a fault that lasts, or a recent figure is surely outside its limit,
  if only by one of two estimators.
- "inconclusive": nothing is amiss, but some limit is not shown to be met, or the data is old.
- "pass": every recent figure is surely inside its limit.
"""


class MonitorSettings(ColumnSettings, frozen=True, kw_only=True):
    """The policy's columns and error rates."""

    false_alarm_rate: float
    confidence: float
    favorable: str | None = None


class LatestBatch(Part, frozen=True, kw_only=True):
    """The last batch of the history."""

    name: str
    day: str
    version: str | None
    n: int


class Replacement(Part, frozen=True, kw_only=True):
    """A batch's rows before and after some or all of it was replaced."""

    batch: str
    before: int
    after: int
    days: tuple[str, ...] = ()
    """The days whose stored counts were discarded."""
    discarded_parts: dict[str, int] | None = None
    """The rows that went from each named part, where data without a part took its place."""


class WorstPair(Part, frozen=True, kw_only=True):
    """The two groups with the best evidence of a gap under a limit."""

    metric: str
    group: Group
    against: Group
    estimate: Estimate
    """With the pair's own interval: `group` over `against` under a ratio limit, and otherwise `group` less it."""
    value: Estimate
    """The group's own. Like `against_value`, its interval does not allow for variation between batches."""
    against_value: Estimate
    among: int | None = None
    """The rows that the group's value is taken over, if it is a plain rate of a known group."""


class GroupPair(Part, frozen=True, kw_only=True):
    """A group, and the one that it is held against."""

    group: Group
    against: Group


class EstimatorReading(Part, frozen=True, kw_only=True):
    """A limit by one of the two estimators, where groups are known only as probabilities."""

    estimator: str
    """"weighted" or "regression"."""
    estimate: Estimate
    verdict: IntervalVerdict
    pair: WorstPair


class LimitReading(Bounded, frozen=True, kw_only=True):
    """One limit for one comparison, measured on some batches with an ordinary interval."""

    name: str
    by: tuple[str, ...]
    estimate: Estimate
    text: str
    batch: str | None = None
    """The batch that it is of, if it had to look back for labels."""
    wholly_outside: bool = False
    """Whether its interval, or one estimator's, is beyond the limit. It stays where the figures are withheld."""
    in_points: bool | None = None
    """Whether it is a difference between shares. None in a result that was saved without this and the fields below."""
    reference: Group | None = None
    """The group that each other was held against. None where all pairs were compared."""
    sizes: tuple[GroupSize, ...] = ()
    """Those of the groups that it names, by which a page knows what to withhold."""
    pair: WorstPair | None = None
    """The pair that `text` quotes, in a recent reading, a quarter's, or one side of a comparison."""
    widest: GroupPair | None = None
    """The two groups whose gap the estimate is. They may be small, and need not be those of `pair`."""
    loosest: GroupPair | None = None
    """In a recent reading, the two groups whose gap could be the widest: the worse end of the estimate's interval."""
    lowest: Group | None = None
    """The group whose value the estimate is, if it is one group's."""
    estimators: tuple[EstimatorReading, ...] = ()
    """With `probabilities`, each one alone. `estimate` is the worse of the two, and spans both."""

    @property
    def looks_outside(self) -> bool:
        """Whether the figure itself is on the wrong side of its bound, surely or not."""
        value, bound = self.estimate.value, self.bound
        return value is not None and (value < bound.value if bound.is_floor else value > bound.value)

    @property
    def lies_outside(self) -> bool:
        """Whether its whole interval, or one estimator's, is on the wrong side of its bound."""
        if self.in_points is not None:
            return self.wholly_outside
        bound, estimate = self.bound, self.estimate  # An earlier release saved it.
        if bound.is_floor:
            return estimate.high is not None and estimate.high < bound.value
        return estimate.low is not None and estimate.low > bound.value


class RecentReading(LimitReading, frozen=True, kw_only=True):
    """One limit on its recent batches together. The interval allows for variation between them, and for ids."""

    verdict: IntervalVerdict
    first: str
    last: str
    """The last batch pooled. For a limit that needs labels, it is the last that has any."""
    batches: int
    n: int
    """The rows behind it. For a limit that needs labels, those that have one."""
    labelled: bool = False
    """Whether the limit needs labels."""
    side: str | None = None
    """For a recommender: "users", where `n` counts each measured user once a batch, or "creators", for impressions."""
    warning: bool = False
    """Whether it is surely outside the limit, with no breach alert to say so."""
    only_outcome: Literal["positive", "negative"] | None = None
    """The outcome, if everyone with a label in these batches had the same. Some error rates are then undefined."""
    is_partly_measured: bool = False
    """Whether some people, group or rate could not be judged, which rules out a pass."""
    doubts: tuple[str, ...] = ()
    """What could not be judged, in sentences."""
    is_inside: bool = False
    """Whether what could be judged is surely inside the limit."""
    reaches_back: bool = False
    """Whether it pools a longer history, which is surely outside the limit while the latest batches cannot tell."""

    @property
    def is_outside(self) -> bool:
        """Whether it is surely outside the limit, if only by one of two estimators."""
        return self.verdict == "fail" or any(one.verdict == "fail" for one in self.estimators)


class Freshness(Part, frozen=True, kw_only=True):
    """Whether batches are still arriving. Dates are ISO text, and `on` judges a saved one on a later day."""

    today: str
    last_day: str
    """The last day that the batches cover."""
    received: str | None
    """When the last batch was added, if that is known."""
    current_until: str | None
    """The last day on which these batches count as current."""
    due: str | None
    """The last day on which the next batch is on time. It is later than `current_until` if the last came late."""

    @property
    def age_days(self) -> int:
        """The days since `last_day`."""
        age = datetime.date.fromisoformat(self.today) - datetime.date.fromisoformat(self.last_day)
        return max(age.days, 0)

    @property
    def old(self) -> bool:
        """Whether the batches are too old to say how the model stands today."""
        return self.current_until is not None and self.today > self.current_until

    @property
    def stopped(self) -> bool:
        """Whether the next batch is overdue."""
        return self.due is not None and self.today > self.due

    def on(self, today: datetime.date) -> "Freshness":
        """The same feed on another day, if nothing has been added."""
        return changed(self, today=today.isoformat())

    def bearing_on(self, verdict: StatusVerdict) -> StatusVerdict:
        """A verdict, made no better than the age of the data allows."""
        if self.stopped and verdict != "breach":
            return "warning"
        return "inconclusive" if self.old and verdict == "pass" else verdict


class SeriesPoint(Part, frozen=True, kw_only=True):
    """One batch of the dashboard, or several together if the history is long."""

    batches: tuple[str, ...]
    version: str | None
    n: int
    estimates: tuple[Estimate, ...]
    """One for each of the status's `limits`."""
    weighted: tuple[Estimate, ...] = ()
    """With `probabilities`, the same by one estimator alone."""
    regression: tuple[Estimate, ...] = ()
    fewest: tuple[int | None, ...] = ()
    """For each estimate, the size of the smallest group that it is of."""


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
    recent: tuple[RecentReading, ...] = ()
    """Each followed limit on its recent batches together."""
    freshness: Freshness | None = None
    verdict: StatusVerdict | None = None
    """One word for it all. Like `freshness`, it is None only in a result that an earlier release saved."""
    past_alerts: list[Alert] | None = None
    """Every alert that is acknowledged or has recovered."""
    series: tuple[SeriesPoint, ...] | None = None
    versions: tuple[ModelVersion, ...] | None = None
    quarter: Quarter | None = None
    labelled: tuple[LabelledCohort, ...] | None = None
    added: Mapping[str, BatchOutcome] | None = None
    """What became of each batch that was given, by name."""
    replaced: tuple[Replacement, ...] = ()
    undelivered: int
    """The events that still wait for the webhook."""

    @property
    def warnings(self) -> list[RecentReading]:
        """The recent figures that are surely outside their limits, although no breach alert says so."""
        return [reading for reading in self.recent if reading.warning]

    @property
    def exit_status(self) -> int:
        """For cron: 1 for an open breach of a binding limit, 3 for any other alert, warning or unsent event, else 0."""
        if any(alert.exit_status == 1 for alert in self.alerts):
            return 1
        if self.alerts or self.warnings or self.undelivered:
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
        return isinstance(other, Explanation) and self._undated() == other._undated()

    def __ne__(self, other: object) -> bool:
        return not self == other
