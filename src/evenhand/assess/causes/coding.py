"""Features as codes and as design matrices, for the models that the checks fit themselves."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from evenhand.data.cells import Factor
from evenhand.data.rows import Feature
from evenhand.stats.bounds import Floats, Ints


def numbers_of(feature: Feature) -> np.ndarray:
    """A number's values, or a category's codes."""
    return feature.codes if isinstance(feature, Factor) else feature


def size_of(feature: Feature) -> int:
    """The number of rows."""
    return len(numbers_of(feature))


def coarse(feature: Feature, most: int) -> Factor:
    """At most about `most` levels: a number's quantiles, or a category's commonest values and the rest."""
    if isinstance(feature, Factor):
        if len(feature.levels) <= most:
            return feature
        rank = np.argsort(np.argsort(-feature.totals(), kind="stable"))
        return Factor(rank.clip(max=most - 1)[feature.codes], range(most))
    sample = feature[:: max(len(feature) // 50_000, 1)]
    sample = sample[~np.isnan(sample)]
    values, counts = np.unique(sample, return_counts=True)
    if len(values) > most:
        values = _quantiles(values, counts, most)
    missing_level = max(len(values), 1)
    codes = np.where(np.isnan(feature), missing_level, np.searchsorted(values[1:], feature, side="right"))
    return Factor(codes, range(missing_level + 1))


def _quantiles(values: Floats, counts: Ints, bins: int) -> Floats:
    """The least value of each of about `bins` equally full bins, given sorted values and their counts."""
    # Capping each value's share keeps a column of mostly zeros from ending up in one bin.
    uncommon = counts[counts <= counts.sum() / bins]
    cap = max(uncommon.sum() / bins, 1)
    cumulative = np.cumsum(counts.clip(max=cap))
    starts = cumulative[-1] * np.arange(bins) / bins
    return np.unique(values[np.searchsorted(cumulative, starts, side="right")])


def exact(feature: Feature) -> Factor:
    """Every value as a level of its own."""
    if isinstance(feature, Factor):
        return feature
    levels, codes = np.unique(feature, return_inverse=True)
    return Factor(codes, range(len(levels)))


def level_means(factor: Factor, rows: Ints, targets: Floats, prior: float = 5) -> Floats:
    """(levels, targets) means over some rows, shrunk to the overall mean as if by `prior` more people."""
    codes = factor.codes[rows]
    size = len(factor.levels)
    sums = np.column_stack([np.bincount(codes, column, size) for column in targets[rows].T])
    people = np.bincount(codes, minlength=size)[:, None]
    return np.asarray((sums + prior * targets[rows].mean(0)) / (people + prior))


def indicators(factor: Factor, dtype: type = np.float64) -> Floats:
    """One column for each level."""
    return np.eye(len(factor.levels), dtype=dtype)[factor.codes]


@dataclass(frozen=True)
class _NumberCoding:
    """A number in standard deviations, with a flag for gaps if the training rows had any."""

    centre: float
    spread: float
    has_gaps: bool

    @classmethod
    def of(cls, feature: Floats) -> "_NumberCoding":
        known = feature[~np.isnan(feature)]
        has_gaps = len(known) < len(feature)
        if not len(known):
            return cls(0.0, 1.0, has_gaps)
        return cls(float(known.mean()), float(known.std()) or 1.0, has_gaps)

    def columns(self, feature: Feature) -> list[np.ndarray]:
        scaled = (np.asarray(feature) - self.centre) / self.spread
        if self.has_gaps:
            return [np.nan_to_num(scaled), np.isnan(scaled)]
        return [np.nan_to_num(scaled)]


@dataclass(frozen=True)
class _CategoryCoding:
    """An indicator for each common value. Any other value is all zeros."""

    places: Mapping[str | None, int]

    @classmethod
    def of(cls, feature: Factor, most_levels: int) -> "_CategoryCoding":
        totals = feature.totals()
        commonest = np.argsort(-totals, kind="stable")[:most_levels].tolist()
        levels = [feature.levels[i] for i in commonest if totals[i]]
        return cls({level: place for place, level in enumerate(levels)})

    def columns(self, feature: Feature) -> list[np.ndarray]:
        assert isinstance(feature, Factor)
        width = len(self.places)
        place = np.array([self.places.get(level, width) for level in feature.levels])
        return [np.eye(width + 1, width)[place[feature.codes]]]


class Design:
    """Turns features into numbers the same way each time: scaled numbers, flags for gaps, and indicators."""

    def __init__(self, features: Sequence[Feature], most_levels: int = 100) -> None:
        self._codings = [
            _CategoryCoding.of(feature, most_levels) if isinstance(feature, Factor) else _NumberCoding.of(feature)
            for feature in features
        ]

    def __call__(self, features: Sequence[Feature]) -> Floats:
        columns = []
        for coding, feature in zip(self._codings, features, strict=True):
            columns += coding.columns(feature)
        return np.column_stack(columns)
