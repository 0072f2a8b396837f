"""The findings of adverse impact over strata, such as requisitions."""

from evenhand.errors import plural
from evenhand.govern.impact import Impact, stratum_name
from evenhand.govern.impact_strata import AcrossStrata, PooledGap, StratumGap
from evenhand.metrics.criteria import FOUR_FIFTHS, verdict
from evenhand.metrics.table import by_name, group_name
from evenhand.report.blocks import Block, Items, Section, Table, Text
from evenhand.report.groups import PAGE_ROWS
from evenhand.report.phrasing import p_value, points, ratio, row_name, span, with_interval

_MOST_FINDINGS = 10
_AGAINST_FOUR_FIFTHS = {
    "fail": "The gap is real, and the interval lies below 0.80.",
    "inconclusive": "The gap is real, but it is unsure whether the true ratio is under 0.80.",
    "pass": "The gap is real, though the interval lies above 0.80.",
}


def pooled_findings(impact: Impact) -> Section:
    """What the strata show together, which is the answer to lead with."""
    control = by_name(impact.settings.control)
    found = [gap for across in impact.across_strata for gap in across.pooled if gap.established]
    found.sort(key=lambda gap: -gap.shortfall)
    sentences = [_pooled_sentence(gap) for gap in found[:_MOST_FINDINGS]]
    if len(found) > _MOST_FINDINGS:
        sentences.append(f"The tables below have {plural(len(found) - _MOST_FINDINGS, 'more gap')}.")
    for across in impact.across_strata:
        if not any(gap.established for gap in across.pooled):
            sentences.append(_no_gap_sentence(across, control))
    how = (
        f"Each person is compared only with others of the same {control}, and the results are pooled (Mantel-Haenszel)."
    )
    return Section(f"Within the same {control}", [Items(sentences), Text(how, "quiet")])


def _pooled_sentence(gap: PooledGap) -> str:
    group, against = group_name(gap.group), group_name(gap.against)
    difference = f"a difference of {points(gap.difference.value or 0)} points ({span(gap.difference, points)})"
    if gap.ratio.value is None:
        return f"{group}: never selected where {against} also applied, {difference}. The gap is real."
    return (
        f"{group}: selected at {ratio(gap.ratio.value)} times the rate of {against} ({span(gap.ratio, ratio)}), "
        f"{difference}. {_AGAINST_FOUR_FIFTHS[verdict(gap.ratio.low, gap.ratio.high, at_least=FOUR_FIFTHS)]} "
        f"With no difference, about {gap.shortfall:,.0f} more would have been selected."
    )


def _no_gap_sentence(across: AcrossStrata, control: str) -> str:
    attribute = by_name(across.by)
    if not across.pooled:
        return f"By {attribute}: no {control} holds two groups to compare, so nothing can be said."
    text = f"By {attribute}: no gap that chance could not explain, given the number of comparisons."
    nearest = across.pooled[0]
    size = f"a ratio of {with_interval(nearest.ratio, ratio)}"
    if nearest.ratio.value is None:
        size = f"{with_interval(nearest.difference, points)} points"
    return (
        f"{text} That does not show that there is none. The nearest is {group_name(nearest.group)} against "
        f"{group_name(nearest.against)}, at {size}."
    )


def single_findings(impact: Impact) -> Section:
    """The strata that stand out, and a count of the ratios that only look as if they did."""
    control = by_name(impact.settings.control)
    found = sorted((gap for across in impact.across_strata for gap in across.single), key=lambda gap: gap.p_value)
    sentences = [_single_sentence(gap) for gap in found[:_MOST_FINDINGS]]
    if len(found) > _MOST_FINDINGS:
        sentences.append(f"{len(found) - _MOST_FINDINGS:,} more are in the workbook (--xlsx) and the JSON.")
    strata = f"{impact.across_strata[0].strata:,}"
    blocks: list[Block] = [Text(f"No single {control} has a gap that stands after allowing for all {strata}.")]
    if found:
        blocks = [Items(sentences), Text(f"These stand after allowing for every {control}, {strata} in all.", "quiet")]
    standing = [(gap.stratum, gap.group) for gap in found]
    others = sum(
        bool(row.below) and (table.stratum, row.group) not in standing
        for table in impact.tables
        if table.stratum
        for row in table.groups
    )
    if others:
        ratios = plural(
            others, "other ratio is" if found else "ratio is", "other ratios are" if found else "ratios are"
        )
        blocks.append(
            Text(
                f"{ratios} under four-fifths within some {control}, but among so many comparisons each alone could be "
                "chance. The CSV (--csv) and the workbook (--xlsx) have them all."
            )
        )
    return Section(f"Each {control} alone", blocks)


def _single_sentence(gap: StratumGap) -> str:
    return (
        f"{group_name(gap.group)}, within {stratum_name(gap.stratum)}: selected at {ratio(gap.ratio.value or 0)} times "
        f"the rate of {group_name(gap.against)} ({span(gap.ratio, ratio)}): {gap.selected:,} of {gap.n:,}, against "
        f"{gap.against_selected:,} of {gap.against_n:,}."
    )


def pooled_table(across: AcrossStrata, control: str) -> Table:
    """Each group's pooled comparison."""
    rows = [
        [
            row_name(gap.group),
            row_name(gap.against),
            f"{gap.compared:,}",
            with_interval(gap.ratio, ratio),
            p_value(gap.p_value),
            f"{gap.shortfall:,.1f}",
            "yes" if gap.established else "no",
        ]
        for gap in across.pooled[:PAGE_ROWS]
    ]
    caption = (
        f"Within the same {control}, each group against the one that it is most surely below. {across.comparable:,} of "
        f"{across.strata:,} hold two groups to compare. The interval and p are for that pair alone."
    )
    return Table(["Group", "Against", "Compared", "Ratio", "p", "Shortfall", "Established"], rows, caption, labels=2)
