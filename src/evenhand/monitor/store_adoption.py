"""Giving a model a history that is not yet under its name: from format 1, a former name or another store."""

from collections.abc import Mapping, Sequence
from typing import Any

from evenhand.errors import InputError, closest, quoted
from evenhand.monitor.log_settings import differing, stored_settings
from evenhand.monitor.placing import refuse_overlap
from evenhand.monitor.store_database import Database
from evenhand.monitor.store_location import StoreLocation
from evenhand.monitor.store_sql import SqlStore
from evenhand.monitor.store_sqlite import create_tables

_FORMAT_1_COLUMNS = {
    "meta": "key, value",
    "batches": "name, CAST(position AS BLOB), day, version, tallies",
    "files": "sha256, batch",
    "alerts": "id, key, content, acknowledged, recovered",
}
_COPIED = {
    "meta": ("model, key, value", "key"),
    "batches": ("model, name, position, day, version, tallies", "position"),
    "files": ("model, sha256, batch", "batch"),
    "alerts": ("model, id, key, content, acknowledged, recovered", "id"),
    "outbox": ("model, content", "id"),
}
"""For each table, the columns that go to another store, and the order of the rows."""


def last_ran_under(database: Database, policy_sha256: str) -> bool:
    """Whether a store of format 1 was last used with this very policy, which is all that it knows of its model."""
    seals = database.column("SELECT value FROM meta WHERE key = 'state of'")
    return any(policy_sha256 in str(seal).split() for seal in seals)


def upgrade(database: Database, location: StoreLocation) -> None:
    """Turn a SQLite store of format 1 into today's, as the history of one model. It is part of the transaction."""
    present = database.column("SELECT name FROM sqlite_master WHERE type = 'table'")
    tables = [table for table in [*_FORMAT_1_COLUMNS, "outbox"] if table != "files" or table in present]
    for table in tables:
        database.execute(f"ALTER TABLE {table} RENAME TO old_{table}")
    create_tables(database)
    for table, columns in _FORMAT_1_COLUMNS.items():
        if table in tables:
            database.execute(f"INSERT INTO {table} SELECT ?, {columns} FROM old_{table}", location.model)
    # The ids of delivered events must not be used again.
    database.execute("INSERT INTO sqlite_sequence SELECT 'outbox', seq FROM sqlite_sequence WHERE name = 'old_outbox'")
    database.execute("INSERT INTO outbox SELECT id, ?, content FROM old_outbox", location.model)
    for table in tables:
        database.execute(f"DROP TABLE old_{table}")
    if "files" not in tables:
        store = SqlStore(database, location)
        for batch in store.batches():
            store.set_files(batch.name, batch.tally.files)


def rename(database: Database, location: StoreLocation, former_name: str) -> None:
    """Move a history to the location's model. Batches that the model has gained under its new name join it."""
    database.lock(former_name)
    current = SqlStore(database, location)
    others = current.other_models()
    if former_name not in others:
        raise InputError(f'The store has no other model named "{former_name}". {closest(former_name, others)}')
    if current.batch_count():
        _refuse_clashes(database, location, former_name)
    # What was worked out under the new name knew nothing of the earlier batches.
    for table in ("meta", "alerts"):
        database.execute(f"DELETE FROM {table} WHERE model = ?", location.model)
    for table in ("meta", "batches", "files", "alerts", "outbox"):
        database.execute(f"UPDATE {table} SET model = ? WHERE model = ?", location.model, former_name)


def rows_of(database: Database, model: str) -> dict[str, Sequence[Any]]:
    """All that a store holds of a model, by table."""
    return {
        table: database.rows(f"SELECT {columns} FROM {table} WHERE model = ? ORDER BY {order}", model)
        for table, (columns, order) in _COPIED.items()
    }


def copy_in(database: Database, location: StoreLocation, rows: Mapping[str, Sequence[Any]]) -> None:
    """Write what `rows_of` read from another store."""
    if location.model in database.models():
        raise InputError(
            f'"{location}" already has a model "{location.model}". Nothing was changed. To join the two histories, '
            "rename the model in the other store, copy it, and adopt that name."
        )
    for table, (columns, _) in _COPIED.items():
        for row in rows[table]:
            marks = ", ".join("?" * len(row))
            database.execute(f"INSERT INTO {table} ({columns}) VALUES ({marks})", *row)


def _refuse_clashes(database: Database, location: StoreLocation, former_name: str) -> None:
    """Refuse to join two histories that were counted differently, or that may hold the same people."""
    current = SqlStore(database, location)
    former = SqlStore(database, location.for_model(former_name))
    both = quoted([former_name, location.model])
    if current.meaning() != former.meaning() or differing(stored_settings(former), stored_settings(current)):
        raise InputError(f"{both} were counted with other groups or settings, so their histories cannot be joined.")
    clashes: set[str] = set()
    for table, name, shared in [
        ("batches", "name", "name"),
        ("batches", "name", "position"),
        ("files", "batch", "sha256"),
    ]:
        query = (
            f"SELECT {name} FROM {table} WHERE model = ? AND {shared} IN (SELECT {shared} FROM {table} WHERE model = ?)"
        )
        clashes.update(database.column(query, location.model, former_name))
    if clashes:
        raise InputError(
            f"{both} both have a batch with the name, place or file of {quoted(sorted(clashes), 3)}. Nothing was "
            "changed. Take one of each pair out with `evenhand monitor remove`, and try again."
        )
    refuse_overlap(former, current.batch_names())
