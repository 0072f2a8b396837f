"""How the data was read, in a line for the first screen."""

import re

from evenhand.data.column_settings import ColumnSettings
from evenhand.report.vocabulary import Vocabulary
from evenhand.result import DataReading


def decisions_line(settings: ColumnSettings, words: Vocabulary, everyone: str, selected: int) -> str:
    """The user's words for the decision stand beside what the data says, so that a mismatch shows."""
    in_data = Vocabulary.for_columns(settings, None).decision
    decision = words.decision if words.decision == in_data else f"{words.decision} ({in_data})"
    good = f"The good decision is to be {words.favoured}." if words.favorable else "Whether that is good was not said."
    return f"Of {everyone}, {selected:,} were {decision}. {good}"


def first_line(settings: ColumnSettings, words: Vocabulary, reading: DataReading | None) -> str:
    """The start of the full account, with its columns in the reader's words."""
    line = reading.text[0] if reading and reading.text else ""
    if columns := [name for name in (settings.decision, settings.score, settings.label) if name]:
        named = "|".join(map(re.escape, columns))
        return re.sub(rf"(?<!\w)({named})(?!\w)", lambda found: words.column(found[0]), line)
    return line
