"""The ratio of two groups' rates within strata. Tables are (strata, 2, 2): group by (hits, misses)."""

import numpy as np

from evenhand.stats.bounds import Bounds, Floats, normal_bounds
from evenhand.stats.design import Totals
from evenhand.stats.linearised import Linearised, clustering_of

_NEWTON_STEPS = 50


def common_ratio(totals: Totals, tail: float) -> Bounds:
    """Mantel and Haenszel's rate ratio for unweighted people, over the strata that hold both groups.

    With a hits among n1 and c among n2 in a stratum of n, it is `sum(a n2 / n) / sum(c n1 / n)`. The variance of its
    log is `sum((n1 n2 (a + c) - a c n) / n^2)` over the product of those sums, which holds for many small strata.
    """
    totals = totals[(totals.people.sum(2) > 0).all(1)]
    cells = totals.people
    a, c = cells[:, :, 0].T
    first, second = cells.sum(2).T
    n = first + second
    own = a * second / n
    other = c * first / n
    other_share = (np.stack([second, first], 1) / n[:, None])[..., None]
    if not other.sum():
        return normal_bounds(np.array(np.nan), np.array(np.nan), tail)
    if not own.sum():
        rows_of_a_person = 1.0
        if totals.clusters:
            # Without a hit, nothing shows how alike a person's rows are. They are taken to be all alike.
            rows_of_a_person = float(clustering_of(totals, None, other_share).worst_effect)
        ceiling = _ceiling_without_hits(c / rows_of_a_person, first / second, tail)
        return Bounds(np.array(0.0), np.array(0.0), np.array(ceiling))
    ratio = own.sum() / other.sum()
    # The added half keeps the interval open where everyone is a hit.
    variance = (((first * second * (a + c) - a * c * n) / n**2).sum() + 0.5) / (own.sum() * other.sum())
    if totals.clusters:
        # How each cell moves `own - ratio * other`, directly and then through n.
        direct = np.stack([second - ratio * c, -ratio * c, a - ratio * first, a], 1)
        slope = (direct - (own - ratio * other)[:, None]) / n[:, None]
        variance *= float(Linearised.of(totals, slope.reshape(-1, 2, 2), None, other_share).effect(tail, least=0))
    return normal_bounds(np.log(ratio), np.sqrt(variance), tail).map(np.exp)


def _ceiling_without_hits(hits: Floats, relative_size: Floats, tail: float) -> float:
    """The ratio at which the chance is `tail` that every hit falls to the second group. Both arrays are (strata,).

    At a ratio r, each of a stratum's hits does so with a chance of about `1 / (1 + r n1 / n2)`.
    """
    ratio = 0.0
    for _ in range(_NEWTON_STEPS):  # The function is concave and rising, so the steps never pass its root.
        surprise = hits @ np.log1p(ratio * relative_size)
        slope = hits @ (relative_size / (1 + ratio * relative_size))
        ratio += float((-np.log(tail) - surprise) / slope)
    return ratio
