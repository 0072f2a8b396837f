"""A log of impressions to two tallies, one of creators and one of users, in the log's own engine."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import narwhals as nw
import numpy as np

from evenhand.data.cells import Cells, Factor, distinct
from evenhand.data.columns import Columns
from evenhand.data.lazy import Frame
from evenhand.data.meaning import as_groups, as_outcome, check_groups
from evenhand.data.reading import Reading, open_source
from evenhand.data.rows import load_rows, ranges_of
from evenhand.data.source import Source
from evenhand.data.tally import BUCKET, DECISION, LABEL, Tally, sum_names
from evenhand.data.values import NOT_GIVEN, YES_NO, fold, number_of, text_of
from evenhand.errors import InputError, plural, quoted
from evenhand.ranking.engine import Engine, bucketed, matched
from evenhand.stats.bounds import Floats

MAX_GROUPS = 2000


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
        ids = named[tables.item].recode([text_of(level) for level in named[tables.item].levels])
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


def _discount(rank: nw.Expr) -> nw.Expr:
    return math.log(2) / (rank + 1).log()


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

    def _once(self, source: Source) -> Any:
        """Frames of a table. One in memory is copied to the engine once for each set of columns."""
        made: dict[str, Frame] = {}

        def frame(raw: Mapping[str, str], numbers: Mapping[str, str]) -> Frame:
            if (key := repr((raw, numbers))) not in made or hasattr(source, "sql"):
                made[key] = self.engine.frame(source, raw, numbers)
            return made[key]

        return frame

    def _top(self, frame: Frame) -> Frame:
        return frame if self.tables.k is None else frame.filter(nw.col("rank") <= self.tables.k)

    def by_item(self) -> tuple[int, list[str | None], Floats]:
        """The rows of the log, and each item's impressions. Ranks are checked here."""
        rank, k = self.tables.rank, self.tables.k or 1e18
        sums = {
            "shown": lambda t: t.when(t.number(rank) <= k, 1, 0),
            "bad": lambda t: t.when((t.number(rank) >= 1) & (t.floor(t.number(rank)) == t.number(rank)), 0, 1),
        }
        cells = self.source.aggregate({"item": self.tables.item}, sums)
        if not cells.sums["shown"].sum() and not cells.sums["bad"].any():
            raise InputError(f"There are no rows in {self.source.name} with a rank of k or less.")
        if bad := cells.sums["bad"].sum():
            place = self.source.locate(rank, lambda cell: not (number_of(cell) >= 1 and number_of(cell) % 1 == 0))
            raise InputError(
                f'"{rank}" is missing, fractional or under 1 in {plural(bad, "row")}{place and ", first" + place}. '
                f"Ranks count from 1 at the top."
            )
        key = cells.keys["item"].recode([text_of(level) for level in cells.keys["item"].levels])
        return int(cells.sums["rows"].sum()), list(key.levels), key.totals(cells.sums["shown"])

    def creators(self, catalogue: Catalogue, shown: Sequence[str | None]) -> Tally:
        """Impressions by the items' groups and the users' buckets. Every row of the log is one impression."""
        tables = self.tables
        if unknown := sorted(set(shown) - set(catalogue.ids), key=str):
            raise InputError(
                f"The log shows items that are not in the catalogue: {quoted(unknown, 5)}. Add them to it, with an "
                f"empty group if that is unknown."
            )
        group, examples = distinct(list(catalogue.keys.values()), len(catalogue.ids))
        whole = self.source.dtype(tables.item) == "number" and all(
            str(one).isdecimal() and len(str(one)) < 19 for one in catalogue.ids
        )
        ids = np.array([int(str(one)) for one in catalogue.ids]) if whole else np.array(catalogue.ids, dtype=object)
        items = self.engine.upload({"item": ids, "g": group.astype(np.int64)})

        def query() -> Frame:
            log, known = matched(
                [self._log({"user": tables.user, "item": tables.item}, {"rank": tables.rank}), items], "item"
            )
            joined = (
                bucketed(self._top(log))
                .join(known, on="item")
                .with_columns(nobody=nw.col("user").is_null().cast(nw.Int64))
            )
            return (
                joined.with_columns(discounted=_discount(nw.col("rank")))
                .group_by("g", "bucket")
                .agg(nw.col("nobody", "discounted").sum(), n=nw.len())
            )

        found = {
            name: np.nan_to_num(v)
            for name, v in self.engine.run(query).fetch([], ["g", "bucket", "discounted", "n", "nobody"])[1].items()
        }
        self._check_users(found["nobody"].sum())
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

        def query() -> Frame:
            log = self._log(raw | worded, numbers)
            for name in worded:
                word = nw.col(name).cast(nw.String).str.strip_chars().str.to_lowercase()
                log = log.with_columns(
                    nw.when(~word.is_in(NOT_GIVEN)).then(word.is_in(["1", "true", "yes"]).cast(nw.Float64)).alias(name)
                )
            wanted = frames[0] and frames[0](ids, {"gain": tables.gain} if tables.gain else {})
            return _quality(tables, log, wanted, frames[1] and frames[1]({"user": tables.user} | keys, {}), list(keys))

        names = [*sum_names(Columns(task="users"), False)[4:], "n", "crowded", "nobody", "repeated", "bucket"]
        result = self.engine.run(query)
        factors, sums = result.fetch(list(keys), names)
        self._check_users(np.nansum(sums["nobody"]))
        if crowded := np.nansum(sums["crowded"]):
            raise InputError(
                f"{plural(crowded, 'user has', 'users have')} tied ranks in a list. If users have several lists, name "
                f"the column that tells them apart with --request."
            )
        if np.nansum(sums["repeated"]):
            raise InputError(
                f"Some users have more than one row in the table of users, or more than one value of "
                f"{quoted(keys.values())}. Keep one."
            )
        notes, named = [], {}
        for key, name in keys.items():
            factor = factors[key]
            if name in tables.bins:
                factor = ranges_of(
                    np.array([number_of(level) for level in factor.levels])[factor.codes], tables.bins[name]
                )
            named[name], merged = as_groups(name, factor, sums["n"])
            notes += merged + check_groups(people or self.source, name, named[name].levels)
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


def _quality(tables: Tables, log: Frame, wanted: Frame | None, people: Frame | None, groups: list[str]) -> Frame:
    """The query behind `Log.users`."""
    present = log.collect_schema().names()
    log, *others = matched([frame for frame in (log, wanted, people) if frame is not None], "user")
    wanted, people = (None if frame is None else others.pop(0) for frame in (wanted, people))
    lists, own = ["user", *["request"] * ("request" in present)], groups if people is None else []
    if "request" in present:
        log = log.with_columns(nw.col("request").cast(nw.String).fill_null(""))
    k, rank = tables.k or 1e18, nw.col("rank")
    completed = nw.col("completed") if "completed" in present else nw.lit(None, nw.Float64)
    top = log.filter(rank <= k).with_columns(done=completed, began=(~completed.is_null()).cast(nw.Int64))
    each = top.group_by(*lists, *own).agg(nw.col("rank", "done", "began").sum(), size=nw.len())
    # Distinct ranks from 1 cannot add up to less than this.
    each = each.with_columns(crowded=(rank < nw.col("size") * (nw.col("size") + 1) / 2).cast(nw.Int64))
    if wanted is not None or "gain" in present:
        owner = lists if wanted is None else ["user"]
        if wanted is not None:
            log, wanted = matched([log, wanted if tables.gain else wanted.with_columns(gain=nw.lit(1.0))], "item")
        good = (
            (log if wanted is None else wanted)
            .filter(nw.col("gain") > 0)
            .group_by(*owner, "item")
            .agg(nw.col("gain").max())
        )
        placed = good.with_columns(place=nw.col("gain").rank("ordinal", descending=True).over(*owner))
        ideal = (
            placed.with_columns(best=nw.when(nw.col("place") <= k).then(nw.col("gain") * _discount(nw.col("place"))))
            .group_by(*owner)
            .agg(nw.col("best").sum(), wanted=nw.len())
        )
        hits = log.filter(rank <= k)
        hits = hits.filter(nw.col("gain") > 0) if wanted is None else hits.join(good, on=["user", "item"])
        # An item that is in a list twice counts once, where it is highest.
        hits = (
            hits.group_by(*lists, "item")
            .agg(rank.min(), nw.col("gain").max())
            .with_columns(dcg=nw.col("gain") * _discount(rank))
        )
        each = each.join(ideal, on=owner, how="left").join(
            hits.group_by(*lists).agg(nw.col("dcg").sum(), hits=nw.len()), on=lists, how="left"
        )
        found = nw.col("hits").fill_null(0)
        each = each.with_columns(
            hit_rate=nw.when(nw.col("wanted") > 0).then((found > 0).cast(nw.Float64)),
            ndcg=(nw.col("dcg").fill_null(0) / nw.col("best")).clip(0, 1),
            recall=found / nw.col("wanted"),
        ).with_columns(ndcg=nw.when(nw.col("wanted") > 0).then(nw.col("ndcg")))
    else:
        each = each.with_columns(**dict.fromkeys(["hit_rate", "ndcg", "recall"], nw.lit(None, nw.Float64)))
    if "request" in present:
        each = each.group_by("user", *own).agg(
            nw.col("hit_rate", "ndcg", "recall").mean(), nw.col("done", "began").sum(), nw.col("crowded").max()
        )
    each = (
        each.with_columns(repeated=nw.len().over("user") - 1)
        if people is None
        else each.join(people.with_columns(repeated=nw.len().over("user") - 1), on="user", how="left")
    )
    each = bucketed(each).with_columns(
        judged=(~nw.col("ndcg").is_null()).cast(nw.Int64),
        started=(nw.col("began") > 0).cast(nw.Int64),
        nobody=nw.col("user").is_null().cast(nw.Int64),
        completion_rate=nw.when(nw.col("began") > 0).then(nw.col("done") / nw.col("began")),
    )
    totals = nw.col(
        "hit_rate", "ndcg", "recall", "completion_rate", "judged", "started", "crowded", "nobody", "repeated"
    ).sum()
    return each.group_by(*groups, "bucket").agg(totals, n=nw.len())
