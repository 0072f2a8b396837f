"""One SQLite file of tallies and alerts. Every change is one transaction, so it happens whole or not at all."""

import datetime
import json
import sqlite3
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from evenhand.data.tally import Tally
from evenhand.errors import InputError
from evenhand.output import PathLike, json_text
from evenhand.parts import Json

FORMAT = 1
_APPLICATION_ID = 0x45564E48  # "EVNH"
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


@dataclass(frozen=True)
class Batch:
    """One batch's tally, and one more for each segment and feature."""

    name: str
    day: str
    version: str | None
    tally: Tally
    extras: Mapping[str, Tally]
    files: Sequence[Mapping[str, str]] = ()
    """The files that its people came from. Only a batch on its way in has them."""
    read_otherwise: bool = False
    """Whether it may hold values that the policy has since called missing, or excluded."""

    def tally_for(self, side: str) -> Tally:
        """The tally that a kind of limit reads. A recommender has one for its users and one for its creators."""
        return self.extras.get(side, self.tally) if self.tally.columns.task else self.tally


Reread = Callable[[Batch], Batch]


class Store:
    """An open transaction."""

    def __init__(self, connection: sqlite3.Connection, path: PathLike, reread: Reread) -> None:
        self._reread = reread
        self.run = connection.execute
        self.path = path

    def damaged(self, how: str) -> InputError:
        """The error for content that the monitor cannot have written."""
        return InputError(
            f'The store "{self.path}" is damaged: {how}. Nothing was changed. Restore it from a backup, or add the '
            "batches to a new store."
        )

    @contextmanager
    def _decoding(self, what: str) -> Iterator[None]:
        try:
            yield
        except (ValueError, LookupError, TypeError, AttributeError, zlib.error) as error:
            raise self.damaged(f"{what} cannot be read") from error

    def size(self) -> int:
        """The number of batches."""
        return int(self.run("SELECT count(*) FROM batches").fetchone()[0])

    def alerts(self, condition: str) -> list[Json]:
        """The alerts that a piece of SQL picks, oldest first."""
        query = f"SELECT id, content, acknowledged, recovered FROM alerts WHERE {condition} ORDER BY id"
        found = []
        for number, content, said, recovered in self.run(query).fetchall():
            with self._decoding(f"alert {number}"):
                alert = {"id": number, **json.loads(content), "acknowledged": None, "recovered": recovered}
                if not all(isinstance(alert[key], str) for key in ("kind", "batch", "text")):
                    raise TypeError
                if said:
                    acknowledgement = json.loads(said)
                    alert["acknowledged"] = {"date": acknowledgement["date"], "note": acknowledgement["note"]}
            found.append(alert)
        return found

    def outbox(self) -> list[tuple[int, Json]]:
        """The events that wait for the webhook, oldest first."""
        rows = self.run("SELECT id, content FROM outbox ORDER BY id").fetchall()
        with self._decoding("an event for the webhook"):
            return [(event, dict(json.loads(content))) for event, content in rows]

    def get(self, key: str) -> str | None:
        """A value that `put` stored."""
        return next(
            (str(value) for (value,) in self.run("SELECT value FROM meta WHERE key = ?", [key]).fetchall()), None
        )

    def put(self, key: str, value: str) -> None:
        """Store a value."""
        self.run("INSERT OR REPLACE INTO meta VALUES (?, ?)", [key, value])

    def batches(self, clause: str = "ORDER BY position", *values: Any) -> Iterator[Batch]:
        """The batches that a piece of SQL picks, as they are read today."""
        return map(self._reread, self.as_counted(clause, *values))

    def as_counted(self, clause: str = "ORDER BY position", *values: Any) -> Iterator[Batch]:
        """Like `batches`, just as they were stored."""
        for name, day, version, packed in self.run(
            f"SELECT name, day, version, tallies FROM batches {clause}", values
        ).fetchall():
            with self._decoding(f'the batch "{name}"'):
                datetime.date.fromisoformat(day)
                stored = json.loads(zlib.decompress(packed))
                tally = Tally.from_dict(stored["tally"])
                extras = {column: Tally.from_dict(one) for column, one in stored["extras"].items()}
            yield Batch(name, day, version, tally, extras)

    def between(self, start: int, stop: int) -> list[Batch]:
        """The batches at these places in the history."""
        return list(self.batches("ORDER BY position LIMIT ? OFFSET ?", stop - start, start))

    def write(self, batch: Batch, position: str) -> None:
        """Add a batch, or change the one of that name where it stands."""
        packed = zlib.compress(
            json_text(
                {"tally": batch.tally.to_dict(), "extras": {k: v.to_dict() for k, v in batch.extras.items()}}
            ).encode(),
            1,
        )
        self.run(
            "INSERT INTO batches VALUES (?, ?, ?, ?, ?) ON CONFLICT (name) DO UPDATE SET version = excluded.version, "
            "tallies = excluded.tallies",
            [batch.name, position, batch.day, batch.version, packed],
        )
        self._index_files()
        self.run("DELETE FROM files WHERE batch = ?", [batch.name])
        self._record_files(batch.name, batch.files)

    def remove(self, name: str) -> None:
        """Take a batch out."""
        self._index_files()
        self.run("DELETE FROM batches WHERE name = ?", [name])
        self.run("DELETE FROM files WHERE batch = ?", [name])

    def counted_from(self, sha256: str) -> list[str]:
        """The batches that hold the people of a file."""
        self._index_files()
        query = "SELECT name FROM files JOIN batches ON batch = name WHERE sha256 = ? ORDER BY position"
        return [name for (name,) in self.run(query, [sha256]).fetchall()]

    def _index_files(self) -> None:
        """Make the table of files, if the store has none, from what its tallies record."""
        if self.run("SELECT 1 FROM sqlite_master WHERE name = 'files'").fetchall():
            return
        self.run("CREATE TABLE files (sha256 TEXT NOT NULL, batch TEXT NOT NULL, PRIMARY KEY (sha256, batch))")
        self.run("CREATE INDEX files_of_batch ON files (batch)")
        for batch in self.as_counted():
            self._record_files(batch.name, batch.tally.files)

    def _record_files(self, name: str, files: Sequence[Mapping[str, str]]) -> None:
        for file in files:
            self.run("INSERT OR IGNORE INTO files VALUES (?, ?)", [file["sha256"], name])


@contextmanager
def opened(path: PathLike, reread: Reread = lambda batch: batch, *, create: bool = False) -> Iterator[Store]:
    """Lock the store, and commit at the end of the block. Other writers wait for up to two minutes."""
    if not create and not Path(path).exists():
        raise InputError(f'There is no store "{path}". `evenhand monitor add` makes one.')
    try:
        with closing(sqlite3.connect(Path(path).resolve(), timeout=120, isolation_level=None)) as connection:
            connection.execute(
                "PRAGMA synchronous = EXTRA"
            )  # It also syncs the folder, so a commit outlives a power cut.
            connection.execute("BEGIN IMMEDIATE")
            owner, version = (
                connection.execute(f"PRAGMA {name}").fetchone()[0] for name in ("application_id", "user_version")
            )
            if Path(path).stat().st_size == 0 and create:
                for statement in _SCHEMA:
                    connection.execute(statement)
            elif owner != _APPLICATION_ID:
                raise InputError(
                    f'"{path}" is not a store of Evenhand\'s monitor. It was left untouched; choose another path.'
                )
            elif version != FORMAT:
                raise InputError(
                    f'"{path}" has format {version}, from a newer Evenhand. It was left untouched; upgrade.'
                )
            yield Store(connection, path, reread)
            connection.execute("COMMIT")
    except sqlite3.Error as error:
        if getattr(error, "sqlite_errorname", "") == "SQLITE_NOTADB":
            raise InputError(
                f'"{path}" is not a store of Evenhand\'s monitor. It was left untouched; choose another path.'
            ) from error
        raise InputError(
            f'The store "{path}" cannot be used: {error}. Nothing was changed. Check its folder, permissions and free '
            f"space, and try again."
        ) from error
