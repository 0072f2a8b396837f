"""The limit that a rule must meet, as the rows of a linear program."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from evenhand.errors import InputError, closest, option
from evenhand.metrics.catalogue import Rate, check_favorable, metric_named
from evenhand.metrics.criteria import CRITERIA
from evenhand.stats.bounds import Bools, Floats

CONSTRAINTS = {
    "demographic_parity": "demographic_parity",
    "equal_opportunity": "equal_opportunity",
    "false_positive_rate": "false_positive_parity",
    "equalized_odds": "equalized_odds",
}
"""Each constraint's criterion."""

_LADDER = np.r_[0, 0.01, 0.002 * np.arange(8, 20), 0.04 * 1.06 ** np.arange(56)]


def constrained_rates(constraint: str, favorable: str | None, *, ratio: bool = False) -> tuple[Rate, ...]:
    """The rates that a constraint wants equal."""
    if constraint not in {*CONSTRAINTS, *CONSTRAINTS.values()}:
        raise InputError(f'There is no constraint "{constraint}". {closest(str(constraint), CONSTRAINTS)}')
    if check_favorable(favorable) is None and (ratio or constraint == "equal_opportunity"):
        raise InputError(
            f"{'min_ratio' if ratio else constraint} depends on which decision is good for the person: "
            f"{option('favorable', 'positive')}"
        )
    return tuple(
        metric_named(name).parts[0] for name in CRITERIA[CONSTRAINTS.get(constraint, constraint)].metrics(favorable)
    )


def cuts_probabilities(threshold: float, scores: Floats) -> bool:
    """Whether a threshold and its scores can be read as probabilities."""
    return bool(0 < threshold < 1 and scores.min() >= 0 and scores.max() <= 1)


def implied_costs(threshold: float) -> tuple[float, float]:
    """The costs of a false positive and a false negative under which this cut on a probability is the best."""
    return 2 * threshold, 2 - 2 * threshold


@dataclass(frozen=True)
class Goal:
    """Rates that may differ between the `bound` groups by at most `slack`: a difference, or one minus a ratio."""

    rates: tuple[Rate, ...]
    slack: float
    ratio: bool
    bound: Bools
    costs: tuple[float, float] = (1.0, 1.0)
    """Of a false positive and of a false negative."""

    def ladder(self) -> list["Goal"]:
        """Goals from exact equality up to this one. Fixed rungs let a refit at a named tolerance repeat them."""
        rungs = _LADDER * (3 if self.ratio else 1)
        return [replace(self, slack=float(slack)) for slack in rungs[rungs < self.slack]] + [self]

    def among(self, totals: Floats) -> Floats:
        """(rates, ...) denominators, from (..., labels) totals."""
        return np.array([totals @ rate.among.mask[:4:2] for rate in self.rates])

    def rates_of(self, selected: Floats, totals: Floats) -> Floats:
        """(rates, ...) from the weights of positive decisions and of everyone, by label on the last axis."""
        hits = np.array(
            [selected @ rate.of.mask[1:4:2] + (totals - selected) @ rate.of.mask[:4:2] for rate in self.rates]
        )
        among = self.among(totals).clip(1e-300)
        return np.asarray(hits / among.reshape(len(hits), *[1] * (hits.ndim - among.ndim), *among.shape[1:]))

    def loss(self, selected: Floats, totals: Floats) -> Floats:
        """The cost of the errors."""
        return self.costs[0] * selected[..., 0] + self.costs[1] * (totals - selected)[..., 1]

    def is_useful(self, selected: Floats, totals: Floats, budget: float | None) -> bool:
        """Whether a rule costs 2% less than the best that gives everyone the same chance. Both arrays are (labels,)."""
        chances = (0, 1) if budget is None else (budget,)
        constant_loss = min(float(self.loss(chance * totals, totals)) for chance in chances)
        return bool(self.loss(selected, totals) < 0.98 * constant_loss)

    def as_measure(self, slack: float) -> float:
        """A gap as the user states it: a ratio or a difference."""
        return 1 - slack if self.ratio else slack

    def row_costs(self, prices: Floats, totals: Floats) -> Floats:
        """(groups, labels) extra cost of a positive decision for one unit of weight, given a price on each rate."""
        costs = np.tile([self.costs[0], -self.costs[1]], (len(totals), 1)) / totals.sum()
        upper, lower = prices.reshape(len(self.rates), 2, -1).transpose(1, 0, 2)
        for rate, price, among in zip(self.rates, upper - lower, self.among(totals[self.bound]), strict=True):
            costs[self.bound] += np.outer(price / among, rate.of.mask[1:4:2] - rate.of.mask[:4:2])
        return np.asarray(costs * totals.sum())

    def rows(self, rates: Sequence[Any]) -> tuple[Any, Any, Floats]:
        """Inequalities on each rate's (bound groups, candidates) matrix: left sides, free tops, right sides."""
        size = rates[0].shape[0]
        floor, allowed = (1 - self.slack, 0.0) if self.ratio else (1.0, self.slack)
        tops = sparse.block_diag([np.repeat([-1.0, floor], size)[:, None]] * len(rates))
        return (
            sparse.vstack([sparse.csr_array(side * rate) for rate in rates for side in (1, -1)]),
            tops,
            np.tile(np.repeat([0, allowed], size), len(rates)),
        )
