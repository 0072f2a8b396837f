"""One pandas frame in each kind of input."""

import sqlite3

import duckdb
import polars as pl


def _saved(name, write):
    def save(frame, folder):
        write(frame, folder / name)
        return folder / name

    return save


def _database(frame, folder):
    connection = sqlite3.connect(folder / "t.db")
    frame.to_sql("t", connection, index=False)
    connection.close()
    return f"sqlite:///{folder / 't.db'}?table=t"


HELD = {
    "pandas": lambda frame, _: frame,
    "polars": lambda frame, _: pl.from_pandas(frame),
    "csv": _saved("t.csv", lambda frame, path: frame.to_csv(path, index=False)),
    "parquet": _saved("t.parquet", lambda frame, path: frame.to_parquet(path)),
    "jsonl": _saved("t.jsonl", lambda frame, path: frame.to_json(path, orient="records", lines=True)),
    "xlsx": _saved("t.xlsx", lambda frame, path: frame.to_excel(path, index=False)),
}
"""Frames in memory and files, in which text can be read as numbers."""
EVERY = HELD | {
    "polars lazy": lambda frame, _: pl.from_pandas(frame).lazy(),
    "duckdb": lambda frame, _: duckdb.from_df(frame),
    "sqlite": _database,
}
