"""Inputs that other toolkits get wrong, and the promises that need no simulation."""

import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse
from simulations.certificates import ESTIMATORS, Design, adversarial, population, trials
from sklearn import config_context
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import evenhand
from evenhand import InputError, NotCertifiedError, mitigate
from evenhand.metrics import demographic_parity_difference, demographic_parity_ratio, equalized_odds_difference
from evenhand.mitigate import AdversarialClassifier, BlindThresholds, ExponentiatedGradient, GroupThresholds

X, Y, CODES = population(3000, 0)
G = np.array(["a", "b"])[CODES]
each = pytest.mark.parametrize("kind", ESTIMATORS)


def plain(kind, estimator=None, **settings):
    return kind(estimator or LogisticRegression(), **{"confidence": None, "favorable": "positive"} | settings)


def gap(decisions, **settings):
    return demographic_parity_difference(Y, decisions, sensitive_features=G, **settings)


@each
@pytest.mark.parametrize("ids", [None, np.arange(3000)])
def test_decisions_repeat(kind, ids):
    model = plain(kind, constraint="equalized_odds", tolerance=0.03).fit(X, Y, G, ids=ids)

    def predict(rows, wrap=np.asarray):
        return model.predict(wrap(X[rows]), G[rows], None if ids is None else ids[rows]).tolist()

    everyone = predict(slice(None))
    assert everyone == predict(slice(None), sparse.csr_array) == predict(slice(None, None, -1))[::-1]
    unsure = np.argsort(np.abs(model.decision_probability(X, G) - 0.5))[:25]
    assert [predict([i], np.ndarray.tolist)[0] for i in unsure] == [everyone[i] for i in unsure]
    assert equalized_odds_difference(Y, everyone, sensitive_features=G) < 0.06


@pytest.mark.parametrize("kind", [GroupThresholds, mitigate.RejectOption])
def test_an_unseen_group_is_named(kind):
    with pytest.raises(InputError, match='"c"'):
        plain(kind).fit(X, Y, G).predict(X[:1], sensitive_features=["c"])


@each
def test_tolerance_is_the_gap_between_groups(kind):
    model = plain(kind, tolerance=0.1).fit(X, Y, G)
    chances = model.decision_probability(X, G)
    assert 0.08 < chances[G == "b"].mean() - chances[G == "a"].mean() <= 0.1 + 1e-6
    assert model.certificate_.value == pytest.approx(chances[G == "b"].mean() - chances[G == "a"].mean(), abs=1e-6)


@each
@pytest.mark.parametrize("favorable", ["positive", "negative"])
def test_a_ratio_concerns_the_favourable_rate(kind, favorable):
    decisions = plain(kind, min_ratio=0.8, favorable=favorable).fit(X, Y, G).predict(X, G)
    assert demographic_parity_ratio(Y, decisions == (favorable == "positive"), sensitive_features=G) == pytest.approx(
        0.8, abs=0.025
    )
    with pytest.raises(InputError, match="favorable"):
        plain(kind, min_ratio=0.8, favorable=None).fit(X, Y, G)


@pytest.mark.parametrize("routing", [False, True])
def test_weights_reach_a_pipelines_last_step(routing):
    with config_context(enable_metadata_routing=routing):
        model = mitigate.Reweighing(make_pipeline(StandardScaler(), LogisticRegression())).fit(X, Y, G)
    direct = LogisticRegression().fit(StandardScaler().fit_transform(X), Y, mitigate.reweighing_weights(Y, G))
    assert model.estimator_[-1].coef_ == pytest.approx(direct.coef_)


def test_a_learner_without_weights_is_resampled():
    fits = [mitigate.Reweighing(KNeighborsClassifier(50)).fit(X, Y, G).predict(X) for _ in range(2)]
    assert fits[0].tolist() == fits[1].tolist()
    assert gap(fits[0]) < gap(KNeighborsClassifier(50).fit(X, Y).predict(X)) - 0.03


@each
def test_own_weights_count_in_the_constraint(kind):
    weight = np.where((G == "a") & (X[:, 1] < 0), 9.0, 1.0)
    decisions = plain(kind).fit(X, Y, G, sample_weight=weight).predict(X, G)
    assert (
        gap(decisions, sample_weight=weight) < 0.07 < gap(plain(kind).fit(X, Y, G).predict(X, G), sample_weight=weight)
    )


def test_own_weights_count_in_the_loss():
    assert plain(GroupThresholds).fit(X, Y, G, sample_weight=1 + 4.0 * Y).predict(X, G).mean() > 0.65


@each
def test_x_is_passed_untouched(kind):
    frame = pd.DataFrame(
        {"x": np.where(X[:, 2] > 1, np.nan, X[:, 0]), "z": X[:, 1], "text": np.where(X[:, 2] > 0, "hi", "lo")}
    )
    learner = make_pipeline(
        make_column_transformer((OneHotEncoder(), ["text"]), remainder="passthrough"),
        HistGradientBoostingClassifier(max_iter=10),
    )
    assert gap(plain(kind, learner).fit(frame, Y, G).predict(frame, G)) < 0.08
    assert gap(plain(kind).fit(sparse.csr_matrix(X), Y, G).predict(sparse.csr_matrix(X), G)) < 0.08


@each
def test_words_need_a_positive_label(kind):
    words = np.where(Y, "approved", "denied")
    with pytest.raises(InputError, match="pos_label"):
        plain(kind).fit(X, words, G)
    decisions = plain(kind, constraint="equal_opportunity", pos_label="approved").fit(X, words, G).predict(X, G)
    assert (
        np.mean((decisions == "approved") == plain(kind, constraint="equal_opportunity").fit(X, Y, G).predict(X, G))
        > 0.99
    )


@each
def test_a_group_with_one_label(kind):
    groups = np.where((Y == 1) & (X[:, 2] > 2), "c", G)
    assert plain(kind, tolerance=0.2).fit(X, Y, groups).certificate_.value <= 0.2 + 1e-6
    with pytest.raises(InputError, match="c has nobody with the label"):
        plain(kind, constraint="equalized_odds").fit(X, Y, groups)


@each
def test_refit_clone_pickle_and_grid_search(kind):
    model = plain(kind).fit(X[:500], Y[:500], G[:500]).fit(X, Y, G)
    for other in (clone(model).fit(X, Y, G), pickle.loads(pickle.dumps(model))):
        assert other.predict(X, G).tolist() == model.predict(X, G).tolist()
    frame = pd.DataFrame(X, columns=list("xyz")).assign(sex=G)
    search = GridSearchCV(plain(kind, groups="sex"), {"tolerance": [0.02, 0.2]}, cv=2, error_score="raise").fit(
        frame, Y
    )
    assert 0.15 < gap(search.predict(frame)) < 0.22


def test_frozen_estimators():
    frozen = FrozenEstimator(LogisticRegression().fit(*population(2000, 1)[:2]))
    with pytest.raises(InputError, match="frozen"):
        plain(ExponentiatedGradient, frozen).fit(X, Y, G)
    with pytest.raises(InputError, match="group_estimator"):
        plain(BlindThresholds, frozen).fit(X, Y, G)
    model = plain(BlindThresholds, frozen, group_estimator=LogisticRegression()).fit(X, Y, G)
    assert gap(model.predict(X)) < 0.06
    assert model.risk_score(X) == pytest.approx(frozen.predict_proba(X)[:, 1])


def test_reweighing_figures():
    weights = mitigate.reweighing_weights([1, 1, 1, 1, 0, 1, 1, 0, 0, 0], list("mmmmmwwwww"))
    assert weights[[0, 4, 5, 9]] == pytest.approx([0.75, 2, 1.5, 2 / 3])
    weights = mitigate.reweighing_weights([1, 0, 0, 0, 1, 1, 0, 0, 1, 1, 1, 0], list("aaaabbbbcccc"))
    assert weights[[0, 4, 8, 3, 7, 11]] == pytest.approx([2, 1, 2 / 3, 2 / 3, 1, 2])


def test_repairs():
    assert (
        mitigate.QuantileRepair()
        .fit([[1], [2], [3], [11], [12], [13]], sensitive_features=list("aaabbb"))
        .transform([[2]], ["a"])[0, 0]
        == 7
    )
    frame = pd.DataFrame({"x": np.exp(X[:, 0]), "sex": G})
    removed, repaired = (
        kind(groups="sex").fit_transform(frame)[:, 0] for kind in (mitigate.CorrelationRemover, mitigate.QuantileRepair)
    )
    assert np.corrcoef(removed, CODES)[0, 1] == pytest.approx(0, abs=1e-12)
    assert np.quantile(repaired[G == "a"], [0.1, 0.5, 0.9]) == pytest.approx(
        np.quantile(repaired[G == "b"], [0.1, 0.5, 0.9]), rel=0.01
    )


@pytest.mark.parametrize("method", ["sigmoid", "isotonic"])
def test_calibration_by_group(method):
    new = population(20_000, 1)
    model = mitigate.GroupCalibration(LogisticRegression(), method).fit(X[:, 1:2], Y, CODES)
    chances = model.predict_proba(new[0][:, 1:2], new[2])[:, 1]
    assert [np.mean((chances - new[1])[new[2] == g]) for g in (0, 1)] == pytest.approx([0, 0], abs=0.025)


def test_bounded_group_loss():
    def sample(rows, seed):
        rng = np.random.default_rng(seed)
        group, x = rng.random(rows) < 0.2, rng.normal(size=(rows, 1))
        return x, x[:, 0] * np.where(group, 2, 1) + rng.normal(0, 0.3, rows), group

    model, (x, y, group) = (
        mitigate.BoundedGroupLoss(LinearRegression(), 0.5).fit(*sample(20_000, 0)),
        sample(200_000, 1),
    )
    assert 0.4 < np.mean((model.predict(x) - y)[group] ** 2) <= 0.5
    with pytest.raises(NotCertifiedError, match="smallest"):
        mitigate.BoundedGroupLoss(LinearRegression(), 0.1).fit(*sample(2000, 0))


@each
def test_certified_rules_hold_and_are_useful(kind):
    certified, broke, accuracy = trials(kind, Design(5_000), 8)
    assert certified >= 7 / 8
    assert broke <= 1 / 8  # The benchmark measures this closely.
    assert accuracy > 0.68  # A constant rule has 0.5.


def test_a_model_that_overfits_is_tuned_on_other_rows():
    model = GroupThresholds(RandomForestClassifier(15, n_jobs=1), tolerance=0.08).fit(*population(20_000, 0))
    x, y, group = population(50_000, 1)
    assert demographic_parity_difference(y, model.predict(x, group), sensitive_features=group) < 0.08
    assert model.certificate_.accuracy > 0.72


def test_a_refusal_names_what_would_do():
    model = GroupThresholds(LogisticRegression(), tolerance=0.02)
    with pytest.raises(NotCertifiedError, match="smallest tolerance") as refusal:
        model.fit(X, Y, G)
    assert not hasattr(model, "rule_")
    assert clone(model).set_params(tolerance=refusal.value.tolerance).fit(X, Y, G).certificate_.certified
    assert model.fit(*population(refusal.value.rows_needed, 0)).certificate_.bound <= 0.02


@each
def test_a_constant_rule_is_no_success(kind):
    with pytest.raises(NotCertifiedError, match="same decision"):
        kind(LogisticRegression(), tolerance=0.3, favorable="positive").fit(X, (np.arange(3000) % 10 == 0), G)


def test_compare_logs_every_candidate():
    frame, y, group = population(12_000, 0)
    frame = pd.DataFrame(frame, columns=list("xyz"))
    result = mitigate.compare(
        LogisticRegression(),
        frame,
        y,
        group,
        tolerances=[0.001, 0.1],
        drop=["x"],
        candidates={"same": LogisticRegression()},
    )
    found = {candidate["name"]: candidate for candidate in result.to_dict()["candidates"]}
    assert "cannot certify" in found["group_thresholds at 0.001"]["error"]
    fitted = found["group_thresholds at 0.1"]
    assert fitted["difference_change"]["value"] == pytest.approx(
        fitted["difference"]["value"] - found["baseline"]["difference"]["value"]
    )
    assert fitted["groups"][0]["rate_change"]["low"] > 0 > fitted["groups"][1]["rate_change"]["high"]
    assert found["same"]["accuracy_change"]["high"] < 0.002  # far narrower than two separate intervals
    assert found["without x"]["difference_change"]["high"] < 0
    assert "inferred from the features" in result.to_html()
    assert evenhand.combine(result).to_markdown()


def test_the_adversary_closes_the_gap_on_adult():
    (accuracy, closed), *_ = adversarial(1)
    assert (accuracy > 0.82, closed < 0.05) == (True, True)


def test_adversarial_weight_zero_is_the_plain_model_and_own_modules_work():
    zero = [
        AdversarialClassifier(adversary_loss_weight=0).fit(X, Y, groups).predict_proba(X) for groups in (G, G[::-1])
    ]
    assert zero[0] == pytest.approx(zero[1])
    own = torch.nn.Linear(3, 1)
    before = own.weight.clone()
    odds = AdversarialClassifier(own, "equalized_odds", 3, learning_rate=0.03).fit(X, Y, G).predict(X)
    assert (
        equalized_odds_difference(Y, odds, sensitive_features=G)
        < equalized_odds_difference(Y, zero[0].argmax(1), sensitive_features=G) / 2
    )
    assert torch.equal(own.weight, before)


def test_a_missing_attribute_does_not_free_people_from_the_others_limit():
    attributes = {"sex": G, "race": np.where(np.arange(3000) % 3, "x", None)}
    assert gap(plain(GroupThresholds).fit(X, Y, attributes).predict(X, attributes)) < 0.055


def test_ids_in_another_order_are_refused():
    model = plain(GroupThresholds).fit(frame := pd.DataFrame(X), Y, G)
    with pytest.raises(InputError, match="different indexes"):
        model.predict(frame, G, ids=pd.Series(range(3000))[::-1])


def test_a_present_threshold_sets_the_costs_so_that_the_rule_stays_near_it():
    rng = np.random.default_rng(0)
    scores, group = rng.beta(1, 6, 40_000), rng.integers(0, 2, 40_000)
    y = (rng.random(40_000) < scores).astype(int)
    decisions = GroupThresholds(threshold=0.2).fit(scores, y, group).predict(scores, group)
    assert np.mean(decisions == (scores >= 0.2)) > 0.9
    with pytest.raises(NotCertifiedError, match="same decision"):
        GroupThresholds().fit(scores, y, group)


def test_compare_cuts_at_the_threshold_and_drops_a_column_that_a_pipeline_names():
    frame = pd.DataFrame(X, columns=list("xyz"))
    model = make_pipeline(make_column_transformer((StandardScaler(), list("xyz"))), LogisticRegression())
    usual, low = (
        mitigate.compare(model, frame, Y, G, methods=[], drop=["x"], threshold=threshold, same_share=False).to_dict()[
            "candidates"
        ]
        for threshold in (None, 0.05)
    )
    without = mitigate.compare(
        make_pipeline(StandardScaler(), LogisticRegression()), frame[["y", "z"]], Y, G, methods=[]
    )
    assert usual[1]["accuracy"] == without.to_dict()["candidates"][0]["accuracy"]
    assert low[0]["accuracy"]["value"] < usual[0]["accuracy"]["value"] - 0.05
