"""The layout of an audit."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial

from evenhand.assess.auditing.result import Audit
from evenhand.errors import listing, plural
from evenhand.metrics.criteria import FAMILIES
from evenhand.metrics.results import GroupResult
from evenhand.report.audit_cards import NEIGHBOURS, findings_table
from evenhand.report.audit_opening import ALL_FINDINGS, opening
from evenhand.report.audit_sheets import audit_sheets
from evenhand.report.audit_tables import further_figures, rates_table, reference_table
from evenhand.report.blocks import Block, Document, Items, Later, Only, Section, Term, Text
from evenhand.report.context import strata_section
from evenhand.report.contrasts import contrasts_of
from evenhand.report.cut_offs import cut_off_blocks
from evenhand.report.data_notes import plain_notes
from evenhand.report.four_fifths import four_fifths_section
from evenhand.report.groups import PLOT_ROWS, TERMINAL_ROWS, group_plot, notable
from evenhand.report.inferred import ESTIMATORS, inferred_opening, inferred_sections
from evenhand.report.pairs import pair_blocks
from evenhand.report.phrasing import capital, provenance
from evenhand.report.reading_line import decisions_line, first_line
from evenhand.report.scores import score_blocks
from evenhand.report.tags import tag_section
from evenhand.report.vocabulary import Vocabulary
from evenhand.workbook import Sheet

_FINDINGS_IN_VIEW = 8
_FAMILY_TITLES = {"scores": "Scores", "custom": "Your metrics"}
_TERMS = (
    NEIGHBOURS,
    Term("Reference", "The group that was chosen for the others to be compared with."),
    Term("Stratum", "People who are alike in what the comparison controls for.", also=("strata",)),
    Term("Odds ratio", "One group's odds of a decision over another's. 1 means equal."),
    Term("Standard deviation", "The usual distance of a score from the average score."),
)


def sheets(result: Audit) -> list[Sheet]:
    """The tables of its workbook."""
    return audit_sheets(result)


def layout(result: Audit) -> Document:
    """A few findings, then each attribute, the intersections, and what is needed to repeat it."""
    words = Vocabulary.of(result)
    blocks: list[Block] = []
    if result.inferred:
        first_screen = inferred_opening(result, words)
        blocks += inferred_sections(result, words)
    else:
        contrasts = contrasts_of(result)
        first_screen = opening(result, words, contrasts)
        listed = Section(ALL_FINDINGS, [findings_table(words, contrasts)], folded=len(contrasts) > _FINDINGS_IN_VIEW)
        blocks.append(Only("page", [listed]))
    blocks += [*four_fifths_section(result, words), *pair_blocks(result.pairs, words), *plain_notes(result)]
    blocks += cut_off_blocks(result, words)

    main = _main_metrics(result)
    by_attribute: dict[tuple[str, ...], list[GroupResult]] = defaultdict(list)
    for entry in result.groups:
        by_attribute[tuple(entry.group)].append(entry)
    blocks += [_attribute(result, words, groups, main) for by, groups in by_attribute.items() if len(by) == 1]
    if crossed := [entry for entry in result.groups if len(entry.group) > 1]:
        blocks.append(_intersections(result, words, crossed, main))
    blocks += [tag_section(summary, words, has_id=bool(result.settings.id)) for summary in result.tags]
    if not result.inferred:
        blocks.append(Only("page", Later(lambda: [further_figures(result, words, main), _guide(result, words)])))
    blocks.append(Only("page", [provenance(result)]))
    terms = [*_TERMS, *ESTIMATORS] if result.inferred else [*_TERMS, *_metric_terms(result, words)]
    return Document(
        "Fairness audit",
        _subtitle(result, words),
        blocks,
        opening=first_screen,
        reading_line=_reading_line(result, words),
        terms=terms,
    )


def _reading_line(result: Audit, words: Vocabulary) -> str:
    if result.overall.selected is None:
        line = first_line(result.settings, words, result.reading)
    else:
        everyone = plural(result.n, "row") if result.settings.id else words.count(result.n)
        line = decisions_line(result.settings, words, everyone, result.overall.selected)
    return f"{line} Some rows were left out." if result.reading and result.reading.left_out else line


def _subtitle(result: Audit, words: Vocabulary) -> str:
    settings = result.settings
    subtitle = plural(result.n, "row") if settings.id else words.count(result.n)
    if result.people is not None:
        subtitle += f" of {words.count(result.people)}"
    if result.input.files:
        subtitle += f" in {listing((file.name for file in result.input.files), 3)}"
    subtitle += f", compared by {words.by(settings.groups) if settings.groups else 'probabilities'}"
    if settings.weight is not None:
        subtitle += f", weighted by {words.column(settings.weight)}"
    return f"{subtitle}. Ranges in brackets are {100 * settings.confidence:g}% intervals."


def _metric_terms(result: Audit, words: Vocabulary) -> list[Term]:
    """A rate's heading says what it counts. Any other metric has a name that needs explaining."""
    named = [name for name in result.definitions if words.event(name) is None and name != "auc"]
    return [Term(words.heading(name), f"{words.explanation(name)}.") for name in named]


def _main_metrics(result: Audit) -> dict[str, list[str]]:
    """For each family of metrics, the four that are kept in view."""
    families: dict[str, list[str]] = defaultdict(list)
    for name, definition in result.definitions.items():
        families[definition.family].append(name)
    main = {}
    for family, names in families.items():
        if family == "decisions":
            headlines = [name for name in names if result.definitions[name].headline]
            names = ["selection_rate" if name == "favorable_rate" else name for name in headlines]
        elif family == "scores":
            usual = [name for name in ("mean_score", "auc", "calibration_bias", "brier_score") if name in names]
            names = [_known_form(name, result.overall) for name in usual]
        main[family] = names[:4]
    return main


def _known_form(metric: str, overall: GroupResult) -> str:
    """A metric, or its form among the people with one decision if it cannot be known for everyone."""
    if overall.metrics[metric].value is not None:
        return metric
    return next((name for name in overall.metrics if name.startswith(f"{metric}_among_")), metric)


def _attribute(
    result: Audit, words: Vocabulary, groups: Sequence[GroupResult], main: Mapping[str, Sequence[str]]
) -> Section:
    """The first family of metrics in view, and each other one under a heading of its own."""
    by = tuple(groups[0].group)
    blocks: list[Block] = []
    for family, metrics in main.items():
        if not metrics or metrics[0] not in groups[0].metrics:
            continue
        is_first = not blocks
        page = Later(partial(_for_page, result, words, groups, metrics, is_first=is_first))
        terminal = Later(partial(_for_terminal, result, words, groups, metrics[:3]))
        own: list[Block] = [Only("page", page), Only("terminal", terminal)]
        if family == "scores":
            for scores in result.scores:
                own += score_blocks(scores, result.settings.threshold, words) if scores.by == by else []
        blocks += own if is_first else [Section(_FAMILY_TITLES[family], own)]
    blocks += [strata_section(strata, words) for strata in result.strata if strata.by == by]
    return Section(f"By {words.by(by)}", blocks)


def _for_page(
    result: Audit, words: Vocabulary, groups: Sequence[GroupResult], metrics: Sequence[str], *, is_first: bool
) -> list[Block]:
    table = rates_table(result, words, groups, metrics)
    chart = _plot(result, words, groups, metrics)
    page: list[Block] = (
        [chart, table] if is_first else [table, Section("These figures as a chart", [chart], folded=True)]
    )
    by = tuple(groups[0].group)
    if versus := [one for one in result.comparisons if one.by == by]:
        page.append(Section("Against the reference", [reference_table(words, versus, metrics)], folded=True))
    return page


def _intersections(
    result: Audit, words: Vocabulary, groups: Sequence[GroupResult], main: Mapping[str, Sequence[str]]
) -> Section:
    """All of them in one table, which a page can sort and filter."""
    metrics = next(iter(main.values()))
    known = [entry for entry in groups if None not in entry.group.values()] or groups
    two_way = [entry for entry in known if len(entry.group) == 2] or known

    def page() -> list[Block]:
        table = rates_table(result, words, groups, metrics)
        folded = Section(f"All {len(groups):,} intersections", [table], folded=True)
        return [_plot(result, words, two_way, metrics[:2], most=12), folded if len(groups) > PLOT_ROWS else table]

    terminal = _for_terminal(result, words, two_way, metrics[:1])
    scope = "Below are the groups that two attributes form. The report's table has every intersection."
    return Section("Intersections", [Text(scope, "quiet"), Only("page", Later(page)), Only("terminal", terminal)])


def _plot(
    result: Audit, words: Vocabulary, groups: Sequence[GroupResult], metrics: Sequence[str], most: int = PLOT_ROWS
) -> Block:
    shares = [name for name in metrics if words.is_share(name)]
    return group_plot(groups, metrics, shares, result.overall, words=words, most=most)


def _for_terminal(
    result: Audit, words: Vocabulary, groups: Sequence[GroupResult], metrics: Sequence[str]
) -> list[Block]:
    shown, caption = notable(groups, metrics[0], TERMINAL_ROWS, words)
    return [rates_table(result, words, shown, metrics, caption)]


def _guide(result: Audit, words: Vocabulary) -> Section:
    families = dict.fromkeys(gap.family for gap in result.criteria)
    definitions = dict.fromkeys(f"{words.heading(name)}: {words.explanation(name)}." for name in result.definitions)
    reading = [
        "An interval is the range of true values that fit the data. One made this way holds the truth at least about "
        f"{100 * result.confidence:g}% of the time. Small groups have wide intervals.",
        "The first screen has one finding for each set of people. A slice of a group leads only if the evidence "
        "supports more than twice the gap of the whole group.",
        "A finding names the pair of groups with the best evidence of a gap, and allows for having looked at every "
        "pair. The tables of gaps name the most extreme pair, which may be two small groups. Its interval is for the "
        "widest gap among all the groups, so an end may come from another pair.",
        "In those tables, a gap is the distance between the highest and lowest group. A ratio is the lowest rate "
        "divided by the highest; 1 means equal.",
    ]
    if result.reference:
        reading.append("Where there is a reference, findings and criteria hold each group against it.")
    reading += [f"{capital(family)}: {FAMILIES[family]}" for family in families]
    meanings = Section("What each measure means", [Items(list(definitions))], folded=True)
    return Section(
        "How to read this", [Section("Findings, gaps and criteria", [Items(reading)], folded=True), meanings]
    )
