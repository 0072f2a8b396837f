"""Summaries that other toolkits report: average odds, entropy indices, differential fairness."""

import functools
from collections.abc import Mapping, Sequence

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
from evenhand.stats.gaps import pair_tail, smallest_ratios
from evenhand.stats.inequality import between_group_indices, entropy_indices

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
_WRONG = FN | FP
_HAS_LABEL = LABELLED.mask > 0
_BENEFIT_OF_KIND = {
    favorable: (1 - harmed.mask + (_WRONG & ~harmed).mask)[_HAS_LABEL] for favorable, harmed in _HARMED.items()
}
"""The benefit of each kind of labelled person."""
_NEEDS_GROUPS = "It needs two groups whose rates are known."


def indices_of(
    parts: Sequence[Breakdown], reference: Mapping[str, str], alpha: float, entropy_alpha: float = 2
) -> tuple[Indices, ...]:
    """The indices of some comparisons of the same people."""
    found = []
    among_people: dict[str, Bounds] = {}
    orders = (entropy_alpha, 1, 2)
    for part in parts:
        indices = _differential_fairness(part, alpha)
        if part.labelled:
            readings = [part.favorable] if part.favorable else ["positive", "negative"]
            # The groups bear on an index among people only through the weights that make up for missing labels.
            if not (among_people and part.confusion.is_fully_labelled):
                among_people = _among_people(part.confusion, readings, orders, alpha)
            indices = changed(indices, inequality=_inequalities(part, among_people, orders, alpha))
        if part.labelled and part.measured.grouping.size <= _MOST_LISTED:
            # |a| + |b| is the larger of |a + b| and |a - b|, which share the error rate. So odds are bounded twice.
            tails = np.array([alpha / 2, alpha / 2, alpha / 2, alpha / 2, alpha / 4, alpha / 4, alpha / 2])
            rates = part.confusion.bounds((*_ODDS, *_PREDICTIVE_VALUES, *_ODDS, _TREATMENT), tails)
            treatment = _treatment(part, rates[-1])
            indices = changed(indices, treatment_equality=treatment, pairs=_averages(part, reference, rates[:-1]))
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


def _treatment(part: Breakdown, errors: Bounds) -> tuple[TreatmentEquality, ...]:
    ratios = estimates_in(errors, "The group has no false positives.")
    return tuple(
        TreatmentEquality(group=group, false_negatives_per_false_positive=ratio)
        for group, ratio in zip(part.measured.grouping.groups(), ratios, strict=True)
    )


def _averages(part: Breakdown, reference: Mapping[str, str], rates: Bounds) -> tuple[AverageDifferences, ...]:
    """The mean of two rates' differences from the reference, for each other group.

    `rates` has three pairs of rows: the odds, the predictive values, and the odds at half the error rate.
    """
    grouping = part.measured.grouping
    base = grouping.reference(reference, part.confusion.n.sum(1))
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
    if grouping.compared < 2:
        return _undefined(len(alphas))
    tails = alphas.repeat(2) / 2
    both = confusion.bounds([*outcomes, *outcomes], np.concatenate([tails, pair_tail(tails, grouping.compared)]))
    each, joint = grouping.only_known(both[: len(tails)]), grouping.only_known(both[len(tails) :])
    ratio = smallest_ratios(each, joint)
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


def _indices_of_errors(orders: Sequence[float], wrong: float, against: float) -> Floats:
    """The index of each order when a share of decisions is `wrong`, and a share of those goes `against` the person."""
    shares = np.array([wrong * against, 1 - wrong, wrong * (1 - against)])
    return entropy_indices(_BENEFITS, shares, orders)


def _among_people(
    confusion: Confusion, readings: Sequence[str], orders: Sequence[float], alpha: float
) -> dict[str, Bounds]:
    """In each reading of which decision is good, the (orders,) entropy indices among individuals."""
    # Two independent rates fix the three shares.
    everyone = _standing_for_all(confusion).sum(0, keepdims=True)
    wrong = share_among(everyone, _WRONG, LABELLED, alpha / 2)[0]
    if np.isnan(wrong.value) or confusion.blind.any():
        return dict.fromkeys(readings, _undefined(len(orders)))
    found = {}
    for favorable in readings:
        against = share_among(everyone, _HARMED[favorable], _WRONG, alpha / 2)[0]
        if np.isnan(against.value):  # Without errors, they could fall either way.
            against = Bounds(*np.array([0.5, 0.0, 1.0]))
        index = propagate(functools.partial(_indices_of_errors, orders), wrong, against)
        if not confusion.is_fully_labelled and confusion.selective.any():
            # A few heavy labels move both rates together. Two errors add to at most root 2 times their joint length.
            low, high = (index.value + np.sqrt(2) * (end - index.value) for end in (index.low, index.high))
            index = index.with_ends(low, high)
        found[favorable] = index.map(lambda x: np.maximum(x, 0))
    return found


def _inequalities(
    part: Breakdown, among_people: Mapping[str, Bounds], orders: Sequence[float], alpha: float
) -> tuple[Inequality, ...]:
    """The indices in each reading of which decision is good. The `orders` are the user's own, 1 and 2."""
    confusion = part.confusion
    is_blind = not confusion.is_fully_labelled and confusion.blind.any()
    reason = "It is not defined for these benefits or groups."
    if is_blind:
        reason = "It needs labels for people with each decision."
    table = _standing_for_all(confusion)[:, _HAS_LABEL]
    table = table[part.measured.grouping.known & ~confusion.unseen.any(1) & (table.weights.sum(1) > 0)]

    def variation(indices: Bounds) -> Estimate:
        return estimate(indices[2].map(lambda index: np.sqrt(2 * index)), reason)

    found = []
    for favorable, people in among_people.items():
        groups = _undefined(len(orders))
        if table.shape[0] >= 2 and not is_blind:
            groups = between_group_indices(table, _BENEFIT_OF_KIND[favorable], orders, alpha / 2)
        entropy, theil, _ = estimates_in(people, reason)
        entropy_between, theil_between, _ = estimates_in(groups, reason)
        inequality = Inequality(
            favorable=favorable,
            alpha=orders[0],
            generalized_entropy_index=entropy,
            between_group_generalized_entropy_index=entropy_between,
            theil_index=theil,
            between_group_theil_index=theil_between,
            coefficient_of_variation=variation(people),
            between_group_coefficient_of_variation=variation(groups),
        )
        found.append(inequality)
    return tuple(found)


def _undefined(size: int) -> Bounds:
    return Bounds(*np.full((3, size), np.nan))
