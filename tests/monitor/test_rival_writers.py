"""Real processes that race one another, and are killed in mid-write, on SQLite and on PostgreSQL."""

import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from alarm_states import assert_same_state
from simulations.gate_errors import POLICY, counted

from evenhand import Monitor
from evenhand.monitor.store_opening import open_store

RULES = POLICY.model_dump(exclude_defaults=True)
PEOPLE = 2500

# Forks share the cost of the imports, so that they really run at the same time.
WRITERS = f"""
import itertools, os, random, select, signal, sys, time, traceback
sys.path.insert(0, {str(Path(__file__).parents[1])!r})
import psycopg
from simulations.gate_errors import counted
from evenhand import Monitor

def write(model, numbers, store=sys.argv[1]):
    monitor = Monitor({RULES!r} | {{"model": {{"name": model}}}}, store)
    for number in numbers:
        status = monitor.add(counted([1200, 150], [2000, 500]), f"b{{number}}")
        if store == sys.argv[1]:
            os.write(1, f"{{model}} b{{number}} {{status.added[f'b{{number}}']}}\\n".encode())

def fork(work):
    if child := os.fork():
        return child
    try:
        work()
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)

write("warm", [1, 2], sys.argv[2])
"""


def run(code, store, tmp_path):
    """What the writers were told had been stored, as (model, batch, outcome)."""
    command = [sys.executable, "-c", WRITERS + code, store, tmp_path / "warm.db"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return [tuple(line.split()) for line in done.stdout.splitlines()]


def whole_history(model, store, tmp_path):
    """The names of a model's batches, once it is shown to equal a store that was written in peace."""
    rules = RULES | {"model": {"name": model}}
    monitor = Monitor(rules, store)
    with open_store(monitor.store) as opened:
        names = opened.batch_names()
        people = [batch.tally.n for batch in opened.batches()]
        state = opened.state()
        alerts = [(alert.id, alert.kind) for alert in opened.lasting_alerts()]
    assert people == [PEOPLE] * len(names)
    assert [kind for _, kind in alerts] == ["breach"]

    peaceful = Monitor(rules, tmp_path / "peaceful.db")
    for name in names:
        peaceful.add(counted([1200, 150], [2000, 500]), name)
    with open_store(peaceful.store) as opened:
        assert_same_state(state.text, opened.state().text)
    return names


@pytest.mark.parametrize("models", [1, 4])
def test_eight_rivals_race_to_make_the_store_and_count_each_batch_once(any_store, tmp_path, models):
    code = f"""
start, gun = os.pipe()
def rival(i):
    os.read(start, 1)
    write(f"m{{i % {models}}}", [*range(i, 24, 8), 98, 99])
children = [fork(lambda: rival(i)) for i in range(8)]
os.write(gun, b"x" * 8)
assert [os.waitpid(child, 0)[1] for child in children] == [0] * 8
"""
    told = run(code, any_store, tmp_path)
    added = Counter((model, name) for model, name, outcome in told if outcome == "added")
    assert len(told) == 40
    assert len(added) == 24 + 2 * models
    assert set(added.values()) == {1}
    stored = {(f"m{i}", name) for i in range(models) for name in whole_history(f"m{i}", any_store, tmp_path)}
    assert stored == set(added)


def test_a_kill_after_any_statement_leaves_nothing_half_written(any_store, tmp_path):
    """Each writer dies one statement later than the last, from the making of the store to the last commit."""
    code = """
from evenhand.monitor.store_postgres import PostgresDatabase
from evenhand.monitor.store_sqlite import SqliteDatabase

def doomed(number, writes):
    done = itertools.count(1)
    for kind in (SqliteDatabase, PostgresDatabase):
        def execute(self, query, *values, real=kind.execute):
            cursor = real(self, query, *values)
            if not query.startswith(("SELECT", "BEGIN")) and next(done) == writes:
                os.kill(os.getpid(), signal.SIGKILL)
            return cursor
        kind.execute = execute
    write("m", [number])

for number in (2, 3, 1):
    for writes in itertools.count(1):
        if os.waitpid(fork(lambda: doomed(number, writes)), 0)[1] != signal.SIGKILL:
            break
    assert writes > 4
"""
    told = run(code, any_store, tmp_path)
    assert [name for _, name, _ in told] == ["b2", "b3", "b1"]
    assert whole_history("m", any_store, tmp_path) == ["b1", "b2", "b3"]


def test_kills_at_random_moments_lose_no_batch_that_was_reported_stored(any_store, tmp_path):
    code = """
random.seed(0)
heard, tell = os.pipe()
def doomed(first):
    began = time.perf_counter()
    write("m", [first])
    os.write(tell, str(time.perf_counter() - began).encode())
    write("m", itertools.count(first + 1))
for turn in range(1, 21):
    child = fork(lambda: doomed(1000 * turn))
    assert select.select([heard], [], [], 60)[0]
    time.sleep(random.uniform(0, float(os.read(heard, 100))))
    os.kill(child, signal.SIGKILL)
    assert os.waitpid(child, 0)[1] == signal.SIGKILL
write("m", [99_000])
"""
    told = run(code, any_store, tmp_path)
    assert len(told) > 20
    assert {name for _, name, _ in told} <= set(whole_history("m", any_store, tmp_path))
