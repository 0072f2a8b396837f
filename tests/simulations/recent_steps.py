"""The recent figure, where its batches hold a step and where they hold none."""

import numpy as np

from evenhand.monitor.recent import MOST_BATCHES, recent_reading
from simulations.feed_health import varying_days
from simulations.gate_errors import POLICY

_NOISY = {"sizes": (1250, 1250), "spread": 0.015}
DESIGNS = {
    "0.95 to 0.68, 1 batch ago": (0.95, 0.68, 1, _NOISY),
    "2 batches ago": (0.95, 0.68, 2, _NOISY),
    "3 batches ago": (0.95, 0.68, 3, _NOISY),
    "5 batches ago": (0.95, 0.68, 5, _NOISY),
    "19 batches ago": (0.95, 0.68, 19, _NOISY),
    "26 batches ago": (0.95, 0.68, 26, _NOISY),
    "0.95 to 0.80, 10 batches ago": (0.95, 0.8, 10, _NOISY),
    "0.80 throughout, 25,000 a day, 2 points": (0.8, 0.8, MOST_BATCHES, {}),
    "The same, with correlation 0.7": (0.8, 0.8, MOST_BATCHES, {"memory": 0.7}),
}
"""The earlier ratio, the present one, the batches that have had it, and how they vary."""


def outcomes(design, runs, seed=1000):
    """The shares of runs whose interval holds the present ratio, whose verdict is a fail, and a pass."""
    earlier, present, since, settings = design
    rng = np.random.default_rng(seed)
    found = []
    for _ in range(runs):
        step = MOST_BATCHES - since
        batches = varying_days(rng, earlier, days=step, **settings) + varying_days(rng, present, **settings)[step:]
        reading = recent_reading(POLICY, POLICY.limit[0], ("g",), batches)
        covers = reading.estimate.low <= present <= reading.estimate.high
        found.append((covers, reading.verdict == "fail", reading.verdict == "pass"))
    return np.mean(found, axis=0).tolist()
