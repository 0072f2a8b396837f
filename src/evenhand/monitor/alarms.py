"""Everything that the monitor notices, as a function of the batches in their order.

Each batch is taken two ways. For each check (`checks.py`) it becomes a sample of every group's value (`samples.py`),
which a watch weighs for a breach or a drift (`watch.py`). For each attribute, it goes into a census of who is present
(`census.py`). All that they remember is one `AlarmState` (`state.py`). What is amiss in that state is a list of
conditions (`conditions.py`), which the monitor turns into alerts.
"""

from collections.abc import Iterator

from evenhand.data.columns import PROBABILITIES
from evenhand.data.counts import Counts
from evenhand.data.values import fold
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
    vital_conditions,
    watch_conditions,
)
from evenhand.monitor.samples import SurveyPool, sample_of
from evenhand.monitor.state import AlarmState
from evenhand.monitor.store import Batch
from evenhand.monitor.watch import Watch, WatchState


class Alarms:
    """A policy's alarms, from no batches or from a saved state."""

    def __init__(self, policy: Policy, state: AlarmState | None = None) -> None:
        self.policy = policy
        self.checks = checks_of(policy)
        self.state = state or AlarmState()

    def add(self, batch: Batch) -> None:
        """Take the next batch."""
        for check in self.checks:
            for series in check.series:
                self._weigh(check, series, batch)
        for attribute in batch.attributes_of_people:
            self._count(attribute, batch.tally)
        if batch.tally.columns.probabilities:
            self._count(PROBABILITIES, ExpectedCounts.of(batch.tally))
        self.state.vitals.add(batch, self.state.batches)
        if batch.read_otherwise:
            self.state.read_otherwise.append(batch.name)
        if self.policy.columns.id is not None and batch.tally.columns.id is None:
            self.state.batches_without_ids += 1
        self.state.batches += 1

    def conditions(self) -> Iterator[Condition]:
        """What is amiss after the batches so far."""
        for check in self.checks:
            if check.series.keys() <= self.state.watches.keys():
                groups = self.state.groups[by_name(check.by)]
                yield from agreed(
                    [list(watch_conditions(check, self.state.watches[key], groups)) for key in check.series]
                )
                if check.reference is not None and not any(map(check.is_reference, groups)):
                    yield absent_reference_condition(check.reference)
        for attribute, census in self.state.censuses.items():
            yield from census_conditions(attribute, census)
        yield from vital_conditions(self.state.vitals, self.policy.data.favorable)

    def _weigh(self, check: FollowedMetric, series: str, batch: Batch) -> None:
        """Add a batch to the evidence of one of a check's watches."""
        groups = self.state.groups.setdefault(by_name(check.by), [])
        survey = self.state.surveys.setdefault(check.key, SurveyPool())
        sample = sample_of(check, batch.tally_for(check.limit.measure.side), groups, survey, check.series[series])
        watch = self._watch(check, series)
        if check.reference is not None:
            watch.reference = next((place for place, group in enumerate(groups) if check.is_reference(group)), None)
            if watch.reference is None:
                return
            if watch.by_ratio:
                watch.harm = harm_in(check.metric, self.policy.data.favorable)
        watch.add(sample, self.state.batches)

    def _watch(self, check: FollowedMetric, series: str) -> Watch:
        """A check's watch, with its limit in the form `ratio * high - low <= allowed`."""
        # Half of the false-alarm rate is for breaches and half for drifts, and the checks share each half equally.
        alpha = self.policy.monitor.false_alarm_rate / 2 / len(self.checks)
        state = self.state.watches.setdefault(series, WatchState())
        kind, bound = check.limit.bound
        if kind == "max_difference":
            return Watch(ratio=1.0, allowed=bound, by_ratio=False, alpha=alpha, state=state)
        return Watch(ratio=bound, allowed=0.0, by_ratio=True, alpha=alpha, state=state, anchored=check.anchored)

    def _count(self, attribute: str, tally: Counts) -> None:
        """Add a batch to the census of one attribute."""
        rules = self.policy.gate
        expected: set[str] = set()
        for column, values in rules.expected_groups.items():
            if fold(column) == fold(attribute):
                expected.update(map(fold, values))
        census = self.state.censuses.setdefault(attribute, Census())
        census.add(tally, attribute, self.state.batches, expected, rules.max_missing_share)
