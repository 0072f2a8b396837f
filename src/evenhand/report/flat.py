"""A result's numbers under flat names, for experiment trackers."""

import hashlib
import json
import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from evenhand.parts import Json

Path = tuple[str, ...]

_LONGEST_KEY = 250
"""MLflow's limit, in characters."""
_LONGEST_SEGMENT = 200
"""In bytes, since a store may make a file of each segment."""
_PLAIN = re.compile(r"\w+(?:[ -]\w+)*")

_NOT_MEASURED = {"format", "settings", "input", "definitions", "policy", "about", "graphs", "distance", "cuts"}
_WITHOUT_LASTING_NAMES = {"findings", "series", "past_alerts", "tradeoff"}
_ABOUT_PEOPLE = {"opposite_pairs", "worst_pairs"}
_FOR_PAGES = {"withhold_under", "sizes", "fewest", "distinct_people"}
_COUNTED = {"alerts", "acknowledged_alerts"}
_LEFT_OUT = _NOT_MEASURED | _WITHOUT_LASTING_NAMES | _ABOUT_PEOPLE | _FOR_PAGES

_NAMING = (
    *("kind", "name", "criterion", "rule", "measure", "graph", "role", "why", "column", "start", "end", "by"),
    *("control", "stratum", "where", "attribute", "of", "written", "age", "sex", "race", "group", "to", "reference"),
    *("meeting", "forces", "metric", "favorable", "factor", "feature", "segment", "threshold", "top", "from"),
    "version",
)
"""The fields that say what a record in a list is about."""
_NAMING_IN = {
    "criteria": ("criterion", "by", "favorable"),
    "limits": ("name", "by"),
    "lowest": ("by", "metric"),
    "tables": ("rule", "by", "stratum"),
    "probabilities": ("name",),
    "proxies": ("group", "features"),
    "results": ("kind",),
    "attached": ("kind",),
}
"""Lists with other such fields, or in which a field such as `metric` or `group` holds whichever fared worst."""
_TIE_BREAKING = ("min_ratio", "max_difference", "min_value", "max_value", "reference", "settings")
_WITH_FIELD_NAME = {"by", "control", "to", "reference", "favorable", "forces", "threshold", "top", "from"}
_PAIRS = {"n": ("before", "after"), "n_reference": ("before", "after"), "shifts": ("group", "reference")}


def flat_numbers(plain: Json) -> dict[str, float]:
    """The finite numbers in a result's JSON. A key depends on what its number is about, and never on its place."""
    return {_key(path): number for path, number in _numbers(plain, (), _PAIRS)}


def _numbers(value: Any, path: Path, places: Mapping[str, Sequence[str]]) -> Iterator[tuple[Path, float]]:
    """`places` names the items of the lists whose meaning is in their order."""
    if isinstance(value, dict):
        if value.get("kind") == "funnel":
            stages = [value["steps"][0]["start"], *(step["end"] for step in value["steps"])]
            places = {**places, "reached": stages, "undecided": stages}
        for field, inner in value.items():
            yield from _numbers_of_field(field, inner, path, places)
    elif isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value):
        yield path, float(value)


def _numbers_of_field(
    field: str, value: Any, path: Path, places: Mapping[str, Sequence[str]]
) -> Iterator[tuple[Path, float]]:
    if field in _LEFT_OUT and "metrics" not in path[-1:]:  # A user's own metric may have any name.
        return
    path = (*path, _word(field))
    if not isinstance(value, list):
        yield from _numbers(value, path, places)
    elif field in _COUNTED:
        yield (*path, "count"), float(len(value))
    elif field in places:
        for name, item in zip(places[field], value, strict=True):
            yield from _numbers(item, (*path, _word(name)), places)
    else:
        records = [item for item in value if isinstance(item, dict)]
        for label, record in zip(_labels(records, field), records, strict=True):
            naming = _naming(record, field)
            measured = {name: inner for name, inner in record.items() if name not in naming or isinstance(inner, str)}
            yield from _numbers(measured, (*path, *label), places)


def _naming(record: Json, listed_in: str) -> Sequence[str]:
    if record.get("top") is not None:  # Its threshold was measured, and moves with the data.
        return ("top",)
    return _NAMING_IN.get(listed_in, _NAMING)


def _labels(records: Sequence[Json], listed_in: str) -> list[Path]:
    """Each record's segments. Those that would share them get their limits or settings too, and at last a hash."""
    labels = [_label(record, _naming(record, listed_in)) for record in records]
    for extra in (_by_limits_and_settings, _by_content):
        times = Counter(labels)
        labels = [
            (*label, *extra(record)) if times[label] > 1 else label
            for label, record in zip(labels, records, strict=True)
        ]
    return labels


def _by_limits_and_settings(record: Json) -> Path:
    return _label(record, _TIE_BREAKING)


def _by_content(record: Json) -> Path:
    return (f"same--{_digest(record)}",)


def _label(record: Json, fields: Sequence[str]) -> Path:
    segments = []
    for field in fields:
        value = record.get(field)
        if value is None or value in ({}, []):
            continue
        text = _digest(value) if field == "settings" else _spelled(value)
        is_explained = field in _WITH_FIELD_NAME or field in _TIE_BREAKING or isinstance(value, float)
        segments.append(f"{field}.{text}" if is_explained else text)
    return tuple(segments)


def _spelled(value: Any) -> str:
    if isinstance(value, dict):
        return ".".join(f"{_word(column)}.{_spelled(level)}" for column, level in value.items())
    if isinstance(value, list):
        return ".".join(map(_spelled, value))
    if value is None:
        return "--missing"
    return _word(value) if isinstance(value, str) else str(value).replace("+", "")


def _word(text: str) -> str:
    """Text in the characters that MLflow takes. Any that had to change ends in its hash, and so stays distinct."""
    if _PLAIN.fullmatch(text):
        return text
    readable = re.sub(r"\W+", "_", text).strip("_")
    return f"{readable}--{_digest(text)}"


def _key(path: Path) -> str:
    key = "/".join(map(_shortened, path))
    if len(key) <= _LONGEST_KEY:
        return key
    # The end of a key names the metric, so the cut is in the middle.
    start = key.encode()[:110].decode(errors="ignore")
    end = key.encode()[-110:].decode(errors="ignore")
    return f"{start}--{_digest(path)}--{end}"


def _shortened(segment: str) -> str:
    encoded = segment.encode()
    if len(encoded) <= _LONGEST_SEGMENT:
        return segment
    return f"{encoded[: _LONGEST_SEGMENT // 4].decode(errors='ignore')}--{_digest(segment)}"


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:10]
