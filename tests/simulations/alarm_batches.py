"""Batches with partial labels or repeated people, taken through the monitor's own counting and alarms."""

import numpy as np

from evenhand.govern.policy import Policy
from evenhand.monitor.alarms import Alarms
from evenhand.monitor.batches import batches_of


def policy(limit, **data):
    columns = {"groups": "g", "decision": "ok", "count": "n", "favorable": "positive"} | data
    return {"format": 1, "model": {"name": "credit"}, "data": columns, "limit": [limit]}


def raises_an_alarm(rules, tables):
    """Whether a breach or a drift ever opens."""
    rules = Policy.load(rules)
    alarms = Alarms(rules)
    for table in tables:
        alarms.add(*batches_of(table, rules, "2027-01-01", None, None, None, None, {}))
        if any(condition.kind in ("breach", "drift") for condition in alarms.conditions()):
            return True
    return False


def partly_labelled(rng, true_positive_rates, declined_labelled):
    """Two groups of 4,000, of whom all the approved have a label."""
    counts = []
    for tpr, share in zip(true_positive_rates, declined_labelled, strict=True):
        declined = np.array([1 - tpr, 0.8]) / 2
        chances = [tpr / 2, 0.1, *(declined * share), declined.sum() * (1 - share)]
        counts += list(rng.multinomial(4000, chances))
    return {"g": np.repeat(["a", "b"], 5), "ok": [1, 1, 0, 0, 0] * 2, "y": [1, 0, 1, 0, np.nan] * 2, "n": counts}


def ten_rows_each(rng, day, rates=(0.6, 0.5)):
    """Two groups of 100 people who are new each day."""
    approved = rng.random(200) < np.repeat(rates, 100)
    people = {"g": np.repeat(["a", "b"], 100), "ok": approved, "who": 200 * day + np.arange(200), "w": np.ones(200)}
    return {name: np.repeat(column, 10) for name, column in people.items()}
