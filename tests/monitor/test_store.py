"""A store that was damaged, or counted under another reading."""

import contextlib
import datetime
import pickle
import shutil
import sqlite3
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from alarm_states import assert_same_state
from simulations.gate_errors import POLICY, counted

from evenhand import InputError, Monitor, load_result
from evenhand.monitor import state


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store.db"


def breached_then(store, statement):
    monitor = Monitor(POLICY, store)
    monitor.add(counted([1200, 150], [2000, 500]), "2027-01")
    with contextlib.closing(sqlite3.connect(store)) as connection, connection:
        connection.execute(statement)
    return monitor


@pytest.mark.parametrize("text", ["'{'", "'{}'", "'[1]'", "replace(value, 'breach', 'beach')"])
def test_a_damaged_state_is_rebuilt_from_the_batches(store, text):
    monitor = breached_then(store, f"UPDATE meta SET value = {text} WHERE key = 'state'")
    assert [alert.kind for alert in monitor.status().alerts] == ["breach"]


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE batches SET tallies = x'00'",
        "UPDATE batches SET tallies = 'text'",
        "UPDATE batches SET day = 'soon'",
        "UPDATE alerts SET content = '{}'",
        "UPDATE alerts SET acknowledged = '{'",
        "DELETE FROM meta",
        "DELETE FROM batches",
    ],
)
def test_other_damage_is_refused(store, statement):
    with pytest.raises(InputError, match="is damaged"):
        breached_then(store, statement).status()


def policy(monitor=None, **options):
    return {
        "format": 1,
        "model": {"name": "credit"},
        "data": {"groups": "g", "decision": "d", "favorable": "positive", **options},
        "limit": [{"criterion": "four_fifths"}],
        "monitor": monitor or {},
    }


def rows(groups=("1", "2"), **more):
    """400 people, of whom each group has half approved."""
    return pd.DataFrame({"g": np.repeat(groups, 400 // len(groups)), "d": ["yes", "no"] * 200, **more})


def test_an_earlier_store_gets_todays_groups(store):
    """Its first batch has the groups 1 and 2. Its second has 1.0, 2.0 and a few of Unknown, all denied."""
    shutil.copy(Path(__file__).with_name("store_format_1_untidy.db"), store)
    report = Monitor(policy(), store, today=datetime.date(2027, 3, 1)).report()
    assert report.batches == 2
    assert report.alerts == []
    assert report.limits[0].estimate.value == 1
    assert Monitor(policy(), store).add(rows(), "2027-03").alerts == []


def test_an_earlier_batch_that_may_hold_an_excluded_value_is_named(store):
    shutil.copy(Path(__file__).with_name("store_format_1_untidy.db"), store)
    notes = Monitor(policy(exclude={"d": "Withdrawn"}), store).adopt().notes
    assert "may hold such rows: 2027-01 and 2027-02" in notes[0]


def test_the_same_bytes_are_not_two_batches(store, tmp_path):
    for name in ("h.csv", "h (1).csv"):
        rows().to_csv(tmp_path / name, index=False)
    monitor = Monitor(policy(), store)
    monitor.add(tmp_path / "h.csv", "2027-01")
    with pytest.raises(InputError, match=r'same bytes.*"2027-01"'):
        monitor.add(tmp_path / "h (1).csv", "2027-02")
    assert monitor.add(tmp_path / "h (1).csv", "2027-01").added == {"2027-01": "unchanged"}
    monitor.add(rows(("1", "3")), "2027-01", replace=True)
    assert monitor.add(tmp_path / "h.csv", "2027-02").batches == 2


def test_batches_may_share_a_joined_file(store, tmp_path):
    table = rows(id=range(400))
    table[["id", "g"]].to_csv(tmp_path / "groups.csv", index=False)
    for month in (1, 2):
        table[["id", "d"]][month:].to_csv(tmp_path / "d.csv", index=False)
        status = Monitor(policy(), store).add(
            tmp_path / "d.csv", f"2027-0{month}", join=tmp_path / "groups.csv", on="id"
        )
    assert status.batches == 2


@pytest.mark.parametrize(
    ("days", "date_format"), [(["1/31/2027", "2/1/2027"], "%m/%d/%Y"), ([1801353600, 1801440000], "epoch")]
)
def test_dates_are_read_by_the_format_that_the_error_names(store, days, date_format):
    history = rows(day=np.tile(np.repeat(days, 2), 100))
    with pytest.raises(InputError, match=f"date_format='{date_format}'"):
        Monitor(policy(), store).add(history, time="day")
    status = Monitor(policy(date_format=date_format), store).add(history, time="day")
    assert list(status.added) == ["2027-01", "2027-02"]


def test_rows_left_out_are_split_by_period(store):
    withdrawn = pd.DataFrame({"g": "1", "d": "Withdrawn", "day": ["2027-01-05"] * 7 + ["2027-02-05"] * 3 + [None]})
    history = pd.concat([rows(day="2027-01-05"), rows(day="2027-02-05"), withdrawn])
    monitor = Monitor(policy(exclude={"d": "Withdrawn"}), store)
    assert [row.n for row in monitor.add(history, time="day").reading.left_out] == [11]  # One has no date.
    assert [row.n for row in monitor.status().reading.left_out] == [3]


def test_a_segment_of_ids_is_refused_and_nothing_is_stored(store):
    addresses = [f"person{i}@example.org" for i in range(400)]
    with pytest.raises(InputError, match="tells people apart"):
        Monitor(policy({"segments": "email"}), store).add(rows(email=addresses), "2027-01")
    assert not store.exists()


def test_labels_may_come_later_though_the_policy_names_their_values(store):
    monitor = Monitor(policy(label="y", missing={"y": "-1"}, label_direction="opposite"), store)
    monitor.add(rows(), "2027-01")
    assert monitor.add(rows(y=[0, 1, 0, -1] * 100), "2027-01").added == {"2027-01": "labels updated"}


@pytest.mark.parametrize("setting", ["missing", "exclude"])
def test_a_newly_named_group_is_applied_to_stored_batches(store, setting):
    Monitor(policy(), store).add(pd.concat([rows(), rows(["9"]).assign(d="no")[:10]]), "2027-01")
    status = Monitor(policy(**{setting: {"g": "9"}}), store).status()
    assert status.limits[0].estimate.value == 1


def test_a_newly_stated_direction_turns_stored_labels(store):
    batch = rows(y=[0, 0, 0, 1, 1, 0, 1, 1] * 50)
    Monitor(policy(label="y"), store).add(batch, "2027-01")
    turned = Monitor(policy(label="y", label_direction="opposite"), store)
    assert turned.add(batch, "2027-01").added == {"2027-01": "unchanged"}


def test_excluding_a_value_that_no_batch_had_changes_nothing(store):
    Monitor(policy(), store).add(rows(), "2027-01")
    assert Monitor(policy(exclude={"d": "Withdrawn"}), store).status().notes == ()


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({}, {"where": {"job": "clerk"}}),
        ({}, {"exclude": {"job": "driver"}}),
        ({}, {"exclude": {"d": "no"}}),
        ({"missing": {"g": "9"}}, {}),
    ],
)
def test_counts_that_mean_something_else_are_refused_until_replaced(store, before, after):
    history = rows(day="2027-01-05", job=["clerk", "clerk", "driver", "driver"] * 100)
    Monitor(policy(**before), store).add(history, time="day")
    monitor = Monitor(policy(**after), store)
    with pytest.raises(InputError, match="was counted with"):
        monitor.status()
    assert monitor.add(history, time="day", replace=True).added == {"2027-01": "replaced"}


def test_state_in_another_layout_is_rebuilt_and_alerts_keep_their_ids(store, monkeypatch):
    monitor = Monitor(POLICY, store)
    monitor.add(counted([1200, 290], [2000, 500]), "b1")
    before = monitor.add(counted([1200, 150, 300], [2000, 500, 500]), "b2")
    assert {"breach", "drift", "new_group"} <= {alert.kind for alert in before.alerts}
    monkeypatch.setattr(state, "LAYOUT", state.LAYOUT + 1)
    report = monitor.report()
    assert report.alerts == before.alerts
    assert report.past_alerts == []


@pytest.mark.parametrize("weight", [None, "w"])
def test_a_saved_state_goes_on_as_if_it_had_never_been_saved(tmp_path, weight):
    rng = np.random.default_rng(0)
    years = np.repeat(np.arange(2000, 2012), 900)
    group = rng.integers(0, np.where(years < 2003, 2, 3))
    chance = np.where((group == 1) & (years > 2004) & (years < 2009), 0.2, 0.6)
    history = pd.DataFrame({"year": years, "g": group, "d": rng.random(len(years)) < chance})
    history["w"] = rng.integers(1, 4, len(years))
    rules = policy(weight=weight)
    Monitor(rules, tmp_path / "once.db").add(history, time="year")
    for year, batch in history.groupby("year"):
        Monitor(rules, tmp_path / "yearly.db").add(batch, str(year))

    def saved(name):
        with contextlib.closing(sqlite3.connect(tmp_path / name)) as connection:
            ((text,),) = connection.execute("SELECT value FROM meta WHERE key = 'state'").fetchall()
        return text

    assert_same_state(saved("yearly.db"), saved("once.db"))


def test_results_load_and_pickle_and_are_never_written_over_the_store(store, tmp_path):
    monitor = Monitor(POLICY, store)
    monitor.add(counted([1200, 290], [2000, 500]), "b1")
    status = monitor.add(counted([1200, 150], [2000, 500]), "b2")
    assert status["alerts"][0]["kind"] == status.alerts[0]["kind"] == "breach"
    for result in (status, monitor.report(), monitor.explain("b1", "b2")):
        result.to_json(tmp_path / "saved.json")
        assert load_result(tmp_path / "saved.json") == result
        copy = pickle.loads(pickle.dumps(result))
        assert copy == result
        for write in (result.to_json, result.to_html, result.to_markdown, copy.to_json):
            with pytest.raises(InputError, match="would be lost"):
                write(store)
    with pytest.raises(InputError, match="would be lost"):
        status.to_prometheus(store)
