"""Charts as matplotlib figures, for `result.plot()`. It uses the object API and none of the global state."""

import io
import math
import textwrap
import warnings
from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from evenhand.report.chart_values import (
    Axis,
    curve_axes,
    dot_axis,
    line_text,
    scatter_axes,
    tick_text,
    with_unit,
    written,
)
from evenhand.report.charts import Chart, CurvePanel, Curves, DotPanel, Dots, Line, Scatter, Series
from evenhand.report.charts import interval_plot as interval_plot
from evenhand.report.markup import printable

BLUE, ORANGE, GREY = "#0072b2", "#d55e00", "#6b747e"
COLOURS = (BLUE, ORANGE, "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", GREY)
"""Okabe and Ito's colours, which people with colour blindness can tell apart."""
MARKERS = "os^DvPX"
"""Series also differ in shape, for print. There is one fewer, so that a colour comes back with another shape."""

_WIDTH = 9.0
_PANELS_IN_A_ROW = 4
_MOST_NAMED_TICKS = 6
_STYLE: Any = {
    "text.parse_math": False,  # A group called $x_1$ is text.
    "text.usetex": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "evenhand",
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e6e9ec",
    "legend.frameon": False,
}


class _Shown(Figure):
    """A figure that a notebook shows without pyplot."""

    def _repr_svg_(self) -> str:
        out = io.StringIO()
        with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")  # The browser draws the text, in its own fonts.
            self.savefig(out, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
        return out.getvalue()[out.getvalue().index("<svg") :]


def figure_of(chart: Chart) -> Figure:
    """Draw a chart in the house style."""
    with matplotlib.rc_context(_STYLE):
        figure = _Shown(layout="constrained")
        match chart:
            case Dots():
                _draw_dots(figure, chart)
            case Curves():
                _draw_curves(figure, chart)
            case Scatter():
                _draw_scatter(figure, chart)
    return figure


def _label(text: str, width: int = 38) -> str:
    """Users' text, made safe and wrapped."""
    text = textwrap.fill(printable(text), width)
    return "\u200b" + text if text.startswith("_") else text  # A legend would hide it.


def _most_lines(labels: Sequence[str]) -> int:
    return 1 + max((label.count("\n") for label in labels), default=0)


def _scale(side: Any, axis: Axis) -> None:
    """Give one side of a plot the ticks that the page has."""
    margin = (axis.high - axis.low) / 50
    side.set_ticks(axis.ticks, [tick_text(tick, axis.unit) for tick in axis.ticks])
    side.axes.set(**{f"{side.axis_name}lim": (axis.low - margin, axis.high + margin)})


def _draw_line(axes: Axes, line: Line, axis: Axis, *, upright: bool) -> None:
    """A dashed line, and a shade on the side that breaks it."""
    rule, shade = (axes.axvline, axes.axvspan) if upright else (axes.axhline, axes.axhspan)
    name = _label(line_text(line, axis.unit)) if line.label or line.breaks else None
    rule(line.value, color=ORANGE if line.breaks else GREY, linestyle="--", linewidth=1, label=name)
    if line.breaks:
        shade(line.value, axis.low if line.breaks == "below" else axis.high, color=ORANGE, alpha=0.08, linewidth=0)


def _draw_dots(figure: Figure, chart: Dots) -> None:
    """Panels that share their rows stand side by side, and the others one below another."""
    labels = [[_label(name) for name in panel.names or chart.names] for panel in chart.panels]
    stacked = any(panel.names for panel in chart.panels)
    title_width = 80 if stacked else max(80 // len(chart.panels), 10)
    titles = [_label(with_unit(panel.title, panel.unit), title_width) for panel in chart.panels]
    heights = [0.65 + 0.17 * _most_lines(titles) + 0.23 * len(names) * _most_lines(names) for names in labels]
    if stacked:
        figure.set_size_inches(_WIDTH, sum(heights))
        grid = figure.subplots(len(heights), 1, squeeze=False, height_ratios=heights)
    else:
        figure.set_size_inches(_WIDTH, heights[0])
        grid = figure.subplots(1, len(heights), squeeze=False)
    for i, (axes, panel) in enumerate(zip(grid.flat, chart.panels, strict=True)):
        _draw_dot_panel(axes, panel, [name in chart.marked for name in panel.names or chart.names])
        names = labels[i] if stacked or i == 0 else []
        axes.set_yticks(range(len(names)), names)
        axes.set_title(titles[i])


def _draw_dot_panel(axes: Axes, panel: DotPanel, marked: Sequence[bool]) -> None:
    axis = dot_axis(panel)
    for row, estimate in enumerate(panel.estimates):
        if estimate.value is None:
            where = axes.get_yaxis_transform()
            axes.text(0.03, row, written(estimate, panel.unit), color=GREY, va="center", transform=where)
            continue
        colour = ORANGE if marked[row] else BLUE
        axes.plot(axis.span(estimate), [row, row], color=colour, linewidth=2, alpha=0.55, solid_capstyle="butt")
        axes.plot(estimate.value, row, "o", color=colour, markersize=4.5)
    for line in panel.lines:
        _draw_line(axes, line, axis, upright=True)
    for row, limit in enumerate(panel.limits):
        if limit is not None:
            axes.vlines(limit.value, row - 0.5, row + 0.5, color=ORANGE, linestyle="--", linewidth=1)
            edge = {"below": axis.low, "above": axis.high, "": limit.value}[limit.breaks]
            axes.fill_betweenx([row - 0.5, row + 0.5], limit.value, edge, color=ORANGE, alpha=0.08, linewidth=0)
    _scale(axes.xaxis, axis)
    axes.set_ylim(len(panel.estimates) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="y", visible=False)


def _draw_curves(figure: Figure, chart: Curves) -> None:
    columns = min(len(chart.panels), _PANELS_IN_A_ROW)
    rows = math.ceil(len(chart.panels) / columns)
    figure.set_size_inches(_WIDTH, 2.8 * rows)
    for number, panel in enumerate(chart.panels, 1):
        axes = figure.add_subplot(rows, columns, number)
        _draw_curve_panel(axes, chart, panel)
        axes.set_title(_label(panel.title, 90 // columns))
        axes.set_xlabel(_label(chart.x_title, 90 // columns))
        axes.set_ylabel(_label(with_unit(chart.y_title, panel.unit)) if chart.y_title else "")


def _draw_curve_panel(axes: Axes, chart: Curves, panel: CurvePanel) -> None:
    level, upright = curve_axes(chart, panel)
    named = [series for series in panel.series if not series.muted]
    for series in panel.series:
        if series.muted:
            axes.plot(series.x, np.array([one.value for one in series.estimates], dtype=float), color="#c9ced4", lw=0.8)
    for style, series in enumerate(named):
        _draw_series(axes, series, upright, style)
    for line in panel.lines:
        _draw_line(axes, line, upright, upright=False)
    for mark in panel.marks:
        axes.axvline(mark.x, color="black", linestyle=":", linewidth=1)
        where = axes.get_xaxis_transform()
        axes.text(mark.x, 0.98, _label(mark.label), rotation=90, ha="right", va="top", fontsize=8, transform=where)
    if panel.diagonal:
        axes.axline((0, 0), slope=1, color=GREY, linestyle="--", linewidth=1)
    _scale(axes.xaxis, level)
    _scale(axes.yaxis, upright)
    if chart.x_names:
        ticks = range(0, len(chart.x_names), math.ceil(len(chart.x_names) / _MOST_NAMED_TICKS))
        axes.set_xticks(ticks, [_label(chart.x_names[x], 16) for x in ticks])
    if len(named) > 1:
        axes.legend()


def _draw_series(axes: Axes, series: Series, upright: Axis, style: int) -> None:
    spans = [(None, None) if one.value is None else upright.span(one) for one in series.estimates]
    low, high = np.array(spans, dtype=float).reshape(-1, 2).T
    values = np.array([one.value for one in series.estimates], dtype=float)
    colour, marker = COLOURS[style % len(COLOURS)], MARKERS[style % len(MARKERS)]
    axes.fill_between(series.x, low, high, color=colour, alpha=0.18, linewidth=0)
    axes.plot(series.x, values, color=colour, marker=marker, markersize=3, label=_label(series.name))


def _draw_scatter(figure: Figure, chart: Scatter) -> None:
    figure.set_size_inches(_WIDTH, 3.6)
    axes = figure.subplots()
    level, upright = scatter_axes(chart)
    style = 0
    for point in chart.points:
        x, y = point.x.value, point.y.value
        if x is None or y is None:
            continue
        if point.muted:
            axes.plot(x, y, ".", color="grey")
            continue
        colour = COLOURS[style % len(COLOURS)]
        axes.plot(level.span(point.x), [y, y], color=colour, linewidth=0.8)
        axes.plot([x, x], upright.span(point.y), color=colour, linewidth=0.8)
        name = _label(f"{point.name} ({point.marked})" if point.marked else point.name)
        axes.plot(x, y, MARKERS[style % len(MARKERS)], color=colour, markersize=10 if point.marked else 6, label=name)
        style += 1
    for line in chart.x_lines:
        _draw_line(axes, line, level, upright=True)
    _scale(axes.xaxis, level)
    _scale(axes.yaxis, upright)
    axes.set_xlabel(_label(with_unit(chart.x_title, chart.x_unit), 80))
    axes.set_ylabel(_label(with_unit(chart.y_title, chart.y_unit), 45))
    if style:
        figure.legend(loc="outside right upper")
