"""Which groups `compare` and the command hold against which."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from evenhand.mitigate import ThresholdRule, compare

POLICY = """
format = 1

[model]
name = "loans"

[data]
groups = {groups}
score = "score"
threshold = 0.5
label = "repaid"
favorable = "positive"
{reference}

[[limit]]
criterion = "demographic_parity"
max_difference = 0.1
"""
COLUMNS = ["--group", "race", "--score", "score", "--label", "repaid", "--tolerance", "0.1"]


@pytest.fixture
def loans():
    """Group b's approval rate lies 20 points above a's and as far below c's."""
    random = np.random.default_rng(0)
    place = random.integers(0, 3, 48_000)
    score = expit(2 * random.normal(0.5 * (place - 1)))
    return pd.DataFrame(
        {
            "race": np.array(["a", "b", "c"])[place],
            "sex": random.choice(["f", "m"], len(place)),
            "score": score,
            "repaid": (random.random(len(place)) < score).astype(int),
        }
    )


def fit(cli, folder, loans, *options, groups=None, reference=""):
    loans.to_csv(folder / "loans.csv", index=False)
    if groups:
        (folder / "policy.toml").write_text(POLICY.format(groups=groups, reference=reference))
        options = (*options, "--policy", folder / "policy.toml")
    run = cli("mitigate", folder / "loans.csv", *options, "--out", folder / "rule.json")
    assert run.status == 0, run
    return ThresholdRule.load(folder / "rule.json")


@pytest.mark.parametrize("source", ["option", "policy"])
def test_the_command_holds_groups_against_the_reference(cli, tmp_path, loans, source):
    if source == "option":
        rule = fit(cli, tmp_path, loans, *COLUMNS, "--reference", "race=b", "--no-certify")
    else:
        rule = fit(cli, tmp_path, loans, "--no-certify", groups=["race"], reference='reference = { race = "b" }')
    rates = loans.assign(approved=rule.decide(loans.score, loans.race)).groupby("race").approved.mean()
    assert (rates - rates["b"]).abs().max() < 0.102
    assert rates["c"] - rates["a"] > 0.18


def test_a_reference_intersection_does_not_stand_in_for_each_attribute_alone(cli, tmp_path, loans):
    reference = 'reference = { race = "b", sex = "m" }'
    rule = fit(cli, tmp_path, loans, "--no-certify", groups=["race", "sex"], reference=reference)
    assert rule.about.certificate.reference is None


def test_a_few_people_with_an_attribute_missing_do_not_block_a_policys_certificate(cli, tmp_path, loans):
    loans.loc[:19, "race"] = None
    loans.loc[20:29, "sex"] = None
    rule = fit(cli, tmp_path, loans, groups=["race", "sex"])
    assert rule.about.certificate.certified
    partly_known = {steps for group, steps in zip(rule.groups, rule.steps, strict=True) if None in group.values()}
    assert len(partly_known) == 1
    assert len(rule.decide(loans.score, loans[["race", "sex"]])) == len(loans)


def test_many_people_with_an_attribute_missing_stay_within_the_others_limit(cli, tmp_path, loans):
    loans.loc[:32_000, "sex"] = None
    rule = fit(cli, tmp_path, loans, "--no-certify", groups=["race", "sex"])
    rates = loans.assign(approved=rule.decide(loans.score, loans[["race", "sex"]])).groupby("race").approved.mean()
    assert rates.max() - rates.min() < 0.102


def test_a_comparison_measures_from_the_reference(loans):
    settings = {"methods": ["group_thresholds"], "tolerances": [0.1], "confidence": None, "favorable": "positive"}
    found = compare(
        LogisticRegression(), loans[["score"]], loans.repaid, loans.race, reference={"race": "b"}, **settings
    )
    baseline, mitigated = found.candidates
    assert baseline.difference.value == pytest.approx(0.19, abs=0.04)
    assert baseline.ratio.value == pytest.approx(0.31 / 0.5, abs=0.06)
    assert mitigated.difference.value == pytest.approx(0.1, abs=0.03)
    change = mitigated.difference_change
    assert change.value == pytest.approx(mitigated.difference.value - baseline.difference.value)
    assert change.low < change.value < change.high < 0
    assert "Gaps are from race: b." in " ".join(str(found).split())
