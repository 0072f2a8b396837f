"""The layout of an audit of a recommender."""

from collections.abc import Sequence

from evenhand.errors import listing, plural
from evenhand.metrics.results import Gap, GroupResult
from evenhand.ranking.audited import CatalogueSpread, RankingAudit, UserGroup
from evenhand.report.blocks import Block, Document, Only, Section, Table, Text
from evenhand.report.chart_values import STYLES
from evenhand.report.charts import DotPanel, Dots
from evenhand.report.data_notes import READING_LINE, plain_notes
from evenhand.report.groups import PLOT_ROWS, TERMINAL_ROWS, left_out, notable
from evenhand.report.phrasing import capital, number, points, provenance, ratio, with_interval
from evenhand.report.ranking_opening import EVEN_SHARE, opening, unit_of
from evenhand.report.ranking_terms import RANKING_TERMS
from evenhand.report.vocabulary import Vocabulary


def layout(result: RankingAudit) -> Document:
    """Who is shown too little and who is served worse, and then every group of creators and of users."""
    words = Vocabulary.of(result)
    creators: list[Block] = [*_comparisons(result, "creators", words)]
    if result.catalogue is not None:
        creators.append(_catalogue(result.catalogue))
    blocks: list[Block] = []
    if result.creators:
        blocks.append(Section("Creators", creators))
    if result.users:
        blocks.append(Section("Users", _comparisons(result, "users", words)))
    blocks += plain_notes(result)
    blocks.append(Only("page", [provenance(result)]))
    settings = result.settings
    subtitle = (
        f"{_sample(result)}. Ranges in brackets are {100 * settings.confidence:g}% "
        "intervals, with the user as the unit."
    )
    return Document(
        "Recommender audit",
        subtitle,
        blocks,
        opening=opening(result, words),
        reading_line=READING_LINE,
        terms=RANKING_TERMS,
    )


def _sample(result: RankingAudit) -> str:
    """What was counted, and out of what."""
    k = result.settings.k
    rows = plural(result.rows, "candidate" if result.settings.score else "row")
    if k is None:
        return plural(result.rows, "impression")
    if result.impressions is None:
        return f"{rows}, of which the top {k} of each list count"
    shown = f"{plural(result.impressions, 'impression')} in the top {k} of each list"
    return shown if result.impressions == result.rows else f"{shown}, out of {rows}"


def _comparisons(result: RankingAudit, family: str, words: Vocabulary) -> list[Block]:
    """A section for each attribute of the "creators" or of the "users"."""
    metrics = [name for name, definition in result.definitions.items() if definition.family == family]
    of_creators = family == "creators"
    by_attributes: dict[tuple[str, ...], list[GroupResult]] = {}
    for entry in result.creators if of_creators else result.users:
        by_attributes.setdefault(tuple(entry.group), []).append(entry)
    size = "Impressions" if of_creators else "Users"
    metrics, undefined = _defined(metrics, result.creators if of_creators else result.users, words)
    sections = []
    for by, groups in by_attributes.items():
        gaps = [] if of_creators else [gap for gap in result.gaps if gap.by == by and gap.metric in metrics]
        page: list[Block] = [_chart(groups, metrics, words, of_creators), _table(groups, metrics, size, words)]
        if gaps:
            page.append(_gaps(gaps, words))
        few, caption = notable(groups, metrics[0], TERMINAL_ROWS)
        terminal = _table(few, metrics, size, words, caption)
        sections.append(Section(f"By {words.by(by)}", [Only("page", page), Only("terminal", [terminal])]))
    return [*sections, *undefined]


def _defined(metrics: list[str], groups: Sequence[GroupResult], words: Vocabulary) -> tuple[list[str], list[Text]]:
    """The metrics that some group has, and why each other is left out. If there are none, all stay."""
    defined = [name for name in metrics if any(entry.metrics[name].value is not None for entry in groups)]
    if not defined:
        return metrics, []
    reasons = {name: groups[0].metrics[name].reason for name in metrics if name not in defined}
    return defined, [
        Text(f"{capital(words.name(name))} is not known for any group. {why}") for name, why in reasons.items()
    ]


def _chart(groups: Sequence[GroupResult], metrics: Sequence[str], words: Vocabulary, of_creators: bool) -> Dots:
    shown, _ = notable(groups, metrics[0], PLOT_ROWS)
    caption = "Each dot is a group's value and its bar is the interval."
    if len(shown) < len(groups):
        caption += f" These {len(shown)} are the most surely low or high. The table has all {len(groups):,} groups."
    lines = [EVEN_SHARE] if of_creators else []
    panels = [
        DotPanel(words.heading(name), [entry.metrics[name] for entry in shown], unit_of(name, words), lines)
        for name in metrics
    ]
    return Dots([words.row(entry.group) for entry in shown], panels, caption)


def _table(
    groups: Sequence[GroupResult], metrics: Sequence[str], size: str, words: Vocabulary, caption: str = ""
) -> Table:
    sizes = {size: [entry.n for entry in groups], **_measured(groups, metrics, words)}
    rows = [
        [
            words.row(entry.group),
            *(f"{counts[place]:,}" for counts in sizes.values()),
            *(with_interval(entry.metrics[name], STYLES[unit_of(name, words)]) for name in metrics),
        ]
        for place, entry in enumerate(groups)
    ]
    return Table(["Group", *sizes, *map(words.heading, metrics)], rows, caption)


def _measured(groups: Sequence[GroupResult], metrics: Sequence[str], words: Vocabulary) -> dict[str, list[int]]:
    """Columns of the users whom the metrics are of, where that is not everyone."""
    measured = [entry.measured for entry in groups if isinstance(entry, UserGroup) and entry.measured]
    metrics_of: dict[tuple[int, ...], list[str]] = {}
    for name in metrics if measured else ():
        metrics_of.setdefault(tuple(own[name] for own in measured), []).append(words.name(name))
    is_one_count = len(metrics_of) == 1
    metrics_of.pop(tuple(entry.n for entry in groups), None)
    return {
        "Measured" if is_one_count else f"Measured for {listing(names)}": list(counts)
        for counts, names in metrics_of.items()
    }


def _gaps(gaps: Sequence[Gap], words: Vocabulary) -> Table:
    rows = [
        [
            capital(words.name(gap.metric)),
            words.row(gap.lowest),
            words.row(gap.highest),
            with_interval(gap.difference, points if words.is_share(gap.metric) else number),
            with_interval(gap.ratio, ratio),
        ]
        for gap in gaps
    ]
    caption = f"Gaps between percentages are in points. {left_out(gaps)}".strip()
    return Table(["Measure", "Lowest", "Highest", "Gap", "Ratio"], rows, caption, labels=3)


def _catalogue(spread: CatalogueSpread) -> Text:
    sentences = []
    for noun, count, coverage, gini in (
        ("items", spread.items, spread.coverage, spread.gini),
        ("creators", spread.creators, spread.creator_coverage, spread.creator_gini),
    ):
        if isinstance(gini, float):
            sentences.append(
                f"Of {count:,} {noun}, {coverage:.1%} were ever shown, and the Gini coefficient of their impressions "
                f"is {gini:.2f}."
            )
    sentences.append("These describe this log alone, and move as it grows.")
    return Text(" ".join(sentences))
