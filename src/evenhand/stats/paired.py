"""How a gap differs between two sets of decisions on the same people."""

import numpy as np

from evenhand.stats.bounds import Bounds, Floats, normal_bounds, z_score

_MOST_PAIRS = 400


def _moments(w: Floats, w2: Floats) -> tuple[Floats, Floats]:
    """Means (..., 2) and their covariance (..., 2, 2), from tables (..., 2, 2) of the first and second outcome."""
    total = w.sum((-2, -1))[..., None]
    outcomes = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    with np.errstate(divide="ignore", invalid="ignore"):
        means = w.reshape(*w.shape[:-2], 4) @ outcomes / total
        # Half a person in each cell keeps the variance above zero when nobody's decision differs.
        squares = w2.reshape(*w.shape[:-2], 4) + 0.5 * (w2.sum((-2, -1))[..., None] / total) ** 2
        off = outcomes - means[..., None, :]
        return means, np.einsum("...c,...ci,...cj->...ij", squares, off, off) / total[..., None] ** 2


def rate_change(w: Floats, w2: Floats, tail: float) -> Bounds:
    """The second outcome's rate minus the first's."""
    means, cov = _moments(w, w2)
    return normal_bounds(
        means[..., 1] - means[..., 0], np.sqrt(cov[..., 0, 0] + cov[..., 1, 1] - 2 * cov[..., 0, 1]), tail
    )


def gap_change(w: Floats, w2: Floats, tail: float) -> Bounds:
    """The second outcome's largest gap minus the first's, from (rates, groups, 2, 2) tables.

    That is the max over the second's pairs of groups of the min over the first's, so each bound needs a
    correction for one set of pairs only.
    """
    means, cov = _moments(w, w2)
    rates, groups = means.shape[:2]
    if groups < 2 or np.isnan(means).any():
        return Bounds(*np.full(3, np.nan))
    rate, high, low = (index.ravel() for index in np.indices((rates, groups, groups)))
    high, low = [(rate * groups + end)[high != low] for end in (high, low)]
    means, cov, z = means.reshape(-1, 2), cov.reshape(-1, 2, 2), z_score(tail / len(high))
    gaps, variances = means[high] - means[low], np.einsum("pii->pi", cov[high] + cov[low])
    q, p = (np.argsort(-(gaps[:, i] + z * np.sqrt(variances[:, i])))[:_MOST_PAIRS] for i in (0, 1))
    shared = sum(
        sign * (a[p, None] == b[q]) * cov[a[p], 0, 1][:, None]
        for a, b, sign in ((high, high, 1), (low, low, 1), (high, low, -1), (low, high, -1))
    )
    change, reach = (
        gaps[p, 1, None] - gaps[q, 0],
        z * np.sqrt((variances[p, 1, None] + variances[q, 0] - 2 * shared).clip(0)),
    )
    return Bounds(gaps[:, 1].max() - gaps[:, 0].max(), (change - reach).min(1).max(), (change + reach).min(1).max())
