"""Fits and searches in which the people who were turned down have no outcome."""

import numpy as np
import pandas as pd
import pytest
from simulations import booked_loans
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.svm import LinearSVC
from xgboost import XGBClassifier

from evenhand import InputError
from evenhand.mitigate import ConstrainedModel, GroupCalibration, GroupThresholds, Reweighing, compare
from evenhand.mitigate.people import People

MITIGATE = "mitigate loans.csv --group group --score points --label repaid --favorable positive --out rule.json"


@pytest.fixture
def loans(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y, group = booked_loans.sample(8000, 0)
    loans = pd.DataFrame({"points": (600 + 30 * (X[:, 0] + X[:, 1])).round(), "repaid": y, "group": group})
    loans.to_csv("loans.csv", index=False)
    return loans


@pytest.mark.parametrize("method", [name for name in booked_loans.METHODS if name != "BlindThresholds"])
def test_a_certificate_holds_among_all_applicants_and_costs_little_accuracy(method):
    booked = booked_loans.trials(method, "booked", runs=2)
    assert booked.certified == 1
    assert booked.broke == 0
    assert booked.accuracy > booked_loans.trials(method, "all", runs=1).accuracy - 0.03


def test_the_design_breaks_a_certificate_on_booked_loans_alone():
    assert booked_loans.trials("GroupThresholds", "dropped", runs=2).broke == 1


@pytest.mark.parametrize("estimator", [LogisticRegression(), LinearSVC()])
def test_accuracy_is_of_the_labelled_rows_and_rates_are_of_all(estimator):
    X, y, group = booked_loans.sample(3000, 0)
    words = pd.Series(y).map({0: "bad", 1: "good"})
    model = GroupThresholds(estimator, confidence=None, budget=0.6, pos_label="good").fit(X, words, group)
    chances = model.decision_probability(X, group)
    known = ~np.isnan(y)
    found = model.certificate_
    assert found.accuracy == pytest.approx(np.where(y == 1, chances, 1 - chances)[known].mean())
    assert found.groups[0].rates["selection_rate"] == pytest.approx(chances[group == 0].mean())
    assert found.unlabelled.rows == (~known).sum()
    assert found.unlabelled.selected == pytest.approx(chances[~known].mean())
    assert set(model.predict(X, group)) == {"good", "bad"}


@pytest.mark.parametrize("model", [GroupThresholds(LogisticRegression(), budget=0.6), Reweighing(LogisticRegression())])
def test_the_model_is_not_told_that_unlabelled_people_were_bad(model):
    X, y, group = booked_loans.sample(8000, 0)
    known = ~np.isnan(y)
    predicted = model.fit(X, y, group).estimator_.predict_proba(X[known])[:, 1]
    assert predicted.mean() == pytest.approx(y[known].mean(), abs=0.02)


def test_xgboost_is_constrained_with_words_for_labels_and_probabilities_for_groups():
    X, y, group = booked_loans.sample(6000, 0)
    words = pd.Series(y).map({0: "bad", 1: "good"})
    chance = np.where(group, 0.99, 0.01)
    model = ConstrainedModel(XGBClassifier(n_estimators=30, max_depth=3), tolerance=0.1, top=0.6, pos_label="good")
    model.fit(X, words, probabilities={"a": chance, "b": 1 - chance})
    truth = booked_loans.everyone()
    assert np.ptp(truth.rates(model.predict(truth.X) == "good")) < 0.1
    assert model.certificate_.unlabelled.rows > 0


def test_what_needs_every_label_is_refused():
    given = booked_loans.sample(2000, 0)
    with pytest.raises(InputError, match="equalized_odds needs everyone's"):
        GroupThresholds(LogisticRegression(), "equalized_odds").fit(*given)
    with pytest.raises(InputError, match="equalized_odds needs everyone's"):
        compare(LogisticRegression(), *given, constraint="equalized_odds")
    with pytest.raises(InputError, match="min_accuracy needs everyone's"):
        GroupThresholds(LogisticRegression(), min_accuracy=0.5).fit(*given)


def test_a_search_measures_gaps_on_all_and_outcomes_on_the_labelled():
    X, y, group = booked_loans.sample(6000, 0)
    own = {"calibrated": GroupCalibration(LogisticRegression())}
    found = compare(LogisticRegression(), X, y, group, top=0.6, confidence=None, tolerances=[0.2], candidates=own)
    assert [one.error for one in found.candidates] == [None] * 6

    held_out = People(X, y, group, [{}, {}]).split([0.7, 0.3], 0)[1]
    model = found.models["baseline"]
    approved = model.predict(held_out.X) == 1
    known = ~np.isnan(held_out.y)
    baseline = found.candidates[0]
    assert baseline.difference.value == pytest.approx(np.ptp(pd.Series(approved).groupby(held_out.group).mean()))
    assert baseline.selected.value == pytest.approx(approved.mean())
    assert baseline.auc.value == pytest.approx(roc_auc_score(held_out.y[known], model.risk_score(held_out.X)[known]))
    assert baseline.bad_rate.value == pytest.approx(1 - held_out.y[known & approved].mean())
    assert baseline.unlabelled_share == pytest.approx((~known)[approved].mean())
    assert f"{(~known).sum():,} have no outcome" in " ".join(str(found).partition("The choice")[0].split())


@pytest.mark.parametrize("option", [[], ["--drop-missing"]])
def test_a_rule_from_a_file_meets_the_limit_among_all_applicants(cli, loans, option):
    done = cli(*MITIGATE.split(), "--threshold", 595, "--min-ratio", 0.8, *option)
    assert done.status == 0, done.err
    assert "already meets" not in done.out
    assert cli("apply", "loans.csv", "--rule", "rule.json", "--out", "decided.csv").status == 0
    rates = pd.read_csv("decided.csv").groupby("group").decision.mean()
    assert rates.min() > 0.8 * rates.max()
    assert rates.max() < 0.8


def test_error_rates_are_refused_on_booked_loans_but_not_where_labels_are_lost_by_chance(cli, loans):
    command = [*MITIGATE.split(), "--constraint", "equal_opportunity", "--tolerance", 0.1, "--threshold", 610]
    assert 'depends on "points"' in cli(*command, "--drop-missing").err

    _, y, _ = booked_loans.sample(8000, 0, "all")
    is_lost = np.random.default_rng(0).random(8000) < np.where(loans.group, 0.1, 0.5)
    loans.assign(repaid=np.where(is_lost, np.nan, y)).to_csv("loans.csv", index=False)
    assert "--drop-missing" in cli(*command).err
    assert cli(*command, "--drop-missing").status == 0


def test_a_default_flag_of_zero_for_denied_files_is_called_a_filler(cli, loans):
    approved = loans.points >= 595
    defaulted = approved & (np.random.default_rng(0).random(8000) < np.where(loans.points < 640, 0.3, 0.01))
    loans.assign(approved=approved, defaulted=defaulted).to_csv("loans.csv", index=False)
    label = "--group group --label defaulted --label-direction opposite"
    for command in ("audit loans.csv --decision approved", "mitigate loans.csv --score points --out rule.json"):
        assert "that value is a filler" in cli(*f"{command} {label}".split()).err
