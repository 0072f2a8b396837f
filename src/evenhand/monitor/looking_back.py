"""A limit on a longer history, where its recent batches have too few people to say.

The alarms may be looked at for ever, so they need about twice the people that one look does. A small group can then
be surely outside a limit over a year, with no breach and with no sure recent figure.
"""

import datetime
from collections.abc import Iterator, Sequence

from evenhand.govern import judging
from evenhand.govern.contrasts import Contrasts
from evenhand.govern.measures import By, Measurement
from evenhand.govern.policy import Limit, Policy
from evenhand.monitor import history
from evenhand.monitor.latest_level import steps_in
from evenhand.monitor.status import RecentReading
from evenhand.monitor.store import Batch
from evenhand.monitor.variation import spelling_of
from evenhand.parts import changed

_SPANS = (datetime.timedelta(days=91), datetime.timedelta(days=366), datetime.timedelta.max)
_MOST_BATCHES = 1096
"""Three years of days. It bounds the cost of a status."""


def looked_back(
    policy: Policy, limit: Limit, by: By, recent: RecentReading, newest_first: Iterator[Batch]
) -> RecentReading:
    """The shortest of a quarter, a year and all the batches that is surely outside the limit, or else `recent`.

    It never reaches back across a sure step, or to a gap that has since been mended.
    """
    spans = len(_SPANS) - 1  # They share the error rate. The last has a share only if the history reaches it.
    for span, batches in zip(_SPANS, _windows(newest_first), strict=False):
        if span == _SPANS[-1]:
            spans += 1
        if len(batches) <= recent.batches:
            spans -= 1
            continue
        # The ordinary interval is the narrower, and far quicker to work out.
        ordinary = history.reading(policy, limit, by, batches)
        if ordinary.lies_outside:
            steps = steps_in(policy, limit, by, batches)
            if longer := _still_outside(policy, limit, by, recent, batches[max(steps, default=0) :], spans):
                return longer
            if steps:
                break
        elif span > _SPANS[0] and not ordinary.looks_outside:
            break
    return recent


def _windows(newest_first: Iterator[Batch]) -> Iterator[list[Batch]]:
    """The batches of each span, oldest first. They are read only as far as is needed."""
    taken = [next(newest_first)]
    end = datetime.date.fromisoformat(taken[0].day)
    waiting = next(newest_first, None)
    for span in _SPANS:
        while waiting and end - datetime.date.fromisoformat(waiting.day) < span and len(taken) < _MOST_BATCHES:
            taken.append(waiting)
            waiting = next(newest_first, None)
        yield taken[::-1]
        if waiting is None:
            return


def _still_outside(
    policy: Policy, limit: Limit, by: By, recent: RecentReading, batches: Sequence[Batch], spans: int
) -> RecentReading | None:
    """The reading of some batches, if it is surely outside the limit and has not been mended since."""
    if len(batches) <= recent.batches:
        return None
    longer = history.pooled_measurement(policy, limit, by, batches, spans)
    reading = history.judged_together(policy, limit, by, longer, batches)
    if not reading.is_outside:
        return None
    for latest in (recent.batches, 2 * recent.batches):
        if _is_mended(limit, longer, history.pooled_measurement(policy, limit, by, batches[-latest:])):
            return None
    text = f"{reading.text} The latest batches alone cannot tell, so this reaches back to {reading.first}."
    return changed(reading, text=text, reaches_back=True)


def _is_mended(limit: Limit, longer: Measurement, recent: Measurement) -> bool:
    """Whether the gap that fails has lately been inside the limit, and surely better than its longer figure."""
    if longer.contrasts is None or recent.contrasts is None:  # It is a floor on the lowest group's own value.
        low, earlier = recent.estimate.low, longer.estimate.value
        is_inside = judging.judged(limit, recent.estimate, point=True) == "pass"
        return is_inside and low is not None and earlier is not None and low > earlier
    failing = int(longer.contrasts.at_least.argmax())
    pair = _pair_names(longer.contrasts)[failing]
    recent_pairs = _pair_names(recent.contrasts)
    if pair not in recent_pairs:
        return False
    shortfall = recent.contrasts.own[recent_pairs.index(pair)]
    allowed = -limit.bound.value if recent.contrasts.as_ratio else limit.bound.value
    return bool(shortfall.value <= allowed and shortfall.high < longer.contrasts.own.value[failing])


def _pair_names(contrasts: Contrasts) -> list[tuple[object, ...]]:
    """What tells each pair from the others in any batches: its metric and both groups."""
    groups = [spelling_of(group) for group in contrasts.grouping.groups()]
    pairs = zip(contrasts.pairs.row, contrasts.pairs.lower, contrasts.pairs.higher, strict=True)
    return [(contrasts.metrics[row], groups[lower], groups[higher]) for row, lower, higher in pairs]
