"""A number of people, or a number or a share in each job, as the cut-off."""

import numpy as np
import pandas as pd
import pytest
from simulations.shortlists import DESIGNS, simulate

import evenhand
from evenhand import InputError

ABOUT = {"tool": "T", "auditor": "A", "audit_date": "2026-03-31", "in_use_since": "2025-01-06"}
ABOUT |= {"data_source": "Records.", "data_explanation": "Everyone."}
SCORED = {"score": "Score", "favorable": "positive"}


@pytest.fixture(scope="module")
def people():
    rng = np.random.default_rng(0)
    job = np.repeat(["Captain", "Driver", "Clerk"], [40, 100, 60])
    score = rng.normal(60, 10, 200) + 15 * (job == "Captain")
    return pd.DataFrame({"Job": job, "Sex": rng.choice(["Female", "Male"], 200), "Race": "White", "Score": score})


@pytest.fixture(params=["frame", "file"])
def data(request, people, tmp_path):
    people.to_csv(tmp_path / "people.csv", index=False)
    return people if request.param == "frame" else tmp_path / "people.csv"


def tables_of(people, is_listed):
    listed = people.assign(listed=is_listed)
    return evenhand.impact(listed, "Sex", control="Job", decision="listed", favorable="positive").tables


@pytest.mark.parametrize(
    ("options", "places"),
    [
        ({"top_count": 7}, {"Captain": 7, "Driver": 7, "Clerk": 7}),
        ({"top": 0.1}, {"Captain": 4, "Driver": 10, "Clerk": 6}),
        ({"top_count": {"captain": 9, "Driver": 500, "Clerk": 1}}, {"Captain": 9, "Driver": 500, "Clerk": 1}),
    ],
)
def test_each_job_has_its_own_list(data, people, options, places):
    found = evenhand.impact(data, "Sex", control="Job", top_within="Job", **options, **SCORED)
    rank = people.groupby("Job").Score.rank(ascending=False)
    assert found.tables == tables_of(people, rank <= people.Job.map(places))


def test_one_list_is_of_those_who_are_counted(data, people):
    options = {"control": "Job", "top_count": 25, "score_direction": "opposite", "exclude": {"Job": "Clerk"}}
    found = evenhand.impact(data, "Sex", **options, **SCORED)
    kept = people[people.Job != "Clerk"]
    assert found.tables == tables_of(kept, kept.Score.rank() <= 25)
    assert sum(entry.n for entry in found.reading.left_out) == 60
    assert any("--top-within Job" in line for line in found.reading.text)
    assert "in the lowest 25 by Score" in " ".join(str(found).split())


def test_ties_stay_together_and_counts_are_people():
    bands = {"Sex": list("fmfmfm"), "Score": [3, 3, 2, 2, 1, 1], "n": [2, 4, 3, 3, 20, 20]}
    found = evenhand.impact(bands, "Sex", count="n", top_count=10, **SCORED)
    assert found.selected == 12
    assert "make it 12 people, where 10 were asked for" in found.reading.text[1]


def test_missing_scores_and_jobs_are_refused_or_left_out(people):
    gaps = people.assign(Score=people.Score.mask(people.index < 3), Job=people.Job.mask(people.index == 199))
    options = {"top_count": 5, "top_within": "Job", **SCORED}
    with pytest.raises(InputError, match='"Score" is missing in 3 rows'):
        evenhand.impact(gaps, "Sex", **options)
    with pytest.raises(InputError, match="on no list"):
        evenhand.impact(gaps, "Sex", drop_missing=True, **options)
    found = evenhand.impact(gaps, "Sex", drop_missing=True, exclude={"Job": ""}, **options)
    assert (found.selected, found.total) == (15, 196)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"top": 10}, "--top-count 10"),
        ({"top_count": 0.5}, "number of people"),
        ({"top_count": 5, "threshold": 60}, "no other cut-off"),
        ({"top_within": "Job"}, "length of each list"),
        ({"top_within": "Sex", "top_count": 5}, "is a group"),
        ({"top_count": {"Clerk": 5}}, "--top-within"),
        ({"top_count": {"Clerk": 5}, "top_within": "Job"}, 'no number for "Captain" and "Driver"'),
        ({"top_count": {"Clark": 5}, "top_within": "Job"}, 'closest is "Clerk"'),
    ],
)
def test_options_that_make_no_list_are_refused(people, options, message):
    with pytest.raises(InputError, match=message):
        evenhand.impact(people, "Sex", **options, **SCORED)


def test_the_summary_states_the_rule_and_keeps_the_scoring_rates(people):
    law = {"sex": "Sex", "race": "Race", "about": ABOUT, **SCORED}
    found = evenhand.law144(people, top_count=7, top_within="Job", **law)
    assert found.rates[1] == evenhand.law144(people, **law).rates[0]
    page = " ".join(found.to_markdown().split())
    assert "the 7 with the highest scores on one of 3 separate lists" in page
    assert "(21 of 200)" in page
    assert "Job" not in page


def test_the_command_takes_a_number_for_each_job_and_its_result_loads(cli, people, tmp_path):
    people.to_csv(tmp_path / "a.csv")
    places = ["--top-count", "Captain=9", "--top-count", "Driver=10", "--top-count", "Clerk=2", "--top-within", "Job"]
    scored = ["--group", "Sex", "--score", "Score", "--favorable", "positive"]
    cli("impact", tmp_path / "a.csv", *scored, *places, "--json", tmp_path / "a.json", "--xlsx", tmp_path / "a.xlsx")
    assert [one.selected for one in evenhand.load_result(tmp_path / "a.json").lists] == [9, 2, 10]


def test_intervals_hold_the_rates_that_the_rule_gives_in_the_long_run():
    found = simulate(DESIGNS["two jobs of 40 and 80, top 10 of each"], 40)
    assert found.ratio_covered >= 0.9
    assert found.rates_covered >= 0.9
