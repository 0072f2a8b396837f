"""What a run of batches shows: each limit over time, the labels that have come in, and why the gaps moved."""

import bisect
import datetime
import itertools
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, TypeVar

import msgspec
import numpy as np

from evenhand.assess.auditing.breakdown import Breakdown
from evenhand.assess.change.explain import ComparedPair, explain_periods
from evenhand.assess.change.explanation import Explanation
from evenhand.assess.change.periods import Period, counted_alike
from evenhand.data.cells import Cells
from evenhand.data.counts import Counts
from evenhand.data.summary import describe_reading
from evenhand.data.tally import LABEL, Tally
from evenhand.data.values import fold
from evenhand.errors import InputError
from evenhand.govern import judging
from evenhand.govern.doubts import grouped_unevenly
from evenhand.govern.measures import By, Measurement, Question, Side
from evenhand.govern.measures.base import has_binary_decisions
from evenhand.govern.policy import Limit, Policy
from evenhand.govern.withholding.recording import sizes_behind, sizes_of
from evenhand.govern.withholding.sizes import fewest_of
from evenhand.metrics.catalogue import FN, FP, TN, TP, title_of
from evenhand.metrics.table import Confusion, Grouping, phrases
from evenhand.monitor.checks import checks_of
from evenhand.monitor.status import LabelledCohort, LimitReading, ModelVersion, Quarter, RecentReading, SeriesPoint
from evenhand.monitor.store import Batch, BatchTally
from evenhand.monitor.variation import FEWEST_BATCHES, as_judged, days_in, with_variation
from evenhand.monitor.worst_pair import disagreement, estimator_readings, loosest_pair, widest_pair, worst_pair
from evenhand.parts import Estimate, changed
from evenhand.ranking.tallies import LogTally, UserTally
from evenhand.result import DataReading
from evenhand.stats.membership import Estimator

AnyCounts = TypeVar("AnyCounts", bound=Counts)

_MOST_POINTS = 150
_QUARTER = datetime.timedelta(days=91)
_AGES = {
    "under 30 days": 30,
    "30 to 89 days": 90,
    "90 to 179 days": 180,
    "180 to 364 days": 365,
    "a year or more": math.inf,
}
"""The ages of cohorts, each with the days that it stays under."""


def _pooled(tallies: Sequence[BatchTally]) -> BatchTally:
    """Batches' tallies as one, though a column's name or the threshold may have changed between them."""
    if len(tallies) == 1:  # Pooling would forget how many different ids it has.
        return tallies[0]
    logs = [_like(tally, tallies[-1]) for tally in tallies if isinstance(tally, LogTally)]
    return logs[0].pool(logs) if logs else _pooled_decisions(tallies)


def _pooled_decisions(tallies: Sequence[BatchTally]) -> Tally:
    """`_pooled`, where a log will not do. Scores and ids are kept only if every batch has them."""
    decisions = [tally for tally in tallies if isinstance(tally, Tally)]
    if len(decisions) < len(tallies):
        raise InputError("A change is explained in yes-or-no decisions. Give a decision, or a score with a threshold.")
    decisions = counted_alike(decisions)
    return Tally.pool([_like(tally, decisions[-1]) for tally in decisions])


def _like(tally: AnyCounts, latest: Counts) -> AnyCounts:
    return replace(tally, columns=latest.columns, notes=(), files=())


def followed_limits(policy: Policy) -> list[tuple[Limit, By]]:
    """Each followed limit, with each of its comparisons. A limit on two rates has two checks, and is here once."""
    checks = {(check.limit.key, check.limit.bound, check.by): check for check in checks_of(policy)}
    return [(check.limit, check.by) for check in checks.values()]


def pooled_for(limit: Limit, batches: Sequence[Batch]) -> BatchTally:
    """The tally of some batches together that a limit reads."""
    return _pooled([batch.tally_for(limit.measure.side) for batch in batches])


def readings(policy: Policy, batches: Sequence[Batch]) -> tuple[LimitReading, ...]:
    """Each followed limit on some batches together, with an ordinary interval."""
    tallies: dict[Side, BatchTally] = {}
    found = []
    for limit, by in followed_limits(policy):
        side = limit.measure.side
        if side not in tallies:
            tallies[side] = pooled_for(limit, batches)
        found.append(_as_reading(policy, limit, by, _read(policy, limit, by, tallies[side]), tallies[side]))
    return tuple(found)


def reading(policy: Policy, limit: Limit, by: By, batches: Sequence[Batch]) -> LimitReading:
    """One of `readings`."""
    pooled = pooled_for(limit, batches)
    return _as_reading(policy, limit, by, _read(policy, limit, by, pooled), pooled)


def readings_with_pairs(policy: Policy, batches: Sequence[Batch]) -> tuple[LimitReading, ...]:
    """`readings`, each with the two groups that it quotes."""
    found = []
    for limit, by in followed_limits(policy):
        pooled = pooled_for(limit, batches)
        measured = _read(policy, limit, by, pooled)
        pair = worst_pair(Question(policy, limit, by), measured, pooled)
        found.append(changed(_as_reading(policy, limit, by, measured, pooled), pair=pair))
    return tuple(found)


def _as_reading(policy: Policy, limit: Limit, by: By, measured: Measurement, tally: BatchTally) -> LimitReading:
    text = judging.sentence(limit, measured, policy.gate.confidence, policy.data.favorable)
    return LimitReading.of(
        limit.bound,
        name=limit.key,
        by=by,
        estimate=measured.estimate,
        text=text,
        wholly_outside=any(
            judging.judged(limit, one.estimate) == "fail" for one in (measured, *measured.alone.values())
        ),
        in_points=limit.bound.kind == "max_difference" and limit.measure.share,
        reference=measured.contrasts.reference_group if measured.contrasts else policy.reference_for(by),
        lowest=measured.lowest,
        widest=widest_pair(measured),
        sizes=sizes_behind(measured, tally, policy.reference_for(by)),
        estimators=estimator_readings(limit, measured),
    )


def _with_pair(policy: Policy, limit: Limit, by: By, measured: Measurement, batches: Sequence[Batch]) -> LimitReading:
    """The reading of some batches together, with the two groups that it quotes."""
    measured = as_judged(measured)
    pooled = pooled_for(limit, batches)
    pair = worst_pair(Question(policy, limit, by), measured, pooled)
    together = changed(_as_reading(policy, limit, by, measured, pooled), pair=pair)
    loosest = loosest_pair(measured)
    if loosest is None:
        return together
    sized = [size.group for size in together.sizes]
    unsized = [(group, None) for group in (loosest.group, loosest.against) if group not in sized]
    return changed(together, loosest=loosest, sizes=(*together.sizes, *sizes_of(pooled, unsized)))


def pooled_measurement(policy: Policy, limit: Limit, by: By, batches: Sequence[Batch], spans: int = 1) -> Measurement:
    """A limit on some batches together, with bounds that allow for their variation, and for a look at some `spans`."""
    if policy.gate.judge == "point":  # Only bounds can say that a figure is surely outside.
        policy = policy.model_copy(update={"gate": policy.gate.model_copy(update={"judge": "interval"})})
    looks = spans * len(followed_limits(policy))
    pooled = pooled_for(limit, batches)
    measured = _read(policy, limit, by, pooled, looks)
    tallies = [batch.tally_for(limit.measure.side) for batch in batches]
    days = sum(days_in(batch.name) for batch in batches)
    question = Question(policy, limit, by, looks)
    varied = with_variation(question, measured, pooled, tallies, days)
    return replace(varied, doubts=(*varied.doubts, *grouped_unevenly(question, pooled, measured)))


def pooled_reading(policy: Policy, limit: Limit, by: By, batches: Sequence[Batch]) -> RecentReading:
    """`pooled_measurement`, with its verdict."""
    return judged_together(policy, limit, by, pooled_measurement(policy, limit, by, batches), batches)


def judged_together(
    policy: Policy, limit: Limit, by: By, measured: Measurement, batches: Sequence[Batch]
) -> RecentReading:
    """The verdict on the `pooled_measurement` of some batches."""
    verdict = judging.judged_reading(limit, measured)
    together = _with_pair(policy, limit, by, measured, batches)
    text, estimators = together.text, together.estimators
    if measured.estimate.value is not None and len(batches) < FEWEST_BATCHES:
        verdict = "inconclusive"
        estimators = tuple(changed(one, verdict=verdict) for one in estimators)
        text += f" A verdict needs {FEWEST_BATCHES} batches, to see how they vary."
    elif verdict == "pass" and measured.doubts:
        verdict = "inconclusive"
        text = " ".join([text, *measured.doubts])
    elif verdict == "pass" and judging.judged(limit, measured.estimate) != "pass":
        text += f" {judging.deciding_sentence(Question(policy, limit, by), measured, verdict)}"
    elif verdict == "inconclusive" and any(one.verdict == "fail" for one in estimators):
        text += f" {disagreement(estimators)}"
    return RecentReading(
        **msgspec.structs.asdict(changed(together, text=text, estimators=estimators)),
        verdict=verdict,
        labelled=limit.measure.needs_label,
        side=limit.measure.side.value if policy.ranking else None,
        only_outcome=_only_outcome(batches),
        is_partly_measured=bool(measured.doubts),
        doubts=tuple(measured.doubts),
        is_inside=judging.judged_reading(limit, measured) == "pass",
        first=batches[0].name,
        last=batches[-1].name,
        batches=len(batches),
        n=sum(_rows_read(limit, batch.tally_for(limit.measure.side)) for batch in batches),
    )


def _only_outcome(batches: Sequence[Batch]) -> Literal["positive", "negative"] | None:
    """The outcome of everyone with a label, if they all had the same."""
    has_positive = has_negative = False
    for batch in batches:
        tally = batch.tally
        if not isinstance(tally, Tally) or not tally.columns.label or not has_binary_decisions(tally.columns):
            return None
        people = Confusion.of(tally, Grouping.of(tally.cells, [])).n.sum(0)
        has_positive |= bool(people @ (TP | FN).mask)
        has_negative |= bool(people @ (TN | FP).mask)
        if has_positive and has_negative:
            return None
    if has_positive:
        return "positive"
    return "negative" if has_negative else None


def _rows_read(limit: Limit, tally: BatchTally) -> int:
    if limit.measure.needs_label and isinstance(tally, Tally):
        return int(tally.cells.sums["n"] @ tally.has_label())
    if isinstance(tally, UserTally):
        return int(tally.measured(limit.measure.metrics[0]).sum())
    return tally.n


def _read(policy: Policy, limit: Limit, by: By, tally: BatchTally, looks: int = 1) -> Measurement:
    if not limit.measure.can_read(tally):
        return Measurement(Estimate(None, reason="This batch was stored without its scores."))
    reading = judging.measure_limit(policy, limit, by, tally, looks)
    has_undefined_gap = reading.gap is not None and reading.estimate.value is None
    if has_undefined_gap and limit.measure.needs_label and _awaits_labels(tally):
        return Measurement(Estimate(None, reason="There are no labels yet."))
    return reading


def _awaits_labels(tally: BatchTally) -> bool:
    return isinstance(tally, Tally) and tally.columns.label is not None and not tally.has_label().any()


def can_measure(limit: Limit, batch: Batch) -> bool:
    """Whether a batch has labels, if the limit needs them."""
    tally = batch.tally
    return not limit.measure.needs_label or not isinstance(tally, Tally) or bool(tally.has_label().any())


def data_reading(policy: Policy, batches: Sequence[Batch]) -> DataReading | None:
    """How some batches were read. A recommender's batches do not record that."""
    unscored = [batch.tally.without_scores() for batch in batches if isinstance(batch.tally, Tally)]
    if not unscored:
        return None
    tally = unscored[0] if len(unscored) == 1 else _pooled_decisions(unscored)
    account = tally.account
    which = f"{'batch' if len(batches) == 1 else 'the batches'} {name_of(batches)}"
    if unplaced := list(batches[0].unplaced.values()):
        placed = [] if account.left_out is None else [account.left_out]
        account = replace(account, left_out=Cells.concat([*placed, *unplaced]).rollup())
        which += ", and of the rows that were left out with no date or with all their period"
    reading = describe_reading(tally.columns, tally.cells, account, policy.data.favorable)
    return changed(reading, text=(*reading.text, f"These counts are of {which}."))


def name_of(batches: Sequence[Batch]) -> str:
    """A run of batches, by its ends."""
    if len(batches) == 1:
        return batches[0].name
    return f"{batches[0].name} to {batches[-1].name}"


def label_notes(batch: Batch) -> list[str]:
    """Which rates of a batch cannot be known."""
    tally = batch.tally
    if not isinstance(tally, Tally) or not has_binary_decisions(tally.columns) or not tally.columns.label:
        return []
    if tally.cells.keys[LABEL].levels == [None]:
        return [f"Batch {batch.name} has no labels yet. Add it again with them to get its error rates."]
    everyone = Breakdown.of(tally, Grouping.of(tally.cells, []), None, 0.05)
    which = ""
    if everyone.confusion.blind.any():
        values = everyone.measured.each.value[:, 0]
        lost = [title_of(name) for name, value in zip(everyone.metrics, values, strict=False) if np.isnan(value)]
        which = f" These are: {', '.join(lost)}."
    return [f"In batch {batch.name}: {note}{which}" for note in everyone.label_notes(phrases(tally.columns))]


def explained(
    policy: Policy, before: Sequence[Batch], after: Sequence[Batch], pair: ComparedPair | None = None
) -> Explanation:
    """Why the gaps moved between two runs of batches."""
    kept = [column for column in after[-1].extras if _counted_alike(column, [*before, *after])]
    notes = tuple(
        f'"{column}" is left out, as some of these batches were counted without it or with other bins.'
        for column in [*policy.monitor.segments, *policy.monitor.features]
        if column not in kept
    )

    def period(batches: Sequence[Batch]) -> Period:
        whole = _pooled_decisions([batch.tally for batch in batches])
        extras = {column: _pooled_decisions([batch.extras[column] for batch in batches]) for column in kept}
        versions = sorted({batch.version for batch in batches if batch.version})
        return Period(name_of(batches), replace(whole, notes=notes), extras, versions)

    segments = [column for column in kept if column in policy.monitor.segments]
    return explain_periods(
        period(before),
        period(after),
        segments,
        policy.data.favorable,
        policy.data.reference,
        policy.gate.confidence,
        pair,
    )


def _counted_alike(column: str, batches: Sequence[Batch]) -> bool:
    """Whether every batch has a segment or a feature, with the bins of the last."""
    bins = batches[-1].extras[column].columns.bins
    return all(column in batch.extras and batch.extras[column].columns.bins == bins for batch in batches)


def series_of(policy: Policy, batches: Sequence[Batch]) -> tuple[SeriesPoint, ...]:
    """Each limit over time. A long history has several batches to a point, and only the first point may have fewer."""
    per_point = math.ceil(len(batches) / _MOST_POINTS)
    points = []
    for end in reversed(range(len(batches), 0, -per_point)):
        run = batches[max(end - per_point, 0) : end]
        read = readings(policy, run)
        points.append(
            SeriesPoint(
                batches=tuple(batch.name for batch in run),
                version=run[-1].version,
                n=sum(batch.tally.n for batch in run),
                estimates=tuple(reading.estimate for reading in read),
                fewest=tuple(fewest_of(reading.sizes) for reading in read),
                weighted=_alone(policy, read, Estimator.WEIGHTED),
                regression=_alone(policy, read, Estimator.REGRESSION),
            )
        )
    return tuple(points)


def _alone(policy: Policy, read: Sequence[LimitReading], estimator: Estimator) -> tuple[Estimate, ...]:
    """Each reading by one estimator. One that cannot be measured keeps its reason."""
    if not policy.data.probabilities:
        return ()
    return tuple(
        next((one.estimate for one in reading.estimators if one.estimator == estimator.value), reading.estimate)
        for reading in read
    )


def last_quarter(policy: Policy, batches: Sequence[Batch]) -> Quarter:
    """Each limit on the quarter that ends with the last batch."""
    start = datetime.date.fromisoformat(batches[-1].day) - _QUARTER
    recent = [batch for batch in batches if batch.day > start.isoformat()]
    limits = []
    for limit, by in followed_limits(policy):
        usable = [batch for batch in recent if can_measure(limit, batch)] or recent
        limits.append(_with_pair(policy, limit, by, pooled_measurement(policy, limit, by, usable), usable))
    return Quarter(
        batches=tuple(batch.name for batch in recent),
        n=sum(batch.tally.n for batch in recent),
        limits=tuple(limits),
    )


def versions_of(batches: Sequence[Batch]) -> tuple[ModelVersion, ...]:
    """Each change in the model's version."""
    runs = itertools.groupby(batches, lambda batch: batch.version)
    return tuple(ModelVersion(version=version, from_=next(run).name) for version, run in runs)


def labelled_cohorts(policy: Policy, batches: Sequence[Batch], today: datetime.date) -> tuple[LabelledCohort, ...]:
    """The share of each group that has a label, by the age of its batches."""
    if not policy.data.label:
        return ()
    # A cohort is the place of an age in `_AGES`, an attribute, and a folded value of it.
    people: Counter[tuple[int, str, str]] = Counter()
    labelled: Counter[tuple[int, str, str]] = Counter()
    spellings: dict[str, str | None] = {}
    for batch in batches:
        if not isinstance(batch.tally, Tally):
            continue
        days = (today - datetime.date.fromisoformat(batch.day)).days
        age = bisect.bisect_right(list(_AGES.values()), days)
        sizes = batch.tally.cells.sums["n"]
        labelled_sizes = sizes * batch.tally.has_label()
        for attribute in policy.columns.groups:
            key = batch.tally.cells.keys[attribute]
            for level, everyone, some in zip(key.levels, key.totals(sizes), key.totals(labelled_sizes), strict=True):
                spellings.setdefault(fold(level), level)
                people[age, attribute, fold(level)] += int(everyone)
                labelled[age, attribute, fold(level)] += int(some)
    return tuple(
        LabelledCohort(
            age=list(_AGES)[age],
            group={attribute: spellings[value]},
            n=size,
            labelled_share=labelled[age, attribute, value] / size,
        )
        for (age, attribute, value), size in sorted(people.items())
        if size
    )
