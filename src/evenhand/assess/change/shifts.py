"""The fourth question: in which segment or feature did the change happen?

Everything here starts from one column's (period, group, value, outcome) weights, and from draws of them. See `mixture`.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from evenhand.assess.change.explanation import FeatureShift, SegmentSplit
from evenhand.assess.change.mixture import (
    Composition,
    column_table,
    decisions_choose_who_counts,
    misses_and_hits,
    with_normal_interval,
)
from evenhand.assess.change.periods import AFTER, BEFORE, GROUP, REFERENCE
from evenhand.data.cells import Factor
from evenhand.data.tally import Tally
from evenhand.errors import InputError
from evenhand.metrics.catalogue import Rate
from evenhand.parts import Estimate, Group
from evenhand.stats.bounds import Floats, z_score
from evenhand.stats.resampling import resampled_weights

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
    if decisions_choose_who_counts(rate):
        return (), ()  # A change in the decisions would pass for a new mix.
    splits = []
    shifts = []
    for name, tally in tallies.items():
        column = _values_of(tally, name)
        table = column_table(tally, column, group, reference)
        weights = misses_and_hits(table.weights, rate)
        drawn_weights = misses_and_hits(resampled_weights(table), rate)
        split = _mix_and_rate(name, weights, drawn_weights, column.levels, alpha)
        if name in segments:
            splits.append(split)
        else:
            features = len(tallies) - len(segments)
            shifts.append(_feature_shift(name, weights, drawn_weights, split.mix, alpha / features))
    shifts.sort(key=_surest_then_largest, reverse=True)
    return tuple(splits), tuple(shifts)


def _surest_then_largest(feature: FeatureShift) -> tuple[float, float]:
    return feature.supported, max(shift.value or 0 for shift in feature.shifts)


def _values_of(tally: Tally, name: str) -> Factor:
    column = tally.cells.keys[name]
    if len(column.levels) > _MOST_VALUES:
        raise InputError(
            f'"{name}" has {len(column.levels):,} values, over the limit of {_MOST_VALUES:,}. Put it into ranges '
            f"or coarser categories."
        )
    return column


def _mix_and_rate(
    name: str, weights: Floats, drawn_weights: Floats, values: Sequence[str | None], alpha: float
) -> SegmentSplit:
    """Kitagawa's (1955) split of the change in the ratio: who is in which segment, and how each segment fares."""
    observed = Composition.of(weights)
    drawn = Composition.of(drawn_weights)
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
    excess = _excess_over_size(rate_by_value, weights, leader)
    error = _excess_over_size(drawn_rate_by_value, drawn_weights, leader).std()
    stands_out = has_most and excess > z_score(alpha / 2 / len(values)) * error
    return SegmentSplit(
        segment=name,
        mix=with_normal_interval(from_mix, drawn_from_mix, alpha),
        rate=with_normal_interval(from_rates, drawn_from_rates, alpha),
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


def _feature_shift(name: str, weights: Floats, drawn_weights: Floats, part: Estimate, alpha: float) -> FeatureShift:
    """How far a feature moved within each group, and how much more it tells them apart."""
    observed = _shares(weights.sum(-1))  # (period, group, value)
    drawn = _shares(drawn_weights.sum(-1))  # (draw, period, group, value)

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
