"""Warnings for a webhook that asks for them. They are no alerts: they have no id, and come and go with the figure."""

from typing import Literal

import msgspec

from evenhand.monitor.status import RecentReading, Status
from evenhand.parts import Part

WARNED = "warned"
"""The store's setting that lists the warnings whose start was queued, and whose end was not."""


class WarnedLimit(Part, frozen=True, kw_only=True):
    """One limit, for one comparison."""

    name: str
    bound: tuple[str, float]
    by: tuple[str, ...]


class WarningEvent(Part, frozen=True, kw_only=True):
    """That a recent figure has gained a warning, or lost it."""

    event: Literal["warning", "warning_ended"]
    model: str
    limit: WarnedLimit
    batch: str
    """The latest at that time."""
    reading: RecentReading | None
    """The limit's recent figure. None if the policy no longer has the limit."""

    @property
    def exit_status(self) -> int:
        """What it alone makes a command exit with."""
        return 3 if self.event == "warning" else 0


def warning_events(status: Status, saved: str | None) -> tuple[list[WarningEvent], str]:
    """What has changed since the setting `WARNED` was saved, and its next value."""
    try:
        told = msgspec.json.decode(saved or "[]", type=list[WarnedLimit])
    except msgspec.DecodeError:
        told = []
    readings = {
        WarnedLimit(name=one.name, bound=(one.bound.kind, one.bound.value), by=one.by): one for one in status.recent
    }
    warned = [limit for limit, reading in readings.items() if reading.warning]

    def event(kind: Literal["warning", "warning_ended"], limit: WarnedLimit) -> WarningEvent:
        latest = status.latest.name
        return WarningEvent(event=kind, model=status.model, limit=limit, batch=latest, reading=readings.get(limit))

    events = [event("warning_ended", limit) for limit in told if limit not in warned]
    events += [event("warning", limit) for limit in warned if limit not in told]
    return events, msgspec.json.encode(warned).decode()
