"""Whether two columns of codes go together."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from evenhand.stats.bounds import Ints


class Association(NamedTuple):
    """Pearson's chi-squared test of independence, and Cramér's V."""

    p_value: float
    strength: float


def association_of(first: Ints, second: Ints) -> Association:
    """That of two (rows,) arrays of codes from 0."""
    height, width = int(first.max()) + 1, int(second.max()) + 1
    observed = np.bincount(first.astype(np.intp) * width + second, minlength=height * width).reshape(height, width)
    observed = observed[observed.any(1)][:, observed.any(0)]
    freedom = np.array(observed.shape) - 1
    if not freedom.all():
        return Association(1.0, 0.0)
    expected = np.outer(observed.sum(1), observed.sum(0)) / len(first)
    statistic = ((observed - expected) ** 2 / expected).sum()
    p_value = chdtrc(freedom.prod(), statistic)
    return Association(float(p_value), float(np.sqrt(statistic / len(first) / freedom.min())))
