"""Features that are a protected attribute in another form: its dummies, its codes, or a finer version of it."""

from collections.abc import Iterable

import numpy as np

from evenhand.assess.causes.coding import coarse, exact
from evenhand.assess.causes.people import People
from evenhand.data.cells import Factor
from evenhand.data.determined import determines, typical_rows
from evenhand.data.rows import Feature, Rows, blanks_in, take
from evenhand.data.values import fold
from evenhand.stats.association import association_of
from evenhand.stats.bounds import Ints

_MOST_ROWS = 20_000
_MOST_RANGES = 200
_ROWS_IN_RANGE = 10
_BANDS = 8
_BY_CHANCE = 0.01
_LEAST_STRENGTH = 0.1
"""Cramér's V. In a large table, nearly every feature differs a little."""


def follows(feature: Feature, key: Factor) -> bool:
    """Whether a feature follows from a key, with its gaps taken as a value or else left out."""
    values = exact(feature)
    if determines(key, values):
        return True
    is_known = ~blanks_in(feature)
    has_some_gaps = len(is_known) / 2 < is_known.sum() < len(is_known)
    return bool(has_some_gaps) and determines(exact(take(key, is_known)), exact(take(values, is_known)))


def is_finer(feature: Feature, key: Factor) -> bool:
    """Whether a key can be read from a feature, as an age band can from an age."""
    return determines(in_ranges(feature), key)


def in_ranges(feature: Feature) -> Factor:
    """A category as it is, or a number in ranges that each hold several rows."""
    if isinstance(feature, Factor):
        return feature
    return coarse(feature, int(np.clip(len(feature) // _ROWS_IN_RANGE, 2, _MOST_RANGES)))


class Attribute:
    """A protected attribute of some rows, to hold their features against."""

    def __init__(self, rows: Rows, name: str) -> None:
        self._rows = rows
        self._name = name
        self._groups = rows.cells.keys[name]
        self._values = self._groups
        if name in rows.columns.bins or name in rows.columns.same:
            # The square of an age follows from the age, and not from its range.
            written = rows.source.fetch([name])[0][name]
            self._values = Factor(written.codes[rows.cells.sums["position"].astype(np.intp)], written.levels)
        self._sample = self._sampled()

    def _sampled(self) -> Ints:
        """Rows with a known group, some from each, and one for each person in it."""
        known = np.flatnonzero(self._groups.flags(lambda level: level is not None))
        groups = self._groups.codes[known]
        if len(known) > _MOST_ROWS:
            sizes = np.bincount(groups)
            quota = _MOST_ROWS / np.count_nonzero(sizes)
            drawn = np.random.default_rng(0).random(len(known)) * sizes[groups] < quota
            known, groups = known[drawn], groups[drawn]
        people = People(self._rows.clusters)
        if people.codes is None:
            return known
        return known[np.unique(people.codes[known] * len(self._groups.levels) + groups, return_index=True)[1]]

    def copies_among(self, names: Iterable[str]) -> list[str]:
        """The other features that follow from the attribute, as its dummies and its codes do."""
        keys = [self._groups] if self._values is self._groups else [self._groups, self._values]
        keys = [exact(take(key, self._sample)) for key in keys]
        return [name for name in self._others(names) if any(follows(self._feature(name), key) for key in keys)]

    def finer_among(self, names: Iterable[str]) -> list[str]:
        """The other features from which the attribute follows, as an age band does from an age."""
        groups = exact(take(self._groups, self._sample))
        return [name for name in self._others(names) if is_finer(self._feature(name), groups)]

    def differing_among(self, names: Iterable[str]) -> list[str]:
        """The other features that clearly differ between the groups, most strongly first."""
        groups = self._groups.codes[self._sample]
        found = {
            name: association_of(groups, coarse(self._feature(name), _BANDS).codes) for name in self._others(names)
        }
        level = _BY_CHANCE / max(len(found), 1)
        clear = [name for name, one in found.items() if one.p_value < level and one.strength >= _LEAST_STRENGTH]
        return sorted(clear, key=lambda name: -found[name].strength)

    def implied(self, copy: str) -> Feature:
        """The value of a copy that each row's attribute calls for."""
        feature = self._rows.features[copy]
        return take(feature, typical_rows(self._values, exact(feature)))

    def _others(self, names: Iterable[str]) -> list[str]:
        return [name for name in dict.fromkeys(names) if fold(name) != fold(self._name)]

    def _feature(self, name: str) -> Feature:
        return take(self._rows.features[name], self._sample)
