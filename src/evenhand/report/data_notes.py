"""What a page says of the data behind it, without column codes or advice on flags."""

from evenhand.report.blocks import Block, Section
from evenhand.report.next_steps import advice_blocks
from evenhand.report.phrasing import Described

READING_LINE = "The findings rest on how each column was understood, and on who was counted."
"""For the first screen, where it comes before a pointer to the full account."""


def plain_notes(result: Described) -> list[Block]:
    """The notes on the data, if any. Only the terminal has the flags that they end in."""
    return [Section("Notes on the data", advice_blocks(result.notes))] if result.notes else []
