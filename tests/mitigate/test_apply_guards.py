"""`evenhand apply` on days that are not like the data of the fit."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit


@pytest.fixture
def scores(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    score = rng.beta(2, 2, 2000)
    return pd.DataFrame({"sex": rng.choice(["f", "m"], 2000), "score": score, "y": rng.random(2000) < score})


def applied(cli, fitted, new, *options):
    fitted.to_csv("fitted.csv", index=False)
    new.to_csv("new.csv", index=False)
    command = "mitigate fitted.csv --group sex --score score --label y --no-certify --budget 0.5 --out rule.json"
    assert cli(*command.split()).status == 0
    return cli("apply", "new.csv", "--rule", "rule.json", "--out", "out.csv", *options)


def test_scores_on_another_scale_are_refused(cli, scores, tmp_path):
    percent = scores.assign(score=100 * scores.score)
    for fitted, new in [(scores, percent), (percent, scores), (scores, scores.assign(score=logit(scores.score)))]:
        assert "Put them on the scale of the fit" in applied(cli, fitted, new).err
        assert not (tmp_path / "out.csv").exists()


def test_a_batch_of_weak_applicants_is_decided_and_a_stray_score_gets_a_note(cli, scores):
    done = applied(cli, scores[:1000], scores[1000:].nsmallest(30, "score"))
    assert done.out.startswith("0 of 30 ")
    assert "Note" not in done.out
    assert "Far outside that: 1 of 1." in applied(cli, scores, scores[:1].assign(score=55)).out


def test_people_with_no_rule_go_undecided_only_on_request(cli, scores):
    applied(cli, scores, scores)
    usual = pd.read_csv("out.csv").decision
    new = scores.copy()
    new.loc[:39, "sex"] = None
    new.loc[40, "sex"] = "x"
    refusal = applied(cli, scores, new).err
    assert "(41 rows)" in refusal
    assert "--drop-missing" in refusal

    done = applied(cli, scores, new, "--drop-missing")
    decided = pd.read_csv("out.csv").decision
    assert decided[:41].isna().all()
    assert (decided[41:] == usual[41:]).all()
    assert done.out.startswith(f"{usual[41:].sum():,} of 1,959 ")
    assert applied(cli, scores, new.assign(sex="x"), "--drop-missing").status == 2


def test_a_quiet_day_is_accepted_on_request(cli, scores):
    assert "--allow-empty" in applied(cli, scores, scores[:0]).err
    assert applied(cli, scores, scores[:0], "--allow-empty").status == 0
    written = pd.read_csv("out.csv")
    assert list(written) == [*scores, "decision", "decision_probability"]
    assert written.empty
    assert applied(cli, scores, scores[:0].drop(columns="score"), "--allow-empty").status == 2
