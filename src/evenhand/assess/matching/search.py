"""Exact searches among accepted files, which never hold all pairs at once.

The files that are alike to one lie in a box around it, and those that are also no stronger lie in one corner of that
box. Under the maximum norm a box is a ball, so a KD-tree lists its members. That is quick where it has few. Where it
has many, the nearest of them are soon met among the file's Euclidean neighbours. Both searches widen in turn until
one settles the answer.
"""

import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from evenhand.assess.causes.people import People
from evenhand.assess.matching.likeness import Likeness
from evenhand.stats.bounds import Bools, Floats, Ints

NOBODY = -1

_EDGE = 1 + 1e-6
"""A difference of exactly the tolerance is within it, though 0.85 - 0.80 may come out above 0.05."""
_REACH = 1 + 1e-5
"""The trees look a little further, and what they find is then checked."""
_GLANCE = 1e6
"""As a tree's `eps`, this keeps a search to the leaves that hold the centre of the box."""
_TIED = 1e-6
"""As `eps`, this skips members that tie with those found. It is too small to pull `_REACH` in to `_EDGE`."""
_SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)
_TIE_DIGITS = 9
_WIDENING = 4
_MOST_AT_ONCE = 2**19


@dataclass(frozen=True)
class Pool:
    """Accepted files, in which to seek up to `most` matches for each file, all of different people."""

    likeness: Likeness
    people: People
    most: int
    rows: Ints
    eligible: Bools
    """Which of all the files can take part, on either side."""
    signs: Floats
    """A match may be no higher on a coordinate whose sign is 1, and no lower where it is -1."""

    @classmethod
    def of(cls, likeness: Likeness, people: People, accepted: Ints, most: int) -> "Pool":
        """The pool in which any file that is alike is a match."""
        rows = _without_spare_twins(likeness, people, accepted[likeness.comparable[accepted]], most)
        return cls(likeness, people, most, rows, likeness.comparable, np.zeros_like(likeness.signs))

    def no_stronger(self) -> "Pool":
        """The pool in which a match must also be no better on any factor that has a direction."""
        eligible = self.eligible & self.likeness.strength_known
        return replace(self, rows=self.rows[eligible[self.rows]], eligible=eligible, signs=self.likeness.signs)

    def has_match(self, files: Ints) -> Bools:
        """Which files have any match."""
        found = np.zeros(len(files), dtype=bool)
        pending = self._searchable(files)
        width = 1 if self.people.codes is None else 2  # One may be the person's own.
        while len(pending):
            unsettled = []
            for piece in _pieces(pending, width):
                candidates = self._in_box(files[piece], width)
                found[piece] = self._are_matches(files[piece], candidates).any(axis=1)
                unsettled.append(piece[~found[piece] & (candidates[:, -1] != NOBODY)])
            pending = np.concatenate(unsettled)
            width *= _WIDENING
        return found

    def nearest(self, files: Ints) -> Ints:
        """(files, most): each file's matches, nearest first, then `NOBODY`. A tie goes to the earlier row."""
        found = np.full((len(files), self.most), NOBODY, dtype=np.intp)
        pending = self._searchable(files)
        width = 2 * self.most + 2
        while len(pending):
            for search in (self._from_box, self._from_neighbours):
                unsettled = [pending[:0]]
                for piece in _pieces(pending, width):
                    found[piece], is_settled = search(files[piece], width)
                    unsettled.append(piece[~is_settled])
                pending = np.concatenate(unsettled)
            width *= _WIDENING
        return found

    def _from_box(self, files: Ints, width: int) -> tuple[Ints, Bools]:
        """Which boxes have fewer than `width` members, and the best of each of those."""
        candidates = self._in_box(files, width)
        is_whole = candidates[:, -1] == NOBODY
        best = np.full((len(files), self.most), NOBODY, dtype=np.intp)
        best[is_whole] = self._best(files[is_whole], candidates[is_whole])
        return best, is_whole

    def _from_neighbours(self, files: Ints, width: int) -> tuple[Ints, Bools]:
        """The best of `width` neighbours, which are the best of all if the last neighbour is further than they are."""
        away, places = self._round_tree.query(
            self._placed(files), width, distance_upper_bound=self._furthest, workers=-1
        )
        best = self._best(files, self._rows_at(places, width))
        worst = np.linalg.norm(_differences(self.likeness, files, best[:, -1:]), axis=2)[:, 0]
        is_full = (best[:, -1] != NOBODY) & (worst + 1e-6 < away[:, -1])
        return best, is_full | np.isinf(away[:, -1])

    def _in_box(self, files: Ints, width: int) -> Ints:
        """(files, width): any members of each box, and all of them if there are fewer.

        A full search seeks the most central members, which is slow in a crowded box. There a glance finds enough.
        """
        centres = self._placed(files)
        centres[:, :-1] -= self.signs / 2
        centres *= self._stretch
        search = functools.partial(self._box_tree.query, k=width, p=np.inf, distance_upper_bound=_REACH, workers=-1)
        members = self._rows_at(search(centres, eps=_GLANCE)[1], width)
        is_short = members[:, -1] == NOBODY
        members[is_short] = self._rows_at(search(centres[is_short], eps=_TIED)[1], width)
        return members

    def _best(self, files: Ints, candidates: Ints) -> Ints:
        candidates = np.sort(candidates, axis=1)  # The first of equals is then the earliest row.
        away = distances(self.likeness, files, candidates)
        away[~self._are_matches(files, candidates)] = np.inf
        best = np.empty((len(files), self.most), dtype=np.intp)
        each = np.arange(len(files))
        for rank in range(self.most):
            place = away.argmin(axis=1)
            best[:, rank] = np.where(np.isfinite(away[each, place]), candidates[each, place], NOBODY)
            away[self.people.are_same(best[:, [rank]], candidates)] = np.inf
        return best

    def _are_matches(self, files: Ints, candidates: Ints) -> Bools:
        """(files, candidates). The trees have already kept the strata apart."""
        differences = _differences(self.likeness, files, candidates)
        fits = (np.abs(differences) <= _EDGE) & (differences * self.signs <= 0)
        is_other_person = ~self.people.are_same(files[:, None], candidates)
        return np.asarray((candidates != NOBODY) & is_other_person & fits.all(axis=2))

    def _searchable(self, files: Ints) -> Ints:
        """The places of the files that can have a match. Near ones come together, as they read the same leaves."""
        places = np.flatnonzero(self.eligible[files] & (len(self.rows) > 0))
        return places[_tree(self._placed(files[places])).indices] if len(places) else places

    def _rows_at(self, places: Ints, width: int) -> Ints:
        """A tree gives its own size where it found nobody."""
        places = places.reshape(-1, width)
        return np.where(places < len(self.rows), self.rows.take(places, mode="clip"), NOBODY)

    def _placed(self, rows: Ints) -> Floats:
        """Points with one more coordinate, which puts other strata out of reach."""
        return np.column_stack(
            [self.likeness.points.take(rows, axis=0), 2 * self._furthest * self.likeness.strata[rows]]
        )

    @property
    def _furthest(self) -> float:
        """The distance to a corner of the box."""
        return _REACH * math.sqrt(max(len(self.signs), 1))

    @property
    def _stretch(self) -> Floats:
        """A box is half as wide on a factor with a direction, so doubling that coordinate makes it a cube."""
        return np.append(1 + np.abs(self.signs), 1)

    @functools.cached_property
    def _box_tree(self) -> KDTree:
        return _tree(self._placed(self.rows) * self._stretch)

    @functools.cached_property
    def _round_tree(self) -> KDTree:
        return _tree(self._placed(self.rows)) if self.signs.any() else self._box_tree


def _without_spare_twins(likeness: Likeness, people: People, rows: Ints, most: int) -> Ints:
    """Of files at one point, only the first few people's can be chosen. A tree would visit the rest in vain."""
    is_common = _may_be_common(likeness.points[rows], most + 1)
    rare, rows = rows[~is_common], rows[is_common]
    values = np.column_stack([likeness.points[rows], likeness.strata[rows]])
    as_bytes = np.ascontiguousarray(values).view(f"V{values.itemsize * values.shape[1]}").ravel()
    _, point = np.unique(as_bytes, return_inverse=True)
    if people.codes is not None:
        _, firsts = np.unique(people.codes[rows] * len(rows) + point, return_index=True)
        firsts.sort()
        rows, point = rows[firsts], point[firsts]
    order = np.argsort(point, kind="stable")
    turn = np.arange(len(rows)) - np.searchsorted(point[order], point[order])
    kept = rows[order[turn <= most]]  # One more than `most`, as one may be the person's own.
    return np.sort(np.concatenate([rare, kept]))


def _may_be_common(points: Floats, times: int) -> Bools:
    """Flags every point that occurs more than `times`, and a few others. Counting hashes is quicker than sorting."""
    hashes = np.zeros(len(points), dtype=np.uint64)
    for coordinate in points.view(np.uint64).T:
        hashes = (hashes ^ coordinate) * _SCRAMBLE
        hashes ^= hashes >> 32
    buckets = (hashes % (2 * len(points) + 1)).astype(np.intp)
    return np.asarray(np.bincount(buckets)[buckets] > times)


def distances(likeness: Likeness, files: Ints, others: Ints) -> Floats:
    """(files, others): the root mean square of the differences, in tolerances. Matches are from 0 to 1 apart."""
    squares = (_differences(likeness, files, others) ** 2).sum(axis=2)
    return np.asarray(np.sqrt(squares / max(likeness.points.shape[1], 1)).round(_TIE_DIGITS))


def _differences(likeness: Likeness, files: Ints, others: Ints) -> Floats:
    return likeness.points.take(others, axis=0) - likeness.points.take(files, axis=0)[:, None]


def _tree(points: Floats) -> KDTree:
    return KDTree(points, leafsize=32, balanced_tree=False)


def _pieces(places: Ints, width: int) -> Iterator[Ints]:
    step = max(_MOST_AT_ONCE // width, 1)
    for start in range(0, len(places), step):
        yield places[start : start + step]
