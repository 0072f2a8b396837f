"""Each group's candidate thresholds, and the best choice among them."""

import itertools
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from scipy.optimize import isotonic_regression

from evenhand.mitigate.base import People
from evenhand.mitigate.program import Goal
from evenhand.stats.bounds import Floats, Ints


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
            falling = np.concatenate(runs)
            order = np.argsort(falling, kind="stable")
            positives, people = np.cumsum(order >= len(runs[0])), np.arange(1, len(y) + 1)
        else:
            order = np.argsort(falling := -scores)
            positives, people = np.cumsum((weight * y)[order]), np.cumsum(weight[order])
        falling = falling[order]
        last = np.append(falling[1:] != falling[:-1], True)[: len(y)]
        keep = slice(None) if last.all() else last
        selected = np.zeros((2, np.count_nonzero(last) + 1))
        selected[0, 1:], selected[1, 1:] = (people - positives)[keep], positives[keep]
        return cls(-falling[keep], selected.T)

    def hull(self) -> Ints:
        """The cuts at the corners of the curve's convex hull. Any randomised threshold is a mix of these."""
        negatives, positives = self.selected.T
        side = positives * negatives[-1] - negatives * positives[-1]
        pure = negatives[1:] == negatives[:-1], positives[1:] == positives[:-1]
        corners = [np.array([0, len(side) - 1])]
        for sign, (before, after) in ((1, pure[::-1]), (-1, pure)):
            # A corner lies on its side of the diagonal, and not where a step in the worse direction ends.
            cuts = np.r_[
                0,
                1 + np.flatnonzero((side[1:-1] > 0 if sign > 0 else side[1:-1] < 0) & ~before[:-1] & ~after[1:]),
                len(side) - 1,
            ]
            gained, people = np.diff(positives[cuts]), np.diff(positives[cuts] + negatives[cuts])
            if (people > 0).all():
                cuts = cuts[isotonic_regression(gained / people, weights=people, increasing=sign < 0).blocks]
            corners.append(cuts)
        return np.unique(np.concatenate(corners))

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

    def cut_at(self, thresholds: Floats) -> Ints:
        """The cuts that accept scores at or above these."""
        return np.searchsorted(-self.scores, -thresholds, side="right")

    def threshold(self, cut: int) -> float:
        """A short number well inside the cut's gap, so that rounding in a score cannot change a decision."""
        if not 0 < cut < len(self.scores):
            return -np.inf if cut else np.inf
        high, low = self.scores[cut - 1 : cut + 1].tolist()
        middle = (high + low) / 2
        shortest = (float(f"{middle:.{digits}g}") for digits in range(1, 17))
        return float(next((value for value in shortest if abs(value - middle) < 0.4 * (high - low)), high))


def curves_of(scores: Floats, people: People) -> list[Curve]:
    """One curve for each group."""
    order = np.argsort(people.group.astype(np.int16), kind="stable")
    members = np.split(order, np.cumsum(np.bincount(people.group, minlength=len(people.groups)))[:-1])

    def curve(rows: Ints) -> Curve:
        return Curve.of(scores[rows], people.y[rows], None if people.weight is None else people.weight[rows])

    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(curve, members))


def best_single_cuts(
    rates: Sequence[Floats], costs: Sequence[Floats], goal: Goal, *, worst: bool = False
) -> list[int] | None:
    """One candidate for each group, with the least total cost, or with `worst` the least largest cost.

    Each group has (rates, candidates) in the order of its cuts. Every window that the rates could share is
    tried. Rates move one way with the cut, so the candidates inside a window are a run.
    """
    bound = np.flatnonzero(goal.bound).tolist()
    windows = []
    for m in range(len(goal.rates)):
        tops = np.unique(np.concatenate([rates[g][m] for g in bound]))
        most = 4000 if len(goal.rates) == 1 else 250
        tops = tops[np.linspace(0, len(tops) - 1, most).astype(int)] if len(tops) > most else tops
        windows.append(((tops * (1 - goal.slack) if goal.ratio else tops - goal.slack) - 1e-12, tops + 1e-12))
    total, picks = np.zeros([len(tops) for _, tops in windows]), {}
    for g in bound:
        size = len(costs[g])
        first, end = np.zeros(total.shape, dtype=np.intp), np.full(total.shape, size)
        for m, (lows, tops) in enumerate(windows):
            own, ends = (
                (rates[g][m], (lows, tops)) if rates[g][m, 0] <= rates[g][m, -1] else (-rates[g][m], (-tops, -lows))
            )
            shape = [-1 if axis == m else 1 for axis in range(total.ndim)]
            first = np.maximum(first, np.searchsorted(own, ends[0]).reshape(shape))
            end = np.minimum(end, np.searchsorted(own, ends[1], side="right").reshape(shape))
        cheapest = np.minimum.accumulate(np.where(np.tri(size, k=-1, dtype=bool), np.inf, costs[g]), axis=1)
        cost = np.where(first < end, cheapest[first.clip(max=size - 1), (end - 1).clip(0)], np.inf)
        total, picks[g] = np.maximum(total, cost) if worst else total + cost, (first, end)
    at = np.unravel_index(total.argmin(), total.shape)
    if np.isinf(total[at]):
        return None
    runs = ((picks[g][0][at], picks[g][1][at]) if g in picks else (0, len(costs[g])) for g in range(len(costs)))
    return [int(first + own[first:end].argmin()) for own, (first, end) in zip(costs, runs, strict=True)]


def steps_of(curve: Curve, cuts: Ints, shares: Floats) -> tuple[tuple[float, float], ...]:
    """A mix of cuts as a rule's steps."""
    used = [
        (curve.threshold(int(cut)), float(share))
        for cut, share in zip(cuts[::-1], shares[::-1], strict=True)
        if share and cut
    ]
    return tuple(
        zip(
            (start for start, _ in used),
            (min(round(c, 9), 1.0) for c in itertools.accumulate(s for _, s in used)),
            strict=True,
        )
    )
