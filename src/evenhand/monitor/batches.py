"""Data as named batches in order, and what it means to be given one twice."""

import datetime
import functools
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from evenhand.data.cells import Cells, Factor
from evenhand.data.counting import saved_tallies, tally_of
from evenhand.data.reading import Reading, open_source
from evenhand.data.source import Day, Source
from evenhand.data.tally import LABEL, Tally
from evenhand.data.values import fold, text_of
from evenhand.errors import InputError, option
from evenhand.govern.policy import Policy
from evenhand.monitor.store import Batch, Store

PERIODS = ("day", "week", "month", "quarter", "year")
_REPLACE = option("replace", True)
CONFLICTS = {
    "different": f"other data. Use another name, or {_REPLACE}",
    "version": f"another version of the model. Give that version, use another name, or {_REPLACE}",
    "other labels": (
        "labels that are missing or different here. The store keeps counts and not rows, so give all the labels so "
        f"far together. Only to correct or discard the stored labels, use {_REPLACE}"
    ),
    "bins": (
        "the same decisions, counted with other `[monitor] bins`. Restore the policy's earlier bins, or count the "
        f"batch with the new ones by {_REPLACE}"
    ),
}
_ISO = re.compile(r"(\d{4})(?:[-/](\d\d?)(?:[-/](\d\d?))?|-Q([1-4])|-W(\d\d))?(?![\d/.-])")
_UNORDERED = re.compile(
    r"\b\d\d?[-/.](\d\d?[-/.])?\d{4}\b|\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\b.*\d{4}", re.I
)


def day_of(text: str) -> datetime.date | None:
    """The first day of a period that is written year first, as in 2027, 2027-Q1, 2027-01, 2027-W05 or 2027-01-31."""
    if not (found := _ISO.match(text)) or not 1900 <= int(found[1]) <= 2200:
        return None
    year, month, day, quarter, week = (int(part or 0) for part in found.groups())
    try:
        return (
            datetime.date.fromisocalendar(year, week, 1)
            if week
            else datetime.date(year, month or max(3 * quarter - 2, 1), day or 1)
        )
    except ValueError:
        return None


@functools.lru_cache(maxsize=1024)
def span_of(name: str) -> tuple[str, datetime.date, datetime.date] | None:
    """If a name is a period and nothing more: its kind, its first day, and the day after its last."""
    if not (found := _ISO.fullmatch(name)) or not (start := day_of(name)):
        return None
    if found[3] or found[5]:
        return "day" if found[3] else "week", start, start + datetime.timedelta(1 if found[3] else 7)
    kind, months = ("month", 1) if found[2] else ("quarter", 3) if found[4] else ("year", 12)
    years, month = divmod(start.month - 1 + months, 12)
    return kind, start, datetime.date(start.year + years, month + 1, 1)


def refuse_overlap(store: Store, name: str) -> None:
    """Refuse a new period that shares days with a stored one, as its people would be counted twice."""
    if not (span := span_of(name)):
        return
    near = [f"{span[1].year - 1}-12", span[2].isoformat()]
    for (other,) in store.run(
        "SELECT name FROM batches WHERE position BETWEEN ? AND ? ORDER BY position", near
    ).fetchall():
        if (stored := span_of(other)) and stored[1] < span[2] and span[1] < stored[2]:
            raise InputError(
                f'The {span[0]} "{name}" overlaps the stored {stored[0]} "{other}", so people would be counted twice. '
                f"Nothing was changed. Split a history with {option('period', stored[0])}, name the batch as the "
                f"stored ones are named, or start a new store."
            )


def position_of(name: str, last: str) -> str:
    """A key that sorts batches: by date, else by the numbers in their names, else after the `last` so far."""
    if day := day_of(name):
        return f"{day} {_padded(name)}\0{name}"
    if _UNORDERED.search(name):
        raise InputError(
            f'Batches are ordered by name, and the date in "{name}" is ambiguous or would not sort. Write the year '
            f"first, as in 2027-01-31."
        )
    if re.search(r"\d", name):
        return f"{_padded(name)}\0{name}"
    stem, _, count = last.partition("\1")
    return f"{stem}\1{int(count or 0) + 1:09}"


def _padded(name: str) -> str:
    return re.sub(r"\d+", lambda number: number[0].zfill(20), name.casefold())


def batches_of(
    data: Any,
    policy: Policy,
    name: str | None,
    time: str | None,
    period: str | None,
    version: str | None,
    today: datetime.date,
    reading: Reading,
) -> list[Batch]:
    """Count data in its own engine, as one batch or as one for each period of its `time` column."""
    if (name is None) == (time is None) or not text_of(name or time):
        raise InputError(f"Name the batch, as in {option('batch', '2027-01')}, or else give --time to split a history.")
    if period not in (None, *PERIODS):
        raise InputError(f'period is "{period}". Give one of {", ".join(PERIODS)}.')
    if policy.ranking:
        if name is None:
            raise InputError("A recommender's log is added one named batch at a time.")
        sides = policy.counted_log(data, reading).tallies
        return [
            Batch(str(text_of(name)), (day_of(name) or today).isoformat(), version, next(iter(sides.values())), sides)
        ]
    columns, extra = replace(policy.columns, control=()), [*policy.monitor.segments, *policy.monitor.features]
    columns = replace(
        columns, bins={column: edges for column, edges in columns.bins.items() if column in columns.groups}
    )
    source = saved_tallies(data) or open_source(
        data, [*columns.named, *extra, *filter(None, [time])], **policy.reading(reading)
    )
    if not isinstance(source, Source) and (time or extra):
        raise InputError("A time column, segments and features need the rows. Give the data, not a tally.")
    counted = columns
    if (
        isinstance(source, Source)
        and columns.label
        and fold(columns.label) not in map(fold, source.columns)
        and not columns.task
    ):
        counted = replace(columns, label=None)  # Labels may come later.
    timed = (Day(time),) if time else ()
    binned = any(limit.measure.kind == "panel" for limit in policy.limit) or not columns.decided
    tallies = {"": tally_of(source, replace(counted, control=timed), binned=binned)}
    for column in extra:
        edges = {fold(key): tuple(value) for key, value in (policy.data.bins | policy.monitor.bins).items()}.get(
            fold(column)
        )
        bins = {**columns.bins, **({column: edges} if edges else {})}
        tallies[column] = tally_of(source, replace(counted, control=(column, *timed), bins=bins), binned=False)
    parts: dict[str, dict[str, Tally]] = {}
    for column, tally in tallies.items():
        kept = replace(tally.columns, label=columns.label, control=(column,) * bool(column))
        for batch, cells in (
            _by_period(source, tally.cells, time, period) if time else [(str(text_of(name)), tally.cells)]
        ):
            cells = cells.rollup(key for key in cells.keys if key in kept.keys or key.startswith("@"))
            parts.setdefault(batch, {})[column] = replace(
                tally,
                columns=kept,
                cells=cells,
                notes=tally.notes if not column else (),
                files=() if column or time else tally.files,
            )
    return [
        Batch(batch, (day_of(batch) or today).isoformat(), version, own.pop(""), own)
        for batch, own in parts.items()
        if own[""].n
    ]


def _by_period(source: Any, cells: Cells, time: str, period: str | None) -> Iterator[tuple[str, Cells]]:
    key, names = cells.keys[time], []
    for level in key.levels:
        if (day := day_of(level or "")) is None:
            place = source.locate(time, lambda cell, level=level: (text_of(cell[:10]) or "") == (level or ""))
            problem = "is missing" if level is None else f'has "{level}", which is ambiguous or no date,'
            raise InputError(
                f'The time column "{time}" {problem}{place or " in some rows"}. Write every date with the year first, '
                f"as in 2027-01-31."
            )
        spans = {
            "day": f"{day}",
            "week": f"{day:%G-W%V}",
            "month": f"{day:%Y-%m}",
            "quarter": f"{day.year}-Q{(day.month + 2) // 3}",
            "year": f"{day.year}",
        }
        names.append(
            spans[period]
            if period
            else level
            if len(level) <= 8 and level.count("-") + level.count("/") < 2
            else spans["month"]
        )
    periods = Factor(key.codes, key.levels).recode(names, str)
    order = np.argsort(periods.codes, kind="stable")
    for name, rows in zip(periods.levels, np.split(order, np.cumsum(np.bincount(periods.codes))[:-1]), strict=True):
        yield name, cells.where(rows)


def relation(old: Batch, new: Batch) -> str:
    """ "same", "labels" if the new one only adds labels to the same decisions, or else a key of `CONFLICTS`."""
    if new.version not in (None, old.version):
        return "version"
    shared = old.extras.keys() & new.extras.keys()
    alike = [name for name in shared if old.extras[name].columns.bins == new.extras[name].columns.bins]
    # Segments show a change that the groups' counts would hide.
    pairs = [(old.tally, new.tally), *((old.extras[name], new.extras[name]) for name in alike)]
    gained = lost = False
    for before, after in pairs:
        if before.span and after.span and before.digits != after.digits:
            return "different"
        if before.span is None or after.span is None:
            before, after = before.without_scores(), after.without_scores()
        negated = replace(
            before,
            columns=after.columns,
            cells=Cells(before.cells.keys, {name: -amounts for name, amounts in before.cells.sums.items()}),
        )
        change = Tally.pool([after, negated]).cells
        decisions = change.rollup(name for name in change.keys if name != LABEL).sums
        if decisions["n"].any() or any(
            np.abs(decisions[name]).max() > 1e-9 * np.abs(after.cells.sums[name]).sum()
            for name in decisions
            if name in ("w", "s", "prediction x", "ndcg", "discounted")
        ):
            return "different"
        labelled = change.sums["n"][after.has_label(change)]
        if (
            not labelled.any()
            and np.abs(change.sums.get("error x", 0)).max()
            > 1e-9 * after.cells.sums.get("absolute x", np.zeros(1)).sum()
        ):
            return "different"
        gained, lost = gained or bool((labelled > 0).any()), lost or bool((labelled < 0).any())
    if gained and lost:
        return "other labels"
    return "same" if not gained else "labels" if len(alike) == len(shared) else "bins"
