"""One adverse-impact table: each group's selection rate against the highest, with the tests that courts ask for."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from msgspec import UNSET, UnsetType

from evenhand.data.tally import DECISION, Tally
from evenhand.errors import InputError
from evenhand.govern.coverage import distinct_people
from evenhand.metrics.criteria import FOUR_FIFTHS, IntervalVerdict, below_four_fifths, verdict
from evenhand.metrics.gaps import estimate
from evenhand.metrics.table import Grouping
from evenhand.metrics.unknown_groups import UnknownGroups, are_in_doubt, without_pass
from evenhand.parts import Estimate, Group, Part, changed, finite
from evenhand.stats.bounds import Bools, Bounds, Floats
from evenhand.stats.design import Totals, share_of
from evenhand.stats.gaps import pair_tail, shortfall_tail
from evenhand.stats.tables import fisher_p_value, pooled_z
from evenhand.stats.two_rates import clustered_z

ImpactRule = Literal["four_fifths", "local_law_144"]

MOST_STRATA = 1000
_MOST_RIVALS = 20
"""How many of the groups whose rates are surely highest a group is compared with."""


class Shortfall(Part, frozen=True, kw_only=True):
    """How many more of a group's people would have been selected, under three readings of what is due."""

    same_total: float
    """With equal rates, and as many selected from the two groups together."""
    to_parity: float
    """At the reference's rate."""
    to_four_fifths: float
    """At four-fifths of that rate."""


class RatioRange(Part, frozen=True, kw_only=True):
    """The extremes of a ratio, whichever groups the people of unknown group are in. None is unbounded."""

    least: float | None
    most: float | None


class ImpactRow(Part, frozen=True, kw_only=True):
    """One group. The fields after `ratio` are set only in a four-fifths table, and not for its reference."""

    group: Group
    n: int
    selected: int
    rate: Estimate
    ratio: Estimate
    below: bool | None = None
    """Whether the ratio is under four-fifths, by the prescribed arithmetic."""
    verdict: IntervalVerdict | None = None
    """What its interval shows."""
    z: float | UnsetType | None = UNSET
    p_value: float | UnsetType | None = UNSET
    fisher_p_value: float | UnsetType | None = UNSET
    """None where rows share ids, which Fisher's test cannot allow for. `z` and `p_value` do."""
    shortfall: Shortfall | None = None
    one_person_reverses: bool | None = None
    ratio_with_unknown: RatioRange | None = None
    people: int | None = None
    """In a pooled table, the group's distinct ids. With an `id`, every other count is of rows."""
    joint_ratio: Estimate | None = None
    """In a pooled table, the ratio with an interval that also allows for the result's other attributes, if any."""


class ImpactGap(Part, frozen=True, kw_only=True):
    """A gap that the evidence establishes, and that the ratio to the highest rate leaves in doubt."""

    group: Group
    against: Group
    """The group that it is most surely below."""
    ratio: Estimate
    """Its interval allows for every pair and attribute."""
    verdict: IntervalVerdict
    """Whether the ratio is under four-fifths, allowing for the same."""


class ImpactTable(Part, frozen=True, kw_only=True):
    """The groups of one comparison: pooled, or in one stratum."""

    rule: ImpactRule
    by: tuple[str, ...]
    stratum: Group | None
    reference: Group | None
    unknown: int
    """The people whose group is not known."""
    groups: tuple[ImpactRow, ...]
    gaps: tuple[ImpactGap, ...] = ()
    attributes: int = 1
    """How many attributes share the error rate of `gaps` and of each `joint_ratio`."""

    @property
    def people(self) -> int:
        """Everyone, of known group or not."""
        return self.unknown + sum(row.n for row in self.groups)


class _Selection(NamedTuple):
    """Some people, and how many of them were selected."""

    selected: float
    people: float


@dataclass(frozen=True)
class TableMaker:
    """Makes the tables of one rule from a tally. `positive` says which decision is being selected."""

    tally: Tally
    rule: ImpactRule
    positive: bool
    alpha: float
    reference: Mapping[str, str]
    min_share: float = 0
    looks: int = 1
    """How many tables share the chance of wrongly putting a group surely under a named reference."""
    attributes: int = 1
    """How many attributes share the error rate of the findings. The table's own intervals do not depend on it."""

    @functools.cached_property
    def _totals(self) -> Totals:
        return self.tally.totals

    def stratified(self, by: Sequence[str]) -> list[ImpactTable]:
        """The pooled table, then one for each stratum."""
        cells = self.tally.cells
        control = self.tally.columns.control
        strata = Grouping.of(cells, control)
        if strata.size > MOST_STRATA:
            raise InputError(
                f"{strata.size:,} strata is over the limit of {MOST_STRATA:,} tables. Use coarser controls."
            )
        tables = [self._table(np.ones(len(cells), dtype=bool), by, None)]
        if control:
            for i, stratum in enumerate(strata.groups()):
                tables.append(self._table(strata.index == i, by, stratum))
        return tables

    def _table(self, in_table: Bools, by: Sequence[str], stratum: Group | None) -> ImpactTable:
        """Each group against the one with the highest rate, or the reference."""
        cells = self.tally.cells.where(in_table)
        grouping = Grouping.of(cells, by)
        is_selected = cells.keys[DECISION].flags(lambda decision: decision == self.positive)
        decided = grouping.tabulate(self._totals[in_table], is_selected.astype(np.intp), 2)
        all_people = decided.people.sum(1)
        all_selected = decided.people[:, 1]
        ids = distinct_people(self.tally, grouping) if stratum is None else None
        unknown = _Selection(all_selected[~grouping.known].sum(), all_people[~grouping.known].sum())
        empty = ImpactTable(
            rule=self.rule, by=tuple(by), stratum=stratum, reference=None, unknown=int(unknown.people), groups=()
        )

        listed = np.flatnonzero(grouping.known & (all_people > 0))
        groups = [grouping.group(i) for i in listed.tolist()]
        people = all_people[listed]
        selected = all_selected[listed]
        has_ratio = people / all_people.sum() >= self.min_share  # A product could round up past a share of just 2%.
        if not has_ratio.any():
            return empty

        hits = decided[listed, 1]
        misses = decided[listed, 0]
        rates = share_of(hits, misses, self.alpha / 2)
        wanted = {name: self.reference.get(name) for name in by}
        is_named = wanted in groups
        top = groups.index(wanted) if is_named else int(np.argmax(np.where(has_ratio, selected / people, -1)))
        attributes = self.attributes if stratum is None else 1

        def ratios_at(alpha: float) -> Bounds:
            if is_named:
                return ratios_to_reference(hits, misses, top, alpha, (len(groups) - 1) * self.looks)
            return _ratios_to_highest(hits, misses, top, alpha, len(groups))

        ratios = ratios_at(self.alpha)
        below = below_four_fifths(selected, people, top)

        rows = []
        for i, group in enumerate(groups):
            if not has_ratio[i]:
                ratio = Estimate(None, reason=f"The category is under {100 * self.min_share:g}% of the people.")
            elif i == top and selected[top]:
                ratio = Estimate(1.0, 1.0, 1.0)
            else:
                ratio = estimate(ratios[i], "Nobody was selected.")
            row = ImpactRow(
                group=group,
                n=int(people[i]),
                selected=int(selected[i]),
                rate=estimate(rates[i]),
                ratio=ratio,
                people=None if ids is None else int(ids[listed[i]]),
            )
            if self.rule == "four_fifths" and i != top:
                own = _Selection(selected[i], people[i])
                row = _with_arithmetic(row, bool(below[i]), own, _Selection(selected[top], people[top]), unknown)
                row = _with_tests(row, hits[[i, top]], misses[[i, top]])
            rows.append(row)
        if attributes > 1:
            rows = _with_joint_ratios(rows, top, ratios_at(self.alpha / attributes))
        gaps = () if is_named else _hidden_gaps(rows, top, hits, misses, self.alpha / attributes, len(groups))
        return changed(empty, reference=groups[top], groups=tuple(rows), gaps=gaps, attributes=attributes)


def without_doubtful_passes(tables: Sequence[ImpactTable], unknown: Sequence[UnknownGroups]) -> list[ImpactTable]:
    """The same tables, in which no group passes if the people of unknown group could overturn that."""
    return [
        changed(table, groups=tuple(map(without_pass, table.groups))) if are_in_doubt(table.by, unknown) else table
        for table in tables
    ]


def ratios_to_reference(hits: Totals, misses: Totals, reference: int, alpha: float, compared: int) -> Bounds:
    """(groups,): each rate over the reference's, with upper ends that allow for `compared` ratios.

    One low ratio is enough for adverse impact. A pass needs every lower end, so those are each pair's own.
    """
    own = share_of(hits, misses, alpha / 2)
    strict = share_of(hits, misses, shortfall_tail(alpha, compared))
    ratios = own / own[[reference]]
    return ratios.with_ends(ratios.low, (strict / strict[[reference]]).high)


def _ratios_to_highest(hits: Totals, misses: Totals, top: int, alpha: float, groups: int) -> Bounds:
    """(groups,): each rate over the one at `top`, with intervals that allow for every pair of `groups`."""
    joint = share_of(hits, misses, tail_for_every_pair(alpha, groups))
    return joint / joint[[top]]


def tail_for_every_pair(alpha: float, groups: int) -> float:
    """The error rate for each end of a ratio's interval, where the group to compare with is picked from the data."""
    return min(float(pair_tail(alpha, groups)), alpha / 2)


def against_highest(table: ImpactTable, compared: int, alpha: float, design_effect: Floats | None) -> ImpactTable:
    """A four-fifths table's rows against the highest rate among them, from their counts alone.

    The intervals allow for every pair of `compared` groups. Where rows share ids, the counts are divided by each
    row's `design_effect`, and the tests are left out.
    """
    people = np.array([row.n for row in table.groups], dtype=float)
    selected = np.array([row.selected for row in table.groups], dtype=float)
    scale = 1 if design_effect is None else design_effect
    hits, misses = Totals.counted(selected / scale), Totals.counted((people - selected) / scale)
    top = int(np.argmax(selected / people))
    ratios = _ratios_to_highest(hits, misses, top, alpha, compared)
    below = below_four_fifths(selected, people, top)
    rows = []
    for i, old in enumerate(table.groups):
        ratio = Estimate(1.0, 1.0, 1.0) if i == top and selected[top] else estimate(ratios[i], "Nobody was selected.")
        row = ImpactRow(group=old.group, n=old.n, selected=old.selected, rate=old.rate, ratio=ratio, people=old.people)
        if i != top:
            own, highest = _Selection(selected[i], people[i]), _Selection(selected[top], people[top])
            row = _with_arithmetic(row, bool(below[i]), own, highest, _Selection(0, 0))
            # How many of the unknown were selected is not kept, so their effect on the ratio cannot be given.
            row = changed(row, ratio_with_unknown=RatioRange(least=None, most=None))
            if design_effect is None:
                row = _with_tests(row, hits[[i, top]], misses[[i, top]])
            else:
                row = changed(row, z=None, p_value=None, fisher_p_value=None)
        rows.append(row)
    shared_alpha = alpha / table.attributes
    if table.attributes > 1:
        rows = _with_joint_ratios(rows, top, _ratios_to_highest(hits, misses, top, shared_alpha, compared))
    gaps = _hidden_gaps(rows, top, hits, misses, shared_alpha, compared)
    return changed(table, reference=table.groups[top].group, groups=tuple(rows), gaps=gaps)


def _with_joint_ratios(rows: Sequence[ImpactRow], top: int, ratios: Bounds) -> list[ImpactRow]:
    return [
        row if i == top or row.ratio.value is None else changed(row, joint_ratio=estimate(ratios[i]))
        for i, row in enumerate(rows)
    ]


def _hidden_gaps(
    rows: Sequence[ImpactRow], top: int, hits: Totals, misses: Totals, alpha: float, groups: int
) -> tuple[ImpactGap, ...]:
    """Where the highest rate rests on few people, a group below four-fifths of it may be more surely below another."""
    if not any(row.below for row in rows):
        return ()
    joint = share_of(hits, misses, tail_for_every_pair(alpha, groups))
    rivals = np.argsort(-joint.low, kind="stable")[:_MOST_RIVALS]
    gaps = []
    for i, row in enumerate(rows):
        ceiling = (row.joint_ratio or row.ratio).high
        if not row.below or verdict(None, ceiling, at_least=FOUR_FIFTHS) == "fail":
            continue
        others = rivals[rivals != i]
        ceilings = (joint[[i]] / joint[others]).high
        surest = int(others[ceilings.argmin()])
        if surest != top and ceilings.min() < 1:
            gaps.append(
                ImpactGap(
                    group=row.group,
                    against=rows[surest].group,
                    ratio=estimate(joint[i] / joint[surest]),
                    verdict=verdict(None, float(ceilings.min()), at_least=FOUR_FIFTHS),
                )
            )
    return tuple(gaps)


def _with_arithmetic(row: ImpactRow, below: bool, own: _Selection, top: _Selection, unknown: _Selection) -> ImpactRow:
    """A row with what the four-fifths arithmetic says of its group against the reference."""
    # Rates are compared as cross products, which are exact.
    is_lower = own.selected * top.people < top.selected * own.people
    higher_after_one_swap = (own.selected + 1) * top.people > (top.selected - 1) * own.people
    return changed(
        row,
        below=below,
        verdict=verdict(row.ratio.low, row.ratio.high, at_least=FOUR_FIFTHS),
        shortfall=_shortfall(own, top),
        one_person_reverses=bool(is_lower and higher_after_one_swap),
        ratio_with_unknown=_ratio_range(own, top, unknown),
    )


def _with_tests(row: ImpactRow, hits: Totals, misses: Totals) -> ImpactRow:
    """A row with its tests. `hits` and `misses` each hold its group, then the reference."""
    if hits.clusters is not None:
        z, p_value = clustered_z(hits, misses)
        return changed(row, z=finite(z), p_value=finite(p_value), fisher_p_value=None)
    own_selected, top_selected = hits.people
    own_people, top_people = hits.people + misses.people
    counts = (own_selected, own_people, top_selected, top_people)
    z, p_value = pooled_z(*counts)
    return changed(row, z=finite(z), p_value=finite(p_value), fisher_p_value=fisher_p_value(*counts))


def _shortfall(own: _Selection, top: _Selection) -> Shortfall:
    def short_of(due: float) -> float:
        return round(max(float(due - own.selected), 0.0), 9)

    return Shortfall(
        same_total=short_of(own.people * (own.selected + top.selected) / (own.people + top.people)),
        to_parity=short_of(own.people * top.selected / top.people),
        to_four_fifths=short_of(4 * own.people * top.selected / (5 * top.people)),
    )


def _ratio_range(own: _Selection, top: _Selection, unknown: _Selection) -> RatioRange:
    """The ratio is least if the unknown who were rejected are in the group, and the rest in the reference."""

    def with_rejected(group: _Selection) -> float:
        return group.selected / (group.people + unknown.people - unknown.selected)

    def with_selected(group: _Selection) -> float:
        return (group.selected + unknown.selected) / (group.people + unknown.selected)

    with np.errstate(divide="ignore", invalid="ignore"):
        least = np.divide(with_rejected(own), with_selected(top))
        most = np.divide(with_selected(own), with_rejected(top))
    return RatioRange(least=finite(least), most=finite(most))
