"""A pair that steps from well inside its limit to outside it.

A gambler's winnings are discounted for noise that may last, and a step looks like such noise. They must also pay for
every batch of a lifetime at which a change might begin. A pair that has stood well inside its limit has run next to
no risk of a false breach, and a sure step gives one place to begin. So the batches after it are tested on their own.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from evenhand.monitor.evidence import Claim, Round, Samples
from evenhand.stats.bounds import Bools, Floats, Ints
from evenhand.stats.steps import Step, likeliest_step
from evenhand.stats.variation import WEEK, as_high, as_low, empty, grown

_WINDOW, _SHORT_WINDOW = 84, 28
"""The latest batches in which a step is looked for. The short window is sooner clear of an earlier change."""
_DISTURBED = 1.6
"""The short window is used if the noise of the whole one looks this many times as large."""
_STEP_EVIDENCE, _STEP_SIZE = 12, 3
"""What makes a step sure, though one is looked for after every batch of a lifetime."""
_FEWEST_AFTER = 2
"""One batch alone may be a wild one."""
_WELL_INSIDE = 14
"""The log likelihood ratio for the level before the step being inside the limit."""


class Falls(NamedTuple):
    """What each batch shows of a step across the limit. Both arrays are (batches, high, low)."""

    evidence: Floats
    """The log likelihood ratio for the new level being outside the limit, or zero without a sure step."""
    since: Ints
    """The place in the history of the new level's first batch."""


@dataclass
class LatestBatches:
    """The batches of the window. Where a group had no people, its variance is NaN."""

    values: Floats = field(default_factory=empty)
    """(batches, groups)."""
    variances: Floats = field(default_factory=empty)
    places: Floats = field(default_factory=empty)
    """(batches,): their places in the history."""

    def add(self, batches: Round, claim: Claim, pairs: Bools, places: Ints) -> Falls:
        """Take more batches, and hold the (batches, high, low) `pairs` against a claim with one ratio."""
        shape = (_WINDOW, pairs.shape[1])
        new_variances = _cautious_variances(batches)
        values = np.concatenate([grown(self.values, shape), batches.samples.value])
        variances = np.concatenate([grown(self.variances, shape, np.nan), new_variances])
        all_places = np.concatenate([grown(self.places, (_WINDOW,)), places.astype(np.float64)])
        self.values, self.variances, self.places = values[-_WINDOW:], variances[-_WINDOW:], all_places[-_WINDOW:]

        # Only a pair whose latest batch is a standard error outside the limit is looked into.
        allowed = np.broadcast_to(claim.allowed, pairs.shape)
        between = batches.between * np.maximum(claim.ratio, 1) ** 2
        excess = claim.ratio * as_high(batches.samples.value) - as_low(batches.samples.value) - allowed
        error = np.sqrt(claim.ratio**2 * as_high(new_variances) + as_low(new_variances) + between)
        suspects = np.nonzero(pairs & (excess > error))
        batch, high, low = suspects

        falls = Falls(np.zeros(pairs.shape), np.zeros(pairs.shape, dtype=np.intp))
        if len(batch):
            rows = _WINDOW + batch + np.arange(1 - _WINDOW, 1)[:, None]
            excesses = claim.ratio * values[rows, high] - values[rows, low] - allowed[suspects]
            sampling = claim.ratio**2 * variances[rows, high] + variances[rows, low]
            evidence, start = _fall(excesses, np.where(np.isnan(sampling), np.inf, sampling), between[suspects])
            falls.evidence[suspects] = evidence
            falls.since[suspects] = all_places[rows[0] + start]
        return falls


def _fall(excesses: Floats, sampling: Floats, between: Floats) -> tuple[Floats, Ints]:
    """For (batches, pairs) excesses over the limit, each pair's `Falls.evidence` and the batch of its step."""
    # With a week before the step, a weekly cycle is among the residuals.
    whole = likeliest_step(excesses, sampling, between, WEEK, _FEWEST_AFTER)
    short = likeliest_step(excesses[-_SHORT_WINDOW:], sampling[-_SHORT_WINDOW:], between, WEEK, _FEWEST_AFTER)
    is_disturbed = whole.before.deviation > _DISTURBED * short.before.deviation
    evidence = np.where(is_disturbed, _evidence_of_crossing(short), _evidence_of_crossing(whole))
    return evidence, np.where(is_disturbed, short.start + _WINDOW - _SHORT_WINDOW, whole.start)


def _evidence_of_crossing(step: Step) -> Floats:
    was_inside = step.evidence(np.minimum(step.before.mean, 0), step.before.variance) >= _WELL_INSIDE
    is_outside = step.evidence(np.maximum(step.after.mean, 0), step.after.variance)
    return np.where(was_inside & step.is_sure(_STEP_EVIDENCE, _STEP_SIZE), is_outside, 0)


def _cautious_variances(batches: Round) -> Floats:
    """(batches, groups). A rate that is near 0 or 1 by chance would look precise, so its recent value counts too."""
    samples = batches.samples
    before = Samples(batches.past_value, samples.n, samples.variance).sampling_variance(batches.past_value)
    return np.where(samples.n > 0, np.maximum(batches.sampling_variance, before), np.nan)
