"""Summaries that other toolkits report: average odds, entropy indices, differential fairness."""

import functools
from collections.abc import Mapping

import numpy as np
from scipy.special import chdtri, xlogy

from evenhand.assess.auditing.breakdown import Breakdown
from evenhand.metrics.catalogue import FN, FP, LABELLED, METRICS, TN, Blend, Rate
from evenhand.metrics.gaps import Measured, estimate
from evenhand.parts import Json
from evenhand.stats.bounds import Bounds, Floats, propagate, z_score

_MOST_LISTED = 200
_TREATMENT = Blend(
    "treatment_equality",
    (Rate("missed_among_errors", of=FN, among=FN | FP),),
    lambda share: share.map(lambda p: np.divide(p, 1 - p, out=np.where(p == 1, np.inf, np.nan), where=p < 1)),
    "",
    "",
)
_SIDES = (
    METRICS["selection_rate"],
    METRICS["non_selection_rate"],
    METRICS["base_rate"],
    Rate("negative_labels", of=TN | FP, among=LABELLED),
)
_UNKNOWN = "It needs labels for people with each decision."


def indices_of(part: Breakdown, reference: Mapping[str, str], alpha: float, entropy_alpha: float = 2) -> Json:
    """The indices of one comparison."""
    grouping = part.measured.grouping
    found: Json = {"by": list(grouping.keys), **_differential_fairness(part, alpha)}
    if "base_rate" not in part.metrics:
        return found
    readings = [part.favorable] if part.favorable else ["positive", "negative"]
    found["inequality"] = [_inequality(part, reading, alpha, entropy_alpha) for reading in readings]
    if grouping.size <= _MOST_LISTED:
        ratios = part.confusion.bounds([_TREATMENT], alpha / 2)
        found["treatment_equality"] = [
            {
                "group": group,
                "false_negatives_per_false_positive": estimate(
                    ratios[0, i], "The group has no false positives."
                ).to_dict(),
            }
            for i, group in enumerate(grouping.groups())
        ]
        found["pairs"] = _averages(part, reference, alpha)
    return found


def _averages(part: Breakdown, reference: Mapping[str, str], alpha: float) -> list[Json]:
    """Each group against the reference. The signed averages can cancel, and are named so."""
    grouping = part.measured.grouping
    base = grouping.reference(reference, part.confusion.n.sum(1))
    names = ("true_positive_rate", "false_positive_rate", "positive_predictive_value", "false_omission_rate")
    each, half = (part.confusion.bounds([METRICS[name] for name in names], tail) for tail in (alpha / 2, alpha / 4))
    apart, widely = each - each[:, [base]], half - half[:, [base]]
    # |a| + |b| is the larger of |a + b| and |a - b|.
    plus, minus = (_size(both) for both in (widely[0] + widely[1], widely[0] - widely[1]))
    found = {
        "signed_average_odds_difference": apart[0] + apart[1],
        "average_abs_odds_difference": Bounds(*np.maximum(plus.stacked(), minus.stacked()).T),
        "signed_average_predictive_value_difference": apart[2] + apart[3],
    }
    reason = "One of its rates is undefined for one of the groups."
    return [
        {"group": grouping.group(i), "reference": grouping.group(base)}
        | {name: estimate(total[i].map(lambda x: x / 2), reason).to_dict() for name, total in found.items()}
        for i in np.flatnonzero(grouping.known).tolist()
        if i != base
    ]


def _size(signed: Bounds) -> Bounds:
    return Bounds(
        np.abs(signed.value), np.maximum(signed.low, -signed.high).clip(0), np.maximum(-signed.low, signed.high)
    )


def _differential_fairness(part: Breakdown, alpha: float) -> Json:
    """The largest log ratio of either outcome's rate, smoothed as (k + 0.5) / (n + 1)."""
    grouping, confusion = part.measured.grouping, part.confusion
    sides = _SIDES if "base_rate" in part.metrics else _SIDES[:2]

    def epsilon(level: float) -> Bounds:
        ratio = Measured.of(
            grouping, [], lambda tail: confusion.bounds(sides, tail), level, lambda *_: "", 2
        ).gaps.ratio
        unit = confusion.n.sum() / confusion.w.sum()
        smoothed = np.array(
            [
                (unit * confusion.w @ r.of.mask + 0.5) / (unit * confusion.w @ r.among.mask + 1)
                for s in sides
                for r in s.parts
            ]
        )
        smoothed = np.log(smoothed[:, grouping.known] if grouping.known.sum() > 1 else smoothed * np.nan)
        with np.errstate(divide="ignore"):
            value = np.where(
                np.isnan(ratio.value).reshape(-1, 2).all(1), np.nan, np.ptp(smoothed, axis=1).reshape(-1, 2).max(1)
            )
            low, high = (
                np.nan_to_num(-np.log(end), nan=nan, posinf=np.inf).reshape(-1, 2).max(1)
                for end, nan in ((ratio.high, 0), (ratio.low, np.inf))
            )
        return Bounds(value, np.minimum(low, value), np.maximum(high, value))

    reason, each = "It needs two groups whose rates are known.", epsilon(alpha)
    found = {"differential_fairness": estimate(each[0], reason).to_dict()}
    if len(sides) > 2:
        both = epsilon(alpha / 2)  # The two come from the same people, so their errors are not independent.
        more = Bounds(both.value[0] - both.value[1], both.low[0] - both.high[1], both.high[0] - both.low[1])
        found["differential_fairness_of_labels"] = estimate(each[1], reason).to_dict()
        found["bias_amplification"] = estimate(more, reason).to_dict()
    return found


def entropy_index(benefits: Floats, shares: Floats, alpha: float) -> Floats:
    """The generalized entropy index of benefits that are held by these shares of people.

    >>> round(float(entropy_index(np.array([0, 1, 2]), np.array([0.25, 0.5, 0.25]), 1)), 4)
    0.3466
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        relative = benefits / (shares @ benefits)
        terms = (
            xlogy(relative, relative)
            if alpha == 1
            else -np.log(relative)
            if alpha == 0
            else (relative**alpha - 1) / (alpha * (alpha - 1))
        )
        return np.asarray(np.where(shares > 0, shares * terms, 0).sum().clip(0))


def _inequality(part: Breakdown, favorable: str, alpha: float, entropy_alpha: float) -> Json:
    """Speicher et al.'s benefit: 0 for an error against a person, 1 for none, 2 for one in their favour."""
    harmed, helped = (FN, FP) if favorable == "positive" else (FP, FN)
    confusion = part.confusion
    # Two independent rates fix the three shares.
    rates = confusion.pooled().bounds(
        [Rate("wrong", of=FN | FP, among=LABELLED), Rate("harmed", of=harmed, among=FN | FP)], alpha / 2
    )
    split = Bounds(
        *(np.nan_to_num(end, nan=fill) for end, fill in zip(rates[1, 0].stacked(), (0.5, 0, 1), strict=True))
    )
    benefit = (LABELLED.mask - harmed.mask + helped.mask)[:4]
    usable = part.measured.grouping.known & (confusion.w[:, :4].sum(1) > 0)
    w, w2 = confusion.w[usable, :4], (confusion.w if confusion.w2 is None else confusion.w2)[usable, :4]

    def total(order: float, wrong: float, against: float) -> Floats:
        return entropy_index(np.arange(3.0), np.array([wrong * against, 1 - wrong, wrong * (1 - against)]), order)

    def between(order: float) -> Bounds:
        if len(w) < 2 or confusion.blind.any():
            return Bounds(*np.full(3, np.nan))
        means, shares = w @ benefit / w.sum(1), w.sum(1) / w.sum()
        value = entropy_index(means, shares, order)
        # Its root is close to a length, which noise can only stretch by so much (Scheffé).
        unit = w2.sum(1) / w.sum(1)
        variance = ((w2 * (benefit - means[:, None]) ** 2).sum(1) + unit**2) / w.sum(1)
        with np.errstate(divide="ignore", invalid="ignore"):
            error = np.sqrt(variance.max() / w.sum() / 2) / (shares @ means)
        low = (np.sqrt(value) - np.sqrt(chdtri(len(w) - 1, alpha / 2)) * error).clip(0)
        return Bounds(value, low**2, (np.sqrt(value) + z_score(alpha / 2) * error) ** 2)

    found: Json = {"favorable": favorable, "alpha": entropy_alpha}
    for name, order in {
        "generalized_entropy_index": entropy_alpha,
        "theil_index": 1,
        "coefficient_of_variation": 2,
    }.items():
        whole = propagate(functools.partial(total, order), rates[0, 0], split).map(
            lambda x: np.where(np.isnan(rates.value[0, 0]), np.nan, x.clip(0))
        )
        for key, bounds in {name: whole, f"between_group_{name}": between(order)}.items():
            scaled = bounds.map(lambda x: np.sqrt(2 * x)) if name == "coefficient_of_variation" else bounds
            found[key] = estimate(
                scaled, _UNKNOWN if confusion.blind.any() else "It is not defined for these benefits or groups."
            ).to_dict()
    return found
