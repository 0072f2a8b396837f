"""The rates of a tally whose groups are known only as probabilities, by both estimators."""

import functools
from dataclasses import dataclass

import numpy as np

from evenhand.data.cells import Cells
from evenhand.data.columns import PROBABILITIES
from evenhand.data.counts import Counts
from evenhand.data.probabilities import InferredGroups
from evenhand.data.tally import BUCKET, Tally
from evenhand.data.values import fold
from evenhand.metrics.catalogue import LABELLED, NOT_SELECTED, SELECTED, Blend, Metric, Rate, needs_label
from evenhand.metrics.gaps import Measured
from evenhand.metrics.table import Confusion, Grouping, kinds, phrases
from evenhand.stats.bounds import Bools, Bounds, Floats, stack
from evenhand.stats.design import Totals
from evenhand.stats.membership import Estimator, Memberships, Subsample

NEITHER_NEED_BE_RIGHT = (
    "Weighting is right if decisions depend only on what the probabilities were made from, such as address, and "
    "regression if they depend only on the group. If both matter, neither need be right, even when they agree."
)
NOT_SEPARABLE = "The probabilities do not vary enough between people to tell the groups apart."
_SIDES = np.stack([NOT_SELECTED.mask, SELECTED.mask])
_LABELLED_WITHIN_DECISIONS = Subsample(everyone=_SIDES, observed=_SIDES * LABELLED.mask)


@dataclass(frozen=True, eq=False, repr=False)
class ExpectedCounts(Counts):
    """The people expected in each inferred group, and those who lack probabilities. It says who is there, no more."""

    @classmethod
    def of(cls, tally: Counts) -> "ExpectedCounts":
        """The expected counts of a tally with probabilities."""
        return cls(tally.columns, InferredGroups.of(tally.columns, tally.cells).expected(tally.cells))

    @property
    def n(self) -> int:
        return round(float(self.cells.sums["n"].sum()))

    @property
    def totals(self) -> Totals:
        sums = self.cells.sums
        return Totals(sums["n"], sums["w"], sums["w"], weighted=True)


@dataclass(frozen=True)
class InferredRates:
    """A tally's inferred groups. One that nobody has any chance of being in is left out."""

    tally: Tally
    expected: ExpectedCounts
    """A cell for each group, in the order of the arrays."""
    memberships: Memberships

    @classmethod
    def of(cls, tally: Tally) -> "InferredRates":
        """Read a tally that was counted with `probabilities`."""
        groups = InferredGroups.of(tally.columns, tally.cells)
        bucket = tally.cells.keys[BUCKET] if tally.clustered else None
        memberships = groups.memberships(tally.cells, kinds(tally.cells), 6, bucket)
        present = np.flatnonzero(memberships.sizes > 0)
        everyone = groups.expected(tally.cells)
        key = everyone.keys[PROBABILITIES]
        cells = Cells(
            {PROBABILITIES: key._replace(codes=present)},
            {name: amounts[present] for name, amounts in everyone.sums.items()},
        )
        return cls(tally, ExpectedCounts(tally.columns, cells), memberships.of_groups(present))

    @functools.cached_property
    def grouping(self) -> Grouping:
        """The groups, as values of the attribute `PROBABILITIES`."""
        size = len(self.expected.cells)
        return Grouping(self.expected.cells.keys, np.arange(size), size)

    @property
    def names(self) -> list[str]:
        """What each group is called."""
        return self.expected.cells.keys[PROBABILITIES].tolist()

    def position(self, name: object) -> int | None:
        """The place of a group, however it is spelt. None if it is not there."""
        return next((place for place, own in enumerate(self.names) if fold(own) == fold(name)), None)

    @property
    def people(self) -> Floats:
        """(groups,): the expected number in each."""
        return self.expected.cells.sums["n"]

    def bounds(self, estimator: Estimator, metric: Metric, tail: float, *, clipped: bool = True) -> Bounds:
        """(groups,): one metric by one estimator. Labels are reweighted by the share labelled with each decision."""
        if isinstance(metric, Blend):
            return metric.combine(*(self.bounds(estimator, part, tail, clipped=clipped) for part in metric.parts))
        subsample = _LABELLED_WITHIN_DECISIONS if needs_label(metric) else None
        return self.memberships.rate(estimator, metric.of.mask, metric.among.mask, tail, subsample, clipped=clipped)

    def people_among(self, rate: Rate) -> Floats:
        """(groups,): the people expected in a rate's denominator."""
        weights = rate.among.mask @ self.memberships.sums.sum(0)
        return np.asarray(self.people * weights / self.memberships.sizes)

    def measured(
        self, metrics: dict[str, Metric], alpha: float, judged: Bools | None = None
    ) -> dict[Estimator, Measured]:
        """Some metrics by each estimator, for all the groups or for those that are `judged`.

        A value that one estimator cannot give is withheld from the other too, so that neither stands alone.
        """
        listed = list(metrics.values())
        chosen = np.flatnonzero(np.ones(self.grouping.size) if judged is None else judged)
        key = self.grouping.keys[PROBABILITIES]
        grouping = Grouping({PROBABILITIES: key._replace(codes=key.codes[chosen])}, np.arange(len(chosen)), len(chosen))

        @functools.cache
        def table(estimator: Estimator, tail: float) -> Bounds:
            return stack([self.bounds(estimator, metric, tail) for metric in listed])[:, chosen]

        defined = np.logical_and.reduce([~np.isnan(table(estimator, alpha / 2).value) for estimator in Estimator])

        def by(estimator: Estimator) -> Measured:
            return Measured.of(
                grouping,
                list(metrics),
                bounds=lambda tail: table(estimator, float(tail)).where(defined),
                alpha=alpha,
                reason=lambda row, _: self._reason(listed[row]),
            )

        return {estimator: by(estimator) for estimator in Estimator}

    def _reason(self, metric: Metric) -> str:
        if not self.memberships.separable:
            return NOT_SEPARABLE
        everyone = Confusion.of(self.tally, Grouping.of(self.tally.cells, []))
        if np.isnan(everyone.values([metric])).all():
            return everyone.reason(metric, 0, phrases(self.tally.columns))
        return "Too few of the people whom it concerns are likely to be in the group."


def widened_for_independence(bounds: Bounds) -> Bounds:
    """(groups,) bounds so wide that taking two groups as independent never understates the error of their gap.

    At a correlation of -r, the variance of `a x - b y` is at most `1 + r` times what it would be at none.
    """
    assert bounds.influence is not None
    correlations = bounds.influence[:, None].correlation(bounds.influence[None, :])
    stretch = np.sqrt(1 - correlations.min(1).clip(max=0))
    value = bounds.value
    return Bounds(value, value - stretch * (value - bounds.low), value + stretch * (bounds.high - value))
