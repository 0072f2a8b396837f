"""Dispositions that were given no meaning, and that would be taken for rejections though they may be none."""

import re
from collections import Counter
from typing import Any

from evenhand.data.cells import Factor
from evenhand.data.no_shows import is_dropping_out
from evenhand.data.values import fold, name_of
from evenhand.errors import InputError, flags, plural
from evenhand.govern.funnels.stages import Stages
from evenhand.stats.bounds import Floats

_WAITING = re.compile(
    r"^(active|open|new|scheduled)$|^(pending|awaiting|waiting)\b|\bin.?(process|progress)\b|on.?hold"
    r"|^(in|under).(review|consideration)"
)
_CALLED_OFF = re.compile(r"cancel|(not|n.t|failed to).complete|unrespons|no.response|accepted.(an)?other")
_MOST_LISTED = 30


def is_waiting(disposition: Any) -> bool:
    """Whether a disposition is blank, or is named like that of an application which is still open."""
    return not fold(disposition) or bool(_WAITING.search(fold(disposition)))


def needs_a_meaning(stages: Stages, disposition: Any) -> bool:
    """Whether a disposition was not named, and reads as if nobody had decided against the application."""
    if stages.told_by(disposition) is not None:
        return False
    word = fold(disposition)
    return is_waiting(word) or is_dropping_out(word) or bool(_CALLED_OFF.search(word))


def refuse_doubtful_rejections(stages: Stages, dispositions: Factor, turned_down: Floats) -> None:
    """Refuse to count as rejections those who withdrew or are waiting, by the look of their dispositions.

    `turned_down` has, for each of `dispositions`, the applications that would count as rejected.
    """
    found = Counter[str]()
    for level, applications in zip(dispositions.levels, dispositions.totals(turned_down).tolist(), strict=True):
        if applications:
            found[name_of(level) or ""] += round(applications)
    if set(found) == {""}:  # The column notes only the exceptions, so the blanks are the rejections.
        return
    doubtful = {word: n for word, n in found.most_common() if needs_a_meaning(stages, word)}
    if doubtful:
        raise _unplaced(stages, doubtful)


def _unplaced(stages: Stages, doubtful: dict[str, int]) -> InputError:
    column, first = stages.disposition, stages.names[0]
    words = list(doubtful)[:_MOST_LISTED]
    lines = [f'Column "{column}" holds dispositions that would count as rejections, and may be none:']
    for word in words:
        name = f'"{word}"' if word else "blank"
        lines.append(f"  {name} ({plural(doubtful[word], 'application')})")
    if len(doubtful) > len(words):
        lines.append(f"  and {len(doubtful) - len(words):,} more")
    lines += [
        "Give each a meaning. For those who withdrew, are still waiting, or were never decided on:",
        f"  {flags('undecided', {column: words})}",
        "For those who really were turned down, name the first stage. Each still keeps the stage that it reached:",
        f"  {flags('stage', {first: words})}",
        f'In Python, undecided={ {column: words} }, or add them to the statuses of "{first}" in stages.',
    ]
    return InputError("\n".join(lines))
