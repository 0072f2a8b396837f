"""Whether a search's paired intervals cover the truth, and how often it confirms a gap that is no narrower."""

import numpy as np
from sklearn.linear_model import LogisticRegression

from evenhand.mitigate import compare
from evenhand.mitigate.choosing import ChoiceRule
from evenhand.mitigate.comparison import Candidate, ComparisonSettings
from evenhand.mitigate.measuring import Decided, Yardstick
from evenhand.mitigate.people import People
from evenhand.mitigate.program import Goal, constrained_rates

GROUPS = [{"group": name} for name in "abc"]
CHANGES = ("auc_change", "bad_rate_change", "cost_change", "ratio_change", "difference_change")
DESIGNS = {
    "independent": {},
    "four rows a person": {"copies": 4},
    "survey weights": {"weighted": True},
    "no reference": {"reference": None},
}


def measured(rng, size, lift, copies=1, weighted=False, reference=0):
    """A second model against a first. It is noisier, or as noisy if `lift` is 0, and lifts the lower groups."""
    group = rng.choice(3, size, p=[0.7, 0.2, 0.1])
    merit = rng.normal(size=size) - np.array([0, 0.5, 0.4])[group]
    label = (merit + rng.logistic(size=size) > -1).astype(np.intp)
    first = merit + rng.normal(0, 0.3, size)
    second = merit + rng.normal(0, 0.3 + lift, size) + lift * (group > 0)
    weight = rng.lognormal(0, 0.7, size) if weighted else None
    people = People(np.empty((size, 0)), label, group, GROUPS, weight, np.arange(size) if copies > 1 else None)
    rows = np.repeat(np.arange(size), copies)
    settings = ComparisonSettings(
        constraint="demographic_parity",
        favorable="positive",
        confidence=0.95,
        threshold=None,
        test_size=0.3,
        random_state=0,
        reference=None if reference is None else GROUPS[reference],
        false_positive_cost=3.0,
    )
    rates = constrained_rates("demographic_parity", "positive")
    goal = Goal(rates, slack=0, ratio=False, bound=people.fully_known, reference=reference)
    yardstick = Yardstick(people.take(rows), goal, settings, 0.05)
    before, after = (Decided(score[rows] > -0.5, score[rows]) for score in (first, second))
    found = yardstick.measure(Candidate(name="second", attribute_use=""), before, after)
    return found, ChoiceRule(settings, None, None, size).is_confirmed(found)


def rates(design, lift, runs, size=2000, population=1_000_000):
    """Each change's coverage, and the share of runs that confirm a narrower gap."""
    rng = np.random.default_rng(0)
    truth, _ = measured(rng, population, lift, reference=DESIGNS[design].get("reference", 0))
    hits = dict.fromkeys((*CHANGES, "confirmed"), 0)
    for _ in range(runs):
        found, confirmed = measured(rng, size, lift, **DESIGNS[design])
        hits["confirmed"] += confirmed
        for name in CHANGES:
            hits[name] += getattr(found, name).low <= getattr(truth, name).value <= getattr(found, name).high
    return {name: count / runs for name, count in hits.items()}


def held_out_shares(runs, size=14_000, top=0.7):
    """The share of held-out people whom each run's baseline selects, with lognormal weights and a cut-off for `top`."""
    rng = np.random.default_rng(0)
    shares = []
    for _ in range(runs):
        group = (rng.random(size) < 0.3).astype(int)
        X = rng.normal(size=(size, 2)) - np.outer(group, [0, 1.5])
        y = (X @ [1.5, 0.4] + rng.logistic(size=size) > -1).astype(int)
        settings = {"favorable": "positive", "top": top, "methods": ["reweighing"], "confidence": None, "n_jobs": 1}
        found = compare(LogisticRegression(), X, y, group, sample_weight=rng.lognormal(0, 0.7, size), **settings)
        shares.append(found.candidates[0].selected.value)
    return np.array(shares)
