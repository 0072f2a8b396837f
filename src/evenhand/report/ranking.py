"""The layout of an audit of a recommender."""

from collections.abc import Mapping, Sequence

from evenhand.errors import plural
from evenhand.metrics.catalogue import title_of
from evenhand.metrics.results import Definition, Gap, GroupResult
from evenhand.metrics.table import by_name, group_name
from evenhand.parts import Estimate
from evenhand.ranking.audited import CatalogueSpread, RankingAudit
from evenhand.report.blocks import Block, Document, Items, Only, Section, Text
from evenhand.report.groups import PAGE_ROWS, TERMINAL_ROWS, gaps_table, group_plot, group_table
from evenhand.report.phrasing import capital, notes, provenance, ratio, with_interval

_MOST_FINDINGS = 5


def layout(result: RankingAudit) -> Document:
    """Findings, then creators, then users."""
    blocks: list[Block] = [Section("Findings", [Items([*_creator_findings(result), *_user_findings(result)])])]
    if result.creators:
        blocks.append(_creators(result))
    if result.users:
        blocks.append(_users(result))
    settings = result.settings
    top = "" if settings.k is None else f", of which the top {settings.k} of each list count"
    subtitle = (
        f"{plural(result.rows, 'impression')}{top}. Ranges in brackets are {100 * settings.confidence:g}% "
        "intervals, with the user as the unit."
    )
    return Document("Recommender audit", subtitle, [*blocks, *notes(result), Only("page", [provenance(result)])])


def _creator_findings(result: RankingAudit) -> list[str]:
    return [
        f"By {by_name(least.by)}, {group_name(least.group)} has the least exposure: "
        f"{with_interval(least.estimate, ratio)} times its share of the catalogue."
        for least in result.lowest
        if least.metric == "exposure_ratio" and least.estimate.value is not None
    ]


def _user_findings(result: RankingAudit) -> list[str]:
    sentences = [finding.text for finding in result.findings[:_MOST_FINDINGS]]
    compared = {gap.by for gap in result.gaps if gap.difference.value is not None}
    if compared and not sentences:
        sentences.append(
            "The evidence establishes no gap between groups of users. That does not show that there is none."
        )
    for by in _by_attributes(result.users):
        if by not in compared:
            sentences.append(
                f"By {by_name(by)}, there is nothing to compare: no measure is known for two or more groups of users."
            )
    return sentences


def _creators(result: RankingAudit) -> Section:
    metrics = _definitions(result, "creators")
    even = GroupResult(group={}, n=0, metrics=dict.fromkeys(metrics, Estimate(1)))
    blocks: list[Block] = [_meanings(metrics)]
    for by, groups in _by_attributes(result.creators).items():
        blocks.append(_comparison(by, groups, metrics, size="Impressions", even=even))
    if result.catalogue is not None:
        blocks.append(_catalogue(result.catalogue))
    return Section("Creators", blocks)


def _users(result: RankingAudit) -> Section:
    metrics = _definitions(result, "users")
    blocks: list[Block] = [_meanings(metrics)]
    for by, groups in _by_attributes(result.users).items():
        gaps = [gap for gap in result.gaps if gap.by == by]
        blocks.append(_comparison(by, groups, metrics, size="Users", gaps=gaps))
    return Section("Users", blocks)


def _definitions(result: RankingAudit, family: str) -> dict[str, Definition]:
    return {name: definition for name, definition in result.definitions.items() if definition.family == family}


def _meanings(metrics: Mapping[str, Definition]) -> Text:
    sentences = [f"{capital(title_of(name))}: {definition.meaning}." for name, definition in metrics.items()]
    return Text(" ".join(sentences), "quiet")


def _by_attributes(groups: Sequence[GroupResult]) -> dict[tuple[str, ...], list[GroupResult]]:
    found: dict[tuple[str, ...], list[GroupResult]] = {}
    for entry in groups:
        found.setdefault(tuple(entry.group), []).append(entry)
    return found


def _comparison(
    by: Sequence[str],
    groups: Sequence[GroupResult],
    metrics: Mapping[str, Definition],
    *,
    size: str,
    even: GroupResult | None = None,
    gaps: Sequence[Gap] = (),
) -> Section:
    names = list(metrics)
    shares = [name for name in names if metrics[name].share]
    page: list[Block] = [
        group_plot(groups, names, shares, even, "an even share"),
        group_table(groups, names, PAGE_ROWS, shares, size=size),
    ]
    if gaps:
        page.append(gaps_table(gaps, shares))
    terminal = group_table(groups, names, TERMINAL_ROWS, shares, size=size)
    return Section(f"By {by_name(by)}", [Only("page", page), Only("terminal", [terminal])])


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
    sentences.append(
        "A Gini of 0 is an even spread, and 1 is all on one. These describe this log alone, and move as it grows."
    )
    return Text(" ".join(sentences))
