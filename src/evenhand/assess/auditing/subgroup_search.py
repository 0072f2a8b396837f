"""The search behind `evenhand.scan`: conditions on columns, and the conjunction of them that fares worst."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import xlogy

from evenhand.data.cells import Factor
from evenhand.data.rows import Feature
from evenhand.data.values import text_of
from evenhand.stats.bounds import Bools, Floats
from evenhand.stats.tables import log_fisher_above

_RANGES = 8
_FEW_NUMBERS = 12
"""A numeric column with no more values than this is searched by value, not in `_RANGES` ranges."""
_MOST_VALUES = 60
_EXHAUSTIVE = 500
_BEAM = 12
"""Past `_EXHAUSTIVE` sets of columns at one depth, only this many best sets of the depth before are extended."""

Codes = NDArray[np.int32]


@dataclass(frozen=True)
class SearchColumn:
    """A feature in a few levels, and the conditions that can be put on it, as sets of levels."""

    name: str
    codes: Codes
    """Each row's level."""
    conditions: Floats
    """(conditions, levels): 1 where a level meets a condition."""
    texts: Sequence[str | None]
    """Each condition in words. None stands for a missing value."""

    @property
    def levels(self) -> int:
        """How many levels it has."""
        return int(self.conditions.shape[1])


def search_column(
    name: str,
    feature: Feature,
    among: Bools,
    edges: Sequence[float] | None,
    min_size: int,
) -> SearchColumn:
    """The conditions on a feature, for the rows `among`: one for each category, or for each run of ranges."""
    if isinstance(feature, Factor):
        return _categories(name, Factor(feature.codes[among], feature.levels), min_size)
    return _ranges(name, feature[among], edges)


def _categories(name: str, feature: Factor, min_size: int) -> SearchColumn:
    sizes = np.bincount(feature.codes, minlength=len(feature.levels))
    largest = np.argsort(-sizes, kind="stable")[:_MOST_VALUES].tolist()
    common = [level for level in largest if 0 < sizes[level] < len(feature.codes)]
    if len(sizes) > _MOST_VALUES:
        common = [level for level in common if sizes[level] >= min_size]
    # The other values share one last level, which meets no condition.
    place = np.full(len(sizes), len(common), dtype=np.int32)
    place[common] = np.arange(len(common))
    conditions = np.eye(len(common), len(common) + 1)
    return SearchColumn(name, place[feature.codes], conditions, [feature.levels[level] for level in common])


def _ranges(name: str, values: Floats, edges: Sequence[float] | None) -> SearchColumn:
    missing = np.isnan(values)
    known = values[~missing]
    sample = known[:: max(len(values) // 200_000, 1)]
    distinct = np.unique(sample)
    by_value = edges is None and len(distinct) <= _FEW_NUMBERS and bool(np.isin(known, distinct).all())
    if edges is None:
        edges = distinct[1:].tolist() if by_value else _octiles(sample, distinct)
    ranges = len(edges) + 1
    edge_texts = [text_of(edge) for edge in edges]

    def in_words(run: range) -> str | None:
        if by_value and len(run) == 1:
            return text_of(distinct[run.start])
        if run.start == 0:
            return f"under {edge_texts[run.stop - 1]}"
        if run.stop == ranges:
            return f"{edge_texts[run.start - 1]} or over"
        return f"{edge_texts[run.start - 1]} to under {edge_texts[run.stop - 1]}"

    every_run = itertools.starmap(range, itertools.combinations(range(ranges + 1), 2))
    runs = [run for run in every_run if len(run) < ranges]
    texts = [in_words(run) for run in runs]
    missing_level = ranges
    if missing.any() and not missing.all():
        runs.append(range(missing_level, missing_level + 1))
        texts.append(None)
    conditions = np.array([[level in run for level in range(ranges + 1)] for run in runs], dtype=float)
    codes = np.where(missing, missing_level, np.searchsorted(edges, values, side="right"))
    return SearchColumn(name, codes.astype(np.int32), conditions, texts)


def _octiles(sample: Floats, distinct: Floats) -> list[float]:
    """Edges for a number, with fractions rounded to four figures. The least value is none, as nobody is under it."""
    cuts = np.quantile(sample, np.arange(1, _RANGES) / _RANGES, method="higher").tolist()
    edges = {cut if cut.is_integer() else float(f"{cut:.4g}") for cut in cuts}
    edges.discard(float(distinct[0]))
    # If none is left, nearly everyone has the least value, and the next one parts them from the rest.
    return sorted(edges) or distinct[1:2].tolist()


@dataclass(frozen=True)
class Conjunction:
    """A subgroup that the search found."""

    conditions: Sequence[tuple[SearchColumn, int]]
    """Each of its columns, with the place of the condition on it."""
    log_p: float
    """The log of its p-value, corrected for the search."""

    def members(self) -> Bools:
        """Which rows meet every condition."""
        met = [column.conditions[place][column.codes] > 0 for column, place in self.conditions]
        return np.asarray(np.logical_and.reduce(met))

    def in_words(self) -> dict[str, str | None]:
        """The condition on each column."""
        return {column.name: column.texts[place] for column, place in self.conditions}


class _Peak(NamedTuple):
    """The best conjunction on one set of columns. Peaks sort by their likelihood."""

    log_likelihood: float
    columns: tuple[int, ...]
    conditions: tuple[int, ...]
    people: float
    bad: float


class SubgroupSearch:
    """Every conjunction over a set of columns comes from one table of counts, by matrix products."""

    def __init__(self, columns: Sequence[SearchColumn], people: Floats | None, depth: int, min_size: int) -> None:
        self.columns = columns
        self.people = people
        """The people in each row, or None for one each."""
        self.min_size = min_size
        self.depth = min(depth, len(columns))
        self.candidates = _count_conjunctions(columns, self.depth)
        """How many conjunctions exist of each size, whether or not the search reaches them."""

    def log_tries(self, size: int) -> float:
        """The log of what a p-value is multiplied by (Bonferroni), for a subgroup with `size` conditions."""
        return math.log(self.candidates[size] * self.depth)

    def best(self, is_bad: Bools, left: Bools) -> Iterator[Conjunction]:
        """For each size, the subgroup of the rows `left` in which the bad outcome is most surely commoner."""
        codes = [column.codes[left] for column in self.columns]
        outcomes = is_bad[left].astype(np.int32)
        people = None if self.people is None else self.people[left]
        good, bad = np.bincount(outcomes, people, 2).tolist()
        if not good or not bad:
            return
        peaks: list[_Peak] = []
        for size in range(1, self.depth + 1):
            sets = self._column_sets(size, peaks)
            peaks = []
            for chosen, table in self._tables(sets, codes, outcomes, people):
                peak = self._peak(table, chosen, good + bad, bad)
                if peak is not None:
                    peaks.append(peak)
            peaks.sort(reverse=True)
            if peaks:
                top = peaks[0]
                log_p = log_fisher_above(top.bad, top.people, bad - top.bad, good + bad - top.people)
                columns = [self.columns[i] for i in top.columns]
                yield Conjunction(list(zip(columns, top.conditions, strict=True)), log_p + self.log_tries(size))

    def _column_sets(self, size: int, smaller: Sequence[_Peak]) -> list[tuple[int, ...]]:
        """Every set of `size` columns or, if those are too many, the extensions of the best smaller sets."""
        columns = range(len(self.columns))
        if size == 1 or math.comb(len(columns), size) <= _EXHAUSTIVE:
            return list(itertools.combinations(columns, size))
        seeds = [peak.columns for peak in smaller[:_BEAM]]
        return sorted({tuple(sorted([*seed, i])) for seed in seeds for i in columns if i not in seed})

    def _tables(
        self,
        sets: Sequence[tuple[int, ...]],
        codes: Sequence[Codes],
        outcomes: Codes,
        people: Floats | None,
    ) -> Iterator[tuple[tuple[int, ...], np.ndarray]]:
        """Each set of columns, with its counts by (last column, ..., first column, good or bad)."""
        # Sets that differ only in their last column share the work of placing each row by the others.
        for stem, branches in itertools.groupby(sets, key=lambda chosen: chosen[:-1]):
            place = outcomes
            stride = 2
            for i in stem:
                place = place + codes[i] * stride
                stride *= self.columns[i].levels
            for chosen in branches:
                shape = [*(self.columns[i].levels for i in reversed(chosen)), 2]
                counts = np.bincount(place + codes[chosen[-1]] * stride, people, math.prod(shape))
                yield chosen, counts.reshape(shape)

    def _peak(self, table: np.ndarray, chosen: tuple[int, ...], all_people: float, all_bad: float) -> _Peak | None:
        """The conjunction with the greatest likelihood ratio, if any fares worse than the rest."""
        in_cell = table.sum(-1)
        overall_rate = all_bad / all_people
        sums = np.stack([in_cell, table[..., 1] - in_cell * overall_rate])
        for i in chosen:  # Each product turns the last axis from levels into conditions, and moves it forward.
            sums = np.moveaxis(sums @ self.columns[i].conditions.T, -1, 1)
        people, excess_bad = sums.reshape(2, -1)

        # Logarithms are slow, so a chi-squared score first narrows the field.
        score = np.maximum(excess_bad, 0) ** 2 / (people * (all_people - people) + 1)
        score[people < self.min_size] = 0
        near = np.flatnonzero(score > 0.5 * score.max() + 1e-18)
        if not len(near):
            return None
        inside = people[near]
        outside = all_people - inside
        bad_inside = np.round(excess_bad[near] + inside * overall_rate)
        bad_outside = all_bad - bad_inside
        cells = np.array([bad_inside, inside - bad_inside, bad_outside, outside - bad_outside])
        log_likelihood = xlogy(cells, cells).sum(0) - xlogy(inside, inside) - xlogy(outside, outside)

        best = int(log_likelihood.argmax())
        last_to_first = np.unravel_index(near[best], sums.shape[1:])
        conditions = tuple(int(place) for place in reversed(last_to_first))
        return _Peak(float(log_likelihood[best]), chosen, conditions, float(inside[best]), float(bad_inside[best]))


def _count_conjunctions(columns: Sequence[SearchColumn], depth: int) -> dict[int, int]:
    """How many ways there are to put one condition on each of 1 to `depth` different columns."""
    ways = dict.fromkeys(range(1, depth + 1), 0)
    for column in columns:
        # A conjunction either leaves this column out, or adds one of its conditions to a smaller one.
        smaller = {0: 1} | ways
        ways = {size: count + smaller[size - 1] * len(column.texts) for size, count in ways.items()}
    return ways
