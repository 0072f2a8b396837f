"""One model's part of a store, in SQL that SQLite and PostgreSQL both run."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from evenhand.monitor import store_encoding as encoding
from evenhand.monitor.alerts import Acknowledgement, Alert
from evenhand.monitor.store import Batch, Event, SavedState, Store, damaged
from evenhand.monitor.store_database import Database
from evenhand.monitor.store_location import StoreLocation
from evenhand.result import InputFile

_LARGEST_INTEGER = 2**63 - 1
_NAMES = "SELECT name FROM batches WHERE model = ?"
_BATCHES = "SELECT name, day, version, tallies FROM batches WHERE model = ?"
_ALERTS = "SELECT id, content, acknowledged, recovered FROM alerts WHERE model = ?"


class SqlStore(Store):
    """An open transaction, which sees only one model's rows. `Store` says what each operation does."""

    def __init__(self, database: Database, location: StoreLocation) -> None:
        self._database = database
        self._location = location
        self._model = location.model

    def other_models(self) -> list[str]:
        return [model for model in self._database.models() if model != self._model]

    def setting(self, key: str) -> str | None:
        values = self._database.column("SELECT value FROM meta WHERE model = ? AND key = ?", self._model, key)
        return str(values[0]) if values else None

    def set_setting(self, key: str, value: str) -> None:
        if self.setting(key) != value:  # A call that changes nothing leaves a file's bytes as they are.
            query = "INSERT INTO meta VALUES (?, ?, ?) ON CONFLICT (key, model) DO UPDATE SET value = excluded.value"
            self._database.execute(query, self._model, key, value)

    def meaning(self) -> str | None:
        return self.setting("meaning")

    def set_meaning(self, meaning: str) -> None:
        self.set_setting("meaning", meaning)

    def state(self) -> SavedState:
        return SavedState(text=self.setting("state") or "", seal=self.setting("state of") or "")

    def set_state(self, state: SavedState) -> None:
        self.set_setting("state", state.text)
        self.set_setting("state of", state.seal)

    def batch_count(self) -> int:
        (count,) = self._database.column("SELECT count(*) FROM batches WHERE model = ?", self._model)
        return int(count)

    def batch_names(self) -> list[str]:
        return self._database.column(f"{_NAMES} ORDER BY position", self._model)

    def names_between(self, first: str, last: str) -> list[str]:
        query = f"{_NAMES} AND position BETWEEN ? AND ? ORDER BY position"
        return self._database.column(query, self._model, first.encode(), last.encode())

    def names_from_file(self, sha256: str) -> list[str]:
        query = (
            "SELECT name FROM files JOIN batches ON batches.model = files.model AND name = batch "
            "WHERE files.model = ? AND sha256 = ? ORDER BY position"
        )
        return self._database.column(query, self._model, sha256)

    def last_position(self) -> str:
        query = "SELECT position FROM batches WHERE model = ? ORDER BY position DESC LIMIT 1"
        positions = self._database.column(query, self._model)
        with self._decoding("the order of the batches"):
            return str(positions[0], "utf-8") if positions else ""

    def batch(self, name: str) -> Batch | None:
        return next(self._batches(f"{_BATCHES} AND name = ?", name), None)

    def batches(self, start: int = 0, stop: int | None = None) -> Iterator[Batch]:
        limit = _LARGEST_INTEGER - start if stop is None else stop - start
        return self._batches(f"{_BATCHES} ORDER BY position LIMIT ? OFFSET ?", limit, start)

    def write_batch(self, batch: Batch, position: str) -> None:
        query = (
            "INSERT INTO batches VALUES (?, ?, ?, ?, ?, ?) "
            "ON CONFLICT (model, name) DO UPDATE SET version = excluded.version, tallies = excluded.tallies"
        )
        tallies = encoding.encode_tallies(batch)
        self._database.execute(query, self._model, batch.name, position.encode(), batch.day, batch.version, tallies)
        self.set_files(batch.name, batch.files)

    def set_files(self, name: str, files: Sequence[InputFile]) -> None:
        """Record which files a batch's people came from."""
        self._database.execute("DELETE FROM files WHERE model = ? AND batch = ?", self._model, name)
        for sha256 in sorted({file.sha256 for file in files}):
            self._database.execute("INSERT INTO files VALUES (?, ?, ?)", self._model, sha256, name)

    def remove_batch(self, name: str) -> None:
        self._database.execute("DELETE FROM batches WHERE model = ? AND name = ?", self._model, name)
        self.set_files(name, ())

    def alert(self, alert_id: int) -> Alert:
        (alert,) = self._alerts(f"{_ALERTS} AND id = ?", alert_id)
        return alert

    def lasting_alerts(self) -> list[Alert]:
        return self._alerts(f"{_ALERTS} AND recovered IS NULL ORDER BY id")

    def closed_alerts(self) -> list[Alert]:
        return self._alerts(f"{_ALERTS} AND (acknowledged IS NOT NULL OR recovered IS NOT NULL) ORDER BY id")

    def lasting_alert_ids(self) -> dict[str, int]:
        query = "SELECT key, id FROM alerts WHERE model = ? AND recovered IS NULL ORDER BY id"
        return dict(self._database.rows(query, self._model))

    def next_alert_id(self) -> int:
        (highest,) = self._database.column("SELECT coalesce(max(id), 0) FROM alerts WHERE model = ?", self._model)
        return int(highest) + 1

    def add_alert(self, key: str, alert: Alert) -> None:
        query = "INSERT INTO alerts (model, id, key, content) VALUES (?, ?, ?, ?)"
        self._database.execute(query, self._model, alert.id, key, encoding.encode_alert(alert))

    def rewrite_alert(self, key: str, alert: Alert) -> None:
        query = "UPDATE alerts SET key = ?, content = ? WHERE model = ? AND id = ?"
        self._database.execute(query, key, encoding.encode_alert(alert), self._model, alert.id)

    def acknowledge_alert(self, alert_id: int, acknowledgement: Acknowledgement) -> bool:
        if abs(alert_id) > _LARGEST_INTEGER:
            return False
        content = encoding.encode_acknowledgement(acknowledgement)
        query = "UPDATE alerts SET acknowledged = coalesce(acknowledged, ?) WHERE model = ? AND id = ?"
        return self._database.execute(query, content, self._model, alert_id).rowcount > 0

    def recover_alert(self, alert_id: int, batch: str) -> None:
        query = "UPDATE alerts SET recovered = ? WHERE model = ? AND id = ?"
        self._database.execute(query, batch, self._model, alert_id)

    def add_event(self, event: Event) -> None:
        query = "INSERT INTO outbox (model, content) VALUES (?, ?)"
        self._database.execute(query, self._model, encoding.encode_event(event))

    def waiting_events(self) -> dict[int, Event]:
        rows = self._database.rows("SELECT id, content FROM outbox WHERE model = ? ORDER BY id", self._model)
        with self._decoding("an event for the webhook"):
            return {event_id: encoding.decode_event(content) for event_id, content in rows}

    def remove_event(self, event_id: int) -> None:
        self._database.execute("DELETE FROM outbox WHERE model = ? AND id = ?", self._model, event_id)

    @contextmanager
    def _decoding(self, what: str) -> Iterator[None]:
        try:
            yield
        except encoding.UNREADABLE as error:
            raise damaged(self._location, f"{what} cannot be read") from error

    def _batches(self, query: str, *values: str | int) -> Iterator[Batch]:
        for name, day, version, tallies in self._database.rows(query, self._model, *values):
            with self._decoding(f'the batch "{name}"'):
                batch = encoding.decode_batch(name, day, version, tallies)
            yield batch

    def _alerts(self, query: str, *values: int) -> list[Alert]:
        alerts = []
        for alert_id, content, acknowledged, recovered in self._database.rows(query, self._model, *values):
            with self._decoding(f"alert {alert_id}"):
                alerts.append(encoding.decode_alert(alert_id, content, acknowledged, recovered))
        return alerts
