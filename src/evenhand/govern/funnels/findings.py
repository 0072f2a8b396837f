"""The gaps of a step that stand after allowing for all the comparisons of a funnel."""

from collections.abc import Mapping

import numpy as np

from evenhand.assess.auditing.strata import tables_by_stratum
from evenhand.data.tally import Tally
from evenhand.govern.funnels.results import FunnelFinding
from evenhand.govern.impact_strata import compared_pairs, pooled_gap
from evenhand.govern.impact_tables import ratios_to_reference, tail_for_every_pair
from evenhand.metrics.gaps import estimate
from evenhand.metrics.table import Grouping
from evenhand.parts import changed
from evenhand.stats.bounds import Bounds
from evenhand.stats.design import share_of


def step_findings(
    step: Tally, ends: tuple[str, str], attribute: str, reference: Mapping[str, str], alpha: float, looks: int
) -> list[FunnelFinding]:
    """For each group that surely passes less often than another, the comparison with the strongest evidence.

    The chance of any false finding is shared equally among the funnel's `looks`, and then among this look's pairs.
    """
    grouping = Grouping.of(step.cells, [attribute])
    groups = grouping.groups()
    tables = tables_by_stratum(step, grouping, Grouping.of(step.cells, step.columns.control), "positive")
    sizes = tables.people.sum(2)
    pairs = compared_pairs(grouping, sizes.sum(0), reference)
    if not pairs:
        return []
    level = alpha / looks / len(pairs)
    pooled = tables.sum(0)
    strict = share_of(pooled[:, 0], pooled[:, 1], level / 2)
    rates = share_of(pooled[:, 0], pooled[:, 1], alpha / 2)
    present = [groups[i] for i in np.flatnonzero(grouping.known & (sizes.sum(0) > 0)).tolist()]
    has_reference = any(group.items() <= reference.items() for group in present)
    joint = share_of(pooled[:, 0], pooled[:, 1], tail_for_every_pair(alpha, len(present)))

    def ratio(own: int, other: int) -> Bounds:
        """With the interval that the step's table would give it."""
        if has_reference:
            return ratios_to_reference(pooled[:, 0], pooled[:, 1], other, alpha, len(pairs) * looks)[own]
        return joint[own] / joint[other]

    def finding(own: int, other: int) -> FunnelFinding:
        return FunnelFinding(
            start=ends[0],
            end=ends[1],
            group=groups[own],
            against=groups[other],
            rate=estimate(rates[own]),
            against_rate=estimate(rates[other]),
            ratio=estimate(ratio(own, other)),
            within_strata=None,
            shortfall=float((rates.value[other] - rates.value[own]) * sizes[:, own].sum()),
        )

    by_ceiling: list[tuple[float, FunnelFinding]] = []
    for first, second in pairs:
        shared = (sizes[:, [first, second]] > 0).all(1)
        if not step.columns.control:
            own, other = sorted((first, second), key=lambda i: rates.value[i])
            ceiling = float((strict[own] - strict[other]).high)
            if ceiling < 0:
                by_ceiling.append((ceiling, finding(own, other)))
        elif shared.any():
            gap = pooled_gap(
                tables[:, [first, second]][shared], (groups[first], groups[second]), level, alpha, alpha / 2
            )
            if gap.established:
                found = finding(groups.index(gap.group), groups.index(gap.against))
                found = changed(found, within_strata=gap.difference, shortfall=gap.shortfall)
                by_ceiling.append((gap.difference.high or 0, found))

    surest: dict[str | None, FunnelFinding] = {}
    for _, found in sorted(by_ceiling, key=lambda pair: pair[0]):
        surest.setdefault(found.group[attribute], found)
    return list(surest.values())
