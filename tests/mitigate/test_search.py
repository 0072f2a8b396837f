"""`compare` as a search: the same share, a choice that the held-out rows had no part in, and models that work."""

import pickle

import lightgbm
import numpy as np
import pandas as pd
import pytest
from simulations.search_coverage import CHANGES, rates
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import evenhand
from evenhand.errors import InputError
from evenhand.mitigate import compare
from evenhand.mitigate.people import People


def applicants(size, seed=0):
    rng = np.random.default_rng(seed)
    minority = rng.random(size) < 0.3
    X = pd.DataFrame({"merit": rng.normal(size=size), "area": rng.normal(size=size) - 1.5 * minority + 5})
    repaid = (1.5 * X.merit + 0.4 * (X.area - 5) + rng.logistic(size=size) > -1).astype(int)
    return X, repaid, pd.Series(np.where(minority, "b", "a"), name="race")


X, Y, RACE = applicants(8000)
GROUP = (RACE == "b").to_numpy(dtype=np.intp)
_, HELD_OUT = People(X, Y.to_numpy(), GROUP, []).parts([0.7, 0.3], 0)
SETTINGS = {"favorable": "positive", "reference": {"race": "a"}, "top": 0.6, "confidence": None, "drop": "each"}
LEARNER = lightgbm.LGBMClassifier(n_estimators=20, num_leaves=8, verbose=-1)


@pytest.fixture(scope="module")
def found():
    own = {"everyone": DummyClassifier(strategy="constant", constant=1)}
    grid = {"C": [0.01, -1]}
    return compare(LogisticRegression(), X, Y, RACE, candidates=own, param_grid=grid, false_positive_cost=3, **SETTINGS)


def test_candidates_select_the_same_share_so_approving_everyone_cannot_win(found):
    for name in ("baseline", "without area", "reweighing", "group_thresholds at 0.05", found.candidates[1].name):
        assert found.named(name).selected.value == pytest.approx(0.6, abs=0.04)
    assert found.named("everyone").difference.value == 0
    assert found.named("everyone").standing.passed_over == "another share"


def test_the_figures_are_those_of_the_returned_models_on_the_held_out_rows(found):
    held, label, minority = X.iloc[HELD_OUT], Y.to_numpy()[HELD_OUT], GROUP[HELD_OUT] == 1
    before = found.models["baseline"].predict(held) == 1
    auc_before = roc_auc_score(label, found.models["baseline"].risk_score(held))
    for name in ("without area", found.candidates[1].name):
        candidate, model = found.named(name), found.models[name]
        after = model.predict(held) == 1
        assert candidate.auc.value == pytest.approx(roc_auc_score(label, model.risk_score(held)))
        assert candidate.auc_change.value == pytest.approx(candidate.auc.value - auc_before)
        assert candidate.bad_rate.value == pytest.approx(1 - label[after].mean())
        assert candidate.bad_rate_change.value == pytest.approx(label[before].mean() - label[after].mean())
        assert candidate.cost.value == pytest.approx(np.mean(3 * (after & (label == 0)) + (~after & (label == 1))))
        assert candidate.ratio.value == pytest.approx(after[minority].mean() / after[~minority].mean())
        assert candidate.ratio_change.value == pytest.approx(candidate.ratio.value - found.candidates[0].ratio.value)
        assert candidate.groups[1].gained == (after & ~before & minority).sum()
        assert candidate.groups[0].lost == (before & ~after & ~minority).sum()


def test_the_choice_follows_its_rule(found):
    start = found.candidates[0].standing
    allowed = [
        one
        for one in found.candidates[1:]
        if one.auc and one.name != "everyone"
        if start.auc - one.standing.auc <= 0.02 and one.standing.cost - start.cost <= 0.02
    ]
    assert found.chosen is min(allowed, key=lambda one: one.standing.difference)
    assert found.choice.confirmed
    assert found.choice.best_dropped == "without area"
    assert found.named("group_thresholds at 0.05").standing.passed_over == "use of the attribute"


def test_the_held_out_rows_play_no_part_in_the_choice():
    scrambled_X, scrambled_y = X.copy(), Y.copy()
    scrambled_X.iloc[HELD_OUT] = np.random.default_rng(0).normal(size=(len(HELD_OUT), 2))
    scrambled_y.iloc[HELD_OUT] = 1 - Y.iloc[HELD_OUT]
    real, scrambled = (
        compare(LogisticRegression(), features, labels, RACE, methods=["constrained"], **SETTINGS)
        for features, labels in ((X, Y), (scrambled_X, scrambled_y))
    )
    assert [one.standing for one in real.candidates] == [one.standing for one in scrambled.candidates]
    assert real.choice.name == scrambled.choice.name
    assert not scrambled.choice.confirmed


def test_a_failure_is_counted(found):
    assert "'C' parameter" in found.named("with C=-1").error
    assert "with C=-1" not in found.models
    assert "13 alternatives tried, of which 1 could not be fitted" in " ".join(str(found).split())


def test_the_models_stay_out_of_what_is_saved(found, tmp_path):
    found.to_json(tmp_path / "found.json")
    for copy in (evenhand.load_result(tmp_path / "found.json"), pickle.loads(pickle.dumps(found))):
        assert copy == found
        assert copy.models == {}
        assert str(copy) == str(found)


def test_attribute_use_limits_the_methods():
    limited = compare(
        LogisticRegression(), X, Y, RACE, attribute_use="at decision time", tolerances=[0.02], top=0.6, confidence=None
    )
    assert [one.name for one in limited.candidates] == ["baseline", "group_thresholds at 0.02"]
    assert limited.chosen is limited.candidates[1]


def test_a_baseline_on_fewer_rows_shows_the_cost_of_holding_out():
    certified = compare(LEARNER, X, Y, RACE, methods=["group_thresholds"], tolerances=[0.15])
    assert [one.name for one in certified.baselines] == ["baseline on 5,600 rows", "baseline on 2,352 rows"]
    assert certified.baselines[1].auc.value < certified.baselines[0].auc.value


def test_any_number_of_jobs_gives_the_same_result(capsys):
    one, two = (
        compare(LEARNER, X, Y, RACE, tolerances=[0.05], n_jobs=jobs, progress=True, **SETTINGS) for jobs in (1, 2)
    )
    assert one == two
    assert capsys.readouterr().err.count("[6/6] Fitted 'without area'") == 2


@pytest.mark.filterwarnings("ignore:.*eval_set")
def test_an_evaluation_set_reaches_every_fit_without_groups_or_dropped_features():
    other_X, other_y, other_race = applicants(1000, seed=1)
    fit_params = {
        "eval_set": [(other_X.assign(race=other_race), other_y)],
        "callbacks": [lightgbm.early_stopping(3, verbose=False)],
    }
    learner = lightgbm.LGBMClassifier(n_estimators=500, learning_rate=0.3, verbose=-1)
    settings = {"groups": "race", "tolerances": [0.1], "fit_params": fit_params, **SETTINGS}
    stopped = compare(learner, X.assign(race=RACE), Y, **settings)
    assert [one.error for one in stopped.candidates if one.error] == []
    for name in ("baseline", "without area"):
        assert 0 < stopped.models[name].estimator.best_iteration_ < 100
    assert stopped.models["constrained at 0.1"].estimator.model_.num_trees() < 100


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"top": 75}, "top is 75"),
        ({"top": 0.5, "threshold": 0.5}, "Leave out threshold"),
        ({"attribute_use": "never"}, "in training only"),
        ({"attribute_use": "in training only", "methods": ["group_thresholds"]}, "at decision time"),
        ({"param_grid": {"depth": [1]}}, "param_grid"),
        ({"fit_params": {"sample_weight": Y}}, "sample_weight="),
        ({"min_ratios": [0.8]}, "favorable"),
        ({"min_ratios": [80], "favorable": "positive"}, "from 0 to 1"),
        ({"drop": "area"}, "a list"),
    ],
)
def test_bad_settings_are_refused(settings, cause):
    with pytest.raises(InputError, match=cause):
        compare(LogisticRegression(), X, Y, RACE, **settings)


@pytest.mark.parametrize("design", ["independent", "four rows a person"])
def test_paired_intervals_cover_and_find_a_narrower_gap(design):
    found = rates(design, lift=0.3, runs=30, population=200_000)
    assert min(found[name] for name in CHANGES) >= 0.83
    assert found["confirmed"] >= 0.8


def test_a_gap_that_is_no_narrower_is_seldom_confirmed():
    assert rates("independent", lift=0, runs=60, population=1000)["confirmed"] <= 0.05


def test_a_returned_rule_reads_groups_as_the_search_did():
    table = X.assign(race=RACE.where(X.index % 10 > 0, "Decline to state"))
    tried = compare(LogisticRegression(), table, Y, groups="race", methods=["group_thresholds"], tolerances=[0.2])
    decisions = tried.models["group_thresholds at 0.2"].predict(table)
    assert decisions.mean() == pytest.approx(tried.share, abs=0.03)


@pytest.mark.parametrize("column", ["sex", "is_male"])
def test_a_model_with_the_attribute_among_its_features_is_said_to_read_it(column):
    rng = np.random.default_rng(0)
    is_male = rng.integers(0, 2, 4000)
    table = pd.DataFrame({"income": rng.normal(size=4000), column: is_male})
    repaid = (table.income + 0.3 * is_male + rng.normal(size=4000) > 0).astype(int)
    sex = pd.Series(np.where(is_male, "male", "female"), name="sex")

    found = compare(LogisticRegression(), table, repaid, sex, methods=["reweighing"], drop="each")

    assert {one.name: one.attribute_use for one in found.candidates} == {
        "baseline": "at decision time",
        "reweighing": "at decision time",
        "without income": "at decision time",
        f"without {column}": "only to compare models",
    }
    assert found.choice.name == f"without {column}"
    assert any("include the protected attribute" in note for note in found.notes)
