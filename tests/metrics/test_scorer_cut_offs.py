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
    assert np.isnan(scorer(top=0.25)(DummyClassifier().fit(X, Y), X, Y))


@pytest.mark.parametrize("cut_off", [{"top": 25}, {"top": 0.5, "threshold": 0.5}, {"threshold": np.nan}])
def test_a_cut_off_that_cannot_be_is_refused_before_the_search(cut_off):
    with pytest.raises(InputError):
        scorer(**cut_off)
