"""What HTML and Markdown both add to a document: its date and its contents."""

import datetime
from collections.abc import Sequence

from evenhand.report.blocks import Block, Document, Section

_FEWEST_SECTIONS = 3
_MONTHS = "January February March April May June July August September October November December"


def dateline(document: Document) -> str:
    """The date as "Report of 31 March 2026", in English whatever the locale. Empty if the subtitle has it."""
    if document.date in document.subtitle:
        return ""
    try:
        day = datetime.date.fromisoformat(document.date)
    except ValueError:
        return document.date
    return f"Report of {day.day} {_MONTHS.split()[day.month - 1]} {day.year}"


def contents(detail: Sequence[Block]) -> list[Section]:
    """The sections to list, or none if the report is too short to need a list."""
    sections = [block for block in detail if isinstance(block, Section)]
    return sections if len(sections) >= _FEWEST_SECTIONS else []
