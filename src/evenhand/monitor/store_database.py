"""A store's tables, and the little in which its two databases differ."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from enum import Enum, auto
from typing import Any, Protocol

from evenhand.errors import InputError
from evenhand.monitor.store_location import StoreLocation

FORMAT = 2
APPLICATION_ID = 0x45564E48  # "EVNH"
WAIT_SECONDS = 120
"""How long a writer waits for another."""

SCHEMA = (
    "CREATE TABLE meta (model TEXT NOT NULL, key TEXT NOT NULL, value TEXT NOT NULL, PRIMARY KEY (key, model))",
    # A position is UTF-8 bytes, which sort by code point under any collation, and may hold a NUL.
    "CREATE TABLE batches (model TEXT NOT NULL, name TEXT NOT NULL, position {bytes} NOT NULL, day TEXT NOT NULL, "
    "version TEXT, tallies {bytes} NOT NULL, PRIMARY KEY (model, name), UNIQUE (model, position))",
    "CREATE TABLE files (model TEXT NOT NULL, sha256 TEXT NOT NULL, batch TEXT NOT NULL, "
    "PRIMARY KEY (model, batch, sha256))",
    "CREATE INDEX files_by_content ON files (model, sha256, batch)",
    "CREATE TABLE alerts (model TEXT NOT NULL, id BIGINT NOT NULL, key TEXT NOT NULL, content TEXT NOT NULL, "
    "acknowledged TEXT, recovered TEXT, PRIMARY KEY (model, id))",
    "CREATE INDEX lasting_alerts ON alerts (model, id) WHERE recovered IS NULL",
    # All models draw on one series of ids, so a receiver that they share can drop repeats by id alone.
    "CREATE TABLE outbox (id {serial}, model TEXT NOT NULL, content TEXT NOT NULL)",
)
"""Each database fills in its own types for `bytes` and for a `serial` key."""


class Access(Enum):
    """What a transaction may do."""

    READ = auto()
    WRITE = auto()
    CREATE = auto()
    """Write, and make the store if there is none."""


class Cursor(Protocol):
    """What is needed of a DB-API cursor."""

    @property
    def rowcount(self) -> int: ...

    def fetchall(self) -> Sequence[Any]: ...


class Database(ABC):
    """One open transaction. Queries mark their values with `?`."""

    format: int = FORMAT

    @abstractmethod
    def execute(self, query: str, *values: object) -> Cursor:
        """Run one statement."""

    @abstractmethod
    def lock(self, model: str) -> None:
        """Shut out this model's other writers until the transaction ends."""

    def rows(self, query: str, *values: object) -> Sequence[Any]:
        """All the rows of a query."""
        return self.execute(query, *values).fetchall()

    def column(self, query: str, *values: object) -> list[Any]:
        """All the values of a query for one column."""
        return [value for (value,) in self.rows(query, *values)]

    def models(self) -> list[str]:
        """The names of the models that have a history here."""
        return sorted(self.column("SELECT model FROM meta WHERE key = 'meaning'"))


@contextmanager
def transaction(location: StoreLocation, access: Access) -> Iterator[Database]:
    """Connect, and commit if the block ends well."""
    if location.file:
        from evenhand.monitor.store_sqlite import sqlite_transaction as begin
    else:
        from evenhand.monitor.store_postgres import postgres_transaction as begin
    with begin(location, access) as database:
        yield database


def no_store(location: StoreLocation) -> InputError:
    """The error for a place where nothing was ever stored."""
    return InputError(f'There is no store "{location}". `evenhand monitor add` makes one.')


def newer_format(location: StoreLocation, found: int) -> InputError:
    """The error for a store that this version cannot read."""
    return InputError(f'"{location}" has format {found}, from a newer Evenhand. It was left untouched; upgrade.')
