"""The command line on files, each job beside its floor: `python benchmarks/file_speed.py`.

`--large` runs the largest files instead, which takes some minutes and 10 GB of disk.
"""

import sys
from pathlib import Path

import duckdb
import xlsxwriter
from python_calamine import CalamineWorkbook
from timing import EVENHAND, best, header, process, row, scratch

from evenhand.mitigate import ThresholdRule

FLAGS = ["--group", "race", "--group", "sex", "--group", "region", "--decision", "approved", "--label", "repaid"]


def write(path, rows, races=5, regions=6):
    duckdb.execute(f"""COPY (SELECT i AS id, 'race value ' || hash(i, 1) % {races} AS race,
        ['female', 'male'][1 + (hash(i * 7 + 2) % 2)::INT] AS sex, 'region ' || hash(i * 11 + 3) % {regions} AS region,
        (random() < 0.4)::INT AS approved, (random() < 0.6)::INT AS repaid, round(random(), 4) AS score
        FROM range({rows}) AS t(i)) TO '{path}'""")


def by_hand(path):
    query = f"SELECT race, sex, region, approved, repaid, count(*) FROM '{path}' GROUP BY ALL"
    return [sys.executable, "-c", f"import duckdb; duckdb.sql({query!r}).fetchall()"]


def write_wide(path, rows):
    """25 columns, half of them text."""
    amounts = [f"hash(i, {k}) % 100000 AS amount{k}" for k in range(8)]
    texts = [f"'réponse ' || hash(i, {k}, 1) % 50 AS text{k}" for k in range(10)]
    duckdb.execute(f"""COPY (SELECT i AS id, 'race value ' || hash(i, 1) % 5 AS race,
        ['female', 'male'][1 + (hash(i * 7 + 2) % 2)::INT] AS sex, 'région ' || hash(i * 11 + 3) % 6 AS region,
        hash(i * 13 + 5) % 10000 / 10000 AS score, (score > 0.6)::INT AS approved,
        (hash(i * 17 + 7) % 10000 / 10000 < score)::INT AS repaid, {", ".join(amounts + texts)}
        FROM range({rows}) AS t(i)) TO '{path}'""")


def write_workbook(path, table):
    relation = duckdb.read_csv(table)
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        for place, cells in enumerate([relation.columns, *relation.fetchall()]):
            sheet.write_row(place, 0, cells)


def save_rules(folder):
    """A rule with one threshold for each group, and one that decides a quarter of the people by a draw."""
    groups = [{"sex": "female"}, {"sex": "male"}]
    about = {"score": "score", "id": "id"}
    ThresholdRule(groups, [((0.45, 1.0),), ((0.6, 1.0),)], about=about).save(f"{folder}/fixed.json")
    steps = [((0.3, 0.5), (0.55, 1.0)), ((0.45, 0.5), (0.7, 1.0))]
    ThresholdRule(groups, steps, keyed_on="id", about=about).save(f"{folder}/drawn.json")


def apply(path, rule):
    folder = Path(path).parent
    return [EVENHAND, "apply", path, "--rule", folder / f"{rule}.json", "--out", folder / f"out{Path(path).suffix}"]


def copy_by_hand(path):
    """The seconds of DuckDB's own COPY with a decision added, without its start-up."""
    query = f"COPY (SELECT *, (score >= 0.5)::INT AS decision FROM '{path}') TO '{Path(path).with_stem('out')}'"
    with duckdb.connect() as connection:
        return best(lambda: connection.execute(query), most=2)


def audits(folder, sizes):
    header("File", "`evenhand audit`", "Peak memory", "DuckDB by hand", "Ratio")
    for kind, rows in sizes:
        write(path := f"{folder}/table.{kind}", rows)
        ours, memory = process([EVENHAND, "audit", path, *FLAGS, "--json", "-"], 2)
        floor, _ = process(by_hand(path), 2)
        row(f"{rows:,} rows of {kind}", ours, f"{memory:.0f} MB", floor, f"{ours / floor:.2f}x")


def many_files(folder, files, rows):
    """Each file's first and last rows are checked, and the files are searched for rows that they share."""
    write(whole := f"{folder}/whole.parquet", files * rows)
    Path(folder, parts := f"{files} parts").mkdir()
    for part in range(files):
        duckdb.execute(f"COPY (FROM '{whole}' WHERE id // {rows} = {part}) TO '{folder}/{parts}/{part}.csv'")
    pattern = f"{folder}/{parts}/*.csv"
    ours, memory = process([EVENHAND, "audit", pattern, *FLAGS, "--json", "-"], 2)
    floor, _ = process(by_hand(pattern), 2)
    row(f"{files} CSV files of {rows:,} rows", ours, f"{memory:.0f} MB", floor, f"{ours / floor:.2f}x")


def many_groups(folder):
    write(path := f"{folder}/groups.parquet", 2 * 10**6, races=50, regions=100)
    outputs = ["--json", f"{folder}/a.json", "--html", f"{folder}/a.html"]
    ours, memory = process([EVENHAND, "audit", path, *FLAGS, *outputs], 1)
    row("10,000 intersections, with JSON and HTML", ours, f"{memory:.0f} MB", "", "")


def compared(job, command, floor_name, floor, start_up=0.0):
    ours, memory = process(command, 2)
    ratio = f"{(ours - start_up) / floor:.2f}x" + (" after start-up" if start_up else "")
    row(job, ours, f"{memory:.0f} MB", floor_name, floor, ratio)


def other_jobs(folder):
    header("Job", "Time", "Peak memory", "Floor", "Its time", "Ratio")
    write_wide(small := f"{folder}/small.csv", 5000)
    start_up, _ = process([EVENHAND, "audit", small, *FLAGS])
    fit = ["--group", "sex", "--score", "score", "--label", "repaid", "--out", f"{folder}/fitted.json"]
    compared("`mitigate`, 5,000 rows", [EVENHAND, "mitigate", small, *fit], "An audit, or start-up", start_up)
    compared("`apply`, 5,000 rows", apply(small, "drawn"), "An audit, or start-up", start_up)

    for kind in ("parquet", "csv"):
        write_wide(wide := f"{folder}/wide.{kind}", 10**6)
        floor = copy_by_hand(wide)
        job = f"`apply`, 1,000,000 rows by 25 columns of {kind}"
        compared(job, apply(wide, "fixed"), "DuckDB's `COPY`", floor, start_up)
        compared("The same, a quarter by a draw", apply(wide, "drawn"), "DuckDB's `COPY`", floor, start_up)

    windows = Path(folder, "windows.csv")
    windows.write_bytes(Path(wide).read_bytes().decode().encode("cp1252"))
    utf8, _ = process([EVENHAND, "audit", wide, *FLAGS], 2)
    compared("`audit`, that CSV in cp1252", [EVENHAND, "audit", windows, *FLAGS, "--encoding", "cp1252"], "UTF-8", utf8)

    write(table := f"{folder}/sheet.csv", 100_000)
    write_workbook(book := f"{folder}/book.xlsx", table)
    load = best(
        lambda: CalamineWorkbook.from_path(book).get_sheet_by_index(0, load_merged_cells=True).to_python(), most=3
    )
    compared("`audit`, a workbook of 100,000 rows", [EVENHAND, "audit", book, *FLAGS], "Loading it", load, start_up)


def streaming(folder):
    header("Job", "Time", "Peak memory")
    for kind in ("parquet", "csv"):
        write_wide(wide := Path(folder, f"wide.{kind}"), 2 * 10**7)
        ours, memory = process(apply(wide, "drawn"), 1)
        row(f"`apply`, 20,000,000 rows by 25 columns of {kind}", ours, f"{memory:.0f} MB")
        wide.unlink()
        wide.with_stem("out").unlink()


if __name__ == "__main__":
    with scratch() as folder:
        save_rules(folder)
        if "--large" in sys.argv:
            audits(folder, [("parquet", 10**8), ("csv", 2 * 10**7)])
            print()
            streaming(folder)
        else:
            audits(folder, [("parquet", 10**7), ("csv", 2 * 10**6)])
            many_files(folder, 12, 200_000)
            many_files(folder, 365, 5000)
            many_groups(folder)
            print()
            other_jobs(folder)
