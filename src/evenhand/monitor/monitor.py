"""`evenhand.Monitor`: a policy held against production, batch after batch."""

import datetime
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Unpack

from evenhand.assess.change.explanation import Explanation
from evenhand.data.options import FileOptions
from evenhand.data.values import fold
from evenhand.errors import InputError, NobodyLeftError, NoRowsError, listing, option
from evenhand.govern.files import refuse_overwriting
from evenhand.govern.policy import Policy, PolicyLike
from evenhand.monitor import future, history, lapses, undecided
from evenhand.monitor.alarms import Alarms
from evenhand.monitor.alerting import AlertBook
from evenhand.monitor.alerts import Acknowledgement
from evenhand.monitor.batches import batches_of, rows_by_day
from evenhand.monitor.canaries import version_conditions
from evenhand.monitor.caveats import caveats_of
from evenhand.monitor.checks import checks_of
from evenhand.monitor.conditions import Condition, feed_conditions
from evenhand.monitor.freshness import freshness_of, last_arrival, record_arrival
from evenhand.monitor.log_meaning import notes_of_added, with_policys_relevance
from evenhand.monitor.log_settings import record_settings, refuse_other_settings
from evenhand.monitor.meaning import meaning_of
from evenhand.monitor.placing import refuse_forgotten_period
from evenhand.monitor.ranges import places_of, refuse_unknown
from evenhand.monitor.recent import RecentBatches
from evenhand.monitor.rereading import read_batches
from evenhand.monitor.samples import unfollowed_notes
from evenhand.monitor.side_by_side import SideBySide
from evenhand.monitor.state import load_state, save_state
from evenhand.monitor.status import Freshness, GuardedExplanation, LatestBatch, MonitorSettings
from evenhand.monitor.status import Status as Status
from evenhand.monitor.store import Batch, Store, damaged
from evenhand.monitor.store_location import StoreLocation
from evenhand.monitor.store_opening import first_batch_notes, open_adopting, open_copying, open_store
from evenhand.monitor.summaries import SUMMARY_KEY, ModelSummary
from evenhand.monitor.verdict import verdict_of, with_warnings
from evenhand.monitor.versions import periods_side_by_side, versions_side_by_side
from evenhand.monitor.vitals import deciding_columns
from evenhand.monitor.warning_events import WARNED, warning_events
from evenhand.monitor.writing import remove_part, write_batches
from evenhand.output import PathLike
from evenhand.parts import changed
from evenhand.result import Input, R, heading
from evenhand.words import Words, WordsLike, check_withhold_under


class Monitor:
    """Follows a model in production, with alarms whose false rate holds however often one looks.

    Parameters
    ----------
    policy : path, dict or Policy
    store : path or str, optional
        A SQLite file, or an address such as "postgresql://user@host/database" (the `postgres` extra). The first `add`
        makes it. It keeps each model apart, under the name in its policy. The default is `EVENHAND_STORE`.
    webhook : str, optional
        An http or https address that gets each alert as JSON. Failed deliveries are tried again on later calls.
    webhook_warnings : bool
        Also send it each warning, which often comes weeks before a breach. The false-alarm rate does not cover them.
    today : date, optional
        The day on which reviews, waivers and the feed's freshness are judged.
    words, withhold_under : optional
        For its reports, over those of the policy's `[report]`. `withhold_under` also applies to the webhook.

    Examples
    --------
    >>> import tempfile
    >>> policy = {"format": 1, "model": {"name": "credit"}, "limit": [{"criterion": "four_fifths"}],
    ...           "data": {"groups": "sex", "decision": "ok", "count": "n", "favorable": "positive"}}
    >>> batch = {"sex": list("ffmm"), "ok": [1, 0, 1, 0], "n": [500, 1500, 1000, 1000]}
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     Monitor(policy, f"{folder}/store.db").add(batch, batch="2027-01").alerts[0].kind
    'breach'
    """

    def __init__(
        self,
        policy: PolicyLike,
        store: PathLike | None = None,
        *,
        webhook: str | None = None,
        webhook_warnings: bool = False,
        today: datetime.date | None = None,
        words: WordsLike | None = None,
        withhold_under: int | None = None,
    ) -> None:
        self.policy = Policy.load(policy)
        self.store = StoreLocation.of(store).for_model(self.policy.model.name, self.policy.sha256)
        self.webhook = _checked_address(webhook)
        if webhook_warnings and webhook is None:
            raise InputError(f"{option('webhook_warnings', True)} needs an address. Give --webhook URL too.")
        self._webhook_warnings = webhook_warnings
        self._today = today
        self._words = None if words is None else Words.of(words)
        self._withhold_under = None if withhold_under is None else check_withhold_under(withhold_under)
        if self.store.file:
            refuse_overwriting(self.store, self.policy.named_files())
        if not checks_of(self.policy):
            raise InputError("None of the policy's limits can be followed on tallies. Add one on a rate or a score.")

    @property
    def today(self) -> datetime.date:
        """The day on which reviews and waivers are judged."""
        return self._today or datetime.date.today()

    def add(
        self,
        data: object,
        batch: str | None = None,
        *,
        time: str | None = None,
        period: str | None = None,
        version: str | None = None,
        version_column: str | None = None,
        part: str | None = None,
        replace: bool = False,
        **reading: Unpack[FileOptions],
    ) -> Status:
        """Count a batch into the store, and return the alerts that are then open.

        Adding it again changes nothing. Adding it again with more labels updates its error rates. With `time`, data
        that has no rows is a quiet day, and adds nothing.

        Parameters
        ----------
        batch : str
            Its name, by which batches are ordered: a date with the year first, or a name with a number.
        time, period : str
            In place of a name, a column of dates, and "day", "week", "month" (the default), "quarter" or "year".
        version : str, optional
            The model's version. The default is the policy's.
        version_column : str, optional
            In place of one version, the column with each row's. The default is that in the policy's `[monitor]`.
        part : str, optional
            A name for these people, if the batch has others too. With `time`, new days need none.
        replace : bool
            Discard what is stored for this batch, or only for these days or this part.
        """
        try:
            with self.policy.advising():
                batches = batches_of(
                    data,
                    self.policy,
                    batch,
                    time,
                    period,
                    version,
                    self.today,
                    reading,
                    part=part,
                    version_column=version_column,
                )
        except NoRowsError as error:
            if time is None or replace:
                raise
            return self._after_quiet_day(error)
        except NobodyLeftError as error:
            if replace or part is not None:
                raise
            if error.column is None and time is not None:
                return self._after_empty_delivery(error, {})
            if fold(error.column) not in deciding_columns(self.policy.columns):
                raise
            return self._after_empty_delivery(error, rows_by_day(data, self.policy, batch, time, reading))
        with open_store(self.store, create=True) as store:
            notes = [*first_batch_notes(store, self.policy.model.name), *notes_of_added(batches)]
            alarms = self._saved_alarms(store)
            if time is not None and period is None:
                refuse_forgotten_period(store, batches)
            future.refuse_strays(store, batches, self.today)
            if alarms is None and not replace and self._alerts(store).policy_is_edited():
                alarms = self._under_edited_policy(store)
            written = write_batches(store, self.policy, batches, replace)
            record_settings(store, self.policy)
            undecided.record(store, undecided.rows_by_period(self.policy, batches[0].unplaced))
            future.record_early(store, batches, written.outcomes, self.today)
            record_arrival(store, future.last_on_time(store, self.today)[0], self.today)
            if written.appended is None:
                alarms = None  # The past has changed, so it must be replayed.
            elif alarms:
                for one, conditions in alarms.follow(written.appended):
                    self._alerts(store).update(conditions, one.name, sparing=("version_outside", undecided.KEY))
            status = self._status(store, alarms, batches)
        status = changed(status, added=written.outcomes, replaced=written.replaced, notes=(*status.notes, *notes))
        return self._delivered(status)

    def _after_quiet_day(self, error: NoRowsError) -> Status:
        """The status, with nothing added. That is no arrival, so empty files for too long raise `feed_stopped`."""
        try:
            status = self.status()
        except InputError as other:
            raise InputError(f"{error} Only a store that has batches accepts a quiet day: {other}") from None
        return changed(status, added={}).guarding(self._kept_safe())

    def _after_empty_delivery(self, error: NobodyLeftError, without_decisions: Mapping[str, int]) -> Status:
        """The status after rows that were all left out, as they would be in a longer history.

        It is refused if no batch shows that the policy fits the feed, or if a stored one would hide the loss.
        """
        try:
            with open_store(self.store) as store:
                alarms = self._saved_alarms(store)
                if counted := undecided.counted_among(store, without_decisions):
                    raise InputError(f"The store has decisions for {listing(sorted(counted), 3)}, and keeps them.")
                undecided.record(store, without_decisions)
                status = self._status(store, alarms)
        except InputError as other:
            raise InputError(f"{error} {other}") from None
        return self._delivered(changed(status, added={}, notes=(*status.notes, f"Nothing was added. {error}")))

    def status(self) -> Status:
        """The open alerts, and each limit on the recent batches and on the latest."""
        with open_store(self.store) as store:
            status = self._status(store, self._saved_alarms(store))
        return self._delivered(status)

    def report(self) -> Status:
        """The status, with each limit over time, every alert, the share labelled and the last quarter."""
        with open_store(self.store) as store:
            status = self._status(store, self._saved_alarms(store))
            past_alerts = self._alerts(store).closed()
            batches = list(read_batches(store, self.policy))
        report = changed(
            status,
            past_alerts=past_alerts,
            series=history.series_of(self.policy, batches),
            versions=history.versions_of(batches),
            quarter=history.last_quarter(self.policy, batches),
            labelled=history.labelled_cohorts(self.policy, batches, self.today),
        )
        return self._delivered(report)

    def acknowledge(self, alert: int, note: str = "") -> Status:
        """Close an alert by its id. It stays listed until it recovers, and does not fire again before that."""
        with open_store(self.store) as store:
            if not store.acknowledge_alert(alert, Acknowledgement(date=self.today.isoformat(), note=note)):
                raise InputError(f"There is no alert {alert}. `evenhand monitor status` lists the open ones.")
        return self.status()

    def remove(self, batch: str, *, part: str | None = None) -> Status:
        """Take out a batch, or one part or day of it, and work out the alerts again without it."""
        with open_store(self.store) as store:
            self._check_meaning(store)
            names = store.batch_names()
            refuse_unknown(batch, names)
            some_is_left = part is not None and remove_part(store, self.policy, batch, part)
            if not some_is_left and len(names) == 1:
                raise InputError(f'"{batch}" is the only batch. Start a new store instead.')
            if not some_is_left:
                store.remove_batch(batch)
            status = self._status(store, None)
        return self._delivered(status)

    def adopt(self, former_name: str | None = None, *, source: PathLike | None = None) -> Status:
        """Take the history under this model's former name, or in the store `source`, or else in a format 1 store."""
        if former_name is not None and source is not None:
            raise InputError("Give a former name or another store, not both. Rename the model there, then copy it.")
        opening = open_adopting(self.store, former_name) if source is None else open_copying(self.store, source)
        with opening as store:
            self._check_meaning(store)
            status = self._status(store, None)
        return self._delivered(status)

    def explain(self, before: str, after: str) -> Explanation | SideBySide:
        """Why the gaps moved between two periods. Each is a batch, a longer period or a range: "2027-01..2027-03".

        For a recommender, it is each group's figure in both periods, with what its exposure is made of.
        """
        with open_store(self.store) as store:
            self._check_meaning(store)
            names = store.batch_names()
            earlier = list(read_batches(store, self.policy, *places_of(before, names)))
            later = list(read_batches(store, self.policy, *places_of(after, names)))
        shared = {batch.name for batch in earlier} & {batch.name for batch in later}
        if shared:
            raise InputError(f"Both periods hold {listing(sorted(shared), 3)}. Choose periods that do not overlap.")
        if self.policy.ranking:
            return self._worded(periods_side_by_side(self.policy, earlier, later)).guarding(self._kept_safe())
        explanation = history.explained(self.policy, earlier, later)
        return GuardedExplanation.of(self._worded(explanation)).guarding(self._kept_safe())

    def versions(
        self, period: str | None = None, *, champion: str | None = None, canary: str | None = None
    ) -> SideBySide:
        """Two versions that ran at the same time: each one's figures, and the canary's less the champion's.

        `period` is as for `explain`, and by default the whole history. The default versions are the latest two that
        ran together, with the earlier as the champion.
        """
        with open_store(self.store) as store:
            self._check_meaning(store)
            places = () if period is None else places_of(period, store.batch_names())
            batches = [with_policys_relevance(batch, self.policy) for batch in store.batches(*places)]
        return self._worded(versions_side_by_side(self.policy, batches, champion, canary)).guarding(self._kept_safe())

    def _worded(self, result: R) -> R:
        return self.policy.worded(result).with_words(self._words, withhold_under=self._withhold_under)

    def _alerts(self, store: Store) -> AlertBook:
        return AlertBook(self.policy, store, self.today, has_webhook=self.webhook is not None)

    def _kept_safe(self) -> tuple[Path, ...]:
        """What no result may be written over."""
        files = tuple(self.policy.named_files())
        own = self.store.file
        return (*files, own) if own else files

    def _check_meaning(self, store: Store) -> None:
        """Refuse a policy that does not fit the store. A new store takes this policy's meaning."""
        meaning = meaning_of(self.policy)
        stored = store.meaning()
        if stored is None:
            if store.batch_count():
                raise damaged(self.store, "it does not say how its batches were counted")
            store.set_meaning(meaning)
        elif stored != meaning:
            raise InputError(
                f'"{self.store}" was counted with other groups, bins, task, weights, favorable or positive values, or '
                f"other rows of a log: {stored}. Start a new store for this policy, or give its model a new name."
            )
        refuse_other_settings(store, self.policy, self.store)

    def _saved_alarms(self, store: Store) -> Alarms | None:
        """The alarms after the last batch, or None if they must be worked out again."""
        self._check_meaning(store)
        batches = store.batch_count()
        if not batches:
            return Alarms(self.policy)
        state = load_state(store.state(), self.policy.sha256, batches)
        return None if state is None else Alarms(self.policy, state)

    def _replayed(self, store: Store) -> Alarms:
        alarms = Alarms(self.policy)
        alarms.extend(read_batches(store, self.policy))
        return alarms

    def _under_edited_policy(self, store: Store) -> Alarms:
        """Close the alerts that an edit alone has ended, so that any which the new data ends have truly recovered."""
        alarms = self._replayed(store)
        on_time, _ = future.last_on_time(store, self.today)
        freshness = self._freshness(store, on_time, alarms)
        conditions = self._conditions(store, alarms, RecentBatches(self.policy, store), freshness)
        self._alerts(store).close_ended(conditions, store.batch_names()[-1])
        store.set_state(save_state(alarms.state, self.policy.sha256))
        return alarms

    def _conditions(self, store: Store, alarms: Alarms, window: RecentBatches, freshness: Freshness) -> list[Condition]:
        """All that is amiss in the limits, the running versions and the feed."""
        recent = window.batches()
        watched = any(alert.kind == "version_outside" for alert in store.lasting_alerts())
        return [
            *alarms.conditions(),
            *version_conditions(self.policy, recent, self._alerts(store).waived(), watched),
            *feed_conditions(freshness),
            *undecided.conditions(undecided.periods_of(store), recent[0]),
        ]

    def _status(self, store: Store, alarms: Alarms | None, added: Sequence[Batch] = ()) -> Status:
        """Bring the alerts and the saved state up to date, and say how things stand."""
        batches = store.batch_count()
        if not batches:
            raise damaged(self.store, "it has no batches")
        alarms = alarms or self._replayed(store)
        (latest,) = read_batches(store, self.policy, start=batches - 1)
        alerts = self._alerts(store)
        last = LatestBatch(name=latest.name, day=latest.day, version=latest.version, n=latest.tally.n)
        on_time, early = future.last_on_time(store, self.today)
        freshness = self._freshness(store, on_time, alarms)
        window = RecentBatches(self.policy, store)
        lost = undecided.periods_of(store)
        alerts.update(self._conditions(store, alarms, window, freshness), latest.name)
        store.set_state(save_state(alarms.state, self.policy.sha256))

        lasting = alerts.lasting()
        recent = with_warnings(window.pooled(lasting), lasting, alerts.waived())
        on_stale_labels = lapses.stale_label_notes(store, recent, on_time)
        notes = [
            *on_stale_labels,
            *undecided.notes(lost),
            *lapses.gap_notes(alarms.state.vitals, on_time),
            *lapses.surge_notes(alarms.state.vitals, batches),
            *caveats_of(alarms),
            *history.label_notes(latest),
            *unfollowed_notes(alarms.checks, latest),
            *future.future_notes(early, on_time, self.today),
        ]
        reading = undecided.owning_up(history.data_reading(self.policy, added or [latest]), lost)
        status = Status(
            **heading(Input(policy_sha256=self.policy.sha256), notes, reading),
            settings=MonitorSettings.of(
                self.policy.columns,
                false_alarm_rate=self.policy.monitor.false_alarm_rate,
                confidence=self.policy.gate.confidence,
                favorable=self.policy.data.favorable,
            ),
            model=self.policy.model.name,
            batches=batches,
            latest=last,
            alerts=[alert for alert in lasting if alert.acknowledged is None],
            acknowledged_alerts=[alert for alert in lasting if alert.acknowledged is not None],
            limits=window.latest(),
            recent=recent,
            freshness=freshness,
            verdict=verdict_of(recent, lasting, freshness, labels_are_stale=bool(on_stale_labels)),
            undelivered=0,
        )
        status = self._worded(status)
        store.set_setting(SUMMARY_KEY, json.dumps(ModelSummary.of(status, self.today).to_dict()))
        if self._webhook_warnings:
            events, warned = warning_events(status, store.setting(WARNED))
            for event in events:
                store.add_event(event)
            store.set_setting(WARNED, warned)
        return status

    def _freshness(self, store: Store, on_time: Batch, alarms: Alarms) -> Freshness:
        """How the feed stands, by its last batch that did not come before its time."""
        last = LatestBatch(name=on_time.name, day=on_time.day, version=on_time.version, n=on_time.tally.n)
        days = [day for day in alarms.state.vitals.days if day <= last.day]
        silence = self.policy.monitor.max_silence_days
        return freshness_of(last, store.batch_count(), days, last_arrival(store), silence, self.today)

    def _delivered(self, status: Status) -> Status:
        """Send what is waiting, after the commit and with no lock held."""
        if self.webhook:
            from evenhand.monitor.delivery import deliver  # Python's HTTP client is slow to import.

            waiting, problem = deliver(self.store, self.webhook, status.withhold_under)
            if problem:
                status = changed(status, undelivered=waiting, notes=(*status.notes, problem))
        return status.guarding(self._kept_safe())


def _checked_address(address: str | None) -> str | None:
    """Refuse an address that is not http or https. Addresses may hold secrets, so none is ever shown or stored."""
    if address is not None and not address.strip():
        raise InputError(
            "The webhook is empty, so no alert would reach anyone. Check the variable or the secret that holds it, or "
            "leave out --webhook (in Python, give webhook=None)."
        )
    if address and not address.lower().startswith(("http://", "https://")):
        raise InputError("The webhook must be an http:// or https:// address.")
    return address
