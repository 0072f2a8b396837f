"""Thresholds for the cells that no limit constrains, because an attribute is missing there."""

from collections.abc import Sequence

import numpy as np

from evenhand.mitigate.certifying import Solution
from evenhand.mitigate.curves import Curve
from evenhand.mitigate.people import People
from evenhand.mitigate.rule import Steps, ThresholdRule

_FEWEST_FOR_OWN_RULE = 200


class Borrowing:
    """Gives such a cell the thresholds of the largest constrained group that agrees with what is known of it.

    So women of unknown race are treated as other women are, and a few people's labels cannot make a rule that accepts
    everyone like them. A cell that has nothing in common with any group keeps its own rule if it has enough rows.
    `present` is a threshold under which no cell may be worse off, given the `favorable` decision.
    """

    def __init__(
        self, people: People, curves: Sequence[Curve], present: float | None = None, favorable: str | None = None
    ) -> None:
        self._curves = curves
        self._present = present
        self._favorable = favorable
        self.lenders = _lenders(people)

    def applied(self, solution: Solution) -> Solution:
        """A solution in which every borrower has its lender's thresholds."""
        if not self.lenders:
            return solution
        assert isinstance(solution.rule, ThresholdRule)
        steps = list(solution.rule.steps)
        selected = solution.selected.copy()
        for borrower, lender in self.lenders.items():
            curve = self._curves[borrower]
            steps[borrower] = self._no_worse(steps[lender], curve)
            selected[borrower] = curve.selected_by(steps[borrower])
        return Solution(ThresholdRule(solution.rule.groups, steps), selected)

    def _no_worse(self, steps: Steps, curve: Curve) -> Steps:
        if self._present is None:
            return steps
        present_steps = ((self._present, 1.0),)
        change = curve.selected_by(steps).sum() - curve.selected_by(present_steps).sum()
        is_worse = change < 0 if self._favorable == "positive" else change > 0
        return present_steps if is_worse else steps


def _lenders(people: People) -> dict[int, int]:
    """For each cell that borrows, the group that it borrows from."""
    sizes = np.bincount(people.group, minlength=len(people.groups))
    constrained = np.flatnonzero(people.fully_known).tolist()
    largest_first = sorted(constrained, key=lambda group: -sizes[group])
    lenders = {}
    for cell in np.flatnonzero(~people.fully_known).tolist():
        known = {(name, value) for name, value in people.groups[cell].items() if value is not None}
        alike = [group for group in largest_first if known <= people.groups[group].items()]
        if known and alike:
            lenders[cell] = alike[0]
        elif sizes[cell] < _FEWEST_FOR_OWN_RULE:
            lenders[cell] = largest_first[0]
    return lenders
