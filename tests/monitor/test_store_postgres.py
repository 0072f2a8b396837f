"""What only a store on a server has: an address, a password, roles, and a lock for each model."""

import socket
import subprocess
import sys
import traceback
from pathlib import Path

import pandas as pd
import psycopg
import pytest
from simulations.gate_errors import POLICY, counted

from evenhand import InputError, MissingExtraError, Monitor, monitor_overview
from evenhand.monitor import store_postgres
from evenhand.monitor.store_opening import open_store

RULES = POLICY.model_dump(exclude_defaults=True)
FINE, BROKEN = counted([1200, 290], [2000, 500]), counted([1200, 150], [2000, 500])
POLICY_FILE = """format = 1
model = {name = "credit"}
data = {groups = "g", decision = "d", count = "n", favorable = "positive"}
limit = [{criterion = "four_fifths"}]
"""


def monitor_of(model, store):
    return Monitor(RULES | {"model": {"name": model}}, store)


def assert_no_password(text):
    assert "hunter2" not in text
    assert "xyzzy" not in text


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("policy.toml").write_text(POLICY_FILE)
    pd.DataFrame(BROKEN).to_csv("1.csv", index=False)
    pd.DataFrame(counted([1210, 140], [2000, 500])).to_csv("2.csv", index=False)


@pytest.fixture
def superuser(postgres_server, postgres_address):
    server, database = postgres_server, postgres_address.rpartition("/")[2]
    with psycopg.connect(
        host=server.folder, port=server.port, user="tester", dbname=database, autocommit=True
    ) as admin:
        yield admin


def test_a_writer_waits_only_for_its_own_model(postgres_address, monkeypatch):
    monkeypatch.setattr(store_postgres, "WAIT_SECONDS", 0.2)
    credit = monitor_of("credit", postgres_address)
    with open_store(credit.store, create=True) as store:
        store.set_setting("unfinished", "yes")
        assert monitor_of("hiring", postgres_address).add(FINE, "b1").batches == 1
        with pytest.raises(InputError, match="Another run for this model"):
            credit.add(FINE, "b1")
    assert credit.add(FINE, "b1").added == {"b1": "added"}


def test_a_connection_that_is_cut_in_mid_write_changes_nothing(postgres_address, superuser):
    monitor = monitor_of("credit", postgres_address)
    monitor.add(FINE, "b1")
    with pytest.raises(InputError, match="try again"), open_store(monitor.store) as store:
        store.remove_batch("b1")
        superuser.execute(
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity "
            "WHERE application_name = 'evenhand' AND datname = current_database()"
        )
    assert monitor.status().batches == 1


def test_a_schema_that_an_administrator_made_is_enough(postgres_address, superuser):
    name = superuser.info.dbname
    superuser.execute(f"ALTER DATABASE {name} OWNER TO tester; CREATE TABLE public.batches (theirs int)")
    with pytest.raises(InputError, match="right to create the schema"):
        monitor_of("credit", postgres_address).add(FINE, "b1")
    superuser.execute(f"CREATE SCHEMA evenhand AUTHORIZATION {name}")
    assert monitor_of("credit", postgres_address).add(FINE, "b1").batches == 1


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("DROP SCHEMA evenhand CASCADE", "There is no store"),
        ("DROP TABLE evenhand.store_format", "not a store"),
        ("UPDATE evenhand.store_format SET version = 3", "newer Evenhand"),
        ("UPDATE evenhand.batches SET tallies = 'text'", "is damaged"),
        ("DROP TABLE evenhand.alerts", "cannot be used"),
    ],
)
def test_what_is_no_sound_store_is_refused_without_the_password(postgres_address, superuser, statement, message):
    monitor = monitor_of("credit", postgres_address)
    monitor.add(FINE, "b1")
    superuser.execute(statement)
    with pytest.raises(InputError, match=message) as raised:
        monitor.status()
    assert_no_password(str(raised.value))


def test_the_address_comes_from_the_environment_and_its_password_goes_nowhere(
    postgres_address, superuser, files, cli, monkeypatch
):
    with pytest.raises(InputError, match="EVENHAND_STORE"):
        Monitor("policy.toml")
    monkeypatch.setenv("EVENHAND_STORE", postgres_address.replace("postgresql:", "postgresql+psycopg:"))
    shown = repr(vars(Monitor("policy.toml")))
    for words, status in [
        ("monitor add 1.csv --batch b1", 1),
        ("monitor add 2.csv --batch b2", 1),
        ("monitor report --html out.html --json out.json --prometheus out.prom", 1),
        ("explain b1 b2", 0),
        ("monitor add --help", 0),
    ]:
        done = cli(*words.split(), "--policy", "policy.toml")
        assert done.status == status, done.err
        shown += done.out + done.err
    shown += "".join(path.read_text() for path in Path().glob("out.*"))
    for table in ("meta", "batches", "files", "alerts", "outbox"):
        shown += str(superuser.execute(f"SELECT * FROM evenhand.{table}").fetchall())
    assert "credit" in shown
    assert_no_password(shown)


@pytest.mark.parametrize(
    "form",
    [
        "postgresql://nobody:hunter2xyzzy@{live}/postgres",
        "postgresql://ana:hunter2xyzzy@{dead}/db",
        "postgres://{dead}/db?user=ana&password=hunter2xyzzy",
        "postgres://{dead}/db?password=hunter2&xyzzy",
        "postgresql://ana:hunter2@xyzzy@{dead}/db",
        "postgresql://ana:hunter2/xyzzy@{dead}/db",
        "postgresql://ana:hunter2%xyzzy@{dead}/db",
        "postgresql://ana:hunter2%ffxyzzy@{dead}/db",
        "postgresql://ana:hunter2 ?#xyzzy@{dead}/db",
        "postgresql://ana:hunter2xyzzy@[{dead}/db",
        "postgresql:/ana:hunter2xyzzy@{dead}/db",
        "'postgresql://ana:hunter2xyzzy@{dead}/db'",
        "mysql://ana:hunter2xyzzy@{dead}/db",
        "ana:hunter2xyzzy@{dead}",
        "host=127.0.0.1 password=hunter2xyzzy",
    ],
)
def test_no_error_or_traceback_holds_the_password(form, postgres_server, files, cli, caplog):
    caplog.set_level("DEBUG", logger="psycopg")
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = form.format(live=f"127.0.0.1:{postgres_server.port}", dead=f"127.0.0.1:{unused.getsockname()[1]}")
        with pytest.raises(InputError) as raised:
            Monitor("policy.toml", address).add(FINE, "b1")
        done = cli("monitor", "add", "1.csv", "--batch", "b1", "--policy", "policy.toml", "--store", address)
    assert done.status == 2
    assert raised.value.__context__ is None
    assert_no_password("".join(traceback.format_exception(raised.value)) + done.out + done.err + caplog.text)
    assert sorted(path.name for path in Path().iterdir()) == ["1.csv", "2.csv", "policy.toml"]


def test_the_missing_extra_is_named(monkeypatch, postgres_address):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(MissingExtraError, match=r"evenhand\[postgres\]"):
        monitor_of("credit", postgres_address).status()


def run_without_disk(setup, words, address):
    code = f"{setup}; from evenhand.cli import main; main()"
    command = [sys.executable, "-B", "-c", code, "monitor", *words.split(), "--store", address]
    return subprocess.run(command, input=Path("2.csv").read_text(), capture_output=True, text=True)


# A limit of 0 on the size of files fails every write to one, even for root.
NO_WRITES = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))"
NO_TEMPORARY_FOLDER = "import tempfile; tempfile.tempdir = 'missing'"
NO_FOLDER_AT_ALL = f"{NO_WRITES}; from evenhand.data import paths; paths._SHARED_MEMORY = 'missing'"


@pytest.mark.parametrize(
    ("setup", "words"),
    [
        (NO_FOLDER_AT_ALL, "add 2.csv --batch b2 --policy policy.toml"),
        (NO_FOLDER_AT_ALL, "overview"),
        pytest.param(
            NO_TEMPORARY_FOLDER,
            "add - --batch b2 --policy policy.toml",
            marks=pytest.mark.skipif(not Path("/dev/shm").is_dir(), reason="There is no shared memory."),
        ),
    ],
    ids=["file", "overview", "pipe"],
)
def test_it_works_with_no_writable_disk(postgres_address, files, setup, words):
    Monitor("policy.toml", postgres_address).add(BROKEN, "b1")
    done = run_without_disk(setup, words, postgres_address)
    assert done.stderr == ""
    assert done.returncode == 1
    assert "under 0.8 times" in done.stdout


def test_a_pipe_with_nowhere_to_go_is_refused_with_the_fix(postgres_address, files):
    done = run_without_disk(NO_FOLDER_AT_ALL, "add - --batch b2 --policy policy.toml", postgres_address)
    assert done.returncode == 2
    assert "TMPDIR" in done.stderr


def test_the_overview_needs_only_the_right_to_read(postgres_address, superuser):
    monitor_of("credit", postgres_address).add(BROKEN, "b1")
    name = superuser.info.dbname
    superuser.execute(f"REASSIGN OWNED BY {name} TO tester")
    superuser.execute(f"GRANT USAGE ON SCHEMA evenhand TO {name}")
    superuser.execute(f"GRANT SELECT ON ALL TABLES IN SCHEMA evenhand TO {name}")
    assert monitor_overview(postgres_address).exit_status == 1
    with pytest.raises(InputError, match="permission denied"):
        monitor_of("credit", postgres_address).add(FINE, "b2")
