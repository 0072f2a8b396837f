"""The distance between two people, and searches under it that never hold all pairs at once."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from evenhand.assess.causes.coding import size_of
from evenhand.data.cells import Factor
from evenhand.data.rows import Feature
from evenhand.errors import InputError
from evenhand.stats.bounds import Floats, Ints

_TREE_UP_TO = 8
"""Dimensions past which a tree visits nearly every point, and plain matrix products win."""
_MOST_AT_ONCE = 2**22
_TILE_ROWS, _TILE_COLUMNS = 64, 8192

DistanceMetric = str | Callable[..., float]


@dataclass(frozen=True)
class Space:
    """People as points."""

    points: Floats
    metric: DistanceMetric
    approximate: tuple[str, ...]
    """Categories with too many values for a column each, which are placed at seeded random directions."""

    @classmethod
    def of(
        cls, features: Mapping[str, Feature], weights: Mapping[str, float], metric: DistanceMetric, *, scale: bool
    ) -> "Space":
        """Numbers in standard deviations; a different category is as far as two random people are on a number."""
        size = size_of(next(iter(features.values())))
        widest = int(np.clip(1e8 // (size * len(features)), 8, 64))
        rng = np.random.default_rng(0)
        approximate = []
        # Each feature's coordinates, and which of their rows each person takes.
        blocks: list[tuple[Floats, Ints | slice]] = []
        for name, feature in features.items():
            weight = weights.get(name, 1.0)
            if isinstance(feature, Factor):
                if len(feature.levels) <= widest:
                    directions = np.eye(len(feature.levels))
                else:
                    directions = rng.normal(size=(len(feature.levels), widest))
                    approximate.append(name)
                lengths = np.linalg.norm(directions, axis=1, keepdims=True)
                blocks.append((weight * directions / lengths, feature.codes))
            elif not np.isnan(feature).all():
                blocks.append((weight * _coordinates(feature, metric, scale=scale), slice(None)))

        width = sum(block.shape[1] for block, _ in blocks)
        precision: type = np.float64 if size * width <= 3e7 else np.float32
        points: Floats = np.empty((size, width), dtype=precision)
        start = 0
        while blocks:  # Each is let go once it is copied, to save memory.
            block, rows = blocks.pop(0)
            end = start + block.shape[1]
            points[:, start:end] = block[rows]
            start = end
        return cls(points, metric, tuple(approximate))

    def affordable(self, others: int, *, every_pair: bool = False) -> int:
        """How many people can each be compared with `others` in a few seconds."""
        if self.metric == "euclidean" and self.points.shape[1] <= _TREE_UP_TO and not every_pair:
            return 200_000
        if callable(self.metric):
            pairs = 5e6
        elif every_pair or self.metric != "euclidean":
            pairs = 3e8
        else:
            pairs = 2.5e9
        return max(int(pairs / max(others, 1)), 300)

    def nearest(self, people: Ints, others: Ints | None, k: int) -> Ints:
        """For each of `people`, the rows of their `k` nearest among `others` (by default everyone), nearest first."""
        pool = self.points if others is None else self.points[others]
        if self.metric != "euclidean":
            pieces = np.array_split(people, math.ceil(len(people) * len(pool) / _MOST_AT_ONCE))
            distances = (self._between(self.points[piece], pool) for piece in pieces)
            found = np.concatenate([np.argsort(piece, kind="stable")[:, :k] for piece in distances])
        elif pool.shape[1] <= _TREE_UP_TO:
            _, places = KDTree(pool, balanced_tree=False).query(self.points[people], k, workers=-1)
            found = places.reshape(len(people), k)
        else:
            from sklearn.neighbors import NearestNeighbors

            search = NearestNeighbors(n_neighbors=k, algorithm="brute").fit(pool)
            found = search.kneighbors(self.points[people], return_distance=False)
        return np.asarray(found if others is None else others[found])

    def tiles(self, people: Ints) -> Iterator[tuple[slice, slice, Floats]]:
        """The distances from `people` to everyone, a piece at a time."""
        for start in range(0, len(self.points), _TILE_COLUMNS):
            columns = slice(start, start + _TILE_COLUMNS)
            pool = self.points[columns].astype(float)
            for top in range(0, len(people), _TILE_ROWS):
                rows = slice(top, top + _TILE_ROWS)
                yield rows, columns, self._between(self.points[people[rows]].astype(float), pool)

    def apart(self, first: Ints, second: Ints) -> Floats:
        """The distance within each pair."""
        if self.metric == "euclidean":
            return np.asarray(np.linalg.norm(self.points[first].astype(float) - self.points[second], axis=1))
        return np.array(
            [self._between(self.points[[i]], self.points[[j]])[0, 0] for i, j in zip(first, second, strict=True)]
        )

    def _between(self, some: Floats, others: Floats) -> Floats:
        if self.metric == "euclidean":
            # |a - b|**2 = |a|**2 + |b|**2 - 2 a.b is one matrix product, which is faster than `cdist`.
            squares = np.einsum("ij,ij->i", others, others) + (-2 * some) @ others.T
            squares += np.einsum("ij,ij->i", some, some)[:, None]
            return np.asarray(np.sqrt(np.maximum(squares, 0, out=squares), out=squares))
        try:
            return np.asarray(cdist(some, others, self.metric))
        except (ValueError, TypeError) as error:
            raise InputError(
                f"The distance failed ({error}). Give a SciPy metric's name, or a function of two rows."
            ) from error


def _coordinates(numbers: Floats, metric: DistanceMetric, *, scale: bool) -> Floats:
    """(people, 1) for a number. If it has gaps, they take the mean, and a second column flags them."""
    missing = np.isnan(numbers)
    centre = numbers[~missing].mean()
    filled = np.where(missing, centre, numbers)
    if scale:
        filled = (filled - centre) / (numbers[~missing].std() or 1)
    elif metric == "euclidean":
        # Centring changes no Euclidean distance, and keeps large numbers from losing their digits.
        filled = filled - centre
    return np.column_stack([filled, missing]) if missing.any() else filled[:, None]
