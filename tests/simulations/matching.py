"""Turned-down people drawn afresh, against fixed accepted files whose reach is known."""

import numpy as np

import evenhand

ACCEPTED = np.array([0.1, 0.3, 0.5])
TOLERANCE = 0.05
TRUE_SHARE = 2 * TOLERANCE * len(ACCEPTED)


def coverage(runs, copies=1, people=80, seed=0):
    """How often the interval holds the share of a uniform factor that is in reach. People apply `copies` times."""
    rng = np.random.default_rng(seed)
    covered = 0
    for _ in range(runs):
        values = np.repeat(rng.random(people), copies)
        data = {
            "group": ["other"] * len(values) + ["reference"] * len(ACCEPTED),
            "accepted": [0] * len(values) + [1] * len(ACCEPTED),
            "factor": np.append(values, ACCEPTED),
            "person": np.append(np.repeat(np.arange(people), copies), people + np.arange(len(ACCEPTED))),
        }
        result = evenhand.matched_files(
            data,
            "group",
            decision="accepted",
            favorable="positive",
            reference={"group": "reference"},
            factors="factor",
            tolerance={"factor": TOLERANCE},
            id="person",
        )
        share = result.groups[0].review.share
        covered += share.low <= TRUE_SHARE <= share.high
    return covered / runs
