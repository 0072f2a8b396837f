"""One sheet of a workbook joined to others."""

import shlex

import numpy as np
import pandas as pd
import pytest

import evenhand
from evenhand import InputError

HIRED = ["--decision", "Hired", "--favorable", "positive", "--rows", "applications"]


def tables():
    rng = np.random.default_rng(0)
    people = [f"C{number}" for number in range(120)]
    applications = pd.DataFrame(
        {"Candidate": people + people[:40], "Req": [*rng.choice(["R1", "R2"], 120), *["R3"] * 40]}
    )
    applications["Hired"] = rng.integers(0, 2, 160)
    hires = applications[applications.Hired == 1].drop_duplicates("Candidate")
    return {
        "Applications": applications,
        "EEO": pd.DataFrame({"Candidate": people[10:], "Gender": rng.choice(["Female", "Male"], 110)}),
        "Offers": hires[["Candidate", "Req"]].assign(Pay=rng.integers(50_000, 90_000, len(hires))),
        "Requisitions": pd.DataFrame({"Req": ["R1", "R2", "R3"], "Town": ["Lynn", "Salem", "Lynn"]}),
    }


def saved(path, sheets):
    with pd.ExcelWriter(path, engine="xlsxwriter") as writer:
        for title, table in sheets.items():
            table.to_excel(writer, sheet_name=title, index=False)
    return path


@pytest.fixture(scope="module")
def book(tmp_path_factory):
    return saved(tmp_path_factory.mktemp("book") / "ats.xlsx", tables())


def women(town=None):
    sheets = tables()
    rows = sheets["Applications"].merge(sheets["EEO"]).merge(sheets["Requisitions"])
    rows = rows[(rows.Gender == "Female") & ((rows.Town == town) | (town is None))]
    return rows.Hired.sum(), len(rows)


def women_in(result):
    row = next(row for row in result["tables"][0]["groups"] if row["group"] == {"Gender": "Female"})
    return row["selected"], row["n"]


def advice(error):
    text = " ".join(error.split())
    return shlex.split(text[text.index("--") :].split(" (in Python")[0])


@pytest.mark.parametrize("sheet", ["", "?sheet=EEO"])
def test_a_sheet_is_joined_to_another(book, cli, sheet):
    join = ["--sheet", "Applications", "--join", f"{book}{sheet}", "--on", "Candidate"]
    result = cli("impact", book, "--group", "Gender", *HIRED, *join, "--json", "-").json()
    assert women_in(result) == women()
    unread = [line for line in result["reading"]["text"] if line.startswith("Not read")]
    assert [line.split(" of ")[0] for line in unread] == ['Not read: sheets "Offers" and "Requisitions"']


@pytest.mark.parametrize("sheet", [[], ["--sheet", "Applications"]])
@pytest.mark.parametrize("town", [None, "Lynn"])
def test_columns_in_several_sheets_get_the_joins_to_paste(book, cli, sheet, town):
    command = ["impact", book, "--group", "Gender", *HIRED, *sheet, *(["--where", f"Town={town}"] if town else [])]
    assert women_in(cli(*command, *advice(cli(*command).err), "--json", "-").json()) == women(town)


def test_several_workbooks_are_joined_to_the_sheet_of_each(tmp_path, cli):
    for name, last_digits in {"east": "01234", "west": "56789"}.items():
        sheets = {title: table for title, table in tables().items() if title in ("Applications", "EEO")}
        own = {title: table[table.Candidate.str[-1].isin(list(last_digits))] for title, table in sheets.items()}
        saved(tmp_path / f"{name}.xlsx", own)
    command = ["impact", tmp_path / "east.xlsx", tmp_path / "west.xlsx", "--group", "Gender", *HIRED]
    assert women_in(cli(*command, *advice(cli(*command).err), "--json", "-").json()) == women()


def test_an_offer_is_joined_to_its_own_application(book):
    with pytest.raises(InputError, match=r'sheet=Offers" --on Candidate --on Req '):
        evenhand.tally(book, "Hired", score="Pay", sheet="Applications")


def test_the_sheet_that_is_counted_must_be_named(book):
    with pytest.raises(InputError, match=r"both the data and a joined table.*--sheet Applications"):
        evenhand.tally(book, "Gender", decision="Hired", join=f"{book}?sheet=EEO", on="Candidate")


def test_a_policy_names_the_sheet_that_is_counted(book):
    data = {"groups": "Gender", "sheet": "Applications", "decision": "Hired", "favorable": "positive"}
    limit = {"criterion": "demographic_parity", "min_ratio": 0.8}
    policy = {"format": 1, "model": {"name": "m"}, "data": data, "limit": [limit]}
    assert evenhand.gate(book, policy, join=f"{book}?sheet=EEO", on="Candidate").rows == 160


def test_a_joined_table_in_two_sheets_is_read_whole(tmp_path, cli):
    sheets = tables()
    sheets["Applications"].to_csv(tmp_path / "a.csv", index=False)
    parts = saved(tmp_path / "eeo.xlsx", {"East": sheets["EEO"][:60], "West": sheets["EEO"][60:]})
    command = ["impact", tmp_path / "a.csv", "--group", "Gender", *HIRED, "--on", "Candidate"]
    fix = advice(cli(*command, "--join", parts).err)
    assert women_in(cli(*command, *fix, "--json", "-").json()) == women()


def test_sites_whose_ids_start_again_are_not_offered_as_a_join(tmp_path):
    rng = np.random.default_rng(0)
    sites = [pd.DataFrame({"id": range(80), "sex": rng.choice(["f", "m"], 80), "hired": 1}) for _ in range(2)]
    book = saved(tmp_path / "sites.xlsx", {"Austin": sites[0], "Boston": sites[1].drop(columns="hired")})
    with pytest.raises(InputError, match='no column "hired"') as error:
        evenhand.tally(book, "sex", decision="hired", sheet="Boston")
    assert "--join" not in str(error.value)


def test_a_joined_workbook_is_not_overwritten(book, cli, tmp_path):
    tables()["Applications"].to_csv(tmp_path / "a.csv", index=False)
    join = ["--join", f"{book}?sheet=EEO", "--on", "Candidate"]
    done = cli("impact", tmp_path / "a.csv", "--group", "Gender", *HIRED, *join, "--xlsx", book)
    assert "would be lost" in " ".join(done.err.split())
