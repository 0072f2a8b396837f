"""What the evidence makes of one limit: its reading, its verdict, and both as a sentence.

A limit passes if one bound on its measure is inside it, and fails if the opposite bound is outside. Otherwise it is
inconclusive. How each measure gets its bounds is in `evenhand.govern.measures`.
"""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from evenhand.data.cells import Cells
from evenhand.data.counts import Counts
from evenhand.errors import percentage_points
from evenhand.govern.contrasts import PairCheck
from evenhand.govern.coverage import ROUNDING, people_in, shares_ids
from evenhand.govern.measures import Bound, By, Measurement, Question
from evenhand.govern.policy import Limit, Policy
from evenhand.metrics.catalogue import title_of
from evenhand.metrics.criteria import IntervalVerdict, verdict
from evenhand.metrics.table import group_name
from evenhand.parts import Estimate
from evenhand.stats.membership import Estimator

Verdict = IntervalVerdict

_WORST_FIRST: tuple[Verdict, ...] = ("fail", "inconclusive", "pass")
_MOST_GROWTH = 10_000.0
"""A limit that this many times the people would not settle is too near its bound."""
_MOST_DIGITS = 6
_HALVINGS = 9
"""Steps of bisection. They narrow the growth down to 10,000 ** (1 / 2**9), or 2%."""


def measure_limit(policy: Policy, limit: Limit, by: By, tally: Counts, checks: int = 1) -> Measurement:
    """Measure a limit on a tally. A failure must hold after allowing for `checks` simultaneous checks."""
    return limit.measure.read(Question(policy, limit, by, checks), tally)


def judged(limit: Limit, estimate: Estimate, *, point: bool = False) -> Verdict:
    """Hold an estimate against a limit's bound: by its interval, or with `point` by its value alone."""
    if estimate.value is None:
        return "inconclusive"
    if point:
        estimate = Estimate(estimate.value, low=estimate.value, high=estimate.value)
    bound = limit.bound
    if bound.is_floor:
        return verdict(estimate.low, estimate.high, at_least=bound.value - ROUNDING)
    return verdict(estimate.low, estimate.high, at_most=bound.value + ROUNDING)


def judged_reading(limit: Limit, reading: Measurement, *, point: bool = False) -> Verdict:
    """`judged`, for a whole reading. Two estimators' values give a verdict only if they give the same."""
    if point and reading.estimators:
        verdicts = {judged(limit, own.estimate, point=True) for own in reading.estimators.values()}
        return verdicts.pop() if len(verdicts) == 1 else "inconclusive"
    return judged(limit, reading.deciding or reading.estimate, point=point)


def deciding_bounds(limit: Limit, reading: Measurement) -> tuple[float | None, float | None]:
    """The bound that decides a pass, and the one that decides a failure."""
    estimate = reading.deciding or reading.estimate
    if limit.bound.is_floor:
        return estimate.low, estimate.high
    return estimate.high, estimate.low


def worst_verdict(verdicts: Iterable[Verdict]) -> Verdict:
    """A failure outranks a doubt, and a doubt a pass."""
    return min(verdicts, key=_WORST_FIRST.index, default="pass")


def people_to_settle(question: Question, tally: Counts) -> int | None:
    """How many more people would settle a limit, if every rate and every group's share stayed as it is.

    Multiplying every sum in the tally by one factor keeps the rates, and narrows the interval. The least factor
    that gives a pass or a fail is found by bisection on a log scale. None means that no factor in range does.

    With an id, larger sums would be more rows of the same people. There the bounds are drawn in by the square root
    of the factor instead, as new people with as many rows each would draw them in.
    """
    measure = question.limit.measure
    # Groups that are too small today stay out, though they would grow too.
    cells = tally.cells.where(measure.coverage(question, tally).judged)

    def is_settled_by(growth: float) -> bool:
        if shares_ids(tally):
            reading = measure.read(replace(question, growth=growth), tally)
        else:
            grown = Cells(cells.keys, {name: amounts * growth for name, amounts in cells.sums.items()})
            reading = measure.read(question, replace(tally, cells=grown))
        return judged(question.limit, reading.deciding or reading.estimate) != "inconclusive"

    too_little = 1.0
    enough = _MOST_GROWTH
    if not is_settled_by(enough):
        return None
    for _ in range(_HALVINGS):
        middle = math.sqrt(too_little * enough)
        if is_settled_by(middle):
            enough = middle
        else:
            too_little = middle
    more_people = (enough - 1) * (people_in(tally) or tally.n)
    to_two_figures = int(float(f"{more_people:.2g}"))
    return max(to_two_figures, 1)


def sentence(limit: Limit, reading: Measurement, confidence: float, favorable: str) -> str:
    """The measure and its limit, as a sentence that can be quoted. Of a gap, it gives the best-evidenced pair."""
    if reading.estimate.value is None:
        return f"It cannot be measured. {reading.estimate.reason}"
    rule = _rule(limit)
    if reading.estimators:
        return f"{_by_each_estimator(limit, reading, confidence, favorable)} {rule}"
    if reading.contrasts is not None:
        return f"{pair_sentence(limit, reading.contrasts.surest, confidence, favorable)} {rule}"
    value = _figure(reading.estimate.value, _in_points(limit))
    interval = _interval(limit, reading.estimate, confidence)
    if not reading.lowest:
        return f"The {limit.measure.title} is {value} {interval}. {rule}"
    return (
        f"The {limit.measure.title}, that of {group_name(reading.lowest)}, is {value}. The true lowest may be another "
        f"group's {interval}. {rule}"
    )


def _by_each_estimator(limit: Limit, reading: Measurement, confidence: float, favorable: str) -> str:
    sentences = []
    for estimator, own in reading.estimators.items():
        assert own.contrasts is not None
        pair = pair_sentence(limit, own.contrasts.surest, confidence, favorable)
        method = "weighting" if estimator is Estimator.WEIGHTED else "regression"
        sentences.append(f"By {method}, the {pair.removeprefix('The ')}")
    return " ".join(sentences)


def pair_sentence(limit: Limit, pair: PairCheck, confidence: float, favorable: str) -> str:
    """Two groups, with their own interval."""
    estimate = pair.estimate
    if limit.bound.kind == "min_ratio":
        relation = "times"
    elif (estimate.value or 0) > 0:
        relation = "above"
    else:
        relation = "below"
        estimate = Estimate(_negated(estimate.value), _negated(estimate.high), _negated(estimate.low))
    metric = metric_title(pair.metric, favorable)
    interval = _interval(limit, estimate, confidence)
    if relation != "times" and (estimate.low or 0) < 0 < (estimate.high or 0):
        interval = _interval_across_zero(limit, pair.estimate, confidence)
    where = f", within {group_name(pair.stratum)}," if pair.stratum else ""
    return (
        f"The {metric} for {group_name(pair.group)}{where} is {_amount(limit, estimate.value)} {relation} that for "
        f"{group_name(pair.against)} {interval}."
    )


def deciding_sentence(question: Question, reading: Measurement, outcome: Verdict) -> str:
    """The bound that gave a measure its verdict, and what that bound allows for."""
    limit = question.limit
    passing, failing = deciding_bounds(limit, reading)
    confidence = f"{100 * question.policy.gate.confidence:g}%"
    contrasts = reading.contrasts
    passing_side, failing_side = ("lower", "upper") if limit.bound.is_floor else ("upper", "lower")
    bound = "bound over both estimators" if reading.estimators else "bound"
    if outcome == "fail":
        allowed_for = []
        if contrasts is not None and len(contrasts.pairs) > 1:
            allowed_for.append(f"{len(contrasts.pairs):,} comparisons of groups")
        if question.looks > 1:
            allowed_for.append(f"{question.looks} checks")
        allowance = f", allowing for {' and '.join(allowed_for)}," if allowed_for else ""
        return f"The {confidence} {failing_side} {bound}{allowance} is {_amount(limit, failing)}, outside the limit."

    kind = f"one-sided {confidence}" if reading.deciding else confidence
    whose = ""
    if contrasts is not None and contrasts.loosest != contrasts.surest:
        loosest = contrasts.loosest
        if loosest.passing_bound is not None and math.isclose(loosest.passing_bound, passing or 0):
            whose = f", set by {pair_name(loosest, question.favorable, contrasts.surest.metric)},"
    standing = "inside the limit" if outcome == "pass" else "and a pass needs it inside the limit"
    return f"The {kind} {passing_side} {bound}{whose} is {_amount(limit, passing)}, {standing}."


def pair_name(pair: PairCheck, favorable: str, usual_metric: str | None) -> str:
    """A pair in prose, with its metric if that is not the usual one."""
    name = f"{group_name(pair.group)} against {group_name(pair.against)}"
    if pair.metric != usual_metric:
        name += f" in the {metric_title(pair.metric, favorable)}"
    if pair.stratum:
        name += f" within {group_name(pair.stratum)}"
    return name


def _negated(value: float | None) -> float | None:
    return None if value is None else 0.0 - value


def _in_points(limit: Limit) -> bool:
    return limit.bound.kind == "max_difference" and limit.measure.share


def _amount(limit: Limit, value: float | None) -> str:
    figure = "unbounded" if value is None else beside_limit(value, limit.bound.value, in_points=_in_points(limit))
    if _in_points(limit) and value is not None:
        return f"{figure} points"
    return f"{figure} {limit.measure.unit}".strip()


def beside_limit(value: float, limit: float, *, in_points: bool) -> str:
    """A figure to the usual digits, or to more where those would round its size onto the limit."""
    scale, digits = (100, 1) if in_points else (1, 3)
    size, line = scale * abs(value), scale * abs(limit)
    while digits < _MOST_DIGITS and abs(size - line) > scale * ROUNDING and round(size, digits) == round(line, digits):
        digits += 1
    return f"{scale * value:z.{digits}f}"


def _interval_across_zero(limit: Limit, difference: Estimate, confidence: float) -> str:
    """Signs would be ambiguous after "below", so each end says its side."""
    below = _figure(_negated(difference.low), _in_points(limit))
    above = _figure(difference.high, _in_points(limit))
    return f"({100 * confidence:g}% interval {below} below to {above} above)"


def _interval(limit: Limit, estimate: Estimate, confidence: float) -> str:
    low = _figure(estimate.low, _in_points(limit))
    high = _figure(estimate.high, _in_points(limit))
    return f"({100 * confidence:g}% interval {low} to {high})"


def _figure(value: float | None, in_points: bool) -> str:
    if value is None:
        return "unbounded"
    return f"{100 * value:.1f}" if in_points else f"{value:.3f}"


def _rule(limit: Limit) -> str:
    bound = limit.bound
    direction = "at least" if bound.is_floor else "at most"
    amount = percentage_points(bound.value) if _in_points(limit) else f"{bound.value:g}"
    return f"The limit is {direction} {amount}."


def metric_title(metric: str, favorable: str) -> str:
    """The rate of the good decision is called favourable, whichever decision that is."""
    good_rate = "selection_rate" if favorable == "positive" else "non_selection_rate"
    return title_of("favorable_rate" if metric == good_rate else metric)


def distinct_titles(names: Sequence[str], bounds: Sequence[Bound]) -> list[str]:
    """The names of some checks, with the bound added to those that clash, and a number if that is the same too."""
    uses = Counter(names)
    seen = Counter[str]()
    titles = []
    for name, bound in zip(names, bounds, strict=True):
        title = name if uses[name] == 1 else f"{name} ({bound.kind} {bound.value})"
        seen[title] += 1
        titles.append(title if seen[title] == 1 else f"{title} number {seen[title]}")
    return titles
