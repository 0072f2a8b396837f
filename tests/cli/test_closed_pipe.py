"""A reader who leaves early, as `head` does."""

import os
import subprocess
import sys

import pytest


@pytest.mark.parametrize(("group", "status"), [("sex", 0), ("no such column", 2)])
def test_a_closed_pipe_keeps_the_exit_status(tmp_path, group, status):
    (tmp_path / "a.csv").write_text("sex,ok\n" + "f,1\nf,0\nm,1\nm,0\n" * 20)
    reader, writer = os.pipe()
    os.close(reader)
    program = [sys.executable, "-c", "from evenhand.cli import main; main()"]
    arguments = ["audit", "a.csv", "--group", group, "--decision", "ok", "--favorable", "positive"]
    done = subprocess.run([*program, *arguments], cwd=tmp_path, stdout=writer, stderr=writer, check=False)
    os.close(writer)
    assert done.returncode == status
