"""Advice that results record for an operator, shown on a page without its flags."""

import re
from collections.abc import Sequence

from evenhand.report.blocks import Block, Items, Only

_ASIDE = re.compile(r" \(--[\w-]+\)")
_FLAG = re.compile(r"(?<![\w-])--[a-z]")
_END_OF_SENTENCE = re.compile(r"(?<=\.) (?=[A-Z])")


def advice_blocks(steps: Sequence[str]) -> list[Block]:
    """A list, in full for the terminal."""
    for_page = [step for step in map(_without_flags, steps) if step]
    return [Only("page", [Items(for_page)]), Only("terminal", [Items(steps)])] if steps else []


def _without_flags(text: str) -> str:
    """The first sentence says what happened, so it stays."""
    first, *rest = _END_OF_SENTENCE.split(_ASIDE.sub("", text))
    return " ".join([first, *(sentence for sentence in rest if not _FLAG.search(sentence))])
