"""Tables named by an address, on SQLite, DuckDB and a PostgreSQL server that the tests start."""

import socket
import sqlite3
import sys
import traceback
from types import SimpleNamespace
from urllib.parse import quote

import duckdb
import ibis
import numpy as np
import pandas as pd
import pytest

import evenhand
from evenhand.data import lazy
from evenhand.data.columns import Columns
from evenhand.data.table import open_table
from evenhand.errors import InputError, MissingExtraError

ROWS = 1200
DECISIONS = ["--group", "sex", "--decision", "ok"]
POLICY = """format = 1
[model]
name = "loans"
files = ["policy.toml"]
[data]
groups = ["sex"]
decision = "ok"
label = "repaid"
favorable = "positive"
[[limit]]
criterion = "demographic_parity"
min_ratio = 0.8
[review]
roles = ["legal"]
"""


def tables():
    rng = np.random.default_rng(0)
    score = rng.random(ROWS).round(4)
    loans = pd.DataFrame(
        {
            "id": np.arange(ROWS),
            "sex": rng.choice(["f", " F", "m", None], ROWS, p=[0.4, 0.08, 0.5, 0.02]),
            "age": rng.integers(18, 80, ROWS),
            "score": score,
            "ok": score > 0.5,
            "repaid": (rng.random(ROWS) < score).astype(int),
            "at": pd.Timestamp("2025-01-01") + pd.to_timedelta(rng.integers(0, 90 * 24, ROWS), "h"),
        }
    )
    people = pd.DataFrame({"id": rng.permutation(ROWS)[50:], "race": rng.choice(["a", "b"], ROWS - 50)})
    places = np.arange(ROWS)
    shown = pd.DataFrame({"user": places // 4, "item": (places * 7) % 30, "rank": places % 4 + 1})
    return {
        "loans": loans,
        "people": people,
        "as_text": people.assign(id=" " + people.id.astype(str) + ".0"),
        "padded": people.assign(id=people.id.astype(str).str.zfill(4)),
        "twice": pd.concat([people, people.head(1).assign(race="other")]),
        "repeated": pd.concat([people, people.head(20)]),
        "by_age": people.merge(loans[["id", "age"]]).pipe(lambda own: pd.concat([own, own.assign(age=1, race="c")])),
        "races": pd.DataFrame({"race": ["a", "b"], "side": ["left", "right"]}),
        "shown": shown,
        "items": pd.DataFrame({"item": range(30), "label": ["major", "small", "small"] * 10}),
    }


def socket_address(postgres, login="tester", query=""):
    server = postgres.con.info
    return f"postgresql://{login}@{quote(server.host, safe='')}:{server.port}/addressed{query}"


@pytest.fixture(scope="module")
def server(postgres):
    postgres.con.execute("CREATE DATABASE addressed")
    info = postgres.con.info
    connection = ibis.postgres.connect(host=info.host, port=info.port, user="tester", database="addressed")
    for name, frame in tables().items():
        types = ibis.memtable(frame).schema().to_sqlglot_column_defs("postgres")
        connection.raw_sql(f"CREATE TABLE {name} ({', '.join(column.sql('postgres') for column in types)})")
        with connection.con.cursor().copy(f"COPY {name} FROM STDIN (FORMAT csv)") as copy:
            copy.write(frame.to_csv(index=False, header=False))
    connection.raw_sql('CREATE SCHEMA "Risk"; CREATE MATERIALIZED VIEW "Risk"."Old loans" AS SELECT * FROM loans')
    yield connection
    connection.disconnect()


@pytest.fixture(scope="module", params=["sqlite", "duckdb", "postgres"])
def database(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("odd name")
    for name, frame in tables().items():
        frame.to_csv(folder / f"{name}.csv", index=False)
    (folder / "policy.toml").write_text(POLICY)
    found = SimpleNamespace(
        folder=folder, csv=folder / "loans.csv", policy=folder / "policy.toml", file=folder / "loans db"
    )
    if request.param == "postgres":
        request.getfixturevalue("server")
        found.address, found.qualified = socket_address(request.getfixturevalue("postgres")), "Risk.Old loans"
        return found
    connection = (sqlite3 if request.param == "sqlite" else duckdb).connect(found.file)
    for name, frame in tables().items():
        if request.param == "sqlite":
            frame.to_sql(name, connection, index=False)
        else:
            connection.from_df(frame).create(name)
    found.address, found.qualified = f"{request.param}:///{found.file}", "main.loans"
    if request.param == "duckdb":
        connection.execute('CREATE SCHEMA "Risk"; CREATE VIEW "Risk"."Old loans" AS FROM main.loans')
        found.qualified = "Risk.Old loans"
    connection.close()
    return found


def figures(plain, path=""):
    """Every number of a result, by its place."""
    if isinstance(plain, dict | list):
        items = plain.items() if isinstance(plain, dict) else enumerate(plain)
        return {place: n for key, value in items for place, n in figures(value, f"{path}/{key}").items()}
    return {path: plain} if isinstance(plain, int | float) else {}


def assert_same_figures(ours, theirs):
    assert not ours.err, ours.err
    assert ours.status == theirs.status
    assert len(figures(theirs.json())) > 5
    assert figures(ours.json()) == pytest.approx(figures(theirs.json()))


@pytest.mark.parametrize(
    "command",
    [
        "audit --group sex --score score --threshold 0.4 --label repaid",
        "audit --group sex --decision ok --id id --where at=2025-01-10..2025-02-20 --exclude age=30",
        "impact --group sex --group age --bins age=40 --decision ok --favorable positive",
        "scan --feature sex --feature age --decision ok --label repaid",
        "adjusted --group sex --decision ok --factor age",
        "proxies --group sex --feature age --feature score",
    ],
    ids=lambda command: command.split()[0],
)
def test_a_table_gives_the_numbers_of_its_file(database, cli, command):
    words = [*command.split(), "--json", "-"]
    assert_same_figures(cli(*words, database.address, "--table", "loans"), cli(*words, database.csv))


def test_the_gate_reads_a_schema_qualified_table(database, cli):
    words = ["gate", "--policy", database.policy, "--json", "-"]
    assert_same_figures(cli(*words, database.address, "--table", database.qualified), cli(*words, database.csv))


def test_the_monitor_splits_a_table_by_time(database, cli, tmp_path):
    words = ["monitor", "add", "--policy", database.policy, "--time", "at", "--period", "week", "--json", "-"]
    ours = cli(*words, "--store", tmp_path / "a.db", database.address, "--table", "loans")
    assert_same_figures(ours, cli(*words, "--store", tmp_path / "b.db", database.csv))


def test_a_recommenders_tables_are_each_named_in_an_address(database, cli):
    words = ["ranking", "audit", "--item-group", "label", "--json", "-"]
    ours = cli(*words, database.address, "--table", "shown", "--items", f"{database.address}?table=items")
    assert_same_figures(ours, cli(*words, database.folder / "shown.csv", "--items", database.folder / "items.csv"))


def test_a_rule_is_applied_to_a_table(database, cli, tmp_path):
    rule = tmp_path / "rule.json"
    fit = ["--group", "sex", "--score", "score", "--label", "repaid", "--tolerance", "0.6"]
    fitted = cli("mitigate", database.address, "--table", "loans", *fit, "--out", rule)
    assert fitted.status == 0, fitted.err
    for name, data in {"table": [database.address, "--table", "loans"], "file": [database.csv]}.items():
        applied = cli("apply", *data, "--rule", rule, "--id", "id", "--out", tmp_path / f"{name}.csv")
        assert applied.status == 0, applied.err
    ours, theirs = (pd.read_csv(tmp_path / f"{name}.csv", index_col="id").sort_index() for name in ("table", "file"))
    assert ours.decision.equals(theirs.decision)


@pytest.mark.parametrize("joins", [False, True])
def test_only_aggregates_come_back(database, monkeypatch, joins):
    sizes = []
    backend = type(open_table(database.address, Columns.of(table="loans")).database.backend)
    fetch = backend.to_pyarrow

    def watched(*arguments, **options):
        answer = fetch(*arguments, **options)
        sizes.append(len(answer))
        return answer

    monkeypatch.setattr(backend, "to_pyarrow", watched)
    monkeypatch.setattr(lazy.LazySource, "fetch", lambda *_: pytest.fail("Rows were fetched."))
    join = {"join": f"{database.address}?table=people", "on": "id"} if joins else {}
    groups = ["sex", "race"] if joins else ["sex"]
    assert evenhand.tally(database.address, groups, decision="ok", label="repaid", table="loans", **join).n == ROWS
    assert 0 < max(sizes) <= 4 * 3 * 2 * 2


@pytest.mark.parametrize("other", ["people", "as_text", "repeated"])
@pytest.mark.parametrize("main", ["table", "file"])
def test_a_join_gives_the_numbers_of_the_files(database, cli, main, other):
    words = ["audit", "--group", "race", "--decision", "ok", "--on", "id", "--json", "-"]
    data = [database.address, "--table", "loans"] if main == "table" else [database.csv]
    ours = cli(*words, *data, "--join", f"{database.address}?table={other}")
    assert_same_figures(ours, cli(*words, database.csv, "--join", database.folder / "people.csv"))
    assert "1,150 of 1,200 rows matched" in ours.out


def test_a_key_of_two_columns_and_a_second_join(database):
    joins = [(f"{database.address}?table=by_age", ["id", "age"]), (f"{database.address}?table=races", "race")]
    audit = evenhand.audit(database.address, "side", decision="ok", table="loans", join=joins)
    merged = tables()["loans"].merge(tables()["people"])
    assert audit.rate("selection_rate", side="left").value == pytest.approx(merged.ok[merged.race == "a"].mean())


@pytest.mark.parametrize(("other", "cause"), [("twice", "has duplicates"), ("padded", "leading zeros")])
def test_a_join_that_would_miscount_is_refused(database, other, cause):
    with pytest.raises(InputError, match=cause):
        evenhand.tally(
            database.address, "race", decision="ok", table="loans", join=f"{database.address}?table={other}", on="id"
        )


def test_repeats_may_differ_in_a_column_that_is_not_in_use(database):
    join = {"join": f"{database.address}?table=twice", "on": "id"}
    assert evenhand.tally(database.address, "sex", decision="ok", table="loans", **join).n == ROWS


def test_columns_that_are_fetched_apart_line_up(database):
    source = open_table(database.address, Columns.of(table="people", exclude={"id": ["7"]}))
    ids = [int(id) for id in source.fetch(["id"])[0]["id"].tolist()]
    assert ids == sorted(ids)
    assert source.fetch(["race"])[0]["race"].tolist() == list(tables()["people"].set_index("id").race[ids])


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "Say which table"),
        (["--table", "laons"], 'closest is "loans"'),
        (["--table", "people"], 'no column "sex" in the table "people"'),
        (["--table", "loans", "--sheet", "a"], "cannot apply to a database"),
        (["--table", "loans", "more.csv"], "together with other inputs"),
        (["--table", "loans", "--join", "people.csv", "--on", "id"], "must be the same address"),
    ],
)
def test_bad_input_is_explained(database, cli, words, cause):
    done = cli("audit", database.address, *DECISIONS, *words)
    assert done.status == 2
    assert cause in done.err


def test_a_table_cannot_be_written(database):
    opened = open_table(database.address, Columns.of(table="loans")).database
    with pytest.raises(InputError, match=r"read.?only"):
        opened.run(lambda: opened.backend.con.execute("DELETE FROM loans"))


def test_a_database_given_as_a_path_is_explained(database, cli):
    if not database.file.exists():
        pytest.skip("a server has no file")
    assert f"{database.address.partition(':')[0]}:///PATH" in cli("audit", database.file, *DECISIONS).err


def test_a_policy_cannot_hold_an_address(dead_port):
    tables = {"items": f"postgresql://ana:Zq1@127.0.0.1:{dead_port}/db?table=items", "item_groups": ["label"]}
    limits = [{"criterion": "exposure_ratio", "min_value": 0.8}]
    with pytest.raises(InputError, match="cannot hold an address") as raised:
        evenhand.gate(
            {"user": [1], "item": [1], "rank": [1]},
            {"format": 1, "model": {"name": "a"}, "ranking": tables, "limit": limits},
        )
    assert "Zq1" not in str(raised.value)


def test_a_file_takes_no_table(database):
    with pytest.raises(InputError, match="the data is no address"):
        evenhand.audit(database.csv, "sex", decision="ok", table="loans")


@pytest.mark.parametrize("engine", ["sqlite", "duckdb"])
def test_a_mistyped_path_creates_nothing(engine, cli, tmp_path):
    done = cli("audit", f"{engine}:///{tmp_path}/typo.db", "--table", "loans", *DECISIONS)
    assert "There is no database file" in done.err
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("engine", ["sqlite", "duckdb"])
def test_another_kind_of_file_is_refused(engine, cli, tmp_path):
    (tmp_path / "x.db").write_text("sex,ok\n" * 900)
    assert cli("audit", f"{engine}:///{tmp_path}/x.db", "--table", "loans", *DECISIONS).status == 2


def test_an_output_cannot_replace_the_database(cli, tmp_path):
    (tmp_path / "x.db").touch()
    done = cli("audit", f"sqlite:///{tmp_path}/x.db?table=loans", *DECISIONS, "--json", tmp_path / "x.db")
    assert "also an input" in done.err


def test_sqlite_cells_need_not_have_their_columns_type(tmp_path):
    rows = [("f", 1, 0.5), ("f", "yes", 1), ("m", 0, 2.5), ("m", "no", 3)]
    with sqlite3.connect(tmp_path / "x.db") as connection:
        connection.execute("CREATE TABLE t (sex VARCHAR(9), ok BOOLEAN, weight INTEGER)")
        connection.executemany("INSERT INTO t VALUES (?, ?, ?)", rows)
    connection.close()
    ours = evenhand.audit(f"sqlite:///{tmp_path}/x.db", "sex", decision="ok", weight="weight", table="t")
    frame = pd.DataFrame(rows, columns=["sex", "ok", "weight"]).astype({"ok": str})
    assert ours["groups"] == evenhand.audit(frame, "sex", decision="ok", weight="weight")["groups"]


@pytest.mark.parametrize("module", ["ibis", "psycopg", "ibis.backends.postgres"])
def test_a_missing_library_names_the_extra(module, monkeypatch, dead_port):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(MissingExtraError, match=r"evenhand\[postgres\]"):
        evenhand.audit(f"postgresql://ana@127.0.0.1:{dead_port}/db", "sex", decision="ok", table="loans")


def test_a_job_sees_one_moment_and_then_lets_go(server, postgres):
    server.raw_sql("CREATE TABLE growing AS SELECT * FROM loans")
    source = open_table(socket_address(postgres), Columns.of(table="growing"))
    server.raw_sql("INSERT INTO growing SELECT * FROM loans")
    assert evenhand.tally(source, "sex", decision="ok").n == ROWS
    connection = source.database.backend.con
    del source
    assert connection.closed


@pytest.mark.parametrize("command", ["audit --score score --threshold 0.3", "proxies --feature score --feature age"])
def test_the_types_of_postgresql_are_read(server, postgres, cli, command):
    server.raw_sql("""
        DROP TABLE IF EXISTS typed; DROP TYPE IF EXISTS sexes; CREATE TYPE sexes AS ENUM ('f', 'm');
        CREATE TABLE typed AS SELECT id, gen_random_uuid() AS token, '{}'::json AS raw, ARRAY[1] AS list,
            point(1, 2) AS place, lower(trim(sex))::sexes AS sex, score::numeric AS score, age::numeric(5, 1) AS age,
            at::timestamptz AS at FROM loans""")
    words = [*command.split(), "--group", "sex", "--where", "at=2025-01-10..2025-02-20", "--json", "-"]
    address = socket_address(postgres)
    assert_same_figures(cli(*words, address, "--table", "typed"), cli(*words, address, "--table", "loans"))


def test_two_tables_are_two_periods(database, cli):
    words = ["explain", *DECISIONS, "--json", "-"]
    table = f"{database.address}?table=loans"
    assert_same_figures(cli(*words, table, table), cli(*words, database.csv, database.csv))


@pytest.fixture
def dead_port():
    """A port of our own on which nothing listens."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield reserved.getsockname()[1]


PASSWORDS = ["Zq1Xv2", "Zq1@Xv2", "Zq1/Xv2", "Zq1?Xv2", "Zq1#Xv2", "Zq1&Xv2=3", "Zq1 '[Xv2", "Zq1%2FXv2%"]


@pytest.mark.parametrize("password", PASSWORDS)
@pytest.mark.parametrize("form", ["postgresql://ana:{}@{}/db", "postgres://{1}/db?password={0}", "mysql://a:{}@{}/d"])
def test_no_error_holds_a_password(form, password, dead_port, cli):
    address = form.format(password, f"127.0.0.1:{dead_port}")
    with pytest.raises(InputError) as raised:
        evenhand.audit(address, "sex", decision="ok", table="loans")
    assert raised.value.__context__ is None
    shown = "".join(traceback.format_exception(raised.value))
    for words in (["audit", address, *DECISIONS], ["schema", "gate", address], ["report", address], [address]):
        done = cli(*words)
        assert done.status == 2
        shown += done.out + done.err
    assert "Zq1" not in shown
    assert "Xv2" not in shown


def test_a_missing_server_is_explained(dead_port):
    with pytest.raises(InputError, match=r"Cannot open .*ana:\*\*\*@.*refused.*server is running"):
        evenhand.audit(f"postgresql://ana:Zq1@127.0.0.1:{dead_port}/db", "sex", decision="ok", table="loans")


@pytest.mark.parametrize(("login", "query"), [("tester:Zq1%2F@Xv2", ""), ("tester", "?password=Zq1%26Xv2")])
def test_nothing_that_is_written_holds_a_password(server, postgres, login, query, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "policy.toml").write_text(POLICY)
    data = [socket_address(postgres, login, query), "--table", "loans"]
    source = open_table(data[0], Columns.of(table="loans"))
    assert source.database.backend.con.info.password in ("Zq1/@Xv2", "Zq1&Xv2")
    shown = ""
    for command in [
        "audit --group sex --decision ok --json audit.json --html audit.html",
        "tally --group sex --decision ok --json tally.json",
        "init --group sex --decision ok --favorable positive --harm adverse-impact",
        "gate --policy policy.toml --junit gate.xml --json gate.json",
        "review packet --policy policy.toml --html packet.html",
        "review record --policy policy.toml --role legal --by Ana --decision approve",
        "monitor add --policy policy.toml --store store.db --time at --html monitor.html",
    ]:
        done = cli(*command.split(), *data)
        assert not done.err
        shown += done.out
    written = shown.encode() + b"".join(file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())
    assert b"Zq1" not in written
