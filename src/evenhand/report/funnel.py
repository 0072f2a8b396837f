"""The layout of a hiring funnel."""

from collections.abc import Sequence

from evenhand.errors import plural
from evenhand.govern.funnels.results import Funnel, FunnelFinding, FunnelGroup, FunnelStep
from evenhand.govern.impact_tables import ImpactRow, ImpactTable
from evenhand.metrics.table import by_name, group_name
from evenhand.report.blocks import Block, Document, Items, Only, Section, Table, Text
from evenhand.report.impact_sheets import Row, figure, left_out_sheet, named, sheet, table_rows, within_strata_row
from evenhand.report.phrasing import notes, percent, points, provenance, ratio, row_name, span, with_interval
from evenhand.workbook import Sheet


def layout(funnel: Funnel) -> Document:
    """The steps at which groups part, then each attribute's counts and steps."""
    subtitle = (
        f"{plural(funnel.applications, 'application')}. Ranges in brackets are "
        f"{100 * funnel.settings.confidence:g}% intervals."
    )
    sections = [_attribute(funnel, name) for name in funnel.settings.groups]
    blocks = [_findings(funnel), *sections, *notes(funnel), Only("page", [provenance(funnel)])]
    return Document("Hiring funnel", subtitle, blocks)


def sheets(funnel: Funnel) -> list[Sheet]:
    """The tables of its workbook."""
    control = by_name(funnel.settings.control)
    rates, within = [], []
    for step in _all_steps(funnel):
        name: Row = {"Step": _step_name(funnel, step)}
        rates += [name | row for table in step.tables for row in table_rows(table, "Decided", "Passed")]
        within += [name | within_strata_row(pair) for pair in step.within_strata]
    findings = [_finding_row(funnel, found) for found in funnel.findings]
    stages = [_stages_row(funnel, group) for group in funnel.groups]
    on_rates = "Of those who reached a step and were decided, those who passed it. Everyone is taken together."
    on_within = f"Each person is compared only with others of the same {control}, and the results are pooled."
    return [
        *sheet("Findings", findings, "The gaps that stand after allowing for every step and pair of groups."),
        *sheet("Stages", stages, "The applications that reached each stage, and those that are undecided there."),
        *sheet("Steps", rates, on_rates),
        *sheet(f"Within the same {control}", within, on_within),
        *left_out_sheet(funnel.reading),
    ]


def _finding_row(funnel: Funnel, found: FunnelFinding) -> Row:
    return {
        "Step": _step_name(funnel, found),
        **named(found.group),
        "Rate": found.rate.value,
        "Compared with": row_name(found.against),
        "Rate of the other group": found.against_rate.value,
        **figure("Ratio", found.ratio),
        **figure(f"Difference in rates within {by_name(funnel.settings.control)}", found.within_strata),
        "More who would have passed": found.shortfall,
    }


def _stages_row(funnel: Funnel, group: FunnelGroup) -> Row:
    stages = funnel.settings.stages
    row = named(group.group) | {f"Reached {stage}": n for stage, n in zip(stages, group.reached, strict=True)}
    return row | {f"Undecided at {stage}": n for stage, n in zip(stages[:-1], group.undecided, strict=False)}


def _all_steps(funnel: Funnel) -> Sequence[FunnelStep]:
    return [*funnel.steps, funnel.overall] if len(funnel.steps) > 1 else funnel.steps


def _step_name(funnel: Funnel, step: FunnelStep | FunnelFinding) -> str:
    name = f"{step.start} to {step.end}"
    is_overall = (step.start, step.end) == (funnel.overall.start, funnel.overall.end)
    return f"Overall, {name}" if is_overall and len(funnel.steps) > 1 else name


def _findings(funnel: Funnel) -> Section:
    control = by_name(funnel.settings.control)
    where = f" within the same {control}" if control else ""
    blocks: list[Block] = []
    if funnel.findings:
        blocks.append(Items([_sentence(funnel, found) for found in funnel.findings]))
        blocks.append(Text("These gaps stand after allowing for every step and pair of groups compared.", "quiet"))
    else:
        blocks.append(
            Text(
                f"No step shows a gap{where} that chance could not explain, given the number of comparisons. That "
                "does not show that there is none: the intervals below say how large each could be."
            )
        )
    explained = [(found.start, found.end, found.group) for found in funnel.findings]
    unsettled = [
        row
        for step in _all_steps(funnel)
        for table in step.tables
        for row in table.groups
        if row.below and (step.start, step.end, row.group) not in explained
    ]
    if unsettled:
        cause = f"chance, or how the groups are spread over {control}," if control else "chance"
        others = plural(len(unsettled), "other ratio" if funnel.findings else "ratio")
        blocks.append(Text(f"The tables also mark {others} under four-fifths, which {cause} could explain."))
    return Section("Findings", blocks)


def _sentence(funnel: Funnel, found: FunnelFinding) -> str:
    text = (
        f"{_step_name(funnel, found)}: {percent(found.rate.value or 0)} passed for {group_name(found.group)}, against "
        f"{percent(found.against_rate.value or 0)} for {group_name(found.against)}, a ratio of "
        f"{with_interval(found.ratio, ratio)}."
    )
    within = found.within_strata
    if within is not None:
        text += (
            f" Within the same {by_name(funnel.settings.control)}, the difference is {points(within.value or 0)} "
            f"points ({span(within, points)})."
        )
    return f"{text} With no difference, about {found.shortfall:,.0f} more would have passed."


def _attribute(funnel: Funnel, attribute: str) -> Section:
    blocks: list[Block] = [_counts(funnel, attribute)]
    for step in _all_steps(funnel):
        own = [table for table in step.tables if table.by == (attribute,) and table.groups]
        content: list[Block] = [_rates(funnel, step, table) for table in own]
        blocks.append(Section(_step_name(funnel, step), content or [Text("Nobody of a known group was decided.")]))
    return Section(f"By {attribute}", blocks)


def _counts(funnel: Funnel, attribute: str) -> Table:
    groups = [group for group in funnel.groups if attribute in group.group]
    header = ["Group", *funnel.settings.stages]
    rows = [[row_name(group.group), *(f"{n:,}" for n in group.reached)] for group in groups]
    if any(any(group.undecided) for group in groups):
        header.append("Undecided")
        for cells, group in zip(rows, groups, strict=True):
            cells.append(f"{sum(group.undecided):,}")
    return Table(header, rows, "The applications that reached each stage.")


def _rates(funnel: Funnel, step: FunnelStep, table: ImpactTable) -> Table:
    header = ["Group", "Decided", "Passed", "Rate", f"Impact ratio to {row_name(table.reference)}", "Under 0.80"]
    rows = [_rate_row(row, table) for row in table.groups]
    caption = f"Ratios are to {row_name(table.reference)}."
    if table.by[0] not in funnel.settings.reference:
        caption = f"Ratios are to the highest rate, {row_name(table.reference)}'s, and their intervals allow for that."
    pairs = [pair for pair in step.within_strata if tuple(pair.group) == table.by]
    if pairs:
        control = by_name(funnel.settings.control)
        against = row_name(pairs[0].reference)
        header.append(f"Points from {against}, within {control}")
        differences = {row_name(pair.group): with_interval(pair.mantel_haenszel_difference, points) for pair in pairs}
        for cells in rows:
            cells.append(differences.get(cells[0], ""))
        caption += f" The last column is the difference in percentage points among people of the same {control}."
        if pairs[0].reference != table.reference:
            caption += f" It is from {against}, the largest group; --reference gives both columns one group."
    return Table(header, rows, caption)


def _rate_row(row: ImpactRow, table: ImpactTable) -> list[str]:
    cells = [row_name(row.group), f"{row.n:,}", f"{row.selected:,}", with_interval(row.rate)]
    if row.group == table.reference and row.ratio.value:
        return [*cells, "1.00", ""]
    return [*cells, with_interval(row.ratio, ratio), "yes" if row.below else "no"]
