"""Whose each row is. Rows that share an id stay together in samples and splits, and count as one in a variance."""

from dataclasses import dataclass

import numpy as np

from evenhand.data.cells import Factor
from evenhand.stats.bounds import Bools, Floats, Ints


@dataclass(frozen=True)
class People:
    """The person behind each row. Methods take `rows`, the places of some rows, and arrays of the same length."""

    codes: Ints | None
    """Each row's id as a whole number, or None if every row is a different person."""

    def shuffled(self, rows: Ints, rng: np.random.Generator) -> Ints:
        """The rows, person by person in a random order, so that the first so many are a sample of people."""
        if self.codes is None:
            return rng.permutation(rows)
        ids, person = np.unique(self.codes[rows], return_inverse=True)
        turn = rng.permutation(len(ids))[person]
        return rows[np.lexsort((rng.random(len(rows)), turn))]

    def in_first_half(self, rows: Ints) -> Bools:
        """Deal people into two halves, in the order in which they come."""
        if self.codes is None:
            return np.asarray(np.arange(len(rows)) % 2 == 0)
        _, first_row, person = np.unique(self.codes[rows], return_index=True, return_inverse=True)
        turn = np.argsort(np.argsort(first_row))
        return np.asarray(turn[person] % 2 == 0)

    def halves(self, rows: Ints) -> tuple[Ints, Ints]:
        """The rows of each half."""
        first = self.in_first_half(rows)
        return rows[first], rows[~first]

    def one_row_each(self, rows: Ints) -> Ints:
        """Each person's first row, in order."""
        if self.codes is None:
            return rows
        _, first_row = np.unique(self.codes[rows], return_index=True)
        return rows[np.sort(first_row)]

    def count_by(self, rows: Ints, key: Factor) -> Ints:
        """How many people have a row at each level of a key."""
        levels = key.codes[rows]
        if self.codes is not None:
            levels = np.unique(self.codes[rows] * len(key.levels) + levels) % len(key.levels)
        return np.bincount(levels, minlength=len(key.levels))

    def rows_of(self, chosen: Ints, among: Ints) -> Ints:
        """All the rows, `among` some, of the people who have a `chosen` row."""
        if self.codes is None:
            return chosen
        return among[np.isin(self.codes[among], self.codes[chosen])]

    def are_same(self, rows: Ints, others: Ints) -> Bools:
        """Whether rows are of one person. The arguments broadcast."""
        if self.codes is None:
            return np.asarray(rows == others)
        return np.asarray(self.codes[rows] == self.codes[others])

    def variance(self, rows: Ints, influence: Floats) -> float:
        """The variance of a sum of the rows' influences: the sum of the squares of each person's total."""
        if self.codes is not None:
            influence = np.bincount(self.codes[rows], influence).astype(float)
        return float((influence**2).sum())

    def design_effect(self, rows: Ints, influence: Floats) -> float:
        """How many times that variance exceeds the one of independent rows. It is at least 1.

        Rows that do not vary show no correlation, so each person's are then taken to be copies.
        """
        if self.codes is None or not len(rows):
            return 1.0
        if not np.abs(influence).max() > 1e-12:
            influence = np.ones(len(rows))
        return max(self.variance(rows, influence) / float((influence**2).sum()), 1.0)
