"""The layout of several results together."""

from evenhand.errors import listing
from evenhand.report import laid_out
from evenhand.report.blocks import Document, Section, Text
from evenhand.result import Json


def as_section(result: Json, *, folded: bool = False) -> Section:
    """A whole report as one section of another."""
    part = laid_out(result)
    return Section(part.title, [Text(part.subtitle, "quiet"), *part.blocks], folded)


def layout(data: Json) -> Document:
    """One section for each result."""
    sections = [as_section(result) for result in data["results"]]
    return Document("Fairness report", listing(section.title for section in sections) + ".", sections)
