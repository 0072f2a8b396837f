"""Tests of two proportions: x of n against y of m.

Fisher's test is summed here, over the counts near the centre, since importing `scipy.stats` would slow start-up.
"""

import math
from typing import Any

import numpy as np
from scipy.special import gammaln, logsumexp


def pooled_z(x: float, n: float, y: float, m: float) -> tuple[float, float]:
    """The z statistic with the pooled variance, and its two-sided p-value."""
    pooled = (x + y) / (n + m)
    if pooled in (0, 1):
        return math.nan, math.nan
    z = (x / n - y / m) / math.sqrt(pooled * (1 - pooled) * (1 / n + 1 / m))
    return z, math.erfc(abs(z) / math.sqrt(2))


def _log_chances(counts: Any, n: float, hits: float, total: float) -> Any:
    def log_choose(a: Any, b: Any) -> Any:
        return gammaln(a + 1) - gammaln(b + 1) - gammaln(a - b + 1)

    return log_choose(hits, counts) + log_choose(total - hits, n - counts) - log_choose(total, n)


def log_fisher_above(x: float, n: float, y: float, m: float) -> float:
    """The log of Fisher's one-sided p-value for the first being higher. It stays finite where the p-value would not."""
    more = np.arange(x, min(n, x + y, x + 20 * math.sqrt(n) + 20) + 1)
    return float(logsumexp(_log_chances(more, n, x + y, n + m)))


def fisher_p_value(x: float, n: float, y: float, m: float) -> float:
    """Fisher's two-sided p-value: the chance of every table that is no likelier than this one."""
    centre = round(n * (x + y) / (n + m))
    reach = round(20 * math.sqrt(min(n, m)) + 20)
    counts = np.arange(max(x + y - m, 0, centre - reach), min(n, x + y, centre + reach) + 1)
    chances = _log_chances(counts, n, x + y, n + m)
    return min(float(np.exp(chances[chances <= _log_chances(x, n, x + y, n + m) + 1e-7]).sum()), 1.0)
