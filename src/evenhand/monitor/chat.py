"""An event as one message for a chat tool, in which nobody's text can mention, link or format."""

import re
import unicodedata

from evenhand.metrics.catalogue import title_of
from evenhand.metrics.table import by_name
from evenhand.monitor.store import Event
from evenhand.monitor.warning_events import WarningEvent

_LONGEST_PART = 600
# Slack, Teams, Mattermost and Google Chat share no way to escape, so each active sign becomes its full-width twin.
_FULL_WIDTH_OFFSET = 0xFEE0
_ACTIVE = re.compile(r"[<>@\[\]*`~|#\\]|&(?=\S)|:(?=\S)|/(?=/)|(?<![^\W_])_|_(?![^\W_])")
_DOT_IN_ADDRESS = re.compile(r"(?<=\S)[.\u3002\uff0e\uff61](?=[^\W\d]|\d+\.\d|\d+[^\W\d])")
_INERT_DOT = "\N{ONE DOT LEADER}"


def chat_text(event: Event) -> str:
    """The model, what happened to whom, the figure and the next step, each on its own line."""
    if isinstance(event, WarningEvent):
        return "\n".join(map(_inert, _warning_lines(event)))
    alert = event.alert
    title = f"alert {alert.id} ({alert.kind.replace('_', ' ')})"
    if event.event == "closed":
        lines = [
            f"Evenhand, {_inert(event.model)}: {title} was closed because the policy changed. That is no recovery.",
            f"It was: {_inert(alert.text)}",
            "Next step: check that the change to the policy was intended.",
        ]
        return "\n".join(lines)
    if event.event == "recovered":
        lines = [
            f"Evenhand, {_inert(event.model)}: {title} has recovered at {_inert(alert.recovered or '')}.",
            f"It was: {_inert(alert.text)}",
            "Next step: none.",
        ]
        return "\n".join(lines)
    lines = [f"Evenhand, {_inert(event.model)}: {title} opened at {_inert(alert.batch)}.", _inert(alert.text)]
    if alert.figure:
        lines.append(_inert(alert.figure))
    lines.append(f"Next step: {_inert(alert.advice)}")
    return "\n".join(lines)


def _warning_lines(event: WarningEvent) -> list[str]:
    subject = f"Evenhand, {event.model}: the warning on {title_of(event.limit.name)} by {by_name(event.limit.by)}"
    reading = event.reading
    if reading is None:
        return [f"{subject} has ended because the policy changed. That is no recovery."]
    figure = f"In {' to '.join(dict.fromkeys([reading.first, reading.last]))}: {reading.text}"
    if event.event == "warning":
        step = "Next step: run the gate on the rows of those batches, and tell the model's owner."
        return [f"{subject} began at {event.batch}. The figure is outside its limit, with no breach yet.", figure, step]
    if reading.is_outside:
        return [f"{subject} has given way to a breach alert or a waiver. The figure is still outside.", figure]
    standing = "inside its limit" if reading.verdict == "pass" else "not shown to be inside its limit or outside it"
    return [f"{subject} ended at {event.batch}. The figure is {standing}.", figure]


def _inert(text: str) -> str:
    """Text on one line, of bounded length, that reads the same and that no chat tool acts on."""
    visible = "".join(" " if unicodedata.category(sign).startswith("C") else sign for sign in text)
    line = " ".join(visible.split())
    if len(line) > _LONGEST_PART:
        line = f"{line[:_LONGEST_PART]}…"
    line = _ACTIVE.sub(lambda sign: chr(ord(sign[0]) + _FULL_WIDTH_OFFSET), line)
    return _DOT_IN_ADDRESS.sub(_INERT_DOT, line)
