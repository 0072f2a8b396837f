"""Rules that need no group at decision time, as mixes of cost-sensitive classifiers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator

from evenhand.data.arrays import Missing
from evenhand.errors import InputError
from evenhand.mitigate.base import People, fit_weighted, row_count
from evenhand.mitigate.certified import CertifiedMitigator, Family, Solution
from evenhand.mitigate.draws import heavily_tied
from evenhand.mitigate.program import Goal
from evenhand.stats.bounds import Bools, Floats, Ints
from evenhand.stats.programs import best_mix, generate


@dataclass
class Inputs:
    """Some people, with each member's decisions for them once it has been asked."""

    table: Any
    size: int
    decisions: dict[int, Bools] = field(default_factory=dict)

    def of(self, member: "Member") -> Bools:
        """One member's decisions."""
        if id(member) not in self.decisions:
            self.decisions[id(member)] = np.full(self.size, member) if isinstance(member, bool) else member(self.table)
        return self.decisions[id(member)]


Member = bool | Callable[[Any], Bools]


@dataclass(frozen=True)
class Mixture:
    """Classifiers, each of which decides for a share of people."""

    members: Sequence[Member]
    shares: Sequence[float]

    @property
    def randomised(self) -> bool:
        """Whether anyone's decision can depend on a draw."""
        return len(self.members) > 1

    def chances(self, inputs: Inputs, group: Ints) -> Floats:
        """The share of the mixture that says yes."""
        votes = [share * inputs.of(member) for member, share in zip(self.members, self.shares, strict=True)]
        return np.asarray(np.sum(votes, axis=0).round(9))


class _Pool:
    """The members so far, measured on some people."""

    def __init__(self, people: People, inputs: Inputs, members: list[Member]) -> None:
        self.people, self.inputs, self.members, self.totals = people, inputs, members, people.totals()
        self._selected: list[Floats] = []

    @property
    def selected(self) -> Floats:
        self._selected += [self.people.totals(self.inputs.of(member)) for member in self.members[len(self._selected) :]]
        return np.array(self._selected)

    def program(self, goal: Goal) -> tuple[Floats, Any, Any, Floats]:
        rates = goal.rates_of(self.selected, self.totals)[..., goal.bound]
        return goal.loss(self.selected, self.totals).sum(1) / self.totals.sum(), *goal.rows([rate.T for rate in rates])

    def grow(self, goal: Goal, best: Callable[[Floats], Member], enough: float, most: int) -> None:
        if len(self.members) == 2:
            self.members.append(best(goal.row_costs(np.zeros(2 * len(goal.rates) * goal.bound.sum()), self.totals)))
        generate(
            lambda: self.program(goal),
            lambda prices: self.members.append(best(goal.row_costs(prices, self.totals))),
            enough,
            most,
        )

    def solve(self, goal: Goal, *, single: bool) -> Solution | None:
        loss, left, free, right = self.program(goal)
        if single:  # Identical rows would share one draw, so take the best member that meets the goal alone.
            rates = goal.rates_of(self.selected, self.totals)[..., goal.bound]
            gap = (
                (1 - rates.min(2) / rates.max(2).clip(1e-300)) * (rates.max(2) > 0)
                if goal.ratio
                else np.ptp(rates, axis=2)
            )
            shares = np.eye(len(loss))[np.where(gap.max(0) <= goal.slack + 1e-12, loss, np.inf).argmin()]
        else:
            mix = best_mix(loss, left, free, right)
            assert mix is not None
            shares = mix.shares
        used = np.flatnonzero(shares).tolist()
        return Solution(
            Mixture([self.members[i] for i in used], shares[used].tolist()), np.tensordot(shares, self.selected, 1)
        )


@dataclass(frozen=True)
class _Trained:
    model: Any
    positive: Any

    def __call__(self, X: Any) -> Bools:
        return np.asarray(np.asarray(self.model.predict(X)) == self.positive)


class ExponentiatedGradient(CertifiedMitigator):
    """Retrain any classifier on reweighted rows until a mix of the fits meets a limit (Agarwal et al.).

    `tolerance` bounds the gap between any two groups, not the distance from the mean. The parameters are those
    of `GroupThresholds`, but the estimator cannot be frozen.

    Parameters
    ----------
    max_iter : int
        The most fits of the estimator.

    Examples
    --------
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> X, y = [[0], [1], [2], [3]] * 2, [0, 0, 1, 1] * 2
    >>> model = ExponentiatedGradient(DecisionTreeClassifier(), confidence=None).fit(X, y, list("aaaabbbb"))
    >>> model.predict([[0], [3]]).tolist()
    [0, 1]
    """

    attribute_use = "in training only"
    max_iter: int

    def __init__(
        self,
        estimator: Any,
        constraint: str = "demographic_parity",
        tolerance: float = 0.05,
        confidence: float | None = 0.95,
        random_state: Any = 0,
        *,
        min_ratio: float | None = None,
        pos_label: Any = None,
        favorable: str | None = None,
        groups: Any = None,
        missing: Missing = None,
        false_positive_cost: float | None = None,
        false_negative_cost: float | None = None,
        max_iter: int = 40,
    ) -> None:
        self.estimator = estimator
        self.constraint = constraint
        self.tolerance = tolerance
        self.confidence = confidence
        self.random_state = random_state
        self.min_ratio = min_ratio
        self.pos_label = pos_label
        self.favorable = favorable
        self.groups = groups
        self.missing = missing
        self.false_positive_cost = false_positive_cost
        self.false_negative_cost = false_negative_cost
        self.max_iter = max_iter

    def _inputs(self, X: Any) -> Inputs:
        return Inputs(X, row_count(X))

    def _family(self, train: People, tune: People, goal: Goal) -> Family:
        if self.estimator is None or isinstance(self.estimator, FrozenEstimator):
            raise InputError(
                "ExponentiatedGradient retrains its estimator, so it cannot be frozen. For a trained model, use "
                "BlindThresholds."
            )

        def best(costs: Floats) -> Member:
            gain = -costs[train.group, train.y] * (1 if train.weight is None else train.weight)
            if (gain > 0).all() or (gain <= 0).all():
                return bool(gain[0] > 0)
            weight = np.abs(gain) / np.abs(gain).mean()
            model = fit_weighted(
                self.estimator, train.X, self._labels(gain > 0), None if np.ptp(weight) < 1e-9 else weight, self.seed_
            )
            return _Trained(model, self.classes_[self.positive_])

        pool = _Pool(train, self._inputs(train.X), [False, True])
        enough = 0.1 * max(goal.costs) / np.sqrt(len(train))  # A fraction of the loss's own sampling error.
        for share in (1,) if tune is train else (0, 0.6):
            pool.grow(
                replace(goal, slack=share * goal.slack), best, enough, self.max_iter + 1 - max(len(pool.members) - 1, 2)
            )
        self.n_iter_ = len(pool.members) - 2
        final, single = pool if tune is train else _Pool(tune, self._inputs(tune.X), pool.members), heavily_tied(tune)
        return lambda rung: final.solve(rung, single=single)


@dataclass(frozen=True)
class _Priced:
    costs: Floats

    def __call__(self, joint: Floats) -> Bools:
        return np.asarray(joint @ self.costs.ravel() < -1e-12)


class BlindThresholds(CertifiedMitigator):
    """Thresholds that need no group at decision time, because they act on the chance of each group.

    One model gives the chance of the label and another that of the group. The best rule at any prices is then
    a weighted sum of those chances, so nothing is retrained. This infers group membership on purpose; take
    legal advice before using it. The parameters are those of `GroupThresholds`.

    Parameters
    ----------
    group_estimator : classifier, optional
        Predicts the group from X. The default is a copy of `estimator`, so a frozen one needs it.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> X, y = [[0], [1], [2], [3]] * 2, [0, 0, 1, 1] * 2
    >>> model = BlindThresholds(LogisticRegression(), confidence=None).fit(X, y, list("aaaabbbb"))
    >>> model.predict([[0], [3]]).tolist()
    [0, 1]
    """

    attribute_use = "inferred from the features"
    group_estimator: Any

    def __init__(
        self,
        estimator: Any,
        constraint: str = "demographic_parity",
        tolerance: float = 0.05,
        confidence: float | None = 0.95,
        random_state: Any = 0,
        *,
        group_estimator: Any = None,
        min_ratio: float | None = None,
        pos_label: Any = None,
        favorable: str | None = None,
        groups: Any = None,
        missing: Missing = None,
        false_positive_cost: float | None = None,
        false_negative_cost: float | None = None,
    ) -> None:
        self.estimator = estimator
        self.constraint = constraint
        self.tolerance = tolerance
        self.confidence = confidence
        self.random_state = random_state
        self.group_estimator = group_estimator
        self.min_ratio = min_ratio
        self.pos_label = pos_label
        self.favorable = favorable
        self.groups = groups
        self.missing = missing
        self.false_positive_cost = false_positive_cost
        self.false_negative_cost = false_negative_cost

    def _training_share(self) -> float:
        return super()._training_share() or 0.35

    def risk_score(self, X: Any) -> Floats:
        """The model's own score, which the rule does not change."""
        features = self._features(X)
        return self._score(self.estimator_, features)

    def _inputs(self, X: Any) -> Inputs:
        """Each person's chance of each (group, label)."""
        positive = self._score(self.estimator_, X)
        joint = np.zeros((len(positive), len(self.groups_), 2))
        for labels, present, model in self.group_models_:
            chances = np.ones((len(positive), 1)) if model is None else model.predict_proba(X)
            for label in labels:
                joint[:, present, label] = chances * (positive if label else 1 - positive)[:, None]
        return Inputs(joint.reshape(len(joint), -1), len(joint))

    def _family(self, train: People, tune: People, goal: Goal) -> Family:
        learner = self.estimator if self.group_estimator is None else self.group_estimator
        if isinstance(learner, FrozenEstimator) or not all(
            hasattr(model, "predict_proba") for model in (learner, self.estimator)
        ):
            raise InputError(
                "BlindThresholds needs predict_proba, and with a frozen estimator an unfitted group_estimator= to "
                "learn the groups."
            )
        self.estimator_ = self._fit_base(self.estimator, train)
        # The group matters only for labels in a constrained rate, and for parity not by label at all.
        sides = [tuple(np.flatnonzero(rate.among.mask[:4:2]).tolist()) for rate in goal.rates]
        self.group_models_: list[tuple[tuple[int, ...], Ints, Any]] = [
            ((y,), np.zeros(1, dtype=np.intp), None) for y in (0, 1) if not any(y in side for side in sides)
        ]
        for labels in sides:
            part = train if len(labels) == 2 else train.take(np.flatnonzero(train.y == labels[0]))
            present, classes = np.unique(part.group, return_inverse=True)
            self.group_models_.append(
                (
                    labels,
                    present,
                    fit_weighted(learner, part.X, classes, part.weight, self.seed_) if len(present) > 1 else None,
                )
            )
        pool, single = _Pool(tune, self._inputs(tune.X), [False, True]), heavily_tied(tune)

        def family(rung: Goal) -> Solution | None:
            pool.grow(rung, _Priced, 0.01 * max(goal.costs) / np.sqrt(len(tune)), 150 if len(pool.members) == 2 else 30)
            return pool.solve(rung, single=single)

        return family
