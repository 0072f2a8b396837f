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
    return saved(tmp_path, SHEETS)


def saved(tmp_path, sheets):
    with xlsxwriter.Workbook(tmp_path / "jobs.xlsx") as workbook:
        for title, rows in sheets.items():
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


BOSTON = [["id", "gender", "hired"], [1, "f", 1], [2, "m", 0], [3, "m", 1]]
CHICAGO = [["Applicants"], ["id", "Sex", "hired"], [4, "f", 0], [5, "m", 0]]


def test_a_sheet_with_one_other_header_is_named_with_the_flags_that_read_it(tmp_path, cli):
    book = saved(tmp_path, {"Boston": BOSTON, "Chicago": CHICAGO})
    command = ["impact", book, "--group", "gender", "--decision", "hired", "--favorable", "positive"]
    fix = "--sheet Boston --sheet Chicago --alias gender=Sex"
    assert fix in " ".join(cli(*command).err.split())
    assert "5 people" in cli(*command, *fix.split()).out
    assert "3 people" in cli(*command, "--sheet", "Boston").out


def test_the_list_of_sheets_to_read_together_has_the_one_with_another_header(tmp_path):
    book = saved(tmp_path, {"Boston": BOSTON, "Chicago": CHICAGO, "Denver": [BOSTON[0], [6, "f", 1]]})
    with pytest.raises(InputError, match="--sheet Boston --sheet Denver --sheet Chicago --alias gender=Sex"):
        evenhand.impact(book, "gender", **HIRED)


def test_a_policy_takes_an_alias(tmp_path):
    book = saved(tmp_path, {"Boston": BOSTON, "Chicago": CHICAGO})
    data = {"groups": "gender", "sheet": ["Boston", "Chicago"], "alias": {"gender": "Sex"}, **HIRED}
    limit = {"criterion": "demographic_parity", "min_ratio": 0.8}
    assert evenhand.gate(book, {"format": 1, "model": {"name": "m"}, "data": data, "limit": [limit]}).rows == 5


@pytest.mark.parametrize(
    "beside",
    [
        [["gender", "applicants"], ["f", 1], ["m", 2]],
        [["id", "gender", "town"], [1, "f", "Salem"], [2, "m", "Lynn"]],
        [["id", "Sex", "hired"], [1, "f", 1], [3, "m", 1]],
        [["id", "Sex", "hired"]],
        [],
    ],
    ids=["summary", "other facts", "the same people", "no rows", "empty"],
)
def test_a_sheet_that_is_no_part_of_the_table_is_passed_over(tmp_path, beside):
    assert evenhand.impact(saved(tmp_path, {"Other": beside, "Boston": BOSTON}), "gender", **HIRED).total == 3
