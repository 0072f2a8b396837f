"""Every option that says how to read data, declared once for Python, the command line and the policy."""

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Annotated, Any, get_args, get_type_hints

from evenhand.data.join_option import Join, joins_of
from evenhand.data.values import several
from evenhand.data.zones import zone_named
from evenhand.errors import InputError, option
from evenhand.words import ReportOptions

Names = str | Sequence[str] | None
ByColumn = Mapping[str, Any] | None


class Form(Enum):
    """The shape of an option's value, from which each interface knows how to take it."""

    TEXT = auto()
    TEXTS = auto()
    """One text or several. The command line repeats the flag."""
    NUMBER = auto()
    FLAG = auto()
    NAMES = auto()
    """One column or several. The command line repeats the flag."""
    LIST = auto()
    """Words in order. The command line joins them with commas."""
    VALUES = auto()
    """For each of some columns, some of its values."""
    RENAMES = auto()
    """For each of some columns, the group of some of its values."""
    EDGES = auto()
    """For each of some columns, rising numbers or dates."""
    TAGS = auto()
    """For each of some attributes, its flag columns, its separator or nothing."""
    TABLE = auto()
    """Data, which a policy does not name."""


@dataclass(frozen=True)
class Option:
    """How an option is written, and a line on what it means."""

    form: Form
    metavar: str | None
    help: str


def _column(meaning: str) -> Option:
    return Option(Form.TEXT, "COLUMN", meaning)


def _values(meaning: str) -> Option:
    return Option(Form.VALUES, "COLUMN=VALUE", meaning)


def _direction(meaning: str) -> Option:
    return Option(Form.TEXT, "same|opposite", meaning)


class FileOptions(ReportOptions, total=False):
    """How the data is laid out. Every function that takes data takes these."""

    table: Annotated[str | None, Option(Form.TABLE, "NAME", "The table of a database: NAME or SCHEMA.NAME.")]
    sheet: Annotated[Names, Option(Form.TEXTS, "NAME", "A workbook's sheet. Repeat it, and a column Sheet says which.")]
    encoding: Annotated[str | None, Option(Form.TEXT, "NAME", "The encoding of text files, if not UTF-8.")]
    decimal: Annotated[str | None, Option(Form.TEXT, ",", "Read 0,5 as a half.")]
    separator: Annotated[str | None, Option(Form.TEXT, "TEXT", "What is between fields, such as :: or space.")]
    header: Annotated[Names, Option(Form.LIST, "NAME,NAME", "The names of the columns, for a file with no header.")]
    alias: Annotated[
        ByColumn, Option(Form.VALUES, "COLUMN=NAME", "Another name that a column has in some files or sheets.")
    ]
    pattern: Annotated[str | None, Option(Form.TEXT, "GLOB", "Which files of a folder to read, such as *.parquet.")]
    totals: Annotated[str | None, Option(Form.TEXT, "skip|keep", "What to do with rows that sum the others.")]
    date_format: Annotated[
        str | None, Option(Form.TEXT, "FORMAT", "How dates are written, such as %m/%d/%Y, epoch, epoch_ms or excel.")
    ]
    time_zone: Annotated[
        str | None, Option(Form.TEXT, "ZONE", "Where days begin, for times with a zone and epoch times. Default: UTC.")
    ]
    join: Annotated[
        Any, Option(Form.TABLE, "FILE[?sheet=NAME]", "Add columns from a table with one row for each key. Repeat it.")
    ]
    on: Annotated[Names, Option(Form.TABLE, "COLUMN", "The key of the --join before it. Repeat it for more columns.")]
    one_of: Annotated[
        ByColumn, Option(Form.TAGS, "NAME=FLAG,FLAG", "Read yes/no columns, one for each group, as one column.")
    ]
    latest_of: Annotated[
        Names, Option(Form.NAMES, "COLUMN", "In a history, keep the latest of the rows that share it. Repeat it.")
    ]
    latest_by: Annotated[str | None, _column("The date or number that says which is latest. Default: the last read.")]


class RowOptions(FileOptions, total=False):
    """Which rows count, and which values are not known."""

    missing: Annotated[ByColumn, _values('A value that means "not known".')]
    exclude: Annotated[ByColumn, _values("Leave out these rows, and count them by group.")]
    where: Annotated[ByColumn, _values("Keep only these rows. A range of numbers or dates is FROM..TO.")]


class Options(RowOptions, total=False):
    """Which column plays which part, and what its values mean."""

    decision: Annotated[str | None, _column("What the model decided.")]
    score: Annotated[str | None, _column("The model's score.")]
    threshold: Annotated[
        float | None,
        Option(Form.NUMBER, "NUMBER", "Positive is score >= it, or score < it if the direction is opposite."),
    ]
    top: Annotated[
        float | None,
        Option(Form.NUMBER, "SHARE", "In place of a threshold: this share, with the best scores, is positive."),
    ]
    label: Annotated[str | None, _column("What really happened.")]
    positive: Annotated[ByColumn, _values("A positive value, unless it is 1, true or yes.")]
    negative: Annotated[ByColumn, _values("A negative value, where a column has several.")]
    label_direction: Annotated[
        str | None, _direction("opposite if a positive label argues against the positive decision.")
    ]
    score_direction: Annotated[str | None, _direction("opposite if a high score argues against the positive decision.")]
    count: Annotated[str | None, _column("How many people a row stands for.")]
    selected: Annotated[str | None, _column("In place of a decision: how many of a row's count were selected.")]
    weight: Annotated[str | None, _column("A survey weight.")]
    id: Annotated[str | None, _column("Rows that share it are one person, one household, or one CV under two names.")]
    control: Annotated[Names, Option(Form.NAMES, "COLUMN", "Compare within its strata too.")]
    bins: Annotated[
        Mapping[str, Sequence[float | str | datetime.date]] | None,
        Option(Form.EDGES, "COLUMN=25,40,62", "Put an attribute into ranges: of numbers, or of dates like 1986-01-01."),
    ]
    same: Annotated[
        Mapping[str, Mapping[Any, Any]] | None,
        Option(Form.RENAMES, "COLUMN=VALUE=GROUP", "Count a value as part of a group, as in Gender=F=Female."),
    ]
    tags: Annotated[
        Names | ByColumn,
        Option(Form.TAGS, "COLUMN[=;]|NAME=FLAG,FLAG", "Overlapping groups: lists, delimited text or flag columns."),
    ]
    probabilities: Annotated[
        Names, Option(Form.NAMES, "COLUMN", "In place of groups: each person's chance of being in one. Repeat it.")
    ]
    task: Annotated[
        str | None, Option(Form.TEXT, "regression|multiclass", "For a model whose decision is not yes or no.")
    ]
    drop_missing: Annotated[
        bool, Option(Form.FLAG, None, "Leave out rows with no decision, score, count, weight or id.")
    ]


def _declared(options: type) -> dict[str, Option]:
    """The options in a `TypedDict` that are about the data."""
    hints = get_type_hints(options, include_extras=True)
    return {name: get_args(hint)[1] for name, hint in hints.items() if name not in ReportOptions.__annotations__}


OPTIONS: dict[str, Option] = {
    "groups": Option(Form.NAMES, "COLUMN", "A protected attribute. Repeat it for more."),
    **_declared(Options),
}

READING = tuple(_declared(FileOptions))
TABLE = tuple(_declared(RowOptions))
_DECISIONS = ("decision", "score", "threshold", "top", "positive", "negative", "score_direction", "drop_missing")
_OUTCOMES = (*_DECISIONS, "label", "label_direction")
_LATEST = ("latest_of", "latest_by")
_LOGS = ("bins", *(name for name in TABLE if name not in ("join", "on", *_LATEST)))

JOBS: dict[str, tuple[str, ...]] = {
    "tally": tuple(OPTIONS),
    "audit": tuple(OPTIONS),
    "init": tuple(name for name in OPTIONS if name not in ("tags", "probabilities")),
    "scan": (*_OUTCOMES, "id", "count", "selected", "bins", *TABLE),
    "adjusted": ("groups", *_DECISIONS, "id", "count", "selected", "weight", "bins", "same", *TABLE),
    "proxies": ("groups", *_OUTCOMES, "id", "bins", "same", *TABLE),
    "individual": ("groups", *_OUTCOMES, "id", "bins", "same", *TABLE),
    "match": ("groups", *_DECISIONS, "id", "bins", "same", *TABLE),
    "counterfactual": ("groups", "id", *TABLE),
    "explain": ("groups", *_OUTCOMES, "id", "count", "selected", "weight", "bins", "same", *TABLE),
    "impact": ("groups", "tags", *_DECISIONS, "id", "count", "selected", "control", "bins", "same", *TABLE),
    "law144": (*_DECISIONS, "same", "count", "selected", *TABLE),
    "funnel": ("groups", "id", "count", "control", "bins", "same", "drop_missing", *TABLE),
    "mitigate": (
        "groups",
        *(name for name in _OUTCOMES if name not in ("decision", "top")),
        "id",
        "weight",
        "bins",
        "same",
        *TABLE,
    ),
    "compare": ("groups", *(name for name in _OUTCOMES if name != "top"), "id", "weight", "bins", "same", *TABLE),
    "apply": ("score", "id", "same", "missing", "drop_missing", *(name for name in READING if name not in _LATEST)),
    "ranking": _LOGS,
    "ranking audit": (*_LOGS, "tags", "same", "positive", "negative", "score"),
}
"""The options that each job can honour. Its command has just these, and its function refuses the rest."""


def flag_of(name: str) -> str:
    """An option as the command line spells it."""
    repeated = {"groups": "--group", "probabilities": "--probability"}
    return repeated.get(name, "--" + name.replace("_", "-"))


def _checked_one_of(given: Any) -> dict[str, tuple[str, ...]] | None:
    if not given:
        return None
    if isinstance(given, Mapping):
        listed = {name: words.split(",") if isinstance(words, str) else words for name, words in given.items()}
        if all(isinstance(words, list | tuple) and len(set(map(str, words))) > 1 for words in listed.values()):
            return {str(name): tuple(dict.fromkeys(str(word).strip() for word in listed[name])) for name in listed}
    example = option("one_of", {"race": ["black", "hispanic"]})
    raise InputError(f"one_of takes a new column's name, and two or more yes/no columns: {example}")


def _checked_alias(given: Any) -> dict[str, tuple[str, ...]] | None:
    if not given:
        return None
    if not isinstance(given, Mapping):
        raise InputError(f"alias takes a column, and its name in other files: {option('alias', {'gender': 'sex'})}")
    return {str(column): tuple(map(str, several(names))) for column, names in given.items()}


@dataclass(frozen=True, eq=False)
class Reading:
    """The checked `FileOptions`."""

    sheet: str | tuple[str, ...] | None = None
    encoding: str | None = None
    decimal: str | None = None
    separator: str | None = None
    header: tuple[str, ...] = ()
    alias: Mapping[str, tuple[str, ...]] | None = None
    pattern: str | None = None
    totals: str = "refuse"
    date_format: str | None = None
    time_zone: str | None = None
    join: Any = field(default=None, repr=False)  # An address may hold a password.
    on: Names = None
    table: str | None = None
    one_of: Mapping[str, tuple[str, ...]] | None = None
    latest_of: tuple[str, ...] = ()
    latest_by: str | None = None

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> "Reading":
        """Check the options as users write them. One that is None keeps its default."""
        values = {name: value for name, value in given.items() if value is not None}
        header = values.get("header", ())
        if isinstance(header, str):
            header = header.split(",")
        if not isinstance(header, Sequence):
            raise InputError(f"header takes the names of the columns, as in {option('header', 'id,sex,hired')}")
        if isinstance(sheets := values.get("sheet"), list | tuple):
            values["sheet"] = tuple(map(str, sheets)) if len(sheets) > 1 else next(iter(sheets), None)
        values["latest_of"] = tuple(map(str, several(values.get("latest_of", ()))))
        one_of = _checked_one_of(values.get("one_of"))
        alias = _checked_alias(values.get("alias"))
        reading = cls(**{**values, "header": tuple(map(str, header)), "one_of": one_of, "alias": alias})
        if reading.decimal not in (None, ".", ","):
            raise InputError(f'decimal is "{reading.decimal}". Give "." or ",".')
        if reading.totals not in ("refuse", "skip", "keep"):
            raise InputError(f'totals is "{reading.totals}". Give "skip" to leave such rows out, or "keep".')
        zone_named(reading.time_zone)
        joins_of(reading.join, reading.on)
        if reading.latest_by is not None and not reading.latest_of:
            raise InputError(f"latest_by orders an application's rows. Say which: {option('latest_of', 'App ID')}")
        return reading

    @property
    def latest_columns(self) -> list[str]:
        """The columns that choose an application's latest row."""
        return [*self.latest_of, *filter(None, [self.latest_by])]

    @property
    def joins(self) -> tuple[Join, ...]:
        """The tables that `join` and `on` name, in order."""
        return joins_of(self.join, self.on)

    @property
    def keys(self) -> list[str]:
        """The columns of every join's key."""
        return [name for join in self.joins for name in join.on]

    def stated(self) -> dict[str, Any]:
        """The options that differ from their defaults, as `of` accepts them."""
        defaults = vars(Reading())
        return {
            name: value
            for name, value in vars(self).items()
            if value is not None and (name in ("join", "on") or value != defaults[name])
        }
