"""The first screen of the monitor's status: what is broken, for whom, and what to do."""

from collections.abc import Sequence

from evenhand.errors import listing, plural
from evenhand.monitor.alerts import URGENT, Alert, gravity
from evenhand.monitor.status import Freshness, Status
from evenhand.report.blocks import Banner, Block, Section, Text
from evenhand.report.monitor_limits import (
    Followed,
    Standing,
    allowed,
    limit_card,
    period_of,
    quoted_pair,
    whose_figure,
    why_unsettled,
)
from evenhand.report.next_steps import advice_blocks
from evenhand.report.vocabulary import Vocabulary

_MOST_CARDS = 3
_MOST_NAMED = 3
_NOT_OUTSIDE = (Standing.DRIFTED, Standing.UNSETTLED, Standing.MET)
_ASK_THE_OWNER = "Run the gate on the rows of those batches, and tell the model's owner."
_STEPS = {
    Standing.OUTSIDE: _ASK_THE_OWNER,
    Standing.DISPUTED: (
        "Do not take this for a pass. More batches need not make the estimators agree, so check on some people whose "
        "group is known, and tell the model's owner."
    ),
    Standing.OUTSIDE_IN_QUARTER: "Find out what happened in the quarter, and tell the model's owner.",
    Standing.TOO_FEW_BATCHES: _ASK_THE_OWNER,
}
_TROUBLES = {
    Standing.BREACH: "In breach: {}.",
    Standing.OUTSIDE: "Warning, outside the limit: {}.",
    Standing.DISPUTED: "Warning, outside the limit by one of two estimators, which disagree: {}.",
    Standing.OUTSIDE_IN_QUARTER: "Warning, outside the limit over the last quarter: {}.",
    Standing.TOO_FEW_BATCHES: "Warning, outside the limit so far, on too few batches for a verdict: {}.",
    Standing.DRIFTED: "Warning, a gap has drifted: {}.",
}


def opening(status: Status, limits: Sequence[Followed], words: Vocabulary) -> list[Block]:
    """The banner, a card for each of the worst limits, and the next steps. `limits` come worst first."""
    troubled = [limit for limit in limits if limit.standing.is_trouble]
    shown = _distinct(troubled)[:_MOST_CARDS] or limits[:1]
    blocks: list[Block] = [_banner(status, limits, words), *(limit_card(limit, status, words) for limit in shown)]
    if len(limits) > len(shown):
        which = "" if troubled else " No other stands worse than this one."
        blocks.append(Text(f'All {len(limits):,} limits are under "Every limit".{which}', "quiet"))
    steps = _steps(status, troubled)
    if steps:
        blocks.append(Section("What to do", advice_blocks(steps)))
    return blocks


def _distinct(limits: Sequence[Followed]) -> list[Followed]:
    """The limits, without one that shows an earlier one's gap again, or that gap in a slice of the same people."""
    kept: list[Followed] = []
    for limit in limits:
        if not any(_repeats(limit, earlier) for earlier in kept):
            kept.append(limit)
    return kept


def _repeats(limit: Followed, earlier: Followed) -> bool:
    pair, other = quoted_pair(limit.telling), quoted_pair(earlier.telling)
    if pair is None or other is None or pair.metric != other.metric:
        return False
    return pair.group.items() >= other.group.items() or pair.group.items() <= other.group.items()


def _banner(status: Status, limits: Sequence[Followed], words: Vocabulary) -> Banner:
    """The worst news, and then all else that is amiss. It is green only where the recent figures bear that out."""
    of_data = [alert for alert in _gravest_first(status) if alert.limit is None]
    news = [_trouble(Standing.BREACH, limits)]
    news += [f"Warning: {alert.text}" for alert in of_data if alert.kind in URGENT]
    news += [_trouble(standing, limits) for standing in _TROUBLES if standing is not Standing.BREACH]
    news += [f"Warning: {alert.text}" for alert in of_data if alert.kind not in URGENT]
    news = [sentence for sentence in news if sentence]
    conditions = _conditions(status, limits, words)
    if news:
        is_broken = any(limit.standing in (Standing.BREACH, Standing.OUTSIDE) for limit in limits)
        return Banner("fail" if is_broken else "inconclusive", news[0], [*news[1:], *conditions])
    if status.alerts or status.verdict in ("breach", "warning"):
        return Banner("inconclusive", "Warning: an alert has not recovered.", conditions)
    if any(limit.standing is not Standing.MET for limit in limits):
        return Banner("inconclusive", "No alert is open, but not every limit is shown to be met.", conditions)
    if status.verdict != "pass":
        return Banner("inconclusive", "No alert is open, but the batches or their labels are old.", conditions)
    if not limits:
        return Banner("inconclusive", "No limit of this policy can be followed batch by batch.", conditions)
    return Banner("pass", "No alert is open, and the recent batches meet every limit that is followed.", conditions)


def _gravest_first(status: Status) -> list[Alert]:
    return sorted(status.alerts, key=lambda alert: gravity(alert.kind))


def _trouble(standing: Standing, limits: Sequence[Followed]) -> str:
    found = [limit for limit in limits if limit.standing is standing]
    if not found:
        return ""
    return _TROUBLES[standing].format(_named(found))


def _named(limits: Sequence[Followed]) -> str:
    names = [limit.title.removesuffix(f", {allowed(limit.latest)}") for limit in limits[:_MOST_NAMED]]
    named = [f"{name} ({allowed(limit.latest)})" for name, limit in zip(names, limits, strict=False)]
    rest = len(limits) - len(named)
    return "; ".join(named) + (f"; and {rest:,} more" if rest else "")


def _conditions(status: Status, limits: Sequence[Followed], words: Vocabulary) -> list[str]:
    conditions = []
    if status.alerts:
        conditions.append(f"{plural(len(status.alerts), 'alert is', 'alerts are')} open.")
    for state in dict.fromkeys(map(still, status.acknowledged_alerts)):
        count = sum(still(alert) == state for alert in status.acknowledged_alerts)
        conditions.append(f"{plural(count, 'alert is', 'alerts are')} {state}.")
    if any(limit.standing in (Standing.OUTSIDE, Standing.OUTSIDE_IN_QUARTER) for limit in limits):
        conditions.append("A figure can be outside its limit with no breach alert, since an alert needs more evidence.")
    conditions += [
        f"Over the last quarter, {limit.title} was outside its limit, though not surely: "
        f"{whose_figure(limit.quarter, words)}."
        for limit in limits
        if limit.quarter and limit.standing in _NOT_OUTSIDE and limit.quarter.looks_outside
    ][:_MOST_NAMED]
    excused = [limit.title for limit in limits if _is_excused(limit)]
    if excused:
        conditions.append(f"Waived or not binding: {listing(excused)}.")
    conditions += _one_outcome(status, words)
    conditions += _left_open(limits)
    if status.freshness and status.freshness.old:
        conditions.append(_age(status.freshness))
    if status.undelivered:
        conditions.append(f"{plural(status.undelivered, 'notice has', 'notices have')} not been delivered.")
    return conditions


def _one_outcome(status: Status, words: Vocabulary) -> list[str]:
    """That the recent batches hold only one outcome, as when the other takes longer to be known."""
    recent = next((one for one in status.recent if one.only_outcome and quoted_pair(one)), None)
    if recent is None:
        return []
    had, lacked = words.outcome, words.no_outcome
    if recent.only_outcome == "negative":
        had, lacked = lacked, had
    return [
        f"In {period_of(recent.first, recent.last)}, all {words.people} whose outcome is known were {had}. So figures "
        f"on those {had} can be of the same {words.people} as figures on all, and nothing can be measured for those "
        f"{lacked}. Check whether some records are missing."
    ]


def _left_open(limits: Sequence[Followed]) -> list[str]:
    """The limits that are neither met nor broken, with the reason."""
    titles: dict[tuple[Standing, str], list[str]] = {}
    for limit in limits:
        if limit.standing is Standing.UNSETTLED:
            why = why_unsettled(limit.recent) if limit.recent else ""
            titles.setdefault((limit.standing, why), []).append(limit.title)
        elif limit.standing is Standing.UNMEASURED:
            titles.setdefault((limit.standing, ""), []).append(limit.title)
    return [
        f"{standing.value}: {listing(names, _MOST_NAMED)}. {why}".strip() for (standing, why), names in titles.items()
    ]


def _is_excused(limit: Followed) -> bool:
    if limit.standing is Standing.BREACH:
        return not any(alert.counts for alert in limit.alerts)
    return limit.recent is not None and limit.recent.is_outside and not limit.recent.warning


def still(alert: Alert) -> str:
    """The state of an alert that is acknowledged and lasts."""
    return "acknowledged, still in breach" if alert.kind == "breach" else "acknowledged, not recovered"


def _age(freshness: Freshness) -> str:
    text = (
        f"The batches end on {freshness.last_day}, {plural(freshness.age_days, 'day')} ago, so these figures may not "
        "hold today."
    )
    if not freshness.stopped:
        text += f" The last was added on {freshness.received}, and an alert opens if none follows by {freshness.due}."
    return text


def _steps(status: Status, troubled: Sequence[Followed]) -> list[str]:
    """Each different piece of advice once, that on the gravest alert first."""
    advised: dict[str, list[str]] = {}
    for alert in _gravest_first(status):
        advised.setdefault(alert.advice, []).append(str(alert.id))
    steps = [f"{'Alert' if len(ids) == 1 else 'Alerts'} {listing(ids)}: {advice}" for advice, ids in advised.items()]
    steps += dict.fromkeys(_STEPS[limit.standing] for limit in troubled if limit.standing in _STEPS)
    if len(steps) > _MOST_CARDS + 1:
        steps[_MOST_CARDS:] = [f'{len(steps) - _MOST_CARDS:,} more steps are under "Open alerts".']
    return steps
