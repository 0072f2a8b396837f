"""JSON Lines, in which a field of a nested object is the column "outer.inner"."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from evenhand.data.layouts import HEAD_LINES, sql_path, sql_text
from evenhand.data.nested import nested_error
from evenhand.data.paths import File
from evenhand.data.tag_option import Listed
from evenhand.data.text import TextFile
from evenhand.data.totals import Row
from evenhand.data.values import fold, text_of
from evenhand.errors import InputError, NoRowsError

Keys = tuple[str, ...]
"""The way to a value, from the outermost key inwards."""


class JsonLines(TextFile):
    """One JSON object a line."""

    def __init__(self, file: File, wanted: Sequence[str], encoding: str | None, recoded: Path) -> None:
        super().__init__(file, wanted, encoding, recoded)
        self._wanted = {fold(name) for name in wanted}
        self._plain = {fold(name) for name in wanted if not isinstance(name, Listed)}
        found = self._find_keys()
        if not found:
            raise NoRowsError(f"{self.name} is empty. It needs at least one record.")
        one_spelling = {fold(".".join(keys)): keys for keys in found}
        self._keys = list(one_spelling.values())
        self.columns = [".".join(keys) for keys in self._keys]
        if len(one_spelling) == len(found):
            self.direct = self._read_json()

    def _find_keys(self) -> list[Keys]:
        """The outer keys, and the inner ones that are wanted. It reads on until it has seen all that are wanted."""
        found: dict[Keys, None] = {}
        unseen = self._wanted - {fold(name) for name in self.file.partitions()}
        for line, record in self._records():
            for keys, _ in self._fields(record):
                if keys not in found:
                    found[keys] = None
                    unseen.discard(fold(".".join(keys)))
            if line > HEAD_LINES and not unseen:
                break
        return list(found)

    def _fields(self, record: dict[str, Any], outer: Keys = ()) -> Iterator[tuple[Keys, Any]]:
        for key, value in record.items():
            keys = (*outer, key)
            if not outer or fold(".".join(keys)) in self._wanted:
                yield keys, value
            if isinstance(value, dict):
                yield from self._fields(value, keys)

    def _read_json(self) -> str:
        outer = [keys[0] for keys in self._keys if len(keys) == 1]
        types = ", ".join(f"{sql_text(key)}: 'VARCHAR'" for key in outer)
        compression = "gzip" if self.gzipped else "uncompressed"
        records = (
            f"read_json({sql_path(self.path)}, columns={{{types}}}, format='newline_delimited', "
            f"hive_partitioning=false, compression='{compression}') "
            f"AS records({', '.join(f'k{i}' for i in range(len(outer)))})"
        )
        cells = []
        for position, (first, *inner) in enumerate(self._keys):
            cell = f"k{outer.index(first)}"
            if inner:
                pointer = "".join("/" + key.replace("~", "~0").replace("/", "~1") for key in inner)
                cell = f"json_extract_string({cell}, {sql_text(pointer)})"
            if fold(self.columns[position]) in self._plain:
                # As text, a list looks like a string with brackets. Failing here leaves `rows` to tell them apart.
                bracketed = f"starts_with({cell}, '[') OR starts_with({cell}, '{{')"
                cell = f"CASE WHEN {bracketed} THEN error('nested value') ELSE {cell} END"
            cells.append(f"{cell} AS c{position}")
        return f"(SELECT {', '.join(cells)} FROM {records})"

    def _records(self) -> Iterator[tuple[int, dict[str, Any]]]:
        for line, text in enumerate(self.lines(), 1):
            try:
                record = json.loads(text.strip() or "{}", parse_float=_Digits)
            except (ValueError, RecursionError):
                record = None
            if not isinstance(record, dict):
                raise InputError(
                    f"Line {line} of {self.name} is not one JSON object. Write JSON Lines: one whole record "
                    "on each line, with no list around them."
                )
            yield line, record

    def rows(self) -> Iterator[Row]:
        names = [fold(".".join(keys)) for keys in self._keys]
        for line, record in self._records():
            values = {fold(".".join(keys)): value for keys, value in self._fields(record)}
            yield line, [self._text(column, values.get(name)) for column, name in zip(self.columns, names, strict=True)]

    def _text(self, column: str, value: Any) -> str:
        if not isinstance(value, list | dict):
            return text_of(value) or ""
        if fold(column) in self._plain:
            raise nested_error(column, value if isinstance(value, dict) else ())
        return json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=float)

    def _layout_advice(self) -> str:
        _, first = next(self._records())
        for key, value in first.items():
            if isinstance(value, dict) and value:
                return f'Name a nested field with a dot, as in "{key}.{next(iter(value))}".'
        return ""


class _Digits:
    """A JSON number with a fraction, kept as it was written."""

    def __init__(self, text: str) -> None:
        self._text = text

    def __str__(self) -> str:
        return self._text

    def __float__(self) -> float:
        return float(self._text)
