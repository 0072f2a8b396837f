"""Whether a table holds rows that a saved model was trained or chosen on, told from sums over many rows.

It is a count sketch (Charikar, Chen and Farach-Colton 2002). A hash of each row's features gives it a bucket and a
sign, and each bucket keeps the sum of its signs. A row that was seen agrees with its bucket's sum by 1 on average, and
any other by 0. For one row that is lost among the bucket's others, but over hundreds it counts those that were seen.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np

from evenhand.data.cells import Factor
from evenhand.data.features import Feature
from evenhand.data.hashing import Hashes, hash_ids, mixed
from evenhand.data.values import fold
from evenhand.parts import Part
from evenhand.stats.bounds import Ints

_ROWS_A_BUCKET = 10
_MOST_BUCKETS = 2048
_ERRORS = 4
"""The standard errors by which matches must pass chance. New people do so 3 times in 100,000."""


class SeenRows(Part, frozen=True, kw_only=True):
    """A sketch of the rows whose features were like no other's."""

    features: tuple[str, ...]
    categorical: tuple[str, ...]
    sums: tuple[int, ...]
    by_chance: float
    """At most about this share of new people have the very features of one of those rows."""

    @classmethod
    def of(cls, features: Mapping[str, Feature]) -> Self:
        """From the features of the rows that trained the model or placed its cut-off."""
        keys, counts = np.unique(keys_of(list(features.values())), return_counts=True)
        unique = keys[counts == 1]
        buckets = int(np.clip(len(unique) // _ROWS_A_BUCKET, 1, _MOST_BUCKETS))
        bucket, sign = _places(unique, buckets)
        # Good and Turing: a new row repeats one that was seen once about as often as the seen rows come in pairs.
        pairs = np.count_nonzero(counts == 2)
        return cls(
            features=tuple(features),
            categorical=tuple(name for name, feature in features.items() if isinstance(feature, Factor)),
            sums=tuple(np.bincount(bucket, sign, buckets).astype(int).tolist()),
            by_chance=float(2 * (pairs + 2 * math.sqrt(pairs)) / counts.sum()),
        )

    def are_among(self, features: Sequence[Feature]) -> bool:
        """Whether a table with these features, in order, clearly holds some of the rows."""
        keys = keys_of(features)
        distinct = np.unique(keys)
        sums = np.array(self.sums, dtype=float)
        bucket, sign = _places(distinct, len(sums))
        matches = sums[bucket] @ sign
        by_chance = self.by_chance * len(keys)
        error = math.sqrt(len(distinct) * np.mean(sums**2) + by_chance)
        return bool(matches > by_chance + _ERRORS * error)


def keys_of(features: Sequence[Feature]) -> Hashes:
    """A hash of each row. Saved sketches depend on it, so it must not change."""
    first, *others = map(_hashes, features)
    keys = mixed(first + np.uint64(1))
    for hashes in others:
        keys = mixed(keys + hashes + np.uint64(1))
    return keys


def _hashes(feature: Feature) -> Hashes:
    if isinstance(feature, Factor):
        return hash_ids([None if level is None else fold(level) for level in feature.levels])[feature.codes]
    # A copy may have passed through single precision. Adding zero makes -0 into 0.
    with np.errstate(over="ignore"):
        numbers = np.where(np.isfinite(feature), feature + 0.0, np.inf).astype(np.float32)
    return numbers.view(np.uint32).astype(np.uint64)


def _places(keys: Hashes, buckets: int) -> tuple[Ints, Ints]:
    """Each key's bucket, and its sign."""
    bucket = (keys >> np.uint64(1)) % np.uint64(buckets)
    is_odd = (keys & np.uint64(1)).astype(np.intp)
    return bucket.astype(np.intp), 2 * is_odd - 1
