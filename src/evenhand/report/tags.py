"""Overlapping groups in an audit's report."""

import math
from collections.abc import Sequence

from evenhand.assess.auditing.tag_results import TagResult, TagSummary
from evenhand.errors import listing
from evenhand.parts import Estimate
from evenhand.report.blocks import Block, Only, Section, Table, Text
from evenhand.report.charts import interval_plot
from evenhand.report.groups import PLOT_ROWS, TERMINAL_ROWS
from evenhand.report.phrasing import UNDEFINED, number, percent, points, ratio, with_interval
from evenhand.report.vocabulary import Vocabulary


def tag_section(summary: TagSummary, words: Vocabulary, *, has_id: bool) -> Section:
    """Who was compared with whom, then a table for each metric: the leading ones in view, and the rest folded."""
    definitions = words.definitions
    title = f"By {words.column(summary.attribute)}, tag by tag"
    blocks: list[Block] = [Text(_counts(summary, has_id)), Text(_rule(summary), "quiet")]
    shown = [name for name in definitions if summary.tags and name in summary.tags[0].holders.metrics]
    if not shown:
        return Section(title, blocks)
    leading = [name for name in shown if definitions[name].headline][:3] or shown[:1]
    leading += [name for name in ("auc",) if name in shown]

    def section(metric: str, most: int, *, folded: bool = False) -> Section:
        table = _table(summary, metric, most, words, has_id=has_id)
        return Section(words.heading(metric), [table], folded=folded)

    everyone = len(summary.tags)
    page = [*_plot(summary, leading, words), *(section(name, everyone) for name in leading)]
    rest = [section(name, everyone, folded=True) for name in shown if name not in leading]
    if rest:
        page.append(Section("Other figures", rest, folded=True))
    terminal = [section(name, TERMINAL_ROWS) for name in leading if name in (leading[0], "auc")]
    return Section(title, [*blocks, Only("page", page), Only("terminal", terminal)])


def _counts(summary: TagSummary, has_id: bool) -> str:
    return (
        f"{'Rows' if has_id else 'People'} with one tag: {summary.with_one:,}. With several: {summary.with_several:,}. "
        f"With none: {summary.untagged:,}. With unknown tags, and so in no comparison: {summary.unknown:,}."
    )


def _rule(summary: TagSummary) -> str:
    whom = "the rest: everyone who is known to lack it"
    if summary.reference is not None:
        whom = f"those who hold {summary.reference} and lack that tag, so whoever holds both counts for the tag alone"
    return (
        f"A tag's holders are compared with {whom}. A person is under each tag that they hold, so do not add up a "
        "column. In each table, the intervals of the differences, or of the ratios, hold for all tags at once."
    )


def _distance_from_zero(entry: TagResult, metric: str) -> float:
    """How far a difference's interval stays from zero. It is negative if it holds zero."""
    if metric not in entry.comparisons:
        return -math.inf
    difference = entry.comparisons[metric].difference
    if difference.low is None or difference.high is None:
        return -math.inf
    return max(difference.low, -difference.high)


def _surest(tags: Sequence[TagResult], metric: str, most: int, words: Vocabulary) -> tuple[Sequence[TagResult], str]:
    """All tags if they fit, or else those with the surest gaps and a sentence saying so."""
    if len(tags) <= most:
        return tags, ""
    surest = sorted(tags, key=lambda entry: -_distance_from_zero(entry, metric))[:most]
    return surest, f"Of {len(tags)} tags, these {most} have the surest gaps in the {words.name(metric)}."


def _table(summary: TagSummary, metric: str, most: int, words: Vocabulary, *, has_id: bool) -> Table:
    share = words.is_share(metric)
    level, gap = (percent, points) if share else (number, number)
    tags, caption = _surest(summary.tags, metric, most, words)
    others = "The rest" if summary.reference is None else f"{summary.reference} without it"
    rows = []
    for entry in tags:
        own = entry.holders.metrics.get(metric)
        row = [
            words.level(summary.attribute, entry.tag),
            f"{entry.holders.n:,}",
            UNDEFINED if own is None else with_interval(own, level),
        ]
        if entry.others is None or metric not in entry.comparisons:
            row += ["the reference" if entry.tag == summary.reference else UNDEFINED, "", ""]
        else:
            theirs, comparison = entry.others.metrics[metric].value, entry.comparisons[metric]
            row.append(UNDEFINED if theirs is None else level(theirs))
            row += [with_interval(comparison.difference, gap), with_interval(comparison.ratio, ratio)]
        rows.append(row)
    header = ["Tag", "Rows" if has_id else "People", "Holders", others, "Gap, points" if share else "Gap", "Ratio"]
    return Table(header, rows, caption)


def _plot(summary: TagSummary, metrics: Sequence[str], words: Vocabulary) -> list[Block]:
    compared = [entry for entry in summary.tags if entry.comparisons]
    if not compared:
        return []
    tags, caption = _surest(compared, metrics[0], PLOT_ROWS, words)
    titles = {name: words.heading(name) for name in metrics}

    def difference(entry: TagResult, metric: str) -> Estimate:
        return entry.comparisons[metric].difference if metric in entry.comparisons else Estimate(None)

    plot = interval_plot(
        [words.level(summary.attribute, entry.tag) for entry in tags],
        {title: [difference(entry, name) for entry in tags] for name, title in titles.items()},
        f"Each dot is a gap: a tag's holders less {summary.reference or 'the rest'}. "
        f"The dashed line is no gap. {caption}",
        lines=dict.fromkeys(titles.values(), 0.0),
        shares=[title for name, title in titles.items() if words.is_share(name)],
    )
    return [plot]


def open_gaps(summary: TagSummary, words: Vocabulary) -> str:
    """For an audit with no finding: the widest gap that the evidence leaves open for some tag."""
    headlines = [name for name, about in words.definitions.items() if about.headline]
    comparable = [name for name in headlines if words.is_share(name)] or headlines[:1]
    reach = [
        (max(math.inf if end is None else abs(end) for end in (gap.low, gap.high)), name, entry.tag)
        for entry in summary.tags
        for name in comparable
        if name in entry.comparisons and (gap := entry.comparisons[name].difference).value is not None
    ]
    if not reach:
        return f"By {words.column(summary.attribute)}, no tag could be compared with anyone."
    widest, metric, tag = max(reach)
    size = "anything" if math.isinf(widest) else words.gap(metric, widest)
    text = (
        f"By {words.column(summary.attribute)}, the evidence establishes no gap for any tag, but "
        f"the gap in the {words.name(metric)} could be as large as {size} for {tag}."
    )
    alone = [entry.tag for entry in summary.tags if entry.others is None and entry.tag != summary.reference]
    return f"{text} There was nobody to compare with {listing(alone)}." if alone else text
