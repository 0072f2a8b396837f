"""Tables and plots of metrics by group, which stay readable with thousands of groups."""

from collections.abc import Container, Sequence

from evenhand.metrics.catalogue import title_of
from evenhand.parts import Json
from evenhand.report.blocks import Plot, Table
from evenhand.report.phrasing import Style, capital, number, percent, points, ratio, row_name, with_interval
from evenhand.report.plots import interval_plot

TERMINAL_ROWS, PLOT_ROWS, PAGE_ROWS = 16, 30, 250


def notable(groups: Sequence[Json], metric: str, most: int) -> tuple[Sequence[Json], str]:
    """All groups if they fit. Otherwise those most surely low or high on a metric, and a sentence saying so."""
    if len(groups) <= most:
        return groups, ""
    defined = [entry for entry in groups if entry["metrics"][metric].get("high") is not None]
    low = sorted(defined, key=lambda entry: entry["metrics"][metric]["high"])[: most // 2]
    taken = {id(entry) for entry in low}
    rest = [entry for entry in defined if id(entry) not in taken]
    high = sorted(rest, key=lambda entry: -(entry["metrics"][metric]["low"] or 0))[: most // 2]
    shown = sorted(low + high, key=lambda entry: entry["metrics"][metric]["value"]) or groups[:most]
    return shown, (
        f"Of {len(groups):,} groups, these {len(shown)} have the most surely low or high {title_of(metric)}. "
        "The JSON has them all."
    )


def group_table(
    groups: Sequence[Json],
    metrics: Sequence[str],
    most: int,
    shares: Container[str],
    rank_by: str | None = None,
    size: str = "People",
) -> Table:
    """One row a group, with its size and some metrics."""
    shown, caption = notable(groups, rank_by or metrics[0], most)
    partly = any(entry.get("labelled_share") not in (None, 1) for entry in groups)
    rows = [
        [
            row_name(entry["group"]),
            f"{entry['n']:,}",
            *([percent(entry["labelled_share"] or 0)] if partly else []),
            *(with_interval(entry["metrics"][name], percent if name in shares else number) for name in metrics),
        ]
        for entry in shown
    ]
    titles = [capital(title_of(name)) for name in metrics]
    return Table(["Group", size, *(["Labelled"] if partly else []), *titles], rows, caption)


def group_plot(
    groups: Sequence[Json],
    metrics: Sequence[str],
    shares: Container[str],
    overall: Json | None = None,
    line: str = "everyone together",
) -> Plot:
    """One panel a metric, with a dot and a bar for each group."""
    shown, caption = notable(groups, metrics[0], PLOT_ROWS)
    titles = {name: capital(title_of(name)) for name in metrics}
    dashed = f" The dashed line is {line}." if overall else ""
    return interval_plot(
        [row_name(entry["group"]) for entry in shown],
        {title: [entry["metrics"][name] for entry in shown] for name, title in titles.items()},
        f"Each dot is a group's value and its bar is the interval.{dashed} {caption}".strip(),
        lines=overall and {title: overall["metrics"][name]["value"] for name, title in titles.items()},
        shares=[title for name, title in titles.items() if name in shares],
    )


def reference_table(comparisons: Sequence[Json], metrics: Sequence[str], most: int, shares: Container[str]) -> Table:
    """Signed gaps to the reference group."""
    chosen = [entry for name in metrics for entry in comparisons if entry["metric"] == name]
    rows = [
        [
            row_name(e["group"]),
            title_of(e["metric"]),
            with_interval(e["difference"], points if e["metric"] in shares else number),
            with_interval(e["ratio"], ratio),
        ]
        for e in chosen[:most]
    ]
    reference = row_name(comparisons[0]["reference"])
    cut = f" The first {most} of {len(chosen):,} rows; the JSON has them all." if len(chosen) > most else ""
    return Table(
        ["Group", "Metric", "Difference", "Ratio"],
        rows,
        f"Each group against {reference}. Differences of percentages are in points.{cut}",
        labels=2,
    )


def gap_cells(gap: Json, style: Style = points) -> list[str]:
    """A gap's lowest and highest group, difference and ratio."""
    return [
        row_name(gap["lowest"]),
        row_name(gap["highest"]),
        with_interval(gap["difference"], style),
        with_interval(gap["ratio"], ratio),
    ]


def gaps_table(gaps: Sequence[Json], shares: Container[str]) -> Table:
    """One row for each metric's gap."""
    rows = [
        [capital(title_of(gap["metric"])), *gap_cells(gap, points if gap["metric"] in shares else number)]
        for gap in gaps
    ]
    return Table(
        ["Metric", "Lowest", "Highest", "Gap", "Ratio"],
        rows,
        f"Gaps between percentages are in points. {left_out(gaps)}",
        labels=3,
    )


def left_out(gaps: Sequence[Json]) -> str:
    """A sentence on the groups that some gaps do not cover, if there are any."""
    most = max(gap["undefined_for"] for gap in gaps)
    return f"A gap leaves out any group whose value is undefined (here at most {most:,})." if most else ""
