"""Opening one model's part of a store."""

from collections.abc import Iterator
from contextlib import contextmanager

from evenhand.errors import InputError, closest, quoted
from evenhand.monitor.store import Store
from evenhand.monitor.store_adoption import copy_in, last_ran_under, rename, rows_of, upgrade
from evenhand.monitor.store_database import FORMAT, Access, Database, transaction
from evenhand.monitor.store_location import StoreLocation
from evenhand.monitor.store_sql import SqlStore
from evenhand.output import PathLike


@contextmanager
def open_store(location: PathLike, *, create: bool = False) -> Iterator[Store]:
    """One transaction, which shuts out the model's other writers and is committed if its block ends well.

    `location` is a `StoreLocation` that names the model. Only `create` lets that be one with no history yet.
    """
    location = StoreLocation.of(location)
    with transaction(location, Access.CREATE if create else Access.WRITE) as database:
        database.lock(location.model)
        _upgrade_if_own(database, location)
        yield SqlStore(database, location) if create else _with_history(database, location)


@contextmanager
def open_adopting(location: StoreLocation, former_name: str | None) -> Iterator[Store]:
    """As `open_store`, once the model has taken the history of its former name, or else one that has no name."""
    with transaction(location, Access.WRITE) as database:
        database.lock(location.model)
        if database.format < FORMAT:
            upgrade(database, location)
        elif former_name is not None:
            rename(database, location, former_name)
        yield _with_history(database, location)


@contextmanager
def open_copying(location: StoreLocation, other: PathLike) -> Iterator[Store]:
    """As `open_store`, once the model's history has been copied from another store."""
    source = StoreLocation.of(other).for_model(location.model, location.policy_sha256)
    with transaction(source, Access.WRITE) as database:
        database.lock(source.model)
        _upgrade_if_own(database, source)
        _with_history(database, source)
        rows = rows_of(database, source.model)
    with transaction(location, Access.CREATE) as database:
        database.lock(location.model)
        _upgrade_if_own(database, location)
        copy_in(database, location, rows)
        yield SqlStore(database, location)


def _upgrade_if_own(database: Database, location: StoreLocation) -> None:
    if database.format == FORMAT:
        return
    if not last_ran_under(database, location.policy_sha256):
        raise InputError(
            f'"{location}" is from an earlier Evenhand, which did not record whose history it holds, and it last ran '
            "under a policy that differs from this one. Nothing was changed. If the history is that of "
            f'"{location.model}", run `evenhand monitor adopt` once with this policy and store (in Python, '
            "Monitor.adopt()). If it is another model's, run that command with that model's policy first."
        )
    upgrade(database, location)


def _with_history(database: Database, location: StoreLocation) -> Store:
    store = SqlStore(database, location)
    if store.meaning() is None and not store.batch_count():
        raise InputError(
            f'The store "{location}" has no model "{location.model}". {closest(location.model, database.models())} '
            "`evenhand monitor add` starts a new model. If this one was renamed, `evenhand monitor adopt OLD_NAME` "
            "gives it its history."
        )
    return store


def first_batch_notes(store: Store, model: str) -> list[str]:
    """Say that a model starts from nothing beside others, as a renamed one would."""
    others = store.other_models() if store.meaning() is None else []
    if not others:
        return []
    return [
        f'"{model}" is new to this store, and starts with no history. The store also holds {quoted(others, 3)}. '
        "If this is one of them under a new name, `evenhand monitor adopt OLD_NAME` joins the two histories."
    ]
