"""Scores by group: calibration, discrimination, balance, and gaps over all thresholds."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, replace
from types import MappingProxyType

import numpy as np

from evenhand.assess.auditing.panel import Entry, Panel
from evenhand.assess.auditing.score_results import (
    BandGroup,
    CalibrationOfGroup,
    CalibrationTest,
    ScoreBand,
    ScoreSummary,
    StandardizedDifference,
    ThresholdGap,
    ThresholdStep,
)
from evenhand.data.tally import BIN, DECISION, LABEL, Tally
from evenhand.metrics.catalogue import favorable_sign, metric_named
from evenhand.metrics.gaps import Measured, estimate
from evenhand.metrics.reference import gaps_of
from evenhand.metrics.table import Confusion, Grouping, phrases
from evenhand.parts import Estimate, changed, finite
from evenhand.stats import calibration
from evenhand.stats.bounds import Bools, Bounds, Floats, Ints, propagate, stack
from evenhand.stats.design import Totals, share_of
from evenhand.stats.means import Limits, mean_bounds, pooled_deviation, sums_of

MAX_GROUPS = 200
_THRESHOLDS = 40
_CROWDED = 0.02
"""The share of people above which a bin is crowded."""
SWEPT_WITH_LABELS = ("true_positive_rate", "false_positive_rate", "positive_predictive_value")
_NO_SPREAD = "It needs two groups and scores that vary within them."

# Parts of the axis of labels.
_NEGATIVE = slice(0, 1)
_POSITIVE = slice(1, 2)
_LABELLED = slice(0, 2)
_EVERYONE = slice(0, 3)


def confusion_at(totals: Totals, starts: Ints, *, opposite: bool) -> Confusion:
    """The (thresholds * groups, 6) tables of (groups, bins, 3) totals, cut where each of some bins starts."""

    def confusion_tables(cells: Floats) -> Floats:
        cumulative = np.cumsum(cells, axis=1)
        below = cumulative[:, starts - 1]
        above = cumulative[:, -1:] - below
        by_decision = [above, below] if opposite else [below, above]
        return np.stack(by_decision, axis=-1).transpose(1, 0, 2, 3).reshape(-1, 6)

    return Confusion(totals.map(confusion_tables))


@dataclass(frozen=True)
class _OneDecision:
    """The scores of the people with one decision."""

    name: str
    """"approved" or "declined"."""
    words: str
    """The decision in the user's own columns."""
    scores: "Scores"

    @property
    def who(self) -> str:
        return f"the {self.name} ({self.words})"


@dataclass(frozen=True)
class Scores:
    """One comparison's binned scores, as (groups, bins, 3) tables for labels 0, 1 and unknown."""

    tally: Tally
    grouping: Grouping
    alpha: float
    edges: Floats
    """The lower edge of each bin."""
    totals: Totals
    score: Floats
    """The mean score in each cell."""
    square: Floats
    """The mean squared score."""
    favorable: str | None = None

    @classmethod
    def of(
        cls, tally: Tally, grouping: Grouping, alpha: float, favorable: str | None = None, keep: Bools | None = None
    ) -> "Scores":
        """Spread a tally's cells, or only those to `keep`, over the bins that are in use."""
        bins = tally.cells.keys[BIN]
        label = np.nan_to_num(tally.cells.keys[LABEL].numbers(), nan=2).astype(np.intp)
        shape = (len(bins.levels), 3)
        place = np.ravel_multi_index((bins.codes, label), shape)

        people = tally.totals if keep is None else tally.totals.where(keep)
        totals = grouping.tabulate(people, place, shape[0] * shape[1]).reshape(grouping.size, *shape)

        def tabulated(amounts: Floats) -> Floats:
            kept = amounts if keep is None else amounts * keep
            return grouping.totals(kept, place, shape[0] * shape[1]).reshape(grouping.size, *shape)

        divisor = np.where(totals.weights > 0, totals.weights, 1)
        return cls(
            tally,
            grouping,
            alpha,
            edges=np.array(bins.levels) / 10.0**tally.digits,
            totals=totals,
            score=tabulated(tally.cells.sums["s"]) / divisor,
            square=tabulated(tally.cells.sums["s2"]) / divisor,
            favorable=favorable,
        )

    @property
    def probabilities(self) -> bool:
        """Whether every score lies from 0 to 1."""
        return self.tally.span is not None and self.tally.span[0] >= 0 and self.tally.span[1] <= 1

    @property
    def labelled(self) -> bool:
        """Whether there are labels."""
        return self.tally.columns.label is not None

    @property
    def opposite(self) -> bool:
        """Whether a high score argues against the positive decision, and so predicts the negative label."""
        return self.tally.columns.score_direction == "opposite"

    def _by_event(self, cells: Floats) -> Floats:
        """(groups, bins, 2): the labelled people without, and with, the event that a high score predicts."""
        labelled = cells[..., _LABELLED]
        return labelled[..., ::-1] if self.opposite else labelled

    @property
    def _events(self) -> Totals:
        return self.totals.map(self._by_event)

    @functools.cached_property
    def _decisions(self) -> Confusion | None:
        """The confusion tables, if there are decisions and some people, but not all, have a label."""
        has_label = self.totals.people[..., _LABELLED].sum()
        if not self.tally.columns.decided or has_label in (0, self.totals.people.sum()):
            return None
        return Confusion.of(self.tally, self.grouping)

    @functools.cached_property
    def selective(self) -> Bools:
        """The groups whose labelled people do not stand for the rest, as the decision bears on who has a label."""
        return self._decisions.selective if self._decisions else np.zeros(self.grouping.size, dtype=bool)

    @functools.cached_property
    def _better_labelled(self) -> "_OneDecision | None":
        """The people with the decision that leads to more labels. Approval is the favourable, or positive, one."""
        if self._decisions is None:
            return None
        everyone = self._decisions.pooled()
        approval = int(self.favorable != "negative")
        decision = int(np.nanargmax(everyone.labelled_shares[0])) if everyone.selective[0] else approval
        keep = self.tally.cells.keys[DECISION].numbers() == decision
        return _OneDecision(
            name="approved" if decision == approval else "declined",
            words=phrases(self.tally.columns)["decision" if decision else "no_decision"],
            scores=Scores.of(self.tally, self.grouping, self.alpha, self.favorable, keep),
        )

    def _mean(self, values: Floats, labels: slice, limits: Limits) -> calibration.Bounder:
        def chosen(cells: Floats) -> Floats:
            return np.ascontiguousarray(cells[..., labels]).reshape(len(cells), -1)

        # Bins are narrow for probabilities. For other scores an outlier can make them wide.
        # Ids make them wider too.
        is_narrow = self.probabilities and not self.totals.clusters
        within = None if is_narrow else chosen(self.square - self.score**2).clip(0)
        people, powers = sums_of(lambda cells: cells.sum(1), chosen(values), self.totals.map(chosen), within)
        return lambda tail: mean_bounds(people, powers, tail, limits)

    @functools.cached_property
    def _mixed(self) -> np.ndarray:
        """The bins that hold more than one score."""
        weights = self.totals.weights
        total = weights.sum((0, 2)).clip(1e-300)
        mean = (weights * self.score).sum((0, 2)) / total
        square = (weights * self.square).sum((0, 2)) / total
        return np.asarray(square - mean**2 > 1e-12 * square)

    @functools.cached_property
    def _auc(self) -> tuple[calibration.Bounder, Floats]:
        return calibration.auc(self._events, self._mixed)

    @functools.cached_property
    def panel(self) -> Panel:
        """The metrics that each group has."""
        limits = (0.0, 1.0)
        if self.tally.span and not self.probabilities:
            limits = self.tally.span
        mean = self._mean(self.score, _EVERYONE, limits)
        entries = {"mean_score": Entry(mean, "the average score", headline=not self.tally.columns.decided)}
        if self.labelled:
            entries |= {name: entry.withheld(self.selective) for name, entry in self._with_labels(limits).items()}
        if side := self._better_labelled:
            for name, entry in side.scores._with_labels(limits).items():
                if not name.startswith("balance"):
                    entries[f"{name}_among_{side.name}"] = replace(
                        entry,
                        meaning=f"{entry.meaning}, among {side.who} only",
                        headline=entry.headline and bool(self.selective.any()),
                    )
        return Panel.of("scores", self.grouping, entries, self.alpha)

    def _with_labels(self, limits: Limits) -> dict[str, Entry]:
        return self._by_label(limits) | (self._calibration() if self.probabilities else {})

    def _by_label(self, limits: Limits) -> dict[str, Entry]:
        words = phrases(self.tally.columns)
        positive, negative = words["label"], words["no_label"]
        predicted, other = (negative, positive) if self.opposite else (positive, negative)
        area, _ = self._auc
        return {
            "balance_positive": Entry(
                self._mean(self.score, _POSITIVE, limits),
                f"the average score of people with {positive}",
            ),
            "balance_negative": Entry(
                self._mean(self.score, _NEGATIVE, limits),
                f"the average score of people with {negative}",
            ),
            "auc": Entry(area, f"the chance that someone with {predicted} outscores someone with {other}"),
        }

    def _calibration(self) -> dict[str, Entry]:
        event = np.array([1.0, 0.0, 0.0] if self.opposite else [0.0, 1.0, 0.0])
        score = self._by_event(self.score)
        band = np.floor(self.edges * calibration.BANDS + 1e-9).clip(0, calibration.BANDS - 1)
        intercept, slope = calibration.calibration_line(self._events, score)
        unfitted = "The line cannot be fitted: the group needs varied scores and overlapping outcomes."
        return {
            "brier_score": Entry(
                self._mean(self.square - 2 * event * self.score + event, _LABELLED, (0, 1)),
                "the mean squared distance between score and outcome",
            ),
            "calibration_bias": Entry(
                self._mean(event - self.score, _LABELLED, (-1, 1)),
                "the outcome rate minus the average score",
                share=True,
                headline=True,
            ),
            "calibration_error": Entry(
                calibration.calibration_error(self._events, score, band),
                "the mean distance between score and outcome rate, over ten bands",
                share=True,
            ),
            "calibration_intercept": Entry(
                intercept,
                "the intercept of the outcome's log odds on the score's; 0 if calibrated",
                unfitted,
            ),
            "calibration_slope": Entry(
                slope,
                "the slope of the outcome's log odds on the score's; 1 if calibrated",
                unfitted,
            ),
        }

    def summary(self, reference: Mapping[str, str] = MappingProxyType({})) -> ScoreSummary:
        """What concerns the comparison as a whole."""
        found = ScoreSummary(
            by=tuple(self.grouping.keys),
            probabilities=self.probabilities,
            bin_width=10.0**-self.tally.digits,
            standardized_mean_difference=self._standardized(),
            standardized_differences=self._listed_differences(reference),
            thresholds=self._thresholds(reference),
        )
        if not self.labelled:
            return found
        side = self._better_labelled if self.selective.any() else None
        seen = side.scores if side else self
        _, binning_errors = seen._auc
        return changed(
            found,
            auc_binning_error=finite(np.fmax.reduce(binning_errors)),
            bands=seen._bands(),
            same_outcomes_p_value=seen._same_outcomes(),
            calibration_test=seen._calibration_test() if self.probabilities else None,
            outcomes_among=side.who if side else None,
        )

    def _same_outcomes(self) -> float | None:
        # In a bin that is both crowded and mixed, the groups' scores are not held equal.
        people = self.totals.people.sum((0, 2))
        narrow = ~self._mixed | (people <= max(_CROWDED * people.sum(), 20))
        return finite(calibration.same_outcomes_test(self.totals[self.grouping.known][:, narrow, _LABELLED]))

    def _calibration_test(self) -> CalibrationTest:
        p_values = calibration.calibration_test(self._events, self._by_event(self.score))
        return CalibrationTest(
            p_value=finite(p_values.together),
            groups=tuple(
                CalibrationOfGroup(group=group, p_value=finite(p_value))
                for group, p_value in zip(self.grouping.groups(), p_values.each, strict=True)
            ),
        )

    def _standardized(self) -> Estimate:
        """The gap in mean score over the pooled standard deviation within groups (Cohen's d)."""
        known = self.grouping.known & (self.totals.weights.sum((1, 2)) > 0)
        measured = self.panel.measured
        gap = measured.gaps.difference[measured.names.index("mean_score")]
        spread = pooled_deviation(self.totals[known], self.score[known], self.square[known], self.alpha / 2)
        return estimate(gap / spread, _NO_SPREAD)

    def standardized_differences(self, reference: Mapping[str, str], tail: float) -> tuple[int, Bounds]:
        """The position of the reference, or else of the largest group, and (groups,) signed differences from it.

        Each is the group's mean score minus the reference's, over the standard deviation within those two
        (Cohen's d). Each bound errs with chance `tail`. They are NaN for the reference and for unknown groups.
        """
        base = self.grouping.reference(reference, self.totals.people.sum((1, 2)))
        means = self.panel.entries["mean_score"].bounds(tail)
        pairs = [[group, base] for group in range(self.grouping.size)]
        spreads = stack([pooled_deviation(self.totals[i], self.score[i], self.square[i], tail) for i in pairs])
        # Rounding leaves a trace of spread in scores that do not vary.
        is_compared = self.grouping.known & (spreads.value > 1e-7 * np.abs(means.value))
        is_compared[base] = False
        found = propagate(np.divide, means - means[[base]], spreads)
        return base, found.where(is_compared)

    def _listed_differences(self, reference: Mapping[str, str]) -> tuple[StandardizedDifference, ...]:
        base, differences = self.standardized_differences(reference, self.alpha / 2)
        groups = self.grouping.groups()
        return tuple(
            StandardizedDifference(
                group=groups[i], reference=groups[base], difference=estimate(differences[i], _NO_SPREAD)
            )
            for i in np.flatnonzero(self.grouping.known).tolist()
            if i != base
        )

    def _starts(self, pieces: int) -> Ints:
        """The first bin of each of some pieces with about equal numbers of people, or every bin if they are few."""
        if len(self.edges) <= pieces + 2:
            return np.arange(len(self.edges))
        people = self.totals.weights.sum((0, 2))
        quantile = (np.cumsum(people) - people / 2) / people.sum()
        _, starts = np.unique((quantile * pieces).astype(int), return_index=True)
        return starts

    def _bands(self) -> tuple[ScoreBand, ...]:
        """Reliability: each group's outcome rate in each band of scores, and the gap there."""
        starts = self._starts(calibration.BANDS)

        def banded(cells: Floats) -> Floats:
            """(event, bands, groups)."""
            return np.add.reduceat(self._by_event(cells), starts, axis=1).T

        table = self.totals.map(banded)
        measured = Measured.of(
            self.grouping,
            ["outcome_rate"] * len(starts),
            lambda tail: share_of(table[1], table[0], tail),
            self.alpha,
            lambda *_: "The group has nobody with a label in this band.",
        )
        sizes = table.people.sum(0)
        with np.errstate(invalid="ignore"):
            means = banded(self.totals.weights * self.score).sum(0) / table.weights.sum(0)
        groups = self.grouping.groups()
        edges = self.edges[starts].tolist()

        def cell(band: int, group: int) -> BandGroup:
            return BandGroup(
                group=groups[group],
                n=int(sizes[band, group]),
                mean_score=finite(means[band, group]),
                outcome_rate=measured.estimate(band, group),
            )

        return tuple(
            ScoreBand(
                from_=start,
                below=end,
                difference=measured.gap(band).difference,
                groups=tuple(cell(band, group) for group in range(len(groups))),
            )
            for band, (start, end) in enumerate(zip(edges, [*edges[1:], None], strict=True))
        )

    def _thresholds(self, reference: Mapping[str, str]) -> tuple[ThresholdStep, ...]:
        """Each gap if the decision were made at another threshold, at edges of bins, where it is exact."""
        starts = self._starts(_THRESHOLDS)[1:]
        if not len(starts):
            return ()

        confusion = confusion_at(self.totals, starts, opposite=self.opposite)
        names = ["favorable_rate", "selection_rate"] if self.favorable else ["selection_rate"]
        if self.labelled and not self.selective.any() and self.totals.people[..., _LABELLED].any():
            names += SWEPT_WITH_LABELS

        def bounds(tail: float | Floats) -> Bounds:
            """(metrics * thresholds, groups)."""
            rates = confusion.bounds([metric_named(name, self.favorable) for name in names], tail)
            return rates.map(lambda values: values.reshape(-1, self.grouping.size))

        reason = "The group has nobody that it can be measured on at this threshold."
        row_names = [name for name in names for _ in starts]
        measured = Measured.of(self.grouping, row_names, bounds, self.alpha, lambda *_: reason)
        rows = np.arange(len(row_names)).reshape(len(names), len(starts))
        signs = [favorable_sign(metric_named(name, self.favorable), self.favorable) for name in row_names]
        all_gaps = gaps_of(measured, reference, signs)
        steps = []
        for start, rows_there in zip(starts, rows.T.tolist(), strict=True):
            gaps = [all_gaps[row] for row in rows_there]
            by_metric = {gap.metric: ThresholdGap(difference=gap.difference, ratio=gap.ratio) for gap in gaps}
            steps.append(ThresholdStep(threshold=float(self.edges[start]), gaps=by_metric))
        return tuple(steps)
