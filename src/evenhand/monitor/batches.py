"""Data as named batches, counted in its own engine."""

import datetime
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from evenhand.assess.change.scores import tally_with_any_scores
from evenhand.data.account import Account
from evenhand.data.cells import Cells
from evenhand.data.columns import Columns, edges_by_column, names_of
from evenhand.data.counting import tally_of
from evenhand.data.counts import Counts
from evenhand.data.cutoffs import with_cut_off
from evenhand.data.dates import days_of, iso_day, zone_used
from evenhand.data.options import FileOptions
from evenhand.data.saved import refuse_file_options, saved_tallies
from evenhand.data.source import Day, Source
from evenhand.data.table import open_table
from evenhand.data.tally import Tally
from evenhand.data.values import fold, text_of
from evenhand.errors import InputError, option
from evenhand.govern.policy import Policy
from evenhand.monitor.assembling import with_pieces
from evenhand.monitor.log_batches import counted_by_period, counted_whole
from evenhand.monitor.pieces import Piece
from evenhand.monitor.repeats import NO_COINCIDENCE, fingerprints_by_day, log_chance_of_same_counts
from evenhand.monitor.splitting import PERIODS, Splitter
from evenhand.monitor.store import Batch
from evenhand.result import InputFile

_MOST_FINGERPRINTED = 20_000
"""The rows up to which a delivery may be read once more, for its fingerprint."""


@dataclass(frozen=True)
class Delivery:
    """What the user says of some data: its batch or its time column, its part, and its version or their column."""

    name: str | None = None
    time: str | None = None
    period: str | None = None
    part: str | None = None
    version: str | None = None
    version_column: str | None = None

    def __post_init__(self) -> None:
        if (self.name is None) == (self.time is None) or not text_of(self.name or self.time):
            example = option("batch", "2027-01")
            raise InputError(f"Name the batch, as in {example}, or else give --time to split a history.")
        if self.period not in (None, *PERIODS):
            raise InputError(f'period is "{self.period}". Give one of {", ".join(PERIODS)}.')
        if self.period and not self.time:
            raise InputError("period splits a history by its column of dates. Give --time too, or leave period out.")
        if self.part is not None and not text_of(self.part):
            raise InputError(f"The part's name is blank. Give one, as in {option('part', 'morning')}, or leave it out.")
        if self.version is not None and self.version_column is not None:
            raise InputError("Give one version for all the rows, or a column of versions, but not both.")


def batches_of(
    data: object,
    policy: Policy,
    name: str | None,
    time: str | None,
    period: str | None,
    version: str | None,
    today: datetime.date,
    reading: FileOptions,
    *,
    part: str | None = None,
    version_column: str | None = None,
) -> list[Batch]:
    """Count data as one batch, or as one for each period of its `time` column."""
    if version is None:
        version_column = version_column or policy.monitor.version_column
    delivery = Delivery(name, time, period, part, version, version_column)
    unplaced: Mapping[str, Cells] = {}
    if policy.ranking:
        counted = _from_log(data, policy, delivery, reading)
    else:
        columns = _without_controls(policy.columns.with_reading(**reading))
        if saved := saved_tallies(data):
            refuse_file_options(data, Columns.of(**reading))
            counted = _from_tallies(saved, policy, delivery, columns)
        else:
            counted, unplaced = _from_rows(data, policy, delivery, columns)
    part = text_of(delivery.part)
    batches = []
    for name, whole, pieces in counted:
        if whole.tally.n:
            batch = Batch(name, _day(name, today), None, whole.tally, whole.extras, unplaced=unplaced)
            named = [replace(piece, part=part, version=piece.version or delivery.version) for piece in pieces]
            batches.append(with_pieces(batch, named))
    return batches


def rows_by_day(
    data: object, policy: Policy, name: str | None, time: str | None, reading: FileOptions
) -> dict[str, int]:
    """The rows that pass the policy's conditions, on each day of a `time` column or else under one name."""
    source, _ = _opened(data, _without_controls(policy.columns.with_reading(**reading)), [time])
    if time is None:
        counted = source.aggregate({"all": policy.columns.named[0]}, {})
        return {text_of(name) or "": round(float(counted.sums["rows"].sum()))}
    cells = source.aggregate({time: Day(time)}, {})
    key = cells.keys[time]
    rows: Counter[str] = Counter()
    for day, size in zip(days_of(source, time, key.levels), key.totals(cells.sums["rows"]).tolist(), strict=True):
        if day is not None and size:
            rows[day.isoformat()] += round(size)
    return dict(rows)


_Counted = tuple[str, Piece, Sequence[Piece]]
"""A batch's name, all its people as one piece, and its pieces."""


def _from_log(data: object, policy: Policy, delivery: Delivery, reading: FileOptions) -> list[_Counted]:
    if delivery.version_column:
        raise InputError(
            "A recommender's log is not split by a column of versions. Add each version's rows as a part, as in "
            f"--part canary {option('version', '2')}"
        )
    if delivery.time:
        periods = list(counted_by_period(data, policy, delivery.time, delivery.period, reading))
    else:
        periods = [(text_of(delivery.name) or "", counted_whole(data, policy, reading))]
    return [(name, piece, [replace(piece, files=_first_file(data, piece.tally))]) for name, piece in periods]


def _from_tallies(saved: list[Tally], policy: Policy, delivery: Delivery, columns: Columns) -> list[_Counted]:
    if delivery.time or delivery.version_column or policy.monitor.segments or policy.monitor.features:
        raise InputError(
            "A time column, a column of versions, segments and features need the rows. Give the data, not a tally."
        )
    if not all(one.columns.id for one in saved):
        columns = replace(columns, id=None)
    tally = tally_of(saved, columns, binned=policy.needs_bins)
    own = _without_controls(tally.columns)
    cells = tally.cells.rollup(key for key in tally.cells.keys if key in own.keys or key.startswith("@"))
    whole = replace(tally, columns=own, cells=cells.where(cells.sums["rows"] >= 0))
    # Tallies of one file may hold different people, so only the same counts from it are the same batch.
    files = [InputFile(file.name, file.sha256 + tally.sha256()) for file in tally.files[:1]]
    piece = Piece(whole, {}, files=files)
    return [(text_of(delivery.name) or "", piece, [piece])]


def _from_rows(
    data: object, policy: Policy, delivery: Delivery, columns: Columns
) -> tuple[list[_Counted], Mapping[str, Cells]]:
    """The batches, and the rows of each period that has nobody left."""
    time, version_column = delivery.time, delivery.version_column
    if (time or version_column) and columns.top is not None:
        raise InputError(
            "With top, each batch is cut at its own score. Add one batch at a time, without a time column or a column "
            "of versions, or give the policy the threshold that is used."
        )
    extra_columns = [*policy.monitor.segments, *policy.monitor.features]
    if version_column:
        version_column = names_of([version_column, *extra_columns])[0]
        if fold(version_column) in map(fold, [*columns.named, time]):
            raise InputError(f'"{version_column}" already plays another part. Name the column that holds the versions.')
    source, counted = _opened(data, columns, [*extra_columns, time, version_column])
    counted = with_cut_off(source, counted)
    splitter = Splitter(source, text_of(delivery.name) or "", time, delivery.period, version_column)
    dividers = [*([Day(time)] if time else []), *([version_column] if version_column else [])]

    def as_stored(tally: Counts, *control: str) -> Columns:
        own = tally.columns
        return replace(columns, id=counted.id, control=control, bins=own.bins, reading=own.reading)

    count = tally_of if policy.needs_bins else tally_with_any_scores  # Scores explain a change, if no limit reads them.
    whole = splitter.dated_rows(count(source, replace(counted, control=tuple(dividers))))
    by_batch, by_place = splitter.split(whole, as_stored(whole))
    extras_by_batch, extras_by_place = {}, {}
    for column in extra_columns:
        bins = {**columns.bins, **_bins_of(policy, column)}
        control = tuple(dict.fromkeys([column, *dividers]))
        tally = tally_of(source, replace(counted, control=control, bins=bins), binned=False)
        tally = replace(splitter.dated_rows(tally), notes=(), files=(), account=Account())
        extras_by_batch[column], extras_by_place[column] = splitter.split(tally, as_stored(tally, column))

    files = _first_file(data, whole) if columns.reading.joins else whole.files
    zone = zone_used(source, whole.cells.keys[time].levels) if time else None
    fingerprints: Mapping[str, str | None] = {}
    is_small = whole.rows <= _MOST_FINGERPRINTED
    if time and is_small and any(log_chance_of_same_counts(tally) >= NO_COINCIDENCE for tally in by_place.values()):
        hashed = [*columns.groups, columns.decision or columns.score, columns.count, columns.selected]
        fingerprints = fingerprints_by_day(source, time, hashed)
    pieces: dict[str, list[Piece]] = {name: [] for name in by_batch}
    for place, tally in by_place.items():
        extras = {column: tallies[place] for column, tallies in extras_by_place.items()}
        days = (place.day,) if place.day else ()
        fingerprint = fingerprints.get(place.day or "")
        piece = Piece(tally, extras, place.version, days=days, zone=zone, files=files, fingerprint=fingerprint)
        pieces[place.batch].append(piece)
    batches: list[_Counted] = [
        (name, Piece(tally, {column: tallies[name] for column, tallies in extras_by_batch.items()}), pieces[name])
        for name, tally in by_batch.items()
    ]
    return batches, splitter.unplaced(whole, by_batch)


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
