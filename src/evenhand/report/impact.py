"""The layout of adverse-impact tables."""

from collections.abc import Sequence

from msgspec import UNSET

from evenhand.errors import plural
from evenhand.govern.impact import Impact
from evenhand.govern.impact_tables import ImpactRow, ImpactTable
from evenhand.govern.membership import InferredGroup
from evenhand.metrics.inferred import NEITHER_NEED_BE_RIGHT
from evenhand.report.blocks import Block, Document, Only, Section, Table, Term
from evenhand.report.categories import categories_section
from evenhand.report.charts import DotPanel, Dots
from evenhand.report.data_notes import READING_LINE, plain_notes
from evenhand.report.impact_gaps import ImpactReport, p_value_of
from evenhand.report.impact_opening import findings
from evenhand.report.impact_sheets import impact_sheets
from evenhand.report.impact_strata import strata_blocks
from evenhand.report.impact_tags import tag_impact_section
from evenhand.report.inferred import figure_cells
from evenhand.report.phrasing import UNDEFINED, capital, p_value, provenance, ratio, with_interval
from evenhand.report.rate_gaps import FOUR_FIFTHS_LINE, TERMS
from evenhand.workbook import Sheet

_MOST_OPEN_STRATA = 10
_MOST_CHARTED = 30
_Z = Term("z", "The gap in standard deviations. Beyond 2 either way, chance is seldom the cause.")


def layout(impact: Impact) -> Document:
    """The groups under four-fifths, then each attribute's table and tests."""
    report = ImpactReport(impact)
    opening, blocks = findings(report)
    blocks += [_attribute_section(report, table) for table in report.overall]
    blocks += [tag_impact_section(report, attribute) for attribute in impact.tags]
    if law := [table for table in impact.tables if table.rule == "local_law_144"]:
        blocks.append(Section("New York City Local Law 144", _local_law(report, law)))
    if impact.categories:
        blocks.append(categories_section(impact.categories))
    if impact.probabilities:
        blocks.append(Section("Inferred groups", [_inferred(report, impact.probabilities)]))
    blocks += [*plain_notes(impact), Only("page", [provenance(impact)])]
    return Document(
        "Adverse impact", _subtitle(report), blocks, reading_line=READING_LINE, opening=opening, terms=[*TERMS, _Z]
    )


def sheets(impact: Impact) -> list[Sheet]:
    """The tables of its workbook."""
    return impact_sheets(impact)


def _subtitle(report: ImpactReport) -> str:
    impact = report.impact
    whose = "" if impact.people is None else f" of {report.words.count(impact.people)}"
    size = plural(impact.rows, "row") if impact.total is None else report.counted.number(impact.total)
    text = f"{size}{whose}. Every rate is the share {report.counted.event}, which is the favourable result."
    if impact.median is not None:
        text += f" The whole sample's median is {impact.median:g}."
    return f"{text} Ranges in brackets are {100 * impact.settings.confidence:g}% intervals."


def _attribute_section(report: ImpactReport, overall: ImpactTable) -> Section:
    """One attribute: everyone together, across the strata, and in each."""
    blocks: list[Block] = [_rates(report, [overall]), *_chart(report, overall)]
    blocks.append(Section("Shortfalls and tests", [_tests(report, [overall])]))
    blocks += strata_blocks(report, overall.by)
    within = [
        table
        for table in report.impact.tables
        if table.rule == "four_fifths" and table.stratum and table.by == overall.by
    ]
    if within:
        tables = [_rates(report, within), _tests(report, within)]
        blocks.append(Section(f"The table of each {report.control}", tables, folded=True))
    return Section(f"Four-fifths rule by {report.words.by(overall.by)}", blocks)


def _chart(report: ImpactReport, table: ImpactTable) -> list[Block]:
    """Two groups need no more than their card, and very many read better as the table."""
    if not 2 < len(table.groups) <= _MOST_CHARTED:
        return []
    panels = [
        DotPanel(capital(report.counted.event), [row.rate for row in table.groups]),
        DotPanel("Impact ratio", [row.ratio for row in table.groups], "ratio", [FOUR_FIFTHS_LINE]),
    ]
    names = [report.words.row(row.group) for row in table.groups]
    return [Dots(names, panels, f"Each group's rate, and its ratio to {report.words.group(table.reference)}.")]


def _inferred(report: ImpactReport, groups: Sequence[InferredGroup]) -> Table:
    rows = []
    for group in groups:
        name = report.words.column(group.name)
        weighted = figure_cells(group.weighted_rate, group.weighted_gap, group.weighted_ratio)
        regression = figure_cells(group.regression_rate, group.regression_gap, group.regression_ratio)
        rows.append([name, "weighted", f"{group.n:,.0f}", *weighted, group.four_fifths or ""])
        rows.append([name, "regression", "", *regression, ""])
    counted = report.counted
    header = ["Group", "Estimator", f"Expected {counted.many}", capital(counted.event), "Gap", "Ratio", "Four-fifths"]
    caption = (
        f"Gaps are in points from {report.words.column(groups[0].reference)}, and ratios are to it. Four-fifths is "
        "against the highest rate, unless a reference was named, and a pass or a fail needs both estimators. "
        f"{NEITHER_NEED_BE_RIGHT}"
    )
    if report.has_joint_ratios:
        caption += " A fail also allows for the other attributes."
    return Table(header, rows, caption, labels=2)


def _local_law(report: ImpactReport, tables: Sequence[ImpactTable]) -> list[Block]:
    """The three tables for everyone, then for each stratum."""
    overall = [table for table in tables if not table.stratum]
    blocks: list[Block] = [Section(f"By {report.words.by(table.by)}", [_rates(report, [table])]) for table in overall]
    strata = {report.stratum(table.stratum) for table in tables if table.stratum}
    for pooled in overall if strata else ():
        within = [table for table in tables if table.stratum and table.by == pooled.by]
        title = f"By {report.words.by(pooled.by)}, within each {report.control}"
        blocks.append(Section(title, [_rates(report, within)], folded=len(strata) > _MOST_OPEN_STRATA))
    return blocks


def _label_headings(report: ImpactReport, tables: Sequence[ImpactTable]) -> list[str]:
    return [capital(report.control), "Group", "Compared with"] if tables[0].stratum else ["Group"]


def _labels(report: ImpactReport, table: ImpactTable, row: ImpactRow) -> list[str]:
    groups = [table.stratum, row.group, table.reference] if table.stratum else [row.group]
    return [report.words.row(group) for group in groups]


def _rates(report: ImpactReport, tables: Sequence[ImpactTable]) -> Table:
    """The table of everyone together, or those of all the strata as one."""
    first, counted = tables[0], report.counted
    has_ids = any(row.people is not None for row in first.groups)
    is_judged = first.rule == "four_fifths"
    rows = []
    for table in tables:
        for row in table.groups:
            cells = _labels(report, table, row)
            if has_ids:
                cells.append(f"{row.people:,}")
            cells += [f"{row.n:,}", f"{row.selected:,}", with_interval(row.rate), _impact_ratio(report, table, row)]
            if is_judged:
                cells.append({True: "yes", False: "no", None: ""}[row.below])
            rows.append(cells)

    labels = _label_headings(report, tables)
    header = [*labels, capital(report.words.people)] if has_ids else [*labels]
    header += [capital(counted.many), "Favoured", capital(counted.event), "Impact ratio"]
    if is_judged:
        header.append("Under 0.80")
    sentences = [f"Favoured is the number {counted.event}."]
    if first.reference and not first.stratum:
        sentences.append(f"Ratios are to {report.words.group(first.reference)}.")
    if is_judged and any(map(report.allows_for_every_pair, tables)):
        sentences.append(
            "The highest rate was picked from the data, so the ratios' intervals allow for every pair of groups. They "
            "are wider than for a reference that is named beforehand, and can include 1 beside a small p-value."
        )
    if is_judged and any(map(report.allows_for_every_group, tables)):
        sentences.append("The upper end of each ratio to the reference allows for the number of groups.")
    if first.attributes > 1:
        sentences.append(f"The intervals are for this attribute alone. The findings allow for all {first.attributes}.")
    if unknown := sum(table.unknown for table in tables):
        sentences.append(f"{counted.number(unknown)} of unknown category left out.")
    if not is_judged:
        law_name = "selection rate" if report.impact.median is None else "scoring rate"
        sentences.append(f"The share {counted.event} is what the law calls the {law_name}.")
    return Table(header, rows, " ".join(sentences), labels=len(labels))


def _impact_ratio(report: ImpactReport, table: ImpactTable, row: ImpactRow) -> str:
    if row.group == table.reference and row.ratio.value:
        return "1.00"
    if table.rule == "local_law_144" and row.n / table.people < report.impact.settings.min_share:
        return "not given"
    return with_interval(row.ratio, ratio)


def _tests(report: ImpactReport, tables: Sequence[ImpactTable]) -> Table:
    """Each group but the reference."""
    compared = [(table, row, row.shortfall) for table in tables for row in table.groups if row.shortfall]
    has_unknown = any(table.unknown for table in tables)
    rows = []
    for table, row, short in compared:
        cells = _labels(report, table, row)
        cells += [f"{count:,.1f}" for count in (short.to_parity, short.to_four_fifths, short.same_total)]
        cells += [UNDEFINED if row.z in (None, UNSET) else f"{row.z:.2f}", p_value(p_value_of(row))]
        cells.append("yes" if row.one_person_reverses else "no")
        if has_unknown:
            cells.append(_range_with_unknown(row))
        rows.append(cells)

    labels, counted = _label_headings(report, tables), report.counted
    header = [*labels, "Shortfall", "To four-fifths", "With the same total", "z", "p-value"]
    header.append(f"One {counted.one} reverses")
    if has_unknown:
        header.append("Ratio, if unknown were known")
    test = "the z test" if any(row.fisher_p_value is None for _, row, _ in compared) else "Fisher's exact test"
    caption = (
        f"Shortfalls are in {counted.many}: to the other group's rate, to four-fifths of it, and to equal rates with "
        f"the same total {counted.event}. The p-values are from {test}, for each pair alone. One {counted.one} "
        "reverses a gap if choosing them from the other group would put the rates in the other order."
    )
    if report.impact.across_strata and not tables[0].stratum:
        caption += (
            f" These ignore {report.control} and count the whole group, so they differ from the shortfalls within the "
            f"same {report.control}, on which the findings rest."
        )
    return Table(header, rows, caption, labels=len(labels))


def _range_with_unknown(row: ImpactRow) -> str:
    if row.ratio_with_unknown is None:
        return ""
    ends = (row.ratio_with_unknown.least, row.ratio_with_unknown.most)
    return " to ".join("any" if end is None else ratio(end) for end in ends)
