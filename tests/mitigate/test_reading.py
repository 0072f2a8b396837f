"""Estimators and saved rules read groups, ids and scores as the audit does."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from lightgbm import LGBMClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression

from evenhand import InputError
from evenhand.mitigate import (
    BlindThresholds,
    CorrelationRemover,
    ExponentiatedGradient,
    GroupCalibration,
    GroupThresholds,
    Reweighing,
    ThresholdRule,
    compare,
)

RANDOM = np.random.default_rng(0)
X = np.column_stack([RANDOM.normal(size=(600, 2)), RANDOM.integers(2, size=600)])
Y = (X[:, 0] + X[:, 2] + RANDOM.normal(size=600) > 0.5).astype(int)
FRAME = pd.DataFrame(X, columns=["a", "b", "age group"])
SCORES = 1 / (1 + np.exp(-X[:, 0]))
SEX = np.resize(["f", "m", "Decline to state", "f", "m", "9"], 600)
HALF = ((0.4, 0.5), (0.6, 1.0))


def fitted_groups(**settings):
    fitted = GroupThresholds(confidence=None, **settings).fit(SCORES, Y, {"sex": SEX})
    return [group["sex"] for group in fitted.groups_]


def test_placeholders_are_missing():
    assert fitted_groups() == ["9", "f", "m", None]


@pytest.mark.parametrize("missing", [[9], "9", {"Sex": ["9"]}])
def test_more_values_can_be_called_missing(missing):
    assert fitted_groups(missing=missing) == ["f", "m", None]


def test_an_empty_list_keeps_placeholders_as_groups():
    assert "Decline to state" in fitted_groups(missing={"sex": []})


def test_missing_must_name_an_attribute():
    with pytest.raises(InputError, match='missing names "race"'):
        fitted_groups(missing={"race": ["9"]})


def test_a_saved_rule_remembers_what_is_missing(tmp_path):
    fitted = GroupThresholds(confidence=None, missing=[9]).fit(SCORES, Y, SEX)
    fitted.rule_.save(tmp_path / "rule.json")
    decisions = ThresholdRule.load(tmp_path / "rule.json").decide(SCORES, SEX)
    assert decisions.tolist() == fitted.predict(SCORES, SEX).astype(bool).tolist()


def test_a_rule_with_a_group_named_as_a_placeholder_keeps_it():
    rule = ThresholdRule([{"sex": "Unknown"}, {"sex": None}], [((0.2, 1.0),), ((0.8, 1.0),)])
    assert rule.decide([0.5] * 3, ["unknown", None, "Decline to state"]).tolist() == [True, False, False]


def test_a_rule_with_two_spellings_of_a_number_keeps_both():
    rule = ThresholdRule([{"band": "1"}, {"band": "1.0"}], [((0.2, 1.0),), ((0.8, 1.0),)])
    assert rule.decide([0.5] * 2, ["1", "1.0"]).tolist() == [True, False]


def test_a_rule_finds_its_group_under_another_spelling_of_the_number():
    rule = ThresholdRule([{"band": "1.0"}, {"band": "2.0"}], [((0.2, 1.0),), ((0.8, 1.0),)])
    assert rule.decide([0.5] * 2, [1, 2]).tolist() == [True, False]


@pytest.mark.parametrize("written", [int, float, str, "{}.0".format, " {}.00".format])
def test_an_id_gets_one_draw_however_it_is_written(written):
    rule = ThresholdRule([{"sex": "f"}], [HALF], keyed_on="id")
    expected = rule.decide([0.5] * 60, ["f"] * 60, ids=np.arange(60))
    assert rule.decide([0.5] * 60, ["f"] * 60, ids=[written(i) for i in range(60)]).tolist() == expected.tolist()


@pytest.mark.parametrize("column", [np.asarray, pd.Series, pa.array])
def test_a_float32_score_meets_the_threshold_that_it_prints_as(column):
    rule = ThresholdRule([{"sex": "f"}], [((0.7, 1.0),)])
    assert rule.decide(column(np.float32([0.7, 0.69])), ["f", "f"]).tolist() == [True, False]


@pytest.mark.parametrize("table", [X, FRAME, pa.table(FRAME)], ids=["array", "pandas", "pyarrow"])
@pytest.mark.parametrize("groups", [[2], np.array([2]), pd.Index([2]), (2,), -1, np.int64(2), [np.int32(-1)]], ids=repr)
def test_the_model_never_trains_on_the_attribute(table, groups):
    fitted = Reweighing(LogisticRegression(), groups=groups).fit(table, Y)
    expected = Reweighing(LogisticRegression()).fit(X[:, :2], Y, X[:, 2])
    assert fitted.estimator_.coef_ == pytest.approx(expected.estimator_.coef_)


def test_a_model_that_was_fitted_with_the_attribute_is_retrained_without_it():
    fitted = Reweighing(LogisticRegression().fit(FRAME, Y), groups=np.array(["age group"])).fit(FRAME, Y)
    assert list(fitted.estimator_.feature_names_in_) == ["a", "b"]


@pytest.mark.parametrize(
    ("groups", "message"), [([3], "none at position 3"), ([False, False, True], "holds False"), ([], "is empty")]
)
def test_groups_that_name_no_column_are_refused(groups, message):
    with pytest.raises(InputError, match=message):
        Reweighing(LogisticRegression(), groups=groups).fit(X, Y)


def test_a_frozen_lightgbm_model_gets_the_column_that_it_renamed():
    model = LGBMClassifier(n_estimators=5, verbose=-1, n_jobs=1).fit(FRAME, Y)
    fitted = GroupThresholds(FrozenEstimator(model), confidence=None, groups="age group").fit(FRAME, Y)
    assert fitted.risk_score(FRAME).tolist() == model.predict_proba(FRAME)[:, 1].tolist()


@pytest.mark.parametrize(
    "mitigator",
    [
        GroupThresholds(LogisticRegression(), tolerance=0.4, groups="age group"),
        BlindThresholds(LogisticRegression(), confidence=None, groups="age group"),
        ExponentiatedGradient(LogisticRegression(), confidence=None, groups="age group"),
        GroupCalibration(LogisticRegression(), groups="age group"),
    ],
    ids=lambda one: type(one).__name__,
)
def test_a_pyarrow_table_gets_the_decisions_of_a_pandas_frame(mitigator):
    expected = mitigator.fit(FRAME, Y).predict(FRAME)
    assert mitigator.fit(pa.table(FRAME), Y).predict(pa.table(FRAME)).tolist() == expected.tolist()


def test_a_pyarrow_table_is_repaired_under_its_names():
    repair = CorrelationRemover(groups="age group").fit(pa.table(FRAME))
    assert repair.get_feature_names_out().tolist() == ["a", "b"]


def test_a_column_of_a_pyarrow_table_can_be_dropped_in_a_comparison():
    tried = compare(LogisticRegression(), pa.table(FRAME), Y, groups="age group", methods=[], drop=["b"])
    assert "accuracy" in tried.to_dict()["candidates"][1]
