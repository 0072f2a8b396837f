"""`evenhand mitigate` on a lender's export, and `apply` with the rule that it saves."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from evenhand.mitigate import ThresholdRule

RANDOM = np.random.default_rng(0)
SEX = RANDOM.choice(["f", "m", "9", "Decline to state"], 3000, p=[0.45, 0.45, 0.05, 0.05])
RISK = (RANDOM.beta(2, 3, 3000) + 0.1 * (SEX == "f")).clip(0, 1).round(2)
EXPORT = pd.DataFrame(
    {
        "id": range(3000),
        "sex": SEX,
        "risk": RISK,
        "default": (RANDOM.random(3000) < RISK).astype(int),
        "status": np.where(RISK < 0.4, "Approved", "Denied"),
    }
)
EXPORT.loc[::10, "status"] = "Withdrawn"
KEPT = EXPORT[EXPORT.status != "Withdrawn"]
COMMON = ("--group", "sex", "--id", "id", "--favorable", "positive", "--no-certify")
AS_EXPORTED = (
    *("--score", "risk", "--score-direction", "opposite", "--label", "default", "--label-direction", "opposite"),
    *("--missing", "sex=9", "--exclude", "status=Withdrawn"),
)
POLICY = """
format = 1
model = { name = "loans", files = ["deployed.json"] }
limit = [{ criterion = "demographic_parity", max_difference = 0.05 }]

[data]
groups = ["sex"]
decision = "status"
positive = { status = ["Approved"] }
favorable = "positive"
score = "risk"
score_direction = "opposite"
label = "default"
label_direction = "opposite"
missing = { sex = ["9"] }
exclude = { status = ["Withdrawn"] }
separator = "::"
"""


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    EXPORT.to_csv("export.csv", index=False)
    Path("export.dat").write_text(EXPORT.to_csv(index=False).replace(",", "::"), encoding="utf-8")
    Path("policy.toml").write_text(POLICY, encoding="utf-8")
    Path("deployed.json").write_text("{}", encoding="utf-8")


def decisions(cli, file, rule):
    assert cli("apply", file, "--rule", rule, "--out", "out.csv").status == 0
    return pd.read_csv("out.csv").set_index("id").decision


@pytest.mark.parametrize("present", [False, True])
def test_an_export_gets_the_decisions_of_the_clean_file(cli, present):
    clean = KEPT.assign(sex=KEPT.sex.where(KEPT.sex.isin(["f", "m"])), merit=1 - KEPT.risk, repaid=1 - KEPT.default)
    clean.to_csv("clean.csv", index=False)
    low, high = [("--never-lower", "--threshold", edge) if present else () for edge in (0.405, 0.595)]
    cli("mitigate", "clean.csv", *COMMON, "--score", "merit", "--label", "repaid", *high, "--out", "clean.json")
    cli("mitigate", "export.csv", *COMMON, *AS_EXPORTED, *low, "--out", "rule.json")
    expected = decisions(cli, "clean.csv", "clean.json")
    assert decisions(cli, "export.csv", "rule.json")[KEPT.id].tolist() == expected.tolist()


def test_a_rule_for_low_scores_says_so_and_cannot_pass_for_format_1(cli):
    result = cli("mitigate", "export.csv", *COMMON, *AS_EXPORTED, "--out", "rule.json")
    assert "f: accept below 0." in result.out
    assert "Left out: 300 rows" in result.out
    assert "People: 2,700 rows" in result.out
    assert "do not tell" not in result.out
    assert json.loads(Path("rule.json").read_text(encoding="utf-8"))["format"] == 2
    assert ThresholdRule.load("rule.json").decide([0.01, 0.99, 0.01], ["f", "f", 9], ids=[1, 2, 3]).tolist() == [
        1,
        0,
        1,
    ]


def test_a_policy_gives_the_rule_that_its_options_give(cli):
    cli("mitigate", "export.csv", *COMMON, *AS_EXPORTED, "--out", "flags.json")
    cli("mitigate", "export.dat", "--policy", "policy.toml", "--id", "id", "--no-certify", "--out", "policy.json")
    assert ThresholdRule.load("policy.json") == ThresholdRule.load("flags.json")


@pytest.mark.parametrize("out", ["deployed.json", "policy.toml", "export.dat"])
def test_a_file_that_is_needed_is_not_overwritten(cli, out):
    before = Path(out).read_bytes()
    assert cli("mitigate", "export.dat", "--policy", "policy.toml", "--no-certify", "--out", out).status == 2
    assert Path(out).read_bytes() == before


def test_missing_values_are_written_as_they_were(cli):
    cli("mitigate", "export.csv", *COMMON, *AS_EXPORTED, "--out", "rule.json")
    decisions(cli, "export.csv", "rule.json")
    assert pd.read_csv("out.csv")[EXPORT.columns].equals(EXPORT)


def test_a_code_for_an_unknown_age_is_not_put_into_a_range(cli):
    EXPORT.assign(age=np.resize([20, 50, 999], 3000)).to_csv("ages.csv", index=False)
    ages = ("--group", "age", "--bins", "age=40", "--missing", "age=999")
    cli("mitigate", "ages.csv", *ages, *AS_EXPORTED, "--no-certify", "--out", "rule.json")
    result = cli("apply", "ages.csv", "--rule", "rule.json", "--out", "out.csv")
    assert "1,000 people of no known group" in result.out
