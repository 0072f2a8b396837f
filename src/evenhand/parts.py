"""The parts that results are made of, and the one serialiser that turns them into JSON and back."""

import json
import math
from collections.abc import Mapping
from typing import Any, Self, TypeVar

import msgspec
from msgspec import UNSET

Json = dict[str, Any]
"""An object where JSON or TOML enters or leaves the program. Inside it, types carry the data."""

Group = Mapping[str, str | None]
"""The value of each of some attributes, or None where it is missing."""

T = TypeVar("T")


class Part(msgspec.Struct, frozen=True, omit_defaults=True):
    """A frozen, typed piece of a result. Each key of its JSON is an attribute.

    A field that has a default is left out of the JSON while it holds that default. One without is always
    written, even as null. `UNSET` is the default of the few keys that may be either absent or null.
    """

    def to_dict(self) -> Json:
        """The JSON form, as plain dicts and lists."""
        plain: Json = to_plain(self)
        return plain

    def __getitem__(self, key: str) -> Any:
        return read_key(self, key)


class Encodable:
    """A value that is no `Part`, and says for itself what stands for it in JSON."""

    __slots__ = ()

    def encoded(self) -> object:
        """Anything that the serialiser knows, such as a `Part` or a dict."""
        raise NotImplementedError

    @classmethod
    def decoded(cls, plain: Any) -> Self:
        """The value that some JSON stands for."""
        raise NotImplementedError

    @classmethod
    def json_schema(cls) -> Json:
        """The JSON Schema of what `encoded` gives."""
        raise NotImplementedError


class Estimate(Encodable):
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

    # Comparisons with a reference may hold millions, so this is one tuple behind read-only names.
    __slots__ = ("_fields",)

    def __init__(
        self, value: float | None, low: float | None = None, high: float | None = None, reason: str | None = None
    ) -> None:
        self._fields = value, low, high, reason

    @classmethod
    def of(cls, value: float, low: float, high: float, reason: str = "It cannot be computed.") -> "Estimate":
        """Build one from floats, where a value that is not finite stands for `reason`."""
        if not math.isfinite(value):
            return cls(None, reason=reason)
        return cls(float(value), finite(low), finite(high))

    @property
    def value(self) -> float | None:
        return self._fields[0]

    @property
    def low(self) -> float | None:
        return self._fields[1]

    @property
    def high(self) -> float | None:
        return self._fields[2]

    @property
    def reason(self) -> str | None:
        return self._fields[3]

    def to_dict(self) -> Json:
        """The JSON form."""
        value, low, high, reason = self._fields
        if value is None:
            return {"value": None, "reason": reason}
        return {"value": value, "low": low, "high": high}

    encoded = to_dict

    @classmethod
    def decoded(cls, plain: Any) -> Self:
        fields = msgspec.convert(plain, _EstimateFields)
        return cls(fields.value, fields.low, fields.high, fields.reason)

    @classmethod
    def json_schema(cls) -> Json:
        return {"$ref": "#/$defs/Estimate"}

    def __getitem__(self, key: str) -> Any:
        return read_key(self, key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Estimate) and self._fields == other._fields

    def __hash__(self) -> int:
        return hash(self._fields)

    def __repr__(self) -> str:
        return "Estimate(value={!r}, low={!r}, high={!r}, reason={!r})".format(*self._fields)

    def __str__(self) -> str:
        if self.value is None:
            return f"undefined: {self.reason}"
        low, high = ("unbounded" if bound is None else f"{bound:.3f}" for bound in (self.low, self.high))
        return f"{self.value:.3f} ({low} to {high})"


class _EstimateFields(msgspec.Struct):
    """A value with its interval, in which an infinite bound is null; or a null value with the reason."""

    value: float | None
    low: float | None = None
    high: float | None = None
    reason: str | None = None


def finite(value: Any) -> float | None:
    """A number for strict JSON, or None."""
    return float(value) if math.isfinite(value) else None


def to_bytes(value: object) -> bytes:
    """Parts, and anything that holds them, as compact JSON in UTF-8."""
    return _ENCODER.encode(value)


def to_plain(value: object) -> Any:
    """Parts, and anything that holds them, as the dicts and lists of their JSON."""
    try:
        return msgspec.json.decode(to_bytes(value))
    except UnicodeEncodeError:  # A file's name may hold bytes that are no text, which only Python's own writer takes.
        return json.loads(json.dumps(msgspec.to_builtins(value, enc_hook=_encoded)))


def from_plain(plain: object, kind: type[T]) -> T:
    """The typed value that some JSON stands for. It raises a `ValueError` that names the key at fault."""
    return msgspec.convert(plain, kind, dec_hook=_decoded)


def schema_of(kind: type[Part]) -> Json:
    """The JSON Schema of a part, with the parts that it holds under `$defs`."""
    _, named = msgspec.json.schema_components([kind, _EstimateFields], schema_hook=_schema)
    named["Estimate"] = named.pop("_EstimateFields") | {"title": "Estimate"}
    schema: Json = to_plain({**named.pop(kind.__name__), "$defs": named})
    return schema


def read_key(part: Any, key: str) -> Any:
    """What `part.to_dict()[key]` would give, without serialising the rest."""
    if isinstance(part, msgspec.Struct) and key in part.__struct_encode_fields__:
        value = getattr(part, part.__struct_fields__[part.__struct_encode_fields__.index(key)])
        if value is not UNSET:
            return to_plain(value)
    return part.to_dict()[key]


def changed(part: T, /, **fields: Any) -> T:
    """A copy of a part with some fields replaced."""
    copy: T = msgspec.structs.replace(part, **fields)  # type: ignore[type-var]
    return copy


def _encoded(value: Any) -> object:
    if isinstance(value, Encodable):
        return value.encoded()
    if isinstance(value, str):  # a subclass
        return str.__str__(value)[:]
    if hasattr(value, "item"):  # one of NumPy's numbers
        return value.item()
    raise TypeError(f"A {type(value).__name__} has no JSON form.")


def _decoded(kind: Any, plain: Any) -> Any:
    if issubclass(kind, Encodable):
        return kind.decoded(plain)
    raise TypeError(f"A {kind.__name__} has no JSON form.")


def _schema(kind: Any) -> Json:
    schema: Json = kind.json_schema()
    return schema


_ENCODER = msgspec.json.Encoder(enc_hook=_encoded)
