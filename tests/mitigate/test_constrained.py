"""ConstrainedModel gives back a plain model that meets its limit."""

import json
import pickle
import subprocess
import sys

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from simulations.certificates import population
from simulations.constrained_models import ESTIMATORS, Steered, trials
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import train_test_split

from evenhand import InputError, NotCertifiedError
from evenhand.mitigate import ConstrainedModel

X, Y, GROUP = population(8_000, seed=0)
NEW_X, NEW_Y, NEW_GROUP = population(20_000, seed=1)
BOOSTERS = ["lightgbm", "xgboost"]
KINDS = [*BOOSTERS, "logistic"]


def estimator(kind, **settings):
    return clone(ESTIMATORS[kind]).set_params(**settings)


def rates(decisions, among=1.0, group=NEW_GROUP):
    among = np.broadcast_to(among, len(group))
    return np.bincount(group, decisions * among) / np.bincount(group, among)


SERVING = """
import json, pickle, sys
sys.modules["evenhand"] = None  # Importing it now fails.
import pandas as pd
kind, threshold = sys.argv[1], float(sys.argv[2])
X = pd.read_pickle("new.pickle")
if kind == "lightgbm":
    import lightgbm
    scores = lightgbm.Booster(model_file="model.json").predict(X, raw_score=True)
elif kind == "xgboost":
    import xgboost
    rows = xgboost.DMatrix(X, enable_categorical=True)
    scores = xgboost.Booster(model_file="model.json").predict(rows, output_margin=True)
else:
    scores = pickle.load(open("model.pickle", "rb")).decision_function(X)
print(json.dumps((scores >= threshold).tolist()))
"""


@pytest.mark.parametrize("kind", KINDS)
def test_a_saved_model_decides_alike_without_evenhand(kind, tmp_path):
    def table(features, group):
        frame = pd.DataFrame(features, columns=["pay", "savings", "area"]).assign(sex=group)
        if kind != "logistic":
            frame["area"] = pd.cut(frame.area, [-9, -1, 0, 1, 9], labels=list("nesw"))
        return frame

    learner = estimator(kind, enable_categorical=True) if kind == "xgboost" else estimator(kind)
    fair = ConstrainedModel(learner, top=0.4, groups="sex", pos_label="approved")
    fair.fit(table(X, GROUP), np.where(Y, "approved", "denied"))
    new = table(NEW_X, NEW_GROUP)
    new.drop(columns="sex").to_pickle(tmp_path / "new.pickle")
    (tmp_path / "model.pickle").write_bytes(pickle.dumps(fair.model_))
    if kind != "logistic":
        fair.model_.save_model(tmp_path / "model.json")

    command = [sys.executable, "-c", SERVING, kind, repr(fair.threshold_)]
    served = np.array(json.loads(subprocess.run(command, cwd=tmp_path, stdout=subprocess.PIPE, check=True).stdout))
    assert np.array_equal(served, fair.predict(new) == "approved")
    assert np.array_equal(pickle.loads(pickle.dumps(fair)).predict(new), fair.predict(new))
    assert b"evenhand" not in (tmp_path / "model.pickle").read_bytes()
    assert served.mean() == pytest.approx(0.4, abs=0.025)
    assert np.ptp(rates(served)) <= 0.05


def test_the_mortgage_ratio_reaches_four_fifths_for_little_auc(real_data):
    loans = pd.read_csv(real_data / "hmda_high_priced.csv.gz").query("race in ['Black', 'White']")
    train, test = train_test_split(loans, test_size=0.3, random_state=0)
    features = loans.columns[4:-1]
    booster = lightgbm.LGBMClassifier(verbose=-1, n_jobs=1)
    settings = {"reference": {"race": "White"}, "favorable": "positive", "pos_label": 0, "confidence": None}
    fair = ConstrainedModel(booster, min_ratio=0.82, top=0.75, **settings)
    fair.fit(train[features], train.high_priced, train.race)
    before = booster.fit(train[features], train.high_priced).predict_proba(test[features])[:, 0]
    after = fair.risk_score(test[features])

    def ratio(approved):
        return approved[test.race == "Black"].mean() / approved[test.race == "White"].mean()

    assert ratio(before >= np.quantile(before, 0.25)) == pytest.approx(0.72, abs=0.02)
    assert ratio(after >= fair.threshold_) >= 0.80
    assert np.mean(after >= fair.threshold_) == pytest.approx(0.75, abs=0.01)
    assert roc_auc_score(test.high_priced, -before) - roc_auc_score(test.high_priced, -after) <= 0.02


@pytest.mark.parametrize("kind", KINDS)
def test_a_limit_that_does_not_bind_leaves_the_plain_model(kind):
    weights = {"scale_pos_weight": 3} if kind == "xgboost" else {"class_weight": {1: 3}}
    plain = estimator(kind, **weights).fit(X, Y)
    fair = ConstrainedModel(plain, tolerance=1, confidence=None, pos_label=0, threshold=0.3).fit(X, Y, GROUP)
    agreement = np.mean((fair.predict(NEW_X) == 0) == (plain.predict_proba(NEW_X)[:, 0] >= 0.3))
    assert agreement > (0.999 if kind == "logistic" else 0.92)


@pytest.mark.parametrize("constraint", ["equal_opportunity", "false_positive_rate", "equalized_odds"])
def test_error_rates_are_brought_together(constraint):
    fair = ConstrainedModel(estimator("lightgbm"), constraint, 0.06, favorable="positive").fit(X, Y, GROUP)
    plain = estimator("lightgbm").fit(X, Y)
    for among in {"equal_opportunity": [NEW_Y], "false_positive_rate": [1 - NEW_Y]}.get(constraint, [NEW_Y, 1 - NEW_Y]):
        assert np.ptp(rates(plain.predict(NEW_X), among)) > 0.1
        assert np.ptp(rates(fair.predict(NEW_X), among)) <= 0.06


def test_a_ratio_of_the_negative_decision_holds_against_a_reference_among_several_groups():
    settings = {"min_ratio": 0.8, "favorable": "negative", "reference": {"group": 0}}
    learner = estimator("lightgbm", n_estimators=100)
    fair = ConstrainedModel(learner, **settings).fit(*population(20_000, seed=2, groups=4))
    new, _, group = population(40_000, seed=3, groups=4)
    favoured = rates(1 - fair.predict(new), group=group)
    assert 0.8 <= favoured.min() / favoured[0] < 0.95


@pytest.mark.parametrize("kind", KINDS)
def test_weights_count_in_the_limit_and_in_the_share(kind):
    def weight(features, group):
        return np.where((group == 0) & (features[:, 1] < 0), 4.0, 1.0)

    fair = ConstrainedModel(estimator(kind), tolerance=0.25, top=0.3).fit(X, Y, GROUP, weight(X, GROUP))
    decisions = fair.predict(NEW_X)
    assert np.ptp(rates(decisions, weight(NEW_X, NEW_GROUP))) <= 0.25
    assert np.average(decisions, weights=weight(NEW_X, NEW_GROUP)) == pytest.approx(0.3, abs=0.025)


@pytest.mark.parametrize("pos_label", [0, 1])
@pytest.mark.parametrize("kind", BOOSTERS)
def test_monotone_constraints_keep_their_meaning_whichever_class_is_positive(kind, pos_label):
    learner = estimator(kind, monotone_constraints="(0,1,0)" if kind == "xgboost" else [0, 1, 0])
    fair = ConstrainedModel(learner, confidence=None, pos_label=pos_label).fit(X, Y, GROUP)
    rise = fair.decision_function(NEW_X + np.array([0, 0.3, 0])) - fair.decision_function(NEW_X)
    assert rise.min() >= 0
    assert rise.mean() > 0.1


@pytest.mark.parametrize("metric", ["logloss", "auc"])
@pytest.mark.parametrize("kind", BOOSTERS)
def test_early_stopping_ends_at_a_model_that_meets_the_limit(kind, metric):
    words = np.array(["bad", "good"])
    fit_params = {"eval_set": [(np.column_stack([NEW_X, NEW_GROUP])[:2000], words[NEW_Y[:2000]])]}
    learner = estimator(kind, n_estimators=500, learning_rate=0.1, early_stopping_rounds=10)
    learner.set_params(**{"eval_metric" if kind == "xgboost" else "metric": metric})
    fair = ConstrainedModel(learner, groups=3, pos_label="good")
    fair.fit(np.column_stack([X, GROUP]), words[Y], **fit_params)
    decisions = fair.predict(np.column_stack([NEW_X, NEW_GROUP])) == "good"
    assert fair.learner_.rounds(fair.model_) < 400
    assert np.ptp(rates(decisions)) <= 0.05
    assert np.mean(decisions == NEW_Y) > 0.65


def test_lightgbm_evaluates_and_predicts_the_probabilities_of_the_model_that_is_returned():
    history = {}
    fair = ConstrainedModel(estimator("lightgbm"), confidence=None, threshold=0.3)
    rare = Y * (X[:, 1] > 0)
    new_rare = NEW_Y * (NEW_X[:, 1] > 0)
    fair.fit(X, rare, GROUP, eval_set=[(NEW_X, new_rare)], callbacks=[lightgbm.record_evaluation(history)])
    recorded = history["valid_0"]["binary_logloss"][fair.model_.current_iteration() - 1]
    assert recorded == pytest.approx(log_loss(new_rare, fair.model_.predict(NEW_X)))


def test_recalibration_mends_the_probabilities_and_keeps_the_order():
    fair = ConstrainedModel(estimator("logistic", class_weight={1: 4}), threshold=0.8).fit(X, Y, GROUP)
    chances = fair.calibrated_probability(NEW_X)
    assert abs(fair.model_.predict_proba(NEW_X)[:, 1].mean() - NEW_Y.mean()) > 0.1
    for band in np.array_split(np.argsort(fair.risk_score(NEW_X)), 4):
        assert np.diff(chances[band]).min() >= 0
        assert chances[band].mean() == pytest.approx(NEW_Y[band].mean(), abs=0.05)


def test_certificates_are_given_and_hold_where_uncertified_fits_often_break():
    design = Steered(5_000, model="lightgbm")
    certified, broke, _ = trials(design, runs=12)
    assert certified >= 0.9
    assert broke <= 1 / 12
    assert trials(design, runs=12, confidence=None).broke >= 0.25


def test_copies_of_a_person_are_no_more_evidence():
    rows = np.repeat(np.arange(400), 20)
    with pytest.raises(NotCertifiedError, match="cannot certify"):
        ConstrainedModel(estimator("lightgbm")).fit(X[rows], Y[rows], GROUP[rows], ids=rows)


def test_rearranged_columns_are_refused():
    table = pd.DataFrame(X, columns=["pay", "savings", "area"])
    fair = ConstrainedModel(estimator("lightgbm"), confidence=None).fit(table, Y, GROUP)
    with pytest.raises(ValueError, match="same order"):
        fair.predict(table[["area", "savings", "pay"]])


def test_a_share_that_ties_put_out_of_reach_is_warned_of():
    with pytest.warns(UserWarning, match="Many people tie"):
        ConstrainedModel(LogisticRegression(), top=0.4, confidence=None).fit(np.sign(X[:, 1:2]), Y, GROUP)


def test_a_limit_out_of_reach_is_refused_or_warned_of():
    stump = estimator("lightgbm", n_estimators=1, num_leaves=2, learning_rate=1)
    model = ConstrainedModel(stump, tolerance=0.05)
    with pytest.raises(NotCertifiedError):
        model.fit(X[:, :1], Y, GROUP)
    assert not hasattr(model, "model_")
    with pytest.warns(UserWarning, match="did not reach the limit|no better than"):
        model.set_params(confidence=None).fit(X[:, :1], Y, GROUP)


@pytest.mark.parametrize(
    ("learner", "settings", "fit_params", "message"),
    [
        (FrozenEstimator(LogisticRegression().fit(X, Y)), {}, {}, "cannot be frozen"),
        (RandomForestClassifier(), {}, {}, "got RandomForestClassifier"),
        (xgboost.XGBRFClassifier(), {}, {}, "got XGBRFClassifier"),
        (lightgbm.LGBMClassifier(boosting_type="dart"), {}, {}, "boosting_type='dart'"),
        (LogisticRegression(l1_ratio=1, solver="saga"), {}, {}, "l1_ratio=1"),
        (LogisticRegression(), {"top": 75}, {}, "between 0 and 1"),
        (LogisticRegression(), {"top": 0.5, "threshold": 0.5}, {}, "not both"),
        (LogisticRegression(), {}, {"callbacks": []}, "takes no callbacks"),
        (lightgbm.LGBMClassifier(), {}, {"init_score": X[:, 0]}, "leave out init_score"),
        (lightgbm.LGBMClassifier(), {}, {"eval_metric": "l2"}, 'cannot evaluate "l2"'),
        (lightgbm.LGBMClassifier(), {}, {"eval_set": [(X, Y + 1)]}, "labels other than"),
    ],
)
def test_what_cannot_be_honoured_is_refused(learner, settings, fit_params, message):
    with pytest.raises(InputError, match=message):
        ConstrainedModel(learner, **settings).fit(X, Y, GROUP, **fit_params)


def with_regions():
    regions = np.array(["east", "north", "south", "west"])[np.digitize(X[:, 0], [-0.5, 0, 0.5])]
    return pd.DataFrame({"region": pd.Categorical(regions), "second": X[:, 1], "third": X[:, 2]})


@pytest.mark.parametrize("kind", BOOSTERS)
def test_a_model_that_was_cut_back_reads_categories_by_name(kind):
    table = with_regions()
    settings = {"enable_categorical": True} if kind == "xgboost" else {}
    fair = ConstrainedModel(estimator(kind, **settings), confidence=None, tolerance=0.1).fit(table, Y, GROUP)
    fair.model_ = fair.learner_.cut_back(fair.model_, 20)
    batch = table[table.region != "east"]
    as_text = batch.astype({"region": "str"})
    recoded = as_text.astype({"region": "category"})

    assert fair.learner_.rounds(fair.model_) == 20
    assert np.array_equal(fair.risk_score(recoded), fair.risk_score(batch))
    assert np.array_equal(fair.risk_score(as_text), fair.risk_score(batch))


def test_the_attribute_is_refused_as_a_feature_under_any_coding():
    table = with_regions().assign(is_minority=1.0 - GROUP)
    sex = pd.Series(np.array(["male", "female"])[GROUP]).mask(np.arange(len(GROUP)) % 50 == 0, "Unknown")
    with pytest.raises(InputError, match='"is_minority", which is the protected attribute'):
        ConstrainedModel(estimator("lightgbm"), confidence=None).fit(table, Y, sex)


@pytest.mark.parametrize(("favorable", "label"), [("positive", "default"), ("negative", "paid")])
def test_the_certificate_names_the_favourable_class(favorable, label):
    fair = ConstrainedModel(LogisticRegression(), confidence=None, pos_label="default", favorable=favorable)
    fair.fit(X, np.array(["paid", "default"])[Y], GROUP)
    assert f'The favourable decision is to predict "{label}".' in str(fair.certificate_)


def test_a_tiny_group_is_named_as_the_cause_of_a_refusal():
    groups = np.array(["a", "b", "tiny"])[np.where(np.arange(len(GROUP)) < 12, 2, GROUP)]
    with pytest.raises(NotCertifiedError, match="tiny"):
        ConstrainedModel(estimator("lightgbm"), min_ratio=0.9, favorable="positive").fit(X, Y, groups)


def test_a_limit_that_noise_alone_would_break_is_blamed_on_the_rows_even_if_the_aim_was_missed(monkeypatch):
    monkeypatch.setattr("evenhand.mitigate.constrained._NEAR_ENOUGH", -np.inf)
    model = ConstrainedModel(estimator("lightgbm"), tolerance=0.02)
    with pytest.raises(NotCertifiedError, match=r"rows cannot certify.*--no-certify"):
        model.fit(X[:2000], Y[:2000], GROUP[:2000])
