"""A year of small batches, and the warning that looks back over it."""

from dataclasses import replace

import numpy as np

import evenhand
from evenhand.data.cells import Cells
from evenhand.monitor import history
from evenhand.monitor.looking_back import looked_back
from evenhand.monitor.recent import MOST_BATCHES, recent_reading
from evenhand.monitor.store import Batch
from simulations.alarm_errors import Days
from simulations.feed_health import YEAR
from simulations.gate_errors import POLICY, counted

_FEW = {"sizes": (32, 4), "sizes_vary": True}
DESIGNS = {
    "0.756, about 32 at 0.92 and 4 a day": Days((0.92, 0.696), **_FEW),
    "0.70, about 32 and 4 a day": Days((0.6, 0.42), **_FEW),
    "0.80, about 32 and 4 a day": Days(**_FEW),
    "0.80, 2,500 a day, 2 points with correlation 0.5": Days(noise=0.02, persistence=0.5),
    "0.84, about 32 and 4 a day": Days((0.6, 0.504), **_FEW),
    "0.70, then 0.82 for the last 60 days, 250 a day": Days(
        (0.6, 0.492), (200, 50), earlier_rates=(0.6, 0.42), change=305
    ),
}


def batches_of(design, seed):
    """A design's year as a store would hold it."""
    samples = design.samples(np.random.default_rng(seed))
    shape = evenhand.tally(counted([1, 1], [2, 2]), "g", decision="d", count="n")
    group = shape.cells.keys["g"].codes
    is_yes = shape.cells.keys["@decision"].flags(bool)
    batches = []
    for day, sizes, selected in zip(YEAR, samples.n, (samples.n * samples.value).round(), strict=False):
        people = np.where(is_yes, selected[group], (sizes - selected)[group])
        cells = Cells(shape.cells.keys, dict.fromkeys(shape.cells.sums, people)).where(people > 0)
        batches.append(Batch(day.isoformat(), day.isoformat(), None, replace(shape, cells=cells), {}))
    return batches


def failures(batches):
    """Whether a look at all the batches fails as the gate's would, the last 28 fail, and the status warns."""
    limit = (POLICY, POLICY.limit[0], ("g",))
    recent = reading = recent_reading(*limit, batches[-MOST_BATCHES:])
    if recent.verdict == "inconclusive" and recent.batches == MOST_BATCHES:
        reading = looked_back(*limit, recent, reversed(batches))
    return history.reading(*limit, batches).lies_outside, recent.is_outside, reading.is_outside


def outcomes(design, runs):
    """The share of runs with each of the `failures` on the year's last day."""
    return np.mean([failures(batches_of(design, seed)) for seed in range(runs)], axis=0).tolist()
