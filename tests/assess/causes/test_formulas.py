"""An input that is computed from a node of the graph and from another column."""

import numpy as np
import pandas as pd
import pytest

from evenhand import counterfactual
from evenhand.assess.causes.formulas import Formula, ties_of
from evenhand.errors import InputError

SIZE = 1500
FORMULAS = {
    "a ratio in whole percent": lambda table: 100 * table.debt / table.income,
    "its inverse": lambda table: 100 * table.income / (table.debt),
    "what is left each month": lambda table: table.income / 12 - table.debt / 24,
    "a product": lambda table: table.income * table.debt / 1e6,
}


@pytest.fixture(scope="module")
def people():
    rng = np.random.default_rng(0)
    sex = rng.choice(["f", "m"], SIZE, p=[0.4, 0.6])
    income = 30_000 + 8000 * (sex == "m") + rng.lognormal(10, 0.6, SIZE)
    table = pd.DataFrame({"sex": sex, "income": income.round(), "debt": rng.lognormal(9.7, 0.5, SIZE).round()})
    return table.assign(age=rng.integers(20, 70, SIZE), owns=rng.integers(0, 2, SIZE))


def check(data, graph, model, **options):
    return counterfactual(data, "sex", graph=graph, model=model, **options)


@pytest.mark.parametrize("formula", FORMULAS.values(), ids=FORMULAS)
def test_a_computed_input_is_not_held_fixed(people, formula):
    data = people.assign(computed=formula(people).round())
    with pytest.raises(InputError, match=r'"income -> computed" and "debt -> computed"'):
        check(data, ["sex -> income"], lambda table: table.computed)


@pytest.mark.parametrize("formula", FORMULAS.values(), ids=FORMULAS)
def test_with_the_advised_edges_it_moves_as_if_the_model_computed_it(people, formula):
    data = people.assign(computed=formula(people).round())
    found = check(data, ["sex -> income -> computed", "debt -> computed"], lambda table: table.computed)
    expected = check(people, ["sex -> income"], formula)
    assert 'Computed anew from "income" and "debt": "computed".' in found.reading.text
    for one, other in zip(found.effects, expected.effects, strict=True):
        assert one.flagged
        assert one.score_change.value == pytest.approx(other.score_change.value, rel=0.01)


def test_an_interaction_with_a_flag_moves_only_for_those_who_have_it(people):
    data = people.assign(both=people.income * people.owns)
    with pytest.raises(InputError, match="computed from the other two"):
        check(data, ["sex -> income"], lambda table: table.both)

    def model(table):
        assert table.both.to_numpy() == pytest.approx((table.income * table.owns).to_numpy())
        return table.both

    assert check(data, ["sex -> income -> both", "owns -> both"], model).flagged


def test_a_formula_that_the_change_does_not_reach_is_left_alone(people):
    data = people.assign(ratio=people.debt / people.income)
    assert not check(data, ["sex -> income"], lambda table: table.ratio, legitimate=["income"]).flagged
    assert not check(data, ["sex -> age"], lambda table: table.ratio).flagged
    assert check(data, ["sex -> income", "debt -> age"], lambda table: table.income, features=["income"]).flagged


def test_a_tie_is_found_among_many_columns_despite_gaps_zeros_and_caps(people):
    rng = np.random.default_rng(1)
    income = people.income.to_numpy()
    debt = np.where(rng.random(SIZE) < 0.3, 0, people.debt)
    ratio = (debt / income).round(2).clip(max=0.9)
    ratio[rng.random(SIZE) < 0.2] = np.nan
    related = {f"x{i}": income * rng.lognormal(0, 0.02 * (1 + i), SIZE) for i in range(100)}
    assert list(ties_of(income, related | {"debt": debt, "ratio": ratio})) == [("debt", "ratio")]


def test_a_close_fit_with_noise_is_no_formula(people):
    income, debt = people.income.to_numpy(), people.debt.to_numpy()
    noise = np.random.default_rng(2).normal(0, 0.3 * debt.std(), SIZE)
    assert Formula.of(income + debt, income, debt)
    assert not Formula.of(income + debt + noise, income, debt)
    assert not Formula.of(2 * income, income, debt)


def test_a_divisor_is_not_shifted_through_zero():
    rng = np.random.default_rng(3)
    debt, income = rng.uniform(1, 5, 100), rng.uniform(2, 9, 100)
    after = Formula.of(debt / income, debt, income).after(debt / income, [debt, income], [debt, income - 20])
    assert after == pytest.approx(debt / income.min())


@pytest.mark.parametrize("form", ["frame", "csv", "parquet"])
def test_a_term_that_is_no_input_is_found_in_the_table(people, tmp_path, form):
    data = people.assign(ratio=(100 * people.debt / people.income).round(1), town="Lynn", day=pd.Timestamp(2026, 1, 1))
    if form != "frame":
        getattr(data, f"to_{form}")(path := tmp_path / f"people.{form}", index=False)
        data = path
    options = {"model": lambda table: table.ratio, "features": ["income", "ratio"]}
    with pytest.raises(InputError, match='"income -> ratio" and "debt -> ratio"'):
        check(data, ["sex -> income"], **options)

    found = check(data, ["sex -> income -> ratio"], **options).effects[0]
    women = people[people.sex == "f"]
    shift = people[people.sex == "m"].income.mean() - women.income.mean()
    expected = 100 * (women.debt / (women.income + shift) - women.debt / women.income).mean()
    assert found.score_change.value == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("mechanism", ["linear", "boosted"])
def test_an_amount_that_a_shift_would_make_negative_changes_in_proportion(people, mechanism):
    own = np.random.default_rng(4).lognormal(10, 1, SIZE)
    data = people.assign(income=own * np.where(people.sex == "m", 2, 1))

    def is_poor(table):
        assert (table.income > 0).all()
        return table.income < 15_000

    result = check(data, ["sex -> income"], is_poor, features="income", mechanism=mechanism)
    men = result.effects[1]
    truth = ((own < 15_000) & (2 * own >= 15_000))[people.sex == "m"].mean()
    assert men.changed.low < truth < men.changed.high
    assert any("in proportion" in line for line in result.reading.text)


def test_a_skewed_amount_that_is_truly_shifted_stays_additive(people):
    result = check(people, ["sex -> income"], lambda table: table.income, features=["income", "age"])
    assert result.effects[0].absolute_score_change.value == pytest.approx(result.effects[0].score_change.value)
    assert not any("in proportion" in line for line in result.reading.text)
    assert 'In the graph "graph", "sex" does not affect the inputs "age".' in result.reading.text


def test_an_amount_that_many_lack_keeps_its_mean_change(people):
    rng = np.random.default_rng(5)
    has_any = rng.random(SIZE) < np.where(people.sex == "m", 0.6, 0.3)
    data = people.assign(gains=has_any * rng.lognormal(8, 0.5, SIZE))

    def gains(table):
        assert (table.gains >= 0).all()
        return table.gains

    means = data.groupby("sex").gains.mean()
    women = check(data, ["sex -> gains"], gains, features="gains").effects[0]
    assert women.score_change.value == pytest.approx(means["m"] - means["f"])
