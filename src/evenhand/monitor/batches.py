"""Data as named batches, counted in its own engine."""

import datetime
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from evenhand.assess.change.scores import tally_with_any_scores
from evenhand.data.account import Account
from evenhand.data.cells import Cells
from evenhand.data.columns import Columns, edges_by_column
from evenhand.data.counting import tally_of
from evenhand.data.counts import Counts
from evenhand.data.cutoffs import with_cut_off
from evenhand.data.dates import day_of, days_of, iso_day
from evenhand.data.options import FileOptions
from evenhand.data.saved import refuse_file_options, saved_tallies
from evenhand.data.source import Day, Source
from evenhand.data.table import open_table
from evenhand.data.tally import Tally
from evenhand.data.values import fold, text_of
from evenhand.errors import InputError, option, plural
from evenhand.govern.policy import Policy
from evenhand.monitor.store import Batch
from evenhand.result import InputFile

PERIODS = ("day", "week", "month", "quarter", "year")
_WHOLE = ""
"""The key of a batch's own tally, beside those of its segments and features."""


def batches_of(
    data: object,
    policy: Policy,
    name: str | None,
    time: str | None,
    period: str | None,
    version: str | None,
    today: datetime.date,
    reading: FileOptions,
) -> list[Batch]:
    """Count data as one batch, or as one for each period of its `time` column."""
    if (name is None) == (time is None) or not text_of(name or time):
        raise InputError(f"Name the batch, as in {option('batch', '2027-01')}, or else give --time to split a history.")
    if period not in (None, *PERIODS):
        raise InputError(f'period is "{period}". Give one of {", ".join(PERIODS)}.')
    if period and not time:
        raise InputError("period splits a history by its column of dates. Give --time too, or leave period out.")
    name = text_of(name) or ""
    if policy.ranking:
        if time:
            raise InputError("A recommender's log is added one named batch at a time.")
        sides = {str(side): tally for side, tally in policy.counted_log(data, reading).tallies.items()}
        first = next(iter(sides.values()))
        return [Batch(name, _day(name, today), version, first, sides, _first_file(data, first))]

    columns = _without_controls(policy.columns.with_reading(**reading))
    extras = [*policy.monitor.segments, *policy.monitor.features]
    binned = any(limit.measure.needs_bins for limit in policy.limit) or not columns.decided
    if saved := saved_tallies(data):
        if time or extras:
            raise InputError("A time column, segments and features need the rows. Give the data, not a tally.")
        refuse_file_options(data, Columns.of(**reading))
        if not all(one.columns.id for one in saved):
            columns = replace(columns, id=None)
        tally = tally_of(saved, columns, binned=binned)
        whole = _rolled_up(tally, _without_controls(tally.columns), tally.cells)
        # Tallies of one file may hold different people, so only the same counts from it are the same batch.
        sources = [InputFile(file.name, file.sha256 + tally.sha256()) for file in tally.files[:1]]
        return _batches({name: {_WHOLE: whole}}, version, today, sources)

    if time and columns.top is not None:
        raise InputError(
            "With top, each batch is cut at its own score. Add one batch at a time, without a time column, or give "
            "the policy the threshold that is used."
        )
    source, counted = _opened(data, columns, [*extras, time])
    counted = with_cut_off(source, counted)
    timed = (Day(time),) if time else ()
    count = tally_of if binned else tally_with_any_scores  # Scores explain a change, even if no limit reads them.
    tallies = {_WHOLE: count(source, replace(counted, control=timed))}
    for column in extras:
        bins = {**columns.bins, **_bins_of(policy, column)}
        tally = tally_of(source, replace(counted, control=(column, *timed), bins=bins), binned=False)
        tallies[column] = replace(tally, notes=(), files=(), account=Account())

    by_batch: dict[str, dict[str, Tally]] = {}
    for column, tally in tallies.items():
        control = () if column == _WHOLE else (column,)
        stored = replace(
            columns, id=counted.id, control=control, bins=tally.columns.bins, reading=tally.columns.reading
        )
        if time:
            periods = _by_period(source, tally, stored, time, period)
        else:
            periods = {name: _rolled_up(tally, stored, tally.cells)}
        for batch, part in periods.items():
            by_batch.setdefault(batch, {})[column] = part
    is_joined = columns.reading.on is not None
    files = _first_file(data, tallies[_WHOLE]) if is_joined else tallies[_WHOLE].files
    return _batches(by_batch, version, today, files)


def _day(name: str, today: datetime.date) -> str:
    """A batch's day: the one in its name, or else that of its arrival."""
    return (iso_day(name) or today).isoformat()


def _bins_of(policy: Policy, column: str) -> Mapping[str, tuple[float, ...]]:
    """The bins that the policy gives a segment or a feature, if any."""
    edges = {fold(name): numbers for name, numbers in (policy.data.bins | policy.monitor.bins).items()}
    if fold(column) not in edges:
        return {}
    return edges_by_column({column: edges[fold(column)]}, [column])


def _without_controls(columns: Columns) -> Columns:
    bins = {column: edges for column, edges in columns.bins.items() if column in columns.groups}
    return replace(columns, control=(), bins=bins)


def _batches(
    by_batch: Mapping[str, Mapping[str, Tally]], version: str | None, today: datetime.date, files: Sequence[InputFile]
) -> list[Batch]:
    """A batch for each name that has anybody."""
    batches = []
    for name, tallies in by_batch.items():
        extras = {column: tally for column, tally in tallies.items() if column != _WHOLE}
        if tallies[_WHOLE].n:
            batches.append(Batch(name, _day(name, today), version, tallies[_WHOLE], extras, files))
    return batches


def _first_file(data: object, tally: Counts) -> Sequence[InputFile]:
    """The file that surely holds a batch's own rows. Those after it may be tables that every batch shares."""
    return tally.files[:1] if isinstance(data, str | os.PathLike | list | tuple) else ()


def _opened(data: object, columns: Columns, also: Sequence[str | None]) -> tuple[Source, Columns]:
    """The table, and the options to count it by. The id may be absent, as may labels, which come later."""
    conditioned = [*columns.missing, *columns.exclude, *columns.where]
    everyone = open_table(data, replace(columns, missing={}, exclude={}, where={}), [*also, *conditioned])
    if columns.id and fold(columns.id) not in map(fold, everyone.columns):
        columns = replace(columns, id=None)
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
    unplaced = sum(cells.sums["rows"].sum() for name, cells in lost.items() if name not in kept)
    if unplaced:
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
    periods = key.recode([_period_name(level, source, period) for level in key.levels], str)
    order = np.argsort(periods.codes, kind="stable")
    ends = np.cumsum(np.bincount(periods.codes, minlength=len(periods.levels)))
    return {name: cells.where(rows) for name, rows in zip(periods.levels, np.split(order, ends[:-1]), strict=True)}


def _period_name(level: str | None, source: Source, period: str | None) -> str:
    day = day_of(level, source.date_format, source.time_zone)
    if level is None or day is None:
        return ""
    is_a_period = source.date_format is None and len(level) <= 8 and level.count("-") + level.count("/") < 2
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
