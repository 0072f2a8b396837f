"""What every result shares: estimates, JSON, and the one lazy hook into `evenhand.report`."""

import copy
import importlib
import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from evenhand.errors import InputError
from evenhand.output import PathLike, json_text, write_text
from evenhand.version import __version__

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Json = dict[str, Any]
FORMAT = 1


@dataclass(frozen=True, slots=True)
class Estimate:
    """A value with its interval, or the reason why there is none.

    Attributes
    ----------
    value, low, high : float or None
        All are None when the value is undefined. A bound alone is None when it is infinite.
    reason : str or None
        Why the value is undefined.

    Examples
    --------
    >>> print(Estimate(0.25, 0.2, 0.31))
    0.250 (0.200 to 0.310)
    """

    value: float | None
    low: float | None = None
    high: float | None = None
    reason: str | None = None

    @classmethod
    def of(cls, value: float, low: float, high: float, reason: str = "It cannot be computed.") -> "Estimate":
        """Build one from floats, where a value that is not finite stands for `reason`."""
        if not math.isfinite(value):
            return cls(None, reason=reason)
        return cls(
            float(value), float(low) if math.isfinite(low) else None, float(high) if math.isfinite(high) else None
        )

    def to_dict(self) -> Json:
        """The JSON form."""
        if self.value is None:
            return {"value": None, "reason": self.reason}
        return {"value": self.value, "low": self.low, "high": self.high}

    def __str__(self) -> str:
        if self.value is None:
            return f"undefined: {self.reason}"
        low, high = ("unbounded" if bound is None else f"{bound:.3f}" for bound in (self.low, self.high))
        return f"{self.value:.3f} ({low} to {high})"


def check_confidence(confidence: float) -> float:
    """The error rate that goes with a confidence level."""
    if not 0.5 <= confidence < 1:
        raise InputError(f"confidence is {confidence}. Give a level from 0.5 to below 1, such as 0.95.")
    return 1 - confidence


class Result(ABC):
    """An immutable result. It prints as text, shows itself in a notebook, and saves as JSON or HTML."""

    view: ClassVar[str]
    """Its `kind` in JSON, and the module of `evenhand.report` that lays it out."""

    @abstractmethod
    def to_dict(self) -> Json:
        """The result as plain data, equal to the command's JSON."""

    def to_json(self, path: PathLike | None = None) -> str:
        """The result as strict JSON, also written to `path` if that is given."""
        return _saved(json_text(self.to_dict()), path)

    def to_html(self, path: PathLike | None = None) -> str:
        """The report as one offline page, also written to `path` if that is given."""
        return _saved(_report().html(self), path)

    def to_markdown(self, path: PathLike | None = None) -> str:
        """The report without its plots, also written to `path` if that is given."""
        return _saved(_report().markdown(self), path)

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
        return self.to_dict()[key]

    def __str__(self) -> str:
        return str(_report().text(self))

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: print it, or call to_dict(), frame(), plot() or to_html()>"

    def _repr_html_(self) -> str:
        return str(_report().html(self, embedded=True))


@dataclass(frozen=True, repr=False)
class Record(Result):
    """A result whose whole content is its JSON. Subclasses add typed ways to read it."""

    data: Json

    def to_dict(self) -> Json:
        return {"kind": self.view, **copy.deepcopy(self.data)}


def heading(
    given: Json, settings: Json, rows: int | None = None, notes: Sequence[str] = (), reading: Json | None = None
) -> Json:
    """What every result's JSON starts with: all that is needed to repeat it, and how its data was read."""
    counted: Json = {} if rows is None else {"rows": rows}
    if reading is not None:
        counted["reading"] = reading
    return {
        "format": FORMAT,
        "version": __version__,
        "input": given,
        "settings": settings,
        **counted,
        "notes": list(notes),
    }


def finite(value: Any) -> float | None:
    """A number for strict JSON, or None."""
    return float(value) if math.isfinite(value) else None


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
