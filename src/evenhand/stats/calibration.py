"""Discrimination and calibration from binned scores.

Tables and their mean scores are (groups, bins, 2): bins in rising order, then a negative and a positive label.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, expit, logit

from evenhand.stats.bounds import Bounds, Floats, normal_bounds, z_score
from evenhand.stats.design import Totals
from evenhand.stats.linearised import Linearised, adjusted_chi_square, clustering_of
from evenhand.stats.rates import rate_bounds

Bounder = Callable[[float | Floats], Bounds]
"""Gives bounds for an error rate, having done the slow work once."""

BANDS = 10
_OUTCOME = np.array([0.0, 1.0])
_USUAL_TAIL = 0.025
_LEAST_VARIANCE = 5
"""The variance of a count below which its normal approximation is not trusted."""


def auc(table: Totals, mixed: Floats) -> tuple[Bounder, Floats]:
    """The area under the ROC curve, and the most that ties within the `mixed` bins can have moved it.

    The interval is Wilson's, at the sample size for which a proportion would have DeLong's variance.
    """
    by_label = table.sum(1)
    with np.errstate(divide="ignore", invalid="ignore"):
        share = table.weights / by_label.weights[:, None]
        below = np.cumsum(share, axis=1) - share / 2
        # A person's placement is the share of the other class with whom they are rightly ordered.
        placement = np.stack([1 - below[..., 1], below[..., 0]], axis=-1)
        area = (share[..., 1] * placement[..., 1]).sum(1)
        slack = (share[..., 0] * share[..., 1] * mixed).sum(1) / 2
        squares = (table.squares * (placement - area[:, None, None]) ** 2).sum(1)
        delong = (squares / by_label.weights**2).sum(1)
        rarer = by_label.effective_size.min(1)
        linearised = None
        if table.clusters:
            leverage = 1 / by_label.weights[:, None]
            linearised = Linearised.of(table, (placement - area[:, None, None]) * leverage, (1, 2), leverage)
            rarer = 1 / clustering_of(table, 1).person_share.max(1)

    def bounds(tail: float | Floats) -> Bounds:
        variance = delong * linearised.effect(tail) if linearised else delong
        with np.errstate(divide="ignore", invalid="ignore"):
            # A variance never exceeds that of a proportion among the rarer class. Shrinking towards that keeps a
            # few well-separated people from giving a narrow interval.
            size = np.nan_to_num(area * (1 - area) / variance, nan=0, posinf=0).clip(rarer)
            size = 1 / ((rarer / size + 4 / rarer) / (rarer + 4))
        found = rate_bounds(area * size, (1 - area) * size, tail)
        influence = linearised.influence if linearised else None
        return Bounds(area, (found.low - slack).clip(0), (found.high + slack).clip(max=1), influence)

    return bounds, slack


def calibration_error(table: Totals, score: Floats, band: np.ndarray) -> Bounder:
    """The mean distance between score and outcome rate over bands, given each bin's `band`.

    Noise inflates it, by up to `sqrt(2 bands / pi)` standard errors, so its floor allows for that.
    """
    residual = _OUTCOME - score
    in_band = band[:, None] == np.arange(BANDS)
    groups = table.sum((1, 2))
    with np.errstate(divide="ignore", invalid="ignore"):
        value = np.abs((table.weights * residual).sum(2) @ in_band).sum(1) / groups.weights
        observed = (table.squares * residual**2).sum((1, 2))
        predicted = (table.squares * score * (1 - score)).sum((1, 2))
        typical_weight = groups.squares / groups.weights
        error = np.sqrt(np.maximum(observed, predicted) + typical_weight**2) / groups.weights
    bands_in_use = (table.weights.sum(2) @ in_band > 0).sum(1)
    bias = np.sqrt(2 / np.pi * bands_in_use)
    contrasts = _band_contrasts(table, residual, in_band) if table.clusters else []

    def bounds(tail: float | Floats) -> Bounds:
        z = z_score(tail)
        widened = error * np.sqrt(np.max([contrast.effect(tail) for contrast in contrasts], 0)) if contrasts else error
        return Bounds(value, (value - (bias + z) * widened).clip(0), (value + z * widened).clip(max=1))

    return bounds


def _band_contrasts(table: Totals, residual: Floats, in_band: np.ndarray) -> list[Linearised]:
    """The sum of residuals about their bands' means, plain and with each band's sign. Either may cluster more."""
    with np.errstate(divide="ignore", invalid="ignore"):
        by_band = (table.weights * residual).sum(2) @ in_band / (table.weights.sum(2) @ in_band)
    band_mean = (np.nan_to_num(by_band) @ in_band.T)[..., None]
    centred = residual - band_mean
    return [Linearised.of(table, slope, (1, 2)) for slope in (centred, centred * np.sign(band_mean))]


def calibration_line(table: Totals, score: Floats) -> tuple[Bounder, Bounder]:
    """The intercept and slope of a logistic regression of the label on the logit of the score.

    Newton's method fits every group at once.
    """
    x = logit(score.clip(1e-6, 1 - 1e-6))

    def moments(weights: Floats) -> Floats:
        """(groups, 2, 2): the weighted sums of the products of 1 and x."""
        total = weights.sum((1, 2))
        linear = (weights * x).sum((1, 2))
        square = (weights * x * x).sum((1, 2))
        return np.array([[total, linear], [linear, square]]).transpose(2, 0, 1)

    line = np.zeros((len(x), 2))
    for _ in range(25):
        p = expit(line[:, :1, None] + line[:, 1:, None] * x)
        information = moments(table.weights * p * (1 - p))
        inverse = np.linalg.pinv(information)
        gradient = moments(table.weights * (_OUTCOME - p))[:, 0]
        step = (inverse @ gradient[..., None])[..., 0]
        line += step
        if np.abs(step).max() < 1e-7:
            break

    def sandwich(variance: Floats) -> Floats:
        return np.asarray(np.einsum("gii->gi", inverse @ moments(table.squares * variance) @ inverse))

    # The residuals allow for a curve that is not straight; the model's own variance guards small samples.
    error = np.sqrt(np.maximum(sandwich((_OUTCOME - p) ** 2), sandwich(p * (1 - p))).clip(0))
    has_converged = (np.abs(step).max(1) < 1e-5) & (np.abs(line).max(1) < 30)
    scores_vary = np.linalg.det(information) > 1e-9 * information[:, 0, 0] * information[:, 1, 1]
    has_both_labels = table.weights.sum(1).min(1) > 0
    line[~(has_converged & scores_vary & has_both_labels)] = np.nan

    def coefficient(i: int) -> Bounder:
        if not table.clusters:
            return lambda tail: normal_bounds(line[:, i], error[:, i], tail)
        leverage = inverse[:, i, :1, None] + inverse[:, i, 1:, None] * x
        linearised = Linearised.of(table, leverage * (_OUTCOME - p), (1, 2), np.abs(leverage) * p * (1 - p))
        return lambda tail: normal_bounds(
            line[:, i], error[:, i] * np.sqrt(linearised.effect(tail)), tail, linearised.influence
        )

    return coefficient(0), coefficient(1)


class CalibrationPValues(NamedTuple):
    """The p-values for scores being calibrated. NaN where there are too few people for a test."""

    each: Floats
    """For each group."""
    together: float
    """For all the groups that have one."""


def calibration_test(table: Totals, score: Floats) -> CalibrationPValues:
    """Chi-square tests of observed against predicted outcomes.

    Each group's bands hold equal shares of the predicted variance, and are few enough for each to have plenty.
    """
    groups = len(score)
    by_label = table.sum(1)
    with np.errstate(divide="ignore", invalid="ignore"):
        # What a person of each label weighs, since a survey may have drawn one label more often.
        unit = np.nan_to_num(by_label.squares / by_label.weights)
        unit = np.where(unit > 0, unit, unit[:, ::-1])
        negative_unit, positive_unit = unit.T[..., None, None]
        expected_unit = positive_unit * (1 - score) + negative_unit * score
        variance = (table.weights * score * (1 - score) * expected_unit).sum(2)  # (groups, bins)
        residual = (table.weights * (_OUTCOME - score)).sum(2)

        total = variance.sum(1, keepdims=True)
        heaviest = unit.max(1, keepdims=True) ** 2
        if table.clusters:
            heaviest = heaviest * Linearised.of(table, _OUTCOME - score, (1, 2)).effect(_USUAL_TAIL)[:, None]
        bands = np.floor(total / heaviest / _LEAST_VARIANCE).clip(0, BANDS)
        quantile = (np.cumsum(variance, 1) - variance / 2) / total
        last_band = np.nan_to_num(bands).clip(1) - 1
        band = np.nan_to_num(quantile * bands).clip(0, last_band).astype(int)
        place = np.ravel_multi_index((np.arange(groups)[:, None], band), (groups, BANDS)).ravel()

        excess = np.bincount(place, residual.ravel(), groups * BANDS).reshape(groups, BANDS)
        spread = np.bincount(place, variance.ravel(), groups * BANDS).reshape(groups, BANDS)
        chi_square = np.where(spread > 0, excess**2 / spread, 0).sum(1)
        statistic = np.where(bands[:, 0] >= 1, chi_square, np.nan)
    freedom = (spread > 0).sum(1).astype(float)
    tested = ~np.isnan(statistic)
    joint_statistic, joint_freedom = statistic[tested].sum(), freedom[tested].sum()
    if table.clusters:
        residuals = table.clusters.scaled(_OUTCOME - score).gathered(place.reshape(groups, -1, 1), (groups, BANDS))
        moves = residuals.dense() / np.sqrt(np.where(spread > 0, spread, np.inf))[..., None]
        statistic, freedom = adjusted_chi_square(statistic, moves)
        joint_statistic, joint_freedom = adjusted_chi_square(
            joint_statistic, moves[tested].reshape(-1, moves.shape[-1])
        )
    together = float(chdtrc(joint_freedom, joint_statistic)) if tested.any() else np.nan
    return CalibrationPValues(chdtrc(freedom, statistic), together)


def same_outcomes_test(table: Totals) -> float:
    """The p-value for groups having equal outcome rates at equal scores (generalised Mantel-Haenszel)."""
    table = table[:, table.sum((0, 2)).effective_size > 1]
    bins = table.sum((0, 2))
    size = bins.effective_size
    outcome_rate = table.weights[..., 1].sum(0) / bins.weights
    residual = _OUTCOME - outcome_rate[:, None]
    share = table.weights.sum(2) / bins.weights  # (groups, bins)
    pooled = (table.squares * residual**2).sum((0, 2)) * size / (size - 1)
    # Each group takes its part of a bin's variance by its squared weights.
    variance = pooled * table.squares.sum(2) / bins.squares
    covariance = np.diag(variance.sum(1)) - variance @ share.T - share @ variance.T + (share * pooled) @ share.T
    typical_weight = table.squares.sum() / max(table.weights.sum(), 1e-300)
    ample = np.flatnonzero(np.diag(covariance) >= _LEAST_VARIANCE * typical_weight**2)
    if not len(ample):
        return np.nan
    covariance = covariance[np.ix_(ample, ample)]
    excess = (table.weights * residual).sum((1, 2))[ample]
    statistic = excess @ np.linalg.pinv(covariance, rtol=1e-9) @ excess
    if not table.clusters:
        return float(chdtrc(np.linalg.matrix_rank(covariance, rtol=1e-9), statistic))
    # A bin's outcome rate leans towards each of its people, which shrinks their residuals.
    residual = residual / np.sqrt((1 - clustering_of(table, (0, 2)).person_share).clip(0.1))[:, None]
    # A row's residual counts for its own group, and against every group by that group's share of the bin.
    moves = table.clusters.total(residual, (1, 2)) - share @ table.clusters.total(residual, (0, 2))
    variances, directions = np.linalg.eigh(covariance)
    kept = variances > 1e-9 * variances.max()
    statistic, freedom = adjusted_chi_square(
        statistic, (directions[:, kept] / np.sqrt(variances[kept])).T @ moves[ample]
    )
    return float(chdtrc(freedom, statistic))
