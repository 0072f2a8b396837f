"""The option `bins`: checking its edges, and naming the ranges between them."""

import datetime
import itertools
import math
import re
from collections.abc import Sequence
from typing import Any

from evenhand.data.values import several, text_of
from evenhand.errors import InputError, option

Edges = tuple[float | str, ...]
"""Rising numbers, or rising dates as text."""


def number_edges(name: str, given: Any) -> tuple[float, ...]:
    """The edges of one column, which must be rising numbers."""
    try:
        edges = tuple(float(edge) for edge in several(given))
    except (TypeError, ValueError):
        edges = ()
    if not edges or not all(map(math.isfinite, edges)) or any(a >= b for a, b in itertools.pairwise(edges)):
        raise InputError(f'The bins of "{name}" must be rising numbers, as in {option("bins", {name: [25, 40, 62]})}')
    return edges


def date_edges(name: str, given: Any) -> tuple[str, ...]:
    """The edges of one column if they are meant as dates, and otherwise none."""
    texts = [text_of(edge) or "" for edge in several(given)]
    if not any(re.fullmatch(r"\d+[-/.]\d+[-/.]\d+", text) for text in texts):
        return ()
    try:
        days = [datetime.date.fromisoformat(text) for text in texts]
    except ValueError:
        days = []
    if not days or days != sorted(set(days)):
        example = option("bins", {name: ["1986-01-01"]})
        raise InputError(f'The dates in the bins of "{name}" must rise, and be written year first, as in {example}')
    return tuple(map(str, days))


def bin_names(edges: Sequence[float]) -> list[str]:
    """What each range is called. An edge belongs to the range above it."""
    text = [text_of(edge) for edge in edges]
    return [f"under {text[0]}", *(f"{a} to under {b}" for a, b in itertools.pairwise(text)), f"{text[-1]} or over"]
