"""A recommender's log, open in its own engine. Each row is one impression: a user saw an item at a rank.

`ranking.exposure` counts it by the creators' groups, and `ranking.users` by the users' groups. Neither brings
its rows into Python.
"""

import copy
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import narwhals as nw

from evenhand.data.columns import Columns, Values
from evenhand.data.lazy import Frame
from evenhand.data.selection import selected
from evenhand.data.sentinels import refuse_sentinels
from evenhand.data.source import Source
from evenhand.data.values import text_of
from evenhand.errors import InputError, plural
from evenhand.ranking.engine import Engine
from evenhand.ranking.events import (
    as_impressions,
    event_columns,
    has_event_rows,
    is_named_for_events,
    may_name_events,
    merging_note,
    with_event,
)
from evenhand.ranking.masks import mask_edge
from evenhand.ranking.places import count_places, empty_place_notes, refuse_one_sided_columns
from evenhand.ranking.responses import (
    has_unranked_responses,
    in_shown_lists,
    requests_are_lists,
    response_events,
    strays_note,
    with_ranks_filled,
    with_their_responses,
)
from evenhand.ranking.tables import Tables, log_options, missing_in, open_beside, open_log
from evenhand.ranking.unnamed_events import unnamed_event_columns
from evenhand.ranking.unnamed_ranks import check_against_scores
from evenhand.stats.bounds import Floats


class Log:
    """An open log whose ranks have been checked.

    Attributes
    ----------
    source : Source
        The log, less the rows that `exclude` and `where` leave out.
    whole : Source
        The same, unless this is one period of a log. Then it has the rows of every period.
    user_table : Source or None
        The table of users, if their groups are there and not in the log.
    k : int
        How many places of each list count.
    last_place : int
        The lowest place of any list.
    rows, impressions : int
        All its rows that have a place, and those in the top `k`.
    merges_events : bool
        Whether some impressions have several rows, which count as one.
    mask_edge : float
        Scores at or below it are masks.
    no_candidates : int
        The rows that have no place, because their score is blank or a mask.
    meanings : list of str
        Sentences on how its columns of outcomes were read. Counting the users adds them.
    """

    def __init__(self, shown: Any, tables: Tables, options: Columns) -> None:
        self.tables = tables
        self.options = options
        self.source = open_log(shown, [tables.user, tables.item, tables.order], tables, options, tables.score)
        self.whole = self.source
        self.user_table: Source | None = None
        if tables.users is not None and tables.user_groups:
            self.user_table = open_beside(tables.users, [tables.user, *tables.user_groups], options)
        self.engine = Engine(self.source, tables.user)
        self.files = tuple(self.source.files())
        self.meanings: list[str] = []
        self.mask_edge = self._find_masks() if tables.score else -math.inf

        self.notes = list(self.source.notes)
        self.merges_events = False
        self._event_columns = event_columns(self.source, tables)
        self._has_sought_events = False
        self._fills_ranks = False
        self._responses: list[str] = []
        self.rows = 0

        if tables.score:
            self._refuse_repeated_candidates()
            self.notes += check_against_scores(self.engine, self.source, tables)
            self._set_places(*self._count_in_engine())
            self.no_candidates = self._count_no_candidates()
        else:
            self._set_places(*count_places(self.source, tables, self._seek_unranked_responses))
            self.no_candidates = 0
            refuse_one_sided_columns(self.engine, self.source, tables)
            # Counting the users shows for nothing whether lists have too many rows, so a search can wait for that.
            if self._fills_ranks or not tables.user_groups or may_name_events(self._event_columns, tables):
                self.merge_events()

        if self.source.selection:
            self.notes += self.source.selection.notes
        self.notes += empty_place_notes(tables, self._places, self.k)

    def _set_places(self, places: Floats, rows_at_place: Floats) -> None:
        self._places = places
        self.k = self.tables.k or int(places.max())
        self.last_place = int(places.max())
        self.rows = int(rows_at_place.sum())
        self.impressions = int(rows_at_place[places <= self.k].sum())

    def merge_events(self) -> bool:
        """From now on, read the rows of one impression as one. Returns whether that changed anything."""
        if self._has_sought_events:
            return False
        self._has_sought_events = True
        if not is_named_for_events(self._event_columns):
            self._event_columns += unnamed_event_columns(self.engine, self.source, self.tables, self.rows)
        if not self._event_columns:
            return False
        has_several = has_event_rows(self.engine, self._bare_events, self._event_columns, self.tables)
        if not has_several and not self._fills_ranks:
            return False
        self.merges_events = True
        self.notes.append(merging_note(self._event_columns))
        if self._fills_ranks:
            self.notes.append(f'A response with no "{self.tables.rank}" has that of its item in its list.')
        self._responses = response_events(self.engine, self._bare_events)
        if strays := self._count(lambda: self._rows(self.source, {}, {})) - self._count(self._bare_events):
            self.notes.append(strays_note(strays))
        self._set_places(*self._count_in_engine())
        return True

    def _seek_unranked_responses(self) -> bool:
        """Whether the rows with no rank are responses. If so, they take the rank of their impression from now on."""
        if self._event_columns:
            self._fills_ranks = has_unranked_responses(self.engine, lambda: self._with_event(self.source, {}, {}))
        return self._fills_ranks

    def can_trace_responses(self) -> bool:
        """Whether it has rows for responses, and requests that lead to their impressions on any day."""
        if not self.tables.request:
            return False
        self.merge_events()
        return bool(self._responses) and requests_are_lists(self.engine, self._bare_events, self._responses)

    def during(self, where: Values) -> "Log | None":
        """What was shown in a period, with all the responses to it. None if nothing was shown.

        The log must be one that `can_trace_responses`. `where` takes the place of its own, and names the days.
        """
        tables = self.tables
        period = copy.copy(self)
        period.options = replace(self.options, where=where)
        options = log_options([tables.user, tables.item, tables.order], tables, period.options, tables.score)
        period.source = selected(
            self.source.selection.before_missing if self.source.selection else self.source, options
        )
        period.notes, period.meanings = list(self.notes), []
        places, rows = period._count_in_engine()
        if not (places <= self.k).any():
            return None
        period._set_places(places, rows)
        return period

    def _count(self, rows: Callable[[], Frame]) -> int:
        return int(self.engine.run(lambda: rows().select(n=nw.len())).span("n")[0])

    def _find_masks(self) -> float:
        """The `mask_edge`. A code such as -99, which may be a mask or a score, is refused."""
        score = self.tables.order
        lowest, highest = self.source.span(score)
        if math.isnan(lowest):
            raise InputError(f'"{score}" has no scores.')
        edge = mask_edge(lowest, highest, self._lowest_score_above)
        if lowest > edge and lowest < 0:
            refuse_sentinels(self.source, self.options, score, (lowest, lowest))
        return edge

    def _lowest_score_above(self, edge: float) -> float:
        def lowest() -> Frame:
            scores = self.engine.frame(self.source, {}, {"score": self.tables.order})
            return scores.filter(nw.col("score") > edge).select(nw.col("score").min())

        return self.engine.run(lowest).span("score")[0]

    def _count_no_candidates(self) -> int:
        def rows() -> Frame:
            scores = self.engine.frame(self.source, {}, {"score": self.tables.order})
            return scores.filter(~self._is_candidate().fill_null(False)).select(n=nw.len())

        return int(self.engine.run(rows).span("n")[0])

    def _is_candidate(self) -> nw.Expr:
        """Whether a row's "score" is neither blank nor a mask."""
        return nw.col("score") > self.mask_edge if math.isfinite(self.mask_edge) else ~nw.col("score").is_null()

    def _rows(self, source: Source, raw: Mapping[str, str], numbers: Mapping[str, str]) -> Frame:
        """The rows that have a place, with their "rank" as it is written, or their "score"."""
        tables = self.tables
        raw = {"user": tables.user, "item": tables.item, **raw}
        if tables.score:
            rows = self.engine.frame(source, raw | self._request, {"score": tables.score, **numbers})
            return rows.filter(self._is_candidate())
        rows = self.engine.frame(source, raw, {"rank": tables.rank, **numbers})
        return rows.drop_nulls("rank") if tables.beside else rows

    @property
    def _request(self) -> dict[str, str]:
        return {"request": self.tables.request} if self.tables.request else {}

    def _events(self, raw: Mapping[str, str], numbers: Mapping[str, str]) -> Frame:
        """The rows of the lists that were shown, `_with_event`."""
        if self.source is self.whole:
            rows = self._with_event(self.source, raw, numbers)
            return in_shown_lists(rows, self._responses) if self._responses or self._fills_ranks else rows
        purpose = f"events with {raw} and {numbers}"

        def of_period() -> Frame:
            whole = self.engine.kept(self.whole, purpose, lambda: self._with_event(self.whole, raw, numbers))
            rows = with_their_responses(self._with_event(self.source, raw, numbers), whole, self._responses)
            return in_shown_lists(rows, ())

        return self.engine.kept(self.source, purpose, of_period)

    def _bare_events(self) -> Frame:
        return self._events({}, {})

    def _with_event(self, source: Source, raw: Mapping[str, str], numbers: Mapping[str, str]) -> Frame:
        """`_rows`, with what happened in each as its "event"."""
        events = {f"e{i}": name for i, name in enumerate(self._event_columns)}
        rows = with_event(self._rows(source, {**raw, **self._request, **events}, numbers), list(events))
        return with_ranks_filled(rows) if self._fills_ranks else rows

    def _count_in_engine(self) -> tuple[Floats, Floats]:
        """The places of a `frame`, and the rows that have each."""
        counted = self.engine.run(lambda: self.frame({}).group_by("rank").agg(n=nw.len()))
        _, found = counted.fetch(numbers=["rank", "n"])
        return found["rank"], found["n"]

    def _refuse_repeated_candidates(self) -> None:
        """With no ranks to tie, an item that is there twice is the only sign of lists that run together."""
        tables = self.tables
        keys = ["user", "item", *self._request]

        def repeats() -> Frame:
            counted = self._impressions({}, {}).drop_nulls("user").group_by(*keys).agg(n=nw.len())
            return counted.filter(nw.col("n") > 1).sort("user", "item").head(1)

        found, _ = self.engine.run(repeats).fetch(["user", "item"])
        if found["user"].tolist() and self.merge_events():
            found, _ = self.engine.run(repeats).fetch(["user", "item"])
        for user, item in zip(found["user"].tolist(), found["item"].tolist(), strict=True):
            advice = "" if tables.request else " If users have several lists, name their column with --request."
            raise InputError(
                f'The user "{text_of(user)}" has more than one score for the item "{text_of(item)}" in a list. '
                f"Keep one.{advice}"
            )

    @property
    def is_cut(self) -> bool:
        """Whether any list is longer than `k`."""
        return self.impressions < self.rows

    def frame(
        self, raw: Mapping[str, str], numbers: Mapping[str, str] | None = None, bits: Sequence[nw.Expr] = ()
    ) -> Frame:
        """The log as "user", "item", and "rank" from 1. More columns come under new names.

        Those in `raw` are kept as they are stored, and those in `numbers` are read as numbers. `bits` turn raw feedback
        into numbers.
        """
        rows = self._impressions(raw, numbers or {}, bits)
        if self.tables.score:
            return _ranked_by_score(rows, ["user", *self._request])
        if self.tables.first_rank == 0:
            return rows.with_columns(nw.col("rank") + 1)
        return rows

    def _impressions(self, raw: Mapping[str, str], numbers: Mapping[str, str], bits: Sequence[nw.Expr] = ()) -> Frame:
        """`_rows`, with one row for each impression."""
        rows = self._events(raw, numbers) if self.merges_events else self._rows(self.source, raw, numbers)
        for as_bits in bits:
            rows = rows.with_columns(as_bits)
        return as_impressions(rows) if self.merges_events else rows

    def top(self, frame: Frame) -> Frame:
        """The rows of a `frame` that are in the top `k`."""
        return frame.filter(nw.col("rank") <= self.k) if self.is_cut else frame

    def tally_columns(self, groups: Sequence[str]) -> Columns:
        """The settings that a tally by some attributes records."""
        tags = {name: how for name, how in self.tables.tags.items() if name in groups}
        return Columns(
            groups=tuple(groups), missing=missing_in(self.options, groups), tags=tags, same=self.tables.same_in(groups)
        )

    def refuse_anonymous(self, rows: float) -> None:
        """Refuse the log if a query found rows without a user."""
        if rows:
            raise InputError(
                f'"{self.tables.user}" is missing in {plural(rows, "row")}. Intervals treat the user as the unit, '
                "so give each visitor an id."
            )


def _ranked_by_score(rows: Frame, list_keys: Sequence[str]) -> Frame:
    """Rows with a "rank" in place of their "score". Equal scores go by id as text, which every kind of id has."""
    rows = rows.with_columns(score=0 - nw.col("score"), name=nw.col("item").cast(nw.String))
    place = nw.col("score").cum_count().over(*list_keys, order_by=["score", "name"])
    return rows.with_columns(rank=place).with_columns(nw.col("rank").cast(nw.Float64)).drop("score", "name")
