"""One random, untidy table goes through every kind of input and every job, against a reading in plain Python."""

import sqlite3
from collections import Counter

import duckdb
import ibis
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet
import pytest

import evenhand
from evenhand.data.columns import Columns
from evenhand.data.ids import id_of
from evenhand.data.rows import load_rows
from evenhand.mitigate import ThresholdRule, reweighing_weights

SIZE = 240
SEXES = {"Female": "Female", " female": "Female", "Male": "Male", "MALE ": "Male", "Decline to state": None, "9": None}
STATUSES = {"Approved": 1, "approved ": 1, "Denied": 0, "Declined": 0, "Withdrawn": "excluded", "Pending": None}
OPTIONS = {
    "decision": "status",
    "positive": {"status": "Approved"},
    "negative": {"status": ["Denied", "Declined"]},
    "missing": {"sex": [9], "status": ["pending"], "score": [-999]},
    "exclude": {"status": ["withdrawn"], "branch": [3]},
    "where": {"age": "21..65", "day": "2026-02..2026-11"},
    "drop_missing": True,
}


def random_table(seed):
    rng = np.random.default_rng(seed)

    def draw(values, weights=None):
        shares = None if weights is None else np.array(weights) / sum(weights)
        return [values[i] for i in rng.choice(len(values), SIZE, p=shares)]

    return {
        "id": [int(i) for i in rng.permutation(SIZE) + 1000],
        "sex": draw([*SEXES, None], [8, 1, 8, 1, 1, 1, 1]),
        "status": draw(list(STATUSES), [8, 1, 5, 2, 2, 1]),
        "branch": draw([1, 2, 3, None], [5, 5, 1, 1]),
        "age": draw([19, 21, 30, 44, 65, 66, None]),
        "day": draw([f"2026-{month:02}-{day:02}" for month in range(1, 13) for day in (1, 28)]),
        "score": draw([0.1, 0.4, 0.7, 0.9, -999.0], [4, 4, 4, 4, 1]),
    }


def people_of(table):
    """The rows that the options keep, as (id, group, decision, score)."""
    kept = []
    for id, sex, status, branch, age, day, score in zip(*table.values(), strict=True):
        wanted = age is not None and 21 <= age <= 65 and "2026-02" <= day < "2026-12"
        if wanted and branch != 3 and STATUSES[status] in (0, 1):
            kept.append((str(id), SEXES.get(sex), STATUSES[status], None if score == -999 else score))
    return kept


def in_file(name, write):
    def make(table, request):
        path = request.getfixturevalue("tmp_path") / name
        write(table, path)
        return path

    return make


def in_sqlite(table, _):
    database = sqlite3.connect(":memory:")
    database.execute(
        "CREATE TABLE t (id integer, sex text, status text, branch integer, age integer, day text, score real)"
    )
    database.executemany("INSERT INTO t VALUES (?, ?, ?, ?, ?, ?, ?)", zip(*table.values(), strict=True))
    return ibis.sqlite.from_connection(database).table("t")


def in_postgres(table, request):
    server = request.getfixturevalue("postgres")
    with server.begin() as cursor:
        cursor.execute("DROP TABLE IF EXISTS untidy")
        cursor.execute(
            "CREATE TABLE untidy (id int, sex text, status text, branch int, age int, day date, score float8)"
        )
        cursor.executemany("INSERT INTO untidy VALUES (%s, %s, %s, %s, %s, %s, %s)", zip(*table.values(), strict=True))
    return server.table("untidy")


def in_spark(table, request):
    schema = "id int, sex string, status string, branch int, age int, day string, score double"
    rows = list(zip(*table.values(), strict=True))
    return request.getfixturevalue("spark").createDataFrame(rows, schema).coalesce(1).localCheckpoint()


INPUTS = {
    "lists": lambda table, _: table,
    "pandas": lambda table, _: pd.DataFrame(table).astype({"id": float, "day": "datetime64[ns]"}),
    "pandas nullable": lambda table, _: pd.DataFrame(table).convert_dtypes(),
    "pandas categories": lambda table, _: pd.DataFrame(table).astype("category"),
    "pyarrow": lambda table, _: pa.table(table),
    "polars": lambda table, _: pl.DataFrame(table),
    "polars lazy": lambda table, _: pl.LazyFrame(table).with_columns(pl.col("day").str.to_date()),
    "duckdb": lambda table, _: duckdb.from_arrow(pa.table(table)),
    "ibis": lambda table, _: ibis.memtable(pa.table(table)),
    "sqlite": in_sqlite,
    "postgres": in_postgres,
    "csv": in_file("t.csv", lambda table, path: pd.DataFrame(table).astype({"id": float}).to_csv(path, index=False)),
    "parquet": in_file("t.parquet", lambda table, path: pyarrow.parquet.write_table(pa.table(table), path)),
    "jsonl": in_file("t.jsonl", lambda table, path: pl.DataFrame(table).write_ndjson(path)),
    "xlsx": in_file("t.xlsx", lambda table, path: pd.DataFrame(table).to_excel(path, index=False)),
}
SPARK = pytest.param("spark", marks=pytest.mark.xdist_group("spark"))


@pytest.mark.parametrize("kind", [*INPUTS, SPARK])
def test_every_job_reads_the_same_people(kind, request, tmp_path):
    table = random_table(seed=len(kind))
    data, people = INPUTS.get(kind, in_spark)(table, request), people_of(table)
    sizes = Counter(sex for _, sex, _, _ in people)
    selected = Counter(sex for _, sex, decision, _ in people if decision)
    expected = {sex: (sizes[sex], selected[sex]) for sex in sizes}
    ratio = sorted(selected[sex] / sizes[sex] for sex in ("Female", "Male"))
    policy = {
        "format": 1,
        "model": {"name": "m"},
        "data": {"groups": "sex", "favorable": "positive", **OPTIONS},
        "limit": [{"criterion": "four_fifths"}],
    }

    def by_sex(entries):
        return {entry["group"]["sex"]: (entry["n"], entry["selected"]) for entry in entries}

    audited = evenhand.audit(data, "sex", favorable="positive", **OPTIONS)
    assert by_sex(audited["groups"]) == expected
    assert sum(row["n"] for row in audited["reading"]["left_out"]) == SIZE - len(people)

    rows = load_rows(data, Columns.of(groups="sex", score="score", **OPTIONS), ["id"], ["id"])
    ids, keys = map(id_of, rows.features["id"].tolist()), rows.cells.keys
    read = zip(ids, keys["sex"].tolist(), keys["@decision"].tolist(), rows.cells.sums["score"], strict=True)
    assert sorted(read) == sorted(person for person in people if person[3] is not None)

    gated = evenhand.gate(data, policy)
    assert gated["limits"][0]["estimate"]["value"] == pytest.approx(ratio[0] / ratio[1])
    assert gated["reading"] == audited["reading"]
    if kind == "spark":  # Each job is several queries, which take a second each there.
        return

    tables = evenhand.impact(data, "sex", favorable="positive", **OPTIONS)["tables"]
    assert by_sex(tables[0]["groups"]) == {sex: counts for sex, counts in expected.items() if sex}
    assert evenhand.Monitor(policy, tmp_path / "s.db").add(data, "2026")["latest"]["n"] == len(people)
    assert evenhand.scan(data, ["age"], metric="selection_rate", **OPTIONS)["rows"] == len(people)
    assert evenhand.proxies(data, "sex", ["age"], **OPTIONS)["rows"] == len(people)
    assert evenhand.individual(data, ["age"], groups="sex", **OPTIONS)["rows"] == len(people)
    change = evenhand.explain_change(data, data, "sex", reference={"sex": "male"}, **OPTIONS).changes[0]
    assert change["n"] == [sizes["Female"]] * 2


@pytest.mark.parametrize("kind", ["csv", "parquet", "jsonl", "xlsx"])
def test_a_rule_draws_alike_from_every_file_and_from_arrays(kind, request, cli, tmp_path):
    table = random_table(seed=1)
    table["sex"] = ["Unknown" if sex == "9" else sex for sex in table["sex"]]
    groups = [{"sex": sex} for sex in ("Female", "Male", None)]
    rule = ThresholdRule(groups, [((0.4, 0.5), (0.7, 1.0)), ((0.1, 0.3), (0.9, 1.0)), ((0.7, 1.0),)], keyed_on="id")
    rule.save(tmp_path / "rule.json")
    flags = ["--rule", tmp_path / "rule.json", "--score", "score", "--id", "id", "--out", tmp_path / "out.csv"]
    assert cli("apply", INPUTS[kind](table, request), *flags, "--as-is", "score").status == 0
    from_arrays = rule.decide(table["score"], {"sex": table["sex"]}, ids=table["id"], as_is=True)
    assert pd.read_csv(tmp_path / "out.csv").decision.tolist() == from_arrays.astype(int).tolist()


@pytest.mark.parametrize("wrap", [list, np.array, pd.Series, pl.Series, pa.array])
def test_estimators_and_logs_form_the_audits_groups(wrap):
    table = random_table(seed=2)
    sex = ["Unknown" if value in ("9", None) else value for value in table["sex"]]
    tidy, label = [SEXES.get(value) for value in sex], [int(score > 0.5) for score in table["score"]]
    weights = reweighing_weights(label, sensitive_features=wrap(sex))
    assert weights == pytest.approx(reweighing_weights(label, sensitive_features=tidy))
    log = {"user": table["id"], "item": [1] * SIZE, "rank": [1] * SIZE, "liked": label, "sex": wrap(sex)}
    users = evenhand.ranking.audit(log, user_groups="sex", relevant="liked")["users"]
    assert {entry["group"]["sex"]: entry["n"] for entry in users} == Counter(tidy)
