"""Adverse impact over strata, such as requisitions."""

from collections.abc import Sequence

from evenhand.assess.auditing.context import Strata
from evenhand.errors import plural
from evenhand.govern.impact_strata import AcrossStrata
from evenhand.report.blocks import Block, Items, Section, Table, Text
from evenhand.report.context import stratified_cells
from evenhand.report.impact_gaps import ImpactReport
from evenhand.report.phrasing import capital, p_value, points, ratio, with_interval


def strata_blocks(report: ImpactReport, by: Sequence[str]) -> list[Block]:
    """What the strata show together for one attribute, and a count of the ratios that only seem to stand out."""
    across = next((across for across in report.impact.across_strata if across.by == by), None)
    if across is None:
        return []
    blocks: list[Block] = [_pooled_table(report, across), Text(_each_alone(report, across))]
    for strata in report.impact.strata:
        if strata.by == by:
            blocks.append(Items(strata.warnings))
            blocks.append(Section("Odds ratios and further tests", [_further_tests(report, strata)], folded=True))
    return [Section(f"Within the same {report.control}", blocks)]


def _pooled_table(report: ImpactReport, across: AcrossStrata) -> Table:
    rows = [
        [
            report.words.row(gap.group),
            report.words.row(gap.against),
            f"{gap.compared:,}",
            with_interval(gap.ratio, ratio),
            with_interval(gap.difference, points),
            p_value(gap.p_value),
            f"{gap.shortfall:,.1f}",
            "no" if gap.established else "yes",
        ]
        for gap in across.pooled
    ]
    header = [
        "Group",
        "Compared with",
        f"{capital(report.counted.many)} compared",
        "Impact ratio",
        "Gap in points",
        "p-value",
    ]
    caption = (
        f"Each person is compared only with others of the same {report.control}, and the results are pooled by Mantel "
        f"and Haenszel's method. {across.comparable:,} of {across.strata:,} hold two groups to compare. Each group is "
        "set against the one that it is most surely below. The last column allows for every comparison."
    )
    if across.joint_intervals and len(across.pooled) > 1 and across.by[0] not in report.impact.settings.reference:
        caption += " The pairs were picked from the data, so the ratios' intervals allow for every pair."
    return Table([*header, "Shortfall", "Could be chance"], rows, caption, labels=2)


def _each_alone(report: ImpactReport, across: AcrossStrata) -> str:
    control = report.control
    standing = [(gap.stratum, gap.group) for gap in across.single]
    text = f"No single {control} shown has a gap that stands after allowing for all {across.strata:,}."
    if standing:
        gaps = plural(len(standing), "gap")
        text = f"Allowing for all {across.strata:,}, the findings hold {gaps} within a single {control}."
    others = sum(
        bool(row.below) and (table.stratum, row.group) not in standing
        for table in report.impact.tables
        if table.stratum and table.by == across.by
        for row in table.groups
    )
    if not others:
        return text
    kind = "other ratio" if standing else "ratio"
    return (
        f"{text} {plural(others, f'{kind} is', f'{kind}s are')} under four-fifths within some {control}"
        f"{report.among_those_shown()}, but among so many comparisons each alone could be chance."
    )


def _further_tests(report: ImpactReport, strata: Strata) -> Table:
    rows = [
        [report.words.row(pair.group), report.words.row(pair.reference), *stratified_cells(pair)]
        for pair in strata.pairs
    ]
    control = report.control
    header = ["Group", "Compared with", f"Gap ignoring {control}", f"Gap within {control}", "Odds ratio", "p-value"]
    caption = (
        f"Gaps are in points of the share {report.counted.event}. A small p-value in the last column (Breslow and "
        f"Day's test) means that the gap differs from one {control} to another, so read them one by one."
    )
    return Table([*header, "Same gap throughout, p-value"], rows, caption, labels=2)
