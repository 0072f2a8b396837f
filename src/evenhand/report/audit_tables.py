"""An audit's tables. Each holds every comparison, so that their number does not grow with the attributes."""

from collections.abc import Mapping, Sequence

from msgspec import UNSET

from evenhand.assess.auditing.result import Audit
from evenhand.metrics.catalogue import title_of
from evenhand.metrics.criteria import CRITERIA
from evenhand.metrics.results import CriterionGap, Gap, GroupResult, ReferenceGap
from evenhand.parts import Estimate
from evenhand.report.blocks import Block, Items, Section, Table, Text
from evenhand.report.context import index_table, tradeoff_blocks
from evenhand.report.groups import left_out
from evenhand.report.phrasing import Style, capital, number, percent, points, ratio, with_interval
from evenhand.report.vocabulary import Vocabulary

_METRICS_PER_TABLE = 6
_MOST_IN_FULL = 1000
"""With more groups than this, a table of each further metric would make the page slow to open."""
_NOT_MEASURED = Estimate(None)


def rates_table(
    result: Audit, words: Vocabulary, groups: Sequence[GroupResult], metrics: Sequence[str], caption: str = ""
) -> Table:
    """One row a group, with its size and some metrics."""
    header, rows = _named_rows(words, groups)
    labels = len(header)
    has_ids = any(entry.people is not None for entry in groups)
    partly_labelled = any(entry.labelled_share not in (UNSET, None, 1) for entry in groups)
    if has_ids:
        header.append(capital(words.people))
    header.append(_size_title(result, words))
    if partly_labelled:
        header.append("Outcome known")
    header += map(words.heading, metrics)
    styles = {name: percent if words.is_share(name) else number for name in metrics}
    for row, entry in zip(rows, groups, strict=True):
        if has_ids:
            row.append(f"{entry.people:,}")
        row.append(f"{entry.n:,}")
        if partly_labelled:
            row.append(percent(entry.labelled_share or 0))
        row += [with_interval(entry.metrics.get(name, _NOT_MEASURED), style) for name, style in styles.items()]
    return Table(header, rows, caption, labels)


def _size_title(result: Audit, words: Vocabulary) -> str:
    return "Rows" if result.settings.id else capital(words.people)


def _named_rows(words: Vocabulary, groups: Sequence[GroupResult]) -> tuple[list[str], list[list[str]]]:
    """The start of a header and of each row: the group, and its attributes if those differ between the rows."""
    attributes = {by: words.by(by) for by in {tuple(entry.group) for entry in groups}}
    if len(attributes) == 1:
        return [capital(*attributes.values())], [[words.row(entry.group)] for entry in groups]
    return ["Group", "By"], [[words.group(entry.group), attributes[tuple(entry.group)]] for entry in groups]


def _gap_style(words: Vocabulary, metric: str) -> Style:
    return points if words.is_share(metric) else number


def reference_table(words: Vocabulary, comparisons: Sequence[ReferenceGap], metrics: Sequence[str]) -> Table:
    """Signed gaps to the reference group."""
    rows = [
        [
            words.group(gap.group),
            words.group(gap.reference),
            words.heading(name),
            with_interval(gap.difference, _gap_style(words, name)),
            with_interval(gap.ratio, ratio),
        ]
        for name in metrics
        for gap in comparisons
        if gap.metric == name
    ]
    caption = (
        "Each group less the reference, and over it. Differences of percentages are in percentage points. Each "
        "interval is for that one pair. A finding's can start nearer to zero, as it allows for having searched all "
        "the groups."
    )
    return Table(["Group", "Reference", "Measure", "Difference", "Ratio"], rows, caption, labels=3)


def further_figures(result: Audit, words: Vocabulary, main: Mapping[str, Sequence[str]]) -> Section:
    """All that is not in view under an attribute, folded."""
    blocks: list[Block] = []
    groups = result.groups
    if len(groups) > _MOST_IN_FULL:
        alone = [entry for entry in groups if len(entry.group) == 1]
        groups = tuple(sorted(alone, key=lambda entry: -entry.n)[:_MOST_IN_FULL])
        omission = (
            f"Of {len(result.groups):,} groups, the other measures and the counts are given for {len(groups):,}: the "
            "largest by a single attribute. The saved result and the workbook have them all."
        )
        blocks.append(Text(omission, "quiet"))
    crossed = [one for one in result.comparisons if len(one.by) > 1 and len(result.groups) <= _MOST_IN_FULL]
    parts: dict[str, Sequence[Block]] = {
        "Fairness criteria": _criteria(result, words),
        "Other measures of each group": [*_other_measures(result, words, groups, main), *_reasons(words, groups)],
        "Counts": _counts(result, words, groups),
        "The widest gap in each measure": _gaps(words, result.gaps),
        "Intersections against the reference": (
            [reference_table(words, crossed, next(iter(main.values())))] if crossed else []
        ),
        "Why the criteria cannot all be met": tradeoff_blocks(result.tradeoffs, words),
        "Other indices": [index_table(result.indices, words)] if result.indices else [],
    }
    blocks += [Section(title, inside, folded=True) for title, inside in parts.items() if inside]
    return Section("Further figures", blocks)


def _distinct_metrics(words: Vocabulary, names: Sequence[str]) -> list[str]:
    """The favourable rate is one of the two rates of decisions, and so has the same heading."""
    first_named: dict[str, str] = {}
    for name in names:
        first_named.setdefault(words.heading(name), name)
    return list(first_named.values())


def _other_measures(
    result: Audit, words: Vocabulary, groups: Sequence[GroupResult], main: Mapping[str, Sequence[str]]
) -> list[Block]:
    """The intersections' table has only the first family's leading metrics, so the other families' are here too."""
    in_view = next(iter(main.values()), ())
    tables: list[Block] = []
    others = _distinct_metrics(words, [*in_view, *result.definitions])[len(in_view) :]
    for family in main:
        names = [name for name in others if result.definitions[name].family == family]
        measured = [entry for entry in groups if names and names[0] in entry.metrics]
        for start in range(0, len(names) if measured else 0, _METRICS_PER_TABLE):
            tables.append(rates_table(result, words, measured, names[start : start + _METRICS_PER_TABLE]))
    return tables


def _gap_cells(words: Vocabulary, gap: Gap) -> list[str]:
    difference = with_interval(gap.difference, _gap_style(words, gap.metric))
    return [words.row(gap.lowest), words.row(gap.highest), difference, with_interval(gap.ratio, ratio)]


def _gaps(words: Vocabulary, gaps: Sequence[Gap]) -> list[Block]:
    if not gaps:
        return []
    metrics = _distinct_metrics(words, [gap.metric for gap in gaps])
    rows = [
        [capital(words.by(gap.by)), words.heading(gap.metric), *_gap_cells(words, gap)]
        for gap in gaps
        if gap.metric in metrics
    ]
    caption = f"Gaps between percentages are in percentage points. {left_out(gaps)}".strip()
    return [Table(["By", "Measure", "Lowest", "Highest", "Gap", "Ratio"], rows, caption, labels=4)]


def _criteria(result: Audit, words: Vocabulary) -> list[Block]:
    if not result.criteria:
        return []
    # Where the good decision is known, the four-fifths rule would repeat demographic parity.
    criteria = [gap for gap in result.criteria if not (gap.criterion == "four_fifths" and result.favorable)]
    rows = [
        [capital(words.by(gap.by)), capital(gap.family), _criterion(result, words, gap), *_gap_cells(words, gap)]
        for gap in criteria
    ]
    sentences = [left_out(criteria)]
    if any(gap.reference for gap in criteria):
        sentences.append("With a reference, each gap is the largest from it, and each ratio the least favourable.")
    if result.favorable == "negative" and result.settings.label:
        sentences.append(
            "As the negative decision is the good one, equal opportunity compares the true negative rate, which is "
            "100% minus the false positive rate and has the same gap."
        )
    header = ["By", "Family", "Criterion", "Lowest", "Highest", "Gap, points", "Ratio"]
    return [Table(header, rows, " ".join(sentences).strip(), labels=5)]


def _criterion(result: Audit, words: Vocabulary, gap: CriterionGap) -> str:
    title = capital(CRITERIA[gap.criterion].title)
    if gap.favorable and not result.favorable:
        title += f", if it is good to be {words.decision if gap.favorable == 'positive' else words.no_decision}"
    if gap.criterion == "equal_opportunity" and gap.favorable == "negative":
        title += f" ({title_of(gap.metric)})"
    return title


def _counts(result: Audit, words: Vocabulary, groups: Sequence[GroupResult]) -> list[Block]:
    if not groups or groups[0].selected is None:
        return []
    header, rows = _named_rows(words, groups)
    labels = len(header)
    header += [_size_title(result, words), capital(words.decision)]
    if groups[0].counts:
        header += [
            capital(f"{decision}, and {outcome}")
            for decision in (words.decision, words.no_decision)
            for outcome in (words.outcome, words.no_outcome)
        ]
    for row, entry in zip(rows, groups, strict=True):
        figures = [entry.n, entry.selected]
        if entry.counts:
            figures += [entry.counts.tp, entry.counts.fp, entry.counts.fn, entry.counts.tn]
        row += [f"{figure:,}" for figure in figures]
    return [Table(header, rows, "Counts are not weighted." if result.settings.weight else "", labels)]


def _reasons(words: Vocabulary, groups: Sequence[GroupResult]) -> list[Block]:
    undefined = dict.fromkeys(
        (name, estimate.reason)
        for entry in groups
        for name, estimate in entry.metrics.items()
        if estimate.value is None
    )
    reasons = [f"{words.heading(name)}: {reason}" for name, reason in undefined]
    return [Text("Why some rates are undefined:", "quiet"), Items(reasons)] if reasons else []
