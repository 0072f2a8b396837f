"""A candidate recommender beside the one in use, whose lists are another column of ranks or a log of their own."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from evenhand.data.columns import texts_by_column
from evenhand.data.counts import Counts
from evenhand.data.options import FileOptions
from evenhand.data.values import fold
from evenhand.errors import InputError
from evenhand.govern.checks import GroupUnderBoth, Incumbent
from evenhand.govern.judging import measure_limit
from evenhand.govern.lost_users import Name, lost_groups, name_of_group
from evenhand.govern.measures import Question, Side
from evenhand.govern.policy import Policy
from evenhand.metrics.gaps import Measured, estimate
from evenhand.parts import Estimate, changed
from evenhand.stats.bounds import Floats, Ints
from evenhand.stats.paired import compared_pairs
from evenhand.stats.paired_clusters import ClusteredShares, largest_change, share_change

if TYPE_CHECKING:
    from evenhand.ranking.auditing import Counted

_LEAST_FILLED = 0.99
"""Two models that rank the same rows fill as many places, but for a few ties at the cut."""
_OWN_LOG = (
    "Unless the rows hold the top k of both models, give the incumbent's own log: --incumbent FILE (in Python, "
    'incumbent="FILE").'
)


def names_a_column(incumbent: str) -> bool:
    """Whether the incumbent is a column of the candidate's rows. A file of that name wins over a column."""
    return not Path(incumbent).exists()


def incumbent_tallies(
    policy: Policy, data: object, candidate: "Counted", incumbent: str, threshold: float | None, reading: FileOptions
) -> Mapping[Side, Counts]:
    """The incumbent's lists, counted as the candidate's are."""
    if threshold is not None:
        raise InputError("A recommender's incumbent is a column of ranks or a log, so it takes no threshold.")
    if names_a_column(incumbent):
        counted = _counted_by_column(policy, data, incumbent, reading)
        _refuse_partial_lists(candidate, counted, incumbent)
        tallies = counted.tallies
    else:
        tallies = _counted_from_file(policy, incumbent, reading).tallies
    if any(tally.columns.tags for tally in tallies.values()):
        raise InputError("An incumbent's lists cannot be compared on tags. Gate each log on its own.")
    return {Side(side): tally for side, tally in tallies.items()}


def _counted_by_column(policy: Policy, data: object, column: str, reading: FileOptions) -> "Counted":
    ranking = policy.ranking
    assert ranking is not None
    if ranking.k is None:
        raise InputError(
            f'There is no file "{column}". If it is a column of ranks, set k under [ranking]: both models then rank '
            "the same rows, and only the cut makes their lists differ."
        )
    own = ranking.score or ranking.rank
    # A row that the candidate does not rank may be one that the incumbent does.
    exclude = {
        name: [value for value in values if value] if fold(name) == fold(own) else values
        for name, values in texts_by_column(ranking.exclude).items()
    }
    reordered = ranking.model_copy(update={"score" if ranking.score else "rank": column, "exclude": exclude})
    try:
        return _counted(policy.model_copy(update={"ranking": reordered}), data, reading, beside=own)
    except InputError as error:  # The same rows were read for the candidate, so the fault is in this column.
        raise InputError(f"In the incumbent's column: {error}\n{_OWN_LOG}") from error


def _counted_from_file(policy: Policy, path: str, reading: FileOptions) -> "Counted":
    try:
        return _counted(policy, path, reading)
    except InputError as error:
        raise InputError(f'In the incumbent\'s log, "{path}": {error}') from error


def _counted(policy: Policy, data: object, reading: FileOptions, beside: str | None = None) -> "Counted":
    """The incumbent's lists. Advice to change how ranks are read would only move the fault to the candidate."""
    from evenhand.ranking.places import OtherRanksError

    with policy.advising():
        try:
            return policy.counted_log(data, reading, beside)
        except OtherRanksError as error:
            raise InputError(f"{error.fault} The policy reads both models' ranks alike. {error.in_the_data}") from None


def _refuse_partial_lists(candidate: "Counted", incumbent: "Counted", column: str) -> None:
    """Refuse rows that hold one model's lists, and of the other's only the items that the two share."""
    fewer, more = sorted([candidate.impressions, incumbent.impressions])
    if fewer < _LEAST_FILLED * more:
        short, full = (column, candidate.tables.order)
        if candidate.impressions == fewer:
            short, full = full, short
        raise InputError(
            f'The lists by "{short}" fill {fewer:,} places, {fewer / more:.0%} of the {more:,} that those by "{full}" '
            f"fill. Items that the rows lack would count against that model. {_OWN_LOG}"
        )
    if candidate.tables.score and candidate.rows == candidate.impressions:
        raise InputError(
            f'No list has more than k rows, so "{column}" could only put the candidate\'s own items in another order. '
            f"{_OWN_LOG}"
        )


def unserved_doubts(question: Question, candidate: Counts, incumbent: Counts) -> list[str]:
    """A doubt for each group that has lost users, since a model that gives a group no lists would have no gap."""
    return list(lost_groups(question, candidate, incumbent).values())


def against_incumbent_lists(question: Question, candidate: Counts, incumbent: Counts) -> Incumbent:
    """The incumbent's own measure, and the change in the widest gap, or in the least shown group's shortfall.

    A user is in the same bucket in both logs, so the bounds gain from users whom they share, and hold if they share
    none.
    """
    policy, limit = question.policy, question.limit
    own = measure_limit(policy, limit, question.by, incumbent).estimate
    old, new = _JudgedGroups.of(question, incumbent), _JudgedGroups.of(question, candidate)
    groups = _under_both(old, new, question.alpha / 2)
    if lost := lost_groups(question, candidate, incumbent):
        change = Estimate(None, reason="The two logs are of different people.")
        groups = tuple(changed(one, change=change) if name_of_group(one.group) in lost else one for one in groups)
    else:
        change = _change(question, old, new)
        if _rises_by_ceilings(question, change, candidate, incumbent):
            change = Estimate(None, reason="The gap has grown, but the groups' ceilings on recall could explain that.")
    return Incumbent(estimate=own, difference_change=change, in_points=limit.measure.share, groups=groups)


def _change(question: Question, old: "_JudgedGroups", new: "_JudgedGroups") -> Estimate:
    names = list(new.places)
    if old.places.keys() == new.places.keys() and (contrasts := _contrasts(question, names)):
        before, after = (side.shares_of(names).with_zero() for side in (old, new))
        return estimate(largest_change(before, after, *contrasts, question.alpha / 2))
    return _unpaired_change(question, new.tally, old.tally)


def _rises_by_ceilings(question: Question, change: Estimate, candidate: Counts, incumbent: Counts) -> bool:
    """Whether a gap has surely risen too far, and its attributable part has not. Better lists meet more ceilings."""
    allowed = question.policy.gate.max_increase or 0
    if change.low is None or change.low <= allowed:
        return False
    old, new = (question.limit.measure.attributable(tally, question.by) for tally in (incumbent, candidate))
    if new is candidate:
        return False
    least = _change(question, _JudgedGroups.of(question, old), _JudgedGroups.of(question, new)).low
    return least is None or least <= allowed


@dataclass(frozen=True)
class _JudgedGroups:
    """The groups of one log that a limit is judged on, and that have a value."""

    tally: Counts
    places: dict[Name, int]
    table: Measured
    row: int
    shares: ClusteredShares
    sizes: Floats

    @classmethod
    def of(cls, question: Question, tally: Counts) -> "_JudgedGroups":
        from evenhand.ranking.tallies import LogTally

        assert isinstance(tally, LogTally)
        measure = question.limit.measure
        table, row = tally.find(measure.metrics[0], question.by, question.alpha)
        grouping = table.grouping
        is_judged = grouping.totals(measure.coverage(question, tally).judged.astype(float)) > 0
        judged = np.flatnonzero(is_judged & ~np.isnan(table.each.value[row])).tolist()
        places = {name_of_group(grouping.group(place)): place for place in judged}
        shares = tally.shares(measure.metrics[0], grouping)
        return cls(tally, places, table, row, shares, grouping.totals(tally.cells.sums["n"]))

    def shares_of(self, names: Sequence[Name]) -> ClusteredShares:
        return self.shares[np.array([self.places[name] for name in names], dtype=np.intp)]

    def estimate(self, name: Name) -> Estimate:
        return estimate(self.table.each[self.row, self.places[name]])


def _under_both(old: _JudgedGroups, new: _JudgedGroups, tail: float) -> tuple[GroupUnderBoth, ...]:
    names = [name for name in new.places if name in old.places]
    changes = share_change(old.shares_of(names), new.shares_of(names), tail)
    return tuple(
        GroupUnderBoth(
            group=new.table.grouping.group(new.places[name]),
            n=int(min(side.sizes[side.places[name]] for side in (old, new))),
            incumbent=old.estimate(name),
            candidate=new.estimate(name),
            change=estimate(changes[place]),
        )
        for place, name in enumerate(names)
    )


def _contrasts(question: Question, names: Sequence[Name]) -> tuple[Ints, Ints] | None:
    """The differences that the limit bounds, as the places of their two groups. The place after the last is 0."""
    size = len(names)
    if size < 2:
        return None
    if question.limit.bound.kind == "min_value":
        return np.full(size, size), np.arange(size)
    if question.reference is None:
        return compared_pairs(size, None)
    reference = name_of_group(question.reference)
    return compared_pairs(size, names.index(reference)) if reference in names else None


def _unpaired_change(question: Question, candidate: Counts, incumbent: Counts) -> Estimate:
    """The change where the logs have different groups: the farthest ends of their two intervals."""
    policy, limit = question.policy, question.limit
    is_floor = limit.bound.kind == "min_value"
    if not is_floor:
        limit = limit.model_copy(update={"min_ratio": None, "max_difference": 0})
    new, old = (measure_limit(policy, limit, question.by, one, checks=2).estimate for one in (candidate, incumbent))
    return _less(old, new) if is_floor else _less(new, old)


def _less(one: Estimate, other: Estimate) -> Estimate:
    if one.value is None or one.low is None or one.high is None:
        return Estimate(None, reason=one.reason or "It has no bounds.")
    if other.value is None or other.low is None or other.high is None:
        return Estimate(None, reason=other.reason or "It has no bounds.")
    return Estimate(one.value - other.value, one.low - other.high, one.high - other.low)
