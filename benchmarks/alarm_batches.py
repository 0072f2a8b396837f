"""False alarms at the limit, over 60 batches with partial labels or repeated people."""

import numpy as np
from simulations.alarm_batches import partly_labelled, policy, raises_an_alarm, ten_rows_each

RUNS, BATCHES = 40, 60


def labelled_days(rng):
    """The share of the declined who have a label differs by group, and changes half way."""
    shares = [(0.05, 0.5), (0.5, 0.02)]
    return (partly_labelled(rng, (0.8, 0.75), shares[2 * day // BATCHES]) for day in range(BATCHES))


def repeated_days(rng):
    """Ten identical rows a person, at a ratio of 0.8."""
    return (ten_rows_each(rng, day, (0.6, 0.48)) for day in range(BATCHES))


DESIGNS = {
    "partial labels": (policy({"criterion": "equal_opportunity", "max_difference": 0.05}, label="y"), labelled_days),
    "repeats, without id": (policy({"criterion": "four_fifths"}, count=None), repeated_days),
    "repeats, with id": (policy({"criterion": "four_fifths"}, count=None, id="who"), repeated_days),
}

if __name__ == "__main__":
    for name, (rules, days) in DESIGNS.items():
        alarmed = sum(raises_an_alarm(rules, days(np.random.default_rng(seed))) for seed in range(RUNS))
        print(f"{name}: {alarmed} of {RUNS}", flush=True)
