"""Everything that the monitor notices, as a function of the batches in their order.

Each batch is taken two ways. For each check (`checks.py`) it becomes a sample of every group's value (`samples.py`),
which a watch weighs for a breach or a drift (`watch.py`). For each attribute, it goes into a census of who is present
(`census.py`). All that they remember is one `AlarmState` (`state.py`). What is amiss in that state is a list of
conditions (`conditions.py`), which the monitor turns into alerts.
"""

import functools
import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from evenhand.data.columns import PROBABILITIES
from evenhand.data.counts import Counts
from evenhand.data.values import fold
from evenhand.govern.coverage import expected_groups
from evenhand.govern.measures import Side
from evenhand.govern.measures.gaps import harm_in
from evenhand.govern.policy import Policy
from evenhand.metrics.inferred import ExpectedCounts
from evenhand.metrics.table import by_name
from evenhand.monitor.census import Census
from evenhand.monitor.checks import FollowedMetric, checks_of
from evenhand.monitor.conditions import (
    Condition,
    absent_reference_condition,
    agreed,
    census_conditions,
    unshown_conditions,
    vital_conditions,
    watch_conditions,
)
from evenhand.monitor.samples import SurveyPool, samples_of
from evenhand.monitor.state import AlarmState
from evenhand.monitor.store import Batch
from evenhand.monitor.unshown import Audiences
from evenhand.monitor.variation import days_in
from evenhand.monitor.watch import Change, Watch, WatchState
from evenhand.ranking.tallies import CreatorTally
from evenhand.stats.bounds import Floats

_AT_A_TIME = 1024
"""The batches that are held in memory together."""


class Alarms:
    """A policy's alarms, from no batches or from a saved state."""

    def __init__(self, policy: Policy, state: AlarmState | None = None) -> None:
        self.policy = policy
        self.checks = checks_of(policy)
        self.state = state or AlarmState()
        self._expected = functools.cache(functools.partial(expected_groups, policy))

    def add(self, batch: Batch) -> None:
        """Take the next batch."""
        self.extend([batch])

    def extend(self, batches: Iterable[Batch]) -> None:
        """Take the next batches. That is far faster than adding each, and has the same outcome."""
        for some in _in_runs(batches):
            self._weigh_all(some)
            for batch in some:
                self._note(batch)

    def follow(self, batches: Iterable[Batch]) -> Iterator[tuple[Batch, list[Condition]]]:
        """`extend`, which also gives the first batch and each that changes what is amiss, with what then is."""
        keys = None
        for some in _in_runs(batches):
            # The watches run ahead of the batch in hand, so their signals are played back from their changes.
            signals = {key: replace(state) for key, state in self.state.watches.items()}
            changes = self._weigh_all(some)
            of_limits = list(self._limit_conditions(signals))
            for batch in some:
                if self.state.batches in changes:
                    for series, change in changes[self.state.batches]:
                        change.apply(signals.setdefault(series, WatchState()))
                    of_limits = list(self._limit_conditions(signals))
                self._note(batch)
                conditions = [*of_limits, *self._feed_conditions()]
                if keys != (keys := [(condition.key, condition.opens) for condition in conditions]):
                    yield batch, conditions

    def _note(self, batch: Batch) -> None:
        """Take all of a batch but its evidence on the limits."""
        for attribute in batch.attributes_of_people:
            self._count(attribute, batch.tally, batch.name)
        if isinstance(creators := batch.tally_for(Side.CREATORS), CreatorTally):
            for attribute in creators.columns.groups:
                self.state.audiences.setdefault(attribute, Audiences()).add(creators, attribute, self.state.batches)
        if batch.tally.columns.probabilities:
            self._count(PROBABILITIES, ExpectedCounts.of(batch.tally), batch.name)
        self.state.vitals.add(batch, self.state.batches)
        if batch.read_otherwise:
            self.state.read_otherwise.append(batch.name)
        if self.policy.data.id is not None and batch.tally.columns.id is None:
            self.state.batches_without_ids += 1
        self.state.batches += 1

    def conditions(self) -> Iterator[Condition]:
        """What is amiss after the batches so far."""
        yield from self._limit_conditions(self.state.watches)
        yield from self._feed_conditions()

    def _limit_conditions(self, watches: Mapping[str, WatchState]) -> Iterator[Condition]:
        for check in self.checks:
            groups = self.state.groups.get(by_name(check.by))
            if groups is None:
                continue
            if check.series.keys() <= watches.keys():
                yield from agreed([list(watch_conditions(check, watches[key], groups)) for key in check.series])
            if check.reference is not None and not any(map(check.is_reference, groups)):
                yield absent_reference_condition(check.reference)

    def _feed_conditions(self) -> Iterator[Condition]:
        for attribute, census in self.state.censuses.items():
            yield from census_conditions(attribute, census)
        for attribute, audiences in self.state.audiences.items():
            yield from unshown_conditions(attribute, audiences)
        yield from vital_conditions(self.state.vitals, self.policy.data.favorable)

    def _weigh_all(self, batches: Sequence[Batch]) -> dict[int, list[tuple[str, Change]]]:
        """Add batches to the evidence of every watch. Returns each watch's changes, by the place of their batch."""
        days = np.array([days_in(batch.name) for batch in batches], dtype=float)
        changes = defaultdict(list)
        for check in self.checks:
            for series in check.series:
                for change in self._weigh(check, series, batches, days):
                    changes[change.at].append((series, change))
        return changes

    def _weigh(self, check: FollowedMetric, series: str, batches: Sequence[Batch], days: Floats) -> Iterator[Change]:
        """Add batches to the evidence of one of a check's watches."""
        groups = self.state.groups.setdefault(by_name(check.by), [])
        survey = self.state.surveys.setdefault(check.key, SurveyPool())
        tallies = [batch.tally_for(check.limit.measure.side) for batch in batches]
        watch = self._watch(check, series)
        start = 0
        for samples in samples_of(check, tallies, groups, survey, check.series[series]):
            stop = start + len(samples.n)
            if check.reference is not None:
                watch.reference = next((place for place, group in enumerate(groups) if check.is_reference(group)), None)
                if watch.by_ratio:
                    watch.harm = harm_in(check.metric, self.policy.data.favorable)
            if check.reference is None or watch.reference is not None:
                yield from watch.add(replace(samples, days=days[start:stop]), self.state.batches + start)
            start = stop

    def _watch(self, check: FollowedMetric, series: str) -> Watch:
        """A check's watch, with its limit in the form `ratio * high - low <= allowed`."""
        # Half of the false-alarm rate is for breaches and half for drifts, and the checks share each half equally.
        alpha = self.policy.monitor.false_alarm_rate / 2 / len(self.checks)
        state = self.state.watches.setdefault(series, WatchState())
        kind, bound = check.limit.bound
        min_drift = self.policy.monitor.min_drift
        if kind == "max_difference":
            return Watch(ratio=1.0, allowed=bound, by_ratio=False, alpha=alpha, min_drift=min_drift, state=state)
        return Watch(
            ratio=bound,
            allowed=0.0,
            by_ratio=True,
            alpha=alpha,
            min_drift=min_drift,
            state=state,
            anchored=check.anchored,
        )

    def _count(self, attribute: str, tally: Counts, name: str) -> None:
        """Add a batch to the census of one attribute."""
        rules = self.policy.gate
        expected = set(map(fold, self._expected(attribute)))
        census = self.state.censuses.setdefault(attribute, Census())
        census.add(tally, attribute, self.state.batches, name, expected, rules.max_missing_share)


def _in_runs(batches: Iterable[Batch]) -> Iterator[list[Batch]]:
    remaining = iter(batches)
    while some := list(itertools.islice(remaining, _AT_A_TIME)):
        yield some
