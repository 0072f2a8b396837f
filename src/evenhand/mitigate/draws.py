"""Random draws that belong to a person, so that a decision repeats in any batch and any order."""

import hashlib
import struct
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from evenhand.data.arrays import column_at, id_array
from evenhand.data.ids import id_of
from evenhand.data.memory import factorize
from evenhand.data.values import text_of
from evenhand.errors import InputError
from evenhand.mitigate.containers import row_count, rows_of
from evenhand.stats.bounds import Bools, Floats, Ints

if TYPE_CHECKING:
    from evenhand.mitigate.people import People

Bits = TypeVar("Bits", int, np.ndarray)
"""One person's 64 bits, or an array of many people's."""
_ALL_BITS = 2**64 - 1
_BLAKE2B = hashlib.blake2b(digest_size=8)
"""Copied for each text, which is quicker than setting up another."""
NO_ID = "Some ids are missing. Every person needs one, since it fixes their draw."


def _mix(bits: Bits) -> Bits:
    """SplitMix64's finaliser. Saved rules depend on it, so it may never change."""
    bits = ((bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9) & _ALL_BITS
    bits = ((bits ^ (bits >> 27)) * 0x94D049BB133111EB) & _ALL_BITS
    mixed: Bits = bits ^ (bits >> 31)
    return mixed


def _text_bits(text: str | None) -> int:
    hasher = _BLAKE2B.copy()
    hasher.update(str(text).encode("utf-8", "replace"))
    return int.from_bytes(hasher.digest(), "little")


def _id_bits(value: Any) -> int:
    return _text_bits(id_of(value))


def _number_bits(values: Any) -> np.ndarray:
    numbers = np.asarray(values, dtype=float) + 0.0  # -0.0 becomes 0.0
    return np.where(np.isnan(numbers), np.uint64(1), numbers.view(np.uint64))


def _bits(column: Any, of: Callable[[Any], int]) -> np.ndarray:
    codes, levels = factorize(column)
    return np.array([of(level) for level in levels], dtype=np.uint64)[codes]


def _cell_bits(value: Any) -> int:
    if text_of(value) is None:
        return 1
    if isinstance(value, int | float | np.number | np.bool_):
        return int(_number_bits([value])[0])
    return _text_bits(text_of(value))


def _placed(bits: np.ndarray, columns: Any) -> np.ndarray:
    """A hash of values together with their columns' positions. It is 0 for a value of 0."""
    return _with_position(bits, _mix(np.asarray(columns, dtype=np.uint64).reshape(-1) + np.uint64(1)))


def _with_position(bits: Bits, position_bits: Bits) -> Bits:
    odd_factor = 2 * position_bits + 1
    combined: Bits = ((bits * odd_factor) & _ALL_BITS) ^ _mix(bits)
    return _mix(combined)


def row_keys(X: Any) -> np.ndarray:
    """A hash of each row's values that does not depend on the container. Zeros add nothing, as in a sparse matrix."""
    keys = np.zeros(row_count(X), dtype=np.uint64)
    if hasattr(X, "tocoo"):
        cells = X.tocoo()
        np.add.at(keys, cells.row, _placed(_number_bits(cells.data), cells.col))
        return keys
    if hasattr(X, "columns"):
        columns = [column_at(X, i) for i in range(X.shape[1])]
    else:
        columns = list(np.array(X, dtype=object if isinstance(X, list) else None).reshape(len(keys), -1).T)
    for i, column in enumerate(columns):
        values = np.asarray(column)
        is_numeric = values.dtype.kind in "biuf"
        keys += _placed(_number_bits(values) if is_numeric else _bits(values, _cell_bits), i)
    return keys


def _id_keys(ids: Any, rows: Ints) -> np.ndarray:
    keys = _bits(id_array(ids)[rows], _id_bits)
    if (keys == _id_bits(None)).any():
        raise InputError(NO_ID)
    return keys


def decide(chances: Floats, X: Any, ids: Any, seed: int) -> Bools:
    """Positive decisions, drawn by id if there are ids and otherwise by the row."""
    decisions = chances >= 1
    if len(unsure := np.flatnonzero((chances > 0) & ~decisions)):
        keys = row_keys(rows_of(X, unsure)) if ids is None else _id_keys(ids, unsure)
        decisions[unsure] = _draws(keys, _mix(int(seed) + 1)) / 2.0**53 < chances[unsure]
    return decisions


def _draws(keys: Bits, seed_bits: int) -> Bits:
    """Whole numbers that are uniform below 2**53."""
    draws: Bits = _mix((keys + seed_bits) & _ALL_BITS) >> 11
    return draws


class SingleDraws:
    """The draws of `decide`, from 0 to 1, for people who come one at a time."""

    def __init__(self, seed: int) -> None:
        self._seed_bits = _mix(int(seed) + 1)
        self._first_column_bits = _mix(1)
        self._no_id = _id_bits(None)

    def by_id(self, id: Any) -> float | None:
        """The draw for an id, or None if it is missing."""
        key = _id_bits(id)
        return None if key == self._no_id else _draws(key, self._seed_bits) / 2.0**53

    def by_score(self, score: float) -> float:
        """The draw for a row that holds only a score."""
        bits = int.from_bytes(struct.pack("<d", score + 0.0), "little")
        return _draws(_with_position(bits, self._first_column_bits), self._seed_bits) / 2.0**53


def heavily_tied(people: "People") -> bool:
    """Whether so many people in a group have identical rows that one shared draw would move its rate."""
    if people.ids is not None:
        return False
    rows = np.arange(0, len(people), max(len(people) // 4000, 1))
    group = people.group[rows]
    keys = row_keys(rows_of(people.X, rows)) + group.astype(np.uint64)
    _, first, tied = np.unique(keys, return_index=True, return_counts=True)
    group_size = np.bincount(group)[group[first]]
    return bool(((tied >= 10) & (tied > 0.02 * group_size)).any())
