"""Saved results, and several results as the sections of one report."""

from typing import Self, TypeVar, overload

from evenhand.errors import InputError, closest
from evenhand.output import PathLike, stored
from evenhand.parts import Json, Part, changed, schema_of
from evenhand.result import FORMAT, KINDS, Input, Record, Result, heading, type_of
from evenhand.words import Words, WordsLike

R = TypeVar("R", bound=Result)


class NoSettings(Part, frozen=True):
    """Combining results takes no settings."""


class Combined(Record, frozen=True, kw_only=True, tag="combined"):
    """The result of `evenhand.combine`."""

    settings: NoSettings
    results: tuple[Result, ...]

    def with_words(self, words: WordsLike | None = None, *, withhold_under: int | None = None) -> Self:
        """The title is for the whole report, and the rest for each of its results."""
        untitled = None if words is None else changed(Words.of(words), title=None)
        results = tuple(result.with_words(untitled, withhold_under=withhold_under) for result in self.results)
        return changed(super().with_words(words, withhold_under=withhold_under), results=results)


def combine(*results: Result | PathLike) -> Combined:
    """Put results, or the JSON files that they were saved to, into one report.

    Examples
    --------
    >>> from evenhand import sample_size
    >>> len(combine(sample_size(0.5, 0.4), sample_size(0.5, 0.3)).results)
    2
    """
    if any(isinstance(result, list | tuple) for result in results):
        raise InputError("combine takes each result as its own argument. Write combine(a, b), or combine(*results).")
    parts = tuple(result if isinstance(result, Result) else load_result(result) for result in results)
    return Combined(**heading(Input()), settings=NoSettings(), results=parts)


@overload
def load_result(path: PathLike) -> Result: ...
@overload
def load_result(path: PathLike, expected: type[R]) -> R: ...
def load_result(path: PathLike, expected: type[Result] = Result) -> Result:
    """Read the JSON that a command or `to_json` wrote, back into the type that it came from.

    With `expected`, such as `evenhand.Gate`, another kind is refused, and type checkers know the result's type.

    Examples
    --------
    >>> import tempfile
    >>> from evenhand import sample_size
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = sample_size(0.5, 0.4).to_json(f"{folder}/size.json")
    ...     load_result(f"{folder}/size.json") == sample_size(0.5, 0.4)
    True
    """
    with stored(path, KINDS, FORMAT, "result, such as --json writes") as saved:
        if not issubclass(type_of(saved["kind"]), expected):
            raise InputError(f'"{path}" holds a result of kind {saved["kind"]}, not {expected.kind}.')
        return Result.decoded(saved)


def result_schema(kind: str) -> Json:
    """The JSON Schema of one kind of result, such as "audit" or "gate", generated from its types.

    Examples
    --------
    >>> "gaps" in result_schema("audit")["properties"]
    True
    """
    if kind not in KINDS:
        raise InputError(f'There is no kind of result "{kind}". {closest(kind, KINDS)}')
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema_of(type_of(kind).content())}
