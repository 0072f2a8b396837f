"""Summaries that other toolkits report: average odds, entropy indices, differential fairness."""

import functools
from collections.abc import Mapping

import numpy as np

from evenhand.assess.auditing.breakdown import Breakdown
from evenhand.assess.auditing.context import AverageDifferences, Indices, Inequality, TreatmentEquality
from evenhand.metrics.catalogue import FN, FP, LABELLED, METRICS, NOT_SELECTED, SELECTED, TN, Blend, Rate
from evenhand.metrics.gaps import Measured, estimate
from evenhand.metrics.reweighting import share_among
from evenhand.metrics.table import Confusion
from evenhand.parts import Estimate, changed
from evenhand.stats.bounds import Bounds, Floats, propagate
from evenhand.stats.design import Totals
from evenhand.stats.inequality import between_group_index, entropy_index

_MOST_LISTED = 200
_TREATMENT = Blend(
    "treatment_equality",
    (Rate("missed_among_errors", of=FN, among=FN | FP),),
    lambda share: share.map(lambda p: np.divide(p, 1 - p, out=np.where(p == 1, np.inf, np.nan), where=p < 1)),
    "",
    "",
)
_DECISIONS = (METRICS["selection_rate"], METRICS["non_selection_rate"])
_LABELS = (METRICS["base_rate"], Rate("negative_labels", of=TN | FP, among=LABELLED))
_OF_DECISIONS = 0
_OF_LABELS = 1
_NEEDS_GROUPS = "It needs two groups whose rates are known."


def indices_of(part: Breakdown, reference: Mapping[str, str], alpha: float, entropy_alpha: float = 2) -> Indices:
    """The indices of one comparison."""
    epsilon = _epsilon(part, alpha)
    found = Indices(by=part.measured.by, differential_fairness=estimate(epsilon[_OF_DECISIONS], _NEEDS_GROUPS))
    if not part.labelled:
        return found
    readings = [part.favorable] if part.favorable else ["positive", "negative"]
    found = changed(
        found,
        differential_fairness_of_labels=estimate(epsilon[_OF_LABELS], _NEEDS_GROUPS),
        bias_amplification=_bias_amplification(part, alpha),
        inequality=tuple(_inequality(part, reading, alpha, entropy_alpha) for reading in readings),
    )
    if part.measured.grouping.size > _MOST_LISTED:
        return found
    return changed(found, treatment_equality=_treatment(part, alpha), pairs=_averages(part, reference, alpha))


def _treatment(part: Breakdown, alpha: float) -> tuple[TreatmentEquality, ...]:
    ratios = part.confusion.bounds([_TREATMENT], alpha / 2)[0]
    reason = "The group has no false positives."
    return tuple(
        TreatmentEquality(group=group, false_negatives_per_false_positive=estimate(ratios[i], reason))
        for i, group in enumerate(part.measured.grouping.groups())
    )


def _averages(part: Breakdown, reference: Mapping[str, str], alpha: float) -> tuple[AverageDifferences, ...]:
    """The mean of two rates' differences from the reference, for each other group."""
    grouping = part.measured.grouping
    base = grouping.reference(reference, part.confusion.n.sum(1))

    def differences(first: str, second: str, tail: float) -> tuple[Bounds, Bounds]:
        rates = part.confusion.bounds([METRICS[first], METRICS[second]], tail)
        apart = rates - rates[:, [base]]
        return apart[0], apart[1]

    def halved(total: Bounds) -> Estimate:
        return estimate(total.map(lambda x: x / 2), "One of its rates is undefined for one of the groups.")

    tpr, fpr = differences("true_positive_rate", "false_positive_rate", alpha / 2)
    odds = tpr + fpr
    precision, omission = differences("positive_predictive_value", "false_omission_rate", alpha / 2)
    predictive = precision + omission
    # |a| + |b| is the larger of |a + b| and |a - b|, which share the error rate.
    tpr, fpr = differences("true_positive_rate", "false_positive_rate", alpha / 4)
    absolute = Bounds(*np.maximum(_size(tpr + fpr).stacked(), _size(tpr - fpr).stacked()).T)
    return tuple(
        AverageDifferences(
            group=grouping.group(i),
            reference=grouping.group(base),
            signed_average_odds_difference=halved(odds[i]),
            average_abs_odds_difference=halved(absolute[i]),
            signed_average_predictive_value_difference=halved(predictive[i]),
        )
        for i in np.flatnonzero(grouping.known).tolist()
        if i != base
    )


def _size(signed: Bounds) -> Bounds:
    """Bounds on the absolute value."""
    return Bounds(
        np.abs(signed.value),
        np.maximum(signed.low, -signed.high).clip(0),
        np.maximum(-signed.low, signed.high),
    )


def _standing_for_all(confusion: Confusion) -> Totals:
    """The table, with the labelled weighted to stand for everyone in their group who had the same decision."""
    if not (confusion.n @ (1 - LABELLED.mask)).any():
        return confusion.totals
    factor = np.zeros(confusion.w.shape)
    for side in (NOT_SELECTED, SELECTED):
        labelled = (side & LABELLED).mask
        seen = confusion.w @ labelled
        inverse_share = np.divide(confusion.w @ side.mask, seen, out=np.zeros_like(seen), where=seen > 0)
        factor += np.outer(inverse_share, labelled)
        factor += np.outer(seen == 0, side.mask - labelled)  # Nobody stands for these, so they stay.
    return confusion.totals.reweighted(factor)


def _epsilon(part: Breakdown, alpha: float) -> Bounds:
    """Differential fairness: the largest log ratio of either outcome's rate, smoothed as (k + 0.5) / (n + 1).

    There is one value for the decisions, and a second for the labels if there are any.
    """
    grouping = part.measured.grouping
    confusion = part.confusion
    outcomes = _DECISIONS + _LABELS if part.labelled else _DECISIONS
    shape = (len(outcomes) // 2, 2)
    if grouping.known.sum() < 2:
        return Bounds(*np.full((3, shape[0]), np.nan))
    measured = Measured.of(grouping, [], lambda tail: confusion.bounds(outcomes, tail), alpha, lambda *_: "", shared=2)
    ratio = measured.gaps.ratio.map(lambda values: values.reshape(shape))
    counts = confusion.n.sum() / confusion.w.sum() * _standing_for_all(confusion).weights[grouping.known]
    rates = [rate for outcome in outcomes for rate in outcome.parts]
    smoothed = [(counts @ rate.of.mask + 0.5) / (counts @ rate.among.mask + 1) for rate in rates]
    widest = np.ptp(np.log(smoothed), axis=1).reshape(shape).max(1)
    value = np.where(np.isnan(ratio.value).all(1), np.nan, widest)
    with np.errstate(divide="ignore"):
        low = np.nan_to_num(-np.log(ratio.high), nan=0, posinf=np.inf).max(1)
        high = np.nan_to_num(-np.log(ratio.low), nan=np.inf, posinf=np.inf).max(1)
    return Bounds(value, np.minimum(low, value), np.maximum(high, value))


def _bias_amplification(part: Breakdown, alpha: float) -> Estimate:
    """The differential fairness of the decisions minus that of the labels."""
    # The two come from the same people, so their errors are not independent.
    epsilon = _epsilon(part, alpha / 2)
    decisions = epsilon[_OF_DECISIONS]
    labels = epsilon[_OF_LABELS]
    excess = Bounds(decisions.value - labels.value, decisions.low - labels.high, decisions.high - labels.low)
    return estimate(excess, _NEEDS_GROUPS)


def _index_of_errors(order: float, wrong: float, against: float) -> Floats:
    """The index when a share of decisions is `wrong`, and a share of those goes `against` the person."""
    shares = np.array([wrong * against, 1 - wrong, wrong * (1 - against)])
    return entropy_index(np.array([0.0, 1.0, 2.0]), shares, order)


def _inequality(part: Breakdown, favorable: str, alpha: float, entropy_alpha: float) -> Inequality:
    """Speicher et al.'s benefit: 0 for an error against a person, 1 for none, 2 for one in their favour."""
    harmed, helped = (FN, FP) if favorable == "positive" else (FP, FN)
    confusion = part.confusion
    is_blind = confusion.blind.any()
    reason = "It is not defined for these benefits or groups."
    if is_blind:
        reason = "It needs labels for people with each decision."

    # Two independent rates fix the three shares.
    totals = _standing_for_all(confusion)
    everyone = totals.sum(0, keepdims=True)
    wrong = share_among(everyone, FN | FP, LABELLED, alpha / 2)[0]
    against = share_among(everyone, harmed, FN | FP, alpha / 2)[0]
    if np.isnan(against.value):  # Without errors, they could fall either way.
        against = Bounds(*np.array([0.5, 0.0, 1.0]))

    has_label = LABELLED.mask > 0
    benefits = (1 - harmed.mask + helped.mask)[has_label]
    table = totals[:, has_label]
    table = table[part.measured.grouping.known & ~confusion.unseen.any(1) & (table.weights.sum(1) > 0)]

    @functools.cache
    def among_people(order: float) -> Bounds:
        if np.isnan(wrong.value) or is_blind:
            return Bounds(*np.full(3, np.nan))
        index = propagate(functools.partial(_index_of_errors, order), wrong, against)
        if confusion.selective.any():
            # A few heavy labels move both rates together. Two errors add to at most root 2 times their joint length.
            low, high = (index.value + np.sqrt(2) * (end - index.value) for end in (index.low, index.high))
            index = index.with_ends(low, high)
        return index.map(lambda x: x.clip(0))

    @functools.cache
    def between_groups(order: float) -> Bounds:
        if table.shape[0] < 2 or is_blind:
            return Bounds(*np.full(3, np.nan))
        return between_group_index(table, benefits, order, alpha / 2)

    def variation(second_order: Bounds) -> Bounds:
        return second_order.map(lambda index: np.sqrt(2 * index))

    return Inequality(
        favorable=favorable,
        alpha=entropy_alpha,
        generalized_entropy_index=estimate(among_people(entropy_alpha), reason),
        between_group_generalized_entropy_index=estimate(between_groups(entropy_alpha), reason),
        theil_index=estimate(among_people(1), reason),
        between_group_theil_index=estimate(between_groups(1), reason),
        coefficient_of_variation=estimate(variation(among_people(2)), reason),
        between_group_coefficient_of_variation=estimate(variation(between_groups(2)), reason),
    )
