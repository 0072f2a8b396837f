"""What some batches say against a claim about each pair of groups, given the batches before them.

Batches are on the first axis of every array. A bet is fair only if it was chosen without its own batch's outcomes.
"""

from dataclasses import dataclass, field, fields
from typing import NamedTuple, Self

import numpy as np

from evenhand.stats.bounds import Bools, Floats, Ints
from evenhand.stats.sequential import Noise, normal_evidence, rate_evidence
from evenhand.stats.variation import Contrast, Overlap, Variation, as_high, as_low, empty, over, running

_MEMORY = 0.9
"""The weight that the recent batches keep when another arrives."""
_MEMORY_OF_SIZES = 0.99
"""The same for the usual size of a batch, which must not follow the days of the week."""
_FEWEST_FOR_BASELINE = 20
"""The hits, and the misses, that a group needs in the earlier batches before its drift is tested."""
_BORROWED_PEOPLE = 10
"""How many people the usual rate counts as, in the sampling variance of a batch's rate."""
_ASSUMED_IN_LOG_ODDS = 0.05
"""The standard deviation between batches that a rate is assumed to have at first. At one half, it is 1.25 points."""
_ASSUMED_OF_MEAN = 0.025
"""The same for a mean whose ratio is limited, as a share of the mean."""
_ASSUMED_OF_LIMIT = 0.125
"""The same for a mean whose difference is limited, as a share of the limit."""


@dataclass(frozen=True)
class _ByBatch:
    def __getitem__(self, batches: slice | Ints) -> Self:
        parts = [getattr(self, one.name) for one in fields(self)]
        return type(self)(*(None if part is None else part[batches] for part in parts))


@dataclass(frozen=True)
class Samples(_ByBatch):
    """A metric in some batches. Each array is (batches, groups), and a group with no evidence has an `n` of zero."""

    value: Floats
    n: Floats
    """For a rate, its effective denominator. For a mean, the people."""
    variance: Floats | None = None
    """The variance of a mean. A rate has none, as its counts say all."""
    moves: Floats | None = None
    """With ids, (batches, groups, buckets): each bucket's part of the value's error."""
    days: Floats | None = None
    """(batches,): how many days each covers. Without it, each is taken to be one."""

    def sampling_variance(self, usual: Floats) -> Floats:
        """The variance of each value. `usual` is each group's value in other batches, and for a rate is not 0 or 1.

        A few people's own `p (1 - p)` is too small on average, and what it misses would pass for variation between
        batches. So `k` people at the usual rate are added, which leaves `1 - n / (n + k)**2` of the true variance.
        """
        if self.variance is not None:
            return self.variance
        people = self.n + _BORROWED_PEOPLE
        rate = (self.n * self.value + _BORROWED_PEOPLE * usual) / people
        return over(rate * (1 - rate), self.n * (1 - self.n / people**2))

    @property
    def pair_sizes(self) -> Floats:
        """(batches, high, low): `n1 n2 / (n1 + n2)`, which is how much a batch says of a pair."""
        return over(as_high(self.n) * as_low(self.n), as_high(self.n) + as_low(self.n))


class Claim(NamedTuple):
    """That `ratio * high - low <= allowed`, for each pair's values. A field is one number, or an array of pairs."""

    ratio: float | Floats
    allowed: float | Floats
    variance: float | Floats = 0
    """The sampling variance of the claim itself, if it was estimated from earlier batches."""
    concentration: float | Floats = 0
    """One over the effective number of those batches."""


@dataclass(frozen=True)
class Round(_ByBatch):
    """Some batches, each with what was known before it."""

    samples: Samples
    sampling_variance: Floats
    """(batches, groups)."""
    past_value: Floats
    """(batches, groups): the recent value. It aims the bets on a rate, so it bears only on their power."""
    past_people: Floats
    relative_size: Floats
    """(batches, high, low): the batch's size over the usual one."""
    between: Floats
    """(batches, high, low): the variance beyond sampling, of a contrast whose larger coefficient is 1."""
    lasting: Floats
    """(batches, high, low): how many times lasting noise multiplies the variance of a long sum."""
    single: Floats
    """(batches, high, low): how many times it multiplies that of one batch."""
    shared_variance: Floats | None
    """With ids, (batches, groups): the variance of the error that the batches have in common."""

    def evidence(self, claim: Claim) -> Floats:
        """(batches, high, low, bets): the log e-values against a claim."""
        samples = self.samples
        between = self.between * np.maximum(claim.ratio, 1) ** 2
        noise = Noise(between, self.relative_size, claim.variance + claim.concentration * between)
        if samples.variance is not None:
            excess = claim.ratio * as_high(samples.value) - as_low(samples.value) - claim.allowed
            variance = claim.ratio**2 * as_high(samples.variance) + as_low(samples.variance)
            return normal_evidence(excess, variance, noise)

        # The guess is the high rate p that solves: high_people * p + low_people * (ratio * p - allowed) = past hits.
        high_people, low_people = as_high(self.past_people), as_low(self.past_people)
        past_hits = high_people * as_high(self.past_value) + low_people * (as_low(self.past_value) + claim.allowed)
        guess = past_hits / (high_people + low_people * claim.ratio)
        hits = samples.n * samples.value
        high = as_high(hits), as_high(samples.n)
        low = as_low(hits), as_low(samples.n)
        return rate_evidence(high, low, guess, claim.ratio, claim.allowed, noise)


@dataclass
class Recent:
    """The batches so far, with the older ones fading."""

    people: Floats = field(default_factory=empty)
    """(groups,): the sum of `n`."""
    total: Floats = field(default_factory=empty)
    """(groups,): the sum of `n * value`, which for a rate is the hits."""
    batches: Floats = field(default_factory=empty)
    """(groups,): how many had the group. This and `sizes` fade slowly."""
    sizes: Floats = field(default_factory=empty)
    """(groups,): the sum of `n`."""
    variation: Variation = field(default_factory=Variation)
    overlap: Overlap = field(default_factory=Overlap)

    def add(self, samples: Samples, by_ratio: bool, allowed: float) -> Round:
        """Take more batches, for a limit on a ratio or else on a difference of `allowed`."""
        people = running(self.people, samples.n, _MEMORY)
        total = running(self.total, samples.n * samples.value, _MEMORY)
        batches = running(self.batches, (samples.n > 0).astype(float), _MEMORY_OF_SIZES)
        sizes = running(self.sizes, samples.n, _MEMORY_OF_SIZES)
        self.people, self.total, self.batches, self.sizes = people[-1], total[-1], batches[-1], sizes[-1]

        usual = over(sizes[1:], batches[1:])
        relative_size = over(samples.pair_sizes, Samples(usual, usual).pair_sizes)
        weights = np.minimum(over(samples.n, usual), 1)
        # Half a hit and half a miss give a new group a rate too.
        value = (total + 0.5) / (people + 1) if samples.variance is None else over(total, people)
        level = np.where(people[:-1] > 0, value[:-1], value[1:])  # A group's first batch must set its own scale.

        assumed = _assumed_deviation(samples, level, by_ratio, allowed) ** 2
        contrast = steady_contrast(level, by_ratio)
        repeats = samples.moves is not None
        days = np.ones(len(weights)) if samples.days is None else samples.days
        sampling = samples.sampling_variance(level)
        allowance = self.variation.add(samples.value, sampling, weights, contrast, assumed, repeats, days)
        shared = None if samples.moves is None else self.overlap.add(samples.moves, weights)
        return Round(samples, sampling, value[:-1], people[:-1] + 1, relative_size, *allowance, shared)


def _assumed_deviation(samples: Samples, level: Floats, by_ratio: bool, allowed: float) -> Floats:
    """How far each group's value is taken to vary between batches, until there are enough of them to tell."""
    if samples.variance is None:
        return _ASSUMED_IN_LOG_ODDS * level * (1 - level)
    deviation = _ASSUMED_OF_MEAN * level if by_ratio else _ASSUMED_OF_LIMIT * allowed
    return np.asarray(deviation * (samples.variance > 0))  # An anchor is constant.


def steady_contrast(level: Floats, by_ratio: bool) -> Contrast:
    """The contrast that stays still while both groups move and their ratio, or their difference, does not."""
    high, low = as_high(np.abs(level)), as_low(np.abs(level))
    larger = np.maximum(high, low)
    if not by_ratio:
        return Contrast(np.ones_like(larger), np.ones_like(larger))
    return Contrast(over(low, larger), over(high, larger))


class Levels(NamedTuple):
    """A baseline before each batch. Arrays are (batches, group, other group), as each pair has its own weights."""

    value: Floats
    variance: Floats
    """Its sampling variance."""
    concentration: Floats
    """One over the effective number of batches."""
    ready: Bools
    """Whether both groups have had enough people."""


@dataclass
class Baseline:
    """Batches added up. Both groups of a pair weigh each batch alike, so a changing mix cannot move their contrast."""

    weight: Floats = field(default_factory=empty)
    """(group, other group): the sum of the pair's sizes."""
    squared_weight: Floats = field(default_factory=empty)
    total: Floats = field(default_factory=empty)
    """(group, other group): the weighted sum of the group's values."""
    total_variance: Floats = field(default_factory=empty)
    hits: Floats = field(default_factory=empty)
    """(groups,): for a rate, its numerator."""
    people: Floats = field(default_factory=empty)

    def ahead(self, batches: Round) -> tuple["Baseline", Levels]:
        """The baseline with some more batches in it, and its levels before each."""
        samples = batches.samples
        sizes = samples.pair_sizes
        weight = running(self.weight, sizes)
        squared_weight = running(self.squared_weight, sizes**2)
        total = running(self.total, sizes * as_high(samples.value))
        total_variance = running(self.total_variance, sizes**2 * as_high(batches.sampling_variance))
        hits = running(self.hits, samples.n * samples.value)
        people = running(self.people, samples.n)
        after = Baseline(weight[-1], squared_weight[-1], total[-1], total_variance[-1], hits[-1], people[-1])

        weight = weight[:-1]
        ready = weight > 0
        if samples.variance is None:
            enough = np.minimum(hits, people - hits)[:-1] >= _FEWEST_FOR_BASELINE
            ready &= enough[:, :, None] & enough[:, None, :]
        value = np.where(weight > 0, over(total[:-1], weight), np.nan)
        return after, Levels(value, over(total_variance[:-1], weight**2), over(squared_weight[:-1], weight**2), ready)
