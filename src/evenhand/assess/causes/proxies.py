"""`evenhand.proxies`: how well the features give a protected attribute away."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
from scipy.special import xlogy

from evenhand.assess.causes.channels import channels_of
from evenhand.assess.causes.coding import coarse, exact, level_means
from evenhand.assess.causes.models import Model, rows_with_outcomes
from evenhand.data.cells import Factor
from evenhand.data.columns import Names
from evenhand.data.options import Options
from evenhand.data.rows import Feature, take
from evenhand.data.tally import DECISION, LABEL
from evenhand.data.values import fold
from evenhand.errors import InputError
from evenhand.metrics.gaps import estimate
from evenhand.parts import Json
from evenhand.result import DictRecord, check_confidence
from evenhand.stats.bounds import Bounds, Floats, Ints
from evenhand.stats.calibration import auc

MAX_FEATURES = 500
_FEWEST, _MOST_CLASSES, _MOST_PAIRS = 10, 10, 5
_FOR_PAIRS, _FOR_TREES = 20_000, 30_000


class Proxies(DictRecord):
    """The result of `evenhand.proxies`."""

    kind = "proxies"

    @property
    def proxies(self) -> list[Json]:
        """Single features and pairs, strongest first. `to_dict()["together"]` has all features at once."""
        return list(self.to_dict()["proxies"])


def proxies(
    data: Any,
    groups: Names,
    features: Names = None,
    *,
    model: Any = None,
    pos_label: Any = None,
    categorical: Names = None,
    confidence: float = 0.95,
    seed: int = 0,
    **options: Unpack[Options],
) -> Proxies:
    """Measure how well each feature, pair of features and all together recover each protected attribute.

    Strength is `2 * AUC - 1` on the half of the rows that was held out: 0 is chance and 1 is full recovery.
    Given decisions, scores or a model, the result also splits their gap among the features.

    Parameters
    ----------
    features : list of str, optional
        The default is the model's inputs, or else every column with no other part.
    model : estimator, function or "module:attribute", optional
        Makes the decisions, at `threshold` or 0.5, if the data has none.
    pos_label : optional
        The model's positive class, unless it is 1, true or yes.
    categorical : list of str, optional
        Numeric columns that are codes.
    seed : int
        Fixes which rows are held out.

    Examples
    --------
    >>> data = {"sex": ["f", "m"] * 50, "title": ["Ms", "Mr"] * 50, "city": ["a", "a", "b", "b"] * 25}
    >>> best = proxies(data, groups="sex").proxies[0]
    >>> best["features"], best["strength"]["value"]
    (['title'], 1.0)
    """
    alpha = check_confidence(confidence)
    rows, model_name = rows_with_outcomes(
        "proxies", data, groups, features, categorical, Model.named(model, pos_label), options
    )
    outcome = rows.outcome(DECISION) if DECISION in rows.cells.keys else rows.cells.sums.get("score")
    found: Json = {"proxies": [], "together": [], "channels": []}
    order = np.random.default_rng(seed).permutation(len(rows))
    for group in rows.columns.grouped().groups:
        usable = {name: f for name, f in rows.features.items() if fold(name) != fold(group)}
        if not 0 < len(usable) <= MAX_FEATURES:
            raise InputError(
                f"There are {len(usable):,} features. Name from 1 to {MAX_FEATURES} with --feature (in Python, "
                f"features=)."
            )
        target = _Target.of(group, rows.cells.keys[group], order, alpha)
        singles, together = target.recover(usable, seed)
        found["proxies"] += singles
        found["together"].append(together)
        if outcome is not None:
            labels = rows.outcome(LABEL) if rows.columns.label else None
            found["channels"].append(channels_of(group, rows.cells.keys[group], usable, outcome, labels, order, alpha))
    found["proxies"].sort(key=lambda proxy: -proxy["strength"]["value"])
    if len(rows) > 2 * _FOR_PAIRS:
        rows.notes.append(
            f"Pairs were screened on a random {_FOR_PAIRS:,} rows, and all features together were fitted and tested "
            f"on up to "
            f"{_FOR_TREES:,} each. The intervals are for those samples."
        )
    settings = {"features": list(rows.features), "model": model_name}
    return Proxies(rows.heading(**settings, confidence=confidence, seed=seed) | found)


@dataclass(frozen=True)
class _Target:
    """One attribute to recover, with the rows to learn from and to test on."""

    name: str
    classes: Ints
    members: Floats
    """One column for each class that is large enough to test."""
    train: Ints
    test: Ints
    alpha: float

    @classmethod
    def of(cls, name: str, key: Factor, order: Ints, alpha: float) -> "_Target":
        order = order[key.flags(lambda level: level is not None)[order]]
        train, test = order[::2], order[1::2]
        sizes = np.minimum(*(np.bincount(key.codes[part], minlength=len(key.levels)) for part in (train, test)))
        large = [i for i in np.argsort(-sizes, kind="stable")[:_MOST_CLASSES].tolist() if sizes[i] >= _FEWEST]
        if len(large) < 2:
            raise InputError(
                f'"{name}" needs two groups of about {2 * _FEWEST} people or more. For a number, use --bins.'
            )
        place = np.full(len(key.levels), len(large))
        place[large] = np.arange(len(large))
        classes = place[key.codes]
        tested = len(large) if len(large) > 2 or classes[order].max() > 1 else 1  # Two classes mirror each other.
        return cls(name, classes, (classes[:, None] == np.arange(tested)).astype(float), train, test, alpha)

    def recover(self, features: Mapping[str, Feature], seed: int) -> tuple[list[Json], Json]:
        """Each feature and each pair that leaks only together, and then all of them at once."""
        coded = {name: self._best_coding(feature) for name, feature in features.items()}
        found: dict[tuple[str, ...], Json] = {
            (name,): self._entry([name], self._by_table(factor, self.train, self.test), len(coded))
            for name, factor in coded.items()
        }
        rough = {name: coarse(feature, 8 if len(self.train) > 2000 else 4) for name, feature in features.items()}
        for a, b in self._promising_pairs(rough):
            width = len(rough[b].levels)
            both = Factor(rough[a].codes * width + rough[b].codes, range(len(rough[a].levels) * width))
            entry = self._entry([a, b], self._by_table(both, self.train, self.test), len(coded))
            if entry["established"] and entry["strength"]["low"] > sum(
                found[name,]["strength"]["value"] for name in (a, b)
            ):
                found[a, b] = entry
        return list(found.values()), self._entry(list(features), self._by_trees(features, coded, seed), 1)

    def _entry(self, names: Sequence[str], tables: Floats, checks: int) -> Json:
        """The mean of each class's strength against the rest, by the classes' sizes."""
        bounds, share = auc(tables, tables, np.zeros(1))[0], tables[..., 1].sum(1) / tables[..., 1].sum()

        def strength(tail: float) -> Bounds:
            return bounds(tail).map(lambda area: (2 * area @ share - 1).clip(0, 1))

        return {
            "group": self.name,
            "features": list(names),
            "strength": estimate(strength(self.alpha / 2)).to_dict(),
            "established": bool(strength(self.alpha / 2 / checks).low > 0),
        }

    def _ranked(self, predicted: Floats, codes: Ints, rows: Ints) -> Floats:
        """(classes, ranks, 2) counts of other people and members, for predictions that are given by level."""
        ranks = [np.unique(column.round(12), return_inverse=True)[1] for column in predicted.T]
        width = 2 * (max(rank.max() for rank in ranks) + 1)
        counts = [
            np.bincount(2 * rank[codes] + (self.classes[rows] == i), minlength=width) for i, rank in enumerate(ranks)
        ]
        return np.reshape(counts, (len(ranks), -1, 2)).astype(float)

    def _by_table(self, factor: Factor, train: Ints, test: Ints) -> Floats:
        return self._ranked(level_means(factor, train, self.members), factor.codes[test], test)

    def _best_coding(self, feature: Feature) -> Factor:
        """Whole numbers may be amounts or, like ZIP codes, names. The training rows decide which."""
        if isinstance(feature, Factor):
            return feature
        binned = coarse(feature, int(np.clip(len(self.train) ** 0.4, 4, 64)))
        if (np.nan_to_num(feature[self.train[:2000]]) % 1).any():
            return binned
        tables = (
            (factor, self._by_table(factor, self.train[::2], self.train[1::2])) for factor in (binned, exact(feature))
        )
        return max(tables, key=lambda one: np.nansum(auc(one[1], one[1], np.zeros(1))[0](0.5).value))[0]

    def _promising_pairs(self, rough: Mapping[str, Factor]) -> list[tuple[str, str]]:
        """The pairs that say more about the attribute than their two parts do, on the training rows."""
        rows = self.train[:_FOR_PAIRS]
        classes, kinds = self.classes[rows], int(self.classes.max()) + 1
        codes = {name: factor.codes[rows] for name, factor in rough.items()}

        def evidence(index: Ints) -> tuple[float, int]:
            table = np.bincount(index, minlength=(index.max() // kinds + 1) * kinds).reshape(-1, kinds)
            sizes = table.sum(1)
            return 2 * float(xlogy(table, table).sum() - xlogy(sizes, sizes).sum()), int(np.count_nonzero(sizes)) * (
                kinds - 1
            )

        inner = {name: values * kinds + classes for name, values in codes.items()}
        nothing, alone, scored = evidence(classes), {name: evidence(index) for name, index in inner.items()}, []
        for a, b in itertools.combinations(codes, 2):
            joint = evidence(codes[a] * (kinds * len(rough[b].levels)) + inner[b])
            gain, freedom = (joint[i] - alone[a][i] - alone[b][i] + nothing[i] for i in (0, 1))
            scored.append(((gain - max(freedom, 1)) / np.sqrt(2 * max(freedom, 1)), a, b))
        return [(a, b) for z, a, b in sorted(scored, reverse=True)[:_MOST_PAIRS] if z > 3]

    def _by_trees(self, features: Mapping[str, Feature], coded: Mapping[str, Factor], seed: int) -> Floats:
        from sklearn.ensemble import HistGradientBoostingRegressor

        train, test = self.train[:_FOR_TREES], self.test[:_FOR_TREES]
        rows = np.concatenate([train, test])
        inputs: list[Floats] = []
        for name, feature in features.items():
            part = take(feature, rows)
            inputs.append(
                np.nan_to_num(coarse(part, 32).codes if isinstance(part, Factor) else part, nan=-1e300).astype(float)[
                    :, None
                ]
            )
            if len((factor := coded[name]).levels) > 16 and (isinstance(part, Factor) or len(factor.levels) > 66):
                # Many values enter as the attribute's rate among their other rows, never a row's own.
                rates = np.empty((len(rows), self.members.shape[1]))
                for half in (0, 1):
                    rates[half : len(train) : 2] = level_means(factor, self.train[1 - half :: 2], self.members)[
                        factor.codes[train[half::2]]
                    ]
                rates[len(train) :] = level_means(factor, self.train, self.members)[factor.codes[test]]
                inputs.append(rates)
        table = np.hstack(inputs)
        trees = HistGradientBoostingRegressor(max_iter=40, learning_rate=0.2, early_stopping=False, random_state=seed)
        predicted = np.column_stack(
            [trees.fit(table[: len(train)], y[train]).predict(table[len(train) :]) for y in self.members.T]
        )
        return self._ranked(predicted, np.arange(len(test)), test)
