"""An attribute that reaches a model as dummies, as codes or in a finer form."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import evenhand
from evenhand import counterfactual, individual, proxies
from evenhand.data.cells import Factor
from evenhand.data.determined import determines
from evenhand.errors import InputError
from evenhand.mitigate import ConstrainedModel, compare

INPUTS = ["skill", "race_b", "race_c"]
GRAPH = ["race -> noise"]


@pytest.fixture(scope="module")
def people():
    rng = np.random.default_rng(0)
    race = rng.choice(["a", "b", "c"], 1200, p=[0.5, 0.3, 0.2])
    table = pd.DataFrame({"race": race, "skill": rng.normal(size=1200), "noise": rng.normal(size=1200)})
    table = table.assign(race_b=race == "b", race_c=race == "c")
    return table.assign(y=(table.skill - 1.5 * table.race_b + table.race_c + rng.normal(size=1200) > 0).astype(int))


@pytest.fixture(scope="module")
def model(people):
    return LogisticRegression().fit(people[INPUTS], people.y)


def test_dummies_change_with_their_attribute(people, model):
    found = counterfactual(people, "race", graph=GRAPH, model=model)
    assert found.flagged
    for effect in found.effects:
        own = people[people.race == effect.group["race"]][INPUTS]
        flipped = own.assign(race_b=effect.to == "b", race_c=effect.to == "c")
        assert effect.changed.value == pytest.approx((model.predict(own) != model.predict(flipped)).mean())
    assert 'Changed with "race", as the same thing in another form: "race_b" and "race_c".' in found.reading.text


@pytest.mark.parametrize("flaw", ["gaps", "errors"])
def test_an_imperfect_code_changes_too(people, flaw):
    code = people.race.map({"a": 7.0, "b": 3.0, "c": 5.0})
    code = code.mask(people.index % 10 == 0) if flaw == "gaps" else code.mask(people.index % 100 == 0, 5.0)
    found = counterfactual(people.assign(code=code), "race", graph=GRAPH, model=lambda table: table["code"] == 3)
    assert found.effects[0].to_positive.value == 1


def test_the_change_goes_on_through_a_copy(people):
    data = people.assign(pay=people.noise - 2 * people.race_b)
    found = counterfactual(data, "race", graph=[*GRAPH, "race_b -> pay"], model=lambda t: t["pay"], features="pay")
    assert found.effects[0].score_change.value == pytest.approx(-2, abs=0.2)


def test_a_legitimate_attribute_leaves_its_copies_alone(people, model):
    assert not counterfactual(people, "race", graph=GRAPH, legitimate=["race"], model=model).flagged


def test_a_copy_cannot_cause_its_attribute(people, model):
    with pytest.raises(InputError, match='Write "race -> race_b"'):
        counterfactual(people, "race", graph=["race_b -> race"], model=model)


def test_a_finer_form_needs_an_edge(people):
    data = people.assign(band=np.where(people.skill > 0.3, "high", "low"))
    options = {"model": lambda table: table["skill"] > 0, "features": "skill"}
    with pytest.raises(InputError, match='Add "band -> skill"'):
        counterfactual(data, "band", graph=["band -> noise"], **options)
    assert counterfactual(data, "band", graph=["band -> noise", "band -> skill"], **options).flagged


def test_a_function_of_a_binned_attribute_is_a_copy(people):
    age = 20 + people.index % 40
    data = people.assign(age=age, squared=age**2)
    found = individual(data, ["skill", "squared"], groups="age", bins={"age": [40]}, decision="y")
    assert found.distance.ignored == ("squared",)


def test_dummies_are_left_out_of_the_distance(people, model):
    found = individual(people, groups="race", model=model)
    assert found.consistency == individual(people, ["skill"], groups="race", model=model).consistency
    assert found.distance.ignored == ("race_b", "race_c")


def test_a_weight_keeps_a_dummy_in_the_distance(people, model):
    found = individual(people, groups="race", model=model, weights={"race_b": 1})
    assert list(found.distance.weights) == ["skill", "race_b"]


def test_the_gate_leaves_them_out_too(people, model):
    data = people.assign(ok=model.predict(people[INPUTS]))
    assert individual(data, ["skill"], decision="ok").consistency.high < 0.9
    assert individual(data, INPUTS, decision="ok").consistency.low > 0.9
    policy = {
        "format": 1,
        "model": {"name": "m"},
        "data": {"groups": "race", "decision": "ok", "features": INPUTS, "favorable": "positive"},
        "limit": [{"criterion": "individual_fairness", "min_value": 0.9}],
    }
    assert evenhand.gate(data, policy).verdict == "fail"


def test_proxies_says_that_the_model_is_given_the_attribute(people, model):
    text = proxies(people, "race", model=model).to_markdown()
    assert "The model is given race itself" in text
    assert "does not show that a model uses it" not in text


def test_a_constrained_model_refuses_dummies_of_three_groups(people):
    with pytest.raises(InputError, match='"race_b" and "race_c"'):
        ConstrainedModel(LogisticRegression(), confidence=None).fit(people[INPUTS], people.y, people.race)


def test_a_search_sees_that_the_baseline_reads_dummies(people):
    found = compare(LogisticRegression(), people[INPUTS], people.y, people.race, methods=[])
    assert found.candidates[0].attribute_use == "at decision time"


@pytest.mark.parametrize(("size", "groups", "share"), [(20, 2, 0.5), (40, 8, 0.1), (500, 200, 0.01), (500, 2, 0.002)])
def test_unrelated_columns_are_not_taken_for_copies(size, groups, share):
    rng = np.random.default_rng(0)
    for _ in range(300):
        key = Factor(rng.integers(groups, size=size), range(groups))
        assert not determines(key, Factor((rng.random(size) < share).astype(np.intp), [0, 1]))
