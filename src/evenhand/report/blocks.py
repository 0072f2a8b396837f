"""The few kinds of block that every report is made of. All are plain data, and all their strings are plain text.

Charts are blocks too: see `evenhand.report.charts`.
"""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from evenhand.parts import Estimate
from evenhand.report.charts import Chart, Line, Unit
from evenhand.result import NOT_READ


@dataclass(frozen=True)
class Text:
    """A paragraph. Its tone is "", "quiet", or a verdict: "pass", "fail" or "inconclusive"."""

    text: str
    tone: str = ""


@dataclass(frozen=True)
class Items:
    """A list. An item may be a pair of a sentence and its explanation."""

    items: Sequence[str | tuple[str, str]]
    numbered: bool = False


@dataclass(frozen=True)
class Table:
    """Rows of text. The first `labels` columns name the row; the rest are figures.

    A page sorts, filters and pages through any number of rows, so give it all of them. A figure written by
    `phrasing.with_interval` sorts by its value, and is copied as three cells.
    """

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str = ""
    labels: int = 1


@dataclass(frozen=True)
class Banner:
    """The answer of a report: a verdict, one sentence, and the conditions that it rests on.

    The verdict is "pass", "fail", "inconclusive", or "" for a request or a plain answer. It sets only the colour and
    the sign, so the sentence says it in words: "Pass, on two conditions."
    """

    verdict: str
    sentence: str
    conditions: Sequence[str] = ()


@dataclass(frozen=True)
class Finding:
    """A card for one finding: what differs, for whom, for how many people, and how surely.

    Markdown and the terminal have no picture, and list the rates with their intervals instead.
    """

    sentence: str
    """One that can be quoted alone, with both rates in it."""
    rates: Sequence[tuple[str, Estimate]] = ()
    """The picture: the group that the finding is about, then those it is compared with."""
    affected: str = ""
    """A sentence on how many people: "About 384 more people than at the rate of Caucasian"."""
    certainty: str = ""
    """A sentence on how sure: "The gap is 18 to 25 points, so chance does not explain it"."""
    title: str = ""
    """A few words above the sentence."""
    measure: str = ""
    """What the rates are, above the picture: "Labelled high risk, among those not re-arrested"."""
    unit: Unit = "percent"
    lines: Sequence[Line] = ()
    tone: str = ""
    """A verdict, if the finding has one."""
    counted: str = "people"
    """What `affected` counts."""

    @property
    def quoted(self) -> str:
        """Its title and sentence, as one line."""
        return f"{self.title}: {self.sentence}" if self.title else self.sentence

    @property
    def facts(self) -> list[tuple[str, str]]:
        """The answers below the sentence, each with its question."""
        answers = [(f"How many {self.counted}", self.affected), ("How sure", self.certainty)]
        return [(question, answer) for question, answer in answers if answer]


@dataclass(frozen=True)
class Term:
    """A word that a reader may not know. A page explains it once, below the block in which it first appears.

    It is found in any case, with or without a final "s", and under its `also` names. List terms in `Document.terms`.
    """

    name: str
    meaning: str
    also: Sequence[str] = ()


@dataclass(frozen=True)
class Definitions:
    """Terms with their meanings. `glossary.explained` places these, so a layout seldom needs to."""

    terms: Sequence[Term]


@dataclass(frozen=True)
class Section:
    """A heading with its blocks. A folded one starts closed on a page and is left out of the terminal."""

    title: str
    blocks: Sequence["Block"]
    folded: bool = False


class Later(Sequence["Block"]):
    """Blocks that are laid out when they are first read, so that the terminal does not pay for a page's tables."""

    def __init__(self, lay_out: Callable[[], Sequence["Block"]]) -> None:
        self._lay_out = functools.cache(lay_out)

    def __getitem__(self, index: Any) -> Any:
        return self._lay_out()[index]

    def __len__(self) -> int:
        return len(self._lay_out())


@dataclass(frozen=True)
class Only:
    """Blocks for one medium: "page" (HTML and Markdown) or "terminal". Flags and Python advice are for the terminal."""

    medium: str
    blocks: Sequence["Block"]


Block = Text | Items | Table | Banner | Finding | Definitions | Chart | Section | Only

READING_TITLE = "How the data was read"


@dataclass(frozen=True)
class Document:
    """A whole report.

    Every medium shows the title, the `opening`, the `reading_line`, the `blocks` and the `reading`, in that order. A
    page adds the date, and a table of contents after the first screen.
    """

    title: str
    subtitle: str
    blocks: Sequence[Block]
    """The detail. Its sections make the table of contents."""
    reading: Sequence[str] = ()
    """How the data was read, in full. `laid_out` fills it in. Without an opening it comes before the detail."""
    opening: Sequence[Block] = ()
    """The first screen: a banner, a few findings, and what the reader is asked to do."""
    reading_line: str = ""
    """How the data was read, in a line for the first screen. By default it is the first sentence of `reading`."""
    date: str = ""
    """As "2026-03-31". By default `laid_out` gives the day on which the result was computed."""
    terms: Sequence[Term] = ()
    """Terms to explain, beside those of `glossary.COMMON`. One of the same name replaces the common one."""

    @property
    def first_screen(self) -> list[Block]:
        """What comes between the subtitle and the table of contents."""
        if not self.opening:
            return []
        unread = [line for line in self.reading if line.startswith(NOT_READ)]
        blocks = [*self.opening, *map(Text, unread)]
        line = self.reading_line or next(iter(self.reading), "")
        if not line:
            return blocks
        pointer = f' See "{READING_TITLE}" at the end.' if self.reading else ""
        return [*blocks, Text(line + pointer, "quiet")]

    @property
    def detail(self) -> list[Block]:
        """What follows the table of contents."""
        reading = [Section(READING_TITLE, [Items(self.reading)])] if self.reading else []
        return [*self.blocks, *reading] if self.opening else [*reading, *self.blocks]

    @property
    def body(self) -> list[Block]:
        """Everything below the subtitle."""
        return [*self.first_screen, *self.detail]


def walk(blocks: Sequence[Block]) -> Iterator[Block]:
    """Every block, depth first."""
    for block in blocks:
        yield block
        if isinstance(block, Section | Only):
            yield from walk(block.blocks)


def shown_in(medium: str, blocks: Sequence[Block]) -> list[Block]:
    """The blocks of one medium, with no `Only` among them, and no table or section that is empty there."""
    shown: list[Block] = []
    for block in blocks:
        match block:
            case Only():
                shown += shown_in(medium, block.blocks) if block.medium == medium else []
            case Section():
                inside = shown_in(medium, block.blocks)
                shown += [replace(block, blocks=inside)] if inside else []
            case Table(rows=[]) | Items(items=[]):
                pass
            case _:
                shown.append(block)
    return shown
