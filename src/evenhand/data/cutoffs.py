"""The score at which a share of the people is cut off, found exactly in the engine that holds them.

Each query counts people in bins of the score. Only the bins beside a cut-off are split further, and once they hold
few rows, their scores come back as they are. Bins are powers of two wide, so no score is rounded across an edge.
"""

import functools
import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from evenhand.data.cells import Cells
from evenhand.data.columns import Columns
from evenhand.data.source import HAS_ID, Formula, Fractions, Key, Source, Terms
from evenhand.data.tally import DECISION
from evenhand.errors import InputError
from evenhand.stats.bounds import Bools, Floats
from evenhand.stats.shares import levels_selected

_PIECES = 4096
"""How many bins one query splits a bin into."""
_FEW_ROWS = 500_000
"""The scores of this many rows may come back from the engine."""
_MOST_SPLITS = 4
_NEAR = 0.1
"""A share is far from `top` if it misses by more than this part of the smaller side."""


def with_cut_off(source: Source, columns: Columns) -> Columns:
    """The options, with the threshold that `top` comes to in this table."""
    if columns.top is None or columns.threshold is not None:
        return columns
    return replace(columns, threshold=thresholds_at(source, columns, [columns.top])[0])


def share_selected(cells: Cells) -> float:
    """The weighted share with the positive decision."""
    return float(np.average(cells.keys[DECISION].numbers(), weights=cells.sums["w"]))


def is_far(share: float, top: float) -> bool:
    """Whether ties kept a cut-off so far from the share that was asked for that it is another rule."""
    return abs(share - top) > _NEAR * min(top, 1 - top)


def thresholds_at(source: Source, columns: Columns, shares: Sequence[float]) -> list[float]:
    """For each share, the threshold that gives it the positive decision, by the rule of `stats.shares`.

    Each is a score that somebody has, and each leaves somebody on either side.
    """
    assert columns.score is not None
    opposite = columns.score_direction == "opposite"
    ladder = _ladder(source, columns, shares if opposite else [1 - share for share in shares])
    steps = len(ladder.scores)
    if steps < 2:
        raise InputError(
            f'Column "{columns.score}" has fewer than two different scores, so no share of the people can be cut '
            f"off. Check that it is the right column, or give --threshold in its own units."
        )
    is_float32 = source.dtype(columns.score) == "float32"
    thresholds = []
    for share in shares:
        selected = levels_selected(ladder.weights if opposite else ladder.weights[::-1], share)
        selected = min(max(selected, 1), steps - 1)
        threshold = float(ladder.scores[selected if opposite else steps - selected])
        if is_float32:
            threshold = float(str(np.float32(threshold)))  # As it was written: 0.7, not 0.699999988.
        thresholds.append(threshold)
    return thresholds


@dataclass(frozen=True)
class _Ladder:
    """Everyone's scores as rising steps. A step is a bin's lower edge, or beside a cut-off a single score."""

    scores: Floats
    weights: Floats
    rows: Floats

    def beside(self, shares_below: Sequence[float]) -> Bools:
        """The steps in which the shares are reached, and the next above each."""
        reached = np.cumsum(self.weights) / self.weights.sum()
        crossing = np.searchsorted(reached, shares_below)
        return np.isin(np.arange(len(reached)), [*crossing, *(crossing + 1)])

    def ranges(self, wanted: Bools, width: float) -> list[tuple[float, float]]:
        """From where to below where each run of wanted steps reaches, given their width."""
        changes = np.diff(wanted.astype(int), prepend=0, append=0)
        firsts, lasts = np.flatnonzero(changes == 1), np.flatnonzero(changes == -1) - 1
        return list(zip(self.scores[firsts].tolist(), (self.scores[lasts] + width).tolist(), strict=True))

    def with_pieces(self, split: Bools, pieces: "_Ladder") -> "_Ladder":
        """The same, with `pieces` in place of the steps that were split."""
        scores = np.concatenate([self.scores[~split], pieces.scores])
        weights = np.concatenate([self.weights[~split], pieces.weights])
        rows = np.concatenate([self.rows[~split], pieces.rows])
        order = np.argsort(scores)
        return _Ladder(scores[order], weights[order], rows[order])


def _ladder(source: Source, columns: Columns, shares_below: Sequence[float]) -> _Ladder:
    """A ladder whose steps beside each share, counted from the lowest score, are single scores."""
    assert columns.score is not None
    low, high = source.span(columns.score)
    if not low < high:
        return _Ladder(np.zeros(0), np.zeros(0), np.zeros(0))
    finest = 4 * math.ulp(max(abs(low), abs(high)))
    width = max(2.0 ** math.ceil(math.log2((high - low) / _PIECES)), finest)
    ladder = _pieces(source, columns, [(low, math.nextafter(high, math.inf))], width)
    for splits in range(_MOST_SPLITS + 1):
        if not len(ladder.scores):
            break
        wanted = ladder.beside(shares_below)
        ranges = ladder.ranges(wanted, width)
        width /= _PIECES
        if ladder.rows[wanted].sum() <= _FEW_ROWS or width < finest or splits == _MOST_SPLITS:
            return ladder.with_pieces(wanted, _pieces(source, columns, ranges, None))
        ladder = ladder.with_pieces(wanted, _pieces(source, columns, ranges, width))
    return ladder


def _pieces(source: Source, columns: Columns, ranges: Sequence[tuple[float, float]], width: float | None) -> _Ladder:
    """The people whose scores are in some rising ranges: in bins of a width, or without one by each score."""
    score = columns.score
    assert score is not None

    def is_inside(t: Terms) -> Any:
        tests = [(t.number(score) >= start) & (t.number(score) < end) for start, end in ranges]
        return functools.reduce(operator.or_, tests)

    def place(t: Terms) -> Any:
        value = t.when(is_inside(t), t.number(score), ranges[0][0])
        return value if width is None else t.floor(value / width)

    keys: dict[str, Key] = {"inside": lambda t: t.when(is_inside(t), 1, 0), "place": place}
    if width is None:
        keys["place"] = Fractions(place)
    cells = _counted(source, columns, keys)
    weights = cells.sums.get("w", cells.sums["rows"])
    kept = (cells.keys["inside"].numbers() == 1) & (weights > 0)
    scores, step = np.unique(cells.keys["place"].numbers()[kept] * (width or 1.0), return_inverse=True)
    weights, rows = (np.bincount(step, amounts[kept]).astype(float) for amounts in (weights, cells.sums["rows"]))
    return _Ladder(scores, weights, rows)


def _counted(source: Source, columns: Columns, keys: dict[str, Key]) -> Cells:
    """The `rows` and any weight `w` for each of some keys, of those rows that the job will count."""
    factors = [name for name in (columns.count, columns.weight) if name is not None]
    sums: dict[str, Formula] = {}
    if factors:
        sums["w"] = lambda t: functools.reduce(operator.mul, map(t.number, factors))
    if columns.id is None or not columns.drop_missing:
        return source.aggregate(keys, sums)
    cells = source.by_id(columns.id, keys, sums, placeholders=columns.has_placeholders(columns.id)).cells
    return cells.where(cells.keys[HAS_ID].flags(lambda level: level is not None))
