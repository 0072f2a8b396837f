"""A model's decisions are its own, unless a threshold is given."""

import numpy as np
import pandas as pd
import pytest
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import evenhand
from evenhand import counterfactual, individual, proxies
from evenhand.errors import InputError
from evenhand.mitigate import GroupThresholds, compare

INPUTS = ["pay", "debt"]
GRAPH = ["sex -> pay"]


@pytest.fixture(scope="module")
def people():
    rng = np.random.default_rng(0)
    sex = rng.integers(0, 2, 3000)
    table = pd.DataFrame({"sex": sex, "pay": rng.normal(sex), "debt": rng.normal(size=3000)})
    return table.assign(y=(2 + table.pay - table.debt / 2 + rng.logistic(size=3000) > 0).astype(int))


def strict(**options):
    return FixedThresholdClassifier(LogisticRegression(), **{"threshold": 0.9} | options)


@pytest.mark.parametrize(
    "model",
    [
        strict(),
        strict(threshold=0.1, pos_label=0),
        strict(threshold=2, response_method="decision_function"),
        make_pipeline(StandardScaler(), strict()),
        TunedThresholdClassifierCV(LogisticRegression(), cv=2, thresholds=10),
        KNeighborsClassifier(2),  # It breaks a tie at one half downwards.
    ],
)
def test_the_decisions_are_those_of_predict(people, model):
    model.fit(people[INPUTS], people.y)
    decided = people.assign(ok=model.predict(people[INPUTS]))
    rates = decided.groupby("sex").ok.mean()
    found = proxies(people, "sex", model=model)
    assert found.channels[0].gap.value == pytest.approx(rates[1] - rates[0])
    assert "own predict, which is not the same as a probability at or above 0.5" in found.reading.text[0]
    assert individual(people, model=model).consistency == individual(decided, INPUTS, decision="ok").consistency


def test_a_counterfactual_counts_changes_at_the_models_cut_off(people):
    own = counterfactual(people, "sex", graph=GRAPH, model=strict().fit(people[INPUTS], people.y))
    plain = LogisticRegression().fit(people[INPUTS], people.y)
    assert own.effects == counterfactual(people, "sex", graph=GRAPH, model=plain, threshold=0.9).effects
    assert own.settings.threshold is None


class ByGroup(LogisticRegression):
    def predict_proba(self, X):
        return super().predict_proba(X.assign(sex=0))

    def predict(self, X):
        return (self.predict_proba(X)[:, 1] > np.where(X["sex"], 0.7, 0.9)).astype(int)


def test_cut_offs_by_group_are_flagged_though_no_score_moves(people):
    model = ByGroup().fit(people[["sex", "debt"]], people.y)
    assert counterfactual(people, "sex", graph=GRAPH, model=model).flagged


def test_a_stated_threshold_wins_and_is_reported(people):
    model = strict().fit(people[INPUTS], people.y)
    rates = pd.Series(model.predict_proba(people[INPUTS])[:, 1] >= 0.7).groupby(people.sex).mean()
    found = proxies(people, "sex", model=model, threshold=0.7)
    assert found.channels[0].gap.value == pytest.approx(rates[1] - rates[0])
    assert "at or above 0.7 is positive" in found.reading.text[0]


def test_without_probabilities_a_threshold_is_on_the_margin(people):
    model = RidgeClassifier().fit(people[INPUTS], people.y)
    rates = pd.Series(model.decision_function(people[INPUTS]) >= 0.8).groupby(people.sex).mean()
    found = proxies(people, "sex", model=model, threshold=0.8)
    assert found.channels[0].decision_gap.value == pytest.approx(rates[1] - rates[0])


def test_a_threshold_that_decisions_cannot_cross_is_refused(people):
    with pytest.raises(InputError, match="puts everyone on one side"):
        counterfactual(people, "sex", graph=GRAPH, model=lambda table: table["pay"] > 0, threshold=600)


def test_three_classes_are_refused_with_a_way_on(people):
    model = LogisticRegression().fit(people[INPUTS], people.y + people.sex)
    with pytest.raises(InputError, match=r"3 classes.*model=lambda table: model.predict\(table\) == 0"):
        proxies(people, "sex", model=model)
    assert proxies(people, "sex", INPUTS, model=lambda table: model.predict(table) == 0).channels


def test_the_gate_counts_changes_at_the_models_cut_off(people, tmp_path, monkeypatch):
    model = strict().fit(people[INPUTS], people.y)
    monkeypatch.setattr(evenhand, "strict_model", model, raising=False)
    graph = tmp_path / "graph.toml"
    graph.write_text('edges = ["sex -> pay"]')
    policy = {
        "format": 1,
        "model": {"name": "m", "predictor": "evenhand:strict_model"},
        "data": {"groups": "sex", "decision": "ok", "features": INPUTS, "favorable": "positive"},
        "limit": [{"criterion": "counterfactual_fairness", "graph": str(graph), "max_value": 0.1}],
    }
    assert evenhand.gate(people.assign(ok=model.predict(people[INPUTS])), policy).verdict == "fail"


def test_a_search_keeps_near_the_baselines_own_cut_off(people):
    options = {"methods": ["group_thresholds"], "tolerances": [0.1], "same_share": False, "confidence": None}
    own = compare(strict(), people[INPUTS], people.y, people.sex, **options)
    stated = compare(LogisticRegression(), people[INPUTS], people.y, people.sex, threshold=0.9, **options)
    assert own.settings.false_positive_cost == pytest.approx(stated.settings.false_positive_cost, rel=0.05)
    for name, model in stated.models.items():
        share = model.predict(people[INPUTS], people.sex).mean()
        assert own.models[name].predict(people[INPUTS], people.sex).mean() == pytest.approx(share, abs=0.02)


def test_never_lower_starts_from_the_estimators_own_cut_off(people):
    model = strict().fit(people[INPUTS], people.y)
    options = {"never_lower": True, "favorable": "negative", "false_positive_cost": 5, "confidence": None}
    fair = GroupThresholds(FrozenEstimator(model), **options)
    after = fair.fit(people[INPUTS], people.y, people.sex).predict(people[INPUTS], people.sex)
    before = model.predict(people[INPUTS])
    for sex in (0, 1):
        assert after[people.sex == sex].mean() <= before[people.sex == sex].mean() + 0.02
