"""A pooled reading whose bounds also allow for variation between its batches.

To first order, a pooled value's error is a sum of one term for each batch. The variance of that sum is estimated from
the terms' slowest cosine waves, with Student's t for their number. Slow waves take in noise that lasts for several
days, and leave out a weekly cycle, which averages away. A bound never comes nearer than the ordinary one.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from evenhand.data.counts import Counts
from evenhand.data.dates import iso_period
from evenhand.data.tally import Tally
from evenhand.data.values import fold
from evenhand.govern.contrasts import Contrasts
from evenhand.govern.coverage import shares_ids
from evenhand.govern.measures import BoundedValues, CountedRate, Measurement, Question
from evenhand.govern.measures.inferred import inferred_values
from evenhand.parts import Estimate, Group
from evenhand.stats.bounds import Bounds, Floats
from evenhand.stats.membership import Estimator

FEWEST_BATCHES = 3
"""Fewer say next to nothing about how batches vary."""
_FEWEST_WAVES = 4
_DAYS_IN = {"week": 7, "month": 30, "quarter": 91, "year": 365}


def days_in(batch: str) -> int:
    """The length of the period that a batch's name gives. Any other batch may be a day."""
    period = iso_period(batch)
    return _DAYS_IN.get(period[0], 1) if period else 1


def _waves(batches: int, days: int) -> int:
    """More days have more waves that are slow enough: 4 in four weeks, 8 in a quarter and 20 in a year."""
    return min(max(int(0.4 * days ** (2 / 3)), _FEWEST_WAVES), batches - 1)


def with_variation(
    question: Question, reading: Measurement, pooled: Counts, tallies: Sequence[Counts], days: int
) -> Measurement:
    """A reading of `pooled`, widened for the variation between the `tallies` that it is the sum of, over some days."""
    if reading.estimate.value is None or len(tallies) < FEWEST_BATCHES:
        return reading
    spread = _Spread(question, tallies, days, adds=shares_ids(pooled))
    if reading.contrasts is None:
        return spread.of_lowest(reading)
    if not reading.estimators:
        return spread.of_pairs(reading, [None])
    each = {estimator: spread.of_pairs(own, [estimator]) for estimator, own in reading.estimators.items()}
    alone = {estimator: spread.of_pairs(own, [estimator]) for estimator, own in reading.alone.items()}
    return replace(spread.of_pairs(reading, list(each)), estimators=each, alone=alone)


def as_judged(reading: Measurement) -> Measurement:
    """A reading whose pairs' own intervals end at the bounds that decide a failure, which allow for every pair.

    The interval that a sentence quotes is then outside the limit just when the reading's estimate is.
    """
    contrasts = reading.contrasts
    if contrasts is None:
        return reading
    own = Bounds(contrasts.own.value, np.fmin(contrasts.own.low, contrasts.at_least), contrasts.own.high)
    return replace(
        reading,
        contrasts=replace(contrasts, own=own),
        estimators={estimator: as_judged(one) for estimator, one in reading.estimators.items()},
        alone={estimator: as_judged(one) for estimator, one in reading.alone.items()},
    )


class _Spread:
    """How the batches of one limit vary.

    If people come back, the ordinary bounds are mostly about who they are, which no batch-to-batch change shows. The
    two sources of error then add. Otherwise the batches' variation includes the ordinary error, and the larger counts.
    """

    def __init__(self, question: Question, tallies: Sequence[Counts], days: int, *, adds: bool) -> None:
        self.question = question
        self.tallies = tallies
        self.combine = np.hypot if adds else np.maximum
        self.waves = _waves(len(tallies), days)

    def of_pairs(self, reading: Measurement, estimators: Sequence[Estimator | None]) -> Measurement:
        """Widen every pair of a gap, by the estimator that varies most."""
        old = reading.contrasts
        assert old is not None
        errors = np.max([self._pair_errors(old, estimator) for estimator in estimators], axis=0)
        alpha = self.question.alpha
        value = old.own.value
        own = Bounds(
            value,
            self._moved(value, old.own.low, -1, errors, alpha / 2),
            self._moved(value, old.own.high, 1, errors, alpha / 2),
        )
        failing_tail = alpha / self.question.looks / max(len(old.pairs), 2)
        new = replace(
            old,
            own=own,
            clarity=old.at_least,
            at_most=self._moved(value, old.at_most, 1, errors, alpha),
            at_least=self._moved(value, old.at_least, -1, errors, failing_tail),
        )
        if new.as_ratio:  # A shortfall is then a negated ratio, which cannot pass zero.
            own = Bounds(value, own.low, np.minimum(own.high, 0))
            new = replace(new, own=own, at_most=np.minimum(new.at_most, 0))
        if not np.isfinite(value).any():
            return reading
        estimate = new.worst(np.nanmax(own.high))
        if new.as_ratio and new.reference is None:  # The lowest over the highest cannot pass one.
            estimate = Estimate(estimate.value, estimate.low, 1.0 if estimate.high is None else min(estimate.high, 1.0))
        return replace(reading, estimate=estimate, deciding=new.worst(new.at_most.max()), contrasts=new)

    def of_lowest(self, reading: Measurement) -> Measurement:
        """Widen a measure that is the lowest group's own value."""
        estimate = reading.estimate
        if reading.lowest is None or estimate.value is None or estimate.low is None or estimate.high is None:
            return reading
        metric = self.question.limit.measure.metrics[0]
        _, terms = self._terms(metric, [reading.lowest], None)
        error = self._error(terms)
        value = np.array([estimate.value])
        tail = self.question.alpha / 2 / self.question.looks
        low = self._moved(value, np.array([estimate.low]), -1, error, tail)
        high = self._moved(value, np.array([estimate.high]), 1, error, tail)
        return replace(reading, estimate=Estimate.of(estimate.value, max(low[0], 0), high[0]), deciding=None)

    def _moved(self, value: Floats, bound: Floats, side: int, errors: Floats, tail: float) -> Floats:
        """A bound on one side of the values, at least as far out as the batches' own variation puts it."""
        from scipy.special import stdtrit  # It is slow to import.

        with np.errstate(invalid="ignore"):
            reach = self.combine(np.abs(bound - value), -stdtrit(self.waves, tail) * errors)
            return np.where(np.isfinite(value), value + side * reach, bound)

    def _pair_errors(self, contrasts: Contrasts, estimator: Estimator | None) -> Floats:
        """(pairs,): the standard error of each pair's ratio or difference."""
        pairs = contrasts.pairs
        groups = contrasts.grouping.groups()
        errors = np.zeros(len(pairs))
        for row, metric in enumerate(contrasts.metrics):
            here = pairs.row == row
            lower, higher = pairs.lower[here], pairs.higher[here]
            means, terms = self._terms(metric, groups, estimator)
            if contrasts.as_ratio:
                with np.errstate(divide="ignore", invalid="ignore"):
                    ratios = means[lower] / means[higher]
                    of_pairs = (terms[:, lower] - ratios * terms[:, higher]) / means[higher]
            else:
                of_pairs = terms[:, higher] - terms[:, lower]
            errors[here] = self._error(np.where(np.isfinite(of_pairs), of_pairs, 0))
        return errors

    def _terms(self, metric: str, groups: Sequence[Group], estimator: Estimator | None) -> tuple[Floats, Floats]:
        """Each group's mean over the batches, (groups,), and each batch's part in its error, (batches, groups)."""
        place_of = {spelling_of(group): place for place, group in enumerate(groups)}
        values = np.zeros((len(self.tallies), len(groups)))
        sizes = np.zeros_like(values)
        for batch, tally in enumerate(self.tallies):
            measured = values_by_group(self.question, tally, metric, estimator)
            for spelling, (value, size) in measured.items():
                if spelling in place_of:
                    values[batch, place_of[spelling]] = value
                    sizes[batch, place_of[spelling]] = size
        shares = np.divide(sizes, sizes.sum(0), out=np.zeros_like(sizes), where=sizes > 0)
        means = (shares * values).sum(0)
        return means, shares * (values - means)

    def _error(self, terms: Floats) -> Floats:
        """The standard error of the sum of (batches, ...) terms."""
        times = (np.arange(len(terms)) + 0.5) / len(terms)
        waves = np.sqrt(2) * np.cos(np.pi * np.outer(np.arange(1, self.waves + 1), times))
        return np.asarray(np.sqrt(((waves @ terms) ** 2).mean(0)))


def spelling_of(group: Group) -> tuple[str, ...]:
    """What is the same for a group however its values are spelt."""
    return tuple(fold(value) for value in group.values())


def values_by_group(
    question: Question, tally: Counts, metric: str, estimator: Estimator | None = None
) -> dict[tuple[str, ...], tuple[float, float]]:
    """Each group's value of a metric and the weight behind it, by its folded values. Undefined ones are left out."""
    measured: CountedRate | BoundedValues
    if estimator is not None and isinstance(tally, Tally):
        measured = inferred_values(tally, metric, estimator, question.alpha)
    else:
        plain = tally.without_ids() if isinstance(tally, Tally) else tally
        measured = question.limit.measure.by_group(plain, question.by, metric)
    if isinstance(measured, CountedRate):
        values, sizes = measured.value, measured.hits.weights + measured.misses.weights
    else:
        values, sizes = measured.bounds.value, measured.people
    return {
        spelling_of(group): (value, size)
        for group, value, size in zip(measured.grouping.groups(), values.tolist(), sizes.tolist(), strict=True)
        if np.isfinite(value)
    }
