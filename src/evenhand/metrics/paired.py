"""Two sets of decisions on the same people, as the tables that paired intervals need."""

from collections.abc import Sequence

import numpy as np

from evenhand.metrics.catalogue import Rate
from evenhand.stats.bounds import Floats
from evenhand.stats.design import Totals


def paired_tables(rates: Sequence[Rate], people: Totals) -> Totals:
    """From (groups, label, first decision, second decision) to (rates, groups, first counts, second counts).

    Only for rates whose denominator does not depend on the decision. Label 2 is unknown.
    """

    def regroup(cells: Floats) -> Floats:
        tables = np.zeros((len(rates), len(cells), 2, 2))
        for table, rate in zip(tables, rates, strict=True):
            is_hit = rate.of.mask.reshape(3, 2).astype(int)  # by label and decision
            is_among = rate.among.mask.reshape(3, 2)
            for label, first, second in np.ndindex(*cells.shape[1:]):
                if is_among[label, 0]:
                    table[:, is_hit[label, first], is_hit[label, second]] += cells[:, label, first, second]
        return tables

    return people.map(regroup)
