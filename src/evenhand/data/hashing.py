"""One hash of ids for every engine and every release, so that a person falls in the same bucket in each tally.

The hash is that of the UTF-8 text which `id_of` gives: each byte times a constant for its place from the end, summed
and then mixed. Saved tallies depend on it, so any change needs a new `HASH`.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evenhand.data.ids import id_of
from evenhand.stats.bounds import Ints

Hashes = NDArray[np.uint64]

HASH = "evenhand-1"
BUCKETS = 256
NO_ID = 0
"""The hash of a blank."""

_TEXTS_AT_A_TIME = 1 << 13
"""Few enough that their bytes stay in the processor's cache."""


def mixed(numbers: np.ndarray) -> Hashes:
    """Scramble whole numbers one to one, by the last step of the SplitMix64 generator. Zero stays zero."""
    bits = numbers.astype(np.uint64)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


def bucket_of(hashes: Hashes) -> NDArray[np.uint8]:
    """Each hash's bucket, which is its first byte."""
    return (hashes >> np.uint64(56)).astype(np.uint8)


def hash_ids(values: Sequence[Any]) -> Hashes:
    """The hash of each value as an id.

    >>> bucket_of(hash_ids([24, 24.0, " 24.00", "024"])).tolist()
    [168, 168, 168, 36]
    """
    hashes = np.empty(len(values), dtype=np.uint64)
    for start in range(0, len(values), _TEXTS_AT_A_TIME):
        block = slice(start, start + _TEXTS_AT_A_TIME)
        hashes[block] = _hash_block(values[block])
    return hashes


def hash_integers(numbers: np.ndarray) -> Hashes:
    """`hash_ids` for an array of integers, without writing them out."""
    negative = numbers < 0
    rest = np.abs(numbers).astype(np.uint64)
    digits = len(str(rest.max(initial=0)))
    constants = _place_constants(digits + 1)
    sums = np.zeros(len(numbers), dtype=np.uint64)
    length = np.zeros(len(numbers), dtype=np.uint8)
    for place in range(digits):
        has_digit = (rest > 0) | (place == 0)
        higher = rest // np.uint64(10)
        character = rest - higher * np.uint64(10) + np.uint64(ord("0"))
        sums += character * constants[place] * has_digit
        length += has_digit
        rest = higher
    sums[negative] += np.uint64(ord("-")) * constants[length[negative]]
    return mixed(sums)


def _hash_block(values: Sequence[Any]) -> Hashes:
    text = _joined_if_plain(values)
    if text is None:
        text = "\0".join(id_of(value) or "" for value in values)
    characters = np.frombuffer(f"{text}\0".encode(errors="replace"), dtype=np.uint8)
    ends = np.flatnonzero(characters == 0)
    lengths = np.diff(ends, prepend=-1)
    # Each closing zero byte gets the place -1, and adds nothing.
    places: Ints = np.repeat(ends - 1, lengths) - np.arange(len(characters))
    terms = _place_constants(int(lengths.max()))[places] * characters
    return mixed(np.add.reduceat(terms, ends - lengths + 1))


def _joined_if_plain(values: Sequence[Any]) -> str | None:
    """The values with a zero byte between them, if each is text that `id_of` would surely leave as it is."""
    try:
        text = "\0".join(values)
    except TypeError:
        return None
    if not text.isascii() or ".0" in text:
        return None
    blanks = np.count_nonzero(np.frombuffer(text.encode(), dtype=np.uint8) <= ord(" "))
    return text if blanks == len(values) - 1 else None


def _place_constants(places: int) -> Hashes:
    return mixed(np.arange(1, places + 1)) | np.uint64(1)
