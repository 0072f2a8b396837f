"""Recommenders: coverage with heavy users, and speed: `python benchmarks/ranking_checks.py`."""

import sys
import timeit

import duckdb
import numpy as np
from timing import EVENHAND, best, header, process, row, scratch

from evenhand import ranking

ITEMS = {"item": np.arange(20), "kind": np.repeat(["star", "new"], 10)}


def heavy_log(rng, users=300, heavy=4):
    """Lists of five, from users with tastes of their own. A few have 150 lists, and the rest one or two.

    Over the population, new items have 30% of impressions, and a list has a hit with chance 0.5.
    """
    lists = np.where(np.arange(users) < heavy, 150, rng.integers(1, 3, users))
    user = np.repeat(np.arange(users), lists)
    new = rng.random((len(user), 5)) < rng.beta(1.5, 3.5, users)[user, None]
    hit = (rng.random(len(user)) < rng.beta(2, 2, users)[user])[:, None]
    shown = np.column_stack([np.arange(5) + 10 * new, np.full(len(user), 9)])
    wanted = np.where(hit, np.arange(6) == 0, np.arange(6) == 5)
    ids = rng.permutation(10**6)[:users][user]
    return {
        "user": np.repeat(ids, 6),
        "request": np.repeat(np.arange(len(user)), 6),
        "item": shown.ravel(),
        "rank": np.tile(np.arange(1, 7), len(user)),
        "good": wanted.ravel().astype(int),
        "side": np.repeat(user % 10 == 0, 6).astype(int),
    }


def coverage(runs, **design):
    """How often the intervals hold the true exposure ratio, the hit rate of a tenth of the users, and its zero gap."""
    rng, held = np.random.default_rng(0), []
    for _ in range(runs):
        found = ranking.audit(
            heavy_log(rng, **design),
            k=5,
            request="request",
            items=ITEMS,
            item_groups="kind",
            user_groups="side",
            relevant="good",
        ).to_dict()
        pairs = (
            (found["creators"][0]["metrics"]["exposure_ratio"], 0.6),
            (found["users"][1]["metrics"]["hit_rate"], 0.5),
            (found["gaps"][0]["difference"], 0),
        )
        held.append([estimate["low"] <= truth <= estimate["high"] for estimate, truth in pairs])
    return np.mean(held, axis=0)


def candidates(users, width, seed=0):
    """Scores in which the second and third of three groups are worth less, and more so to the second kind of user."""
    rng = np.random.default_rng(seed)
    groups, kinds = rng.integers(0, 3, (users, width)), rng.integers(0, 2, users)
    return rng.random((users, width)) * (1 - 0.15 * groups * (1 + 0.5 * kinds[:, None])), groups, kinds


# The same figures without intervals or checks. Coverage and Gini need the exposure of each item.
BY_HAND = """
SELECT kind, item, count(*), sum(1 / log2(1 + rank))
FROM '{0}/log.parquet' JOIN '{0}/items.parquet' USING (item) GROUP BY ALL;
WITH ideal AS (
    SELECT "user", count(*) AS wanted, list_sum([1 / log2(2 + i) for i in range(least(count(*), {1}))]) AS best
    FROM '{0}/good.parquet' GROUP BY "user"),
found AS (
    SELECT "user", count(g.item) AS hits, sum((g.item IS NOT NULL)::INT / log2(1 + rank)) AS dcg
    FROM '{0}/log.parquet' LEFT JOIN '{0}/good.parquet' g USING ("user", item) GROUP BY ALL)
SELECT side, avg((hits > 0)::INT), avg(dcg / best), avg(hits / wanted)
FROM found JOIN ideal USING ("user") JOIN '{0}/users.parquet' USING ("user") GROUP BY ALL"""


def audit_speed(folder, users, k):
    tables = {
        "log": (
            f'SELECT i // {k} AS "user", ((hash(i // {k}) % 50000)::BIGINT + i % {k} * 31) % 50000 AS item, 1 + i % '
            f"{k} AS rank FROM range({users * k}) t(i)"
        ),
        "good": f"""SELECT "user", item FROM '{folder}/log.parquet' WHERE hash("user" * 64 + rank) % 25 = 0""",
        "items": "SELECT i AS item, 'kind ' || i % 4 AS kind FROM range(50000) t(i)",
        "users": f"""SELECT i AS "user", 'side ' || i % 6 AS side FROM range({users}) t(i)""",
    }
    for name, query in tables.items():
        duckdb.execute(f"COPY ({query}) TO '{folder}/{name}.parquet'")
    flags = (
        f"--k {k} --items {folder}/items.parquet --item-group kind --users {folder}/users.parquet --user-group side "
        f"--relevant {folder}/good.parquet"
    )
    ours, memory = process([EVENHAND, "ranking", "audit", f"{folder}/log.parquet", *flags.split(), "--json", "-"], 2)
    floor, _ = process(
        [
            sys.executable,
            "-c",
            f"import duckdb\nfor q in {BY_HAND.format(folder, k).split(';')!r}: duckdb.sql(q).fetchall()",
        ],
        2,
    )
    row(f"Auditing 50M impressions, {k} a user ({memory:.0f} MB); DuckDB by hand", ours, floor, f"{ours / floor:.1f}x")


def speed():
    header("Job; floor", "Evenhand", "Floor", "Ratio")
    with scratch() as folder:
        audit_speed(folder, 10**6, 50)
        audit_speed(folder, 5 * 10**6, 10)
    scores, groups, kinds = candidates(100_000, 100)
    floor, floors = best(lambda: np.argsort(scores)), {1: 0.25, 2: 0.25}
    for name, more in {"": {}, ", with a cap on the user gap": {"user_groups": kinds, "max_user_gap": 0.01}}.items():
        ours = best(lambda more=more: ranking.rerank(scores, groups, floors=floors, **more))
        row(f"Re-ranking 100,000 users by 100{name}; `np.argsort`", ours, floor, f"{ours / floor:.1f}x")
    reranker, requests = (
        ranking.Reranker([0, 1, 2], floors=floors),
        list(zip(scores[:20_000], groups[:20_000], strict=True)),
    )
    jobs = (lambda: [reranker.rank(s, g) for s, g in requests], lambda: [np.argsort(s) for s, _ in requests])
    ours, floor = (min(timeit.repeat(job, number=1, repeat=5)) / len(requests) for job in jobs)
    row("One request; `np.argsort` of its scores", ours, floor, f"{ours / floor:.1f}x")


if __name__ == "__main__":
    speed()
    for heavy in () if "speed" in sys.argv else (0, 4):
        print(f"{heavy} heavy users: coverage of exposure ratio, hit rate and gap: {coverage(500, heavy=heavy)}")
