"""`evenhand apply` adds two columns, and changes nothing else."""

import csv
import datetime
import decimal
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from evenhand.mitigate import ThresholdRule

ADDED = ["decision", "decision_probability"]


@pytest.fixture(autouse=True)
def rule(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    steps = [((0.7, 1.0),), ((0.5, 1.0),)]
    ThresholdRule([{"sex": "f"}, {"sex": "m"}], steps, about={"score": "score"}).save("rule.json")


@pytest.fixture
def apply(cli):
    return lambda *arguments, out="out.csv": cli("apply", *arguments, "--rule", "rule.json", "--out", out)


def write(name, text):
    Path(name).write_text(text, encoding="utf-8", newline="")
    return name


def written():
    with Path("out.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


def column(name):
    header, *rows = written()
    return [row[header.index(name)] for row in rows]


def notes_file(notes):
    pd.DataFrame({"sex": "f", "score": 0.8, "note": notes}).to_csv("t.csv", index=False, quoting=csv.QUOTE_ALL)
    return "t.csv"


def test_cells_with_nothing_to_run_are_untouched(apply):
    cells = ["-1.5E-05", "-0,25", "-1,200.50", "+1 555 0100", "-", "007", " a  b ", 'say "hi"', "two\nlines", "", "NA"]
    result = apply(notes_file(cells))
    assert column("note") == cells
    assert "formula" not in result.out


def test_formulas_are_guarded_with_a_note(apply):
    cells = ["=1+1", "-2+3", "@SUM(A1)", "\u3000=1", "\tx", "-1\n=2"]
    result = apply(notes_file([*cells, "-5"]))
    assert column("note") == [*(f"'{cell}" for cell in cells), "-5"]
    assert '6 cells of "note" could run as a formula' in result.out


def test_every_formula_is_counted_though_parquet_stores_a_repeated_one_once(apply):
    table = pd.DataFrame({"sex": "f", "score": [0.8, 0.1] * 3000, "note": ["=1", "a", "b"] * 2000, "desk": "@x"})
    table.to_parquet("parts", partition_cols=["desk"])
    result = apply("parts", "--pattern", "*.parquet")
    assert column("note") == ["'=1", "a", "b"] * 2000
    assert column("desk") == ["'@x"] * 6000
    assert "8,000 cells" in result.out
    assert "3,000 of 6,000 decisions are positive" in result.out


def test_text_is_quoted_so_that_a_semicolon_cannot_split_it(apply):
    apply(notes_file(["a;=1+1"]))
    assert Path("out.csv").read_bytes().endswith(b'"a;=1+1",1,1.0\r\n')


def test_audit_accepts_the_output(apply, cli):
    apply(write("t.csv", "sex,score\nf,-1.5E-05\nf,0.9\nm,+0.6\nm,-2E-3\n"))
    assert cli("audit", "out.csv", "--group", "sex", "--score", "score", "--decision", "decision").status == 0


def test_unnamed_and_repeated_columns_are_kept(apply):
    apply(write("t.csv", ",sex,score,x,x,=y\n7,f,0.8,a,b,c\n\n,,,,,\n8,m,0.1,d,e,f\n"))
    assert written() == [
        ["", "sex", "score", "x", "x", "'=y", *ADDED],
        ["7", "f", "0.8", "a", "b", "c", "1", "1.0"],
        ["8", "m", "0.1", "d", "e", "f", "0", "0.0"],
    ]


def test_parquet_gets_a_name_for_every_column(apply):
    result = apply(write("t.csv", ",sex,score,x,x\n7,f,0.8,=a,b\n"), out="out.parquet")
    [row] = pq.read_table("out.parquet").drop(ADDED).to_pylist()
    assert row == {"column_1": "7", "sex": "f", "score": "0.8", "x": "=a", "x_5": "b"}
    assert '"column_1"' in result.out


def test_a_column_of_the_second_file_alone_is_kept(apply):
    apply(write("a.csv", "sex,score\nf,0.8\n"), write("b.csv", "town,Score,sex\nLyon,0.1,m\n"))
    assert written() == [
        ["sex", "score", "town", *ADDED],
        ["f", "0.8", "", "1", "1.0"],
        ["m", "0.1", "Lyon", "0", "0.0"],
    ]


def test_a_json_key_that_first_appears_late_is_kept(apply):
    records = [{"sex": "f", "score": 0.8}] * 500 + [{"sex": "m", "score": 0.1, "appeal": {"won": True}}]
    apply(write("t.jsonl", "\n".join(map(json.dumps, records))))
    assert column("appeal") == [""] * 500 + ['{"won":true}']


def test_parquet_keeps_its_types(apply):
    table = pa.table(
        {
            "sex": ["f", "m"],
            "score": pa.array([0.7, 0.4], pa.float32()),
            "id": pa.array([decimal.Decimal(10**19 + 1), None], pa.decimal128(20, 0)),
            "day": [datetime.date(2026, 3, 7), None],
            "tags": [["=a"], []],
            "small": pa.array([1, None], pa.int8()),
        }
    )
    pq.write_table(table, "t.parquet")
    apply("t.parquet", out="out.parquet")
    assert pq.read_table("out.parquet").drop(ADDED).equals(table)


@pytest.mark.parametrize("files", [["t.parquet"], ["t.csv", "t.parquet"], ["t.parquet", "t.csv"]])
def test_a_float32_score_meets_its_threshold(apply, files):
    pq.write_table(pa.table({"sex": ["f"], "score": pa.array([0.7], pa.float32())}), "t.parquet")
    write("t.csv", "sex,score\nf,0.7\n")
    apply(*files)
    assert written()[1:] == [["f", "0.7", "1", "1.0"]] * len(files)


@pytest.mark.parametrize(
    ("out", "options"),
    [
        ("out.csv", []),
        ("out.csv", ["--missing", "sex=9"]),
        ("out.parquet", ["--missing", "sex=9"]),
        ("out.parquet", ["--missing", "sex=9", "--join", "towns.parquet", "--on", "id"]),
    ],
)
def test_each_row_of_several_large_files_keeps_its_place_and_its_own_decision(apply, out, options):
    table = pd.DataFrame({"id": range(300_000), "sex": "m", "score": np.random.default_rng(0).random(300_000)})
    table[:140_000].to_parquet("a.parquet", row_group_size=10_000)
    table[140_000:290_000].to_csv("b.csv", index=False)
    table[290_000:].to_parquet("c.parquet")
    table[["id"]][::-1].assign(town="Lyon").to_parquet("towns.parquet")
    apply("a.parquet", "b.csv", "c.parquet", *options, out=out)
    found = pd.read_csv(out) if out.endswith("csv") else pd.read_parquet(out).astype({"id": int})
    assert found.id.equals(table.id)
    assert found.decision.tolist() == (table.score >= 0.5).tolist()


def test_joined_columns_are_written_in_the_order_of_the_rows(apply):
    write("people.csv", "id,sex\n1.0,f\n2.0,m\n3.0,f\n")
    apply(write("t.csv", "id,score\n2,0.6\n1,0.6\n2,0.1\n"), "--join", "people.csv", "--on", "id")
    assert [row[:4] for row in written()[1:]] == [
        ["2", "0.6", "m", "1"],
        ["1", "0.6", "f", "0"],
        ["2", "0.1", "m", "0"],
    ]


def test_several_joins_and_a_key_of_two_columns_are_written(apply):
    write("people.csv", "region,id,code\neast,1,F\nwest,1,M\nwest,1,M\n")
    write("codes.csv", "code,sex\nM,m\nF,f\n")
    joins = ["--join", "people.csv", "--on", "id", "--on", "region", "--join", "codes.csv", "--on", "code"]
    apply(write("t.csv", "id,region,score\n1,west,0.6\n1,east,0.6\n"), *joins)
    assert [row[:6] for row in written()[1:]] == [
        ["1", "west", "0.6", "M", "m", "1"],
        ["1", "east", "0.6", "F", "f", "0"],
    ]


def test_a_column_from_folders_is_kept(apply):
    pd.DataFrame({"sex": ["f", "m"], "score": 0.6}).to_parquet("parts", partition_cols=["sex"])
    apply("parts", "--pattern", "*.parquet")
    assert written()[1:] == [["0.6", "f", "0", "0.0"], ["0.6", "m", "1", "1.0"]]


def test_a_file_that_duckdb_rejects_is_copied_too(apply):
    apply(write("t.csv", "sex,score,x\r\nf,0.8,a,,\nm,0.1,b\r\n"))
    assert column("x") == ["a", "b"]


@pytest.mark.parametrize("out", ["t.csv", "rule.json", "out.xlsx", "nowhere/out.csv"])
def test_an_output_that_cannot_be_is_refused(apply, out):
    assert apply(write("t.csv", "sex,score\nf,0.8\n"), out=out).status == 2


def test_a_decision_column_in_a_later_file_is_not_shadowed(apply):
    result = apply(write("a.csv", "sex,score\nf,0.8\n"), write("b.csv", "sex,score,Decision\nm,0.1,x\n"))
    assert "another name with --as" in result.err


@pytest.mark.parametrize("option", [("--where", "sex=f"), ("--threshold", "0.5"), ("--id", "nobody")])
def test_an_option_that_cannot_be_honoured_is_refused(apply, option):
    assert apply(write("t.csv", "sex,score\nf,0.8\n"), *option).status == 2


def test_a_missing_score_is_refused_with_advice_that_apply_can_follow(apply):
    result = apply(write("t.csv", "sex,score\nf,0.8\nm,\n"))
    assert "needs a score" in result.err
    assert "--drop-missing" in result.err


def test_a_decimal_too_long_to_copy_gets_a_note(apply):
    pq.write_table(pa.table({"sex": ["f"], "score": [0.8], "sum": pa.array([1], pa.decimal256(50, 0))}), "t.parquet")
    assert 'rounded to floats, in "sum"' in apply("t.parquet", out="out.parquet").out


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_is_named(apply):
    result = apply(write("t.csv", "sex,score\nf,0.8\n"), out="/dev/full")
    assert 'Cannot write "/dev/full": No space left on device. Choose' in result.err


def test_drop_missing_keeps_unscored_rows_with_an_empty_decision(apply):
    first = write("a.csv", "sex,score\nf,0.9\nx,\n")
    second = write("b.csv", "sex,score\nm,NA\nm,0.1\n")
    assert "--drop-missing" in apply(first, second).err
    assert '2 rows with no "score"' in apply(first, second, "--drop-missing").out
    assert column("decision") == ["1", "", "", "0"]
    apply(first, second, "--drop-missing", out="out.parquet")
    assert pq.read_table("out.parquet")["decision_probability"].to_pylist() == [1, None, None, 0]


def test_what_a_rule_remembers_is_typed_and_still_reads_as_a_dict(tmp_path):
    about = {"favorable": None, "score": "risk", "id": None, "bins": {"age": [40]}, "missing": {}, "owner": ["Ana"]}
    ThresholdRule([{"sex": "f"}], [((0.5, 1.0),)], about=about).save(tmp_path / "rule.json")
    loaded = ThresholdRule.load(tmp_path / "rule.json").about
    assert loaded.score == "risk"
    assert loaded["owner"] == ["Ana"]
    assert "id" in loaded
    assert dict(loaded) == about
