"""Weighted least squares and logistic regression, by Newton's method."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from evenhand.stats.bounds import Bools, Floats
from evenhand.stats.model_matrix import ModelMatrix, inverse_of

_SETTLED = 1e-7
"""The fit ends when a step would move it by the square root of this, in standard errors."""
_MOST_STEPS = 100
_MOST_HALVINGS = 30
_STALE = 0.05
"""The information is computed again when a step leaves more than this share of the way that was left."""


@dataclass(frozen=True)
class Fit:
    """A fitted regression. Arrays have the shape (rows,), unless they say otherwise."""

    coefficients: Floats
    """(columns,), with zero for those that were left out."""
    linear: Floats
    """X b."""
    mean: Floats
    slope: Floats
    """The derivative of the mean in `linear`."""
    inverse: Floats
    """(columns, columns): the inverse of the information."""
    converged: bool = True


def least_squares(matrix: ModelMatrix, outcome: Floats, weights: Floats, inverse: Floats) -> Fit:
    """`inverse` is that of the matrix's Gram matrix under `weights`."""
    coefficients = inverse @ matrix.totals(weights * outcome)
    # A second pass recovers the digits that the normal equations lose.
    coefficients += inverse @ matrix.totals(weights * (outcome - matrix.times(coefficients)))
    linear = matrix.times(coefficients)
    return Fit(coefficients, linear, linear, np.ones(len(outcome)), inverse)


def logistic(matrix: ModelMatrix, outcome: Floats, weights: Floats, inverse: Floats, kept: Bools) -> Fit:
    """The maximum-likelihood fit on the `kept` columns, given the inverse of their Gram matrix under `weights`.

    Where some rows can be predicted without error, their chances go to 0 or 1 and they drop out of the information.
    A coefficient that rests on them alone then has a huge variance.
    """
    rate = float(np.average(outcome, weights=weights))
    coefficients = inverse @ matrix.totals(weights * np.log(rate / (1 - rate)))
    inverse = inverse / (rate * (1 - rate))
    linear = matrix.times(coefficients)
    loss = _log_loss(linear, outcome, weights)
    last_distance = math.inf
    for _ in range(_MOST_STEPS):
        mean = expit(linear)
        score = matrix.totals(weights * (outcome - mean))
        distance = float(score @ inverse @ score)
        if distance > _STALE * last_distance or distance < _SETTLED:
            slope = mean * (1 - mean)
            inverse = inverse_of(matrix.gram(weights * slope), kept)
            distance = float(score @ inverse @ score)
            if distance < 10 * _SETTLED:
                return Fit(coefficients, linear, mean, slope, inverse)
        step = inverse @ score
        change = matrix.times(step)
        length, loss = _step_length(linear, change, outcome, weights, loss)
        coefficients = coefficients + length * step
        linear = linear + length * change
        last_distance = distance
    mean = expit(linear)
    return Fit(coefficients, linear, mean, mean * (1 - mean), inverse, converged=last_distance < 1e-3)


def _step_length(linear: Floats, change: Floats, outcome: Floats, weights: Floats, loss: float) -> tuple[float, float]:
    """The longest of 1, 1/2, 1/4, ... that does not raise the loss, and the loss there."""
    for halvings in range(_MOST_HALVINGS):
        length = 0.5**halvings
        after = _log_loss(linear + length * change, outcome, weights)
        if after <= loss * (1 + 1e-12):
            return length, after
    return 0.0, loss


def _log_loss(linear: Floats, outcome: Floats, weights: Floats) -> float:
    return float(weights @ (np.log1p(np.exp(-np.abs(linear))) + np.maximum(linear, 0) - outcome * linear))
