"""The layout of several results together."""

from collections.abc import Sequence
from dataclasses import replace

from evenhand.assess.combined import Combined
from evenhand.data.column_settings import ColumnSettings
from evenhand.data.values import fold
from evenhand.errors import plural
from evenhand.govern.gate import Gate
from evenhand.govern.review import Packet
from evenhand.parts import Group
from evenhand.report import laid_out
from evenhand.report.blocks import (
    READING_TITLE,
    Banner,
    Block,
    Document,
    Finding,
    Items,
    Section,
    Term,
    Text,
    shown_in,
    walk,
)
from evenhand.report.next_steps import advice_blocks
from evenhand.report.phrasing import capital
from evenhand.report.sheets import SETTINGS, Row, all_sheets, sheet_of_rows
from evenhand.report.vocabulary import Vocabulary
from evenhand.result import Result
from evenhand.workbook import Sheet

_SHARED = ("Totals", "Definitions", "Left out", SETTINGS)
"""The sheets that hold the rows of every result."""


def as_section(result: Result, *, folded: bool = False, with_reading: bool = True) -> Section:
    """A whole report as one section of another."""
    part = laid_out(result)
    return _section(part if with_reading else replace(part, reading=()), part.title, folded=folded)


def _section(part: Document, title: str, *, folded: bool = False) -> Section:
    reading = [Section(READING_TITLE, advice_blocks(part.reading))] if part.reading else []
    return Section(title, [Text(part.subtitle, "quiet"), *part.opening, *part.blocks, *reading], folded)


def layout(combined: Combined) -> Document:
    """Each result's answer, then one section for each result."""
    results = combined.results
    parts = [laid_out(result) for result in results]
    titles = _distinct([part.title for part in parts], results)
    return Document(
        "Fairness report",
        f"{plural(len(parts), 'result')}. Each one's answer comes first, and its detail follows.",
        [_section(_without_banners(part), title) for part, title in zip(parts, titles, strict=True)],
        opening=[*map(_answer, results, parts, titles), *_other_references(results, titles)],
        terms=_shared_terms(parts),
    )


def _without_banners(part: Document) -> Document:
    """The first screen of the whole has them already."""
    return replace(part, opening=[block for block in part.opening if not isinstance(block, Banner)])


def _references(result: Result) -> dict[str, Group | None]:
    """For each attribute, the group that the others are held against, in a result that can have one."""
    gate = result.gate if isinstance(result, Packet) else result
    if isinstance(gate, Gate):
        return {check.by[0]: check.reference for check in gate.limits if len(check.by) == 1 and check.groups}
    settings = getattr(result, "settings", None)
    named = getattr(settings, "reference", None)
    if not isinstance(settings, ColumnSettings) or named is None:
        return {}
    return {name: {name: named[name]} if name in named else None for name in settings.groups}


def _other_references(results: Sequence[Result], titles: Sequence[str]) -> list[Text]:
    """For each attribute on which the results differ, whom each compares the groups with."""
    vocabularies = dict(zip(titles, map(Vocabulary.of, results), strict=True))
    choices: dict[str, dict[str, Group | None]] = {}
    for result, title in zip(results, titles, strict=True):
        for name, reference in _references(result).items():
            choices.setdefault(name, {})[title] = reference
    notices = []
    for name, by_title in choices.items():
        # Each result may have its own words for one group.
        values = {fold(reference[name]) if reference else None for reference in by_title.values()}
        if len(values) > 1:
            each = [
                f'"{title}" compares each group with {vocabularies[title].group(reference)}.'
                if reference
                else f'"{title}" was given no group to compare with, so it finds the pair itself.'
                for title, reference in by_title.items()
            ]
            by = vocabularies[next(iter(by_title))].column(name)
            notices.append(Text(f"By {by}, the results compare different groups. {' '.join(each)}"))
    return notices


def _shared_terms(parts: Sequence[Document]) -> list[Term]:
    """A term is explained once for the whole page, so one that differs between the results says whose it is."""
    meanings: dict[str, dict[str, Document]] = {}
    terms = {}
    for part in parts:
        for term in part.terms:
            meanings.setdefault(term.name, {}).setdefault(term.meaning, part)
            terms[term.name] = term
    for name, own in meanings.items():
        if len(own) > 1:
            each = [f'In result {parts.index(part) + 1}, "{part.title}": {meaning}' for meaning, part in own.items()]
            terms[name] = replace(terms[name], meaning=" ".join(each))
    return list(terms.values())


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
        named.append(f"{title} by {Vocabulary.of(result).by(groups)}" if groups and titles.count(title) > 1 else title)
    numbered = []
    for i, title in enumerate(named):
        number = named[: i + 1].count(title)
        numbered.append(f"{title} ({number})" if named.count(title) > 1 else title)
    return numbered


def _answer(result: Result, part: Document, title: str) -> Banner:
    """A report's banners with all their conditions, and its first finding."""
    opening = list(walk(shown_in("page", part.opening)))
    banners = [block for block in opening if isinstance(block, Banner)]
    found = [block.sentence for block in opening if isinstance(block, Finding)][:1]
    if not banners:
        lead = Text(found[0]) if found else _lead(shown_in("page", part.body if part.opening else part.blocks))
        return Banner("" if lead.tone == "quiet" else lead.tone, f"{title}: {lead.text}")
    first, *others = banners
    conditions = [*first.conditions, *(line for other in others for line in (other.sentence, *other.conditions))]
    if isinstance(result, Gate) and first.verdict != "pass" and conditions:
        found = []  # Its conditions give the same figures.
    verdict = next((banner.verdict for banner in banners if banner.verdict), "")
    sentence = first.sentence
    if sentence.startswith(f"{part.title}: "):  # The verdict is also the report's name, which would stand twice.
        sentence = f"Found. {capital(sentence.removeprefix(f'{part.title}: '))}"
    return Banner(verdict, f"{title}: {sentence}", [*conditions, *found])


def _lead(blocks: Sequence[Block]) -> Text:
    """Of a report with no banner, its verdict, or else the first sentence of its first block."""
    for block in blocks:
        if isinstance(block, Text) and block.tone not in ("", "quiet"):
            return block
    for block in walk(blocks[:1]):
        if isinstance(block, Text):
            return block
        if isinstance(block, Items):
            return Text(block.items[0] if isinstance(block.items[0], str) else block.items[0][0])
    return Text("See its tables below.")
