"""What every result shares: its heading, saving and loading, and the one lazy hook into `evenhand.report`."""

import functools
import importlib
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, ClassVar, ParamSpec, Self, TypedDict, TypeVar

from evenhand.errors import InputError
from evenhand.json_pieces import json_pieces
from evenhand.output import PathLike, replacing, write_text
from evenhand.parts import Encodable, Group, Json, Part, changed, from_plain, read_key, to_plain
from evenhand.version import __version__
from evenhand.words import Words, WordsLike, check_withhold_under, date_made

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMAT = 1
KINDS = {
    "audit": "assess.auditing.result:Audit",
    "scan": "assess.auditing.scan_result:Scan",
    "sample_size": "assess.auditing.sample_size:SampleSize",
    "adjusted": "assess.adjusting.results:Adjusted",
    "proxies": "assess.causes.results:Proxies",
    "individual": "assess.causes.results:Individual",
    "counterfactual": "assess.causes.results:Counterfactual",
    "matched_files": "assess.matching.results:MatchedFiles",
    "explain": "assess.change.explanation:Explanation",
    "combined": "assess.combined:Combined",
    "comparison": "mitigate.comparison:Comparison",
    "ranking": "ranking.auditing:RankingAudit",
    "reranking": "ranking.reranking:Reranking",
    "gate": "govern.gate:Gate",
    "review": "govern.review:Packet",
    "funnel": "govern.funnels.results:Funnel",
    "impact": "govern.impact:Impact",
    "law144": "govern.law144:Law144",
    "side_by_side": "monitor.side_by_side:SideBySide",
    "monitor": "monitor.monitor:Status",
    "overview": "monitor.overview:Overview",
}
"""Where the type of each kind of result lives. It is imported only when such a result is loaded."""


def check_confidence(confidence: float) -> float:
    """The error rate that goes with a confidence level."""
    if not 0.5 <= confidence < 1:
        raise InputError(f"confidence is {confidence}. Give a level from 0.5 to below 1, such as 0.95.")
    return 1 - confidence


class InputFile(Part, frozen=True):
    """A file that was read."""

    name: str
    sha256: str


class Input(Part, frozen=True, kw_only=True):
    """What a result was computed from."""

    files: tuple[InputFile, ...] | None = None
    tally_sha256: str | None = None
    policy_sha256: str | None = None


class LeftOut(Part, frozen=True, kw_only=True):
    """The people of one group who were left out for one reason."""

    why: str
    """"where", "exclude" or "missing"."""
    column: str
    group: Group
    n: int
    share: float
    """Their share of everyone in that group."""


class DistinctPeople(Part, frozen=True, kw_only=True):
    """The different ids in one group."""

    group: Group
    people: int


NOBODY_LEFT_OUT = "No rows were left out."
NOT_READ = "Not read: "
"""How a note on sheets that were passed over starts."""


class DataReading(Part, frozen=True, kw_only=True):
    """How the data was read."""

    text: tuple[str, ...]
    left_out: tuple[LeftOut, ...]
    distinct_people: tuple[DistinctPeople, ...] = ()
    """With an `id`, those of each attribute's smallest groups, by which a page knows what to withhold."""


class Result(Encodable):
    """An immutable result. It prints as text, shows itself in a notebook, and saves as JSON, HTML or a workbook.

    Each key of its JSON is a typed attribute. `result["key"]` gives the same as plain data.
    """

    __slots__ = ()

    kind: ClassVar[str]
    """Its `kind` in JSON, and the module of `evenhand.report` that lays it out."""

    if TYPE_CHECKING:

        @property
        def made(self) -> str | None: ...
        @property
        def words(self) -> Words | None: ...
        @property
        def withhold_under(self) -> int | None: ...

    def with_words(self, words: WordsLike | None = None, *, withhold_under: int | None = None) -> Self:
        """The same figures, with the user's own words for its reports, or another size of group to withhold.

        What is not given stays as it was. The keys of `words` are `decision`, `no_decision`, `outcome`, `no_outcome`,
        `people`, `title`, `columns` and `values`.
        """
        fields: dict[str, object] = {}
        if words is not None and (checked := Words.of(words)) != Words():
            fields["words"] = checked.over(self.words)
        if withhold_under is not None:
            fields["withhold_under"] = check_withhold_under(withhold_under)
        return self._with(**fields) if fields else self

    def _with(self, **fields: object) -> Self:
        """A copy with some keys of its JSON replaced, which keeps whatever it holds beside them."""
        raise NotImplementedError

    def to_dict(self) -> Json:
        """The result as plain data, equal to the command's JSON."""
        plain: Json = to_plain(self)
        return plain

    def to_json(self, path: PathLike | None = None) -> str:
        """The result as strict JSON, also written to `path` if that is given."""
        return _saved("".join(self._json_pieces()), path)

    def _write_json(self, path: PathLike) -> None:
        """`to_json`, for a caller that does not want the text, which is then never held whole."""
        with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
            file.writelines(self._json_pieces())

    def _json_pieces(self) -> Iterator[str]:
        """The same text in pieces, for a writer that need not hold it whole."""
        content = self if isinstance(self, Part) else self.encoded()
        return json_pieces(content)

    def to_html(self, path: PathLike | None = None) -> str:
        """The report as one offline page, also written to `path` if that is given."""
        return _saved(_report().html(self), path)

    def to_markdown(self, path: PathLike | None = None) -> str:
        """The report without its plots, also written to `path` if that is given."""
        return _saved(_report().markdown(self), path)

    def to_xlsx(self, path: PathLike) -> None:
        """Write a workbook: the findings on its first sheet, then one sheet for each table, with all its rows."""
        _report().xlsx(self, path)

    def to_metrics(self) -> dict[str, float]:
        """Its finite numbers under flat keys that MLflow accepts, such as "gaps/by.sex/selection_rate/ratio/low"."""
        numbers: dict[str, float] = importlib.import_module("evenhand.report.flat").flat_numbers(self.to_dict())
        return numbers

    def plot(self, index: int = 0) -> "Figure":
        """One of the report's plots, by its position, as a matplotlib figure."""
        figure: Figure = _report().plot(self, index)
        return figure

    def frame(self, table: str | None = None, *, backend: str | None = None) -> Any:
        """A list of records in `to_dict()`, such as "groups" or "gaps", as a flat data frame.

        `backend` is "pandas", "polars" or "pyarrow"; the default is the first that is installed.
        """
        return _report().frame(self, table, backend)

    def __getitem__(self, key: str) -> Any:
        return read_key(self, key)

    def __str__(self) -> str:
        return str(_report().text(self))

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: print it, or call to_dict(), frame(), plot() or to_html()>"

    def _repr_html_(self) -> str:
        return str(_report().html(self, embedded=True))

    @classmethod
    def decoded(cls, plain: Any) -> Self:
        """The result that some JSON stands for, in the type that its `kind` names."""
        kind = type_of(plain["kind"])
        if not issubclass(kind, cls):
            raise ValueError(f"a result of kind {plain['kind']} stands where a {cls.__name__} belongs")
        return kind.from_json(plain)

    @classmethod
    def from_json(cls, plain: Json) -> Self:
        """`decoded`, once the type is known."""
        return from_plain(plain, cls)

    @classmethod
    def content(cls) -> type[Part]:
        """The part whose fields are the keys of its JSON."""
        part: type[Part] = getattr(cls, "content_type", cls)  # type: ignore[arg-type]
        return part

    @classmethod
    def json_schema(cls) -> Json:
        kinds = [kind for kind in KINDS if cls is Result or kind == cls.kind]
        return {
            "description": "A whole result, which follows the schema of its kind.",
            "type": "object",
            "properties": {"kind": {"enum": kinds}},
            "required": ["kind"],
        }


class _Tag:
    """The `tag` of a struct's class, read as an attribute."""

    def __get__(self, instance: object, owner: "type[Record]") -> object:
        return owner.__struct_config__.tag


class Record(Result, Part, frozen=True, kw_only=True, tag_field="kind"):
    """A result whose fields are its whole content. A subclass gives its `kind` as the `tag`, and adds `settings`."""

    format: int
    version: str
    input: Input
    reading: DataReading | None = None
    """None for a result that read no data, or that was saved without it."""
    notes: tuple[str, ...]
    made: str | None = None
    """The day on which it was computed, as in "2027-01-31". It plays no part in equality."""
    words: Words | None = None
    withhold_under: int | None = None
    """Its pages withhold the figures of groups with fewer people. None stands for five."""

    kind: ClassVar[str] = _Tag()  # type: ignore[assignment]

    def _with(self, **fields: object) -> Self:
        copy = changed(self, **fields)
        if hasattr(self, "__dict__"):
            vars(copy).update(vars(self))
        return copy

    def _undated(self) -> tuple[object, ...]:
        return tuple(getattr(self, name) for name in self.__struct_fields__ if name != "made")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Record) and type(other) is type(self) and self._undated() == other._undated()

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash(self._undated())


class Heading(TypedDict):
    """The fields that every `Record` starts with."""

    format: int
    version: str
    input: Input
    reading: DataReading | None
    notes: tuple[str, ...]
    made: str


def with_unread(reading: DataReading, notes: Iterable[str]) -> DataReading:
    """The lines on how data was read, with any notes on sheets that were not."""
    unread = [note for note in notes if note.startswith(NOT_READ)]
    if not unread:
        return reading
    rest = [line for line in reading.text if line != NOBODY_LEFT_OUT]
    return changed(reading, text=tuple(dict.fromkeys([*rest, *unread])))


def heading(given: Input, notes: Iterable[str] = (), reading: DataReading | None = None) -> Heading:
    """The first fields of a new result, as in `Scan(**heading(...), ...)`."""
    notes = tuple(notes)
    if reading is not None:
        reading = with_unread(reading, notes)
    return Heading(format=FORMAT, version=__version__, input=given, reading=reading, notes=notes, made=date_made())


P = ParamSpec("P")
R = TypeVar("R", bound=Result)


def takes_words(job: Callable[P, R]) -> Callable[P, R]:
    """Give a job the `ReportOptions`, which are checked before any work and recorded in its result."""

    @functools.wraps(job)
    def worded(*arguments: P.args, **options: P.kwargs) -> R:
        given, size = options.pop("words", None), options.pop("withhold_under", None)
        words = None if given is None else Words.of(given)
        withhold_under = None if size is None else check_withhold_under(size)
        return job(*arguments, **options).with_words(words, withhold_under=withhold_under)

    return worded


def type_of(kind: str) -> type[Result]:
    """The class of a kind of result."""
    module, _, name = KINDS[kind].partition(":")
    found: type[Result] = getattr(importlib.import_module(f"evenhand.{module}"), name)
    return found


def flat_record(record: Json) -> Json:
    """An estimate becomes three columns, and each attribute of the record's group a column of its own."""
    row: Json = {}
    for name, value in record.items():
        if name == "group" and isinstance(value, dict):
            row |= {"by": " & ".join(value)} | {f"group_{column}": level for column, level in value.items()}
        elif isinstance(value, dict) and "value" in value:
            row |= {name: value["value"], f"{name}_low": value.get("low"), f"{name}_high": value.get("high")}
        elif isinstance(value, dict) and name not in ("lowest", "highest", "reference", "where"):
            row |= flat_record(value)
        else:
            row[name] = _cell(value)
    return row


def _cell(value: Any) -> Any:
    if isinstance(value, dict):
        return " & ".join(f"{column}={level}" for column, level in value.items())
    if isinstance(value, list):
        return (" & " if all(isinstance(item, str) for item in value) else "; ").join(
            str(_cell(item)) for item in value
        )
    return value


def _report() -> Any:
    return importlib.import_module("evenhand.report")


def _saved(text: str, path: PathLike | None) -> str:
    if path is not None:
        write_text(path, text)
    return text
