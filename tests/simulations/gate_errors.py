"""Models with a known ratio, and the gate's verdicts on them."""

from collections import Counter

import numpy as np

import evenhand

POLICY = evenhand.Policy.load(
    {
        "format": 1,
        "model": {"name": "simulated"},
        "data": {"groups": "g", "decision": "d", "count": "n", "favorable": "positive"},
        "limit": [{"criterion": "demographic_parity", "min_ratio": 0.8}],
    }
)


def counted(selected, sizes):
    """A table of counts for the policy above."""
    k = len(selected)
    return {
        "g": np.tile(np.arange(k), 2),
        "d": np.repeat([1, 0], k),
        "n": np.r_[selected, np.subtract(sizes, selected)],
    }


def verdicts(groups, low, ratio, size, runs):
    """The share of each verdict when `low` of the groups are at `ratio` times the others' rate of 0.5."""
    rates = np.where(np.arange(groups) < low, 0.5 * ratio, 0.5)
    samples = np.random.default_rng(0).binomial(size, rates, (runs, groups))
    return Counter(
        {
            verdict: count / runs
            for verdict, count in Counter(evenhand.gate(counted(s, size), POLICY).verdict for s in samples).items()
        }
    )
