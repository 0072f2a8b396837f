"""The one way in: anything that a user may pass as `data` becomes a `Source`."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, TypedDict, Unpack

from evenhand.data.memory import MemorySource
from evenhand.data.source import Source
from evenhand.errors import InputError, closest, option


class Reading(TypedDict, total=False):
    """How to read `data`. Every function that takes data takes these too."""

    sheet: str | None
    """The sheet of a workbook. Needed only if several have the named columns."""
    encoding: str | None
    """The encoding of text files, if it is not UTF-8."""
    decimal: str | None
    """"," for text files that write numbers as 0,5."""
    join: Any
    """A second table, with one row for each value of `on`."""
    on: str | None
    """The column that both tables share."""


def open_source(data: Any, wanted: Sequence[str] = (), **reading: Unpack[Reading]) -> Source:
    """Open a table without reading its rows. `wanted` names columns, which helps to find the header."""
    for name in reading:
        if name not in Reading.__annotations__:
            raise TypeError(f'There is no setting "{name}". {closest(name, Reading.__annotations__)}')
    other, on = reading.get("join"), reading.get("on")
    if (other is None) != (on is None):
        raise InputError(f"A join needs both the second table and its key: --join FILE with {option('on', 'id')}")
    if on is None:
        return _open(data, wanted, reading)
    from evenhand.data.joins import joined

    named = [*wanted, on]
    return joined(_open(data, named, reading), _open(other, named, {**reading, "sheet": None}), on, wanted)


def _open(data: Any, wanted: Sequence[str], reading: Reading) -> Source:
    if isinstance(data, Source):
        return data
    paths = [data] if isinstance(data, str | os.PathLike) else data
    if isinstance(paths, list | tuple) and all(isinstance(path, str | os.PathLike) for path in paths):
        from evenhand.data.files import FileSource

        return FileSource(paths, wanted, reading.get("sheet"), reading.get("encoding"), reading.get("decimal"))
    if isinstance(data, Mapping):
        return MemorySource.of(data)
    library = type(data).__module__.partition(".")[0]
    if hasattr(data, "iloc") and hasattr(data, "columns"):
        # groupby and set_index move columns into the index.
        levels = [name for name in data.index.names if name is not None and name not in data.columns]
        series = [column for _, column in data.items()]
        return MemorySource(
            [*data.columns, *levels],
            lambda i: (
                series[i] if i < len(series) else data.index.get_level_values(levels[i - len(series)]).to_series()
            ),
            len(data),
        )
    if library == "pyarrow" and hasattr(data, "column_names"):
        return MemorySource(data.column_names, data.column, len(data))
    if library == "polars" and hasattr(data, "to_series"):
        return MemorySource(data.columns, data.to_series, len(data))
    import narwhals as nw

    from evenhand.data.lazy import LazySource

    frame = nw.from_native(data, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        return MemorySource.of({name: column.to_numpy() for name, column in frame.to_dict().items()})
    if isinstance(frame, nw.LazyFrame):
        return LazySource(frame)
    raise InputError(
        f"data is a {type(data).__name__}. Give a path, a list of paths, a dict of columns or a data frame."
    )
