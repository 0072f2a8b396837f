"""scikit-learn's own checks, over every estimator."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.utils.estimator_checks import check_estimator

from evenhand import mitigate
from evenhand.assess.causes.models import positive_index
from evenhand.data.columns import Columns
from evenhand.data.table import open_table
from evenhand.mitigate.base import BinaryMitigator, Mitigator, row_count

ESTIMATORS = [
    mitigate.GroupThresholds(LogisticRegression(), confidence=None),
    mitigate.RejectOption(LogisticRegression(), confidence=None, favorable="positive"),
    mitigate.BlindThresholds(LogisticRegression(), confidence=None),
    mitigate.ExponentiatedGradient(LogisticRegression(), confidence=None),
    mitigate.BoundedGroupLoss(Ridge(), 1e9, confidence=None),
    mitigate.Reweighing(LogisticRegression()),
    mitigate.GroupCalibration(LogisticRegression()),
    mitigate.AdversarialClassifier(epochs=1, learning_rate=0.05),
    mitigate.CorrelationRemover(),
    mitigate.QuantileRepair(),
    mitigate.CounterfactualResiduals(["group -> x0"], "group"),
]
WEIGHTS = "Weights act as survey weights: folds, batches and ties follow rows, so a weight of 2 is not a repeated row."
EXCUSED = dict.fromkeys(
    ["check_sample_weight_equivalence_on_dense_data", "check_sample_weight_equivalence_on_sparse_data"], WEIGHTS
)


def test_every_estimator_is_checked():
    assert {type(one).__name__ for one in ESTIMATORS} == {
        name for name in mitigate.__all__ if hasattr(getattr(mitigate, name), "fit")
    }


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda one: type(one).__name__)
def test_estimator_checks(estimator, monkeypatch):
    # The checks pass no groups and name no positive class, which these estimators refuse to guess.
    monkeypatch.setattr(Mitigator, "_attributes", lambda _, X, __: {"group": np.zeros(row_count(X), dtype=int)})
    monkeypatch.setattr(BinaryMitigator, "_positive", lambda _, classes: positive_index(classes, classes[-1]))
    source = mitigate.CounterfactualResiduals._source

    def with_group(self, X, **given):
        table = source(self, X, **given)
        return open_table(
            {f"x{i}": table.column(name) for i, name in enumerate(table.columns)} | {"group": np.zeros(table.rows)},
            Columns(),
        )

    monkeypatch.setattr(mitigate.CounterfactualResiduals, "_source", with_group)
    results = check_estimator(estimator, expected_failed_checks=EXCUSED, on_fail=None)
    assert {r["check_name"]: repr(r["exception"])[:150] for r in results if r["status"] == "failed"} == {}
    assert any(result["status"] == "passed" for result in results)
