"""Giving a model a history that is not yet under its name: a store of format 1, or that of its former name."""

from evenhand.errors import InputError, closest, quoted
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


def _refuse_clashes(database: Database, location: StoreLocation, former_name: str) -> None:
    """Refuse to join two histories that were counted differently, or that may hold the same people."""
    current = SqlStore(database, location)
    former = SqlStore(database, location.for_model(former_name))
    both = quoted([former_name, location.model])
    if current.meaning() != former.meaning():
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
