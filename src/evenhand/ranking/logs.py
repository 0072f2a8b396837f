"""A log of impressions to two tallies, one of creators and one of users, in the log's own engine."""

import math
import os
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import narwhals as nw
import numpy as np

from evenhand.data.account import Account
from evenhand.data.cells import Factor, distinct
from evenhand.data.columns import Columns
from evenhand.data.files import SqlSource
from evenhand.data.groups import as_groups, check_groups, refuse_identifiers
from evenhand.data.ids import id_of
from evenhand.data.lazy import Frame
from evenhand.data.outcomes import as_outcome
from evenhand.data.rows import ranges_of
from evenhand.data.selection import without_values
from evenhand.data.source import Formula, Source
from evenhand.data.values import NOT_GIVEN, YES_NO, fold, name_of, number_of, outcome_key, text_of
from evenhand.errors import InputError, option, plural, quoted
from evenhand.ranking.catalogue import Catalogue
from evenhand.ranking.engine import Engine, bucketed, fits_int64, matched, underlying, with_text_ids
from evenhand.ranking.quality import discount, quality_query
from evenhand.ranking.tables import Tables, missing_in, open_beside, open_log
from evenhand.ranking.tallies import CreatorTally, UserTally
from evenhand.stats.bounds import Floats


def _spellings(level: Any) -> set[str]:
    """The texts that a value may have in the engine: as it is stored, or tidied on the way from memory."""
    tidied = str(text_of(level))
    return {tidied, level} if isinstance(level, str) else {tidied}


def _as_bits(column: str, bits: Mapping[str, int]) -> nw.Expr:
    """A column of words as 1, 0 or null, given the meaning of each spelling in lower case."""
    word = nw.col(column).cast(nw.String).str.strip_chars().str.to_lowercase()
    yes = [spelling for spelling, bit in bits.items() if bit] or ["yes"]
    return nw.when(word.is_in(list(bits))).then(word.is_in(yes).cast(nw.Float64)).alias(column)


class Log:
    """An open log."""

    def __init__(self, shown: Any, tables: Tables, options: Columns) -> None:
        self.tables = tables
        self.options = options
        self.source = open_log(shown, [tables.user, tables.item, tables.rank], tables, options)
        self.people = None
        if tables.users is not None and tables.user_groups:
            self.people = open_beside(tables.users, [tables.user, *tables.user_groups], options)
        self.meanings: list[str] = []
        """Sentences on how the columns of outcomes were read."""
        self.engine = Engine(self.source, tables.user)
        self.files = list(self.source.files())
        self._frames = self._once(self.source)
        places, rows = self._places()
        self.k = tables.k or int(places.max())
        self.rows = int(rows.sum())
        self.impressions = int(rows[places <= self.k].sum())
        self.notes = [*self.source.notes, *(self.source.selection.notes if self.source.selection else ())]

    def _log(self, raw: Mapping[str, str], numbers: Mapping[str, str]) -> Frame:
        """Some columns of the log, with "rank" counting from 1."""
        frame: Frame = self._frames(raw, numbers)
        return frame.with_columns(nw.col("rank") + 1) if self.tables.first_rank == 0 else frame

    def _columns(self, groups: Sequence[str]) -> Columns:
        return Columns(groups=tuple(groups), missing=missing_in(self.options, groups))

    def _once(self, source: Source) -> Any:
        """Frames of a table. One in memory is copied to the engine once for each set of columns."""
        made: dict[str, Frame] = {}

        def frame(raw: Mapping[str, str], numbers: Mapping[str, str]) -> Frame:
            if (key := repr((raw, numbers))) not in made or isinstance(underlying(source), SqlSource):
                made[key] = self.engine.frame(source, raw, numbers)
            return made[key]

        return frame

    def _top(self, frame: Frame) -> Frame:
        return frame if self.impressions == self.rows else frame.filter(nw.col("rank") <= self.k)

    def _places(self) -> tuple[Floats, Floats]:
        """The distinct ranks, checked and counted from 1, and the rows with each."""
        rank, first = self.tables.rank, self.tables.first_rank
        cells = self.source.aggregate({"rank": rank}, {})
        key, rows = cells.keys["rank"], cells.sums["rows"]

        def is_wrong(value: Any) -> bool:
            number = number_of(value)
            return not (number >= first and number.is_integer())

        ranks = np.array([number_of(level) for level in key.levels])[key.codes]
        if wrong := rows[key.flags(is_wrong)].sum():
            place = self.source.locate(rank, is_wrong)
            first_place = f", first{place}" if place else ""
            advice = f"Ranks count from {first} at the top."
            if first == 1 and (ranks == 0).any():
                advice += f" If these count from 0, use {option('first_rank', 0)}."
            raise InputError(
                f'"{rank}" is missing, or not a whole number from {first}, in {plural(wrong, "row")}{first_place}. '
                f"{advice}"
            )
        places = ranks + 1 - first
        if not (places <= (self.tables.k or np.inf)).any():
            raise InputError(f"There are no rows in {self.source.name} with a rank of k or less.")
        return places, rows

    def by_item(self) -> dict[Any, float]:
        """The impressions of each item that was shown, as the log writes it."""
        last_rank = self.k - 1 + self.tables.first_rank
        shown: dict[str, Formula] = {}
        if self.impressions < self.rows:
            shown["shown"] = lambda t: t.when(t.number(self.tables.rank) <= last_rank, 1, 0)
        cells = self.source.aggregate({"item": self.tables.item}, shown)
        key = cells.keys["item"]
        counts = key.totals(cells.sums["shown" if shown else "rows"]).tolist()
        return {item: count for item, count in zip(key.levels, counts, strict=True) if count}

    def creators(self, catalogue: Catalogue, shown: Collection[Any]) -> CreatorTally:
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
            if dtype.is_numeric() and not fits_int64(dtype):
                log = with_text_ids(log, "item")
            kind = nw.Int64 if fits_int64(dtype) else nw.String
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
        return CreatorTally.of(
            self._columns(tables.item_groups),
            keys,
            np.r_[found["bucket"], none],
            sums,
            self.notes + catalogue.notes,
            [*self.files, *catalogue.files],
            catalogue.account,
        )

    def _lookup(self, key: str, name: str, pairs: Mapping[str, Any], dtype: type) -> Frame:
        return self.engine.upload({key: np.array(list(pairs), object), name: np.array(list(pairs.values()), dtype)})

    def _merged(self, keys: Mapping[str, str], notes: list[str]) -> dict[str, Frame]:
        """For the log's columns of groups in words, a table from each spelling to the commonest."""
        found = {}
        for key, name in keys.items():
            cells = self.source.aggregate({key: name}, {})
            placeholders = self.options.has_placeholders(name)
            merged, said = as_groups(name, cells.keys[key], cells.sums["rows"], placeholders=placeholders)
            pairs = zip(cells.keys[key].tolist(), merged.tolist(), strict=True)
            chosen = {text: group for one, group in pairs if group and isinstance(one, str) for text in _spellings(one)}
            if chosen or said:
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

    def users(self) -> UserTally:
        """Each user's mean over their lists, summed by group and bucket."""
        tables, keys = self.tables, {f"g{i}": name for i, name in enumerate(self.tables.user_groups)}
        as_column = isinstance(tables.relevant, str) and fold(tables.relevant) in map(fold, self.source.columns)
        if isinstance(tables.relevant, str) and not as_column and not os.path.splitext(tables.relevant)[1]:  # noqa: PTH122
            self.source.position(tables.relevant)
        truth = None
        if tables.relevant is not None and not as_column:
            wanted = [tables.user, tables.item, *filter(None, [tables.gain])]
            truth = open_beside(tables.relevant, wanted, self.options)
        people = self.people
        frames: list[Any] = [source and self._once(source) for source in (truth, people)]
        ids = {"user": tables.user, "item": tables.item}
        raw = ids | ({"request": tables.request} if tables.request else {}) | (keys if people is None else {})
        flags = {
            name: column
            for name, column in {"gain": tables.relevant if as_column else None, "completed": tables.completed}.items()
            if column
        }
        bits = {name: self._yes_and_no(column, graded=name == "gain") for name, column in flags.items()}
        worded = {name: column for name, column in flags.items() if bits[name]}
        numbers = {"rank": tables.rank} | {name: column for name, column in flags.items() if name not in worded}
        if truth and tables.gain and truth.span(tables.gain)[0] < 0:
            raise InputError(f'"{tables.gain}" has negative values. Gains must be zero or more.')

        places = np.arange(1, min(self.k, 1_000_000) + 1)
        graded = tables.gain or (as_column and "gain" not in worded)
        best = None if graded else self.engine.upload({"places": places, "best": np.cumsum(1 / np.log2(1 + places))})

        notes = list(self.notes)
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
                log = log.with_columns(_as_bits(name, bits[name]))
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

        names = [*UserTally.own_sums, "n", "crowded", "nobody", "repeated", "size", "bucket"]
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
        account = Account()
        for key, name in keys.items():
            if name not in tables.bins:
                refuse_identifiers(name, factors[key], sums["n"])
            named[name], merged = self.user_groups(name, factors[key], sums["n"])
            notes += merged + check_groups(people or self.source, name, named[name], sums["n"])
            unknown = np.unique(factors[key].codes[named[name].flags(lambda level: level is None)])
            written = (name_of(factors[key].levels[code]) for code in unknown.tolist())
            account = account.with_values(name, {"missing": tuple(filter(None, written))})
        if tables.relevant is not None and (idle := sums["n"].sum() - np.nansum(sums["judged"])):
            if idle == sums["n"].sum():
                raise InputError(
                    "No user in the log has a relevant item. Check that both tables write their ids alike."
                )
            notes.append(
                f"{plural(idle, 'user has', 'users have')} nothing relevant, and {'is' if idle == 1 else 'are'} left "
                f"out of hit rate, NDCG and recall."
            )
        files = self.files + [file for source in (truth, people) if source for file in source.files()]
        return UserTally.of(self._columns(tables.user_groups), named, sums["bucket"], sums, notes, files, account)

    def user_groups(self, name: str, key: Factor, sizes: Floats) -> tuple[Factor, list[str]]:
        """The values of an attribute of users as the names of groups, with notes."""
        key = without_values(key, missing_in(self.options, [name]).get(name, ()))
        if name in self.tables.bins:
            numbers = np.array([number_of(level) for level in key.levels])[key.codes]
            if np.isinf(numbers).any():
                text = text_of(key.levels[key.codes[np.isinf(numbers).argmax()]])
                raise (self.people or self.source).not_a_number(name, str(text))
            key = ranges_of(numbers, self.tables.bins[name])
        return as_groups(name, key, sizes, placeholders=self.options.has_placeholders(name))

    def _yes_and_no(self, column: str, *, graded: bool) -> dict[str, int]:
        """Check a column of outcomes. If it is in words, return what each spelling means, in lower case."""
        if graded and self.source.dtype(column) != "other":
            levels: Sequence[Any] = self.source.span(column)
        else:
            levels = self.source.aggregate({"": column}, {}).keys[""].levels
        worded = any(fold(level) in YES_NO and not fold(level).isdigit() for level in levels)
        if graded and not worded:
            if any(number_of(level) < 0 or math.isinf(number_of(level)) for level in levels):
                raise self._not_yes_or_no(column, levels, "yes and no, or gains of zero or more")
            self.meanings.append(f'"{column}" is the gain of an item, and above 0 is relevant.')
            return {}
        if any(outcome_key(level) not in (*YES_NO, *NOT_GIVEN) for level in levels):
            raise self._not_yes_or_no(column, levels, "yes and no")
        outcome = as_outcome(self.source, Columns(), column, Factor(np.arange(len(levels)), levels))
        self.meanings.append(f'In "{column}", yes, true or 1 means {"relevant" if graded else "completed"}.')
        if not worded:
            return {}
        pairs = zip(levels, outcome.tolist(), strict=True)
        return {text.strip().lower(): bit for level, bit in pairs if bit is not None for text in _spellings(level)}

    def _not_yes_or_no(self, column: str, levels: Sequence[Any], expected: str) -> InputError:
        """The refusal. A log has no `positive` option, so the advice for a decision would not work."""
        strange = [level for level in levels if outcome_key(level) not in (*YES_NO, *NOT_GIVEN)]
        strange.sort(key=lambda level: 0 <= number_of(level) < math.inf)
        example = {column: name_of(strange[0])}
        return InputError(
            f'"{column}" must hold {expected}, but has {quoted(map(str, map(name_of, strange)))}. Write it that way, '
            f"or use {option('missing', example)} for a value that means not known, or {option('exclude', example)}."
        )
