"""The policy: one strictly checked file that the gate, the mitigators and the monitor all read."""

import contextlib
import datetime
import hashlib
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, get_args

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PrivateAttr,
    ValidationError,
    create_model,
    model_validator,
)

from evenhand.data.columns import Columns, refuse_others
from evenhand.data.options import JOBS, OPTIONS, READING, FileOptions, Form, flag_of
from evenhand.data.toml import read_toml
from evenhand.data.values import fold
from evenhand.errors import InputError, closest, listing, quoted
from evenhand.govern.files import files_under
from evenhand.govern.measures import MEASURES, Bound, BoundKind, By, Measure, Need, Side
from evenhand.govern.measures.base import has_binary_decisions
from evenhand.output import PathLike, json_text
from evenhand.parts import Encodable, Json

if TYPE_CHECKING:
    from pydantic_core import ErrorDetails

    from evenhand.ranking.auditing import Counted

FORMAT = 1
ROLES = ("data science", "legal", "domain", "ethics", "affected community")
_ALWAYS_HASHED = {
    "data": "groups favorable decision score threshold label positive negative count weight control reference bins "
    "task drop_missing features id sheet encoding decimal",
    "ranking": "user item rank k request items item_groups creator creators merit users user_groups relevant gain "
    "completed bins",
    "gate": "confidence judge max_missing_share min_group_size expected_groups max_increase",
}
"""Stored approvals rest on these keys in this order. The other keys of these tables are hashed only if they are set."""

Words = Annotated[list[str], BeforeValidator(lambda given: [given] if isinstance(given, str) else given)]
Share = Annotated[float, Field(ge=0, le=1)]
Date = Annotated[datetime.date, BeforeValidator(lambda v: datetime.date.fromisoformat(v) if isinstance(v, str) else v)]


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False, defer_build=True)


class ModelTable(_Table):
    """`[model]`: what is governed."""

    name: str
    version: str | None = None
    owner: str | None = None
    purpose: str | None = None
    files: Words = []
    predictor: str | None = None


_FIELDS: dict[Form, Any] = {
    Form.TEXT: (str | None, None),
    Form.NUMBER: (float | None, None),
    Form.FLAG: (bool, False),
    Form.NAMES: (Words, []),
    Form.LIST: (str | list[str] | None, None),
    Form.VALUES: (dict[str, Any], {}),
    Form.EDGES: (dict[str, list[float]], {}),
}
"""The type and default of each form of option that a policy can hold."""
_EXAMPLES = {
    Form.TEXT: '{} = "..."',
    Form.FLAG: "{} = true",
    Form.VALUES: '{} = {{ COLUMN = ["VALUE"] }}',
    Form.EDGES: "{} = {{ COLUMN = [25, 40] }}",
}


def _with_options(own: type[_Table], names: Iterable[str]) -> Any:
    """A table with its own keys, and one more for each of some `OPTIONS`."""
    forms = {name: OPTIONS[name].form for name in names if name not in own.model_fields}
    fields = {name: _FIELDS[form] for name, form in forms.items() if form in _FIELDS}
    return create_model(own.__name__, __base__=own, __doc__=own.__doc__, __module__=__name__, **fields)


class _OptionTable(_Table):
    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

    def options(self) -> dict[str, Any]:
        """Its keys that are in `OPTIONS`."""
        return {name: value for name, value in self if name in OPTIONS}


class DataTable(_OptionTable):
    """`[data]`: these keys, and every option that says how to read data."""

    groups: Annotated[Words, Field(min_length=1)]
    favorable: Literal["positive", "negative"]
    reference: dict[str, Any] = {}
    features: Words = []
    id: str | None = None


if not TYPE_CHECKING:
    DataTable = _with_options(DataTable, OPTIONS)


class RankingTable(_OptionTable):
    """`[ranking]`: in place of `[data]`, the tables and columns of `evenhand.ranking.audit`."""

    user: str = "user"
    item: str = "item"
    rank: str = "rank"
    k: int | None = None
    request: str | None = None
    items: str | None = None
    item_groups: Words = []
    creator: str | None = None
    creators: str | None = None
    merit: str | None = None
    users: str | None = None
    user_groups: Words = []
    relevant: str | None = None
    gain: str | None = None
    completed: str | None = None
    bins: dict[str, list[float]] = {}
    first_rank: Literal[0, 1] = 1


if not TYPE_CHECKING:
    RankingTable = _with_options(RankingTable, JOBS["ranking"])


class Limit(_Table):
    """`[[limit]]`: one bound on one criterion."""

    criterion: str
    name: str | None = None
    min_ratio: Annotated[float, Field(gt=0, le=1)] | None = None
    max_difference: Annotated[float, Field(ge=0)] | None = None
    min_value: float | None = None
    max_value: float | None = None
    by: Annotated[list[Words], Field(min_length=1)] | None = None
    binding: bool = True
    rationale: str | None = None
    graph: str | None = None

    @model_validator(mode="after")
    def _one_bound(self) -> Self:
        if self.criterion not in MEASURES:
            raise ValueError(f'there is no criterion "{self.criterion}". {closest(self.criterion, MEASURES)}')
        measure = self.measure
        stated = self._stated_bounds()
        takes_default = not stated and measure.default_bound is not None
        has_one = len(stated) == 1 and stated[0].kind in measure.bounds
        if not (has_one or takes_default):
            raise ValueError(f"{self.criterion} needs exactly one of: {', '.join(measure.bounds)}")
        if measure.share and (self.max_difference or 0) >= 1:
            raise ValueError("max_difference is a share, so five points is 0.05")
        if measure.needs_graph != (self.graph is not None):
            raise ValueError("graph, a TOML file of edges, goes with counterfactual_fairness and nothing else")
        return self

    def _stated_bounds(self) -> list[Bound]:
        return [Bound(kind, getattr(self, kind)) for kind in get_args(BoundKind) if getattr(self, kind) is not None]

    @property
    def measure(self) -> Measure[Any]:
        """How its criterion is measured."""
        return MEASURES[self.criterion]

    @property
    def key(self) -> str:
        """What waivers and alerts call it."""
        return self.name or self.criterion

    @property
    def bound(self) -> Bound:
        """The kind of bound, and its value."""
        stated = self._stated_bounds()
        bound = stated[0] if stated else self.measure.default_bound
        assert bound is not None
        return bound


class GivenUp(_Table):
    """`[[given_up]]`: a criterion that the team knows it does not meet."""

    criterion: str
    reason: str


class Waiver(_Table):
    """`[[waiver]]`: a limit that does not bind up to and including a date."""

    limit: str
    reason: str
    expires: Date
    approved_by: str | None = None


class GateTable(_Table):
    """`[gate]`: how evidence is judged."""

    confidence: Annotated[float, Field(ge=0.5, lt=1)] = 0.95
    judge: Literal["interval", "point"] = "interval"
    max_missing_share: Share = 0.05
    min_group_size: Annotated[int, Field(ge=0)] = 0
    expected_groups: dict[str, Words] = {}
    max_increase: Share | None = None
    max_dropped_gap: Share = 0.05


class ReviewTable(_Table):
    """`[review]`: the board."""

    required: bool = False
    roles: Annotated[Words, Field(min_length=1)] = list(ROLES)
    every_days: Annotated[int, Field(gt=0, le=3660)] = 91
    folder: str = "reviews"
    evidence: Words = []
    dissent_blocks: bool = True


class MonitorTable(_Table):
    """`[monitor]`: alarms in production."""

    false_alarm_rate: Annotated[float, Field(gt=0, le=0.5)] = 0.05
    segments: Words = []
    features: Words = []
    bins: dict[str, list[float]] = {}
    plan: str | None = None


class PolicyTables(_Table, Encodable):
    """What a policy says, apart from where its file is. A packet records this."""

    format: int
    model: ModelTable
    data: DataTable
    limit: Annotated[list[Limit], Field(min_length=1)]
    ranking: RankingTable | None = None
    given_up: list[GivenUp] = []
    waiver: list[Waiver] = []
    gate: GateTable = Field(default_factory=GateTable)
    review: ReviewTable = Field(default_factory=ReviewTable)
    monitor: MonitorTable = Field(default_factory=MonitorTable)

    def encoded(self) -> Json:
        """The keys that were given, so a policy that an earlier version recorded gains none."""
        return self.model_dump(mode="json", exclude_unset=True)

    @classmethod
    def decoded(cls, plain: object) -> Self:
        return cls.model_validate(plain)

    @classmethod
    def json_schema(cls) -> Json:
        schema = cls.model_json_schema()
        definitions = schema.pop("$defs")
        whole: Json = _inlined(schema, definitions)
        return whole


def _inlined(schema: Any, definitions: Json) -> Any:
    """A JSON Schema without references, which can be put inside another."""
    if isinstance(schema, list):
        return [_inlined(item, definitions) for item in schema]
    if not isinstance(schema, dict):
        return schema
    if "$ref" in schema:
        return _inlined(definitions[schema["$ref"].removeprefix("#/$defs/")], definitions)
    return {key: _inlined(value, definitions) for key, value in schema.items()}


class Policy(PolicyTables):
    """A team's choice of criteria, limits and review. Read one with `Policy.load`.

    Examples
    --------
    >>> policy = Policy.load({
    ...     "format": 1, "model": {"name": "credit"}, "limit": [{"criterion": "four_fifths"}],
    ...     "data": {"groups": ["sex"], "decision": "approved", "favorable": "positive"},
    ... })
    >>> policy.mitigator().min_ratio
    0.8
    """

    _folder: Path = PrivateAttr(default_factory=Path)
    _file: Path | None = None
    _sha256: str = ""

    @classmethod
    def load(cls, given: "PolicyLike") -> "Policy":
        """Check a TOML file, or a dict of the same shape. Paths in it are relative to the file."""
        if isinstance(given, Policy):
            return given
        tables = dict(given) if isinstance(given, Mapping) else read_toml(given)
        name = "The policy" if isinstance(given, Mapping) else f'"{given}"'
        if isinstance(tables.get("format"), int) and tables["format"] != FORMAT:
            raise InputError(
                f"{name} has format {tables['format']}, but this Evenhand reads format {FORMAT}. Upgrade it."
            )
        if isinstance(tables.get("ranking"), dict):
            if "data" in tables:
                raise InputError(f"{name} has both [data] and [ranking]. Give decisions and rankings a policy each.")
            tables["data"] = _data_of_ranking(tables["ranking"])
        try:
            policy = cls.model_validate(tables)
            policy._agree()
        except ValidationError as error:
            problems = sorted(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
            raise InputError(f"{name} is not valid. {' '.join(map(_explained, problems[:4]))}") from None
        except InputError as error:
            raise InputError(f"{name} is not valid. {error}") from None
        content = policy._canonical().encode() if isinstance(given, Mapping) else Path(given).read_bytes()
        policy._sha256 = hashlib.sha256(content).hexdigest()
        if not isinstance(given, Mapping):
            policy._file = Path(given).resolve()
            policy._folder = policy._file.parent
        return policy

    def tables(self) -> PolicyTables:
        """What it says, with every default written out."""
        return PolicyTables.decoded(self.model_dump(mode="json"))

    def _canonical(self) -> str:
        """The text that stands for a policy with no file. A key that is added to Evenhand later does not change it."""
        tables = self.model_dump(mode="json")
        stated = self.model_dump(mode="json", exclude_defaults=True)
        for name, keys in _ALWAYS_HASHED.items():
            if tables[name] is not None:
                always = {key: tables[name][key] for key in keys.split()}
                tables[name] = always | dict(sorted(stated.get(name, {}).items()))
        return json_text(tables)

    def _agree(self) -> None:
        """Check what the tables say of each other."""
        provided = self._provided()
        keys = [limit.key for limit in self.limit]
        for limit in self.limit:
            for need in limit.measure.needs:
                if need not in provided:
                    homes = _tables_with(need) or ["data"]
                    raise InputError(f"{limit.criterion} needs {need} in [{homes[0]}].")
            self.comparisons(limit)
        for name in self.gate.expected_groups:
            self._attribute(name)
        for waiver in self.waiver:
            if keys.count(waiver.limit) != 1:
                raise InputError(
                    f'A waiver must name exactly one limit, by its name or criterion, but "{waiver.limit}" does not. '
                    f"{closest(waiver.limit, keys)}"
                )
        for item in self.given_up:
            if item.criterion not in MEASURES:
                raise InputError(
                    f'[[given_up]] names "{item.criterion}", which is no criterion. {closest(item.criterion, MEASURES)}'
                )
        if self.review.required and not self.model.files:
            raise InputError("A required review binds approvals to the model, so [model] needs files = [...].")
        if len({role_folder(role) for role in self.review.roles} - {""}) < len(self.review.roles):
            raise InputError("Each role in [review] needs a name of its own.")

    def _provided(self) -> set[Need]:
        """Which of the things that a measure may need this policy gives."""
        columns = self.columns
        ranking = self.ranking
        given: dict[Need, object] = {
            Need.DECISION: has_binary_decisions(columns),
            Need.LABEL: columns.label,
            Need.SCORE: columns.score and not columns.task,
            Need.CONTROL: columns.control,
            Need.FEATURES: self.data.features,
            Need.PREDICTOR: self.model.predictor,
            Need.REGRESSION: columns.task == "regression",
            Need.USER_GROUPS: ranking and ranking.user_groups,
            Need.RELEVANT: ranking and ranking.relevant,
            Need.COMPLETED: ranking and ranking.completed,
            Need.ITEM_GROUPS: ranking and ranking.item_groups,
            Need.MERIT: ranking and ranking.merit,
        }
        return {need for need, value in given.items() if value}

    def _attribute(self, name: str) -> str:
        spelled = {fold(group): group for group in self.data.groups}
        if fold(name) not in spelled:
            raise InputError(f'"{name}" is not one of the groups in [data]. {closest(name, self.data.groups)}')
        return spelled[fold(name)]

    @property
    def sha256(self) -> str:
        """The hash of the file's bytes."""
        return self._sha256

    @property
    def columns(self) -> Columns:
        """The columns, as a tally takes them."""
        return Columns.of(**self.data.options())

    @property
    def needs_bins(self) -> bool:
        """Whether its data must be counted with score bins."""
        return any(limit.measure.needs_bins for limit in self.limit) or not self.columns.decided

    @contextlib.contextmanager
    def advising(self) -> Iterator[None]:
        """Where an error in the block advises options that only the policy can give, say how to write them there."""
        try:
            yield
        except InputError as error:
            words = set(re.findall(r"--[a-z-]+", str(error)))
            advised = [name for name in OPTIONS if flag_of(name) in words and name not in READING]
            if not advised:
                raise
            table = "[ranking]" if self.ranking else "[data]"
            keys = listing(_EXAMPLES.get(OPTIONS[name].form, "{} = ...").format(name) for name in advised)
            advice = f"With a policy, write such options under {table}, as in {keys}."
            if "bins" in advised and (self.monitor.segments or self.monitor.features):
                advice += " The bins of a segment or a feature go under [monitor]."
            raise InputError(f"{error}\n{advice}") from error

    def counted_log(self, data: Any, reading: FileOptions) -> "Counted":
        """A recommender's log, counted by the tables in `[ranking]`."""
        from evenhand.ranking.auditing import Counted, tables_of

        assert self.ranking is not None
        options = {name: value for name, value in self.ranking.options().items() if name != "bins"}
        tables = {name: value for name, value in self.ranking if name not in options}
        refuse_others("A job that has a policy", READING, reading)
        options |= {name: value for name, value in reading.items() if value is not None}
        return Counted.of(data, tables_of(**tables | self._ranking_files()), options)

    def _ranking_files(self) -> dict[str, Path]:
        """The tables that `[ranking]` names, by key."""
        names = {key: getattr(self.ranking, key, None) for key in ("items", "creators", "users", "relevant")}
        files = {key: self.path(name) for key, name in names.items() if name}
        if "relevant" in files and not files["relevant"].suffix:
            del files["relevant"]  # It is a column of the log.
        return files

    def named_files(self) -> tuple[Path, ...]:
        """The policy's own file, and every file and folder that it depends on. No output may replace or enter one."""
        graphs = [limit.graph for limit in self.limit if limit.graph]
        named = [self.path(name) for name in (*self.model.files, *self.review.evidence, *graphs)]
        named += self._ranking_files().values()
        named += [self.path(self.review.folder) / role_folder(role) for role in self.review.roles]
        for folder in [path for path in named if path.is_dir()]:
            home = folder.resolve()
            with contextlib.suppress(OSError):  # Whatever reads the folder says what is wrong with it.
                named += [file for file in files_under(folder) if not file.resolve().is_relative_to(home)]
        if self.model.predictor:
            module = self.model.predictor.partition(":")[0]
            named.append(Path(module.replace(".", "/") + ".py"))
        if self._file:
            named.append(self._file)
        return tuple(path.resolve() for path in named)

    def path(self, name: str) -> Path:
        """A file that the policy names."""
        return self._folder / name

    def last_waiver(self, limit: Limit) -> Waiver | None:
        """The waiver of a limit that expires last, even if it has expired."""
        own = [waiver for waiver in self.waiver if waiver.limit == limit.key]
        own.sort(key=lambda waiver: waiver.expires)
        return own[-1] if own else None

    def attributes(self, side: Side) -> list[str]:
        """The attributes of the people, the users or the creators."""
        if self.ranking and side is Side.USERS:
            return self.ranking.user_groups
        if self.ranking and side is Side.CREATORS:
            return self.ranking.item_groups
        return self.data.groups

    def comparisons(self, limit: Limit) -> list[By]:
        """The sets of attributes that a limit applies to: by default, each attribute alone."""
        own = self.attributes(limit.measure.side)
        found = []
        for listed in limit.by or [[name] for name in own]:
            by = tuple(dict.fromkeys(self._attribute(name) for name in listed))
            if not by or not set(by) <= set(own):
                raise InputError(f"Each list in `by` needs one or more of {quoted(own)}.")
            found.append(by)
        return list(dict.fromkeys(found))

    def mitigator(self, estimator: Any = None, method: Any = None, *, limit: str | None = None, **settings: Any) -> Any:
        """An unfitted mitigator for a limit. Fit it with all the attributes: that bounds each of them alone too.

        Parameters
        ----------
        method : class, optional
            The default is `GroupThresholds`.
        limit : str, optional
            Which limit, if several bind.
        **settings
            Anything else for the method. A stricter `min_ratio` or `tolerance` leaves the gate room to pass.
        """
        from evenhand.mitigate import GroupThresholds
        from evenhand.mitigate.program import CONSTRAINTS

        constraints = {criterion: name for name, criterion in CONSTRAINTS.items()}
        constraints["four_fifths"] = "demographic_parity"
        candidates = [one for one in self.limit if one.criterion in constraints]
        if limit:
            usable = [one for one in candidates if one.key == limit]
        else:
            usable = [one for one in candidates if one.binding]
        if len(usable) != 1:
            choices = [one.key for one in candidates]
            raise InputError(
                f"A mitigator meets one limit on parity, opportunity or odds. Choose it with --limit (in Python, "
                f"limit=). {closest('', choices)}"
            )
        bound = usable[0].bound
        own: dict[str, Any] = {
            "constraint": constraints[usable[0].criterion],
            "confidence": self.gate.confidence,
            "favorable": self.data.favorable,
        }
        if bound.kind == "min_ratio" and "tolerance" not in settings:
            own["min_ratio"] = bound.value
        else:
            own["tolerance"] = bound.value
        if "pos_label" not in settings:
            own["pos_label"] = self._class_of_positive_decision()
            if estimator is None and self.data.score_direction == "opposite":
                raise InputError(
                    "The policy's score_direction is opposite, but a mitigator on bare scores takes high as positive. "
                    "Give it the estimator, or fit the rule with `evenhand mitigate --policy`."
                )
        return (method or GroupThresholds)(estimator, **own | settings)

    def _class_of_positive_decision(self) -> str | int | None:
        """The value of the label that calls for the positive decision. None stands for 1, true or yes."""
        columns = self.columns
        label = self.data.label or ""
        positive = columns.positive.get(label, ())
        negative = columns.negative.get(label, ())
        if columns.label_direction != "opposite":
            return positive[0] if len(positive) == 1 else None
        if len(negative) == 1:
            return negative[0]
        if positive or negative:
            raise InputError(
                f'The policy\'s label_direction is opposite, so a mitigator needs the one negative value of "{label}". '
                "Name it in negative under [data], or give pos_label=."
            )
        return 0


PolicyLike = Policy | PathLike | Mapping[str, Any]
"""A policy, its TOML file, or a dict of the same shape."""


def _data_of_ranking(ranking: Json) -> Json:
    """The `[data]` that `[ranking]` implies: the attributes of both sides."""
    groups = []
    for key in ("user_groups", "item_groups"):
        named = ranking.get(key, [])
        groups += named if isinstance(named, list) else [named]
    return {"groups": groups, "favorable": "positive", "missing": ranking.get("missing", {})}


def role_folder(role: str) -> str:
    """The folder of a role's records."""
    return re.sub(r"[\W_]+", "-", fold(role)).strip("-")


_TABLES: dict[str, type[_Table]] = {
    "": Policy,
    "model": ModelTable,
    "data": DataTable,
    "ranking": RankingTable,
    "limit": Limit,
    "given_up": GivenUp,
    "waiver": Waiver,
    "gate": GateTable,
    "review": ReviewTable,
    "monitor": MonitorTable,
}


def _tables_with(key: str) -> list[str]:
    """The tables that have a key. The top of the file is ""."""
    return [name for name, table in _TABLES.items() if key in table.model_fields]


def _explained(problem: "ErrorDetails") -> str:
    """One of pydantic's complaints, in the terms of the TOML file."""
    location = problem["loc"]
    names = [step for step in location if isinstance(step, str)]
    table = ""
    place = "At the top"
    if len(location) > 1:
        table = names.pop(0)
        place = f"In [{table}]"
        if isinstance(location[1], int):
            place += f" number {location[1] + 1}"
    key = names[0] if names else ""

    if problem["type"] == "extra_forbidden":
        homes = [f"[{name}]" if name else "the top" for name in _tables_with(key)]
        advice = f"It belongs in {' or '.join(homes)}." if homes else closest(key, _TABLES[table].model_fields)
        return f'{place}, "{key}" is not a key. {advice}'
    if problem["type"] == "missing":
        return f'{place}, "{key}" is missing.'
    if problem["type"] == "list_type" and key in _TABLES:
        return f"Write [[{key}]], with two brackets."
    message = problem["msg"].removeprefix("Value error, ").rstrip(".")
    if not key:
        return f"{place}, {message}."
    return f"{place}, {key} is {problem['input']!r}: {message[0].lower()}{message[1:]}."
