"""The gaps of a step that stand after allowing for all the comparisons of a funnel."""

from collections.abc import Mapping

import numpy as np

from evenhand.assess.auditing.strata import tables_by_stratum
from evenhand.data.tally import Tally
from evenhand.govern.funnels.results import FunnelFinding
from evenhand.metrics.gaps import estimate
from evenhand.metrics.table import Grouping
from evenhand.stats.design import Totals, share_of
from evenhand.stats.strata import mantel_haenszel

_MOST_RIVALS = 8
"""Without a reference, how many of the largest groups each group is compared with."""


def step_findings(
    step: Tally, ends: tuple[str, str], attribute: str, reference: Mapping[str, str], alpha: float, looks: int
) -> list[FunnelFinding]:
    """For each group that surely passes less often than another, the comparison with the strongest evidence.

    The chance of any false finding is shared equally among the funnel's `looks`, and then among this look's pairs.
    """
    grouping = Grouping.of(step.cells, [attribute])
    strata = Grouping.of(step.cells, step.columns.control)
    tables = tables_by_stratum(step, grouping, strata, "positive")
    pooled = tables.sum(0)
    people = pooled.people.sum(1)
    pairs = _pairs(grouping, people, reference)
    if not pairs:
        return []
    tail = alpha / looks / len(pairs)
    strict = share_of(pooled[:, 0], pooled[:, 1], tail)
    rates = share_of(pooled[:, 0], pooled[:, 1], alpha / 2)
    stratified = bool(step.columns.control)

    ceilings: dict[int, dict[int, float]] = {}
    for own, other in pairs:
        ceiling = _ceiling_within(tables[:, [own, other]], tail) if stratified else (strict[own] - strict[other]).high
        if ceiling < 0:
            ceilings.setdefault(own, {})[other] = float(ceiling)

    findings = []
    for own, by_rival in ceilings.items():
        other = min(by_rival, key=by_rival.__getitem__)
        difference = rates[own] - rates[other]
        if stratified:
            difference = mantel_haenszel(tables[:, [own, other]], alpha / 2).difference
        comparable = tables.people[:, own].sum(1) @ (tables.people[:, other].sum(1) > 0)
        findings.append(
            FunnelFinding(
                start=ends[0],
                end=ends[1],
                group=grouping.group(own),
                against=grouping.group(other),
                rate=estimate(rates[own]),
                against_rate=estimate(rates[other]),
                ratio=estimate(rates[own] / rates[other]),
                within_strata=estimate(difference) if stratified else None,
                shortfall=float(-difference.value * comparable),
            )
        )
    return findings


def _pairs(grouping: Grouping, people: np.ndarray, reference: Mapping[str, str]) -> list[tuple[int, int]]:
    """The ordered pairs to test: each group and the reference, or else each group and the largest ones."""
    present = np.flatnonzero(grouping.known & (people > 0)).tolist()
    if grouping.keys.keys() <= reference.keys():
        rivals = [i for i in present if grouping.group(i).items() <= reference.items()]
    else:
        rivals = sorted(present, key=lambda i: -people[i])[:_MOST_RIVALS]
    return [(a, b) for a in present for b in present if a != b and (a in rivals or b in rivals)]


def _ceiling_within(tables: Totals, tail: float) -> float:
    """The upper bound of the difference within strata, if the test of no difference agrees. With few people either
    alone is too bold: the bound where nobody passed, and the test where passing is rare."""
    within = mantel_haenszel(tables, tail)
    return float(within.difference.high) if within.p_value < 2 * tail else np.inf
