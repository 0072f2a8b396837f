"""The numbers in a table's first rows, for a look at columns that a job would not otherwise read."""

from collections.abc import Sequence

import numpy as np

from evenhand.data.features import reads_text_as_numbers
from evenhand.data.memory import MemorySource, sliced
from evenhand.data.source import Source
from evenhand.stats.bounds import Floats


def first_numbers(source: Source, names: Sequence[str], rows: int) -> dict[str, Floats]:
    """Those of some columns that hold only numbers and blanks in those rows."""
    if isinstance(source, MemorySource):
        first = MemorySource.of({name: sliced(source.column(name), slice(rows)) for name in names})
        typed = [name for name in names if first.dtype(name) != "other"]
        return first.fetch([], typed)[1]
    from evenhand.data.lazy import LazySource, collect

    assert isinstance(source, LazySource)
    if not reads_text_as_numbers(source):
        names = [name for name in names if source.dtype(name) != "other"]
    if not names:
        return {}
    first = source.run(lambda: collect(source.select_unordered([], names).head(rows)))
    numbers = {name: np.asarray(first.column(f"n{i}"), dtype=float) for i, name in enumerate(names)}
    return {name: values for name, values in numbers.items() if not (np.abs(values) > 1.7e308).any()}
