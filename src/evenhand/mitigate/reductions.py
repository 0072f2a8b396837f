"""Rules that need no group at decision time, as mixes of cost-sensitive classifiers."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.frozen import FrozenEstimator

from evenhand.data.arrays import Missing
from evenhand.errors import InputError
from evenhand.mitigate.base import fit_weighted, row_count
from evenhand.mitigate.certified import CertifiedMitigator, Family, Solution
from evenhand.mitigate.draws import heavily_tied
from evenhand.mitigate.mixtures import Inputs, Member, Pool
from evenhand.mitigate.mixtures import Mixture as Mixture  # Pickled models may look for it here.
from evenhand.mitigate.people import People
from evenhand.mitigate.program import Goal, counted_labels
from evenhand.stats.bounds import Bools, Floats, Ints


@dataclass(frozen=True)
class _Trained:
    """A member that is a fitted classifier."""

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
        reference: Any = None,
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
        self.reference = reference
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
        pool = Pool(train, self._inputs(train.X))
        enough = 0.1 * max(goal.costs) / np.sqrt(len(train))  # A fraction of the loss's own sampling error.
        # A certified fit climbs a ladder of stricter goals, so it needs members that serve those.
        slacks = [goal.slack] if tune is train else [0, 0.6 * goal.slack]
        for slack in slacks:
            fits_left = self.max_iter - max(pool.learnt, 1)  # The first fit is made in any case.
            pool.grow(replace(goal, slack=slack), lambda costs: self._learn(train, costs), enough, fits_left)
        self.n_iter_ = pool.learnt
        tuned = pool if tune is train else Pool(tune, self._inputs(tune.X), pool.members)
        single = heavily_tied(tune)
        return lambda rung: tuned.solve(rung, single=single)

    def _learn(self, train: People, costs: Floats) -> Member:
        """Fit each person's cheaper decision, weighted by what it saves, at some (groups, labels) costs of a yes."""
        gain = -costs[train.group, train.y] * (1 if train.weight is None else train.weight)
        wanted = gain > 0
        if wanted.all() or not wanted.any():
            return bool(wanted[0])
        weight = np.abs(gain) / np.abs(gain).mean()
        all_equal = np.ptp(weight) < 1e-9
        model = fit_weighted(self.estimator, train.X, self._labels(wanted), None if all_equal else weight, self.seed_)
        return _Trained(model, self._positive_label)


class _GroupModel(NamedTuple):
    """The chance of each group, among people who have one of some labels."""

    labels: tuple[int, ...]
    groups: Ints
    model: Any
    """None if there is one group."""


@dataclass(frozen=True)
class _Priced:
    """A member that says yes where that is expected to cost less, given the chance of each (group, label)."""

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
        reference: Any = None,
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
        self.reference = reference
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
        label_chances = (1 - positive, positive)
        for labels, groups, model in self.group_models_:
            group_chances = np.ones((len(positive), 1)) if model is None else model.predict_proba(X)
            for label in labels:
                joint[:, groups, label] = group_chances * label_chances[label][:, None]
        return Inputs(joint.reshape(len(joint), -1), len(joint))

    def _family(self, train: People, tune: People, goal: Goal) -> Family:
        learner = self.estimator if self.group_estimator is None else self.group_estimator
        give_chances = hasattr(learner, "predict_proba") and hasattr(self.estimator, "predict_proba")
        if isinstance(learner, FrozenEstimator) or not give_chances:
            raise InputError(
                "BlindThresholds needs predict_proba, and with a frozen estimator an unfitted group_estimator= to "
                "learn the groups."
            )
        self.estimator_ = self._fit_base(self.estimator, train)
        self.group_models_ = self._fit_group_models(learner, train, goal)
        pool = Pool(tune, self._inputs(tune.X))
        single = heavily_tied(tune)
        enough = 0.01 * max(goal.costs) / np.sqrt(len(tune))

        def family(rung: Goal) -> Solution:
            most = 30 if pool.learnt else 150  # Later rungs start from the members of earlier ones.
            pool.grow(rung, _Priced, enough, most)
            return pool.solve(rung, single=single)

        return family

    def _fit_group_models(self, learner: Any, train: People, goal: Goal) -> list[_GroupModel]:
        """One model for the labels in each constrained rate: both together for parity, and otherwise one."""
        label_sets = [tuple(np.flatnonzero(counted_labels(rate)).tolist()) for rate in goal.rates]
        models = []
        for label in (0, 1):
            if not any(label in labels for labels in label_sets):
                # Such people cost the same in every group, so all are put in the first.
                models.append(_GroupModel((label,), np.zeros(1, dtype=np.intp), None))
        for labels in label_sets:
            people = train if len(labels) == 2 else train.take(np.flatnonzero(train.y == labels[0]))
            groups, classes = np.unique(people.group, return_inverse=True)
            model = fit_weighted(learner, people.X, classes, people.weight, self.seed_) if len(groups) > 1 else None
            models.append(_GroupModel(labels, groups, model))
        return models
