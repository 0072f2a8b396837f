"""Explaining each term once, below the block in which a reader first meets it."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import replace

from evenhand.report.blocks import Banner, Block, Definitions, Finding, Items, Section, Table, Term, Text
from evenhand.report.charts import Curves, Dots, Scatter

COMMON = (
    Term("Interval", "The range in which the true value probably lies. The fewer the people, the wider it is."),
    Term("Percentage point", "The unit of a gap between two percentages: 30% is 10 points above 20%."),
    Term(
        "Four-fifths rule",
        "A rule of thumb from US employment guidelines: a group's rate of favourable decisions should be at least "
        "0.80 times that of the most favoured group.",
        also=("four-fifths",),
    ),
    Term("Intersection", "The people who share a group on several attributes at once, such as sex and age."),
    Term(
        "p-value",
        "How often chance alone would give a difference at least this large, if there were no real one.",
    ),
    Term(
        "AUC",
        "How often a score puts a person who had the outcome above one who did not. Guessing gives 0.5, and a perfect "
        "score 1.",
    ),
    Term("SHA-256", "A fingerprint of some data. It changes if the data changes."),
)
"""Terms that mean the same in every report."""


def explained(blocks: Sequence[Block], terms: Sequence[Term] = ()) -> list[Block]:
    """The blocks of one medium, with `Definitions` after each that is the first to use a term.

    A folded section may never be opened, so it explains only the terms that appear nowhere else.
    """
    unexplained = {term.name.casefold(): term for term in (*COMMON, *terms)}
    in_view = _explained(blocks, unexplained, unfold=False)
    return _explained(in_view, unexplained, unfold=True)


def _explained(blocks: Sequence[Block], unexplained: dict[str, Term], *, unfold: bool) -> list[Block]:
    """Terms leave `unexplained` as they are placed."""
    placed: list[Block] = []
    waiting: list[Term] = []
    for block, following in itertools.zip_longest(blocks, blocks[1:]):
        if isinstance(block, Section) and (unfold or not block.folded):
            block = replace(block, blocks=_explained(block.blocks, unexplained, unfold=unfold))
        placed.append(block)
        if isinstance(block, Definitions):
            for term in block.terms:
                unexplained.pop(term.name.casefold(), None)
        words = "\n".join(_words(block)).casefold()
        used = [key for key, term in unexplained.items() if _uses(words, term)]
        waiting += [unexplained.pop(key) for key in used]
        # On a phone, definitions below a banner would push the first finding off the screen.
        if waiting and not (isinstance(block, Banner) and isinstance(following, Finding)):
            placed.append(Definitions(waiting))
            waiting = []
    return placed


def _uses(words: str, term: Term) -> bool:
    names = [name.casefold() for name in (term.name, *term.also)]
    return any(name in words and re.search(rf"(?<!\w){re.escape(name)}s?(?!\w)", words) for name in names)


def _words(block: Block) -> list[str]:
    """The text that a block shows, but for its figures."""
    match block:
        case Text():
            return [block.text]
        case Items():
            return [item if isinstance(item, str) else " ".join(item) for item in block.items]
        case Banner():
            return [block.sentence, *block.conditions]
        case Finding():
            return [block.title, block.sentence, block.measure, block.affected, block.certainty]
        case Table():
            return [*block.header, block.caption, *{cell for row in block.rows for cell in row[: block.labels]}]
        case Dots():
            return [block.caption, *block.names, *(panel.title for panel in block.panels)]
        case Curves():
            return [block.caption, block.x_title, block.y_title, *(panel.title for panel in block.panels)]
        case Scatter():
            return [block.caption, block.x_title, block.y_title]
    return []
