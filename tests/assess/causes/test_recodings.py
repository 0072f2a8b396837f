"""A node of the graph that reaches a model in another form, and a likeness that is only a group."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from evenhand import counterfactual, individual
from evenhand.assess.causes.recodings import Node
from evenhand.errors import InputError

DUMMIES = ["region_east", "region_isle", "region_north", "region_south"]
SIZE = 1500


@pytest.fixture(scope="module")
def people():
    rng = np.random.default_rng(0)
    sex = rng.choice(["f", "m"], SIZE, p=[0.4, 0.6])
    region = np.where((sex == "f") & (rng.random(SIZE) < 0.6), "south", rng.choice(["east", "north", "south"], SIZE))
    region[:2] = "isle"
    table = pd.DataFrame({"sex": sex, "region": region, "skill": rng.normal(size=SIZE)})
    table["pay"] = rng.normal(20 + 2 * (sex == "m"), 3)
    table["years"] = rng.integers(8, 16, SIZE) + ((sex == "m") & (rng.random(SIZE) < 0.4))
    return table.join(pd.get_dummies(table[["region"]]))


def effects(data, graph, model, features, **options):
    return counterfactual(data, "sex", graph=graph, model=model, features=features, **options).effects


@pytest.mark.parametrize("more", [[], [f"region -> {dummy}" for dummy in DUMMIES]])
def test_dummies_of_a_node_change_with_it(people, more):
    def by_dummies(table):
        assert (table[DUMMIES].astype(float).sum(axis=1) == 1).all()
        return table["region_south"]

    found = effects(people, ["sex -> region", *more], by_dummies, DUMMIES)
    expected = effects(people, ["sex -> region"], lambda table: table["region"] == "south", "region")
    assert found[0].flagged
    assert found[0].changed.value == expected[0].changed.value


@pytest.mark.parametrize("recode", [np.log, np.square, lambda pay: (pay - 20) / 3, lambda pay: (pay > 21) * 1.0])
def test_a_function_of_a_number_changes_with_it(people, recode):
    found = effects(people.assign(form=recode(people.pay)), ["sex -> pay"], lambda table: table["form"], "form")
    expected = effects(people, ["sex -> pay"], lambda table: recode(table["pay"]), "pay")
    for one, other in zip(found, expected, strict=True):
        assert one.score_change.value == pytest.approx(other.score_change.value, rel=0.02)


def test_a_shift_of_under_half_a_step_reaches_the_bands(people):
    data = people.assign(band=np.where(people.years >= 12, "long", "short"))
    women = effects(data, ["sex -> years"], lambda table: table["band"] == "long", "band")[0]
    shift = np.ptp(people.groupby("sex").years.mean().to_numpy())
    at_the_edge = (people.years[people.sex == "f"] == 11).mean()
    assert women.changed.value == pytest.approx(shift * at_the_edge, abs=0.02)


def test_a_legitimate_node_leaves_its_dummies_alone(people):
    found = effects(people, ["sex -> region"], lambda table: table["region_south"], DUMMIES, legitimate=["region"])
    assert found[0].changed.value == 0


@pytest.mark.parametrize("named", [DUMMIES, ["region_south"]])
def test_dummies_as_separate_nodes_are_refused_with_a_fix(people, named):
    data = people.drop(columns="region")
    with pytest.raises(InputError, match="impossible people") as refusal:
        effects(data, {"sex": named}, lambda table: table["region_south"], DUMMIES)
    exec(str(refusal.value).partition("add it: ")[2], {"data": data, "pd": pd})
    assert effects(data, ["sex -> region"], lambda table: table["region_south"], DUMMIES)[0].flagged


def test_a_finer_form_of_a_node_is_refused(people):
    with pytest.raises(InputError, match='Write "pay" in its place'):
        effects(people.assign(rich=people.pay > 21), ["sex -> rich"], lambda table: table["pay"], "pay")


def test_a_graph_that_reaches_no_input_says_so(people):
    found = counterfactual(people, "sex", graph=["sex -> region"], model=lambda table: table["skill"], features="skill")
    assert not found.flagged
    assert "affects no input of the model" in " ".join(found.reading.text)


def test_unrelated_columns_and_those_of_a_shared_cluster_are_no_recodings():
    rng = np.random.default_rng(0)
    for _ in range(100):
        school = rng.integers(30, size=300)
        assert Node("size", rng.normal(size=30)[school]).recoding(rng.normal(size=30)[school]) is None
        assert Node("pay", rng.normal(size=300)).recoding((rng.random(300) < 0.01) * 1.0) is None


def test_a_group_in_the_place_of_the_features_is_refused(people):
    data = people.assign(ok=people.skill > 0, race=people.region)
    with pytest.raises(InputError, match=r"groups=\['sex'\]"):
        individual(data, "sex", decision="ok")
    with pytest.raises(InputError, match="--group sex --group race"):
        individual(data, ["sex", "race"], decision="ok")


def test_a_likeness_without_the_models_inputs_needs_a_weight(people):
    model = LogisticRegression().fit(people[["skill"]], people.skill > 0)
    with pytest.raises(InputError, match=r"does not read.*weights=\{'pay': 1\}"):
        individual(people, "pay", model=model)
    assert individual(people, "pay", model=model, weights={"pay": 1}).distance.weights == {"pay": 1}
