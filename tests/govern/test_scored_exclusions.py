"""People who were scored, and whom a later status would leave out."""

import numpy as np
import pandas as pd
import pytest

import evenhand

ABOUT = {"tool": "T", "auditor": "A", "audit_date": "2026-03-31", "in_use_since": "2025-01-06"}
ABOUT |= {"data_source": "Records.", "data_explanation": "Everyone."}
SCORED = {"score": "Score", "favorable": "positive"}


def applicants(status):
    """Half of the women who pass have the status, and so have 50 people with no score."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"Sex": rng.choice(["Female", "Male"], 600), "Score": rng.integers(30, 90, 600) * 1.0})
    table.loc[:49, "Score"] = np.nan
    left = (table.Score >= 60) & (table.Sex == "Female") & (rng.random(600) < 0.5)
    return table.assign(Race="White", Status=np.where(left | table.Score.isna(), status, "Done"))


@pytest.mark.parametrize("rule", [{"threshold": 60}, {"top_count": 100}, {}])
@pytest.mark.parametrize("status", ["Withdrawn", "No Show", "Offer Declined", "WD"])
def test_a_status_that_takes_passes_is_refused(status, rule):
    table = applicants(status)
    scored = table.Score[table.Status == status].count()
    with pytest.raises(evenhand.InputError, match=f"{scored} applications with a score"):
        evenhand.impact(table, "Sex", exclude={"Status": status}, **SCORED, **rule)


def test_where_cannot_leave_them_out_either():
    with pytest.raises(evenhand.InputError, match="add --where Status=Withdrawn"):
        evenhand.impact(applicants("Withdrawn"), "Sex", where={"Status": "Done"}, threshold=60, **SCORED)


def test_the_advice_gives_the_rates_of_everyone_scored(tmp_path):
    table, path = applicants("Withdrawn"), tmp_path / "applicants.csv"
    table.to_csv(path, index=False)

    def summary(column, **options):
        about = ABOUT | {"reasons": {column: "Never assessed."}}
        return evenhand.law144(path, sex="Sex", race="Race", about=about, threshold=60, **SCORED, **options)

    with pytest.raises(evenhand.InputError, match="--missing Status=Withdrawn"):
        summary("Status", exclude={"Status": "Withdrawn"})
    women = summary("Score", missing={"Status": "Withdrawn"}, drop_missing=True).rates[0].tables[0].categories[1]
    assert women.rate.value == pytest.approx((table.Score[table.Sex == "Female"].dropna() >= 60).mean())


@pytest.mark.parametrize("no_score", [np.nan, 0, -1, "n/a", "left"])
def test_people_who_left_with_no_score_may_be_excluded(no_score):
    table = applicants("Withdrawn").astype({"Score": object})
    table.loc[table.Status == "Withdrawn", "Score"] = no_score
    found = evenhand.impact(table, "Sex", exclude={"Status": "Withdrawn"}, threshold=60, **SCORED)
    assert "with a score" not in " ".join(found.reading.text)


def test_scores_that_go_for_another_reason_are_counted():
    table = applicants("Done").dropna()
    table.loc[table.index[:40], "Status"] = "Duplicate"
    found = evenhand.impact(table, "Sex", exclude={"Status": "Duplicate"}, threshold=60, **SCORED)
    assert "leaves out 40 applications with a score" in " ".join(found.reading.text)
