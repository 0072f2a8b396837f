"""Batches, alerts and events as bytes and text, which any kind of store can keep.

Content that the monitor cannot have written raises one of `UNREADABLE`.
"""

import datetime
import json
import zlib

from evenhand.monitor.alerts import Acknowledgement, Alert, AlertEvent
from evenhand.monitor.packing import SIGNATURE, packed, unpacked
from evenhand.monitor.store import Batch, Event
from evenhand.monitor.warning_events import WarningEvent
from evenhand.parts import Estimate, Json, Part, from_plain
from evenhand.ranking.tallies import tally_from_dict

UNREADABLE = (ValueError, LookupError, TypeError, AttributeError, zlib.error)
_KEPT_APART = ("id", "acknowledged", "recovered", "counts")


def encode_tallies(batch: Batch) -> bytes:
    """A batch's tallies and pieces."""
    return packed(batch)


def decode_batch(name: str, day: str, version: str | None, tallies: bytes) -> Batch:
    """The batch whose tallies `encode_tallies` gave, or an earlier release did, as compressed JSON."""
    datetime.date.fromisoformat(day)  # It raises unless this is a date.
    if tallies.startswith(SIGNATURE):
        return unpacked(name, day, version, tallies)
    stored = json.loads(zlib.decompress(tallies))
    extras = {column: tally_from_dict(tally) for column, tally in stored["extras"].items()}
    return Batch(name, day, version, tally_from_dict(stored["tally"]), extras)


def encode_alert(alert: Alert) -> str:
    """What an alert says, without its id and the fields that change after it is raised."""
    return json.dumps({key: value for key, value in alert.to_dict().items() if key not in _KEPT_APART})


def decode_alert(alert_id: int, content: str, acknowledged: str | None, recovered: str | None) -> Alert:
    """The alert whose content `encode_alert` gave. Only a policy can say that it `counts`."""
    kept_apart = {
        "id": alert_id,
        "acknowledged": json.loads(acknowledged) if acknowledged else None,
        "recovered": recovered,
        "counts": False,
    }
    return from_plain(_completed(json.loads(content)) | kept_apart, Alert)


def _completed(alert: Json) -> Json:
    """The earliest stores explained an alert without the two error rates together."""
    explanation = alert.get("explanation")
    if explanation:
        for change in explanation["changes"]:
            change.setdefault("error_rates", Estimate(None, reason="It was not recorded.").to_dict())
    return alert


def encode_acknowledgement(acknowledgement: Acknowledgement) -> str:
    """An acknowledgement as JSON."""
    return _text(acknowledgement)


def encode_event(event: Event) -> str:
    """An event as JSON."""
    return _text(event)


def decode_event(content: str) -> Event:
    """The event that `encode_event` gave."""
    event = json.loads(content)
    if "alert" not in event:
        return from_plain(event, WarningEvent)
    return from_plain(event | {"alert": _completed(event["alert"])}, AlertEvent)


def _text(part: Part) -> str:
    return json.dumps(part.to_dict())
