"""What a gate says of a threshold rule among the model's files, and an incumbent with words of its own."""

import numpy as np
import pandas as pd
import pytest

import evenhand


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
