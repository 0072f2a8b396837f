"""The store as one SQLite file."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from evenhand.errors import InputError
from evenhand.monitor import store_encoding as encoding
from evenhand.monitor.alerts import Acknowledgement, Alert, AlertEvent
from evenhand.monitor.store import Batch, SavedState, Store, damaged
from evenhand.output import PathLike
from evenhand.result import InputFile

FORMAT = 1
_APPLICATION_ID = 0x45564E48  # "EVNH"
_WAIT_SECONDS = 120
_SCHEMA = (
    "CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL)",
    "CREATE TABLE batches (name TEXT PRIMARY KEY, position TEXT NOT NULL UNIQUE, day TEXT NOT NULL, version TEXT, "
    "tallies BLOB NOT NULL)",
    "CREATE TABLE alerts (id INTEGER PRIMARY KEY, key TEXT NOT NULL, content TEXT NOT NULL, acknowledged TEXT, "
    "recovered TEXT)",
    "CREATE UNIQUE INDEX lasting ON alerts (key) WHERE recovered IS NULL",
    "CREATE TABLE outbox (id INTEGER PRIMARY KEY AUTOINCREMENT, content TEXT NOT NULL)",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT}",
)
_BATCHES = "SELECT name, day, version, tallies FROM batches"
_ALERTS = "SELECT id, content, acknowledged, recovered FROM alerts"


@contextmanager
def open_sqlite(path: PathLike, *, create: bool) -> Iterator[Store]:
    """Lock the file, and commit at the end of the block. Other writers wait for up to two minutes."""
    if not create and not Path(path).exists():
        raise InputError(f'There is no store "{path}". `evenhand monitor add` makes one.')
    try:
        connection = sqlite3.connect(Path(path).resolve(), timeout=_WAIT_SECONDS, isolation_level=None)
        with closing(connection):
            # EXTRA also syncs the folder, so a commit outlives a power cut.
            connection.execute("PRAGMA synchronous = EXTRA")
            connection.execute("BEGIN IMMEDIATE")
            _check_or_create(connection, path, create)
            yield SqliteStore(connection, path)
            connection.execute("COMMIT")
    except sqlite3.Error as error:
        if getattr(error, "sqlite_errorname", "") == "SQLITE_NOTADB":
            raise _not_a_store(path) from error
        raise InputError(
            f'The store "{path}" cannot be used: {error}. Nothing was changed. Check its folder, permissions and free '
            "space, and try again."
        ) from error


def _check_or_create(connection: sqlite3.Connection, path: PathLike, create: bool) -> None:
    (owner,) = connection.execute("PRAGMA application_id").fetchone()
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    if create and Path(path).stat().st_size == 0:
        for statement in _SCHEMA:
            connection.execute(statement)
    elif owner != _APPLICATION_ID:
        raise _not_a_store(path)
    elif version != FORMAT:
        raise InputError(f'"{path}" has format {version}, from a newer Evenhand. It was left untouched; upgrade.')


def _not_a_store(path: PathLike) -> InputError:
    return InputError(f'"{path}" is not a store of Evenhand\'s monitor. It was left untouched; choose another path.')


class SqliteStore(Store):
    """An open transaction on the file. `Store` says what each operation does."""

    def __init__(self, connection: sqlite3.Connection, path: PathLike) -> None:
        self._execute = connection.execute
        self._path = path

    def meaning(self) -> str | None:
        return self._setting("meaning")

    def set_meaning(self, meaning: str) -> None:
        self._set("meaning", meaning)

    def state(self) -> SavedState:
        return SavedState(text=self._setting("state") or "", seal=self._setting("state of") or "")

    def set_state(self, state: SavedState) -> None:
        self._set("state", state.text)
        self._set("state of", state.seal)

    def batch_count(self) -> int:
        (count,) = self._execute("SELECT count(*) FROM batches").fetchone()
        return int(count)

    def batch_names(self) -> list[str]:
        return self._texts("SELECT name FROM batches ORDER BY position")

    def names_between(self, first: str, last: str) -> list[str]:
        return self._texts("SELECT name FROM batches WHERE position BETWEEN ? AND ? ORDER BY position", first, last)

    def names_from_file(self, sha256: str) -> list[str]:
        self._index_files()
        query = "SELECT name FROM files JOIN batches ON batch = name WHERE sha256 = ? ORDER BY position"
        return self._texts(query, sha256)

    def last_position(self) -> str:
        (position,) = self._texts("SELECT coalesce(max(position), '') FROM batches")
        return position

    def batch(self, name: str) -> Batch | None:
        return next(self._batches(f"{_BATCHES} WHERE name = ?", name), None)

    def batches(self, start: int = 0, stop: int | None = None) -> Iterator[Batch]:
        limit = -1 if stop is None else stop - start  # To SQLite, -1 is no limit.
        return self._batches(f"{_BATCHES} ORDER BY position LIMIT ? OFFSET ?", limit, start)

    def write_batch(self, batch: Batch, position: str) -> None:
        self._execute(
            "INSERT INTO batches VALUES (?, ?, ?, ?, ?) "
            "ON CONFLICT (name) DO UPDATE SET version = excluded.version, tallies = excluded.tallies",
            [batch.name, position, batch.day, batch.version, encoding.encode_tallies(batch)],
        )
        self._index_files()
        self._execute("DELETE FROM files WHERE batch = ?", [batch.name])
        self._record_files(batch.name, batch.files)

    def remove_batch(self, name: str) -> None:
        self._index_files()
        self._execute("DELETE FROM batches WHERE name = ?", [name])
        self._execute("DELETE FROM files WHERE batch = ?", [name])

    def alert(self, alert_id: int) -> Alert:
        (alert,) = self._alerts(f"{_ALERTS} WHERE id = ?", alert_id)
        return alert

    def lasting_alerts(self) -> list[Alert]:
        return self._alerts(f"{_ALERTS} WHERE recovered IS NULL ORDER BY id")

    def closed_alerts(self) -> list[Alert]:
        return self._alerts(f"{_ALERTS} WHERE acknowledged IS NOT NULL OR recovered IS NOT NULL ORDER BY id")

    def lasting_alert_ids(self) -> dict[str, int]:
        return dict(self._execute("SELECT key, id FROM alerts WHERE recovered IS NULL").fetchall())

    def next_alert_id(self) -> int:
        (highest,) = self._execute("SELECT coalesce(max(id), 0) FROM alerts").fetchone()
        return int(highest) + 1

    def add_alert(self, key: str, alert: Alert) -> None:
        content = encoding.encode_alert(alert)
        self._execute("INSERT INTO alerts (id, key, content) VALUES (?, ?, ?)", [alert.id, key, content])

    def acknowledge_alert(self, alert_id: int, acknowledgement: Acknowledgement) -> bool:
        content = encoding.encode_acknowledgement(acknowledgement)
        query = "UPDATE alerts SET acknowledged = coalesce(acknowledged, ?) WHERE id = ?"
        return self._execute(query, [content, alert_id]).rowcount > 0

    def recover_alert(self, alert_id: int, batch: str) -> None:
        self._execute("UPDATE alerts SET recovered = ? WHERE id = ?", [batch, alert_id])

    def add_event(self, event: AlertEvent) -> None:
        self._execute("INSERT INTO outbox (content) VALUES (?)", [encoding.encode_event(event)])

    def waiting_events(self) -> dict[int, AlertEvent]:
        rows = self._execute("SELECT id, content FROM outbox ORDER BY id").fetchall()
        with self._decoding("an event for the webhook"):
            return {event_id: encoding.decode_event(content) for event_id, content in rows}

    def remove_event(self, event_id: int) -> None:
        self._execute("DELETE FROM outbox WHERE id = ?", [event_id])

    @contextmanager
    def _decoding(self, what: str) -> Iterator[None]:
        try:
            yield
        except encoding.UNREADABLE as error:
            raise damaged(self._path, f"{what} cannot be read") from error

    def _texts(self, query: str, *values: str) -> list[str]:
        return [str(text) for (text,) in self._execute(query, values).fetchall()]

    def _setting(self, key: str) -> str | None:
        values = self._texts("SELECT value FROM meta WHERE key = ?", key)
        return values[0] if values else None

    def _set(self, key: str, value: str) -> None:
        if self._setting(key) != value:  # A call that changes nothing leaves the file's bytes as they are.
            self._execute("INSERT OR REPLACE INTO meta VALUES (?, ?)", [key, value])

    def _batches(self, query: str, *values: str | int) -> Iterator[Batch]:
        for name, day, version, tallies in self._execute(query, values).fetchall():
            with self._decoding(f'the batch "{name}"'):
                batch = encoding.decode_batch(name, day, version, tallies)
            yield batch

    def _alerts(self, query: str, *values: int) -> list[Alert]:
        alerts = []
        for alert_id, content, acknowledged, recovered in self._execute(query, values).fetchall():
            with self._decoding(f"alert {alert_id}"):
                alerts.append(encoding.decode_alert(alert_id, content, acknowledged, recovered))
        return alerts

    def _index_files(self) -> None:
        """Make the table of files, if the store has none, from what its tallies record."""
        if self._texts("SELECT name FROM sqlite_master WHERE name = 'files'"):
            return
        self._execute("CREATE TABLE files (sha256 TEXT NOT NULL, batch TEXT NOT NULL, PRIMARY KEY (sha256, batch))")
        self._execute("CREATE INDEX files_of_batch ON files (batch)")
        for batch in self.batches():
            self._record_files(batch.name, batch.tally.files)

    def _record_files(self, name: str, files: Sequence[InputFile]) -> None:
        for file in files:
            self._execute("INSERT OR IGNORE INTO files VALUES (?, ?)", [file.sha256, name])
