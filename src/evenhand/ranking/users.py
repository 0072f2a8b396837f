"""The users' side of a log: how good each user's lists were, summed by group and bucket.

One query (`ranking.quality`) measures the lists and also counts what would make the measures wrong. This module
gathers the tables for it, refuses those faults, and names the groups.
"""

import os
from collections.abc import Callable, Mapping

import narwhals as nw
import numpy as np

from evenhand.data.account import Account
from evenhand.data.cells import Factor
from evenhand.data.columns import Columns, bin_names
from evenhand.data.groups import as_groups, check_groups, refuse_identifiers
from evenhand.data.interpreting import role_keys
from evenhand.data.lazy import Frame
from evenhand.data.selection import without_values
from evenhand.data.source import Source, Terms
from evenhand.data.values import at_precision, fold, name_of, number_of, text_of
from evenhand.errors import InputError, plural, quoted
from evenhand.passwords import is_address
from evenhand.ranking.engine import matched, spellings_of
from evenhand.ranking.feedback import Feedback
from evenhand.ranking.logs import Log
from evenhand.ranking.quality import FAULTS, Lists, ideal_dcg_by_count, quality_query
from evenhand.ranking.tables import missing_in, open_beside
from evenhand.ranking.tallies import UserTally
from evenhand.stats.bounds import Floats

Sums = Mapping[str, Floats]


def count_users(log: Log) -> UserTally:
    """Tally each user's mean over their lists, by group and bucket."""
    query = _UsersQuery(log)
    notes = list(log.notes)
    written, sums = query.run()
    if np.nansum(sums["repeated"]):
        # A user who seems to be in two groups may only have one spelt two ways. Finding out takes two more reads.
        notes += query.merge_spellings()
        written, sums = query.run()
    _refuse_faults(query, sums)

    groups = {}
    account = Account()
    for name, values in written.items():
        if name not in log.tables.bins:
            refuse_identifiers(name, values, sums["n"])
        groups[name], on_spellings = name_groups(log, name, values, sums["n"])
        notes += on_spellings
        notes += check_groups(log.user_table or log.source, name, groups[name], sums["n"])
        account = account.with_values(name, {"missing": _read_as_missing(values, groups[name])})
    if log.tables.relevant is not None:
        notes += _check_relevance(sums)

    files = list(log.files)
    for table in (query.relevant_pairs, log.user_table):
        if table is not None:
            files += table.files()
    columns = log.tally_columns(log.tables.user_groups)
    return UserTally.of(columns, groups, sums["bucket"], sums, notes, files, account)


class _UsersQuery:
    """The tables and columns that `quality_query` needs, checked and under its names."""

    def __init__(self, log: Log) -> None:
        tables = log.tables
        self.log = log
        self.attributes = {f"g{i}": name for i, name in enumerate(tables.user_groups)}
        """The users' attributes, by names that are safe in any engine."""
        self.feedback: dict[str, Feedback] = {}
        self.relevant_pairs: Source | None = None
        self._commonest_spellings: dict[str, Frame] = {}

        if _relevance_is_a_column(log):
            self.feedback["gain"] = Feedback.of_relevance(log.source, tables.relevant)
        elif tables.relevant is not None:
            self.relevant_pairs = _open_relevant_pairs(log)
        if tables.completed:
            self.feedback["completed"] = Feedback.of_completion(log.source, tables.completed)
        log.meanings += [feedback.meaning for feedback in self.feedback.values()]

        has_numeric_gains = "gain" in self.feedback and not self.feedback["gain"].words
        is_graded = bool(tables.gain) or has_numeric_gains
        self._ideal_dcg = None if is_graded else log.engine.upload(ideal_dcg_by_count(log.k))

    def run(self) -> tuple[dict[str, Factor], Sums]:
        """For each cell: its attributes as they are written, and its bucket, sums and faults."""
        found = self.log.engine.run(lambda: quality_query(self._lists()))
        keys, sums = found.fetch(list(self.attributes), [*UserTally.own_sums, *FAULTS, "n", "size", "bucket"])
        return {name: keys[key] for key, name in self.attributes.items()}, sums

    def merge_spellings(self) -> list[str]:
        """From now on, read each group in the log by its commonest spelling. Returns notes on what was merged."""
        log = self.log
        notes = []
        for key, name in self.attributes.items():
            cells = log.source.aggregate({key: name}, {})
            written = cells.keys[key]
            placeholders = log.options.has_placeholders(name)
            merged, on_spellings = as_groups(name, written, cells.sums["rows"], placeholders=placeholders)
            commonest: dict[str, str] = {}
            for value, group in zip(written.tolist(), merged.tolist(), strict=True):
                if group and isinstance(value, str):
                    commonest |= dict.fromkeys(spellings_of(value), group)
            if commonest or on_spellings:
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

        frame = log.frame(raw, numbers)
        for key, commonest in self._commonest_spellings.items():
            frame = frame.with_columns(nw.col(key).cast(nw.String)).join(commonest, on=key, how="left")
            frame = frame.drop(key).rename({"merged": key})
        for name, feedback in in_words.items():
            frame = frame.with_columns(feedback.as_bits(name))
        return frame

    def _lists(self) -> Lists:
        log = self.log
        tables = log.tables
        rows = self.log_frame()
        relevant = None
        if self.relevant_pairs is not None:
            gain = {"gain": tables.gain} if tables.gain else {}
            relevant = log.engine.frame(self.relevant_pairs, {"user": tables.user, "item": tables.item}, gain)
        people = None
        if log.user_table is not None:
            people = log.engine.frame(log.user_table, {"user": tables.user, **self.attributes}, {})
        return Lists(rows, log.k, log.top, tuple(self.attributes), relevant, people, self._ideal_dcg)


def _relevance_is_a_column(log: Log) -> bool:
    """Whether `relevant` names a column of the log, and not a table."""
    relevant = log.tables.relevant
    if not isinstance(relevant, str) or is_address(relevant):
        return False
    if fold(relevant) in map(fold, log.source.columns):
        return True
    _, suffix = os.path.splitext(relevant)  # noqa: PTH122
    if not suffix:
        log.source.position(relevant)  # It is no file's name either, so this refuses it as a misspelt column.
    return False


def _open_relevant_pairs(log: Log) -> Source:
    tables = log.tables
    wanted = [tables.user, tables.item]
    if tables.gain:
        wanted.append(tables.gain)
    pairs = open_beside(tables.relevant, wanted, log.options)
    if tables.gain:
        least_gain, _ = pairs.span(tables.gain)
        if least_gain < 0:
            raise InputError(f'"{tables.gain}" has negative values. Gains must be zero or more.')
    return pairs


def _refuse_faults(query: _UsersQuery, sums: Sums) -> None:
    log = query.log
    log.refuse_anonymous(np.nansum(sums["anonymous"]))
    tied = np.nansum(sums["tied"])
    if tied:
        raise InputError(
            f"{plural(tied, 'user has', 'users have')} tied ranks in a list. If users have several lists, name "
            "the column that tells them apart with --request."
        )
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


def _check_relevance(sums: Sums) -> list[str]:
    """A note on the users who have no relevant item. If that is all of them, a refusal."""
    users = sums["n"].sum()
    unjudged = users - np.nansum(sums["judged"])
    if not unjudged:
        return []
    if unjudged == users:
        raise InputError("No user in the log has a relevant item. Check that both tables write their ids alike.")
    verb = "is" if unjudged == 1 else "are"
    return [
        f"{plural(unjudged, 'user has', 'users have')} nothing relevant, and {verb} left out of hit rate, NDCG and "
        "recall."
    ]


def name_groups(log: Log, name: str, written: Factor, sizes: Floats) -> tuple[Factor, list[str]]:
    """The values of an attribute of users as the names of groups, with notes on any spellings that were merged."""
    values = without_values(written, missing_in(log.options, [name]).get(name, ()))
    if name in log.tables.bins:
        values = _ranges(log.user_table or log.source, name, values, log.tables.bins[name])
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
