"""What every drawing of a chart shares: its axes, its values as text, and the table behind it."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from evenhand.parts import Estimate
from evenhand.report.blocks import Table
from evenhand.report.charts import Chart, CurvePanel, Curves, DotPanel, Dots, Line, Scatter, Unit
from evenhand.report.phrasing import UNDEFINED, Style, number, percent, points, ratio, with_interval
from evenhand.words import WITHHELD

STYLES: dict[Unit, Style] = {"percent": percent, "points": points, "ratio": ratio, "number": number}
_MOST_STEPS = 4
_ROOM_BEYOND_A_LIMIT = 0.08
"""As a share of the axis, so that the side that breaks the limit shows."""


@dataclass(frozen=True)
class Axis:
    """A range with round ticks."""

    low: float
    high: float
    ticks: Sequence[float]
    unit: Unit

    @classmethod
    def over(cls, values: Iterable[float | None], unit: Unit, lines: Sequence[Line] = ()) -> "Axis":
        """The shortest round axis that holds the values and the lines."""
        finite = [value for value in values if value is not None and math.isfinite(value)]
        finite += [line.value for line in lines]
        low, high = min(finite, default=0.0), max(finite, default=1.0)
        if math.isclose(low, high, abs_tol=1e-12):
            low, high = (0.0, 1.0) if abs(low) < 1e-12 else (low - abs(low) / 10, high + abs(high) / 10)
        room = (high - low) * _ROOM_BEYOND_A_LIMIT
        low = min([low, *(line.value - room for line in lines if line.breaks == "below")])
        high = max([high, *(line.value + room for line in lines if line.breaks == "above")])
        rough = (high - low) / _MOST_STEPS
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(power * size for size in (1, 2, 2.5, 5, 10) if power * size >= rough * (1 - 1e-9))
        first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
        return cls(first * step, last * step, [i * step for i in range(first, last + 1)], unit)

    def place(self, value: float) -> float:
        """How far along a value lies, from 0 to 100."""
        return min(max(100 * (value - self.low) / (self.high - self.low), 0.0), 100.0)

    def span(self, estimate: Estimate) -> tuple[float, float]:
        """The ends of an interval. One without an end runs to the edge, and a bare value has no length."""
        if estimate.low is None and estimate.high is None:
            return estimate.value or 0.0, estimate.value or 0.0
        low = self.low if estimate.low is None else max(estimate.low, self.low)
        high = self.high if estimate.high is None else min(estimate.high, self.high)
        return low, high


def tick_text(value: float, unit: Unit) -> str:
    """A round value, with no more digits than it needs."""
    if unit == "percent":
        return f"{100 * value:z.6g}%"
    return f"{100 * value:z.6g}" if unit == "points" else f"{value:z,.9g}"


def written(estimate: Estimate, unit: Unit) -> str:
    """An estimate with its interval, if it has one."""
    if estimate.value is None:
        return "withheld" if estimate.reason == WITHHELD else UNDEFINED
    if estimate.low is None and estimate.high is None:
        return STYLES[unit](estimate.value)
    return with_interval(estimate, STYLES[unit])


def line_text(line: Line, unit: Unit) -> str:
    """A line's name and value."""
    name = line.label or ("Limit" if line.breaks else "Dashed line")
    return f"{name}: {STYLES[unit](line.value)}"


def with_unit(title: str, unit: Unit) -> str:
    """A title that says "points" where the figures alone would not."""
    return f"{title}, in percentage points" if unit == "points" and "point" not in title else title


def _ends(estimates: Iterable[Estimate]) -> list[float | None]:
    return [end for one in estimates if one.value is not None for end in (one.value, one.low, one.high)]


def dot_axis(panel: DotPanel) -> Axis:
    """An axis of shares or ratios reaches zero, so that small gaps look small."""
    zero = [] if panel.unit == "number" else [0.0]
    return Axis.over([*_ends(panel.estimates), *zero], panel.unit, [*panel.lines, *filter(None, panel.limits)])


def curve_axes(chart: Curves, panel: CurvePanel) -> tuple[Axis, Axis]:
    """The level and the upright axis of one panel."""
    alike = [one for one in chart.panels if one.unit == panel.unit] if chart.same_scale else [panel]
    heights = _ends(estimate for one in alike for series in one.series for estimate in series.estimates)
    upright = Axis.over(heights, panel.unit, [line for one in alike for line in one.lines])
    if chart.x_names:
        return Axis(-0.5, len(chart.x_names) - 0.5, [], "number"), upright
    places = [x for one in chart.panels for series in one.series for x in series.x]
    places += [mark.x for one in chart.panels for mark in one.marks]
    return Axis.over(places, chart.x_unit), upright


def scatter_axes(chart: Scatter) -> tuple[Axis, Axis]:
    """The level axis, which reaches zero, and the upright one."""
    level = Axis.over([0.0, *_ends(point.x for point in chart.points)], chart.x_unit, chart.x_lines)
    return level, Axis.over(_ends(point.y for point in chart.points), chart.y_unit)


def x_text(chart: Curves, x: float) -> str:
    """A place on the level axis."""
    if chart.x_names:
        return chart.x_names[round(x)]
    return f"{x:z.6g}" if chart.x_unit == "number" else STYLES[chart.x_unit](x)


def table_of(chart: Chart) -> Table:
    """Every value of a chart."""
    match chart:
        case Dots() if any(panel.names for panel in chart.panels):
            return _stacked_dots_table(chart)
        case Dots():
            return _dots_table(chart)
        case Curves():
            return _curves_table(chart)
        case Scatter():
            header = ["Name", "Note", with_unit(chart.x_title, chart.x_unit), with_unit(chart.y_title, chart.y_unit)]
            rows = [
                [point.name, point.marked, written(point.x, chart.x_unit), written(point.y, chart.y_unit)]
                for point in chart.points
            ]
            return Table(header, rows, labels=2)


def _dots_table(chart: Dots) -> Table:
    header, columns = [chart.names_title], [list(chart.names)]
    for panel in chart.panels:
        header.append(with_unit(panel.title or "Value", panel.unit))
        columns.append([written(estimate, panel.unit) for estimate in panel.estimates])
        if panel.limits:
            header.append("Limit")
            columns.append([STYLES[panel.unit](limit.value) if limit else "" for limit in panel.limits])
    return Table(header, list(zip(*columns, strict=True)))


def _stacked_dots_table(chart: Dots) -> Table:
    rows = []
    for panel in chart.panels:
        for row, (name, estimate) in enumerate(zip(panel.names or chart.names, panel.estimates, strict=True)):
            lines = [*panel.lines, *filter(None, panel.limits[row : row + 1])]
            limits = "; ".join(STYLES[panel.unit](line.value) for line in lines if line.breaks)
            rows.append([with_unit(panel.title, panel.unit), name, written(estimate, panel.unit), limits])
    return Table(["Measure", chart.names_title, "Value", "Limit"], rows, labels=2)


def _curves_table(chart: Curves) -> Table:
    rows = []
    for panel in chart.panels:
        elsewhere = {one.name for other in chart.panels for one in other.series if not one.muted}
        for series in panel.series:
            if series.muted and series.name in elsewhere:
                continue
            name = ", ".join(dict.fromkeys(filter(None, [panel.title, series.name])))
            for x, estimate in zip(series.x, series.estimates, strict=True):
                rows.append([name, x_text(chart, x), written(estimate, panel.unit)])
    value = with_unit(chart.y_title or "Value", chart.panels[0].unit)
    return Table(["Series", chart.x_title, value], rows, labels=2)
