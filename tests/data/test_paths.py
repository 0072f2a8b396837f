"""Folders, partitions, copies and streams."""

import errno
import io
import os
import shutil
import signal
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import evenhand
from evenhand import InputError
from evenhand.data.columns import Columns
from evenhand.data.table import open_table

WRITERS = {
    "parquet": lambda frame, path: frame.to_parquet(path),
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
}


def save(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    WRITERS[path.suffix[1:]](pd.DataFrame(columns), path)
    return path


def people(data, group="g", **options):
    groups = evenhand.audit(data, group, decision="d", **options).to_dict()["groups"]
    return {entry["group"][group]: entry["n"] for entry in groups}


@pytest.mark.parametrize("suffix", WRITERS)
def test_a_stored_column_wins_over_a_folder(tmp_path, suffix):
    path = save(tmp_path / "score=0.87" / f"x.{suffix}", g=["a", "a"], score=[0.1, 0.9])
    assert evenhand.audit(path, "g", score="score", threshold=0.5).rate("selection_rate", g="a").value == 0.5


@pytest.mark.parametrize("suffix", WRITERS)
@pytest.mark.parametrize("other", ["x", "file_index"])
def test_partitions_add_columns(tmp_path, suffix, other):
    for folder, size in [("a%20b", 2), ("c", 2), ("__HIVE_DEFAULT_PARTITION__", 1)]:
        save(tmp_path / f"g={folder}" / f"part.{suffix}", d=[1, 0][:size], **{other: [0] * size})
    assert people(tmp_path, pattern=f"*.{suffix}") == {"a b": 2, "c": 2, None: 1}


def test_a_folder_is_read_by_following_its_refusal(tmp_path):
    save(tmp_path / "one.csv", g=["a"], d=[1])
    save(tmp_path / "deep" / "two.csv", g=["b"], d=[0])
    save(tmp_path / "_temporary" / "unfinished.csv", g=["c"], d=[0])
    with pytest.raises(InputError, match=r'--pattern "\*\.csv"'):
        people(tmp_path)
    assert people(tmp_path, pattern="*.csv") == {"a": 1, "b": 1}


def test_a_delta_table_is_not_read_as_its_files(tmp_path):
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(InputError, match="Delta table"):
        people(tmp_path, pattern="*.parquet")


@pytest.mark.parametrize("suffix", WRITERS)
def test_the_same_bytes_under_two_names_are_refused(tmp_path, suffix):
    shutil.copy(save(tmp_path / f"h.{suffix}", g=["a", "b"], d=[0, 1]), tmp_path / f"h (1).{suffix}")
    with pytest.raises(InputError, match=r'"h \(1\).* and "h\..* same bytes'):
        people(tmp_path / "h*")


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_empty_parts_and_files_of_equal_size_are_not_copies(tmp_path, suffix):
    for name, groups in [("1", ["a"]), ("2", ["b"]), ("3", []), ("4", [])]:
        save(tmp_path / f"{name}.{suffix}", g=groups, d=[1] * len(groups))
    assert people(tmp_path / "*") == {"a": 1, "b": 1}


@pytest.mark.parametrize("beside", WRITERS)
def test_a_float32_meets_its_threshold_beside_other_files(tmp_path, beside):
    save(tmp_path / "1.parquet", g=["a", "a"], s=np.array([0.7, 0.69], dtype=np.float32))
    save(tmp_path / f"2.{beside}", g=["a", "a"], s=[0.7, 0.69999999])
    assert evenhand.audit(tmp_path / "*", "g", score="s", threshold=0.7).rate("selection_rate", g="a").value == 0.5


def test_a_group_has_one_name_in_parquet_files_of_different_types(tmp_path):
    save(tmp_path / "1.parquet", g=[1, 10], d=[0, 1])
    save(tmp_path / "2.parquet", g=[1.0, 10.0], d=[0, 1])
    assert people(tmp_path / "*") == {"1": 2, "10": 2}


def test_rows_come_in_the_order_of_their_files(tmp_path):
    paths = [save(tmp_path / f"{i}.{suffix}", g=[suffix]) for i, suffix in enumerate(WRITERS)]
    assert open_table(paths, Columns()).fetch(["g"])[0]["g"].tolist() == list(WRITERS)


@pytest.mark.parametrize("damaged", [slice(4, 40), slice(200, 1500), slice(-300, -8), slice(-4, None)], ids=str)
def test_a_damaged_parquet_file_is_named(tmp_path, damaged):
    save(tmp_path / "a.csv", g=["a"], d=[1])
    path = save(tmp_path / "b.parquet", g=[f"group {i}" for i in range(500)], d=[1, 0] * 250)
    content = bytearray(path.read_bytes())
    content[damaged] = b"\xff" * len(content[damaged])
    path.write_bytes(content)
    with pytest.raises(InputError, match=r'"b\.parquet": it is damaged'):
        people(tmp_path / "*")


def no_space(*_, **__):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def test_a_full_disk_under_standard_input_is_named(monkeypatch):
    monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=io.BytesIO(b"g,d\na,1\n")))
    monkeypatch.setattr("evenhand.data.paths._copy_stream", no_space)
    with pytest.raises(InputError, match=r"standard input .* No space left.* TMPDIR"):
        people("-")


def test_a_full_disk_under_a_tidy_copy_is_named(tmp_path, monkeypatch):
    (tmp_path / "t.csv").write_text("g d\na 1\n")
    monkeypatch.setattr("csv.writer", no_space)
    with pytest.raises(InputError, match=r"t\.csv.* No space left.* TMPDIR"):
        people(tmp_path / "t.csv", separator="space")


def test_a_full_disk_under_a_copy_in_utf8_is_named(tmp_path, monkeypatch):
    (tmp_path / "t.csv").write_text("g,d\na,1\n", encoding="utf-16")
    monkeypatch.setattr("codecs.iterdecode", no_space)
    with pytest.raises(InputError, match=r"t\.csv.* No space left.* TMPDIR"):
        people(tmp_path / "t.csv", encoding="utf-16")


def test_termination_removes_the_copy_of_standard_input(tmp_path):
    command = [sys.executable, "-c", "from evenhand.cli import main; main()", "audit", "-", "--group=g", "--decision=d"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, env=os.environ | {"TMPDIR": str(tmp_path)}) as process:
        process.stdin.write(b"g,d\n" + b"a,1\n" * 100_000)  # More than a pipe holds, so it returns once it is read.
        process.stdin.flush()
        assert list(tmp_path.glob("evenhand-*/stream0"))
        process.send_signal(signal.SIGTERM)
        process.wait(30)
    assert list(tmp_path.iterdir()) == []


STOPPED_IN_A_QUERY = """
import os, sys, threading, duckdb, evenhand.cli

def endless(*arguments, **options):
    connection = duckdb.connect()
    threading.Timer(0.2, os.kill, (os.getpid(), int(sys.argv[1]))).start()
    while True:
        connection.sql("SELECT sum(hash(range)) FROM range(100000000)").fetchall()

evenhand.cli.application = lambda arguments: endless
evenhand.cli.main([])
"""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_during_a_query_is_no_internal_error(number):
    command = [sys.executable, "-c", STOPPED_IN_A_QUERY, str(int(number))]
    stopped = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
    assert (stopped.returncode, stopped.stderr) == (128 + number, "")


def test_no_file_of_a_folder_is_left_out_unawares(tmp_path):
    save(tmp_path / "1.csv", g=["a"], d=[0])
    save(tmp_path / "2.csv", g=["b"], d=[0]).rename(tmp_path / "2.CSV")
    save(tmp_path / "3.parquet", g=["c"], d=[0])
    with pytest.raises(InputError, match=r"leaves out its \.parquet files"):
        people(tmp_path)
    assert people(tmp_path, pattern="*.csv") == {"a": 1, "b": 1}


@pytest.mark.parametrize("first", WRITERS)
@pytest.mark.parametrize("second", WRITERS)
def test_a_column_with_another_name_in_one_file_needs_an_alias(tmp_path, first, second):
    save(tmp_path / f"1.{first}", sex=["b", "b"], d=[0, 1])
    save(tmp_path / f"2.{second}", g=["a"], d=[0])
    with pytest.raises(InputError, match=r'no column "g" in "1\..* --alias g=sex '):
        people(tmp_path, pattern="*")
    assert people(tmp_path, pattern="*", alias={"g": "sex"}) == {"a": 1, "b": 2}


def test_a_column_under_its_own_name_wins_over_an_alias(tmp_path):
    assert people(save(tmp_path / "1.csv", sex=["b"], g=["a"], d=[0]), alias={"g": "sex"}) == {"a": 1}
