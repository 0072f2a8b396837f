"""A candidate recommender beside the one in use, whose lists are another column of ranks or a log of their own."""

from collections.abc import Mapping
from pathlib import Path

from evenhand.data.counts import Counts
from evenhand.data.options import FileOptions
from evenhand.errors import InputError
from evenhand.govern.checks import Incumbent
from evenhand.govern.judging import measure_limit
from evenhand.govern.measures import Question, Side
from evenhand.govern.policy import Policy
from evenhand.parts import Estimate


def incumbent_tallies(
    policy: Policy, data: object, incumbent: str, threshold: float | None, reading: FileOptions
) -> Mapping[Side, Counts]:
    """The incumbent's lists, counted as the candidate's are. A file of that name wins over a column."""
    ranking = policy.ranking
    assert ranking is not None
    if threshold is not None:
        raise InputError("A recommender's incumbent is a column of ranks or a log, so it takes no threshold.")
    if Path(incumbent).exists():
        data = incumbent
    elif ranking.k is None:
        raise InputError(
            f'There is no file "{incumbent}". If it is a column of ranks, set k under [ranking]: both models then rank '
            "the same rows, and only the cut makes their lists differ."
        )
    else:
        policy = policy.model_copy(
            update={"ranking": ranking.model_copy(update={"score" if ranking.score else "rank": incumbent})}
        )
    with policy.advising():
        tallies = policy.counted_log(data, reading).tallies
    if any(tally.columns.tags for tally in tallies.values()):
        raise InputError("An incumbent's lists cannot be compared on tags. Gate each log on its own.")
    return {Side(side): tally for side, tally in tallies.items()}


def against_incumbent_lists(question: Question, candidate: Counts, incumbent: Counts) -> Incumbent:
    """The incumbent's own measure, and the change in the widest gap, or in the least shown group's shortfall.

    The bounds are the farthest ends of two intervals, which holds whether or not the same users are in both logs.
    """
    policy, limit = question.policy, question.limit
    own = measure_limit(policy, limit, question.by, incumbent).estimate
    is_floor = limit.bound.kind == "min_value"
    if not is_floor:
        limit = limit.model_copy(update={"min_ratio": None, "max_difference": 0})
    new, old = (measure_limit(policy, limit, question.by, one, checks=2).estimate for one in (candidate, incumbent))
    change = _less(old, new) if is_floor else _less(new, old)
    return Incumbent(estimate=own, difference_change=change)


def _less(one: Estimate, other: Estimate) -> Estimate:
    if one.value is None or one.low is None or one.high is None:
        return Estimate(None, reason=one.reason or "It has no bounds.")
    if other.value is None or other.low is None or other.high is None:
        return Estimate(None, reason=other.reason or "It has no bounds.")
    return Estimate(one.value - other.value, one.low - other.high, one.high - other.low)
