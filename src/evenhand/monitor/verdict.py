"""What the alerts and the recent figures come to together."""

from collections.abc import Sequence

from evenhand.monitor.alerts import Alert
from evenhand.monitor.status import Freshness, RecentReading, StatusVerdict
from evenhand.parts import changed

_MAY_BE_INTENDED = ("drift", "new_group", "vanished_group", "low_volume", "rate_collapse")
"""These can last for ever with nothing wrong, so acknowledging one settles it."""


def has_breach(reading: RecentReading, lasting: Sequence[Alert]) -> bool:
    """Whether one of some alerts is a breach of a reading's limit."""
    in_breach = {(alert.limit, alert.bound, alert.by) for alert in lasting if alert.kind == "breach"}
    return (reading.name, reading.bound, reading.by) in in_breach


def with_warnings(
    recent: Sequence[RecentReading], lasting: Sequence[Alert], waived: set[str]
) -> tuple[RecentReading, ...]:
    """The readings, with a warning on each that fails although its limit is not waived and has no breach alert."""

    def is_unannounced(reading: RecentReading) -> bool:
        return reading.name not in waived and not has_breach(reading, lasting)

    return tuple(changed(one, warning=one.is_outside and is_unannounced(one)) for one in recent)


def _still_matters(alert: Alert) -> bool:
    return alert.acknowledged is None or alert.kind not in _MAY_BE_INTENDED


def verdict_of(
    recent: Sequence[RecentReading], lasting: Sequence[Alert], freshness: Freshness, *, labels_are_stale: bool = False
) -> StatusVerdict:
    """The one word for a status. `lasting` holds the alerts that have not recovered."""
    if any(alert.kind == "breach" and alert.counts for alert in lasting):
        return "breach"
    if any(map(_still_matters, lasting)) or any(reading.is_outside for reading in recent):
        return "warning"
    is_met = not labels_are_stale and all(reading.verdict == "pass" for reading in recent)
    return freshness.bearing_on("pass" if is_met else "inconclusive")
