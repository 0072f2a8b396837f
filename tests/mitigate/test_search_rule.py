"""What the search's rule counts as better, whom it judges, and what its report says of that."""

import re

import numpy as np
import pandas as pd
import pytest
from simulations import booked_loans
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression

from evenhand.mitigate import compare
from evenhand.mitigate.choosing import ChoiceRule
from evenhand.mitigate.comparison import Candidate, Standing
from evenhand.mitigate.people import People
from evenhand.parts import Estimate

RNG = np.random.default_rng(0)
MINORITY = RNG.random(6000) < 0.3
X = pd.DataFrame({"merit": RNG.normal(size=6000), "area": RNG.normal(size=6000) - 1.5 * MINORITY})
Y = (1.5 * X.merit + 0.4 * X.area + RNG.logistic(size=6000) > -1).astype(int)
RACE = pd.Series(np.where(MINORITY, "b", "a"), name="race")
SETTINGS = {
    "favorable": "positive",
    "reference": {"race": "a"},
    "top": 0.6,
    "confidence": None,
    "methods": ["constrained"],
    "min_ratios": [0.9],
    "n_jobs": 1,
}


def search(race=RACE, y=Y, **settings):
    return compare(LogisticRegression(), X, y, race, **(SETTINGS | settings))


def words(result):
    return " ".join(str(result).split())


@pytest.fixture(scope="module")
def found():
    return search()


def standing(ratio, difference):
    return Standing(selected=0.6, difference=difference, ratio=ratio, auc=0.8, cost=0.2)


def test_nothing_is_chosen_if_the_baseline_has_no_shortfall():
    above = search(reference={"race": "b"}, drop="each", max_auc_loss=None, max_added_cost=None)
    assert above.named("without merit").standing.ratio > above.candidates[0].standing.ratio > 1
    assert above.chosen is None
    assert above.named("without area").standing.passed_over == "no shortfall"
    assert "no shortfall to close" in words(above)


def test_a_ratio_counts_only_up_to_one(found):
    rule = ChoiceRule(found.settings, standing(0.8, 0.12), 0.6, 1000)
    far, near = (Candidate(name="", attribute_use="", standing=standing(*s)) for s in [(1.15, 0.09), (1.01, 0.01)])
    assert rule.chosen([far, near]) is near
    assert rule.objection("in training only", standing(1.3, 0.18)) == "no narrower"


@pytest.mark.parametrize(("before", "confirmed"), [(0.9, True), (1.02, False)])
def test_a_rise_above_one_confirms_nothing(found, before, confirmed):
    rule = ChoiceRule(found.settings, standing(0.95, 0.03), 0.6, 1000)
    baseline = Estimate(before, before - 0.05, before + 0.05)
    after = Estimate(before + 0.1, before + 0.05, before + 0.15)
    chosen = Candidate(name="", attribute_use="", ratio=after, ratio_change=Estimate(0.1, 0.08, 0.12))
    assert rule.is_confirmed(chosen, baseline) is confirmed


def with_tiny_group():
    """Twelve people whom no model selects."""
    return RACE.mask(X.merit.rank() <= 12, "tiny")


@pytest.mark.parametrize("reference", [{"race": "a"}, None])
def test_a_tiny_group_is_listed_and_named_but_not_judged(reference):
    result = search(with_tiny_group(), reference=reference, max_auc_loss=None, max_added_cost=None)
    a, b, tiny = result.chosen.groups
    assert result.choice.confirmed
    assert result.chosen.ratio.value == pytest.approx(b.rate.value / a.rate.value)
    assert result.chosen.standing.ratio == pytest.approx(0.9, abs=0.05)
    assert tiny.rate.value == 0
    assert result.small_groups == ({"race": "tiny"},)
    assert any('"tiny"' in note for note in result.notes)


def test_every_group_can_be_judged():
    result = search(with_tiny_group(), min_group_size=0)
    assert result.candidates[0].ratio.value == 0
    assert result.small_groups == ()


def test_a_small_group_is_judged_if_no_gap_is_left_without_it():
    result = search(with_tiny_group().replace("b", "a"))
    assert result.candidates[0].ratio.value == 0
    assert any("rest on chance" in note for note in result.notes)


@pytest.mark.parametrize("reference", [{"race": "a"}, None])
def test_intervals_hold_only_possible_values(reference):
    result = search(RACE.mask(RACE.index < 5, "tiny"), reference=reference, min_group_size=0, drop="each")
    changes = []
    for candidate in result.candidates:
        changes += [candidate.difference_change, *(effect.rate_change for effect in candidate.groups)]
        changes += [effect.accuracy_change for effect in candidate.groups]
    assert max(abs(end) for change in changes for end in (change.low, change.high)) == 1


@pytest.mark.parametrize(
    ("pos_label", "favorable", "good"),
    [("Paid", "positive", "Paid"), ("Default", "positive", "Default"), ("Default", "negative", "Paid")],
)
def test_the_report_opens_with_the_good_outcome(pos_label, favorable, good):
    result = search(y=Y.map({1: "Paid", 0: "Default"}), pos_label=pos_label, favorable=favorable, methods=[])
    assert f'The good outcome is "{good}".' in words(result).partition("The choice")[0]
    assert not any("above everyone's" in note for note in result.notes)


def test_a_model_that_favours_the_worst_is_noted():
    backwards = FrozenEstimator(LogisticRegression().fit(X, 1 - Y))
    result = compare(backwards, X, Y, RACE, **(SETTINGS | {"methods": []}))
    assert any("above everyone's" in note for note in result.notes)


def test_both_shares_are_given_where_the_negative_decision_is_favourable():
    result = search(y=1 - Y, favorable="negative", top=0.3, methods=[])
    selected = result.candidates[0].selected.value
    assert f"Given the positive decision {selected:.1%}" in words(result)
    assert f"Given the negative decision {1 - selected:.1%}" in words(result)


@pytest.mark.parametrize("race", [RACE, with_tiny_group()])
def test_the_verdict_and_the_table_give_one_interval_for_one_ratio(race):
    report = words(search(race))
    in_verdict = re.search(r"ratio from [\d.]+ to ([\d.]+ \(.*?\))", report)[1]
    assert re.search(r"race: b to race: a [\d.]+ \(.*?\) ([\d.]+ \(.*?\))", report)[1] == in_verdict


def test_a_share_that_is_missed_on_the_held_out_rows_is_noted(found):
    assert found.chosen.selected.low < 0.6 < found.chosen.selected.high
    assert found.notes == ()
    _, held_out = People(X, Y.to_numpy(), MINORITY.astype(int), []).parts([0.7, 0.3], 0)
    poorer = X.assign(merit=X.merit - 0.3 * X.index.isin(held_out))
    result = compare(LogisticRegression(), poorer, Y, RACE, **SETTINGS)
    assert any(f"selects {result.chosen.selected.value:.1%} of the held-out rows" in note for note in result.notes)


def test_the_default_path_follows_a_steadier_gap_than_that_of_the_choosing_rows():
    X, y, group = booked_loans.sample(3000, 0, "all")
    settings = {"methods": ["constrained"], "top": 0.6, "confidence": None, "n_jobs": 1}
    searches = [compare(LogisticRegression(), X, y, group, random_state=seed, **settings) for seed in range(8)]
    steady = [found.path_gap for found in searches]
    assert np.std(steady) < 0.6 * np.std([found.candidates[0].standing.difference for found in searches])
    assert searches[0].candidates[1].name == f"constrained at {0.75 * steady[0]:.2g}"
    assert f"rests on {searches[0].fewest_choosing} people" in " ".join(str(searches[0]).split())
    assert "Search again with --no-certify" not in " ".join(str(searches[0]).split())


def test_a_certified_search_on_few_people_says_how_to_try_without():
    X, y, group = booked_loans.sample(3000, 0, "all")
    found = compare(LogisticRegression(), X, y, group, methods=["constrained"], top=0.6, n_jobs=1)
    assert "Search again with --no-certify" in " ".join(str(found).split())
