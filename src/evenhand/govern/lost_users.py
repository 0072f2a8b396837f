"""Users whom a candidate recommender gives no list. They are in no figure, so losing them could hide a gap."""

from collections.abc import Mapping

import numpy as np

from evenhand.data.counts import Counts
from evenhand.data.values import fold
from evenhand.errors import percentage_points, plural
from evenhand.govern.measures import Question, Side
from evenhand.metrics.table import Grouping, group_name
from evenhand.parts import Group
from evenhand.stats.bounds import Bools, Floats
from evenhand.stats.paired_clusters import ClusteredShares, share_change

Name = tuple[str, ...]
"""A group, whatever its spelling."""
_UNSEEN_USERS = 2
"""The users' worth of error that is added, since a small group may be absent from a sample by chance."""


def name_of_group(group: Group) -> Name:
    """A group's `Name`."""
    return tuple(map(fold, group.values()))


def lost_groups(question: Question, candidate: Counts, incumbent: Counts) -> dict[Name, str]:
    """The groups that have surely shrunk against the rest by more than `max_dropped_gap`, each with its doubt."""
    if question.limit.measure.side is not Side.USERS:
        return {}
    rules = question.policy.gate
    grouping, of_candidate = (Grouping.of(tally.cells, question.by) for tally in (incumbent, candidate))
    groups = grouping.groups()
    before = _users_by_bucket(incumbent, grouping)
    served = dict(
        zip(map(name_of_group, of_candidate.groups()), _users_by_bucket(candidate, of_candidate), strict=True)
    )
    after = np.array([served.get(name_of_group(group), np.zeros(before.shape[1])) for group in groups])
    if len(groups) < 2 or not after.any():
        return {}

    had, has = before.sum(1), after.sum(1)
    is_judged = grouping.known & (had >= rules.min_group_size)
    is_lost = surely_shrunk(before, after, rules.max_dropped_gap, question.alpha / 2 / len(groups))
    return {
        name_of_group(groups[place]): (
            f"The group {group_name(groups[place])} has {plural(had[place], 'user')} in the incumbent's log and "
            f"{has[place]:,.0f} in the candidate's, while the rest have {had.sum() - had[place]:,.0f} and "
            f"{has.sum() - has[place]:,.0f}. Users with no list are in no figure, and max_dropped_gap allows "
            f"{percentage_points(rules.max_dropped_gap)}. Find out why they have none, or give logs of the same users."
        )
        for place in np.flatnonzero(is_judged & is_lost).tolist()
    }


def surely_shrunk(before: Floats, after: Floats, allowed: float, tail: float) -> Bools:
    """Whether each group's users after over before are surely under 1 - `allowed` times that ratio for the rest.

    Both are (groups, buckets). A user has one bucket, so the bound is tight for logs of the same users, and holds for
    logs of others. A group whose users are the same in both has lost none.
    """
    rest_before, rest_after = before.sum(0) - before, after.sum(0) - after
    unseen = _UNSEEN_USERS * max(after.sum() / before.sum(), 1)
    own = ClusteredShares.of(after, before, unseen / before.sum(1))
    least = ClusteredShares.of(rest_after, rest_before, unseen / rest_before.sum(1), 1 - allowed)
    return np.asarray((share_change(least, own, tail).high < 0) & (after != before).any(1))


def other_users_notes(candidate: Mapping[Side, Counts], incumbent: Mapping[Side, Counts]) -> list[str]:
    """A note if the two logs have different numbers of users."""
    if Side.USERS not in candidate or candidate[Side.USERS].n == incumbent[Side.USERS].n:
        return []
    return [
        f"The candidate has lists for {plural(candidate[Side.USERS].n, 'user')}, and the incumbent for "
        f"{incumbent[Side.USERS].n:,}. Each model's figures are of its own users, so they compare only if chance "
        "decided who is in which log."
    ]


def _users_by_bucket(tally: Counts, grouping: Grouping) -> Floats:
    from evenhand.ranking.tallies import LogTally

    assert isinstance(tally, LogTally)
    return tally.in_every_bucket(grouping, "n")
