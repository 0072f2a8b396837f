"""Groups compared within strata, where a pooled gap may shrink or turn round."""

from collections.abc import Mapping, Sequence

import numpy as np
from msgspec.structs import asdict

from evenhand.assess.auditing.context import ConditionalParity, Strata, StratifiedPair, StratumResult
from evenhand.data.tally import DECISION, Tally
from evenhand.errors import InputError
from evenhand.metrics.gaps import Measured, estimate, worst_of
from evenhand.metrics.results import GroupResult
from evenhand.metrics.table import Grouping, by_name, group_name
from evenhand.parts import Group, finite
from evenhand.stats.bounds import Floats
from evenhand.stats.design import Totals, share_of
from evenhand.stats.strata import mantel_haenszel

_MOST_CELLS = 2_000_000


def within_strata(
    tally: Tally, by: Sequence[str], favorable: str | None, reference: Mapping[str, str], alpha: float
) -> Strata:
    """The selection rate, or the favourable rate, of each group in each stratum, and pooled over strata."""
    control = tally.columns.control
    grouping = Grouping.of(tally.cells, by)
    strata = Grouping.of(tally.cells, control)
    tables = tables_by_stratum(tally, grouping, strata, favorable)
    metric = "favorable_rate" if favorable else "selection_rate"
    measured = Measured.of(
        grouping,
        [metric] * strata.size,
        lambda tail: share_of(tables[..., 0], tables[..., 1], tail),
        alpha,
        lambda *_: "The group has nobody in this stratum.",
    )
    groups = grouping.groups()
    sizes = tables.people.sum(2)
    base = grouping.reference(reference, sizes.sum(0))
    pairs = tuple(
        _pair(groups[i], groups[base], tables[:, [i, base]], alpha)
        for i in np.flatnonzero(grouping.known).tolist()
        if i != base
    )
    return Strata(
        by=tuple(by),
        control=control,
        metric=metric,
        conditional_parity=_conditional_parity(measured, strata),
        pairs=pairs,
        warnings=tuple(_warning(pair, control) for pair in pairs if pair.reversed),
        within=tuple(_stratum(name, measured, row, groups, sizes[row]) for row, name in enumerate(strata.groups())),
    )


def tables_by_stratum(tally: Tally, grouping: Grouping, strata: Grouping, favorable: str | None) -> Totals:
    """(strata, groups, 2): the people who got the decision in question, and those who did not."""
    if grouping.size * strata.size > _MOST_CELLS:
        raise InputError(
            f"{strata.size:,} strata of {grouping.size:,} groups is over the limit of {_MOST_CELLS:,} cells. Use "
            f"coarser controls."
        )
    other_decision = 1 if favorable == "negative" else 0
    missed = tally.cells.keys[DECISION].flags(lambda decision: decision == other_decision)
    place = np.ravel_multi_index((strata.index, missed), (strata.size, 2))
    tables = grouping.tabulate(tally.totals, place, strata.size * 2)
    return tables.reshape(grouping.size, strata.size, 2).transpose(1, 0, 2)


def _conditional_parity(measured: Measured, strata: Grouping) -> ConditionalParity:
    """The largest gap in any stratum, with an interval that allows for having looked at them all."""
    jointly = measured.stricter(strata.size)
    gaps = [jointly.gap(row) for row in range(strata.size)]
    defined = [row for row, gap in enumerate(gaps) if gap.difference.value is not None]
    if not defined:
        return ConditionalParity(**asdict(gaps[0]), stratum=None)
    widest = max(defined, key=lambda row: gaps[row].difference.value or 0)
    worst = worst_of([gaps[row] for row in defined])
    return ConditionalParity(**asdict(worst), stratum=strata.group(widest))


def _stratum(name: Group, measured: Measured, row: int, groups: Sequence[Group], sizes: Floats) -> StratumResult:
    gap = measured.gap(row)
    present = tuple(
        GroupResult(group=groups[i], n=int(sizes[i]), metrics={gap.metric: measured.estimate(row, i)})
        for i in np.flatnonzero(sizes).tolist()
    )
    return StratumResult(stratum=name, difference=gap.difference, ratio=gap.ratio, groups=present)


def _pair(group: Group, reference: Group, tables: Totals, alpha: float) -> StratifiedPair:
    within = mantel_haenszel(tables, alpha / 2)
    crude = mantel_haenszel(tables.sum(0, keepdims=True), alpha / 2)
    reason = "It needs strata that hold both groups, and both decisions in each group."
    is_clear = crude.difference.low > 0 or crude.difference.high < 0
    return StratifiedPair(
        group=group,
        reference=reference,
        crude_odds_ratio=estimate(crude.odds_ratio, reason),
        crude_difference=estimate(crude.difference, reason),
        mantel_haenszel_odds_ratio=estimate(within.odds_ratio, reason),
        mantel_haenszel_difference=estimate(within.difference, reason),
        chi_square=finite(within.chi_square),
        p_value=finite(within.p_value),
        breslow_day_p_value=finite(within.breslow_day_p_value),
        reversed=bool(is_clear and crude.difference.value * within.difference.value < 0),
    )


def _warning(pair: StratifiedPair, control: Sequence[str]) -> str:
    crude = pair.crude_difference.value
    within = pair.mantel_haenszel_difference
    assert crude is not None
    assert within.value is not None
    overall_side, within_side = ("lower", "higher") if crude < 0 else ("higher", "lower")
    doubt = ", which is within noise" if (within.low or 0) <= 0 <= (within.high or 0) else ""
    return (
        f"Pooling reverses the direction. Overall, the rate for {group_name(pair.group)} is {100 * abs(crude):.1f} "
        f"points {overall_side} than for {group_name(pair.reference)}. Within the same {by_name(control)} it is "
        f"{100 * abs(within.value):.1f} points {within_side}{doubt}. The pooled gap comes from how the groups are "
        f"spread over {by_name(control)}."
    )
