"""Rates when only some people have a label, taking those as a random sample within each group and decision.

Three independent shares fix a group's confusion table: its selection rate, which everyone counts towards, and the
outcome rate among the labelled with each decision. A rate computed from them weights each labelled person by the
inverse of the share labelled.
"""

import functools

import numpy as np

from evenhand.metrics.catalogue import FN, FP, LABELLED, NOT_SELECTED, SELECTED, TN, TP, Blend, Cell, Metric, Rate
from evenhand.stats.bounds import Bools, Bounds, Floats, propagate
from evenhand.stats.design import Totals, share_of


def spans_decisions(metric: Metric) -> bool:
    """Whether a metric is among labelled people with either decision, so that it matters who got a label."""
    return any(_spans_decisions(part.among) for part in metric.parts)


def _spans_decisions(among: Cell) -> bool:
    return among in LABELLED and bool(among & SELECTED) and bool(among & NOT_SELECTED)


def share_among(table: Totals, of: Cell, among: Cell, tail: float | Floats | None) -> Bounds:
    """(groups,) plain shares of a (groups, 6) table. Without a `tail`, the bounds are the values."""
    hits = table.map(lambda cells: cells @ of.mask)
    misses = table.map(lambda cells: cells @ (among.mask - of.mask))
    if tail is not None:
        return share_of(hits, misses, tail)
    with np.errstate(invalid="ignore"):
        value = hits.weights / (hits.weights + misses.weights)
    return Bounds(value, value, value)


def reweighted(metric: Metric, table: Totals, plain: Bounds, chosen: Bools, tail: float | None) -> Bounds:
    """(groups,) bounds on a metric: reweighted for the `chosen` groups, and `plain` for the others.

    Each of the three shares is moved to its own bounds in turn (MOVER), so a handful of labels gives a wide
    interval even when they all agree.
    """

    def value(counted: Floats, selected: Floats, if_selected: Floats, if_not: Floats) -> Floats:
        return np.where(chosen, _value(metric, _shares_of_kinds(selected, if_selected, if_not)), counted)

    found = propagate(
        value,
        plain,
        share_among(table, SELECTED, SELECTED | NOT_SELECTED, tail),
        share_among(table, TP, TP | FP, tail),
        share_among(table, FN, FN | TN, tail),
    )
    return found.with_ends(found.low.clip(0), found.high.clip(max=1))


def _shares_of_kinds(selected: Floats, if_selected: Floats, if_not: Floats) -> list[Floats]:
    """TN, FP, FN and TP as shares, from the selection rate and the outcome rate with each decision."""
    declined = 1 - selected
    false_negative = declined * if_not
    true_positive = selected * if_selected
    return [declined - false_negative, selected - true_positive, false_negative, true_positive]


@functools.cache
def _places(kinds: Cell) -> list[int]:
    return [int(place) for place in np.flatnonzero(kinds.mask)]


def _value(metric: Metric, shares: list[Floats]) -> Floats:
    # With ids this runs once for each bucket, so it avoids NumPy's reductions, which are slow on small arrays.
    def total(kinds: Cell) -> Floats:
        return functools.reduce(np.add, [shares[place] for place in _places(kinds)])

    def rate(part: Rate) -> Floats:
        return total(part.of) / total(part.among)

    rates = [rate(part) for part in metric.parts]
    if isinstance(metric, Blend):
        return metric.combine(*(Bounds(one, one, one) for one in rates)).value
    return rates[0]
