"""A result as a workbook. Its sentences come from the report, and its figures from the result itself."""

from collections.abc import Iterator, Sequence

from evenhand.output import PathLike
from evenhand.report import laid_out
from evenhand.report.blocks import Banner, Block, Finding, Items, Only, Section, Text
from evenhand.report.sheets import all_sheets
from evenhand.report.to_text import facts_of
from evenhand.result import Result
from evenhand.workbook import Line, write_workbook

_KEY = (
    'Columns that end in "low" and "high" hold the ends of the interval. Cells keep every digit. A difference '
    "between two rates is a share, so 0.05 is 5 points, unless its heading or its unit says points."
)


def to_xlsx(result: Result, path: PathLike) -> None:
    """A first sheet with what the report says in words, then one sheet for each table."""
    document = laid_out(result)
    summary = [Line(document.title, "title"), Line(document.subtitle), *_prose(document.body)]
    key = [Line("How to read the sheets", "heading"), Line(_KEY)]
    write_workbook(path, all_sheets(result), [*summary, *key])


def _prose(blocks: Sequence[Block], within: str = "") -> Iterator[Line]:
    """The sentences that a page shows unfolded. Each heading starts with those of the sections around it."""
    for block in blocks:
        match block:
            case Text():
                yield Line(block.text)
            case Items():
                for number, item in enumerate(block.items, 1):
                    text = item if isinstance(item, str) else " ".join(item)
                    yield Line(f"{number}. {text}" if block.numbered else text)
            case Banner():
                yield from map(Line, [block.sentence, *block.conditions])
            case Finding():
                yield from map(Line, [block.quoted, *facts_of(block)])
            case Section(folded=False):
                title = f"{within}: {block.title}" if within else block.title
                lines = list(_prose(block.blocks, title))
                if lines and lines[0].style == "text":
                    yield Line(title, "heading")
                yield from lines
            case Only(medium="page"):
                yield from _prose(block.blocks, within)
