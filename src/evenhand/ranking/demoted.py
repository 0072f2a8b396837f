"""Negative scores that lie far below the rest, as when a business rule takes 50 off an item that is out of stock.

They are still candidates. But relevance is counted from the lowest score, and against one of these any loss would
look like nothing.
"""

import numpy as np

from evenhand.stats.bounds import Floats

_WIDER = 1.5
_FEW = 0.1
_WIDER_FOR_MANY = 20
_MANY_VALUES = 20
_BY_CHANCE = 1e-4
_SAMPLE = 20_000
"""The scores among which a gap is looked for before all are sorted."""


def lowest_ordinary(falling: Floats, ceiling: Floats) -> Floats:
    """(rows,) The lowest score of each row that is not demoted.

    Demoted scores lie under a gap of `_WIDER` times the distance from its top to the mean of the scores above it.
    Where few distinct scores are above, it must be wider still: among m + 1 uniform scores, the last gap is over t
    times the range of the others with chance (1 + t) ** (1 - m), as in Dixon's test.

    One strong feature also splits a model's scores in two. So if more than `_FEW` of them lie below, the gap must
    dwarf both that distance and the spread of the nearest quarter of those below, unless those are all one value
    and the scores above have many.

    Parameters
    ----------
    falling : array of (rows, scores)
        Each row in falling order.
    ceiling : array of (rows,)
        Only a score under this, and under 0, can be demoted.
    """
    tops, bottoms = falling[:, :-1], falling[:, 1:]
    gaps = tops - bottoms
    heights = tops.cumsum(1) / np.arange(1, falling.shape[1]) - tops
    is_wide = (gaps > _WIDER * heights) & (bottoms < ceiling.clip(max=0)[:, None])
    lowest = falling[:, -1].copy()
    if not is_wide.any():
        return lowest
    rows, places = np.nonzero(is_wide & (gaps > 0))
    steps_above = (gaps > 0).cumsum(1)[rows, places] - 1
    least_ratio = _BY_CHANCE ** (-1 / steps_above.clip(1)) - 1
    gap, height = gaps[rows, places], heights[rows, places]
    is_sure = (steps_above > 0) & (gap > least_ratio * 2 * height)

    below = gaps.shape[1] - places
    depth = bottoms[rows, places] - bottoms[rows, places + below // 4]
    is_one_code = (depth == 0) & (steps_above >= _MANY_VALUES)
    is_sure &= (below <= _FEW * falling.shape[1]) | is_one_code | (gap > _WIDER_FOR_MANY * np.maximum(height, depth))
    np.maximum.at(lowest, rows[is_sure], tops[rows, places][is_sure])
    return lowest


def lowest_ordinary_of_batch(scores: Floats, lowest: float, ceiling: float) -> float:
    """`lowest_ordinary` for all the scores of a (users, candidates) array together. `lowest` is the least of them."""

    def among(some: Floats) -> float:
        falling = np.sort(some[~np.isnan(some)])[::-1]
        return float(lowest_ordinary(falling[None], np.array([ceiling]))[0])

    # A gap in all the scores shows in a large sample of them too.
    sample = np.append(scores[:: max(scores.size // _SAMPLE, 1)], lowest)
    return lowest if among(sample) == lowest else among(scores)
