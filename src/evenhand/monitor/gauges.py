"""A status as gauges, in Prometheus's text format."""

import datetime
import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar, get_args

from evenhand.errors import require
from evenhand.monitor.alerts import Alert, AlertKind
from evenhand.monitor.status import LimitReading, RecentReading, Status, StatusVerdict
from evenhand.output import PathLike, write_text

Reading = TypeVar("Reading", bound=LimitReading)

_LIMIT_LABELS = ("limit", "by", "kind")


@dataclass(frozen=True)
class _Gauge:
    name: str
    meaning: str
    labels: tuple[str, ...]
    """The names of its labels, besides the model's."""
    values: Mapping[tuple[str, ...], float | None]
    """Each value, by the values of those labels."""


def prometheus(status: Status, path: PathLike | None) -> str:
    """The text for a node exporter's text-file collector, also written to `path` if that is given."""
    client = require("prometheus_client", "prometheus")
    registry = client.CollectorRegistry()
    for gauge in _gauges(status):
        family = client.Gauge(f"evenhand_{gauge.name}", gauge.meaning, ["model", *gauge.labels], registry=registry)
        for labels, value in gauge.values.items():
            family.labels(status.model, *labels).set(math.nan if value is None else value)
    text = str(client.generate_latest(registry).decode())
    if path is not None:
        write_text(path, text)
    return text


def _gauges(status: Status) -> Iterator[_Gauge]:
    limits = _by_labels(status.limits)
    values = {labels: limit.estimate.value for labels, limit in limits.items()}
    lows = {labels: limit.estimate.low for labels, limit in limits.items()}
    highs = {labels: limit.estimate.high for labels, limit in limits.items()}
    bounds = {labels: limit.bound.value for labels, limit in limits.items()}
    yield _Gauge("limit_value", "The measure of a limit, on the latest batch that has it.", _LIMIT_LABELS, values)
    yield _Gauge("limit_low", "The measure of a limit, at the low end of its interval.", _LIMIT_LABELS, lows)
    yield _Gauge("limit_high", "The measure of a limit, at the high end of its interval.", _LIMIT_LABELS, highs)
    yield _Gauge("limit_bound", "The measure of a limit, at most or least allowed.", _LIMIT_LABELS, bounds)

    yield from _recent_gauges(status)
    yield _by_kind("open_alerts", "Alerts that are neither acknowledged nor recovered.", status.alerts)
    yield _by_kind(
        "acknowledged_alerts", "Alerts that are acknowledged and have not recovered.", status.acknowledged_alerts
    )

    day = datetime.datetime.fromisoformat(status.latest.day).replace(tzinfo=datetime.UTC)
    yield _single("batches", "Batches in the store.", status.batches)
    yield _single("latest_batch_people", "People in the latest batch.", status.latest.n)
    yield _single("latest_batch_timestamp_seconds", "The day of the latest batch.", day.timestamp())
    yield _single("undelivered_events", "Webhook events that are waiting.", status.undelivered)


def _recent_gauges(status: Status) -> Iterator[_Gauge]:
    recent = _by_labels(status.recent)

    def each(name: str, meaning: str, value: Callable[[RecentReading], float | None]) -> _Gauge:
        return _Gauge(name, meaning, _LIMIT_LABELS, {labels: value(one) for labels, one in recent.items()})

    yield each("recent_value", "The measure of a limit, on its recent batches.", lambda one: one.estimate.value)
    yield each("recent_low", "The low end of the recent interval.", lambda one: one.estimate.low)
    yield each("recent_high", "The high end of the recent interval.", lambda one: one.estimate.high)
    yield each("recent_outside", "1 if the recent figure is surely outside.", lambda one: one.is_outside)
    yield each("recent_inside", "1 if the recent figure is surely inside.", lambda one: one.verdict == "pass")
    yield _single("warnings", "Recent figures that are surely outside, with no breach alert.", len(status.warnings))
    if status.verdict:
        states: dict[tuple[str, ...], float] = {(word,): word == status.verdict for word in get_args(StatusVerdict)}
        yield _Gauge("status", "1 for the status's verdict, and 0 for the others.", ("verdict",), states)
    if status.freshness and status.freshness.due:
        end = datetime.datetime.fromisoformat(status.freshness.due) + datetime.timedelta(days=1)
        seconds = end.replace(tzinfo=datetime.UTC).timestamp()
        yield _single("next_batch_due_timestamp_seconds", "When the feed counts as stopped.", seconds)


def _by_labels(limits: Sequence[Reading]) -> dict[tuple[str, ...], Reading]:
    """Limits by the values of `_LIMIT_LABELS`. Those that would share them get their bound in their name."""
    uses = Counter((limit.name, limit.by, limit.bound.kind) for limit in limits)
    labelled: dict[tuple[str, ...], Reading] = {}
    for limit in limits:
        kind, bound = limit.bound
        title = limit.name if uses[limit.name, limit.by, kind] == 1 else f"{limit.name} ({kind} {bound})"
        labelled[title, ",".join(limit.by), kind] = limit
    return labelled


def _by_kind(name: str, meaning: str, alerts: Sequence[Alert]) -> _Gauge:
    counts = Counter(alert.kind for alert in alerts)
    return _Gauge(name, meaning, ("kind",), {(kind,): counts[kind] for kind in get_args(AlertKind)})


def _single(name: str, meaning: str, value: float) -> _Gauge:
    return _Gauge(name, meaning, (), {(): value})
