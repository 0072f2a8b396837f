"""The options of a job, checked on entry: which column plays which part, and what its values mean."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, cast

from evenhand.data.bins import Edges, date_edges, number_edges
from evenhand.data.options import JOBS, OPTIONS, READING, Options, Reading
from evenhand.data.options import Names as Names
from evenhand.data.same import Renames, checked_renames
from evenhand.data.tag_option import declared_tags, flag_columns
from evenhand.data.values import fold, several, text_of
from evenhand.errors import InputError, UnknownOptionError, closest, option
from evenhand.parts import Json

MAX_ATTRIBUTES = 10
MAX_PROBABILITIES = 12
PROBABILITIES = "probabilities"
"""The attribute whose groups are the columns of probabilities, as in `reference={"probabilities": "p_white"}`."""
_ROLES = ("decision", "score", "label", "count", "selected", "weight", "id")
_NO_MEANING_IN = {
    "regression": ("decision", "threshold", "top", "positive", "negative", "label_direction", "score_direction"),
    "multiclass": ("score", "threshold", "top", "positive", "negative", "label_direction", "score_direction"),
}

Values = Mapping[str, tuple[str, ...]]
"""Some values of each of some columns, as text."""


def names_of(names: Names) -> tuple[str, ...]:
    """One name or several, as a tuple without repeats."""
    if names is None:
        return ()
    given = (names,) if isinstance(names, str) else tuple(names)
    is_a_column = hasattr(names, "dtype") and not hasattr(names, "inferred_type")
    if is_a_column or len(given) > 100_000:
        raise InputError("Give the names of columns here, and the columns themselves in data.")
    return tuple({fold(name): str(name) for name in given}.values())


@dataclass(frozen=True)
class Columns:
    """The checked `evenhand.data.options.Options`. A column has one spelling throughout."""

    groups: tuple[str, ...] = ()
    decision: str | None = None
    score: str | None = None
    threshold: float | None = None
    top: float | None = None
    """Once a table is read, `threshold` holds the score that this share came to."""
    label: str | None = None
    positive: Values = field(default_factory=dict)
    negative: Values = field(default_factory=dict)
    count: str | None = None
    selected: str | None = None
    weight: str | None = None
    id: str | None = None
    control: tuple[str, ...] = ()
    bins: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    date_bins: Values = field(default_factory=dict)
    """The part of the option `bins` whose edges are dates, written year first."""
    task: str | None = None
    """"regression" or "multiclass". None is a yes-or-no decision."""
    drop_missing: bool = False
    missing: Values = field(default_factory=dict)
    exclude: Values = field(default_factory=dict)
    where: Values = field(default_factory=dict)
    label_direction: str | None = None
    """"same" or "opposite". None is the same, unless the data surely says otherwise."""
    score_direction: str | None = None
    tags: Values = field(default_factory=dict)
    """The groups whose values are sets of tags, each with its flag columns or its separator."""
    probabilities: tuple[str, ...] = ()
    """In place of `groups`: the columns with each person's chance of being in each group."""
    same: Mapping[str, Renames] = field(default_factory=dict)
    """Values that belong to another group. A column with none keeps even the usual names of one group apart."""
    job: str | None = field(default=None, compare=False)
    """The job in `JOBS` that the user gave these options to, so that advice names only what it honours."""
    reading: Reading = field(default=Reading(), compare=False)
    """How the files are laid out, which is no part of what the counts mean."""

    @classmethod
    def for_job(cls, job: str, /, **given: Any) -> "Columns":
        """Check the options of a job in `JOBS`, and refuse those that it cannot honour."""
        refuse_others(job, JOBS[job], given)
        columns = replace(cls.of(**given), job=job)
        if job == "mitigate" and columns.date_bins:
            raise InputError("A saved rule outlives a fixed date, so its bins cannot be dates. Give a column of ages.")
        return columns

    @classmethod
    def of(cls, **given: Any) -> "Columns":
        """Check options as users write them. One that is None keeps its default."""
        refuse_others("Evenhand", OPTIONS, given)
        options = cast(Options, given)
        _check_roles(options)
        task = _task(options)
        groups, control = names_of(given.get("groups")), names_of(options.get("control"))
        tags = declared_tags(options.get("tags"))
        groups = names_of([*groups, *tags])
        _check_attributes(groups, control)
        decision, score = options.get("decision"), options.get("score")
        if task == "regression" and score is None:
            decision, score = None, decision
        bins = by_column("bins", options.get("bins"), groups + control)
        date_bins = {name: dates for name, edges in bins.items() if (dates := date_edges(name, edges))}
        roles = cls(
            groups=groups,
            decision=decision,
            score=score,
            threshold=_threshold(options),
            top=_top(options),
            label=options.get("label"),
            count=options.get("count"),
            selected=options.get("selected"),
            weight=options.get("weight"),
            id=options.get("id"),
            control=control,
            bins={name: number_edges(name, edges) for name, edges in bins.items() if name not in date_bins},
            date_bins=date_bins,
            same=_same(options.get("same"), groups + control, tags),
            task=task,
            tags=tags,
            probabilities=names_of(options.get("probabilities")),
            drop_missing=bool(options.get("drop_missing")),
            label_direction=options.get("label_direction"),
            score_direction=options.get("score_direction"),
            reading=Reading.of({name: given.get(name) for name in READING}),
        )
        _check_directions(roles)
        _check_id(roles)
        _check_tags(roles, options)
        _check_selected(roles)
        check_beside_probabilities(roles)
        return _with_values(roles, options)

    @classmethod
    def restored(cls, saved: Json) -> "Columns":
        """The options that `to_dict` gave, in which `top` may have come to a threshold."""
        if saved.get("top") is None or saved.get("threshold") is None:
            return cls.of(**saved)
        return replace(cls.of(**saved | {"threshold": None}), threshold=float(saved["threshold"]))

    def with_reading(self, /, **given: Any) -> "Columns":
        """These options, with some of the file options given anew."""
        refuse_others("A job that has a policy", READING, given)
        stated = {name: value for name, value in given.items() if name in READING and _is_given(value)}
        return replace(self, reading=Reading.of(self.reading.stated() | stated))

    def grouped(self) -> "Columns":
        """These settings, once it is known that they name an attribute."""
        if not self.groups and not self.probabilities:
            raise InputError('Name at least one protected attribute: --group sex (in Python, groups=["sex"])')
        return self

    def has_placeholders(self, column: str) -> bool:
        """Whether words such as "Unknown" are missing in a column. An empty list in `missing` turns that off."""
        return not any(fold(name) == fold(column) and not values for name, values in self.missing.items())

    def is_binned(self, column: str) -> bool:
        """Whether a column's groups are ranges, of numbers or of dates."""
        return column in self.bins or column in self.date_bins

    @property
    def all_bins(self) -> Mapping[str, Edges]:
        """The option `bins` as a whole."""
        return {**self.bins, **self.date_bins}

    def honours(self, name: str) -> bool:
        """Whether the user can give an option to the job that these are for."""
        return self.job is not None and name in JOBS[self.job]

    @property
    def refuses_drop_missing(self) -> bool:
        """Whether these are for a job that does not take `drop_missing`, so that advice must not name it."""
        return self.job is not None and not self.honours("drop_missing")

    def same_in(self, column: str) -> Renames | None:
        """What `same` says of a column, if anything."""
        return next((renames for name, renames in self.same.items() if fold(name) == fold(column)), None)

    def spelled(self, name: str) -> str:
        """A column's name as these options spell it, if they name it."""
        return next((known for known in self.named if fold(known) == fold(name)), name)

    @property
    def keys(self) -> tuple[str, ...]:
        """The columns whose values are kept apart."""
        return self.groups + self.control

    @property
    def plain_groups(self) -> tuple[str, ...]:
        """The attributes that put each person in one group."""
        return tuple(name for name in self.groups if name not in self.tags)

    @property
    def decided(self) -> bool:
        """Whether there are decisions, given, counted or made from a score."""
        return self.decision is not None or self.selected is not None or self.cuts_score

    @property
    def cuts_score(self) -> bool:
        """Whether the decision is made from the score, by a threshold or by `top`."""
        return self.threshold is not None or self.top is not None

    @property
    def named(self) -> list[str]:
        """Every column that plays a part."""
        roles = (self.decision, self.score, self.label, self.count, self.selected, self.weight, self.id)
        return [*self.keys, *self.probabilities, *(name for name in roles if name is not None)]

    def to_dict(self) -> Json:
        """The settings that differ from their defaults, as JSON that `of` accepts."""
        found = {}
        for item in fields(self):
            if item.name == "date_bins":
                continue
            value = self.all_bins if item.name == "bins" else getattr(self, item.name)
            if item.name == "same" and self.keys:  # A part of a job may count only some of its attributes.
                value = {name: renames for name, renames in value.items() if name in self.keys}
            if item.compare and _is_given(value):
                found[item.name] = _as_json(value)
        return found


def refuse_others(job: str, honoured: Iterable[str], given: Mapping[str, Any]) -> None:
    """Refuse an option that does not exist, or one with a value that a job would have to ignore."""
    for name, value in given.items():
        if name not in OPTIONS:
            known = [*honoured, "favorable", "reference", "confidence"]
            raise UnknownOptionError(f'There is no option "{name}". {closest(name, known)}')
        if name not in honoured and _is_given(value):
            raise UnknownOptionError(f"{job} cannot honour the option {name}. Leave it out.")


def _is_given(value: Any) -> bool:
    if isinstance(value, Mapping | list | tuple):
        return len(value) > 0
    return value is not None and value is not False


def _as_json(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {name: dict(items) if isinstance(items, Mapping) else list(items) for name, items in value.items()}
    return list(value) if isinstance(value, tuple) else value


def _check_roles(options: Options) -> None:
    for role in _ROLES:
        if not isinstance(options.get(role), str | None):
            raise InputError(f"{role}= takes the name of a column. Put the values themselves in data.")


def _check_attributes(groups: tuple[str, ...], control: tuple[str, ...]) -> None:
    keys = groups + control
    if len(names_of(keys)) < len(keys):
        raise InputError("A column cannot be both a group and a control. Name it once.")
    if len(keys) > MAX_ATTRIBUTES:
        raise InputError(f"{len(keys)} attributes is over the limit of {MAX_ATTRIBUTES}. Take a few at a time.")


def _same(given: Any, keys: Sequence[str], tags: Values) -> dict[str, Renames]:
    # A tally names its own attributes, so the option may come alone.
    names = keys or (list(map(str, given)) if isinstance(given, Mapping) else [])
    same = {name: checked_renames(name, renames) for name, renames in by_column("same", given, names).items()}
    for name, how in tags.items():
        if same.get(name) and flag_columns(how):
            raise InputError(f'"{name}" is made of flag columns, which same cannot merge. Join those columns first.')
    return dict(same)


def _task(options: Options) -> str | None:
    task = options.get("task")
    if task is None or task == "binary":
        return None
    if task not in _NO_MEANING_IN:
        raise InputError(f'task is "{task}". Give "binary", "regression" or "multiclass".')
    for name in _NO_MEANING_IN[task]:
        stands_for_the_score = name == "decision" and options.get("score") is None
        if _is_given(options.get(name)) and not stands_for_the_score:
            raise InputError(f"{name} has no meaning for task {task}. Leave it out.")
    return task


def _threshold(options: Options) -> float | None:
    given = options.get("threshold")
    if given is None:
        return None
    if options.get("score") is None or options.get("decision") is not None:
        raise InputError("A threshold turns a score into the decision. Give it with --score, not --decision.")
    return threshold_from("threshold", given)


def threshold_from(name: str, given: Any) -> float:
    """Check a cut-off on the score."""
    try:
        threshold = float(given)
    except (TypeError, ValueError):
        threshold = math.nan
    if not math.isfinite(threshold):
        raise InputError(f"{name} holds {given}. Give a finite number.")
    return threshold


def _top(options: Options) -> float | None:
    given = options.get("top")
    if given is None:
        return None
    if options.get("score") is None or options.get("decision") is not None:
        raise InputError("top turns a score into the decision. Give it with --score, not --decision.")
    if options.get("threshold") is not None:
        raise InputError("Give a threshold or top, not both. To compare cut-offs, an audit takes several of each.")
    return share_from("top", given)


def share_from(name: str, given: Any) -> float:
    """Check a share of the people who get the positive decision."""
    try:
        share = float(given)
    except (TypeError, ValueError):
        share = math.nan
    if not 0 < share < 1:
        example = share / 100 if 1 < share < 100 else 0.25
        message = f"{name} is {given}. Give a share between 0 and 1, as in {option(name, example)}."
        if share >= 1 and share % 1 == 0:
            message += f" For that many people, impact and law144 take {option('top_count', int(share))}."
        raise InputError(message)
    return share


def _check_directions(columns: Columns) -> None:
    stated = [("label", columns.label, columns.label_direction), ("score", columns.score, columns.score_direction)]
    for role, column, direction in stated:
        if direction not in (None, "same", "opposite"):
            raise InputError(f'{role}_direction is "{direction}". Give "same" or "opposite" to the positive decision.')
        # A tally names its own columns, so a direction may come alone.
        names_others = len(columns.named) > len(columns.keys) + len(columns.probabilities) + (columns.id is not None)
        if direction is not None and column is None and names_others:
            raise InputError(f"{role}_direction is given, but no {role}. Name that column too, or leave it out.")


def _check_id(columns: Columns) -> None:
    if columns.id is not None and fold(columns.id) in map(fold, columns.groups):
        raise InputError(f'"{columns.id}" cannot be both a group and the id, as each group would be one person.')


def check_beside_probabilities(columns: Columns) -> None:
    """Refuse the options that cannot be honoured for groups that are known only as probabilities."""
    if not columns.probabilities:
        return
    if len(columns.probabilities) > MAX_PROBABILITIES:
        raise InputError(f"At most {MAX_PROBABILITIES} probabilities can be told apart. Add the smallest together.")
    if columns.groups:
        raise InputError(
            f'Probabilities take the place of groups, so "{columns.groups[0]}" needs a run, or a policy, of its own.'
        )
    if columns.control:
        raise InputError(
            "Groups that are known as probabilities cannot be compared within strata. Leave control out, or take "
            f"one stratum at a time: {option('where', {columns.control[0]: ['VALUE']})}"
        )
    if columns.task or columns.selected:
        raise InputError(
            "Groups that are known as probabilities are compared on a yes-or-no decision in each row. Leave out "
            f"{'task' if columns.task else 'selected'}, and give a decision, or a score with a threshold."
        )


def _check_selected(columns: Columns) -> None:
    if columns.selected is None:
        return
    if columns.count is None or fold(columns.count) == fold(columns.selected):
        raise InputError(
            f"selected needs another column with everyone, selected or not, as in {option('count', 'applicants')}"
        )
    if columns.task or replace(columns, selected=None).decided:
        raise InputError("selected gives the yes-or-no decisions. Leave out any decision, cut-off or task beside it.")


def _check_tags(columns: Columns, options: Options) -> None:
    where = options.get("where")
    filtered = set(map(fold, where)) if isinstance(where, Mapping) else set()
    for name in columns.tags:
        if columns.is_binned(name) or fold(name) in filtered:
            raise InputError(f'"{name}" holds tags, so bins and where cannot apply to it. Use a yes/no column instead.')
        if columns.control:
            raise InputError(
                "Tags cannot be compared within strata. Leave control out, or take one stratum at a time: "
                + option("where", {columns.control[0]: ["VALUE"]})
            )


def _with_values(columns: Columns, options: Options) -> Columns:
    """Add the options that name values."""
    outcomes = [name for name in (columns.decision, columns.label) if name is not None]
    outcomes += columns.tags
    named = {side: texts_by_column(by_column(side, options.get(side), outcomes)) for side in ("positive", "negative")}
    spellings = columns.named
    for setting in ("missing", "exclude", "where"):
        given = options.get(setting)
        others = list(map(str, given)) if isinstance(given, Mapping) else []
        chosen = by_column(setting, given, [*others, *spellings])
        spellings += list(chosen)
        if setting != "missing":
            _refuse_unclear_conditions(setting, chosen)
        named[setting] = texts_by_column(chosen)
    # A blank is always missing, so on the command line "sex=" can stand for the empty list.
    named["missing"] = {column: tuple(filter(None, texts)) for column, texts in named["missing"].items()}
    where = named.pop("where")
    for column in dict.fromkeys([*outcomes, *named["missing"]]):
        _refuse_two_meanings(column, named)
    return replace(
        columns,
        positive=named["positive"],
        negative=named["negative"],
        missing=named["missing"],
        exclude=named["exclude"],
        where=where,
    )


def _refuse_unclear_conditions(setting: str, chosen: Mapping[str, Any]) -> None:
    for column, given in chosen.items():
        if isinstance(given, Mapping | slice) or callable(given):
            raise InputError(f"{setting} takes values, or a range as text: {option(setting, {column: '25..40'})}")
        if isinstance(given, tuple) and len(given) == 2 and not any(isinstance(end, str) for end in given):
            low, high = (text_of(end) or "" for end in given)
            raise InputError(
                f'In {setting}, {given} may be two values or a range. Write [{low}, {high}] or "{low}..{high}".'
            )
        if setting == "where" and isinstance(given, list | tuple) and not given:
            raise InputError(f'where names no value of "{column}", so it would keep nobody. Name one, or leave it out.')


def _refuse_two_meanings(column: str, settings: Mapping[str, Values]) -> None:
    meanings: dict[str, str] = {}
    for setting, named in settings.items():
        for value in named.get(column, ()):
            if meanings.setdefault(fold(value), setting) != setting:
                raise InputError(
                    f'"{value}" of "{column}" is named in both {meanings[fold(value)]} and {setting}. Name it once.'
                )


def by_column(setting: str, given: Any, columns: Sequence[str]) -> dict[str, Any]:
    """Check that a setting such as `positive` maps columns that are in use, and spell them alike."""
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        example = {columns[0] if columns else "column": given}
        raise InputError(f"{setting} must name its column: {option(setting, example)}")
    spelled = {fold(name): name for name in columns}
    found = {}
    for name, value in given.items():
        if fold(name) not in spelled:
            raise InputError(f'{setting} names "{name}", which is not a column it applies to. {closest(name, columns)}')
        if spelled[fold(name)] in found:
            raise InputError(f'{setting} names "{name}" twice, in different spellings. Name it once.')
        found[spelled[fold(name)]] = value
    return found


def edges_by_column(given: Any, columns: Sequence[str]) -> dict[str, tuple[float, ...]]:
    """Check `bins` for some columns."""
    return {name: number_edges(name, edges) for name, edges in by_column("bins", given, columns).items()}


def texts_by_column(chosen: Mapping[str, Any]) -> dict[str, tuple[str, ...]]:
    """The values that a setting names for each column, as text."""
    return {column: tuple(text_of(value) or "" for value in several(given)) for column, given in chosen.items()}
