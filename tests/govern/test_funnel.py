import numpy as np
import pandas as pd
import polars as pl
import pytest
from simulations.funnels import DESIGNS, STAGES, applicants, simulate

import evenhand
from evenhand import InputError


@pytest.fixture(scope="module")
def table():
    frame = pd.DataFrame(applicants(DESIGNS["two groups"], np.random.default_rng(1), penalty=0.6))
    return frame.assign(stage=frame.status.map(STAGES.index), group=frame.group.map({0: "m", 1: "f"}))


@pytest.fixture(scope="module")
def history(table):
    rows = table.loc[table.index.repeat(table.stage + 1)]
    return rows.assign(status=np.array(STAGES)[rows.groupby("person").cumcount()]).rename(columns={"person": "id"})


def funnel(data, **options):
    return evenhand.funnel(data, "group", **{"status": "status", "stages": STAGES} | options)


def counts(step):
    return {row.group["group"]: (row.selected, row.n) for row in step.tables[0].groups}


def test_each_step_counts_those_who_reached_its_start(table):
    for start, step in enumerate(funnel(table).steps):
        passed = (table[table.stage >= start].stage > start).groupby(table.group)
        assert counts(step) == {group: (own.sum(), len(own)) for group, own in passed}


def test_overall_is_the_impact_table_of_hires(table):
    hires = evenhand.impact(table.assign(hired=table.stage == 3), "group", decision="hired", favorable="positive")
    assert funnel(table).overall.tables[0].groups == hires.tables[0].groups


def test_the_step_with_the_gap_comes_first(table):
    first = funnel(table).findings[0]
    assert (first.start, first.group) == ("Screened", {"group": "f"})
    assert first.ratio.low < 0.6 < first.ratio.high


def test_the_undecided_passed_earlier_steps_and_leave_the_rest():
    data = {"group": ["f"] * 4, "status": ["Applied", "no", "Withdrew", "hired "], "n": [10, 5, 3, 2]}
    stages = {"Applied": [], "Interviewed": "No", "Hired": []}
    result = funnel(data, stages=stages, undecided={"Interviewed": "withdrew"}, count="n", rows="furthest")
    assert [counts(step)["f"] for step in [*result.steps, result.overall]] == [(10, 20), (2, 7), (2, 17)]
    assert result.groups[0].undecided == (0, 3, 0)


@pytest.fixture(scope="module")
def ended(table):
    """The last stage in one column, and how it ended in another. Women withdraw more often, at any stage."""
    withdrew = np.random.default_rng(2).random(len(table)) < np.where(table.group == "f", 0.3, 0.05)
    return table.assign(outcome=np.select([withdrew, table.stage == 3], ["Withdrawn", "Started"], "Rejected"))


def assert_withdrawals_are_undecided(result, ended):
    for start, step in enumerate(result.steps):
        decided = ended[(ended.stage > start) | ((ended.stage == start) & (ended.outcome != "Withdrawn"))]
        passed = (decided.stage > start).groupby(decided.group)
        assert counts(step) == {group: (own.sum(), len(own)) for group, own in passed}


@pytest.mark.parametrize("more", [{}, {"id": "person"}])
@pytest.mark.parametrize(
    "named", [{"undecided": {"outcome": "Withdrawn"}}, {"undecided": ["Withdrawn"], "disposition": "outcome"}]
)
def test_a_disposition_leaves_an_application_undecided_at_its_own_stage(ended, named, more):
    result = funnel(ended, **named, **more)
    assert_withdrawals_are_undecided(result, ended)
    assert any('"Rejected" and "Started": no change' in line for line in result.reading.text)


def test_a_disposition_in_a_history(ended, history):
    rows = history.assign(outcome=ended.outcome.where(ended.person > 9, "Test"))
    result = funnel(rows, application="id", undecided={"outcome": "Withdrawn"}, exclude={"outcome": "Test"})
    assert_withdrawals_are_undecided(result, ended[ended.person > 9])


@pytest.mark.parametrize("is_history", [False, True])
@pytest.mark.parametrize("word", ["Candidate Withdrew", "No Show", "Active", "Position Cancelled", ""])
def test_a_disposition_that_may_be_no_rejection_must_be_placed(table, ended, history, word, is_history):
    data = ended.assign(outcome=ended.outcome.replace("Withdrawn", word or None))
    options = {"disposition": "outcome"}
    if is_history:
        is_last = history.status.map(STAGES.index) == history.stage
        data = history.assign(outcome=data.outcome.loc[history.index].where(is_last, word or "Passed"))
        data.loc[~is_last & (word != "Active"), "outcome"] = "Passed"
        options["application"] = "id"
    stopped = ((ended.outcome == "Withdrawn") & (ended.stage < 3)).sum()
    with pytest.raises(InputError, match=rf'{word or "blank"}"? \({stopped} applications'):
        funnel(data, undecided=["Withdrawn"], **options)
    assert_withdrawals_are_undecided(funnel(data, undecided={"outcome": [word]}, **options), ended)
    as_rejections = funnel(data, stages=dict.fromkeys(STAGES, ()) | {"Applied": [word]}, **options)
    assert as_rejections.groups == funnel(table).groups


def test_blanks_are_the_rejections_where_only_withdrawals_are_noted(ended):
    noted = ended.assign(outcome=ended.outcome.where(ended.outcome == "Withdrawn"))
    result = funnel(noted, undecided={"outcome": "Withdrawn"})
    assert_withdrawals_are_undecided(result, ended)
    assert any("A blank: no change" in line for line in result.reading.text)


def test_the_opening_leads_with_the_finding_and_not_with_ratios_to_a_tiny_group():
    data = {"group": np.repeat(["White", "Black", "Tiny"], 2), "status": ["Applied", "Hired"] * 3}
    data["n"] = [1000, 1000, 800, 200, 1, 2]
    text = " ".join(str(funnel(data, stages=["Applied", "Hired"], count="n", rows="furthest")).split())
    assert (
        "intervals. At Applied to Hired, applications advanced less often for Black than for White. The impact ratio "
        "is under four-fifths for Black. 1 other ratio is under four-fifths, but chance could explain it."
    ) in text
    assert "White (0.75), against the highest rate, that of Tiny, which rests on only 2 of 3 applications" in text


def test_a_stage_that_only_the_disposition_names(ended):
    ended = ended.replace("Withdrawn", "Rejected")
    stages = [*STAGES, "Started"]
    with pytest.raises(InputError, match=r'"Started" is in no row of "status".*--disposition outcome'):
        funnel(ended, stages=stages)
    started = (ended.outcome == "Started").groupby(ended.group)
    result = funnel(ended, stages=stages, disposition="outcome")
    assert counts(result.overall) == {group: (own.sum(), len(own)) for group, own in started}


@pytest.mark.parametrize("form", ["frame", "file", "lazy"])
def test_a_status_that_only_another_column_holds_is_refused(ended, form, tmp_path):
    ended.to_csv(tmp_path / "a.csv", index=False)
    nested = ended.assign(skills=[["a"]] * len(ended))
    lazy = pl.DataFrame(nested.to_dict("list")).lazy()
    data = {"frame": nested, "file": tmp_path / "a.csv", "lazy": lazy}[form]
    with pytest.raises(InputError, match=r'"withdrawn" is in no row of "status", but it is in "outcome"'):
        funnel(data, undecided=["withdrawn"])
    assert any('undecided names "On hold"' in note for note in funnel(data, undecided=["On hold"]).notes)


def test_leaving_out_withdrawals_points_to_undecided(ended):
    notes = funnel(ended, exclude={"outcome": "Withdrawn"}).notes
    assert any("--undecided outcome=Withdrawn" in note for note in notes)


def test_undecided_names_a_stage_or_a_column(ended):
    with pytest.raises(InputError, match=r'not a stage or a column. The closest is "Screened"'):
        funnel(ended, undecided={"Screend": "Withdrawn"})


def test_a_status_with_no_stage_is_refused(table):
    with pytest.raises(InputError, match=r'(?s)"Screened" \(\d.*--stage Applied=Screened'):
        funnel(table, stages=["Applied", "Interviewed", "Hired"])


@pytest.mark.parametrize("options", [{}, {"id": "id"}])
def test_a_history_is_not_read_as_applications(history, options):
    with pytest.raises(InputError, match="give --application id "):
        funnel(history, **options)


def test_a_history_with_repeats_and_skipped_stages_gives_the_same_steps(table, history):
    skipping = history[(history.status != "Screened") | (history.stage < 3)]
    untidy = pd.concat([skipping, skipping.head(500).assign(group=None)]).sample(frac=1, random_state=0)
    assert funnel(untidy, application="id").groups == funnel(table).groups


@pytest.fixture(scope="module")
def two_jobs(history):
    """Each person has applied twice, to different requisitions."""
    order = history.id.groupby(history.group).rank(method="dense").astype(int)
    return history.assign(id=history.group + (order // 2).astype(str), Req=order % 2)


@pytest.mark.parametrize("options", [{"id": "id", "rows": "reached"}, {"application": "id"}])
def test_applications_to_different_jobs_are_not_merged(two_jobs, options):
    with pytest.raises(InputError, match="apart with --application id --application Req"):
        funnel(two_jobs, **options)


def test_an_id_that_starts_twice_is_refused_whatever_the_job_is_called(two_jobs):
    with pytest.raises(InputError, match='"Applied" is there more than once'):
        funnel(two_jobs.rename(columns={"Req": "Stelle"}), id="id", rows="reached")


def test_applications_are_told_apart_by_the_job(table, two_jobs):
    assert funnel(two_jobs, application=["id", "Req"]).groups == funnel(table).groups
    assert funnel(two_jobs, id="id", control="Req", rows="reached").groups == funnel(table).groups
    assert funnel(two_jobs, id="id", application="id").applications == two_jobs.id.nunique()


def test_a_job_that_is_on_only_some_rows_does_not_split_an_application(table, history):
    sparse = history.assign(job=np.where(history.status == "Applied", history.id % 3, np.nan))
    assert funnel(sparse, id="id", control="job", rows="reached").groups == funnel(table).groups


def test_a_history_is_kept_or_left_out_by_whole_applications(table, history):
    dated = history.assign(month=history.id % 2 + history.status.map(STAGES.index))
    kept = funnel(dated, application="id", where={"month": "0"})
    assert kept.groups == funnel(table[table.person % 2 == 0]).groups


def test_a_bare_rejection_gets_its_form_and_is_not_listed_at_the_first_stage(table, history):
    rejected = pd.concat([history, history[history.stage < 3].drop_duplicates("id").assign(status="Rejected")])
    with pytest.raises(InputError, match=r"(?s)In a history.*--stage Applied=Rejected"):
        funnel(rejected, application="id")
    found = funnel(rejected, application="id", stages=dict.fromkeys(STAGES, ()) | {"Applied": "Rejected"})
    assert found.groups == funnel(table).groups
    assert f"Stage 1, Applied: 4,000 reached it, and {(table.stage == 0).sum():,} ended there." in found.reading.text


def test_rows_of_a_history_with_no_status_or_id_are_refused_or_left_out(table, history):
    for blank in ("status", "id"):
        gaps = pd.concat([history, history.head(3).assign(**{blank: None})])
        with pytest.raises(InputError, match=f'"{blank}" is missing'):
            funnel(gaps, id="id", rows="reached")
        assert funnel(gaps, id="id", rows="reached", drop_missing=True).groups == funnel(table).groups


def test_a_withdrawal_in_a_history_is_at_the_furthest_stage():
    data = {"id": [1, 1, 1, 2], "group": ["f"] * 4, "status": ["Applied", "Screened", "Withdrew", "Applied"]}
    assert funnel(data, id="id", rows="reached", undecided=["Withdrew"]).groups[0].undecided == (0, 1, 0, 0)
    with pytest.raises(InputError, match="--undecided Withdrew"):
        funnel(data, id="id", rows="reached", exclude={"status": ["Withdrew"]})


def test_running_counts_must_be_stated_and_give_the_same_steps(table, history):
    running = history.groupby(["group", "status"]).size().rename("n").reset_index()
    with pytest.raises(InputError, match="two ways"):
        funnel(running, count="n")
    assert funnel(running, count="n", rows="reached").steps == funnel(table).steps
    with pytest.raises(InputError, match="More people went on"):
        funnel(running, count="n", rows="reached", stages=STAGES[::-1])


def test_a_gap_that_comes_from_the_choice_of_job_is_no_finding_within_jobs():
    data = {"group": list("ffffmmmm"), "job": list("aabbaabb"), "status": ["Applied", "Hired"] * 4}
    data["n"] = [810, 90, 50, 50, 90, 10, 450, 450]
    options = {"stages": ["Applied", "Hired"], "count": "n", "rows": "furthest"}
    assert funnel(data, **options).findings
    assert not funnel(data, control="job", **options).findings


def test_the_command_gives_the_same_and_its_result_loads(cli, table, tmp_path):
    table.to_csv(tmp_path / "a.csv")
    stages = [word for stage in STAGES for word in ("--stage", stage)]
    outputs = ["--json", tmp_path / "a.json", "--html", tmp_path / "a.html"]
    done = cli("funnel", tmp_path / "a.csv", "--group", "group", "--status", "status", *stages, *outputs)
    assert "Screened to Interviewed" in done.out
    assert evenhand.load_result(tmp_path / "a.json").findings == funnel(table).findings


def test_false_findings_are_rare_and_a_gap_is_found():
    assert simulate(DESIGNS["seven groups, some tiny"], 60)[0] <= 0.05
    assert simulate(DESIGNS["two groups"], 20, penalty=0.7)[1] >= 0.9
