"""The two groups behind a limit's reading, with the value of each, so that a report can name them."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from evenhand.data.counts import Counts
from evenhand.data.tally import Tally
from evenhand.govern import judging
from evenhand.govern.contrasts import Contrasts
from evenhand.govern.measures import CountedRate, Measurement, Question
from evenhand.govern.policy import Limit
from evenhand.monitor.status import EstimatorReading, GroupPair, WorstPair
from evenhand.monitor.variation import spelling_of
from evenhand.parts import changed

METHODS = {"weighted": "weighting", "regression": "regression"}
"""Each estimator, after the word "by"."""


def worst_pair(question: Question, measured: Measurement, tally: Counts) -> WorstPair | None:
    """The pair that a reading's sentence quotes. With two estimators, each has its own instead."""
    if measured.contrasts is None or measured.estimators or measured.estimate.value is None:
        return None
    pair = _surest(measured.contrasts)
    return changed(pair, among=_denominator(question, tally, pair))


def widest_pair(measured: Measurement) -> GroupPair | None:
    """The two groups whose gap is a reading's figure. None if it is no one pair's."""
    contrasts, value = measured.contrasts, measured.estimate.value
    if contrasts is None or measured.estimators or value is None:
        return None
    pair = contrasts.widest
    if pair.estimate.value is None or not math.isclose(abs(pair.estimate.value), value):
        return None
    return GroupPair(group=pair.group, against=pair.against)


def loosest_pair(measured: Measurement) -> GroupPair | None:
    """The two groups whose gap is the worse end of a pooled reading's interval. None if it is no one pair's."""
    contrasts, estimate = measured.contrasts, measured.estimate
    if contrasts is None or measured.estimators or estimate.value is None or np.isnan(contrasts.own.high).all():
        return None
    end = estimate.low if contrasts.as_ratio else estimate.high
    if end is None or end != contrasts.in_limit_terms(np.nanmax(contrasts.own.high)):
        return None
    pair = contrasts.farthest_reaching
    return GroupPair(group=pair.group, against=pair.against)


def estimator_readings(limit: Limit, measured: Measurement) -> tuple[EstimatorReading, ...]:
    """What each estimator shows alone. Both quote one pair: that for which either has the best evidence of a gap."""
    contrasts = [own.contrasts for own in measured.alone.values() if own.contrasts is not None]
    if not contrasts:
        return ()
    best = max(contrasts, key=lambda one: one.at_least.max())
    return tuple(
        EstimatorReading(
            estimator=estimator.value,
            estimate=own.estimate,
            verdict=judging.judged_reading(limit, own),
            pair=_surest(replace(own_contrasts, at_least=best.at_least, at_most=best.at_most, clarity=best.clarity)),
        )
        for (estimator, own), own_contrasts in zip(measured.alone.items(), contrasts, strict=True)
    )


def disagreement(estimators: Sequence[EstimatorReading]) -> str:
    """The sentence for a limit that an estimator fails, and that the two together do not."""
    standing = {"fail": "surely outside the limit", "pass": "surely inside it", "inconclusive": "not surely outside it"}
    first, second = sorted(estimators, key=lambda one: one.verdict != "fail")
    if second.verdict == "fail":
        return "The two estimators disagree: each puts another pair of groups surely outside the limit."
    return (
        f"The two estimators disagree: by {METHODS[first.estimator]} it is {standing[first.verdict]}, and by "
        f"{METHODS[second.estimator]} it is {standing[second.verdict]}."
    )


def _surest(contrasts: Contrasts) -> WorstPair:
    pair = contrasts.surest
    value, against_value = contrasts.surest_values
    return WorstPair(
        metric=pair.metric,
        group=pair.group,
        against=pair.against,
        estimate=pair.estimate,
        value=value,
        against_value=against_value,
    )


def _denominator(question: Question, tally: Counts, pair: WorstPair) -> int | None:
    """The rows that the group's rate is taken over. None if its value is no plain rate."""
    if not isinstance(tally, Tally):
        return None
    counted = question.limit.measure.by_group(tally.without_ids(), question.by, pair.metric)
    if not isinstance(counted, CountedRate):
        return None
    place = [spelling_of(group) for group in counted.grouping.groups()].index(spelling_of(pair.group))
    return round(float(counted.hits.people[place] + counted.misses.people[place]))
