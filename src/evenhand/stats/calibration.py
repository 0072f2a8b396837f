"""Discrimination and calibration from binned scores.

Arrays are (groups, bins, 2): for each bin in rising order, people with a negative and a positive label.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import chdtrc, expit, logit

from evenhand.stats.bounds import Bounds, Floats, z_score
from evenhand.stats.design import Totals
from evenhand.stats.rates import rate_bounds

Bounder = Callable[[float | Floats], Bounds]
"""Gives bounds for an error rate, having done the slow work once."""

BANDS = 10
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
        # A variance never exceeds that of a proportion among the rarer class. Shrinking towards that keeps a
        # few well-separated people from giving a narrow interval.
        rarer = by_label.effective_size.min(1)
        size = np.nan_to_num(area * (1 - area) / delong, nan=0, posinf=0).clip(rarer)
        size = 1 / ((rarer / size + 4 / rarer) / (rarer + 4))

    def bounds(tail: float | Floats) -> Bounds:
        found = rate_bounds(area * size, (1 - area) * size, tail)
        return Bounds(area, (found.low - slack).clip(0), (found.high + slack).clip(max=1))

    return bounds, slack


def calibration_error(w: Floats, w2: Floats, score: Floats, band: np.ndarray) -> Bounder:
    """The mean distance between score and outcome rate over bands. Noise inflates it, so its floor allows for that."""
    residual = np.array([0.0, 1.0]) - score
    member = band[:, None] == np.arange(BANDS)
    with np.errstate(divide="ignore", invalid="ignore"):
        total = w.sum((1, 2))
        value = np.abs((w * residual).sum(2) @ member).sum(1) / total
        squares = np.maximum((w2 * residual**2).sum((1, 2)), (w2 * score * (1 - score)).sum((1, 2)))
        error = np.sqrt(squares + w2.sum((1, 2)) / total * w2.sum((1, 2)) / total) / total
    bias = np.sqrt(2 / np.pi * (w.sum(2) @ member > 0).sum(1))

    def bounds(tail: float | Floats) -> Bounds:
        z = z_score(tail)
        return Bounds(value, (value - (bias + z) * error).clip(0), (value + z * error).clip(max=1))

    return bounds


def calibration_line(w: Floats, w2: Floats, score: Floats) -> tuple[Bounder, Bounder]:
    """The intercept and slope of a logistic regression of the label on the logit of the score."""
    x, y = logit(score.clip(1e-6, 1 - 1e-6)), np.array([0.0, 1.0])

    def moments(weights: Floats) -> Floats:
        a, b, c = weights.sum((1, 2)), (weights * x).sum((1, 2)), (weights * x * x).sum((1, 2))
        return np.array([[a, b], [b, c]]).transpose(2, 0, 1)

    line = np.zeros((len(w), 2))
    for _ in range(25):
        p = expit(line[:, :1, None] + line[:, 1:, None] * x)
        information = moments(w * p * (1 - p))
        inverse = np.linalg.pinv(information)
        step = (inverse @ moments(w * (y - p))[:, 0, :, None])[..., 0]
        line += step
        if np.abs(step).max() < 1e-7:
            break
    # The sandwich allows for a curve that is not straight; the model's own variance guards small samples.
    variances = [np.einsum("gii->gi", inverse @ moments(w2 * v) @ inverse) for v in ((y - p) ** 2, p * (1 - p))]
    error = np.sqrt(np.maximum(*variances).clip(0))
    scale = information[:, 0, 0] * information[:, 1, 1]
    fitted = (np.abs(step).max(1) < 1e-5) & (np.linalg.det(information) > 1e-9 * scale) & (np.abs(line).max(1) < 30)
    line[~fitted | (w.sum(1).min(1) == 0)] = np.nan

    def bounder(i: int) -> Bounder:
        return lambda tail: Bounds(
            line[:, i], line[:, i] - z_score(tail) * error[:, i], line[:, i] + z_score(tail) * error[:, i]
        )

    return bounder(0), bounder(1)


def calibration_test(w: Floats, w2: Floats, score: Floats) -> tuple[Floats, Floats, Floats]:
    """For each group, a chi-square of observed against predicted outcomes, its degrees of freedom and p-value.

    Each group's bands hold equal shares of the predicted variance, and are few enough for each to have plenty.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        # What a person of each label weighs, since a survey may have drawn one label more often.
        unit = np.nan_to_num(w2.sum(1) / w.sum(1))
        unit = np.where(unit > 0, unit, unit[:, ::-1])[:, None, None, :]
        variance = (w * score * (1 - score) * (unit[..., 1] * (1 - score) + unit[..., 0] * score)).sum(2)
        residual = (w * (np.array([0.0, 1.0]) - score)).sum(2)
        total = variance.sum(1, keepdims=True)
        bands = np.floor(total / unit.max((2, 3)) ** 2 / _LEAST_VARIANCE).clip(0, BANDS)
        band = np.nan_to_num((np.cumsum(variance, 1) - variance / 2) / total * bands).clip(
            0, np.nan_to_num(bands).clip(1) - 1
        )
        index = (np.arange(len(w))[:, None] * BANDS + band.astype(int)).ravel()
        off, spread = (np.bincount(index, v.ravel(), len(w) * BANDS).reshape(-1, BANDS) for v in (residual, variance))
        statistic = np.where(bands[:, 0] >= 1, np.where(spread > 0, off**2 / spread, 0).sum(1), np.nan)
    freedom = (spread > 0).sum(1).astype(float)
    return statistic, freedom, chdtrc(freedom, statistic)


def same_outcomes_test(w: Floats, w2: Floats) -> float:
    """The p-value for groups having equal outcome rates at equal scores (generalised Mantel-Haenszel)."""
    with np.errstate(divide="ignore", invalid="ignore"):
        people, size = w.sum((0, 2)), w.sum((0, 2)) ** 2 / w2.sum((0, 2))
        useful = size > 1
        w, w2, people, size = w[:, useful], w2[:, useful], people[useful], size[useful]
        residual = np.array([0.0, 1.0]) - (w[..., 1].sum(0) / people)[:, None]
        share = w.sum(2) / people
        pooled = (w2 * residual**2).sum((0, 2)) * size / (size - 1)
        # Each group takes its part of a bin's variance by its squared weights.
        variance = pooled * w2.sum(2) / w2.sum((0, 2))
    covariance = np.diag(variance.sum(1)) - variance @ share.T - share @ variance.T + (share * pooled) @ share.T
    ample = np.flatnonzero(np.diag(covariance) >= _LEAST_VARIANCE * (w2.sum() / max(w.sum(), 1e-300)) ** 2)
    covariance, excess = covariance[np.ix_(ample, ample)], (w * residual).sum((1, 2))[ample]
    if not len(ample):
        return np.nan
    freedom = np.linalg.matrix_rank(covariance, rtol=1e-9)
    return float(chdtrc(freedom, excess @ np.linalg.pinv(covariance, rtol=1e-9) @ excess))
