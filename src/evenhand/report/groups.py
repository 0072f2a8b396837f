"""Tables and plots of metrics by group, which stay readable with thousands of groups."""

import heapq
from collections.abc import Container, Sequence

from msgspec import UNSET

from evenhand.metrics.catalogue import title_of
from evenhand.metrics.results import Gap, GroupResult
from evenhand.parts import Group
from evenhand.report.blocks import Table
from evenhand.report.charts import Dots, interval_plot
from evenhand.report.phrasing import Style, capital, number, percent, points, ratio, row_name, with_interval
from evenhand.report.vocabulary import Vocabulary

TERMINAL_ROWS = 16
PLOT_ROWS = 30
PAGE_ROWS = 250


def notable(
    groups: Sequence[GroupResult], metric: str, most: int, words: Vocabulary | None = None
) -> tuple[Sequence[GroupResult], str]:
    """All groups if they fit. Otherwise those most surely low or high on a metric, and a sentence saying so."""
    if len(groups) <= most:
        return groups, ""
    estimates = [entry.metrics[metric] for entry in groups]
    defined = [i for i, estimate in enumerate(estimates) if estimate.high is not None]
    low = heapq.nsmallest(most // 2, defined, key=lambda i: estimates[i].high or 0)
    taken = set(low)
    high = heapq.nlargest(most // 2, (i for i in defined if i not in taken), key=lambda i: estimates[i].low or 0)
    shown = [groups[i] for i in sorted(low + high, key=lambda i: estimates[i].value or 0)] or groups[:most]
    name = words.name(metric) if words else title_of(metric)
    return shown, f"Of {len(groups):,} groups, these {len(shown)} have the most surely low or high {name}."


def group_table(
    groups: Sequence[GroupResult],
    metrics: Sequence[str],
    most: int,
    shares: Container[str],
    rank_by: str | None = None,
    size: str = "People",
) -> Table:
    """One row a group, with its size and some metrics."""
    shown, caption = notable(groups, rank_by or metrics[0], most)
    partly_labelled = any(entry.labelled_share not in (UNSET, None, 1) for entry in groups)
    has_ids = any(entry.people is not None for entry in groups)
    header = ["Group", size, "Rows"] if has_ids else ["Group", size]
    if partly_labelled:
        header.append("Labelled")
    header += [capital(title_of(name)) for name in metrics]
    rows = []
    for entry in shown:
        row = [row_name(entry.group), f"{entry.n:,}"]
        if has_ids:
            row.insert(1, f"{entry.people:,}")
        if partly_labelled:
            row.append(percent(entry.labelled_share or 0))
        row += [with_interval(entry.metrics[name], percent if name in shares else number) for name in metrics]
        rows.append(row)
    return Table(header, rows, caption)


def group_plot(
    groups: Sequence[GroupResult],
    metrics: Sequence[str],
    shares: Container[str],
    overall: GroupResult | None = None,
    line: str = "everyone together",
    *,
    words: Vocabulary | None = None,
    most: int = PLOT_ROWS,
) -> Dots:
    """One panel a metric, with a dot and a bar for each group."""
    shown, caption = notable(groups, metrics[0], most, words)
    titles = {name: words.heading(name) if words else capital(title_of(name)) for name in metrics}
    dashed = ""
    lines = None
    if overall is not None:
        dashed = f" The dashed line is {line}."
        lines = {title: overall.metrics[name].value for name, title in titles.items()}
    return interval_plot(
        [_axis_name(entry.group, words) for entry in shown],
        {title: [entry.metrics[name] for entry in shown] for name, title in titles.items()},
        f"Each dot is a group's value and its bar is the interval.{dashed} {caption}".strip(),
        lines=lines,
        shares=[title for name, title in titles.items() if name in shares],
    )


def _axis_name(group: Group, words: Vocabulary | None) -> str:
    """An axis may hold the intersections of different attributes, so those are named in full."""
    if words is None:
        return row_name(group)
    return words.group(group) if len(group) > 1 else words.row(group)


def gap_cells(gap: Gap, style: Style = points) -> list[str]:
    """A gap's lowest and highest group, difference and ratio."""
    return [
        row_name(gap.lowest),
        row_name(gap.highest),
        with_interval(gap.difference, style),
        with_interval(gap.ratio, ratio),
    ]


def gaps_table(gaps: Sequence[Gap], shares: Container[str]) -> Table:
    """One row for each metric's gap."""
    rows = [
        [capital(title_of(gap.metric)), *gap_cells(gap, points if gap.metric in shares else number)] for gap in gaps
    ]
    return Table(
        ["Metric", "Lowest", "Highest", "Gap", "Ratio"],
        rows,
        f"Gaps between percentages are in points. {left_out(gaps)}",
        labels=3,
    )


def left_out(gaps: Sequence[Gap]) -> str:
    """A sentence on the groups that some gaps do not cover, if there are any."""
    most = max(gap.undefined_for for gap in gaps)
    return f"A gap leaves out any group whose value is undefined (here at most {most:,})." if most else ""
