"""The layout of several results together."""

from collections.abc import Sequence

from evenhand.errors import plural
from evenhand.metrics.table import by_name
from evenhand.report import laid_out
from evenhand.report.blocks import Document, Items, Section, Text, walk
from evenhand.result import Json


def as_section(result: Json, *, folded: bool = False) -> Section:
    """A whole report as one section of another."""
    part = laid_out(result)
    return Section(part.title, [Text(" ".join([part.subtitle, *part.reading]), "quiet"), *part.blocks], folded)


def layout(data: Json) -> Document:
    """Each result's first finding, then one section for each result."""
    results = data["results"]
    parts = [as_section(result) for result in results]
    titles = _distinct([part.title for part in parts], results)
    brief = [f"{title}: {_lead(part, r['kind'])}" for title, part, r in zip(titles, parts, results, strict=True)]
    sections = [Section(title, part.blocks) for title, part in zip(titles, parts, strict=True)]
    subtitle = f"{plural(len(parts), 'result')}. The summary gives only the first finding of each."
    return Document("Fairness report", subtitle, [Section("In brief", [Items(brief)]), *sections])


def _distinct(titles: Sequence[str], results: Sequence[Json]) -> list[str]:
    """A repeated title gains its attributes, and then a number if it still repeats."""
    groups = [result.get("settings", {}).get("groups") for result in results]
    named = [f"{t} by {by_name(by)}" if by and titles.count(t) > 1 else t for t, by in zip(titles, groups, strict=True)]
    return [f"{t} ({named[: i + 1].count(t)})" if named.count(t) > 1 else t for i, t in enumerate(named)]


def _lead(part: Section, kind: str) -> str:
    """A part's verdict, or else the first sentence of its first block."""
    blocks = part.blocks[1:]
    first = next((block for block in blocks if isinstance(block, Text) and block.tone), blocks[0])
    heading = first.title if isinstance(first, Section) else ""
    only_tables = kind == "comparison" or (kind == "impact" and heading != "Findings")
    context = f"{heading}. " * (kind == "explain")
    for block in () if only_tables else walk([first]):
        if isinstance(block, Text):
            return context + block.text
        if isinstance(block, Items) and block.items:
            return block.items[0] if isinstance(block.items[0], str) else block.items[0][0]
    return "See its tables below."
