"""The users' side of a log: how good each user's lists were, summed by group and bucket.

One query (`ranking.quality`) measures the lists and also counts what would make the measures wrong. This module
gathers the tables for it, refuses those faults, and names the groups.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace

import narwhals as nw
import numpy as np

from evenhand.data.account import Account
from evenhand.data.bins import bin_names
from evenhand.data.cells import Factor
from evenhand.data.columns import Columns
from evenhand.data.groups import as_groups, check_groups, refuse_identifiers
from evenhand.data.interpreting import refuse_synonyms, role_keys
from evenhand.data.lazy import Frame
from evenhand.data.same import renamed
from evenhand.data.selection import without_values
from evenhand.data.source import Source, Terms
from evenhand.data.values import at_precision, fold, name_of, number_of, text_of
from evenhand.errors import InputError, listing, plural, quoted
from evenhand.ranking.crowding import settle_ties
from evenhand.ranking.engine import matched, spellings_of
from evenhand.ranking.feedback import Feedback
from evenhand.ranking.logs import Log
from evenhand.ranking.matching import PAIRS, check_relevant_items, refuse_near_users
from evenhand.ranking.quality import FAULTS, STRANGERS, Lists, ideal_dcg_by_count, quality_query
from evenhand.ranking.relevance import Relevance
from evenhand.ranking.tables import missing_in
from evenhand.ranking.tallies import ALWAYS_A_HIT, CEILING_SUMS, LOGGED_SUMS, MANY_HITS, UserTally
from evenhand.ranking.ties import Ties
from evenhand.stats.bounds import Floats

Sums = Mapping[str, Floats]
_SURELY_SERVED = 18
"""A group with this many users expected in a log is not absent by chance."""


def count_users(log: Log) -> UserTally:
    """Tally each user's mean over their lists, by group and bucket."""
    query = _UsersQuery(log)
    written, sums = query.run()
    if np.nansum(sums["tied"]) and log.merge_events():
        written, sums = query.run()
    notes = list(log.notes)
    if np.nansum(sums["repeated"]):
        # A user who seems to be in two groups may only have one spelt two ways. Finding out takes two more reads.
        notes += query.merge_spellings()
        written, sums = query.run()
    _refuse_faults(query, sums)
    if np.nansum(sums["tied"]):
        notes += query.spread_ties()
        written, sums = query.run()
    notes += _check_other_tables(query, sums)

    groups = {}
    account = Account()
    for name, values in written.items():
        if name not in log.tables.bins:
            refuse_identifiers(name, values, sums["n"])
        groups[name], on_spellings = name_groups(log, name, values, sums["n"])
        refuse_synonyms(log.tables.grouping([name], log.options), name, groups[name])
        notes += on_spellings
        notes += check_groups(log.user_table or log.source, name, groups[name], sums["n"])
        account = account.with_values(name, {"missing": _read_as_missing(values, groups[name])})

    notes += _groups_without_lists(log, groups, sums["n"])

    files = list(log.files)
    for table in (query.relevant_pairs, log.user_table):
        if table is not None:
            files += table.files()
    columns = log.tally_columns(log.tables.user_groups)
    tally = UserTally.of(columns, groups, sums["bucket"], sums, notes, files, account)
    return replace(tally, notes=(*tally.notes, *tally.left_out_notes()))


class _UsersQuery:
    """The tables and columns that `quality_query` needs, checked and under its names."""

    def __init__(self, log: Log) -> None:
        tables = log.tables
        self.log = log
        self.attributes = {f"g{i}": name for i, name in enumerate(tables.user_groups)}
        """The users' attributes, by names that are safe in any engine."""
        self.feedback: dict[str, Feedback] = {}
        """The columns of the log that hold it."""
        self.relevance = None if tables.relevant is None else Relevance.of(log)
        self.relevant_pairs = self.relevance.pairs if self.relevance else None
        self.strangers: dict[str, list[object]] = {}
        """After a run, some of the log's users who are not in each of the other tables."""
        self._commonest_spellings: dict[str, Frame] = {}
        self._k = log.k
        self._ties: Ties | None = None

        if self.relevance is not None:
            log.meanings += self.relevance.meanings()
            if self.relevance.pairs is None and self.relevance.gain is not None:
                self.feedback["gain"] = self.relevance.gain
        if tables.completed:
            self.feedback["completed"] = Feedback.of_completion(log.whole, tables.completed, tables)
            log.meanings.append(self.feedback["completed"].meaning)
        self._is_graded = self.relevance is not None and self.relevance.is_graded
        self._ideal_dcg = None if self._is_graded else log.engine.upload(ideal_dcg_by_count(log.k))

    def run(self) -> tuple[dict[str, Factor], Sums]:
        """For each cell: its attributes as they are written, and its bucket, sums and faults."""
        found = self.log.engine.run(lambda: quality_query(self._lists()))
        numbers = [*UserTally.own_sums, *FAULTS, "n", "size", "bucket"]
        numbers += CEILING_SUMS
        if "gain" in self.feedback:
            numbers += [*(name for name in LOGGED_SUMS if name != "logged"), "lists", "unknown"]
        strangers = {table: name for table, name in STRANGERS.items() if name in found.columns}
        keys, sums = found.fetch([*self.attributes, *strangers.values()], numbers)
        self.strangers = {table: list(keys[name].levels) for table, name in strangers.items()}
        if "gain" in self.feedback:
            sums["logged"] = sums["n"]
        if not np.nansum(sums["out_of_reach"]):
            sums = {name: amounts for name, amounts in sums.items() if name not in CEILING_SUMS}
        return {name: keys[key] for key, name in self.attributes.items()}, sums

    def spread_ties(self) -> list[str]:
        """From now on, spread tied items over the places that they share. Returns a note on that."""
        self._ties, self._k, note = settle_ties(self.log, self._lists)
        if not self._is_graded:
            self._ideal_dcg = self._ties.worth_of_places
        return [note]

    def merge_spellings(self) -> list[str]:
        """From now on, read each group in the log by its commonest spelling. Returns notes on what was merged."""
        log = self.log
        notes = []
        for key, name in self.attributes.items():
            cells = log.source.aggregate({key: name}, {})
            written = cells.keys[key]
            placeholders = log.options.has_placeholders(name)
            named = renamed(written, log.tables.same.get(name))
            merged, on_spellings = as_groups(name, named, cells.sums["rows"], placeholders=placeholders)
            refuse_synonyms(log.tables.grouping([name], log.options), name, merged)
            commonest: dict[str, str] = {}
            for value, group in zip(written.tolist(), merged.tolist(), strict=True):
                if group:
                    commonest |= dict.fromkeys((*spellings_of(value), f"{text_of(value)}.0"), group)
            has_text = any(isinstance(value, str) for value in written.levels)
            if (commonest and has_text) or on_spellings or log.tables.same.get(name):
                self._commonest_spellings[key] = log.engine.lookup(key, "merged", commonest, object)
                notes += on_spellings
        return notes

    def log_frame(self) -> Frame:
        """The log, with its feedback as numbers, and with the users' attributes unless they have a table."""
        log = self.log
        raw = {}
        if log.tables.request:
            raw["request"] = log.tables.request
        if log.user_table is None:
            raw |= self.attributes
        in_words = {name: feedback for name, feedback in self.feedback.items() if feedback.words}
        raw |= {name: feedback.column for name, feedback in in_words.items()}
        numbers = {name: feedback.column for name, feedback in self.feedback.items() if name not in in_words}

        frame = log.frame(raw, numbers, [feedback.as_bits(name) for name, feedback in in_words.items()])
        for key, commonest in self._commonest_spellings.items():
            frame = frame.with_columns(nw.col(key).cast(nw.String)).join(commonest, on=key, how="left")
            frame = frame.drop(key).rename({"merged": key})
        return frame

    def _lists(self) -> Lists:
        log = self.log
        tables = log.tables
        people = None
        if log.user_table is not None:
            people = log.engine.frame(log.user_table, {"user": tables.user, **self.attributes}, {})
        return Lists(
            log=self.log_frame(),
            k=self._k,
            is_cut=log.is_cut,
            groups=tuple(self.attributes),
            relevant=self._pairs_frame(),
            people=people,
            ideal_dcg=self._ideal_dcg,
            blank_is_unknown=self.relevance is not None and self.relevance.blank_is_unknown,
            ties=self._ties,
        )

    def _pairs_frame(self) -> Frame | None:
        if self.relevance is None or self.relevance.pairs is None:
            return None
        engine, pairs, gain = self.log.engine, self.relevance.pairs, self.relevance.gain
        ids = {"user": self.log.tables.user, "item": self.log.tables.item}
        if gain is not None and gain.words:
            return engine.frame(pairs, {**ids, "gain": gain.column}, {}).with_columns(gain.as_bits("gain"))
        return engine.frame(pairs, ids, {"gain": gain.column} if gain else {})


def _refuse_faults(query: _UsersQuery, sums: Sums) -> None:
    log = query.log
    log.refuse_anonymous(np.nansum(sums["anonymous"]))
    if np.nansum(sums["repeated"]):
        such_as = _a_repeated_user(log, lambda: query.log_frame().select("user", *query.attributes).unique())
        raise InputError(
            f"Some users{such_as} have more than one value of {quoted(log.tables.user_groups)}, or lack it in some "
            "rows. Keep one."
        )
    # A user who is twice in the table of users is joined twice, which shows as too many impressions.
    people = log.user_table
    if people is not None and sums["size"].sum() > log.impressions:
        such_as = _a_repeated_user(log, lambda: log.engine.frame(people, {"user": log.tables.user}, {}))
        raise InputError(f"Some users{such_as} have more than one row in the table of users. Keep one.")


def _a_repeated_user(log: Log, table: Callable[[], Frame]) -> str:
    """Words for a message, which name a user with several rows in a table."""

    def query() -> Frame:
        [rows] = matched([table()], "user")
        counted = rows.drop_nulls("user").group_by("user").agg(n=nw.len())
        return counted.filter(nw.col("n") > 1).sort("user").head(1)

    found, _ = log.engine.run(query).fetch(["user"])
    users = found["user"].tolist()
    return f', such as "{text_of(users[0])}",' if users else ""


def _check_other_tables(query: _UsersQuery, sums: Sums) -> list[str]:
    """Refuse ids that fail to match, and relevance that cannot tell good lists from bad. Returns notes."""
    log, relevance = query.log, query.relevance
    if log.user_table is not None:
        refuse_near_users(log, log.user_table, "the table of users", query.strangers["people"])
    if relevance is None:
        return []
    judged, with_hits = np.nansum(sums["judged"]), np.nansum(sums["hit_rate"])
    if relevance.pairs is None:
        if not judged:
            raise InputError(f'No row of the log is relevant by "{log.tables.relevant}". Check what its values mean.')
        relevance.check_unknown_lists(np.nansum(sums["unknown"]), np.nansum(sums["lists"]))
        return [ALWAYS_A_HIT] if np.nansum(sums["logged_hit_rate"]) == np.nansum(sums["answered"]) >= MANY_HITS else []
    refuse_near_users(log, relevance.pairs, PAIRS, query.strangers["relevant"])
    if not judged:
        raise InputError("No user in the log has a relevant item. Check that both tables write their ids alike.")
    notes = check_relevant_items(log, relevance.pairs, has_hits=bool(with_hits))
    if with_hits == judged:
        relevance.refuse_unused_answers(by_name=False)
        relevance.refuse_own_feedback(judged, sums["n"].sum())
        notes += [ALWAYS_A_HIT] if judged >= MANY_HITS else []
    return notes


def _groups_without_lists(log: Log, served: Mapping[str, Factor], users: Floats) -> list[str]:
    """Notes on groups that are large in the table of users, and have nobody in the log."""
    if log.user_table is None:
        return []
    cells = log.user_table.aggregate({name: name for name in served}, {})
    rows = cells.sums["rows"]
    notes = []
    for name, key in served.items():
        listed, _ = name_groups(log, name, cells.keys[name], rows)
        seen = {fold(group) for group, size in zip(key.levels, key.totals(users), strict=True) if size} | {""}
        absent = [
            f"{group} ({plural(size, 'user')})"
            for group, size in zip(listed.levels, listed.totals(rows), strict=True)
            if fold(group) not in seen and size / rows.sum() * users.sum() >= _SURELY_SERVED
        ]
        if absent:
            notes.append(
                f"By {name}, the table of users has {listing(absent)}, of whom nobody has a list in the log. No figure "
                "covers them."
            )
    return notes


def name_groups(log: Log, name: str, written: Factor, sizes: Floats) -> tuple[Factor, list[str]]:
    """The values of an attribute of users as the names of groups, with notes on any spellings that were merged."""
    values = without_values(written, missing_in(log.options, [name]).get(name, ()))
    if name in log.tables.bins:
        values = _ranges(log.user_table or log.source, name, values, log.tables.bins[name])
    values = renamed(values, log.tables.same.get(name))
    return as_groups(name, values, sizes, placeholders=log.options.has_placeholders(name))


def _ranges(source: Source, name: str, values: Factor, edges: tuple[float, ...]) -> Factor:
    """Numbers as named ranges, by the formula that bins every other table."""
    dtype = source.dtype(name)
    numbers = np.array([at_precision(number_of(level), dtype) for level in values.levels])[values.codes]
    if np.isinf(numbers).any():
        infinite = values.levels[values.codes[np.isinf(numbers).argmax()]]
        raise source.not_a_number(name, str(text_of(infinite)))
    range_of = role_keys(source, Columns(groups=(name,), bins={name: edges}))[name]
    assert callable(range_of)
    positions = range_of(Terms(lambda _: numbers, np.floor, np.where))
    names = bin_names(edges)
    return Factor(np.nan_to_num(positions, nan=len(names)).astype(np.intp), [*names, None])


def _read_as_missing(written: Factor, groups: Factor) -> tuple[str, ...]:
    """The values, other than blanks, that became the missing group."""
    codes = np.unique(written.codes[groups.flags(lambda group: group is None)])
    texts = [name_of(written.levels[code]) for code in codes.tolist()]
    return tuple(text for text in texts if text)
