"""Recommenders: coverage with heavy users, and speed: `python benchmarks/ranking_checks.py [speed|coverage]`."""

import sys
import timeit

import duckdb
import numpy as np
from simulations.ranking_checks import candidates, coverage, paired_coverage, paired_exposure_coverage
from timing import EVENHAND, best, header, process, row, scratch

from evenhand import ranking

PAIRED = (
    {},
    {"sizes": (30, 600)},
    {"sizes": (2000, 6000)},
    {"sizes": (100, 200, 300, 400, 500)},
    {"redrawn": 0.02, "shift": 0.01},
    {"redrawn": 1},
    {"redrawn": 1, "same_users": False},
)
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


def intervals():
    for heavy in (0, 4):
        print(f"{heavy} heavy users: coverage of exposure ratio, hit rate and gap: {coverage(500, heavy=heavy)}")
        print(f"  and of the change in the lowest exposure ratio: {paired_exposure_coverage(2000, heavy=heavy)}")
    for design in PAIRED:
        print(f"Two rankers, {design}: a group's change, the gap's, and its width: {paired_coverage(2000, **design)}")


if __name__ == "__main__":
    for part in sys.argv[1:] or ["speed", "coverage"]:
        {"speed": speed, "coverage": intervals}[part]()
