"""A recommender's log, open in its own engine. Each row is one impression: a user saw an item at a rank.

`ranking.exposure` counts it by the creators' groups, and `ranking.users` by the users' groups. Neither brings
its rows into Python.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import narwhals as nw
import numpy as np

from evenhand.data.columns import Columns
from evenhand.data.lazy import Frame
from evenhand.data.source import Source
from evenhand.data.values import number_of
from evenhand.errors import InputError, option, plural
from evenhand.ranking.engine import Engine
from evenhand.ranking.tables import Tables, missing_in, open_beside, open_log
from evenhand.stats.bounds import Floats


class Log:
    """An open log whose ranks have been checked.

    Attributes
    ----------
    source : Source
        The log, less the rows that `exclude` and `where` leave out.
    user_table : Source or None
        The table of users, if their groups are there and not in the log.
    k : int
        How many places of each list count.
    rows, impressions : int
        All its rows, and those in the top `k`.
    meanings : list of str
        Sentences on how its columns of outcomes were read. Counting the users adds them.
    """

    def __init__(self, shown: Any, tables: Tables, options: Columns) -> None:
        self.tables = tables
        self.options = options
        self.source = open_log(shown, [tables.user, tables.item, tables.rank], tables, options)
        self.user_table: Source | None = None
        if tables.users is not None and tables.user_groups:
            self.user_table = open_beside(tables.users, [tables.user, *tables.user_groups], options)
        self.engine = Engine(self.source, tables.user)
        self.files = tuple(self.source.files())
        self.meanings: list[str] = []

        places, rows_at_place = _count_places(self.source, tables)
        self.k = tables.k or int(places.max())
        self.rows = int(rows_at_place.sum())
        self.impressions = int(rows_at_place[places <= self.k].sum())

        self.notes = list(self.source.notes)
        if self.source.selection:
            self.notes += self.source.selection.notes

    @property
    def is_cut(self) -> bool:
        """Whether any list is longer than `k`."""
        return self.impressions < self.rows

    def frame(self, raw: Mapping[str, str], numbers: Mapping[str, str] | None = None) -> Frame:
        """The log as "user", "item", and "rank" from 1. More columns come under new names.

        Those in `raw` are kept as they are stored, and those in `numbers` are read as numbers.
        """
        tables = self.tables
        raw = {"user": tables.user, "item": tables.item, **raw}
        numbers = {"rank": tables.rank, **(numbers or {})}
        frame = self.engine.frame(self.source, raw, numbers)
        if tables.first_rank == 0:
            return frame.with_columns(nw.col("rank") + 1)
        return frame

    def top(self, frame: Frame) -> Frame:
        """The rows of a `frame` that are in the top `k`."""
        return frame.filter(nw.col("rank") <= self.k) if self.is_cut else frame

    def tally_columns(self, groups: Sequence[str]) -> Columns:
        """The settings that a tally by some attributes records."""
        tags = {name: how for name, how in self.tables.tags.items() if name in groups}
        return Columns(groups=tuple(groups), missing=missing_in(self.options, groups), tags=tags)

    def refuse_anonymous(self, rows: float) -> None:
        """Refuse the log if a query found rows without a user."""
        if rows:
            raise InputError(
                f'"{self.tables.user}" is missing in {plural(rows, "row")}. Intervals treat the user as the unit, '
                "so give each visitor an id."
            )


def _count_places(source: Source, tables: Tables) -> tuple[Floats, Floats]:
    """The distinct ranks, checked and counted from 1, and the rows that have each."""
    first = tables.first_rank
    cells = source.aggregate({"rank": tables.rank}, {})
    as_written = cells.keys["rank"]
    rows = cells.sums["rows"]
    ranks = np.array([number_of(level) for level in as_written.levels])[as_written.codes]

    def is_wrong(value: object) -> bool:
        number = number_of(value)
        return not (number >= first and number.is_integer())

    wrong_rows = rows[as_written.flags(is_wrong)].sum()
    if wrong_rows:
        location = source.locate(tables.rank, is_wrong)
        where = f", first{location}" if location else ""
        advice = f"Ranks count from {first} at the top."
        if first == 1 and (ranks == 0).any():
            advice += f" If these count from 0, use {option('first_rank', 0)}."
        raise InputError(
            f'"{tables.rank}" is missing, or not a whole number from {first}, in {plural(wrong_rows, "row")}{where}. '
            f"{advice}"
        )
    places = ranks - first + 1
    if not (places <= (tables.k or np.inf)).any():
        raise InputError(f"There are no rows in {source.name} with a rank of k or less.")
    return places, rows
