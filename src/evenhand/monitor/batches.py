"""Data as named batches in order, and what it means to be given one twice."""

import datetime
import functools
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from evenhand.data.account import Account
from evenhand.data.cells import Cells
from evenhand.data.columns import Columns, edges_by_column
from evenhand.data.counting import tally_of
from evenhand.data.dates import day_of, days_of, iso_day, iso_period
from evenhand.data.options import FileOptions
from evenhand.data.saved import refuse_file_options, saved_tallies
from evenhand.data.source import Day, Source
from evenhand.data.table import open_table
from evenhand.data.tally import LABEL, Tally
from evenhand.data.values import fold, text_of
from evenhand.errors import InputError, option, plural, quoted
from evenhand.govern.policy import Policy
from evenhand.monitor.store import Batch, Store
from evenhand.result import InputFile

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
_UNORDERED = re.compile(
    r"\b\d\d?[-/.](\d\d?[-/.])?\d{4}\b|\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\b.*\d{4}", re.I
)


span_of = functools.lru_cache(maxsize=1024)(iso_period)


def refuse_same_bytes(store: Store, batches: Sequence[Batch]) -> None:
    """Refuse a file that is already counted under other names than these batches have."""
    names = {batch.name for batch in batches}
    for file in batches[0].files:
        stored = store.counted_from(file["sha256"])
        if stored and names.isdisjoint(stored):
            raise InputError(
                f'"{file["name"]}" has the same bytes as a file that is stored as {quoted(stored, 3)}, so its people '
                "would be counted twice. Nothing was changed. Give this batch's own file, or take the stored one out "
                "with `evenhand monitor remove`. If they really are other people, add a column with the date."
            )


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
    if day := iso_day(name):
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
    reading: FileOptions,
) -> list[Batch]:
    """Count data in its own engine, as one batch or as one for each period of its `time` column."""
    if (name is None) == (time is None) or not text_of(name or time):
        raise InputError(f"Name the batch, as in {option('batch', '2027-01')}, or else give --time to split a history.")
    if period not in (None, *PERIODS):
        raise InputError(f'period is "{period}". Give one of {", ".join(PERIODS)}.')
    if period and not time:
        raise InputError("period splits a history by its column of dates. Give --time too, or leave period out.")
    if policy.ranking:
        if name is None:
            raise InputError("A recommender's log is added one named batch at a time.")
        sides = policy.counted_log(data, reading).tallies
        tally = next(iter(sides.values()))
        return [
            Batch(
                str(text_of(name)),
                (iso_day(name) or today).isoformat(),
                version,
                tally,
                sides,
                _first_file(data, tally),
            )
        ]

    columns = _without_controls(policy.columns.with_reading(**reading))
    extra = [*policy.monitor.segments, *policy.monitor.features]
    binned = any(limit.measure.kind == "panel" for limit in policy.limit) or not columns.decided
    if saved := saved_tallies(data):
        if time or extra:
            raise InputError("A time column, segments and features need the rows. Give the data, not a tally.")
        refuse_file_options(data, Columns.of(**reading))
        tally = tally_of(saved, columns, binned=binned)
        whole = {"": _rolled_up(tally, _without_controls(tally.columns), tally.cells)}
        # Tallies of one file may hold different people, so only the same counts from it are the same batch.
        sources = [InputFile(file.name, file.sha256 + tally.sha256()) for file in tally.files[:1]]
        return _batches({str(text_of(name)): whole}, version, today, sources)

    source, counted = _opened(data, columns, [*extra, time])
    timed = (Day(time),) if time else ()
    tallies = {"": tally_of(source, replace(counted, control=timed), binned=binned)}
    edges = {fold(column): numbers for column, numbers in (policy.data.bins | policy.monitor.bins).items()}
    for column in extra:
        bins = dict(columns.bins)
        if fold(column) in edges:
            bins |= edges_by_column({column: edges[fold(column)]}, [column])
        tally = tally_of(source, replace(counted, control=(column, *timed), bins=bins), binned=False)
        tallies[column] = replace(tally, notes=(), files=(), account=Account())

    parts: dict[str, dict[str, Tally]] = {}
    for column, tally in tallies.items():
        control = (column,) if column else ()
        stored = replace(columns, control=control, bins=tally.columns.bins, reading=tally.columns.reading)
        if time:
            periods = _by_period(source, tally, stored, time, period)
        else:
            periods = {str(text_of(name)): _rolled_up(tally, stored, tally.cells)}
        for batch, part in periods.items():
            parts.setdefault(batch, {})[column] = part
    joined = columns.reading.on is not None
    return _batches(parts, version, today, _first_file(data, tallies[""]) if joined else tallies[""].files)


def _without_controls(columns: Columns) -> Columns:
    bins = {column: edges for column, edges in columns.bins.items() if column in columns.groups}
    return replace(columns, control=(), bins=bins)


def _batches(
    parts: Mapping[str, dict[str, Tally]], version: str | None, today: datetime.date, files: Sequence[Mapping[str, str]]
) -> list[Batch]:
    """A batch for each name that has anybody. Its own tally is the one under ""."""
    return [
        Batch(name, (iso_day(name) or today).isoformat(), version, tallies.pop(""), tallies, files)
        for name, tallies in parts.items()
        if tallies[""].n
    ]


def _first_file(data: Any, tally: Tally) -> Sequence[Mapping[str, str]]:
    """The file that surely holds a batch's own rows. Those after it may be tables that every batch shares."""
    return tally.files[:1] if isinstance(data, str | os.PathLike | list | tuple) else ()


def _opened(data: Any, columns: Columns, also: Sequence[str | None]) -> tuple[Source, Columns]:
    """The table, and the options to count it by. Labels may come later, so their column may be absent."""
    conditioned = [*columns.missing, *columns.exclude, *columns.where]
    everyone = open_table(data, replace(columns, missing={}, exclude={}, where={}), [*also, *conditioned])
    label = columns.label
    if label and not columns.task and fold(label) not in map(fold, everyone.columns):
        missing = {column: values for column, values in columns.missing.items() if column != label}
        exclude = {column: values for column, values in columns.exclude.items() if column != label}
        columns = replace(columns, label=None, label_direction=None, missing=missing, exclude=exclude)
    return open_table(everyone, columns), columns


def _rolled_up(tally: Tally, columns: Columns, cells: Cells) -> Tally:
    """Some of a tally's cells, by the keys of `columns` alone."""
    kept = [key for key in cells.keys if key in columns.keys or key.startswith("@")]
    return replace(tally, columns=columns, cells=cells.rollup(kept))


def _by_period(source: Source, tally: Tally, columns: Columns, time: str, period: str | None) -> dict[str, Tally]:
    """A tally for each period, with those who were left out in it."""
    levels = tally.cells.keys[time].levels
    if None in days_of(source, time, levels):
        place = source.locate(time, lambda cell: text_of(cell) is None)
        raise InputError(f'The time column "{time}" is missing{place or " in some rows"}. Give every row a date.')
    kept = _split(source, tally.cells, time, period)
    lost = {} if tally.account.left_out is None else _split(source, tally.account.left_out, time, period)
    # A period's own count of rows left out is in its account.
    notes = [note for note in tally.notes if not note.startswith("Left out")]
    if unplaced := sum(cells.sums["rows"].sum() for name, cells in lost.items() if name not in kept):
        notes.append(
            f"No batch counts {plural(unplaced, 'row')} that were left out with no date, or with all their period."
        )
    found = {}
    for name, cells in kept.items():
        left_out = lost[name].rollup(key for key in lost[name].keys if key != time) if name in lost else None
        account = replace(tally.account, left_out=left_out)
        found[name] = replace(_rolled_up(tally, columns, cells), notes=tuple(notes), files=(), account=account)
    return found


def _split(source: Source, cells: Cells, time: str, period: str | None) -> dict[str, Cells]:
    """Cells by the name of their period, in order. Those with no date are under ""."""
    key = cells.keys[time]
    periods = key.recode([_period_name(level, source.date_format, period) for level in key.levels], str)
    order = np.argsort(periods.codes, kind="stable")
    ends = np.cumsum(np.bincount(periods.codes, minlength=len(periods.levels)))
    return {name: cells.where(rows) for name, rows in zip(periods.levels, np.split(order, ends[:-1]), strict=True)}


def _period_name(level: str | None, date_format: str | None, period: str | None) -> str:
    day = day_of(level, date_format)
    if level is None or day is None:
        return ""
    is_a_period = date_format is None and len(level) <= 8 and level.count("-") + level.count("/") < 2
    if is_a_period and period is None:
        return level
    names = {
        "day": f"{day}",
        "week": f"{day:%G-W%V}",
        "month": f"{day:%Y-%m}",
        "quarter": f"{day.year}-Q{(day.month + 2) // 3}",
        "year": f"{day.year}",
    }
    return names[period or "month"]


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
