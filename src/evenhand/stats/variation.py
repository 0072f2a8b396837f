"""How much a series of batches varies beyond its sampling error, judged from the batches so far.

Batches are on the first axis of every array. Pairs of groups are (high, low) on the next two.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from evenhand.stats.bounds import Floats

WEEK = 7
"""The longer lag, in batches. For days, a weekly cycle cancels at this lag and is not taken for lasting noise."""

_MEMORY = 0.995
"""The weight that the earlier batches keep when another arrives."""
_PERSISTENCE = 0.7
"""The correlation of one batch's noise with the next one's, which is assumed until the batches show otherwise."""
_ASSUMED_BATCHES = 1.8
"""How many batches the assumed variation counts as."""
_ASSUMED_PASSING = 0.5
"""The share of the assumed variation that shows between neighbours."""
_RUN_KEPT, _LONGEST_RUN = 0.25, 32
"""The share that counts of the largest run at the longer lag, up to this many of the neighbours' variances."""
_LASTING = 6
"""What lasting noise adds to the variance of a long sum, for each unit by which the two lags differ."""
_DOUBT = 2.6
"""What is added to that difference for being estimated: this share of the variance, over the root of the batches."""
_FIRST_SIGN, _SURE_SIGN = 0.35, 0.75
"""The excess over sampling, in standard errors, at which lasting noise begins to count, and counts in full."""
_SUSPICION, _SUSPICION_MEMORY = 6.5, 0.85
"""A few batches cannot rule lasting noise out. So they are credited with this many sampling variances, which fade."""
_WEEKLY_SUSPICION_MEMORY = 0.895
"""For weeks they fade more slowly: noise still carries over, and there is no longer lag to show it."""
_SINGLE_DOUBT = 1.3
"""What one batch's variance is raised by for being estimated, as any batch of a lifetime may be the wild one."""
_OUTLYING = 40
"""The most that one squared difference counts, in typical ones between neighbours."""
_MEAN_ROOT = 0.8222
"""The mean of `sqrt(abs(z))` for a standard normal `z`."""
_CHANCE_OVERLAP = 0.18
"""Two standard errors, `2 sqrt(2 / 256)`, of a sum of squares over the buckets of ids, as a share of it."""


def empty() -> Floats:
    """What an array of state holds before any batch."""
    return np.empty(0)


def grown(old: Floats, shape: tuple[int, ...], fill: float = 0) -> Floats:
    """An array with room for new groups, whose places hold `fill`."""
    if old.shape == shape:
        return old
    larger = np.full(shape, float(fill))
    if old.size:
        larger[tuple(slice(length) for length in old.shape)] = old
    return larger


def running(start: Floats, amounts: Floats, memory: float = 1, combine: np.ufunc = np.add) -> Floats:
    """`sum = combine(memory * sum, amount)`, before each batch and after the last, for up to a few hundred batches."""
    terms = np.concatenate([grown(start, amounts.shape[1:])[None], amounts])
    if memory == 1:
        return np.asarray(combine.accumulate(terms))
    fading = (memory ** np.arange(len(terms))).reshape(-1, *[1] * (terms.ndim - 1))
    return np.asarray(combine.accumulate(terms / fading) * fading)


def over(numerator: Floats, denominator: Floats) -> Floats:
    """A quotient that is zero where there is nobody."""
    return np.asarray(numerator / np.where(denominator > 0, denominator, np.inf))


def as_high(by_group: Floats) -> Floats:
    """(..., groups) values, as those of each pair's high group."""
    return by_group[..., :, None]


def as_low(by_group: Floats) -> Floats:
    """(..., groups) values, as those of each pair's low group."""
    return by_group[..., None, :]


class Contrast(NamedTuple):
    """`high * the high group's value - low * the low group's`. Both are (batches, high, low)."""

    high: Floats
    low: Floats

    def of(self, values: Floats) -> Floats:
        """The contrast of (batches, groups) values."""
        return self.high * as_high(values) - self.low * as_low(values)

    def variance(self, variances: Floats) -> Floats:
        """Its variance, if the groups are independent."""
        return self.high**2 * as_high(variances) + self.low**2 * as_low(variances)


@dataclass
class Lag:
    """Fading sums over the differences between batches that are some way apart. Each is (high, low)."""

    weight: Floats = field(default_factory=empty)
    sampling: Floats = field(default_factory=empty)
    """Of the sampling variance of one batch."""
    excess: Floats = field(default_factory=empty)
    """Of half the squared difference, less that variance."""
    latest: Floats = field(default_factory=empty)
    """(lag, high, low): the last terms of `excess`."""
    largest_run: Floats = field(default_factory=empty)
    """The most that `lag` terms in a row have added to `excess`."""

    def add(
        self, lag: int, differences: "Differences", assumed: Floats, most_kept: Floats | None = None
    ) -> "Variogram":
        """Take more differences, and give what was known before each.

        One change of level is in `lag` differences in a row. It is no noise, so the largest such run is left out.
        Lasting noise makes runs too, so with `most_kept` a share of the run, up to that size, still counts.
        """
        squares, sampling, weight = differences
        terms = weight * (squares - sampling)
        weights = running(self.weight, weight, _MEMORY)
        samplings = running(self.sampling, weight * sampling, _MEMORY)
        excesses = running(self.excess, terms, _MEMORY)

        padded = np.concatenate([grown(self.latest, (lag, *terms.shape[1:])), terms])
        runs = sum(_MEMORY**age * padded[lag - age : len(padded) - age] for age in range(lag))
        largest_runs = running(self.largest_run, np.asarray(runs), _MEMORY, np.maximum)
        self.weight, self.sampling, self.excess = weights[-1], samplings[-1], excesses[-1]
        self.latest, self.largest_run = padded[-lag:], largest_runs[-1]

        left_out = float(lag)
        excess = (excesses - largest_runs)[:-1] + _ASSUMED_BATCHES * assumed
        if most_kept is not None:
            left_out *= 1 - _RUN_KEPT
            excess += _RUN_KEPT * np.minimum(largest_runs[:-1], most_kept)
        batches = np.maximum(weights[:-1] - left_out, 0) + _ASSUMED_BATCHES
        return Variogram(excess / batches, over(samplings, weights)[:-1], batches)


class Differences(NamedTuple):
    """Each batch against an earlier one. The arrays are (batches, high, low)."""

    squares: Floats
    """Half the squared difference of their contrasts."""
    sampling: Floats
    """What sampling alone would make that, on average."""
    weight: Floats


class Variogram(NamedTuple):
    """Half the mean squared difference at one lag, in two parts, and the number of batches that it rests on."""

    excess: Floats
    sampling: Floats
    batches: Floats


class Allowance(NamedTuple):
    """What each batch's evidence must allow for, by the batches before it. Each is (batches, high, low)."""

    passing: Floats
    """The variance that the batch has beyond its sampling variance."""
    lasting: Floats
    """How many times the variance of a long sum is the sum of its batches' variances, because noise lasts."""
    single: Floats
    """The same factor for one batch alone, as neighbours do not show all of its variance."""


@dataclass
class Variation:
    """What is remembered of how each pair's contrast moves from batch to batch."""

    values: Floats = field(default_factory=empty)
    """(up to `WEEK` batches, groups): the latest values."""
    variances: Floats = field(default_factory=empty)
    """Their sampling variances."""
    weights: Floats = field(default_factory=empty)
    """Their weights, from 0 to 1."""
    neighbours: Lag = field(default_factory=Lag)
    week_apart: Lag = field(default_factory=Lag)
    roots: Floats = field(default_factory=empty)
    """(high, low): the fading sum of the fourth roots of the neighbours' halved squares."""

    def add(
        self,
        values: Floats,
        variances: Floats,
        weights: Floats,
        contrast: Contrast,
        assumed: Floats,
        repeats: bool,
        days: Floats,
    ) -> Allowance:
        """Take more batches.

        Let `g(k)` be half the mean squared difference of earlier batches `k` apart, less their sampling variance.
        `g(1)` is Laney's (2002) allowance, which a change of level hardly moves. Noise that lasts makes neighbours
        alike, so it shows as `g(7) > g(1)`. The constants for it were set by simulation.

        `values`, their sampling `variances`, the variances that are `assumed` between batches, and `weights` are
        (batches, groups). Only if people can come back (`repeats`) can neighbours be closer than sampling allows.
        `days` is (batches,), the length of each.
        """
        earlier = len(self.values)
        shape = (earlier, values.shape[1])
        values = np.concatenate([grown(self.values, shape), values])
        variances = np.concatenate([grown(self.variances, shape), variances])
        weights = np.concatenate([grown(self.weights, shape), weights])
        self.values, self.variances, self.weights = values[-WEEK:], variances[-WEEK:], weights[-WEEK:]
        now = np.arange(earlier, len(values))

        def differences(lag: int) -> Differences:
            then = np.maximum(now - lag, 0)  # In the first week, the first batch is the farthest that there is.
            weight = np.minimum(weights[now], weights[then]) * (then < now)[:, None]
            return Differences(
                contrast.of(values[now] - values[then]) ** 2 / 2,
                contrast.variance(variances[now] + variances[then]) / 2,
                np.minimum(as_high(weight), as_low(weight)),
            )

        assumed = contrast.variance(assumed)
        neighbours, week_apart = differences(1), differences(WEEK)
        counts = running(self.neighbours.weight, neighbours.weight, _MEMORY)[:-1]
        most = _OUTLYING * self._typical_square(neighbours, counts, assumed)
        neighbours = neighbours._replace(squares=np.minimum(neighbours.squares, most))
        week_apart = week_apart._replace(squares=np.minimum(week_apart.squares, most))
        near = self.neighbours.add(1, neighbours, _ASSUMED_PASSING * assumed)
        passing = np.maximum(near.excess, 0)
        far = self.week_apart.add(WEEK, week_apart, assumed, _LONGEST_RUN * (near.sampling + passing))
        # The first batch has no neighbour, so all that is assumed counts against it.
        passing = np.where(counts > 0, passing, assumed)
        lasting = _lasting_factor(near.excess if repeats else passing, far, counts)
        single = _SINGLE_DOUBT * (1 + over(np.maximum(far.excess - passing, 0), far.sampling + passing))
        daily = Allowance(passing, lasting, single)
        longer = _of_long_batches(passing, assumed, near, counts, days[:, None, None])
        is_long = days[:, None, None] >= WEEK
        return Allowance(*(np.where(is_long, *both) for both in zip(longer, daily, strict=True)))

    def _typical_square(self, neighbours: Differences, counts: Floats, assumed: Floats) -> Floats:
        """The mean of the earlier squares, judged from their fourth roots so that a few wild ones hardly move it."""
        roots = running(self.roots, neighbours.weight * neighbours.squares**0.25, _MEMORY)
        self.roots = roots[-1]
        assumed_roots = _ASSUMED_BATCHES * (assumed + neighbours.sampling) ** 0.25
        mean_root = (roots[:-1] / _MEAN_ROOT + assumed_roots) / (counts + _ASSUMED_BATCHES)
        return np.asarray(np.maximum(mean_root**4, neighbours.sampling))


def _of_long_batches(passing: Floats, assumed: Floats, near: Variogram, counts: Floats, days: Floats) -> Allowance:
    """For weeks and months, which take in most of the noise that lasts for days, so that neighbours show it.

    They are few, so an excess within its standard error is taken for chance, and a larger one is raised by that error.
    What carries over into the next batch falls with the batch's length.
    """
    chance = near.sampling * np.sqrt(3 / near.batches)
    sure = np.maximum(passing - chance, 0)
    belief = np.clip(2 * over(sure, chance), 0, 1)
    fading = np.where(days == WEEK, _WEEKLY_SUSPICION_MEMORY, _SUSPICION_MEMORY) ** counts
    sure = np.maximum(sure, assumed * fading)
    carried = WEEK / days
    doubt = _DOUBT * sure / np.sqrt(near.batches)
    suspected = _SUSPICION * fading * (carried * near.sampling + sure)
    unseen = belief * (chance + doubt + 2 * carried * (passing + chance)) + suspected
    lasting = 1 + (1 - _PERSISTENCE**counts) * over(unseen, near.sampling + sure)
    return Allowance(sure, lasting, np.sqrt(lasting))


def _lasting_factor(near_excess: Floats, far: Variogram, counts: Floats) -> Floats:
    """`Allowance.lasting`, from the excess at both lags after `counts` differences."""
    passing = np.maximum(near_excess, 0)
    excess = np.maximum(far.excess, passing)
    doubt = _DOUBT * (far.sampling + excess) / np.sqrt(far.batches)
    lasting = np.maximum(far.excess - near_excess + doubt, 0)

    # Batches that vary no more than sampling explains have no noise that could last.
    suspected = excess - np.minimum(near_excess, 0) + far.sampling * _SUSPICION * _SUSPICION_MEMORY**counts
    sign = over(suspected, far.sampling * np.sqrt(2 / far.batches))
    belief = np.clip((sign - _FIRST_SIGN) / (_SURE_SIGN - _FIRST_SIGN), 0, 1)
    # Lasting noise adds to a sum through the batches before this one, and the first has none.
    built_up = 1 - _PERSISTENCE**counts
    return 1 + over(excess - passing + _LASTING * built_up * belief * lasting, far.sampling + passing)


@dataclass
class Overlap:
    """The error that batches share because they hold the same people, who fall in the same buckets of ids."""

    moves: Floats = field(default_factory=empty)
    """(groups, buckets): the fading sum of each bucket's part of each batch's error."""
    squares: Floats = field(default_factory=empty)
    """(groups,): what the squares of `moves` would add up to, were the batches independent."""
    weight: Floats = field(default_factory=empty)
    """(groups,): the sum of the weights of the batches."""
    squared_weight: Floats = field(default_factory=empty)

    def add(self, moves: Floats, weights: Floats) -> Floats:
        """(batches, groups): the mean covariance of two batches so far, from their (batches, groups, buckets) moves."""
        moves = moves * weights[..., None]
        summed = running(self.moves, moves, _MEMORY)[1:]
        squares = running(self.squares, (moves**2).sum(-1), _MEMORY**2)[1:]
        weight = running(self.weight, weights, _MEMORY)[1:]
        squared_weight = running(self.squared_weight, weights**2, _MEMORY**2)[1:]
        self.moves, self.squares = summed[-1], squares[-1]
        self.weight, self.squared_weight = weight[-1], squared_weight[-1]

        products = np.maximum((summed**2).sum(-1) - (1 + _CHANCE_OVERLAP) * squares, 0)
        return over(products, weight**2 - squared_weight)
