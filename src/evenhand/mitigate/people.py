"""The rows of a fit, their checks, and how they are split."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from evenhand.data.arrays import person_codes
from evenhand.errors import InputError
from evenhand.metrics.table import Group
from evenhand.mitigate.containers import rows_of
from evenhand.stats.bounds import Bools, Floats, Ints
from evenhand.stats.design import Totals


@dataclass(frozen=True)
class People:
    """The rows of a fit. For a classifier, `y` is 1 for the positive class."""

    X: Any
    y: np.ndarray
    group: Ints
    groups: Sequence[Group]
    weight: Floats | None = None
    ids: np.ndarray | None = None
    labelled: Bools | None = None
    """Whose label is known, unless everyone's is. For the others, `y` is 0 or a stand-in, and no evidence."""
    label_chances: Floats | None = None
    """With stand-ins, `y` where it is known, and elsewhere the chance that it is 1."""

    def __len__(self) -> int:
        return len(self.y)

    @property
    def unlabelled_rows(self) -> int:
        return 0 if self.labelled is None else int(np.count_nonzero(~self.labelled))

    def with_labels(self) -> "People":
        """Those whose label is known."""
        if self.labelled is None:
            return self
        return replace(self.take(np.flatnonzero(self.labelled)), labelled=None, label_chances=None)

    @property
    def has_both_labels(self) -> bool:
        """Whether each label is known to be that of someone with weight."""
        return bool(self.totals(self.labelled).sum(0).all())

    @property
    def fully_known(self) -> Bools:
        """For each group, whether none of its attributes is missing."""
        return np.array([None not in group.values() for group in self.groups])

    @functools.cached_property
    def clusters(self) -> Ints | None:
        """Each row's person, numbered from 0 in order of appearance. None without ids."""
        return None if self.ids is None else person_codes(self.ids)

    @property
    def distinct_ids(self) -> int | None:
        """How many different people the rows are of. None without ids."""
        return None if self.clusters is None else int(self.clusters.max(initial=-1)) + 1

    def take(self, rows: Ints) -> "People":
        """Some of them."""
        return replace(
            self,
            X=rows_of(self.X, rows),
            y=self.y[rows],
            group=self.group[rows],
            weight=None if self.weight is None else self.weight[rows],
            ids=None if self.ids is None else self.ids[rows],
            labelled=None if self.labelled is None else self.labelled[rows],
            label_chances=None if self.label_chances is None else self.label_chances[rows],
        )

    def without_features(self) -> "People":
        """The same people with an X of no columns, which costs nothing to take rows from."""
        return replace(self, X=np.empty((len(self), 0)))

    def split(self, shares: Sequence[float], seed: int) -> list["People"]:
        """Random parts with these shares of each group's people. A person's rows stay together."""
        return [self.take(rows) for rows in self.parts(shares, seed)]

    def parts(self, shares: Sequence[float], seed: int) -> list[Ints]:
        """The rows of `split`. Someone with rows in several groups is dealt with the group of their first."""
        if self.clusters is None:
            part = _deal(self.group, shares, seed)
        else:
            _, first_rows = np.unique(self.clusters, return_index=True)
            part = _deal(self.group[first_rows], shares, seed)[self.clusters]
        return [np.flatnonzero(part == i) for i in range(len(shares))]

    def folds(self, count: int, seed: int) -> list[Ints]:
        """The held-out rows of each fold, balanced by label. A person's rows stay together."""
        if self.distinct_ids in (None, len(self)):
            from sklearn.model_selection import StratifiedKFold  # Thresholds on bare scores never load it.

            splitter = StratifiedKFold(count, shuffle=True, random_state=seed)
            return [held_out for _, held_out in splitter.split(self.y, self.y)]
        by_label = replace(self, group=self.y)
        return [rows for rows in by_label.parts([1 / count] * count, seed) if len(rows)]

    def totals(self, decisions: np.ndarray | None = None) -> Floats:
        """(groups, labels) sums of weights, or of the weights of positive decisions, which may be chances."""
        if decisions is None:
            return self._everyone
        return self._summed(decisions if self.weight is None else self.weight * decisions)

    def tabulate(self, *decisions: Bools) -> Totals:
        """The (groups, labels, ...) table that intervals need, with one more axis for each set of decisions."""
        cell = self._cell
        shape = [len(self.groups), 2]
        for positive in decisions:
            cell = 2 * cell + positive
            shape.append(2)
        return Totals.of_people(cell, math.prod(shape), self.weight, cluster=self.clusters).reshape(*shape)

    @functools.cached_property
    def _cell(self) -> Ints:
        """Each person's place in a flattened (groups, labels) table."""
        return np.asarray(2 * self.group + self.y)

    @functools.cached_property
    def _everyone(self) -> Floats:
        return self._summed(self.weight)

    def _summed(self, amounts: np.ndarray | None) -> Floats:
        return np.bincount(self._cell, amounts, 2 * len(self.groups)).reshape(-1, 2).astype(float)


def _deal(group: Ints, shares: Sequence[float], seed: int) -> Ints:
    """A random part for each person, so that every part holds its share of every group."""
    shuffled = np.random.default_rng(seed).permutation(len(group))
    order = shuffled[np.argsort(group[shuffled].astype(np.int16), kind="stable")]
    sizes = np.bincount(group)
    starts = np.cumsum(sizes) - sizes
    rank_in_group = np.arange(len(group)) - np.repeat(starts, sizes)
    quantile = (rank_in_group + 0.5) / np.repeat(sizes, sizes)
    part = np.empty(len(group), dtype=np.intp)
    part[order] = np.searchsorted(np.cumsum(shares)[:-1], quantile, side="right")
    return part


def labelled_among(labels: np.ndarray) -> Bools | None:
    """`People.labelled`, for labels that are NaN where they are unknown."""
    is_known = ~np.isnan(labels)
    return None if is_known.all() else is_known


def checked_weights(sample_weight: Any) -> Floats:
    """The weights as floats, if they can be weights."""
    weight = np.asarray(sample_weight, dtype=float)
    if not (np.isfinite(weight).all() and weight.min() >= 0 and weight.max() > 0):
        raise InputError("Every sample_weight must be finite and zero or more, and they cannot all be zero.")
    return weight


def checked_scores(scores: Floats) -> Floats:
    """The scores, if everyone has one."""
    if unusable := np.count_nonzero(~np.isfinite(scores)):
        raise InputError(f"{unusable:,} scores are missing or infinite. Every person needs one.")
    return scores


def check_class_weights(people: People, classes: np.ndarray) -> None:
    """Refuse weights that leave nothing of one of the `classes`: the negative one, then the positive."""
    if people.weight is not None and not (by_label := people.totals(people.labelled).sum(0)).all():
        weightless = classes[by_label.argmin()]
        raise InputError(f'sample_weight is zero for the whole class "{weightless}". Both classes need weight.')
