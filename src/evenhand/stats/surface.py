"""A costly statistic in many resamples, from its values in a few, where it is a smooth function of some totals."""

import itertools
from collections.abc import Callable

import numpy as np

from evenhand.stats.bounds import Floats

_SPARE = 12
"""The resamples that are measured beyond the number of terms, and so can contradict the surface."""
_TOLERANCE = 0.03
"""The most that the surface may miss by, in standard errors. The error of 200 resamples is itself 0.05 of one."""


def interpolated(totals: Floats, measure: Callable[[int], float]) -> Floats | None:
    """A statistic in each resample, or None unless a quadratic in the (resamples, kinds) totals reproduces it.

    `measure` gives it for one resample. That is asked of those that lie furthest apart, where a corner or a step
    shows most, and then of the two at which the quadratic is most extreme. A statistic that also depends on anything
    but the totals scatters about the surface.

    >>> totals = np.random.default_rng(0).multinomial(1000, [0.3, 0.7], 200).astype(float)
    >>> bool(np.allclose(interpolated(totals, lambda i: totals[i, 0] ** 2), totals[:, 0] ** 2))
    True
    >>> interpolated(totals, lambda i: abs(totals[i, 0] - 300)) is None
    True
    """
    position = _standardised(totals)
    terms = _quadratic_terms(position)
    fitted = _far_apart(position, terms.shape[1] + _SPARE)
    values = np.array([measure(i) for i in fitted])
    if not np.isfinite(values).all() or not np.ptp(values):
        return None
    coefficients, _, rank, _ = np.linalg.lstsq(terms[fitted], values - values[0])
    surface: Floats = terms @ coefficients + values[0]
    allowed = _TOLERANCE * surface.std()
    scatter = np.sqrt(((surface[fitted] - values) ** 2).sum() / _SPARE)
    if rank < terms.shape[1] or not scatter <= allowed:
        return None
    for extreme in (int(surface.argmin()), int(surface.argmax())):
        if not abs(measure(extreme) - surface[extreme]) <= 2 * allowed:
            return None
    return surface


def _standardised(totals: Floats) -> Floats:
    """Uncorrelated coordinates of equal spread, without any direction in which the totals are fixed."""
    coordinates, spreads, _ = np.linalg.svd(totals - totals.mean(0), full_matrices=False)
    return np.asarray(coordinates[:, spreads > 1e-8 * spreads[0]] * np.sqrt(len(totals)))


def _quadratic_terms(position: Floats) -> Floats:
    factors = [np.ones(len(position)), *position.T]
    return np.column_stack([first * second for first, second in itertools.combinations_with_replacement(factors, 2)])


def _far_apart(position: Floats, count: int) -> list[int]:
    """The most central point, and then in turn the one furthest from all that are taken."""
    taken = [int((position**2).sum(1).argmin())]
    distance = np.full(len(position), np.inf)
    while len(taken) < count:
        distance = np.minimum(distance, ((position - position[taken[-1]]) ** 2).sum(1))
        distance[taken[-1]] = -1
        taken.append(int(distance.argmax()))
    return taken
