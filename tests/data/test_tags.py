"""Tags are read alike from every form and engine, as checked against sets counted in plain Python."""

import json
from collections import Counter

import duckdb
import ibis
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet
import pytest

import evenhand
from evenhand.data.tag_option import MAX_TAGS, tags_of_words

TAGS = ["Asian", "Black", "Pacific Islander"]
rng = np.random.default_rng(0)
SETS = [None if rng.random() < 0.1 else [tag for tag in TAGS if rng.random() < 0.4] for _ in range(300)]
HIRED = rng.integers(0, 2, len(SETS)).tolist()
KEPT = rng.choice(["a", "b"], len(SETS)).tolist()


def untidy(tags):
    """The same set in any order, case and spacing, with repeats."""
    items = [*tags, *tags[:1]]
    return [f" {item.upper()} " if rng.random() < 0.2 else item for item in rng.permutation(items).tolist()]


LISTS = [None if tags is None else untidy(tags) for tags in SETS]
OTHERS = {"hired": HIRED, "site": KEPT, "who": [i // 2 for i in range(len(SETS))]}
TABLE = pa.table({"race": pa.array(LISTS, pa.list_(pa.string())), **OTHERS})


def counted(tally):
    keys = zip(tally.cells.keys["race"].tolist(), tally.cells.keys["@decision"].tolist(), strict=True)
    found = Counter()
    for (name, hired), people in zip(keys, tally.cells.sums["n"].tolist(), strict=True):
        found[name and frozenset(json.loads(name)), hired] += people
    return found


def by_hand(site=None):
    rows = zip(SETS, HIRED, KEPT, strict=True)
    return Counter((None if tags is None else frozenset(tags), hired) for tags, hired, at in rows if site in (None, at))


def sets_of(values, **options):
    data = {"race": values, "hired": [1] * len(values)}
    found = counted(evenhand.tally(data, decision="hired", **{"tags": "race", **options}))
    return {None if tags is None else ";".join(sorted(tags)): people for (tags, _), people in found.items()}


def as_parquet(folder):
    pyarrow.parquet.write_table(TABLE, folder / "a.parquet")
    return folder / "a.parquet"


def as_json_lines(folder):
    (folder / "a.jsonl").write_text("\n".join(map(json.dumps, TABLE.to_pylist())))
    return folder / "a.jsonl"


def as_csv(write):
    def make(folder):
        cells = [None if tags is None else write(tags) for tags in LISTS]
        pd.DataFrame({"race": cells, **OTHERS}).to_csv(folder / "a.csv", index=False)
        return folder / "a.csv"

    return make


FORMS = {
    "lists": lambda _: {"race": LISTS, **OTHERS},
    "sets": lambda _: {"race": [None if tags is None else frozenset(tags) for tags in SETS], **OTHERS},
    "pandas": lambda _: TABLE.to_pandas(),
    "pandas on Arrow": lambda _: TABLE.to_pandas(types_mapper=pd.ArrowDtype),
    "Arrow": lambda _: TABLE,
    "Polars": lambda _: pl.from_arrow(TABLE),
    "lazy Polars": lambda _: pl.from_arrow(TABLE).lazy(),
    "DuckDB": lambda _: duckdb.from_arrow(TABLE),
    "Ibis": lambda _: ibis.memtable(TABLE),
    "Parquet": as_parquet,
    "JSON Lines": as_json_lines,
    "semicolons": as_csv(lambda tags: ";".join(tags) or "none"),
    "Python's lists as text": as_csv(str),
    "NumPy's lists as text": as_csv(lambda tags: str(np.array(tags))),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_sets(form, tmp_path):
    data = FORMS[form](tmp_path)
    assert counted(evenhand.tally(data, tags="race", decision="hired")) == by_hand()
    some = evenhand.tally(data, tags="race", decision="hired", where={"site": "a"}, id="who", missing={"race": ["9"]})
    assert counted(some) == by_hand("a")


@pytest.mark.xdist_group("spark")
def test_spark_gives_the_same_sets(spark):
    frame = spark.createDataFrame(list(zip(LISTS, HIRED, strict=True)), "race array<string>, hired int")
    assert counted(evenhand.tally(frame, tags="race", decision="hired")) == by_hand()


@pytest.mark.parametrize("in_a_file", [False, True])
def test_flag_columns_give_the_same_sets(in_a_file, tmp_path):
    flags = {tag: [None if tags is None else "yes" if tag in tags else "no" for tags in SETS] for tag in TAGS}
    data = pd.DataFrame(flags | OTHERS | {"n": 1})
    if in_a_file:
        data.to_csv(data := tmp_path / "a.csv", index=False)
    options = {"tags": {"race": TAGS}, "decision": "hired"}
    assert counted(evenhand.tally(data, count="n", **options)) == by_hand()
    assert counted(evenhand.tally(data, exclude={"site": "b"}, id="who", **options)) == by_hand("a")


@pytest.mark.parametrize("in_a_file", [False, True])
def test_lists_may_come_from_a_joined_table(in_a_file, tmp_path):
    people = TABLE.select(["race"]).append_column("key", pa.array(range(len(SETS))))
    data = pd.DataFrame({"key": range(len(SETS)), "hired": HIRED})
    if in_a_file:
        pyarrow.parquet.write_table(people, people := tmp_path / "people.parquet")
        data.to_csv(data := tmp_path / "a.csv", index=False)
    assert counted(evenhand.tally(data, tags="race", decision="hired", join=people, on="key")) == by_hand()


@pytest.mark.parametrize("make", [dict, pa.table, pl.DataFrame, lambda data: duckdb.from_arrow(pa.table(data))])
def test_lists_may_hold_numbers_and_gaps(make):
    data = make({"race": [[2, 1], [1, None, 2], [], None], "hired": [1] * 4})
    expected = {(frozenset("12"), 1): 2, (frozenset(), 1): 1, (None, 1): 1}
    assert counted(evenhand.tally(data, tags="race", decision="hired")) == expected


def test_tallies_add_and_are_saved(tmp_path):
    halves = [evenhand.tally(part, tags="race", decision="hired") for part in (TABLE[:100], TABLE[100:])]
    sum(halves).save(tmp_path / "t.json")
    whole = evenhand.audit(TABLE, tags="race", decision="hired")
    assert evenhand.audit(tmp_path / "t.json").tags == whole.tags


def test_tallies_that_spell_a_tag_differently_give_one_tag():
    first = evenhand.tally({"race": ["a;b", "a;b"], "hired": [1, 0]}, tags="race", decision="hired")
    second = evenhand.tally({"race": ["A", "c"], "hired": [1, 0]}, tags="race", decision="hired")
    assert [(row.tag, row.holders.n) for row in evenhand.audit(first + second).tags[0].tags] == [
        ("a", 3),
        ("b", 2),
        ("c", 1),
    ]


def test_no_tags_are_kept_apart_from_unknown_tags():
    values = ["a", "none", "[]", "", None, "Prefer not to say", "a; unknown", "unknown; a", "9"]
    assert sets_of(values, missing={"race": ["9"]}) == {"a": 1, "": 2, None: 6}
    assert sets_of(values, missing={"race": ["9"]}, negative={"race": [""]}) == {"a": 1, "": 4, None: 4}


def test_a_comma_needs_the_separator_to_be_named():
    with pytest.raises(evenhand.InputError, match="Name the separator: --tags race=,"):
        sets_of(["a, b"])
    assert sets_of(["a, b"], tags={"race": ","}) == {"a;b": 1}
    assert sets_of(["a, b"], tags={"race": ";"}) == {"a, b": 1}


def test_line_breaks_and_tabs_do_not_split_at_spaces():
    assert sets_of(["a b\r\nc"]) == {"a b;c": 1}
    assert sets_of(["a b\tc"], tags={"race": "\t"}) == {"a b;c": 1}


def test_tags_that_differ_by_a_dot_are_noted():
    notes = evenhand.tally({"race": ["White;a", "White."], "hired": [1, 0]}, tags="race", decision="hired").notes
    assert '"White" and "White." are separate' in notes[0]


def test_ticks_and_blanks_in_flags_need_their_meaning():
    data = {"a": ["X", "", "X"], "b": ["", "X", "X"], "hired": [1, 1, 1]}
    options = {"tags": {"race": ["a", "b"]}, "decision": "hired"}
    with pytest.raises(evenhand.InputError, match="--positive race=X"):
        evenhand.tally(data, **options)
    with pytest.raises(evenhand.InputError, match="--negative race="):
        evenhand.tally(data, positive={"race": "X"}, **options)
    found = counted(evenhand.tally(data, positive={"race": "X"}, negative={"race": ""}, **options))
    assert found == {(frozenset(tags), 1): 1 for tags in ("a", "b", "ab")}


def test_a_row_of_totals_is_refused_and_can_be_left_out():
    data = {"race": ["a", "a;b", "Total"] * 2, "hired": [1, 1, 1, 0, 0, 0], "n": [11, 22, 33, 7, 9, 16]}
    options = {"tags": "race", "decision": "hired", "count": "n"}
    with pytest.raises(evenhand.InputError, match="counted twice"):
        evenhand.tally(data, **options)
    assert evenhand.tally(data, exclude={"race": "Total"}, **options).n == 49


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        ([f"t{i}" for i in range(MAX_TAGS + 1)] * 3, {}, "over 200 different tags"),
        ([f"{i}@example.com" for i in range(100)], {}, "tells people apart"),
        ([[["a"]], [["b"]]], {}, "nested values"),
        ([{"a": 1}, {"a": 2}], {}, "nested values"),
        (['{"a": 1}'], {}, "nested values"),
        (["a;#REF!"], {}, "spreadsheet error"),
        (["a", "a;b"], {"exclude": {"race": "a"}}, "whole cells"),
        (["a", "a;b"], {"where": {"race": "a"}}, "where cannot apply"),
        (["a"], {"control": "job"}, "within strata"),
        (["a"], {"tags": {"race": [";", "a"]}}, "one separator"),
        (["a"], {"tags": {"race": 3}}, "takes a separator"),
    ],
)
def test_what_cannot_be_tags_is_refused(values, options, message):
    with pytest.raises(evenhand.InputError, match=message):
        sets_of(values, **options)


def test_the_command_line_has_every_form():
    words = ["genres", "topics=,", "race=a,b", "race=c"]
    assert tags_of_words(words) == {"genres": [], "topics": [","], "race": ["a", "b", "c"]}


def test_a_list_as_a_group_names_the_option():
    with pytest.raises(evenhand.InputError, match="--tags race"):
        evenhand.audit(TABLE, "race", decision="hired")


@pytest.mark.parametrize(
    ("values", "is_noted"),
    [
        (["Asian", "Asian; White"], True),
        (["a|b", "b|c"], True),
        (["a", "b", "a, b"], True),
        (["['a', 'b']", "['a']"], True),
        (["White, not Hispanic", "Black, not Hispanic", "Hispanic"], False),
    ],
)
def test_a_group_that_looks_like_tags_names_the_option(values, is_noted):
    notes = evenhand.tally({"race": values, "hired": [1] * len(values)}, "race", decision="hired").notes
    assert any("--tags" in note for note in notes) == is_noted
