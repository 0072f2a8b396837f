"""Parquet files, in which a field of a struct is the column "outer.inner"."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import duckdb

from evenhand.data.layouts import sql_path
from evenhand.data.nested import nested_error
from evenhand.data.paths import File
from evenhand.data.source import find_column
from evenhand.data.tag_lists import duckdb_text
from evenhand.data.tag_option import Listed
from evenhand.data.values import fold
from evenhand.errors import InputError

_NESTED = ("struct", "list", "array", "map", "union")


class _Field(NamedTuple):
    name: str
    sql: str
    type: Any


class Parquet:
    """Files with one schema, which DuckDB reads in one scan without converting any of them."""

    def __init__(self, files: Sequence[File], wanted: Sequence[str], connection: duckdb.DuckDBPyConnection) -> None:
        self.files = files
        self.name = f'"{files[0].name}"'
        self._wanted = {fold(name) for name in wanted}
        self.direct = read_parquet(files)
        table = connection.sql(f"FROM {self.direct}")
        self._fields = [
            _Field(name, _quoted(name), kind) for name, kind in zip(table.columns, table.types, strict=True)
        ]
        unmatched = self._wanted - {fold(field.name) for field in self._fields}
        self._inner = [inner for field in self._fields for inner in _inner_fields(field)]
        self._fields += [field for field in self._inner if fold(field.name) in unmatched]
        self.columns = [field.name for field in self._fields]

    def cell(self, column: str) -> str:
        """The SQL for a column's values, among the columns of `direct`."""
        field = self._fields[self.position(column)]
        if isinstance(column, Listed) and _is_flat_list(field.type):
            return duckdb_text(field.sql)
        if field.type.id in _NESTED and fold(column) in self._wanted:
            inner = [name for name, _ in field.type.children] if field.type.id == "struct" else []
            raise nested_error(field.name, inner)
        return field.sql

    def plain_columns(self) -> list[str]:
        """The columns that hold neither lists nor records."""
        return [name for name, field in zip(self.columns, self._fields, strict=True) if field.type.id not in _NESTED]

    def sizes(self, connection: duckdb.DuckDBPyConnection) -> list[int]:
        """The number of rows in each file."""
        query = f"SELECT file_name, num_rows FROM parquet_file_metadata({_listed(self.files)})"
        rows = dict(connection.sql(query).fetchall())
        return [rows[str(file.path)] for file in self.files]

    def kind(self, column: str) -> str:
        """DuckDB's name for a column's type."""
        return str(self._fields[self.position(column)].type)

    def position(self, column: str) -> int:
        """The index of a column in these files."""
        try:
            return find_column(self.columns, column, self.name)
        except InputError as error:
            if not self._inner:
                raise
            raise InputError(f'{error} Name a nested field with a dot, as in "{self._inner[0].name}".') from None


def by_schema(files: Sequence[File], connection: duckdb.DuckDBPyConnection) -> list[list[File]]:
    """Split files into runs with one schema. DuckDB would round a DECIMAL id or widen a float32 to unite two."""
    if len(files) == 1:
        return [list(files)]
    schemas: dict[str, list[Any]] = defaultdict(list)
    query = (
        "SELECT file_name, name, type, num_children, converted_type, logical_type, scale, precision "
        f"FROM parquet_schema({_listed(files)})"
    )
    for path, *element in connection.sql(query).fetchall():
        schemas[path].append(element)
    if any(fold(name) == "file_index" for schema in schemas.values() for name, *_ in schema):
        return [[file] for file in files]  # It hides DuckDB's column of that name, which tells the files apart.
    return [list(run) for _, run in itertools.groupby(files, key=lambda file: schemas[str(file.path)])]


def read_parquet(files: Sequence[File]) -> str:
    """The SQL that reads files. DuckDB's own reading of partitions would let a folder overwrite a stored column."""
    return f"read_parquet({_listed(files)}, hive_partitioning=false)"


def _listed(files: Sequence[File]) -> str:
    return f"[{', '.join(sql_path(file.path) for file in files)}]"


def _is_flat_list(kind: Any) -> bool:
    return kind.id in ("list", "array") and kind.children[0][1].id not in _NESTED


def _inner_fields(outer: _Field) -> Iterator[_Field]:
    if outer.type.id == "struct":
        for name, kind in outer.type.children:
            field = _Field(f"{outer.name}.{name}", f"({outer.sql}).{_quoted(name)}", kind)
            yield field
            yield from _inner_fields(field)


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
