"""Many models in one store, on SQLite and on PostgreSQL."""

import contextlib
import datetime
import shutil
import sqlite3
from pathlib import Path

import pandas as pd
import pytest
from simulations.gate_errors import POLICY, counted

from evenhand import InputError, Monitor
from evenhand.monitor import store_adoption
from evenhand.monitor.alerts import AlertEvent
from evenhand.monitor.store_opening import open_store

RULES = POLICY.model_dump(exclude_defaults=True)
FINE, BROKEN = counted([1200, 290], [2000, 500]), counted([1200, 150], [2000, 500])


def monitor_of(model, store, **tables):
    return Monitor(RULES | {"model": {"name": model}} | tables, store)


def test_another_models_policy_on_this_store_is_kept_apart(any_store):
    credit, hiring = monitor_of("credit", any_store), monitor_of("hiring", any_store)
    credit.add(BROKEN, "2027-01")
    before = credit.report()
    with pytest.raises(InputError, match=r'no model "hiring".*"credit"'):
        hiring.status()

    status = hiring.add(FINE, "2027-01")
    assert status.added == {"2027-01": "added"}
    assert status.alerts == []
    assert status.limits[0].estimate.value == pytest.approx(0.58 / 0.6)
    hiring.add(FINE, "2027-02")
    assert hiring.remove("2027-01").batches == 1
    assert credit.report() == before


def test_each_model_has_its_own_alerts_and_ids(any_store):
    credit, hiring = monitor_of("credit", any_store), monitor_of("hiring", any_store)
    assert [alert.id for alert in credit.add(BROKEN, "b1").alerts] == [1]
    assert [alert.id for alert in hiring.add(BROKEN, "b1").alerts] == [1]
    assert credit.acknowledge(1, "Seen.").alerts == []
    assert credit.add(FINE, "b1", replace=True).acknowledged_alerts == []
    assert [(alert.id, alert.acknowledged) for alert in hiring.status().alerts] == [(1, None)]
    assert hiring.report().past_alerts == []
    with pytest.raises(InputError, match="no alert"):
        hiring.acknowledge(10**30)


def queue_event(monitor):
    """Queue an event for the model's first alert, and give all that then wait."""
    with open_store(monitor.store) as store:
        store.add_event(AlertEvent(event="opened", model=monitor.policy.model.name, alert=store.alert(1)))
        return store.waiting_events()


def test_each_model_has_its_own_events_and_no_id_is_used_twice(any_store):
    credit, hiring = monitor_of("credit", any_store), monitor_of("hiring", any_store)
    credit.add(BROKEN, "b1")
    hiring.add(BROKEN, "b1")
    assert list(queue_event(credit)) == [1]
    assert list(queue_event(hiring)) == [2]
    with open_store(hiring.store) as store:
        store.remove_event(1)
        store.remove_event(2)
    assert list(queue_event(credit)) == [1, 3]


def test_models_may_differ_in_meaning_and_period_and_share_a_file(any_store, tmp_path):
    pd.DataFrame(FINE).to_csv(tmp_path / "day.csv", index=False)
    monitor_of("credit", any_store).add(tmp_path / "day.csv", "2027-01")
    turned = {"data": RULES["data"] | {"favorable": "negative"}}
    assert monitor_of("fraud", any_store, **turned).add(tmp_path / "day.csv", "2027-W02").batches == 1
    with pytest.raises(InputError, match="was counted with other"):
        monitor_of("credit", any_store, **turned).status()
    with pytest.raises(InputError, match="same bytes"):
        monitor_of("credit", any_store).add(tmp_path / "day.csv", "2027-02")


def test_odd_names_keep_their_order_and_their_text(any_store):
    monitor = monitor_of("crédit '?%s\\", any_store)
    for name in ["b10", "é 1", "B9", "z 100% ?", "unnumbered", "another"]:
        monitor.add(FINE, name)
    with open_store(monitor.store) as store:
        assert store.batch_names() == ["B9", "b10", "z 100% ?", "é 1", "unnumbered", "another"]
        assert [batch.name for batch in store.batches(1, 3)] == ["b10", "z 100% ?"]


def test_a_refused_call_stores_none_of_its_batches(any_store):
    monitor = monitor_of("credit", any_store)
    monitor.add(FINE, "2027-02")
    history = pd.concat([pd.DataFrame(BROKEN).assign(day=day) for day in ("2027-01-05", "2027-02-05")])
    with pytest.raises(InputError, match="Nothing was changed"):
        monitor.add(history, time="day")
    assert monitor.status().batches == 1


def test_a_renamed_model_is_told_where_its_history_is_and_takes_it(any_store):
    old, new = monitor_of("credit", any_store), monitor_of("credit-eu", any_store)
    old.add(BROKEN, "2027-01")
    old.acknowledge(1, "Seen.")
    with pytest.raises(InputError, match=r'closest is "credit".*monitor adopt'):
        new.status()
    assert any('also holds "credit"' in note for note in new.add(BROKEN, "2027-02").notes)

    status = new.adopt("credit")
    assert status.batches == 2
    assert status.alerts == []
    assert [alert.acknowledged.note for alert in status.acknowledged_alerts] == ["Seen."]
    with pytest.raises(InputError, match='no model "credit"'):
        old.status()


@pytest.mark.parametrize(
    ("batch", "data", "former_name", "message"),
    [
        ("2027-01", {}, "credit", "both have a batch"),
        ("2027-W02", {}, "credit", "overlaps"),
        ("2027-02", {"favorable": "negative"}, "credit", "cannot be joined"),
        ("2027-02", {}, "credti", 'closest is "credit"'),
        ("2027-02", {}, "loans", "no other model"),
    ],
)
def test_histories_that_do_not_fit_are_not_joined(any_store, batch, data, former_name, message):
    old, new = monitor_of("credit", any_store), monitor_of("loans", any_store, data=RULES["data"] | data)
    old.add(FINE, "2027-01")
    new.add(FINE, batch)
    with pytest.raises(InputError, match=message):
        new.adopt(former_name)
    assert old.status().batches == new.status().batches == 1


@pytest.fixture
def format_1(tmp_path):
    """A store that the first release wrote under `POLICY`, with two batches and two alerts."""
    return Path(shutil.copy(Path(__file__).with_name("store_format_1.db"), tmp_path))


def sql(path, statement):
    with contextlib.closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(statement).fetchall()


def test_format_1_is_upgraded_whole_for_the_policy_that_it_last_ran_under(format_1):
    sql(format_1, "INSERT INTO outbox VALUES (7, '')")
    sql(format_1, "DELETE FROM outbox")
    batches = "SELECT name, CAST(position AS BLOB), day, version, tallies FROM batches ORDER BY position"
    alerts = "SELECT id, key, content, acknowledged FROM alerts WHERE id <= 2 ORDER BY id"
    before = sql(format_1, batches), sql(format_1, alerts)

    monitor = Monitor(POLICY, format_1, today=datetime.date(2027, 3, 1))
    assert monitor.status().batches == 2
    assert (sql(format_1, batches), sql(format_1, alerts)) == before
    assert sql(format_1, "PRAGMA user_version") == [(2,)]
    assert list(queue_event(monitor)) == [8]
    assert monitor_of("hiring", format_1).add(FINE, "b1").batches == 1


def test_format_1_keeps_its_files_and_its_waiting_events(format_1):
    ((content,),) = sql(format_1, "SELECT content FROM alerts WHERE id = 1")
    alert = content[:-1] + ', "id": 1, "acknowledged": null, "recovered": null, "counts": true}'
    with contextlib.closing(sqlite3.connect(format_1)) as connection, connection:
        connection.execute(
            "INSERT INTO outbox VALUES (3, ?)", [f'{{"event": "opened", "model": "m", "alert": {alert}}}']
        )
        connection.execute(
            "CREATE TABLE files (sha256 TEXT NOT NULL, batch TEXT NOT NULL, PRIMARY KEY (sha256, batch))"
        )
        connection.execute("CREATE INDEX files_of_batch ON files (batch)")
        connection.execute("INSERT INTO files SELECT 'abc', name FROM batches")
    with open_store(Monitor(POLICY, format_1).store) as store:
        assert store.names_from_file("abc") == store.batch_names()
        assert {event_id: event.alert.id for event_id, event in store.waiting_events().items()} == {3: 1}


def test_a_history_is_copied_whole_into_another_store(format_1, any_store):
    monitor_of("hiring", any_store).add(BROKEN, "b1")
    moved = Monitor(POLICY, any_store)
    assert moved.adopt(source=f"sqlite:///{format_1}").batches == 2
    assert moved.report() == Monitor(POLICY, format_1).report()
    assert moved.report().past_alerts[0].acknowledged.note == "Seen."
    with pytest.raises(InputError, match="already has a model"):
        moved.adopt(source=format_1)
    assert monitor_of("hiring", any_store).status().batches == 1


def test_another_policy_cannot_take_format_1_by_accident(format_1):
    before = format_1.read_bytes()
    other = monitor_of("hiring", format_1)
    for call in (other.status, lambda: other.add(FINE, "b9"), lambda: other.acknowledge(2)):
        with pytest.raises(InputError, match="monitor adopt"):
            call()
    with pytest.raises(InputError, match="was counted with other"):
        monitor_of("fraud", format_1, data=RULES["data"] | {"favorable": "negative"}).adopt()
    assert format_1.read_bytes() == before
    assert other.adopt().batches == 2


def test_an_upgrade_that_fails_at_its_last_step_leaves_format_1(format_1, monkeypatch):
    before = format_1.read_bytes()
    monkeypatch.setattr(store_adoption.SqlStore, "set_files", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        Monitor(POLICY, format_1).status()
    assert format_1.read_bytes() == before
