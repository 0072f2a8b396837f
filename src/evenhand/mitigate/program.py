"""The limit that a rule must meet, as the rows of a linear program."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from evenhand.errors import InputError, closest, option
from evenhand.metrics.catalogue import Rate, check_favorable, metric_named
from evenhand.metrics.criteria import CRITERIA
from evenhand.stats.bounds import Bools, Floats, Ints
from evenhand.stats.programs import Matrix

CONSTRAINTS = {
    "demographic_parity": "demographic_parity",
    "equal_opportunity": "equal_opportunity",
    "false_positive_rate": "false_positive_parity",
    "equalized_odds": "equalized_odds",
}
"""Each constraint's criterion."""

ROUNDING = 1e-12
"""How far a computed gap may pass its limit and still meet it."""

_LADDER = np.concatenate([[0, 0.01], 0.002 * np.arange(8, 20), 0.04 * 1.06 ** np.arange(56)])
"""Differences from 0 to nearly 1: in steps of 0.002 from 0.016 to 0.04, and of 6% after that."""
_RATIO_STRETCH = 3
"""One minus a ratio is the difference over the higher rate, so its rungs lie farther apart."""


def constrained_rates(constraint: str, favorable: str | None, *, ratio: bool = False) -> tuple[Rate, ...]:
    """The rates that a constraint wants equal."""
    if constraint not in {*CONSTRAINTS, *CONSTRAINTS.values()}:
        raise InputError(f'There is no constraint "{constraint}". {closest(str(constraint), CONSTRAINTS)}')
    if check_favorable(favorable) is None and (ratio or constraint == "equal_opportunity"):
        setting = "min_ratio" if ratio else constraint
        raise InputError(
            f"{setting} depends on which decision is good for the person: {option('favorable', 'positive')}"
        )
    criterion = CRITERIA[CONSTRAINTS.get(constraint, constraint)]
    return tuple(metric_named(name).parts[0] for name in criterion.metrics(favorable))


def cuts_probabilities(threshold: float, scores: Floats) -> bool:
    """Whether a threshold and its scores can be read as probabilities."""
    return bool(0 < threshold < 1 and scores.min() >= 0 and scores.max() <= 1)


class Costs(NamedTuple):
    """What each kind of error costs."""

    false_positive: float = 1.0
    false_negative: float = 1.0


EQUAL_COSTS = Costs()


def implied_costs(threshold: float) -> Costs:
    """The costs under which this cut on a probability is the best. Like the usual costs, they add up to 2."""
    return Costs(2 * threshold, 2 - 2 * threshold)


def counted_labels(rate: Rate) -> Floats:
    """(labels,) 1 for each label in a rate's denominator, which for these rates does not depend on the decision."""
    return _by_label(rate.among.mask, decision=0)


def counts_decision(rate: Rate, decision: str | None) -> bool:
    """Whether a rate rises with the "positive" or the "negative" decision."""
    return bool(_by_label(rate.of.mask, decision=int(decision == "positive")).any())


def _by_label(mask: Floats, decision: int) -> Floats:
    """(labels,) the part of a mask over the kinds of person that has one decision and a known label."""
    return mask.reshape(-1, 2)[:2, decision]


def tilts_between(tuned: Floats, held_out: Floats) -> Floats:
    """The `Goal.tilts` that turn one rule's (rates, groups) values on the tuning rows into its held-out ones."""
    spread = (tuned * (1 - tuned)).clip(ROUNDING)
    # Within these limits, a tilt keeps rates in order and between 0 and 1.
    return np.asarray((held_out - tuned) / spread).clip(-1, 1)


class Inequalities(NamedTuple):
    """`left @ shares + free @ anchors <= right`, for the shares of some candidates and an anchor for each rate."""

    left: Matrix
    free: Matrix
    right: Floats


@dataclass(frozen=True)
class Goal:
    """Rates that may differ between the `bound` groups by at most `slack`: a difference, or one minus a ratio.

    In its methods, `selected` is the weight of positive decisions and `totals` that of everyone. Both have the two
    labels on their last axis.
    """

    rates: tuple[Rate, ...]
    slack: float
    ratio: bool
    bound: Bools
    costs: Costs = EQUAL_COSTS
    reference: int | None = None
    """The group that each other is held against. A ratio then bounds only how far a group falls below it."""
    tilts: Floats | None = None
    """(rates, groups) corrections from held-out rows: a rule's rate r is taken to be `r + tilt * r * (1 - r)`."""

    def ladder(self) -> list["Goal"]:
        """Goals from exact equality up to this one. Fixed rungs let a refit at a named tolerance repeat them."""
        rungs = _LADDER * _RATIO_STRETCH if self.ratio else _LADDER
        stricter = [replace(self, slack=float(slack)) for slack in rungs[rungs < self.slack]]
        return [*stricter, self]

    def as_measure(self, slack: float) -> float:
        """A gap as the user states it: a ratio or a difference."""
        return 1 - slack if self.ratio else slack

    def pairs(self) -> Iterator[tuple[Ints, Ints]]:
        """Batches of pairs of groups, in which the first one's rate may exceed the second's by at most the slack."""
        bound = np.flatnonzero(self.bound)
        for anchor in bound.tolist() if self.reference is None else [self.reference]:
            others = bound[bound != anchor]
            anchors = np.full(len(others), anchor)
            yield anchors, others
            if self.reference is not None and not self.ratio:
                yield others, anchors

    def window(self, anchor: Floats, group: int) -> tuple[Floats, Floats]:
        """The lowest and highest rate that a group may have, given the reference's rate or else the highest."""
        if group == self.reference:
            return anchor, anchor
        lowest = anchor * (1 - self.slack) if self.ratio else anchor - self.slack
        if self.reference is None:
            return lowest, anchor
        return lowest, anchor + (1 if self.ratio else self.slack)

    def is_met(self, rates: Floats) -> Bools:
        """(candidates,) whether their (rates, candidates, groups) values meet the goal."""
        anchor = rates[..., self.bound].max(-1) if self.reference is None else rates[..., self.reference]
        met = np.ones(anchor.shape, dtype=bool)
        for group in np.flatnonzero(self.bound).tolist():
            lowest, highest = self.window(anchor, group)
            met &= (rates[..., group] >= lowest - ROUNDING) & (rates[..., group] <= highest + ROUNDING)
        return np.asarray(met.all(0))

    def corrected(self, rates: Floats, group: Ints) -> Floats:
        """(rates, ...) values after any tilts. `group` says whose each one is, and has as many axes as `...`."""
        if self.tilts is None:
            return rates
        return np.asarray(rates + self.tilts[:, group] * rates * (1 - rates))

    def among(self, totals: Floats) -> Floats:
        """(rates, ...) denominators."""
        return np.array([totals @ counted_labels(rate) for rate in self.rates])

    def rates_of(self, selected: Floats, totals: Floats) -> Floats:
        """(rates, ...) values. A rate with nobody in its denominator is 0."""
        rejected = totals - selected
        values = []
        for rate, among in zip(self.rates, self.among(totals), strict=True):
            hits = selected @ _by_label(rate.of.mask, decision=1) + rejected @ _by_label(rate.of.mask, decision=0)
            values.append(hits / among.clip(1e-300))
        return np.array(values)

    def loss(self, selected: Floats, totals: Floats) -> Floats:
        """(...) the cost of the errors."""
        false_positives = selected[..., 0]
        false_negatives = (totals - selected)[..., 1]
        return self.costs.false_positive * false_positives + self.costs.false_negative * false_negatives

    def errors(self, selected: Floats, totals: Floats) -> Floats:
        """(...) the weight of the errors, whatever they cost."""
        return replace(self, costs=EQUAL_COSTS).loss(selected, totals)

    def is_useful(self, selected: Floats, totals: Floats, budget: float | None) -> bool:
        """Whether a rule costs 2% less than the best that gives everyone the same chance. Both arrays are (labels,)."""
        chances = (0, 1) if budget is None else (budget,)
        constant_loss = min(float(self.loss(chance * totals, totals)) for chance in chances)
        return bool(self.loss(selected, totals) < 0.98 * constant_loss)

    def row_costs(self, prices: Floats, totals: Floats) -> Floats:
        """(groups, labels) extra cost of a positive decision for one unit of weight.

        It is the slope of the Lagrangian (Agarwal et al. 2018), with a price on each of the inequalities in `rows`.
        """
        error_costs = [self.costs.false_positive, -self.costs.false_negative]
        costs = np.tile(error_costs, (len(totals), 1)) / totals.sum()
        prices_by_rate = prices.reshape(len(self.rates), 2, -1)
        denominators = self.among(totals[self.bound])
        for rate, (too_high, too_low), among in zip(self.rates, prices_by_rate, denominators, strict=True):
            effect = _by_label(rate.of.mask, decision=1) - _by_label(rate.of.mask, decision=0)
            costs[self.bound] += np.outer((too_high - too_low) / among, effect)
        return np.asarray(costs * totals.sum())

    def rows(self, rates: Sequence[Matrix]) -> Inequalities:
        """The goal as inequalities, given each rate's (bound groups, candidates) matrix.

        Each rate has a free variable, the anchor of `window`. A window's ends are straight lines in it. For every
        group comes first `rate <= highest`, and then `lowest <= rate`.
        """
        anchors = np.array([0.0, 1.0])
        windows = np.array([self.window(anchors, group) for group in np.flatnonzero(self.bound).tolist()])
        lowest, highest = windows[..., 0].T
        lowest_slope, highest_slope = (windows[..., 1] - windows[..., 0]).T
        left = [sparse.csr_array(sign * rate) for rate in rates for sign in (1, -1)]
        free = np.concatenate([-highest_slope, lowest_slope])[:, None]
        right = np.concatenate([highest, -lowest])
        return Inequalities(sparse.vstack(left), sparse.block_diag([free] * len(rates)), np.tile(right, len(rates)))
