"""Years of batches with known rates, and the monitor's alarms on them."""

from dataclasses import dataclass

import numpy as np

from evenhand.monitor.evidence import Samples
from evenhand.monitor.watch import Watch
from evenhand.stats.buckets import BUCKETS


def four_fifths(**settings):
    """The watch that a policy with one limit of 0.8 sets up by default."""
    return Watch(ratio=0.8, allowed=0, by_ratio=True, alpha=0.025, min_drift=0.1, **settings)


def lasting_noise(rng, shape, persistence):
    """Standard normal noise whose correlation from one batch to the next is `persistence`."""
    noise = rng.standard_normal(shape)
    if persistence:
        for batch in range(1, len(noise)):
            noise[batch] = persistence * noise[batch - 1] + (1 - persistence**2) ** 0.5 * noise[batch]
    return noise


@dataclass(frozen=True)
class Days:
    """Batches of new people. Each group's rate has noise of its own, with the standard deviation `noise`."""

    rates: tuple = (0.6, 0.48)
    sizes: tuple = (2000, 500)
    noise: float = 0
    persistence: float = 0
    weekend_rates: tuple | None = None
    weekend_sizes: tuple | None = None
    earlier_rates: tuple | None = None
    """The rates of the first `change` batches."""
    change: int = 0
    slide: int = 1
    """The batches that the change takes."""
    lapse: range = range(0)
    """Earlier batches that had the later rates."""
    batches: int = 365
    days: int = 1
    """The days in a batch."""
    sizes_vary: bool = False
    """Whether `sizes` are only the means, so that a small group is absent from some batches."""
    as_means: bool = False
    """Whether the values come with a variance, as those of recommenders and inferred groups do."""

    def samples(self, rng):
        day = np.arange(self.batches)[:, None]
        is_weekend = (day + rng.integers(7)) % 7 >= 5
        rates = np.where(is_weekend, self.weekend_rates or self.rates, self.rates)
        to_come = np.clip(1 - (day + 1 - self.change) / self.slide, 0, 1)
        to_come[self.lapse] = 0
        rates = to_come * np.array(self.earlier_rates or self.rates) + (1 - to_come) * rates
        rates = rates + self.noise * lasting_noise(rng, rates.shape, self.persistence)
        sizes = np.where(is_weekend, self.weekend_sizes or self.sizes, self.sizes)
        if self.sizes_vary:
            sizes = rng.poisson(sizes)
        values = rng.binomial(sizes, rates.clip(0, 1)) / sizes.clip(1)
        variance = values * (1 - values) / sizes if self.as_means else None
        return Samples(values, sizes.astype(float), variance, days=np.full(self.batches, float(self.days)))


@dataclass(frozen=True)
class Customers:
    """Two groups of people with ids, at a ratio of 0.8, who are scored every day."""

    each: int = 150
    leaving: float = 0
    """The chance that someone is replaced by a new person on any day."""
    redrawn: float = 0
    """The chance that someone's decision is drawn afresh, for that day alone."""
    change: int = 0

    def samples(self, rng):
        shape = (365, 2, self.each)
        rates = np.array([0.6, 0.48])[:, None]
        arrived = np.maximum.accumulate(np.arange(365)[:, None, None] * (rng.random(shape) < self.leaving))
        usual = np.take_along_axis(rng.random(shape) < rates, arrived, 0)
        bucket = np.take_along_axis(rng.integers(BUCKETS, size=shape), arrived, 0)
        approved = np.where(rng.random(shape) < self.redrawn, rng.random(shape) < rates, usual)
        values = approved.mean(-1)
        cell = np.arange(730).reshape(365, 2, 1) * BUCKETS + bucket
        moves = np.bincount(cell.ravel(), (approved - values[..., None]).ravel() / self.each, 730 * BUCKETS)
        return Samples(values, np.full((365, 2), float(self.each)), moves=moves.reshape(365, 2, BUCKETS))


_FIRST_SEED = 100_000
"""The alarms' constants were chosen on other seeds."""

LARGE = (200_000, 50_000)
_FEW = {"sizes": (32, 4), "sizes_vary": True}
STEADY = {
    "2,000 at 0.6 and 500 at 0.48": Days(),
    "Five groups of each": Days((0.6, 0.48) * 5, (2000, 500) * 5),
    "40 at 0.05 and 10 at 0.04": Days((0.05, 0.04), (40, 10)),
    "About 32 and 4 a day": Days(**_FEW),
    "About 32 and 4 a day, at 0.92 and 0.736": Days((0.92, 0.736), **_FEW),
    "About 32 and 4 a day, 2 points with correlation 0.5": Days(**_FEW, noise=0.02, persistence=0.5),
    "About 32 a day, and six groups of 1 to 6": Days((0.6, *[0.48] * 6), (32, 1, 2, 3, 4, 5, 6), sizes_vary=True),
    "About 3 and 3 a day": Days(sizes=(3, 3), sizes_vary=True),
    "Daily rates vary by 2 points": Days(noise=0.02),
    "The same, 250,000 people a day": Days(sizes=LARGE, noise=0.02),
    "The noise lasts: correlation 0.5 from day to day": Days(noise=0.02, persistence=0.5),
    "Correlation 0.7": Days(noise=0.02, persistence=0.7),
    "Correlation 0.7, 250,000 a day": Days(sizes=LARGE, noise=0.02, persistence=0.7),
    "Correlation 0.5, at a ratio of 0.84": Days((0.6, 0.504), LARGE, noise=0.02, persistence=0.5),
    "Correlation 0.7, at a ratio of 0.84": Days((0.6, 0.504), LARGE, noise=0.02, persistence=0.7),
    "Correlation 0.5, followed as means": Days(noise=0.02, persistence=0.5, as_means=True),
    "120 months of 25,000 that vary by 2 points": Days(sizes=(20_000, 5000), noise=0.02, batches=120, days=30),
    "104 weeks that vary by 2 points, correlation 0.25": Days(noise=0.02, persistence=0.25, batches=104, days=7),
    "Rate and mix change at weekends": Days(weekend_rates=(0.3, 0.24), weekend_sizes=(500, 1500)),
    "0.95 on weekdays, 0.87 at weekends": Days((0.6, 0.57), (20_000, 5000), weekend_rates=(0.6, 0.522)),
    "0.81 on weekdays, 0.70 on quiet weekends": Days(
        (0.6, 0.486), (20_000, 5000), weekend_rates=(0.6, 0.42), weekend_sizes=(5000, 1250)
    ),
    "A 1% rate that varies by 0.05 points, 250,000 a day": Days((0.01, 0.008), LARGE, noise=0.0005),
    "The same 300 people daily, with `id`": Customers(),
    "The same, with 30% of decisions drawn afresh": Customers(redrawn=0.3),
    "The same, with 2% replaced daily": Customers(leaving=0.02),
    "The same, with 20% replaced daily": Customers(leaving=0.2),
}
"""Designs in which nothing changes and the long-run ratio is 0.8 or more, so that every alert is false."""

HARDER = {
    "Correlation 0.8": Days(noise=0.02, persistence=0.8),
    "Correlation 0.7, 1 point": Days(noise=0.01, persistence=0.7),
    "Correlation 0.9": Days(noise=0.02, persistence=0.9),
    "Correlation 0.97": Days(noise=0.02, persistence=0.97),
    "5 points, 250,000 a day": Days(sizes=LARGE, noise=0.05),
}

_TO_THE_LIMIT = {"earlier_rates": (0.6, 0.57), "change": 25}
WITHIN = {
    "0.95 to 0.80 at batch 26": Days(**_TO_THE_LIMIT),
    "The same, with rates that vary by 2 points": Days(**_TO_THE_LIMIT, noise=0.02),
    "The same, with correlation 0.5": Days(**_TO_THE_LIMIT, noise=0.02, persistence=0.5),
    "The same, 250,000 a day": Days(**_TO_THE_LIMIT, sizes=LARGE, noise=0.02, persistence=0.5),
}
"""Designs with a real drift that stops at the limit, so that only a breach is false."""

_STEP = {"rates": (0.48, 0.3264), "earlier_rates": (0.48, 0.456), "sizes": (1250, 1250), "change": 25}
_FALL = {"rates": (0.6, 0.456), "earlier_rates": (0.6, 0.498), "change": 25}
BROKEN = {
    "0.83 to 0.76 at batch 26": Days(**_FALL),
    "The same, with rates that vary by 2 points": Days(**_FALL, noise=0.02),
    "The same, with correlation 0.7": Days(**_FALL, noise=0.02, persistence=0.7),
    "0.75 at a 1% rate, 250,000 a day": Days((0.01, 0.0075), LARGE),
    "0.83 to 0.50 at batch 26": Days((0.6, 0.3), earlier_rates=(0.6, 0.498), change=25),
    "0.95 to 0.68 at batch 26, 1,250 in each group": Days(**_STEP),
    "The same, with rates that vary by 1.5 points": Days(**_STEP, noise=0.015),
    "The same, with correlation 0.5": Days(**_STEP, noise=0.015, persistence=0.5),
    "0.95 to 0.68 at batch 201, 1.5 points": Days(**_STEP | {"change": 200}, noise=0.015),
    "The same, after a like fall in batches 161 to 170": Days(
        **_STEP | {"change": 200}, lapse=range(160, 170), noise=0.015
    ),
    "0.85 to 0.68 at batch 26, 1.5 points": Days(**_STEP | {"earlier_rates": (0.48, 0.408)}, noise=0.015),
    "0.95 to 0.75 at batch 26, 1.5 points": Days(**_STEP | {"rates": (0.48, 0.36)}, noise=0.015),
    "A slide from 0.95 to 0.68 over 90 batches, which crosses the limit after 50": Days(**_STEP, slide=90),
    "The same slide, with rates that vary by 1.5 points": Days(**_STEP, slide=90, noise=0.015),
    "0.70 from the start, about 32 and 4 a day": Days((0.6, 0.42), **_FEW),
    "0.60 from the start, about 32 and 1 a day": Days((0.6, 0.36), (32, 1), sizes_vary=True),
    "0.756 from the start, about 32 at 0.92 and 4 a day": Days((0.92, 0.696), **_FEW),
    "0.50 from the start": Days((0.6, 0.3)),
    "0.70 from the start, 25,000 a month": Days((0.6, 0.42), (20_000, 5000), days=30),
    "0.83 to 0.74 in month 13, 25,000 a month": Days(
        (0.6, 0.444), (20_000, 5000), earlier_rates=(0.6, 0.498), change=12, days=30
    ),
}


def alerts(design, seed):
    """The batches, from 1, at which the breaches changed, and those at which the drifts did."""
    changes = four_fifths().add(design.samples(np.random.default_rng(_FIRST_SEED + seed)), 1)
    breaches = [change.at for change in changes if change.breaches is not None]
    drifts = [change.at for change in changes if change.drifts is not None]
    return breaches, drifts


def false_alarms(design, runs):
    """The shares of runs with a breach, with a drift, and with either."""
    raised = np.array([list(map(bool, alerts(design, seed))) for seed in range(runs)])
    return (*raised.mean(0), raised.any(1).mean())


def delays(design, runs):
    """The median number of batches from the change to a breach, and to a drift."""
    # The alerts of an earlier lapse, and their recovery, are not the ones that are timed.
    start = design.change if design.lapse else 0
    first = [
        [min((batch for batch in batches if batch > start), default=np.inf) for batches in alerts(design, seed)]
        for seed in range(runs)
    ]
    return tuple(np.median(first, axis=0) - design.change)
