"""Which kind of store a location stands for. No other module knows the kinds."""

from contextlib import AbstractContextManager
from pathlib import Path

from evenhand.monitor.store import Store
from evenhand.monitor.store_sqlite import open_sqlite
from evenhand.output import PathLike


def open_store(location: PathLike, *, create: bool = False) -> AbstractContextManager[Store]:
    """One transaction, which shuts out other writers and is committed if its block ends well."""
    return open_sqlite(location, create=create)


def store_file(location: PathLike) -> Path | None:
    """The local file that holds a store, if one does. No output may be written over it."""
    return Path(location).resolve()
