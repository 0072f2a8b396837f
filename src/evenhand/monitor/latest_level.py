"""Where the latest level of a limit begins, if its recent batches hold a sure step."""

from collections.abc import Iterator, Sequence

import numpy as np

from evenhand.govern.measures import By
from evenhand.govern.policy import Limit, Policy
from evenhand.monitor.checks import checks_of
from evenhand.monitor.evidence import Samples, steady_contrast
from evenhand.monitor.samples import SurveyPool, samples_of
from evenhand.monitor.store import Batch
from evenhand.stats.bounds import Floats
from evenhand.stats.steps import likeliest_step
from evenhand.stats.variation import as_high, as_low, grown, over

_STEP_EVIDENCE, _STEP_SIZE = 7, 2
"""What makes a step sure, in one look at one pair."""


def steps_in(policy: Policy, limit: Limit, by: By, batches: Sequence[Batch]) -> list[int]:
    """The places of the batches at which some pair's ratio or difference surely stepped, in order."""
    contrasts, variances = [], []
    for runs in _samples(policy, limit, by, batches):
        contrast, variance = _of_pairs(runs, by_ratio=limit.bound.kind != "max_difference")
        contrasts.append(contrast)
        variances.append(variance)
    values = np.hstack(contrasts)
    pairs = values.shape[1]
    if not pairs:
        return []
    step = likeliest_step(values, np.hstack(variances), between=0, fewest_before=1, fewest_after=1)
    is_sure = step.is_sure(_STEP_EVIDENCE + np.log(pairs), _STEP_SIZE)
    return sorted(set(step.start[is_sure].tolist()))


def _samples(policy: Policy, limit: Limit, by: By, batches: Sequence[Batch]) -> Iterator[list[Samples]]:
    """The batches as the alarms see them, for each of the limit's metrics and estimators."""
    tallies = [batch.tally_for(limit.measure.side) for batch in batches]
    for check in checks_of(policy):
        if (check.limit.key, check.limit.bound, check.by) == (limit.key, limit.bound, by):
            for estimator in check.series.values():
                yield list(samples_of(check, tallies, [], SurveyPool(), estimator))


def _of_pairs(runs: Sequence[Samples], by_ratio: bool) -> tuple[Floats, Floats]:
    """(batches, pairs): each pair's contrast, and its sampling variance, which is infinite if a group is absent."""
    groups = runs[-1].n.shape[1]

    def joined(parts: Sequence[Floats]) -> Floats:
        return np.concatenate([grown(part, (len(part), groups)) for part in parts])

    values = joined([run.value for run in runs])
    sizes = joined([run.n for run in runs])
    usual = ((sizes * values).sum(0) + 0.5) / (sizes.sum(0) + 1)  # Half a hit and half a miss keep it off 0 and 1.
    variances = joined([run.sampling_variance(usual[: run.n.shape[1]]) for run in runs])
    contrast = steady_contrast(over((sizes * values).sum(0), sizes.sum(0)), by_ratio)
    has_both = as_high(sizes) * as_low(sizes) > 0
    high, low = np.triu_indices(groups, 1)
    return contrast.of(values)[:, high, low], np.where(has_both, contrast.variance(variances), np.inf)[:, high, low]
