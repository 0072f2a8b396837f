"""Each limit on the recent batches together, and on the latest. A limit that needs labels looks back to find them."""

import datetime
import itertools
from collections.abc import Iterator, Sequence

from evenhand.govern.measures import By
from evenhand.govern.policy import Limit, Policy
from evenhand.monitor import history
from evenhand.monitor.alerts import Alert
from evenhand.monitor.latest_level import steps_in
from evenhand.monitor.looking_back import looked_back
from evenhand.monitor.rereading import read_batches
from evenhand.monitor.status import LimitReading, RecentReading
from evenhand.monitor.store import Batch, Store
from evenhand.monitor.unmeasured_versions import held_to_running_versions
from evenhand.monitor.variation import FEWEST_BATCHES
from evenhand.monitor.verdict import has_breach
from evenhand.parts import changed

MOST_BATCHES = 28
"""Four whole weeks of days."""
_SPAN = datetime.timedelta(days=182)
_FEWEST_BATCHES = 5
"""This many are pooled even if they reach further back than `_SPAN`."""


def recent_reading(policy: Policy, limit: Limit, by: By, batches: Sequence[Batch]) -> RecentReading:
    """A limit on some batches together, from the last sure step in them.

    Pooling across a step would describe neither level, and would take the step for noise.
    """
    whole = history.pooled_reading(policy, limit, by, batches)
    if whole.estimate.value is None or len(batches) <= FEWEST_BATCHES:
        return whole
    for start in reversed(steps_in(policy, limit, by, batches)):
        since = history.pooled_reading(policy, limit, by, batches[start:])
        is_too_soon = since.batches < FEWEST_BATCHES
        if since.estimate.value is None:
            continue
        if is_too_soon and (whole.is_outside or not since.looks_outside):
            continue  # A batch or two take the place of the others only to show a limit that is newly crossed.
        if whole.is_outside and not since.is_outside and since.looks_outside:
            continue  # The step has mended nothing, and fewer batches would only lose the warning.
        return changed(since, text=f"{since.text} There was a step at {since.first}, so earlier batches are left out.")
    return whole


class RecentBatches:
    """The end of a store's history, which is read backwards and only as far as it is needed."""

    def __init__(self, policy: Policy, store: Store) -> None:
        self._policy = policy
        self._store = store
        self._unread = store.batch_count()
        self._newest_first: list[Batch] = []

    def pooled(self, lasting: Sequence[Alert]) -> tuple[RecentReading, ...]:
        """Each followed limit on its recent batches, with a verdict. `lasting` has the alerts that have not recovered.

        Where neither they nor a breach alert settle a limit, a longer history may.
        """
        found = []
        for limit, by in history.followed_limits(self._policy):
            window = self._window(limit)
            reading = recent_reading(self._policy, limit, by, window)
            is_settled = reading.verdict == "pass" or reading.is_outside or has_breach(reading, lasting)
            starts_at_a_step = reading.batches < len(window)
            if not is_settled and not starts_at_a_step and history.can_measure(limit, window[-1]):
                reading = looked_back(self._policy, limit, by, reading, self._usable(limit))
            pooled = list(itertools.islice(self._usable(limit), reading.batches))
            found.append(held_to_running_versions(reading, pooled, next(self._backwards())))
        return tuple(found)

    def latest(self) -> tuple[LimitReading, ...]:
        """Each followed limit on the latest batch, or on the latest with labels if it needs them."""
        last = next(self._backwards())
        found = []
        for limit, by in history.followed_limits(self._policy):
            batch = next(self._usable(limit), last)
            reading = history.reading(self._policy, limit, by, [batch])
            if batch is not last:
                text = f"In {batch.name}, the latest batch with labels: {reading.text}"
                reading = changed(reading, batch=batch.name, text=text)
            found.append(reading)
        return tuple(found)

    def batches(self) -> list[Batch]:
        """The recent batches, with or without labels, oldest first."""
        return list(itertools.islice(self._backwards(), MOST_BATCHES))[::-1]

    def _window(self, limit: Limit) -> Sequence[Batch]:
        """A limit's recent batches, oldest first. If none is of use, the last one says why."""
        batches = list(itertools.islice(self._usable(limit), MOST_BATCHES)) or [next(self._backwards())]
        start = (datetime.date.fromisoformat(batches[0].day) - _SPAN).isoformat()
        within_span = sum(batch.day > start for batch in batches)
        return batches[: max(within_span, _FEWEST_BATCHES)][::-1]

    def _usable(self, limit: Limit) -> Iterator[Batch]:
        return (batch for batch in self._backwards() if history.can_measure(limit, batch))

    def _backwards(self) -> Iterator[Batch]:
        for place in itertools.count():
            if place == len(self._newest_first):
                if not self._unread:
                    return
                start = max(self._unread - MOST_BATCHES, 0)
                older = list(read_batches(self._store, self._policy, start, self._unread))
                self._newest_first += reversed(older)
                self._unread = start
            yield self._newest_first[place]
