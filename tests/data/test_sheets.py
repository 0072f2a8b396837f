"""Several sheets of a workbook as one table."""

import random
import shlex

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
    with pytest.raises(InputError, match="--sheet Boston --sheet Chicago --sheet Denver --alias gender=Sex"):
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


STAFF = ["Employee ID", "Gender", "JobLevel", "Role", "Salary", "Promoted"]
PROMOTED = ["--group", "Gender", "--control", "JobLevel", "--decision", "Promoted", "--favorable", "positive"]


def staff(first, size):
    draw = random.Random(first)
    return [
        [
            first + i,
            draw.choice(["Female", "Male"]),
            draw.randint(1, 3),
            draw.choice(["Sales", "Lab", "Admin"]),
            draw.randint(30_000, 90_000),
            draw.randint(0, 1),
        ]
        for i in range(size)
    ]


def advice(error):
    """The first options that an error offers, as a user would paste them."""
    text = " ".join(error.split())
    return shlex.split(text[text.index("--") :].split(" (in Python")[0].rstrip("."))


@pytest.mark.parametrize(
    "header",
    [
        ["Employee ID", "Sex", "JobLevel", "Role", "Salary", "Promotion"],
        ["Employee_ID", "Gender:", "Job Level", "Role", "Salary", "Promoted?"],
        ["Nr", "Geschlecht", "Stufe", "Bereich", "Gehalt", "Aufstieg"],
    ],
    ids=["two names", "punctuation", "every name"],
)
@pytest.mark.parametrize("order", [1, -1], ids=["same order", "reversed"])
def test_pasted_advice_reads_every_site(tmp_path, cli, header, order):
    boston = [row[::order] for row in [header, *staff(100, 50)]]
    denver = [["Emp ID", "Gender", "Grade", "Role", "Pay", "Promoted"], *staff(200, 40)]
    book = saved(tmp_path, {"Austin": [STAFF, *staff(1, 60)], "Boston": boston, "Denver": denver})
    fix = advice(cli("impact", book, *PROMOTED).err)
    assert "150 people" in cli("impact", book, *PROMOTED, *fix).out


def test_no_sheet_is_cut_from_a_long_list(tmp_path):
    sites = {f"Site {i}": [STAFF, *staff(100 * i, 10)] for i in range(12)}
    with pytest.raises(InputError, match='"Site 10" and "Site 11"'):
        evenhand.impact(saved(tmp_path, sites), "Gender", decision="Promoted", favorable="positive")


def test_a_master_list_is_offered_alone_and_all_its_parts_are_named(tmp_path, cli):
    austin, boston = staff(1, 60), staff(100, 50)
    other_names = ["Emp ID", "Sex", *STAFF[2:]]
    sheets = {"All": [STAFF, *austin, *boston], "Austin": [STAFF, *austin], "Boston": [other_names, *boston]}
    book = saved(tmp_path, sheets)
    error = " ".join(cli("impact", book, *PROMOTED).err.split())
    assert 'already has the people of "Austin" and "Boston"' in error
    assert "110 people" in cli("impact", book, *PROMOTED, *advice(error)).out


def test_a_site_without_a_needed_column_is_named(tmp_path, cli):
    boston = [row[:-1] for row in [STAFF, *staff(100, 50)]]
    book = saved(tmp_path, {"Austin": [STAFF, *staff(1, 60)], "Boston": boston})
    assert 'sheet "Boston" has no column "Promoted"' in " ".join(cli("impact", book, *PROMOTED).err.split())


@pytest.mark.parametrize(
    "beside",
    [
        [["Gender", "Promoted"], ["Female", 0.4321], ["Male", 0.5678]],
        [["Gender", "Headcount", "Promoted"], ["Female", 28, 12], ["Male", 32, 15], ["All", 60, 27]],
        [["JobLevel", "Title", "Salary from"], [1, "Junior", 30_000], [2, "Senior", 50_000], [3, "Lead", 70_000]],
        [["Column", "Meaning"], *([name, "As in the HR system"] for name in STAFF)],
        [["Exported in May"], ["Do not share"]],
    ],
    ids=["rates", "counts", "lookup", "dictionary", "notes"],
)
def test_a_sheet_that_is_passed_over_is_named_in_the_opening(tmp_path, beside):
    book = saved(tmp_path, {"Other": beside, "Austin": [STAFF, *staff(1, 60)], "Blank": []})
    result = evenhand.audit(book, "Gender", decision="Promoted", favorable="positive")
    assert result.reading.text[-1].startswith('Not read: sheet "Other" of')


@pytest.mark.parametrize(
    "job",
    [
        ["impact", *PROMOTED],
        ["audit", *PROMOTED],
        ["adjusted", "--group", "Gender", "--outcome", "Salary", "--factor", "JobLevel", "--favorable", "positive"],
    ],
    ids=lambda job: job[0],
)
def test_sheets_that_were_not_chosen_are_named_on_the_first_screen(tmp_path, cli, job):
    book = saved(tmp_path, {"Austin": [STAFF, *staff(1, 60)], "Boston": [STAFF, *staff(100, 50)], "Blank": []})
    text = cli(job[0], book, *job[1:], "--sheet", "Austin").out
    assert text.index('Not read: sheet "Boston" of') < text.index("===")
    assert "No rows were left out" not in text


def test_one_error_gives_every_alias_that_a_folder_needs(tmp_path, cli):
    headers = [["Nr", "Sex", *STAFF[2:]], STAFF, [*STAFF[:2], "Job Level", *STAFF[3:5], "Promotion"]]
    for i, header in enumerate(headers):
        (tmp_path / f"{i}.csv").write_text("\n".join(",".join(map(str, row)) for row in [header, *staff(100 * i, 30)]))
    command = ["impact", tmp_path, "--pattern", "*.csv", *PROMOTED]
    assert "90 people" in cli(*command, *advice(cli(*command).err)).out


@pytest.mark.parametrize("key", ["Employee ID", "Emp ID"])
def test_a_key_with_two_names_gets_the_alias_that_joins_it(tmp_path, cli, key):
    book = saved(tmp_path, {"Austin": [STAFF, *staff(1, 60)]})
    races = tmp_path / "races.csv"
    races.write_text("Emp ID,Race\n" + "".join(f"{i},{'Asian' if i % 2 else 'White'}\n" for i in range(1, 61)))
    command = ["impact", book, "--join", races, "--on", key, "--group", "Race", *PROMOTED[4:]]
    assert "60 people" in cli(*command, *advice(cli(*command).err)).out


def test_a_small_site_in_a_table_of_counts_is_no_summary(tmp_path):
    large = [[job, sex, 400, 100] for job in ("Clerk", "Driver", "Cook") for sex in ("Female", "Male")]
    small = [["Role", "Sex", "Applied", "Hired"], ["Clerk", "Female", 12, 1], ["Clerk", "Male", 9, 4]]
    book = saved(tmp_path, {"Austin": [["Job", "Gender", "Applied", "Hired"], *large], "Boston": small})
    with pytest.raises(InputError, match="--sheet Austin --sheet Boston --alias Gender=Sex"):
        evenhand.impact(book, "Gender", count="Applied", selected="Hired", favorable="positive")
