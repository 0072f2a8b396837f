"""A limit on a rate, for groups that are known only as probabilities. A pass or a failure needs both estimators."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from evenhand.data.columns import PROBABILITIES
from evenhand.data.tally import Tally
from evenhand.govern.contrasts import Contrasts
from evenhand.govern.coverage import Coverage, coverage_of
from evenhand.govern.measures.base import ONE_GROUP, BoundedValues, Measurement, Question
from evenhand.govern.measures.gaps import held_to_limit
from evenhand.metrics.catalogue import metric_named
from evenhand.metrics.inferred import ExpectedCounts, InferredRates, widened_for_independence
from evenhand.parts import Estimate
from evenhand.stats.bounds import Bounds
from evenhand.stats.membership import Estimator, envelope


def inferred_coverage(question: Question, tally: Tally) -> Coverage:
    """What a limit covers. Every cell is judged, since a small group's chances still help to tell the rest apart."""
    expected = ExpectedCounts.of(tally)
    coverage = coverage_of(question.policy, expected, question.by, expected.totals)
    return replace(coverage, judged=np.ones(len(tally.cells), dtype=bool))


def inferred_gap(question: Question, tally: Tally, names: Sequence[str]) -> Measurement:
    """The worst gap in some rates, with bounds that hold both estimators'."""
    coverage = inferred_coverage(question, tally)
    rates = InferredRates.of(tally)
    too_small = {small.group[PROBABILITIES] for small in coverage.too_small}
    judged = np.array([name not in too_small for name in rates.names], dtype=bool)
    if judged.sum() < 2:
        return Measurement(Estimate(None, reason=ONE_GROUP)).within(coverage)
    expected = replace(rates.expected, cells=rates.expected.cells.where(judged))
    tables = rates.measured({name: metric_named(name) for name in names}, question.alpha, judged)
    readings = {
        estimator: held_to_limit(question, expected, table, range(len(names))) for estimator, table in tables.items()
    }
    return _agreed(readings).within(coverage)


def _agreed(readings: Mapping[Estimator, Measurement]) -> Measurement:
    """One reading whose value is the worse of the two. A pair fails only if that same pair fails by both."""
    parts: list[Contrasts] = []
    for reading in readings.values():
        if reading.estimate.value is None or reading.contrasts is None:
            return Measurement(Estimate(None, reason=reading.estimate.reason), doubts=reading.doubts)
        parts.append(reading.contrasts)
    weighted, regression = parts
    if len(weighted.pairs) != len(regression.pairs):
        return Measurement(Estimate(None, reason="By one estimator, every group's rate is zero."))

    spanned = envelope([weighted.own, regression.own])
    both = replace(
        weighted,
        own=Bounds(np.maximum(weighted.own.value, regression.own.value), spanned.low, spanned.high),
        at_most=np.maximum(weighted.at_most, regression.at_most),
        at_least=np.minimum(weighted.at_least, regression.at_least),
    )

    # Each estimator's own figures are quoted for the pair that the two together show best.
    estimators = {
        estimator: replace(reading, contrasts=replace(part, at_least=both.at_least))
        for (estimator, reading), part in zip(readings.items(), parts, strict=True)
    }
    return Measurement(
        both.worst(np.nanmax(both.own.high)),
        doubts=list(dict.fromkeys(doubt for reading in readings.values() for doubt in reading.doubts)),
        deciding=both.worst(both.at_most.max()),
        contrasts=both,
        estimators=estimators,
        alone=readings,
    )


def inferred_values(tally: Tally, metric: str, estimator: Estimator, alpha: float) -> BoundedValues:
    """One estimator's values for every group of a batch, for a monitor that takes the groups as independent."""
    rates = InferredRates.of(tally)
    if not rates.names:  # Nobody in the batch has probabilities.
        return BoundedValues(rates.grouping, Bounds(*np.empty((3, 0))), rates.people)
    named = metric_named(metric)
    bounds = widened_for_independence(rates.bounds(estimator, named, alpha / 2, clipped=False))
    return BoundedValues(rates.grouping, bounds, np.min([rates.people_among(part) for part in named.parts], axis=0))
