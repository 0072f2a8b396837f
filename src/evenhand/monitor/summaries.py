"""How one model stands, in the few words that each run saves for the overview."""

import datetime
from typing import Self

from evenhand.govern.withholding.sizes import GroupSize, fewest_of
from evenhand.monitor.status import Freshness, LatestBatch, Status, StatusVerdict
from evenhand.parts import Part, changed

SUMMARY_KEY = "summary"


class OpenAlert(Part, frozen=True, kw_only=True):
    """An alert that is neither acknowledged nor recovered."""

    id: int
    kind: str
    text: str
    sizes: tuple[GroupSize, ...] = ()
    """Those of the groups that it names, by which a page knows what to withhold."""


class ModelSummary(Part, frozen=True, kw_only=True):
    """One model of a store. Without a saved summary, it has only its name and no verdict."""

    model: str
    verdict: StatusVerdict | None = None
    exit_status: int = 3
    """What `evenhand monitor status` would exit with."""
    alerts: tuple[OpenAlert, ...] = ()
    acknowledged: tuple[str, ...] = ()
    """The kind of each alert that is acknowledged, and has not recovered."""
    warnings: tuple[str, ...] = ()
    """The recent figures that are surely outside their limits, although no alert says so."""
    fewest: tuple[int | None, ...] = ()
    """For each warning, the size of the smallest group that it is of."""
    is_disputed: bool = False
    """Whether a warning rests on only one of the two estimators."""
    probabilities: tuple[str, ...] = ()
    """The columns that stand for its groups, if those are known only as probabilities."""
    withhold_under: int | None = None
    """That of its policy."""
    undelivered: int = 0
    """The events that still wait for the webhook."""
    batches: int | None = None
    latest: LatestBatch | None = None
    freshness: Freshness | None = None
    checked: str | None = None
    """The day on which the monitor last ran with its policy. Waivers and reviews were judged then."""

    @classmethod
    def of(cls, status: Status, today: datetime.date) -> Self:
        """What the overview needs of a status."""
        return cls(
            model=status.model,
            verdict=status.verdict,
            exit_status=status.exit_status,
            alerts=tuple(
                OpenAlert(id=alert.id, kind=alert.kind, text=alert.text, sizes=alert.sizes) for alert in status.alerts
            ),
            acknowledged=tuple(alert.kind for alert in status.acknowledged_alerts),
            warnings=tuple(reading.text for reading in status.warnings),
            fewest=tuple(fewest_of(reading.sizes) for reading in status.warnings),
            is_disputed=any(reading.verdict != "fail" for reading in status.warnings),
            probabilities=tuple(status.settings.probabilities or ()),
            withhold_under=status.withhold_under,
            batches=status.batches,
            latest=status.latest,
            freshness=status.freshness,
            checked=today.isoformat(),
        )

    def on(self, today: datetime.date, undelivered: int) -> Self:
        """The same model today. A job that has died raises no alert, so its silence must be judged here."""
        if self.freshness is None or self.verdict is None:
            return changed(self, undelivered=undelivered)
        freshness = self.freshness.on(today)
        is_unheeded = freshness.stopped and "feed_stopped" not in self.acknowledged
        exit_status = self.exit_status
        if exit_status == 0 and (is_unheeded or undelivered):
            exit_status = 3
        verdict = freshness.bearing_on(self.verdict)
        return changed(self, verdict=verdict, exit_status=exit_status, freshness=freshness, undelivered=undelivered)
