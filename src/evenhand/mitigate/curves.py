"""Each group's candidate thresholds."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from scipy.optimize import isotonic_regression

from evenhand.mitigate.people import People
from evenhand.mitigate.rule import Steps
from evenhand.stats.bounds import Bools, Floats, Ints


@dataclass(frozen=True)
class Curve:
    """One group's ROC curve. Cut `i` accepts the `i` highest of its distinct scores."""

    scores: Floats
    """Falling."""
    selected: Floats
    """(cuts, labels) accepted weight, from nobody to everyone."""

    @classmethod
    def of(cls, scores: Floats, y: Ints, weight: Floats | None) -> "Curve":
        """Sort one group once."""
        if weight is None:
            # Sorting values and merging two sorted runs is several times quicker than sorting indexes.
            runs = [np.sort(-np.compress(y == label, scores)) for label in (0, 1)]
            negated = np.concatenate(runs)
            order = np.argsort(negated, kind="stable")
            positives = np.cumsum(order >= len(runs[0]))
            people = np.arange(1, len(y) + 1)
        else:
            negated = -scores
            order = np.argsort(negated)
            positives = np.cumsum((weight * y)[order])
            people = np.cumsum(weight[order])
        negated = negated[order]
        ends_tie = np.ones(len(y), dtype=bool)
        ends_tie[:-1] = negated[1:] != negated[:-1]
        kept = slice(None) if ends_tie.all() else ends_tie  # A slice makes no copy.
        selected = np.zeros((2, np.count_nonzero(ends_tie) + 1))
        selected[0, 1:] = (people - positives)[kept]
        selected[1, 1:] = positives[kept]
        return cls(-negated[kept], selected.T)

    @property
    def totals(self) -> Floats:
        """(labels,) the weight of everyone."""
        return np.asarray(self.selected[-1])

    @property
    def last_cut(self) -> int:
        """The cut that accepts everyone."""
        return len(self.scores)

    def hull(self) -> Ints:
        """The cuts at the corners of the curve's convex hull. Any randomised threshold is a mix of these.

        Along each half of the hull the share of positives changes one way, so its edges are the blocks of an
        isotonic regression (Fawcett and Niculescu-Mizil 2007). With millions of cuts, that is much quicker than
        a general routine for hulls.
        """
        negatives, positives = self.selected.T
        height = (positives * negatives[-1] - negatives * positives[-1])[1:-1]  # above the diagonal
        gains_negatives = negatives[1:] != negatives[:-1]
        gains_positives = positives[1:] != positives[:-1]
        # An upper corner ends a step that gains positives and starts one that gains negatives; a lower one,
        # the reverse.
        upper = (height > 0) & gains_positives[:-1] & gains_negatives[1:]
        lower = (height < 0) & gains_negatives[:-1] & gains_positives[1:]
        ends = np.array([0, self.last_cut])
        corners = [ends, self._corners(upper, increasing=False), self._corners(lower, increasing=True)]
        return np.unique(np.concatenate(corners))

    def _corners(self, possible: Bools, *, increasing: bool) -> Ints:
        """The corners of half of the hull, given which of the cuts between the two ends could be one."""
        cuts = np.concatenate([[0], 1 + np.flatnonzero(possible), [self.last_cut]])
        negatives, positives = self.selected[cuts].T
        people = np.diff(positives + negatives)
        if not (people > 0).all():
            return cuts
        fit = isotonic_regression(np.diff(positives) / people, weights=people, increasing=increasing)
        return np.asarray(cuts[fit.blocks])

    def outcome_rate(self, score: float) -> float:
        """The share of positive labels at a score, on a rising fit. NaN if that is flat, or out of its range."""
        negatives, positives = np.diff(self.selected, axis=0)[::-1].T
        counted = negatives + positives > 0
        people = (negatives + positives)[counted]
        scores = self.scores[::-1][counted]
        fit = isotonic_regression(positives[counted] / people, weights=people)
        starts = fit.blocks[:-1]
        if len(starts) < 2 or not scores[0] < score <= scores[-1]:
            return np.nan
        centres = np.add.reduceat(scores * people, starts) / fit.weights
        # The end blocks stretch to the end scores, so that every rate lies strictly between two of the fit's.
        centres[0] = scores[0]
        centres[-1] = scores[-1] + (scores[-1] - scores[-2]) / 2
        return float(np.interp(score, centres, fit.x[starts]))

    def cut_at(self, threshold: float) -> int:
        """The cut that accepts scores at or above a threshold."""
        return int(np.searchsorted(-self.scores, -threshold, side="right"))

    def selected_by(self, steps: Steps) -> Floats:
        """(labels,) the weight that a rule's steps accept."""
        cuts = [self.cut_at(start) for start, _ in steps]
        shares = np.diff([0.0, *(chance for _, chance in steps)])
        return np.asarray(shares @ self.selected[cuts])

    def threshold(self, cut: int) -> float:
        """A short number well inside the cut's gap, so that rounding in a score cannot change a decision."""
        if cut == 0:
            return np.inf
        if cut == self.last_cut:
            return -np.inf
        lowest_accepted = float(self.scores[cut - 1])
        highest_rejected = float(self.scores[cut])
        middle = (lowest_accepted + highest_rejected) / 2
        for digits in range(1, 17):
            rounded = float(f"{middle:.{digits}g}")
            if abs(rounded - middle) < 0.4 * (lowest_accepted - highest_rejected):
                return rounded
        return lowest_accepted

    def steps(self, cuts: Ints, shares: Floats) -> Steps:
        """A mix of rising cuts as a rule's steps. A score's chance is the share of the cuts that accept it."""
        steps = []
        chance = 0.0
        for cut, share in zip(cuts[::-1].tolist(), shares[::-1].tolist(), strict=True):
            if share > 0 and cut > 0:
                chance += share
                steps.append((self.threshold(cut), min(round(chance, 9), 1.0)))
        return tuple(steps)


def curves_of(scores: Floats, people: People) -> list[Curve]:
    """One curve for each group."""
    by_group = np.argsort(people.group.astype(np.int16), kind="stable")  # Short integers get a radix sort.
    sizes = np.bincount(people.group, minlength=len(people.groups))
    members = np.split(by_group, np.cumsum(sizes)[:-1])

    def curve(rows: Ints) -> Curve:
        weight = None if people.weight is None else people.weight[rows]
        return Curve.of(scores[rows], people.y[rows], weight)

    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(curve, members))
