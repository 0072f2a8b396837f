"""The layout of adverse-impact tables."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from msgspec import UNSET

from evenhand.errors import plural
from evenhand.govern.impact import Impact, stratum_name
from evenhand.govern.impact_tables import ImpactGap, ImpactRow, ImpactTable
from evenhand.govern.membership import InferredGroup
from evenhand.metrics.inferred import NEITHER_NEED_BE_RIGHT
from evenhand.metrics.table import by_name, group_name
from evenhand.report.blocks import Block, Document, Items, Only, Section, Table, Text
from evenhand.report.categories import categories_section
from evenhand.report.context import strata_section
from evenhand.report.groups import PAGE_ROWS
from evenhand.report.impact_tags import tag_impact_section
from evenhand.report.inferred import figure_cells
from evenhand.report.phrasing import UNDEFINED, notes, p_value, provenance, ratio, row_name, span, with_interval

_MOST_FINDINGS = 30
_MOST_OPEN = 10


class _Finding(NamedTuple):
    """A sentence, behind two keys that sort stronger evidence first."""

    rank: int
    upper_bound: float
    text: str


def layout(impact: Impact) -> Document:
    """Sentences on the groups below four-fifths, then the tables."""
    four_fifths = [table for table in impact.tables if table.rule == "four_fifths"]
    law = [table for table in impact.tables if table.rule == "local_law_144"]
    blocks: list[Block] = []
    if four_fifths:
        blocks.append(_findings(impact, four_fifths))
    for pooled in four_fifths:
        if not pooled.stratum:
            blocks.append(_attribute_section(impact, pooled, four_fifths))
    blocks += [tag_impact_section(attribute, _unit(impact)) for attribute in impact.tags]
    if law:
        blocks.append(Section("New York City Local Law 144", _local_law(impact, law)))
    if impact.categories:
        blocks.append(categories_section(impact.categories))
    if impact.probabilities:
        blocks.append(Section("Inferred groups", [_inferred(impact.probabilities, _unit(impact)[1])]))
    return Document("Adverse impact", _subtitle(impact), [*blocks, *notes(impact), Only("page", [provenance(impact)])])


def _subtitle(impact: Impact) -> str:
    whose = "" if impact.people is None else f" of {plural(impact.people, 'person', 'people')}"
    text = (
        f"{plural(impact.rows, 'row')}{whose}. Ranges in brackets are {100 * impact.settings.confidence:g}% intervals."
    )
    if impact.median is not None:
        side = "above" if impact.settings.favorable == "positive" else "below"
        text += f" Being selected means scoring {side} the whole sample's median, {impact.median:g}."
    return text


def _attribute_section(impact: Impact, pooled: ImpactTable, tables: Sequence[ImpactTable]) -> Section:
    """One attribute: pooled, across the strata, and in each."""
    blocks = _four_fifths(impact, pooled)
    blocks += [strata_section(strata) for strata in impact.strata if strata.by == pooled.by]
    within = [table for table in tables if table.stratum and table.by == pooled.by]
    for table in within[:PAGE_ROWS]:
        blocks.append(Section(group_name(table.stratum or {}), _four_fifths(impact, table), folded=True))
    return Section(f"Four-fifths rule by {by_name(pooled.by)}", blocks)


def _inferred(groups: Sequence[InferredGroup], unit: str) -> Table:
    rows = []
    for group in groups:
        weighted = figure_cells(group.weighted_rate, group.weighted_gap, group.weighted_ratio)
        regression = figure_cells(group.regression_rate, group.regression_gap, group.regression_ratio)
        rows.append([group.name, "weighted", f"{group.n:,.0f}", *weighted, group.four_fifths or ""])
        rows.append([group.name, "regression", "", *regression, ""])
    header = ["Group", "Estimator", f"Expected {unit}", "Rate", "Gap", "Ratio", "Four-fifths"]
    caption = (
        f"Gaps are in points from {groups[0].reference}, and ratios are to it. A pass or a fail needs both estimators "
        f"to show it. {NEITHER_NEED_BE_RIGHT}"
    )
    return Table(header, rows, caption, labels=2)


def _findings(impact: Impact, tables: Sequence[ImpactTable]) -> Section:
    """Every ratio under four-fifths, pooled or in a stratum, with the best evidence first."""
    pairs_in_strata = sum(math.comb(len(table.groups), 2) for table in tables if table.stratum)
    level = (1 - impact.settings.confidence) / max(pairs_in_strata, 1)
    found = [_finding(table, row, level, _unit(impact)[0]) for table in tables for row in table.groups if row.below]
    found += [_gap_finding(table, gap) for table in tables for gap in table.gaps]
    found.sort()
    sentences = [finding.text for finding in found[:_MOST_FINDINGS]]
    more = len(found) - len(sentences)
    if more:
        sentences.append(f"{more:,} more, with weaker evidence, are in the CSV (--csv) and the JSON.")
    blocks: list[Block] = []
    if sentences:
        blocks.append(Items(sentences))
    else:
        where = ", pooled or in any stratum" if any(table.stratum for table in tables) else ""
        blocks.append(Text(f"No group's rate is below four-fifths of the rate it is compared with{where}."))
    warnings = [warning for strata in impact.strata for warning in strata.warnings]
    if warnings:
        blocks.append(Items(warnings[:_MOST_FINDINGS]))
    return Section("Findings", blocks)


def _finding(table: ImpactTable, row: ImpactRow, level: float, unit: str) -> _Finding:
    """A group that is below four-fifths. In a stratum, its p-value must also be under `level` to convince."""
    high = math.inf if row.ratio.high is None else row.ratio.high
    if any(gap.group == row.group for gap in table.gaps):
        rank, evidence = 2, "That highest rate rests on too few people to settle this ratio."
    elif high >= 1:
        rank, evidence = 3, "The interval includes 1, so chance could explain the gap."
    elif table.stratum and (_p_value(row) or 0) > level:
        rank, evidence = 2, "The interval excludes 1, but among so many comparisons this one could be chance."
    elif row.verdict == "fail":
        rank, evidence = 0, "The interval lies below 0.80."
    else:
        rank, evidence = 1, "The gap is real, but it is unsure whether the true ratio is under 0.80."
    where = f", within {stratum_name(table.stratum)}" if table.stratum else ""
    text = (
        f"{group_name(row.group)}{where}: selected at {ratio(row.ratio.value or 0.0)} times the rate of "
        f"{group_name(table.reference or {})} ({span(row.ratio, ratio)}), which is below four-fifths. {evidence}"
    )
    if row.one_person_reverses:
        text += f" Selecting one different {unit} would reverse the order of the two rates."
    return _Finding(rank, high, text)


def _p_value(row: ImpactRow) -> float | None:
    """Fisher's p-value, or where rows share ids that of the z test, which allows for them."""
    found = row.p_value if row.fisher_p_value is None else row.fisher_p_value
    return None if found is UNSET else found


def _unit(impact: Impact) -> tuple[str, str]:
    """What the tables count, in the singular and the plural."""
    return ("row", "rows") if impact.settings.id else ("person", "people")


def _gap_finding(table: ImpactTable, gap: ImpactGap) -> _Finding:
    """A gap to a group that does not have the highest rate."""
    if table.stratum:
        rank, evidence = 2, "The interval excludes 1, but among so many comparisons this one could be chance."
    elif gap.verdict == "fail":
        rank, evidence = 0, "The gap is real, and the ratio is under 0.80 after allowing for every pair of groups."
    else:
        rank, evidence = 1, "The gap is real, but it is unsure whether the true ratio is under 0.80."
    where = f", within {stratum_name(table.stratum)}" if table.stratum else ""
    text = (
        f"{group_name(gap.group)}{where}: selected at {ratio(gap.ratio.value or 0.0)} times the rate of "
        f"{group_name(gap.against)} ({span(gap.ratio, ratio)}). {evidence}"
    )
    return _Finding(rank, gap.ratio.high or 0.0, text)


def _local_law(impact: Impact, tables: Sequence[ImpactTable]) -> list[Block]:
    """The three tables for everyone, then for each stratum."""
    parts: dict[str, list[Block]] = {}
    for table in tables:
        section = Section(f"By {by_name(table.by)}", [_rates(impact, table)])
        parts.setdefault(stratum_name(table.stratum or {}), []).append(section)
    pooled = parts.pop("")
    within = [Section(f"Within {name}", own, folded=len(parts) > _MOST_OPEN) for name, own in parts.items()]
    text = "The law asks for these tables, and sets no pass mark."
    if len(within) > _MOST_OPEN:
        text += f" The report (--html) has up to {PAGE_ROWS} strata, and the CSV (--csv) all {len(within):,}."
    return [Text(text), *pooled, *within[:PAGE_ROWS]]


def _rates(impact: Impact, table: ImpactTable) -> Table:
    min_share = impact.settings.min_share if table.rule == "local_law_144" else 0
    rows = []
    for row in table.groups[:PAGE_ROWS]:
        if row.group == table.reference and row.ratio.value:
            impact_ratio = "1.00"
        elif row.n / table.people < min_share:
            impact_ratio = "not given"
        else:
            impact_ratio = with_interval(row.ratio, ratio)
        rows.append([row_name(row.group), f"{row.n:,}", f"{row.selected:,}", with_interval(row.rate), impact_ratio])
    unknown = plural(table.unknown, *_unit(impact))
    caption = f"Ratios are to {row_name(table.reference)}. {unknown} of unknown category left out."
    if len(table.groups) > PAGE_ROWS:
        caption += f" The first {PAGE_ROWS} groups are shown."
    rate = "Selection rate" if impact.median is None else "Scoring rate"
    header = ["Group", _unit(impact)[1].capitalize(), "Selected", rate, "Impact ratio"]
    if any(row.people is not None for row in table.groups):
        header.insert(1, "People")
        for cells, row in zip(rows, table.groups, strict=False):
            cells.insert(1, f"{row.people:,}")
    return Table(header, rows, caption)


def _four_fifths(impact: Impact, table: ImpactTable) -> list[Block]:
    one, many = _unit(impact)
    test = "p" if any(row.fisher_p_value is None for row in table.groups) else "Fisher p"
    header = ["Group", "Below 0.80", "z", test, "Shortfall", f"One {one} reverses"]
    if table.unknown:
        header.append("Ratio, if unknown were known")
    rows = []
    for row in table.groups[:PAGE_ROWS]:
        short = row.shortfall
        if short is None:  # It is the reference.
            continue
        cells = [
            row_name(row.group),
            "yes" if row.below else "no",
            UNDEFINED if row.z is None else f"{row.z:.2f}",
            p_value(_p_value(row)),
            f"{short.same_total:,.1f} / {short.to_parity:,.1f} / {short.to_four_fifths:,.1f}",
            "yes" if row.one_person_reverses else "no",
        ]
        if table.unknown and row.ratio_with_unknown:
            ends = (row.ratio_with_unknown.least, row.ratio_with_unknown.most)
            cells.append(" to ".join("any" if end is None else ratio(end) for end in ends))
        rows.append(cells)
    caption = (
        f"Shortfalls are {many}: to equal rates with the same number selected / to the other group's rate / to "
        "four-fifths of it. The p-values are for each pair alone."
    )
    return [_rates(impact, table), Table(header, rows, caption)]
