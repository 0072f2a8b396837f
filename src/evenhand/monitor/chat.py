"""An event as one message for a chat tool, in which nobody's text can mention, link or format."""

import re
import unicodedata

from evenhand.monitor.alerts import AlertEvent

_LONGEST_PART = 600
# Slack, Teams, Mattermost and Google Chat share no way to escape, so each active sign becomes its full-width twin.
_FULL_WIDTH_OFFSET = 0xFEE0
_ACTIVE = re.compile(r"[<>@\[\]*`~|#\\]|&(?=\S)|:(?=\S)|/(?=/)|(?<![^\W_])_|_(?![^\W_])")
_DOT_IN_ADDRESS = re.compile(r"(?<=\S)[.\u3002\uff0e\uff61](?=[^\W\d]|\d+\.\d|\d+[^\W\d])")
_INERT_DOT = "\N{ONE DOT LEADER}"


def chat_text(event: AlertEvent) -> str:
    """The model, what happened to whom, the figure and the next step, each on its own line."""
    alert = event.alert
    title = f"alert {alert.id} ({alert.kind.replace('_', ' ')})"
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


def _inert(text: str) -> str:
    """Text on one line, of bounded length, that reads the same and that no chat tool acts on."""
    visible = "".join(" " if unicodedata.category(sign).startswith("C") else sign for sign in text)
    line = " ".join(visible.split())
    if len(line) > _LONGEST_PART:
        line = f"{line[:_LONGEST_PART]}…"
    line = _ACTIVE.sub(lambda sign: chr(ord(sign[0]) + _FULL_WIDTH_OFFSET), line)
    return _DOT_IN_ADDRESS.sub(_INERT_DOT, line)
