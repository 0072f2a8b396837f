"""Matched files, against a search of every pair in exact arithmetic."""

import csv
from fractions import Fraction

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
from simulations.matching import coverage

import evenhand
from evenhand.errors import InputError
from evenhand.result import Result

SETTINGS = {"decision": "ok", "favorable": "positive", "reference": {"g": "r"}}
TOLERANCE = {"x": Fraction(3, 10), "y": Fraction(2), "z": Fraction(1, 2)}
BETTER = {"x": "lower", "y": "higher"}
FILES = """Application,Name,g,ok,branch,ltv,income
000,Gone,a,Withdrawn,7,0.80,50
001,=cmd(),a,0,7,0.80,5e1
002,Bo,r,1,7,0.85,50
003,Cy,r,1,07,0.80,50

004,Di,r,1,7,0.79,51
005,Ed,a,0,7,-999,50
006,Flo,a,0,7,0.20,50
007,Gus,r,0,7,0.81,50
008,Hal,a,1,7,0.99,50
"""
COMMAND = (
    "--group g --reference g=r --decision ok --favorable positive --exclude ok=Withdrawn --missing ltv=-999 "
    "--factor ltv --factor income --exact branch --tolerance ltv=0.05 --tolerance income=2 --better ltv=lower"
)


def lines(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def random_people(seed, size=260):
    """Coarse values, so that there are twins, ties and differences of exactly the tolerance."""
    rng = np.random.default_rng(seed)
    span = (3, 8, 30)[seed % 3]
    return [
        {
            "g": str(rng.choice(["a", "b", "r", "r"])),
            "ok": int(rng.random() < 0.7),
            "who": int(rng.integers(size // (2, 12)[seed % 2])),
            "x": None if rng.random() < 0.1 else Fraction(int(rng.integers(span)), 10),
            "y": Fraction(int(rng.integers(span))),
            "z": None if rng.random() < 0.05 else Fraction(int(rng.integers(4)), 4),
            "kind": str(rng.choice(["home", "home", "car"])),
        }
        for _ in range(size)
    ]


def every_match(people, i, among, with_id):
    """(not as strong, squared distance, row) of each accepted file that is alike, best first."""
    own, found = people[i], []
    for j, other in enumerate(people):
        if other["g"] != among or not other["ok"] or other["kind"] != own["kind"]:
            continue
        if None in (own["z"], other["z"]) or (own["x"] is None) != (other["x"] is None):
            continue
        steps = [(own[name] - other[name]) / TOLERANCE[name] for name in TOLERANCE if own[name] is not None]
        if max(map(abs, steps)) > 1 or (with_id and own["who"] == other["who"]):
            continue
        as_strong = own["x"] is not None and own["x"] <= other["x"] and own["y"] >= other["y"]
        found.append((not as_strong, sum(step**2 for step in steps), j))
    return sorted(found)


@pytest.mark.parametrize("with_id", [False, True])
@pytest.mark.parametrize("seed", range(6))
def test_it_finds_what_brute_force_does(seed, with_id, tmp_path):
    people = random_people(seed)
    result = evenhand.matched_files(
        pd.DataFrame(people).astype(dict.fromkeys(TOLERANCE, float)),
        "g",
        factors=[*TOLERANCE, "kind"],
        tolerance=TOLERANCE,
        better=BETTER,
        keep_missing="x",
        id="who" if with_id else None,
        out=tmp_path / "pairs.csv",
        **SETTINGS,
    )
    written = {}
    for line in lines(tmp_path / "pairs.csv"):
        matches = written.setdefault(int(line["record (turned down)"]) - 1, [])
        if line["match"]:
            matches.append((line["finding"] == "alike", int(line["record (accepted)"]) - 1))

    denied = [i for i, person in enumerate(people) if not person["ok"] and not (with_id and person in people[:i])]
    expected = {}
    for i in denied:
        if people[i]["g"] != "r":
            best = {}
            for weaker, _, j in every_match(people, i, "r", with_id):
                best.setdefault(people[j]["who"] if with_id else j, (weaker, j))
            expected[i] = list(best.values())[:3]
    assert written == expected
    assert result.pairs_written == sum(map(len, expected.values())) > 0

    for entry in result.groups:
        for count in (entry.review, entry.mirror, entry.within_reference):
            files = [i for i in denied if people[i]["g"] == count.group["g"]]
            found = [every_match(people, i, count.among["g"], with_id) for i in files]
            assert count.searched == sum(people[i]["z"] is not None for i in files)
            assert count.matched == sum(map(bool, found))
            assert count.as_strong == sum(not matches[0][0] for matches in found if matches)


@pytest.fixture
def files(tmp_path):
    (tmp_path / "files.csv").write_text(FILES)
    return tmp_path / "files.csv"


def test_values_are_side_by_side_as_they_were_written(cli, files, tmp_path):
    out = tmp_path / "pairs.csv"
    assert cli("match", files, *COMMAND.split(), "--show", "Application", "--show", "name", "--out", out).status == 0
    shown = ["case", "finding", "record (turned down)", "Application (accepted)", "ltv (turned down)", "ltv (accepted)"]
    assert [[line[name] for name in shown] for line in lines(out)] == [
        ["1", "alike, and at least as strong", "2", "002", "0.80", "0.85"],
        ["1", "alike", "2", "004", "0.80", "0.79"],
        ["2", "not searched: no ltv", "6", "", "-999", ""],
        ["3", "no match", "7", "", "0.20", ""],
    ]
    assert lines(out)[0]["income (turned down)"] == "5e1"
    assert lines(out)[0]["name (turned down)"] == "'=cmd()"


def test_a_workbook_has_factors_as_numbers_and_identifiers_as_text(cli, files, tmp_path):
    out = tmp_path / "pairs.xlsx"
    cli("match", files, *COMMAND.split(), "--show", "Application", "--show", "Name", "--out", out)
    header, first, *_ = openpyxl.load_workbook(out)["Pairs"].rows
    cells = {heading.value: cell for heading, cell in zip(header, first, strict=True)}
    assert cells["ltv (accepted)"].value == 0.85
    assert cells["Application (turned down)"].value == "001"
    assert (cells["Name (turned down)"].value, cells["Name (turned down)"].data_type) == ("=cmd()", "s")


def test_the_result_holds_no_rows(cli, files, tmp_path):
    outputs = ["--out", tmp_path / "p.csv", "--html", tmp_path / "r.html", "--xlsx", tmp_path / "r.xlsx", "--json", "-"]
    done = cli("match", files, *COMMAND.split(), "--id", "Name", *outputs)
    result = Result.decoded(done.json())
    book = openpyxl.load_workbook(tmp_path / "r.xlsx")
    everything = done.out + str(result) + (tmp_path / "r.html").read_text() + str([list(s.values) for s in book])
    assert "cmd()" in (tmp_path / "p.csv").read_text()
    assert "cmd()" not in everything
    assert "1 of 2 turned-down files (50.0%) had a match" in " ".join(str(result).split())
    assert list(book["Searches"].values)[1][:7] == ("a", "r", 3, 2, 3, 1, 0.5)


def test_one_wild_value_does_not_make_everyone_alike():
    incomes = [*np.linspace(20, 120, 299), 1e9]
    data = {"g": list("arr") * 100, "ok": [0, 1, 0] * 100, "income": incomes}
    rule = evenhand.matched_files(data, "g", factors="income", **SETTINGS).rules[0]
    assert rule.tolerance == pytest.approx(0.5 * np.std(incomes[:-1]), rel=0.02)


def test_unknown_does_not_match_unknown():
    data = {"g": list("aarr"), "ok": [0, 0, 1, 1], "purpose": ["Unknown", "home", "Unknown", "Home "]}
    review = evenhand.matched_files(data, "g", exact="purpose", **SETTINGS).groups[0].review
    assert (review.turned_down, review.searched, review.matched) == (2, 1, 1)


def test_a_negative_decision_can_be_the_good_one():
    data = {"g": list("aarr"), "ok": [1, 1, 0, 1], "x": [1, 9, 1, 9]}
    settings = SETTINGS | {"favorable": "negative"}
    entry = evenhand.matched_files(data, "g", factors="x", tolerance={"x": 0}, **settings).groups[0]
    assert (entry.review.searched, entry.review.matched) == (2, 1)
    assert entry.mirror.share.reason == "Nobody with the values needed was accepted."


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pl.LazyFrame])
def test_single_precision_keeps_its_digits_and_its_edge(frame, tmp_path):
    data = frame({"g": list("ar"), "ok": [0, 1], "x": np.array([97.1, 97.3], dtype=np.float32)})
    evenhand.matched_files(data, "g", factors="x", tolerance={"x": 0.2}, out=tmp_path / "p.csv", **SETTINGS)
    (line,) = lines(tmp_path / "p.csv")
    assert (line["x (turned down)"], line["x (accepted)"]) == ("97.1", "97.3")


def test_nobody_turned_down_gives_an_empty_file(tmp_path):
    data = {"g": list("aarr"), "ok": [1, 1, 0, 1], "x": [1, 2, 3, 4]}
    result = evenhand.matched_files(data, "g", factors="x", better={"x": "lower"}, out=tmp_path / "p.csv", **SETTINGS)
    assert lines(tmp_path / "p.csv") == []
    assert "No search was possible" in str(result)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"reference": None}, "--reference g=r"),
        ({"favorable": None}, "--favorable positive"),
        ({"factors": None}, "--factor"),
        ({"factors": ["x", "G"]}, "is a group"),
        ({"tolerance": {"y": 1}}, "not a column it applies to"),
        ({"tolerance": {"x": -1}}, "zero or more"),
        ({"better": {"x": "up"}}, '"higher" or "lower"'),
        ({"factors": "kind", "better": {"kind": "lower"}}, "holds categories"),
        ({"matches": 0}, "from 1 to 20"),
        ({"max_distance": float("nan")}, "standard deviations"),
        ({"show": "kind"}, "--out"),
        ({"out": "pairs.json"}, ".csv or .xlsx"),
        ({"weight": "x"}, "cannot honour"),
    ],
)
def test_bad_input_is_refused(changes, message):
    data = {"g": list("arr"), "ok": [0, 1, 1], "x": [1, 2, 3], "kind": list("uvv")}
    with pytest.raises(evenhand.EvenhandError, match=message):
        evenhand.matched_files(data, "g", **(SETTINGS | {"factors": "x"} | changes))


def test_the_pairs_never_replace_the_data(files):
    with pytest.raises(InputError, match="would be lost"):
        evenhand.matched_files(
            str(files.parent / "*.csv"), "g", exact="branch", exclude={"ok": "Withdrawn"}, out=files, **SETTINGS
        )
    assert files.read_text() == FILES


@pytest.mark.parametrize("copies", [1, 5])
def test_the_share_s_interval_covers(copies):
    assert coverage(runs=100, copies=copies) >= 0.9
