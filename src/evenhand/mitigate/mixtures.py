"""Rules that mix several classifiers, and the search for the best mix."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from evenhand.mitigate.certifying import Solution
from evenhand.mitigate.people import People
from evenhand.mitigate.program import Goal
from evenhand.stats.bounds import Bools, Floats, Ints
from evenhand.stats.programs import Program, best_mix, generate

Member = bool | Callable[[Any], Bools]
"""One decision for everyone, or a function that decides for the rows of a table."""

_CONSTANTS: tuple[Member, ...] = (False, True)
"""They meet any goal, so every pool starts with them."""


@dataclass
class Inputs:
    """Some people, with each member's decisions for them once it has been asked."""

    table: Any
    size: int
    decisions: dict[int, Bools] = field(default_factory=dict)

    def of(self, member: Member) -> Bools:
        """One member's decisions."""
        key = id(member)
        if key not in self.decisions:
            self.decisions[key] = np.full(self.size, member) if isinstance(member, bool) else member(self.table)
        return self.decisions[key]


@dataclass(frozen=True)
class Mixture:
    """Classifiers, each of which decides for a share of people."""

    members: Sequence[Member]
    shares: Sequence[float]

    @property
    def randomised(self) -> bool:
        """Whether anyone's decision can depend on a draw."""
        return len(self.members) > 1

    def chances(self, inputs: Inputs, group: Ints) -> Floats:
        """The share of the mixture that says yes."""
        votes = [share * inputs.of(member) for member, share in zip(self.members, self.shares, strict=True)]
        return np.asarray(np.sum(votes, axis=0).round(9))


class Pool:
    """The members so far, measured on some people."""

    def __init__(self, people: People, inputs: Inputs, members: Sequence[Member] = _CONSTANTS) -> None:
        self.members = list(members)
        self._people = people
        self._inputs = inputs
        self._totals = people.totals()
        self._measured: list[Floats] = []

    @property
    def learnt(self) -> int:
        """How many members are not constants."""
        return len(self.members) - len(_CONSTANTS)

    def grow(self, goal: Goal, learn: Callable[[Floats], Member], enough: float, most: int) -> None:
        """Add members as in `generate`. `learn` gives the best one at some (groups, labels) costs of saying yes."""

        def respond(prices: Floats) -> None:
            self.members.append(learn(goal.row_costs(prices, self._totals)))

        if not self.learnt:
            inequalities = 2 * len(goal.rates) * goal.bound.sum()
            respond(np.zeros(inequalities))
        generate(lambda: self._program(goal), respond, enough, most)

    def solve(self, goal: Goal, *, single: bool) -> Solution:
        """The least costly mix that meets a goal, or with `single` the least costly member that meets it alone."""
        if single:
            shares = np.zeros(len(self.members))
            shares[self._best_alone(goal)] = 1
        else:
            mix = best_mix(*self._program(goal))
            assert mix is not None
            shares = mix.shares
        used = np.flatnonzero(shares).tolist()
        rule = Mixture([self.members[place] for place in used], shares[used].tolist())
        return Solution(rule, np.tensordot(shares, self._selected(), 1))

    def _selected(self) -> Floats:
        """(members, groups, labels) weight of positive decisions."""
        for member in self.members[len(self._measured) :]:
            self._measured.append(self._people.totals(self._inputs.of(member)))
        return np.array(self._measured)

    def _rates(self, goal: Goal) -> Floats:
        """(rates, members, groups)."""
        groups = np.arange(len(self._totals))
        return goal.corrected(goal.rates_of(self._selected(), self._totals), groups[None])

    def _losses(self, goal: Goal) -> Floats:
        """(members,) mean cost of the errors."""
        return np.asarray(goal.loss(self._selected(), self._totals).sum(1) / self._totals.sum())

    def _program(self, goal: Goal) -> Program:
        return Program(self._losses(goal), *goal.rows([rate.T[goal.bound] for rate in self._rates(goal)]))

    def _best_alone(self, goal: Goal) -> int:
        meets_goal = goal.is_met(self._rates(goal))
        return int(np.where(meets_goal, self._losses(goal), np.inf).argmin())
