import duckdb
import ibis
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from simulations.ranking_checks import coverage
from sklearn.metrics import ndcg_score

import evenhand
from evenhand import InputError, ranking

rng = np.random.default_rng(0)
SCORES, GAINS = rng.random((200, 30)), rng.integers(0, 4, (200, 30)) * (rng.random((200, 30)) < 0.12)
ORDER = np.argsort(-SCORES)[:, :12]
LOG = pd.DataFrame(
    {"user": np.repeat(np.arange(200), 12), "item": ORDER.ravel(), "rank": np.tile(np.arange(1, 13), 200)}
)
LOG["done"] = rng.choice(["yes", "no", None], len(LOG))
GOOD = pd.DataFrame(np.argwhere(GAINS), columns=["user", "item"]).assign(gain=GAINS[GAINS > 0])
ITEMS = pd.DataFrame(
    {
        "item": range(40),
        "maker": np.arange(40) // 2,
        "kind": np.where(np.arange(40) < 10, "a", "b"),
        "merit": np.arange(40.0),
    }
)
USERS = pd.DataFrame({"user": range(200), "side": np.where(np.arange(200) % 4, "x", "y")})
SETTINGS = {
    "k": 10,
    "items": ITEMS,
    "item_groups": "kind",
    "users": USERS,
    "user_groups": "side",
    "relevant": GOOD,
    "gain": "gain",
    "completed": "done",
    "merit": "merit",
}
CONNECTION = duckdb.connect()
LAZY = {
    "polars": lambda table: pl.from_pandas(table).lazy(),
    "duckdb": lambda table: CONNECTION.from_arrow(pa.Table.from_pandas(table)),
    "ibis": ibis.memtable,
}


def values(entry):
    return {name: estimate["value"] for name, estimate in entry["metrics"].items()}


@pytest.mark.parametrize(
    "engine",
    [
        "pandas",
        "csv",
        "parquet",
        "polars",
        "duckdb",
        "ibis",
        pytest.param("spark", marks=pytest.mark.xdist_group("spark")),
    ],
)
def test_every_engine_agrees_with_scikit_learn_and_plain_arithmetic(engine, tmp_path, request):
    log, more = LOG, {}
    if engine == "csv":
        LOG.to_csv(log := tmp_path / "log.csv", index=False, sep=";")
        (tmp_path / "users.csv").write_text(USERS.to_csv(index=False).replace("\n", "\n,,,\n", 3))
        more = {"users": tmp_path / "users.csv"}
    elif engine == "parquet":
        LOG.to_parquet(log := tmp_path / "log.parquet")
    elif engine == "spark":
        rows = [
            (int(u), int(i), int(r), d if isinstance(d, str) else None) for u, i, r, d in LOG.itertuples(index=False)
        ]
        log = request.getfixturevalue("spark").createDataFrame(rows, "user long, item long, rank long, done string")
    elif engine != "pandas":
        log = LAZY[engine](LOG)
    found = ranking.audit(log, **SETTINGS | more)
    judged, top = (USERS.side == "y") & GAINS.any(1), LOG[LOG["rank"] <= 10]
    hits = (np.take_along_axis(GAINS, ORDER[:, :10], 1) > 0)[judged]
    started = top[top.user % 4 == 0].dropna()
    assert values(found["users"][1]) == pytest.approx(
        {
            "ndcg": ndcg_score(GAINS[judged], SCORES[judged], k=10),
            "hit_rate": hits.any(1).mean(),
            "recall": (hits.sum(1) / (GAINS[judged] > 0).sum(1)).mean(),
            "completion_rate": (started.done == "yes").groupby(started.user).mean().mean(),
        }
    )
    weighted = np.average(top.item < 10, weights=1 / np.log2(1 + top["rank"]))
    assert values(found["creators"][0]) == pytest.approx(
        {
            "exposure_ratio": (top.item < 10).mean() / 0.25,
            "discounted_exposure_ratio": weighted / 0.25,
            "exposure_to_merit_ratio": weighted / (45 / 780),
        }
    )


def test_the_exposure_of_a_a_b_b():
    found = ranking.audit(
        {"user": [1] * 4, "item": list("wxyz"), "rank": [1, 2, 3, 4]},
        items={"item": list("wxyz"), "g": list("aabb")},
        item_groups="g",
    )
    assert [round(group["exposure_per_item"], 3) for group in found["creators"]] == [0.815, 0.465]


def test_creators_coverage_and_gini():
    found = ranking.audit(
        LOG,
        items=ITEMS[["item", "maker"]],
        creator="maker",
        creators=ITEMS[["maker", "kind"]].drop_duplicates(),
        item_groups="kind",
    )
    counts = np.bincount(LOG.item, minlength=40)
    gini = np.abs(counts[:, None] - counts).mean() / (2 * counts.mean())
    assert (found["catalogue"]["coverage"], found["catalogue"]["creator_coverage"], found["catalogue"]["gini"]) == (
        0.75,
        0.75,
        pytest.approx(gini),
    )
    assert "Recommender audit" in found.to_html()


def test_a_repeated_item_counts_once_and_idle_users_are_noted():
    log = {"user": [1, 1, 2], "item": ["a", "a", "b"], "rank": [1, 2, 1], "g": ["x"] * 3}
    found = ranking.audit(log, user_groups="g", relevant={"user": [1], "item": ["a"]})
    assert values(found["users"][0]) == {"hit_rate": 1, "ndcg": 1, "recall": 1}
    assert "1 user has nothing relevant" in found["notes"][0]


@pytest.mark.parametrize(
    ("log", "more", "message"),
    [
        (LOG.assign(rank=LOG["rank"] - 1), {}, "count from 1"),
        (LOG.assign(rank=LOG["rank"].where(LOG.index > 0)), {}, "missing.* in 1 row"),
        (LOG.assign(rank=(LOG["rank"] + 1) // 2), {}, 'tied ranks.*user "0"'),
        (LOG.assign(user=LOG.user.where(LOG.index > 0)), {}, '"user" is missing'),
        (LOG, {"items": ITEMS[1:]}, 'not in the catalogue: "0"'),
        (LOG, {"items": pd.concat([ITEMS, ITEMS[:1]], ignore_index=True)}, "repeats"),
        (LOG, {"users": pd.concat([USERS, USERS[:1]])}, 'such as "0", have more than one row'),
        (
            LOG.assign(side=np.where(LOG.index == 13, "y", "x")),
            {"users": None},
            'such as "1", have more than one value',
        ),
        (LOG, {"relevant": GOOD.assign(user=GOOD.user + 1000)}, "ids alike"),
    ],
)
def test_faults_in_a_log(log, more, message):
    with pytest.raises(InputError, match=message):
        ranking.audit(log, **SETTINGS | more)


def test_intervals_hold_with_a_few_very_heavy_users():
    assert coverage(40).min() >= 0.9


def test_the_gate_packet_and_monitor_take_these_metrics(tmp_path):
    for name, table in {"items": ITEMS, "users": USERS, "good": GOOD}.items():
        table.to_csv(tmp_path / f"{name}.csv", index=False)
    (policy := tmp_path / "p.toml").write_text(
        'format = 1\nmodel = {name = "feed"}\n[ranking]\nitems = "items.csv"\nitem_groups = "kind"\nusers = '
        '"users.csv"\nuser_groups = "side"\nrelevant = "good.csv"\n'
        '[[limit]]\ncriterion = "exposure_ratio"\nmin_value = 0.7\n[[limit]]\ncriterion = "ndcg"\nmax_difference = 0.2'
    )
    skewed = LOG.assign(item=LOG.item % 13)
    assert [evenhand.gate(log, policy).verdict for log in (LOG, skewed)] == ["pass", "fail"]
    packet = evenhand.review(LOG, policy)
    assert "lowest exposure ratio, that of b" in packet.to_html() + packet.model_card()
    monitor = evenhand.Monitor(policy, tmp_path / "s.db")
    assert monitor.add(LOG, "b1").alerts == monitor.add(LOG, "b1").alerts == []
    assert {(alert["kind"], alert["group"]["kind"]) for alert in monitor.add(skewed, "b2").alerts} == {
        ("breach", "b"),
        ("drift", "b"),
    }
    assert "<svg" in monitor.report().to_html()


@pytest.mark.parametrize("kind", [int, float, str])
@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_numbers_do_not_depend_on_how_ids_are_stored(kind, suffix, tmp_path):
    def saved(table, name):
        table = table.astype({column: kind for column in ("user", "item") if column in table})
        getattr(table, f"to_{suffix}")(path := tmp_path / f"{name}.{suffix}", index=False)
        return path

    tables = {name: saved(SETTINGS[name], name) for name in ("items", "users", "relevant")}
    expected = ranking.audit(LOG, **SETTINGS)
    for found in (ranking.audit(saved(LOG, "log"), **SETTINGS), ranking.audit(LOG, **SETTINGS | tables)):
        assert str(found) == str(expected)


@pytest.mark.parametrize("engine", ["pandas", "csv", *LAZY])
def test_spellings_of_groups_and_items_are_merged(engine, tmp_path):
    log = pd.DataFrame({"user": 1, "item": ["a  b", "e\u0301", "24.0", "24"], "rank": [1, 2, 3, 4], "ok": [1, 0, 0, 0]})
    log["g"] = ["r\u00e9", " r\u00e9 ", "R\u00c9", "re\u0301"]
    if engine == "csv":
        log.to_csv(log := tmp_path / "log.csv", index=False)
    items = {"item": ["a b", "\u00e9", "24"], "by": list("xxy")}
    found = ranking.audit(
        LAZY.get(engine, lambda t: t)(log), items=items, item_groups="by", user_groups="g", relevant="ok"
    )
    assert [(entry["group"]["g"], entry["n"]) for entry in found["users"]] == [("r\u00e9", 1)]
    assert [entry["n"] for entry in found["creators"]] == [2, 2]
    assert "were merged" in found["notes"][0]


@pytest.mark.parametrize("group", [None, "x"])
def test_fewer_than_two_groups_of_users_leave_nothing_to_compare(group):
    said = str(ranking.audit(LOG.assign(g=group), user_groups="g", relevant=GOOD))
    assert ("nothing to compare" in said, "no gap" in said) == (True, False)


def test_y_is_a_yes():
    short = LOG.assign(done=LOG.done.map({"yes": "Y", "no": "n"}))
    assert str(ranking.audit(short, **SETTINGS)) == str(ranking.audit(LOG, **SETTINGS))
