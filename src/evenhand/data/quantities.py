"""Quantities that are written as text: "$195,000", "36%", and ranges such as "20%-<30%" or ">60%"."""

import itertools
import math
import re
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from evenhand.data.sentinels import is_written_like_a_code
from evenhand.data.signs import AMOUNT, notation_fitting, notation_in, signs_in
from evenhand.errors import listing, option

_SHAPES = [
    re.compile(shape.replace("LOW", f"(?P<low>{AMOUNT})").replace("HIGH", f"(?P<high>{AMOUNT})"), re.IGNORECASE)
    for shape in (
        f"(?P<exact>{AMOUNT})",
        r"(?:>=? ?)?LOW ?(?:[-–—]|to) ?(?:<=? ?|under )?HIGH",
        r"[\[(]LOW, HIGH[\])]",
        r"[\[(]LOW, ?inf[\])]",
        r"[\[(]-inf, ?HIGH[\])]",
        r"(?:<=?|≤|under|below|less than|up to) ?HIGH",
        r"HIGH (?:or|and) (?:less|under|below|fewer)",
        r"(?:>=?|≥|over|above|more than) ?LOW",
        r"LOW(?: ?\+| (?:or|and) (?:more|over|above|up))",
    )
]
_MOST_SHOWN = 12


class Span(NamedTuple):
    """The numbers that a cell may stand for. An open end is infinite."""

    low: float
    high: float


@dataclass(frozen=True)
class Quantities:
    """The number for each text that has one, and a sentence on how they were read."""

    numbers: Mapping[str, float]
    note: str


def quantities_in(column: str, texts: Sequence[str], decimal: str | None) -> Quantities | None:
    """Read a column's distinct texts. None if they are on no one scale, as with ranges that overlap."""
    written = {text: ends for text in texts if (ends := _ends_of(text))}
    amounts = [amount for ends in written.values() for amount in ends.values()]
    if all("exact" in ends for ends in written.values()):
        notation = notation_in(column, amounts, decimal)
        if notation is None:
            return None
        return Quantities({text: notation.number(text) for text in written}, notation.note(column))
    notation = notation_fitting(column, amounts, signs_in(column, amounts), decimal)
    if notation is None:
        return None
    values = {amount: notation.number(amount) for amount in amounts}
    return _of_ranges(column, {text: _span(ends, values) for text, ends in written.items()})


def _ends_of(text: str) -> dict[str, str] | None:
    return next((found.groupdict() for shape in _SHAPES if (found := shape.fullmatch(text))), None)


def _span(ends: Mapping[str, str], values: Mapping[str, float]) -> Span:
    if "exact" in ends:
        return Span(values[ends["exact"]], values[ends["exact"]])
    return Span(
        values[ends["low"]] if "low" in ends else -math.inf, values[ends["high"]] if "high" in ends else math.inf
    )


def _of_ranges(column: str, spans: Mapping[str, Span]) -> Quantities | None:
    """A range stands at its middle, and an open one as if it were of the usual width."""
    # A code such as 8888 falls within ">74". It is refused later, by name.
    ordered = sorted(span for span in set(spans.values()) if span.low != span.high or not _is_long_code(span.low))
    is_backwards = any(span.low > span.high for span in ordered)
    if is_backwards or any(lower.high > upper.low for lower, upper in itertools.pairwise(ordered)):
        return None
    widths = [span.high - span.low for span in ordered if 0 < span.high - span.low < math.inf]
    half_width = statistics.median(widths) / 2 if widths else 1

    def middle(span: Span) -> float:
        if span.low == -math.inf:
            return span.high - half_width if span.high <= 0 else max(span.high - half_width, span.high / 2)
        return span.low + half_width if span.high == math.inf else (span.low + span.high) / 2

    numbers = {text: middle(span) for text, span in spans.items()}
    ranges = sorted((text for text, span in spans.items() if span.low < span.high), key=numbers.__getitem__)
    places = listing((f'"{text}" as {numbers[text]:.15g}' for text in ranges), _MOST_SHOWN)
    note = (
        f'In "{column}", ranges were read in order, each as one number: {places}. People in one range count as equal. '
        f"To take each as a category instead, give {option('categorical', column)}."
    )
    return Quantities(numbers, note)


def _is_long_code(number: float) -> bool:
    return abs(number) >= 999 and is_written_like_a_code(number)
