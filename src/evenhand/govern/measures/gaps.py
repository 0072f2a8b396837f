"""How a table of groups' values is held against a limit: among all pairs, or against the reference."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from evenhand.data.counts import Counts
from evenhand.data.values import fold
from evenhand.govern.contrasts import Contrasts, Harm, Pairs, listed_groups
from evenhand.govern.measures.base import ONE_GROUP, Measurement, Question, worst_gap
from evenhand.metrics.catalogue import METRICS, NOT_SELECTED, SELECTED, Rate, title_of
from evenhand.metrics.gaps import Measured
from evenhand.metrics.table import Grouping, group_name
from evenhand.parts import Estimate, Group
from evenhand.stats.bounds import Bools, Bounds
from evenhand.stats.gaps import largest_gaps, pair_tail

_MORE_IS_BETTER = frozenset(
    {"favorable_rate", "accuracy", "balanced_accuracy", "auc", "hit_rate", "ndcg", "recall", "completion_rate"}
)
_LESS_IS_BETTER = frozenset(
    {
        "error_rate",
        "brier_score",
        "calibration_error",
        "mean_absolute_error",
        "mean_squared_error",
        "root_mean_squared_error",
    }
)


def harm_in(metric: str, favorable: str) -> Harm:
    """On which side of the reference a group is worse off. Where a metric does not say, both sides count."""
    if metric in _MORE_IS_BETTER:
        return Harm.BELOW
    if metric in _LESS_IS_BETTER:
        return Harm.ABOVE
    rate = METRICS.get(metric)
    if isinstance(rate, Rate):
        good, bad = (SELECTED, NOT_SELECTED) if favorable == "positive" else (NOT_SELECTED, SELECTED)
        if np.array_equal(rate.of.mask, rate.among.mask * good.mask):
            return Harm.BELOW
        if np.array_equal(rate.of.mask, rate.among.mask * bad.mask):
            return Harm.ABOVE
    return Harm.EITHER


def reference_in(grouping: Grouping, wanted: Group) -> int | None:
    """The position of a group, however it is spelt. None if it is not there."""
    matches = np.ones(grouping.size, dtype=bool)
    for name, value in wanted.items():
        key = grouping.keys[name]
        matches &= np.array([fold(level) == fold(value) for level in key.levels], dtype=bool)[key.codes]
    found = np.flatnonzero(matches & grouping.known)
    return int(found[0]) if len(found) else None


def no_reference(wanted: Group) -> Measurement:
    """What stands for a measure whose reference group is not among the judged groups."""
    reason = f"The reference group, {group_name(wanted)}, has nobody or is too small to judge."
    return Measurement(Estimate(None, reason=reason), doubts=[reason])


def held_to_limit(
    question: Question,
    tally: Counts,
    table: Measured,
    rows: Sequence[int],
    *,
    strata: Sequence[Group] | None = None,
    fewest: float = 0,
) -> Measurement:
    """The worst gap in some rows of a table that was measured on `tally`. The rows are metrics, or else `strata`.

    For plain rates, `fewest` is the smallest denominator.
    """
    held = _Table(question, tally, table, list(rows), strata, fewest)
    wanted = question.reference
    if wanted is None:
        return held.among_all()
    reference = reference_in(table.grouping, wanted)
    return no_reference(wanted) if reference is None else held.against(reference)


class _Table:
    """The rows of a table that one check bounds."""

    def __init__(
        self,
        question: Question,
        tally: Counts,
        table: Measured,
        rows: list[int],
        strata: Sequence[Group] | None,
        fewest: float,
    ) -> None:
        self.question = question
        self.table = table
        self.rows = rows
        self.strata = strata
        self.metrics = [table.names[row] for row in rows]
        self.sizes = table.grouping.tabulate(tally.totals).people
        self.as_ratio = question.limit.bound.kind == "min_ratio"
        self.each = table.each[rows]
        self.defined: Bools = ~np.isnan(self.each.value) & table.grouping.known
        self.one_sided = self._bounds(question.passing_tail(fewest))

    def _bounds(self, tail: float) -> Bounds:
        return self.table.bounds(self.question.projected(tail))[self.rows]

    def among_all(self) -> Measurement:
        """Every group against every other."""
        grouping = self.table.grouping
        shared = self.question.looks * len(self.rows)
        joint = self._bounds(float(pair_tail(self.question.alpha / shared, int(grouping.known.sum()))))
        known_joint = grouping.only_known(joint)
        stricter = self.table.stricter(shared)
        gaps = [stricter.gap(row) for row in self.rows]
        if self.strata:  # A stratum of one group has no gap, and the measure raises its own doubt about that.
            gaps = [gap for gap in gaps if gap.difference.value is not None] or gaps
        reading = worst_gap(self.question.limit.bound, gaps)
        if reading.estimate.value is None:
            return reading

        decided = largest_gaps(grouping.only_known(self.one_sided), known_joint)
        size = decided.ratio if self.as_ratio else decided.difference
        has_gap = ~np.isnan(size.value)
        worst = np.min if self.as_ratio else np.max
        deciding = Estimate.of(reading.estimate.value, worst(size.low[has_gap]), worst(size.high[has_gap]))
        pairs = Pairs.among(listed_groups(self.sizes, known_joint), self.defined & has_gap[:, None])
        contrasts = self._contrasts(pairs, joint, None) if len(pairs) else None
        return replace(reading, deciding=deciding, contrasts=contrasts)

    def against(self, reference: int) -> Measurement:
        """Every other group against the reference."""
        harms = [harm_in(name, self.question.favorable) if self.as_ratio else Harm.EITHER for name in self.metrics]
        pairs = Pairs.against(reference, self.defined, harms)
        if not len(pairs):
            return Measurement(Estimate(None, reason=self._why_no_pair(reference)))
        # As with all pairs, no bound gets more than a third of the error rate.
        joint = self._bounds(self.question.alpha / self.question.looks / max(len(pairs), 3))
        contrasts = self._contrasts(pairs, joint, reference)
        has_negative = (self.each.value[self.defined] < 0).any()
        if np.isnan(contrasts.own.value).all() or (self.as_ratio and has_negative):
            reason = "A ratio needs a value above zero to divide by, and none below zero."
            return Measurement(Estimate(None, reason=reason))

        return Measurement(
            contrasts.worst(np.nanmax(contrasts.own.high)),
            doubts=self._undefined_doubts(),
            deciding=contrasts.worst(contrasts.at_most.max()),
            contrasts=contrasts,
        )

    def _contrasts(self, pairs: Pairs, joint: Bounds, reference: int | None) -> Contrasts:
        own = pairs.shortfalls(self.each, as_ratio=self.as_ratio)
        if self.question.policy.gate.judge == "point":
            at_most = at_least = np.where(np.isnan(own.value), -np.inf, own.value)
        else:
            at_most = pairs.shortfalls(self.one_sided, as_ratio=self.as_ratio).high
            at_least = pairs.shortfalls(joint, as_ratio=self.as_ratio).low
        return Contrasts(
            grouping=self.table.grouping,
            sizes=self.sizes,
            metrics=self.metrics,
            strata=self.strata,
            undefined=~self.defined.all(0) & self.table.grouping.known,
            reference=reference,
            pairs=pairs,
            as_ratio=self.as_ratio,
            limit=self.question.limit.bound.value,
            own=own,
            at_most=np.where(np.isnan(at_most), np.inf, at_most),
            at_least=np.where(np.isnan(at_least), -np.inf, at_least),
            values=self.each,
        )

    def _why_no_pair(self, reference: int) -> str:
        grouping = self.table.grouping
        lacking = np.flatnonzero(~self.defined[0] & grouping.known).tolist()
        if not lacking:
            return ONE_GROUP
        group = reference if reference in lacking else lacking[0]
        return f"It is undefined for {group_name(grouping.group(group))}. {self.table.reason(self.rows[0], group)}"

    def _undefined_doubts(self) -> list[str]:
        lacking = (~self.defined & self.table.grouping.known).sum(1)
        doubts = [
            f"The {title_of(metric)} is undefined for {count:,} of the groups."
            for metric, count in zip(self.metrics, lacking.tolist(), strict=True)
            if count
        ]
        return list(dict.fromkeys(doubts))
