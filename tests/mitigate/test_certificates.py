import itertools

import numpy as np
import pytest
from scipy.optimize import linprog
from scipy.special import expit
from simulations.certificates import ESTIMATORS, Design, population, trials
from sklearn.linear_model import LinearRegression, LogisticRegression

from evenhand import InputError, NotCertifiedError
from evenhand.mitigate import BoundedGroupLoss, GroupThresholds

X, Y, G = population(6000, 0, 3)
SCORES = expit(1.5 * X[:, 0] + 1.5 * X[:, 1])


def selection_rates(chances, group):
    return np.bincount(group, chances) / np.bincount(group)


@pytest.mark.parametrize(
    "design",
    [
        Design(5_000),
        Design(10_000, (0.85, 0.15)),
        Design(5_000, model="deciles", ids=True),
        Design(6_000, weighted=True),
    ],
)
def test_few_rows_certify_parity(design):
    found = trials(GroupThresholds, design, 10)
    assert found.certified >= 0.9
    assert found.broke <= 0.2  # The benchmark measures this closely.
    assert found.accuracy > 0.75


def test_four_copies_of_each_person_with_extra_trees():
    found = trials(GroupThresholds, Design(8_000, model="trees", tolerance=0.1, copies=4, ids=True), 6)
    assert found.certified >= 5 / 6
    assert found.broke <= 1 / 6


def test_copies_of_people_are_no_more_evidence():
    sample = Design(12_000, model="scores", copies=20, ids=True).sample(0)
    assert GroupThresholds().fit(*sample[:3]).certificate_.certified
    with pytest.raises(NotCertifiedError):
        GroupThresholds().fit(*sample)


def test_copies_of_people_do_not_narrow_the_bound_on_a_loss():
    person = np.repeat(np.arange(600), 16)
    target = X[person, 0] + X[person, 1]

    def margin(ids):
        fitted = BoundedGroupLoss(LinearRegression(), 5).fit(X[person, :1], target, G[person], ids=ids)
        return fitted.certificate_.bound - fitted.certificate_.value

    assert margin(person) > 3 * margin(None)


@pytest.mark.parametrize("limit", [{"tolerance": 0.1}, {"min_ratio": 0.8}])
@pytest.mark.parametrize("reference", range(3))
def test_the_optimum_against_a_reference_is_that_of_brute_force(limit, reference):
    rng = np.random.default_rng(reference)
    group = np.repeat([0, 1, 2], 20)
    y = (rng.random(60) < 0.2 + 0.3 * group).astype(int)
    scores = rng.integers(0, 4, 60) + 3 * y
    rules = np.array([scores >= np.array(cuts)[group] for cuts in itertools.product(range(8), repeat=3)])
    errors = (rules != y).sum(1)
    rates = np.array([selection_rates(rule, group) for rule in rules]).T
    if "min_ratio" in limit:
        excess = 0.8 * rates[reference] - rates
    else:
        excess = np.vstack([rates - rates[reference], rates[reference] - rates]) - 0.1
    least = {
        True: linprog(errors, excess, np.zeros(len(excess)), np.ones((1, len(rules))), [1]).fun,
        False: errors[excess.max(0) <= 1e-9].min(),
    }
    for randomize, expected in least.items():
        settings = {"favorable": "positive", "reference": {"race": reference}, "randomize": randomize} | limit
        model = GroupThresholds(confidence=None, **settings).fit(scores, y, {"race": group}, ids=range(60))
        assert np.abs(model.decision_probability(scores, {"race": group}) - y).sum() == pytest.approx(expected)


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_a_certificate_holds_each_group_against_the_reference(kind):
    model = kind(LogisticRegression(), tolerance=0.12, favorable="positive", reference={"race": 1})
    features, y, group = population(40_000, 0, 3)
    model.fit(features, y, {"race": group})
    fresh, _, group = population(60_000, 1, 3)
    rates = selection_rates(model.decision_probability(fresh, {"race": group}), group)
    assert np.abs(rates - rates[1]).max() <= 0.12
    assert np.ptp(rates) > 0.12
    assert model.certificate_.reference == {"race": "1"}
    assert "against race 1" in str(model.certificate_)


def test_an_unknown_reference_is_refused():
    with pytest.raises(InputError, match='"7" is not a known value of "race"'):
        GroupThresholds(reference={"race": 7}).fit(SCORES, Y, {"race": G})


@pytest.mark.parametrize("settings", [{}, {"randomize": False}, {"budget": 0.3}])
def test_a_tiny_cell_with_a_missing_attribute_borrows_a_rule_and_blocks_nothing(settings):
    race = np.where(np.arange(6000) < 5, None, "x")
    model = GroupThresholds(tolerance=0.1, **settings).fit(SCORES, Y, {"sex": G, "race": race})
    steps = {(group["sex"], group["race"]): own for group, own in zip(model.groups_, model.rule_.steps, strict=True)}
    for sex in map(str, G[:5]):
        assert steps[sex, None][0][0] == pytest.approx(steps[sex, "x"][0][0], abs=0.05)


def test_a_budget_counts_the_cells_that_borrow():
    attributes = {"sex": G, "race": np.where(X[:, 1] > 0.5, None, "x")}
    model = GroupThresholds(confidence=None, budget=0.4).fit(SCORES, Y, attributes)
    assert model.decision_probability(SCORES, attributes).mean() == pytest.approx(0.4)
