"""Two sets of decisions on the same people, as the tables that paired intervals need."""

from collections.abc import Sequence

import numpy as np

from evenhand.metrics.catalogue import Rate
from evenhand.stats.bounds import Floats


def paired_tables(rates: Sequence[Rate], people: Floats) -> Floats:
    """From (groups, label, first decision, second decision) to (rates, groups, first counts, second counts).

    Only for rates whose denominator does not depend on the decision. Label 2 is unknown.
    """
    tables = np.zeros((len(rates), len(people), 2, 2))
    for table, rate in zip(tables, rates, strict=True):
        of, among = (cells.mask.reshape(3, 2).astype(int) for cells in (rate.of, rate.among))
        for label, first, second in np.ndindex(*people.shape[1:]):
            table[:, of[label, first], of[label, second]] += among[label, 0] * people[:, label, first, second]
    return tables
