"""A document as plain text or as Markdown."""

import re
import textwrap
from collections.abc import Iterator, Sequence

from rich.cells import cell_len, set_cell_size

from evenhand.report.blocks import (
    Banner,
    Block,
    Definitions,
    Document,
    Finding,
    Items,
    Only,
    Section,
    Table,
    Text,
    shown_in,
    walk,
)
from evenhand.report.chart_values import written
from evenhand.report.charts import Chart
from evenhand.report.glossary import explained
from evenhand.report.markup import printable as printable
from evenhand.report.page_parts import contents, dateline

_LONGEST_LABEL = 44
_MOST_MARKDOWN_ROWS = 1000
_REPEATED_LABELS = 2
"""A row is named by up to this many of its first labels, so each strip repeats them."""


def to_text(document: Document, width: int = 100) -> str:
    """Sentences wrapped to `width`, and tables cut into as many strips as fit it."""
    head = f"{printable(document.title)}\n{_wrapped(document.subtitle, width)}"
    return "\n\n".join([head, *_text(document.body, width, "=")])


def _wrapped(text: str, width: int, first: str = "") -> str:
    return textwrap.fill(
        printable(text), width, initial_indent=first, subsequent_indent=" " * len(first), break_on_hyphens=False
    )


def _text(blocks: Sequence[Block], width: int, rule: str) -> Iterator[str]:
    for block in blocks:
        match block:
            case Text():
                yield _wrapped(block.text, width)
            case Items():
                yield "\n".join(
                    _wrapped(
                        item if isinstance(item, str) else " ".join(item), width, f"{i}. " if block.numbered else "- "
                    )
                    for i, item in enumerate(block.items, 1)
                )
            case Banner():
                conditions = (_wrapped(condition, width, "- ") for condition in block.conditions)
                yield "\n".join([_wrapped(block.sentence, width), *conditions])
            case Finding():
                facts = (_wrapped(fact, width, "  - ") for fact in facts_of(block))
                yield "\n".join([_wrapped(block.quoted, width), *facts])
            case Definitions():
                yield "\n".join(_wrapped(f"{term.name}: {term.meaning}", width) for term in block.terms)
            case Table() if block.rows:
                yield from _strips(block, width)
                if block.caption:
                    yield _wrapped(block.caption, width)
            case Section(folded=False):
                title = printable(block.title)
                yield f"{title}\n{rule * min(cell_len(title), width)}"
                yield from _text(block.blocks, width, "-")
            case Only(medium="terminal"):
                yield from _text(block.blocks, width, rule)


def facts_of(finding: Finding) -> list[str]:
    """What a card shows below its sentence, with its picture in words."""
    facts = [f"{question}: {answer}" for question, answer in finding.facts]
    if finding.rates:
        rates = "; ".join(f"{name} {written(rate, finding.unit)}" for name, rate in finding.rates)
        facts.insert(0, f"{finding.measure}: {rates}" if finding.measure else rates)
    return facts


def _shortened(name: str) -> str:
    """Both ends are kept, since long names often differ in one."""
    if cell_len(name) <= _LONGEST_LABEL:
        return name
    return set_cell_size(name, _LONGEST_LABEL // 2) + "…" + name[1 - _LONGEST_LABEL // 2 :]


def _strips(table: Table, width: int) -> Iterator[str]:
    rows = [[printable(cell) for cell in row] for row in [table.header, *table.rows]]
    names = {row[0] for row in rows}
    if len(set(map(_shortened, names))) == len(names):  # Otherwise two groups would look the same.
        for row in rows:
            row[0] = _shortened(row[0])
    sizes = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    repeated = range(min(max(table.labels, 1), _REPEATED_LABELS, len(sizes)))
    strips = [[*repeated]]
    for i in range(len(repeated), len(sizes)):
        if len(strips[-1]) > len(repeated) and sum(sizes[j] + 2 for j in strips[-1]) + sizes[i] > width:
            strips.append([*repeated])
        strips[-1].append(i)

    def padded(cell: str, i: int) -> str:
        space = " " * (sizes[i] - cell_len(cell))
        return cell + space if i < table.labels else space + cell

    for strip in strips:
        yield "\n".join("  ".join(padded(row[i], i) for i in strip).rstrip() for row in rows)


def to_markdown(document: Document) -> str:
    """Everything but the plots, with every mark-up character in the text escaped."""
    first_screen, detail = shown_in("page", document.first_screen), shown_in("page", document.detail)
    sections = [section.title for section in contents(detail) if not section.folded]
    listed = [Text(f"Contents: {'; '.join(sections)}.", "quiet")] if first_screen and sections else []
    blocks = [*explained([*first_screen, *detail], document.terms), *_left_out([*first_screen, *detail])]
    head = [f"# {_escaped(document.title)}", _escaped(document.subtitle), _escaped(dateline(document))]
    start = len(explained(first_screen, document.terms))
    blocks[start:start] = listed
    return "\n\n".join(filter(None, [*head, *_markdown(blocks, 2)])) + "\n"


def _left_out(blocks: Sequence[Block]) -> list[Block]:
    """A line that names what only the HTML page shows."""
    folded = dict.fromkeys(block.title for block in walk(blocks) if isinstance(block, Section) and block.folded)
    charts = ["charts"] if any(isinstance(block, Chart) for block in walk(blocks)) else []
    names = [*charts, *(f'"{title}"' for title in folded)]
    return [Text(f"The HTML report also has: {'; '.join(names)}.", "quiet")] if names else []


def _escaped(text: str) -> str:
    marked = r"[\\`*\[\]<>|$~&#]|(?<![^\W_])_|_(?![^\W_])|^[-+=]|(?<=^\d)[.)](?!\d)|:(?=//)|(?<=www)\."
    # A zero-width space keeps "@name" from notifying someone.
    return re.sub(marked, r"\\\g<0>", printable(text)).replace("@", "@&#8203;")


def _markdown(blocks: Sequence[Block], level: int) -> Iterator[str]:
    for block in blocks:
        match block:
            case Text():
                yield _escaped(block.text) if block.tone in ("", "quiet") else f"**{_escaped(block.text)}**"
            case Items():
                texts = (item if isinstance(item, str) else " ".join(item) for item in block.items)
                yield "\n".join(f"{'1.' if block.numbered else '-'} {_escaped(text)}" for text in texts)
            case Banner():
                yield f"**{_escaped(block.sentence)}**"
                yield from _markdown([Items(block.conditions)], level)
            case Finding():
                title = f"**{_escaped(block.title)}:** " if block.title else ""
                yield title + _escaped(block.sentence)
                yield from _markdown([Items(facts_of(block))], level)
            case Definitions():
                yield "\n>\n".join(f"> *{_escaped(term.name)}*: {_escaped(term.meaning)}" for term in block.terms)
            case Table():
                shown = block.rows[:_MOST_MARKDOWN_ROWS]
                rule = ["---" if i < block.labels else "---:" for i in range(len(block.header))]
                header, *rows = [list(map(_escaped, row)) for row in [block.header, *shown]]
                yield "\n".join(f"| {' | '.join(row)} |" for row in [header, rule, *rows])
                if len(shown) < len(block.rows):
                    yield f"These are the first {len(shown):,} of {len(block.rows):,} rows. The HTML report has all."
                if block.caption:
                    yield _escaped(block.caption)
            case Section(folded=False):
                yield f"{'#' * level} {_escaped(block.title)}"
                yield from _markdown(block.blocks, level + 1)
