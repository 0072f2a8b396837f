"""Anything that a user may pass as `data`, as a `Source`. Jobs reach this through `open_table`."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from evenhand.data.addresses import address_in
from evenhand.data.memory import MemorySource
from evenhand.data.options import Reading
from evenhand.data.source import Source
from evenhand.errors import InputError


def source_of(data: Any, wanted: Sequence[str], reading: Reading) -> Source:
    """Open a table without reading its rows. `wanted` names columns, which helps to find the header."""
    source: Source
    if address := address_in(data):
        from evenhand.data.database import DatabaseSource

        source = DatabaseSource.at(address, reading).with_joins(reading.joins, wanted)
    elif reading.table is not None:
        raise InputError(
            "table names a table of a database, but the data is no address such as sqlite:///loans.db. Give an "
            "address, or leave table out. A second input names its own, as in sqlite:///loans.db?table=NAME"
        )
    elif not reading.joins:
        source = _open(data, wanted, reading)
    else:
        from evenhand.data.joining import with_joins

        source = with_joins(data, wanted, reading, _open)[0]
    source.date_format = reading.date_format or source.date_format
    source.time_zone = reading.time_zone or source.time_zone
    return source


def _open(data: Any, wanted: Sequence[str], reading: Reading, *, is_joined: bool = False) -> Source:
    if isinstance(data, Source):
        return data
    if is_joined and address_in(data):
        return source_of(data, wanted, Reading())
    paths = [data] if isinstance(data, str | os.PathLike) else data
    if isinstance(paths, list | tuple) and all(isinstance(path, str | os.PathLike) for path in paths):
        from evenhand.data.files import FileSource

        return FileSource(paths, wanted, reading, is_joined=is_joined)
    if isinstance(data, Mapping):
        return MemorySource.of(data)
    library = type(data).__module__.partition(".")[0]
    if hasattr(type(data), "iloc") and hasattr(data, "columns"):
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
        f"data is a {type(data).__name__}. Give a path, a list of paths, an address, a dict of columns or a data frame."
    )
