"""A scorer gives each row its own weight and its own group."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
import sklearn
from fairlearn.metrics import demographic_parity_difference
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_validate

from evenhand import InputError
from evenhand.metrics import Scorer

rng = np.random.default_rng(0)
GROUP = pd.Series(rng.choice(["f", "m"], 1200))
X = pd.DataFrame({"x": rng.normal(size=1200) + (GROUP == "m"), "z": rng.normal(size=1200)})
Y = (X.x + X.z + rng.normal(size=1200) > 0.5).astype(int)
W = np.where(X.z > 1, 8.0, 1.0)
TRAIN, TEST = np.arange(600), np.arange(600, 1200)
MODEL = LogisticRegression().fit(X[:600], Y[:600], sample_weight=W[:600])


def by_fairlearn(decisions, weights):
    return -demographic_parity_difference(Y[TEST], decisions, sensitive_features=GROUP[TEST], sample_weight=weights)


def test_a_search_passes_its_weights_to_one_scorer_or_several():
    scorer = Scorer("demographic_parity", GROUP)
    expected = by_fairlearn(MODEL.predict(X[600:]), W[TEST])
    for scoring in (scorer, {"accuracy": "accuracy", "score": scorer}):
        search = GridSearchCV(LogisticRegression(), {"C": [1]}, scoring=scoring, refit=False, cv=[(TRAIN, TEST)])
        assert search.fit(X, Y, sample_weight=W).cv_results_["mean_test_score"][0] == pytest.approx(expected)


@pytest.mark.parametrize("is_requested", [True, False])
def test_routed_weights_need_a_request(is_requested):
    scorer = Scorer("demographic_parity", GROUP)
    options = {"cv": [(TRAIN, TEST)], "params": {"sample_weight": W}}
    with sklearn.config_context(enable_metadata_routing=True):
        model = LogisticRegression().set_fit_request(sample_weight=True)
        with pytest.raises(UnsetMetadataPassedError):
            cross_validate(model, X, Y, scoring=scorer, **options)
        scorer.set_score_request(sample_weight=is_requested)
        found = cross_validate(model, X, Y, scoring=pickle.loads(pickle.dumps(scorer)), **options)
    expected = by_fairlearn(MODEL.predict(X[600:]), W[TEST] if is_requested else None)
    assert found["test_score"][0] == pytest.approx(expected)


def test_top_is_a_share_of_the_weight():
    order = np.argsort(-MODEL.decision_function(X[600:]))
    last = np.abs(np.cumsum(W[TEST][order]) / W[TEST].sum() - 0.4).argmin()
    selected = np.isin(np.arange(600), order[: last + 1])
    found = Scorer("demographic_parity", GROUP, top=0.4)(MODEL, X[600:], Y[600:], sample_weight=W[TEST])
    assert found == pytest.approx(by_fairlearn(selected, W[TEST]))


def test_a_reset_index_nearly_always_warns():
    scorer = Scorer("demographic_parity", GROUP)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for seed in range(60):
            scorer(MODEL, X.sample(500, random_state=seed).reset_index(drop=True))
    assert sum("other people's" in str(warning.message) for warning in caught) >= 53


def test_a_named_index_is_checked_for_certain():
    scorer = Scorer("demographic_parity", GROUP.sample(frac=1, random_state=0, ignore_index=True).rename_axis("row"))
    assert scorer(MODEL, X.rename_axis("row")) > -0.1  # Groups that are unrelated to X give no warning here.
    with pytest.raises(InputError, match="as after reset_index"):
        scorer(MODEL, X.rename_axis("row")[50:90].reset_index(drop=True))


def test_rows_that_the_groups_lack_are_counted():
    with pytest.raises(InputError, match="lacks 200 of the 1,200 rows of X, such as 1000"):
        Scorer("demographic_parity", GROUP[:1000])(MODEL, X)


def test_columns_of_any_type_can_be_compared_with_the_groups():
    class Constant:
        def predict(self, X):
            return np.ones(len(X), dtype=int)

    odd = pd.DataFrame(
        {
            "lists": [[1]] * 1200,
            "text": [f"note {i}" for i in range(1200)],
            "day": pd.date_range("2020", periods=1200, tz="UTC"),
            "gappy": pd.array([None, *range(1199)], dtype="Int64"),
            "category": pd.Categorical(["a", "b", None] * 400),
            "sparse": pd.arrays.SparseArray(X.z.clip(0), fill_value=0),
            "blank": np.nan,
        }
    )
    with pytest.warns(UserWarning, match="unrelated"):
        Scorer("demographic_parity", GROUP.to_frame("sex"))(Constant(), odd)
