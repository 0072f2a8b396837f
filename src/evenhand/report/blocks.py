"""The few kinds of block that every report is made of. All their strings are plain text."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.figure import Figure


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
    """Rows of text. The first `labels` columns name the row; the rest are figures."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str = ""
    labels: int = 1


@dataclass(frozen=True)
class Plot:
    """A figure, drawn only when it is shown. Sizes are in inches."""

    draw: Callable[["Figure"], object]
    caption: str
    height: float = 3.0
    width: float = 9.0


@dataclass(frozen=True)
class Section:
    """A heading with its blocks. A folded one starts closed on a page and is left out of the terminal."""

    title: str
    blocks: Sequence["Block"]
    folded: bool = False


@dataclass(frozen=True)
class Only:
    """Blocks for one medium: "page" (HTML and Markdown) or "terminal"."""

    medium: str
    blocks: Sequence["Block"]


Block = Text | Items | Table | Plot | Section | Only


@dataclass(frozen=True)
class Document:
    """A whole report."""

    title: str
    subtitle: str
    blocks: Sequence[Block]
    reading: Sequence[str] = ()
    """How the data was read, which comes before anything that was found in it."""

    @property
    def body(self) -> list[Block]:
        """Everything below the subtitle."""
        opening = [Section("How the data was read", [Items(self.reading)])] if self.reading else []
        return [*opening, *self.blocks]


def walk(blocks: Sequence[Block]) -> Iterator[Block]:
    """Every block, depth first."""
    for block in blocks:
        yield block
        if isinstance(block, Section | Only):
            yield from walk(block.blocks)
