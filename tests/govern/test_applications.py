"""Tables in which one application has several rows."""

import numpy as np
import pandas as pd
import pytest

import evenhand
from evenhand.errors import InputError

ABOUT = {"tool": "T", "auditor": "A", "audit_date": "2026-03-31", "in_use_since": "2025-01-06"}
ABOUT |= {"data_source": "Records.", "data_explanation": "Everyone."}
CUT = {"score": "Score", "threshold": 60, "favorable": "positive"}
LAW = {"sex": "Sex", "race": "Race", "about": ABOUT}
BY = ["Candidate ID", "Req"]


@pytest.fixture
def applications():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "Candidate ID": [f"C{i}" for i in range(400)],
            "Req": rng.choice(["R1", "R2"], 400),
            "Sex": rng.choice(["Female", "Male"], 400),
            "Race": rng.choice(["White", "Asian"], 400),
            "Score": rng.integers(30, 90, 400).astype(float),
        }
    )


@pytest.fixture(params=["frame", "file"])
def history(request, applications, tmp_path):
    """High scorers go further, and so have more rows. The first row has no score yet."""
    first = applications.assign(Stage="Applied", Score=np.nan)
    last = applications[applications.Score >= 60].assign(Stage="Interview")
    rows = pd.concat([first, applications.assign(Stage="Assessed"), last], ignore_index=True)
    rows.to_csv(tmp_path / "history.csv", index=False)
    return rows if request.param == "frame" else tmp_path / "history.csv"


def test_a_history_is_refused_with_the_columns_to_merge_by(history):
    with pytest.raises(InputError, match=r'400 different values.*--application "Candidate ID" --application Req.*--id'):
        evenhand.impact(history, "Sex", drop_missing=True, **CUT)
    with pytest.raises(InputError, match="counted more than once") as refusal:
        evenhand.law144(history, drop_missing=True, **LAW, **CUT)
    assert "--id" not in str(refusal.value)


def test_a_merged_history_gives_the_figures_of_its_applications(history, applications):
    assert (
        evenhand.law144(history, application=BY, **LAW, **CUT).rates
        == evenhand.law144(applications, **LAW, **CUT).rates
    )


def test_those_left_out_of_a_merged_history_are_counted_once(history, applications):
    found = evenhand.impact(history, "Sex", application=BY, where={"Req": "R1"}, **CUT)
    assert sum(entry.n for entry in found.reading.left_out) == (applications.Req == "R2").sum()


def test_rows_that_disagree_are_not_merged(history):
    with pytest.raises(InputError, match='disagree on "Stage" for 400 applications'):
        evenhand.impact(history, "Sex", application=BY, where={"Stage": "Assessed"}, **CUT)


@pytest.fixture
def statuses(applications):
    """A history, newest row first, in which those with 70 or more were hired and those under 35 withdrew."""
    ending = np.select([applications.Score >= 70, applications.Score < 35], ["Hired", "Withdrawn"], "Rejected")
    rows = pd.concat([applications.assign(Stage=ending), applications.assign(Stage="Applied")], ignore_index=True)
    return rows.assign(Hired=np.where(rows.Stage == "Hired", "Y", "N"))


@pytest.mark.parametrize(
    "decision",
    [
        {"decision": "Hired"},
        {"decision": "Stage", "positive": {"Stage": "Hired"}, "negative": {"Stage": ["Applied", "Rejected"]}},
    ],
)
def test_a_decision_that_changes_is_positive_if_any_row_is(statuses, applications, decision):
    options = {"application": BY, "exclude": {"Stage": "Withdrawn"}, "favorable": "positive", **decision}
    with pytest.raises(InputError, match="--rows reached"):
        evenhand.impact(statuses, "Sex", **options)
    decided = applications[applications.Score >= 35]
    expected = evenhand.impact(decided, "Sex", score="Score", threshold=70, favorable="positive")
    assert evenhand.impact(statuses, "Sex", rows="reached", **options).tables == expected.tables


def test_a_history_of_several_jobs_is_not_merged_by_person(statuses):
    both = pd.concat([statuses.assign(Req="R1"), statuses.assign(Req="R2")])
    options = {"application": "Candidate ID", "rows": "reached", "decision": "Hired", "favorable": "positive"}
    with pytest.raises(InputError, match='more than one "Req"'):
        evenhand.impact(both, "Sex", **options)
    assert evenhand.impact(both, "Sex", id="Candidate ID", **options).rows == 400


def test_a_birthday_or_a_declined_answer_does_not_stop_a_merge(applications):
    rows = pd.concat([applications.assign(Age=30), applications.assign(Age=31, Sex="Decline to state")])
    found = evenhand.impact(rows, ["Sex", "Age"], bins={"Age": [40]}, application=BY, **CUT)
    expected = evenhand.impact(applications.assign(Age=30), ["Sex", "Age"], bins={"Age": [40]}, **CUT)
    assert found.tables[0] == expected.tables[0]


@pytest.mark.parametrize("names", [["Email"], ["E-mail Address"], ["Candidate Name"], ["First Name", "Last Name"]])
def test_a_history_by_name_or_address_is_refused(statuses, names):
    keyed = statuses.assign(**dict.fromkeys(names, statuses["Candidate ID"])).drop(columns="Candidate ID")
    with pytest.raises(InputError, match=f'"{names[-1]}" has 400 different values'):
        evenhand.impact(keyed, "Sex", decision="Hired", favorable="positive")


def test_namesakes_and_the_names_of_an_experiment_are_not_repeats(applications):
    namesakes = np.where(np.arange(400) < 40, applications.Sex, applications["Candidate ID"])
    first_names = applications.Sex + np.resize(list("abcdefghijklmnopqrstuvwxyz"), 400)
    for name in (namesakes, applications.Sex + " " + applications.Race, first_names):
        assert evenhand.impact(applications.assign(Name=name), "Sex", **CUT).rows == 400


@pytest.mark.parametrize("stated", [{"rows": "applications"}, {"id": "Candidate ID"}])
def test_people_may_be_said_to_apply_again(applications, stated):
    assert evenhand.impact(pd.concat([applications] * 2), "Sex", **stated, **CUT).rows == 800


def test_a_number_that_different_people_share_is_no_id(applications):
    assert evenhand.impact(applications.assign(ID=np.arange(400) % 20), "Sex", **CUT).rows == 400


def test_a_few_repeats_are_mentioned(applications):
    found = evenhand.impact(pd.concat([applications, applications[:2]]), "Sex", **CUT)
    assert "400 different values in 402 rows" in found.reading.text[0]


def test_the_summary_says_what_a_top_share_came_to(applications):
    bands = applications.assign(Score=np.repeat([1, 2, 3], [180, 180, 40]))
    page = evenhand.law144(bands, score="Score", top=0.25, favorable="positive", **LAW).to_markdown()
    assert "a score of at least 3." in page
    assert "selects 10.0% (40 of 400)" in page


@pytest.mark.parametrize("form", ["numbers", "text", "file"])
def test_a_large_history_that_is_sorted_by_stage_is_refused(form, tmp_path):
    ids = np.concatenate([np.arange(120_000), np.arange(0, 120_000, 7)])
    rows = pd.DataFrame(
        {"applicant_id": ids if form == "numbers" else ids.astype(str), "Sex": ids % 2, "Score": ids % 100}
    )
    rows.to_csv(tmp_path / "large.csv", index=False)
    with pytest.raises(InputError, match="120,000 different values"):
        evenhand.impact(tmp_path / "large.csv" if form == "file" else rows, "Sex", **CUT)


BY_STAGE = {"application": BY, "rows": "reached", "decision": "Stage", "favorable": "positive"}
ENDINGS = ["Applied", "Rejected", "Withdrawn"]


def with_step(statuses, step, count):
    """The first `count` of those who were hired have one more row."""
    return pd.concat([statuses, statuses[statuses.Stage == "Hired"][:count].assign(Stage=step)], ignore_index=True)


def test_a_status_with_no_meaning_gets_advice_that_fits_a_history(statuses):
    with pytest.raises(InputError, match="leaves out every application that has the status") as refusal:
        evenhand.impact(
            with_step(statuses, "Checks", 30),
            "Sex",
            positive={"Stage": "Hired"},
            negative={"Stage": ENDINGS},
            **BY_STAGE,
        )
    assert '"Checks": --negative Stage=Checks or' in str(refusal.value)
    assert "--missing" not in str(refusal.value)


@pytest.mark.parametrize("positive", [{"Stage": "Hired"}, None])
def test_excluding_a_step_on_the_way_to_a_hire_is_refused(statuses, positive):
    options = {"positive": positive, "negative": {"Stage": ENDINGS}, "exclude": {"Stage": "Checks"}, **BY_STAGE}
    with pytest.raises(InputError, match=r"30 whole applications, 30 of them with the positive.*--negative Stage=Che"):
        evenhand.impact(with_step(statuses, "Checks", 30), "Sex", **options)


@pytest.mark.parametrize(
    ("step", "count", "missing"),
    [("Checks", 30, {"Stage": []}), ("Checks", 1, None), ("Offer declined", 30, None)],
)
def test_hires_who_are_left_out_on_purpose_or_are_few_are_counted(statuses, step, count, missing):
    options = {"positive": {"Stage": "Hired"}, "negative": {"Stage": ENDINGS}, "exclude": {"Stage": step}, **BY_STAGE}
    found = evenhand.impact(with_step(statuses, step, count), "Sex", missing=missing, **options)
    assert found.selected == (statuses.Stage == "Hired").sum() - count
    assert any(f"{count} of them with the positive decision" in line for line in found.reading.text)


@pytest.mark.parametrize("rows", [None, "applications"])
def test_a_history_that_is_cut_down_counts_people_as_left_out_and_not_rows(history, applications, rows):
    about = ABOUT | {"reasons": {"Stage": "Not interviewed.", "Req": "Another job."}}
    options = {"where": {"Stage": "Interview"}, "exclude": {"Req": "R2"}, **CUT, "threshold": 70}
    rates = evenhand.law144(history, rows=rows, **LAW | {"about": about}, **options).rates[0]
    interviewed = applications[applications.Score >= 60]
    assert rates.people == (interviewed.Req == "R1").sum()
    assert {one.reason: one.n for one in rates.left_out} == {
        "Not interviewed.": 400 - len(interviewed),
        "Another job.": (interviewed.Req == "R2").sum(),
    }
    found = evenhand.impact(history, "Sex", **options)
    assert sum(entry.n for entry in found.reading.left_out) == 400 - rates.people


def test_a_history_that_still_repeats_once_cut_down_is_refused(history):
    with pytest.raises(InputError, match="counted more than once"):
        evenhand.impact(history, "Sex", exclude={"Stage": "Applied"}, **CUT)


def test_rows_that_are_said_to_be_applications_are_left_out_one_by_one(applications):
    again = applications[:50].assign(Year=2024)
    rows = pd.concat([applications.assign(Year=2025), again, again])
    about = ABOUT | {"reasons": {"Year": "Earlier."}}
    summary = evenhand.law144(rows, rows="applications", where={"Year": 2025}, **LAW | {"about": about}, **CUT)
    assert summary.rates[0].left_out[0].n == 100


@pytest.fixture
def retests(applications):
    """Half took the test again, and the rows are in no order."""
    rng = np.random.default_rng(1)
    again = applications[:200].assign(Score=rng.integers(30, 90, 200), Day="2026-03-01")
    no_score_yet = applications.assign(Score=np.nan, Day="2026-04-01")
    return pd.concat([applications.assign(Day="2026-02-01"), again, no_score_yet]).sample(frac=1, random_state=0)


@pytest.mark.parametrize("form", ["frame", "file"])
@pytest.mark.parametrize(
    ("rule", "date", "keep"),
    [("highest", None, "last"), ("lowest", None, "first"), ("latest", "Day", "last"), ("earliest", "Day", "first")],
)
def test_a_rule_picks_one_of_several_scores(retests, rule, date, keep, form, tmp_path):
    picked = retests.dropna().sort_values(date or "Score").drop_duplicates(BY, keep=keep)
    retests.to_csv(tmp_path / "retests.csv", index=False)
    data = retests if form == "frame" else tmp_path / "retests.csv"
    summary = evenhand.law144(data, application=BY, retest=rule, retest_date=date, **LAW, **CUT)
    assert summary.rates == evenhand.law144(picked, **LAW, **CUT).rates
    assert f"several scores, the {rule} counts" in summary.to_markdown()


@pytest.mark.parametrize(
    ("day", "options", "message"),
    [
        ("2026-02-01", {}, "--retest highest"),
        ("2026-02-01", {"retest": "latest"}, "--retest-date"),
        ("2026-02-01", {"retest": "latest", "retest_date": "Day"}, "two scores on one day"),
        ("", {"retest": "latest", "retest_date": "Day"}, "order is not known"),
    ],
)
def test_retests_that_no_rule_settles_are_refused(retests, day, options, message):
    with pytest.raises(InputError, match=message):
        evenhand.impact(retests.assign(Day=day), "Sex", application=BY, **options, **CUT)
