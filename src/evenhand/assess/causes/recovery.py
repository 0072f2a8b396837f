"""Recovering a protected attribute from features: rules are learnt on half the rows, and scored on the rest."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from evenhand.assess.causes.coding import coarse, exact, level_means
from evenhand.assess.causes.people import People
from evenhand.assess.causes.results import Proxy
from evenhand.data.cells import Factor
from evenhand.data.rows import Feature, take
from evenhand.errors import InputError
from evenhand.metrics.gaps import estimate
from evenhand.parts import changed
from evenhand.stats.bounds import Bounds, Floats, Ints
from evenhand.stats.calibration import auc
from evenhand.stats.design import Totals
from evenhand.stats.overlap import overlapping_counts

ROWS_FOR_PAIRS = 20_000
ROWS_FOR_TREES = 30_000
_FEWEST_PEOPLE = 10
_MOST_CLASSES = 10
_MOST_PAIRS = 5
_MOST_BINS = 64
_MEMBERS = 1
"""The place of a class's own people on the last axis of a table of ranks."""


class _Fit(NamedTuple):
    """How well a table's rows predict the class."""

    log_likelihood: float
    """Doubled, so that differences are G statistics."""
    parameters: int


@dataclass(frozen=True)
class Target:
    """One attribute to recover, with the rows to learn from and to test on."""

    name: str
    classes: Ints
    """Each row's class. The groups that are too small to test share the last."""
    members: Floats
    """(rows, classes) indicators of the classes that are tested."""
    reference: int | None
    """The class that each other is told apart from. Without one, each is told apart from all the rest."""
    people: People
    train: Ints
    test: Ints
    alpha: float

    @classmethod
    def of(cls, name: str, key: Factor, reference: int | None, people: People, order: Ints, alpha: float) -> "Target":
        """Deal the people whose attribute is known, in a random `order`, into two halves. `reference` is a level."""
        known = key.flags(lambda level: level is not None)
        order = order[known[order]]
        train, test = people.halves(order)
        sizes = np.minimum(people.count_by(train, key), people.count_by(test, key))
        largest = np.argsort(-sizes, kind="stable")[:_MOST_CLASSES].tolist()
        if reference is not None and sizes[reference] < _FEWEST_PEOPLE:
            raise InputError(
                f'The reference "{key.levels[reference]}" needs about {2 * _FEWEST_PEOPLE} people or more. Choose a '
                "larger group."
            )
        if reference is not None and reference not in largest:
            largest[-1] = reference
        large = [level for level in largest if sizes[level] >= _FEWEST_PEOPLE]
        if len(large) < 2:
            raise InputError(
                f'"{name}" needs two groups of about {2 * _FEWEST_PEOPLE} people or more. For a number, use --bins.'
            )
        class_of_level = np.full(len(key.levels), len(large))
        class_of_level[large] = np.arange(len(large))
        classes = class_of_level[key.codes]
        only_two = classes[order].max() == 1
        tested = 1 if only_two else len(large)  # Two classes mirror each other.
        members = (classes[:, None] == np.arange(tested)).astype(float)
        against = None if reference is None or only_two else large.index(reference)
        return cls(name, classes, members, against, people, train, test, alpha)

    def recover(self, features: Mapping[str, Feature], seed: int) -> tuple[list[Proxy], Proxy]:
        """Each feature and each pair that leaks only together, and then all of them at once."""
        coded = {name: self._best_coding(feature) for name, feature in features.items()}
        singles = {
            name: self._proxy([name], self._by_table(factor, self.train, self.test), len(coded))
            for name, factor in coded.items()
        }
        found = list(singles.values())

        steps = 8 if len(self.train) > 2000 else 4
        rough = {name: coarse(feature, steps) for name, feature in features.items()}
        for first, second in self._promising_pairs(rough):
            crossed = _crossed(rough[first], rough[second])
            pair = self._proxy([first, second], self._by_table(crossed, self.train, self.test), len(coded))
            apart = sum(singles[name].strength.value or 0 for name in (first, second))
            if pair.established and (pair.strength.low or 0) > apart:
                found.append(pair)
        together = self._proxy(list(features), self._by_trees(features, coded, seed), checks=1)
        # With few rows, trees on every feature may learn less than a table of one. All of them hold what any one does.
        strongest = max([together, *(one for one in found if one.established)], key=lambda one: one.strength.value or 0)
        return found, changed(strongest, features=together.features)

    def _proxy(self, names: Sequence[str], ranks: Totals, checks: int) -> Proxy:
        """The mean of each class's `2 * AUC - 1` against the rest or the reference, by the classes' sizes."""
        sizes = ranks.people[..., _MEMBERS].sum(1)
        shares = sizes / sizes.sum()
        areas = _areas(ranks)

        def strength(tail: float) -> Bounds:
            return areas(tail).map(lambda area: (2 * area @ shares - 1).clip(0, 1))

        return Proxy(
            group=self.name,
            features=tuple(names),
            strength=estimate(strength(self.alpha / 2)),
            established=bool(strength(self.alpha / 2 / checks).low > 0),
        )

    def _ranked(self, predicted: Floats, codes: Ints, rows: Ints) -> Totals:
        """(classes, ranks, 2) counts of other people and of members, from (levels, classes) predictions."""
        tested = [one for one in range(predicted.shape[1]) if one != self.reference]
        if self.reference is not None:
            chances = predicted.clip(1e-6)
            predicted = chances / (chances + chances[:, [self.reference]])
        ranks = [np.unique(predicted[:, one].round(12), return_inverse=True)[1] for one in tested]
        distinct = max(rank.max() for rank in ranks) + 1
        tables = np.empty((len(ranks), distinct, 2))
        design_effects = np.ones(len(ranks))
        classes = self.classes[rows]
        for place, (one, rank) in enumerate(zip(tested, ranks, strict=True)):
            compared = slice(None) if self.reference is None else np.isin(classes, (one, self.reference))
            cell = 2 * rank[codes[compared]] + (classes[compared] == one)
            tables[place] = np.bincount(cell, minlength=2 * distinct).reshape(distinct, 2)
            if self.people.codes is not None:
                influence = _influence_on_area(tables[place]).ravel()[cell]
                design_effects[place] = self.people.design_effect(rows[compared], influence)
        if self.people.codes is None:
            return Totals.counted(tables)
        return overlapping_counts(tables, design_effects[:, None, None])

    def _by_table(self, factor: Factor, train: Ints, test: Ints) -> Totals:
        """Rank the test rows by each class's share among the training rows with the same level."""
        return self._ranked(level_means(factor, train, self.members), factor.codes[test], test)

    def _best_coding(self, feature: Feature) -> Factor:
        """Whole numbers may be amounts or, like ZIP codes, names. The training rows decide which."""
        if isinstance(feature, Factor):
            return feature
        binned = coarse(feature, int(np.clip(len(self.train) ** 0.4, 4, _MOST_BINS)))
        has_fractions = (np.nan_to_num(feature[self.train[:2000]]) % 1).any()
        if has_fractions:
            return binned

        def total_area(factor: Factor) -> float:
            ranks = self._by_table(factor, *self.people.halves(self.train))
            return float(np.nansum(_areas(ranks)(0.5).value))

        return max(binned, exact(feature), key=total_area)

    def _promising_pairs(self, rough: Mapping[str, Factor]) -> list[tuple[str, str]]:
        """The pairs that say more about the attribute than their two parts do, on the training rows.

        What a pair adds to its parts is a G statistic, which is standardised as a chi-squared variable would be.
        """
        rows = self.people.one_row_each(self.train)[:ROWS_FOR_PAIRS]
        classes = self.classes[rows]
        class_count = int(self.classes.max()) + 1
        codes = {name: factor.codes[rows] for name, factor in rough.items()}

        def fit(cell: Ints) -> _Fit:
            """`cell` is each row's flat place in a (levels, classes) table."""
            levels = cell.max() // class_count + 1
            table = np.bincount(cell, minlength=levels * class_count).reshape(levels, class_count)
            sizes = table.sum(1)
            log_likelihood = 2 * float(xlogy(table, table).sum() - xlogy(sizes, sizes).sum())
            return _Fit(log_likelihood, int(np.count_nonzero(sizes)) * (class_count - 1))

        cells = {name: values * class_count + classes for name, values in codes.items()}
        null = fit(classes)
        alone = {name: fit(cell) for name, cell in cells.items()}
        scored = []
        for a, b in itertools.combinations(codes, 2):
            cells_of_b = class_count * len(rough[b].levels)
            joint = fit(codes[a] * cells_of_b + cells[b])
            gain = joint.log_likelihood - alone[a].log_likelihood - alone[b].log_likelihood + null.log_likelihood
            freedom = max(joint.parameters - alone[a].parameters - alone[b].parameters + null.parameters, 1)
            scored.append(((gain - freedom) / np.sqrt(2 * freedom), a, b))
        scored.sort(reverse=True)
        return [(a, b) for z, a, b in scored[:_MOST_PAIRS] if z > 3]

    def _by_trees(self, features: Mapping[str, Feature], coded: Mapping[str, Factor], seed: int) -> Totals:
        """Rank the test rows by boosted trees on every feature."""
        from sklearn.ensemble import HistGradientBoostingRegressor

        train = self.train[:ROWS_FOR_TREES]
        test = self.test[:ROWS_FOR_TREES]
        rows = np.concatenate([train, test])
        inputs: list[Floats] = []
        for name, feature in features.items():
            part = take(feature, rows)
            if isinstance(part, Factor):
                inputs.append(coarse(part, 32).codes.astype(float))
                many_names = len(coded[name].levels) > 16
            else:
                inputs.append(np.nan_to_num(part, nan=-1e300))
                many_names = len(coded[name].levels) > _MOST_BINS + 2  # More than binning gives: they are codes.
            if many_names:
                inputs.append(self._target_encoded(coded[name], train, test))
        table = np.column_stack(inputs)
        train_inputs, test_inputs = np.split(table, [len(train)])
        trees = HistGradientBoostingRegressor(max_iter=40, learning_rate=0.2, early_stopping=False, random_state=seed)
        predicted = [trees.fit(train_inputs, member[train]).predict(test_inputs) for member in self.members.T]
        return self._ranked(np.column_stack(predicted), np.arange(len(test)), test)

    def _target_encoded(self, factor: Factor, train: Ints, test: Ints) -> Floats:
        """(train and test rows, classes): each class's share among other people of that level."""
        first = self.people.in_first_half(self.train)
        for_train = np.empty((len(train), self.members.shape[1]))
        for half in (first, ~first):
            served = half[: len(train)]
            for_train[served] = level_means(factor, self.train[~half], self.members)[factor.codes[train[served]]]
        for_test = level_means(factor, self.train, self.members)[factor.codes[test]]
        return np.concatenate([for_train, for_test])


def _areas(ranks: Totals) -> Callable[[float], Bounds]:
    """Each class's AUC from a (classes, ranks, 2) table, as a function of the error rate of each bound."""
    return auc(ranks, np.zeros(1))[0]


def _influence_on_area(table: Floats) -> Floats:
    """What one row in each cell of a (ranks, 2) table adds to the error of its AUC (DeLong's placements)."""
    sizes = table.sum(0).clip(1)
    share = table / sizes
    below = np.cumsum(share, axis=0) - share / 2
    placement = np.stack([1 - below[:, 1], below[:, 0]], axis=-1)
    area = share[:, 1] @ placement[:, 1]
    return np.asarray((placement - area) / sizes)


def _crossed(first: Factor, second: Factor) -> Factor:
    """A level for each combination of two factors' levels."""
    width = len(second.levels)
    return Factor(first.codes * width + second.codes, range(len(first.levels) * width))
