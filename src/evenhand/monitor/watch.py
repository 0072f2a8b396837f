"""One metric of one limit, followed over batches: the running evidence of a breach and of a drift.

Evidence is kept as a gambler's wealth. For each ordered pair of groups, a gambler bets batch after batch against a
claim about the pair. While the claim holds the bets are fair at best, so the wealth ever reaches `1 / alpha` with
chance at most `alpha`. There are three claims:

- The pair is within the limit. Wealth against that raises a breach.
- A pair in breach is still outside the limit. Wealth against that ends the breach.
- The pair stands about as it did in the earlier batches. Wealth against that raises a drift.

A step from well inside the limit to outside it raises a breach too (`falls.py`).

Groups are numbered in the order in which they first appeared. An array of pairs is (high group, low group), where the
low group is the one that is suspected of being worse off. Batches come many at a time, on the first axis, and
the outcome is the same however they are divided.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from evenhand.govern.contrasts import Harm
from evenhand.monitor.evidence import Baseline, Claim, Levels, Recent, Round, Samples
from evenhand.monitor.falls import LatestBatches
from evenhand.monitor.wealth import Wealth
from evenhand.stats.bounds import Bools, Floats, Ints, z_score
from evenhand.stats.sequential import start_weight
from evenhand.stats.variation import as_high, as_low, empty, grown

_RECOVERY_STAKE = 0.02
"""What each batch stakes on the recovery of a pair in breach."""
_RECOVERY_WEALTH = 20
"""The wealth at which a breach has recovered."""
_FAVOUR = 9.0
"""How many times as much is staked on a breach by the group of a pair that has been behind as on one by the other."""
_UNSEEN_ERRORS = 2
"""The standard errors of a baseline within which a move cannot win enough to be a drift."""
_MOST_BATCHES, _MOST_PAIRS = 192, 50_000
"""The batches that are taken at a time, and their pairs in all."""


@dataclass(frozen=True)
class Signal:
    """A pair whose wealth, summed over bets, reached 1 / alpha. Batches are given by their place in the history."""

    high: int
    low: int
    since: int
    """The batch in which the change probably began."""
    at: int
    """The batch that settled it."""
    before: tuple[float, float] | None = None
    """For a drift, the high and the low group's values in the baseline."""
    after: tuple[float, float] | None = None
    """For a drift, their values in the batch that settled it."""


class Change(NamedTuple):
    """A watch's breaches, or its drifts, from one batch on."""

    at: int
    breaches: list[Signal] | None = None
    drifts: list[Signal] | None = None

    def apply(self, state: "WatchState") -> None:
        """Give a state these signals."""
        if self.breaches is not None:
            state.breaches = self.breaches
        if self.drifts is not None:
            state.drifts = self.drifts


@dataclass
class WatchState:
    """All that a watch remembers of the batches so far."""

    steps: int = 0
    """The batches that had two groups to compare."""
    recent: Recent = field(default_factory=Recent)
    """The batches so far, with the older ones fading."""
    breach_wealth: Wealth = field(default_factory=Wealth)
    """Against the claim that a pair is within the limit."""
    latest: LatestBatches = field(default_factory=LatestBatches)
    """The batches in which a step across the limit is looked for."""
    recovery_wealth: Wealth = field(default_factory=Wealth)
    """Against the claim that a pair in breach is still outside it."""
    pairs_in_breach: list[tuple[int, int]] = field(default_factory=list)
    """Each (high, low) that has broken the limit and has not recovered."""
    breaches: list[Signal] = field(default_factory=list)
    """One for each low group of those pairs, or with a reference for each pair, as it was first raised."""
    baseline: Baseline = field(default_factory=Baseline)
    """The batches since the last drift, or since the start."""
    drift_wealth: Wealth = field(default_factory=Wealth)
    """Against the claim that a pair stands as it does in the baseline."""
    drifts: list[Signal] = field(default_factory=list)
    """The drifts that have not been undone, oldest first."""
    level_before_drifts: Floats = field(default_factory=empty)
    """(groups, other groups): the baseline's values before the first of those drifts. A later group has NaN."""


@dataclass
class Watch:
    """Follows the limit `ratio * high - low <= allowed`, over every pair of groups or over those with the reference."""

    ratio: float
    allowed: float
    by_ratio: bool
    """Whether a drift is a change in a pair's ratio. Otherwise it is a change in their difference."""
    alpha: float
    """The lifetime chance of a false breach, and again of a false drift."""
    min_drift: float
    """The least change that is a drift, as a share of the gap that the limit allows."""
    state: WatchState = field(default_factory=WatchState)
    anchored: bool = False
    """Whether the first group is a constant 1, which each of the others is held against."""
    reference: int | None = None
    """The number of the one group that the others are held against, if there is one."""
    harm: Harm = Harm.EITHER
    """The side of the reference on which the limit bounds a group."""

    def add(self, samples: Samples, first: int) -> list[Change]:
        """Take the next batches, of which the first has the place `first` in the history."""
        seen = samples.n > 0
        usable = seen.sum(1) >= 2
        if self.reference is not None:
            usable &= seen[:, self.reference]
        rows = np.flatnonzero(usable)
        at_a_time = int(np.clip(_MOST_PAIRS / max(seen.shape[1], 1) ** 2, 1, _MOST_BATCHES))
        changes: list[Change] = []
        for start in range(0, len(rows), at_a_time):
            some = rows[start : start + at_a_time]
            changes += self._play(samples[some], first + some)
        return changes

    def _play(self, samples: Samples, places: Ints) -> list[Change]:
        state = self.state
        limited, compared = self._pairs(samples.n > 0)
        stakes = start_weight(state.steps + np.arange(1.0, len(places) + 1))
        state.steps += len(places)
        batches = state.recent.add(samples, self.by_ratio, self.allowed)
        is_likely = as_high(batches.past_value) >= as_low(batches.past_value)
        return [
            *self._test_breach(batches, limited, _shared(stakes, limited * np.where(is_likely, _FAVOUR, 1)), places),
            *self._test_drift(batches, compared, _shared(stakes, compared), places),
        ]

    def _pairs(self, seen: Bools) -> tuple[Bools, Bools]:
        """(batches, high, low): the pairs that the limit bounds, and those that are followed for a drift."""
        groups = seen.shape[1]
        pairs = seen[:, :, None] & seen[:, None, :] & ~np.eye(groups, dtype=bool)
        if self.anchored:
            pairs[:, 1:] = False  # Only the anchor is ever the high group.
        if self.reference is None:
            return pairs, pairs
        is_reference = np.arange(groups) == self.reference
        below = pairs & is_reference[:, None]
        above = pairs & is_reference[None, :]
        both = below | above  # Drifts are followed both ways, so that one can be undone.
        return {Harm.BELOW: below, Harm.ABOVE: above, Harm.EITHER: both}[self.harm], both

    @property
    def _log_threshold(self) -> float:
        return float(-np.log(self.alpha))

    def _test_breach(self, batches: Round, pairs: Bools, stakes: Floats, places: Ints) -> Iterator[Change]:
        """Play up to each batch in which a pair breaks the limit or recovers, and go on from there."""
        state = self.state
        tail = self.alpha / pairs.sum((1, 2), keepdims=True).clip(1)
        within_limit = Claim(self.ratio, self.allowed + self._margin(batches, self.ratio, tail))
        against_limit = batches.evidence(within_limit)
        falls = state.latest.add(batches, within_limit, pairs, places)
        has_fallen = falls.evidence >= -np.log(tail)
        against_breach = None
        start = 0
        while start < len(places):
            rest = slice(start, None)
            in_breach = np.zeros(pairs.shape[1:], dtype=bool)
            for pair in state.pairs_in_breach:
                in_breach[pair] = True
            breach = state.breach_wealth.ahead(against_limit[rest], stakes[rest], pairs[rest], places[rest])
            log_wealth = breach.log_totals(batches.lasting[rest], batches.single[rest])
            broken = ((log_wealth >= self._log_threshold) | has_fallen[rest]) & ~in_breach
            recovered = np.zeros_like(broken)
            courses = [breach]
            if in_breach.any():
                if against_breach is None:
                    against_breach = self._against_breach(batches)
                playing = pairs[rest] & in_breach
                recovery = state.recovery_wealth.ahead(
                    against_breach[rest], np.where(playing, _RECOVERY_STAKE, 0.0), playing, places[rest]
                )
                recovered = (recovery.log_totals() >= np.log(_RECOVERY_WEALTH)) & in_breach
                courses.append(recovery)

            last = _first_or_last(broken | recovered)
            for course in courses:
                course.keep(last)
                course.wealth.forfeit(recovered[last])
            if broken[last].any() or recovered[last].any():
                in_breach = (in_breach | broken[last]) & ~recovered[last]
                batch = int(places[start + last])
                fallen_since = np.where(has_fallen[start + last], falls.since[start + last], -1)
                self._record_breaches(in_breach, np.where(in_breach, log_wealth[last], -np.inf), fallen_since, batch)
                yield Change(batch, breaches=state.breaches)
            start += last + 1

    def _margin(self, batches: Round, ratio: float | Floats, tail: float | Floats) -> Floats | float:
        """How far off the people who come back may be by chance. More batches of the same people cannot shrink it."""
        if batches.shared_variance is None:
            return 0.0
        variance = ratio**2 * as_high(batches.shared_variance) + as_low(batches.shared_variance)
        return np.asarray(z_score(tail) * np.sqrt(variance))

    def _against_breach(self, batches: Round) -> Floats:
        # Being outside is `low / ratio - high <= -allowed / ratio`: a claim of the same form with the groups swapped.
        still_outside = Claim(1 / self.ratio, -self.allowed / self.ratio)
        return batches.evidence(still_outside).swapaxes(1, 2)

    def _record_breaches(self, in_breach: Bools, log_wealth: Floats, fallen_since: Ints, batch: int) -> None:
        """The arrays are (high, low). `fallen_since` is negative for a pair with no step across the limit."""
        state = self.state
        state.pairs_in_breach = [(high, low) for high, low in np.argwhere(in_breach).tolist()]

        def signal(high: int, low: int) -> Signal:
            step = int(fallen_since[high, low])
            return Signal(high, low, since=step if step >= 0 else state.breach_wealth.since(high, low), at=batch)

        if self.reference is not None:
            by_pair = {(one.high, one.low): one for one in state.breaches}
            state.breaches = [by_pair.get(pair) or signal(*pair) for pair in state.pairs_in_breach]
            return
        # A group has one breach. It names the other group that had the most evidence when it was raised.
        lasting = {one.low: one for one in state.breaches}
        lows = np.flatnonzero(in_breach.any(axis=0)).tolist()
        state.breaches = [lasting.get(low) or signal(int(log_wealth[:, low].argmax()), low) for low in lows]

    def _test_drift(self, batches: Round, pairs: Bools, stakes: Floats, places: Ints) -> Iterator[Change]:
        """Bet on each batch's departure from the earlier pool. Departures are independent if nothing has moved."""
        state = self.state
        while len(places):
            baseline, levels = state.baseline.ahead(batches)
            evidence = batches.evidence(self._unmoved(levels, batches))
            drift = state.drift_wealth.ahead(evidence, stakes, pairs & levels.ready, places)
            # Lasting noise is in the baseline as well as in the batches that are held against it.
            log_wealth = drift.log_totals(2 * batches.lasting - 1, batches.single)
            undoing = self._undoing(levels.value, batches.samples.value)
            if undoing.any():  # A return raises no alert, so it is not held to that doubt.
                log_wealth = np.where(undoing, drift.log_totals(), log_wealth)
            last = _first_or_last(log_wealth >= self._log_threshold)
            drift.keep(last)
            if log_wealth[last].max() < self._log_threshold:
                state.baseline = baseline
                return

            high, low = map(int, np.unravel_index(log_wealth[last].argmax(), pairs.shape[1:]))
            signal = Signal(high, low, since=state.drift_wealth.since(high, low), at=int(places[last]))
            if undoing[last, high, low]:
                state.drifts = []
            else:
                self._record_drift(signal, levels.value[last], batches.samples.value[last])
            yield Change(signal.at, drifts=state.drifts)
            # What follows is measured against the new level, which starts with this batch.
            state.baseline, _ = Baseline().ahead(batches[last : last + 1])
            state.drift_wealth.forfeit(np.ones_like(pairs[0]))
            rest = slice(last + 1, None)
            batches, pairs, stakes, places = batches[rest], pairs[rest], stakes[rest], places[rest]

    def _unmoved(self, levels: Levels, batches: Round) -> Claim:
        """The claim that no low group has lost more than a little ground since the baseline.

        No drift is raised within two standard errors of the baseline, so those count towards the least drift.
        """
        high, low = levels.value, levels.value.swapaxes(1, 2)
        with np.errstate(divide="ignore", invalid="ignore"):
            ratio = low / np.where(high == 0, np.nan, high) if self.by_ratio else np.ones_like(high)
            variance = ratio**2 * levels.variance + levels.variance.swapaxes(1, 2)
            if self.by_ratio:
                # The step is in the lower value over the higher, whichever of the two is losing ground.
                step = self.min_drift * abs(1 - self.ratio)
                least = np.abs(high) * np.where(ratio <= 1, step, ratio - 1 / (1 / ratio + step))
            else:
                least = np.full_like(high, self.min_drift * self.allowed)
            slack = np.maximum(least - _UNSEEN_ERRORS * np.sqrt(variance), 0)
            # The people who come back may be off by chance both now and in the baseline.
            slack = slack + np.sqrt(2) * self._margin(batches, ratio, self.alpha)
        allowed = slack if self.by_ratio else high - low + slack
        return Claim(ratio, allowed, variance, levels.concentration)

    def _undoing(self, level: Floats, values: Floats) -> Bools:
        """(batches, high, low): whether a batch is over half way back from the baseline to before the drifts."""
        if not self.state.drifts:
            return np.zeros(level.shape, dtype=bool)
        first = grown(self.state.level_before_drifts, level.shape[1:], np.nan)
        origin = self._contrast(first, first.T)
        distance_before = np.abs(self._contrast(level, level.swapaxes(1, 2)) - origin)
        distance_now = np.abs(self._contrast(as_high(values), as_low(values)) - origin)
        return np.asarray(distance_now < distance_before / 2)

    def _contrast(self, high: Floats, low: Floats) -> Floats:
        """How far apart pairs stand. A ratio is given as the high group's share, which stays finite."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return high / (high + low) if self.by_ratio else high - low

    def _record_drift(self, signal: Signal, level: Floats, values: Floats) -> None:
        state = self.state
        if not state.drifts:
            state.level_before_drifts = level
        before = float(level[signal.high, signal.low]), float(level[signal.low, signal.high])
        after = float(values[signal.high]), float(values[signal.low])
        state.drifts = [*state.drifts, replace(signal, before=before, after=after)]


def _shared(stakes: Floats, pairs: Bools | Floats) -> Floats:
    """Each batch's stake, shared by the pairs that it has, so that a new group leaves past stakes as they are."""
    return np.asarray(stakes[:, None, None] * pairs / pairs.sum((1, 2), keepdims=True).clip(1))


def _first_or_last(happened: Bools) -> int:
    """The index of the first batch in which something happened to any pair, or else of the last."""
    batches = np.flatnonzero(happened.any((1, 2)))
    return int(batches[0]) if len(batches) else len(happened) - 1
