"""Partly labelled batches, as the counts that an even share of labels would have given.

If the approved are labelled more often than the declined, the labelled people's error rates are not the group's. So
within each group, the better-labelled decision is scaled down to the other's share. That gives the audit's reweighted
rate, on counts that claim no more than the scarcer labels know. They are the mean of a random thinning, and the log of
an e-value is linear in the counts, so by Jensen's inequality its mean is no greater than under that thinning.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from evenhand.data.cells import Cells
from evenhand.data.tally import DECISION, Tally
from evenhand.metrics.catalogue import Rate
from evenhand.metrics.reweighting import spans_decisions
from evenhand.metrics.table import Grouping


def evenly_labelled(tally: Tally, by: Sequence[str], rate: Rate) -> Tally:
    """A tally whose plain counts give `rate` for each group of `by`. Everyone who is left in it has a label."""
    if not spans_decisions(rate):
        return tally
    has_label = tally.has_label()
    if has_label.all() or not has_label.any():
        return tally

    cells = tally.cells
    grouping = Grouping.of(cells, by)
    decision = cells.keys[DECISION].numbers().astype(np.intp)
    everyone = grouping.totals(cells.sums["w"], decision, 2)  # (groups, decision)
    labelled = grouping.totals(cells.sums["w"] * has_label, decision, 2)
    shares = np.divide(labelled, everyone, out=np.ones_like(labelled), where=everyone > 0)
    kept = np.divide(shares.min(1, keepdims=True), shares, out=np.zeros_like(shares), where=shares > 0)
    scale = kept[grouping.index, decision] * has_label
    return replace(tally, cells=Cells(cells.keys, {name: amounts * scale for name, amounts in cells.sums.items()}))
