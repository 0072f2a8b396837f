"""Joins keep ids, precision and order."""

import decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

import evenhand
from evenhand import InputError
from evenhand.data.columns import Columns
from evenhand.data.copying import Copy
from evenhand.data.options import Reading
from evenhand.data.table import open_table


@pytest.fixture
def stored(tmp_path):
    def store(form, name, columns):
        table = pa.table(columns)
        if form == "frame":
            return table
        path = tmp_path / f"{name}.{form}"
        if form == "parquet":
            pyarrow.parquet.write_table(table, path)
        else:
            table.to_pandas().to_csv(path, index=False)
        return path

    return store


FORMS = ["frame", "parquet", "csv"]


@pytest.mark.parametrize("main", FORMS)
@pytest.mark.parametrize("other", FORMS)
def test_long_decimal_ids_find_their_own_person(stored, main, other):
    first, second = decimal.Decimal("12345678901234567890"), decimal.Decimal("12345678901234567891")
    decisions = stored(main, "decisions", {"id": [first, second], "d": [1, 0]})
    people = stored(other, "people", {"id": pa.array([second, first], pa.decimal128(22, 2)), "g": ["m", "f"]})
    audit = evenhand.audit(decisions, "g", decision="d", join=people, on="id")
    assert audit.rate("selection_rate", g="f").value == 1
    assert audit.rate("selection_rate", g="m").value == 0


@pytest.mark.parametrize("scores", FORMS)
@pytest.mark.parametrize("people", FORMS)
@pytest.mark.parametrize("scores_first", [False, True])
def test_a_float32_meets_its_threshold_after_a_join(stored, scores, people, scores_first):
    tables = [
        stored(scores, "scores", {"id": [1, 2], "s": np.array([0.7, 0.69], dtype=np.float32)}),
        stored(people, "people", {"id": [2, 1], "g": ["a", "a"]}),
    ]
    main, other = tables if scores_first else reversed(tables)
    audit = evenhand.audit(main, "g", score="s", threshold=0.7, join=other, on="id")
    assert audit.rate("selection_rate", g="a").value == 0.5


@pytest.mark.parametrize("form", ["parquet", "csv"])
def test_joined_files_keep_the_order_of_the_main_table(stored, form):
    ids = np.random.default_rng(0).permutation(150_000)
    halves = [stored(form, f"main{i}", {"id": half}) for i, half in enumerate(np.split(ids, 2))]
    people = stored(form, "people", {"id": np.arange(0, 400_000, 2), "x": np.arange(200_000)})
    numbers = open_table(halves, Columns.of(join=people, on="id")).fetch([], ["id", "x"])[1]
    np.testing.assert_array_equal(numbers["id"], ids)
    np.testing.assert_array_equal(numbers["x"], np.where(ids % 2, np.nan, ids / 2))


def test_a_file_joined_to_a_frame_keeps_its_decimal_commas(tmp_path):
    (tmp_path / "scores.csv").write_text("id;s\n1;0,75\n2;0,25\n")
    people = pd.DataFrame({"id": [1, 2], "g": ["a", "a"]})
    audit = evenhand.audit(people, "g", score="s", threshold=0.5, join=tmp_path / "scores.csv", on="id", decimal=",")
    assert audit.rate("selection_rate", g="a").value == 0.5


@pytest.mark.parametrize("main", FORMS)
@pytest.mark.parametrize("other", FORMS)
@pytest.mark.parametrize(("ours", "theirs", "cause"), [("007", "7", "leading zeros"), ("a7", "A7", "letter case")])
def test_keys_that_nearly_match_are_refused(stored, main, other, ours, theirs, cause):
    decisions = stored(main, "decisions", {"id": [ours, ours, "10", "11"], "d": [1, 0, 1, 0]})
    people = stored(other, "people", {"id": [theirs, "10"], "g": ["m", "f"]})
    with pytest.raises(evenhand.InputError, match=f'In 2 rows .* but for {cause}, as with "{ours}" and "{theirs}"'):
        evenhand.audit(decisions, "g", decision="d", join=people, on="id")


@pytest.mark.parametrize("main", FORMS)
@pytest.mark.parametrize("other", FORMS)
def test_rows_that_only_repeat_are_read_once_and_must_agree_in_the_columns_in_use(stored, main, other):
    decisions = stored(main, "decisions", {"id": [1, 2, 3], "d": [1, 0, 0]})
    people = {"id": [1, 2, 1, 3, 1, None, None], "g": ["f", "m", "f", "f", "f", "f", "m"], "age": [None] * 7}
    audit = evenhand.audit(decisions, "g", decision="d", join=stored(other, "people", people), on="id")
    assert audit.rate("selection_rate", g="f").value == 0.5
    assert any("Left out 2 rows" in note for note in audit.notes)
    people["age"] = [None, None, 30, *[None] * 4]
    join = {"join": stored(other, "people", people), "on": "id"}
    audit = evenhand.audit(decisions, "g", decision="d", **join)
    assert audit.rate("selection_rate", g="f").value == 0.5
    assert any('differ there: "age"' in note for note in audit.notes)
    assert "age" not in open_table(decisions, Columns.of(groups="g", **join)).columns
    with pytest.raises(InputError, match='"1" is there 3 times, in rows that differ in "age"'):
        evenhand.audit(decisions, "g", decision="d", exclude={"age": 30}, **join)


def test_a_later_key_is_in_use(stored):
    people = stored("csv", "people", {"id": [1, 1], "job": ["a", "b"]})
    joins = [(people, "id"), ({"job": ["a", "b"], "g": ["f", "m"]}, "job")]
    with pytest.raises(InputError, match='differ in "job"'):
        evenhand.audit({"id": [1], "d": [1]}, "g", decision="d", join=joins)


@pytest.mark.parametrize("main", FORMS)
@pytest.mark.parametrize("other", ["parquet", "csv"])
def test_a_column_in_both_tables_is_told_apart_by_an_alias(stored, main, other):
    decisions = stored(main, "decisions", {"id": [1, 2, 3], "status": [1, 0, 0]})
    people = stored(other, "people", {"id": [1, 2, 3], "g": ["f", "f", "m"], "status": [1, 1, 0]})
    with pytest.raises(InputError, match=r'--alias "people status=people\.status"'):
        evenhand.audit(decisions, "g", decision="status", join=people, on="id")
    join = {"join": people, "on": "id", "alias": {"people status": "people.status"}}
    assert evenhand.audit(decisions, "g", decision="status", **join).overall.selected == 1
    assert evenhand.audit(decisions, "g", decision="people status", **join).overall.selected == 2


def test_a_copy_gains_no_rows_from_repeats_in_the_joined_file(stored):
    decisions = stored("csv", "decisions", {"id": [2, 1], "d": [1, 0]})
    people = stored("csv", "people", {"id": [1, 2, 1], "g": ["f", "m", "f"], "sent": [1, 2, 3]})
    copy = Copy.of([decisions], ["g"], Reading(join=people, on="id"))
    assert copy.names == ["id", "d", "g"]
    assert copy.select(["g"], []).to_native().order("place").select("r0").fetchall() == [("m",), ("f",)]


REGIONS = {"id": [1, 2, 1, 2, 11, 3], "region": ["1x", "1x", "w", "w", "x", None], "d": [1, 0, 0, 0, 1, 1]}
RACES = {"region": ["w", "w", "1x", "1x", "1x", None], "id": [2, 1, 2, 1, 1, 3], "g": list("abbaab")}


@pytest.mark.parametrize("main", FORMS)
@pytest.mark.parametrize("other", FORMS)
def test_a_key_of_two_columns_tells_reused_numbers_apart(stored, main, other):
    data, join = stored(main, "decisions", REGIONS), stored(other, "people", RACES)
    with pytest.raises(InputError, match="--on id --on region"):
        open_table(data, Columns.of(groups="g", join=join, on="id"))
    table = open_table(data, Columns.of(groups="g", join=join, on=["id", "region"]))
    assert table.fetch(["g"])[0]["g"].tolist() == ["a", "b", "b", "a", None, None]


def test_leading_zeros_in_a_later_column_of_the_key_are_refused():
    people = {"region": ["e", "e"], "id": ["1", "02"], "g": ["f", "m"]}
    data = {"region": ["e", "e"], "id": ["1", "2"], "d": [1, 0]}
    with pytest.raises(InputError, match='leading zeros, as with "e" with "2" and "e" with "02"'):
        evenhand.tally(data, "g", decision="d", join=people, on=["region", "id"])


@pytest.mark.parametrize("main", ["frame", "csv"])
@pytest.mark.parametrize("first", ["frame", "csv"])
@pytest.mark.parametrize("second", ["frame", "csv"])
def test_a_second_join_may_use_a_column_of_the_first(stored, main, first, second):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"id": rng.integers(0, 300, 900)})
    people = pd.DataFrame({"id": rng.permutation(300)[:280], "job": rng.integers(0, 9, 280), "s": rng.random(280)})
    jobs = pd.DataFrame({"job": range(8), "town": list("abcabcab")})
    joins = [(stored(first, "people", people), "id"), (stored(second, "jobs", jobs), "job")]
    table = open_table(stored(main, "rows", rows), Columns.of(groups="town", score="s", join=joins))
    expected = rows.merge(people, how="left").merge(jobs, how="left")
    factors, numbers = table.fetch(["town"], ["s"])
    assert [town or "" for town in factors["town"].tolist()] == expected.town.fillna("").tolist()
    np.testing.assert_allclose(numbers["s"], expected.s)
    assert sum(note.startswith("Joined") for note in table.notes) == 2


def test_an_earlier_joined_file_keeps_its_decimal_comma(tmp_path):
    (tmp_path / "scores.csv").write_text("id;s\n1;0,5\n")
    joins = [(tmp_path / "scores.csv", "id"), ({"id": [1], "g": ["f"]}, "id")]
    table = open_table({"id": [1]}, Columns.of(groups="g", score="s", decimal=",", join=joins))
    assert table.fetch([], ["s"])[1]["s"].tolist() == [0.5]


def test_each_join_on_the_command_line_takes_the_keys_after_it(stored, cli):
    data, people = stored("csv", "decisions", REGIONS), stored("csv", "people", RACES)
    names = stored("csv", "names", {"g": ["a", "b"], "name": ["Asian", "Black"]})
    words = ["tally", data, "--group", "name", "--decision", "d", "--join", people]
    key, second = ["--on", "id", "--on", "region"], ["--join", names, "--on", "g"]
    assert cli(*words, *key, *second, "--json", "-").status == 0
    assert "put each one's key after it" in cli(*words, *second, *key, "--json", "-").err
    assert "would be lost" in " ".join(cli(*words, *key, *second, "--json", names).err.split())
