"""Evidence against `ratio * high - low <= allowed` that may be checked after every batch.

Evidence is the log of an e-value, with one for each bet on a new last axis. While the claim holds, an e-value's mean
is at most 1, so a running product of them ever passes `1 / alpha` with chance at most `alpha` (Ville's inequality).
"""

from typing import NamedTuple

import numpy as np

from evenhand.stats.bounds import Bools, Floats
from evenhand.stats.design import Totals

BETS = np.array([0.125, 0.25, 0.5, 1, 2, 4, 8])
"""The excesses that are bet on, in standard deviations of a batch of the usual size."""
BET_SHARES = np.array([0.1, 0.13, 0.18, 0.22, 0.17, 0.12, 0.08])
"""The share of each stake that goes on each."""

_BOLDEST = 2
"""The most that a large batch multiplies the bets by."""
_EDGE = 1e-6
"""How far the rates on the limit are kept from 0 and 1."""
_FEWEST_ON_A_SIDE = 25
"""The effective hits, and misses, from which a weighted rate is taken to be normal."""
_AMPLE_SIZE = 2500
"""The effective size from which a weighted rate is used, however rare one of its sides is."""
_LARGER_GROUP = 0.05
"""The share of all people from which a group is worth waiting for."""


class Noise(NamedTuple):
    """What bears on a batch's evidence besides its own counts. Each is one number, or has the shape of the pairs."""

    between: float | Floats = 0
    """The variance that the batch adds to a long sum of excesses, beyond its sampling variance."""
    relative_size: float | Floats = 1
    """Its size over the usual one. Bets grow with it, so that batches count as they do in a pooled figure."""
    of_claim: float | Floats = 0
    """The variance of the limit itself, where that was estimated."""

    def bets(self, sampling: Floats) -> Floats:
        """(..., bets): what is staked on each unit of excess, in a batch with this sampling variance."""
        other = self.between + self.of_claim
        for_size = self.relative_size / np.sqrt(sampling * self.relative_size + other)
        return np.asarray(BETS * _for_each_bet(np.minimum(for_size, _BOLDEST / np.sqrt(sampling + other))))


def start_weight(step: Floats) -> Floats:
    """The stake on a change that begins at this step, counted from 1.

    It is `sqrt(30 / (step + 29)) - sqrt(30 / (step + 30))`, so the stakes of a lifetime add up to 1.
    """
    return np.asarray(np.sqrt(30 / (step + 29)) - np.sqrt(30 / (step + 30)))


def rate_evidence(
    high: tuple[Floats, Floats],
    low: tuple[Floats, Floats],
    guess: Floats,
    ratio: float | Floats,
    allowed: float | Floats,
    noise: Noise,
) -> Floats:
    """From two groups' (hits, people). Exact for any counts, so long as `guess` at the high rate came before them.

    It is a likelihood ratio against the point of the limit at `guess`, tilted so that no other point of the limit
    gives it a larger mean. With `p` a group's rate at that point, `n` its people and `x` its hits, each group adds

        x log(1 + (1 - p) t) + (n - x) log(1 - p t),

    where the tilt `t` is `bet * ratio / n` for the high group and `-bet / n` for the low one.
    Variation between batches first divides the counts by the dispersion, `1 + between / sampling variance`, which by
    Jensen's inequality keeps the mean at most 1. An estimated limit costs `bet**2 * of_claim / 2`.

    The arguments broadcast to one shape, such as (high group, low group). The result is (..., bets).
    """
    high_hits, high_people = high
    low_hits, low_people = low
    with np.errstate(divide="ignore", invalid="ignore"):
        least_rate = np.maximum(allowed / ratio, 0) + _EDGE
        greatest_rate = np.minimum((1 + allowed) / ratio, 1) - _EDGE
        high_rate = np.clip(guess, least_rate, greatest_rate)
        low_rate = ratio * high_rate - allowed

        high_variance = ratio**2 * high_rate * (1 - high_rate) / high_people
        low_variance = low_rate * (1 - low_rate) / low_people
        sampling = high_variance + low_variance
        dispersion = 1 + noise.between / sampling
        high_hits, high_people = high_hits / dispersion, high_people / dispersion
        low_hits, low_people = low_hits / dispersion, low_people / dispersion
        # No bet may move a rate past nine tenths of the way to 0 or 1.
        largest_bet = 0.9 * np.minimum(high_people / (ratio * high_rate), low_people / (1 - low_rate))
        bet = np.minimum(noise.bets(sampling), _for_each_bet(largest_bet))

        evidence = -(bet**2) * _for_each_bet(noise.of_claim) / 2
        evidence = evidence + _tilted(high_hits, high_people, high_rate, bet * _for_each_bet(ratio))
        evidence = evidence + _tilted(low_hits, low_people, low_rate, -bet)
    return np.where(np.isfinite(evidence), evidence, 0)


def _tilted(hits: Floats, people: Floats, rate: Floats, push: Floats) -> Floats:
    """One group's log likelihood ratio, for a tilt of `push / people`. Only `push` has an axis of bets."""
    hits, people, rate = map(_for_each_bet, (hits, people, rate))
    tilt = push / people
    return np.asarray(hits * np.log1p((1 - rate) * tilt) + (people - hits) * np.log1p(-rate * tilt))


def _for_each_bet(values: float | Floats) -> Floats:
    return np.asarray(values)[..., None]


def normal_evidence(excess: Floats, sampling: Floats, noise: Noise) -> Floats:
    """From an estimate of the excess that is about normal: `bet * excess - bet**2 * variance / 2`.

    The arguments share a shape. The result is (..., bets).
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        bet = noise.bets(sampling)
        variance = sampling + noise.between + noise.of_claim
        evidence = bet * _for_each_bet(excess) - bet**2 * _for_each_bet(variance) / 2
    return np.where(np.isfinite(evidence), evidence, 0)


class SurveyRates(NamedTuple):
    """Each group's weighted rate and its effective size. Both are zero where the group is not `ready`."""

    rate: Floats
    size: Floats
    ready: Bools


def survey_rates(waiting: Totals, ever: Totals) -> SurveyRates:
    """The rates of the `waiting` people, once there are enough of them. Both tables are (hit or miss, groups).

    A small weighted batch gives a biased rate, and a size that depends on its own outcomes. So sizes are judged from
    `ever`, the whole history: each side's effective size (Kish 1965) is scaled to the share of people who are waiting.
    With `p` the history's rate, the size of a rate is `1 / (p (1 - p) (1 / effective hits + 1 / effective misses))`.
    No group is ready until all the larger ones are.
    """
    everyone = ever.sum(0)
    with np.errstate(divide="ignore", invalid="ignore"):
        # Each side gets one more person of the usual weight, so that a rate of zero has a size.
        usual_weight = everyone.squares / everyone.weights
        side_weights = ever.weights + usual_weight
        side_sizes = side_weights**2 / (ever.squares + usual_weight**2) * waiting.people.sum(0) / everyone.people
        past_rate = side_weights[0] / (everyone.weights + 2 * usual_weight)
        size = 1 / (past_rate * (1 - past_rate) * (1 / side_sizes).sum(0))
        rate = waiting.weights[0] / waiting.weights.sum(0)
    ready = (side_sizes.min(0) >= _FEWEST_ON_A_SIDE) | (size >= _AMPLE_SIZE)
    larger = everyone.people >= _LARGER_GROUP * everyone.people.sum()
    if not ready[larger].all():
        ready = np.zeros_like(ready)
    return SurveyRates(np.where(ready, rate, 0), np.where(ready, size, 0), ready)
