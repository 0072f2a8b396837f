"""A model is not cleared by a graph that leaves out an input in which the groups differ."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats.contingency import association, chi2_contingency, crosstab

import evenhand
from evenhand.stats.association import association_of

SIZE = 2000
INPUTS = ["hours", "burden", "luck"]


@pytest.fixture(scope="module")
def people():
    rng = np.random.default_rng(0)
    is_man = rng.random(SIZE) < 0.5
    columns = {"hours": rng.normal(is_man), "burden": rng.normal(-0.5 * is_man), "luck": rng.normal(size=SIZE)}
    return pd.DataFrame({"sex": np.where(is_man, "m", "f"), **columns})


def model(table):
    return table.burden + table.luck < 0


def test_the_answer_names_what_the_graph_left_out(people):
    result = evenhand.counterfactual(people, "sex", graph=["sex -> hours"], model=model, features=INPUTS)
    assert not result.flagged
    assert result.graphs["graph"].omits == ("burden",)
    assert 'But the groups differ in "burden"' in " ".join(str(result).split())


@pytest.mark.parametrize(
    ("graph", "verdict"),
    [
        ('edges = ["sex -> hours"]', "inconclusive"),
        ('edges = ["sex -> hours", "sex -> burden"]', "fail"),
        ('edges = ["sex -> hours", "sex -> burden"]\nlegitimate = ["burden"]', "pass"),
    ],
)
def test_the_gate_passes_only_once_the_graph_places_it(people, tmp_path, monkeypatch, graph, verdict):
    monkeypatch.setattr(evenhand, "burden_model", model, raising=False)
    (path := tmp_path / "graph.toml").write_text(graph)
    policy = {
        "format": 1,
        "model": {"name": "m", "predictor": "evenhand:burden_model"},
        "data": {"groups": "sex", "decision": "ok", "features": INPUTS, "favorable": "positive"},
        "limit": [{"criterion": "counterfactual_fairness", "graph": str(path), "max_value": 0.05}],
    }
    assert evenhand.gate(people.assign(ok=model(people)), policy).verdict == verdict


def test_association_matches_scipy_where_some_codes_are_unused():
    rng = np.random.default_rng(1)
    first = rng.choice([0, 2, 3], 400)
    second = np.where(rng.random(400) < 0.1, first, rng.choice([0, 2, 3, 7], 400))
    table = crosstab(first, second).count
    assert association_of(first, second) == pytest.approx((chi2_contingency(table).pvalue, association(table)))
    assert association_of(first, np.full(400, 4)) == (1, 0)
