"""The decision audit of one attribute or one intersection: its rates, gaps and criteria."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evenhand.data.tally import Tally
from evenhand.metrics.catalogue import LABELLED, Metric, Rate, metrics_for
from evenhand.metrics.criteria import CRITERIA, FOUR_FIFTHS, Criterion, below_four_fifths, verdict
from evenhand.metrics.gaps import Gap, Measured, worst_of
from evenhand.metrics.table import Confusion, Grouping, phrases
from evenhand.parts import Json

_ALL_SUBSETS_UP_TO = 4


def comparisons_of(groups: Sequence[str]) -> list[tuple[str, ...]]:
    """Each attribute and each intersection. Past four attributes: each alone, each pair, and all together."""
    sizes = range(1, len(groups) + 1) if len(groups) <= _ALL_SUBSETS_UP_TO else (1, 2, len(groups))
    return [by for size in sizes for by in itertools.combinations(groups, size)]


def headline_metrics(metrics: Sequence[str]) -> list[str]:
    """The rates that the criteria compare. Each of the others mirrors or blends these."""
    rates = [rate for criterion in CRITERIA.values() for rate in criterion.rates if rate in metrics]
    first = {"selection_rate": "favorable_rate"} if "favorable_rate" in metrics else {}
    return [first.get(rate, rate) for rate in dict.fromkeys(rates)]


@dataclass(frozen=True)
class Breakdown:
    """Every rate of every group that some attributes form."""

    confusion: Confusion
    metrics: dict[str, Metric]
    measured: Measured
    rows: dict[tuple[str, int], int]
    """The row of `measured` for a metric and the number of checks that share its error rate."""
    favorable: str | None

    @classmethod
    def of(cls, tally: Tally, grouping: Grouping, favorable: str | None, alpha: float) -> "Breakdown":
        """Measure the groups of a grouping of `tally`."""
        confusion = Confusion.of(tally, grouping)
        metrics = metrics_for(labelled=tally.columns.label is not None, favorable=favorable)
        wanted = [(name, 1) for name in metrics]
        wanted += [(name, len(c.rates)) for c in CRITERIA.values() for name in c.rates if name in metrics]
        wanted = list(dict.fromkeys(wanted))
        listed, words = [metrics[name] for name, _ in wanted], phrases(tally.columns)
        measured = Measured.of(
            grouping,
            [name for name, _ in wanted],
            lambda tails: confusion.bounds(listed, tails),
            alpha,
            lambda row, group: confusion.reason(listed[row], group, words),
            np.array([shared for _, shared in wanted], dtype=float),
        )
        return cls(confusion, metrics, measured, {key: row for row, key in enumerate(wanted)}, favorable)

    def gap(self, metric: str, shared: int = 1) -> Gap:
        """The gap in one metric."""
        return self.measured.gap(self.rows[metric, shared])

    def criterion(self, criterion: Criterion, favorable: str | None) -> Gap:
        """The gap that a criterion wants to be zero."""
        names = criterion.metrics(favorable)
        return worst_of([self.gap(name, len(names)) for name in names])

    def counts(self) -> list[Json]:
        """For each group, the JSON of the people in each cell."""
        found = []
        for (tn, fp, fn, tp, un, up), weight in zip(
            self.confusion.n.astype(int).tolist(), self.confusion.w.sum(1).tolist(), strict=True
        ):
            entry: Json = {"selected": fp + tp + up, "counts": None}
            if "base_rate" in self.metrics:
                labelled = tn + fp + fn + tp
                entry["counts"] = {"tp": tp, "fp": fp, "fn": fn, "tn": tn}
                entry["labelled_share"] = labelled / (labelled + un + up) if labelled + un + up else None
            found.append(entry if self.confusion.w2 is None else entry | {"weight": weight})
        return found

    def criteria(self) -> list[Json]:
        """The JSON of each criterion, in both readings where it matters which decision is favourable."""
        found = []
        for criterion in CRITERIA.values():
            if criterion.rates[0] not in self.metrics:
                continue
            both = criterion.mirrored and not self.favorable and criterion.name != "demographic_parity"
            for favorable in ("positive", "negative") if both else (self.favorable,):
                gap = self.criterion(criterion, favorable)
                entry = {
                    "criterion": criterion.name,
                    "family": criterion.family,
                    "favorable": favorable,
                    **gap.to_dict(),
                }
                found.append(entry | (self._four_fifths(gap) if criterion.name == "four_fifths" else {}))
        return found

    def _four_fifths(self, gap: Gap) -> Json:
        """The prescribed arithmetic beside what the evidence shows."""
        rate = self.metrics[gap.metric]
        assert isinstance(rate, Rate)
        totals = self.confusion.w.sum(1)
        judged = np.flatnonzero(self.measured.grouping.known & (totals > 0))
        below = (
            judged[below_four_fifths(self.confusion.w[judged] @ rate.of.mask, totals[judged])]
            if len(judged)
            else judged
        )
        return {
            "below": [self.measured.grouping.group(i) for i in below.tolist()],
            "verdict": verdict(gap.ratio.low, gap.ratio.high, at_least=FOUR_FIFTHS),
        }

    def label_notes(self, words: dict[str, str]) -> list[str]:
        """What missing labels do to the error rates."""
        people = self.confusion.n.sum(0)
        labelled = people * LABELLED.mask
        if "base_rate" not in self.metrics or labelled.sum() == people.sum():
            return []
        shares = [labelled[side::2].sum() / max(people[side::2].sum(), 1) for side in (0, 1)]
        note = (
            f"Labels are known for {shares[1]:.0%} of people with {words['decision']} and {shares[0]:.0%} of those "
            f"with {words['no_decision']}. Selection rates use everyone; error rates use people with a label"
        )
        if self.confusion.blind.any():
            return [note + ". Rates that need the outcomes that were never observed cannot be known."]
        uneven = abs(shares[0] - shares[1]) > 0.05
        return [note + (", and describe only them, since the two shares differ." if uneven else ".")]
