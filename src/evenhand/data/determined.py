"""Whether one column follows from another, as a dummy does from its attribute."""

import numpy as np

from evenhand.data.cells import Factor, distinct
from evenhand.stats.bounds import Ints

_NEARLY_ALL = 0.95
"""A copy may disagree with the attribute for a few people."""
_FEWEST_IN_LEVEL = 5
_FEWEST_PEOPLE = 20
"""With fewer, columns may agree by chance."""


def determines(key: Factor, values: Factor, least: float = _NEARLY_ALL) -> bool:
    """Whether the key tells the value: Goodman and Kruskal's lambda is at least `least`.

    That is the share of the errors in guessing the commonest value that go once the key is known. A rare level tells
    its own rows' values by rote, so those rows are not counted, and most rows must be left.
    """
    counted = (key.totals() >= _FEWEST_IN_LEVEL)[key.codes]
    size = int(counted.sum())
    if size < max(_FEWEST_PEOPLE, len(counted) / 2):
        return False
    key, values = Factor(key.codes[counted], key.levels), Factor(values.codes[counted], values.levels)
    errors_without = size - values.totals().max()
    errors_with = np.count_nonzero(values.codes != values.codes[typical_rows(key, values)])
    return bool(errors_without > 0 and errors_with <= (1 - least) * errors_without)


def typical_rows(key: Factor, values: Factor) -> Ints:
    """For each row, a row that has the commonest value in its level of the key."""
    pair, examples = distinct([key, values], len(key.codes))
    commonest_first = examples[np.argsort(-np.bincount(pair), kind="stable")]
    levels, first = np.unique(key.codes[commonest_first], return_index=True)
    return np.asarray(commonest_first[first][np.searchsorted(levels, key.codes)])
