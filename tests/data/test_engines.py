"""One suite over every engine, each checked against counts made in plain Python."""

import datetime
import decimal
import json
import sqlite3
import uuid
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
from evenhand.assess.auditing.pairs import pairs_of
from evenhand.data import memory
from evenhand.data.columns import Columns
from evenhand.data.ids import id_of
from evenhand.data.table import open_table

RACE, FLAG, DECISION = 'the "race"', "is.veteran", "o'k `d` *"
rng = np.random.default_rng(0)


def draw(values, size=400):
    return [values[i] for i in rng.integers(0, len(values), size)]


DATA = {
    RACE: draw(["x", "y", "NA", None]),
    FLAG: draw([True, False, None]),
    DECISION: draw([True, False]),
    "y": draw([0, 1, None]),
    "age": draw([18, 25, 39, 40, 70, None]),
    "score": draw([0.0, 0.25, 0.57, 0.7, 1.0]),
    "n": draw([0, 1, 3]),
    "w": draw([0.5, 2.0]),
    "who": draw(range(-5, 120)),
}
TABLE = pa.table(DATA)
CODED = TABLE.set_column(0, RACE, TABLE[RACE].dictionary_encode())


def saved(name, write):
    def make(request):
        path = request.getfixturevalue("tmp_path") / name
        write(path)
        return path

    return make


ROWS = list(zip(*DATA.values(), strict=True))
NAMES = {name: f"c{i}" for i, name in enumerate(DATA)}


def schema(*, text, number):
    types = [text, "boolean", "boolean", "int", "int", number, "int", number, "int"]
    return ", ".join(f"c{i} {kind}" for i, kind in enumerate(types))


def in_spark(fixture):
    def make(request):
        frame = request.getfixturevalue(fixture).createDataFrame(ROWS, schema(text="string", number="double"))
        return frame.toDF(*DATA).repartition(2)

    return make


def in_ibis(_):
    return ibis.memtable(TABLE.rename_columns(list(NAMES.values()))).rename(NAMES)


def sqlite_table(columns, rows):
    database = sqlite3.connect(":memory:")
    database.execute(f"CREATE TABLE people ({columns})")
    database.executemany(f"INSERT INTO people VALUES ({', '.join('?' * len(rows[0]))})", rows)
    database.commit()
    return ibis.sqlite.from_connection(database).table("people")


def postgres_table(postgres, columns, rows):
    name = f"people_{uuid.uuid4().hex}"
    with postgres.begin() as cursor:
        cursor.execute(f"CREATE TABLE {name} ({columns})")
        cursor.executemany(f"INSERT INTO {name} VALUES ({', '.join(['%s'] * len(rows[0]))})", rows)
    return postgres.table(name)


def in_postgres(request):
    return postgres_table(request.getfixturevalue("postgres"), schema(text="text", number="float8"), ROWS).rename(NAMES)


ENGINES = {
    "lists": lambda _: DATA,
    "arrays": lambda _: {name: np.array(values) for name, values in DATA.items()},
    "pandas": lambda _: pd.DataFrame(DATA),
    "pandas objects": lambda _: pd.DataFrame(DATA, dtype=object),
    "pandas nullable": lambda _: pd.DataFrame(DATA).convert_dtypes(),
    "pandas arrow": lambda _: TABLE.to_pandas(types_mapper=pd.ArrowDtype),
    "pandas categories": lambda _: pd.DataFrame(DATA).astype(
        {RACE: pd.CategoricalDtype(["unused", "y", "x", "NA"]), "y": "category"}
    ),
    "pyarrow": lambda _: pa.concat_tables([CODED[:100], CODED[100:]]),
    "polars": lambda _: pl.from_arrow(CODED),
    "polars lazy": lambda _: pl.from_arrow(CODED).lazy(),
    "duckdb": lambda _: duckdb.from_arrow(CODED),
    "ibis": in_ibis,
    "sqlite": lambda _: sqlite_table(schema(text="text", number="real"), ROWS).rename(NAMES),
    "postgres": in_postgres,
    "csv": saved("t.csv.gz", lambda path: pd.DataFrame(DATA).to_csv(path, index=False)),
    "parquet": saved("t.parquet", lambda path: pyarrow.parquet.write_table(CODED, path)),
    "jsonl": saved("t.jsonl", lambda path: pl.DataFrame(DATA).write_ndjson(path)),
    "xlsx": saved("t.xlsx", lambda path: pd.DataFrame(DATA).to_excel(path, index=False)),
    "ods": saved("t.ods", lambda path: pd.DataFrame(DATA).to_excel(path, index=False)),
}
CLUSTERS = {name: in_spark(name) for name in ("spark", "spark_connect")}


@pytest.fixture(params=[*ENGINES, *(pytest.param(name, marks=pytest.mark.xdist_group("spark")) for name in CLUSTERS)])
def data(request, monkeypatch):
    monkeypatch.setattr(memory, "_BLOCK", 150)  # so that blocks are merged too
    return (ENGINES | CLUSTERS)[request.param](request)


def counted(tally, total):
    stored = tally.to_dict()
    keys = [[v.lower() if v in ("True", "False") else v for v in values] for values in stored["keys"].values()]
    return dict(zip(zip(*keys, strict=True), stored["sums"][total], strict=True))


def test_counts_are_identical(data):
    tally = evenhand.tally(data, [RACE, FLAG], decision=DECISION, label="y")
    flags = [{True: "true", False: "false"}.get(flag) for flag in DATA[FLAG]]
    assert counted(tally, "n") == Counter(zip(DATA[RACE], flags, DATA[DECISION], DATA["y"], strict=True))


def test_scores_bins_counts_and_weights_are_identical(data):
    tally = evenhand.tally(data, "age", bins={"age": [25, 40]}, score="score", threshold=0.7, count="n", weight="w")
    ranges = {
        18: "under 25",
        25: "25 to under 40",
        39: "25 to under 40",
        40: "40 or over",
        70: "40 or over",
        None: None,
    }
    expected = {total: Counter() for total in ("rows", "n", "w", "w2", "s")}
    for age, score, n, w in zip(*(DATA[name] for name in ("age", "score", "n", "w")), strict=True):
        for total, amount in zip(expected.values(), (1, n, n * w, n * w * w, n * w * score), strict=True):
            total[ranges[age], score >= 0.7, None, round(score * 1000)] += amount
    for name, total in expected.items():
        assert counted(tally, name) == pytest.approx(dict(total))


def test_buckets_people_and_pairs_are_identical(data):
    options = {"groups": RACE, "score": "score", "threshold": 0.5, "id": "who", "exclude": {"age": [70]}}
    found, expected = evenhand.tally(data, **options), evenhand.tally(DATA, **options)
    assert counted(found, "n") == counted(expected, "n")
    assert found.people([RACE]) == expected.people([RACE])
    for ours, theirs in zip(pairs_of(found, {}, 0.05), pairs_of(expected, {}, 0.05), strict=True):
        assert (ours.n, ours.lost.n) == pytest.approx((theirs.n, theirs.lost.n))
        assert ours.score_change.low == pytest.approx(theirs.score_change.low)


def test_a_top_share_and_a_count_of_the_selected_are_identical(data):
    assert evenhand.tally(data, RACE, score="score", top=0.4, weight="w").columns.threshold == 0.7
    tally = evenhand.tally(data, RACE, count="age", selected="n", drop_missing=True)
    expected = Counter()
    for race, everyone, selected in zip(DATA[RACE], DATA["age"], DATA["n"], strict=True):
        if everyone is not None:
            expected.update({(race, 1, None): selected, (race, 0, None): everyone - selected})
    assert counted(tally, "n") == expected


def test_a_missing_number_is_refused(data):
    with pytest.raises(evenhand.InputError, match=f'"age" is missing in {DATA["age"].count(None)} rows'):
        evenhand.tally(data, RACE, score="age", threshold=30)


@pytest.mark.parametrize("wrap", [dict, pd.DataFrame, pa.table, pl.LazyFrame])
def test_a_float32_score_meets_its_own_threshold(wrap):
    data = wrap({"g": ["a"], "s": np.array([0.7], dtype=np.float32)})
    assert evenhand.audit(data, "g", score="s", threshold=0.7).rate("selection_rate", g="a").value == 1


@pytest.mark.parametrize("wrap", [dict, pl.LazyFrame])
@pytest.mark.parametrize(
    ("role", "value"), [("count", 1.5), ("count", -1.0), ("weight", -1.0), ("weight", np.inf), ("weight", np.nan)]
)
def test_bad_amounts_are_refused(wrap, role, value):
    with pytest.raises(evenhand.InputError, match='Column "x"'):
        evenhand.tally(wrap({"g": ["a", "b"], "d": [1, 0], "x": [1.0, value]}), "g", decision="d", **{role: "x"})


@pytest.mark.parametrize(
    ("value", "name"), [(decimal.Decimal("0.50"), "0.5"), (datetime.datetime.fromisoformat("2024-01-02"), "2024-01-02")]
)
def test_typed_groups_have_one_name_in_every_engine(value, name):
    table = pa.table({"g": [None, value], "d": [0, 1]})
    for data in (table, table.to_pandas(), pl.DataFrame(table), pl.LazyFrame(table), duckdb.from_arrow(table)):
        assert evenhand.tally(data, "g", decision="d").cells.keys["g"].levels == [name, None]


def in_parquet(table, folder):
    pyarrow.parquet.write_table(table, folder / "t.parquet")
    return folder / "t.parquet"


def in_json_lines(table, folder):
    (folder / "t.jsonl").write_text("".join(json.dumps(row, default=int) + "\n" for row in table.to_pylist()))
    return folder / "t.jsonl"


TYPED = {
    "lists": lambda table, _: table.to_pydict(),
    "pandas": lambda table, _: table.to_pandas(),
    "pandas arrow": lambda table, _: table.to_pandas(types_mapper=pd.ArrowDtype),
    "pyarrow": lambda table, _: table,
    "polars": lambda table, _: pl.DataFrame(table),
    "polars lazy": lambda table, _: pl.LazyFrame(table),
    "duckdb": lambda table, _: duckdb.from_arrow(table),
    "ibis": lambda table, _: ibis.memtable(table),
    "parquet": in_parquet,
    "jsonl": in_json_lines,
}
LONG_IDS = ["12345678901234567890", "12345678901234567891"]


@pytest.mark.parametrize("engine", TYPED)
@pytest.mark.parametrize("values", [[["a", "b"], ["b", "a"]], [[1], [2]], [{"sex": "f"}, {"sex": "m"}]], ids=str)
def test_nested_groups_are_refused(engine, values, tmp_path):
    data = TYPED[engine](pa.table({"g": values, "d": [0, 1]}), tmp_path)
    with pytest.raises(evenhand.InputError, match='"g" holds nested values'):
        evenhand.tally(data, "g", decision="d")


def ids_in(data):
    return [id_of(value) for value in open_table(data, Columns(), ["id"]).fetch(["id"])[0]["id"].tolist()]


@pytest.mark.parametrize("engine", TYPED)
def test_long_decimal_ids_are_exact(engine, tmp_path):
    table = pa.table({"id": pa.array(map(decimal.Decimal, LONG_IDS), pa.decimal128(22, 2))})
    assert ids_in(TYPED[engine](table, tmp_path)) == LONG_IDS


def test_ids_of_128_bits_are_exact():
    assert ids_in(duckdb.sql(f"SELECT unnest([{', '.join(LONG_IDS)}]::HUGEINT[]) AS id")) == LONG_IDS


@pytest.mark.parametrize(
    ("kind", "ids"), [("numeric(20)", LONG_IDS), ("numeric", LONG_IDS), ("bigint", [str(2**60 + 1)])]
)
def test_long_ids_are_exact_in_postgres(postgres, kind, ids):
    assert ids_in(postgres_table(postgres, f"id {kind}", [[value] for value in [*ids, None]])) == [*ids, None]


def test_postgres_numbers_of_every_type(postgres):
    rows = [("a", 0.7, 2, True, 1), ("a", 0.2, 1, True, 1), ("a", float("nan"), 1, True, 1)]
    table = postgres_table(postgres, "g text, s real, w numeric, b boolean, n bigint", rows)
    audit = evenhand.audit(table, "g", score="s", threshold=0.7, weight="w", count="n", drop_missing=True)
    assert audit.rate("selection_rate", g="a").value == pytest.approx(2 / 3)
    assert open_table(table, Columns()).span("b") == (1, 1)


@pytest.mark.parametrize(("cell", "message"), [("", '"s" is missing in 1 row'), ("high", '"s" must hold numbers')])
def test_text_among_numbers_in_sqlite_is_not_zero(cell, message):
    with pytest.raises(evenhand.InputError, match=message):
        evenhand.tally(sqlite_table("g text, s real", [("a", 0.7), ("b", cell)]), "g", score="s", threshold=0.5)


def test_named_index_levels_are_columns():
    frame = pd.DataFrame({"g": ["a", "b"], "d": [0, 1], "n": [3, 4]})
    settings = {"groups": "g", "decision": "d", "count": "n"}
    assert evenhand.tally(frame.set_index(["g", "d"]), **settings) == evenhand.tally(frame, **settings)
