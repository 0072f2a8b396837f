"""One metric of one limit, followed over batches: the running evidence of a breach and of a drift.

Evidence is kept as a gambler's wealth. For each ordered pair of groups, a gambler bets batch after batch against a
claim about the pair. While the claim holds the bets are fair at best, so the wealth ever reaches `1 / alpha` with
chance at most `alpha`. There are three claims:

- The pair is within the limit. Wealth against that raises a breach.
- A pair in breach is still outside the limit. Wealth against that ends the breach.
- The pair stands as it did in the earlier batches. Wealth against that raises a drift.

Groups are numbered in the order in which they first appeared. An array of pairs is (high group, low group), where the
low group is the one that is suspected of being worse off.
"""

from dataclasses import dataclass, field

import numpy as np

from evenhand.govern.contrasts import Harm
from evenhand.stats.bounds import Bools, Floats
from evenhand.stats.sequential import BETS, normal_evidence, rate_evidence, start_weight

_NOTHING = -1e30
"""The log of a wealth of zero. It is finite, so that sums with it stay defined."""
_FEWEST_FOR_BASELINE = 20
"""The hits, and the misses, that a group needs in the earlier batches before its drift is tested."""
_RECOVERY_STAKE = 0.02
"""What each batch stakes on the recovery of a pair in breach."""
_RECOVERY_WEALTH = 20
"""The wealth at which a breach has recovered."""
_MEMORY = 0.9
"""The weight that the recent batches keep when another arrives."""
_DATING_BET = 2
"""Which of `BETS` dates the start of a change: one of middling size."""


@dataclass(frozen=True)
class Sample:
    """One batch's metric. Each array is (groups,), and a group that gives no evidence has an `n` of zero."""

    value: Floats
    n: Floats
    """For a rate, its effective denominator. For a mean, the people."""
    variance: Floats | None = None
    """The variance of a mean. A rate has none, as its counts say all."""


@dataclass(frozen=True)
class Claim:
    """That `ratio * high - low <= allowed`, for each pair's values. A field is one number, or an array of pairs."""

    ratio: float | Floats
    allowed: float | Floats
    variance: float | Floats = 0
    """The variance of the claim itself, if it was estimated."""


@dataclass(frozen=True)
class Signal:
    """A pair whose wealth, summed over bets, reached 1 / alpha. Batches are given by their place in the history."""

    high: int
    low: int
    since: int
    """The batch in which the change probably began."""
    at: int
    """The batch that settled it."""


def _empty() -> Floats:
    return np.empty(0)


def _grown(old: Floats, shape: tuple[int, ...], fill: float = 0) -> Floats:
    """An array with room for new groups, whose places hold `fill`."""
    if old.shape == shape:
        return old
    grown = np.full(shape, float(fill))
    if old.size:
        grown[tuple(slice(length) for length in old.shape)] = old
    return grown


@dataclass
class Wealth:
    """What betting against one claim has won, for each pair."""

    log_by_bet: Floats = field(default_factory=_empty)
    """(high, low, bets): the log of the wealth, added up over every batch at which the betting could have begun."""
    run: Floats = field(default_factory=_empty)
    """(high, low): the evidence gained since it last fell to zero, which is Page's CUSUM."""
    run_start: Floats = field(default_factory=_empty)
    """(high, low): the batch at which that run began, and so the likeliest start of a change."""

    def bet(self, evidence: Floats, log_stake: Floats, playing: Bools, batch: int) -> Floats:
        """Play one batch: `wealth = (wealth + stake) * e-value`. Returns the log of each pair's whole wealth.

        `evidence` is (high, low, bets). `log_stake`, which each bet gets, and `playing` are (high, low).
        """
        self.log_by_bet = _grown(self.log_by_bet, evidence.shape, _NOTHING)
        self.run = _grown(self.run, playing.shape)
        self.run_start = _grown(self.run_start, playing.shape)

        evidence = np.where(playing[..., None], evidence, 0)
        self.log_by_bet = np.logaddexp(self.log_by_bet, log_stake[..., None]) + evidence
        self.run_start[self.run <= 0] = batch
        self.run = np.maximum(self.run + evidence[..., _DATING_BET], 0)
        return np.asarray(np.logaddexp.reduce(self.log_by_bet, axis=2))

    def forfeit(self, pairs: Bools) -> None:
        """Start some pairs again from nothing."""
        self.log_by_bet[pairs] = _NOTHING
        self.run[pairs] = 0

    def signal(self, high: int, low: int, batch: int) -> Signal:
        """The signal of a pair that has won enough."""
        return Signal(high, low, since=int(self.run_start[high, low]), at=batch)


@dataclass
class Pool:
    """Samples added up. Each array is (groups,)."""

    people: Floats = field(default_factory=_empty)
    """The sum of `n`."""
    total: Floats = field(default_factory=_empty)
    """The sum of `n * value`, which for a rate is the hits."""
    total_variance: Floats = field(default_factory=_empty)
    """The variance of `total` for a mean: the sum of `n**2 * variance`."""

    def grow(self, groups: int) -> None:
        """Make room for new groups."""
        self.people = _grown(self.people, (groups,))
        self.total = _grown(self.total, (groups,))
        self.total_variance = _grown(self.total_variance, (groups,))

    def add(self, sample: Sample, memory: float = 1) -> None:
        """Add a sample to what is there, which keeps the weight `memory`."""
        self.grow(len(sample.n))
        self.people = memory * self.people + sample.n
        self.total = memory * self.total + sample.n * sample.value
        if sample.variance is not None:
            self.total_variance = memory**2 * self.total_variance + sample.n**2 * sample.variance


@dataclass
class WatchState:
    """All that a watch remembers of the batches so far."""

    steps: int = 0
    """The batches that had two groups to compare."""
    recent: Pool = field(default_factory=Pool)
    """The batches so far, with the older ones fading. It aims the bets, so it bears only on their power."""
    breach_wealth: Wealth = field(default_factory=Wealth)
    """Against the claim that a pair is within the limit."""
    recovery_wealth: Wealth = field(default_factory=Wealth)
    """Against the claim that a pair in breach is still outside it."""
    pairs_in_breach: list[tuple[int, int]] = field(default_factory=list)
    """Each (high, low) that has broken the limit and has not recovered."""
    breaches: list[Signal] = field(default_factory=list)
    """One for each low group of those pairs, or with a reference for each pair, as it was first raised."""
    baseline: Pool = field(default_factory=Pool)
    """The batches since the last drift, or since the start."""
    drift_wealth: Wealth = field(default_factory=Wealth)
    """Against the claim that a pair stands as it does in the baseline."""
    drifts: list[Signal] = field(default_factory=list)
    """The drifts that have not been undone, oldest first."""
    level_before_drifts: Floats = field(default_factory=_empty)
    """(groups,): the baseline's values before the first of those drifts. A group that came later has NaN."""


@dataclass
class Watch:
    """Follows the limit `ratio * high - low <= allowed`, over every pair of groups or over those with the reference."""

    ratio: float
    allowed: float
    by_ratio: bool
    """Whether a drift is a change in a pair's ratio. Otherwise it is a change in their difference."""
    alpha: float
    """The lifetime chance of a false breach, and again of a false drift."""
    state: WatchState = field(default_factory=WatchState)
    anchored: bool = False
    """Whether the first group is a constant 1, which each of the others is held against."""
    reference: int | None = None
    """The number of the one group that the others are held against, if there is one."""
    harm: Harm = Harm.EITHER
    """The side of the reference on which the limit bounds a group."""

    def add(self, sample: Sample, batch: int) -> None:
        """Take the next batch, whose place in the history is `batch`."""
        state = self.state
        seen = sample.n > 0
        lacks_reference = self.reference is not None and not seen[self.reference]
        if seen.sum() < 2 or lacks_reference:
            return
        state.steps += 1
        state.recent.grow(len(seen))
        state.baseline.grow(len(seen))

        pairs = np.outer(seen, seen)
        np.fill_diagonal(pairs, False)
        if self.anchored:
            pairs[1:] = False  # Only the anchor is ever the high group.
        limited = pairs
        if self.reference is not None:
            is_reference = np.arange(len(seen)) == self.reference
            below = pairs & is_reference[:, None]
            above = pairs & is_reference[None, :]
            pairs = below | above  # Drifts are followed both ways, so that one can be undone.
            limited = {Harm.BELOW: below, Harm.ABOVE: above, Harm.EITHER: pairs}[self.harm]
        # This step's stake is shared by the pairs that exist now, so a new group leaves past stakes as they are.
        stake = start_weight(state.steps) / len(BETS)

        self._test_breach(sample, limited, stake / limited.sum(), batch)
        self._test_drift(sample, pairs, stake / pairs.sum(), batch)
        # A bet is fair only if it was chosen without its own batch, so the pools take the sample last.
        state.baseline.add(sample)
        state.recent.add(sample, _MEMORY)

    @property
    def _log_threshold(self) -> float:
        return float(-np.log(self.alpha))

    def _test_breach(self, sample: Sample, pairs: Bools, stake: float, batch: int) -> None:
        state = self.state
        evidence = self._against_limit(Claim(self.ratio, self.allowed), sample)
        log_wealth = state.breach_wealth.bet(evidence, _log_stakes(stake, pairs), pairs, batch)

        in_breach = np.zeros_like(pairs)
        for pair in state.pairs_in_breach:
            in_breach[pair] = True
        if in_breach.any():
            recovered = self._test_recovery(sample, pairs, in_breach, batch)
            in_breach[recovered] = False
            log_wealth[recovered] = _NOTHING
        in_breach |= log_wealth >= self._log_threshold
        state.pairs_in_breach = [(high, low) for high, low in np.argwhere(in_breach).tolist()]

        if self.reference is not None:
            by_pair = {(signal.high, signal.low): signal for signal in state.breaches}
            state.breaches = [
                by_pair.get(pair) or state.breach_wealth.signal(*pair, batch) for pair in state.pairs_in_breach
            ]
            return
        # A group has one breach. It names the other group that had the most evidence when it was raised.
        lasting = {signal.low: signal for signal in state.breaches}
        state.breaches = []
        for low in np.flatnonzero(in_breach.any(axis=0)).tolist():
            high = int(log_wealth[:, low].argmax())
            state.breaches.append(lasting.get(low) or state.breach_wealth.signal(high, low, batch))

    def _test_recovery(self, sample: Sample, pairs: Bools, in_breach: Bools, batch: int) -> Bools:
        """Which pairs in breach are now shown to be back inside the limit. Those start again from nothing."""
        state = self.state
        # Being outside is `low / ratio - high <= -allowed / ratio`: a claim of the same form with the groups swapped.
        still_outside = Claim(1 / self.ratio, -self.allowed / self.ratio)
        evidence = self._against_limit(still_outside, sample).swapaxes(0, 1)
        log_stakes = _log_stakes(_RECOVERY_STAKE / len(BETS), in_breach)
        log_wealth = state.recovery_wealth.bet(evidence, log_stakes, pairs & in_breach, batch)

        recovered: Bools = in_breach & (log_wealth >= np.log(_RECOVERY_WEALTH))
        state.breach_wealth.forfeit(recovered)
        state.recovery_wealth.forfeit(recovered)
        return recovered

    def _against_limit(self, claim: Claim, sample: Sample) -> Floats:
        """Evidence that is aimed by the recent rates. Half a hit and half a miss give a new group a rate too."""
        people = self.state.recent.people + 1
        rates = (self.state.recent.total + 0.5) / people
        return _evidence(claim, sample, rates, people)

    def _test_drift(self, sample: Sample, pairs: Bools, stake: float, batch: int) -> None:
        """Bet on each batch's departure from the earlier pool. Departures are independent if nothing has moved."""
        state = self.state
        baseline = state.baseline
        with np.errstate(divide="ignore", invalid="ignore"):
            level = baseline.total / baseline.people
            if sample.variance is None:
                variance = level * (1 - level) / baseline.people
                misses = baseline.people - baseline.total
                ready = np.minimum(baseline.total, misses) >= _FEWEST_FOR_BASELINE
            else:
                variance = baseline.total_variance / baseline.people**2
                ready = baseline.people > 0
            evidence = _evidence(self._unmoved(level, variance), sample, level, baseline.people)

        playing = pairs & np.outer(ready, ready)
        log_wealth = state.drift_wealth.bet(evidence, _log_stakes(stake, playing), playing, batch)
        if log_wealth.max() < self._log_threshold:
            return

        high, low = np.unravel_index(log_wealth.argmax(), log_wealth.shape)
        self._record_drift(state.drift_wealth.signal(int(high), int(low), batch), level, sample)
        # What follows is measured against the new level.
        state.baseline = Pool()
        state.drift_wealth.forfeit(np.ones_like(pairs))

    def _unmoved(self, level: Floats, variance: Floats) -> Claim:
        """The claim that no low group has lost ground since the baseline, whose (groups,) values these are."""
        if self.by_ratio:
            ratio = _as_low(level) / _as_high(level)
            return Claim(ratio, 0, variance=ratio**2 * _as_high(variance) + _as_low(variance))
        return Claim(1.0, _as_high(level) - _as_low(level), variance=_as_high(variance) + _as_low(variance))

    def _record_drift(self, signal: Signal, level: Floats, sample: Sample) -> None:
        """Add a drift to the list, unless it is the move that undoes the earlier ones."""
        state = self.state
        if not state.drifts:
            state.level_before_drifts = level
            state.drifts = [signal]
            return
        state.level_before_drifts = _grown(state.level_before_drifts, level.shape, np.nan)
        origin = self._contrast(state.level_before_drifts, signal)
        distance_before = abs(self._contrast(level, signal) - origin)
        distance_now = abs(self._contrast(sample.value, signal) - origin)
        if distance_now < distance_before / 2:
            state.drifts = []
        else:
            state.drifts.append(signal)

    def _contrast(self, values: Floats, pair: Signal) -> float:
        """How far apart a pair stands. A ratio is given as the high group's share, which stays finite."""
        high, low = values[pair.high], values[pair.low]
        return float(high / (high + low) if self.by_ratio else high - low)


def _evidence(claim: Claim, sample: Sample, past_rates: Floats, past_people: Floats) -> Floats:
    """(high, low, bets): a sample's log e-values against a claim. The past, by group, aims the bets on a rate."""
    if sample.variance is not None:
        excess = claim.ratio * _as_high(sample.value) - _as_low(sample.value) - claim.allowed
        variance = claim.ratio**2 * _as_high(sample.variance) + _as_low(sample.variance) + claim.variance
        return normal_evidence(excess, variance)

    # The guess is the high rate p that solves: high_people * p + low_people * (ratio * p - allowed) = past hits.
    high_people, low_people = _as_high(past_people), _as_low(past_people)
    past_hits = high_people * _as_high(past_rates) + low_people * (_as_low(past_rates) + claim.allowed)
    guess = past_hits / (high_people + low_people * claim.ratio)
    hits = sample.n * sample.value
    return rate_evidence(
        (_as_high(hits), _as_high(sample.n)),
        (_as_low(hits), _as_low(sample.n)),
        guess,
        claim.ratio,
        claim.allowed,
        claim.variance,
    )


def _log_stakes(stake: float, pairs: Bools) -> Floats:
    """The log of a stake on some pairs, and of nothing on the rest."""
    return np.where(pairs, np.log(stake), _NOTHING)


def _as_high(by_group: Floats) -> Floats:
    return by_group[:, None]


def _as_low(by_group: Floats) -> Floats:
    return by_group[None, :]
