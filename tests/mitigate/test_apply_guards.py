"""`evenhand apply` on days that are not like the data of the fit."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit

from evenhand import InputError
from evenhand.mitigate import GroupThresholds, ThresholdRule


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
    assert "Far outside that: 1 of 1." in applied(cli, scores, scores[:1].assign(score=1.2)).out
    assert "scale of the fit" in applied(cli, scores, scores[:1].assign(score=1e300)).err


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


@pytest.fixture
def risks(scores):
    """Skewed, as most risks are, and with a few people of no known sex."""
    rng = np.random.default_rng(1)
    score = rng.beta(1, 3, 2000)
    return scores.assign(score=score, y=rng.random(2000) < score, sex=scores.sex.mask(scores.index % 40 == 0))


BROKEN = {
    "is -999 in 100 rows": lambda table: table.assign(score=table.score.mask(table.index % 20 == 0, -999)),
    "is 9999 in 1,000 rows": lambda table: table.assign(score=table.score.mask(table.index % 2 == 0, 9999)),
    "has -1,": lambda table: table[1:2].assign(score=-1),
    "runs from 20 to 20,": lambda table: table[1:2].assign(score=20.0),
    "mirror image": lambda table: table.assign(score=1 - table.score),
    "runs from 0 to 0,": lambda table: table.assign(score=0),
    "missing in 2,000 of 2,000 rows, and was in 2.5%": lambda table: table.assign(sex=None),
    "missing in 1,500 of 2,000 rows": lambda table: table.assign(sex=table.sex.where(table.index % 4 == 1)),
}


@pytest.mark.parametrize("fault", BROKEN)
def test_a_broken_feed_is_refused_in_every_interface_until_it_is_taken_as_it_is(cli, risks, tmp_path, fault):
    new = BROKEN[fault](risks)
    refusal = applied(cli, risks, new).err
    assert fault in refusal
    assert not (tmp_path / "out.csv").exists()
    column = refusal.partition("--as-is ")[2].split()[0]
    assert applied(cli, risks, new, "--as-is", column).status == 0

    rule = ThresholdRule.load("rule.json")
    estimator = GroupThresholds(confidence=None).fit(risks.score, risks.y, risks.sex)
    for decide in (rule.decide, estimator.predict):
        with pytest.raises(InputError, match=fault):
            decide(new.score, new.sex)
        assert len(decide(new.score, new.sex, as_is=True)) == len(new)


def test_rows_with_a_code_go_undecided_as_the_error_advises(cli, risks):
    new = BROKEN["is -999 in 100 rows"](risks)
    assert "--missing score=-999, with --drop-missing" in applied(cli, risks, new).err
    assert applied(cli, risks, new, "--missing", "score=-999", "--drop-missing").status == 0
    assert pd.read_csv("out.csv").decision.isna().equals(new.score == -999)


def test_a_rule_with_no_record_of_its_fit_refuses_a_code_and_a_blank_attribute(risks):
    rule = ThresholdRule([{"sex": "f"}, {"sex": "m"}, {"sex": None}], [((0.3, 1.0),)] * 3)
    with pytest.raises(InputError, match="is -999 in 100 rows"):
        rule.decide(BROKEN["is -999 in 100 rows"](risks).score, risks.sex)
    with pytest.raises(InputError, match="missing in 2,000 of 2,000 rows"):
        rule.decide(risks.score, [None] * 2000)


def test_an_honest_shift_and_a_small_batch_are_decided(cli, risks):
    riskier = applied(cli, risks, risks.nlargest(700, "score"))
    assert riskier.status == 0
    assert "The rule's limit may not hold" in riskier.out
    assert applied(cli, risks, risks.assign(sex=risks.sex.mask(risks.index % 3 == 0))).status == 0
    assert applied(cli, risks, risks[:10].assign(sex=None, score=1 - risks.score)).status == 0


def test_other_names_for_the_groups_are_read_as_the_error_advises(cli, scores):
    applied(cli, scores, scores)
    usual = pd.read_csv("out.csv").decision
    new = scores.assign(sex=scores.sex.map({"f": "Woman", "m": "Man"}))
    advice = "--same sex=Man=m --same sex=Woman=f"
    assert advice in applied(cli, scores, new, "--drop-missing").err
    assert applied(cli, scores, new, *advice.split()).status == 0
    assert pd.read_csv("out.csv").decision.equals(usual)


def test_most_rows_never_go_undecided_for_their_groups(cli, scores):
    new = scores.assign(sex=scores.sex.map({"f": 1, "m": 2}).astype(str).where(scores.index >= 50, scores.sex))
    refusal = applied(cli, scores, new, "--drop-missing").err
    assert "--same sex=1=GROUP" in refusal
    assert "--drop-missing" not in refusal


@pytest.mark.parametrize(
    ("scale", "foreign", "honest"), [((0, 1), 35.0, 1.0), ((300, 550), 0.6, 900), ((0, 100), 640, 0.6)]
)
def test_one_score_on_another_scale_is_refused(scores, scale, foreign, honest):
    start, width = scale
    rule = GroupThresholds(confidence=None).fit(start + width * scores.score, scores.y, scores.sex).rule_
    with pytest.raises(InputError, match="scale of the fit"):
        rule.decide([foreign], ["f"])
    assert len(rule.decide([honest], ["f"])) == 1


@pytest.mark.parametrize("person", [(0.6, "f"), ([0.6], "f"), (0.6, ["f"])])
def test_one_person_must_come_in_lists(person):
    with pytest.raises(InputError, match="lists of one"):
        ThresholdRule([{"sex": "f"}], [((0.3, 1.0),)]).decide(*person)


def test_names_that_do_differ_get_only_advice_that_works(cli, scores):
    few = scores.assign(sex=scores.sex.mask(scores.index < 50, "Woman"))
    advice = applied(cli, scores, few).err.partition("empty decision: ")[2].strip().removesuffix(".")
    assert applied(cli, scores, few, *advice.split()).status == 0
    assert pd.read_csv("out.csv").decision.isna().sum() == 50
    assert "Woman=Woman" not in applied(cli, scores, scores.assign(sex="Woman")).err


def test_a_policy_may_name_the_rule_that_is_still_to_be_fitted(cli, scores, tmp_path):
    scores.to_csv("fitted.csv", index=False)
    (tmp_path / "policy.toml").write_text(
        'format = 1\n[model]\nname = "m"\nfiles = ["rule.json"]\n'
        '[data]\ngroups = ["sex"]\ndecision = "d"\nlabel = "y"\nfavorable = "positive"\n'
        '[[limit]]\ncriterion = "four_fifths"\n'
    )
    command = ["mitigate", "fitted.csv", "--policy", "policy.toml", "--score", "score", "--out", "rule.json"]
    assert cli(*command).status == 0
    assert "would be lost" in cli(*command).err
