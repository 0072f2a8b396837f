"""Batches' tallies as the samples that a watch takes: a value and a size for every group seen so far."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from evenhand.data.cells import Cells, Factor
from evenhand.data.tally import BUCKET, DECISION, LABEL, Tally
from evenhand.data.values import fold
from evenhand.errors import InputError, listing
from evenhand.govern.measures import BoundedValues, CountedRate
from evenhand.govern.measures.decisions import RateGap
from evenhand.govern.measures.inferred import inferred_values
from evenhand.metrics.catalogue import METRICS, Rate, title_of
from evenhand.metrics.table import Grouping, by_name, group_name, kinds
from evenhand.monitor.checks import FollowedMetric
from evenhand.monitor.evidence import Samples
from evenhand.monitor.store import Batch, BatchTally
from evenhand.monitor.thinning import evenly_labelled
from evenhand.parts import Group, changed
from evenhand.stats.bounds import Bools, Bounds, Floats, Ints, z_score
from evenhand.stats.buckets import BUCKETS
from evenhand.stats.design import Totals, share_of
from evenhand.stats.membership import Estimator
from evenhand.stats.sequential import SurveyRates, survey_rates
from evenhand.stats.variation import grown

MAX_GROUPS = 200
_FEWEST_FOR_MEANS = 100
"""The people that a group needs in a batch before its mean is taken to be normal."""
_ALPHA = 0.05
"""The error rate of the intervals that variances are read from."""
_LARGEST_EFFECT = 1e12
"""Stands for the design effect of rows that tell nothing, so that sums stay finite."""
_ANCHOR: Group = {"": "an even share"}
"""The first group of an anchored check, which stands for the constant."""
_BATCH = "@batch"
"""The key that tells batches apart in a tally of several."""


@dataclass
class SurveyPool:
    """The people of one check on a weighted rate. Both tables are (hit or miss, groups), or None before any batch."""

    waiting: Totals | None = None
    """Those who have not been in a sample yet."""
    ever: Totals | None = None
    """Everyone so far."""

    def release(self, batch: Totals) -> SurveyRates:
        """Add a batch, and release the groups that now have enough people."""
        waiting = _added(self.waiting, batch)
        self.ever = _added(self.ever, batch)
        rates = survey_rates(waiting, self.ever)
        self.waiting = waiting.where(~rates.ready)
        return rates


def _added(earlier: Totals | None, batch: Totals) -> Totals:
    """The sum of two tables, of which the batch's may have new groups at the end."""
    if earlier is None:
        return batch
    new_groups = batch.shape[1] - earlier.shape[1]
    return batch + earlier.map(lambda cells: np.pad(cells, ((0, 0), (0, new_groups))))


@dataclass(frozen=True)
class _Numbering:
    """Where the groups of some batches stand among all the groups so far."""

    known: Bools
    """Which of the batches' groups have no missing attribute. The others take no part."""
    batches: Ints
    """The batch of each known one."""
    places: Ints
    """The number of each known one."""
    shape: tuple[int, int]
    """How many batches there are, and how many groups so far."""

    @classmethod
    def extending(cls, groups: list[Group], grouping: Grouping, by: Sequence[str], batches: int = 1) -> "_Numbering":
        """Find the batches' groups in `groups`, however they are spelt, and append those that are new."""
        keys = {name: key for name, key in grouping.keys.items() if name != _BATCH}
        distinct = Grouping.of(Cells(keys, {"rows": np.zeros(grouping.size)}), list(keys))
        found = distinct.groups()
        place_of = {_spelling(group): place for place, group in enumerate(groups)}
        places = np.full(distinct.size, -1)
        for index in dict.fromkeys(distinct.index.tolist()):
            group = found[index]
            if not group or None in group.values():
                continue
            if place_of.setdefault(_spelling(group), len(groups)) == len(groups):
                groups.append(group)
            places[index] = place_of[_spelling(group)]
        if len(groups) > MAX_GROUPS:
            raise InputError(
                f"{by_name(by)} forms over {MAX_GROUPS} groups, which is the monitor's limit. Use coarser groups."
            )
        places = places[distinct.index]
        known = places >= 0
        batch = grouping.keys[_BATCH].codes if _BATCH in grouping.keys else np.zeros_like(places)
        return cls(known, batch[known], places[known], (batches, len(groups)))

    def spread(self, values: Floats, usable: Bools) -> Floats:
        """Values by the batches' own groups as (batches, groups, ...), with zero where there is no evidence."""
        spread = np.zeros(self.shape + values.shape[1:])
        kept = usable[self.known]
        spread[self.batches[kept], self.places[kept]] = values[self.known & usable]
        return spread


def _spelling(group: Group) -> tuple[str, ...]:
    return tuple(fold(value) for value in group.values())


def samples_of(
    check: FollowedMetric,
    tallies: Sequence[BatchTally],
    groups: list[Group],
    survey: SurveyPool,
    estimator: Estimator | None = None,
) -> Iterator[Samples]:
    """A check's samples, for one run of batches after another.

    New groups are appended to `groups`, and weighted people wait in `survey`.
    """
    if check.anchored and not groups:
        groups.append(_ANCHOR)
    rate = METRICS.get(check.metric)
    is_counted = estimator is None and isinstance(check.limit.measure, RateGap)
    for _, alike in itertools.groupby(tallies, _design):
        run = list(alike)
        if is_counted and isinstance(rate, Rate):
            yield _of_rate(check, rate, [tally for tally in run if isinstance(tally, Tally)], groups, survey)
        else:
            yield _joined([_of_means(check, tally, groups, estimator) for tally in run])


def _has_ids(tally: BatchTally) -> bool:
    return isinstance(tally, Tally) and BUCKET in tally.cells.keys


def _design(tally: BatchTally) -> tuple[bool, bool]:
    """What batches must share to be measured together."""
    return _has_ids(tally), isinstance(tally, Tally) and tally.clustered


def _stacked(tallies: Sequence[Tally], by: Sequence[str]) -> Tally:
    """One tally with the batch as a key, so that every batch is measured in one pass."""
    first = tallies[0]
    keys = [*by, DECISION, LABEL, *([BUCKET] if _has_ids(first) else [])]
    parts = [
        Cells({name: cells.keys[name] for name in keys}, {name: cells.sums[name] for name in ("rows", "n", "w", "w2")})
        for cells in (tally.cells for tally in tallies)
    ]
    batch = Factor(np.repeat(np.arange(len(parts)), [len(part) for part in parts]), range(len(parts)))
    return Tally(first.columns, Cells.concat(parts).with_key(_BATCH, batch))


def _joined(batches: Sequence[Samples]) -> Samples:
    """Single batches as one run. The later ones may have more groups."""
    groups = batches[-1].n.shape[1]

    def join(parts: Sequence[Floats | None], *more: int) -> Floats:
        return np.concatenate([grown(np.empty(0) if part is None else part, (1, groups, *more)) for part in parts])

    moves = [one.moves for one in batches]
    return Samples(
        value=join([one.value for one in batches]),
        n=join([one.n for one in batches]),
        variance=join([one.variance for one in batches]),
        moves=join(moves, BUCKETS) if any(part is not None for part in moves) else None,
    )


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


def _of_rate(
    check: FollowedMetric, rate: Rate, tallies: Sequence[Tally], groups: list[Group], survey: SurveyPool
) -> Samples:
    by = (_BATCH, *check.by)
    stacked = evenly_labelled(_stacked(tallies, check.by), by, rate)
    measured = stacked if tallies[0].clustered else stacked.without_ids()
    counted = check.limit.measure.by_group(measured, by, check.metric, _ALPHA)
    assert isinstance(counted, CountedRate)
    numbering = _Numbering.extending(groups, counted.grouping, check.by, len(tallies))
    defined = np.isfinite(counted.value)
    moves = numbering.spread(_moves(stacked, by, rate, counted), defined) if _has_ids(stacked) else None
    effect = _design_effect(counted)
    if not counted.hits.weighted:
        people = (counted.hits.people + counted.misses.people) / effect
        return Samples(numbering.spread(counted.value, defined), numbering.spread(people, defined), moves=moves)

    # Repeats add to the variance of each side's weight, as uneven weights do.
    sides = [changed(side.unclustered(), squares=side.squares * effect) for side in (counted.hits, counted.misses)]
    table = Totals.joined(np.stack, [side.map(lambda cells: numbering.spread(cells, defined)) for side in sides])
    released = [survey.release(table[:, batch]) for batch in range(len(tallies))]
    return Samples(np.stack([one.rate for one in released]), np.stack([one.size for one in released]), moves=moves)


def _moves(tally: Tally, by: Sequence[str], rate: Rate, counted: CountedRate) -> Floats:
    """(groups, buckets): each bucket's part of the error of its group's rate."""
    cells = tally.cells
    grouping = Grouping.of(cells, by)
    kind = kinds(cells)
    is_hit = rate.of.mask[kind]
    expected_hit = counted.value[grouping.index] * rate.among.mask[kind]
    residuals = cells.sums["w"] * (is_hit - expected_hit)
    bucket = cells.keys[BUCKET].numbers().astype(np.intp)
    with np.errstate(divide="ignore", invalid="ignore"):
        return grouping.totals(residuals, bucket, BUCKETS) / (counted.hits.weights + counted.misses.weights)[:, None]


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


def _of_means(check: FollowedMetric, tally: BatchTally, groups: list[Group], estimator: Estimator | None) -> Samples:
    """Values that are taken to be normal, each with the standard error that the longer arm of its interval implies."""
    means = _means(check, tally, estimator)
    numbering = _Numbering.extending(groups, means.grouping, check.by)
    bounds = means.bounds
    longer_arm = np.maximum(bounds.high - bounds.value, bounds.value - bounds.low)
    variance = (longer_arm / z_score(_ALPHA / 2)) ** 2
    usable = (means.people >= _FEWEST_FOR_MEANS) & np.isfinite(variance)
    influence = bounds.influence if _has_ids(tally) else None
    is_by_bucket = influence is not None and influence.shared.shape[-1] == BUCKETS
    sample = Samples(
        value=numbering.spread(bounds.value, usable),
        n=numbering.spread(means.people, usable),
        variance=numbering.spread(variance, usable),
        moves=numbering.spread(influence.shared, usable) if influence and is_by_bucket else None,
    )
    anchor = check.limit.measure.anchor
    if anchor is not None:  # It is always present, and has no variance.
        sample.value[:, 0] = anchor
        sample.n[:, 0] = 1
    return sample


def _means(check: FollowedMetric, tally: BatchTally, estimator: Estimator | None) -> BoundedValues:
    if _has_ids(tally):  # Ids that are all different in one batch can still come back in the next.
        tally = replace(tally, account=replace(tally.account, census=None))
    if estimator is not None and isinstance(tally, Tally):
        return inferred_values(tally, check.metric, estimator, _ALPHA)
    measure = check.limit.measure
    means = measure.by_group(measure.attributable(tally, check.by), check.by, check.metric, _ALPHA)
    assert isinstance(means, BoundedValues)
    return means
