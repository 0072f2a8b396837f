"""Scorers that cut a model's scores, against decisions made by hand."""

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV, KFold

from evenhand import InputError
from evenhand.metrics import Scorer

rng = np.random.default_rng(0)
GROUP = pd.Series(rng.choice(["f", "m"], 800))
X = pd.DataFrame({"x": rng.normal(size=800) + (GROUP == "m"), "z": rng.normal(size=800)})
Y = np.where(X.x + X.z + rng.normal(size=800) > 0.5, "approved", "denied")


def ratio_of(selected, rows=slice(None)):
    rates = pd.Series(selected).groupby(GROUP[rows].to_numpy()).mean()
    return rates.min() / rates.max()


def scorer(**cut_off):
    return Scorer("demographic_parity", GROUP, ratio=True, pos_label="approved", **cut_off)


def test_a_threshold_is_on_the_probability_of_the_positive_class():
    model = LogisticRegression().fit(X, Y)
    assert scorer(threshold=0.8)(model, X, Y) == pytest.approx(ratio_of(model.predict_proba(X)[:, 0] >= 0.8))


def test_a_grid_search_cuts_each_fold_at_its_own_top_share():
    search = GridSearchCV(RidgeClassifier(), {"alpha": [1.0]}, scoring=scorer(top=0.25), cv=KFold(2)).fit(X, Y)
    for fold, (train, test) in enumerate(KFold(2).split(X)):
        for_denial = RidgeClassifier().fit(X.iloc[train], Y[train]).decision_function(X.iloc[test])
        expected = ratio_of(for_denial < np.quantile(for_denial, 0.25), test)
        assert search.cv_results_[f"split{fold}_test_score"][0] == pytest.approx(expected)


def test_a_model_that_ties_everyone_does_not_win():
    with pytest.warns(UserWarning, match="tied scores make top=0.25 select 100.0%"):
        assert np.isnan(scorer(top=0.25)(DummyClassifier().fit(X, Y), X, Y))


@pytest.mark.parametrize("criterion", ["demographic_parity", "equalized_odds"])
@pytest.mark.parametrize(
    "model", [LogisticRegression(), DummyClassifier(), DummyClassifier(strategy="constant", constant="bad")]
)
def test_a_gap_that_is_the_same_for_either_class_needs_no_pos_label(criterion, model):
    rng = np.random.default_rng(0)
    features = np.column_stack([rng.integers(2, size=400), rng.normal(size=400)])
    labels = np.where(features.sum(1) + rng.normal(size=400) > 0, "good", "bad")
    model.fit(features, labels)
    is_bad = model.predict(features) == "bad"
    among = [labels == "good", labels == "bad"] if criterion == "equalized_odds" else [labels != ""]
    gaps = [np.ptp([is_bad[rows & (features[:, 0] == group)].mean() for group in (0, 1)]) for rows in among]
    assert Scorer(criterion, groups=0)(model, features, labels) == pytest.approx(-max(gaps))


@pytest.mark.parametrize("cut_off", [{"top": 25}, {"top": 0.5, "threshold": 0.5}, {"threshold": np.nan}])
def test_a_cut_off_that_cannot_be_is_refused_before_the_search(cut_off):
    with pytest.raises(InputError):
        scorer(**cut_off)
