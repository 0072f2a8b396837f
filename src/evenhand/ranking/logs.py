"""A log of impressions to two tallies, one of creators and one of users, in the log's own engine."""

import math
import os
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import narwhals as nw
import numpy as np

from evenhand.data.cells import Cells, Factor, distinct
from evenhand.data.columns import Columns
from evenhand.data.ids import id_of
from evenhand.data.lazy import Frame
from evenhand.data.meaning import as_groups, as_outcome, check_groups
from evenhand.data.reading import Reading, open_source
from evenhand.data.rows import load_rows, ranges_of
from evenhand.data.source import Source
from evenhand.data.tally import BUCKET, DECISION, LABEL, Tally, sum_names
from evenhand.data.values import NOT_GIVEN, YES_NO, fold, number_of, text_of
from evenhand.errors import InputError, plural, quoted
from evenhand.ranking.engine import Engine, bucketed, matched
from evenhand.ranking.quality import discount, quality_query
from evenhand.stats.bounds import Floats

MAX_GROUPS = 2000
_YES = ("1", "1.0", "true", "yes", "y")


@dataclass(frozen=True)
class Tables:
    """Which table and column plays which part. See `evenhand.ranking.audit`."""

    user: str = "user"
    item: str = "item"
    rank: str = "rank"
    k: int | None = None
    request: str | None = None
    items: Any = None
    item_groups: tuple[str, ...] = ()
    creator: str | None = None
    creators: Any = None
    merit: str | None = None
    users: Any = None
    user_groups: tuple[str, ...] = ()
    relevant: Any = None
    gain: str | None = None
    completed: str | None = None
    bins: Mapping[str, Sequence[float]] = field(default_factory=dict)


@dataclass(frozen=True)
class Catalogue:
    """One entry for each item, shown or not."""

    ids: list[str | None]
    keys: Mapping[str, Factor]
    merit: Floats
    creator: Factor | None
    notes: list[str]
    files: list[Any]

    @classmethod
    def of(cls, tables: Tables, reading: Reading) -> "Catalogue":
        """Read the items, with their creators' groups."""
        if tables.items is None:
            raise InputError("Exposure is judged against the whole catalogue, so give it: --items (in Python, items=).")
        if tables.creators is not None:
            reading = {**reading, "join": tables.creators, "on": tables.creator}
        source = open_source(
            tables.items, [tables.item, *tables.item_groups, *filter(None, [tables.creator, tables.merit])], **reading
        )
        columns = Columns.of(
            groups=tables.item_groups,
            score=tables.merit,
            bins={k: v for k, v in tables.bins.items() if k in tables.item_groups},
        )
        rows, named = load_rows(source, columns), source.fetch(list(filter(None, [tables.item, tables.creator])))[0]
        ids = named[tables.item].recode([id_of(level) for level in named[tables.item].levels])
        if None in ids.tolist() or ids.totals().max() > 1:
            raise InputError(
                f'The catalogue needs one row for each item, but "{ids.levels[int(ids.totals().argmax())]}" repeats, '
                f"or an id is missing."
            )
        merit = rows.cells.sums.get("score", np.zeros(len(rows)))
        if (merit < 0).any():
            raise InputError(f'"{tables.merit}" has negative values. Merit must be zero or more.')
        creator = None if tables.creator is None else as_groups(tables.creator, named[tables.creator])[0]
        return cls(ids.tolist(), rows.cells.keys, merit, creator, rows.notes, source.describe()["files"])


def _tally(
    task: str,
    groups: Sequence[str],
    keys: Mapping[str, Factor],
    buckets: Floats,
    sums: Mapping[str, Floats],
    notes: Sequence[str],
    files: Sequence[Any],
) -> Tally:
    columns, zeros = Columns(groups=tuple(groups), task=task), np.zeros(len(buckets), dtype=np.intp)
    fixed = {
        DECISION: Factor(zeros, [0]),
        LABEL: Factor(zeros, [None]),
        BUCKET: Factor(buckets.astype(np.intp), range(int(buckets.max()) + 1)),
    }
    filled = {"rows": sums["n"], "w": sums["n"], "w2": sums["n"], **sums}
    cells = Cells({**keys, **fixed}, {name: np.nan_to_num(filled[name]) for name in sum_names(columns, False)})
    if len(cells.rollup(groups)) > MAX_GROUPS:
        raise InputError(
            f"{quoted(groups)} form over {MAX_GROUPS:,} groups, which is the limit for rankings. Use coarser ones, "
            f"or --bins."
        )
    return Tally.pool([Tally(columns, cells, None, tuple(notes), tuple(files))])


def _spellings(level: Any) -> set[str]:
    """The texts that a value may have in the engine: as it is stored, or tidied on the way from memory."""
    return {str(text_of(level)), *[level] * isinstance(level, str)}


class Log:
    """An open log."""

    def __init__(self, shown: Any, tables: Tables, reading: Reading) -> None:
        if reading.get("join") is not None:
            raise InputError("A log takes its other tables as items, creators, users and relevant, not as a join.")
        if tables.k is not None and tables.k < 1:
            raise InputError(f"k is {tables.k}. Give the number of places that count, from 1.")
        self.tables, self.reading = tables, Reading(encoding=reading.get("encoding"), decimal=reading.get("decimal"))
        self.source = open_source(shown, [tables.user, tables.item, tables.rank], **reading)
        self.engine = Engine(self.source, tables.user)
        self.files = list(self.source.describe()["files"])
        self._log = self._once(self.source)
        ranks, rows = self._ranks()
        self.k = tables.k or int(ranks.max())
        self.rows, self.impressions = int(rows.sum()), int(rows[ranks <= self.k].sum())

    def _once(self, source: Source) -> Any:
        """Frames of a table. One in memory is copied to the engine once for each set of columns."""
        made: dict[str, Frame] = {}

        def frame(raw: Mapping[str, str], numbers: Mapping[str, str]) -> Frame:
            if (key := repr((raw, numbers))) not in made or hasattr(source, "sql"):
                made[key] = self.engine.frame(source, raw, numbers)
            return made[key]

        return frame

    def _top(self, frame: Frame) -> Frame:
        return frame if self.impressions == self.rows else frame.filter(nw.col("rank") <= self.k)

    def _ranks(self) -> tuple[Floats, Floats]:
        """The distinct ranks, checked, and the rows with each."""
        rank = self.tables.rank
        cells = self.source.aggregate({"rank": self.tables.rank}, {})
        values = np.array([number_of(level) for level in cells.keys["rank"].levels])[cells.keys["rank"].codes]
        with np.errstate(invalid="ignore"):
            bad = cells.sums["rows"][~((values >= 1) & (values % 1 == 0))].sum()
        if bad:
            place = self.source.locate(rank, lambda cell: not (number_of(cell) >= 1 and number_of(cell) % 1 == 0))
            raise InputError(
                f'"{rank}" is missing, or not a whole number from 1, in '
                f"{plural(bad, 'row')}{place and ', first' + place}. Ranks count from 1 at the top."
            )
        if not (values <= (self.tables.k or np.inf)).any():
            raise InputError(f"There are no rows in {self.source.name} with a rank of k or less.")
        return values, cells.sums["rows"]

    def by_item(self) -> dict[Any, float]:
        """The impressions of each item that was shown, as the log writes it."""
        shown = (
            {}
            if self.impressions == self.rows
            else {"shown": lambda t: t.when(t.number(self.tables.rank) <= self.k, 1, 0)}
        )
        cells = self.source.aggregate({"item": self.tables.item}, shown)
        key = cells.keys["item"]
        counts = key.totals(cells.sums["shown" if shown else "rows"]).tolist()
        return {item: count for item, count in zip(key.levels, counts, strict=True) if count}

    def creators(self, catalogue: Catalogue, shown: Collection[Any]) -> Tally:
        """Impressions by the items' groups and the users' buckets. Every row of the log is one impression."""
        tables = self.tables
        if unknown := sorted(set(map(id_of, shown)) - set(catalogue.ids), key=str):
            raise InputError(
                f"The log shows items that are not in the catalogue: {quoted(unknown, 5)}. Add them to it, with an "
                f"empty group if that is unknown."
            )
        group, examples = distinct(list(catalogue.keys.values()), len(catalogue.ids))
        group_of = dict(zip(catalogue.ids, group.tolist(), strict=True))
        # The join is on the log's own spellings, so that no row of it needs tidying.
        spelt = {text: group_of[id_of(one)] for one in shown for text in _spellings(one)}
        items = self._lookup("item", "g", spelt, np.int64)

        def query() -> Frame:
            log = self._log({"user": tables.user, "item": tables.item}, {"rank": tables.rank})
            dtype = log.collect_schema()["item"]
            kind = nw.Float64 if dtype.is_float() else nw.Int64 if dtype.is_numeric() else nw.String
            log, known = (frame.with_columns(nw.col("item").cast(kind)) for frame in (log, items))
            joined = (
                bucketed(self._top(log))
                .join(known, on="item")
                .with_columns(nobody=nw.col("user").is_null().cast(nw.Int64))
            )
            by_rank = (
                joined.with_columns(nw.col("rank").cast(nw.Int32))
                .group_by("g", "bucket", "rank")
                .agg(nw.col("nobody").sum(), n=nw.len())
            )
            return (
                by_rank.with_columns(discounted=nw.col("n") * discount(nw.col("rank")))
                .group_by("g", "bucket")
                .agg(nw.col("nobody", "discounted", "n").sum())
            )

        found = {
            name: np.nan_to_num(v)
            for name, v in self.engine.run(query).fetch([], ["g", "bucket", "discounted", "n", "nobody"])[1].items()
        }
        self._check_users(found["nobody"].sum())
        if found["n"].sum() != self.impressions:
            raise InputError(f'The ids in "{tables.item}" cannot be matched. Store them as text or whole numbers.')
        bucket, size = found["bucket"].astype(np.intp), len(examples)
        codes, none = np.r_[found["g"].astype(np.intp), np.arange(size)], np.zeros(size)
        sums = {name: np.r_[found[name], none] for name in ("n", "discounted")}
        sums |= {
            name: np.r_[0 * bucket, np.bincount(group, amounts, size)]
            for name, amounts in {"items": None, "merit": catalogue.merit}.items()
        }
        keys = {name: Factor(key.codes[examples][codes], key.levels) for name, key in catalogue.keys.items()}
        return _tally(
            "creators",
            tables.item_groups,
            keys,
            np.r_[found["bucket"], none],
            sums,
            catalogue.notes,
            self.files + catalogue.files,
        )

    def _lookup(self, key: str, name: str, pairs: Mapping[str, Any], dtype: type) -> Frame:
        return self.engine.upload({key: np.array(list(pairs), object), name: np.array(list(pairs.values()), dtype)})

    def _merged(self, keys: Mapping[str, str], notes: list[str]) -> dict[str, Frame]:
        """For the log's columns of groups in words, a table from each spelling to the commonest."""
        found = {}
        for key, name in keys.items():
            cells = self.source.aggregate({key: name}, {})
            merged, said = as_groups(name, cells.keys[key], cells.sums["rows"])
            pairs = zip(cells.keys[key].tolist(), merged.tolist(), strict=True)
            chosen = {text: group for one, group in pairs if group and isinstance(one, str) for text in _spellings(one)}
            if chosen:
                found[key] = self._lookup(key, "merged", chosen, object)
                notes += said
        return found

    def _a_repeat(self, table: Callable[[], Frame]) -> str:
        """A user with several rows in a table, for a message."""

        def query() -> Frame:
            rows = matched([table()], "user")[0].drop_nulls("user").group_by("user").agg(n=nw.len())
            return rows.filter(nw.col("n") > 1).sort("user").head(1)

        return "".join(
            f', such as "{text_of(one)}",' for one in self.engine.run(query).fetch(["user"])[0]["user"].tolist()
        )

    def _check_users(self, missing: float) -> None:
        if missing:
            raise InputError(
                f'"{self.tables.user}" is missing in {plural(missing, "row")}. Intervals treat the user as the unit, '
                f"so give each visitor an id."
            )

    def users(self) -> Tally:
        """Each user's mean over their lists, summed by group and bucket."""
        tables, keys = self.tables, {f"g{i}": name for i, name in enumerate(self.tables.user_groups)}
        as_column = isinstance(tables.relevant, str) and fold(tables.relevant) in map(fold, self.source.columns)
        if isinstance(tables.relevant, str) and not as_column and not os.path.splitext(tables.relevant)[1]:  # noqa: PTH122
            self.source.position(tables.relevant)
        truth = (
            None
            if as_column or tables.relevant is None
            else open_source(tables.relevant, [tables.user, tables.item], **self.reading)
        )
        people = (
            None if tables.users is None else open_source(tables.users, [tables.user, *keys.values()], **self.reading)
        )
        frames: list[Any] = [source and self._once(source) for source in (truth, people)]
        ids = {"user": tables.user, "item": tables.item}
        raw = ids | ({"request": tables.request} if tables.request else {}) | (keys if people is None else {})
        flags = {
            name: column
            for name, column in {"gain": tables.relevant if as_column else None, "completed": tables.completed}.items()
            if column
        }
        worded = {name: column for name, column in flags.items() if self._in_words(column, graded=name == "gain")}
        numbers = {"rank": tables.rank} | {name: column for name, column in flags.items() if name not in worded}
        if truth and tables.gain and truth.span(tables.gain)[0] < 0:
            raise InputError(f'"{tables.gain}" has negative values. Gains must be zero or more.')

        places = np.arange(1, min(self.k, 1_000_000) + 1)
        graded = tables.gain or (as_column and "gain" not in worded)
        best = None if graded else self.engine.upload({"places": places, "best": np.cumsum(1 / np.log2(1 + places))})

        notes: list[str] = []
        spellings: dict[str, Frame] = {}

        def tidied() -> Frame:
            log: Frame = self._log(raw | worded, numbers)
            for key, lookup in spellings.items():
                log = log.with_columns(nw.col(key).cast(nw.String)).join(lookup, on=key, how="left")
                log = log.drop(key).rename({"merged": key})
            return log

        def query() -> Frame:
            log = tidied()
            for name in worded:
                word = nw.col(name).cast(nw.String).str.strip_chars().str.to_lowercase()
                log = log.with_columns(
                    nw.when(~word.is_in(NOT_GIVEN)).then(word.is_in(_YES).cast(nw.Float64)).alias(name)
                )
            wanted = frames[0] and frames[0](ids, {"gain": tables.gain} if tables.gain else {})
            return quality_query(
                self.k,
                self._top,
                best,
                log,
                wanted,
                frames[1] and frames[1]({"user": tables.user} | keys, {}),
                list(keys),
            )

        names = [*sum_names(Columns(task="users"), False)[4:], "n", "crowded", "nobody", "repeated", "size", "bucket"]
        factors, sums = self.engine.run(query).fetch(list(keys), names)
        if np.nansum(sums["repeated"]):  # Only then is it worth reading the log again.
            spellings |= self._merged(keys, notes)
            factors, sums = self.engine.run(query).fetch(list(keys), names)
        self._check_users(np.nansum(sums["nobody"]))
        if crowded := np.nansum(sums["crowded"]):
            raise InputError(
                f"{plural(crowded, 'user has', 'users have')} tied ranks in a list. If users have several lists, name "
                f"the column that tells them apart with --request."
            )
        if np.nansum(sums["repeated"]):
            such_as = self._a_repeat(lambda: tidied().select("user", *keys).unique())
            raise InputError(
                f"Some users{such_as} have more than one value of {quoted(keys.values())}, or lack it in some rows. "
                f"Keep one."
            )
        if sums["size"].sum() > self.impressions:
            such_as = self._a_repeat(lambda: frames[1]({"user": tables.user}, {}))
            raise InputError(f"Some users{such_as} have more than one row in the table of users. Keep one.")
        named = {}
        for key, name in keys.items():
            factor = factors[key]
            if name in tables.bins:
                factor = ranges_of(
                    np.array([number_of(level) for level in factor.levels])[factor.codes], tables.bins[name]
                )
            named[name], merged = as_groups(name, factor, sums["n"])
            notes += merged + check_groups(people or self.source, name, named[name], sums["n"])
        if tables.relevant is not None and (idle := sums["n"].sum() - np.nansum(sums["judged"])):
            if idle == sums["n"].sum():
                raise InputError(
                    "No user in the log has a relevant item. Check that both tables write their ids alike."
                )
            notes.append(
                f"{plural(idle, 'user has', 'users have')} nothing relevant, and {'is' if idle == 1 else 'are'} left "
                f"out of hit rate, NDCG and recall."
            )
        files = self.files + [file for source in (truth, people) if source for file in source.describe()["files"]]
        return _tally("users", tables.user_groups, named, sums["bucket"], sums, notes, files)

    def _in_words(self, column: str, *, graded: bool) -> bool:
        """Check a column of outcomes, and say whether it is yes and no rather than numbers."""
        if graded and self.source.dtype(column) != "other":
            levels: Sequence[Any] = self.source.span(column)
        else:
            levels = self.source.aggregate({"": column}, {}).keys[""].levels
        worded = any(fold(level) in YES_NO and not fold(level).isdigit() for level in levels)
        if worded or not graded:
            as_outcome(self.source, Columns(), column, Factor(np.arange(len(levels)), levels))
        elif any(number_of(level) < 0 or math.isinf(number_of(level)) for level in levels):
            raise InputError(f'"{column}" must hold yes and no, or gains of zero or more.')
        return worded
