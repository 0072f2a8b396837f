"""The layout of the monitor's status, and of its dashboard."""

from collections.abc import Mapping, Sequence

from evenhand.errors import listing, plural
from evenhand.metrics.catalogue import title_of
from evenhand.metrics.table import by_name
from evenhand.monitor.alerts import Alert
from evenhand.monitor.status import BatchOutcome, LimitReading, RecentReading, Replacement, SeriesPoint, Status
from evenhand.monitor.variation import FEWEST_BATCHES
from evenhand.monitor.worst_pair import METHODS
from evenhand.parts import Estimate
from evenhand.report.blocks import Block, Document, Items, Only, Section, Table, Term, Text
from evenhand.report.charts import CurvePanel, Curves, Mark, Series
from evenhand.report.explain import CHANGE_TERMS, detail_blocks, summary
from evenhand.report.monitor_limits import (
    LIMIT_TERMS,
    Followed,
    Standing,
    allowed,
    bound_line,
    figure,
    followed_in,
    is_about,
    period_of,
    quoted_pair,
    unit_of,
    whose_figure,
    why_unsettled,
)
from evenhand.report.monitor_opening import opening, still
from evenhand.report.monitor_promise import false_alarm_promise
from evenhand.report.next_steps import advice_blocks
from evenhand.report.phrasing import capital, percent, provenance
from evenhand.report.ranking_terms import RANKING_LIMIT_TERMS
from evenhand.report.sheets import sheets_of
from evenhand.report.vocabulary import Vocabulary
from evenhand.workbook import Sheet

MONITOR_TERMS = (
    Term("Batch", "The decisions of one period, such as a day or a week.", also=("batches",)),
    Term("Breach", "The batches together have given strong evidence that a limit is broken."),
    Term("Drift", "A gap has moved from where it was. It may still be inside its limit.", also=("drifted", "drifting")),
    Term("The gate", "The check that a model must pass before its release."),
)


def sheets(result: Status) -> list[Sheet]:
    """The tables of its workbook, in which the series has columns for each limit."""
    names = [f"{limit.name} by {by_name(limit.by)}" for limit in result.limits]
    distinct = [f"{name} ({i})" if names.count(name) > 1 else name for i, name in enumerate(names, 1)]
    of_each_limit = dict.fromkeys(("estimates", *METHODS), distinct)
    return sheets_of(result, {**of_each_limit, "bound": ("kind", "value")})


def layout(result: Status) -> Document:
    """What is broken, then each limit and each alert. A report adds the history."""
    words = Vocabulary.of(result)
    limits = followed_in(result, words)
    added: list[Block] = [Only("terminal", [_added(result.added, result.replaced)])] if result.added is not None else []
    blocks: list[Block] = []
    if result.series:
        charts = [_chart(result, result.series, limit, words) for limit in limits]
        blocks.append(Only("page", [Section("Each limit over time", [_how_to_read(result.series), *charts])]))
    blocks.append(_every_limit(result, limits, words))
    if result.alerts:
        blocks.append(Section("Open alerts", [_alert(alert, words) for alert in result.alerts]))
    if result.acknowledged_alerts:
        lines = [_acknowledged(alert) for alert in result.acknowledged_alerts]
        blocks.append(Section("Acknowledged alerts", [Items(lines)]))
    blocks += _history(result, words)
    promise = f"{false_alarm_promise(result.settings.false_alarm_rate)} Silence is no proof that the limits are met."
    blocks.append(Section("How far to trust the alerts", [Text(promise), *advice_blocks(result.notes)]))
    blocks.append(Only("page", [provenance(result)]))

    model = result.model
    if result.latest.version:
        model += f", version {result.latest.version}"
    return Document(
        "Monitoring",
        f"{model}: {plural(result.batches, 'batch', 'batches')}, up to {result.latest.name}.",
        blocks,
        opening=[*added, *opening(result, limits, words)],
        reading_line="Only the policy's limits are followed, so a gap in anything else would not show here.",
        terms=(*MONITOR_TERMS, *LIMIT_TERMS, *CHANGE_TERMS, *_rate_terms(result, words), *_ranking_terms(result)),
    )


def _rate_terms(status: Status, words: Vocabulary) -> list[Term]:
    """The statistical names of the rates that its alerts quote."""
    metrics = dict.fromkeys(alert.metric for alert in status.alerts + status.acknowledged_alerts if alert.metric)
    if words.favorable:
        metrics["favorable_rate"] = None
    return [
        Term(capital(title_of(metric)), f"Of {words.among(metric)}, the share who were {event}.")
        for metric in metrics
        if (event := words.event(metric))
    ]


def _ranking_terms(status: Status) -> Sequence[Term]:
    return RANKING_LIMIT_TERMS if any(reading.side for reading in status.recent) else ()


def _added(outcomes: Mapping[str, BatchOutcome], replaced: Sequence[Replacement]) -> Text:
    if not outcomes:
        return Text("The data has no rows to count, so nothing was added.")
    sizes = {one.batch: _sizes(one) for one in replaced}
    names: dict[str, list[str]] = {}
    for name, outcome in outcomes.items():
        names.setdefault(outcome, []).append(name + sizes.get(name, ""))
    sentences = [f"{capital(outcome)}: {listing(batches)}." for outcome, batches in names.items()]
    return Text(" ".join([*sentences, *_discarded_parts(replaced)]))


def _sizes(replaced: Replacement) -> str:
    days = [day for day in replaced.days if day != replaced.batch]
    on_days = f" on {listing(days, 3)}" if days else ""
    return f"{on_days} ({plural(replaced.before, 'row')} before, {replaced.after:,} now)"


def _discarded_parts(replaced: Sequence[Replacement]) -> list[str]:
    parts = [
        f'"{part}" of {one.batch} ({plural(rows, "row")})'
        for one in replaced
        for part, rows in (one.discarded_parts or {}).items()
    ]
    if not parts:
        return []
    return [
        f"Data without a part stands for everyone, so it also took the place of the "
        f"{'part' if len(parts) == 1 else 'parts'} {listing(parts)}.",
        "If it lacks those people, replace it with data that has everyone.",
    ]


def _every_limit(status: Status, limits: Sequence[Followed], words: Vocabulary) -> Section:
    """A table for a page, and a line for each limit in the terminal."""
    header = ["Limit", "Standing", "Allowed", "Clearest gap", "Recent batches", "Recent figure"]
    if status.quarter:
        header.append("Last quarter")
    header.append("Latest batch")
    rows = []
    for limit in limits:
        recent = limit.recent
        row = [limit.title, _standing(limit), allowed(limit.latest), _whose(limit.telling, words)]
        row += [period_of(recent.first, recent.last), _cell(recent, words)] if recent else ["", ""]
        if limit.quarter:
            row.append(_cell(limit.quarter, words))
        rows.append([*row, _cell(limit.latest, words)])
    caption = (
        "A figure is the worst over all groups unless that is withheld, so its interval can be wider than that of one "
        "pair. Gaps between percentages are in points. One batch can be off by chance."
    )
    if quarter := status.quarter:
        span = period_of(quarter.batches[0], quarter.batches[-1])
        raised = sum(alert.batch in quarter.batches for alert in _every_alert(status))
        size = plural(quarter.n, "decision") if status.settings.id else words.count(quarter.n)
        caption += f" The last quarter is {span}: {size}, and {plural(raised, 'new alert')}."
    lines = Items([_in_full(limit, status) for limit in limits])
    page: list[Block] = [
        Table(header, rows, caption, labels=5),
        Section("Each limit in sentences", [lines], folded=True),
    ]
    return Section("Every limit", [Only("page", page), Only("terminal", [lines])])


def _standing(limit: Followed) -> str:
    if limit.standing is Standing.UNSETTLED and limit.recent:
        return f"{limit.standing.value}. {why_unsettled(limit.recent)}"
    return limit.standing.value


def _cell(reading: LimitReading, words: Vocabulary) -> str:
    cell = whose_figure(reading, words)
    return f"{cell} in {reading.batch}" if reading.batch else cell


def _whose(reading: LimitReading, words: Vocabulary) -> str:
    if pair := quoted_pair(reading):
        return f"{words.group(pair.group)} against {words.group(pair.against)}"
    return words.group(reading.lowest) if reading.lowest else ""


def _size(recent: RecentReading) -> str:
    """What a recent figure rests on. A recommender's user counts once in each batch."""
    if recent.side == "users":
        return f"{plural(recent.n, 'user')}, each counted once a batch,"
    if recent.side == "creators":
        return plural(recent.n, "impression")
    return plural(recent.n, "labelled row" if recent.labelled else "row")


def _is_wider(one: Estimate, other: Estimate) -> bool:
    if one.low is None or one.high is None or other.low is None or other.high is None:
        return False
    return one.high - one.low > other.high - other.low


def _in_full(limit: Followed, status: Status) -> str:
    line = f"{limit.title}: {limit.standing.value.lower()}."
    if recent := limit.recent:
        line += f" {recent.text}"
        if recent.n:
            size = _size(recent)
            batches = plural(recent.batches, "batch", "batches")
            line += f" From {size} in {batches}, {period_of(recent.first, recent.last)}."
        if recent.side == "users" and recent.batches > 1:
            line += " Frequent users so weigh more than at the gate, which counts each once and gets another figure."
        if recent.batches >= FEWEST_BATCHES and _is_wider(recent.estimate, limit.latest.estimate):
            line += " Its interval allows for how much the batches differ from each other, which one batch's does not."
    if limit.quarter and limit.quarter.estimate.value is not None:
        line += f" Over the last quarter: {figure(limit.quarter)}."
    if limit.latest.batch:
        return f"{line} {limit.latest.text}"
    return f"{line} In {status.latest.name} alone: {figure(limit.latest).removesuffix('.')}."


def _acknowledged(alert: Alert) -> str:
    line = f"Alert {alert.id}, {still(alert)}. {alert.text}"
    if alert.acknowledged is None:
        return line
    ending = f": {alert.acknowledged.note}" if alert.acknowledged.note else "."
    return f"{line} Acknowledged on {alert.acknowledged.date}{ending}"


def _kind(alert: Alert) -> str:
    return alert.kind.replace("_", " ")


def _alert(alert: Alert, words: Vocabulary) -> Section:
    blocks: list[Block] = [Text(alert.text)]
    if alert.figure:
        blocks.append(Text(alert.figure))
    caveat = Text("The alert chose these periods, which makes the change look somewhat larger than it is.", "quiet")
    for change in alert.explanation.changes if alert.explanation else ():
        blocks.append(Text(summary(change, words)))
        blocks.append(Section("The change in detail", [*detail_blocks(change, words), caveat], folded=True))
    blocks += advice_blocks([f"Next step: {alert.advice}"])
    return Section(f"Alert {alert.id}: {_kind(alert)}, at {alert.batch}", blocks)


def _every_alert(status: Status) -> list[Alert]:
    return status.alerts + (status.past_alerts or [])


def _history(status: Status, words: Vocabulary) -> list[Block]:
    blocks: list[Block] = []
    alerts = sorted(_every_alert(status), key=lambda alert: alert.id, reverse=True)
    if alerts and status.past_alerts is not None:
        rows = [[str(alert.id), _kind(alert), alert.batch, _state(alert), alert.text] for alert in alerts]
        table = Table(["Alert", "Kind", "Batch", "State", "What"], rows, labels=5)
        blocks.append(Only("page", [Section("Every alert", [table])]))
    if status.versions and any(version.version for version in status.versions):
        rows = [[version.version or "(not given)", version.from_] for version in status.versions]
        blocks.append(Section("Versions", [Table(["Version", "From batch"], rows, labels=2)]))
    if status.labelled:
        rows = [
            [cohort.age, words.group(cohort.group), f"{cohort.n:,}", percent(cohort.labelled_share)]
            for cohort in status.labelled
        ]
        size = "Decisions" if status.settings.id else capital(words.people)
        table = Table(["Age of the decisions", "Group", size, "Outcome known"], rows, labels=2)
        blocks.append(Section("Outcomes received", [table]))
    return [Section("History", blocks)] if blocks else []


def _state(alert: Alert) -> str:
    events = []
    if alert.acknowledged:
        events.append(f"acknowledged on {alert.acknowledged.date} {alert.acknowledged.note}".strip())
    if alert.closed_by_policy:
        events.append(f"closed at {alert.recovered}, because the policy changed")
    elif alert.recovered:
        events.append(f"recovered at {alert.recovered}")
    return "; ".join(events) or "open"


def _how_to_read(series: Sequence[SeriesPoint]) -> Text:
    text = "The worst limit comes first. The band is each point's own interval, and the shaded side breaks the limit."
    per_point = len(series[-1].batches)
    return Text(text if per_point == 1 else f"{text} Each point pools {per_point} batches.", "quiet")


def _chart(status: Status, series: Sequence[SeriesPoint], limit: Followed, words: Vocabulary) -> Curves:
    """One limit over time, by each estimator if there are two."""
    point_of = {name: x for x, point in enumerate(series) for name in point.batches}
    marks = [
        Mark(point_of[version.from_], f"version {version.version}", "v", version.from_)
        for version in (status.versions or ())[1:]
    ]
    marks += [
        Mark(point_of[alert.batch], f"{alert.kind} alert", str(alert.id), alert.batch)
        for alert in _every_alert(status)
        if is_about(alert, limit.latest) and alert.batch in point_of
    ]
    steps = range(len(series))
    lines = [Series("", steps, [point.estimates[limit.place] for point in series])]
    caption = f"{limit.standing.value}. The limit is {allowed(limit.latest)}."
    if series[-1].weighted:
        lines = [
            Series("By weighting", steps, [point.weighted[limit.place] for point in series]),
            Series("By regression", steps, [point.regression[limit.place] for point in series]),
        ]
    elif status.settings.probabilities:
        caption += " The line is the worse of two estimators, and its band spans both."
    if any(estimate.value is None for line in lines for estimate in line.estimates):
        caption += " The line breaks where a figure is withheld or cannot be measured."
    panel = CurvePanel(limit.title, lines, unit_of(limit.latest), [bound_line(limit.latest)], marks)
    names = [point.batches[-1] for point in series]
    return Curves([panel], caption, "Batch", _axis_title(limit.latest, words), x_names=names)


def _axis_title(reading: LimitReading, words: Vocabulary) -> str:
    is_ratio = reading.bound.kind == "min_ratio"
    if reading.bound.kind == "min_value":
        return "The lowest group's value"
    if reading.reference is not None:
        return f"{'Worst ratio' if is_ratio else 'Widest gap'} against {words.group(reading.reference)}"
    if reading.in_points is None:  # An earlier release saved it, and did not say whether there was a reference.
        return "Worst ratio" if is_ratio else "Widest gap"
    return "Lowest group over highest" if is_ratio else "Highest group less lowest"
