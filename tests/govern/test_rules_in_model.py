"""What a gate says of a threshold rule among the model's files, and an incumbent with words of its own."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import evenhand
from evenhand.mitigate import ThresholdRule


def policy(**gate):
    return {
        "format": 1,
        "model": {"name": "credit", "files": ["rule.json", "absent.json"]},
        "data": {"groups": "sex", "decision": "decision", "favorable": "positive"},
        "limit": [{"criterion": "four_fifths"}],
        "gate": gate,
    }


@pytest.fixture
def decided(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    sex = rng.choice(["f", "m"], 3000)
    score = 0.7 * rng.random(3000) + 0.3 * (sex == "m")
    table = pd.DataFrame({"sex": sex, "score": score, "repaid": rng.random(3000) < score})
    table["old"] = np.select([score > 0.5, score > 0.2], ["Approved", "Denied"], "Declined")
    table.to_csv("scores.csv", index=False)
    assert (
        cli(
            *["mitigate", "scores.csv", "--group", "sex", "--score", "score", "--label", "repaid", "--out", "rule.json"]
        ).status
        == 0
    )
    assert cli(*["apply", "scores.csv", "--rule", "rule.json", "--out", "decided.csv"]).status == 0
    return pd.read_csv("decided.csv")


def test_the_verdict_says_that_cut_offs_differ_and_that_these_rows_fitted_them(decided):
    gated = evenhand.gate(decided.sample(frac=1, random_state=0), policy())
    text = " ".join(str(gated).split())
    assert gated.verdict == "pass"
    assert "The cut-off in rule.json depends on sex" in text
    assert "the very rows that rule.json was fitted on" in text


def test_the_column_that_apply_adds_is_not_quoted_as_a_mark(decided):
    text = " ".join(str(evenhand.gate(decided, policy())).split())
    assert "given the positive decision" in text
    assert 'marked "decision"' not in text


def test_other_rows_are_not_taken_for_the_fitted_ones(decided):
    for other in (decided.assign(score=decided.score**2), decided[:2000], decided.drop(columns="score")):
        (rule,) = evenhand.gate(other, policy()).rules
        assert rule.differs
        assert not rule.fitted_on_evidence


def test_an_incumbent_in_other_words_is_read_as_the_error_advises(decided):
    with pytest.raises(evenhand.InputError, match=r"under \[gate\]: incumbent_positive"):
        evenhand.gate(decided, policy(), incumbent="old")
    named = policy(incumbent_positive=["Approved"], incumbent_negative=["Denied", "Declined"])
    rates = (decided.old == "Approved").groupby(decided.sex).mean()
    (check,) = evenhand.gate(decided, named, incumbent="old").limits
    assert check.incumbent.estimate.value == pytest.approx(rates.f / rates.m)


def rule_with(steps, groups=("f", "m"), **about):
    return ThresholdRule([{"sex": name} for name in groups], steps, about={"score": "score", **about})


@pytest.fixture
def scored(tmp_path, monkeypatch):
    """Decisions of one cut-off, at 0.5."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    score = rng.random(6000)
    return pd.DataFrame({"sex": rng.choice(["f", "m"], 6000), "score": score, "decision": score >= 0.5})


def test_decisions_of_another_rule_cannot_pass(scored):
    rule_with([((0.52, 1.0),), ((0.5, 1.0),)]).save("rule.json")
    differing = ((scored.sex == "f") & scored.score.between(0.5, 0.52)).sum()
    gated = evenhand.gate(scored, policy())
    assert gated.verdict == "inconclusive"
    assert f"decisions of rule.json: {differing} of 6,000 differ" in " ".join(str(gated).split())
    assert evenhand.gate(scored.drop(columns="score"), policy()).verdict == "pass"


def test_a_few_overrides_pass_and_are_counted(scored):
    rule_with([((0.5, 1.0),)] * 2).save("rule.json")
    gated = evenhand.gate(scored.assign(decision=scored.decision ^ (scored.index < 60)), policy())
    assert gated.verdict == "pass"
    assert "as if overridden: 60 of 6,000" in " ".join(str(gated).split())


@pytest.mark.parametrize("decimals", [1, 9])
def test_any_draws_pass_but_not_those_of_another_chance(scored, decimals):
    scored["score"] = scored.score.round(decimals)
    drawing = rule_with([((0.3, 0.5), (0.7, 1.0))] * 2)
    drawing.save("rule.json")
    for seed in range(5):
        scored["decision"] = replace(drawing, seed=seed).decide(scored.score, scored.sex)
        assert evenhand.gate(scored, policy()).rules[0].replay.differing == 0
    replace(drawing, keyed_on="id").save("rule.json")
    scored["decision"] = scored.score >= 0.3
    assert evenhand.gate(scored, policy()).verdict == "inconclusive"


def test_a_rule_is_replayed_as_it_reads_the_table(cli, scored):
    rng = np.random.default_rng(1)
    table = scored.drop(columns="decision").assign(age=rng.integers(18, 70, 6000), bad=rng.random(6000) < scored.score)
    table.loc[:299, "sex"] = ["x", "Woman", "?!"] * 100
    table.to_csv("scores.csv", index=False)
    fit = "--group sex --group age --bins age=40 --same sex=Woman=f --missing sex=?! --score score --label bad"
    assert cli("mitigate", "scores.csv", *fit.split(), "--no-certify", "--favorable", "negative", "--out", "rule.json")
    assert cli("apply", "scores.csv", "--rule", "rule.json", "--out", "flagged.parquet", "--as", "flag").status == 0
    flagged = pd.read_parquet("flagged.parquet")
    flagged.assign(decision=1 - flagged.flag).to_csv("decided.csv", index=False)
    rules = policy()
    rules["data"] |= {"missing": {"sex": ["x", "Woman", "?!"]}, "where": {"age": ["30..69"]}}
    replay = evenhand.gate("decided.csv", rules).rules[0].replay
    assert replay.rows == (table.age >= 30).sum()
    assert replay.differing == 0


def test_each_of_several_rules_may_decide_some_rows(scored):
    rule_with([((0.4, 1.0),)] * 2).save("rule.json")
    rule_with([((0.6, 1.0),)] * 2).save("absent.json")
    by_product = scored.score >= np.where(scored.index % 2, 0.4, 0.6)
    assert evenhand.gate(scored.assign(decision=by_product), policy()).verdict == "pass"
    assert evenhand.gate(scored.assign(decision=scored.score >= 0.3), policy()).verdict == "inconclusive"


def text_of_gate(table, **data):
    rules = policy()
    rules["data"] |= data
    gated = evenhand.gate(table, rules)
    return gated.verdict, " ".join(str(gated).split())


@pytest.mark.parametrize(("name", "offered"), [("Woman", "f"), ("B", "GROUP")])
def test_a_group_under_another_name_cannot_pass_until_the_policy_reads_it(scored, name, offered):
    rule_with([((0.52, 1.0),), ((0.5, 1.0),)]).save("rule.json")
    respelt = scored.replace({"sex": {"f": name}})
    verdict, text = text_of_gate(respelt)
    assert verdict == "inconclusive"
    assert f"{(scored.sex == 'f').sum():,} decisions could not be checked" in text
    assert f'same = {{ "sex" = {{ "{name}" = "{offered}" }} }}' in text
    assert "of 6,000 differ" in text_of_gate(respelt, same={"sex": {name: "f"}})[1]
    assert text_of_gate(respelt, same={"sex": {name: name}})[0] == "pass"


def test_evidence_with_none_of_the_rules_groups_cannot_pass(scored):
    rule_with([((0.5, 1.0),)] * 2, groups=("A", "B")).save("rule.json")
    verdict, text = text_of_gate(scored)
    assert verdict == "inconclusive"
    assert "6,000 decisions could not be checked" in text


def test_a_few_rows_of_a_new_group_are_only_counted(scored):
    rule_with([((0.5, 1.0),)] * 2).save("rule.json")
    replay = evenhand.gate(scored.assign(sex=scored.sex.mask(scored.index < 3, "x")), policy()).rules[0].replay
    assert replay.unchecked == 3
    assert not replay.unknown


def test_too_many_overrides_are_put_down_to_their_group_and_kept(cli, scored):
    rule_with([((0.5, 1.0),)] * 2).save("rule.json")
    is_woman = scored.sex == "f"
    allowed = int(0.02 * scored.decision[is_woman].sum())
    scored.loc[scored.index[is_woman & ~scored.decision][:50], "decision"] = True
    verdict, text = text_of_gate(scored)
    assert verdict == "inconclusive"
    assert f"+50 for f ({allowed} allowed)" in text
    assert "apply --as by_rule" in text
    scored.to_csv("recorded.csv", index=False)
    assert cli("apply", "recorded.csv", "--rule", "rule.json", "--out", "both.csv", "--as", "by_rule").status == 0
    assert text_of_gate("both.csv", decision="by_rule")[0] == "pass"


def test_the_verdict_says_which_decisions_were_not_checked(scored):
    rule_with([((0.5, 1.0),)] * 2).save("rule.json")
    assert "not checked against" not in text_of_gate(scored)[1]
    unchecked = 'The decisions were not checked against rule.json. That needs the score "score" and "sex"'
    assert unchecked in text_of_gate(scored.drop(columns="score"))[1]
    assert unchecked in text_of_gate(scored.rename(columns={"sex": "gender"}), groups="gender")[1]
    assert "or a known group: 70." in text_of_gate(scored.assign(score=scored.score.mask(scored.index < 70)))[1]
