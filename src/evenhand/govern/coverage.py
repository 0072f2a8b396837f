"""Which groups a limit is judged on, and the doubts that the others raise."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar, cast

import numpy as np

from evenhand.data.counts import Counts
from evenhand.data.placeholders import is_placeholder
from evenhand.data.same import by_folded_value
from evenhand.data.tally import Tally
from evenhand.data.values import fold
from evenhand.errors import listing
from evenhand.metrics.table import Grouping
from evenhand.parts import Group, Part
from evenhand.stats.bounds import Bools, Floats
from evenhand.stats.design import Totals

if TYPE_CHECKING:
    from evenhand.govern.policy import Policy

ROUNDING = 1e-12
"""A value this near to its limit is on it. Division must not flag a ratio of exactly 0.8."""

T = TypeVar("T", bound=Counts)


class SmallGroup(Part, frozen=True, kw_only=True):
    """A group with fewer people than the policy's `min_group_size`."""

    group: Group
    n: int
    people: int | None = None
    """Its distinct ids, if the policy has an `id`."""


@dataclass(frozen=True)
class Coverage:
    """How much of a tally one comparison covers."""

    judged: Bools
    """(cells,): which cells belong to a group that is known and large enough."""
    doubts: tuple[str, ...]
    too_small: tuple[SmallGroup, ...]
    too_many_unknown: bool


def shares_ids(tally: Counts) -> bool:
    """Whether a person may have several of a tally's rows."""
    return isinstance(tally, Tally) and tally.clustered


def without_unshared_ids(tally: T) -> T:
    """Forget ids that are each on one row. A part of the tally would no longer know that they are."""
    if isinstance(tally, Tally) and not tally.clustered:
        return cast(T, tally.without_ids())
    return tally


def distinct_people(tally: Counts, grouping: Grouping) -> Floats | None:
    """(groups,): the different ids in each group. None without an id, and for tallies that were added."""
    found = tally.people(list(grouping.keys)) if isinstance(tally, Tally) else None
    if found is None:
        return None
    return np.array([found.get(tuple(group.values()), 0) for group in grouping.groups()], dtype=float)


def people_in(tally: Counts) -> int | None:
    """The different ids in a whole tally, where that is known."""
    people = distinct_people(tally, Grouping.of(tally.cells, []))
    return None if people is None else int(people[0])


def coverage_of(policy: "Policy", tally: Counts, by: Sequence[str], totals: Totals) -> Coverage:
    """Sort the groups that `by` forms into judged, too small and unknown. `totals` holds the size of each cell."""
    rules = policy.gate
    grouping = Grouping.of(tally.cells, by)
    groups = grouping.groups()
    sizes = grouping.tabulate(totals)
    doubts = unknown_doubts(policy, tally, grouping, sizes)
    too_many_unknown = bool(doubts)

    peopled = [group for group, size in zip(groups, sizes.people, strict=True) if size]
    seen = {name: {fold(group[name]) for group in peopled} - {""} for name in by}
    for name in by:
        absent = [value for value in expected_groups(policy, name) if fold(value) not in seen[name]]
        if absent:
            doubts.append(f"Nobody has {name} {listing(absent)}, which the policy expects in expected_groups.")

    intersections = math.prod(len(values) for values in seen.values())
    empty = intersections - int((grouping.known & (sizes.people > 0)).sum())
    if empty > 0 and not rules.min_group_size:
        doubts.append(f"{empty:,} of the intersections {'has' if empty == 1 else 'have'} nobody.")

    ids = distinct_people(tally, grouping)
    people = sizes.people if ids is None else ids
    small = grouping.known & (people < max(rules.min_group_size, 1))
    too_small = tuple(
        SmallGroup(group=groups[i], n=int(sizes.people[i]), people=None if ids is None else int(ids[i]))
        for i in np.flatnonzero(small).tolist()
    )
    judged_groups = grouping.known & ~small
    return Coverage(judged_groups[grouping.index], tuple(doubts), too_small, too_many_unknown)


def unknown_doubts(policy: "Policy", tally: Counts, grouping: Grouping, sizes: Totals) -> list[str]:
    """A doubt if the group is unknown for more people than the policy allows. `sizes` holds each group's."""
    allowed = policy.gate.max_missing_share
    unknown = max(amounts[~grouping.known].sum() / amounts.sum() for amounts in (sizes.people, sizes.weights))
    if unknown > allowed + ROUNDING:
        unit = "rows" if shares_ids(tally) else "people"
        rule = f"the {100 * allowed:g}% allowed by max_missing_share"
        return [f"The group is unknown for {unknown:.1%} of {unit}, over {rule}."]
    return []


def expected_groups(policy: "Policy", name: str) -> list[str]:
    """The values of an attribute that somebody must have, after `same`. One that is read as missing is no group."""
    listed = []
    for attribute, values in policy.gate.expected_groups.items():
        if fold(attribute) == fold(name):
            listed += values
    if not listed:
        return []
    columns = policy.columns_with_tags
    merged_into = by_folded_value(columns.same_in(name))
    listed = list(dict.fromkeys(merged_into.get(fold(value), value) for value in listed))
    if not columns.has_placeholders(name):
        return listed
    return [value for value in listed if not is_placeholder(value)]
