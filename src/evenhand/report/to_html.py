"""A document as one page that needs no network, and reads without its script."""

import base64
import functools
import hashlib
from collections.abc import Sequence
from pathlib import Path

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
)
from evenhand.report.glossary import explained
from evenhand.report.html_charts import chart_html, finding_picture
from evenhand.report.html_tables import table_html
from evenhand.report.markup import Html, joined, tag
from evenhand.report.page_parts import contents, dateline

_PAGE = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{policy}">
{title}
<style>{style}</style>
</head>
<body>
{content}
<script>{script}</script>
</body>
</html>
"""
_ROOT = "evenhand tex2jax_ignore mathjax_ignore"


def to_html(document: Document, *, embedded: bool = False) -> str:
    """The whole page, or with `embedded` a fragment whose styles and script reach nothing around it."""
    style, script = _template("page.css") + _template("charts.css"), _template("page.js")
    if embedded:
        content = tag("div", _content(document, linked=False), css=_ROOT)
        return f"<style>{style}</style>\n{content}<script>{script}</script>\n"
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return _PAGE.format(
        policy=f"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{digest}'; base-uri 'none'",
        title=tag("title", document.title),
        style=style + _template("sheet.css"),
        content=tag("main", _content(document, linked=True), css=_ROOT),
        script=script,
    )


@functools.cache
def _template(name: str) -> str:
    return (Path(__file__).parent / "templates" / name).read_text(encoding="utf-8")


def _content(document: Document, *, linked: bool) -> Html:
    """Only a whole page is `linked`: two reports in one notebook would share their anchors."""
    opening = Section("", shown_in("page", document.first_screen))
    first_screen, *detail = explained([opening, *shown_in("page", document.detail)], document.terms)
    assert isinstance(first_screen, Section)
    header = tag(
        "header",
        tag("h1", document.title),
        tag("p", document.subtitle, css="quiet"),
        tag("p", date, css="date") if (date := dateline(document)) else "",
    )
    listed = contents(detail) if linked else []
    anchors = {id(section): f"section-{number}" for number, section in enumerate(listed, 1)}
    parts = [_block(block, 2, anchors.get(id(block), "")) for block in detail]
    if listed:
        links = [tag("li", tag("a", section.title, href=f"#{anchors[id(section)]}")) for section in listed]
        first_section = next(i for i, block in enumerate(detail) if block is listed[0])
        parts.insert(0 if document.opening else first_section, _contents(links))
    return joined(header, tag("div", _blocks(first_screen.blocks, 2), css="opening"), *parts)


def _contents(links: Sequence[Html]) -> Html:
    return tag("nav", tag("h2", "Contents"), tag("ol", *links), aria_label="Contents")


def _blocks(blocks: Sequence[Block], level: int) -> Html:
    return joined(*(_block(block, level) for block in blocks))


def _block(block: Block, level: int, anchor: str = "") -> Html:
    match block:
        case Text():
            return tag("p", block.text, css=block.tone if block.tone in ("", "quiet") else f"verdict {block.tone}")
        case Items():
            return tag("ol" if block.numbered else "ul", *map(_item, block.items))
        case Banner():
            conditions = tag("ul", *map(_item, block.conditions)) if block.conditions else ""
            return tag("div", tag("p", block.sentence), conditions, css=f"banner {block.verdict}")
        case Finding():
            return _finding(block)
        case Definitions():
            return _pairs([(term.name, term.meaning) for term in block.terms], "terms")
        case Table():
            return table_html(block)
        case Section():
            return _section(block, level, anchor)
        case Only():
            return _blocks(shown_in("page", [block]), level)
    return chart_html(block)


def _item(item: str | tuple[str, str]) -> Html:
    return tag("li", item) if isinstance(item, str) else tag("li", item[0], " ", tag("small", item[1]))


def _pairs(pairs: Sequence[tuple[str, str]], css: str) -> Html:
    entries = [tag("div", tag("dt", name), " ", tag("dd", text)) for name, text in pairs]
    return tag("dl", *entries, css=css) if entries else Html()


def _finding(finding: Finding) -> Html:
    return tag(
        "div",
        tag("p", finding.title, css="topic") if finding.title else "",
        tag("p", finding.sentence, css="sentence"),
        tag("div", finding_picture(finding) if finding.rates else "", _pairs(finding.facts, "facts"), css="evidence"),
        css=f"finding {finding.tone}",
    )


def _section(section: Section, level: int, anchor: str) -> Html:
    if section.folded:
        return tag("details", tag("summary", section.title), _blocks(section.blocks, level), id=anchor)
    return tag("section", tag(f"h{min(level, 6)}", section.title), _blocks(section.blocks, level + 1), id=anchor)
