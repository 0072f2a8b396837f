"""The second question: did the people change (their base rates), or how they are decided (the error rates)?

Any rate of labelled people follows from three factors: the base rate, the true positive rate (TPR) and the false
positive rate (FPR). The selection rate, for one, is `base * TPR + (1 - base) * FPR`. So the ratio of two groups'
rates is a function of six numbers, and its change is shared among them by Shapley values.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from evenhand.assess.change.explanation import ChangeParts, FactorChange
from evenhand.assess.change.periods import AFTER, BEFORE, GROUP, REFERENCE
from evenhand.assess.change.ratios import PeriodTables, RatioChange
from evenhand.metrics.catalogue import (
    BASE_RATE,
    EVERYONE,
    FALSE_POSITIVE_RATE,
    FN,
    FP,
    SELECTED,
    TN,
    TP,
    TRUE_POSITIVE_RATE,
    Cell,
    Rate,
)
from evenhand.metrics.gaps import estimate
from evenhand.metrics.reweighting import share_among
from evenhand.metrics.table import phrases
from evenhand.parts import Estimate
from evenhand.stats.attribution import shapley
from evenhand.stats.bounds import Bounds, Floats, propagate, stack

FACTORS = (BASE_RATE, TRUE_POSITIVE_RATE, FALSE_POSITIVE_RATE)
_BASE, _TPR, _FPR = range(len(FACTORS))
"""The places on an axis of factors."""
_SIX = (2, len(FACTORS))
"""The shape (group, factor) of one period's six numbers."""

_SUMS = {
    "base_rate": [_BASE],
    "true_positive_rate": [_TPR],
    "false_positive_rate": [_FPR],
    "error_rates": [_TPR, _FPR],
    "labelled": [_BASE, _TPR, _FPR],
}
"""The sums of parts that are reported: each adds up some factors, over both groups."""


@dataclass(frozen=True)
class FactorSplit:
    """The fields of the same names in a `Change`."""

    causes: ChangeParts
    error_rates: Estimate
    factors: tuple[FactorChange, ...]


def split_by_factor(tables: PeriodTables, rate: Rate, ratio: RatioChange, alpha: float) -> FactorSplit:
    """Share the change in a ratio among both groups' factors."""
    pair = [ratio.group, ratio.reference]
    by_period = stack([table.bounds(FACTORS, alpha / 2)[:, pair] for table in (tables.before, tables.after)])
    factors = by_period.map(lambda values: values.swapaxes(1, 2))  # (period, group, factor)
    if ratio.change.value is None or np.isnan(factors.value).any():
        unknown = Estimate(None, reason=_why_unknown(tables, pair, factors))
        causes = ChangeParts(base_rate=unknown, true_positive_rate=unknown, false_positive_rate=unknown)
        return FactorSplit(causes, error_rates=unknown, factors=())

    if any(table.partly_labelled[pair].any() for table in (tables.before, tables.after)):
        # Reweighted factors all rest on the same few labels, so their errors are not independent.
        parts, sums = _bounded_parts(rate, _shares(tables, pair, alpha), _factors_from)
    else:
        parts, sums = _bounded_parts(rate, factors, lambda rates: rates)
    causes = ChangeParts(
        base_rate=estimate(sums["base_rate"]),
        true_positive_rate=estimate(sums["true_positive_rate"]),
        false_positive_rate=estimate(sums["false_positive_rate"]),
        unlabelled=_unlabelled_part(ratio.change.value, sums["labelled"]),
    )
    changes = []
    for side, group in enumerate(pair):
        for place, factor in enumerate(FACTORS):
            before = factors[BEFORE, side, place]
            after = factors[AFTER, side, place]
            changes.append(
                FactorChange(
                    group=tables.grouping.group(group),
                    factor=factor.name,
                    before=estimate(before),
                    after=estimate(after),
                    change=estimate(after - before),
                    part=estimate(parts[side, place]),
                )
            )
    return FactorSplit(causes, estimate(sums["error_rates"]), tuple(changes))


def _shares(tables: PeriodTables, pair: list[int], alpha: float) -> Bounds:
    """(period, group, 3): the selection rate, and the rate of positive labels among the selected and the rest."""
    periods = []
    for table in (tables.before, tables.after):
        shares = [
            share_among(table.totals, of, among, alpha / 2)[pair]
            for of, among in ((SELECTED, EVERYONE), (TP, TP | FP), (FN, FN | TN))
        ]
        periods.append(stack(shares))
    # A decision that nobody got has no rate of labels, and no weight either.
    return stack(periods).map(lambda values: np.nan_to_num(values.swapaxes(1, 2)))


def _factors_from(shares: Floats) -> Floats:
    """The (..., factor) rates that the values of `_shares` imply, by Bayes' rule."""
    selected, if_selected, if_not = np.moveaxis(shares, -1, 0)
    base = selected * if_selected + (1 - selected) * if_not
    return np.stack([base, selected * if_selected / base, selected * (1 - if_selected) / (1 - base)], axis=-1)


def _bounded_parts(
    rate: Rate, inputs: Bounds, to_factors: Callable[[Floats], Floats]
) -> tuple[Bounds, dict[str, Bounds]]:
    """The (group, factor) Shapley values, and each of `_SUMS`, from (period, group, 3) rates that fix the factors.

    The twelve rates are independent, or know their covariance through ids, so MOVER bounds any function of them.
    The parts are not, so their sums are bounded as functions of the rates too, in the same pass.
    """
    shape = inputs.value.shape

    def parts_then_sums(*rates: float) -> Floats:
        parts = _shapley_parts(rate, to_factors(np.reshape(rates, shape)))
        sums = [parts[:, places].sum() for places in _SUMS.values()]
        return np.concatenate([parts.ravel(), sums])

    bounded = propagate(parts_then_sums, *(inputs[index] for index in np.ndindex(shape)))
    parts = bounded[: -len(_SUMS)].map(lambda values: values.reshape(_SIX))
    sums = bounded[-len(_SUMS) :]
    return parts, {name: sums[place] for place, name in enumerate(_SUMS)}


def _shapley_parts(rate: Rate, factors: Floats) -> Floats:
    """The (group, factor) parts of the change in the ratio, from (period, group, factor) rates."""

    def ratio(six: Floats) -> Floats:
        cases = six.reshape(*_SIX, -1)  # (group, factor, case)
        rates = _rate_from(rate, base=cases[:, _BASE], tpr=cases[:, _TPR], fpr=cases[:, _FPR])
        return np.asarray(rates[GROUP] / rates[REFERENCE])

    return shapley(ratio, factors[BEFORE].ravel(), factors[AFTER].ravel()).reshape(_SIX)


def _rate_from(rate: Rate, base: Floats, tpr: Floats, fpr: Floats) -> Floats:
    """A rate among labelled people, from the confusion table that three factors of one shape imply."""
    shares = {
        TN: (1 - base) * (1 - fpr),
        FP: (1 - base) * fpr,
        FN: base * (1 - tpr),
        TP: base * tpr,
    }

    def share_of(people: Cell) -> Floats:
        return np.asarray(sum(share for kind, share in shares.items() if kind in people))

    return share_of(rate.of) / share_of(rate.among)


def _unlabelled_part(change: float, labelled: Bounds) -> Estimate | None:
    """What the factors leave of the change: people without a label are in the ratio, but not in its factors."""
    rest = change - labelled.value
    if not abs(rest) > 1e-9:
        return None
    # It takes the width of the labelled part's interval. That part and the change overlap, so this is generous.
    return estimate(labelled.map(lambda bound: bound - labelled.value + rest))


def _why_unknown(tables: PeriodTables, pair: list[int], factors: Bounds) -> str:
    if not tables.columns.label:
        return "It needs labels."
    undefined = np.argwhere(np.isnan(factors.value)).tolist()
    if not undefined:
        return "The ratio is undefined."
    period, side, place = undefined[0]
    table = tables.before if period == BEFORE else tables.after
    if not table.has_labels.any():
        return f"Nobody in the {'earlier' if period == BEFORE else 'later'} period has a label."
    return table.reason(FACTORS[place], pair[side], phrases(tables.columns))
