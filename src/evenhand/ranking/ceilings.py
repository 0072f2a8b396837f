"""The ceiling on recall: k places cannot hold more than k of a user's n relevant items.

So under a good ranker, a group whose users have more relevant items has a lower recall. Capped recall, hits over
min(k, n), has no ceiling, but under a poor ranker it favours that same group. A gap is the ranker's only if it shows in
both, and in every blend of the two.
"""

from collections.abc import Sequence

import numpy as np

from evenhand.assess.auditing.findings import Finding
from evenhand.errors import listing
from evenhand.metrics.table import Grouping, by_name, group_name
from evenhand.ranking.tallies import UserTally
from evenhand.stats.bounds import Floats

_BLENDS = np.linspace(0, 1, 51)
_FEWEST_USERS = 30
"""A smaller group's recall is too rough to choose the blend by."""
_LEAST_NOTED = 0.01


def best_recall(tally: UserTally, grouping: Grouping) -> Floats:
    """(groups,): the recall of the best possible lists, or NaN where nobody is measured."""
    return 1 - _means(tally, grouping, tally.ceiling_sum("out_of_reach"))


def allowing_for_ceilings(tally: UserTally, by: Sequence[str]) -> UserTally:
    """The tally in which recall is the blend that brings the groups closest together."""
    if not tally.has_ceilings:
        return tally
    grouping = Grouping.of(tally.cells, by)
    users = grouping.totals(tally.measured("recall")) * grouping.known
    compared = users >= _FEWEST_USERS
    if compared.sum() < 2:
        compared = users > 0
    if compared.sum() < 2:
        return tally
    recall = _means(tally, grouping, tally.total("recall"))[compared]
    capping = _means(tally, grouping, tally.ceiling_sum("capping"))[compared]
    gaps = np.ptp(recall + _BLENDS[:, None] * capping, axis=1)
    blend = _BLENDS[gaps.argmin()]
    return tally.with_capped_recall(blend) if blend else tally


def outlasts_ceilings(tally: UserTally, finding: Finding, alpha: float) -> bool:
    """Whether a finding is not on recall, or its lower group is surely lower in capped recall too."""
    if finding.metric != "recall" or not tally.has_ceilings:
        return True
    measured, row = tally.with_capped_recall(1).find("recall", finding.by, alpha)
    lower, higher = map(measured.grouping.groups().index, finding.groups)
    return bool((measured.each[row, higher] - measured.each[row, lower]).low > 0)


def _ceiling_sentence(tally: UserTally, by: Sequence[str]) -> str:
    """The lowest and the highest ceiling. It names only groups that are large enough to quote."""
    grouping = Grouping.of(tally.cells, by)
    best = best_recall(tally, grouping)
    large = np.flatnonzero(grouping.known & (grouping.totals(tally.measured("recall")) >= _FEWEST_USERS))
    cause = "Some users have more relevant items than a list has places"
    if len(large) < 2:
        return f"{cause}."
    ends = large[best[large].argmin()], large[best[large].argmax()]
    ceilings = [f"{best[end]:.1%} for {group_name(grouping.group(int(end)))}" for end in dict.fromkeys(ends)]
    return f"{cause}, so by {by_name(by)} the best possible recall is {listing(ceilings)}."


def ceiling_reason(tally: UserTally, by: Sequence[str]) -> str:
    """Why a limit on recall cannot be judged."""
    return (
        f"{_ceiling_sentence(tally, by)} That could put the gap past the limit, whatever the ranker does. Put the "
        "limit on ndcg, whose best is 1 for everyone."
    )


def ceiling_notes(tally: UserTally) -> list[str]:
    """A note for each attribute whose groups have different ceilings."""
    notes = []
    for name in tally.columns.groups if tally.has_ceilings else ():
        best = best_recall(tally, Grouping.of(tally.cells, [name]))
        if np.nanmax(best) - np.nanmin(best) >= _LEAST_NOTED:
            notes.append(f"{_ceiling_sentence(tally, [name])} A gap in recall that this could explain is no finding.")
    return notes


def _means(tally: UserTally, grouping: Grouping, sums: Floats) -> Floats:
    with np.errstate(invalid="ignore"):
        return np.asarray(grouping.totals(sums) / grouping.totals(tally.measured("recall")))
