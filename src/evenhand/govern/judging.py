"""What the evidence makes of one limit: its reading, its verdict, and both as a sentence.

A limit passes if the whole interval of its measure is inside the bound, and fails if the whole interval is outside.
Otherwise it is inconclusive. How each measure gets its interval is in `evenhand.govern.measures`.
"""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from evenhand.data.cells import Cells
from evenhand.data.counts import Counts
from evenhand.govern.coverage import ROUNDING
from evenhand.govern.measures import Bound, By, Measurement, Question
from evenhand.govern.policy import Limit, Policy
from evenhand.metrics.catalogue import title_of
from evenhand.metrics.criteria import IntervalVerdict, verdict
from evenhand.metrics.table import group_name
from evenhand.parts import Estimate

Verdict = IntervalVerdict

_WORST_FIRST: tuple[Verdict, ...] = ("fail", "inconclusive", "pass")
_MOST_GROWTH = 10_000.0
"""A limit that this many times the people would not settle is too near its bound."""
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


def worst_verdict(verdicts: Iterable[Verdict]) -> Verdict:
    """A failure outranks a doubt, and a doubt a pass."""
    return min(verdicts, key=_WORST_FIRST.index, default="pass")


def people_to_settle(question: Question, tally: Counts) -> int | None:
    """How many more people would settle a limit, if every rate and every group's share stayed as it is.

    Multiplying every sum in the tally by one factor keeps the rates, and narrows the interval. The least factor
    that gives a pass or a fail is found by bisection on a log scale. None means that no factor in range does.
    """
    measure = question.limit.measure
    # Groups that are too small today stay out, though they would grow too.
    cells = tally.cells.where(measure.coverage(question, tally).judged)

    def is_settled_by(growth: float) -> bool:
        grown = Cells(cells.keys, {name: amounts * growth for name, amounts in cells.sums.items()})
        reading = measure.read(question, replace(tally, cells=grown))
        return judged(question.limit, reading.estimate) != "inconclusive"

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
    more_people = (enough - 1) * tally.n
    to_two_figures = int(float(f"{more_people:.2g}"))
    return max(to_two_figures, 1)


def sentence(limit: Limit, reading: Measurement, confidence: float, favorable: str) -> str:
    """The measure and its limit, as a sentence that can be quoted."""
    estimate = reading.estimate
    if estimate.value is None:
        return f"It cannot be measured. {estimate.reason}"
    in_points = limit.bound.kind == "max_difference" and limit.measure.share
    value = _figure(estimate.value, in_points)
    low = _figure(estimate.low, in_points)
    high = _figure(estimate.high, in_points)
    interval = f"({100 * confidence:g}% interval {low} to {high})"
    rule = _rule(limit.bound, in_points)

    gap = reading.gap
    if gap is None:
        whose = f", that of {group_name(reading.lowest)}," if reading.lowest else ""
        return f"The {limit.measure.title}{whose} is {value} {interval}. {rule}"
    if limit.bound.kind == "min_ratio":
        relation = "times that"
    elif in_points:
        relation = "points below that"
    else:
        relation = "below that"
    metric = _metric_title(gap.metric, favorable)
    lowest = group_name(gap.lowest or {})
    highest = group_name(gap.highest or {})
    return f"The {metric} for {lowest} is {value} {relation} for {highest} {interval}. {rule}"


def _figure(value: float | None, in_points: bool) -> str:
    if value is None:
        return "unbounded"
    return f"{100 * value:.1f}" if in_points else f"{value:.3f}"


def _rule(bound: Bound, in_points: bool) -> str:
    direction = "at least" if bound.is_floor else "at most"
    amount = f"{100 * bound.value:g} points" if in_points else f"{bound.value:g}"
    return f"The limit is {direction} {amount}."


def _metric_title(metric: str, favorable: str) -> str:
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
