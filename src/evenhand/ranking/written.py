"""Writing re-ranked lists as CSV or as Parquet."""

import errno
import re
from collections.abc import Mapping

import duckdb
import numpy as np

from evenhand.data.cells import Factor
from evenhand.data.layouts import sql_text
from evenhand.data.source import Source
from evenhand.output import PathLike, replacing, table_format, write_csv

_INT64 = re.compile(r"-?\d{1,19}")


def write_lists(out: PathLike, source: Source, ids: Mapping[str, Factor], numbers: Mapping[str, np.ndarray]) -> None:
    """Write columns of ids, which came from `source`, and then columns of numbers, in the format that `out` names."""
    if table_format(out) == "csv":
        columns = [key.tolist() for key in ids.values()] + [column.tolist() for column in numbers.values()]
        write_csv(out, [*ids, *numbers], zip(*columns, strict=True))
        return
    typed = {name: _as_stored(key, is_number=source.dtype(name) != "other") for name, key in ids.items()}
    _write_parquet(out, {**typed, **numbers})


def _as_stored(ids: Factor, *, is_number: bool) -> np.ndarray:
    """Ids as whole numbers if their table held them so, so that they join to it. Otherwise they are text."""
    if is_number and all(_INT64.fullmatch(one) and abs(int(one)) < 2**63 for one in ids.levels):
        return np.array([int(one) for one in ids.levels], dtype=np.int64)[ids.codes]
    return np.array(ids.levels, dtype=object)[ids.codes]


def _write_parquet(out: PathLike, columns: Mapping[str, np.ndarray]) -> None:
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection, replacing(out) as scratch:
        connection.execute("SET pandas_analyze_sample = 0")  # Arrays of objects hold text.
        connection.register("lists", dict(columns))
        try:
            connection.execute(f"COPY lists TO {sql_text(scratch)} (FORMAT parquet, USE_TMP_FILE false)")
        except duckdb.IOException as error:
            raise OSError(errno.EIO, str(error).rpartition(": ")[2]) from error
