import datetime
import json

import numpy as np
import pandas as pd
import pytest

from evenhand import InputError, impact, law144
from evenhand.data.eeo1_words import ASIAN, BLACK, HISPANIC, NATIVE, PACIFIC, RACES, SEVERAL, WHITE
from evenhand.demo.applicants import write_applicants

ABOUT = {
    "tool": "Screener",
    "auditor": "A. Auditor",
    "audit_date": datetime.date(2026, 3, 31),
    "in_use_since": "January 6, 2025",
    "data_source": "The employer's records.",
    "data_explanation": "Everyone screened in 2025.",
}
FLAGS = [word for key, value in ABOUT.items() for word in ("--" + key.replace("_", "-"), str(value))]


def summary(data, about=None, **settings):
    usual = {"sex": "sex", "race": "race", "decision": "chosen", "favorable": "positive"}
    return law144(data, about=ABOUT | (about or {}), **usual | settings)


def two_sexes(men, women, **more):
    """Each sex as those selected, and all."""
    n = [men[0], men[1] - men[0], women[0], women[1] - women[0]]
    return {"sex": list("MMFF"), "race": ["White"] * 4, "chosen": [1, 0, 1, 0], "n": n} | more


def category_of(settings=None, **answers):
    """The category of one person, who applies beside a White man and a Hispanic one."""
    others = pd.DataFrame({"first": ["White", "Hispanic"], "sex": "M", "chosen": 1})
    data = pd.concat([others, pd.DataFrame([answers | {"sex": "F", "chosen": 1}])])
    race = ["first", *(name for name in answers if name not in ("ethnicity", "Hispanic?"))]
    ethnicity = next((name for name in answers if name not in race), None)
    both = summary(data, race=race, ethnicity=ethnicity, **settings or {}).rates[0].tables[2]
    return next((row.race for row in both.categories if row.sex == "Female" and row.n), None)


def test_the_examples_of_the_rule():
    selection = summary(two_sexes((667, 1390), (555, 1181)), count="n").to_markdown()
    assert "| Male | 1,390 | 667 | 48.0% | 1.000 |" in selection
    assert "| Female | 1,181 | 555 | 47.0% | 0.979 |" in selection
    scores = two_sexes((50, 92), (34, 76), score=[90, 60, 80, 70])
    scoring = summary(scores, count="n", decision=None, score="score").to_markdown()
    assert "| Male | 92 | 50 | 54.3% | 1.000 |" in scoring
    assert "| Female | 76 | 34 | 44.7% | 0.823 |" in scoring
    assert "which is 75." in scoring


def test_applicants_and_selected_as_two_columns():
    data = {"sex": ["M", "F"], "race": ["White"] * 2, "n": [1390, 1181], "hired": [667, 555]}
    assert "| 555 | 47.0% | 0.979 |" in summary(data, decision=None, count="n", selected="hired").to_markdown()


def test_rounding_is_half_up_and_never_onto_four_fifths():
    assert "| 6.3% |" in summary(two_sexes((1, 16), (1, 2)), count="n").to_markdown()
    assert "| 0.7999 |" in summary(two_sexes((1, 1), (7999, 10_000)), count="n").to_markdown()
    assert "| 0.800 |" in summary(two_sexes((3, 4), (3, 5)), count="n").to_markdown()


def test_every_category_appears():
    tables = summary(two_sexes((6, 13), (5, 11)), count="n").rates[0].tables
    assert [len(table.categories) for table in tables] == [2, 7, 14]
    assert [row.n for row in tables[1].categories] == [0, 24, 0, 0, 0, 0, 0]


@pytest.mark.parametrize(
    ("answers", "category"),
    [
        *(({"race": name}, name) for name in RACES),
        ({"race": "White (Not Hispanic or Latino)"}, WHITE),
        ({"race": "White, non-Hispanic"}, WHITE),
        ({"race": "white/caucasian"}, WHITE),
        ({"race": "Black/African-American"}, BLACK),
        ({"race": "Asian Indian"}, ASIAN),
        ({"race": "American Indian or Alaskan Native"}, NATIVE),
        ({"race": "Native Hawaiian or Other Pacific Islander (Not Hispanic or Latino)"}, PACIFIC),
        ({"race": "Hispanic/Latino/a"}, HISPANIC),
        ({"race": "Black or African American; White"}, SEVERAL),
        ({"race": "Asian, Black or African American"}, SEVERAL),
        ({"race": "Chinese | Korean"}, ASIAN),
        ({"race": "2+ races"}, SEVERAL),
        ({"race": "Not Hispanic or Latino"}, None),
        ({"race": "Decline to state"}, None),
        ({"race": "White; Asian", "ethnicity": "Latina"}, HISPANIC),
        ({"race": "Decline to state", "ethnicity": "Hispanic"}, HISPANIC),
        ({"race": "Black", "ethnicity": "Not Hispanic/Latino"}, BLACK),
        ({"race": "Black", "ethnicity": "Prefer not to say"}, BLACK),
        ({"race": "Black", "Hispanic?": "Yes"}, HISPANIC),
        ({"race": "Black", "Hispanic?": "No"}, BLACK),
        ({"race_asian": "Y", "race_white": "N"}, ASIAN),
        ({"race_asian": 1, "is_white": 1}, SEVERAL),
        ({"Asian": "x", "Hispanic or Latino": "x"}, HISPANIC),
        ({"Asian": 0, "White": 0}, None),
        ({"race 1": "Asian", "race 2": "Black"}, SEVERAL),
    ],
)
def test_usual_answers(answers, category):
    assert category_of(**answers) == category


@pytest.mark.parametrize(
    "race", ["Other", "Non-white", "Not Black", "Indian", "Asian/Pacific Islander", "White or Asian", "A", "3", "1"]
)
def test_an_unclear_race_is_refused_until_it_is_mapped(race):
    with pytest.raises(InputError, match="--race-value"):
        category_of(race=race)
    assert category_of({"race_values": {race: "black"}}, race=race) == BLACK
    assert category_of({"race_values": {race: "Unknown"}}, race=race) is None


def test_a_yes_needs_its_question():
    with pytest.raises(InputError, match="--ethnicity-value Yes=CATEGORY"):
        category_of(race="White", ethnicity="Yes")
    with pytest.raises(InputError, match="--race-value q7=CATEGORY"):
        category_of(q7="yes")
    assert category_of({"race_values": {"q7": "Asian"}}, q7="yes") == ASIAN


def test_a_forgotten_column_of_ethnicity_is_refused():
    with pytest.raises(InputError, match="--ethnicity Hispanic"):
        summary(two_sexes((6, 13), (5, 11), Hispanic=list("YNYN")), count="n")


def test_an_empty_column_of_ethnicity_is_refused():
    with pytest.raises(InputError, match="no answer in any row"):
        summary(two_sexes((6, 13), (5, 11), ethnicity=[None, "Unknown"] * 2), count="n", ethnicity="ethnicity")


def test_all_that_is_lacking_is_listed():
    with pytest.raises(InputError, match=r"(?s)--auditor.*--audit-date.*--in-use-since.*--data-source.*--data-expl"):
        law144({}, sex="sex", race="race", about={"tool": "Screener", "auditor": " "})
    with pytest.raises(InputError, match="not clearly a date"):
        summary({}, {"audit_date": "3/4/2026"})
    with pytest.raises(InputError, match='closest is "employer"'):
        summary({}, {"employr": "Us"})


@pytest.mark.parametrize(
    ("settings", "column"),
    [({"exclude": {"job": "b"}}, "job"), ({"where": {"job": "a"}}, "job"), ({"drop_missing": True}, "chosen")],
)
def test_rows_are_left_out_only_with_a_reason(settings, column):
    data = two_sexes((6, 13), (5, 11), job=list("aaab"), chosen=[1, 0, 1, None])
    with pytest.raises(InputError, match=f'6 people by "{column}"'):
        summary(data, count="n", **settings)
    page = summary(data, {"reasons": {column.upper(): "They withdrew."}}, count="n", **settings).to_markdown()
    assert "Left out of the audit: 6 applicants. Reason: They withdrew." in page


def test_a_small_category_loses_only_its_ratio_and_only_with_a_reason():
    data = {"sex": list("MMMM"), "race": ["White", "White", "Asian", "Black"], "chosen": [1, 0, 1, 0]}
    data["n"] = [1000, 1353, 48, 49]  # 49 of 2,450 is just 2%.
    with pytest.raises(InputError, match="--small-category-reason"):
        summary(data, count="n", min_share=0.02)
    page = summary(data, {"small_category_reason": "Too few."}, count="n", min_share=0.02).to_markdown()
    assert "| Asian | 48 | 48 | 100.0% | left out |" in page
    assert "| Black or African American | 49 | 0 | 0.0% | 0.000 |" in page
    assert "| White | 2,353 | 1,000 | 42.5% | 1.000 |" in page
    assert "Reason: Too few." in page


def test_low_scores_may_be_the_good_ones():
    data = two_sexes((50, 92), (34, 76), risk=[1, 9, 2, 8])
    page = summary(data, count="n", decision=None, score="risk", favorable="negative").to_markdown()
    assert "Below the median" in page
    assert "| Female | 76 | 34 | 44.7% | 0.823 |" in page


def test_impact_compares_the_same_categories():
    data = two_sexes((6, 13), (5, 11), ethnicity=["Hispanic", "Latino", "Non-Hispanic", None], who=[1, 2, 3, 4])
    law = {"sex": "sex", "race": "race", "ethnicity": "ethnicity", "decision": "chosen", "favorable": "positive"}
    for own in ({"count": "n"}, {"id": "who"}):
        result = impact(data, "race", reference={"race": WHITE}, **law, **own)
        assert [row.group["race"] for row in result.tables[0].groups] == [HISPANIC, WHITE]
        assert "How answers became categories" in str(result)


def test_the_sample_workbook_against_pandas(cli, tmp_path):
    book = tmp_path / "secret_export.xlsx"
    write_applicants(book)
    options = "--sex Gender --race Race --ethnicity Ethnicity --race-value Other=Unknown --favorable positive "
    options += "--threshold 60 --drop-missing --totals skip --json -"
    outputs = [word for kind in ("html", "markdown", "xlsx") for word in (f"--{kind}", tmp_path / f"out.{kind}")]
    scored = ["--score", "Assessment score", "--reason", "Assessment score=They were not assessed."]
    result = cli("law144", book, *options.split(), *scored, *FLAGS, *outputs).json()

    rows = pd.read_excel(book, header=3, engine="calamine").dropna(subset="Assessment score")
    spellings = {"Caucasian": WHITE, "Black": BLACK, "American Indian or Alaska Native": NATIVE}
    spellings |= {"Native Hawaiian or Other Pacific Islander": PACIFIC, "Two or more races": SEVERAL}
    race = rows["Race"].replace(spellings).mask(rows["Race"].str.contains(";", na=False), SEVERAL)
    race = race.mask(rows["Ethnicity"].str.startswith("Hispanic"), HISPANIC)
    sex = rows["Gender"].str.strip().str.title()
    keys = {"sex": sex.where(sex.isin(["Male", "Female"])), "race": race.where(race.isin(RACES))}
    score = rows["Assessment score"]
    for rates, chosen in zip(result["rates"], [score >= 60, score > score.median()], strict=True):
        for table, by in zip(rates["tables"], [["sex"], ["race"], ["sex", "race"]], strict=True):
            expected = chosen.groupby([keys[name] for name in by]).agg(["size", "mean"])
            expected["ratio"] = expected["mean"] / expected["mean"].max()
            published = pd.json_normalize(table["categories"]).set_index(by).loc[expected.index]
            assert np.allclose(published[["n", "rate.value", "ratio.value"]], expected)
            assert table["unknown"] == len(rows) - expected["size"].sum()

    sheets = pd.read_excel(tmp_path / "out.xlsx", sheet_name=None, engine="calamine")
    women = result["rates"][0]["tables"][0]["categories"][1]
    assert sheets["Selection by sex"]["Impact ratio"][1] == pytest.approx(women["ratio"]["value"])
    page = (tmp_path / "out.html").read_text().partition("<body>")[2]
    cells = json.dumps({name: sheet.to_csv() for name, sheet in sheets.items()})
    for published in (page, (tmp_path / "out.markdown").read_text(), cells):
        assert "They were not assessed." in published
        assert "January 6, 2025" in published
        for private in ("secret", "Gender", "Assessment score", "Caucasian", " --s", "--missing", "Python", "SHA"):
            assert private not in published


def test_options_replace_the_entries_of_a_file(cli, tmp_path):
    pd.DataFrame(two_sexes((6, 13), (5, 11))).to_csv(tmp_path / "t.csv")
    (tmp_path / "a.toml").write_text("\n".join(f'{key} = "{value}"' for key, value in ABOUT.items()))
    options = "--sex sex --race race --decision chosen --count n --favorable positive --tool Other --json -"
    about = cli("law144", tmp_path / "t.csv", "--about", tmp_path / "a.toml", *options.split()).json()["about"]
    assert (about["tool"], about["auditor"]) == ("Other", "A. Auditor")


def test_the_sample_never_replaces_a_file(cli, tmp_path):
    (tmp_path / "applicants.xlsx").write_text("real people")
    assert cli("demo", "--applicants", tmp_path / "applicants.xlsx").status == 2
    assert (tmp_path / "applicants.xlsx").read_text() == "real people"


def test_a_race_s_column_that_was_not_given_is_refused():
    races = {"White": list("yynn"), "Asian": list("nnyn"), "race_black": list("nnny")}
    data = {"sex": list("MFMF"), "chosen": [1, 0, 1, 1], "Chinese": list("nnyn")}
    data |= {name: ["Yes" if tick == "y" else "No" for tick in ticks] for name, ticks in races.items()}
    with pytest.raises(InputError, match=r"Add --race race_black$"):
        summary(data, race=["White", "Asian"])
    by_race = summary(data, race=list(races)).rates[0].tables[1]
    assert {row.race: row.n for row in by_race.categories if row.n} == {WHITE: 2, ASIAN: 1, BLACK: 1}


@pytest.mark.parametrize("in_a_file", [False, True])
def test_an_unknown_status_in_a_history_is_not_taken_for_a_rejection(in_a_file, tmp_path):
    statuses = ["Applied", "Hired", "Applied", "Withdrawn", "Applied", None, "Withdrawn", "Hired"]
    data = pd.DataFrame({"who": list("11223344"), "sex": list("MMMMFFFF"), "race": "White", "chosen": statuses})
    if in_a_file:
        data.to_csv(tmp_path / "history.csv", index=False)
        data = tmp_path / "history.csv"
    history = {"application": "who", "rows": "reached", "positive": {"chosen": "Hired"}}
    with pytest.raises(InputError, match=r"for 1 application.*--exclude chosen=Withdrawn.*--negative chosen=Withdrawn"):
        summary(data, missing={"chosen": "Withdrawn"}, **history)
    assert summary(data, negative={"chosen": ["Applied", "Withdrawn"]}, **history).rates[0].people == 4
    left = summary(data, {"reasons": {"chosen": "They withdrew."}}, exclude={"chosen": "Withdrawn"}, **history)
    assert left.rates[0].people == 2


@pytest.mark.parametrize(
    ("options", "side", "other"),
    [
        ({}, "above", "below"),
        ({"favorable": "negative"}, "below", "above"),
        ({"score_direction": "opposite"}, "below", "above"),
    ],
)
def test_the_auditor_is_shown_the_median_and_no_cut_off_of_ours(options, side, other):
    data = {"sex": list("MFMFMF"), "race": ["White"] * 6, "points": [1, 2, 3, 3, 3, 9]}
    checks = summary(data, decision=None, score="points", threshold=2, **options).checks
    good = 1 if side == "above" else 2
    assert sum(line.startswith("Decision") for line in checks) == 1
    assert checks[-1].startswith(f"Scoring rate: points {side} the median of 3 is the good result ({good} pe")
    assert checks[-1].endswith(f"at or {other} it is not ({6 - good}).")
