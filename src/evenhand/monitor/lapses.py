"""Notes on data that looks lost or doubled: days without rows, swollen batches, and labels that have stopped."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass

import msgspec

from evenhand.data.dates import iso_day
from evenhand.errors import listing
from evenhand.monitor.freshness import RHYTHM_DAYS, gaps_in
from evenhand.monitor.status import RecentReading
from evenhand.monitor.store import Batch, Store
from evenhand.monitor.vitals import Vitals

_LABEL_DAYS, _LABEL_BATCHES = 35, 2
"""The feed may move on by this many days, or this many batches, while labels are awaited."""
_LABELS = "labels"


def gap_notes(vitals: Vitals, latest: Batch) -> list[str]:
    """The recent stretches without rows that are too long for the feed's rhythm."""
    if iso_day(latest.name) is None:  # Its days are only those on which somebody ran the command.
        return []
    days = [day for day in vitals.row_days or vitals.days if day <= max((latest.day, *latest.days))]
    gaps = [f"between {before} and {after}" for before, after in gaps_in(days)]
    if not gaps:
        return []
    return [
        f"There are no rows {listing(gaps, 4)}, which is longer than this feed usually rests. No figure covers that "
        "time. If decisions were made then, add them."
    ]


def surge_notes(vitals: Vitals, batches: int) -> list[str]:
    """The recent batches that have far more rows than usual."""
    notes = []
    for surge in vitals.volume.surges:
        if surge.at >= batches - RHYTHM_DAYS:
            multiple = f", and each of its counts is a multiple of {surge.copies}" if surge.copies > 1 else ""
            notes.append(
                f"Batch {surge.batch} has {surge.n:,} rows, where about {surge.usual:,} are usual{multiple}. Rows that "
                "were written more than once make intervals too narrow. If these were, add the batch with --replace."
            )
    return notes


@dataclass(frozen=True)
class _Labels:
    """How far the labels reach."""

    last: str
    moved_at: str | None
    """The latest batch when they were last seen to reach further."""


def stale_label_notes(store: Store, recent: Sequence[RecentReading], latest: Batch) -> list[str]:
    """That the labels end long ago, unless they are seen to keep coming at that lag. It records how far they reach."""
    last = next((reading.last for reading in recent if reading.labelled and reading.n), None)
    if last is None:
        return []
    names = store.batch_names()
    try:
        known = msgspec.json.decode(store.setting(_LABELS) or "null", type=_Labels)
    except msgspec.DecodeError:
        known = _Labels(last, None)
    has_moved = known.last in names and names.index(known.last) < names.index(last)
    labels = _Labels(last, latest.name if has_moved else known.moved_at)
    store.set_setting(_LABELS, msgspec.json.encode(labels).decode())

    def is_long_ago(name: str | None) -> bool:
        batch = store.batch(name) if name else None
        if batch is None:
            return True
        days = (datetime.date.fromisoformat(latest.day) - datetime.date.fromisoformat(batch.day)).days
        return days > _LABEL_DAYS and names.index(latest.name) - names.index(batch.name) > _LABEL_BATCHES

    if last == latest.name or not (is_long_ago(last) and is_long_ago(labels.moved_at)):
        return []
    return [
        f"The labels end with {last}, the batches run to {latest.name}, and no later labels have been seen to come. "
        "So the limits on labels are not shown to be met today. Check the job that brings the labels."
    ]
