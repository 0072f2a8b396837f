"""A store's alerts, kept in step with the conditions that the alarms find."""

import datetime
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from evenhand.assess.change.explain import ComparedPair
from evenhand.data.dates import iso_period
from evenhand.errors import InputError
from evenhand.govern.approvals import records_in_force
from evenhand.govern.measures.base import has_binary_decisions
from evenhand.govern.policy import Policy
from evenhand.metrics.catalogue import METRICS, Rate, title_of
from evenhand.metrics.inferred import NEITHER_NEED_BE_RIGHT
from evenhand.metrics.table import group_name
from evenhand.monitor import history
from evenhand.monitor.alerts import Alert, AlertEvent
from evenhand.monitor.conditions import Condition, LimitCondition, PlainCondition, review_condition
from evenhand.monitor.rereading import read_batches
from evenhand.monitor.store import Batch, Store
from evenhand.parts import changed

_WINDOW = 60
"""The most batches, on each side of a change, that explain an alert."""


@dataclass(frozen=True)
class AlertBook:
    """The alerts of an open store, under one day's policy."""

    policy: Policy
    store: Store
    today: datetime.date
    has_webhook: bool

    def update(self, conditions: Iterable[Condition], latest: str) -> None:
        """Mark as recovered the alerts whose condition has gone, and open one for each new condition."""
        now = {
            condition.key: condition for condition in [*conditions, *self._reviews_due()] if self._is_ripe(condition)
        }
        lasting = self.store.lasting_alert_ids()
        for key, alert_id in list(lasting.items()):
            if key not in now or self._names_another_pair(alert_id, now[key]):
                del lasting[key]
                self.store.recover_alert(alert_id, latest)
                self._announce("recovered", alert_id)
        for key, condition in now.items():
            if key not in lasting:
                if isinstance(condition, LimitCondition):
                    alert = self._limit_alert(condition)
                else:
                    alert = self._plain_alert(condition, latest)
                self.store.add_alert(key, alert)
                self._announce("opened", alert.id)

    def _is_ripe(self, condition: Condition) -> bool:
        """Whether a condition does not rest on a period that is still filling."""
        if isinstance(condition, LimitCondition) or condition.unless_filling is None:
            return True
        period = iso_period(condition.unless_filling)
        return period is None or not period[1] <= self.today < period[2]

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

    def _announce(self, event: Literal["opened", "recovered"], alert_id: int) -> None:
        if self.has_webhook:
            alert = self._judged(self.store.alert(alert_id))
            self.store.add_event(AlertEvent(event=event, model=self.policy.model.name, alert=alert))

    def _reviews_due(self) -> list[PlainCondition]:
        roles = [role for role in dict.fromkeys(self.policy.review.roles) if self._owes_review(role)]
        return [review_condition(roles)] if roles else []

    def _owes_review(self, role: str) -> bool:
        records = records_in_force(self.policy, role, self.today)
        if not records:
            return self.policy.review.required
        return records[-1].next_review < self.today

    def _batches(self, start: int, stop: int) -> list[Batch]:
        return list(read_batches(self.store, self.policy.columns, start, stop))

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
        end = condition.at + 1
        before = self._batches(max(condition.since - _WINDOW, 0), condition.since)
        after = self._batches(max(condition.since, end - _WINDOW), end)
        metric = self._metric_name(condition)
        text = f"{_sentence(condition, metric)}, probably since {after[0].name}."

        explanation = None
        if check.estimators:
            text += f" Both estimators show it. {NEITHER_NEED_BE_RIGHT}"
        elif _is_explicable(check.metric, before, after):
            pair = ComparedPair(by=check.by, group=condition.group, reference=condition.reference, metric=metric)
            try:
                explanation = history.explained(self.policy, before, after, pair)
            except InputError as error:  # The alert matters more than its explanation.
                text += f" It cannot be explained: {error}"
        return Alert(
            id=self.store.next_alert_id(),
            kind=condition.kind,
            limit=check.limit.key,
            bound=(check.limit.bound.kind, check.limit.bound.value),
            by=check.by,
            metric=check.metric,
            group=condition.group,
            reference=condition.reference,
            batch=after[-1].name,
            since=after[0].name,
            text=text,
            explanation=explanation,
            acknowledged=None,
            recovered=None,
            counts=False,
        )

    def _metric_name(self, condition: LimitCondition) -> str:
        """The rate of the good decision is called favourable, unless the limit names that rate itself."""
        check = condition.check
        good_rate = "selection_rate" if self.policy.data.favorable == "positive" else "non_selection_rate"
        if check.metric == good_rate and check.limit.criterion != good_rate:
            return "favorable_rate"
        return check.metric


def _sentence(condition: LimitCondition, metric: str) -> str:
    subject = f"The {title_of(metric)} for {group_name(condition.group)}"
    reference = group_name(condition.reference)
    bound = condition.check.limit.bound
    if condition.kind == "drift":
        moved = "risen" if condition.above else "fallen"
        return f"{subject} has {moved} against that for {reference}, compared with earlier batches"
    if bound.kind == "max_difference":
        side = "above" if condition.above else "below"
        return f"{subject} is more than {bound.value:g} {side} that for {reference}"
    if condition.above:
        return f"{subject} is over {1 / bound.value:.3g} times that for {reference}"
    return f"{subject} is under {bound.value:g} times that for {reference}"


def _is_explicable(metric: str, before: Sequence[Batch], after: Sequence[Batch]) -> bool:
    """Only a plain rate of decisions can be explained, and only against earlier batches."""
    is_rate = isinstance(METRICS.get(metric), Rate)
    return bool(before) and is_rate and has_binary_decisions(after[-1].tally.columns)
