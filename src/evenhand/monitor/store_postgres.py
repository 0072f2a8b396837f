"""A transaction on a store that is the schema `evenhand` of a PostgreSQL database."""

import os
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Any

from evenhand.errors import InputError, require
from evenhand.monitor.store_database import (
    APPLICATION_ID,
    FORMAT,
    SCHEMA,
    WAIT_SECONDS,
    Access,
    Cursor,
    Database,
    newer_format,
    no_store,
)
from evenhand.monitor.store_location import StoreLocation
from evenhand.passwords import scrubbed

if TYPE_CHECKING:
    from psycopg import Connection

_CONNECT_SECONDS = 10
# Each lasts for one transaction, so that none leaks to the next client of a connection pooler.
_SETTINGS = (
    "SET LOCAL search_path = evenhand",
    # A container that vanishes closes no socket. Without probes, the server would keep its lock for hours.
    "SET LOCAL tcp_keepalives_idle = 30",
    "SET LOCAL tcp_keepalives_interval = 10",
    "SET LOCAL tcp_keepalives_count = 3",
)
_ADVICE = {
    "42501": "The role needs the right to create the schema evenhand, or to use that schema and its tables.",
    "55P03": "Another run for this model holds it. Try again when that has ended.",
    "25006": "Give the address of a server that takes writes.",
}
"""What to do, by SQLSTATE."""
_USUAL_ADVICE = "Check the address, the password and the server, and try again: a repeat counts nothing twice."


class PostgresDatabase(Database):
    """An open transaction on the server."""

    def __init__(self, connection: "Connection[Any]") -> None:
        self._connection = connection

    def execute(self, query: str, *values: object) -> Cursor:
        return self._connection.execute(query.replace("?", "%s"), values or None)

    def lock(self, model: str) -> None:
        self.execute("SELECT pg_advisory_xact_lock(?)", APPLICATION_ID << 32 | zlib.crc32(model.encode()))

    def begin(self, access: Access) -> None:
        """Start a transaction. Whatever the server's default, a writer must see what its lock's last holder did."""
        mode = "READ ONLY" if access is Access.READ else "ISOLATION LEVEL READ COMMITTED"
        self.execute("; ".join([f"BEGIN {mode}", f"SET LOCAL lock_timeout = '{WAIT_SECONDS}s'", *_SETTINGS]))

    def tables(self) -> list[str]:
        """The tables in the store's schema."""
        return self.column("SELECT tablename FROM pg_catalog.pg_tables WHERE schemaname = 'evenhand'")


@contextmanager
def postgres_transaction(location: StoreLocation, access: Access) -> Iterator[Database]:
    """Connect, and commit at the end of the block. Closing the connection undoes anything else."""
    psycopg = require("psycopg", "postgres")
    try:
        with closing(_connect(location)) as connection:
            database = PostgresDatabase(connection)
            database.begin(access)
            _check_or_create(database, location, access)
            yield database
            database.execute("COMMIT")
        return
    except psycopg.Error as error:
        cause = " ".join(scrubbed(error.diag.message_primary or str(error), location.given).split())
        advice = _ADVICE.get(error.sqlstate, _USUAL_ADVICE)
    # Raised out here, it does not carry the driver's error, which may quote the address.
    raise InputError(f'The store "{location}" cannot be used: {cause.rstrip(".")}. {advice}')


def _connect(location: StoreLocation) -> "Connection[Any]":
    import psycopg

    defaults: dict[str, Any] = {"fallback_application_name": "evenhand"}
    if "connect_timeout=" not in location.given and "PGCONNECT_TIMEOUT" not in os.environ:
        defaults["connect_timeout"] = _CONNECT_SECONDS
    try:
        # Prepared statements would not survive a connection pooler.
        return psycopg.connect(
            location.given, autocommit=True, prepare_threshold=None, client_encoding="utf8", **defaults
        )
    except UnicodeError:
        raise psycopg.ProgrammingError("its address is not valid text; write % as %25") from None


def _check_or_create(database: PostgresDatabase, location: StoreLocation, access: Access) -> None:
    tables = database.tables()
    if not tables:
        if access is not Access.CREATE:
            raise no_store(location)
        _create(database)
        database.execute("COMMIT")  # Other models need not wait for this one's first batch.
        database.begin(access)
        tables = database.tables()
    formats = database.column("SELECT version FROM store_format") if "store_format" in tables else []
    if len(formats) != 1:
        raise InputError(
            f'The schema evenhand of "{location}" is not a store of Evenhand\'s monitor. It was left untouched; choose '
            "another database."
        )
    if formats[0] != FORMAT:
        raise newer_format(location, formats[0])


def _create(database: PostgresDatabase) -> None:
    """Make the tables, unless a rival has done so first."""
    database.execute("SELECT pg_advisory_xact_lock(?, 0)", APPLICATION_ID)
    if database.tables():
        return
    # IF NOT EXISTS would ask for a right that the owner of a ready-made schema does not need.
    if not database.rows("SELECT 1 FROM pg_catalog.pg_namespace WHERE nspname = 'evenhand'"):
        database.execute("CREATE SCHEMA evenhand")
    for statement in SCHEMA:
        database.execute(statement.format(bytes="BYTEA", serial="BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY"))
    database.execute("CREATE TABLE store_format (version INTEGER PRIMARY KEY)")
    database.execute("INSERT INTO store_format VALUES (?)", FORMAT)
