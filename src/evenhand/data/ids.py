"""When two ids are the same: in joins, in a rule's draws and in a recommender's log."""

import re
from collections.abc import Iterable
from typing import Any

from evenhand.data.values import text_of

WHOLE = r"^(-?[0-9]+)\.0+$"
"""A whole number that passed through a column of floats. Its first group is the id."""

KEY_SEPARATOR = "\x1f"
"""Between the ids of a key that has several columns."""

_WHOLE = re.compile(WHOLE)


def id_of(value: Any) -> str | None:
    """An id as text, or None if it is blank. 24, 24.0 and " 24.0" are one id; "024" and "A24" are others.

    >>> id_of(24.0), id_of(" 24.00"), id_of("024")
    ('24', '24', '024')
    """
    text = text_of(value)
    if text is None or "." not in text:
        return text
    return _WHOLE.sub(r"\1", text)


def id_sql(column: str) -> str:
    """`id_of` for an expression in DuckDB's SQL."""
    trimmed = f"trim({column}::VARCHAR, ' ' || chr(9) || chr(160))"
    return f"nullif(regexp_replace({trimmed}, '{WHOLE}', '\\1'), '')"


def key_sql(columns: Iterable[str]) -> str:
    """The ids in some columns as one text, which is null if any is blank."""
    return f"({f' || chr({ord(KEY_SEPARATOR)}) || '.join(map(id_sql, columns))})"
