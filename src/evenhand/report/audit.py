"""The layout of an audit."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from evenhand.assess.auditing.context import Indices, Strata, Tradeoff
from evenhand.assess.auditing.result import Audit
from evenhand.assess.auditing.score_results import ScoreSummary
from evenhand.errors import listing, plural
from evenhand.metrics.catalogue import title_of
from evenhand.metrics.criteria import CRITERIA, FAMILIES, verdict
from evenhand.metrics.results import CriterionGap, Definition, Gap, GroupResult, ReferenceGap
from evenhand.metrics.table import by_name, group_name
from evenhand.report.audit_sheets import audit_sheets
from evenhand.report.blocks import Block, Document, Items, Only, Section, Table, Text
from evenhand.report.context import index_blocks, strata_section, tradeoff_blocks
from evenhand.report.cut_offs import cut_off_blocks, cut_off_findings
from evenhand.report.groups import (
    PAGE_ROWS,
    TERMINAL_ROWS,
    gap_cells,
    gaps_table,
    group_plot,
    group_table,
    left_out,
    reference_table,
)
from evenhand.report.inferred import inferred_findings, inferred_sections
from evenhand.report.pairs import pair_blocks
from evenhand.report.phrasing import capital, notes, number, points, provenance, ratio, row_name, span
from evenhand.report.scores import score_blocks
from evenhand.report.tags import open_gaps, tag_section
from evenhand.workbook import Sheet

_LEADING = 5
_MOST_PLOTS = 8
_METRICS_PER_TABLE = 6
_FAMILY_TITLES = {"scores": "Scores", "custom": "Your metrics"}
_FOUR_FIFTHS_EVIDENCE = {
    "fail": "The interval confirms a ratio below 0.80.",
    "pass": "The interval confirms that.",
    "inconclusive": "The interval spans 0.80, so the evidence is inconclusive.",
}
_EVIDENCE_OF_ALL_GROUPS = {
    "fail": "Over all the groups, the evidence confirms a ratio below 0.80.",
    "pass": "Over all the groups, the evidence confirms that.",
    "inconclusive": "Over all the groups, the evidence is inconclusive: some ratio could be below 0.80.",
}


@dataclass
class _Chapter:
    """The parts of an audit that concern one attribute or one intersection."""

    groups: list[GroupResult] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    criteria: list[CriterionGap] = field(default_factory=list)
    comparisons: list[ReferenceGap] = field(default_factory=list)
    scores: list[ScoreSummary] = field(default_factory=list)
    strata: list[Strata] = field(default_factory=list)
    tradeoffs: list[Tradeoff] = field(default_factory=list)
    indices: list[Indices] = field(default_factory=list)


def sheets(result: Audit) -> list[Sheet]:
    """The tables of its workbook."""
    return audit_sheets(result)


def layout(result: Audit) -> Document:
    """Findings first, then each comparison, then what is needed to repeat it."""
    settings = result.settings
    level = f"{100 * settings.confidence:g}%"
    findings = inferred_findings(result) if result.inferred else _findings(result, level)
    blocks: list[Block] = [findings, *pair_blocks(result.pairs), *notes(result)]
    blocks += cut_off_blocks(result)
    if result.inferred:
        blocks += inferred_sections(result)
    for position, (by, chapter) in enumerate(_chapters(result).items()):
        is_all_attributes = len(by) == len(settings.groups) - len(result.tags)
        section = _comparison(result, by, chapter, plotted=position < _MOST_PLOTS or is_all_attributes)
        blocks.append(section if len(by) == 1 or is_all_attributes else Only("page", [section]))
    blocks += [tag_section(summary, result.definitions, has_id=bool(settings.id)) for summary in result.tags]
    guide = [] if result.inferred else [_guide(result, level)]
    blocks.append(Only("page", [*guide, provenance(result)]))
    subtitle = plural(result.n, "row") if settings.id else plural(result.n, "person", "people")
    if result.people is not None:
        subtitle += f" of {plural(result.people, 'person', 'people')}"
    if result.input.files:
        subtitle += f" in {listing((file.name for file in result.input.files), 3)}"
    subtitle += f", compared by {by_name(settings.groups) if settings.groups else 'probabilities'}"
    if settings.weight is not None:
        subtitle += f", weighted by {settings.weight}"
    return Document("Fairness audit", f"{subtitle}. Ranges in brackets are {level} intervals.", blocks)


def _chapters(result: Audit) -> dict[tuple[str, ...], _Chapter]:
    chapters: dict[tuple[str, ...], _Chapter] = defaultdict(_Chapter)
    for entry in result.groups:
        chapters[tuple(entry.group)].groups.append(entry)
    for gap in result.gaps:
        chapters[gap.by].gaps.append(gap)
    for criterion in result.criteria:
        chapters[criterion.by].criteria.append(criterion)
    for comparison in result.comparisons:
        chapters[comparison.by].comparisons.append(comparison)
    for scores in result.scores:
        chapters[scores.by].scores.append(scores)
    for strata in result.strata:
        chapters[strata.by].strata.append(strata)
    for tradeoff in result.tradeoffs:
        chapters[tradeoff.by].tradeoffs.append(tradeoff)
    for indices in result.indices:
        chapters[indices.by].indices.append(indices)
    return chapters


def _findings(result: Audit, level: str) -> Section:
    items = _finding_items(result)
    leading, rest = items[:_LEADING], items[_LEADING:]
    blocks: list[Block] = []
    if not any(finding.established for finding in result.findings):
        if len(result.settings.groups) > len(result.tags) or not result.tags:
            blocks.append(Text(_no_finding(result)))
        blocks += [Text(open_gaps(summary, result.definitions)) for summary in result.tags]
    if leading:
        blocks.append(Items(leading, numbered=True))
    if rest:
        blocks.append(Section(plural(len(rest), "more finding"), [Items(rest[:100])], folded=True))
        blocks.append(Only("terminal", [Text(f"{len(rest)} more in the report (--html) and the JSON (--json).")]))
    blocks += [Text(warning, "inconclusive") for strata in result.strata for warning in strata.warnings[:3]]
    return Section("Findings", [*blocks, *_four_fifths_blocks(result, level), *cut_off_findings(result)])


def _finding_items(result: Audit) -> list[str | tuple[str, str]]:
    """The findings' sentences. The first on each metric comes with what the metric means."""
    explained: set[str] = set()
    items: list[str | tuple[str, str]] = []
    for finding in result.findings:
        metric = finding.metric
        if metric in explained or metric not in result.definitions:
            items.append(finding.text)
            continue
        gloss = f"The {title_of(metric)} is {result.definitions[metric].meaning}."
        if metric == "false_positive_rate" and result.favorable == "negative":
            gloss += (
                " As the negative decision is the good one, equal opportunity compares the true negative rate, which "
                "is 100% minus this rate and has the same gap."
            )
        items.append((finding.text, gloss))
        explained.add(metric)
    return items


def _no_finding(result: Audit) -> str:
    """That nothing is established, and for each attribute the widest gap that the evidence leaves open."""
    headlines = {name: about for name, about in result.definitions.items() if about.headline}
    gaps = [gap for gap in result.gaps if gap.metric in headlines and len(gap.by) == 1]
    measured = [gap for gap in gaps if gap.difference.value is not None]
    if not measured:
        return f"No gap can be computed. {gaps[0].difference.reason}" if gaps else "No gap can be computed."
    # Shares compete with each other. A metric in its own units stands alone.
    rivals: dict[tuple[str, str], list[Gap]] = defaultdict(list)
    for gap in measured:
        rivals[gap.by[0], "" if headlines[gap.metric].share else gap.metric].append(gap)
    limits = []
    for (attribute, _), same_unit in rivals.items():
        widest = max(same_unit, key=lambda gap: _could_be(gap, result.comparisons))
        bound = _could_be(widest, result.comparisons)
        size = f"{points(bound)} points" if headlines[widest.metric].share else number(bound)
        size = "anything" if math.isinf(bound) else size
        limits.append(f"the gap in the {title_of(widest.metric)} could be as large as {size} by {attribute}")
    between = "from the reference" if set(result.reference) == set(result.settings.groups) else "between groups"
    text = f"The evidence establishes no gap {between}. That does not show that there is none: {'; '.join(limits)}."
    unknown = dict.fromkeys(title_of(gap.metric) for gap in gaps if gap.undefined_for)
    if unknown:
        text += f" Some groups could not be compared on the {listing(unknown)}."
    return text


def _could_be(gap: Gap, comparisons: Sequence[ReferenceGap]) -> float:
    """The upper bound of a gap, or the furthest bound of any difference from the reference if there is one."""
    versus = [one.difference for one in comparisons if (one.by, one.metric) == (gap.by, gap.metric)]
    ends = [end for one in versus if one.value is not None for end in (one.low, one.high)] or [gap.difference.high]
    return max(math.inf if end is None else abs(end) for end in ends)


def _four_fifths_blocks(result: Audit, level: str) -> list[Block]:
    sentences = []
    for rule in result.criteria:
        if rule.verdict is None or len(rule.by) > 1 or rule.ratio.value is None:
            continue
        reading = "" if result.favorable else f"if a {rule.favorable} decision is the good one, "
        arithmetic = "No group is below 0.80 by the rule's arithmetic."
        if rule.below:
            arithmetic = f"Below 0.80 by the rule's arithmetic: {listing(map(group_name, rule.below), 4)}."
        comparison = _four_fifths_pair(rule, level)
        sentences.append(f"By {rule.by[0]}, {reading}{comparison} {arithmetic} {_four_fifths_evidence(rule)}")
    if not sentences:
        return []
    blocks: list[Block] = []
    if not result.favorable:
        unsaid = "Which decision is good for the person was not given (--favorable), so both readings are shown."
        blocks.append(Text(unsaid, "quiet"))
    return [Section("Four-fifths rule", [*blocks, Items(sentences)])]


def _four_fifths_pair(rule: CriterionGap, level: str) -> str:
    """The best-evidenced pair with its own interval. The ends of the lowest ratio's interval may be other pairs'."""
    pair = rule.surest
    if pair is None:
        scope = "to the reference" if rule.reference else "between any two groups"
        return f"the lowest ratio {scope} is {ratio(rule.ratio.value or 0)}."
    suffix = ", the reference" if rule.reference else ""
    return (
        f"{group_name(pair.group)} received the favourable decision at {ratio(pair.ratio.value or 0)} times the rate "
        f"of {group_name(pair.reference)}{suffix} ({level} interval {span(pair.ratio, ratio)})."
    )


def _four_fifths_evidence(rule: CriterionGap) -> str:
    """The verdict, which is put down to the named pair's interval only if that interval gives it."""
    assert rule.verdict is not None
    pair = rule.surest
    if pair is not None and verdict(pair.ratio.low, pair.ratio.high, at_least=0.8) == rule.verdict:
        return _FOUR_FIFTHS_EVIDENCE[rule.verdict]
    return _EVIDENCE_OF_ALL_GROUPS[rule.verdict]


def _comparison(result: Audit, by: Sequence[str], chapter: _Chapter, *, plotted: bool) -> Section:
    families: dict[str, dict[str, Definition]] = defaultdict(dict)
    for name, definition in result.definitions.items():
        if chapter.groups and name in chapter.groups[0].metrics:
            families[definition.family][name] = definition
    is_intersection = len(by) > 1
    blocks: list[Block] = []
    for position, (family, metrics) in enumerate(families.items()):
        is_first = position == 0
        has_plot = plotted and (is_first or not is_intersection)
        own = _family(result, chapter, family, metrics, plotted=has_plot, brief=is_intersection)
        if family == "scores":
            for scores in chapter.scores:
                own += score_blocks(scores, result.settings.threshold)
        if is_first:
            blocks += own
        else:
            blocks.append(Section(_FAMILY_TITLES[family], own, folded=is_intersection))
        if family == "decisions":
            blocks += _context(chapter)
    return Section(f"By {by_name(by)}", blocks)


def _context(chapter: _Chapter) -> list[Block]:
    blocks: list[Block] = [strata_section(strata) for strata in chapter.strata]
    for tradeoff in chapter.tradeoffs:
        blocks.append(Section("Why the criteria cannot all be met", tradeoff_blocks(tradeoff), folded=True))
    for indices in chapter.indices:
        blocks.append(Section("Other indices", index_blocks(indices), folded=True))
    return blocks


def _main_metrics(family: str, metrics: Mapping[str, Definition], overall: GroupResult) -> list[str]:
    """The four of a family that are kept in view."""
    if family == "decisions":
        return [name for name, definition in metrics.items() if definition.headline][:4]
    if family == "scores":
        main = [name for name in ("mean_score", "auc", "calibration_bias", "brier_score") if name in metrics]
        return [_known_form(name, overall) for name in main]
    return list(metrics)[:4]


def _known_form(metric: str, overall: GroupResult) -> str:
    """A metric, or its form among the people with one decision if it cannot be known for everyone."""
    if overall.metrics[metric].value is not None:
        return metric
    return next((name for name in overall.metrics if name.startswith(f"{metric}_among_")), metric)


def _family(
    result: Audit, chapter: _Chapter, family: str, metrics: Mapping[str, Definition], *, plotted: bool, brief: bool
) -> list[Block]:
    """One family of metrics for one comparison: its leading ones in view, and the rest folded."""
    groups = chapter.groups
    main = _main_metrics(family, metrics, result.overall)
    others = [name for name in metrics if name not in main]
    shares = {name for name, definition in metrics.items() if definition.share}

    # The ids of tallies that were added are not known, so only their rows can be given.
    size = "Rows" if result.settings.id and result.people is None else "People"

    page: list[Block] = [group_plot(groups, main, shares, result.overall)] if plotted else []
    table = group_table(groups, main, PAGE_ROWS, shares, size=size)
    page.append(table if len(groups) <= 20 else Section("These figures as a table", [table], folded=True))
    terminal: list[Block] = [group_table(groups, main[: 1 if brief else 3], TERMINAL_ROWS, shares, size=size)]
    detail: list[Block] = []
    if family == "decisions":
        criteria = _criteria_table(chapter.criteria, result.favorable)
        page.append(criteria)
        detail.append(_counts_table(groups, "Rows" if result.settings.id else "People"))
        if not brief:
            rows = [[title, gap, ratio] for _, title, _, _, gap, ratio in criteria.rows]
            terminal.append(Table(["Criterion", "Gap, points", "Ratio"], rows, _against(chapter.criteria)))
    if chapter.comparisons:
        page.append(reference_table(chapter.comparisons, main, PAGE_ROWS, shares))
        if family == "decisions" and not brief:
            terminal.append(reference_table(chapter.comparisons, main[:1], TERMINAL_ROWS, shares))
    for start in range(0, len(others), _METRICS_PER_TABLE):
        detail.append(group_table(groups, others[start : start + _METRICS_PER_TABLE], PAGE_ROWS, shares, main[0], size))
    detail.append(gaps_table([gap for gap in chapter.gaps if gap.metric in metrics], shares))
    page.append(Section("Other figures, and every gap", [*detail, *_reasons(groups, metrics)], folded=True))
    return [Only("page", page), Only("terminal", terminal)]


def _criteria_table(criteria: Sequence[CriterionGap], favorable: str | None) -> Table:
    rows = []
    previous_family = None
    for gap in criteria:
        if gap.criterion == "four_fifths" and favorable:
            continue  # It would repeat demographic parity.
        title = capital(CRITERIA[gap.criterion].title)
        if gap.favorable and not favorable:
            title += f", if {gap.favorable} is good"
        if gap.criterion == "equal_opportunity" and gap.favorable == "negative":
            title += f" ({title_of(gap.metric)})"
        family = "" if gap.family == previous_family else capital(gap.family)
        rows.append([family, title, *gap_cells(gap)])
        previous_family = gap.family
    header = ["Family", "Criterion", "Lowest", "Highest", "Gap, points", "Ratio"]
    return Table(header, rows, f"{_against(criteria)} {left_out(criteria)}".strip(), labels=4)


def _against(criteria: Sequence[CriterionGap]) -> str:
    """A sentence on whom the criteria compare, if that is the reference."""
    reference = criteria[0].reference
    if reference is None:
        return ""
    return f"Each gap is the largest from {group_name(reference)}, and each ratio is the least favourable against it."


def _counts_table(groups: Sequence[GroupResult], size: str) -> Table:
    header = ["Group", size, "Positive decisions"]
    if groups[0].counts:
        header += ["True positives", "False positives", "False negatives", "True negatives"]
    caption = ""
    if len(groups) > PAGE_ROWS:
        caption = f"The {PAGE_ROWS} largest of {len(groups):,} groups."
        groups = sorted(groups, key=lambda entry: -entry.n)[:PAGE_ROWS]
    rows = []
    for entry in groups:
        figures = [entry.n, entry.selected]
        if entry.counts:
            figures += [entry.counts.tp, entry.counts.fp, entry.counts.fn, entry.counts.tn]
        rows.append([row_name(entry.group), *(f"{figure:,}" for figure in figures)])
    return Table(header, rows, caption)


def _reasons(groups: Sequence[GroupResult], metrics: Mapping[str, Definition]) -> list[Block]:
    undefined = dict.fromkeys(
        (name, estimate.reason)
        for entry in groups
        for name, estimate in entry.metrics.items()
        if estimate.value is None and name in metrics
    )
    reasons = [f"{capital(title_of(name))}: {reason}" for name, reason in undefined]
    return [Text("Why some rates are undefined:", "quiet"), Items(reasons)] if reasons else []


def _guide(result: Audit, level: str) -> Section:
    families = dict.fromkeys(gap.family for gap in result.criteria)
    definitions = [f"{capital(title_of(name))}: {about.meaning}." for name, about in result.definitions.items()]
    reading = [
        f"An interval is the range of true values that fit the data. One made this way holds the truth at least about "
        f"{level} of the time. Small groups have wide intervals.",
        "A gap is the distance between the highest and lowest group, in percentage points. A ratio is the lowest "
        "rate divided by the highest; 1 means equal.",
        "A finding names the pair of groups with the best evidence of a gap, and allows for having looked at every "
        "pair. The tables name the most extreme pair, which may be two small groups. Its interval is for the "
        "widest gap among all the groups, so an end may come from another pair.",
        *(
            ["Where there is a reference, findings and criteria hold each group against it."]
            if result.reference
            else []
        ),
        *(f"{capital(family)}: {FAMILIES[family]}" for family in families),
    ]
    return Section(
        "How to read this", [Items(reading), Section("What each rate means", [Items(definitions)], folded=True)]
    )
