"""The layout of the overview of a store's models."""

from collections import Counter

from evenhand.errors import plural, quoted
from evenhand.monitor.overview import Overview
from evenhand.monitor.status import Freshness
from evenhand.monitor.summaries import ModelSummary
from evenhand.report.blocks import Block, Document, Items, Section, Table, Text

_HEADER = ("Model", "Verdict", "Open alerts", "Freshness", "Latest batch")
_MOST_REASONS = 2
_KEY = (
    "Breach: a binding limit is in breach. Warning: another alert lasts, a recent figure is outside its limit, or the "
    "feed has stopped. Inconclusive: some limit is not shown to be met, or the data is old. Pass: every recent figure "
    "is inside its limit. Freshness is judged today, and the rest at each model's last run. "
    "`evenhand monitor status` with a model's policy gives its figures."
)


def layout(result: Overview) -> Document:
    """One row for each model, worst first, and then why each needs attention."""
    rows = [_row(model) for model in result.models]
    blocks: list[Block] = [_headline(result), Table(_HEADER, rows, labels=len(_HEADER))]
    reasons = [f"{model.model}: {reason}" for model in result.models for reason in _reasons(model)]
    if reasons:
        blocks.append(Section("What needs attention", [Items(reasons)]))
    if result.settings.skip:
        blocks.append(Text(f"Left out: {quoted(result.settings.skip)}."))
    blocks.append(Text(_KEY, "quiet"))
    subtitle = f"{plural(len(result.models), 'model')} on {result.settings.today}."
    return Document("Monitoring overview", subtitle, blocks)


def _headline(result: Overview) -> Text:
    counts = Counter(model.verdict or "unknown" for model in result.models)
    text = " ".join(f"{verdict.capitalize()}: {count:,}." for verdict, count in counts.items())
    if "breach" in counts:
        return Text(text, "fail")
    return Text(text, "pass" if set(counts) == {"pass"} and result.exit_status == 0 else "inconclusive")


def _row(model: ModelSummary) -> list[str]:
    if model.verdict is None or model.freshness is None or model.latest is None:
        return [model.model, "unknown", "", "", ""]
    alerts = str(len(model.alerts))
    if model.acknowledged:
        alerts += f" (+{len(model.acknowledged)} acknowledged)"
    return [model.model, model.verdict, alerts, _age(model.freshness), model.latest.name]


def _age(freshness: Freshness) -> str:
    if freshness.current_until is None:
        return "not known"
    days = plural(freshness.age_days, "day")
    if freshness.stopped:
        return f"stopped, {days}"
    return f"old, {days}" if freshness.old else f"current, {days}"


def _reasons(model: ModelSummary) -> list[str]:
    if model.freshness is None:
        return ["No summary is saved. Run `evenhand monitor status` with its policy."]
    alerts = sorted(model.alerts, key=lambda alert: alert.kind != "breach")
    reasons = [f"Alert {alert.id}. {alert.text}" for alert in alerts] + list(model.warnings)
    if len(reasons) > _MOST_REASONS + 1:
        reasons[_MOST_REASONS:] = [f"And {len(reasons) - _MOST_REASONS:,} more."]
    has_alert = "feed_stopped" in [*model.acknowledged, *(alert.kind for alert in alerts)]
    if model.freshness.stopped and not has_alert:
        reasons.append(f"A batch was due by {model.freshness.due}. The monitor last ran on {model.checked}.")
    if model.undelivered:
        reasons.append(f"{plural(model.undelivered, 'event waits', 'events wait')} for the webhook.")
    return reasons
