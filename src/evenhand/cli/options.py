"""The options that several commands share, declared once."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any

import typer

from evenhand.data.options import JOBS as JOBS
from evenhand.data.options import OPTIONS, Form, Option, flag_of
from evenhand.data.options import READING as READING
from evenhand.data.tag_option import tags_of_words
from evenhand.errors import InputError

Command = Callable[..., None]

Files = Annotated[
    list[str],
    typer.Argument(
        metavar="FILE...",
        help="CSV, TSV, xlsx, Parquet or JSON Lines files, globs, - for standard input, or a database address.",
    ),
]
PolicyFile = Annotated[str, typer.Option("--policy", metavar="FILE", help="The policy, a TOML file.")]
Incumbent = Annotated[
    str | None,
    typer.Option(
        metavar="COLUMN",
        help="The decisions of the model in use, on the same rows. For a recommender, its ranks or its log.",
    ),
]
IncumbentThreshold = Annotated[float | None, typer.Option(help="Its threshold, if that column holds scores.")]


def _option(
    panel: str, flag: str, kind: Any, metavar: str | None, help: str, default: Any = None, **limits: Any
) -> tuple[Any, Any]:
    return Annotated[
        kind, typer.Option(flag, metavar=metavar, help=help, rich_help_panel=panel, show_default=False, **limits)
    ], default


_column = functools.partial(_option, "Columns")
_Text, _Texts = str | None, list[str] | None
_TYPES = {
    Form.TEXT: _Text,
    Form.TEXTS: _Texts,
    Form.NUMBER: float | None,
    Form.FLAG: bool,
    Form.NAMES: _Texts,
    Form.LIST: _Text,
    Form.VALUES: _Texts,
    Form.RENAMES: _Texts,
    Form.EDGES: _Texts,
    Form.TAGS: _Texts,
    Form.TABLE: _Text,
}


def _declared(name: str, declared: Option) -> tuple[Any, Any]:
    """One of the options that Python and the policy have too."""
    panel = "Reading files" if name in READING else "Columns"
    default = False if declared.form is Form.FLAG else None
    kind = _Texts if name in ("join", "on") else _TYPES[declared.form]
    return _option(panel, flag_of(name), kind, declared.metavar, declared.help, default)


_OPTIONS = {
    **{name: _declared(name, declared) for name, declared in OPTIONS.items()},
    "favorable": _column("--favorable", _Text, "positive|negative", "Which decision is good for the person."),
    "reference": _column("--reference", _Texts, "COLUMN=VALUE", "Compare each group with this one too."),
    "features": _column(
        "--feature", _Texts, "COLUMN", "A feature. Repeat it for more. The default is every other column."
    ),
    "categorical": _column("--categorical", _Texts, "COLUMN", "A feature whose numbers are codes, not amounts."),
    "model": _option("Options", "--model", _Text, "MODULE:ATTRIBUTE", "A fitted model, or a function of a data frame."),
    "pos_label": _option(
        "Options", "--pos-label", _Text, "VALUE", "The model's positive class, unless it is 1, true or yes."
    ),
    "seed": _option("Options", "--seed", int, "NUMBER", "Fixes every random choice (0).", 0, min=0),
    "metrics": _option(
        "Options", "--metric", _Texts, "NAME", "One more metric: from sklearn.metrics, or module:function."
    ),
    "entropy_alpha": _option("Options", "--entropy-alpha", float, "NUMBER", "The order of the entropy index (2).", 2.0),
    "min_ratio": _option(
        "Options", "--min-ratio", float | None, "RATIO", "A limit on the lowest rate over the highest."
    ),
    "max_difference": _option(
        "Options", "--max-difference", float | None, "GAP", "A limit on the highest rate minus the lowest."
    ),
    "confidence": _option("Options", "--confidence", float, "LEVEL", "The level of the intervals (0.95).", 0.95),
    "user": _column("--user", _Text, "COLUMN", "The user's id, in every table (user)."),
    "item": _column("--item", _Text, "COLUMN", "The item's id, in every table (item)."),
    "rank": _column("--rank", _Text, "COLUMN", "The place in the list, from 1 (rank)."),
    "k": _column("--k", int | None, "NUMBER", "How many places count."),
    "request": _column("--request", _Text, "COLUMN", "What tells a user's lists apart."),
    "items": _column("--items", _Text, "FILE", "The whole catalogue."),
    "item_groups": _column("--item-group", _Texts, "COLUMN", "A column that groups the items' creators."),
    "creator": _column("--creator", _Text, "COLUMN", "The catalogue's column of creators."),
    "creators": _column("--creators", _Text, "FILE", "A table of creators, if their groups are there."),
    "merit": _column("--merit", _Text, "COLUMN", "The catalogue's column of what each item deserves."),
    "users": _column("--users", _Text, "FILE", "A table of users, if their groups are not in the log."),
    "user_groups": _column("--user-group", _Texts, "COLUMN", "A column that groups the users."),
    "relevant": _column(
        "--relevant", _Text, "FILE|COLUMN", "The relevant (user, item) pairs, or a log's column of clicks."
    ),
    "gain": _column("--gain", _Text, "COLUMN", "The relevant pairs' column of gains, or of yes and no."),
    "completed": _column("--completed", _Text, "COLUMN", "Yes or no for an item that was started."),
    "policy": _option("Options", "--policy", str, "FILE", "The policy, a TOML file.", inspect.Parameter.empty),
    "store": _option(
        "Options",
        "--store",
        _Text,
        "FILE|ADDRESS",
        "A SQLite file, or postgresql://... The default is $EVENHAND_STORE.",
    ),
    "webhook": _option("Output", "--webhook", _Text, "URL", "Post each alert here as JSON."),
    "webhook_warnings": _option("Output", "--webhook-warnings", bool, None, "Post each warning there too.", False),
    "prometheus": _option(
        "Output", "--prometheus", _Text, "PATH", "Write metrics for Prometheus's text-file collector."
    ),
    "json": _option("Output", "--json", _Text, "PATH", "Write the result as JSON; - is standard output."),
    "html": _option("Output", "--html", _Text, "PATH", "Write the report as one offline page."),
    "xlsx": _option("Output", "--xlsx", _Text, "PATH", "Write every table to a formatted workbook."),
    "words": _option(
        "Output",
        "--words",
        _Texts,
        "KEY=TEXT|FILE.toml",
        "Your own words for the report: decision, no_decision, outcome, no_outcome, people, title, columns.COLUMN "
        "or values.COLUMN.VALUE. Repeat it.",
    ),
    "withhold_under": _option(
        "Output", "--withhold-under", int | None, "PEOPLE", "Pages withhold the figures of smaller groups (5)."
    ),
}
OUTPUT_FILES = ("json", "html", "xlsx")
OUTPUT = (*OUTPUT_FILES, "words", "withhold_under")
ON_FEATURES = ("features", "categorical", "model", "pos_label", "confidence", "seed", *OUTPUT)


def shared(*names: str) -> Callable[[Command], Command]:
    """Give a command some of the shared options. They arrive parsed, in its `**settings`."""

    def decorate(function: Command) -> Command:
        @functools.wraps(function)
        def command(**given: Any) -> None:
            settings = {name: _parsed(name, given[name]) for name in names}
            if "join" in names:
                settings |= _joins(given["join"] or [], given["on"] or [])
            function(**given | settings)

        own = [p for p in inspect.signature(function).parameters.values() if p.kind != p.VAR_KEYWORD]
        added = [
            inspect.Parameter(
                name, inspect.Parameter.KEYWORD_ONLY, annotation=_OPTIONS[name][0], default=_OPTIONS[name][1]
            )
            for name in dict.fromkeys(names)
        ]
        command.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
        command.__annotations__ = {parameter.name: parameter.annotation for parameter in [*own, *added]}
        return command

    return decorate


def _parsed(name: str, given: Any) -> Any:
    """An option's words as the value that Python takes."""
    if not given:
        return given
    if name == "reference":
        return single_pairs(name, given)
    form = OPTIONS[name].form if name in OPTIONS else None
    if form is Form.VALUES:
        return pairs(name, given)
    if form is Form.RENAMES:
        from evenhand.data.same import renames_of_words

        return {column: renames_of_words(column, words) for column, words in pairs(name, given).items()}
    if form is Form.TAGS:
        return tags_of_words(given)
    if form is Form.EDGES:
        return {column: edges.split(",") for column, edges in single_pairs(name, given).items()}
    return given


def _joins(tables: Sequence[str], keys: Sequence[Sequence[str]]) -> dict[str, Any]:
    """`join` and `on` as Python takes them, from each table and the columns of its key."""
    if len(tables) > 1 and keys:
        return {"join": list(zip(tables, keys, strict=True)), "on": None}
    return {"join": next(iter(tables), None), "on": next(iter(keys), None)}


def pairs(name: str, given: Sequence[str] | None) -> dict[str, list[str]]:
    """The values given for each column in an option that is written COLUMN=VALUE."""
    found: dict[str, list[str]] = {}
    for pair in given or ():
        column, equals, value = pair.partition("=")
        if not equals:
            raise InputError(f'--{name} "{pair}" must name its column too, as in --{name} "COLUMN={pair}".')
        found.setdefault(column, []).append(value)
    return found


def single_pairs(name: str, given: Sequence[str] | None) -> dict[str, str]:
    """Like `pairs`, for an option that takes one value for each column."""
    found = pairs(name, given)
    for column, values in found.items():
        if len(values) > 1:
            raise InputError(f'--{name} is given {len(values)} times for "{column}", but takes one value. Keep one.')
    return {column: values[0] for column, values in found.items()}


def numbers(name: str, given: Sequence[str] | None) -> dict[str, float]:
    """The number given for each name in an option that is written NAME=NUMBER."""
    texts = single_pairs(name, given)
    try:
        return {key: float(text) for key, text in texts.items()}
    except ValueError as error:
        raise InputError(f"--{name} takes NAME=NUMBER: {error}") from error


def taken(settings: Mapping[str, Any], *names: str) -> dict[str, Any]:
    """Some of a command's settings."""
    return {name: settings[name] for name in names}
