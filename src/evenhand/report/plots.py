"""Drawing, with matplotlib's object API and none of its global state."""

import io
import warnings
from collections.abc import Container, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from evenhand.parts import Estimate
from evenhand.report.blocks import Plot
from evenhand.report.to_text import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

BLUE, ORANGE, GREY = "#0072b2", "#d55e00", "#6b747e"
COLOURS = (BLUE, ORANGE, "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", GREY)
"""Okabe and Ito's colours, which people with colour blindness can tell apart."""
MARKERS = "os^DvPX*"
"""Series also differ in shape, for print."""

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


def figure_of(plot: Plot) -> "Figure":
    """Draw a plot in the house style."""
    import matplotlib
    from matplotlib.figure import Figure

    class Shown(Figure):
        def _repr_svg_(self) -> str:
            return _svg(self)

    with matplotlib.rc_context(_STYLE):
        figure = Shown(figsize=(plot.width, plot.height), layout="constrained")
        plot.draw(figure)
    return figure


def svg_of(plot: Plot) -> str:
    """A plot as an element for a page."""
    return _svg(figure_of(plot))


def _svg(figure: "Figure") -> str:
    import matplotlib

    out = io.StringIO()
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The browser draws the text, in its own fonts.
        figure.savefig(out, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return out.getvalue()[out.getvalue().index("<svg") :]


def label(text: str, longest: int = 38) -> str:
    """Users' text, made safe and short enough for an axis or a legend."""
    text = printable(text)
    text = text if len(text) <= longest else f"{text[: longest // 2]}…{text[1 - longest // 2 :]}"
    return "\u200b" + text if text.startswith("_") else text  # A legend would hide it.


def as_percent(axis: Any) -> None:
    """Show an axis of shares in per cent."""
    axis.set_major_formatter(lambda value, _: f"{100 * value:.4g}%")


def draw_intervals(axes: "Axes", estimates: Sequence[Estimate], colour: str = BLUE) -> None:
    """One dot and bar a row, from the top. An undefined estimate says so."""
    rows, values, lows, highs = [], [], [], []
    for row, estimate in enumerate(estimates):
        if estimate.value is None:
            axes.text(0.03, row, "undefined", color=GREY, va="center", transform=axes.get_yaxis_transform())
            continue
        rows.append(row)
        values.append(estimate.value)
        lows.append(estimate.value if estimate.low is None else estimate.low)
        highs.append(estimate.value if estimate.high is None else estimate.high)
    axes.hlines(rows, lows, highs, color=colour, linewidth=2, alpha=0.55)
    axes.plot(values, rows, "o", color=colour, markersize=4.5)
    axes.set_ylim(len(estimates) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.locator_params(axis="x", nbins=4)
    axes.grid(axis="y", visible=False)


def interval_plot(
    names: Sequence[str],
    panels: Mapping[str, Sequence[Estimate]],
    caption: str,
    *,
    lines: Mapping[str, float | None] | None = None,
    shares: Container[str] | None = None,
) -> Plot:
    """Panels side by side that share their rows. `lines` puts a dashed reference into a panel.

    `shares` names the panels that are in per cent; by default all are.
    """

    def draw(figure: "Figure") -> None:
        row = figure.subplots(1, len(panels), squeeze=False)[0]
        for axes, (title, estimates) in zip(row, panels.items(), strict=True):
            draw_intervals(axes, estimates)
            axes.set_title(label(title, 60))
            axes.set_yticks([])
            if (line := (lines or {}).get(title)) is not None:
                axes.axvline(line, color=GREY, linestyle="--", linewidth=1)
            if shares is None or title in shares:
                as_percent(axes.xaxis)
                if any(estimate.value is not None for estimate in estimates):
                    # The axis reaches zero, so that small gaps look small.
                    axes.set_xlim(left=min(axes.dataLim.x0 * 1.1, -0.02 * abs(axes.dataLim.x1)))
                else:
                    axes.set_xlim(0, 1)
        row[0].set_yticks(range(len(names)), [label(name) for name in names])

    return Plot(draw, caption, height=0.8 + 0.23 * len(names))


def draw_series(
    axes: "Axes",
    x: Sequence[float],
    estimates: Sequence[Estimate],
    *,
    title: str = "",
    name: str = "",
    style: int = 0,
    marker: str | None = None,
) -> None:
    """A line of estimates in a band of their intervals. Undefined ones leave a break."""
    value, low, high = np.array([(e.value, e.low, e.high) for e in estimates], dtype=float).reshape(-1, 3).T
    colour = COLOURS[style % len(COLOURS)]
    axes.fill_between(x, low, high, color=colour, alpha=0.18, linewidth=0)
    axes.plot(
        x,
        value,
        color=colour,
        marker=MARKERS[style % len(MARKERS)] if marker is None else marker,
        markersize=3.5,
        label=label(name),
    )
    if title:
        axes.set_title(label(title, 26))
