"""The command line on large files, beside a hand-written DuckDB query: `python benchmarks/file_speed.py`."""

import sys

import duckdb
from timing import EVENHAND, header, process, row, scratch

FLAGS = ["--group", "race", "--group", "sex", "--group", "region", "--decision", "approved", "--label", "repaid"]


def write(path, rows, races=5, regions=6):
    duckdb.execute(f"""COPY (SELECT i AS id, 'race value ' || hash(i, 1) % {races} AS race,
        ['female', 'male'][1 + (hash(i * 7 + 2) % 2)::INT] AS sex, 'region ' || hash(i * 11 + 3) % {regions} AS region,
        (random() < 0.4)::INT AS approved, (random() < 0.6)::INT AS repaid, round(random(), 4) AS score
        FROM range({rows}) AS t(i)) TO '{path}'""")


def by_hand(path):
    query = f"SELECT race, sex, region, approved, repaid, count(*) FROM '{path}' GROUP BY ALL"
    return [sys.executable, "-c", f"import duckdb; duckdb.sql({query!r}).fetchall()"]


if __name__ == "__main__":
    header("File", "`evenhand audit`", "Peak memory", "DuckDB by hand", "Ratio")
    with scratch() as folder:
        for kind, rows in (("parquet", 10**7), ("parquet", 10**8), ("csv", 2 * 10**6), ("csv", 2 * 10**7)):
            write(path := f"{folder}/table.{kind}", rows)
            ours, memory = process([EVENHAND, "audit", path, *FLAGS, "--json", "-"])
            floor, _ = process(by_hand(path))
            row(f"{rows:,} rows of {kind}", ours, f"{memory:.0f} MB", floor, f"{ours / floor:.2f}x")
        write(path := f"{folder}/wide.parquet", 2 * 10**6, races=50, regions=100)
        ours, memory = process(
            [EVENHAND, "audit", path, *FLAGS, "--json", f"{folder}/a.json", "--html", f"{folder}/a.html"], 1
        )
        row("10,000 intersections, with JSON and HTML", ours, f"{memory:.0f} MB", "", "")
