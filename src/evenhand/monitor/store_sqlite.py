"""A transaction on a store that is one SQLite file."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from evenhand.errors import InputError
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


class SqliteDatabase(Database):
    """An open transaction on the file."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def execute(self, query: str, *values: object) -> Cursor:
        return self._connection.execute(query, values)

    def lock(self, model: str) -> None:
        """A writer has locked the whole file already."""


@contextmanager
def sqlite_transaction(location: StoreLocation, access: Access) -> Iterator[Database]:
    """Lock the file, unless it is only read, and commit at the end of the block."""
    path = Path(location.given).resolve()
    if access is not Access.CREATE and not path.exists():
        raise no_store(location)
    try:
        with closing(sqlite3.connect(path, timeout=WAIT_SECONDS, isolation_level=None)) as connection:
            database = SqliteDatabase(connection)
            # EXTRA also syncs the folder, so a commit outlives a power cut.
            database.execute("PRAGMA synchronous = EXTRA")
            database.execute("BEGIN" if access is Access.READ else "BEGIN IMMEDIATE")
            _check_or_create(database, location, access)
            yield database
            database.execute("COMMIT")
    except sqlite3.Error as error:
        if getattr(error, "sqlite_errorname", "") == "SQLITE_NOTADB":
            raise _not_a_store(location) from error
        raise InputError(
            f'The store "{location}" cannot be used: {error}. Nothing was changed. Check its folder, permissions and '
            "free space, and try again."
        ) from error


def create_tables(database: Database) -> None:
    """Make today's tables in a SQLite file, and mark it as a store."""
    for statement in SCHEMA:
        database.execute(statement.format(bytes="BLOB", serial="INTEGER PRIMARY KEY AUTOINCREMENT"))
    database.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    database.execute(f"PRAGMA user_version = {FORMAT}")
    database.format = FORMAT


def _check_or_create(database: Database, location: StoreLocation, access: Access) -> None:
    (owner,) = database.column("PRAGMA application_id")
    (database.format,) = database.column("PRAGMA user_version")
    if Path(location.given).stat().st_size == 0:
        if access is not Access.CREATE:
            raise no_store(location)
        create_tables(database)
    elif owner != APPLICATION_ID or database.format < 1:
        raise _not_a_store(location)
    elif database.format > FORMAT:
        raise newer_format(location, database.format)


def _not_a_store(location: StoreLocation) -> InputError:
    return InputError(
        f'"{location}" is not a store of Evenhand\'s monitor. It was left untouched; choose another path.'
    )
