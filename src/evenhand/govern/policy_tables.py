"""The tables of a policy file and their keys, each checked on its own."""

import datetime
from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, get_args

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    create_model,
    model_validator,
)

from evenhand.data.columns import PROBABILITIES, names_of
from evenhand.data.options import JOBS, OPTIONS, TABLE, Form
from evenhand.data.tag_option import declared_tags
from evenhand.errors import closest
from evenhand.govern.measures import MEASURES, Bound, BoundKind, Measure
from evenhand.parts import Encodable, Json

if TYPE_CHECKING:
    from pydantic_core import ErrorDetails


ROLES = ("data science", "legal", "domain", "ethics", "affected community")

Words = Annotated[list[str], BeforeValidator(lambda given: [given] if isinstance(given, str) else given)]
AttributeUse = Literal["only to compare models", "in training only", "inferred from the features", "at decision time"]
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
    attribute_use: AttributeUse | None = None
    candidate: str | None = None


_FIELDS: dict[Form, Any] = {
    Form.TEXT: (str | None, None),
    Form.TEXTS: (str | list[str] | None, None),
    Form.NUMBER: (float | None, None),
    Form.FLAG: (bool, False),
    Form.NAMES: (Words, []),
    Form.LIST: (str | list[str] | None, None),
    Form.VALUES: (dict[str, Any], {}),
    Form.TAGS: (str | list[str] | dict[str, str | list[str]] | None, None),
    Form.RENAMES: (dict[str, dict[str, Any]], {}),
    Form.EDGES: (dict[str, list[float] | list[Date]], {}),
}
"""The type and default of each form of option that a policy can hold."""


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

    groups: Words = []
    favorable: Literal["positive", "negative"]
    reference: dict[str, Any] = {}
    features: Words = []

    @model_validator(mode="before")
    @classmethod
    def _with_tags_among_groups(cls, table: Any) -> Any:
        if not isinstance(table, dict) or not table.get("tags"):
            return table
        groups = table.get("groups", [])
        if not isinstance(groups, str | list):
            return table
        return table | {"groups": list(names_of([*names_of(groups), *declared_tags(table["tags"])]))}

    @model_validator(mode="before")
    @classmethod
    def _with_outcome_as_score(cls, table: Any) -> Any:
        """`outcome`, the word of `evenhand.adjusted`, is short for the score of a regression."""
        if not isinstance(table, dict) or "outcome" not in table:
            return table
        if table.keys() & {"decision", "score", "selected"} or table.get("task", "regression") != "regression":
            raise ValueError(
                "outcome is an amount such as a rate or pay, and takes the place of decision, score and task. A policy "
                "has one set of rows and one favorable direction, so limits on approvals and limits on a price need a "
                "policy each: move outcome and its limits to a second file, with where to keep the booked loans. "
                'For what really happened to each person, write label = "COLUMN"'
            )
        rest = {key: value for key, value in table.items() if key != "outcome"}
        return rest | {"score": table["outcome"], "task": "regression"}

    @property
    def attributes(self) -> list[str]:
        """What people are compared by: the groups, or the one attribute that the probabilities form."""
        return [PROBABILITIES] if self.probabilities else self.groups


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
    score: str | None = None
    positive: dict[str, Any] = {}
    negative: dict[str, Any] = {}
    same: dict[str, dict[str, Any]] = {}

    def options(self) -> dict[str, Any]:
        """Its keys that say how to read any table."""
        return {name: value for name, value in self if name in TABLE}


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
    factors: Words = []
    categorical: Words = []
    linear: bool | Words = False
    keep_missing: Words = []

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
        if measure.needs_factors and not self.factors:
            raise ValueError(f'{self.criterion} needs the legitimate factors: factors = ["COLUMN"]')
        if not measure.needs_factors and (self.factors or self.categorical or self.linear or self.keep_missing):
            raise ValueError("factors, categorical, linear and keep_missing go with an adjusted gap and nothing else")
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
    random_labels: bool = False
    incumbent_positive: Words = []
    incumbent_negative: Words = []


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
    min_drift: Annotated[float, Field(ge=0, le=1)] = 0.1
    max_silence_days: Annotated[int, Field(ge=1, le=3660)] | None = None
    segments: Words = []
    features: Words = []
    bins: dict[str, list[float]] = {}
    plan: str | None = None
    version_column: str | None = None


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


_TABLES: dict[str, type[_Table]] = {
    "": PolicyTables,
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


def tables_with(key: str) -> list[str]:
    """The tables that have a key. The top of the file is ""."""
    return [name for name, table in _TABLES.items() if key in table.model_fields]


def explained(problem: "ErrorDetails") -> str:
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
        homes = [f"[{name}]" if name else "the top" for name in tables_with(key)]
        advice = f"It belongs in {' or '.join(homes)}." if homes else closest(key, _TABLES[table].model_fields)
        return f'{place}, "{key}" is not a key. {advice}'
    if problem["type"] == "missing" and key == "favorable":
        return (
            f'{place}, "favorable" is missing. Write favorable = "positive" if the positive decision, or a higher '
            'amount, is good for the person, and otherwise favorable = "negative".'
        )
    if problem["type"] == "missing":
        return f'{place}, "{key}" is missing.'
    if problem["type"] == "list_type" and key in _TABLES:
        return f"Write [[{key}]], with two brackets."
    message = problem["msg"].removeprefix("Value error, ").rstrip(".")
    if problem["type"] == "value_error" and key == "data":
        return f"In [data], {message}."
    if not key:
        return f"{place}, {message}."
    return f"{place}, {key} is {problem['input']!r}: {message[0].lower()}{message[1:]}."
