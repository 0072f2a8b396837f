"""The layout of the monitor's status, and of its dashboard."""

from collections import Counter
from collections.abc import Mapping, Sequence

from evenhand.errors import listing, plural
from evenhand.metrics.catalogue import title_of
from evenhand.metrics.table import by_name, group_name
from evenhand.monitor.alerts import Alert
from evenhand.monitor.status import BatchOutcome, Freshness, LimitReading, Quarter, RecentReading, SeriesPoint, Status
from evenhand.report.blocks import Block, Document, Items, Only, Section, Table, Text
from evenhand.report.charts import CurvePanel, Curves, Line, Mark, Series
from evenhand.report.explain import detail_blocks, summary
from evenhand.report.groups import PAGE_ROWS
from evenhand.report.phrasing import capital, notes, percent, provenance
from evenhand.report.sheets import sheets_of
from evenhand.workbook import Sheet

_AXES = {"min_ratio": "Lowest over highest", "max_difference": "Highest minus lowest", "min_value": "Lowest"}
_LEADING_PLOTS = 2
"""The plots that come before the alerts."""


def sheets(result: Status) -> list[Sheet]:
    """The tables of its workbook, in which the series has columns for each limit."""
    names = [f"{limit.name} by {by_name(limit.by)}" for limit in result.limits]
    distinct = [f"{name} ({i})" if names.count(name) > 1 else name for i, name in enumerate(names, 1)]
    return sheets_of(result, {"estimates": distinct, "bound": ("kind", "value")})


def layout(result: Status) -> Document:
    """Open alerts first. A report adds the history."""
    plots = []
    if result.series:
        plots = [_plot(result, result.series, index) for index in range(len(result.limits))]

    blocks: list[Block] = []
    if result.added:
        blocks.append(_added(result.added))
    blocks.append(_headline(result))
    blocks += map(_warning, result.warnings)
    if result.freshness and result.freshness.old:
        blocks.append(_age(result.freshness))
    blocks += plots[:_LEADING_PLOTS]
    blocks += map(_alert, result.alerts)
    if result.acknowledged_alerts:
        lines = [_acknowledged(alert) for alert in result.acknowledged_alerts]
        blocks.append(Section("Acknowledged alerts", [Items(lines)]))
    if result.recent:
        blocks.append(_recent(result.recent))
    promise = (
        "One batch can be off by chance. Alerts pool the evidence, and the chance that a breach or drift alert is ever "
        f"false is at most {100 * result.settings.false_alarm_rate:g}%. That holds approximately, if batches keep "
        "varying about as they have, their noise fades within days, and the policy has an id where people come back. "
        "Silence is no proof that the limits are met."
    )
    latest: list[Block] = [_readings(result.limits), Text(promise, "quiet"), *plots[_LEADING_PLOTS:]]
    blocks.append(Section(f"The latest batch: {result.latest.name}", latest))
    if result.quarter:
        blocks += _history(result, result.quarter)

    model = result.model
    if result.latest.version:
        model += f", version {result.latest.version}"
    subtitle = f"{model}: {plural(result.batches, 'batch', 'batches')}."
    return Document("Monitoring", subtitle, [*blocks, *notes(result), Only("page", [provenance(result)])])


def _added(outcomes: Mapping[str, BatchOutcome]) -> Text:
    names: dict[str, list[str]] = {}
    for name, outcome in outcomes.items():
        names.setdefault(outcome, []).append(name)
    return Text(" ".join(f"{capital(outcome)}: {listing(batches)}." for outcome, batches in names.items()))


def _headline(status: Status) -> Text:
    lasting = status.alerts + status.acknowledged_alerts
    if not lasting:
        return _without_alerts(status)
    counts = Counter("open" if alert.acknowledged is None else _still(alert) for alert in lasting)
    text = " ".join(f"{plural(count, 'alert is', 'alerts are')} {state}." for state, count in counts.items())
    in_breach = any(alert.kind == "breach" for alert in lasting)
    return Text(text, "fail" if in_breach else "inconclusive")


def _without_alerts(status: Status) -> Text:
    """Silence is green only where the recent figures bear it out."""
    if any(reading.verdict == "fail" for reading in status.recent):
        return Text("No alert is open, but a recent figure is outside its limit.", "inconclusive")
    if any(reading.verdict == "inconclusive" for reading in status.recent):
        return Text("No alert is open. The recent batches do not show that every limit is met.", "inconclusive")
    if status.verdict == "pass":
        return Text("No alert is open, and the recent batches meet every limit that is followed.", "pass")
    return Text("No alert is open.", "inconclusive" if status.verdict else "pass")


def _warning(reading: RecentReading) -> Text:
    return Text(
        f"Warning: {_title(reading)} is outside its limit in {_span(reading)}, though no breach alert has fired. "
        f"{reading.text} Run the gate on recent rows, and tell the model's owner.",
        "fail",
    )


def _age(freshness: Freshness) -> Text:
    text = (
        f"The batches end on {freshness.last_day}, {plural(freshness.age_days, 'day')} ago, so these figures may not "
        "hold today."
    )
    if not freshness.stopped:
        text += f" The last was added on {freshness.received}, and an alert opens if none follows by {freshness.due}."
    return Text(text, "inconclusive")


def _span(reading: RecentReading) -> str:
    return reading.last if reading.batches == 1 else f"{reading.first} to {reading.last}"


def _recent(readings: Sequence[RecentReading]) -> Section:
    lines = []
    for reading in readings:
        line = f"{_title(reading)}: {reading.verdict}. {reading.text}"
        if reading.n:
            size = plural(reading.n, "labelled row" if reading.labelled else "row")
            line += f" From {size} in {plural(reading.batches, 'batch', 'batches')}, {_span(reading)}."
        lines.append(line)
    return Section("The recent batches together", [Items(lines)])


def _still(alert: Alert) -> str:
    """The state of an alert that is acknowledged and lasts."""
    return "acknowledged, still in breach" if alert.kind == "breach" else "acknowledged, not recovered"


def _acknowledged(alert: Alert) -> str:
    line = f"Alert {alert.id}, {_still(alert)}. {alert.text}"
    if alert.acknowledged is None:
        return line
    ending = f": {alert.acknowledged.note}" if alert.acknowledged.note else "."
    return f"{line} Acknowledged on {alert.acknowledged.date}{ending}"


def _title(limit: LimitReading) -> str:
    return f"{capital(title_of(limit.name))} by {by_name(limit.by)}"


def _readings(limits: Sequence[LimitReading]) -> Items:
    return Items([f"{_title(limit)}. {limit.text}" for limit in limits])


def _kind(alert: Alert) -> str:
    return alert.kind.replace("_", " ")


def _alert(alert: Alert) -> Section:
    blocks: list[Block] = [Text(alert.text)]
    if alert.figure:
        blocks.append(Text(alert.figure))
    if not alert.explanation:
        blocks.append(Text(f"Next step: {alert.advice}"))
    else:
        caveat = Text("The alert chose these periods, which makes the change look somewhat larger than it is.", "quiet")
        for change in alert.explanation.changes:
            blocks += [
                Text(summary(change)),
                Items(change.next_steps),
                Section("The change in detail", [*detail_blocks(change), caveat], folded=True),
            ]
    return Section(f"Alert {alert.id}: {_kind(alert)}, at {alert.batch}", blocks)


def _every_alert(status: Status) -> list[Alert]:
    return status.alerts + (status.past_alerts or [])


def _history(status: Status, quarter: Quarter) -> list[Block]:
    alerts = sorted(_every_alert(status), key=lambda alert: alert.id, reverse=True)
    raised = sum(alert.batch in quarter.batches for alert in alerts)
    overview = (
        f"From {quarter.batches[0]} to {quarter.batches[-1]}: {plural(quarter.n, 'person', 'people')}, and "
        f"{plural(raised, 'new alert')}."
    )
    blocks: list[Block] = [Section("The last quarter", [Text(overview), _readings(quarter.limits)])]
    if status.labelled:
        rows = [
            [cohort.age, group_name(cohort.group), f"{cohort.n:,}", percent(cohort.labelled_share)]
            for cohort in status.labelled[:PAGE_ROWS]
        ]
        blocks.append(
            Section("Labels received", [Table(["Age of cohort", "Group", "People", "Labelled"], rows, labels=2)])
        )
    if status.versions:
        rows = [[version.version or "(not given)", version.from_] for version in status.versions[-PAGE_ROWS:]]
        blocks.append(Section("Versions", [Table(["Version", "From batch"], rows, labels=2)]))
    if alerts:
        rows = [[str(alert.id), _kind(alert), alert.batch, _state(alert), alert.text] for alert in alerts[:PAGE_ROWS]]
        table = Table(["Id", "Kind", "Batch", "State", "What"], rows, labels=5)
        blocks.append(Only("page", [Section("Every alert", [table])]))
    return blocks


def _state(alert: Alert) -> str:
    events = []
    if alert.acknowledged:
        events.append(f"acknowledged on {alert.acknowledged.date} {alert.acknowledged.note}".strip())
    if alert.recovered:
        events.append(f"recovered at {alert.recovered}")
    return "; ".join(events) or "open"


def _plot(status: Status, series: Sequence[SeriesPoint], index: int) -> Curves:
    """The limit at `index`, over time."""
    limit = status.limits[index]
    point_of = {name: x for x, point in enumerate(series) for name in point.batches}
    new_versions = (status.versions or ())[1:]
    alerts = [
        alert
        for alert in _every_alert(status)
        if alert.limit == limit.name and alert.by == limit.by and alert.batch in point_of
    ]

    marks = [Mark(point_of[version.from_], f"version {version.version}") for version in new_versions]
    marks += [Mark(point_of[alert.batch], f"{alert.kind} alert") for alert in alerts]
    panel = CurvePanel(
        _title(limit),
        [Series("", range(len(series)), [point.estimates[index] for point in series])],
        "ratio" if limit.bound.kind == "min_ratio" else "number",
        [Line(limit.bound.value, breaks="below" if limit.bound.is_floor else "above")],
        marks,
    )
    caption = (
        "Each point has its own interval. The dashed line is the limit, and the shaded side breaks it. Dotted lines "
        "are alerts and new versions."
    )
    per_point = len(series[-1].batches)
    if per_point > 1:
        caption += f" Each point pools {per_point} batches."
    return Curves([panel], caption, "Batch", _AXES[limit.bound.kind], x_names=[point.batches[-1] for point in series])
