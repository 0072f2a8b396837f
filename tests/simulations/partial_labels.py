"""Simulations of rates and gaps when who has a label depends on the group and the decision."""

from dataclasses import dataclass

import numpy as np

from evenhand.metrics.catalogue import METRICS
from evenhand.metrics.reweighting import spans_decisions
from evenhand.metrics.table import Confusion
from evenhand.stats.design import Totals
from evenhand.stats.gaps import largest_gaps, pair_tail

REWEIGHTED = [metric for metric in METRICS.values() if spans_decisions(metric)]


@dataclass(frozen=True)
class Population:
    """One group: its base rate, its two error rates, and the share labelled among the declined and the approved."""

    base: float
    tpr: float
    fpr: float
    declined: float
    approved: float = 1.0

    def kinds(self, *, all_labelled=False):
        """The chance of each of the six kinds of person."""
        by_label = np.array([[1 - self.fpr, self.fpr], [1 - self.tpr, self.tpr]]) * [[1 - self.base], [self.base]]
        seen = by_label * (1 if all_labelled else [self.declined, self.approved])
        return np.r_[seen.ravel(), (by_label - seen).sum(0)]


DESIGNS = {
    "2% of the declined, a gap of 15.9": (Population(0.7, 0.85, 0.2, 0.02), Population(0.7, 0.691, 0.2, 0.02)),
    "2% of the declined, no gap": (Population(0.7, 0.8, 0.2, 0.02), Population(0.5, 0.8, 0.2, 0.02)),
    "2% and 20% of the declined": (Population(0.6, 0.8, 0.3, 0.02), Population(0.6, 0.8, 0.3, 0.2)),
    "hardly any declined are positive": (Population(0.5, 0.98, 0.1, 0.02), Population(0.5, 0.9, 0.1, 0.02)),
    "nearly all declined are positive": (Population(0.95, 0.6, 0.5, 0.02), Population(0.9, 0.6, 0.5, 0.02)),
    "5% of the approved": (Population(0.1, 0.7, 0.2, 1.0, 0.05), Population(0.2, 0.7, 0.3, 1.0, 0.05)),
    "half at random": (Population(0.4, 0.7, 0.2, 0.5, 0.5), Population(0.4, 0.6, 0.2, 0.5, 0.5)),
    "nearly everyone": (Population(0.4, 0.7, 0.2, 0.98, 0.99), Population(0.4, 0.7, 0.2, 0.98, 0.99)),
}


@dataclass(frozen=True)
class Outcome:
    """The lowest coverage of any reweighted metric, and how often a gap in the true positive rate was shown."""

    rates: float
    gaps: float
    shown: float


def simulate(groups, size, runs=2000, seed=0):
    """Coverage of 95% intervals, over the runs in which they are defined, with `size` people in each group."""
    rng = np.random.default_rng(seed)
    counts = np.stack([rng.multinomial(size, group.kinds(), runs) for group in groups], axis=1)
    confusion = Confusion(Totals.counted(counts.reshape(-1, 6).astype(float)))
    population = np.array([group.kinds(all_labelled=True) for group in groups])
    truths = Confusion(Totals.counted(population)).values(REWEIGHTED)

    def bounds(metric, tail):
        return confusion.bounds([metric], tail).map(lambda values: values.reshape(runs, len(groups)))

    rates, gaps, shown = [], [], {}
    for metric, truth in zip(REWEIGHTED, truths, strict=True):
        each = bounds(metric, 0.025)
        gap = largest_gaps(each, bounds(metric, pair_tail(0.05, len(groups)))).difference
        rates += [_covered(each[:, i], truth[i]) for i in range(len(groups))]
        gaps.append(_covered(gap, np.ptp(truth).round(12)))
        shown[metric.name] = float((gap.low > 0).mean())
    return Outcome(min(rates), min(gaps), shown["true_positive_rate"])


def _covered(bounds, truth):
    defined = ~np.isnan(bounds.value)
    return float(((bounds.low <= truth) & (truth <= bounds.high))[defined].mean())
