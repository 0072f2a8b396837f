"""Thresholds put at order statistics of held-out rows.

The tuning rows choose each group's rate, and the held-out rows say which score gives it. A group's true rate then
differs from its target by the noise of one sample, where a rule that is tuned and then tested meets that of two.
"""

from collections.abc import Sequence

import numpy as np

from evenhand.mitigate.certifying import Solution
from evenhand.mitigate.curves import Curve
from evenhand.mitigate.program import Goal, counted_labels
from evenhand.mitigate.rule import Steps, ThresholdRule
from evenhand.stats.bounds import Floats

_WIDEST_UNSPLIT = 0.004
"""People with one score are split by a draw only if they are more than this share of a rate's denominator."""


def placed(solution: Solution, goal: Goal, tuned: Floats, held_out: Sequence[Curve]) -> Solution:
    """The rule that has, on the `held_out` curves, the rate that a solution has on its (groups, labels) `tuned` rows.

    The goal must have one rate.
    """
    assert isinstance(solution.rule, ThresholdRule)
    counted = counted_labels(goal.rates[0])
    steps = list(solution.rule.steps)
    for group in np.flatnonzero(goal.bound).tolist():
        target = (solution.selected[group] @ counted) / (tuned[group] @ counted)
        steps[group] = _steps_at(held_out[group], counted, target)
    return Solution(ThresholdRule(solution.rule.groups, steps), solution.selected)


def _steps_at(curve: Curve, counted: Floats, target: float) -> Steps:
    """The steps that select a `target` share of the people with the (labels,) `counted` labels."""
    reached = curve.selected @ (counted / (curve.totals @ counted))
    above = int(np.searchsorted(reached, target).clip(1, curve.last_cut))
    jump = reached[above] - reached[above - 1]
    share = float(np.clip((target - reached[above - 1]) / jump, 0, 1)) if jump else 0.0
    if jump <= _WIDEST_UNSPLIT:
        share = round(share)
    return curve.steps(np.array([above - 1, above]), np.array([1 - share, share]))
