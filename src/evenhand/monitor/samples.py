"""A batch's tally as the sample that a watch takes: a value and a size for every group seen so far."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from evenhand.data.tally import Tally
from evenhand.data.values import fold
from evenhand.errors import InputError, listing
from evenhand.govern.measures import BoundedValues, CountedRate
from evenhand.govern.measures.decisions import RateGap
from evenhand.govern.measures.inferred import inferred_values
from evenhand.metrics.catalogue import METRICS, Rate, title_of
from evenhand.metrics.table import Grouping, by_name, group_name
from evenhand.monitor.checks import FollowedMetric
from evenhand.monitor.store import Batch, BatchTally
from evenhand.monitor.thinning import evenly_labelled
from evenhand.monitor.watch import Sample
from evenhand.parts import Group
from evenhand.stats.bounds import Bools, Bounds, Floats, z_score
from evenhand.stats.design import Totals, share_of
from evenhand.stats.membership import Estimator
from evenhand.stats.sequential import survey_rates

MAX_GROUPS = 200
_FEWEST_FOR_MEANS = 100
"""The people that a group needs in a batch before its mean is taken to be normal."""
_ALPHA = 0.05
"""The error rate of the intervals that variances are read from."""
_LARGEST_EFFECT = 1e12
"""Stands for the design effect of rows that tell nothing, so that sums stay finite."""
_ANCHOR: Group = {"": "an even share"}
"""The first group of an anchored check, which stands for the constant."""


@dataclass
class SurveyPool:
    """The people of one check on a weighted rate. Both tables are (hit or miss, groups), or None before any batch."""

    waiting: Totals | None = None
    """Those who have not been in a sample yet."""
    ever: Totals | None = None
    """Everyone so far."""

    def sample(self, batch: Totals) -> Sample:
        """Add a batch, and release the groups that now have enough people."""
        waiting = _added(self.waiting, batch)
        self.ever = _added(self.ever, batch)
        rates = survey_rates(waiting, self.ever)
        self.waiting = waiting.where(~rates.ready)
        return Sample(rates.rate, rates.size)


def _added(earlier: Totals | None, batch: Totals) -> Totals:
    """The sum of two tables, of which the batch's may have new groups at the end."""
    if earlier is None:
        return batch
    new_groups = batch.shape[1] - earlier.shape[1]
    return batch + earlier.map(lambda cells: np.pad(cells, ((0, 0), (0, new_groups))))


@dataclass(frozen=True)
class _Numbering:
    """Where a batch's groups stand among all the groups so far."""

    known: Bools
    """Which of the batch's groups have no missing attribute. The others take no part."""
    places: Sequence[int]
    """The number of each known one."""
    size: int
    """How many groups there are so far."""

    @classmethod
    def extending(cls, groups: list[Group], grouping: Grouping) -> "_Numbering":
        """Find a batch's groups in `groups`, however they are spelt, and append those that are new."""
        place_of = {_spelling(group): place for place, group in enumerate(groups)}
        places = []
        for group in grouping.groups():
            if not group or None in group.values():
                continue
            spelling = _spelling(group)
            if spelling not in place_of:
                place_of[spelling] = len(groups)
                groups.append(group)
            places.append(place_of[spelling])
        return cls(grouping.known, places, len(groups))

    def spread(self, values: Floats, usable: Bools) -> Floats:
        """Values by the batch's groups as values by every group so far, with zero where there is no evidence."""
        spread = np.zeros(self.size)
        spread[self.places] = np.where(usable, values, 0)[self.known]
        return spread


def _spelling(group: Group) -> tuple[str, ...]:
    return tuple(fold(value) for value in group.values())


def sample_of(
    check: FollowedMetric,
    tally: BatchTally,
    groups: list[Group],
    survey: SurveyPool,
    estimator: Estimator | None = None,
) -> Sample:
    """One batch's sample for a check. New groups are appended to `groups`, and weighted people wait in `survey`."""
    measure = check.limit.measure
    measured = _measured(check, tally, estimator)
    if check.anchored and not groups:
        groups.append(_ANCHOR)
    numbering = _Numbering.extending(groups, measured.grouping)
    if len(groups) > MAX_GROUPS:
        raise InputError(
            f"{by_name(check.by)} forms over {MAX_GROUPS} groups, which is the monitor's limit. Use coarser groups."
        )
    if isinstance(measured, CountedRate):
        return _of_rate(measured, numbering, survey)
    return _of_means(measured, numbering, measure.anchor)


def _measured(check: FollowedMetric, tally: BatchTally, estimator: Estimator | None) -> CountedRate | BoundedValues:
    measure = check.limit.measure
    if estimator is not None and isinstance(tally, Tally):
        return inferred_values(tally, check.metric, estimator, _ALPHA)
    rate = METRICS.get(check.metric)
    if isinstance(measure, RateGap) and isinstance(tally, Tally) and isinstance(rate, Rate):
        tally = evenly_labelled(tally, check.by, rate)
    return measure.by_group(tally, check.by, check.metric, _ALPHA)


def unfollowed_notes(checks: Sequence[FollowedMetric], batch: Batch) -> list[str]:
    """The inferred groups that a batch has too few people of to give any evidence."""
    notes = []
    for check in checks:
        if not check.estimators or not isinstance(batch.tally, Tally):
            continue
        values = inferred_values(batch.tally, check.metric, Estimator.WEIGHTED, _ALPHA)
        few = np.flatnonzero(np.isfinite(values.bounds.value) & (values.people < _FEWEST_FOR_MEANS))
        if len(few):
            names = listing([group_name(values.grouping.group(group)) for group in few.tolist()], 13)
            notes.append(
                f"In batch {batch.name}, the {title_of(check.metric)} of {names} rests on under {_FEWEST_FOR_MEANS} "
                "expected people, so it cannot raise an alert. Use longer batches."
            )
    return list(dict.fromkeys(notes))


def _of_rate(rate: CountedRate, numbering: _Numbering, survey: SurveyPool) -> Sample:
    defined = np.isfinite(rate.value)
    effect = _design_effect(rate)
    if not rate.hits.weighted:
        people = (rate.hits.people + rate.misses.people) / effect
        return Sample(numbering.spread(rate.value, defined), numbering.spread(people, defined))
    # Repeats add to the variance of each side's weight, as uneven weights do.
    sides = [replace(side.unclustered(), squares=side.squares * effect) for side in (rate.hits, rate.misses)]
    spread = [side.map(lambda cells: numbering.spread(cells, defined)) for side in sides]
    return survey.sample(Totals.joined(np.stack, spread))


def _design_effect(rate: CountedRate) -> Floats | float:
    """(groups,): how many of the batch's rows tell as much as one would, were each a different person."""
    if rate.hits.clusters is None:
        return 1.0
    of_rows = _implied_size(share_of(rate.hits.unclustered(), rate.misses.unclustered(), _ALPHA / 2))
    of_people = _implied_size(share_of(rate.hits, rate.misses, _ALPHA / 2))
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.nan_to_num(of_rows / of_people, nan=1).clip(1, _LARGEST_EFFECT)


def _implied_size(rate: Bounds) -> Floats:
    """The people for whom Wilson's bound, on the side of one half, would lie where this one does."""
    bound = np.where(rate.value < 0.5, rate.high, rate.low)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(z_score(_ALPHA / 2) ** 2 * bound * (1 - bound) / (bound - rate.value) ** 2)


def _of_means(means: BoundedValues, numbering: _Numbering, anchor: float | None) -> Sample:
    """Values that are taken to be normal, each with the standard error that the longer arm of its interval implies."""
    bounds = means.bounds
    longer_arm = np.maximum(bounds.high - bounds.value, bounds.value - bounds.low)
    variance = (longer_arm / z_score(_ALPHA / 2)) ** 2
    usable = (means.people >= _FEWEST_FOR_MEANS) & np.isfinite(variance)
    sample = Sample(
        value=numbering.spread(bounds.value, usable),
        n=numbering.spread(means.people, usable),
        variance=numbering.spread(variance, usable),
    )
    if anchor is not None:  # It is always present, and has no variance.
        sample.value[0] = anchor
        sample.n[0] = 1
    return sample
