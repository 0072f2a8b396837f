"""Read-only connections, each of which sees its database as it stood at one moment."""

import sqlite3
import weakref
from collections.abc import Callable
from typing import Any, TypeVar

from evenhand.data.addresses import Address
from evenhand.errors import EvenhandError, InputError, closest, option, require
from evenhand.passwords import scrubbed

T = TypeVar("T")
_DRIVERS = {"postgres": "psycopg", "sqlite": "sqlite3", "duckdb": "duckdb"}
_SECONDS_TO_CONNECT = "10"


class Database:
    """An Ibis backend, which is closed once nothing refers to this."""

    def __init__(self, address: Address) -> None:
        self.address = address
        self._driver = require(_DRIVERS[address.engine], address.engine)
        require("ibis", address.engine)
        backend = require(f"ibis.backends.{address.engine}", address.engine).Backend
        self._faults = (
            self._driver.Error,
            require("ibis.common.exceptions", address.engine).IbisError,
            require("pyarrow", address.engine).ArrowException,
        )
        if address.file is not None and not address.file.is_file():
            raise InputError(
                f'There is no database file "{address.file}". A relative path follows three slashes, and an '
                f"absolute one has a fourth: {address.engine}:////srv/loans.db"
            )
        advice = "Check that it is such a database, and that no writer has locked it."
        if address.file is None:
            advice = "Check the address, that the server is running, and the password, which PGPASSWORD may hold."
        self.backend = self.run(lambda: self._connect(backend), "open", advice)

    def _connect(self, backend: Any) -> Any:
        address = self.address
        begin = "BEGIN"
        if address.file is None:
            defaults = {"connect_timeout": _SECONDS_TO_CONNECT, "fallback_application_name": "evenhand"}
            settings = self._driver.conninfo.make_conninfo(**{**defaults, **address.settings})
            connection = self._driver.connect(settings, autocommit=True)
            begin = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
        elif address.engine == "sqlite":
            uri = f"{address.file.as_uri()}?mode=ro"
            connection = sqlite3.connect(uri, uri=True, factory=_OneTransaction, check_same_thread=False)
        else:
            # A view could otherwise make DuckDB download an extension, or read from the web.
            offline = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
            connection = self._driver.connect(str(address.file), read_only=True, config=offline)
        weakref.finalize(self, connection.close)
        opened = backend.from_connection(connection)
        if address.engine == "postgres":
            opened.compiler = _with_boolean_casts(opened.compiler)
        if address.engine != "duckdb":  # Its lock already keeps writers out.
            connection.execute(begin)
        return opened

    def run(self, step: Callable[[], T], verb: str = "query", advice: str = "") -> T:
        """Take a step, and explain what the database refuses."""
        try:
            return step()
        except EvenhandError:
            raise
        except self._faults as error:
            cause = " ".join(scrubbed(str(error), self.address.text).split())
        # Out here, the driver's error is not kept as the context. It holds the connection, and so the password.
        raise InputError(f'Cannot {verb} "{self.address}": {cause.rstrip(".")}. {advice}'.strip())

    def table(self, name: str | None) -> Any:
        """An Ibis table or view, named as NAME or SCHEMA.NAME. An exact match wins over one that differs in case."""
        tables = self.run(self._tables)
        for spelled in (str, str.casefold):
            found = [place for known, place in tables.items() if name and spelled(known) == spelled(name)]
            if len(found) == 1:
                return self._table_in(*found[0])
        choices = closest(name or "", [known for known in tables if self._is_shortest(known, tables)])
        if name:
            raise InputError(f'There is no table "{name}" that this user can read in "{self.address}". {choices}')
        raise InputError(
            f'Say which table of "{self.address}" to read: end the address with ?table=NAME or, for the main data, '
            f"give {option('table', 'NAME')}. {choices}"
        )

    def _table_in(self, schema: str, name: str) -> Any:
        if self.address.engine == "sqlite":
            return self.run(lambda: self.backend.table(name))
        return self.run(lambda: self.backend.table(name, database=(self.backend.current_catalog, schema)))

    @staticmethod
    def _is_shortest(name: str, tables: dict[str, tuple[str, str]]) -> bool:
        _, bare = tables[name]
        return name == bare or tables.get(bare) != tables[name]

    def _tables(self) -> dict[str, tuple[str, str]]:
        """The schema and the table that each name stands for."""
        rows = self.backend.con.execute(_CATALOGUE[self.address.engine]).fetchall()
        qualified = {f"{schema}.{table}": (schema, table) for schema, table, _ in rows}
        return qualified | {table: (schema, table) for schema, table, is_visible in rows if is_visible}


def _with_boolean_casts(compiler: Any) -> Any:
    """Narwhals counts distinct values with a cast from boolean to smallint. PostgreSQL has one only to integer."""

    class Compiler(type(compiler)):  # type: ignore[misc]
        def visit_Cast(self, op: Any, *, arg: Any, to: Any) -> Any:
            if op.arg.dtype.is_boolean() and to.is_numeric():
                arg = self.cast(arg, require("ibis", "postgres").dtype("int32"))
            return super().visit_Cast(op, arg=arg, to=to)

    return Compiler()


_CATALOGUE = {
    "postgres": """
        SELECT nspname, relname, pg_table_is_visible(c.oid)
        FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
        WHERE relkind IN ('r', 'v', 'm', 'p', 'f') AND nspname NOT IN ('pg_catalog', 'information_schema')
            AND has_any_column_privilege(c.oid, 'SELECT')
        ORDER BY 1, 2""",
    "sqlite": "SELECT 'main', name, true FROM sqlite_master WHERE type IN ('table', 'view') ORDER BY 2",
    "duckdb": """
        SELECT table_schema, table_name, table_schema = current_schema()
        FROM information_schema.tables ORDER BY 1, 2""",
}
"""Each table's schema and name, and whether the name alone finds it. Ibis's own list lacks materialised views."""


class _OneTransaction(sqlite3.Connection):
    def commit(self) -> None:
        """Ibis commits after a query, which would let the next one see newer rows."""
