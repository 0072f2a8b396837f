"""scikit-learn's own checks, over every estimator as it is shipped.

The checks pass only X and y, so each estimator finds its groups in the last column of X.
"""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

from evenhand import mitigate

BINARY = {"groups": -1, "pos_label": 1}
UNCERTIFIED = {**BINARY, "confidence": None}  # A few dozen rows certify nothing.
ESTIMATORS = [
    mitigate.GroupThresholds(LogisticRegression(), **UNCERTIFIED),
    mitigate.RejectOption(LogisticRegression(), favorable="positive", **UNCERTIFIED),
    mitigate.BlindThresholds(LogisticRegression(), **UNCERTIFIED),
    mitigate.ExponentiatedGradient(LogisticRegression(), **UNCERTIFIED),
    mitigate.ConstrainedModel(LogisticRegression(), **UNCERTIFIED),
    mitigate.BoundedGroupLoss(Ridge(), 1e9, groups=-1, confidence=None),
    mitigate.Reweighing(LogisticRegression(), groups=-1),
    # It refuses a group of one class, as most of the checks' tiny groups are. So they are pooled, as missing.
    mitigate.GroupCalibration(LogisticRegression(), missing=list(range(-20, 20)), **BINARY),
    mitigate.AdversarialClassifier(epochs=1, learning_rate=0.05, **BINARY),
    mitigate.CorrelationRemover(groups=-1),
    mitigate.QuantileRepair(groups=-1),
    mitigate.CounterfactualResiduals([(-1, 0)], groups=-1),
]

NAMED_CLASSES = {
    "check_classifiers_classes": 'One pos_label cannot name a class of both "one"/"two" and -1/1, and none is guessed.'
}
WEIGHTLESS_GROUPS = dict.fromkeys(
    ["check_sample_weight_equivalence_on_dense_data", "check_sample_weight_equivalence_on_sparse_data"],
    "Every column is continuous, so each row is a group. One of no weight, or of one class, is refused.",
)
CANNOT_APPLY = {
    "GroupThresholds": NAMED_CLASSES | WEIGHTLESS_GROUPS,
    "RejectOption": NAMED_CLASSES | WEIGHTLESS_GROUPS,
    "BlindThresholds": NAMED_CLASSES | WEIGHTLESS_GROUPS,
    "ExponentiatedGradient": NAMED_CLASSES | WEIGHTLESS_GROUPS,
    "ConstrainedModel": NAMED_CLASSES | WEIGHTLESS_GROUPS,
    "GroupCalibration": {
        **NAMED_CLASSES,
        **WEIGHTLESS_GROUPS,
        "check_estimators_nan_inf": "Each row is again a group of one class, so even the fit on finite X is refused.",
    },
    "AdversarialClassifier": {
        **NAMED_CLASSES,
        "check_sample_weight_equivalence_on_dense_data": "Repeated rows fall into other batches than one heavy row.",
    },
}

FOR_ACCURACY = {"groups": 0, "keep_groups": True, "tolerance": 1.0, "adversary_loss_weight": 0.0}
"""`check_classifiers_train` wants 83% right from two columns that both predict y. Parity on either forbids that."""

NAME_CHECKS = [estimator_checks.check_dataframe_column_names_consistency]
TRANSFORMER_NAME_CHECKS = [
    estimator_checks.check_get_feature_names_out_error,
    estimator_checks.check_transformer_get_feature_names_out,
    estimator_checks.check_transformer_get_feature_names_out_pandas,
    estimator_checks.check_set_output_transform,
    estimator_checks.check_set_output_transform_pandas,
    estimator_checks.check_global_output_transform_pandas,
    estimator_checks.check_set_output_transform_polars,
    estimator_checks.check_global_set_output_transform_polars,
]


def name_of(estimator):
    return type(estimator).__name__


def test_every_estimator_is_checked():
    shipped = {name for name in mitigate.__all__ if hasattr(getattr(mitigate, name), "fit")}
    assert set(map(name_of, ESTIMATORS)) == shipped


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=name_of)
def test_just_the_listed_checks_fail(estimator):
    failures = {}
    passed = set()
    for instance, check in estimator_checks.estimator_checks_generator(estimator):
        name = check.func.__name__
        if name == "check_array_api_input":  # It skips itself unless SciPy was started in that mode.
            continue
        if name == "check_classifiers_train":
            settings = {key: value for key, value in FOR_ACCURACY.items() if key in instance.get_params()}
            instance = clone(instance).set_params(**settings)
        try:
            check(instance)
        except Exception as error:
            failures[name] = repr(error)
        else:
            passed.add(name)
    listed = CANNOT_APPLY.get(name_of(estimator), {})
    assert {name: error for name, error in failures.items() if name not in listed} == {}
    assert listed.keys() - failures.keys() == set()
    assert listed.keys() & passed == set()
    assert len(passed) > 30


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=name_of)
def test_feature_names(estimator):
    for check in NAME_CHECKS + (TRANSFORMER_NAME_CHECKS if hasattr(estimator, "transform") else []):
        check(name_of(estimator), estimator)


@pytest.fixture
def applicants():
    random = np.random.default_rng(0)
    return pd.DataFrame({"pay": random.normal(size=200), "sex": [0, 1] * 100, "owner": random.integers(0, 2, 200)})


def test_groups_are_not_read_from_another_column_of_a_rearranged_table(applicants):
    learner = make_pipeline(make_column_transformer(("passthrough", ["pay"])), LogisticRegression())
    by_position = mitigate.GroupThresholds(learner, groups=1, confidence=None).fit(applicants, applicants.pay > 0)
    by_name = clone(by_position).set_params(groups="sex").fit(applicants, applicants.pay > 0)
    rearranged = applicants[["pay", "owner", "sex"]]
    with pytest.raises(ValueError, match="same order"):
        by_position.predict(rearranged)
    assert by_name.risk_score(rearranged).tolist() == by_name.risk_score(applicants).tolist()


def test_a_repair_names_the_columns_that_it_kept(applicants):
    repair = mitigate.CorrelationRemover(groups=1).fit(applicants.to_numpy())
    assert repair.get_feature_names_out().tolist() == ["x0", "x2"]
    assert repair.get_feature_names_out(applicants.columns).tolist() == ["pay", "owner"]
