"""Adverse impact over many strata, such as requisitions: the pooled result, and the single strata that stand out."""

from collections.abc import Mapping

import numpy as np

from evenhand.assess.auditing.strata import tables_by_stratum
from evenhand.data.tally import Tally
from evenhand.metrics.gaps import estimate
from evenhand.metrics.table import Grouping
from evenhand.parts import Estimate, Group, Part, changed, finite
from evenhand.stats.bounds import Floats
from evenhand.stats.design import Totals, share_of
from evenhand.stats.gaps import shortfall_tail
from evenhand.stats.strata import mantel_haenszel
from evenhand.stats.strata_ratio import common_ratio
from evenhand.stats.tables import fisher_p_value
from evenhand.stats.two_rates import clustered_z

_MOST_RIVALS = 8
"""Without a reference, how many of the largest groups each group is compared with."""
_POOLED_SHARE = 0.8
"""The pooled comparisons' share of the chance of a false finding. Single strata have the rest."""
_WORTH_TESTING = 1.5
"""No table with a smaller z comes near passing Fisher's test at a level that is shared out."""


class PooledGap(Part, frozen=True, kw_only=True):
    """A group against the one that it is most surely below, among people of the same stratum (Mantel and Haenszel)."""

    group: Group
    against: Group
    ratio: Estimate
    """Its interval allows for every pair that was compared."""
    difference: Estimate
    """With the pair's own interval."""
    p_value: float | None
    established: bool
    """Whether the gap stands after allowing for every comparison."""
    strata: int
    """How many hold both groups. The others tell nothing."""
    compared: int
    """The group's people in those."""
    shortfall: float
    """How many more of them would have been selected with no difference."""
    joint_ratio: Estimate | None = None
    """For an established gap, the ratio with an interval that also allows for the other attributes, if any."""


class StratumGap(Part, frozen=True, kw_only=True):
    """A gap in one stratum that stands after allowing for every pair of groups in every stratum and attribute."""

    stratum: Group
    group: Group
    against: Group
    n: int
    selected: int
    against_n: int
    against_selected: int
    ratio: Estimate
    """Its interval allows for the same."""
    p_value: float


class AcrossStrata(Part, frozen=True, kw_only=True):
    """One attribute's findings over the strata of the controls."""

    by: tuple[str, ...]
    strata: int
    comparable: int
    """The strata that hold both groups of some pair."""
    pooled: tuple[PooledGap, ...]
    """One for each group whose rate is below another's. Those that are established come first."""
    single: tuple[StratumGap, ...]
    joint_intervals: bool = False
    """Whether the ratios' intervals allow for what was picked from the data. In older results, each is its own."""


def across_strata(
    tally: Tally, attribute: str, favorable: str | None, reference: Mapping[str, str], alpha: float, looks: int
) -> AcrossStrata:
    """Compare groups within strata. The chance of any false finding, over `looks` attributes, is at most `alpha`."""
    grouping = Grouping.of(tally.cells, [attribute])
    strata = Grouping.of(tally.cells, tally.columns.control)
    tables = tables_by_stratum(tally, grouping, strata, favorable)
    sizes = tables.people.sum(2)
    pairs = compared_pairs(grouping, sizes.sum(0), reference)
    shared = {pair: (sizes[:, list(pair)] > 0).all(1) for pair in pairs}
    pairs = [pair for pair in pairs if shared[pair].any()]
    if not pairs:
        return AcrossStrata(by=(attribute,), strata=strata.size, comparable=0, pooled=(), single=())

    pooled_level = _POOLED_SHARE * alpha / looks / len(pairs)
    single_tables = int(sum(shared[pair].sum() for pair in pairs))
    single_level = (1 - _POOLED_SHARE) * alpha / looks / single_tables
    # An interval says whether a ratio is surely under four-fifths, so it allows for all that its pair was picked from.
    pooled_tail = shortfall_tail(alpha, len(pairs)) if attribute in reference else alpha / 2 / len(pairs)
    single_tail = alpha / 2 / looks / single_tables
    groups = grouping.groups()
    pooled = []
    single = []
    for pair in pairs:
        both = tables[:, list(pair)]
        names = groups[pair[0]], groups[pair[1]]
        found = pooled_gap(both[shared[pair]], names, pooled_level, alpha, pooled_tail)
        if looks > 1 and found.established:
            strict = pooled_gap(both[shared[pair]], names, pooled_level, alpha, pooled_tail / looks)
            found = changed(found, joint_ratio=strict.ratio)
        pooled.append(found)
        for stratum in np.flatnonzero(np.abs(_z_scores(both.people)) > _WORTH_TESTING).tolist():
            if gap := _stratum_gap(both, stratum, strata.group(stratum), names, single_level, single_tail):
                single.append(gap)

    surest_pooled: dict[str | None, PooledGap] = {}
    for found in sorted(pooled, key=lambda gap: (not gap.established, gap.difference.high or 0)):
        surest_pooled.setdefault(found.group[attribute], found)
    surest_single: dict[tuple[str | None, ...], StratumGap] = {}
    for gap in sorted(single, key=lambda gap: gap.p_value):
        surest_single.setdefault((*gap.stratum.values(), gap.group[attribute]), gap)
    return AcrossStrata(
        by=(attribute,),
        strata=strata.size,
        comparable=int(np.any([shared[pair] for pair in pairs], axis=0).sum()),
        pooled=tuple(surest_pooled.values()),
        single=tuple(surest_single.values()),
        joint_intervals=True,
    )


def compared_pairs(grouping: Grouping, people: Floats, reference: Mapping[str, str]) -> list[tuple[int, int]]:
    """Each pair once: every group with the reference, or else with the largest groups."""
    present = np.flatnonzero(grouping.known & (people > 0)).tolist()
    rivals = [i for i in present if grouping.group(i).items() <= reference.items()]
    rivals = rivals or sorted(present, key=lambda i: -people[i])[:_MOST_RIVALS]
    return sorted({(min(a, b), max(a, b)) for a in present for b in rivals if a != b})


def pooled_gap(tables: Totals, names: tuple[Group, Group], level: float, alpha: float, ratio_tail: float) -> PooledGap:
    """Two groups' (strata, 2, 2) tables, pooled, with the group of the lower rate first."""
    within = mantel_haenszel(tables, alpha / 2)
    if within.difference.value > 0:
        tables = tables[:, [1, 0]]
        names = names[1], names[0]
        within = mantel_haenszel(tables, alpha / 2)
    compared = tables.people[:, 0].sum()
    # Where selection is rare the test alone is too bold, so the interval has to agree.
    established = within.p_value < level and mantel_haenszel(tables, level / 2).difference.high < 0
    return PooledGap(
        group=names[0],
        against=names[1],
        ratio=estimate(
            common_ratio(tables, ratio_tail), "Nobody of either group was selected in the strata with both."
        ),
        difference=estimate(within.difference),
        p_value=finite(within.p_value),
        established=bool(established),
        strata=tables.shape[0],
        compared=int(compared),
        shortfall=float(-within.difference.value * compared),
    )


def _z_scores(cells: Floats) -> Floats:
    """(strata,): the pooled z of each (2, 2) table, or 0 where it has an empty margin."""
    a, b, c, d = cells.reshape(-1, 4).T
    margins = (a + b) * (c + d) * (a + c) * (b + d)
    return np.asarray((a * d - b * c) * np.sqrt((a + b + c + d) / np.maximum(margins, 1)))


def _stratum_gap(
    tables: Totals, stratum: int, name: Group, names: tuple[Group, Group], level: float, tail: float
) -> StratumGap | None:
    """One stratum's gap, if Fisher's test passes at `level`, and where rows share ids the z test does too."""
    selected = tables.people[stratum, :, 0]
    people = tables.people[stratum].sum(1)
    p_value = fisher_p_value(selected[0], people[0], selected[1], people[1])
    if p_value >= level:
        return None
    hits, misses = tables[stratum, :, 0], tables[stratum, :, 1]
    if tables.clusters is not None:
        allowing_for_ids = clustered_z(hits, misses, level / 2)[1]
        if not allowing_for_ids < level:
            return None
        p_value = max(p_value, allowing_for_ids)
    low, high = np.argsort(selected / people).tolist()
    rates = share_of(hits, misses, tail)
    return StratumGap(
        stratum=name,
        group=names[low],
        against=names[high],
        n=int(people[low]),
        selected=int(selected[low]),
        against_n=int(people[high]),
        against_selected=int(selected[high]),
        ratio=estimate(rates[low] / rates[high]),
        p_value=p_value,
    )
