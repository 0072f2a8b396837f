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
from evenhand.report.impact_sheets import impact_sheets
from evenhand.report.impact_strata import pooled_findings, pooled_table, single_findings
from evenhand.report.impact_tags import tag_impact_section
from evenhand.report.inferred import figure_cells
from evenhand.report.phrasing import UNDEFINED, notes, p_value, provenance, ratio, row_name, span, with_interval
from evenhand.workbook import Sheet

_MOST_FINDINGS = 30
_MOST_OPEN = 10
_MOST_STRATA_SHOWN = 50
_BY_CHANCE = 3
"""The rank of the weakest findings."""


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


def sheets(impact: Impact) -> list[Sheet]:
    """The tables of its workbook."""
    return impact_sheets(impact)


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
    within = [table for table in tables if table.stratum and table.by == pooled.by]
    across = next((across for across in impact.across_strata if across.by == pooled.by), None)
    control = by_name(impact.settings.control)
    if across:
        blocks.append(Section(f"Pooled over {control}", [pooled_table(across, control)]))
    if across and across.strata > _MOST_STRATA_SHOWN:
        standing_out = [gap.stratum for gap in across.single]
        within = [table for table in within if table.stratum in standing_out]
    else:
        blocks += [strata_section(strata) for strata in impact.strata if strata.by == pooled.by]
    for table in within[:_MOST_STRATA_SHOWN]:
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
        f"Gaps are in points from {groups[0].reference}, and ratios are to it. Four-fifths is against the highest "
        "rate, unless a reference was named, and a pass or a fail needs both estimators. "
        f"{NEITHER_NEED_BE_RIGHT}"
    )
    return Table(header, rows, caption, labels=2)


def _findings(impact: Impact, tables: Sequence[ImpactTable]) -> Section:
    """With strata: their pooled result, then everyone together, then each alone. Without: everyone together."""
    overall = [table for table in tables if not table.stratum]
    found = [_finding(table, row, _unit(impact)[0]) for table in overall for row in table.groups if row.below]
    found += [_gap_finding(gap) for table in overall for gap in table.gaps]
    found.sort()
    warnings = [warning for strata in impact.strata for warning in strata.warnings][:_MOST_FINDINGS]
    reversals = [Items(warnings)] if warnings else []
    if not impact.across_strata:
        return Section("Findings", [_sentences(found), *reversals])
    together = Section("Everyone together", [*_overall_beside_strata(impact, found), *reversals])
    return Section("Findings", [pooled_findings(impact), together, single_findings(impact)])


def _sentences(found: Sequence[_Finding]) -> Block:
    if not found:
        return Text("No group's rate is below four-fifths of the rate it is compared with.")
    sentences = [finding.text for finding in found[:_MOST_FINDINGS]]
    if more := len(found) - len(sentences):
        sentences.append(f"{more:,} more, with weaker evidence, are in the CSV (--csv) and the JSON.")
    return Items(sentences)


def _overall_beside_strata(impact: Impact, found: Sequence[_Finding]) -> list[Block]:
    """The ratios that ignore the strata. Those that chance could explain are only counted."""
    if not found:
        return [_sentences(found)]
    blocks: list[Block] = []
    clear = [finding for finding in found if finding.rank < _BY_CHANCE]
    if clear:
        control = by_name(impact.settings.control)
        caution = f"These ratios ignore {control}, so they also reflect how the groups are spread over it."
        blocks += [_sentences(clear), Text(caution, "quiet")]
    if weak := len(found) - len(clear):
        ratios = plural(weak, "other ratio" if clear else "ratio")
        blocks.append(Text(f"The tables mark {ratios} under four-fifths that chance could explain."))
    return blocks


def _finding(table: ImpactTable, row: ImpactRow, unit: str) -> _Finding:
    """A group that is below four-fifths."""
    high = math.inf if row.ratio.high is None else row.ratio.high
    if any(gap.group == row.group for gap in table.gaps):
        rank, evidence = 2, "That highest rate rests on too few people to settle this ratio."
    elif high >= 1:
        rank, evidence = _BY_CHANCE, "The interval includes 1, so chance could explain the gap."
    elif row.verdict == "fail":
        rank, evidence = 0, "The interval lies below 0.80."
    else:
        rank, evidence = 1, "The gap is real, but it is unsure whether the true ratio is under 0.80."
    text = (
        f"{group_name(row.group)}: selected at {ratio(row.ratio.value or 0.0)} times the rate of "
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


def _gap_finding(gap: ImpactGap) -> _Finding:
    """A gap to a group that does not have the highest rate."""
    if gap.verdict == "fail":
        rank, evidence = 0, "The gap is real, and the ratio is under 0.80 after allowing for every pair of groups."
    else:
        rank, evidence = 1, "The gap is real, but it is unsure whether the true ratio is under 0.80."
    text = (
        f"{group_name(gap.group)}: selected at {ratio(gap.ratio.value or 0.0)} times the rate of "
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
        text += f" The report (--html) has up to {_MOST_STRATA_SHOWN} strata, and the CSV (--csv) all {len(within):,}."
    return [Text(text), *pooled, *within[:_MOST_STRATA_SHOWN]]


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
