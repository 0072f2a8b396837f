"""Each running version under the limits by itself, since a small canary's fault is lost among everyone's rows."""

import json
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from evenhand.govern import judging
from evenhand.govern.policy import Policy
from evenhand.monitor import history
from evenhand.monitor.assembling import pieces_of
from evenhand.monitor.conditions import PlainCondition
from evenhand.monitor.rereading import as_read_today
from evenhand.monitor.store import Batch
from evenhand.monitor.units import side_of, size_in_words

_RUNNING_DAYS = 3
"""A version is running if it decided on one of this many latest days, or batches. A small one may skip a day."""
_MOST_DAYS = 28
_DAILY_NOISE = 0.5
"""How far past a limit one day may be with nothing wrong, as a share of the gap that the limit allows."""
_MOST_INDEPENDENT_DAYS = 16


@dataclass(frozen=True)
class Excess:
    """A version's figure that is outside a limit."""

    limit: str
    key: str
    """What tells it from the other limits and comparisons."""
    by: tuple[str, ...]
    text: str
    is_sure: bool


def excesses(policy: Policy, batches: Sequence[Batch]) -> Iterator[Excess]:
    """The limits that one version's batches are outside, surely or not.

    A figure is surely outside if its ordinary interval is, and it is further out than days vary. A canary has too few
    days to estimate that variation in time, so the allowance for it is fixed, and shrinks as days are added.
    """
    for limit, by in history.followed_limits(policy):
        usable = [batch for batch in batches if history.can_measure(limit, batch)]
        if not usable:
            continue
        reading = history.reading(policy, limit, by, usable)
        value, bound = reading.estimate.value, limit.bound
        if value is None or judging.judged(limit, reading.estimate, point=True) != "fail":
            continue
        days = min(len({batch.day for batch in usable}), _MOST_INDEPENDENT_DAYS)
        allowed_gap = abs(1 - bound.value) if bound.is_floor else bound.value
        is_beyond_noise = abs(value - bound.value) > _DAILY_NOISE * allowed_gap / math.sqrt(days)
        is_sure = is_beyond_noise and judging.judged(limit, reading.estimate) == "fail"
        yield Excess(limit.key, json.dumps([limit.key, *bound, by]), by, reading.text, is_sure)


def version_conditions(
    policy: Policy, batches: Sequence[Batch], waived: set[str], watched: bool
) -> Iterator[PlainCondition]:
    """The running versions that are outside a limit, on the recent batches, oldest first.

    An alert opens only for a version that has shared a day with another: the alarms follow one that runs alone. It
    lasts while the figure is outside. `watched` says that one is open, so that a version is followed after a roll-out.
    """
    days = _versions_by_day(batches)[-_MOST_DAYS:]
    shared = {version for day in days if len(day) > 1 for version in day}
    running = {version for day in days[-_RUNNING_DAYS:] for version in day}
    for version in sorted(running if watched else running & shared):
        own = [as_read_today(batch, policy.columns) for day in days for batch in day.get(version, ())]
        size = size_in_words(sum(batch.tally.n for batch in own), side_of(own[0].tally))
        span = " to ".join(dict.fromkeys([own[0].name, own[-1].name]))
        for excess in excesses(policy, own):
            yield PlainCondition(
                key=json.dumps(["version_outside", version, excess.key]),
                kind="version_outside",
                text=f"Version {version} is outside a limit on its own {size} of {span}. {excess.text}",
                by=excess.by,
                values=(version,),
                opens=excess.is_sure and version in shared and excess.limit not in waived,
            )


def _versions_by_day(batches: Sequence[Batch]) -> list[dict[str, list[Batch]]]:
    """For each day, or each batch whose days are not known one by one, the people of each version."""
    found: list[dict[str, list[Batch]]] = []
    for batch in batches:
        pieces = pieces_of(batch)
        has_single_days = all(len(piece.days) == 1 for piece in pieces)
        days: dict[str, dict[str, list[Batch]]] = defaultdict(dict)
        for piece in pieces:
            if piece.version:
                day = piece.days[0] if has_single_days else batch.day
                own = Batch(batch.name, day, piece.version, piece.tally, piece.extras)
                days[day].setdefault(piece.version, []).append(own)
        found += [days[day] for day in sorted(days)]
    return found
