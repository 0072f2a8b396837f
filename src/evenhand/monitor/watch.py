"""One metric of one limit, followed over batches: the running evidence of a breach and of a drift."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from evenhand.parts import Json
from evenhand.stats.bounds import Bools, Floats
from evenhand.stats.sequential import BETS, normal_evidence, rate_evidence, start_weight

_FEWEST_FOR_BASELINE, _RECOVERY_ODDS, _MEMORY = 20, 20, 0.9
_NONE = -1e30
"""The log of a stake of nothing, in a form that JSON can hold."""


@dataclass(frozen=True)
class Sample:
    """One batch, by group. For a rate, `n` is its effective denominator and there is no `variance`."""

    value: Floats
    n: Floats
    variance: Floats | None = None


@dataclass
class Watch:
    """Arrays are by (high group, low group), in the order in which groups first appeared."""

    ratio: float
    allowed: float
    by_ratio: bool
    alpha: float
    """The lifetime chance of a false breach, and again of a false drift."""
    state: Json = field(default_factory=dict)
    anchored: bool = False
    """Whether the first group is a constant 1, which each of the others is held against."""

    def _array(self, name: str, fill: float, *shape: int) -> Floats:
        """Part of the state, grown to hold any new groups."""
        grown, old = np.full(shape, float(fill)), np.asarray(self.state.get(name, np.empty([0] * len(shape))))
        grown[tuple(map(slice, old.shape))] = old
        self.state[name] = grown
        return grown

    def add(self, sample: Sample, batch: int) -> None:
        """Take the next batch, whose place in the history is `batch`."""
        size, seen = len(sample.n), sample.n > 0
        if seen.sum() < 2:
            return
        state = self.state
        state["steps"] = state.get("steps", 0) + 1
        pairs = np.outer(seen, seen) & ~np.eye(size, dtype=bool)
        if self.anchored:
            pairs[1:] = False
        # The stake of this step is shared by the pairs that exist now, so new groups cost the old ones nothing.
        stake = np.where(pairs, np.log(start_weight(state["steps"]) / pairs.sum() / len(BETS)), _NONE)[..., None]
        amounts = np.array(
            [sample.n, sample.n * sample.value, sample.n**2 * (0 if sample.variance is None else sample.variance)]
        )
        recent = self._array("recent", 0, 2, size)
        self._breach(sample, (recent[1] + 0.5) / (recent[0] + 1), recent[0] + 1, stake, pairs, batch)
        self._drift(sample, stake, pairs, batch)
        state["baseline"] += amounts
        state["recent"] = _MEMORY * recent + amounts[:2]

    def _evidence(
        self, sample: Sample, rates: Floats, weights: Floats, ratio: Any, allowed: Any, doubt: Any = 0
    ) -> Floats:
        high, low = (slice(None), None), (None, slice(None))
        if sample.variance is not None:
            variance = ratio**2 * sample.variance[high] + sample.variance[low] + doubt
            return normal_evidence(ratio * sample.value[high] - sample.value[low] - allowed, variance)
        guess = (weights[high] * rates[high] + weights[low] * (rates[low] + allowed)) / (
            weights[high] + weights[low] * ratio
        )
        hits = sample.n * sample.value
        return rate_evidence((hits[high], sample.n[high]), (hits[low], sample.n[low]), guess, ratio, allowed, doubt)

    def _accumulate(self, name: str, evidence: Floats, stake: Floats, pairs: Bools, batch: int) -> Floats:
        """The log of each pair's wealth. Its likeliest start is where its run of gains began."""
        size = len(pairs)
        evidence = np.where(pairs[..., None], evidence, 0)
        wealth = self.state[name] = np.logaddexp(self._array(name, _NONE, size, size, len(BETS)), stake) + evidence
        run, start = self._array(f"{name} run", 0, 2, size, size)
        start[run <= 0] = batch
        run[:] = np.maximum(run + evidence[..., 2], 0)
        return np.asarray(np.logaddexp.reduce(wealth, axis=2))

    def _breach(self, sample: Sample, rates: Floats, weights: Floats, stake: Floats, pairs: Bools, batch: int) -> None:
        state, size = self.state, len(pairs)
        wealth = self._accumulate(
            "over", self._evidence(sample, rates, weights, self.ratio, self.allowed), stake, pairs, batch
        )
        broken = self._array("broken", 0, size, size)
        if broken.any():
            # A pair recovers on evidence of the opposite claim, which is the same limit with the groups swapped.
            inside = self._evidence(sample, rates, weights, 1 / self.ratio, -self.allowed / self.ratio).transpose(
                1, 0, 2
            )
            fresh = np.where(broken > 0, np.log(0.02 / len(BETS)), _NONE)[..., None]
            mended = (
                self._accumulate("under", inside, fresh, pairs & (broken > 0), batch) >= np.log(_RECOVERY_ODDS)
            ) & (broken > 0)
            broken[mended], wealth[mended], state["over run"][0, mended] = 0, _NONE, 0
            state["over"][mended] = state["under"][mended] = _NONE
        broken[wealth >= -np.log(self.alpha)] = 1
        lasting = {found["low"]: found for found in state.get("breach", [])}
        state["breach"] = [
            lasting.get(low) or {"high": high, "low": low, "since": int(state["over run"][1, high, low]), "at": batch}
            for low, high in enumerate(wealth.argmax(0).tolist())
            if broken[:, low].any()
        ]

    def _drift(self, sample: Sample, stake: Floats, pairs: Bools, batch: int) -> None:
        """Each batch against the pooled batches before it. Those residuals are independent if nothing has moved."""
        state, size = self.state, len(pairs)
        people, total, squares = self._array("baseline", 0, 3, size)
        with np.errstate(divide="ignore", invalid="ignore"):
            level = total / people
            variance = level * (1 - level) / people if sample.variance is None else squares / people**2
            ready = np.minimum(total, people - total) >= _FEWEST_FOR_BASELINE if sample.variance is None else people > 0
            ratio, allowed = (level / level[:, None], 0) if self.by_ratio else (1.0, level[:, None] - level)
            evidence = self._evidence(sample, level, people, ratio, allowed, ratio**2 * variance[:, None] + variance)
        wealth = self._accumulate(
            "moved",
            evidence,
            np.where(np.outer(ready, ready)[..., None], stake, _NONE),
            pairs & np.outer(ready, ready),
            batch,
        )
        if wealth.max() < -np.log(self.alpha):
            return
        high, low = divmod(int(wealth.argmax()), size)
        found = {"high": high, "low": low, "since": int(state["moved run"][1, high, low]), "at": batch}
        origin = self._array("origin", np.nan, size)

        def contrast(values: Floats) -> float:
            return float(values[high] / (values[high] + values[low]) if self.by_ratio else values[high] - values[low])

        # It has recovered if it is now at least twice as near to where it stood before the first drift.
        if (
            state.get("drift")
            and abs(contrast(sample.value) - contrast(origin)) < abs(contrast(level) - contrast(origin)) / 2
        ):
            state["drift"] = []
        else:
            state["origin"] = origin if state.get("drift") else level
            state["drift"] = [*state.get("drift", []), found]
        # What follows is measured against the new level.
        state["baseline"][:], state["moved"][:], state["moved run"][0] = 0, _NONE, 0
