"""How AUC, a mean loss or the worst of some gaps differs between two models on the same people."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from evenhand.stats.bounds import Bounds, Floats, Ints, normal_bounds, z_score
from evenhand.stats.design import Totals
from evenhand.stats.linearised import Linearised
from evenhand.stats.resampling import resampled_weights

_MOST_PAIRS = 400
_DRAWS = 1500


def auc_change(
    first: Floats, second: Floats, label: Ints, weight: Floats | None, cluster: Ints | None, tail: float
) -> Bounds:
    """The second score's AUC minus the first's, with DeLong's paired variance. Arrays are (rows,).

    Rows with the same number in `cluster` add their influences before these are squared.
    """
    weight = np.ones(len(label)) if weight is None else weight
    by_label = np.bincount(label, weight, 2)
    if not by_label.all():
        return Bounds(*np.full(3, np.nan))
    share = weight / by_label[label]
    gain = _placements(second, label, share) - _placements(first, label, share)
    change = (share * gain).sum() / 2  # Each label's placements average to the AUC.
    influence = share * (gain - change)
    if cluster is not None:
        influence = np.bincount(cluster, influence).astype(float)
    return normal_bounds(change, np.sqrt((influence**2).sum()), tail)


def _placements(score: Floats, label: Ints, share: Floats) -> Floats:
    """For each row, the share of the other label with which it is rightly ordered. A tie counts as half."""
    levels, rank = np.unique(score, return_inverse=True)
    shares = np.bincount(2 * rank + label, share, 2 * len(levels)).reshape(-1, 2)
    below = np.cumsum(shares, axis=0) - shares / 2
    return np.asarray(np.where(label == 1, below[rank, 0], 1 - below[rank, 1]))


class _Mean(NamedTuple):
    """A mean over some of a table's cells."""

    value: Floats
    slope: Floats
    """How far a unit of weight in each cell moves it."""
    one_person: Floats
    """How far one person can move it."""

    @classmethod
    def of(cls, table: Totals, loss: Floats, among: Floats) -> "_Mean":
        total = (table.weights * among).sum()
        with np.errstate(divide="ignore", invalid="ignore"):
            value = (table.weights * among * loss).sum() / total
            return cls(value, among * (loss - value) / total, np.ptp(loss) * (table.squares * among).sum() / total**2)

    def bounds(self, table: Totals, tail: float) -> Bounds:
        """The variance is the delta method's, plus that of one person, so that it is never zero."""
        variance = (table.squares * self.slope**2).sum()
        if table.clusters and variance > 0:
            variance = variance * Linearised.of(table, self.slope, None).effect(tail)
        return normal_bounds(self.value, np.sqrt(variance + self.one_person**2), tail)


def mean_loss(table: Totals, loss: Floats, among: Floats, tail: float) -> Bounds:
    """The mean of each cell's `loss` over the cells marked in `among`. Both have the table's shape."""
    found = _Mean.of(table, loss, among).bounds(table, tail)
    return found.with_ends(np.maximum(found.low, 0), found.high)


def mean_loss_change(table: Totals, first: tuple[Floats, Floats], second: tuple[Floats, Floats], tail: float) -> Bounds:
    """The second `mean_loss` minus the first, where each is given by its `loss` and `among`."""
    before = _Mean.of(table, *first)
    after = _Mean.of(table, *second)
    return _Mean(after.value - before.value, after.slope - before.slope, after.one_person).bounds(table, tail)


class _Contrasts(NamedTuple):
    """A comparison of two rates, for each of some pairs."""

    value: Floats
    moves: Floats
    """(draws, pairs): the linearised error in each bootstrap draw."""
    one_person: Floats
    """How far one person can move each."""


def lowest_ratio_change(tables: Totals, tops: Ints, bottoms: Ints, tail: float) -> Bounds:
    """The second outcome's lowest ratio minus the first's, from (rates, 2, 2) tables of both outcomes.

    The ratios are of the rates at `tops` over those at `bottoms`.
    """

    def ratios(rates: Floats, one_person: Floats) -> _Contrasts:
        bottom = rates[0, bottoms]
        ratio = rates[0, tops] / bottom
        moves = (rates[1:, tops] - ratio * rates[1:, bottoms]) / bottom
        return _Contrasts(ratio, moves, np.hypot(one_person[tops], ratio * one_person[bottoms]) / bottom)

    return _lowest_change(tables, ratios, tail)


def widest_difference_change(tables: Totals, highs: Ints, lows: Ints, tail: float) -> Bounds:
    """As `lowest_ratio_change`, for the largest excess of a rate at `highs` over the one at `lows`."""

    def shortfalls(rates: Floats, one_person: Floats) -> _Contrasts:
        shortfall = rates[:, lows] - rates[:, highs]
        return _Contrasts(shortfall[0], shortfall[1:] - shortfall[0], np.hypot(one_person[highs], one_person[lows]))

    return -_lowest_change(tables, shortfalls, tail)


def _lowest_change(tables: Totals, contrasts: Callable[[Floats, Floats], _Contrasts], tail: float) -> Bounds:
    """The change in the lowest of some contrasts.

    That is the min over the second outcome's pairs of the max over the first's, so as in `gap_change` each bound
    needs a correction for one set of pairs only.
    """
    weights = np.concatenate([tables.weights[None], resampled_weights(tables, _DRAWS)])  # The sample comes first.
    with np.errstate(divide="ignore", invalid="ignore"):
        total = weights.sum((-2, -1))
        one_person = 1 / tables.sum((1, 2)).effective_size
        first = contrasts(weights[..., 1, :].sum(-1) / total, one_person)
        second = contrasts(weights[..., :, 1].sum(-1) / total, one_person)
    before, after = _lowest(first), _lowest(second)
    if not len(before.value) or not len(after.value):
        return Bounds(*np.full(3, np.nan))
    covariance = after.moves.T @ before.moves / len(after.moves)
    variance = (after.moves.var(0) + after.one_person**2)[:, None] + before.moves.var(0) - 2 * covariance
    change = after.value[:, None] - before.value
    reach = z_score(tail / len(first.value)) * np.sqrt(variance.clip(0))
    return Bounds(after.value.min() - before.value.min(), (change - reach).max(1).min(), (change + reach).max(1).min())


def _lowest(contrasts: _Contrasts) -> _Contrasts:
    """The defined contrasts that could matter, with their errors centred."""
    defined = np.flatnonzero(np.isfinite(contrasts.value))
    kept = defined[np.argsort(contrasts.value[defined])[:_MOST_PAIRS]]
    moves = np.nan_to_num(contrasts.moves[:, kept])
    return _Contrasts(contrasts.value[kept], moves - moves.mean(0), contrasts.one_person[kept])
