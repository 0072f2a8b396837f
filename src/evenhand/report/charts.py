"""Charts as plain data. A page draws them in HTML, and `result.plot()` draws the same data with matplotlib.

A chart shows all that it is given, wraps its labels, and makes its own table. A layout that passes only some of its
rows says so in the caption. Markdown and the terminal show no charts.
"""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from evenhand.parts import Estimate

Unit = Literal["percent", "points", "ratio", "number"]
"""How values are written. 0.123 is "12.3%", "12.3" percentage points, "0.12" or "0.123"."""


@dataclass(frozen=True)
class Line:
    """A dashed line at a value. It is a limit if it has a side that `breaks` it, and that side is shaded."""

    value: float
    label: str = ""
    """Its name in the chart's key, such as "Limit" or "Everyone". The value is added."""
    breaks: Literal["below", "above", ""] = ""


@dataclass(frozen=True)
class DotPanel:
    """One quantity on one axis, with an estimate for each row of the chart. An undefined one shows its reason."""

    title: str
    estimates: Sequence[Estimate]
    unit: Unit = "percent"
    lines: Sequence[Line] = ()
    """Lines through every row."""
    limits: Sequence[Line | None] = ()
    """One for each row, where rows have limits of their own."""
    names: Sequence[str] = ()
    """Its rows, where each panel has its own."""


@dataclass(frozen=True)
class Dots:
    """A dot with its interval for each of the `names`, in panels that share those rows."""

    names: Sequence[str]
    panels: Sequence[DotPanel]
    caption: str
    marked: Container[str] = ()
    """The names that stand out."""
    names_title: str = "Group"


@dataclass(frozen=True)
class Series:
    """A line of estimates in a band of their intervals. An undefined one leaves a break."""

    name: str
    x: Sequence[float]
    estimates: Sequence[Estimate]
    muted: bool = False
    """Drawn thin and grey, as a background to the others."""


@dataclass(frozen=True)
class Mark:
    """An upright line at an event, such as an alert, a new version or the present threshold."""

    x: float
    label: str
    flag: str = ""
    """What stands above the line, if the event has a number of its own."""
    when: str = ""
    """Its own date, if the point that it is drawn at pools several."""


@dataclass(frozen=True)
class CurvePanel:
    """Series on one pair of axes."""

    title: str
    series: Sequence[Series]
    unit: Unit = "percent"
    lines: Sequence[Line] = ()
    marks: Sequence[Mark] = ()
    diagonal: bool = False
    """Whether to draw the line on which both axes are equal."""


@dataclass(frozen=True)
class Curves:
    """Series over time, score or threshold, in panels side by side."""

    panels: Sequence[CurvePanel]
    caption: str
    x_title: str
    y_title: str = ""
    x_unit: Unit = "number"
    x_names: Sequence[str] = ()
    """For named steps such as batches: x is then a position among these names."""
    same_scale: bool = True
    """Whether the panels share their upright axis."""


@dataclass(frozen=True)
class Point:
    """One point of a scatter, with an interval each way."""

    name: str
    x: Estimate
    y: Estimate
    marked: str = ""
    """Why it stands out, such as "Chosen"."""
    muted: bool = False
    """Drawn small and grey, and left out of the key."""


@dataclass(frozen=True)
class Scatter:
    """Named points on two axes. Those with an undefined value are listed, and not drawn."""

    points: Sequence[Point]
    caption: str
    x_title: str
    y_title: str
    x_unit: Unit = "percent"
    y_unit: Unit = "percent"
    x_lines: Sequence[Line] = ()


Chart = Dots | Curves | Scatter


def interval_plot(
    names: Sequence[str],
    panels: Mapping[str, Sequence[Estimate]],
    caption: str,
    *,
    lines: Mapping[str, float | None] | None = None,
    shares: Container[str] | None = None,
) -> Dots:
    """A short way to `Dots`. `lines` puts a dashed reference into a panel.

    `shares` names the panels that are in per cent; by default all are.
    """
    drawn = []
    for title, estimates in panels.items():
        line = (lines or {}).get(title)
        unit: Unit = "percent" if shares is None or title in shares else "number"
        drawn.append(DotPanel(title, estimates, unit, lines=[] if line is None else [Line(line)]))
    return Dots(names, drawn, caption)
