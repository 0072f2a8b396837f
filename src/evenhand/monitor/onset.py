"""When a change that raised an alert began, and how far off that date may be.

An alarm knows only where its evidence last stood at zero. A small bet gains by chance for weeks, so that is often well
before the change.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from evenhand.govern.measures import Question
from evenhand.govern.policy import Policy
from evenhand.monitor import history
from evenhand.monitor.assembling import pieces_of
from evenhand.monitor.conditions import LimitCondition
from evenhand.monitor.store import Batch
from evenhand.monitor.variation import spelling_of, values_by_group
from evenhand.stats.bounds import Floats

_PLAUSIBLE = 3.68
"""The log likelihood ratio c of a 95% set for a change point: (1 - exp(-c))**2 = 0.95."""
_ROUNDING = 1e-9


class Onset(NamedTuple):
    """The first batch of a new level, by its index in a run of batches."""

    likeliest: int
    earliest: int
    latest: int


def onset_of(policy: Policy, condition: LimitCondition, batches: Sequence[Batch], alarms_start: int) -> Onset:
    """Fit two levels to the condition's pair. The batches end with the one that raised the alert.

    A step before `alarms_start` may be an older change, so it can widen the range and is never the likeliest.
    """
    places, contrasts, weights = _series(policy, condition, batches)
    starts = places[1:]
    is_candidate = starts >= alarms_start
    if not is_candidate.any():
        return Onset(alarms_start, alarms_start, alarms_start)
    fit = _log_likelihoods(contrasts if condition.above else -contrasts, weights)
    best = int(np.where(is_candidate, fit, -np.inf).argmax())
    plausible = np.flatnonzero(fit >= fit[best] - _PLAUSIBLE)
    # Batches in which the pair cannot be measured may be of either level.
    return Onset(int(starts[best]), int(places[plausible[0]]) + 1, int(starts[plausible[-1]]))


def _series(policy: Policy, condition: LimitCondition, batches: Sequence[Batch]) -> tuple[Floats, Floats, Floats]:
    """For the batches that have both groups: their indices, the group's lead over the other, and its precision."""
    check = condition.check
    question = Question(policy, check.limit, check.by)
    estimator = next(iter(check.estimators), None)
    rows = []
    for place, batch in enumerate(batches):
        tally = batch.tally_for(check.limit.measure.side)
        if not history.can_measure(check.limit, batch) or not check.limit.measure.can_read(tally):
            continue
        values = values_by_group(question, tally, check.metric, estimator)
        group = values.get(spelling_of(condition.group))
        other = (0.0, np.inf) if check.anchored else values.get(spelling_of(condition.reference))
        if group and other and min(group[1], other[1]) > 0:
            rows.append((place, *group, *other))
    places, own, own_sizes, others, other_sizes = np.array(rows, dtype=float).reshape(-1, 5).T
    # Under a ratio limit, both groups moving in proportion is no change.
    by_ratio = check.limit.bound.kind == "min_ratio" and others.sum() > 0
    ratio = own.sum() / others.sum() if by_ratio else 1.0
    return places, own - ratio * others, 1 / (1 / own_sizes + ratio**2 / other_sizes)


def _log_likelihoods(values: Floats, weights: Floats) -> Floats:
    """(batches - 1,): for a rise at each batch but the first, `-(batches - 2) / 2 * log(residual sum of squares)`."""
    centred = values - np.average(values, weights=weights)
    weight_before = weights.cumsum()[:-1]
    weight_after = weights.sum() - weight_before
    rise = np.maximum(-(weights * centred).cumsum()[:-1], 0)
    explained = rise**2 * (1 / weight_before + 1 / weight_after)
    total = weights @ centred**2
    unexplained = 1 - explained / total if total else np.ones_like(explained)
    return np.asarray(-(len(values) - 2) / 2 * np.log(np.maximum(unexplained, _ROUNDING)))


def dating(onset: Onset, batches: Sequence[Batch]) -> str:
    """The end of an alert's sentence, with any version of the model that began at about that time."""
    text = f", probably since {batches[onset.likeliest].name}."
    if onset.earliest < onset.latest:
        text += f" It may have begun at any time from {batches[onset.earliest].name} to {batches[onset.latest].name}."
    known = {batch.version for batch in batches[: onset.earliest]}
    for place in range(max(onset.earliest, 1), onset.latest + 1):
        batch = batches[place]
        if batch.version not in known:
            known.add(batch.version)
            for version in sorted(_versions(batch) - _versions(batches[place - 1])):
                text += f" Version {version} began at {batch.name}."
    return text


def _versions(batch: Batch) -> set[str]:
    return {piece.version for piece in pieces_of(batch) if piece.version}
