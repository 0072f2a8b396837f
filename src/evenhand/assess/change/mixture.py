"""A group's rate as a mixture over a column's values, and the split of a change into mix and rate.

A column's table has the axes (period, group, value, kind): before or after, the group or the reference, the column's
values, and the six kinds of person. Intervals come from resampling that table, which puts an axis of draws first. So
axes are counted from the end.
"""

import math
from dataclasses import dataclass

import numpy as np

from evenhand.assess.change.periods import AFTER, BEFORE, GROUP, REFERENCE, period_of
from evenhand.data.cells import Factor
from evenhand.data.tally import Tally
from evenhand.metrics.catalogue import FN, FP, LABELLED, NOT_SELECTED, SELECTED, TN, TP, UN, UP, Cell, Rate, needs_label
from evenhand.metrics.gaps import estimate
from evenhand.metrics.table import in_group, kinds
from evenhand.parts import Estimate, Group
from evenhand.stats.bounds import Floats, normal_bounds
from evenhand.stats.design import Totals

_HIT = 1
"""The place of the hits on an axis of outcomes. The misses come first."""


def decisions_choose_who_counts(rate: Rate) -> bool:
    """Whether another decision would take someone out of the rate's denominator, as for precision."""
    same_label = [(TN, FP), (FN, TP), (UN, UP)]
    return any((refused in rate.among) != (selected in rate.among) for refused, selected in same_label)


def column_table(tally: Tally, column: Factor, group: Group, reference: Group) -> Totals:
    """The (period, group, value, kind) table of two groups, from a joined tally and the value of each of its cells."""
    in_reference = in_group(tally.cells, reference)
    pair = tally.totals.where(in_group(tally.cells, group) | in_reference)
    side = np.where(in_reference, REFERENCE, GROUP)
    shape = (2, 2, len(column.levels), len(Cell))
    place = np.ravel_multi_index((period_of(tally), side, column.codes, kinds(tally.cells)), shape)
    return pair.gathered(place, math.prod(shape)).reshape(*shape)


def misses_and_hits(weights: Floats, rate: Rate) -> Floats:
    """(..., value, kind) weights as the (..., value, outcome) weights of those who count in a rate."""
    if needs_label(rate):
        weights = _labelled_for_everyone(weights)
    return np.stack([weights @ (rate.among.mask - rate.of.mask), weights @ rate.of.mask], axis=-1)


def _labelled_for_everyone(weights: Floats) -> Floats:
    """The labelled people, scaled up to stand for all who share their period, group and decision."""
    by_kind = weights.sum(-2, keepdims=True)
    scale = np.zeros_like(by_kind)
    for decided in (NOT_SELECTED, SELECTED):
        labelled_kinds = decided.mask * LABELLED.mask
        everyone = by_kind @ decided.mask
        labelled = by_kind @ labelled_kinds
        stands_for = np.divide(everyone, labelled, out=np.zeros_like(everyone), where=labelled > 0)
        scale += stands_for[..., None] * labelled_kinds
    return np.asarray(weights * scale)


@dataclass(frozen=True)
class Composition:
    """A group's rate is the sum over a column's values of `share * rate`. Each array is (..., group, value)."""

    shares_before: Floats
    shares_after: Floats
    rates_before: Floats
    rates_after: Floats

    @classmethod
    def of(cls, weights: Floats) -> "Composition":
        """From (..., period, group, value, outcome) weights."""
        by_period = np.moveaxis(weights, -4, 0)
        people = by_period.sum(-1)
        with np.errstate(divide="ignore", invalid="ignore"):
            shares = people / people.sum(-1, keepdims=True)
            rates = by_period[..., _HIT] / people
        # A value that is new or lost takes its rate from the other period, so all that it changes is the mix.
        rates = np.nan_to_num(np.where(people > 0, rates, rates[[AFTER, BEFORE]]))
        return cls(shares[BEFORE], shares[AFTER], rates[BEFORE], rates[AFTER])

    def parts(self) -> tuple[Floats, Floats]:
        """What the mix and the rates add to the change in the ratio, each averaged over going first and second."""
        before = _ratio(self.shares_before, self.rates_before)
        new_mix = _ratio(self.shares_after, self.rates_before)
        new_rates = _ratio(self.shares_before, self.rates_after)
        after = _ratio(self.shares_after, self.rates_after)
        with np.errstate(invalid="ignore"):  # In a draw from a small table, a ratio may be infinite.
            from_mix = ((new_mix - before) + (after - new_rates)) / 2
            from_rates = ((new_rates - before) + (after - new_mix)) / 2
        return from_mix, from_rates

    def group_rates_before(self) -> Floats:
        """Each group's rate in the first period, with shape (..., group)."""
        return np.asarray((self.shares_before * self.rates_before).sum(-1))

    def mix_terms(self) -> Floats:
        """What each value's new share adds to its group's rate. It adds if it grew and fares above the group."""
        mean_rates = (self.rates_before + self.rates_after) / 2
        advantage = mean_rates - self.group_rates_before()[..., None]
        return np.nan_to_num((self.shares_after - self.shares_before) * advantage)

    def rate_terms(self) -> Floats:
        """What each value's new rate adds to its group's rate."""
        mean_shares = (self.shares_before + self.shares_after) / 2
        return np.nan_to_num(mean_shares * (self.rates_after - self.rates_before))


def _ratio(shares: Floats, rates: Floats) -> Floats:
    group_rates = (shares * rates).sum(-1)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(group_rates[..., GROUP] / group_rates[..., REFERENCE])


def with_normal_interval(value: Floats, draws: Floats, alpha: float) -> Estimate:
    error = np.ma.masked_invalid(draws).std()
    return estimate(normal_bounds(value, error, alpha / 2))
