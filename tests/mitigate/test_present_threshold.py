"""A rule stays near the present threshold on any scale, and is shown beside it."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.svm import LinearSVC

from evenhand import InputError
from evenhand.mitigate import GroupThresholds, compare


@pytest.fixture
def loans():
    rng = np.random.default_rng(0)
    points = rng.normal(700, 60, 20_000).round()
    repaid = (rng.random(len(points)) < expit((points - 650) / 40)).astype(int)
    return pd.DataFrame({"points": points, "repaid": repaid, "sex": rng.choice(["f", "m"], len(points))})


@pytest.mark.parametrize("confidence", [None, 0.95])
@pytest.mark.parametrize("threshold", [680, 740])
def test_a_threshold_in_points_is_honoured(loans, threshold, confidence):
    fitted = GroupThresholds(threshold=threshold, confidence=confidence).fit(loans.points, loans.repaid, loans.sex)
    share = fitted.predict(loans.points, loans.sex).mean()
    assert share == pytest.approx((loans.points >= threshold).mean(), abs=0.06)


def test_a_threshold_that_cannot_be_honoured_is_refused(loans):
    with pytest.raises(InputError, match="within the range of the scores"):
        GroupThresholds(threshold=0.5).fit(loans.points, loans.repaid, loans.sex)
    with pytest.raises(InputError, match="as a probability"):
        compare(LinearSVC(), loans[["points"]], loans.repaid, loans.sex, threshold=2)


@pytest.mark.parametrize(("shift", "meets"), [(0, True), (30, False)])
def test_the_command_shows_the_present_threshold(cli, tmp_path, loans, shift, meets):
    loans["risk"] = 1000 - loans.points + shift * (loans.sex == "f")
    loans.to_csv(tmp_path / "loans.csv", index_label="id")
    options = "--group sex --score risk --score-direction opposite --label repaid --id id --favorable positive"
    limit = "--threshold 300 --min-ratio 0.9 --no-certify"
    run = cli("mitigate", tmp_path / "loans.csv", *options.split(), *limit.split(), "--out", tmp_path / "rule.json")
    selected = loans.risk < 300
    rates = selected.groupby(loans.sex).mean()
    assert f"ratio {rates.min() / rates.max():.3f}, {selected.mean():.1%} selected" in run.out
    assert ("already meets the limit" in run.out) == meets


@pytest.mark.parametrize("favorable", ["positive", "negative"])
def test_a_group_that_loses_by_the_rule_is_named(cli, tmp_path, loans, favorable):
    loans["points"] -= 30 * (loans.sex == "f")
    loans.to_csv(path := tmp_path / "loans.csv", index_label="id")
    options = f"--group sex --score points --label repaid --id id --favorable {favorable} --threshold 700 --no-certify"
    command = ["mitigate", path, *options.split(), "--tolerance", "0.02", "--out", tmp_path / "rule.json"]
    out = cli(*command, "--budget", "0.4").out
    cli("apply", path, "--rule", tmp_path / "rule.json", "--out", tmp_path / "decided.csv")
    before = (loans.points >= 700).groupby(loans.sex).mean()
    after = pd.read_csv(tmp_path / "decided.csv").groupby("sex").decision.mean()
    for sex in "fm":
        assert f"{sex}: from {before[sex]:.1%} to {after[sex]:.1%} selected" in out
    loser = "m" if favorable == "positive" else "f"
    assert f"less often to {loser} ({100 * abs(before - after)[loser]:.1f} points)." in out
    assert "less often" not in cli(*command, "--never-lower").out
