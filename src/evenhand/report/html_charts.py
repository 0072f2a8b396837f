"""Charts in HTML. Shapes are placed in per cent and all text is HTML, so a chart fits any width and its labels wrap.

Each value is a `.value` element with a title, which the page's script shows on hover and on keyboard focus.
"""

import itertools
from collections.abc import Iterable, Iterator, Sequence

from evenhand.parts import Estimate
from evenhand.report.blocks import Finding
from evenhand.report.chart_values import (
    STYLES,
    Axis,
    curve_axes,
    dot_axis,
    line_text,
    scatter_axes,
    table_of,
    tick_text,
    with_unit,
    written,
    x_text,
)
from evenhand.report.charts import Chart, CurvePanel, Curves, DotPanel, Dots, Line, Point, Scatter, Series, Unit
from evenhand.report.html_tables import table_html
from evenhand.report.label_places import Place, label_places
from evenhand.report.markup import Html, joined, tag

_COLOURS = 6
"""The style sheet has this many, as the classes c0, c1 and so on. Each also has its own shape, for print."""
_MOST_NAMED_TICKS = 4
_MOST_DOTTED = 40
"""A longer series shows a point's dot only on hover, or where it stands alone."""


def chart_html(chart: Chart) -> Html:
    """A chart with its caption and, folded away, its table."""
    match chart:
        case Dots():
            drawing = _dots(chart)
        case Curves():
            drawing = tag("div", *(_curve_panel(chart, panel) for panel in chart.panels), css="panels")
        case Scatter():
            drawing = _scatter(chart)
    table = tag("details", tag("summary", "The chart as a table"), table_html(table_of(chart)), css="behind")
    return joined(tag("figure", tag("div", drawing, css="chart"), tag("figcaption", chart.caption)), table)


def finding_picture(finding: Finding) -> Html:
    """The rates of a finding, of which the first stands out."""
    names = [name for name, _ in finding.rates]
    panel = DotPanel(finding.measure, [rate for _, rate in finding.rates], finding.unit, finding.lines)
    return tag("div", _dots(Dots(names, [panel], "", marked=names[:1])), css="chart")


def _at(**sides: float) -> str:
    return ";".join(f"{side}:{place:.2f}%" for side, place in sides.items())


def _key(entries: Iterable[tuple[str, str]]) -> Html:
    """Each entry is the class of a sign, and what the sign means."""
    items = [tag("li", tag("i", css=sign), text) for sign, text in dict.fromkeys(entries)]
    return tag("ul", *items, css="key") if items else Html()


def _line_keys(lines: Sequence[Line], unit: Unit) -> list[tuple[str, str]]:
    return [
        ("dash limit" if line.breaks else "dash", line_text(line, unit)) for line in lines if line.label or line.breaks
    ]


def _line(line: Line, axis: Axis, *, upright: bool) -> Html:
    """A dashed line, and a shade on the side that breaks it."""
    place = axis.place(line.value)
    start, size, direction = ("left", "width", "upright") if upright else ("bottom", "height", "level")
    rule = tag("i", css=f"rule {direction} {'limit' if line.breaks else ''}", style=_at(**{start: place}))
    if not line.breaks:
        return rule
    extent = {start: 0.0, size: place} if line.breaks == "below" else {start: place, size: 100 - place}
    return joined(tag("i", css=f"shade {direction}", style=_at(**extent)), rule)


def _ticks(axis: Axis, side: str) -> Html:
    ticks = [tag("span", tick_text(tick, axis.unit), style=_at(**{side: axis.place(tick)})) for tick in axis.ticks]
    return tag("div", *ticks, css=f"ticks {side}", aria_hidden="true")


def _named_ticks(names: Sequence[str]) -> Html:
    """A few of the names, with room to wrap. Of many, a narrow page shows only the first and the last."""
    last = len(names) - 1
    if len(names) <= _MOST_NAMED_TICKS:
        return tag("div", *(tag("span", name) for name in names), css="steps")
    inner = [round(last / 3), round(2 * last / 3)]
    placed = [tag("span", names[x], css="inner", style=_at(left=100 * (x + 0.5) / len(names))) for x in inner]
    return tag("div", tag("span", names[0]), *placed, tag("span", names[last]), css="ends")


def _dots(chart: Dots) -> Html:
    """Each panel names its own rows, so that panels can stack on a narrow page."""
    axes = [dot_axis(panel) for panel in chart.panels]
    titles = [with_unit(panel.title, panel.unit) for panel in chart.panels]
    panels = []
    for panel, axis, title in zip(chart.panels, axes, titles, strict=True):
        rows = [_dot_row(chart, panel, axis, row) for row in range(len(panel.estimates))]
        scale = tag("div", tag("span", css="name"), _ticks(axis, "left"), css="row scale")
        heading = tag("p", title, css="title") if title else ""
        panels.append(tag("div", heading, *rows, scale, _key(_line_keys(panel.lines, panel.unit)), css="dots"))
    return tag("div", *panels, css="panels")


def _dot_row(chart: Dots, panel: DotPanel, axis: Axis, row: int) -> Html:
    name, estimate = (panel.names or chart.names)[row], panel.estimates[row]
    limit = panel.limits[row] if panel.limits else None
    shapes = [_line(line, axis, upright=True) for line in [*panel.lines, *filter(None, [limit])]]
    tip = f"{name or panel.title}: {written(estimate, panel.unit)}"
    figure = ""
    if estimate.value is None:
        shapes.append(tag("span", written(estimate, panel.unit), css="none"))
        tip += f". {estimate.reason}" if estimate.reason else ""
    else:
        low, high = map(axis.place, axis.span(estimate))
        shapes.append(tag("i", css="bar", style=_at(left=low, width=high - low)))
        shapes.append(tag("i", css="dot", style=_at(left=axis.place(estimate.value))))
        figure = STYLES[panel.unit](estimate.value)
    if limit:
        tip += f". {line_text(limit, panel.unit)}"
    return tag(
        "div",
        tag("span", name, css="name"),
        tag("span", *shapes, css="track value", title=tip),
        tag("span", figure, css="figure"),
        css="row marked" if name in chart.marked else "row",
    )


def _frame(shapes: Iterable[str], upright: Axis, level_ticks: Html, x_title: str, y_title: str) -> Html:
    """A plotting area with its grid, ticks and the titles of its axes."""
    grid = [tag("i", css="grid", style=_at(bottom=upright.place(tick))) for tick in upright.ticks]
    widest = max(len(tick_text(tick, upright.unit)) for tick in upright.ticks)
    area = tag("div", *grid, *shapes, _ticks(upright, "bottom"), css="area")
    framed = tag("div", area, level_ticks, tag("p", x_title, css="x-title"), css="frame", style=f"--ticks:{widest}ch")
    return joined(tag("p", y_title, css="y-title") if y_title else "", framed)


def _curve_panel(chart: Curves, panel: CurvePanel) -> Html:
    level, upright = curve_axes(chart, panel)
    named = [series for series in panel.series if not series.muted]
    paths = [path for series in panel.series if series.muted for path in _paths(series, "muted", level, upright)]
    values: list[Html] = []
    for i, series in enumerate(named):
        paths += _paths(series, f"c{i % _COLOURS}", level, upright)
        values += _curve_values(chart, panel, series, f"c{i % _COLOURS}", level, upright)
    low, high = max(level.low, upright.low), min(level.high, upright.high)
    if panel.diagonal and low < high:
        paths.append(tag("polyline", css="diagonal", points=_points([(low, low), (high, high)], level, upright)))
    shapes = [_line(line, upright, upright=False) for line in panel.lines]
    shapes.append(tag("svg", *paths, viewBox="0 0 100 100", preserveAspectRatio="none", aria_hidden="true"))

    keys = [(f"dot c{i % _COLOURS}", series.name) for i, series in enumerate(named) if len(named) > 1]
    keys += _line_keys(panel.lines, panel.unit)
    events = []
    for number, (x, at_x) in enumerate(itertools.groupby(sorted(panel.marks, key=lambda m: m.x), lambda m: m.x), 1):
        marks = list(at_x)
        text = "; ".join(f"{mark.label} ({mark.when or x_text(chart, x)})" for mark in marks)
        sign = ", ".join(dict.fromkeys(mark.flag or str(number) for mark in marks))
        flag = tag("b", sign, css="value", title=text)
        shapes.append(tag("span", flag, css="event", style=_at(left=level.place(x))))
        events.append(tag("li", tag("b", sign), " ", text))

    ticks = _named_ticks(chart.x_names) if chart.x_names else _ticks(level, "left")
    y_title = with_unit(chart.y_title, panel.unit) if chart.y_title else ""
    return tag(
        "div",
        tag("p", panel.title, css="title") if panel.title else "",
        _frame([*shapes, *values], upright, ticks, chart.x_title, y_title),
        _key(keys),
        tag("ul", *events, css="key") if events else "",
        _not_drawn(named, panel.unit),
    )


def _not_drawn(series: Sequence[Series], unit: Unit) -> Html:
    """A line that accounts for the breaks in some series."""
    estimates = [estimate for one in series for estimate in one.estimates]
    lacking = [written(estimate, unit) for estimate in estimates if estimate.value is None]
    if not estimates:
        return tag("p", "No value can be shown.", css="quiet")
    if not lacking:
        return Html()
    why = " or ".join(sorted(set(lacking)))
    return tag("p", f"Not drawn: {len(lacking):,} of {len(estimates):,} values ({why}).", css="quiet")


def _points(pairs: Iterable[tuple[float, float]], level: Axis, upright: Axis) -> str:
    return " ".join(f"{level.place(x):.2f},{100 - upright.place(y):.2f}" for x, y in pairs)


def _runs(series: Series) -> Iterator[list[tuple[float, Estimate]]]:
    """The stretches between undefined values."""
    pairs = zip(series.x, series.estimates, strict=True)
    for undefined, run in itertools.groupby(pairs, lambda pair: pair[1].value is None):
        if not undefined:
            yield list(run)


def _paths(series: Series, colour: str, level: Axis, upright: Axis) -> Iterator[Html]:
    for run in _runs(series):
        if not series.muted:
            lows = [(x, upright.span(estimate)[0]) for x, estimate in run]
            highs = [(x, upright.span(estimate)[1]) for x, estimate in reversed(run)]
            alone = " alone" if len(run) == 1 else ""
            yield tag("polygon", css=colour + alone, points=_points(lows + highs, level, upright))
        yield tag("polyline", css=colour, points=_points([(x, one.value or 0.0) for x, one in run], level, upright))


def _curve_values(
    chart: Curves, panel: CurvePanel, series: Series, colour: str, level: Axis, upright: Axis
) -> Iterator[Html]:
    for run in _runs(series):
        faint = " faint" if len(series.x) > _MOST_DOTTED and len(run) > 1 else ""
        for x, estimate in run:
            where = ", ".join(filter(None, [series.name, f"{chart.x_title} {x_text(chart, x)}"]))
            style = _at(left=level.place(x), bottom=upright.place(estimate.value or 0.0))
            yield tag(
                "i", css=f"dot value {colour}{faint}", style=style, title=f"{where}: {written(estimate, panel.unit)}"
            )


def _scatter(chart: Scatter) -> Html:
    level, upright = scatter_axes(chart)
    shapes = [_line(line, level, upright=True) for line in chart.x_lines]
    keys = _line_keys(chart.x_lines, chart.x_unit)
    names = []
    numbers = itertools.count(1)
    numbered = [one for one in chart.points if not one.muted and None not in (one.x.value, one.y.value)]
    spots = [(level.place(one.x.value or 0.0), upright.place(one.y.value or 0.0)) for one in numbered]
    labels = label_places(spots, first=[i for i, one in enumerate(numbered) if one.marked])
    if labels != spots:
        keys.append(("dot", "A point whose number was moved aside, along a dashed line"))
    for point in sorted(chart.points, key=lambda point: not point.muted):
        name = f"{point.name} ({point.marked})" if point.marked else point.name
        if point.x.value is None or point.y.value is None:
            names.append(tag("li", f"Not drawn, as a value is undefined: {name}"))
            continue
        number = "" if point.muted else str(next(numbers))
        label = labels[int(number) - 1] if number else None
        shapes.append(_scatter_point(chart, point, name, number, label, level, upright))
        if number:
            names.append(tag("li", tag("b", number), " ", name, css="marked" if point.marked else ""))
    titles = with_unit(chart.x_title, chart.x_unit), with_unit(chart.y_title, chart.y_unit)
    frame = _frame(shapes, upright, _ticks(level, "left"), *titles)
    return tag("div", frame, tag("ul", *names, css="key"), _key(keys), css="scatter")


def _scatter_point(
    chart: Scatter, point: Point, name: str, number: str, label: Place | None, level: Axis, upright: Axis
) -> Html:
    x, y = level.place(point.x.value or 0.0), upright.place(point.y.value or 0.0)
    tip = (
        f"{name}. {chart.x_title}: {written(point.x, chart.x_unit)}. {chart.y_title}: {written(point.y, chart.y_unit)}"
    )
    if label is None:
        return tag("i", css="dot value muted", style=_at(left=x, bottom=y), title=tip)
    left, right = map(level.place, level.span(point.x))
    bottom, top = map(upright.place, upright.span(point.y))
    marked = " marked" if point.marked else ""
    return joined(
        tag("i", css="whisker" + marked, style=_at(left=left, width=right - left, bottom=y)),
        tag("i", css="whisker" + marked, style=_at(left=x, bottom=bottom, height=top - bottom)),
        _leader((x, y), label),
        tag("b", number, css="point value" + marked, style=_at(left=label[0], bottom=label[1]), title=tip),
    )


def _leader(point: Place, label: Place) -> Html:
    """A dot on a point whose number was moved, and a line between the two."""
    if point == label:
        return Html()
    line = tag("polyline", css="diagonal", points=" ".join(f"{x:.2f},{100 - y:.2f}" for x, y in (point, label)))
    drawing = tag("svg", line, viewBox="0 0 100 100", preserveAspectRatio="none", aria_hidden="true")
    return joined(drawing, tag("i", css="dot", style=_at(left=point[0], bottom=point[1])))
