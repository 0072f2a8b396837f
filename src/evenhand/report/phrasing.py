"""Numbers as text, and the blocks that several reports share."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

from evenhand.parts import Estimate, Part
from evenhand.report.blocks import Block, Section, Table, Text
from evenhand.result import Input
from evenhand.words import WITHHELD

Style = Callable[[float], str]

UNDEFINED = "undefined"


def percent(value: float) -> str:
    """A share as "12.3%"."""
    return f"{value:z.1%}"


def points(value: float) -> str:
    """A difference of shares in percentage points."""
    return f"{100 * value:z.1f}"


def ratio(value: float) -> str:
    """A ratio, with a third decimal where two would round it onto the four-fifths line."""
    return f"{value:.3f}" if f"{value:.2f}" == "0.80" and abs(value - 0.8) > 1e-12 else f"{value:.2f}"


def number(value: float) -> str:
    """Any other quantity, to three figures."""
    if abs(value) >= 1000:
        return f"{value:,.0f}"
    return f"{value:.3f}" if 0.01 <= abs(value) < 10 else f"{value:.3g}"


def p_value(value: float | None) -> str:
    """A p-value, with no more precision than it deserves."""
    if value is None:
        return UNDEFINED
    return "< 0.001" if value < 0.001 else f"{value:.3f}"


def p_equals(value: float) -> str:
    """A p-value in a sentence, as in "p = 0.024"."""
    text = p_value(value)
    return f"p {text}" if text.startswith("<") else f"p = {text}"


def span(estimate: Estimate, style: Style = percent) -> str:
    """An estimate's interval."""
    low, high = ("unbounded" if end is None else style(end) for end in (estimate.low, estimate.high))
    return f"{low.removesuffix('%')} to {high.removesuffix('%')}"


def with_interval(estimate: Estimate, style: Style = percent) -> str:
    """An estimate as "12.3% (10.1 to 14.9)"."""
    if estimate.reason == WITHHELD:
        return "withheld"
    return UNDEFINED if estimate.value is None else f"{style(estimate.value)} ({span(estimate, style)})"


def capital(text: str) -> str:
    """Text with its first letter in upper case and the rest untouched."""
    return text[:1].upper() + text[1:]


def more_or_fewer(event: str, *, is_more: bool) -> str:
    """As in "more were hired". It says "more were denied" for "fewer were not denied"."""
    if not is_more and event.startswith("not "):
        return f"more were {event.removeprefix('not ')}"
    return f"{'more' if is_more else 'fewer'} were {event}"


def row_name(group: Mapping[str, str | None] | None) -> str:
    """A group in a table or on an axis whose heading already names the attributes."""
    return " & ".join("(missing)" if value is None else value for value in (group or {}).values())


class Described(Protocol):
    """What the blocks below need of a result."""

    @property
    def version(self) -> str: ...
    @property
    def input(self) -> Input: ...
    @property
    def settings(self) -> Part: ...
    @property
    def notes(self) -> Sequence[str]: ...


def provenance(result: Described, extra: Sequence[Block] = ()) -> Section:
    """What is needed to repeat a result: the input's hash, the settings and the version."""
    given = result.input
    rows = [[f"SHA-256 of {file.name}", file.sha256] for file in (given.files or ())[:50]]
    if given.tally_sha256:
        rows.append(["SHA-256 of the counts", given.tally_sha256])
    if given.policy_sha256:
        rows.append(["SHA-256 of the policy", given.policy_sha256])
    for name, value in result.settings.to_dict().items():  # They are shown as their JSON, to be typed again.
        if value not in (None, {}, []):
            rows.append([name, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)])
    rows.append(["Evenhand version", result.version])
    caveat = Text(
        "These figures describe the data that was given. They do not say whether a model is fair or lawful.", "quiet"
    )
    return Section("Input and settings", [Table(["Item", "Value"], rows, labels=2), *extra, caveat])


def times(estimate: Estimate, factor: float) -> Estimate:
    """An estimate in another unit, or with a negative factor the other way round."""
    if estimate.value is None:
        return estimate
    low, high = (None if end is None else factor * end for end in (estimate.low, estimate.high))
    return Estimate(factor * estimate.value, *((low, high) if factor > 0 else (high, low)))
