"""Whether two parts of a table, such as files or sheets, hold the same records.

Equal rows prove little: a sex and a decision are in every file, and a panel has the same people each year. So each test
here sets what the parts share against what different records would share by chance.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from evenhand.data.hashing import Hashes
from evenhand.stats.bounds import Ints

FEWEST_SHARED = 5
"""Fewer rows in common are never held against two parts."""
_SMALLEST_SHARE = 0.01
"""Repeats in a smaller share of the smaller part could hardly move a rate."""
_DISTINCT_IN_A_KEY = 0.98
_LOG_ODDS_AGAINST_CHANCE = 18
_MOST_STATUSES = 4
_FEWEST_IN_A_SUM, _COINCIDENCE = 20, 0.005
_EDITS_WITH_A_KEY, _EDITS_WITHOUT = 2 / 3, 1 / 3
"""How often a later export may change a cell, as a share of how often two different records differ in it."""


class Roles(NamedTuple):
    """What some columns are for, by their position in a `Sample`."""

    used: Sequence[int]
    """Those that the job reads."""
    counters: Sequence[int]
    """Those that number the rows, starting again in each part."""
    key: int | None
    """The one that may tell records apart."""


@dataclass(frozen=True)
class Sample:
    """The distinct rows of a part. In a large table they are chosen by their values, so every part gives the same."""

    cells: Hashes
    """Rows, in the order of their keys, by columns. Equal values of one column have equal hashes."""
    times: Ints
    """How often each row is there."""

    @property
    def size(self) -> int:
        """The number of rows, repeats included."""
        return int(self.times.sum())

    def rows(self, without: Sequence[int] = ()) -> Hashes:
        """A hash of each row, but for some columns."""
        hashes: Hashes = np.delete(self.cells, list(without), axis=1).sum(axis=1, dtype=np.uint64)
        return hashes

    def counts(self, values: Hashes) -> dict[int, int]:
        """How many rows have each of the values, of which there is one for each distinct row."""
        distinct, codes = np.unique(values, return_inverse=True)
        return dict(zip(distinct.tolist(), np.bincount(codes, self.times).astype(int).tolist(), strict=True))

    def lone(self, values: Hashes) -> Ints:
        """The rows whose value no other row has."""
        _, first, codes = np.unique(values, return_index=True, return_inverse=True)
        rows: Ints = first[np.bincount(codes, self.times) == 1]
        return rows

    def has_key(self, column: int | None) -> bool:
        """Whether a column tells the rows apart."""
        return column is not None and len(np.unique(self.cells[:, column])) >= _DISTINCT_IN_A_KEY * self.size


def shared_records(one: Sample, other: Sample, roles: Roles) -> int:
    """How many records two parts surely share, or 0."""
    if roles.key is not None and one.has_key(roles.key) and other.has_key(roles.key):
        shared = _shared_by_key(one, other, roles.key, roles)
    else:
        shared = _shared_by_rows(one, other, roles)
        if not shared and roles.counters:  # Each export may hold the last one, so that its row numbers are ids.
            shared = _shared_by_key(one, other, roles.counters[0], roles)
    return shared if shared >= _SMALLEST_SHARE * min(one.size, other.size) else 0


def _paired(one: Sample, ours: Hashes, other: Sample, theirs: Hashes) -> tuple[Ints, Ints]:
    """The rows of the values that each part has just once, in the same order."""
    here, there = one.lone(ours), other.lone(theirs)
    _, left, right = np.intersect1d(ours[here], theirs[there], assume_unique=True, return_indices=True)
    return here[left], there[right]


def _shared_by_key(one: Sample, other: Sample, key: int, roles: Roles) -> int:
    """The rows with the same key, if the rest of them agrees as well, but for some edits."""
    left, right = _paired(one, one.cells[:, key], other, other.cells[:, key])
    if len(left) < FEWEST_SHARED:
        return 0
    labels = [key, *roles.counters]
    ours, theirs = one.rows(labels), other.rows(labels)
    agree = ours[left] == theirs[right]
    # Parts that are sorted and numbered alike agree in long runs, whoever is in them. A neighbour then agrees too.
    in_order = np.argsort(left)
    with_a_neighbour = np.mean(ours[left[in_order]] == np.roll(theirs[right[in_order]], 1))
    chance = max(_chance_of_agreeing(ours, theirs), float(with_a_neighbour))
    if _log_odds(float(agree.mean()), chance, len(left)) < _LOG_ODDS_AGAINST_CHANCE:
        return 0
    for column in range(one.cells.shape[1]):
        before, after = one.cells[left, column], other.cells[right, column]
        if column not in labels and _is_new_event(before, after, column in roles.used, _EDITS_WITH_A_KEY):
            return 0
    return len(left)


def _shared_by_rows(one: Sample, other: Sample, roles: Roles) -> int:
    """The rows that each part has once, if there are far more than chance would give.

    Take the rows that occur twice in all. For independent samples of any two populations, the Cauchy-Schwarz inequality
    bounds the expected number that are split between them by 2 sqrt(number within one * number within the other).
    """
    ours, theirs = one.counts(one.rows(roles.counters)), other.counts(other.rows(roles.counters))
    split = sum(times == 1 and theirs.get(row) == 1 for row, times in ours.items())
    within_one = sum(times == 2 and row not in theirs for row, times in ours.items())
    within_other = sum(times == 2 and row not in ours for row, times in theirs.items())
    by_chance = 2 * math.sqrt((within_one + 4) * (within_other + 4))  # A count of 0 could have a mean of 4.
    if split <= 2 * by_chance:
        return 0
    # A table of counts is no sample: it has each row once by design. Its counts vary where the rest of a row agrees.
    for column in set(range(one.cells.shape[1])) - set(roles.counters):
        rest = [column, *roles.counters]
        left, right = _paired(one, one.rows(rest), other, other.rows(rest))
        if _is_new_event(one.cells[left, column], other.cells[right, column], column in roles.used, _EDITS_WITHOUT):
            return 0
    return split


def _is_new_event(before: Hashes, after: Hashes, is_used: bool, most_edits: float) -> bool:
    """Whether a column changes too often for paired rows to be one record, as a panel's date or a history's status."""
    changed = np.count_nonzero(before != after)
    if not changed:
        return False
    if not is_used:
        return bool(changed > len(before) / 2)
    values, times = np.unique(before, return_counts=True)
    if len(values) > _MOST_STATUSES:  # A table's empty cells stay at 0, which says nothing of how its counts change.
        telling = (before != after) | (before != values[times.argmax()])
        before, after = before[telling], after[telling]
    by_chance = len(before) * (1 - _chance_of_agreeing(before, after))
    return bool(changed >= min(most_edits * by_chance, by_chance - 2.5 * math.sqrt(by_chance)))


def _chance_of_agreeing(ours: Hashes, theirs: Hashes) -> float:
    """The chance that a value drawn from each is the same."""
    in_order = np.sort(theirs)
    equal = np.searchsorted(in_order, ours, side="right") - np.searchsorted(in_order, ours, side="left")
    return float(equal.mean()) / len(theirs)


def _log_odds(share: float, chance: float, trials: int) -> float:
    """Chernoff's bound: chance gives so high a share with a probability of at most exp(-this)."""
    if share <= chance:
        return 0
    missed = (1 - share) * math.log((1 - share) / (1 - chance)) if share < 1 else 0
    return trials * (share * math.log(share / chance) + missed)


def is_no_coincidence(counts: Sequence[int], comparisons: int) -> bool:
    """Whether different people would hardly give just these counts again, in any of some comparisons.

    Two Poisson counts with a mean of c are equal with a chance of about 1 / sqrt(4 pi c). The total is taken as given.
    """
    total = sum(counts)
    if total < _FEWEST_IN_A_SUM:
        return False
    log_chance = (math.log(4 * math.pi * total) - sum(math.log(4 * math.pi * count) for count in counts)) / 2
    return log_chance + math.log(comparisons) < math.log(_COINCIDENCE)
