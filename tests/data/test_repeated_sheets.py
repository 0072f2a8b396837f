"""A sheet that holds the rows of others."""

import numpy as np
import pandas as pd
import pytest

import evenhand
from evenhand import InputError


@pytest.fixture
def people():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {"sex": rng.choice(["f", "m"], 200), "hired": rng.integers(0, 2, 200), "score": rng.random(200)}
    )


@pytest.fixture
def total(tmp_path):
    def people_counted(sheets, **options):
        with pd.ExcelWriter(tmp_path / "jobs.xlsx", engine="xlsxwriter") as book:
            for title, table in sheets.items():
                table.to_excel(book, sheet_name=title, index=False)
        options = {"sheet": list(sheets), "decision": "hired", "favorable": "positive"} | options
        return evenhand.impact(tmp_path / "jobs.xlsx", "sex", **options).total

    return people_counted


@pytest.mark.parametrize("kept", [["sex", "hired"], ["sex", "hired", "score"]])
def test_a_master_list_is_refused_with_the_sheets_to_read(people, total, kept):
    sheets = {"Combined": people.sample(frac=1, random_state=0), "Clerk": people[:80], "Driver": people[80:]}
    sheets = {title: table[kept].assign(line=range(len(table))) for title, table in sheets.items()}
    with pytest.raises(InputError, match=r'"Combined" .* Read only --sheet Clerk --sheet Driver\. '):
        total(sheets)
    assert total(sheets, sheet=["Clerk", "Driver"]) == 200
    assert total(sheets, totals="keep") == 400


def test_a_master_list_with_more_people_is_the_one_to_read(people, total):
    edited = people[:80].assign(hired=people.hired[:80].mask(people.index[:80] == 3, 1 - people.hired[3]))
    with pytest.raises(InputError, match=r'rows of "Clerk",.* Read only --sheet Combined\. '):
        total({"Clerk": edited, "Combined": people})


def test_a_copy_of_a_sheet_is_refused(people, total):
    plain = people[["sex", "hired"]]
    with pytest.raises(InputError, match=r"Read only --sheet Clerk\. "):
        total({"Clerk": plain, "Clerk (2)": plain})


def test_rows_that_every_sheet_has_are_not_repeats(people, total):
    plain = people[["sex", "hired"]]
    assert total({"Clerk": plain[:30], "Driver": plain[30:100], "Cook": plain[100:]}) == 200
