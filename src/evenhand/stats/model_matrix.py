"""A regression's matrix of predictors, held as codes and small tables so that wide models stay cheap."""

import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from evenhand.stats.bounds import Bools, Floats, Ints

_REDUNDANT = 1e-9
"""A column is redundant if the earlier ones leave less than this share of its sum of squares."""
_BLOCK = 32_768
_CACHED_CELLS = 65_536


@dataclass(frozen=True)
class Lookup:
    """Columns that depend only on a row's code: row `i` holds `table[codes[i]]`."""

    codes: Ints
    table: Floats
    """(levels, columns)."""

    def totals(self, amounts: Floats) -> Floats:
        """(levels,): the sum of `amounts` over the rows of each code."""
        return _sums(self.codes, amounts, len(self.table))


@dataclass(frozen=True)
class ModelMatrix:
    """The columns of each lookup in turn, and then some plain columns."""

    lookups: Sequence[Lookup]
    plain: Floats
    """(columns, rows)."""

    @property
    def rows(self) -> int:
        return int(self.plain.shape[1])

    @functools.cached_property
    def places(self) -> list[slice]:
        """The columns of each lookup, and last those of `plain`."""
        widths = [*(lookup.table.shape[1] for lookup in self.lookups), len(self.plain)]
        return [slice(*ends) for ends in itertools.pairwise([0, *itertools.accumulate(widths)])]

    @property
    def width(self) -> int:
        return int(self.places[-1].stop)

    def times(self, coefficients: Floats) -> Floats:
        """X b."""
        total: Floats = coefficients[self.places[-1]] @ self.plain
        for lookup, place in zip(self.lookups, self.places, strict=False):
            total += (lookup.table @ coefficients[place]).take(lookup.codes)
        return total

    def totals(self, amounts: Floats) -> Floats:
        """X' a."""
        coded = [lookup.totals(amounts) @ lookup.table for lookup in self.lookups]
        return np.concatenate([*coded, self.plain @ amounts])

    def gram(self, weights: Floats) -> Floats:
        """X' diag(w) X. Two lookups meet in a cross-table of their codes, whatever their number of columns."""
        gram = np.zeros((self.width, self.width))
        last = self.places[-1]
        widest = max((len(lookup.table) for lookup in self.lookups), default=0)
        codes = [lookup.codes.astype(np.min_scalar_type(widest**2)) for lookup in self.lookups]  # Narrow is quick.
        for i, first in enumerate(self.lookups):
            gram[self.places[i], self.places[i]] = (first.table.T * first.totals(weights)) @ first.table
            for j, second in enumerate(self.lookups[i + 1 :], i + 1):
                shape = len(first.table), len(second.table)
                crossed = _sums(codes[i] * shape[1] + codes[j], weights, shape[0] * shape[1])
                gram[self.places[i], self.places[j]] = first.table.T @ crossed.reshape(shape) @ second.table
        by_level = [np.zeros((len(lookup.table), len(self.plain))) for lookup in self.lookups]
        for start in range(0, self.rows, _BLOCK):
            block = slice(start, start + _BLOCK)
            weighted = np.ascontiguousarray((self.plain[:, block] * weights[block]).T)
            gram[last, last] += self.plain[:, block] @ weighted
            for lookup, sums in zip(self.lookups, by_level, strict=True):
                sums += indicators(lookup.codes[block], len(sums)) @ weighted
        for lookup, place, sums in zip(self.lookups, self.places, by_level, strict=False):
            gram[place, last] = lookup.table.T @ sums
        return np.triu(gram) + np.triu(gram, 1).T

    def dense(self, rows: slice = slice(None)) -> Floats:
        """(rows, columns): the matrix written out."""
        coded = [lookup.table.take(lookup.codes[rows], axis=0) for lookup in self.lookups]
        return np.hstack([*coded, self.plain[:, rows].T])

    def quadratic(self, middle: Floats) -> Floats:
        """The diagonal of X M X', in blocks that fit the processor's cache."""
        found = np.empty(self.rows)
        step = max(_CACHED_CELLS // self.width, 256)
        for start in range(0, self.rows, step):
            block = slice(start, start + step)
            rows = self.dense(block)
            found[block] = ((rows @ middle) * rows).sum(axis=1)
        return found


def _sums(codes: Ints, amounts: Floats, size: int) -> Floats:
    """As `bincount`, without its pass to find the range of the codes."""
    sums = np.zeros(size)
    np.add.at(sums, codes, amounts.astype(float, copy=False))
    return sums


def indicators(codes: Ints, levels: int) -> sparse.csc_array:
    """(levels, rows): multiplying by it sums rows by their codes."""
    return sparse.csc_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1)), shape=(levels, len(codes)))


def independent_columns(gram: Floats, order: Sequence[int]) -> Bools:
    """Which columns add something to those before them in `order`, by a Cholesky factoring that skips the rest."""
    ordered = gram[np.ix_(order, order)]
    factor = np.zeros_like(ordered)
    kept = np.zeros(len(gram), dtype=bool)
    for i, column in enumerate(order):
        left = ordered[i:, i] - factor[i:, :i] @ factor[i, :i]
        if left[0] > _REDUNDANT * ordered[i, i]:
            factor[i:, i] = left / np.sqrt(left[0])
            kept[column] = True
    return kept


def inverse_of(gram: Floats, kept: Bools) -> Floats:
    """The inverse of a Gram matrix on some columns, with zeros for the others. What is all but singular is huge."""
    chosen = np.ix_(kept, kept)
    scale = np.sqrt(np.maximum(gram[chosen].diagonal(), 1e-30))
    scales = np.outer(scale, scale)
    inverse = np.zeros_like(gram)
    inverse[chosen] = np.linalg.inv(gram[chosen] / scales + 1e-13 * np.eye(len(scale))) / scales
    return inverse
