"""Other samples that might have been drawn, for statistics whose error has no formula."""

import numpy as np

from evenhand.stats.bounds import Floats
from evenhand.stats.design import Totals

DRAWS = 400


def resampled_weights(table: Totals, draws: int = DRAWS, seed: int = 0) -> Floats:
    """A Poisson bootstrap of a table's weights, with shape (draws, *table.shape).

    Each cell is redrawn as `unit * Poisson(weights / unit)`, where `unit = squares / weights`. That has mean
    `weights` and variance `squares`. Without survey weights the unit is one person.

    Where rows share ids, whole buckets of ids are drawn with replacement instead.

    >>> resampled_weights(Totals.counted(np.array([100.0, 0.0]))).mean(0).round(-1)
    array([100.,   0.])
    """
    if table.clusters:
        count = table.clusters.count
        times_drawn = np.random.default_rng(seed).multinomial(count, np.full(count, 1 / count), draws)
        return np.asarray(table.clusters.matrix @ times_drawn.T).T.reshape(draws, *table.shape)
    weights = table.weights
    unit = np.divide(table.squares, weights, out=np.ones(table.shape), where=weights > 0)
    counts = np.random.default_rng(seed).poisson(weights / unit, (draws, *table.shape))
    return np.asarray(counts * unit)
