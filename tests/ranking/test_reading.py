"""A recommender's tables are read as every other table is."""

import contextlib
import decimal
import sqlite3
from pathlib import Path

import duckdb
import ibis
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from evenhand import InputError, ranking

RANDOM = np.random.default_rng(0)
USERS = pd.DataFrame({"user": range(60), "sex": ["f", "m", "f", "m", "Decline to state", "9"] * 10})
ITEMS = pd.DataFrame({"item": range(6), "label": ["major", "major", "major", "indie", "indie", "Unknown"]})
LOG = pd.DataFrame(
    {
        "user": np.repeat(np.arange(60), 3),
        "item": np.concatenate([RANDOM.permutation(6)[:3] for _ in range(60)]),
        "rank": [1, 2, 3] * 60,
        "liked": RANDOM.choice(["Y", "no", "yes"], 180),
    }
).merge(USERS)
LOG["page"] = np.where(LOG.user.isin([0, 2, 6]), "test", "home")
SETTINGS = {"items": ITEMS, "item_groups": "label", "user_groups": "sex", "relevant": "liked"}


@pytest.fixture(params=["pandas", "csv", "parquet", "polars", "duckdb"])
def held(request, tmp_path):
    """Turns a pandas frame into one kind of input."""
    connection = duckdb.connect()

    def hold(table):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.{request.param}"
        if request.param in ("csv", "parquet"):
            getattr(table, f"to_{request.param}")(path, index=False)
            return path
        if request.param == "polars":
            return pl.from_pandas(table).lazy()
        return connection.from_arrow(pa.Table.from_pandas(table)) if request.param == "duckdb" else table

    return hold


def audit(log, **settings):
    return ranking.audit(log, **SETTINGS | settings)


def figures(result):
    return {
        (side, *entry["group"].values(), name): estimate["value"]
        for side in ("users", "creators")
        for entry in result[side]
        for name, estimate in entry["metrics"].items()
    }


def sizes(result):
    return {entry["group"]["sex"]: entry["n"] for entry in result["users"]}


@pytest.mark.parametrize("apart", [False, True])
def test_placeholders_and_named_values_are_missing(held, apart):
    tables = {"users": held(USERS)} if apart else {}
    result = audit(held(LOG.drop(columns="sex") if apart else LOG), missing={"sex": [9]}, **tables)
    assert sizes(result) == {"f": 20, "m": 20, None: 20}
    assert 'Missing: sex for 20 users (any blank, and "Decline to state" and "9").' in result["reading"]["text"]


def test_placeholders_can_be_kept_as_groups():
    result = audit(LOG, missing={"sex": [], "label": []})
    assert sizes(result)["Decline to state"] == 10
    assert "Unknown" in [entry["group"]["label"] for entry in result["creators"]]


@pytest.mark.parametrize("apart", [False, True])
@pytest.mark.parametrize("condition", [{"exclude": {"page": ["test"]}}, {"where": {"page": ["HOME"]}}])
def test_rows_are_left_out_and_counted_by_group(held, condition, apart):
    tables = {"users": held(USERS)} if apart else {}
    result = audit(held(LOG), **condition, **tables)
    assert figures(result) == pytest.approx(figures(audit(LOG[LOG.page == "home"])))
    [lost] = result["reading"]["left_out"]
    assert (lost["group"], lost["n"], lost["share"]) == ({"sex": "f"}, 9, 0.15)


def test_the_report_says_how_the_log_was_read():
    assert "Left out: 9 impressions" in str(audit(LOG, exclude={"page": "test"}))


def test_an_outcome_that_is_neither_yes_nor_no_gets_advice_that_works(held):
    log = LOG.assign(liked=LOG.liked.mask(LOG.index % 7 == 0, "skipped"))
    with pytest.raises(InputError, match="--missing liked=skipped"):
        audit(held(log))
    expected = audit(log.assign(liked=log.liked.replace("skipped", None)))
    assert figures(audit(held(log), missing={"liked": "skipped"})) == pytest.approx(figures(expected))


@pytest.mark.parametrize("renamed", [lambda i: i / 4, lambda i: decimal.Decimal(10**19 + i)], ids=["fraction", "long"])
def test_ids_are_not_rounded(held, renamed):
    log = LOG.drop(columns="sex").assign(user=LOG.user.map(renamed), item=LOG.item.map(renamed))
    users = USERS.assign(user=USERS.user.map(renamed))
    result = audit(held(log), users=held(users), items=ITEMS.assign(item=ITEMS.item.map(renamed)))
    assert figures(result) == pytest.approx(figures(audit(LOG)))


def test_a_column_of_ids_is_no_group_of_users():
    with pytest.raises(InputError, match="tells people apart"):
        audit(LOG.assign(sex=LOG.user.map("{}@example.org".format)))


def test_a_word_is_not_put_into_a_range():
    with pytest.raises(InputError, match="must hold numbers"):
        audit(LOG.assign(sex=LOG.sex.replace({"f": "20", "m": "50"})), bins={"sex": [40]})


@pytest.mark.parametrize("k", [None, 2])
def test_ranks_from_0_need_an_option_that_the_error_names(held, k):
    log = held(LOG.assign(rank=LOG["rank"] - 1))
    with pytest.raises(InputError, match="--first-rank 0"):
        audit(log, k=k)
    assert figures(audit(log, k=k, first_rank=0)) == pytest.approx(figures(audit(LOG, k=k)))


def test_a_log_with_no_header_goes_with_an_ordinary_catalogue(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("log.dat").write_text("1::0::0\n1::3::1\n2::0::0\n", encoding="utf-8")
    ITEMS.to_csv("items.csv", index=False)
    layout = ("--header", "user,item,rank", "--separator", "::", "--first-rank", 0)
    result = cli("ranking", "audit", "log.dat", *layout, "--items", "items.csv", "--item-group", "label", "--json", "-")
    assert [entry["n"] for entry in result.json()["creators"]] == [1, 2, 0]


def test_four_rows_are_reranked_with_a_table_of_users(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("scores.csv").write_text("user,item,score\n1,0,0.9\n1,3,0.8\n2,0,0.9\n2,3,0.1\n", encoding="utf-8")
    USERS.to_csv("users.csv", index=False)
    ITEMS.to_csv("items.csv", index=False)
    tables = ("--items", "items.csv", "--item-group", "label", "--users", "users.csv", "--user-group", "sex")
    result = cli("ranking", "rerank", "scores.csv", *tables, "--k", 1, "--floor", "indie=0.5", "--out", "lists.csv")
    assert result.status == 0
    assert pd.read_csv("lists.csv").item.tolist() == [3, 0]


def test_a_placeholder_is_a_group_of_creators_only_if_a_floor_names_it():
    scores, groups = [[0.9, 0.8, 0.7]] * 2, ["star", "new", "Unknown"]

    def names(floors):
        return [entry["name"] for entry in ranking.rerank(scores, groups, 1, floors=floors).to_dict()["creators"]]

    assert names({"new": 0.5}) == ["new", "star", None]
    assert names({"Unknown": 0.5}) == ["new", "star", "Unknown"]


@pytest.mark.parametrize("name", [None, "Unknown"])
def test_the_online_reranker_finds_the_group_of_a_placeholder(name):
    reranker = ranking.Reranker(["1", name], k=1, floors={"1": 0.1})
    reranker.rank([0.1, 0.9], ["1.0", "unknown"])
    assert reranker.status()["shares"][name] == 1


def test_an_ibis_table_on_sqlite_is_audited_as_a_frame_is(tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "log.db")) as connection:
        LOG.to_sql("log", connection, index=False)
    table = ibis.sqlite.connect(tmp_path / "log.db").table("log")
    expected, found = (ranking.audit(log, **SETTINGS) for log in (LOG, table))
    assert (found.users, found.lowest) == (expected.users, expected.lowest)
