"""The main jobs on real mortgage records, as a lender's system would export them.

The clean file says everything in Evenhand's plain terms. The export has status codes, withdrawn files, placeholders,
a default flag, a probability of default and US dates. Each command gets from one to the other only by options that
its own refusals offer.
"""

import hashlib
import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

ANSWERS = {
    '"action" holds': [
        "--positive action=1",
        "--positive action=2",
        "--negative action=3",
        "--exclude action=4",
        "--exclude action=5",
    ],
    '"default" holds': ["--missing default=-1"],
    'The label "default"': ["--label-direction opposite"],
    'The score "pd"': ["--score-direction opposite"],
    '"date"': ['--date-format "%m/%d/%Y"'],
}
"""What the lender knows: for a phrase of a refusal, which of the options that it offers are true."""

CLEAN = {"decision": "approved", "label": "repaid", "score": "score"}
EXPORT = {"decision": "action", "label": "default", "score": "pd"}


@pytest.fixture(scope="module")
def files(real_data, tmp_path_factory):
    """The paths of the clean file and the export. The model, the dates and the withdrawals are made up."""
    loans = pd.read_csv(real_data / "hmda_high_priced.csv.gz")
    rng, size = np.random.default_rng(0), len(loans)
    risk = -2.6 + 0.9 * loans.loan_to_value_ratio_std + 0.3 * loans.debt_to_income_ratio_std
    chance = (1 / (1 + np.exp(-risk))).round(3)
    approved = chance < 0.12
    days = pd.Series(pd.Timestamp("2026-01-01") + pd.to_timedelta(rng.integers(0, 365, size), "D"))
    default = loans.high_priced.mask(rng.random(size) < 0.03).astype("Int64")
    clean = {"race": loans.race, "sex": loans.sex, "approved": approved.astype(int), "repaid": 1 - default}
    clean |= {"score": (1 - chance).round(3), "date": days.dt.date}
    export = pd.DataFrame(
        {
            "race": loans.race.fillna(pd.Series(rng.choice(["Race Not Available", "Not applicable"], size))),
            "sex": loans.sex.fillna(pd.Series(rng.choice(["Information not provided by applicant", "Unknown"], size))),
            "action": np.where(approved, rng.choice([1, 2], size, p=[0.95, 0.05]), 3),
            "default": default.fillna(-1),
            "pd": chance,
            "date": days.dt.month.astype(str) + "/" + days.dt.day.astype(str) + "/2026",
        }
    )
    withdrawn = export.sample(15_000, random_state=0).assign(action=rng.choice([4, 5], 15_000), default=-1, pd=np.nan)
    folder = tmp_path_factory.mktemp("lender")
    pd.DataFrame(clean).to_csv(folder / "clean.csv", index=False)
    pd.concat([export, withdrawn]).sample(frac=1, random_state=0).to_csv(folder / "export.csv", index=False)
    written = hashlib.sha256((folder / "export.csv").read_bytes()).digest()
    yield folder / "clean.csv", folder / "export.csv"
    assert hashlib.sha256((folder / "export.csv").read_bytes()).digest() == written


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def as_toml(option):
    """How a job that has a policy advises an option."""
    flag, given = shlex.split(option)
    key = flag.removeprefix("--").replace("-", "_")
    column, equals, value = given.partition("=")
    return f'{key} = {{ "{column}" = ["{value}"' if equals else f'{key} = "{given}"'


def following_advice(run):
    """Call `run` with more options after each refusal, all taken from that refusal, and return its JSON."""
    options = []
    while (done := run(options)).status == 2:
        answers = [option for phrase in ANSWERS if phrase in done.err.splitlines()[0] for option in ANSWERS[phrase]]
        assert answers, done.err
        for option in answers:
            assert option in done.err or as_toml(option) in done.err
            assert option not in options
        options += answers
    assert options
    return done.json()


def words(columns, options):
    given = [f"--{role} {column}" for role, column in columns.items()]
    return shlex.split(" ".join(["--group race --group sex --favorable positive --json -", *given, *options]))


def written_policy(columns, options):
    """A policy with the command line's options under [data]."""
    data = dict(columns)
    for flag, value in map(shlex.split, options):
        key = flag.removeprefix("--").replace("-", "_")
        if "=" in value:
            column, value = value.split("=")
            data.setdefault(f"{key}.{column}", []).append(value)
        else:
            data[key] = value
    lines = ['format = 1\nmodel.name = "mortgages"\n[data]\ngroups = ["race", "sex"]\nfavorable = "positive"']
    lines += [f"{key} = {json.dumps(value)}" for key, value in data.items()]
    lines += [
        '[[limit]]\ncriterion = "four_fifths"',
        '[[limit]]\ncriterion = "equal_opportunity"\nmax_difference = 0.05',
    ]
    lines += ['[[limit]]\ncriterion = "auc"\nmax_difference = 0.2']
    Path("policy.toml").write_text("\n".join(lines))
    return "policy.toml"


def numbers(value, path=""):
    """Every number in some JSON, by its path."""
    if isinstance(value, dict | list):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        return {place: number for key, item in items for place, number in numbers(item, f"{path}/{key}").items()}
    return {path: value} if isinstance(value, int | float) else {}


def assert_same_numbers(found, expected):
    assert numbers(expected)
    assert numbers(found) == pytest.approx(numbers(expected), abs=1e-6)


def comparable_figures(audit):
    """An audit's figures, but for those in the score's own units, which are a chance of default in the export."""
    in_own_units = {"mean_score", "balance_positive", "balance_negative"}
    in_own_units |= {"calibration_bias", "calibration_intercept", "calibration_error"}
    in_own_units |= {f"{name}_among_approved" for name in in_own_units}
    groups = [
        group | {"metrics": {name: value for name, value in group["metrics"].items() if name not in in_own_units}}
        for group in [audit["overall"], *audit["groups"]]
    ]
    return [groups, [gap for gap in audit["gaps"] if gap["metric"] not in in_own_units]]


def test_audit(cli, files):
    expected = cli("audit", files[0], *words(CLEAN, [])).json()
    found = following_advice(lambda options: cli("audit", files[1], *words(EXPORT, options)))
    assert [group["group"] for group in found["groups"]] == [group["group"] for group in expected["groups"]]
    assert_same_numbers(comparable_figures(found), comparable_figures(expected))
    assert found["overall"]["metrics"]["mean_score"]["value"] == pytest.approx(
        1 - expected["overall"]["metrics"]["mean_score"]["value"]
    )
    assert sum(row["n"] for row in found["reading"]["left_out"] if "sex" in row["group"]) == 15_000


def test_impact(cli, files):
    law = ["--sex", "sex", "--race", "race"]
    expected = cli("impact", files[0], *law, *words({"decision": "approved"}, [])).json()
    found = following_advice(lambda options: cli("impact", files[1], *law, *words({"decision": "action"}, options)))
    assert found["tables"] == expected["tables"]


def test_gate(cli, files):
    expected = cli("gate", files[0], "--policy", written_policy(CLEAN, []), "--json", "-").json()
    found = following_advice(
        lambda options: cli("gate", files[1], "--policy", written_policy(EXPORT, options), "--json", "-")
    )
    assert found["verdict"] == expected["verdict"]
    assert [check["doubts"] for check in found["limits"]] == [check["doubts"] for check in expected["limits"]]
    assert_same_numbers(found["limits"], expected["limits"])


def test_monitor(cli, files):
    def add(file, columns, options):
        stored = ["--policy", written_policy(columns, options), "--store", f"{file.stem}.db", "--json", "-"]
        done = cli("monitor", "add", file, "--time", "date", "--period", "quarter", *stored)
        return done if done.status == 2 else cli("monitor", "report", *stored)

    expected = add(files[0], CLEAN, []).json()
    found = following_advice(lambda options: add(files[1], EXPORT, options))
    assert [alert["text"] for alert in found["alerts"]] == [alert["text"] for alert in expected["alerts"]]
    assert_same_numbers(found["series"], expected["series"])
