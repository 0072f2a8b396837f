"""People who missed one sitting of a test, and may have come to another."""

import numpy as np
import pandas as pd
import pytest

import evenhand

ABOUT = {"tool": "T", "auditor": "A", "audit_date": "2026-03-31", "in_use_since": "2025-01-06"}
ABOUT |= {"data_source": "Records.", "data_explanation": "Everyone."}
LAW = {"sex": "Sex", "race": "Race", "about": ABOUT, "score": "Score", "threshold": 60, "favorable": "positive"}


@pytest.fixture
def people():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"ID": range(400), "Score": rng.integers(30, 90, 400), "Status": "Completed"})
    return table.assign(Sex=rng.choice(["Female", "Male"], 400), Race=rng.choice(["White", "Asian"], 400))


@pytest.fixture(params=["frame", "file"])
def summary_of(request, tmp_path):
    def run(parts, **options):
        data = pd.concat(parts).sample(frac=1, random_state=0)
        if request.param == "file":
            data.to_csv(tmp_path / "sittings.csv", index=False)
            data = tmp_path / "sittings.csv"
        reasons = dict.fromkeys(options.get("exclude") or ["Score"], "They did not finish.")
        law = LAW | {"about": ABOUT | {"reasons": reasons}}
        return evenhand.law144(data, application="ID", **options, **law)

    return run


@pytest.mark.parametrize("rows", [None, "reached"])
@pytest.mark.parametrize("retest", [None, "lowest"])
@pytest.mark.parametrize(("column", "score"), [("Status", np.nan), ("Status", 0), ("Score", "No show")])
def test_a_no_show_who_came_back_counts_by_the_score(people, summary_of, column, score, retest, rows):
    missed, sat = people[:100].assign(Status="No show", Score=score), people[40:]
    summary = summary_of([missed, sat], exclude={column: "No show"}, retest=retest, rows=rows)
    assert summary.rates[0].tables == evenhand.law144(sat, **LAW).rates[0].tables
    assert "60 applications with a missed sitting" in str(summary.to_dict())


@pytest.mark.parametrize(("column", "score"), [("Status", np.nan), ("Score", "Withdrawn")])
def test_a_withdrawal_in_a_history_does_not_take_a_score(people, summary_of, column, score):
    parts = [people[:100].assign(Status="Withdrawn", Score=score), people[40:]]
    options = {"exclude": {column: "Withdrawn"}, "retest": "highest", "rows": "reached"}
    with pytest.raises(evenhand.InputError, match="60 applications with a score"):
        summary_of(parts, **options)
    summary = summary_of(parts, missing={column: []}, **options)
    assert summary.rates[0].tables == evenhand.law144(people[100:], **LAW).rates[0].tables
    assert "60 applications with a score" in str(summary.to_dict())
    as_advised = summary_of(parts, missing={column: "Withdrawn"}, drop_missing=True, retest="highest", rows="reached")
    assert as_advised.rates[0].tables == evenhand.law144(people[40:], **LAW).rates[0].tables
