"""What steering needs to know of the groups: their rates under some decisions, and who moves them."""

from typing import Protocol

import numpy as np

from evenhand.mitigate.holdout import effective_sizes
from evenhand.mitigate.people import People
from evenhand.mitigate.program import Goal
from evenhand.stats.bounds import Bools, Floats, Ints


class Gauge(Protocol):
    """Reads a goal's inequalities on the steering rows. Each is `factor * rate[higher] - rate[lower] <= a constant`."""

    higher: Ints
    lower: Ints
    """(pairs,) the groups of each inequality."""
    groups: int
    leverage: Floats
    """(rates, pairs) the mean square of what selecting a person does to each gap."""

    def read(self, selected: Bools) -> tuple[Floats, Floats]:
        """The (rates, groups) values under the steering rows' decisions, and each gap's (rates, pairs) error."""
        ...

    def costs(self, prices: Floats) -> np.ndarray:
        """(rows,) what selecting each of all the rows adds to the loss, given a (rates, groups) price on each rate."""
        ...


def label_effects(goal: Goal) -> Floats:
    """(rates, labels) what selecting a person does to each rate's numerator: 1, 0 or -1."""
    one_of_each = np.ones(2)
    nobody = goal.rates_of(np.zeros(2), one_of_each)
    return np.sign(goal.rates_of(np.eye(2), np.ones((2, 2))) - nobody[:, None])


def factor_of(goal: Goal) -> float:
    """What the higher rate is multiplied by in each inequality."""
    return 1 - goal.slack if goal.ratio else 1.0


def pairs_of(goal: Goal) -> Ints:
    """(2, pairs) the higher and the lower group of each inequality."""
    return np.concatenate([np.array(batch) for batch in goal.pairs()], axis=1)


class KnownGauge:
    """The gauge for people whose groups are recorded."""

    def __init__(self, goal: Goal, people: People, steering: People) -> None:
        self._goal = goal
        self._steering = steering
        self._cell = 2 * people.group + people.y
        self._sizes = effective_sizes(steering, goal)
        self.higher, self.lower = pairs_of(goal)
        self.groups = len(people.groups)

        # Each rate is a straight line in the share selected. These are its (rates, groups, labels) slopes.
        shares = steering.totals() / steering.totals().sum()
        self._slopes = label_effects(goal)[:, None] * (shares > 0) / goal.among(shares).clip(1e-12)[..., None]
        of_group = (self._slopes**2 * shares).sum(-1)
        self.leverage: Floats = of_group[:, self.higher] + of_group[:, self.lower]

    def read(self, selected: Bools) -> tuple[Floats, Floats]:
        rates = self._goal.rates_of(self._steering.totals(selected), self._steering.totals())
        smoothed = (rates * self._sizes + 1) / (self._sizes + 2)
        variances = smoothed * (1 - smoothed) / self._sizes
        return rates, np.sqrt(factor_of(self._goal) ** 2 * variances[:, self.higher] + variances[:, self.lower])

    def costs(self, prices: Floats) -> np.ndarray:
        by_cell = (prices[..., None] * self._slopes).sum(0)
        return np.asarray(by_cell.astype(np.float32).ravel().take(self._cell))
