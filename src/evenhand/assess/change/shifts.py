"""The third question: in which segment or feature did the change happen?

Everything here starts from one column's table, whose axes are (period, group, value, outcome): before or after,
the group or the reference, the column's values, and whether a person is a miss or a hit for the rate. Intervals
come from resampling that table, which puts an axis of draws first. So axes are counted from the end.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from evenhand.assess.change.explanation import FeatureShift, SegmentSplit
from evenhand.assess.change.periods import AFTER, BEFORE, GROUP, REFERENCE, period_of
from evenhand.data.tally import Tally
from evenhand.errors import InputError
from evenhand.metrics.catalogue import FN, FP, TN, TP, UN, UP, Rate
from evenhand.metrics.gaps import estimate
from evenhand.metrics.table import in_group, kinds
from evenhand.parts import Estimate, Group
from evenhand.stats.bounds import Floats, normal_bounds, z_score
from evenhand.stats.design import Totals
from evenhand.stats.resampling import resampled_weights

_MISS, _HIT = 0, 1
_MOST_VALUES = 2000
_TINY = 1e-300
"""Stands for a divisor of zero, where the dividend is zero too."""


def split_by_columns(
    tallies: Mapping[str, Tally],
    segments: Sequence[str],
    rate: Rate,
    group: Group,
    reference: Group,
    alpha: float,
) -> tuple[tuple[SegmentSplit, ...], tuple[FeatureShift, ...]]:
    """The split by each segment, and how far each feature moved. `tallies` has a joined tally for each column."""
    if _decisions_choose_who_counts(rate):
        return (), ()  # A change in the decisions would pass for a new mix.
    splits = []
    shifts = []
    for name, tally in tallies.items():
        table = _column_table(tally, name, rate, group, reference)
        split = _mix_and_rate(name, table, tally.cells.keys[name].levels, alpha)
        if name in segments:
            splits.append(split)
        else:
            features = len(tallies) - len(segments)
            shifts.append(_feature_shift(name, table, split.mix, alpha / features))
    shifts.sort(key=_surest_then_largest, reverse=True)
    return tuple(splits), tuple(shifts)


def _decisions_choose_who_counts(rate: Rate) -> bool:
    """Whether another decision would take someone out of the rate's denominator, as for precision."""
    same_label = [(TN, FP), (FN, TP), (UN, UP)]
    return any((refused in rate.among) != (selected in rate.among) for refused, selected in same_label)


def _surest_then_largest(feature: FeatureShift) -> tuple[float, float]:
    return feature.supported, max(shift.value or 0 for shift in feature.shifts)


def _column_table(tally: Tally, name: str, rate: Rate, group: Group, reference: Group) -> Totals:
    """The (period, group, value, outcome) table of the two groups' people who count in the rate."""
    column = tally.cells.keys[name]
    if len(column.levels) > _MOST_VALUES:
        raise InputError(
            f'"{name}" has {len(column.levels):,} values, over the limit of {_MOST_VALUES:,}. Put it into ranges '
            f"or coarser categories."
        )
    kind = kinds(tally.cells)
    in_reference = in_group(tally.cells, reference)
    in_pair = in_group(tally.cells, group) | in_reference
    counted = tally.totals.where(in_pair & (rate.among.mask[kind] > 0))

    side = np.where(in_reference, REFERENCE, GROUP)
    outcome = np.where(rate.of.mask[kind] > 0, _HIT, _MISS)
    shape = (2, 2, len(column.levels), 2)
    place = np.ravel_multi_index((period_of(tally), side, column.codes, outcome), shape)
    flat = counted.map(lambda amounts: np.bincount(place, amounts, np.prod(shape)).astype(float))
    return flat.reshape(*shape)


@dataclass(frozen=True)
class _Composition:
    """A group's rate is the sum over a column's values of `share * rate`. Each array is (..., group, value)."""

    shares_before: Floats
    shares_after: Floats
    rates_before: Floats
    rates_after: Floats

    @classmethod
    def of(cls, weights: Floats) -> "_Composition":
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


def _mix_and_rate(name: str, table: Totals, values: Sequence[str | None], alpha: float) -> SegmentSplit:
    """Kitagawa's (1955) split of the change in the ratio: who is in which segment, and how each segment fares."""
    drawn_weights = resampled_weights(table)
    observed = _Composition.of(table.weights)
    drawn = _Composition.of(drawn_weights)
    from_mix, from_rates = observed.parts()
    drawn_from_mix, drawn_from_rates = drawn.parts()

    # To first order, the log of the ratio moves by the relative change in the group's rate less the reference's.
    slopes = np.array([1, -1]) / observed.group_rates_before().clip(1e-9)
    # Each value's contribution, signed so that one which goes the way of the whole part is positive.
    mix_by_value = np.sign(from_mix) * (slopes @ observed.mix_terms())
    rate_by_value = np.sign(from_rates) * (slopes @ observed.rate_terms())
    drawn_rate_by_value = np.sign(from_rates) * (slopes @ drawn.rate_terms())

    # Some value always leads. It stands out if it has most of the change, and surely more than its size would give it.
    leader = int(rate_by_value.argmax())
    has_most = rate_by_value[leader] > rate_by_value.sum() / 2
    excess = _excess_over_size(rate_by_value, table.weights, leader)
    error = _excess_over_size(drawn_rate_by_value, drawn_weights, leader).std()
    stands_out = has_most and excess > z_score(alpha / 2 / len(values)) * error
    return SegmentSplit(
        segment=name,
        mix=_with_normal_interval(from_mix, drawn_from_mix, alpha),
        rate=_with_normal_interval(from_rates, drawn_from_rates, alpha),
        most_mix=values[int(mix_by_value.argmax())],
        most_rate=values[leader],
        concentrated=bool(stands_out and len(values) > 1 and abs(from_rates) > abs(from_mix)),
    )


def _excess_over_size(contributions: Floats, weights: Floats, value: int) -> Floats:
    """How far one of the (..., value) contributions exceeds what an even change would give a value of its size.

    Its size is its share of the group's hits in the first period, or of the misses if that is larger.
    """
    people = weights[..., BEFORE, GROUP, :, :]  # (..., value, outcome)
    size = (people[..., value, :] / people.sum(-2).clip(_TINY)).max(-1)
    return np.asarray(contributions[..., value] - size * contributions.sum(-1))


def _with_normal_interval(value: Floats, draws: Floats, alpha: float) -> Estimate:
    error = np.ma.masked_invalid(draws).std()
    return estimate(normal_bounds(value, error, alpha / 2))


def _feature_shift(name: str, table: Totals, part: Estimate, alpha: float) -> FeatureShift:
    """How far a feature moved within each group, and how much more it tells them apart."""
    people = table.sum(-1)
    observed = _shares(people.weights)  # (period, group, value)
    drawn = _shares(resampled_weights(people))  # (draw, period, group, value)

    # For each group, the distance between the periods.
    moved, moved_noise = _total_variation(
        observed[AFTER] - observed[BEFORE],
        drawn[:, AFTER] - drawn[:, BEFORE],
        alpha,
    )
    # For each period, the distance between the groups.
    apart, apart_noise = _total_variation(
        observed[:, REFERENCE] - observed[:, GROUP],
        drawn[:, :, REFERENCE] - drawn[:, :, GROUP],
        alpha,
    )
    link = apart[AFTER] - apart[BEFORE]
    link_noise = apart_noise.sum()

    def shift_in(side: int) -> Estimate:
        low = max(moved[side] - moved_noise[side], 0)
        high = min(moved[side] + moved_noise[side], 1)
        return Estimate.of(moved[side], low, high)

    return FeatureShift(
        feature=name,
        part=part,
        shifts=(shift_in(GROUP), shift_in(REFERENCE)),
        link_change=Estimate.of(link, link - link_noise, link + link_noise),
        supported=float(max((moved - moved_noise).max(), abs(link) - link_noise, 0)),
    )


def _shares(weights: Floats) -> Floats:
    return np.asarray(weights / weights.sum(-1, keepdims=True).clip(_TINY))


def _total_variation(differences: Floats, drawn_differences: Floats, alpha: float) -> tuple[Floats, Floats]:
    """The distance `sum(|p - q|) / 2` for (..., value) differences of shares, and how far noise could move it.

    Noise alone makes a distance positive, so a normal interval would not do. By the triangle inequality, its
    error is at most the distance from the observed differences to the true ones, which the draws imitate.
    """
    distance = np.abs(differences).sum(-1) / 2
    errors = np.abs(drawn_differences - differences).sum(-1) / 2
    return distance, np.quantile(errors, 1 - alpha / 2, axis=0)
