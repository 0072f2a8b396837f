"""Alerts on their way out: a webhook, and Prometheus's text format."""

import datetime
import http.client
import json
import threading
import urllib.parse
import urllib.request
from collections import Counter

from evenhand.errors import InputError, plural, require
from evenhand.govern.judging import bound_of
from evenhand.monitor.store import opened
from evenhand.output import PathLike, write_text
from evenhand.parts import Json

TIMEOUT = 10.0
KINDS = ("breach", "drift", "new_group", "vanished_group", "missing_groups", "review_due")


def checked(address: str | None) -> str | None:
    """Refuse an address that is not http or https. Addresses may hold secrets, so none is ever shown or stored."""
    if address and not address.lower().startswith(("http://", "https://")):
        raise InputError("The webhook must be an http:// or https:// address.")
    return address or None


class _NoRedirect(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, *_: object) -> None:
        """A redirected POST would arrive without its body, at an address that the user did not name."""


def _post(address: str, event: int, message: Json) -> str | None:
    """Why a delivery failed, or None."""
    outcome: list[str | None] = ["timed out"]

    def send() -> None:
        body = json.dumps({"id": event, **message}).encode()
        try:
            request = urllib.request.Request(address, body, {"Content-Type": "application/json"})
            urllib.request.build_opener(_NoRedirect).open(request, timeout=TIMEOUT).close()
            outcome.append(None)
        except (OSError, ValueError, http.client.HTTPException) as error:
            outcome.append(
                f"status {error.code}" if hasattr(error, "code") else type(getattr(error, "reason", error)).__name__
            )

    # The socket's time-out is for each read, so a server that drips its answer needs one on the whole as well.
    sender = threading.Thread(target=send, daemon=True)
    sender.start()
    sender.join(TIMEOUT)
    return outcome[-1]


def deliver(path: PathLike, address: str) -> tuple[int, str | None]:
    """Send the waiting events in order, at least once each. Returns how many are left, and why."""
    with opened(path) as store:
        waiting = store.outbox()
    for sent, (event, message) in enumerate(waiting):
        if problem := _post(address, event, message):
            return (
                len(waiting) - sent,
                f"The webhook failed ({problem}). {plural(len(waiting) - sent, 'event')} will be tried again on the "
                f"next run.",
            )
        with opened(path) as store:
            store.run("DELETE FROM outbox WHERE id = ?", [event])
    return 0, None


def prometheus(status: Json, path: PathLike | None) -> str:
    """Gauges for a node exporter's text-file collector."""
    client = require("prometheus_client", "prometheus")
    registry = client.CollectorRegistry()

    def gauge(name: str, meaning: str, *labels: str) -> object:
        return client.Gauge(f"evenhand_{name}", meaning, ["model", *labels], registry=registry)

    def put(metric: object, value: float | None, *labels: str) -> None:
        metric.labels(status["model"], *labels).set(float("nan") if value is None else value)  # type: ignore[attr-defined]

    meanings = {
        "value": "on the latest batch",
        "low": "at the low end of its interval",
        "high": "at the high end of its interval",
        "bound": "at most or least allowed",
    }
    gauges = {
        end: gauge(f"limit_{end}", f"The measure of a limit, {meaning}.", "limit", "by", "kind")
        for end, meaning in meanings.items()
    }
    series = [(limit["name"], ",".join(limit["by"]), bound_of(limit)[0]) for limit in status["limits"]]
    uses = Counter(series)
    for limit, (name, by, kind) in zip(status["limits"], series, strict=True):
        title = name if uses[name, by, kind] == 1 else f"{name} ({kind} {limit[kind]})"
        for end, metric in gauges.items():
            put(metric, limit[kind] if end == "bound" else limit["estimate"].get(end), title, by, kind)
    alerts = gauge("open_alerts", "Alerts that are neither acknowledged nor recovered.", "kind")
    seen = gauge("acknowledged_alerts", "Alerts that are acknowledged and have not recovered.", "kind")
    for kind in KINDS:
        put(alerts, sum(alert["kind"] == kind for alert in status["alerts"]), kind)
        put(seen, sum(alert["kind"] == kind for alert in status.get("acknowledged_alerts", [])), kind)
    day = datetime.datetime.fromisoformat(status["latest"]["day"]).replace(tzinfo=datetime.UTC)
    put(gauge("batches", "Batches in the store."), status["batches"])
    put(gauge("latest_batch_people", "People in the latest batch."), status["latest"]["n"])
    put(gauge("latest_batch_timestamp_seconds", "The day of the latest batch."), day.timestamp())
    put(gauge("undelivered_events", "Webhook events that are waiting."), status["undelivered"])
    text = str(client.generate_latest(registry).decode())
    if path is not None:
        write_text(path, text)
    return text
