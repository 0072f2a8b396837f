"""Which rows are one file. Co-applicants may have a row each, with the same id, decision and factors."""

import numpy as np

from evenhand.data.cells import Factor, distinct
from evenhand.data.rows import Rows
from evenhand.data.tally import DECISION
from evenhand.stats.bounds import Floats, Ints


def file_numbers(rows: Rows) -> Ints | None:
    """Each row's file, or None if no id is shared. Rows of one id that differ in a factor are different files."""
    people = rows.clusters
    if people is None:
        return None
    keys = [Factor(people, range(people.max() + 1)), rows.cells.keys[DECISION]]
    keys += [feature if isinstance(feature, Factor) else _coded(feature) for feature in rows.features.values()]
    return distinct(keys, len(rows))[0]


def _coded(numbers: Floats) -> Factor:
    values, codes = np.unique(numbers, return_inverse=True, equal_nan=True)
    return Factor(codes, range(len(values)))
