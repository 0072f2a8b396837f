"""Several sheets of a workbook as one table."""

import pytest
import xlsxwriter

import evenhand
from evenhand import InputError

SHEETS = {
    "Clerk": [["Clerks"], [], ["sex", "hired"], ["f", 1], ["f", 0], [], ["m", 1]],
    "Driver": [["hired", "note", "sex"], [0, "late", "f"], [1, "", "m"], [1, "", "m"], [0, "", "m"]],
}
HIRED = {"decision": "hired", "favorable": "positive"}


@pytest.fixture
def book(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "jobs.xlsx") as workbook:
        for title, rows in SHEETS.items():
            sheet = workbook.add_worksheet(title)
            for line, row in enumerate(rows):
                sheet.write_row(line, 0, row)
    return tmp_path / "jobs.xlsx"


def test_sheets_with_different_layouts_become_strata(book):
    tables = evenhand.impact(book, "sex", sheet=["Clerk", "driver", "clerk"], control="Sheet", **HIRED).tables
    counts = {table.stratum["Sheet"]: [(row.selected, row.n) for row in table.groups] for table in tables[1:]}
    assert counts == {"Clerk": [(1, 2), (1, 1)], "Driver": [(0, 1), (2, 3)]}


def test_the_refusal_gives_the_flags_that_read_them_all(book, cli):
    command = ["impact", book, "--group", "sex", "--decision", "hired", "--favorable", "positive"]
    assert "--sheet Clerk --sheet Driver" in cli(*command).err
    assert "7 people" in cli(*command, "--sheet", "Clerk", "--sheet", "Driver").out


def test_a_fault_is_placed_in_its_sheet(book):
    with pytest.raises(InputError, match='no column "note" in sheet "Clerk" of'):
        evenhand.impact(book, "note", sheet=["Driver", "Clerk"], **HIRED)


def test_a_policy_names_several(book):
    data = {"groups": "sex", "sheet": list(SHEETS), **HIRED}
    limit = {"criterion": "demographic_parity", "min_ratio": 0.8}
    assert evenhand.gate(book, {"format": 1, "model": {"name": "m"}, "data": data, "limit": [limit]}).rows == 7
