"""Summaries that other toolkits report: average odds, entropy indices, differential fairness."""

import functools
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from evenhand.assess.auditing.breakdown import Breakdown
from evenhand.assess.auditing.context import AverageDifferences, Indices, Inequality, TreatmentEquality
from evenhand.metrics.catalogue import FN, FP, LABELLED, METRICS, NOT_SELECTED, SELECTED, TN, Blend, Metric, Rate
from evenhand.metrics.gaps import estimate, estimates_in
from evenhand.metrics.reweighting import share_among
from evenhand.metrics.table import Confusion
from evenhand.parts import Estimate, changed
from evenhand.stats.bounds import Bounds, Floats, propagate
from evenhand.stats.design import Totals
from evenhand.stats.gaps import largest_gaps, pair_tail
from evenhand.stats.inequality import between_group_indices, entropy_index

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
_ODDS = (METRICS["true_positive_rate"], METRICS["false_positive_rate"])
_PREDICTIVE_VALUES = (METRICS["positive_predictive_value"], METRICS["false_omission_rate"])
_BENEFITS = np.array([0.0, 1.0, 2.0])
"""Speicher et al.'s benefit: 0 for an error against a person, 1 for none, 2 for one in their favour."""
_HARMED = {"positive": FN, "negative": FP}
"""The error that goes against a person, when each decision is the good one."""
_UNDEFINED = Bounds(*np.full(3, np.nan))
_NEEDS_GROUPS = "It needs two groups whose rates are known."


def indices_of(
    parts: Sequence[Breakdown], reference: Mapping[str, str], alpha: float, entropy_alpha: float = 2
) -> tuple[Indices, ...]:
    """The indices of some comparisons of the same people."""
    found = []
    among_people: dict[str, dict[float, Bounds]] = {}
    orders = dict.fromkeys((entropy_alpha, 1, 2))
    for part in parts:
        indices = _differential_fairness(part, alpha)
        if part.labelled:
            readings = [part.favorable] if part.favorable else ["positive", "negative"]
            # The groups bear on an index among people only through the weights that make up for missing labels.
            if not (among_people and part.confusion.is_fully_labelled):
                among_people = {one: _among_people(part.confusion, one, orders, alpha) for one in readings}
            indices = changed(indices, inequality=_inequalities(part, among_people, alpha, entropy_alpha))
        if part.labelled and part.measured.grouping.size <= _MOST_LISTED:
            treatment = _treatment(part, alpha)
            indices = changed(indices, treatment_equality=treatment, pairs=_averages(part, reference, alpha))
        found.append(indices)
    return tuple(found)


def _differential_fairness(part: Breakdown, alpha: float) -> Indices:
    """That of the decisions and, if there are labels, theirs and the excess over it."""
    if not part.labelled:
        (epsilon,) = estimates_in(_epsilons(part, _DECISIONS, np.array([alpha])), _NEEDS_GROUPS)
        return Indices(by=part.measured.by, differential_fairness=epsilon)
    # Decisions and labels come from the same people, so for the excess each gets half of the error rate.
    epsilons = _epsilons(part, 2 * (_DECISIONS + _LABELS), np.array([alpha, alpha, alpha / 2, alpha / 2]))
    of_decisions, of_labels = estimates_in(epsilons[:2], _NEEDS_GROUPS)
    decisions, labels = epsilons[2], epsilons[3]
    excess = Bounds(decisions.value - labels.value, decisions.low - labels.high, decisions.high - labels.low)
    return Indices(
        by=part.measured.by,
        differential_fairness=of_decisions,
        differential_fairness_of_labels=of_labels,
        bias_amplification=estimate(excess, _NEEDS_GROUPS),
    )


def _treatment(part: Breakdown, alpha: float) -> tuple[TreatmentEquality, ...]:
    ratios = estimates_in(part.confusion.bounds([_TREATMENT], alpha / 2)[0], "The group has no false positives.")
    return tuple(
        TreatmentEquality(group=group, false_negatives_per_false_positive=ratio)
        for group, ratio in zip(part.measured.grouping.groups(), ratios, strict=True)
    )


def _averages(part: Breakdown, reference: Mapping[str, str], alpha: float) -> tuple[AverageDifferences, ...]:
    """The mean of two rates' differences from the reference, for each other group."""
    grouping = part.measured.grouping
    base = grouping.reference(reference, part.confusion.n.sum(1))
    # |a| + |b| is the larger of |a + b| and |a - b|, which share the error rate. So the odds are bounded twice.
    tails = np.repeat([alpha / 2, alpha / 2, alpha / 4], 2)
    rates = part.confusion.bounds(_ODDS + _PREDICTIVE_VALUES + _ODDS, tails)
    apart = rates - rates[:, base : base + 1]
    firsts, seconds = apart[0::2], apart[1::2]
    sums = firsts + seconds
    of_sum, of_difference = _size(sums[2]), _size(firsts[2] - seconds[2])
    larger = Bounds(
        np.maximum(of_sum.value, of_difference.value),
        np.maximum(of_sum.low, of_difference.low),
        np.maximum(of_sum.high, of_difference.high),
    )

    def halved(total: Bounds) -> list[Estimate]:
        return estimates_in(total.map(lambda x: x / 2), "One of its rates is undefined for one of the groups.")

    odds, predictive, absolute = halved(sums[0]), halved(sums[1]), halved(larger)
    groups = grouping.groups()
    return tuple(
        AverageDifferences(
            group=groups[i],
            reference=groups[base],
            signed_average_odds_difference=odds[i],
            average_abs_odds_difference=absolute[i],
            signed_average_predictive_value_difference=predictive[i],
        )
        for i in np.flatnonzero(grouping.known).tolist()
        if i != base
    )


def _size(signed: Bounds) -> Bounds:
    """Bounds on the absolute value."""
    return Bounds(
        np.abs(signed.value),
        np.maximum(np.maximum(signed.low, -signed.high), 0),
        np.maximum(-signed.low, signed.high),
    )


def _standing_for_all(confusion: Confusion) -> Totals:
    """The table, with the labelled weighted to stand for everyone in their group who had the same decision."""
    if confusion.is_fully_labelled:
        return confusion.totals
    factor = np.zeros(confusion.w.shape)
    for side in (NOT_SELECTED, SELECTED):
        labelled = (side & LABELLED).mask
        seen = confusion.w @ labelled
        inverse_share = np.divide(confusion.w @ side.mask, seen, out=np.zeros_like(seen), where=seen > 0)
        factor += np.outer(inverse_share, labelled)
        factor += np.outer(seen == 0, side.mask - labelled)  # Nobody stands for these, so they stay.
    return confusion.totals.reweighted(factor)


def _epsilons(part: Breakdown, outcomes: Sequence[Metric], alphas: Floats) -> Bounds:
    """Differential fairness: the largest log ratio of either outcome's rate, smoothed as (k + 0.5) / (n + 1).

    There is one value for each pair of `outcomes`, with its own error rate in `alphas`.
    """
    grouping = part.measured.grouping
    confusion = part.confusion
    shape = (len(alphas), 2)
    compared = int(grouping.known.sum())
    if compared < 2:
        return Bounds(*np.full((3, len(alphas)), np.nan))
    of_outcome = np.repeat(alphas, 2)
    each = confusion.bounds(outcomes, of_outcome / 2)
    joint = confusion.bounds(outcomes, pair_tail(of_outcome / 2, compared))
    ratio = largest_gaps(grouping.only_known(each), grouping.only_known(joint)).ratio
    ratio = ratio.map(lambda values: values.reshape(shape))
    counts = confusion.n.sum() / confusion.w.sum() * _standing_for_all(confusion).weights[grouping.known]
    rates = [rate for outcome in outcomes for rate in outcome.parts]
    hits = np.array([rate.of.mask for rate in rates]) @ counts.T
    totals = np.array([rate.among.mask for rate in rates]) @ counts.T
    logs = np.log((hits + 0.5) / (totals + 1))
    widest = (logs.max(1) - logs.min(1)).reshape(shape).max(1)
    value = np.where(np.isnan(ratio.value).all(1), np.nan, widest)
    with np.errstate(divide="ignore"):
        low = np.where(np.isnan(ratio.high), 0, -np.log(ratio.high)).max(1)
        high = np.where(np.isnan(ratio.low), np.inf, -np.log(ratio.low)).max(1)
    return Bounds(value, np.minimum(low, value), np.maximum(high, value))


def _index_of_errors(order: float, wrong: float, against: float) -> Floats:
    """The index when a share of decisions is `wrong`, and a share of those goes `against` the person."""
    shares = np.array([wrong * against, 1 - wrong, wrong * (1 - against)])
    return entropy_index(_BENEFITS, shares, order)


def _among_people(confusion: Confusion, favorable: str, orders: Iterable[float], alpha: float) -> dict[float, Bounds]:
    """The entropy index of each order, among individuals."""
    # Two independent rates fix the three shares.
    everyone = _standing_for_all(confusion).sum(0, keepdims=True)
    wrong = share_among(everyone, FN | FP, LABELLED, alpha / 2)[0]
    if np.isnan(wrong.value) or confusion.blind.any():
        return dict.fromkeys(orders, _UNDEFINED)
    against = share_among(everyone, _HARMED[favorable], FN | FP, alpha / 2)[0]
    if np.isnan(against.value):  # Without errors, they could fall either way.
        against = Bounds(*np.array([0.5, 0.0, 1.0]))
    found = {}
    for order in orders:
        index = propagate(functools.partial(_index_of_errors, order), wrong, against)
        if confusion.selective.any():
            # A few heavy labels move both rates together. Two errors add to at most root 2 times their joint length.
            low, high = (index.value + np.sqrt(2) * (end - index.value) for end in (index.low, index.high))
            index = index.with_ends(low, high)
        found[order] = index.map(lambda x: np.maximum(x, 0))
    return found


def _inequalities(
    part: Breakdown, among_people: Mapping[str, Mapping[float, Bounds]], alpha: float, entropy_alpha: float
) -> tuple[Inequality, ...]:
    """The indices in each reading of which decision is good, given those among people for each order."""
    confusion = part.confusion
    is_blind = not confusion.is_fully_labelled and confusion.blind.any()
    reason = "It is not defined for these benefits or groups."
    if is_blind:
        reason = "It needs labels for people with each decision."
    has_label = LABELLED.mask > 0
    table = _standing_for_all(confusion)[:, has_label]
    table = table[part.measured.grouping.known & ~confusion.unseen.any(1) & (table.weights.sum(1) > 0)]

    def variation(second_order: Bounds) -> Bounds:
        return second_order.map(lambda index: np.sqrt(2 * index))

    found = []
    for favorable, people in among_people.items():
        harmed = _HARMED[favorable]
        helped = (FN | FP) & ~harmed
        benefits = (1 - harmed.mask + helped.mask)[has_label]
        groups = dict.fromkeys(people, _UNDEFINED)
        if table.shape[0] >= 2 and not is_blind:
            groups = between_group_indices(table, benefits, people.keys(), alpha / 2)
        inequality = Inequality(
            favorable=favorable,
            alpha=entropy_alpha,
            generalized_entropy_index=estimate(people[entropy_alpha], reason),
            between_group_generalized_entropy_index=estimate(groups[entropy_alpha], reason),
            theil_index=estimate(people[1], reason),
            between_group_theil_index=estimate(groups[1], reason),
            coefficient_of_variation=estimate(variation(people[2]), reason),
            between_group_coefficient_of_variation=estimate(variation(groups[2]), reason),
        )
        found.append(inequality)
    return tuple(found)
