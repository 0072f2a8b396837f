"""Pivot tables that would be misread."""

import numpy as np
import pandas as pd
import pytest

import evenhand
from evenhand import InputError

HIRED = {"decision": "Hired", "favorable": "positive"}


@pytest.fixture
def counts():
    cross = pd.MultiIndex.from_product([list("ABC"), ["f", "m"], ["yes", "no"]], names=["Dept", "Sex", "Hired"])
    return pd.DataFrame({"Applicants": np.arange(12) * 7 + 20}, index=cross).reset_index()


@pytest.fixture(params=["frame", "file"])
def pivot(request, counts, tmp_path):
    outline = counts.assign(Dept=counts.Dept.mask(counts.index % 4 > 0), Sex=counts.Sex.mask(counts.index % 2 > 0))
    outline.to_csv(tmp_path / "pivot.csv", index=False)
    return outline if request.param == "frame" else tmp_path / "pivot.csv"


@pytest.mark.parametrize("job", [evenhand.impact, evenhand.audit])
@pytest.mark.parametrize("control", ["Dept", None])
def test_counts_are_not_taken_for_people(counts, job, control):
    with pytest.raises(InputError, match=r"12 rows.*adds up to 702. Give --count Applicants"):
        job(counts, "Sex", control=control, **HIRED)


def test_people_with_a_column_named_like_a_count_only_get_a_note():
    rng = np.random.default_rng(0)
    people = {"Sex": rng.choice(["f", "m"], 40), "Hired": rng.integers(0, 2, 40), "count": rng.integers(1, 9, 40)}
    people |= {f"answer {i}": rng.integers(0, 3, 40) for i in range(8)}
    assert "--count count" in evenhand.impact(people, "Sex", **HIRED).notes[0]


@pytest.mark.parametrize(
    ("options", "column"),
    [({"groups": "Dept"}, "Dept"), ({"groups": "Sex"}, "Sex"), ({"groups": "Sex", "where": {"Dept": "A"}}, "Dept")],
)
def test_labels_on_only_the_first_of_their_rows_are_refused(pivot, options, column):
    with pytest.raises(InputError, match=f'"{column}" is blank in .* Repeat All Item Labels'):
        evenhand.impact(pivot, count="Applicants", **options, **HIRED)


def test_a_long_listing_under_headings_is_refused():
    rows = np.arange(6000)
    listing = {"Dept": np.where(rows % 100, "", rows.astype(str)), "Sex": rows % 2, "Hired": rows % 3 == 0}
    with pytest.raises(InputError, match='"Dept" is blank in 5,940 rows'):
        evenhand.impact(listing, "Sex", control="Dept", **HIRED)


def test_a_control_that_is_often_blank_is_counted_and_mentioned():
    rows = np.arange(200)
    people = {"Dept": np.where(rows % 2, "", rows % 3), "Sex": rows % 5 == 0, "Hired": rows % 7 == 0}
    text = evenhand.impact(people, "Sex", control="Dept", **HIRED).reading.text
    assert "Missing: Dept for 100 people, who are compared with each other as one more Dept." in text


def test_a_sparse_id_to_the_left_of_a_group_with_blanks_is_no_pivot_table():
    rows = np.arange(200)
    sex = np.where(rows % 2, "", np.where(rows % 4, "f", "m"))
    people = {"Offer": np.where(rows % 10, "", rows), "Sex": sex, "Hired": rows % 10 == 0}
    assert evenhand.impact(people, "Sex", **HIRED).rows == 200


SELECTED = {"count": "All", "selected": "Hired", "favorable": "positive"}


def compact(fields):
    """A pivot table in Excel's compact layout, and the counts that it was made from."""
    cross = pd.MultiIndex.from_product(list(fields.values()), names=list(fields))
    flat = pd.DataFrame({"Hired": np.arange(len(cross)) * 3 + 5, "All": np.arange(len(cross)) * 7 + 20}, index=cross)
    flat = flat.reset_index().drop(index=1)  # One subtotal has a single row under it.

    def rows(part, names):
        for label, block in part.groupby(names[0]) if names else ():
            yield label, block.Hired.sum(), block.All.sum()
            yield from rows(block, names[1:])

    lines = [*rows(flat, list(fields)), ("Grand Total", flat.Hired.sum(), flat.All.sum())]
    return pd.DataFrame(lines, columns=["Row Labels", "Hired", "All"]), flat


@pytest.mark.parametrize("totals", ["skip", None])
@pytest.mark.parametrize("outer", [{}, {"Site": ["North", "South"]}])
@pytest.mark.parametrize("job", [evenhand.impact, evenhand.audit])
def test_fields_that_share_a_column_are_refused(job, outer, totals, tmp_path):
    table, _ = compact(outer | {"Dept": list("DEF"), "Sex": ["Female", "Male"]})
    table.to_csv(tmp_path / "pivot.csv", index=False)
    with pytest.raises(InputError, match=r'compact layout.*such as "Female" and "Male".*Tabular Form'):
        job(tmp_path / "pivot.csv", "Row Labels", totals=totals, **SELECTED)


def test_a_compact_table_is_read_only_for_one_of_its_fields():
    table, flat = compact({"Dept": list("ABC"), "Race": ["Asian", "Black", "White"]})
    with pytest.raises(InputError, match="compact layout"):
        evenhand.impact(table, "Row Labels", exclude={"Row Labels": "Grand Total"}, **SELECTED)
    races = {"Row Labels": ["Asian", "Black", "White"]}
    assert evenhand.impact(table, "Row Labels", where=races, **SELECTED).total == flat.All.sum()


def test_sizes_that_happen_to_add_up_are_not_subtotals():
    table = {"Group": list("abcdef"), "All": [100, 50, 50, 100, 50, 50], "Hired": [40, 22, 17, 45, 20, 21]}
    assert evenhand.impact(table, "Group", **SELECTED).total == 400
