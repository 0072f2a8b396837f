"""A store that was damaged, or counted under another reading."""

import contextlib
import sqlite3

import pytest
from gate_errors import POLICY, counted

from evenhand import InputError, Monitor


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store.db"


def breached_then(store, statement):
    monitor = Monitor(POLICY, store)
    monitor.add(counted([1200, 150], [2000, 500]), "2027-01")
    with contextlib.closing(sqlite3.connect(store)) as connection, connection:
        connection.execute(statement)
    return monitor


@pytest.mark.parametrize("state", ["'{'", "'{}'", "'[1]'", "replace(value, 'breach', 'beach')"])
def test_a_damaged_state_is_rebuilt_from_the_batches(store, state):
    monitor = breached_then(store, f"UPDATE meta SET value = {state} WHERE key = 'state'")
    assert [alert["kind"] for alert in monitor.status().alerts] == ["breach"]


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
