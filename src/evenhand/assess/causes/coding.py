"""Features as codes and as design matrices, for the models that the checks fit themselves."""

from collections.abc import Sequence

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
        # Capping each value's share keeps a column of mostly zeros from ending up in one bin.
        reach = np.cumsum(counts.clip(max=max(counts[counts <= len(sample) / most].sum() / most, 1)))
        values = np.unique(values[np.searchsorted(reach, reach[-1] * np.arange(most) / most, side="right")])
    codes = np.where(np.isnan(feature), max(len(values), 1), np.searchsorted(values[1:], feature, side="right"))
    return Factor(codes, range(max(len(values), 1) + 1))


def exact(feature: Feature) -> Factor:
    """Every value as a level of its own."""
    if isinstance(feature, Factor):
        return feature
    levels, codes = np.unique(feature, return_inverse=True)
    return Factor(codes, range(len(levels)))


def level_means(factor: Factor, rows: Ints, targets: Floats, prior: float = 5) -> Floats:
    """(levels, targets) means over some rows, shrunk to the overall mean as if by `prior` more people."""
    codes, size = factor.codes[rows], len(factor.levels)
    sums = np.column_stack([np.bincount(codes, column, size) for column in targets[rows].T])
    return np.asarray((sums + prior * targets[rows].mean(0)) / (np.bincount(codes, minlength=size)[:, None] + prior))


def indicators(factor: Factor, dtype: type = np.float64) -> Floats:
    """One column for each level."""
    return np.eye(len(factor.levels), dtype=dtype)[factor.codes]


class Design:
    """Turns features into numbers the same way each time: scaled numbers, flags for gaps, and indicators."""

    def __init__(self, features: Sequence[Feature], most_levels: int = 100) -> None:
        self._plans: list[tuple[float, float, bool] | dict[str | None, int]] = []
        for feature in features:
            if isinstance(feature, Factor):
                totals = feature.totals()
                common = [i for i in np.argsort(-totals, kind="stable")[:most_levels].tolist() if totals[i]]
                self._plans.append({feature.levels[i]: column for column, i in enumerate(common)})
            else:
                known = feature[~np.isnan(feature)]
                centre, spread = (float(known.mean()), float(known.std())) if len(known) else (0.0, 1.0)
                self._plans.append((centre, spread or 1.0, len(known) < len(feature)))

    def __call__(self, features: Sequence[Feature]) -> Floats:
        blocks = []
        for plan, feature in zip(self._plans, features, strict=True):
            if isinstance(plan, dict):
                assert isinstance(feature, Factor)
                column = np.array([plan.get(level, len(plan)) for level in feature.levels])
                blocks.append(np.eye(len(plan) + 1, len(plan))[column[feature.codes]])
            else:
                scaled = (np.asarray(feature) - plan[0]) / plan[1]
                blocks += [np.nan_to_num(scaled), *[np.isnan(scaled)] * plan[2]]
        return np.column_stack(blocks)
