"""The tables of a recommender: which column plays which part, and opening each with the options that apply to it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from evenhand.data.columns import Columns, Values, by_column, edges_by_column, names_of, texts_by_column
from evenhand.data.options import Reading
from evenhand.data.same import Renames, checked_renames
from evenhand.data.source import Source
from evenhand.data.table import open_table
from evenhand.data.tag_option import Declared, declared_tags
from evenhand.data.values import fold
from evenhand.errors import InputError, option
from evenhand.passwords import is_address
from evenhand.ranking.masks import MINUS_INFINITY


@dataclass(frozen=True)
class Tables:
    """Which table and column plays which part. See `evenhand.ranking.audit`."""

    user: str = "user"
    item: str = "item"
    rank: str = "rank"
    k: int | None = None
    first_rank: int = 1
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
    bins: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    tags: Declared = field(default_factory=dict)
    """The `item_groups` that overlap."""
    same: Mapping[str, Renames] = field(default_factory=dict)
    positive: Values = field(default_factory=dict)
    negative: Values = field(default_factory=dict)
    score: str | None = None
    """The column that an audit makes the ranks from, in place of `rank`."""
    beside: str | None = None
    """The column by which another model orders the same rows. With it, a blank rank is an item that was not shown."""

    def __post_init__(self) -> None:
        if self.k is not None and self.k < 1:
            raise InputError(f"k is {self.k}. Give the number of places that count, from 1.")
        if self.first_rank not in (0, 1):
            raise InputError(f"first_rank is {self.first_rank}. Give the rank of the top place: 0 or 1.")
        if self.score is not None and self.k is None:
            raise InputError(f"Scores rank every candidate, so say how many are shown, as in {option('k', 10)}.")
        if self.score is not None and (self.rank, self.first_rank) != ("rank", 1):
            raise InputError("Ranks are made from the score, so leave out rank and first_rank, or else the score.")
        if self.gain is not None and self.relevant is None:
            raise InputError("gain is a column of the table of relevant pairs. Give that table as relevant.")

    @property
    def order(self) -> str:
        """The column of the log that puts a list in order."""
        return self.score or self.rank

    @property
    def catalogue_columns(self) -> list[str]:
        """The columns that only the catalogue, or the table of creators, has."""
        return [*self.item_groups, *filter(None, [self.creator, self.merit])]

    def grouping(self, groups: Sequence[str], options: Columns) -> Columns:
        """Some attributes, with their bins, their missing values and those that are one group."""
        return Columns(
            groups=tuple(groups),
            bins={name: self.bins[name] for name in groups if name in self.bins},
            missing=missing_in(options, groups),
            same=self.same_in(groups),
            job=options.job,
        )

    def same_in(self, groups: Sequence[str]) -> dict[str, Renames]:
        """The part of `same` that is about some attributes."""
        return {name: self.same[name] for name in groups if name in self.same}


def tables_of(**given: Any) -> Tables:
    """Check the settings of `audit` as users write them."""
    values = {name: value for name, value in given.items() if value is not None}
    values["tags"] = declared_tags(values.get("tags"))
    values["item_groups"] = names_of([*names_of(values.get("item_groups")), *values["tags"]])
    values["user_groups"] = names_of(values.get("user_groups"))
    plain = [name for name in values["item_groups"] if name not in values["tags"]]
    values["bins"] = edges_by_column(values.get("bins"), [*plain, *values["user_groups"]])
    same = by_column("same", values.get("same"), [*values["item_groups"], *values["user_groups"]])
    values["same"] = {name: checked_renames(name, renames) for name, renames in same.items()}
    feedback = [values[name] for name in ("relevant", "gain", "completed") if isinstance(values.get(name), str)]
    for side in ("positive", "negative"):
        values[side] = texts_by_column(by_column(side, values.get(side), feedback))
    return Tables(**values)


def missing_in(options: Columns, columns: Sequence[str]) -> dict[str, tuple[str, ...]]:
    """The part of `missing` that is about some columns, under their names."""
    stated = {fold(name): values for name, values in options.missing.items()}
    return {name: stated[fold(name)] for name in columns if fold(name) in stated}


def open_log(data: Any, wanted: Sequence[str], tables: Tables, options: Columns, score: str | None) -> Source:
    """Open a log, or a table of candidates. `exclude` and `where` apply to it alone. A `score` of -inf is blank."""
    return open_table(data, log_options(wanted, tables, options, score), wanted)


def log_options(wanted: Sequence[str], tables: Tables, options: Columns, score: str | None) -> Columns:
    """The options that apply to a log, and not to the tables that go with it."""
    elsewhere = [*tables.catalogue_columns, *filter(None, [tables.gain])]
    if tables.users is not None and options.reading.join is None:
        elsewhere += tables.user_groups
    others = set(map(fold, elsewhere)) - set(map(fold, wanted))
    missing = {name: values for name, values in options.missing.items() if fold(name) not in others}
    if score is not None:
        named = missing_in(options, [score]).get(score, ())
        missing = {name: values for name, values in missing.items() if fold(name) != fold(score)}
        missing[score] = (*named, *MINUS_INFINITY)
    return replace(options, missing=missing, score=score)


def open_beside(
    data: Any, wanted: Sequence[str], options: Columns, *, join: Any = None, on: str | None = None
) -> Source:
    """Open a table that goes with the log. It shares the log's file options, but for its sheet and its header."""
    missing = missing_in(options, wanted)

    def opened(reading: Reading) -> Source:
        table = open_table(data, Columns(missing=missing, tags=options.tags, reading=reading), wanted)
        table.position(wanted[0])
        return table

    shared = {} if is_address(data) else options.reading.stated()
    reading = Reading.of(shared | {"table": None, "sheet": None, "header": None, "join": join, "on": on})
    try:
        return opened(reading)
    except InputError:
        if reading.separator is None:
            raise
    # A log with an odd separator often comes with an ordinary CSV.
    return opened(replace(reading, separator=None))
