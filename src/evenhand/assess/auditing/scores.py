"""Scores by group: calibration, discrimination, balance, and gaps over all thresholds."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtrc

from evenhand.assess.auditing.panel import Entry, Panel
from evenhand.data.tally import BIN, LABEL, Tally
from evenhand.metrics.catalogue import METRICS
from evenhand.metrics.gaps import Measured, estimate
from evenhand.metrics.table import Confusion, Grouping, phrases
from evenhand.parts import Json, finite
from evenhand.stats import calibration
from evenhand.stats.bounds import Bounds, Floats, Ints, normal_bounds
from evenhand.stats.design import Totals
from evenhand.stats.means import Limits, mean_bounds, sums_of
from evenhand.stats.rates import rate_bounds

MAX_GROUPS = 200
_THRESHOLDS, _CROWDED = 40, 0.02
_SWEPT = ("selection_rate", "true_positive_rate", "false_positive_rate", "positive_predictive_value")


@dataclass(frozen=True)
class Scores:
    """One comparison's binned scores, as (groups, bins, 3) arrays for labels 0, 1 and unknown."""

    tally: Tally
    grouping: Grouping
    alpha: float
    edges: Floats
    """The lower edge of each bin."""
    n: Floats
    w: Floats
    w2: Floats
    score: Floats
    """The mean score in each cell."""
    square: Floats
    """The mean squared score."""

    @classmethod
    def of(cls, tally: Tally, grouping: Grouping, alpha: float) -> "Scores":
        """Spread a tally's cells over the bins that are in use."""
        bins = tally.cells.keys[BIN]
        place = bins.codes * 3 + np.nan_to_num(tally.cells.keys[LABEL].numbers(), nan=2).astype(np.intp)
        n, w, w2, s, s2 = (
            grouping.totals(tally.cells.sums[name], place, 3 * len(bins.levels)).reshape(grouping.size, -1, 3)
            for name in ("n", "w", "w2", "s", "s2")
        )
        divisor = np.where(w > 0, w, 1)
        return cls(
            tally, grouping, alpha, np.array(bins.levels) / 10.0**tally.digits, n, w, w2, s / divisor, s2 / divisor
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
        return cells[..., 1::-1] if self.opposite else cells[..., :2]

    @functools.cached_property
    def blind(self) -> np.ndarray:
        """The groups in which the outcomes of one decision were never seen."""
        return np.asarray(Confusion.of(self.tally, self.grouping).blind.any(1) & self.tally.columns.decided)

    def _mean(self, values: Floats, labels: slice, limits: Limits) -> calibration.Bounder:
        x, w, w2 = (
            np.ascontiguousarray(cells[..., labels]).reshape(len(cells), -1) for cells in (values, self.w, self.w2)
        )
        # Bins are narrow for probabilities. For other scores an outlier can make them wide.
        within = None if self.probabilities else (self.square - self.score**2)[..., labels].reshape(x.shape).clip(0)
        sums = sums_of(lambda cells: cells.sum(1), x, Totals(w, w, w2, True), within)
        return lambda tail: mean_bounds(*sums, tail, limits)

    @functools.cached_property
    def _mixed(self) -> np.ndarray:
        """The bins that hold more than one score."""
        total = self.w.sum((0, 2)).clip(1e-300)
        mean, square = ((self.w * values).sum((0, 2)) / total for values in (self.score, self.square))
        return np.asarray(square - mean**2 > 1e-12 * square)

    @functools.cached_property
    def _auc(self) -> tuple[calibration.Bounder, Floats]:
        return calibration.auc(Totals(self.n, self.w, self.w2, True).map(self._by_event), self._mixed)

    @functools.cached_property
    def panel(self) -> Panel:
        """The metrics that each group has."""
        words = phrases(self.tally.columns)
        limits = (0.0, 1.0) if self.probabilities else self.tally.span or (0.0, 1.0)
        entries = {
            "mean_score": Entry(
                self._mean(self.score, slice(3), limits), "the average score", headline=not self.tally.columns.decided
            )
        }
        if self.labelled:
            predicted, other = words["label"], words["no_label"]
            if self.opposite:
                predicted, other = other, predicted
            by_label = {
                "balance_positive": Entry(
                    self._mean(self.score, slice(1, 2), limits), f"the average score of people with {words['label']}"
                ),
                "balance_negative": Entry(
                    self._mean(self.score, slice(1), limits), f"the average score of people with {words['no_label']}"
                ),
                "auc": Entry(self._auc[0], f"the chance that someone with {predicted} outscores someone with {other}"),
            }
            entries |= {name: self._identified(entry) for name, entry in by_label.items()}
        if self.labelled and self.probabilities:
            label = np.array([1.0, 0.0, 0.0] if self.opposite else [0.0, 1.0, 0.0])
            known = self._by_event(self.w), self._by_event(self.w2), self._by_event(self.score)
            band = np.floor(self.edges * calibration.BANDS + 1e-9).clip(0, calibration.BANDS - 1)
            intercept, slope = calibration.calibration_line(*known)
            unfitted = "The line cannot be fitted: the group needs varied scores and overlapping outcomes."
            entries |= {
                "brier_score": Entry(
                    self._mean(self.square - 2 * label * self.score + label, slice(2), (0, 1)),
                    "the mean squared distance between score and outcome",
                ),
                "calibration_bias": Entry(
                    self._mean(label - self.score, slice(2), (-1, 1)),
                    "the outcome rate minus the average score",
                    share=True,
                    headline=True,
                ),
                "calibration_error": Entry(
                    calibration.calibration_error(*known, band),
                    "the mean distance between score and outcome rate, over ten bands",
                    share=True,
                ),
                "calibration_intercept": Entry(
                    intercept, "the intercept of the outcome's log odds on the score's; 0 if calibrated", unfitted
                ),
                "calibration_slope": Entry(
                    slope, "the slope of the outcome's log odds on the score's; 1 if calibrated", unfitted
                ),
            }
        return Panel.of("scores", self.grouping, entries, self.alpha)

    def _identified(self, entry: Entry) -> Entry:
        if not self.blind.any():
            return entry
        reason = "It cannot be known: the people with one of the decisions have no labels."
        return replace(
            entry, reason=reason, bounds=lambda tail: entry.bounds(tail).map(lambda x: np.where(self.blind, np.nan, x))
        )

    def to_dict(self) -> Json:
        """What concerns the comparison as a whole."""
        found: Json = {
            "by": list(self.grouping.keys),
            "probabilities": self.probabilities,
            "bin_width": 10.0**-self.tally.digits,
            "standardized_mean_difference": self._standardized(),
            "thresholds": self._thresholds(),
        }
        if self.labelled:
            known = self.grouping.known
            found["auc_binning_error"] = finite(np.fmax.reduce(self._auc[1]))
            found["bands"] = self._bands()
            # In a bin that is both crowded and mixed, the groups' scores are not held equal.
            narrow = ~self._mixed | (self.n.sum((0, 2)) <= max(_CROWDED * self.n.sum(), 20))
            tables = (cells[known][:, narrow, :2] for cells in (self.w, self.w2))
            found["same_outcomes_p_value"] = finite(calibration.same_outcomes_test(*tables))
        if self.labelled and self.probabilities:
            statistic, freedom, p_values = calibration.calibration_test(
                self._by_event(self.w), self._by_event(self.w2), self._by_event(self.score)
            )
            tested = ~np.isnan(statistic)
            found["calibration_test"] = {
                "p_value": finite(chdtrc(freedom[tested].sum(), statistic[tested].sum())) if tested.any() else None,
                "groups": [
                    {"group": g, "p_value": finite(p)} for g, p in zip(self.grouping.groups(), p_values, strict=True)
                ],
            }
        return found

    def _standardized(self) -> Json:
        """The gap in mean score over the pooled standard deviation within groups (Cohen's d)."""
        known = self.grouping.known & (self.w.sum((1, 2)) > 0)
        w, score, people = self.w[known], self.score[known], self.n[known].sum()
        gap = self.panel.measured.gaps.difference[0]
        with np.errstate(divide="ignore", invalid="ignore"):
            mean = (w * score).sum((1, 2), keepdims=True) / w.sum((1, 2), keepdims=True)
            squares = self.square[known] - 2 * score * mean + mean**2
            variance = (w * squares).sum() / w.sum()
            error = np.sqrt((self.w2[known] * (squares - variance) ** 2).sum()) / w.sum() / variance
            log_variance = np.log(variance * people / (people - known.sum()))
            spread = normal_bounds(log_variance, error, self.alpha / 2).map(lambda x: np.exp(x / 2))
            return estimate(gap / spread, "It needs two groups and scores that vary within them.").to_dict()

    def _starts(self, pieces: int) -> Ints:
        """The first bin of each of some pieces with about equal numbers of people, or every bin if they are few."""
        if len(self.edges) <= pieces + 2:
            return np.arange(len(self.edges))
        people = self.w.sum((0, 2))
        return np.unique(((np.cumsum(people) - people / 2) / people.sum() * pieces).astype(int), return_index=True)[1]

    def _bands(self) -> list[Json]:
        """Reliability: each group's outcome rate in each band of scores, and the gap there."""
        starts = self._starts(calibration.BANDS)
        n, w, w2, s = (
            np.add.reduceat(self._by_event(a), starts, axis=1).T for a in (self.n, self.w, self.w2, self.w * self.score)
        )
        squares = None if self.tally.columns.weight is None else (w2[1], w2[0])
        measured = Measured.of(
            self.grouping,
            ["outcome_rate"] * len(starts),
            lambda tail: rate_bounds(w[1], w[0], tail, squares),
            self.alpha,
            lambda *_: "The group has nobody with a label in this band.",
        )
        with np.errstate(invalid="ignore"):
            means = s.sum(0) / w.sum(0)
        ends, groups = [*self.edges[starts[1:]].tolist(), None], self.grouping.groups()
        return [
            {
                "from": float(self.edges[start]),
                "below": ends[i],
                "difference": measured.gap(i).difference.to_dict(),
                "groups": [
                    {
                        "group": dict(group),
                        "n": int(n[:, i, g].sum()),
                        "mean_score": finite(means[i, g]),
                        "outcome_rate": measured.estimate(i, g).to_dict(),
                    }
                    for g, group in enumerate(groups)
                ],
            }
            for i, start in enumerate(starts)
        ]

    def _thresholds(self) -> list[Json]:
        """Each gap if the decision were made at another threshold, at edges of bins, where it is exact."""
        starts = self._starts(_THRESHOLDS)[1:]
        if not len(starts):
            return []

        def tables(cells: Floats) -> Floats:
            total = np.cumsum(cells, axis=1)
            below = total[:, starts - 1]
            above = total[:, -1:] - below
            by_decision = [above, below] if self.opposite else [below, above]
            return np.stack(by_decision, axis=-1).transpose(1, 0, 2, 3).reshape(-1, 6)

        confusion = Confusion(Totals(self.n, self.w, self.w2, self.tally.columns.weight is not None).map(tables))
        names: Sequence[str] = _SWEPT if self.labelled and not self.blind.any() else _SWEPT[:1]

        def bounds(tail: float | Floats) -> Bounds:
            return confusion.bounds([METRICS[name] for name in names], tail).map(
                lambda a: a.reshape(-1, self.grouping.size)
            )

        reason = "The group has nobody that it can be measured on at this threshold."
        measured = Measured.of(
            self.grouping, np.repeat(names, len(starts)).tolist(), bounds, self.alpha, lambda *_: reason
        )
        gaps = [measured.gap(row) for row in range(len(measured.names))]
        return [
            {
                "threshold": float(self.edges[start]),
                "gaps": {
                    gap.metric: {"difference": gap.difference.to_dict(), "ratio": gap.ratio.to_dict()}
                    for gap in gaps[i :: len(starts)]
                },
            }
            for i, start in enumerate(starts)
        ]
