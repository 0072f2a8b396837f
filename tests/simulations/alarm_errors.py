"""Years of daily batches with known rates, and the monitor's alarms on them."""

import numpy as np

from evenhand.monitor.watch import Sample, Watch


def first_alerts(rates, sizes, seed, until=()):
    """The first batch, from 1, with each kind of alert. `rates` has a row for each batch.

    This is the watch that a policy with one limit of 0.8 and a false-alarm rate of 5% sets up.
    """
    watch = Watch(ratio=0.8, allowed=0, by_ratio=True, alpha=0.025)
    first = {}
    sizes = np.asarray(sizes, dtype=float)
    for batch, hits in enumerate(np.random.default_rng(seed).binomial(sizes.astype(int), rates)):
        watch.add(Sample(hits / sizes, sizes), batch)
        if watch.state.breaches:
            first.setdefault("breach", batch + 1)
        if watch.state.drifts:
            first.setdefault("drift", batch + 1)
        if until and all(kind in first for kind in until):
            break
    return first


def false_alarms(rates, sizes, runs, batches=365):
    """The shares of runs with a breach, and with any alert, when nothing changes."""
    found = [first_alerts(np.tile(rates, (batches, 1)), sizes, seed) for seed in range(runs)]
    return np.mean(["breach" in first for first in found]), np.mean([bool(first) for first in found])


def delays(runs):
    """The median number of batches, from the 26th, to each alert after a fall from 0.83 to 0.76."""
    rates = np.array([[0.6, 0.6 * 0.83]] * 25 + [[0.6, 0.6 * 0.76]] * 120)
    found = [first_alerts(rates, [2000, 500], seed, until=("breach", "drift")) for seed in range(runs)]
    return {kind: float(np.median([first.get(kind, np.inf) - 25 for first in found])) for kind in ("breach", "drift")}
