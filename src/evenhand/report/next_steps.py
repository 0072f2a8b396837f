"""Advice that results record for an operator, shown on a page without its flags."""

import re
from collections.abc import Sequence

from evenhand.report.blocks import Block, Items, Only

_ASIDE = re.compile(r" \(--[\w-]+\)")
_ADVICE = re.compile(r'(?<![\w"-])--[a-z]|\(in Python, ')
_END_OF_SENTENCE = re.compile(r"(?<=\.) (?=[A-Z]|--[a-z])")
_LAST_CLAUSE = re.compile(r"[,;:] [^,;:]*$")


def advice_blocks(steps: Sequence[str]) -> list[Block]:
    """A list, in full for the terminal."""
    return [Only("page", [Items(for_a_page(steps))]), Only("terminal", [Items(steps)])] if steps else []


def for_a_page(lines: Sequence[str]) -> list[str]:
    """Lines without their flags and their advice on Python."""
    return [line for line in map(_without_flags, lines) if line]


def _without_flags(text: str) -> str:
    """The first sentence says what happened, so it loses only the clause with the advice, and what follows that."""
    first, *rest = _END_OF_SENTENCE.split(_ASIDE.sub("", text))
    if advice := _ADVICE.search(first):
        before = first[: advice.start()]
        clause = _LAST_CLAUSE.search(before)
        first = f"{before[: clause.start()]}." if clause else first
    return " ".join([first, *(sentence for sentence in rest if not _ADVICE.search(sentence))])
