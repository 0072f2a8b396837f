"""The next step that `init` prints runs as it stands."""

import shlex
import sqlite3
from contextlib import closing

import pandas as pd
import pytest

LOANS = pd.DataFrame({"App ID": range(2000), "ok": [1, 1, 0, 0] * 500})
PEOPLE = pd.DataFrame({"App ID": range(2000), "sex": ["f", "m"] * 1000})


@pytest.mark.parametrize("in_database", [False, True])
def test_the_next_step_keeps_the_table_and_the_join(cli, tmp_path, in_database):
    if in_database:
        with closing(sqlite3.connect(tmp_path / "bank.db")) as connection:
            LOANS.to_sql("loans", connection, index=False)
            PEOPLE.to_sql("people", connection, index=False)
        data = f"sqlite:///{tmp_path / 'bank.db'}"
        reading = ["--table", "loans", "--join", f"{data}?table=people"]
    else:
        data = tmp_path / "loans.csv"
        LOANS.to_csv(data, index=False)
        PEOPLE.to_csv(tmp_path / "our people.csv", index=False)
        reading = ["--join", tmp_path / "our people.csv"]
    options = ["--group", "sex", "--decision", "ok", "--favorable", "positive", "--harm", "adverse-impact"]
    said = cli("init", data, *reading, "--on", "App ID", *options, "--out", tmp_path / "our policy.toml").out
    command, _, *rest = shlex.split(said.partition("then run: evenhand ")[2])
    assert cli(command, data, *rest).status == 0
