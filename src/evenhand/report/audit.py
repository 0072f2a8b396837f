"""The layout of an audit."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from evenhand.assess.auditing.context import Indices, Strata, Tradeoff
from evenhand.assess.auditing.result import Audit
from evenhand.assess.auditing.score_results import ScoreSummary
from evenhand.errors import listing, plural
from evenhand.metrics.catalogue import title_of
from evenhand.metrics.criteria import CRITERIA, FAMILIES
from evenhand.metrics.results import CriterionGap, Definition, Gap, GroupResult, ReferenceGap
from evenhand.metrics.table import by_name, group_name
from evenhand.report.blocks import Block, Document, Items, Only, Section, Table, Text
from evenhand.report.context import index_blocks, strata_section, tradeoff_blocks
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
from evenhand.report.phrasing import capital, notes, number, points, provenance, ratio, row_name, span
from evenhand.report.scores import score_blocks

_LEADING = 5
_MOST_VERSUS = 8
_MOST_PLOTS = 8
_METRICS_PER_TABLE = 6
_FAMILY_TITLES = {"scores": "Scores", "custom": "Your metrics"}
_FOUR_FIFTHS_EVIDENCE = {
    "fail": "The interval confirms a ratio below 0.80.",
    "pass": "The interval confirms that.",
    "inconclusive": "The interval spans 0.80, so the evidence is inconclusive.",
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


def layout(result: Audit) -> Document:
    """Findings first, then each comparison, then what is needed to repeat it."""
    settings = result.settings
    level = f"{100 * settings.confidence:g}%"
    blocks: list[Block] = [_findings(result, level), *notes(result)]
    for position, (by, chapter) in enumerate(_chapters(result).items()):
        is_all_attributes = len(by) == len(settings.groups)
        section = _comparison(result, by, chapter, plotted=position < _MOST_PLOTS or is_all_attributes)
        blocks.append(section if len(by) == 1 or is_all_attributes else Only("page", [section]))
    blocks.append(Only("page", [_guide(result, level), provenance(result)]))
    subtitle = plural(result.n, "person", "people")
    if result.input.files:
        subtitle += f" in {listing((file.name for file in result.input.files), 3)}"
    subtitle += f", compared by {by_name(settings.groups)}"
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
        blocks.append(Text(_no_finding(result)))
    if leading:
        blocks.append(Items(leading, numbered=True))
    if rest:
        blocks.append(Section(plural(len(rest), "more finding"), [Items(rest[:100])], folded=True))
        blocks.append(Only("terminal", [Text(f"{len(rest)} more in the report (--html) and the JSON (--json).")]))
    blocks += [Text(warning, "inconclusive") for strata in result.strata for warning in strata.warnings[:3]]
    if result.comparisons:
        blocks.append(_against_reference(result))
    return Section("Findings", [*blocks, *_four_fifths_blocks(result, level)])


def _finding_items(result: Audit) -> list[str | tuple[str, str]]:
    """The findings' sentences. The first on each metric comes with what the metric means."""
    explained: set[str] = set()
    items: list[str | tuple[str, str]] = []
    for finding in result.findings:
        metric = finding.metric
        if metric in explained:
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


def _against_reference(result: Audit) -> Section:
    """The differences from the reference whose intervals exclude zero, by metric and then by evidence."""
    sentences = []
    for metric, definition in result.definitions.items():
        if definition.headline:
            gaps = [gap for gap in result.comparisons if gap.metric == metric]
            sentences += _clear_differences(gaps, share=definition.share)
    if not sentences:
        none = "On the main measures, no difference from the reference is established. There may still be one."
        return Section("Against the reference", [Text(none)])
    caveat = "Each interval is for that pair alone, and does not allow for the other comparisons."
    if len(sentences) > _MOST_VERSUS:
        caveat += f" {len(sentences) - _MOST_VERSUS:,} more are in the JSON (--json)."
    return Section("Against the reference", [Items(sentences[:_MOST_VERSUS]), Text(caveat, "quiet")])


def _clear_differences(gaps: Sequence[ReferenceGap], *, share: bool) -> list[str]:
    style = points if share else number
    unit = " points" if share else ""
    ranked = []
    for gap in gaps:
        difference = gap.difference
        if difference.value is None or difference.low is None or difference.high is None:
            continue
        if difference.low <= 0 <= difference.high:
            continue
        least, most = sorted((abs(difference.low), abs(difference.high)))
        side = "higher" if difference.value > 0 else "lower"
        text = (
            f"By {by_name(gap.by)}, the {title_of(gap.metric)} was {style(abs(difference.value))}{unit} "
            f"({style(least)} to {style(most)}) {side} for {group_name(gap.group)} than for "
            f"{group_name(gap.reference)}."
        )
        ranked.append((len(gap.by), -least, text))
    return [text for *_, text in sorted(ranked)]


def _no_finding(result: Audit) -> str:
    metric = next((name for name, definition in result.definitions.items() if definition.headline), "")
    gaps = [gap for gap in result.gaps if gap.metric == metric and len(gap.by) == 1]
    if not gaps:
        return "No gap can be computed."
    measured = [gap for gap in gaps if gap.difference.value is not None]
    if not measured:
        return f"No gap can be computed. {gaps[0].difference.reason}"

    def size(high: float | None) -> str:
        if high is None:
            return "anything"
        return f"{points(high)} points" if result.definitions[metric].share else number(high)

    limits = listing(f"{size(gap.difference.high)} by {gap.by[0]}" for gap in measured)
    return (
        "The evidence establishes no gap between groups. That does not show that there is none: "
        f"the gap in the {title_of(metric)} could be as large as {limits}."
    )


def _four_fifths_blocks(result: Audit, level: str) -> list[Block]:
    sentences = []
    for rule in result.criteria:
        if rule.verdict is None or len(rule.by) > 1 or rule.ratio.value is None:
            continue
        reading = "" if result.favorable else f"if a {rule.favorable} decision is the good one, "
        arithmetic = "No group is below 0.80 by the rule's arithmetic."
        if rule.below:
            arithmetic = f"Below 0.80 by the rule's arithmetic: {listing(map(group_name, rule.below), 4)}."
        sentences.append(
            f"By {rule.by[0]}, {reading}{group_name(rule.lowest or {})} received the favourable decision at "
            f"{ratio(rule.ratio.value)} times the rate of {group_name(rule.highest or {})} ({level} interval for the "
            f"lowest ratio {span(rule.ratio, ratio)}). {arithmetic} {_FOUR_FIFTHS_EVIDENCE[rule.verdict]}"
        )
    if not sentences:
        return []
    blocks: list[Block] = []
    if not result.favorable:
        unsaid = "Which decision is good for the person was not given (--favorable), so both readings are shown."
        blocks.append(Text(unsaid, "quiet"))
    return [Section("Four-fifths rule", [*blocks, Items(sentences)])]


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

    page: list[Block] = [group_plot(groups, main, shares, result.overall)] if plotted else []
    table = group_table(groups, main, PAGE_ROWS, shares)
    page.append(table if len(groups) <= 20 else Section("These figures as a table", [table], folded=True))
    terminal: list[Block] = [group_table(groups, main[: 1 if brief else 3], TERMINAL_ROWS, shares)]
    detail: list[Block] = []
    if family == "decisions":
        criteria = _criteria_table(chapter.criteria, result.favorable)
        page.append(criteria)
        detail.append(_counts_table(groups))
        if not brief:
            rows = [[title, gap, ratio] for _, title, _, _, gap, ratio in criteria.rows]
            terminal.append(Table(["Criterion", "Gap, points", "Ratio"], rows))
    if chapter.comparisons:
        page.append(reference_table(chapter.comparisons, main, PAGE_ROWS, shares))
        if family == "decisions" and not brief:
            terminal.append(reference_table(chapter.comparisons, main[:1], TERMINAL_ROWS, shares))
    for start in range(0, len(others), _METRICS_PER_TABLE):
        detail.append(group_table(groups, others[start : start + _METRICS_PER_TABLE], PAGE_ROWS, shares, main[0]))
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
    return Table(header, rows, left_out(criteria), labels=4)


def _counts_table(groups: Sequence[GroupResult]) -> Table:
    header = ["Group", "People", "Positive decisions"]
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
        "pair. The tables name the most extreme pair, which may be two small groups.",
        *(f"{capital(family)}: {FAMILIES[family]}" for family in families),
    ]
    return Section(
        "How to read this", [Items(reading), Section("What each rate means", [Items(definitions)], folded=True)]
    )
