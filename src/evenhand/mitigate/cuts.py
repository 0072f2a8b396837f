"""The best choice among each group's cuts: one cut for each group, or a mix of them."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from evenhand.mitigate.borrowing import Borrowing
from evenhand.mitigate.certifying import Solution
from evenhand.mitigate.curves import Curve
from evenhand.mitigate.people import People
from evenhand.mitigate.program import ROUNDING, Goal
from evenhand.mitigate.rule import ThresholdRule
from evenhand.stats.bounds import Floats, Ints
from evenhand.stats.programs import Matrix, best_mix

_MOST_CUTS = 400
_MOST_WINDOWS = 4000
_MOST_WINDOWS_EACH = 250
"""For each of several rates, whose windows are tried in every combination."""


def spread_cuts(first: int, last: int) -> Ints:
    """Evenly spaced cuts, few enough to try them all."""
    count = min(_MOST_CUTS, last - first + 1)
    return np.unique(np.linspace(first, last, count).round().astype(np.intp))


def mixed_solution(people: People, curves: Sequence[Curve], cuts: Sequence[Ints], shares: Sequence[Floats]) -> Solution:
    """The rule that gives each group's cuts these shares."""
    steps = []
    selected = []
    for curve, own_cuts, own_shares in zip(curves, cuts, shares, strict=True):
        steps.append(curve.steps(own_cuts, own_shares))
        selected.append(own_shares @ curve.selected[own_cuts])
    return Solution(ThresholdRule(people.groups, steps), np.array(selected))


def single_solution(people: People, curves: Sequence[Curve], chosen: Sequence[int]) -> Solution:
    """The rule with one cut for each group."""
    return mixed_solution(people, curves, [np.array([cut]) for cut in chosen], [np.ones(1) for _ in chosen])


class _Runs(NamedTuple):
    """For each combination of windows, the first of a group's candidates inside it and the one after the last."""

    first: Ints
    end: Ints


def best_single_cuts(
    curves: Sequence[Curve],
    cuts: Sequence[Ints],
    goal: Goal,
    margins: Sequence[Floats] | None = None,
) -> list[int] | None:
    """One of each group's `cuts`, so that the goal is met at the least loss. None if it cannot be met.

    Given a margin for each cut, it makes the largest margin least instead. Every window that the groups' rates
    could share is tried. Rates move one way with the cut, so a group's candidates inside a window are a run.
    """
    rates = []
    losses = []
    for group, (curve, own_cuts) in enumerate(zip(curves, cuts, strict=True)):
        own_rates = goal.rates_of(curve.selected[own_cuts], curve.totals)
        rates.append(goal.corrected(own_rates, np.array([group])))
        losses.append(goal.loss(curve.selected[own_cuts], curve.totals))
    costs = losses if margins is None else margins
    combine = np.add if margins is None else np.maximum

    bound = np.flatnonzero(goal.bound).tolist()
    anchors = _anchors(rates, goal)
    runs = {group: _runs(rates[group], [goal.window(values, group) for values in anchors]) for group in bound}
    total = np.zeros([len(values) for values in anchors])
    for group in bound:
        total = combine(total, _cheapest(costs[group], runs[group]))
    best = np.unravel_index(total.argmin(), total.shape)
    if np.isinf(total[best]):
        return None

    chosen = []
    for group, (own_cuts, own_costs) in enumerate(zip(cuts, costs, strict=True)):
        allowed = slice(runs[group].first[best], runs[group].end[best]) if group in runs else slice(None)
        chosen.append(int(own_cuts[allowed][own_costs[allowed].argmin()]))
    return chosen


def _anchors(rates: Sequence[Floats], goal: Goal) -> list[Floats]:
    """For each rate, the values to try as a window's anchor, given each group's (rates, candidates)."""
    if goal.reference is not None:
        return [np.unique(values) for values in rates[goal.reference]]
    most = _MOST_WINDOWS if len(goal.rates) == 1 else _MOST_WINDOWS_EACH
    anchors = []
    for reached in np.concatenate([rates[group] for group in np.flatnonzero(goal.bound).tolist()], axis=1):
        values = np.unique(reached)
        if len(values) > most:
            values = values[np.linspace(0, len(values) - 1, most).astype(int)]
        anchors.append(values)
    return anchors


def _runs(rates: Floats, windows: Sequence[tuple[Floats, Floats]]) -> _Runs:
    """Where one group's (rates, candidates) lie inside the windows. The result has an axis for each rate."""
    firsts = []
    ends = []
    for values, (lowest, highest) in zip(rates, windows, strict=True):
        lows = lowest - ROUNDING
        highs = highest + ROUNDING
        if values[0] <= values[-1]:
            firsts.append(np.searchsorted(values, lows))
            ends.append(np.searchsorted(values, highs, side="right"))
        else:
            firsts.append(np.searchsorted(-values, -highs))
            ends.append(np.searchsorted(-values, -lows, side="right"))
    return _Runs(functools.reduce(np.maximum.outer, firsts), functools.reduce(np.minimum.outer, ends))


def _cheapest(costs: Floats, runs: _Runs) -> Floats:
    """The least of some (candidates,) costs in each run, and infinity in an empty run."""
    size = len(costs)
    before_first = np.tri(size, k=-1, dtype=bool)
    by_first_and_last = np.minimum.accumulate(np.where(before_first, np.inf, costs), axis=1)
    first = runs.first.clip(max=size - 1)
    last = (runs.end - 1).clip(min=0)
    return np.where(runs.first < runs.end, by_first_and_last[first, last], np.inf)


@dataclass(frozen=True)
class Demands:
    """What a rule must do besides meeting its goal."""

    budget: float | None
    min_accuracy: float | None
    present: Sequence[int] | None
    """Each group's present cut, if its favourable rate may not fall."""
    favorable: str | None


class HullProgram:
    """The exact optimum: one linear program whose candidates are the corners of every group's hull."""

    def __init__(self, people: People, curves: Sequence[Curve], demands: Demands, borrowing: Borrowing) -> None:
        self._borrowing = borrowing
        self._people = people
        self._curves = curves
        self._demands = demands
        self._cuts = [curve.hull() for curve in curves]
        self._owner = np.repeat(np.arange(len(curves)), [len(cuts) for cuts in self._cuts])
        self._selected = np.concatenate([curve.selected[cuts] for curve, cuts in zip(curves, self._cuts, strict=True)])
        self._totals = people.totals()[self._owner]
        self._everyone = people.totals().sum()

    def solve(self, goal: Goal) -> Solution | None:
        """The least costly mix of cuts that meets a goal and the demands, if there is one."""
        solution = self._best(goal, self._selected)
        if solution is None:
            return None
        first = self._borrowing.applied(solution)
        borrowers = list(self._borrowing.lenders)
        if not borrowers or (self._demands.budget is None and self._demands.min_accuracy is None):
            return first
        # These demands count everyone, so the other groups are fitted again around what the borrowers now get.
        is_settled = np.isin(self._owner, borrowers)[:, None]
        second = self._best(goal, np.where(is_settled, first.selected[self._owner], self._selected))
        if second is None:
            return None
        assert isinstance(first.rule, ThresholdRule)
        assert isinstance(second.rule, ThresholdRule)
        steps = list(second.rule.steps)
        for borrower in borrowers:
            steps[borrower] = first.rule.steps[borrower]
            second.selected[borrower] = first.selected[borrower]
        return Solution(ThresholdRule(self._people.groups, steps), second.selected)

    def _best(self, goal: Goal, selected: Floats) -> Solution | None:
        """The optimum, given the (candidates, labels) weight that each candidate selects."""
        bound = np.flatnonzero(goal.bound)
        rates = goal.corrected(goal.rates_of(selected, self._totals), self._owner)
        left, free, right = goal.rows([self._by_group(values)[bound] for values in rates])
        for more_left, more_right in self._demanded(goal, selected):
            left = sparse.vstack([left, sparse.csr_array(more_left)])
            free = sparse.vstack([free, sparse.csr_array((len(more_right), free.shape[1]))])
            right = np.concatenate([right, more_right])
        loss = goal.loss(selected, self._totals) / self._everyone
        mix = best_mix(loss, left, free, right, blocks=self._owner)
        if mix is None:
            return None
        shares = [mix.shares[self._owner == group] for group in range(len(self._curves))]
        return mixed_solution(self._people, self._curves, self._cuts, shares)

    def _by_group(self, values: Floats) -> Matrix:
        """(groups, candidates), with each candidate's value in the row of its own group."""
        return sparse.csr_array((values, (self._owner, np.arange(len(self._owner)))))

    def _demanded(self, goal: Goal, selected: Floats) -> Iterator[tuple[Matrix, Floats]]:
        """The two sides of `left @ shares <= right` for each demand."""
        demands = self._demands
        share_selected = selected.sum(1) / self._everyone
        if demands.budget is not None:
            yield np.array([share_selected, -share_selected]), np.array([demands.budget, -demands.budget])
        if demands.min_accuracy is not None:
            error_rate = goal.errors(selected, self._totals) / self._everyone
            yield np.array([error_rate]), np.array([1 - demands.min_accuracy])
        if demands.present is not None:
            now = [curve.selected[cut].sum() for curve, cut in zip(self._curves, demands.present, strict=True)]
            sign = -1 if demands.favorable == "positive" else 1  # At least as many selected as now, or at most.
            yield self._by_group(sign * share_selected), sign * np.array(now) / self._everyone
