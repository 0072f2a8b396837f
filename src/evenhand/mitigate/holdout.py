"""The rows that are held out to certify a rule: how many they are, and what they show of one."""

import functools
from typing import Any

import numpy as np

from evenhand.mitigate.draws import decide, row_keys
from evenhand.mitigate.evidence import RuleEvidence
from evenhand.mitigate.people import People
from evenhand.mitigate.program import Goal
from evenhand.stats.bounds import Bools, Floats

_ERRORS_IN_SLACK = 2.5
"""The standard errors of a gap that should fit into the slack: two for the test, and the rest to aim within."""


def share_to_hold_out(people: People, goal: Goal, errors: float = _ERRORS_IN_SLACK) -> float:
    """The share of the rows at which that many standard `errors` fit into a goal's slack, which may be over 1.

    It allows for the worst case, in which rates are a half and a person's rows are all alike.
    """
    if not goal.slack:
        return np.inf
    variances = 0.25 / effective_sizes(people, goal)[:, goal.bound]
    noisiest_pair = np.sort(variances, axis=1)[:, -2:].sum(1).max()
    allowed_difference = goal.slack / 2 if goal.ratio else goal.slack
    return float(noisiest_pair * (errors / allowed_difference) ** 2)


def effective_sizes(people: People, goal: Goal) -> Floats:
    """(rates, groups) how many independent people of equal weight each denominator is worth (Kish 1965)."""
    weight = np.ones(len(people)) if people.weight is None else people.weight
    persons_weight = weight
    if people.clusters is not None:
        persons_weight = np.bincount(people.clusters, weight).astype(float)[people.clusters]
    squares = goal.among(people.totals(persons_weight))
    return np.asarray(goal.among(people.totals()) ** 2 / squares.clip(1e-300)).clip(1)


class HeldOut:
    """The held-out people, with the `inputs` that rules need of them."""

    def __init__(self, people: People, inputs: Any, seed: int) -> None:
        self.people = people
        self.inputs = inputs
        self._seed = seed

    def chances(self, rule: Any) -> Floats:
        """Each row's chance of a positive decision, as it bears on new people.

        New people get new draws, so the luck of these people's is no evidence. But without ids, everyone with the same
        row shares one draw for good, and so a row that recurs counts with the decision that it really gets.
        """
        people = self.people
        chances: Floats = rule.chances(self.inputs, people.group)
        if people.ids is not None or not rule.randomised:
            return chances
        return np.where(self._recurs, decide(chances, people.X, None, self._seed), chances)

    def evidence(self, rule: Any, goal: Goal) -> RuleEvidence:
        """What they show of a rule."""
        return RuleEvidence.of(goal, self.people, self.chances(rule))

    @functools.cached_property
    def _recurs(self) -> Bools:
        _, kind, counts = np.unique(row_keys(self.people.X), return_inverse=True, return_counts=True)
        return np.asarray(counts[kind] > 1)
