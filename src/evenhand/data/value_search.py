"""Which columns hold a word that the user named. The search runs in the table's engine, so no rows come back."""

import contextlib
import functools
from collections.abc import Sequence

from evenhand.data.memory import MemorySource
from evenhand.data.source import Source
from evenhand.data.values import fold
from evenhand.errors import InputError


def columns_holding(source: Source, words: Sequence[str]) -> dict[str, list[str]]:
    """For each of some words, the columns that hold it in some row.

    A column that no job could name is passed over: one that is nested, has a twin, or is in only some of the files.
    """
    held = _in_memory(source) if isinstance(source, MemorySource) else _in_engine(source, words)
    return {word: [column for column, values in held.items() if fold(word) in values] for word in words}


def _in_memory(source: MemorySource) -> dict[str, set[str]]:
    held = {}
    for name in filter(None, source.columns):
        with contextlib.suppress(InputError):
            if source.dtype(name) == "other":
                key = source.coded(name)
                held[name] = {fold(level) for level, rows in zip(key.levels, key.totals(), strict=True) if rows}
    return held


def _in_engine(source: Source, words: Sequence[str]) -> dict[str, set[str]]:
    import narwhals as nw

    from evenhand.data.lazy import LazySource, collect

    assert isinstance(source, LazySource)
    columns = []
    for name in filter(None, source.columns):
        with contextlib.suppress(InputError):
            source.run(functools.partial(source.select_unordered, [name], []))
            if source.dtype(name) == "other":
                columns.append(name)
    tests = {}
    for i in range(len(columns)):
        text = nw.col(f"r{i}").cast(nw.String).str.strip_chars().str.to_lowercase()
        for j, word in enumerate(words):
            tests[f"has{i}_{j}"] = nw.when(text == word.strip().lower()).then(1).otherwise(0)
    if not tests:
        return {}
    answer = source.run(lambda: collect(source.select_unordered(columns, []).select(**tests).select(nw.all().max())))
    found = answer.fetch([], list(tests))[1]
    return {
        name: {fold(word) for j, word in enumerate(words) if found[f"has{i}_{j}"][0] > 0}
        for i, name in enumerate(columns)
    }
