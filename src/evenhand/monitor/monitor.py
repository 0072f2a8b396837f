"""`evenhand.Monitor`: a policy held against production, batch after batch."""

import datetime
import functools
import hashlib
import json
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from evenhand.assess.change.explain import Explanation
from evenhand.data.options import FileOptions
from evenhand.data.summary import describe_reading
from evenhand.errors import InputError, closest, listing
from evenhand.govern.approvals import records_in_force
from evenhand.govern.files import PolicyRecord, refuse_overwriting
from evenhand.govern.policy import Policy
from evenhand.monitor import delivery, history
from evenhand.monitor.alarms import Alarms, checks_of
from evenhand.monitor.batches import CONFLICTS, batches_of, position_of, refuse_overlap, refuse_same_bytes, relation
from evenhand.monitor.rereading import as_read_today
from evenhand.monitor.store import Batch, Store, opened
from evenhand.output import PathLike
from evenhand.parts import Json
from evenhand.result import dict_heading
from evenhand.version import __version__


class Status(PolicyRecord):
    """What the monitor knows. From `report`, `to_html()` is the dashboard."""

    kind = "monitor"

    @property
    def alerts(self) -> list[Json]:
        """The alerts that are neither acknowledged nor recovered."""
        return list(self.to_dict()["alerts"])

    @property
    def exit_status(self) -> int:
        """For cron: 1 for an open breach of a binding limit, 3 for any other open or undelivered alert, else 0."""
        broken = any(alert["kind"] == "breach" and alert["counts"] for alert in self.data["alerts"])
        return 1 if broken else 3 if self.data["alerts"] or self.data["undelivered"] else 0

    def to_prometheus(self, path: PathLike | None = None) -> str:
        """The latest values and open alerts in Prometheus's text format. It needs the `prometheus` extra."""
        return delivery.prometheus(self.data, self._allowed(path))


class _StoredExplanation(PolicyRecord, Explanation):
    """An explanation that keeps the policy's files and the store safe."""


class Monitor:
    """Follows a model in production, with alarms whose false rate holds however often one looks.

    Parameters
    ----------
    policy : path, dict or Policy
    store : path
        One SQLite file of tallies, made by the first `add`.
    webhook : str, optional
        An http or https address that gets each alert as JSON. Failed deliveries are tried again on later calls.
    today : date, optional
        The day on which reviews and waivers are judged.

    Examples
    --------
    >>> import tempfile
    >>> policy = {"format": 1, "model": {"name": "credit"}, "limit": [{"criterion": "four_fifths"}],
    ...           "data": {"groups": "sex", "decision": "ok", "count": "n", "favorable": "positive"}}
    >>> batch = {"sex": list("ffmm"), "ok": [1, 0, 1, 0], "n": [500, 1500, 1000, 1000]}
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     Monitor(policy, f"{folder}/store.db").add(batch, batch="2027-01").alerts[0]["kind"]
    'breach'
    """

    def __init__(
        self, policy: Any, store: PathLike, *, webhook: str | None = None, today: datetime.date | None = None
    ) -> None:
        self.policy = Policy.load(policy)
        self.store = store
        self.webhook = delivery.checked(webhook)
        self._today = today
        refuse_overwriting(store, self.policy.named_files())
        if not checks_of(self.policy):
            raise InputError("None of the policy's limits can be followed on tallies. Add one on a rate or a score.")

    @property
    def today(self) -> datetime.date:
        """The day on which reviews and waivers are judged."""
        return self._today or datetime.date.today()

    def add(
        self,
        data: Any,
        batch: str | None = None,
        *,
        time: str | None = None,
        period: str | None = None,
        version: str | None = None,
        replace: bool = False,
        **reading: Unpack[FileOptions],
    ) -> Status:
        """Count a batch into the store, and return the alerts that are then open.

        Adding it again changes nothing. Adding it again with more labels updates its error rates.

        Parameters
        ----------
        batch : str
            Its name, by which batches are ordered: a date with the year first, or a name with a number.
        time, period : str
            In place of a name, a column of dates, and "day", "week", "month" (the default), "quarter" or "year".
        version : str, optional
            The model's version. The default is the policy's.
        replace : bool
            Allow different data under a name that is taken.
        """
        with self.policy.advising():
            batches = batches_of(data, self.policy, batch, time, period, version, self.today, reading)
        with self._opened(create=True) as store:
            alarms = self._alarms(store)
            refuse_same_bytes(store, batches)
            done = {}
            for one in batches:
                last = store.run("SELECT coalesce(max(position), '') FROM batches").fetchone()[0]
                position = position_of(one.name, last)
                done[one.name] = self._write(store, one, position, replace)
                if done[one.name] == "added" and position > last and alarms:
                    alarms.add(one)
                    self._sync(store, alarms, one.name)
                elif done[one.name] != "unchanged":
                    alarms = None
            found: Json = self._status(store, alarms or self._replayed(store), batches) | {"added": done}
            found["notes"] += batches[0].tally.notes
        return self._delivered(found)

    def status(self) -> Status:
        """The open alerts, and each limit on the latest batch."""
        with self._opened() as store:
            found = self._status(store, self._alarms(store))
        return self._delivered(found)

    def report(self) -> Status:
        """The status, with each limit over time, every alert, the share labelled and the last quarter."""
        with self._opened() as store:
            found = self._status(store, self._alarms(store)) | {
                "past_alerts": self._alerts(store, "acknowledged IS NOT NULL OR recovered IS NOT NULL")
            }
            batches = list(store.batches())
        return self._delivered(found | history.over_time(self.policy, batches, self.today))

    def acknowledge(self, alert: int, note: str = "") -> Status:
        """Close an alert by its id. It stays listed until it recovers, and does not fire again before that."""
        with self._opened() as store:
            said = json.dumps({"date": self.today.isoformat(), "note": note})
            if not store.run(
                "UPDATE alerts SET acknowledged = coalesce(acknowledged, ?) WHERE id = ?", [said, alert]
            ).rowcount:
                raise InputError(f"There is no alert {alert}. `evenhand monitor status` lists the open ones.")
        return self.status()

    def remove(self, batch: str) -> Status:
        """Take a batch out of the store, and work out the alerts again without it."""
        with self._opened() as store:
            self._alarms(store)  # It refuses a policy that does not fit the store.
            names = [name for (name,) in store.run("SELECT name FROM batches").fetchall()]
            if batch not in names:
                raise InputError(f'The store has no batch "{batch}". {closest(batch, names)}')
            if len(names) == 1:
                raise InputError(f'"{batch}" is the only batch. Start a new store instead.')
            store.remove(batch)
            found = self._status(store, None)
        return self._delivered(found)

    def explain(self, before: str, after: str) -> Explanation:
        """Why the gaps moved between two periods. Each is a batch's name, or a range such as "2027-01..2027-03"."""
        with self._opened() as store:
            self._alarms(store)  # It refuses a policy that does not fit the store.
            positions = dict(store.run("SELECT name, position FROM batches").fetchall())
            ends = [
                [period, period] if period in positions else [part.strip() for part in (period.split("..") * 2)[:2]]
                for period in (before, after)
            ]
            for name in (name for pair in ends for name in pair if name not in positions):
                raise InputError(f'The store has no batch "{name}". {closest(name, positions)}')
            periods = [
                list(
                    store.batches(
                        "WHERE position BETWEEN ? AND ? ORDER BY position", *sorted(map(positions.__getitem__, pair))
                    )
                )
                for pair in ends
            ]
        if shared := {batch.name for batch in periods[0]} & {batch.name for batch in periods[1]}:
            raise InputError(f"Both periods hold {listing(sorted(shared), 3)}. Choose periods that do not overlap.")
        return _StoredExplanation(history.explained(self.policy, periods[0], periods[1]).data, self._kept_safe())

    def _opened(self, *, create: bool = False) -> AbstractContextManager[Store]:
        return opened(self.store, functools.partial(as_read_today, columns=self.policy.columns), create=create)

    def _kept_safe(self) -> tuple[Path, ...]:
        """What no result may be written over."""
        return (*self.policy.named_files(), Path(self.store).resolve())

    def _write(self, store: Store, batch: Batch, position: str, overwrite: bool) -> str:
        old = next(store.as_counted("WHERE name = ?", batch.name), None)
        kinship = self._kinship(old, batch, overwrite) if old else ""
        if old is None:
            refuse_overlap(store, batch.name)
        elif kinship in CONFLICTS and not overwrite:
            raise InputError(f'Nothing was changed. Under the name "{batch.name}" the store has {CONFLICTS[kinship]}.')
        if kinship == "same" and not overwrite:
            return "unchanged"
        store.write(
            replace(batch, version=batch.version or (old.version if old else self.policy.model.version)), position
        )
        return "added" if old is None else "labels updated" if kinship == "labels" else "replaced"

    def _kinship(self, old: Batch, new: Batch, overwrite: bool) -> str:
        try:
            return relation(as_read_today(old, self.policy.columns), new)
        except InputError:
            if overwrite:  # Replacing is how a batch that no longer fits the policy is mended.
                return "different"
            raise

    def _meaning(self) -> str:
        """The settings that every batch of a store must share."""
        columns = self.policy.columns.to_dict()
        settings = [
            columns["groups"],
            {name: edges for name, edges in columns.get("bins", {}).items() if name in columns["groups"]},
            columns.get("task"),
            "weight" in columns,
            self.policy.data.favorable,
            sorted(columns.get("positive", {}).values()),
        ]
        # A recommender's tallies do not record which rows of the log they count.
        ranking = self.policy.ranking
        if ranking and (ranking.missing or ranking.exclude or ranking.where):
            settings.append({"missing": ranking.missing, "exclude": ranking.exclude, "where": ranking.where})
        return json.dumps(settings, default=str)

    def _alarms(self, store: Store) -> Alarms | None:
        """The state after the last batch, or None if it is damaged or from another policy or version."""
        meaning = self._meaning()
        if (stored := store.get("meaning")) is None:
            if store.size():
                raise store.damaged("it does not say how its batches were counted")
            store.put("meaning", meaning)
            return Alarms(self.policy)
        if stored != meaning:
            raise InputError(
                f'"{self.store}" was counted with other groups, bins, task, weights, favorable or positive values, or '
                f"other rows of a log: {stored}. Start a new store for this policy."
            )
        state = store.get("state") or ""
        return Alarms(self.policy, state) if store.get("state of") == self._seal(store, state) else None

    def _seal(self, store: Store, state: str) -> str:
        """What a saved state must match to be trusted. Any other is worked out again from the batches."""
        return f"{__version__} {self.policy.sha256} {store.size()} {hashlib.sha256(state.encode()).hexdigest()}"

    def _replayed(self, store: Store) -> Alarms:
        alarms = Alarms(self.policy)
        for batch in store.batches():
            alarms.add(batch)
        return alarms

    def _sync(self, store: Store, alarms: Alarms, latest: str) -> None:
        """Open an alert for each new condition, and mark as recovered those whose condition has gone."""
        now = dict(alarms.conditions()) | self._review_due()
        lasting = dict(store.run("SELECT key, id FROM alerts WHERE recovered IS NULL").fetchall())
        events = []
        for key in lasting.keys() - now.keys():
            store.run("UPDATE alerts SET recovered = ? WHERE id = ?", [latest, lasting[key]])
            events.append(("recovered", lasting[key]))
        for key in (key for key in now if key not in lasting):
            content = json.dumps(history.described(self.policy, store, now[key], latest))
            events.append(
                ("opened", store.run("INSERT INTO alerts (key, content) VALUES (?, ?)", [key, content]).lastrowid)
            )
        for event, alert in events if self.webhook else ():
            message = {
                "event": event,
                "model": self.policy.model.name,
                "alert": self._alerts(store, f"id = {alert}")[0],
            }
            store.run("INSERT INTO outbox (content) VALUES (?)", [json.dumps(message)])

    def _review_due(self) -> dict[str, Json]:
        records = {role: records_in_force(self.policy, role, self.today) for role in self.policy.review.roles}
        due = [
            role
            for role, own in records.items()
            if (own[-1]["next_review"] < self.today.isoformat() if own else self.policy.review.required)
        ]
        return {"review_due": {"kind": "review_due", "text": f"A review is due from {listing(due)}."}} if due else {}

    def _alerts(self, store: Store, condition: str) -> list[Json]:
        waived = {waiver.limit for waiver in self.policy.waiver if self.today <= waiver.expires}
        binding = [(one.key, list(one.bound)) for one in self.policy.limit if one.binding and one.key not in waived]
        return [
            alert | {"counts": (alert.get("limit"), alert.get("bound")) in binding} for alert in store.alerts(condition)
        ]

    def _reading(self, batches: Sequence[Batch]) -> Json | None:
        """How some batches were read."""
        if self.policy.ranking:
            return None
        tally = history.pooled([batch.tally.without_scores() for batch in batches])
        reading = describe_reading(tally.columns, tally.cells, tally.account, self.policy.data.favorable)
        which = f"batch {batches[0].name}"
        if len(batches) > 1:
            which = f"the batches {batches[0].name} to {batches[-1].name}"
        return reading.to_dict() | {"text": [*reading.text, f"These counts are of {which}."]}

    def _status(self, store: Store, alarms: Alarms | None, added: Sequence[Batch] = ()) -> Json:
        if not store.size():
            raise store.damaged("it has no batches")
        alarms = alarms or self._replayed(store)
        latest = next(store.batches("ORDER BY position DESC LIMIT 1"))
        self._sync(store, alarms, latest.name)
        state = alarms.saved()
        for key, value in {"state": state, "state of": self._seal(store, state)}.items():
            if store.get(key) != value:
                store.put(key, value)
        followed = {check.limit.key for check in alarms.checks}
        notes = [
            f"{limit.key} cannot be followed batch by batch, so only the gate checks it."
            for limit in self.policy.limit
            if limit.key not in followed
        ]
        if names := alarms.state.get("read otherwise"):
            notes.append(
                "These batches were counted before the policy named some of its missing or excluded values, and may "
                f"hold such rows: {listing(names, 4)}. If they do, add them again with --replace."
            )
        notes += history.label_notes(latest)
        settings = self.policy.columns.to_dict() | {
            "false_alarm_rate": self.policy.monitor.false_alarm_rate,
            "confidence": self.policy.gate.confidence,
        }
        return dict_heading(
            {"policy_sha256": self.policy.sha256}, settings, notes=notes, reading=self._reading(added or [latest])
        ) | {
            "model": self.policy.model.name,
            "batches": alarms.state["batches"],
            "latest": {"name": latest.name, "day": latest.day, "version": latest.version, "n": latest.tally.n},
            "alerts": self._alerts(store, "recovered IS NULL AND acknowledged IS NULL"),
            "acknowledged_alerts": self._alerts(store, "recovered IS NULL AND acknowledged IS NOT NULL"),
            "limits": history.readings(self.policy, [latest]),
        }

    def _delivered(self, found: Json) -> Status:
        """Send what is waiting, after the commit and with no lock held."""
        waiting, problem = delivery.deliver(self.store, self.webhook) if self.webhook else (0, None)
        notes = [*found["notes"], problem] if problem else found["notes"]
        return Status(found | {"undelivered": waiting, "notes": notes}, self._kept_safe())
