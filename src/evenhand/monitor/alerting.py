"""A store's alerts, kept in step with the conditions that the alarms find."""

import datetime
import json
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import msgspec

from evenhand.assess.change.explain import ComparedPair
from evenhand.assess.change.explanation import Explanation
from evenhand.data.dates import iso_period
from evenhand.errors import InputError
from evenhand.govern.approvals import records_in_force
from evenhand.govern.measures.base import has_binary_decisions
from evenhand.govern.policy import Policy
from evenhand.govern.withholding.recording import sizes_of
from evenhand.govern.withholding.sizes import GroupSize
from evenhand.metrics.catalogue import METRICS, Rate
from evenhand.metrics.inferred import NEITHER_NEED_BE_RIGHT
from evenhand.monitor import history, wording
from evenhand.monitor.alerts import Alert, AlertEvent
from evenhand.monitor.conditions import Condition, LimitCondition, PlainCondition, review_condition
from evenhand.monitor.freshness import last_arrival
from evenhand.monitor.onset import dating, onset_of
from evenhand.monitor.renaming import follow_renames
from evenhand.monitor.rereading import read_batches
from evenhand.monitor.state import is_of_another_policy
from evenhand.monitor.store import Batch, Store
from evenhand.parts import changed

_WINDOW = 60
"""The most batches, on each side of a change, that explain an alert."""
_LONGEST_SEARCH = 366
"""The most batches before an alert in which the start of its change is looked for."""
_ANNOUNCED = "announced"
"""The store's setting that lists the alerts whose opening was queued, and whose recovery was not."""


class _Split(NamedTuple):
    """The batches on each side of a change, and why the gap moved between them."""

    before: list[Batch]
    after: list[Batch]
    explanation: Explanation | None
    remark: str

    @property
    def is_level(self) -> bool:
        """Whether nothing surely changed. An alarm dates a start even then, and advice on a change would mislead."""
        return not self.before or (self.explanation is not None and not _moved(self.explanation))


@dataclass(frozen=True)
class AlertBook:
    """The alerts of an open store, under one day's policy."""

    policy: Policy
    store: Store
    today: datetime.date
    has_webhook: bool

    def update(self, conditions: Iterable[Condition], latest: str, *, sparing: Collection[str] = ()) -> None:
        """Mark as recovered the alerts whose condition has gone, and open one for each new condition.

        `sparing` has the kinds and the keys that the conditions say nothing of, so those alerts stay as they are.
        """
        now = self.close_ended(conditions, latest, sparing=sparing)
        lasting = self.store.lasting_alert_ids()
        for key, condition in now.items():
            if key not in lasting and condition.opens and self._is_ripe(condition):
                if isinstance(condition, LimitCondition):
                    alert = self._limit_alert(condition)
                else:
                    alert = self._plain_alert(condition, latest)
                self.store.add_alert(key, alert)
        if self.has_webhook:
            self._announce()

    def close_ended(
        self, conditions: Iterable[Condition], latest: str, *, sparing: Collection[str] = ()
    ) -> dict[str, Condition]:
        """The first half of `update`. Returns all that is amiss, by key."""
        now = {condition.key: condition for condition in [*conditions, *self._reviews_due()]}
        is_edited = self.policy_is_edited()
        if is_edited:
            follow_renames(self.store, self.policy, now)
        for key, alert_id in self.store.lasting_alert_ids().items():
            if key in now and not self._names_another_pair(alert_id, now[key]):
                continue
            alert = self.store.alert(alert_id)
            is_spared = key in sparing or alert.kind in sparing
            if key not in now and (is_spared or self._outlasts_its_evidence(alert, now.values())):
                continue
            if is_edited and not (alert.kind == "review_due" and self._is_reviewed()):
                self.store.rewrite_alert(key, changed(alert, closed_by_policy=True))
            self.store.recover_alert(alert_id, latest)
        return now

    def policy_is_edited(self) -> bool:
        """Whether the alerts were last brought up to date under another policy."""
        return is_of_another_policy(self.store.state(), self.policy.sha256)

    def _outlasts_its_evidence(self, alert: Alert, conditions: Iterable[Condition]) -> bool:
        """Whether a breach from an earlier release stays open, although today's alarms would not have raised it yet.

        Such an alert has no figure. It has not recovered while the latest batch is outside its limit.
        """
        if alert.kind != "breach" or alert.figure is not None:
            return False
        for condition in conditions:
            if not isinstance(condition, LimitCondition) or condition.kind != "breach":
                continue
            if (condition.check.limit.key, condition.check.by) == (alert.limit, alert.by):
                return False
        count = self.store.batch_count()
        for reading in history.readings(self.policy, self._batches(count - 1, count)):
            if (reading.name, reading.by, reading.bound) == (alert.limit, alert.by, alert.bound):
                return reading.looks_outside
        return False

    def _is_ripe(self, condition: Condition) -> bool:
        """Whether a condition does not rest on a batch that is still filling."""
        if isinstance(condition, LimitCondition) or condition.unless_filling is None:
            return True
        period = iso_period(condition.unless_filling)
        if period is not None and period[1] <= self.today < period[2]:
            return False
        return not self._awaits_parts(condition.unless_filling)

    def _awaits_parts(self, name: str) -> bool:
        """Whether the last batch got a part today, and may get more: the batch before it had more, or came whole."""
        arrival = last_arrival(self.store)
        count = self.store.batch_count()
        if arrival is None or (arrival.batch, arrival.day) != (name, self.today.isoformat()) or count < 2:
            return False
        usual, parts = (len({piece.part for piece in one.pieces} - {None}) for one in self.store.batches(count - 2))
        return parts > 0 and not 0 < usual <= parts

    def _names_another_pair(self, alert_id: int, condition: Condition) -> bool:
        """Whether an alert was raised against some other group than the one that is now the policy's reference."""
        if not isinstance(condition, LimitCondition) or condition.check.reference is None:
            return False
        return not condition.check.is_reference(self.store.alert(alert_id).reference)

    def lasting(self) -> list[Alert]:
        """The alerts that have not recovered."""
        return [self._judged(alert) for alert in self.store.lasting_alerts()]

    def closed(self) -> list[Alert]:
        """The alerts that are acknowledged or have recovered."""
        return [self._judged(alert) for alert in self.store.closed_alerts()]

    def waived(self) -> set[str]:
        """The limits that are waived today."""
        return {waiver.limit for waiver in self.policy.waiver if self.today <= waiver.expires}

    def _judged(self, alert: Alert) -> Alert:
        """A stored alert, with whether it counts today."""
        binding = [(limit.key, limit.bound) for limit in self.policy.limit if limit.binding]
        return changed(alert, counts=(alert.limit, alert.bound) in binding and alert.limit not in self.waived())

    def _announce(self) -> None:
        """Queue what the webhook has not been told, including what happened in runs that were given none."""
        told = self._told_of()
        lasting = set(self.store.lasting_alert_ids().values())
        for alert_id in sorted(told - lasting):
            self._queue("closed" if self.store.alert(alert_id).closed_by_policy else "recovered", alert_id)
        for alert_id in sorted(lasting - told):
            self._queue("opened", alert_id)
        self.store.set_setting(_ANNOUNCED, json.dumps(sorted(lasting)))

    def _told_of(self) -> set[int]:
        """The alerts that the webhook takes to be open. Without a record, those whose opening is in the queue."""
        try:
            told = msgspec.json.decode(self.store.setting(_ANNOUNCED) or "null", type=set[int])
        except msgspec.DecodeError:
            events = [event for event in self.store.waiting_events().values() if isinstance(event, AlertEvent)]
            return {event.alert.id for event in events} & set(self.store.lasting_alert_ids().values())
        return {alert_id for alert_id in told if 0 < alert_id < self.store.next_alert_id()}

    def _queue(self, event: Literal["opened", "recovered", "closed"], alert_id: int) -> None:
        alert = self._judged(self.store.alert(alert_id))
        self.store.add_event(AlertEvent(event=event, model=self.policy.model.name, alert=alert))

    def _reviews_due(self) -> list[PlainCondition]:
        roles = [role for role in dict.fromkeys(self.policy.review.roles) if self._owes_review(role)]
        return [review_condition(roles)] if roles else []

    def _is_reviewed(self) -> bool:
        """Whether every role has a record, which an edit of the policy cannot give it."""
        return all(records_in_force(self.policy, role, self.today) for role in self.policy.review.roles)

    def _owes_review(self, role: str) -> bool:
        records = records_in_force(self.policy, role, self.today)
        if not records:
            return self.policy.review.required
        return records[-1].next_review < self.today

    def _batches(self, start: int, stop: int) -> list[Batch]:
        return list(read_batches(self.store, self.policy, start, stop))

    def _plain_alert(self, condition: PlainCondition, latest: str) -> Alert:
        batch = latest
        if condition.at is not None:
            batch = self._batches(condition.at, condition.at + 1)[0].name
        return Alert(
            id=self.store.next_alert_id(),
            kind=condition.kind,
            by=condition.by,
            values=condition.values,
            batch=batch,
            text=condition.text,
            acknowledged=None,
            recovered=None,
            counts=False,
        )

    def _limit_alert(self, condition: LimitCondition) -> Alert:
        """The alert for a breach or a drift: what moved, since when, and if possible why."""
        check = condition.check
        metric = self._metric_name(condition)
        split = self._split(condition, condition.since)
        is_level = condition.kind == "breach" and split.is_level
        if is_level:
            since = self._batches(condition.since, condition.since + 1)[0].name
            when = f", probably since {since}."
        else:
            first = max(max(condition.since, condition.at - _LONGEST_SEARCH) - _WINDOW, 0)
            searched = self._batches(first, condition.at + 1)
            onset = onset_of(self.policy, condition, searched, max(condition.since - first, 0))
            since, when = searched[onset.likeliest].name, dating(onset, searched)
            if first + onset.likeliest != condition.since:
                split = self._split(condition, first + onset.likeliest)
        before, after, explanation, remark = split

        figure = next_step = None
        periods = [before, after]
        if explanation and _moved(explanation):
            explanation = _led_by(explanation, wording.first_step(self.policy, condition, after))
            next_step = " ".join(explanation.changes[0].next_steps)
        if condition.kind == "drift":
            text = wording.drift_sentence(self.policy, condition, metric, before, after)
            if wording.is_past_limit(self.policy, condition, after):
                figure = wording.figure_past_limit(self.policy, condition, after)
                next_step = next_step or wording.first_step(self.policy, condition, after)
        else:
            text = wording.breach_sentence(condition, metric)
            pooled = after
            if is_level:
                pooled = [*before, *after]
                periods = [pooled]
                next_step = wording.ADVICE_ON_A_LEVEL
                if before:
                    when = ". It shows no sure change from the earlier batches."
                    explanation = None
            figure = wording.pooled_figure(self.policy, condition, pooled)
        return Alert(
            id=self.store.next_alert_id(),
            kind=condition.kind,
            limit=check.limit.key,
            bound=(check.limit.bound.kind, check.limit.bound.value),
            by=check.by,
            metric=check.metric,
            group=condition.group,
            reference=condition.reference,
            sizes=_sizes(condition, periods),
            batch=after[-1].name,
            since=since,
            text=text + when + remark,
            figure=figure,
            next_step=next_step,
            explanation=explanation,
            acknowledged=None,
            recovered=None,
            counts=False,
        )

    def _split(self, condition: LimitCondition, start: int) -> _Split:
        """The batches before a place in the history, and those from it up to the alert."""
        check = condition.check
        end = condition.at + 1
        before = self._batches(max(start - _WINDOW, 0), start)
        after = self._batches(max(start, end - _WINDOW), end)
        if check.estimators:
            return _Split(before, after, None, f" Both estimators show it. {NEITHER_NEED_BE_RIGHT}")
        if not _is_explicable(check.metric, before, after):
            return _Split(before, after, None, "")
        metric = self._metric_name(condition)
        pair = ComparedPair(by=check.by, group=condition.group, reference=condition.reference, metric=metric)
        try:
            return _Split(before, after, history.explained(self.policy, before, after, pair), "")
        except InputError as error:  # The alert matters more than its explanation.
            return _Split(before, after, None, f" It cannot be explained: {error}")

    def _metric_name(self, condition: LimitCondition) -> str:
        """The rate of the good decision is called favourable, unless the limit names that rate itself."""
        check = condition.check
        good_rate = "selection_rate" if self.policy.data.favorable == "positive" else "non_selection_rate"
        if check.metric == good_rate and check.limit.criterion != good_rate:
            return "favorable_rate"
        return check.metric


def _sizes(condition: LimitCondition, periods: Iterable[Sequence[Batch]]) -> tuple[GroupSize, ...]:
    """Those of an alert's two groups, in each period that it gives a figure of."""
    groups = [(condition.group, None), (condition.reference, None)]
    tallies = [history.pooled_for(condition.check.limit, batches) for batches in periods if batches]
    return tuple(size for tally in tallies for size in sizes_of(tally, groups))


def _led_by(explanation: Explanation, step: str | None) -> Explanation:
    """An explanation whose next steps begin with what is urgent."""
    if step is None:
        return explanation
    changes = tuple(changed(change, next_steps=(step, *change.next_steps)) for change in explanation.changes)
    return changed(explanation, changes=changes)


def _moved(explanation: Explanation) -> bool:
    return any(change.beyond_noise for change in explanation.changes)


def _is_explicable(metric: str, before: Sequence[Batch], after: Sequence[Batch]) -> bool:
    """Only a plain rate of decisions can be explained, and only against earlier batches."""
    is_rate = isinstance(METRICS.get(metric), Rate)
    return bool(before) and is_rate and has_binary_decisions(after[-1].tally.columns)
