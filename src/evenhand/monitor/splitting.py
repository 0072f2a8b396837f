"""One tally of a whole delivery, cut by period, day and version."""

import datetime
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from evenhand.data.cells import Cells, Factor, distinct
from evenhand.data.columns import Columns
from evenhand.data.dates import days_of
from evenhand.data.source import Source
from evenhand.data.tally import Tally
from evenhand.errors import plural
from evenhand.monitor.undated import without_undated

PERIODS = ("day", "week", "month", "quarter", "year")
UNKNOWN_VERSION = "unknown"


def period_names(day: datetime.date) -> dict[str, str]:
    """The name of each of the `PERIODS` that holds a day."""
    year, week, _ = day.isocalendar()
    return {
        "day": day.isoformat(),
        "week": f"{year}-W{week:02}",
        "month": f"{day.year}-{day.month:02}",
        "quarter": f"{day.year}-Q{(day.month + 2) // 3}",
        "year": f"{day.year}",
    }


class Place(NamedTuple):
    """Where some people go: their batch, and their piece of it."""

    batch: str
    day: str | None = None
    version: str | None = None


@dataclass(frozen=True)
class Splitter:
    """How rows find their place: by the batch's name or else a time column, and by a column of versions."""

    source: Source
    name: str
    time: str | None
    period: str | None
    version_column: str | None

    def dated_rows(self, tally: Tally) -> Tally:
        """A tally that is fit to `split`, as each of its rows has a date if it needs one."""
        return tally if self.time is None else without_undated(self.source, self.time, tally)

    def split(self, tally: Tally, columns: Columns) -> tuple[dict[str, Tally], dict[Place, Tally]]:
        """A tally for each batch and for each piece, by the keys of `columns`, with those who were left out in it."""
        kept = [key for key in tally.cells.keys if key in columns.keys or key.startswith("@")]
        places = self._places(tally.cells)
        pieces = _cut(tally.cells, places, kept)
        lost, notes = self._left_out(tally, list(pieces))
        files = () if self.time else tally.files

        def part_of(cells: Cells, left_out: Sequence[Cells]) -> Tally:
            account = tally.account
            if account.left_out is not None:
                account = replace(account, left_out=Cells.concat(left_out).rollup() if left_out else None)
            return Tally(columns, cells, tally.span, notes, files, account, tally.coarse)

        by_place = {place: part_of(cells, lost.get(place, [])) for place, cells in pieces.items()}
        by_batch = {place.batch: piece for place, piece in by_place.items()}
        if len(by_batch) < len(by_place):
            batches = _cut(tally.cells, places.recode([place.batch for place in places.levels]), kept)
            for name, cells in batches.items():
                by_batch[name] = part_of(cells, [one for place in lost if place.batch == name for one in lost[place]])
        return by_batch, by_place

    def unplaced(self, tally: Tally, batches: Container[str]) -> dict[str, Cells]:
        """Those who were left out and are in none of some batches, by their period. Without a date, that is ""."""
        left_out = tally.account.left_out
        if left_out is None or self.time is None:
            return {}
        places = self._places(left_out)
        periods = places.recode([place.batch for place in places.levels])
        by_period = _cut(left_out, periods, [key for key in left_out.keys if key != self.time])
        return {name: cells for name, cells in by_period.items() if name not in batches}

    def dated(self, levels: Sequence[object]) -> list[Place]:
        """The batch and the day of each level of the time column. Without a date, the batch is ""."""
        assert self.time is not None
        places = []
        for level, day in zip(levels, days_of(self.source, self.time, levels), strict=True):
            if day is None:
                places.append(Place(""))
            elif self.period is None and self._is_a_period(str(level)):
                places.append(Place(str(level), day.isoformat()))
            else:
                places.append(Place(period_names(day)[self.period or "month"], day.isoformat()))
        return places

    def _is_a_period(self, text: str) -> bool:
        return self.source.date_format is None and len(text) <= 8 and text.count("-") + text.count("/") < 2

    def _places(self, cells: Cells) -> Factor:
        """Each cell's place, with the places in order."""
        places = Factor(np.zeros(len(cells), dtype=np.intp), [Place(self.name)])
        if self.time:
            key = cells.keys[self.time]
            (used,) = cells.rollup([self.time]).keys.values()
            dated = self.dated([key.levels[code] for code in used.codes.tolist()])
            places = Factor(np.searchsorted(used.codes, key.codes), dated)
        if self.version_column is not None and self.version_column in cells.keys:
            versions = cells.keys[self.version_column]
            codes, examples = distinct([places, versions], len(cells))
            pairs = zip(places.codes[examples].tolist(), versions.codes[examples].tolist(), strict=True)
            levels = [places.levels[i]._replace(version=versions.levels[j] or UNKNOWN_VERSION) for i, j in pairs]
            places = Factor(codes, levels)
        return places.recode(places.levels, lambda place: tuple(part or "" for part in place))

    def _left_out(self, tally: Tally, places: Sequence[Place]) -> tuple[dict[Place, list[Cells]], tuple[str, ...]]:
        """Those who were left out, each with a piece of their day, or else of their batch, and the tally's notes."""
        left_out = tally.account.left_out
        # A period's own count of rows left out is in its account.
        notes = [note for note in tally.notes if not (self.time and note.startswith("Left out"))]
        if left_out is None:
            return {}, tuple(notes)
        homes = {Place(place.batch, day): place for place in reversed(places) for day in (None, place.day)}
        lost: dict[Place, list[Cells]] = {}
        unplaced = 0.0
        keys = [key for key in left_out.keys if key != self.time]
        for place, cells in _cut(left_out, self._places(left_out), keys).items():
            if home := homes.get(Place(place.batch, place.day)) or homes.get(Place(place.batch)):
                lost.setdefault(home, []).append(cells)
            else:
                unplaced += cells.sums["rows"].sum()
        if unplaced:
            rows = plural(unplaced, "row")
            notes.append(f"No batch counts {rows} left out with no date, or with all their period.")
        return lost, tuple(notes)


def _cut(cells: Cells, by: Factor, kept: Sequence[str]) -> Mapping[Any, Cells]:
    """Cells for each level of a factor, by the `kept` keys alone, each with only the levels that it uses."""
    merged = cells.with_key("@by", by).rollup(["@by", *kept])  # It sorts by the first key.
    owner = merged.keys["@by"].codes
    ends = np.searchsorted(owner, np.arange(len(by.levels) + 1)).tolist()
    keys = {name: _within(merged.keys[name], owner, len(by.levels)) for name in kept}
    found = {}
    for index, level in enumerate(by.levels):
        rows = slice(ends[index], ends[index + 1])
        own = {name: Factor(codes[rows], levels[index]) for name, (codes, levels) in keys.items()}
        found[level] = Cells(own, {name: amounts[rows] for name, amounts in merged.sums.items()})
    return found


def _within(key: Factor, owner: np.ndarray, owners: int) -> tuple[np.ndarray, list[list[object]]]:
    """A key's codes among the levels that each cell's owner uses, and those levels for each owner."""
    used = np.zeros((owners, len(key.levels)), dtype=bool)
    used[owner, key.codes] = True
    codes = (np.cumsum(used, axis=1) - 1)[owner, key.codes]
    levels = np.fromiter(key.levels, dtype=object, count=len(key.levels))
    return codes, [levels[own].tolist() for own in used]
