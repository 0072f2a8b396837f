"""A column of ids as one code for each person. Values that `id_of` takes as equal share a code."""

import re
import sys
from typing import Any

import numpy as np

from evenhand.data.cells import Factor
from evenhand.data.hashing import NO_ID, Hashes, hash_ids, hash_integers
from evenhand.data.placeholders import is_placeholder
from evenhand.data.source import IdCodes
from evenhand.errors import option, quoted

_DIGIT = re.compile("[0-9]")


def from_integers(ids: np.ndarray) -> IdCodes:
    """Code an array of integers."""
    least, greatest = (int(ids.min()), int(ids.max())) if len(ids) else (0, 0)
    if greatest - least < 2 * len(ids) and ids.dtype.itemsize >= 4:
        codes = (ids - least if least else ids).astype(np.intp, copy=False)
        levels = np.arange(least, greatest + 1, dtype=ids.dtype)
    elif pandas := sys.modules.get("pandas"):
        codes, levels = pandas.factorize(ids)
    else:
        levels, codes = np.unique(ids, return_inverse=True)
    return IdCodes(codes, hash_integers(levels.astype(np.int64) if levels.dtype.itemsize < 8 else levels))


def from_factor(ids: Factor, *, placeholders: bool) -> IdCodes:
    """Code values of any type, whose levels may be several spellings of one id. `placeholders` count as blanks."""
    hashes = hash_ids(ids.levels)
    unknown = _placeholder_levels(ids) if placeholders else []
    hashes[unknown] = NO_ID
    words = tuple(sorted({ids.levels[level].strip() for level in unknown}))
    return merged(ids.codes, hashes)._replace(placeholders=words)


def _placeholder_levels(ids: Factor) -> list[int]:
    # Most ids have a digit, mostly at the end, which is far quicker to find than a placeholder.
    unusual = [i for i, level in enumerate(ids.levels) if isinstance(level, str) and not level[-1:].isdigit()]
    words = [i for i in unusual if not _DIGIT.search(ids.levels[i])]
    unknown = [i for i in words if ids.levels[i].strip() and is_placeholder(ids.levels[i])]
    if not unknown:
        return []
    rows = np.bincount(ids.codes, minlength=len(ids.levels))
    return [i for i in unknown if rows[i]]


def placeholder_note(column: str, ids: IdCodes) -> str:
    """Which words were read as no id, and how to turn that off."""
    verb = "was" if len(ids.placeholders) == 1 else "were"
    return (
        f'In "{column}", {quoted(ids.placeholders)} {verb} read as a missing id. '
        f"If such a value is one person's id, use {option('missing', {column: []})}."
    )


def merged(codes: np.ndarray, hashes: Hashes) -> IdCodes:
    """Give one code to levels that have the same hash."""
    in_order = np.sort(hashes)
    if (in_order[1:] != in_order[:-1]).all():
        return IdCodes(codes, hashes)
    distinct, renumbered = np.unique(hashes, return_inverse=True)
    return IdCodes(renumbered[codes], distinct)


def blank_rows(ids: IdCodes) -> np.ndarray | None:
    """Which rows have no id, or None if there is no such level."""
    blank = ids.hashes == NO_ID
    return blank[ids.codes] if blank.any() else None


def plain_integers(column: Any) -> np.ndarray | None:
    """The column as an array of integers, if it is held as one and has no gaps."""
    held_as = str(getattr(column, "dtype", getattr(column, "type", ""))).lower()
    if not held_as.startswith(("int", "uint")) or "128" in held_as or np.ma.is_masked(column):
        return None
    array = np.asarray(column)
    return array if array.dtype.kind in "iu" else None
