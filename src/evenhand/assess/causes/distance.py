"""The distance between two people, and searches under it that never hold all pairs at once."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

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
_TILE = 1 << 22


@dataclass(frozen=True)
class Space:
    """People as points."""

    points: Floats
    metric: str | Callable[..., float]
    approximate: tuple[str, ...]
    """Categories with too many values for a column each, which are placed at seeded random directions."""

    @classmethod
    def of(cls, features: Mapping[str, Feature], weights: Mapping[str, float], metric: Any, *, scale: bool) -> "Space":
        """Numbers in standard deviations; a different category is as far as two random people are on a number."""
        size = size_of(next(iter(features.values())))
        widest = int(np.clip(1e8 // (size * len(features)), 8, 64))
        rng, approximate = np.random.default_rng(0), []
        parts: list[tuple[Floats, Any]] = []
        for name, feature in features.items():
            weight = weights.get(name, 1.0)
            if isinstance(feature, Factor):
                table = (
                    np.eye(len(feature.levels))
                    if len(feature.levels) <= widest
                    else rng.normal(size=(len(feature.levels), widest))
                )
                approximate += [name] * (len(feature.levels) > widest)
                parts.append((weight * table / np.linalg.norm(table, axis=1, keepdims=True), feature.codes))
            elif not (missing := np.isnan(feature)).all():
                centre, spread = feature[~missing].mean(), feature[~missing].std() or 1
                filled = np.where(missing, centre, feature)
                # Centring changes no Euclidean distance, and keeps large numbers from losing their digits.
                filled = (filled - centre) / spread if scale else filled - centre * (metric == "euclidean")
                parts.append((weight * np.column_stack([filled, *[missing] * bool(missing.any())]), slice(None)))
        width = sum(table.shape[1] for table, _ in parts)
        points: Any = np.empty((size, width), dtype=np.float64 if size * width <= 3e7 else np.float32)
        at = 0
        while parts:
            table, rows = parts.pop(0)
            points[:, at : (at := at + table.shape[1])] = table[rows]
        return cls(points, metric, tuple(approximate))

    def affordable(self, others: int, *, every_pair: bool = False) -> int:
        """How many people can each be compared with `others` in a few seconds."""
        if self.metric == "euclidean" and self.points.shape[1] <= _TREE_UP_TO and not every_pair:
            return 200_000
        pairs = 5e6 if callable(self.metric) else 3e8 if every_pair or self.metric != "euclidean" else 2.5e9
        return max(int(pairs / max(others, 1)), 300)

    def nearest(self, people: Ints, others: Ints | None, k: int) -> Ints:
        """For each of `people`, the rows of their `k` nearest among `others` (by default everyone), nearest first."""
        pool = self.points if others is None else self.points[others]
        if self.metric != "euclidean":
            rows = np.array_split(people, -(-len(people) * len(pool) // _TILE))
            found = np.concatenate(
                [np.argsort(self._between(self.points[part], pool), kind="stable")[:, :k] for part in rows]
            )
        elif pool.shape[1] <= _TREE_UP_TO:
            found = (
                KDTree(pool, balanced_tree=False).query(self.points[people], k, workers=-1)[1].reshape(len(people), k)
            )
        else:
            from sklearn.neighbors import NearestNeighbors

            found = (
                NearestNeighbors(n_neighbors=k, algorithm="brute")
                .fit(pool)
                .kneighbors(self.points[people], return_distance=False)
            )
        return np.asarray(found if others is None else others[found])

    def tiles(self, people: Ints) -> Iterator[tuple[slice, slice, Floats]]:
        """The distances from `people` to everyone, a piece at a time."""
        for start in range(0, len(self.points), 8192):
            columns = slice(start, start + 8192)
            pool = self.points[columns].astype(float)
            for top in range(0, len(people), 64):
                rows = slice(top, top + 64)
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
            squares = np.einsum("ij,ij->i", others, others) + (-2 * some) @ others.T
            squares += np.einsum("ij,ij->i", some, some)[:, None]
            return np.asarray(np.sqrt(np.maximum(squares, 0, out=squares), out=squares))
        try:
            return np.asarray(cdist(some, others, self.metric))
        except (ValueError, TypeError) as error:
            raise InputError(
                f"The distance failed ({error}). Give a SciPy metric's name, or a function of two rows."
            ) from error
