"""Four-fifths arithmetic that was against a group which is withheld."""

import math
from collections.abc import Sequence

import numpy as np

from evenhand.govern.impact_tables import ImpactRow, ImpactTable, against_highest
from evenhand.govern.withholding.sizes import SmallGroups
from evenhand.metrics.criteria import FOUR_FIFTHS
from evenhand.metrics.results import CriterionGap, GroupResult
from evenhand.parts import changed
from evenhand.stats.design import Totals, share_of


def rebased(table: ImpactTable, shown: tuple[ImpactRow, ...], alpha: float) -> ImpactTable:
    """The rows that are shown, against the highest rate among them.

    A ratio to a withheld group would give its rate away, and to leave the ratios out would hide every other gap.
    """
    if not shown:
        return changed(table, reference=None, groups=(), gaps=())
    selected = np.array([row.selected for row in shown], dtype=float)
    rejected = np.array([row.n for row in shown]) - selected
    # Where rows share ids, each rate's interval is wider than its counts give. The ratios' must be as well.
    plain = share_of(Totals.counted(selected), Totals.counted(rejected), alpha / 2)
    widths = np.array([(row.rate.high or 0) - (row.rate.low or 0) for row in shown])
    design_effect = np.maximum(np.round(widths / (plain.high - plain.low), 6), 1) ** 2
    has_ids = any(row.fisher_p_value is None for row in table.groups)
    return against_highest(changed(table, groups=shown), len(table.groups), alpha, design_effect if has_ids else None)


def below_among_shown(rule: CriterionGap, shown: Sequence[GroupResult], small: SmallGroups) -> CriterionGap:
    """An audit's groups under four-fifths of the highest rate that is shown, unless its reference is shown."""
    if rule.below is None or not small.are_among(rule.by) or (rule.reference and not small.holds(rule.reference)):
        return rule
    known = [entry for entry in shown if tuple(entry.group) == rule.by and None not in entry.group.values()]
    rates = [(entry.group, rate) for entry in known if (rate := entry.metrics[rule.metric].value) is not None]
    line = FOUR_FIFTHS * max((rate for _, rate in rates), default=0)
    below = tuple(group for group, rate in rates if rate < line and not math.isclose(rate, line))
    return changed(rule, below=below, reference=None)
