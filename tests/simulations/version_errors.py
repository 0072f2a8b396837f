"""How often the difference between two versions covers the truth, and how often it is called beyond chance."""

import datetime

import numpy as np
import pandas as pd

from evenhand.govern.policy import Policy
from evenhand.monitor.batches import batches_of
from evenhand.monitor.versions import versions_side_by_side

POLICY = {
    "format": 1,
    "model": {"name": "credit"},
    "data": {"groups": "sex", "selected": "yes", "count": "n", "favorable": "positive", "reference": {"sex": "m"}},
    "limit": [{"criterion": "four_fifths"}],
}


def two_versions(selected, sizes):
    """A table of counts, from arrays of (old and new, men and women)."""
    keys = {"model": ["old", "old", "new", "new"], "sex": ["m", "f", "m", "f"]}
    return pd.DataFrame(keys | {"yes": np.ravel(selected), "n": np.ravel(sizes)})


def coverage(rates, sizes, runs, seed=0):
    """The shares of runs whose interval holds the true difference in ratios, and that find a difference."""
    rng, policy = np.random.default_rng(seed), Policy.load(POLICY)
    truth = rates[1][1] / rates[1][0] - rates[0][1] / rates[0][0]
    covered = found = 0
    for _ in range(runs):
        table = two_versions(rng.binomial(sizes, rates), sizes)
        batches = batches_of(table, policy, "2027", None, None, None, datetime.date.min, {}, version_column="model")
        (change,) = versions_side_by_side(policy, batches, "old", "new").changes
        low, high = change.difference.low, change.difference.high
        covered += (low is None or low <= truth) and (high is None or truth <= high)
        found += change.differs
    return covered / runs, found / runs
