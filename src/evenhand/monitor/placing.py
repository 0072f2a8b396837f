"""Where a batch goes in the history, and the refusals that keep people from being counted twice."""

import functools
import re
from collections.abc import Sequence

from evenhand.data.dates import iso_day, iso_period
from evenhand.errors import InputError, flags, option, quoted
from evenhand.monitor.store import Batch, Store

_UNORDERED = re.compile(
    r"\b\d\d?[-/.](\d\d?[-/.])?\d{4}\b|\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\b.*\d{4}", re.I
)
_period_of = functools.lru_cache(maxsize=1024)(iso_period)


def refuse_same_bytes(store: Store, batches: Sequence[Batch]) -> None:
    """Refuse a file that is already counted under other names than these batches have."""
    names = {batch.name for batch in batches}
    for file in batches[0].files:
        stored = store.names_from_file(file.sha256)
        if stored and names.isdisjoint(stored):
            raise InputError(
                f'"{file.name}" has the same bytes as a file that is stored as {quoted(stored, 3)}, so its people '
                "would be counted twice. Nothing was changed. Give this batch's own file, or take the stored one out "
                "with `evenhand monitor remove`. If they really are other people, add a column with the date."
            )


def refuse_overlap(store: Store, names: Sequence[str]) -> None:
    """Refuse a new period that shares days with another, as its people would be counted twice."""
    new = {name: period for name in names if (period := _period_of(name))}
    if not new:
        return
    first = min(start for _, start, _ in new.values())
    last = max(end for _, _, end in new.values())
    # A stored period that reaches these began in the same year, or is the week that spans the new year.
    nearby = store.names_between(f"{first.year - 1}-12", last.isoformat())
    periods = {name: period for name in nearby if (period := _period_of(name))} | new
    running: list[str] = []
    for name in sorted(periods, key=lambda name: periods[name][1]):
        running = [other for other in running if periods[other][2] > periods[name][1]]
        for other in running:
            if name in new or other in new:
                given, stored = (name, other) if name in new else (other, name)
                kind, stored_kind = periods[given][0], periods[stored][0]
                raise InputError(
                    f'The {kind} "{given}" overlaps the stored {stored_kind} "{stored}", so people would be counted '
                    f"twice. Nothing was changed. Split a history with {option('period', stored_kind)}, name the batch "
                    "as the stored ones are named, or start a new store."
                )
        running.append(name)


def refuse_forgotten_period(store: Store, batches: Sequence[Batch]) -> None:
    """Refuse to let the default of months follow other periods. A feed would then be judged by the month."""
    count = store.batch_count()
    period = _period_of(batches[-1].name)
    if not count or period is None or period[0] != "month":
        return
    (latest,) = store.batches(count - 1)
    kept = _period_of(latest.name)
    if kept and kept[0] != "month" and period[1] >= kept[2]:
        raise InputError(
            f'Nothing was changed. The last stored batch is the {kept[0]} "{latest.name}", and with no period this '
            f'data would be the month "{batches[-1].name}". Give {option("period", kept[0])}, or to change to months, '
            f"{flags('period', 'month')}."
        )


def refuse_other_zone(store: Store, batches: Sequence[Batch]) -> None:
    """Refuse days that begin at another hour than the latest stored ones, as some hours would count twice."""
    zone = batches[0].pieces[0].zone
    count = store.batch_count() if zone else 0
    if not count:
        return
    (latest,) = store.batches(count - 1)
    for piece in latest.pieces:
        if piece.zone not in (None, zone):
            raise InputError(
                f'Nothing was changed. The days of "{latest.name}" are those of {piece.zone}, and these are those of '
                f'{zone}, so some hours would count twice or not at all. Set time_zone = "{piece.zone}" in the policy, '
                f"or add the whole history again with {option('replace', True)}."
            )


def position_of(name: str, last: str) -> str:
    """A key that sorts batches: by date, else by the numbers in their names, else after the `last` so far."""
    if day := iso_day(name):
        return f"{day} {_padded(name)}\0{name}"
    if _UNORDERED.search(name):
        raise InputError(
            f'Batches are ordered by name, and the date in "{name}" is ambiguous or would not sort. Write the year '
            f"first, as in 2027-01-31."
        )
    if re.search(r"\d", name):
        return f"{_padded(name)}\0{name}"
    # Any other name takes the last position, with a count of arrivals after it.
    stem, _, count = last.partition("\1")
    return f"{stem}\1{int(count or 0) + 1:09}"


def _padded(name: str) -> str:
    return re.sub(r"\d+", lambda number: number[0].zfill(20), name.casefold())
