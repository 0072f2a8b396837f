"""How each factor enters the regression: as categories, as a straight line, or as a curve with any sharp cuts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr, ndtri

from evenhand.data.cells import Factor
from evenhand.data.rows import Feature
from evenhand.stats.bounds import Floats, Ints
from evenhand.stats.model_matrix import Lookup, ModelMatrix, independent_columns, inverse_of
from evenhand.stats.sandwich import Sample

_MOST_PIECES = 12
_EVENTS_PER_COLUMN = 10
_SAMPLED_ROWS = 100_000
_QUANTILES = np.union1d(np.linspace(0, 1, 161), ndtr(np.linspace(-4, 4, 65)))
"""Where a number is cut into the narrow bins on which its curve is tabulated. The tails get more."""
_BLOCK = 16_384
_HEAP = 0.05
"""A single value that this share of the rows have, such as no debt, is free to leave the curve."""
_SURE_CUT = 16.0
"""The score statistic, a chi-square, from which a step is added."""


@dataclass(frozen=True)
class Term:
    """One factor's columns."""

    name: str
    feature: Feature
    lookup: Lookup | None = None
    """Its categories, its curve, or the flag of its missing values."""
    line: Floats | None = None
    """The number in standard deviations, and 0 where it is missing."""
    bends: bool = False
    cuts: tuple[float, ...] = ()
    """The outcome steps between each of these values and the next one above it."""

    @property
    def plain(self) -> list[Floats]:
        """The columns that are not in its lookup."""
        if self.line is None:
            return []
        return [self.line, *((np.asarray(self.feature) > cut).astype(float) for cut in self.cuts)]

    def levels(self, count: Floats) -> Factor:
        """Its categories, or narrow bins of its numbers."""
        if isinstance(self.feature, Factor):
            return self.feature
        if self.bends and self.lookup is not None:
            return Factor(self.lookup.codes, range(len(self.lookup.table)))
        bins = _Bins.of(self.feature, count)
        return Factor(bins.codes, range(bins.size + 1))


def events_in(sample: Sample) -> float:
    """What limits the size of a model: the people, or for a decision those who got the rarer one."""
    people = float(sample.count.sum() if sample.clusters is None else sample.clusters.max() + 1)
    if not sample.is_binary:
        return people
    positives = float(sample.count @ sample.outcome)
    return min(positives, float(sample.count.sum()) - positives, people)


def terms_of(features: dict[str, Feature], straight: Sequence[str], sample: Sample) -> list[Term]:
    """A term for each factor. Curves get more pieces as the data can bear them."""
    events = events_in(sample)
    curves = sum(not isinstance(feature, Factor) and name not in straight for name, feature in features.items())
    affordable = events / (_EVENTS_PER_COLUMN * max(curves, 1))
    pieces = int(np.clip(min(events ** (1 / 3) / 1.5, affordable), 2, _MOST_PIECES))
    terms = []
    for name, feature in features.items():
        if isinstance(feature, Factor):
            terms.append(Term(name, feature, _categories(feature.codes, len(feature.levels))))
            continue
        feature = np.ascontiguousarray(feature)  # A column of a frame may be strided, and it is read many times.
        if name in straight:
            blank = np.isnan(feature)
            flag = _categories(blank.astype(np.intp), 2) if blank.any() else None
            terms.append(Term(name, feature, flag, _standardised(feature)))
        else:
            curve = _curve(_Bins.of(feature, sample.count), sample.count, pieces, events)
            terms.append(Term(name, feature, curve, _standardised(feature), bends=True))
    return terms


def matrix_of(terms: Sequence[Term], sample: Sample, reference: int) -> tuple[ModelMatrix, list[list[int]]]:
    """The model's matrix, and the columns of each term.

    Column `g` is the flag of group `g`, except that the reference's is the constant.
    """
    table = np.eye(sample.groups)
    table[:, reference] = 1
    lookups = [Lookup(sample.group, table), *(term.lookup for term in terms if term.lookup is not None)]
    plain = [term.plain for term in terms]
    stacked = np.array([column for columns in plain for column in columns]).reshape(-1, len(sample.group))
    matrix = ModelMatrix(lookups, stacked)
    places = iter(matrix.places[1:])
    start = matrix.places[-1].start
    owned = []
    for term, columns in zip(terms, plain, strict=True):
        coded = slice(0, 0) if term.lookup is None else next(places)
        owned.append([*range(start, start + len(columns)), *range(coded.start, coded.stop)])
        start += len(columns)
    return matrix, owned


def _categories(codes: Ints, levels: int) -> Lookup:
    """A flag for each value that occurs, but the commonest."""
    sizes = np.bincount(codes, minlength=levels)
    flagged = sizes > 0
    flagged[sizes.argmax()] = False
    return Lookup(codes, np.eye(levels)[:, flagged])


def _standardised(values: Floats) -> Floats:
    blank = np.isnan(values)
    known = values[~blank] if blank.any() else values
    if not len(known) or known.min() == known.max():
        return np.zeros(len(values))
    line: Floats = (values - known.mean()) / known.std()
    line[blank] = 0
    return line


@dataclass(frozen=True)
class _Bins:
    """A number cut into narrow ranges. Missing values have the code `size`."""

    codes: Ints
    size: int
    heaps: Ints
    """The bins that hold one common value alone."""

    @classmethod
    def of(cls, values: Floats, count: Floats) -> "_Bins":
        sampled = np.flatnonzero(~np.isnan(values))
        if len(sampled) > _SAMPLED_ROWS:
            sampled = sampled[np.random.default_rng(0).integers(len(sampled), size=_SAMPLED_ROWS)]
        distinct, place = np.unique(values[sampled], return_inverse=True)
        people = np.bincount(place, count[sampled])
        common = distinct[people >= max(_HEAP * people.sum(), 10)]
        edges = distinct
        if len(distinct) > len(_QUANTILES):
            quantiles = distinct[np.searchsorted(np.cumsum(people), _QUANTILES * (people.sum() - 1), side="right")]
            edges = np.unique(np.concatenate([quantiles, common, np.nextafter(common, np.inf)]))
        starts = np.append(edges[1:], np.nan)  # NaN sorts last, so missing values get the last code.
        return cls(_places(starts, values), len(starts), _places(starts, common))


def _places(starts: Floats, values: Floats) -> Ints:
    """`searchsorted` to the right, in `starts` that end with NaN. Bisecting a block at once has no branch to guess."""
    levels = len(starts).bit_length()
    padded = np.pad(starts, (0, 2**levels - len(starts)), constant_values=np.nan)
    places = np.zeros(len(values), dtype=np.intp)
    for start in range(0, len(values), _BLOCK):
        block, place = values[start : start + _BLOCK], places[start : start + _BLOCK]
        for level in reversed(range(levels)):
            place += (padded[2**level - 1 :].take(place) <= block) * 2**level
    places[np.isnan(values)] = len(starts)
    return places


def _curve(bins: _Bins, count: Floats, pieces: int, events: float) -> Lookup | None:
    """A natural cubic spline in the normal score of a number's rank, which no skew or outlier can distort.

    A number with few values gets a flag for each instead.
    """
    sizes = np.bincount(bins.codes, count, bins.size + 1)
    known, has_blanks = sizes[:-1], sizes[-1] > 0
    if np.count_nonzero(known) <= 2 and not has_blanks:
        return None
    if np.count_nonzero(known) <= 2 * pieces:
        return _categories(bins.codes, bins.size + 1)
    ranks = (np.cumsum(known) - known / 2) / known.sum()
    scores = ndtri(ranks.clip(1e-9, 1 - 1e-9))
    outermost = -ndtri(np.clip(5 / events, 0.001, 0.1))
    wanted = np.linspace(-outermost, outermost, pieces + 1)
    occupied = scores[known > 0]
    knots = np.unique(occupied[np.abs(occupied - wanted[:, None]).argmin(axis=1)])
    spline = np.vstack([_natural_spline(scores, knots), np.zeros(len(knots) - 1)])
    flagged = [*bins.heaps[:pieces], *([bins.size] if has_blanks else [])]
    return Lookup(bins.codes, np.hstack([spline, np.eye(bins.size + 1)[:, flagged]]))


def _natural_spline(points: Floats, knots: Floats) -> Floats:
    """(points, knots - 1): the splines that are 1 at one knot after the first, 0 at the rest, and flat outside."""
    if len(knots) < 2:
        return np.zeros((len(points), 0))

    def powers(at: Floats) -> Floats:
        cubes = np.maximum(at[:, None] - knots[:-1], 0) ** 3 / (knots[-1] - knots[:-1])
        return np.column_stack([np.ones(len(at)), at, cubes[:, :-1] - cubes[:, -1:]])

    return np.asarray((powers(points.clip(knots[0], knots[-1])) @ np.linalg.inv(powers(knots)))[:, 1:])


def with_next_cut(term: Term, sample: Sample, residual: Floats, variance: Floats) -> Term:
    """The term with a step where the weighted residuals surely show one that its curve cannot follow.

    Each edge between bins gets a score test. The step then goes where the running sum of residuals peaks near the best.
    """
    if not term.bends or term.lookup is None or term.line is None:
        return term
    lookup, values = term.lookup, np.asarray(term.feature)
    statistics = _step_statistics(lookup, term.plain, residual, variance)
    edge = int(statistics.argmax())
    if statistics[edge] < _SURE_CUT:
        return term
    first, last = max(edge - 2, 0), min(edge + 3, len(statistics) - 1)
    near = (lookup.codes >= first) & (lookup.codes <= last)
    if not sample.is_binary:  # An amount may be noisier here than elsewhere.
        noise = (residual[near] ** 2 / sample.count[near]).sum() / variance[near].sum()
        if statistics[edge] < _SURE_CUT * noise:
            return term
    distinct, place = np.unique(values[near], return_inverse=True)
    running = lookup.totals(residual)[:first].sum() + np.cumsum(np.bincount(place, residual[near]))
    cut = float(distinct[np.abs(running).argmax()])
    return term if cut in term.cuts else replace(term, cuts=(*term.cuts, cut))


def _step_statistics(lookup: Lookup, plain: list[Floats], residual: Floats, variance: Floats) -> Floats:
    """The chi-square of a step after each bin, given a factor's own columns. The bin of missing values is last."""
    size = len(lookup.table)
    table = np.column_stack([np.ones(size), lookup.table])
    information = lookup.totals(variance)
    gram = ModelMatrix([Lookup(lookup.codes, table)], np.array(plain)).gram(variance)
    by_bin = np.column_stack([table * information[:, None], *(lookup.totals(variance * column) for column in plain)])
    steps = np.tri(size, size - 1, -1).T
    steps[:, -1] = 0
    crossed = steps @ by_bin
    inverse = inverse_of(gram, independent_columns(gram, range(len(gram))))
    unfollowed = np.maximum(steps @ information - ((crossed @ inverse) * crossed).sum(axis=1), 0)
    return np.asarray((steps @ lookup.totals(residual)) ** 2 / (unfollowed + 1e-6 * information.sum() + 1e-300))
