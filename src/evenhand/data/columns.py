"""Which column plays which part: the same words in Python, on the command line and in a policy."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from evenhand.data.values import fold, text_of
from evenhand.errors import InputError, closest, option
from evenhand.result import Json

MAX_ATTRIBUTES = 10

Names = str | Sequence[str] | None


def names_of(names: Names) -> tuple[str, ...]:
    """One name or several, as a tuple without repeats."""
    given = () if names is None else (names,) if isinstance(names, str) else tuple(names)
    if len(given) > 100_000 or (hasattr(names, "dtype") and not hasattr(names, "inferred_type")):
        raise InputError("Give the names of columns here, and the columns themselves in data.")
    return tuple({fold(name): str(name) for name in given}.values())


@dataclass(frozen=True)
class Columns:
    """The checked settings that turn rows into a tally. See `evenhand.tally` for their meaning."""

    groups: tuple[str, ...] = ()
    decision: str | None = None
    score: str | None = None
    threshold: float | None = None
    label: str | None = None
    positive: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    negative: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    count: str | None = None
    weight: str | None = None
    control: tuple[str, ...] = ()
    bins: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    task: str | None = None
    """"regression" or "multiclass". None is a yes-or-no decision."""
    drop_missing: bool = False

    @classmethod
    def of(cls, **given: Any) -> "Columns":
        """Check settings as users write them. One that is None keeps its default."""
        values = {name: value for name, value in given.items() if value is not None}
        for role in ("decision", "score", "label", "count", "weight"):
            if not isinstance(values.get(role, ""), str):
                raise InputError(f"{role}= takes the name of a column. Put the values themselves in data.")
        for role in ("groups", "control"):
            values[role] = names_of(values.get(role))
        keys = values["groups"] + values["control"]
        if len(names_of(keys)) < len(keys):
            raise InputError("A column cannot be both a group and a control. Name it once.")
        if len(keys) > MAX_ATTRIBUTES:
            raise InputError(f"{len(keys)} attributes is over the limit of {MAX_ATTRIBUTES}. Take a few at a time.")
        outcomes = [values[role] for role in ("decision", "label") if role in values]
        for side in ("positive", "negative"):
            chosen = by_column(side, values.get(side), outcomes)
            values[side] = {name: tuple(text_of(v) or "" for v in _several(value)) for name, value in chosen.items()}
        values["bins"] = {name: _edges(name, e) for name, e in by_column("bins", values.get("bins"), keys).items()}
        if values.setdefault("task", None) not in (None, "binary", "regression", "multiclass"):
            raise InputError(f'task is "{values["task"]}". Give "binary", "regression" or "multiclass".')
        if values["task"] == "binary":
            values["task"] = None
        elif values["task"] == "regression" and "decision" in values and "score" not in values:
            values["score"] = values.pop("decision")
        unused = {"regression": ("decision", "threshold"), "multiclass": ("score", "threshold")}.get(values["task"], ())
        if unused and (wrong := [name for name in (*unused, "positive") if values.get(name) not in (None, {})]):
            raise InputError(f"{wrong[0]} has no meaning for task {values['task']}. Leave it out.")
        if "threshold" in values:
            if "score" not in values or "decision" in values:
                raise InputError("A threshold turns a score into the decision. Give it with --score, not --decision.")
            values["threshold"] = float(values["threshold"])
            if not math.isfinite(values["threshold"]):
                raise InputError(f"The threshold is {values['threshold']}. Give a finite number.")
        return cls(**values)

    @classmethod
    def among(cls, arguments: Mapping[str, Any], **instead: Any) -> "Columns":
        """Check those of a function's arguments that are column settings."""
        return cls.of(**{item.name: arguments.get(item.name) for item in fields(cls)} | instead)

    def grouped(self) -> "Columns":
        """These settings, once it is known that they name an attribute."""
        if not self.groups:
            raise InputError('Name at least one protected attribute: --group sex (in Python, groups=["sex"])')
        return self

    def meaning_of(self, column: str | None) -> Json:
        """The `positive` and `negative` settings for one column alone."""
        return {
            side: {k: v for k, v in getattr(self, side).items() if k == column} for side in ("positive", "negative")
        }

    @property
    def keys(self) -> tuple[str, ...]:
        """The columns whose values are kept apart."""
        return self.groups + self.control

    @property
    def decided(self) -> bool:
        """Whether there are decisions, given or made from a score."""
        return self.decision is not None or self.threshold is not None

    @property
    def named(self) -> list[str]:
        """Every column that these settings read."""
        roles = (self.decision, self.score, self.label, self.count, self.weight)
        return [*self.keys, *(name for name in roles if name is not None)]

    def to_dict(self) -> Json:
        """The settings that differ from their defaults, as JSON that `of` accepts."""
        values = {item.name: getattr(self, item.name) for item in fields(self)}
        return {
            name: {k: list(v) for k, v in value.items()}
            if isinstance(value, Mapping)
            else list(value)
            if isinstance(value, tuple)
            else value
            for name, value in values.items()
            if value or isinstance(value, float)
        }


def by_column(setting: str, given: Any, columns: Sequence[str]) -> dict[str, Any]:
    """Check that a setting such as `positive` maps columns that are in use, and spell them alike."""
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        example = {columns[0] if columns else "column": given}
        raise InputError(f"{setting} must name its column: {option(setting, example)}")
    spelled = {fold(name): name for name in columns}
    for name in given:
        if fold(name) not in spelled:
            raise InputError(f'{setting} names "{name}", which is not a column it applies to. {closest(name, columns)}')
    return {spelled[fold(name)]: value for name, value in given.items()}


def _several(value: Any) -> Iterable[Any]:
    return value if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def _edges(name: str, given: Any) -> tuple[float, ...]:
    try:
        edges = tuple(float(edge) for edge in _several(given))
    except (TypeError, ValueError):
        edges = ()
    if not edges or not all(map(math.isfinite, edges)) or any(a >= b for a, b in itertools.pairwise(edges)):
        raise InputError(f'The bins of "{name}" must be rising numbers, as in {option("bins", {name: [25, 40, 62]})}')
    return edges


def bin_names(edges: Sequence[float]) -> list[str]:
    """What each range is called. An edge belongs to the range above it."""
    text = [text_of(edge) for edge in edges]
    return [f"under {text[0]}", *(f"{a} to under {b}" for a, b in itertools.pairwise(text)), f"{text[-1]} or over"]
