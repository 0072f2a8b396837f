"""The layout of a hiring funnel."""

from collections.abc import Sequence
from dataclasses import replace

from evenhand.errors import plural
from evenhand.govern.funnels.results import Funnel, FunnelFinding, FunnelGroup, FunnelStep
from evenhand.govern.impact_tables import ImpactRow, ImpactTable
from evenhand.metrics.table import by_name
from evenhand.report.blocks import Banner, Block, Document, Finding, Only, Section, Table, Text
from evenhand.report.data_notes import READING_LINE, plain_notes
from evenhand.report.impact_sheets import Row, figure, left_out_sheet, named, sheet, table_rows, within_strata_row
from evenhand.report.phrasing import points, provenance, ratio, row_name, with_interval
from evenhand.report.rate_gaps import (
    MOST_CARDS,
    TERMS,
    Counted,
    Evidence,
    RateGap,
    Side,
    card,
    gaps_section,
    pointer_to_the_rest,
)
from evenhand.report.short_groups import every_group, with_ratio
from evenhand.report.unknown_groups import qualified
from evenhand.report.vocabulary import Vocabulary
from evenhand.workbook import Sheet

_FEW_DECIDED = 30
"""A highest rate that rests on fewer applications than this is quoted with its counts."""
_UNIT = ("application", "applications")
_EVERY_GAP = "Every gap found"
_TO_DECIDE = (
    "To decide: whether what is asked of applicants there is needed for the job, and whether another way of choosing "
    "would serve as well with a smaller gap."
)
_ON_EVERY_GAP = (
    "These gaps stand after allowing for every step and pair of groups. An overall gap is the result of the steps, "
    "and counts the same applications again."
)


def layout(funnel: Funnel) -> Document:
    """The steps at which groups part, then each attribute's counts and steps."""
    words = Vocabulary.of(funnel)
    subtitle = (
        f"{plural(funnel.applications, 'application')}, through {len(funnel.settings.stages)} stages. Ranges in "
        f"brackets are {100 * funnel.settings.confidence:g}% intervals."
    )
    leading = _distinct(funnel)
    cards = [_card(funnel, words, found) for found in leading[:MOST_CARDS]]
    opening: list[Block] = [_with_unknown_groups(_banner(funnel, words, leading), funnel, words), *cards]
    opening += pointer_to_the_rest(len(cards), len(funnel.findings), _EVERY_GAP)
    blocks: list[Block] = []
    if len(funnel.findings) > len(cards):
        gaps = [_gap(funnel, words, found) for found in funnel.findings]
        blocks.append(gaps_section(_EVERY_GAP, gaps, Counted("passed", *_UNIT), _ON_EVERY_GAP))
    blocks += [_attribute(funnel, words, name) for name in funnel.settings.groups]
    blocks += [*plain_notes(funnel), Only("page", [provenance(funnel)])]
    return Document("Hiring funnel", subtitle, blocks, reading_line=READING_LINE, opening=opening, terms=TERMS)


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


def _is_overall(funnel: Funnel, step: FunnelStep | FunnelFinding) -> bool:
    return len(funnel.steps) > 1 and (step.start, step.end) == (funnel.overall.start, funnel.overall.end)


def _stage(funnel: Funnel, stage: str) -> str:
    return Vocabulary.of(funnel).level(funnel.settings.status, stage)


def _step_name(funnel: Funnel, step: FunnelStep | FunnelFinding) -> str:
    name = f"{_stage(funnel, step.start)} to {_stage(funnel, step.end)}"
    return f"Overall, {name}" if _is_overall(funnel, step) else name


def _is_to_reference(funnel: Funnel, found: FunnelFinding) -> bool:
    return found.against.items() <= funnel.settings.reference.items()


def _distinct(funnel: Funnel) -> list[FunnelFinding]:
    """A group's overall gap follows from those of its steps, so it is a finding only where no step has one."""
    at_a_step = [found.group for found in funnel.findings if not _is_overall(funnel, found)]
    distinct = [found for found in funnel.findings if not _is_overall(funnel, found) or found.group not in at_a_step]
    return sorted(distinct, key=lambda found: not _is_to_reference(funnel, found))


def _gap(funnel: Funnel, words: Vocabulary, found: FunnelFinding) -> RateGap:
    step = next(step for step in _all_steps(funnel) if (step.start, step.end) == (found.start, found.end))
    decided = (row.n for table in step.tables for row in table.groups if row.group == found.group)
    is_within = found.within_strata is not None
    return RateGap(
        title=_step_name(funnel, found),
        own=Side(words.group(found.group), found.rate),
        other=Side(words.group(found.against), found.against_rate),
        ratio=found.ratio,
        # The ratio ignores the strata, so it cannot say how large a gap within them is.
        evidence=Evidence.REAL if is_within else Evidence.of_real_gap(found.ratio),
        n=next(decided, None),
        shortfall=found.shortfall,
        control=words.by(funnel.settings.control) if is_within else "",
        difference=found.within_strata,
    )


def _card(funnel: Funnel, words: Vocabulary, found: FunnelFinding) -> Finding:
    counted = Counted(f'advanced to "{_stage(funnel, found.end)}"', *_UNIT)
    return replace(card(_gap(funnel, words, found), counted, funnel.settings.confidence), tone="fail")


def _banner(funnel: Funnel, words: Vocabulary, leading: Sequence[FunnelFinding]) -> Banner:
    control = words.by(funnel.settings.control)
    where = f" within the same {control}" if control else ""
    by_the_rule = _under_four_fifths(funnel, words, control)
    at_each_step = _under_at_each_step(funnel, words)
    conditions = _not_looked_at(funnel, words)
    if not leading:
        sentence = f"No step shows a gap{where} that chance could not explain. That does not show that there is none."
        return Banner(
            "", " ".join([sentence, *by_the_rule]), [*at_each_step, *_largest_possible(funnel, words), *conditions]
        )
    whom = every_group([words.group(found.group) for found in leading])
    sentence = _who_advanced_less(funnel, words, leading, where)
    proof = (
        f"For {whom}, chance does not explain it, even allowing for every step and pair of groups. It does not show "
        "the cause."
    )
    return Banner("fail", " ".join([sentence, *by_the_rule]), [proof, *at_each_step, *conditions, _TO_DECIDE])


def _with_unknown_groups(banner: Banner, funnel: Funnel, words: Vocabulary) -> Banner:
    """The first step at which having a known group goes with advancing, as where it is asked only at interview."""
    for step in _all_steps(funnel):
        if step.unknown_groups:
            advanced = f'advanced to "{_stage(funnel, step.end)}"'
            of_step = replace(words, decision=advanced, no_decision=f"not {advanced}")
            return qualified(banner, step.unknown_groups, of_step)
    return banner


def _who_advanced_less(funnel: Funnel, words: Vocabulary, leading: Sequence[FunnelFinding], where: str) -> str:
    """A sentence for each step with findings, and for each group that they are against."""
    behind: dict[tuple[str, str], list[str]] = {}
    for found in leading:
        at = "Over the whole process" if _is_overall(funnel, found) else f"At {_step_name(funnel, found)}"
        behind.setdefault((at, words.group(found.against)), []).append(words.group(found.group))
    return " ".join(
        f"{at}, applications advanced less often for {every_group(groups)} than for {against}{where}."
        for (at, against), groups in behind.items()
    )


def _rows_under(step: FunnelStep) -> list[ImpactRow]:
    return [row for table in step.tables for row in table.groups if row.below]


def _under_four_fifths(funnel: Funnel, words: Vocabulary, control: str) -> list[str]:
    """Sentences on the rule's own answer. They name the groups that a finding bears out, and count the other ratios."""
    found = [(one.start, one.end, one.group) for one in funnel.findings]
    under = [(step.start, step.end, row.group) for step in _all_steps(funnel) for row in _rows_under(step)]
    borne_out = [words.group(group) for start, end, group in under if (start, end, group) in found]
    sentences = []
    if borne_out:
        ignoring = f", ignoring {control}" if control else ""
        sentences.append(f"The impact ratio is under four-fifths for {every_group(borne_out)}{ignoring}.")
    if unsettled := len(under) - len(borne_out):
        ratios = plural(unsettled, "other ratio" if borne_out else "impact ratio")
        cause = f"chance, or how the groups are spread over {control}," if control else "chance"
        verb, which = ("is", "it") if unsettled == 1 else ("are", "each")
        sentences.append(f"{ratios} {verb} under four-fifths, but {cause} could explain {which}.")
    return sentences


def _under_at_each_step(funnel: Funnel, words: Vocabulary) -> list[str]:
    """Every group under four-fifths, with its ratio. Steps with a finding come first."""
    with_findings = {(found.start, found.end) for found in funnel.findings}
    steps = sorted(_all_steps(funnel), key=lambda step: (step.start, step.end) not in with_findings)
    return [
        f"{_step_name(funnel, step)}: {_under_in(funnel, words, table)}."
        for step in steps
        for table in step.tables
        if any(row.below for row in table.groups)
    ]


def _under_in(funnel: Funnel, words: Vocabulary, table: ImpactTable) -> str:
    """A table's ratios under four-fifths, and whom they are to, which may not be the group in a finding."""
    names = every_group(with_ratio(words.group(row.group), row.ratio.value) for row in table.groups if row.below)
    if table.reference is None:
        return f"under four-fifths for {names}"
    against = words.group(table.reference)
    if not table.reference.items() <= funnel.settings.reference.items():
        against = f"the highest rate, that of {against}"
    for row in table.groups:
        if row.group == table.reference and row.n < _FEW_DECIDED:
            against += f", which rests on only {row.selected:,} of {plural(row.n, 'application')}"
    return f"under four-fifths for {names}, against {against}"


def _largest_possible(funnel: Funnel, words: Vocabulary) -> list[str]:
    """The lowest end of any ratio's interval."""
    lows = [
        (row.ratio.low or 0, f"{words.group(row.group)} at {_step_name(funnel, step)}")
        for step in _all_steps(funnel)
        for table in step.tables
        for row in table.groups
        if row.ratio.value is not None and row.group != table.reference
    ]
    if not lows:
        return ["No step has two groups to compare."]
    low, whose = min(lows)
    return [f"With everyone taken together, the true impact ratio could be as low as {ratio(low)}, for {whose}."]


def _not_looked_at(funnel: Funnel, words: Vocabulary) -> list[str]:
    # A step's own count lacks the undecided. It serves where the group's row is withheld.
    unknown = {table.by: table.unknown for table in funnel.steps[0].tables}
    unknown |= {tuple(one.group): one.reached[0] for one in funnel.groups if list(one.group.values()) == [None]}
    omitted = [f"{plural(n, 'application')} of unknown {words.by(by)}" for by, n in unknown.items() if n]
    if any(any(group.undecided) for group in funnel.groups):
        omitted.append("undecided applications, from the step at which they stopped")
    if len(funnel.settings.groups) > 1:
        omitted.append(f"intersections of {words.by(funnel.settings.groups)}")
    return [f"Not compared: {'; '.join(omitted)}."] if omitted else []


def _attribute(funnel: Funnel, words: Vocabulary, attribute: str) -> Section:
    blocks: list[Block] = [_counts(funnel, words, attribute)]
    for step in _all_steps(funnel):
        own = [table for table in step.tables if table.by == (attribute,) and table.groups]
        content: list[Block] = [_rates(funnel, words, step, table) for table in own]
        blocks.append(Section(_step_name(funnel, step), content or [Text("No group can be shown at this step.")]))
    return Section(f"By {words.column(attribute)}", blocks)


def _counts(funnel: Funnel, words: Vocabulary, attribute: str) -> Table:
    groups = [group for group in funnel.groups if attribute in group.group]
    header = ["Group", *(_stage(funnel, stage) for stage in funnel.settings.stages)]
    rows = [[words.row(group.group), *(f"{n:,}" for n in group.reached)] for group in groups]
    if any(any(group.undecided) for group in groups):
        header.append("Undecided")
        for cells, group in zip(rows, groups, strict=True):
            cells.append(f"{sum(group.undecided):,}")
    return Table(header, rows, "The applications that reached each stage.")


def _rates(funnel: Funnel, words: Vocabulary, step: FunnelStep, table: ImpactTable) -> Table:
    reference = words.row(table.reference)
    share = f'Advanced to "{_stage(funnel, step.end)}"'
    header = ["Group", "Decided", "Passed", share, f"Impact ratio to {reference}", "Under 0.80"]
    rows = [[words.row(row.group), *_rate_cells(row, table)] for row in table.groups]
    caption = f"Ratios are to {reference}."
    if table.by[0] not in funnel.settings.reference:
        caption = f"Ratios are to the highest rate, that of {reference}, and their intervals allow for that."
    pairs = [pair for pair in step.within_strata if tuple(pair.group) == table.by]
    if pairs:
        control = words.by(funnel.settings.control)
        against = words.row(pairs[0].reference)
        header.append(f"Points from {against}, within {control}")
        differences = {words.row(pair.group): with_interval(pair.mantel_haenszel_difference, points) for pair in pairs}
        for cells in rows:
            cells.append(differences.get(cells[0], ""))
        caption += f" The last column is the difference in percentage points among people of the same {control}."
        if pairs[0].reference != table.reference:
            caption += f" It is from {against}, the largest group."
    return Table(header, rows, caption)


def _rate_cells(row: ImpactRow, table: ImpactTable) -> list[str]:
    cells = [f"{row.n:,}", f"{row.selected:,}", with_interval(row.rate)]
    if row.group == table.reference and row.ratio.value:
        return [*cells, "1.00", ""]
    return [*cells, with_interval(row.ratio, ratio), "yes" if row.below else "no"]
