"""Columns that are fetched one after another line up, however DuckDB shares a table among its threads."""

import duckdb
import numpy as np
import pytest

from evenhand.data.columns import Columns
from evenhand.data.table import open_table

ROWS = 200_000


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("order") / "people.parquet"
    people = f"SELECT i AS id, ['f', 'm'][1 + i % 2] AS sex, i % 20 AS branch FROM range({ROWS}) AS t(i)"
    with duckdb.connect() as connection:
        connection.execute(f"COPY ({people}) TO '{path}' (ROW_GROUP_SIZE 10000)")
    return path


@pytest.mark.parametrize("engine", ["file", "relation"])
@pytest.mark.parametrize(
    ("options", "step"),
    [({"missing": {"sex": ["9"]}}, 1), ({"where": {"branch": [str(even) for even in range(0, 20, 2)]}}, 2)],
    ids=["missing", "where"],
)
def test_a_long_list_of_values_leaves_the_rows_in_order(path, engine, options, step):
    data = path if engine == "file" else duckdb.connect(config={"threads": 4}).read_parquet(str(path))
    table = open_table(data, Columns.of(groups=["sex"], **options))
    _, numbers = table.fetch(["sex"], ["id"])
    np.testing.assert_array_equal(numbers["id"], np.arange(0, ROWS, step))
