"""Evidence against `ratio * high - low <= allowed` that may be checked after every batch.

Each function gives the logs of e-values, one for each bet on a new last axis. While the claim holds their mean
is at most 1, so a running product of them ever passes `1 / alpha` with chance at most `alpha` (Ville).
"""

import numpy as np

from evenhand.stats.bounds import Floats

BETS = np.array([0.015, 0.03, 0.06, 0.12, 0.25, 0.5])
"""The excesses that are bet on, in standard deviations of one person."""


def start_weight(step: int) -> float:
    """The stake on a change that begins at this step, counted from 1. The stakes of a lifetime add up to 1."""
    return float((30 / (step + 29)) ** 0.5 - (30 / (step + 30)) ** 0.5)


def rate_evidence(
    high: tuple[Floats, Floats],
    low: tuple[Floats, Floats],
    guess: Floats,
    ratio: float | Floats,
    allowed: float | Floats,
    doubt: float | Floats = 0,
) -> Floats:
    """From two groups' (hits, people). Exact for any counts, so long as `guess` at the high rate came before them.

    It is a likelihood ratio against the point of the limit at `guess`, tilted so that no other point of the
    limit gives it a larger mean. `doubt` is the variance of the limit itself, where that was estimated.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        top = np.clip(guess, np.maximum(allowed / ratio, 0) + 1e-6, np.minimum((1 + allowed) / ratio, 1) - 1e-6)
        sides = [(*high, top, ratio), (*low, ratio * top - allowed, -1.0)]
        variance = sum(slope**2 * p * (1 - p) / n for _, n, p, slope in sides) + doubt
        unit = np.sqrt(sum(p * (1 - p) for _, _, p, _ in sides) / 2)
        # No bet may move a rate past nine tenths of the way to 0 or 1.
        most = 0.9 * np.minimum(high[1] / (ratio * top), low[1] / (1 - sides[1][2]))
        bet = np.minimum(BETS * (unit / variance)[..., None], most[..., None])
        total = -(bet**2) * np.asarray(doubt)[..., None] / 2
        for side in sides:
            x, n, p, slope = (np.asarray(part)[..., None] for part in side)
            tilt = bet * slope / n
            total = total + x * np.log1p((1 - p) * tilt) + (n - x) * np.log1p(-p * tilt)
    return np.where(np.isfinite(total), total, 0)


def normal_evidence(excess: Floats, variance: Floats) -> Floats:
    """From an estimate of the excess that is about normal."""
    with np.errstate(divide="ignore", invalid="ignore"):
        z, bet = (excess / np.sqrt(variance))[..., None], 12 * BETS
        return np.where(np.isfinite(z), bet * z - bet**2 / 2, 0)
