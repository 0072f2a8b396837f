"""Time an audit with `id` against a hand-written DuckDB group-by on the id.

    python benchmarks/id_speed.py [--rows 10000000] [--repeats 3] [--score]

The query is what a clustered interval needs: each id's rows and outcomes, and then their squares by group.
"""

import argparse
import functools
import tempfile
import time
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd

import evenhand

QUERY = """
SELECT race, sex, count(*), sum(n), sum(k), sum(tp), sum(p), sum(n * n), sum(n * k), sum(k * k), sum(p * tp)
FROM (
    SELECT who, race, sex, count(*) AS n, sum(approved) AS k, sum(approved * repaid) AS tp, sum(repaid) AS p
    FROM people GROUP BY ALL
) GROUP BY ALL
"""


def applications(rows, text):
    """Ten rows a person on average, in random order."""
    rng = np.random.default_rng(0)
    people = rows // 10
    who = rng.integers(0, people, rows)
    score = (rng.random(people)[who] + rng.random(rows)) / 2
    return pd.DataFrame(
        {
            "who": pd.array([f"A-{number:08}" for number in range(people)], dtype="str").take(who) if text else who,
            "race": pd.array(["White", "Black", "Asian", "Hispanic", "Other"], dtype="str").take(who % 5),
            "sex": pd.array(["female", "male"], dtype="str").take(who % 2),
            "approved": (score > 0.5).astype(np.int64),
            "repaid": (rng.random(rows) < score).astype(np.int64),
            "score": score,
        }
    )


def by_hand(data):
    with duckdb.connect() as connection:
        table = connection.read_parquet(str(data)) if isinstance(data, Path) else connection.from_df(data)
        return table.query("people", QUERY).fetchall()


def audited(data, score):
    return evenhand.audit(data, ["race", "sex"], decision="approved", label="repaid", score=score, id="who").to_dict()


def fastest(run, repeats):
    """The least seconds on the clock, and the least of processor time."""
    times = []
    for _ in range(repeats):
        clock, processor = time.perf_counter(), time.process_time()
        run()
        times.append((time.perf_counter() - clock, time.process_time() - processor))
    return np.min(times, axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--score", action="store_const", const="score", help="audit the scores too")
    given = parser.parse_args()
    audited(applications(1000, text=False), given.score)  # Imports are not timed.
    print("| Data | Ids | DuckDB, s | Audit, s | Ratio | Ratio of processor time |\n|---|---|---|---|---|---|")
    for ids in ("integer", "text"):
        frame = applications(given.rows, text=ids == "text")
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "people.parquet")
            frame.to_parquet(path)
            for name, data in (("pandas", frame), ("Parquet", path)):
                theirs = fastest(functools.partial(by_hand, data), given.repeats)
                ours = fastest(functools.partial(audited, data, given.score), given.repeats)
                clock, processor = ours / theirs
                print(
                    f"| {name} | {ids} | {theirs[0]:.2f} | {ours[0]:.2f} | {clock:.2f} | {processor:.2f} |", flush=True
                )


if __name__ == "__main__":
    main()
