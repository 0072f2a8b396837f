"""The command's fit on scores is the estimator's, without scikit-learn."""

import dataclasses
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from evenhand import InputError
from evenhand.mitigate import GroupThresholds
from evenhand.mitigate.threshold_fit import ScoreThresholds

POLICY = """
format = 1
model = { name = "credit" }
data = { groups = "sex", score = "score", threshold = 0.5, label = "repaid", favorable = "positive" }
limit = [{ criterion = "demographic_parity", max_difference = 0.1 }]
"""


@pytest.fixture(scope="module")
def people():
    rng = np.random.default_rng(0)
    sex = rng.choice(["f", "m"], 6000)
    score = rng.beta(2 + (sex == "m"), 2)
    repaid = (rng.random(6000) < score).astype(float)
    return pd.DataFrame({"sex": sex, "score": score, "repaid": repaid, "weight": rng.uniform(1, 2, 6000)})


def test_its_defaults_are_the_estimators():
    own = dataclasses.asdict(ScoreThresholds())
    assert own.items() <= GroupThresholds().get_params().items()


@pytest.mark.parametrize(
    "settings",
    [
        {"tolerance": 0.1, "random_state": 3},
        {"constraint": "equalized_odds", "confidence": None},
        {"min_ratio": 0.8, "favorable": "positive", "never_lower": True, "threshold": 0.6, "randomize": False},
    ],
)
@pytest.mark.parametrize("has_design", [False, True])
def test_it_fits_the_estimators_rule(people, settings, has_design):
    weight, ids = (people.weight.to_numpy(), np.arange(len(people)) // 2) if has_design else (None, None)
    arguments = people.score.to_numpy(), people.repaid.to_numpy(), {"sex": people.sex}, weight, ids
    on_scores = ScoreThresholds(**settings)
    on_scores.fit(*arguments)
    estimator = GroupThresholds(missing=[], **settings).fit(*arguments)
    assert on_scores.rule_.to_dict() == estimator.rule_.to_dict()


def test_it_refuses_a_single_class(people):
    with pytest.raises(InputError, match="1 class"):
        ScoreThresholds().fit(people.score.to_numpy(), np.ones(len(people)), {"sex": people.sex}, None, None)


@pytest.mark.parametrize("flags", ["--group sex --score score --label repaid --tolerance 0.1", "--policy policy.toml"])
def test_the_command_does_not_load_scikit_learn(people, tmp_path, flags):
    people.to_csv(tmp_path / "scores.csv", index=False)
    (tmp_path / "policy.toml").write_text(POLICY)
    command = [sys.executable, "-X", "importtime", "-m", "evenhand", "mitigate", "scores.csv", "--out", "rule.json"]
    ran = subprocess.run([*command, *flags.split()], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "evenhand.mitigate.threshold_fit" in ran.stderr
    assert "sklearn" not in ran.stderr
