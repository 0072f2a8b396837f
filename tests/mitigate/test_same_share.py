"""A search sets its choice against the baseline at the same share, and shows the decisions that were really made."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from evenhand import InputError
from evenhand.mitigate import compare
from evenhand.mitigate.choosing import ChoiceRule
from evenhand.mitigate.comparison import Candidate, ComparisonSettings, Standing
from evenhand.mitigate.measuring import Decided, Yardstick
from evenhand.mitigate.people import People
from evenhand.mitigate.program import Goal, constrained_rates

SETTINGS = ComparisonSettings(
    constraint="demographic_parity",
    favorable="positive",
    confidence=0.95,
    threshold=None,
    test_size=0.3,
    random_state=0,
    ranked_by="ratio",
)


def two_models(seed, help_for_group):
    """Two equally good scores, of which the second selects four points more and may favour the lower group."""
    rng = np.random.default_rng(seed)
    group = rng.integers(2, size=3000)
    merit = rng.normal(size=3000) - 0.7 * group
    repaid = (merit + rng.logistic(size=3000) > -2.5).astype(np.intp)
    booked = merit + rng.normal(size=3000) > -1
    people = People(merit[:, None], repaid * booked, group, [{"g": "a"}, {"g": "b"}], labelled=booked)
    goal = Goal(constrained_rates("demographic_parity", "positive"), 0, ratio=False, bound=np.ones(2, dtype=bool))
    first, second = merit + rng.normal(0, 0.15, (2, 3000))
    second += help_for_group * group
    decided = [Decided(one >= np.quantile(one, 1 - share), one) for one, share in ((first, 0.68), (second, 0.72))]
    return Yardstick(people, goal, SETTINGS, 0.05), decided


def test_selecting_more_is_not_taken_for_a_better_or_a_fairer_model():
    rule = ChoiceRule(SETTINGS, Standing(selected=0.7, difference=0.2, ratio=0.7, auc=None, cost=0.2), 0.7, 3000)
    entry = Candidate(name="other", attribute_use="")
    as_cut, level, helped, costs = [], [], [], []
    for seed in range(60):
        yardstick, decided = two_models(seed, 0)
        as_cut.append(yardstick.measure(entry, *decided))
        level.append(yardstick.measure_at_same_share(entry, *decided))
        costs.append(yardstick.added_cost(*decided))
        yardstick, decided = two_models(seed, 0.2)
        helped.append(yardstick.measure_at_same_share(entry, *decided))
    assert np.mean([one.accuracy_change.low > 0 for one in as_cut]) > 0.8
    assert np.mean([one.accuracy_change.low > 0 for one in level]) <= 0.05
    assert np.mean([rule.is_confirmed(one) for one in as_cut]) > 0.3
    assert np.mean([rule.is_confirmed(one) for one in level]) <= 0.05
    assert np.mean([rule.is_confirmed(one) for one in helped]) > 0.95
    assert abs(np.mean(costs)) < 0.002


def test_the_real_decisions_are_shown_beside_the_baseline():
    rng = np.random.default_rng(0)
    race = pd.Series(rng.choice(["a", "b"], 4000))
    X = pd.DataFrame({"merit": rng.normal(size=4000), "area": rng.normal(size=4000) - 2 * (race == "b")})
    repaid = X.merit + 0.3 * X.area + rng.logistic(size=4000) > 0
    approved = X.merit - 1.5 * (race == "b") > -1
    settings = {"methods": ["reweighing"], "drop": ["area"], "max_auc_loss": None, "max_added_cost": None}
    found = compare(LogisticRegression(), X, repaid, race, decisions=approved, **settings)
    rates = approved[found.held_out_rows].groupby(race).mean()
    assert found.in_use.ratio.value == pytest.approx(rates.b / rates.a)
    text = " ".join(str(found).split())
    assert f"really made have a gap of {100 * (rates.a - rates.b):.1f} points" in text
    assert f"accuracy by {100 * found.choice.at_same_share.accuracy_change.value:+z.1f} points" in text
    with pytest.raises(InputError, match="True or 1"):
        compare(LogisticRegression(), X, repaid, race, decisions=race)
