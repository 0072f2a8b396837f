"""The layout of several results together."""

from collections.abc import Sequence
from dataclasses import replace

from evenhand.assess.combined import Combined
from evenhand.errors import plural
from evenhand.metrics.table import by_name
from evenhand.report import laid_out
from evenhand.report.blocks import Document, Items, Section, Text, walk
from evenhand.report.sheets import SETTINGS, Row, all_sheets, sheet_of_rows
from evenhand.result import Result
from evenhand.workbook import Sheet

_SHARED = ("Totals", "Definitions", "Left out", SETTINGS)
"""The sheets that hold the rows of every result."""


def as_section(result: Result, *, folded: bool = False) -> Section:
    """A whole report as one section of another."""
    part = laid_out(result)
    return Section(part.title, [Text(" ".join([part.subtitle, *part.reading]), "quiet"), *part.blocks], folded)


def layout(combined: Combined) -> Document:
    """Each result's first finding, then one section for each result."""
    results = combined.results
    parts = [as_section(result) for result in results]
    titles = _distinct([part.title for part in parts], results)
    brief, sections = [], []
    for title, part, result in zip(titles, parts, results, strict=True):
        brief.append(f"{title}: {_lead(part, result.kind)}")
        sections.append(Section(title, part.blocks))
    subtitle = f"{plural(len(parts), 'result')}. The summary gives only the first finding of each."
    return Document("Fairness report", subtitle, [Section("In brief", [Items(brief)]), *sections])


def sheets(combined: Combined) -> list[Sheet]:
    """Each result's tables behind its number, and then one sheet for each kind of table that they all have."""
    results = combined.results
    titles = _distinct([laid_out(result).title for result in results], results)
    own = []
    shared: dict[str, list[Row]] = {title: [] for title in _SHARED}
    formats: dict[str, dict[str, str]] = {title: {} for title in _SHARED}
    for number, (title, result) in enumerate(zip(titles, results, strict=True), 1):
        for sheet in all_sheets(result):
            if sheet.title in shared:
                whose: Row = {"Result": f"{number} {title}"}
                shared[sheet.title] += [whose | dict(zip(sheet.header, row, strict=True)) for row in sheet.rows]
                formats[sheet.title] |= sheet.formats
            else:
                own.append(replace(sheet, title=f"{number} {sheet.title}", caption=f"{title}. {sheet.caption}".strip()))
    return own + [replace(sheet_of_rows(title, rows), formats=formats[title]) for title, rows in shared.items() if rows]


def _distinct(titles: Sequence[str], results: Sequence[Result]) -> list[str]:
    """A repeated title gains its attributes, and then a number if it still repeats."""
    named = []
    for title, result in zip(titles, results, strict=True):
        groups = getattr(getattr(result, "settings", None), "groups", ())
        named.append(f"{title} by {by_name(groups)}" if groups and titles.count(title) > 1 else title)
    numbered = []
    for i, title in enumerate(named):
        number = named[: i + 1].count(title)
        numbered.append(f"{title} ({number})" if named.count(title) > 1 else title)
    return numbered


def _lead(part: Section, kind: str) -> str:
    """A part's verdict, or else the first sentence of its first block."""
    blocks = part.blocks[1:]
    first = next((block for block in blocks if isinstance(block, Text) and block.tone), blocks[0])
    heading = first.title if isinstance(first, Section) else ""
    only_tables = kind == "comparison" or (kind == "impact" and heading != "Findings")
    context = f"{heading}. " if kind == "explain" else ""
    for block in () if only_tables else walk([first]):
        if isinstance(block, Text):
            return context + block.text
        if isinstance(block, Items) and block.items:
            return block.items[0] if isinstance(block.items[0], str) else block.items[0][0]
    return "See its tables below."
