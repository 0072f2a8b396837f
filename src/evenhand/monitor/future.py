"""Batches that are dated after the day on which they came. They never show that a feed is alive."""

import datetime
from collections.abc import Mapping, Sequence

import msgspec

from evenhand.data.dates import iso_day, iso_period
from evenhand.errors import InputError, listing, plural
from evenhand.monitor.status import BatchOutcome
from evenhand.monitor.store import Batch, Store

_DAY = datetime.timedelta(days=1)
_STRAY_DAYS = 31
"""Rows that lie further than this past both today and the batch before them are no part of the feed."""
_EARLY = "early"
"""The store's setting that lists the batches that were in the future when they last grew."""


def is_future(day: str, today: datetime.date) -> bool:
    """Whether a day has begun nowhere. Tomorrow may have, in another time zone."""
    return day > (today + _DAY).isoformat()


def _first_day(batch: Batch) -> str:
    return batch.days[0] if batch.days else batch.day


def refuse_strays(store: Store, batches: Sequence[Batch], today: datetime.date) -> None:
    """Refuse rows that a time column puts far ahead of a feed. A history that runs on into the future is let in."""
    future = [batch for batch in batches if batch.days and is_future(batch.day, today)]
    if not future:
        return
    names = {*store.batch_names(), *(batch.name for batch in batches)}
    earlier = [period for period in map(iso_period, names) if period and period[1].isoformat() < future[0].day]
    if not earlier:
        return
    _, start, end = max(earlier, key=lambda period: period[1])
    leap = datetime.date.fromisoformat(future[0].day) - max(end, today)
    if leap.days > _STRAY_DAYS and not is_future(start.isoformat(), today):
        rows = plural(sum(batch.tally.rows for batch in future), "row is", "rows are")
        days = listing([day for batch in future for day in batch.days], 3)
        raise InputError(
            f"Nothing was changed. {rows} dated in the future, far past the rest of the feed: {days}. Today is "
            f"{today}. Correct those dates or drop those rows. If the dates are misread, give the policy a date_format."
        )


def _early(store: Store) -> set[str]:
    try:
        return msgspec.json.decode(store.setting(_EARLY) or "[]", type=set[str])
    except msgspec.DecodeError:  # Without it, a batch is judged by today's date alone.
        return set()


def record_early(
    store: Store, batches: Sequence[Batch], outcomes: Mapping[str, BatchOutcome], today: datetime.date
) -> None:
    """Remember which batches came before their time, so that they are no sign of life when that time comes."""
    before = _early(store)
    grown = [batch for batch in batches if outcomes[batch.name] in ("added", "replaced")]
    early = before - {batch.name for batch in grown}
    early |= {batch.name for batch in grown if is_future(_first_day(batch), today)}
    if early != before:
        store.set_setting(_EARLY, msgspec.json.encode(sorted(early)).decode())


def last_on_time(store: Store, today: datetime.date) -> tuple[Batch, list[str]]:
    """The last batch that did not come before its time, or else the very last, and the names of the early ones."""
    early = _early(store)

    def is_early(name: str) -> bool:
        day = iso_day(name)
        return name in early or (day is not None and is_future(day.isoformat(), today))

    (latest,) = store.batches(store.batch_count() - 1)
    if not is_early(latest.name):
        return latest, []
    names = store.batch_names()
    start = len(names)
    while start and is_early(names[start - 1]):
        start -= 1
    if start:
        (latest,) = store.batches(start - 1, start)
    return latest, names[start:]


def future_notes(early: Sequence[str], latest: Batch, today: datetime.date) -> list[str]:
    """What is dated in the future. `latest` is the last batch before the `early` ones."""
    names = [*(day for day in latest.days if is_future(day, today) and latest.name not in early), *early]
    if not names:
        return []
    return [
        f"Dated in the future when added: {listing(names, 4)}. Those rows are in the figures, but do not show that the "
        "feed is alive. If the dates are wrong, take them out with `evenhand monitor remove`."
    ]
