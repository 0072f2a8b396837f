"""An overview as gauges. Their names differ from a status's, so one collector can read both."""

import datetime
import math

from evenhand.errors import require
from evenhand.monitor.overview import WORST_FIRST, Overview
from evenhand.monitor.summaries import ModelSummary
from evenhand.output import PathLike, write_text

_MEANINGS = {
    "exit_status": "1 for an open breach, 3 for anything else that needs attention, else 0.",
    "open_alerts": "Alerts that are neither acknowledged nor recovered.",
    "acknowledged_alerts": "Alerts that are acknowledged and have not recovered.",
    "undelivered_events": "Webhook events that are waiting.",
    "feed_stopped": "1 if the next batch is overdue.",
    "last_day_timestamp_seconds": "The last day that the batches cover.",
}


def prometheus(overview: Overview, path: PathLike | None) -> str:
    """The text for a node exporter's text-file collector, also written to `path` if that is given."""
    client = require("prometheus_client", "prometheus")
    registry = client.CollectorRegistry()
    verdicts = client.Gauge(
        "evenhand_overview_verdict", "1 for a model's verdict, else 0.", ["model", "verdict"], registry=registry
    )
    gauges = {
        name: client.Gauge(f"evenhand_overview_{name}", meaning, ["model"], registry=registry)
        for name, meaning in _MEANINGS.items()
    }
    for row in overview.models:
        for verdict in WORST_FIRST:
            verdicts.labels(row.model, verdict or "unknown").set(verdict == row.verdict)
        values = _values(row)
        for name, gauge in gauges.items():
            gauge.labels(row.model).set(values.get(name, math.nan))
    text = str(client.generate_latest(registry).decode())
    if path is not None:
        write_text(path, text)
    return text


def _values(row: ModelSummary) -> dict[str, float]:
    values: dict[str, float] = {"exit_status": row.exit_status, "undelivered_events": row.undelivered}
    if row.freshness is None:
        return values
    last_day = datetime.datetime.fromisoformat(row.freshness.last_day).replace(tzinfo=datetime.UTC)
    return values | {
        "open_alerts": len(row.alerts),
        "acknowledged_alerts": len(row.acknowledged),
        "feed_stopped": row.freshness.stopped,
        "last_day_timestamp_seconds": last_day.timestamp(),
    }
