import inspect
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from aif360.metrics import ClassificationMetric
from fairlearn import metrics as fairlearn
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold, cross_validate

from evenhand import metrics

rng = np.random.default_rng(0)
Y, D, W = rng.integers(0, 2, 300), rng.integers(0, 2, 300), rng.random(300)
G = pd.DataFrame({"a": rng.choice(list("xyz"), 300), "b": rng.integers(0, 2, 300)})


@pytest.mark.parametrize("name", [name for name in metrics.__all__ if hasattr(fairlearn, name)])
def test_functions_agree_with_fairlearn(name):
    calls = [{"sample_weight": W}, {}]
    if name.endswith(("difference", "ratio")):
        calls = [
            {"sensitive_features": G, "sample_weight": W},
            {"sensitive_features": G.a.to_numpy(), "method": "to_overall"},
        ]
        calls += [{"sensitive_features": G.to_numpy(), "agg": "mean"}] * (
            "agg" in inspect.signature(getattr(fairlearn, name)).parameters
        )
    for given in calls:
        assert getattr(metrics, name)(Y, D, **given) == pytest.approx(getattr(fairlearn, name)(Y, D, **given))


def test_an_undefined_rate_is_nan():
    assert np.isnan(metrics.equal_opportunity_difference([1, 0, 0, 0], [1, 0, 0, 0], sensitive_features=list("aabb")))


def test_scorers_give_each_fold_its_own_groups():
    X = pd.DataFrame({"x": Y + rng.normal(size=300), "b": G.b})
    folds = KFold(3, shuffle=True, random_state=0)
    scoring = {"column": metrics.Scorer("equalized_odds", "b"), "series": metrics.Scorer("equalized_odds", G.b)}
    found = cross_validate(LogisticRegression(), X, Y, cv=folds, scoring=scoring, return_estimator=True)
    for i, (_, test) in enumerate(folds.split(X)):
        decided = found["estimator"][i].predict(X.iloc[test])
        expected = -fairlearn.equalized_odds_difference(Y[test], decided, sensitive_features=G.b[test])
        assert found["test_column"][i] == found["test_series"][i] == pytest.approx(expected)
    assert (
        GridSearchCV(LogisticRegression(), {"C": [1e-9, 1]}, scoring=scoring["series"]).fit(X[["x"]], Y).best_score_
        == 0
    )


def test_the_docs_map_every_metric_of_the_peers():
    named = set(re.findall(r"`(\w+)`", (Path(__file__).parents[2] / "docs" / "migrating.md").read_text()))
    assert {*fairlearn.__all__, *(name for name in dir(ClassificationMetric) if name[0] != "_")} - named == set()
