"""Whether batches are still arriving, judged by the feed's own rhythm or by the policy's `max_silence_days`."""

import datetime
import itertools
import math
import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
import numpy as np

from evenhand.data.dates import iso_day, iso_period
from evenhand.monitor.status import Freshness, LatestBatch
from evenhand.monitor.store import Batch, Store

RHYTHM_DAYS = 60
"""How many of the latest days with a batch set the rhythm."""
_DAY = datetime.timedelta(days=1)
_WEEK = 7
_MONDAY_TO_FRIDAY = frozenset(range(5))
_MISSED_DAYS = 2
"""The batches that a feed which runs every day may miss."""
_MISSED_WORKING_DAYS = 4
"""The same for a feed with days off. Easter takes two working days, and Christmas three."""
_SLOW_FEED_WAIT = 1.5
"""The wait for a weekly or slower feed, in its own gaps: the next period, and half as long again to deliver it."""
_UNKNOWN_RHYTHM_WAIT = 100
"""The days to wait where too few dates show a rhythm. A quarterly feed fits within it."""
_FEWEST_FOR_RHYTHM = 3
_IRREGULAR_GAPS = 3
"""An irregular feed may rest for this many of its usual gaps."""


@dataclass(frozen=True)
class Arrival:
    """When the last batch came, or last grew."""

    batch: str
    n: int
    day: str


def last_arrival(store: Store) -> Arrival | None:
    """The arrival that was last saved."""
    try:
        return msgspec.json.decode(store.setting("arrival") or "null", type=Arrival)
    except msgspec.DecodeError:  # Without it, the feed is judged by its own dates.
        return None


def record_arrival(store: Store, latest: Batch, today: datetime.date) -> None:
    """Save the arrival of the last batch, if it is new. Repeats, labels and late batches are no arrival."""
    known = last_arrival(store)
    if known is None or (known.batch, known.n) != (latest.name, latest.tally.n):
        arrival = Arrival(latest.name, latest.tally.n, today.isoformat())
        store.set_setting("arrival", msgspec.json.encode(arrival).decode())


def freshness_of(
    latest: LatestBatch,
    batches: int,
    days: Sequence[str],
    arrival: Arrival | None,
    max_silence_days: int | None,
    today: datetime.date,
) -> Freshness:
    """How the feed stands. `days` are the different first days of its latest batches.

    The wait runs from the last batch's arrival if that is later than its period. So a feed that always lags is not
    late, and an old history that was loaded today has not stopped yet. `max_silence_days` makes no such allowance.
    """
    start = datetime.date.fromisoformat(latest.day)
    period = iso_period(latest.name)
    end = period[2] if period else start + _DAY
    received = datetime.date.fromisoformat(arrival.day) if arrival else None
    if start > (received or today) + _DAY:  # Every batch is in the future, so only its arrival is a sign of life.
        start, end = received or today, (received or today) + (end - start)
    last_day = end - _DAY
    if received is not None and start <= received < end:  # The period was still filling.
        last_day = received

    due: datetime.date | None = None
    current_until: datetime.date | None = None
    if max_silence_days is not None:
        due = current_until = last_day + max_silence_days * _DAY
    elif batches >= _FEWEST_FOR_RHYTHM or iso_day(latest.name):
        dates = sorted(map(datetime.date.fromisoformat, days))
        length = (end - start).days
        current_until = _due_after(end, dates, length)
        due = _due_after(max(end, received or end), dates, length)
    return Freshness(
        today=today.isoformat(),
        last_day=last_day.isoformat(),
        received=arrival.day if arrival else None,
        current_until=current_until.isoformat() if current_until else None,
        due=due.isoformat() if due else None,
    )


def _due_after(start: datetime.date, dates: Sequence[datetime.date], period_days: int) -> datetime.date:
    """The last day on which the next batch is on time, if the wait begins on `start`."""
    gaps = [(later - earlier).days for earlier, later in itertools.pairwise(dates)]
    if period_days >= _WEEK or (gaps and statistics.median(gaps) >= _WEEK):
        return start + math.ceil(_SLOW_FEED_WAIT * max(period_days, _long_gap(gaps))) * _DAY
    if len(dates) < _FEWEST_FOR_RHYTHM:
        return start + _UNKNOWN_RHYTHM_WAIT * _DAY

    weekdays = _working_weekdays(dates)
    mask = [weekday in weekdays for weekday in range(_WEEK)]
    working_gaps = np.busday_count(dates[:-1], dates[1:], weekmask=mask).tolist()
    least = _MISSED_DAYS if len(weekdays) == _WEEK else _MISSED_WORKING_DAYS
    missed = max(least, 2 * _long_gap(working_gaps))
    due = np.busday_offset(start, missed, roll="forward", weekmask=mask)
    return datetime.date.fromisoformat(str(due))


def gaps_in(days: Sequence[str]) -> list[tuple[str, str]]:
    """The pairs of successive days that are further apart than a feed of their rhythm may rest."""
    dates = sorted(set(map(datetime.date.fromisoformat, days)))
    if len(dates) <= _FEWEST_FOR_RHYTHM:
        return []
    gaps = [(later - earlier).days for earlier, later in itertools.pairwise(dates)]
    if statistics.median(gaps) >= _WEEK:
        longest = _SLOW_FEED_WAIT * _usual_gap(gaps)
    else:
        weekdays = _working_weekdays(dates)
        mask = [weekday in weekdays for weekday in range(_WEEK)]
        gaps = np.busday_count(dates[:-1], dates[1:], weekmask=mask).tolist()
        missed = _MISSED_DAYS if len(weekdays) == _WEEK else _MISSED_WORKING_DAYS
        longest = max(missed + 1, _IRREGULAR_GAPS * _usual_gap(gaps))
    pairs = zip(itertools.pairwise(dates), gaps, strict=True)
    return [(earlier.isoformat(), later.isoformat()) for (earlier, later), gap in pairs if gap > longest]


def _usual_gap(gaps: Sequence[int]) -> int:
    """The upper quartile, which several outages do not move."""
    return sorted(gaps)[3 * (len(gaps) - 1) // 4]


def _long_gap(gaps: Sequence[int]) -> int:
    """The second longest gap, so that one outage does not pass for the rhythm. Of two, it is the longer."""
    longest = sorted(gaps, reverse=True)
    if len(longest) > 2:
        return longest[1]
    return max(longest, default=0)


def _working_weekdays(dates: Sequence[datetime.date]) -> frozenset[int]:
    """The days of the week on which batches usually come. Until a week has passed, Monday to Friday are assumed."""
    if (dates[-1] - dates[0]).days < _WEEK - 1:
        return _MONDAY_TO_FRIDAY
    seen = Counter(date.weekday() for date in dates)
    most = max(seen.values())
    return frozenset(weekday for weekday, count in seen.items() if 2 * count >= most)
