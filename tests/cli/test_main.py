import os
import pty
import subprocess
import sys

import pytest

import evenhand

FLAGS = ["--group", "g", "--decision", "d"]


@pytest.fixture
def table(tmp_path):
    path = tmp_path / "in.csv"
    path.write_text("g,d\na,1\nb,0\n")
    return path


def test_demo_writes_its_report(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "48,842 people" in cli("demo").out
    assert "Kohavi" in (tmp_path / "evenhand-demo.html").read_text()


def test_bad_input_exits_2_with_the_fix(cli, table):
    done = cli("audit", table, "--group", "gg", "--decision", "d")
    assert (done.status, done.out) == (2, "")
    assert 'closest is "g"' in done.err


def test_a_fault_exits_4(cli, table, monkeypatch):
    monkeypatch.setattr(evenhand, "audit", lambda **_: 1 / 0)
    assert cli("audit", table, *FLAGS).status == 4


def test_an_output_never_replaces_an_input(cli, table):
    assert cli("audit", table, *FLAGS, "--json", table).status == 2
    assert cli("audit", table.with_name("*.csv"), *FLAGS, "--json", table).status == 2
    assert table.read_text().startswith("g,d")


def test_a_failed_write_keeps_the_old_file(table, monkeypatch):
    result = evenhand.audit(table, "g", decision="d")

    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(evenhand.InputError, match="No space left"):
        result.to_json(table)
    assert [path.read_text() for path in table.parent.iterdir()] == ["g,d\na,1\nb,0\n"]


def test_standard_input(table):
    command = [sys.executable, "-m", "evenhand", "audit", "-", *FLAGS]
    done = subprocess.run(command, input=table.read_bytes(), capture_output=True, check=True)
    assert (b"2 people" in done.stdout, done.stderr) == (True, b"")


def test_progress_shows_only_on_a_terminal():
    code = "import time; from evenhand.cli.printing import progress\nwith progress('Auditing'): time.sleep(1.6)"
    ours, theirs = pty.openpty()
    shown = subprocess.Popen([sys.executable, "-c", code], stderr=theirs, env=os.environ | {"TERM": "xterm"})
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).stderr == b""
    shown.wait()
    assert b"Auditing" in os.read(ours, 10_000)
