"""What the alert for a breach or a drift says: who moved, the pooled figure, and what to do."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from evenhand.errors import percentage_points
from evenhand.govern import judging
from evenhand.govern.contrasts import Contrasts, Harm, Pairs
from evenhand.govern.measures import Question
from evenhand.govern.measures.gaps import harm_in
from evenhand.govern.policy import Policy
from evenhand.metrics.catalogue import title_of
from evenhand.metrics.table import group_name
from evenhand.monitor import history
from evenhand.monitor.conditions import LimitCondition
from evenhand.monitor.store import Batch
from evenhand.monitor.variation import spelling_of, values_by_group

ADVICE_ON_A_LEVEL = (
    "The level is outside the limit, and these batches show no sudden change behind it. Run the gate on recent "
    "rows, and take it to the model's owner: it needs a mitigation or a waiver."
)
_ADVICE_ON_A_CHANGE = "Tell the model's owner, and check what was released or changed at that time."
_ADVICE_ON_A_DRIFT_PAST_LIMIT = (
    "The figure is past the limit, so treat it as urgent: tell the model's owner, and check what was released then."
)


def breach_sentence(condition: LimitCondition, metric: str) -> str:
    """Which group is outside the limit, without a full stop."""
    subject = f"The {title_of(metric)} for {group_name(condition.group)}"
    reference = group_name(condition.reference)
    bound = condition.check.limit.bound
    if bound.kind == "max_difference":
        side = "above" if condition.above else "below"
        return f"{subject} is more than {_amount(condition)} {side} that for {reference}"
    if condition.above:
        return f"{subject} is over {1 / bound.value:.3g} times that for {reference}"
    return f"{subject} is under {bound.value:g} times that for {reference}"


def drift_sentence(
    policy: Policy, condition: LimitCondition, metric: str, before: Sequence[Batch], after: Sequence[Batch]
) -> str:
    """Whose value moved, without a full stop. The group that moved further comes first."""
    old = _values(policy, condition, before)
    new = _values(policy, condition, after)
    names = [group_name(condition.group), group_name(condition.reference)]
    title = title_of(metric)
    if old is None or new is None:
        return f"The {title} for {names[0]} has {'risen' if condition.above else 'fallen'} against that for {names[1]}"

    by_ratio = condition.check.limit.bound.kind == "min_ratio" and min(*old, *new) > 0
    moves = [math.log(now / then) if by_ratio else now - then for then, now in zip(old, new, strict=True)]
    mover, other = (0, 1) if abs(moves[0]) >= abs(moves[1]) else (1, 0)
    style = ".1%" if condition.check.limit.measure.share else ".3g"
    spans = [f"from {then:{style}} to {now:{style}}" for then, now in zip(old, new, strict=True)]
    return (
        f"The {title} for {names[mover]} has {'risen' if moves[mover] > 0 else 'fallen'} {spans[mover]}, while that "
        f"for {names[other]} went {spans[other]}"
    )


def _values(policy: Policy, condition: LimitCondition, batches: Sequence[Batch]) -> tuple[float, float] | None:
    """The group's value and the reference's, on some batches together, if both have one."""
    check = condition.check
    usable = [batch for batch in batches if history.can_measure(check.limit, batch)]
    if not usable:
        return None
    pooled = history.pooled_for(check.limit, usable)
    estimator = next(iter(check.estimators), None)
    values = values_by_group(Question(policy, check.limit, check.by), pooled, check.metric, estimator)
    group = values.get(spelling_of(condition.group))
    reference = values.get(spelling_of(condition.reference))
    return (group[0], reference[0]) if group and reference else None


def pooled_figure(policy: Policy, condition: LimitCondition, batches: Sequence[Batch]) -> str | None:
    """The figure of the group in breach on some batches together, with its interval."""
    limit = condition.check.limit
    usable = [batch for batch in batches if history.can_measure(limit, batch)]
    if not usable:
        return None
    measured = history.pooled_measurement(policy, limit, condition.check.by, usable)
    if measured.estimate.value is None:
        return None
    confidence, favorable = policy.gate.confidence, policy.data.favorable
    sentence = judging.sentence(limit, measured, confidence, favorable)
    if measured.contrasts is not None and not measured.estimators:
        for check in _in_metric(measured.contrasts, condition.check.metric).by_group(None):
            if check.pair is not None and spelling_of(check.group) == spelling_of(condition.group):
                sentence = judging.pair_sentence(limit, check.pair, confidence, favorable)
    return f"In {history.name_of(usable)}: {sentence}"


def _in_metric(contrasts: Contrasts, metric: str) -> Contrasts:
    """The pairs of one of a limit's rates, so that an alert on one rate does not quote the other."""
    pairs = contrasts.pairs
    kept = np.flatnonzero(np.array(contrasts.metrics)[pairs.row] == metric)
    if not len(kept):
        return contrasts
    return replace(
        contrasts,
        pairs=Pairs(pairs.row[kept], pairs.lower[kept], pairs.higher[kept]),
        own=contrasts.own[kept],
        at_most=contrasts.at_most[kept],
        at_least=contrasts.at_least[kept],
    )


def is_past_limit(policy: Policy, condition: LimitCondition, batches: Sequence[Batch]) -> bool:
    """Whether the pair's figure on some batches is outside the limit, surely or not."""
    values = _values(policy, condition, batches)
    if values is None:
        return False
    check = condition.check
    kind, bound = check.limit.bound
    if kind == "max_difference":
        return abs(values[0] - values[1]) > bound
    harm = Harm.EITHER if check.reference is None else harm_in(check.metric, policy.data.favorable)
    is_below = harm is not Harm.ABOVE and values[0] < bound * values[1]
    is_above = harm is not Harm.BELOW and values[1] < bound * values[0]
    return is_below or is_above


def figure_past_limit(policy: Policy, condition: LimitCondition, batches: Sequence[Batch]) -> str:
    """For a drift, the pooled figure, and that it is outside the limit."""
    figure = pooled_figure(policy, condition, batches) or ""
    return f"{figure} The figure is also past the limit of {_amount(condition)}.".lstrip()


def _amount(condition: LimitCondition) -> str:
    """The limit's bound, in the unit that reports give it."""
    bound = condition.check.limit.bound
    in_points = bound.kind == "max_difference" and condition.check.limit.measure.share
    return percentage_points(bound.value) if in_points else f"{bound.value:g}"


def first_step(policy: Policy, condition: LimitCondition, batches: Sequence[Batch]) -> str | None:
    """What to do before looking for the cause of a change, if it has taken a pair past the limit."""
    if condition.kind == "drift":
        return _ADVICE_ON_A_DRIFT_PAST_LIMIT if is_past_limit(policy, condition, batches) else None
    values = _values(policy, condition, batches)
    if values is not None and condition.check.limit.measure.share and values[0] in (0, 1):
        return (
            f"The rate for {group_name(condition.group)} is {values[0]:.0%}, which points to a rule or a broken input. "
            "Check the model's service and the last release now, roll back if need be, and tell the model's owner."
        )
    return _ADVICE_ON_A_CHANGE
