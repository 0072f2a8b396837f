"""The layout of the overview of a store's models."""

from collections.abc import Sequence

from evenhand.errors import listing, plural, quoted
from evenhand.monitor.alerts import URGENT, gravity
from evenhand.monitor.overview import Overview
from evenhand.monitor.status import Freshness
from evenhand.monitor.summaries import ModelSummary
from evenhand.report.blocks import Banner, Block, Document, Items, Only, Section, Table, Text
from evenhand.report.monitor import MONITOR_TERMS
from evenhand.report.monitor_limits import LIMIT_TERMS

_HEADER = ("Model", "Verdict", "Open alerts", "Freshness", "Latest batch")
_MOST_FIRST = 5
_STATES = {
    "breach": "in breach of a binding limit",
    "warning": "under a warning",
    None: "not yet summarised",
    "inconclusive": "not shown to meet every limit today",
    "pass": "inside every limit that is followed",
}
_DISPUTED = (
    "It may be breaking a limit, and has not passed. People's groups are not recorded but estimated, and of two ways "
    "to work out the gap from such estimates, one puts it surely outside the limit. The data cannot say which is right."
)
_KEY = (
    "Breach: a binding limit is in breach. Warning: another alert lasts, a recent figure is outside its limit, or the "
    "feed has stopped. Inconclusive: some limit is not shown to be met, or the data is old. Pass: every recent figure "
    "is inside its limit. Freshness is judged today, and the rest at each model's last run."
)


def layout(result: Overview) -> Document:
    """Which models are in trouble and why, and then a row for each, worst first."""
    reasons = {model.model: found for model in result.models if (found := _reasons(model))}
    opening: list[Block] = [_banner(result)]
    if reasons:
        worst = [_first_reason(model, found) for model, found in list(reasons.items())[:_MOST_FIRST]]
        if len(reasons) > _MOST_FIRST:
            worst.append(f"And {plural(len(reasons) - _MOST_FIRST, 'more model')}, below.")
        opening.append(Section("What needs attention", [Items(worst)]))

    table = Table(_HEADER, [_row(model) for model in result.models], _KEY, labels=len(_HEADER))
    blocks: list[Block] = [Section("Every model", [table])]
    if len(reasons) > _MOST_FIRST or any(len(found) > 1 for found in reasons.values()):
        rows = [[model, reason] for model, found in reasons.items() for reason in found]
        page = Only("page", [Table(["Model", "What"], rows, labels=2)])
        lines = Only("terminal", [Items([f"{model}: {reason}" for model, reason in rows])])
        blocks.append(Section("Every alert and warning", [page, lines]))
    blocks.append(Only("page", [Text("Each model's own dashboard gives its figures and the next steps.", "quiet")]))
    blocks.append(Only("terminal", [Text("`evenhand monitor status` with a model's policy gives its figures.")]))
    subtitle = f"{plural(len(result.models), 'model')} on {result.settings.today}."
    return Document("Monitoring overview", subtitle, blocks, opening=opening, terms=(*MONITOR_TERMS, *LIMIT_TERMS))


def _banner(result: Overview) -> Banner:
    sentences = []
    for verdict, state in _STATES.items():
        if names := [model.model for model in result.models if model.verdict == verdict]:
            share = f"{len(names):,} of {plural(len(result.models), 'model')}"
            sentences.append(f"{share} {'is' if len(names) == 1 else 'are'} {state}: {listing(names, _MOST_FIRST)}.")
    if result.settings.skip:
        sentences.append(f"Left out: {quoted(result.settings.skip)}.")
    verdicts = {model.verdict for model in result.models}
    tone = "pass" if verdicts == {"pass"} and result.exit_status == 0 else "inconclusive"
    return Banner("fail" if "breach" in verdicts else tone, sentences[0], sentences[1:])


def _first_reason(model: str, reasons: Sequence[str]) -> str:
    more = f" And {len(reasons) - 1:,} more." if len(reasons) > 1 else ""
    return f"{model}: {reasons[0]}{more}"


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


def _with_columns(reason: str, probabilities: Sequence[str]) -> str:
    """A reason, with the meaning of the columns that it has in place of groups."""
    named = [column for column in probabilities if f"for {column}" in reason]
    if not named:
        return reason
    return f"{reason} Groups are named by the columns that give each person's chance of being in them: {quoted(named)}."


def _reasons(model: ModelSummary) -> list[str]:
    """Why a model needs attention, the gravest first."""
    if model.freshness is None:
        return ["No summary is saved. The monitor must run once with its policy."]
    alerts = sorted(model.alerts, key=lambda alert: gravity(alert.kind))
    reasons = [f"Alert {alert.id}. {alert.text}" for alert in alerts if alert.kind in URGENT]
    if model.is_disputed:
        reasons.append(_DISPUTED)
    reasons += model.warnings
    reasons += [f"Alert {alert.id}. {alert.text}" for alert in alerts if alert.kind not in URGENT]
    if model.probabilities:
        reasons = [_with_columns(reason, model.probabilities) for reason in reasons]
    if "breach" in model.acknowledged:
        reasons.append("A breach is acknowledged, and has not recovered.")
    has_alert = "feed_stopped" in [*model.acknowledged, *(alert.kind for alert in alerts)]
    if model.freshness.stopped and not has_alert:
        reasons.append(f"A batch was due by {model.freshness.due}. The monitor last ran on {model.checked}.")
    if model.undelivered:
        reasons.append(f"{plural(model.undelivered, 'event waits', 'events wait')} for the webhook.")
    if not reasons and model.verdict == "warning":
        reasons.append("An acknowledged alert lasts, or a waived limit is not met.")
    return reasons
