"""Adversarial debiasing on PyTorch."""

import copy
import math
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from scipy.special import expit, softmax
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_array

from evenhand.data.arrays import Missing
from evenhand.errors import InputError, require
from evenhand.mitigate.base import BinaryMitigator
from evenhand.mitigate.networks import Adam, Network, OneHiddenLayer, Singles
from evenhand.mitigate.people import People
from evenhand.stats.bounds import Floats, Ints

_SHARPNESS = 4.0
"""The adversary sees a sharpened score, so that it is decisions, not mean scores, that become alike."""
_ADVERSARY_RATE = 2.0


class AdversarialClassifier(BinaryMitigator):
    """A network that is trained so that an adversary cannot tell the group from its output (Zhang et al.).

    It needs the `torch` extra and numeric X. It promises no limit, so audit it on held-out rows.

    Parameters
    ----------
    module : torch.nn.Module, optional
        Gives one logit a row, and is copied. The default has one hidden layer, on standardised features.
    constraint : {"demographic_parity", "equalized_odds"}
    adversary_loss_weight : float
        0 trains the plain model.
    projection : bool
        Also removes from each step the part that would help the adversary.
    epochs, batch_size, learning_rate
    pos_label, groups, missing, random_state
        As for `GroupThresholds`.
    """

    attribute_use = "in training only"
    module: Any
    constraint: str
    adversary_loss_weight: float
    projection: bool
    epochs: int
    batch_size: int
    learning_rate: float

    def __init__(
        self,
        module: Any = None,
        constraint: str = "demographic_parity",
        adversary_loss_weight: float = 1.0,
        *,
        projection: bool = True,
        epochs: int = 10,
        batch_size: int = 512,
        learning_rate: float = 0.003,
        pos_label: Any = None,
        groups: Any = None,
        missing: Missing = None,
        random_state: Any = 0,
    ) -> None:
        self.module = module
        self.constraint = constraint
        self.adversary_loss_weight = adversary_loss_weight
        self.projection = projection
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.pos_label = pos_label
        self.groups = groups
        self.missing = missing
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sensitive_features: Any = None, sample_weight: Any = None) -> Self:
        """Train both networks."""
        torch = require("torch", "torch")
        if self.constraint not in ("demographic_parity", "equalized_odds") or self.adversary_loss_weight < 0:
            raise InputError(
                'constraint must be "demographic_parity" or "equalized_odds", and adversary_loss_weight zero or more.'
            )
        people = self._people(X, y, sensitive_features, sample_weight)
        standardise = self.module is None
        self.scaler_ = StandardScaler(with_mean=standardise, with_std=standardise)
        features = self.scaler_.fit_transform(_finite(people.X))
        features = np.ascontiguousarray(features, dtype=np.float32)
        with torch.random.fork_rng(devices=[]):  # The caller's own random state is left as it was.
            torch.manual_seed(self.seed_)
            network = OneHiddenLayer(features.shape[1]) if self.module is None else Network(copy.deepcopy(self.module))
            self._train(network, features, people)
        self.module_ = network.module.double().eval()  # In double precision, the batch cannot change a decision.
        return self

    def _train(self, network: Network, features: Singles, people: People) -> None:
        weight = np.ones(len(people)) if people.weight is None else people.weight / people.weight.mean()
        adversary = _Adversary(people, weight, sees_label=self.constraint == "equalized_odds")
        label, own_weight = people.y.astype(np.float32), weight.astype(np.float32)
        optimiser = Adam(network.weights)
        for rows, rate in self._batches(len(people)):
            logits = network.logits(features.take(rows, axis=0))
            step = network.gradient(own_weight[rows] * (expit(logits) - label[rows]) / len(rows))
            if self.adversary_loss_weight:
                step = self._against(step, network.gradient(adversary.learn(logits, rows)))
            optimiser.descend(step, rate)

    def _batches(self, size: int) -> Iterator[tuple[Ints, float]]:
        """Each step's rows and its learning rate, which falls to zero along a cosine."""
        rng = np.random.default_rng(self.seed_)
        batches = math.ceil(size / self.batch_size)
        epochs = max(self.epochs, math.ceil(30 * self.epochs / batches))  # Small data gets enough steps too.
        for epoch in range(epochs):
            for batch, rows in enumerate(np.array_split(rng.permutation(size), batches)):
                progress = (epoch + batch / batches) / epochs
                yield rows, self.learning_rate * (1 + math.cos(math.pi * progress)) / 2

    def _against(self, step: Singles, adversary_gradient: Singles) -> Singles:
        """The network's gradient, turned so that descending it raises the adversary's loss."""
        push = float(self.adversary_loss_weight)
        if self.projection:
            overlap = max(float(step @ adversary_gradient), 0)
            push += overlap / (float(adversary_gradient @ adversary_gradient) + 1e-12)
        return step - push * adversary_gradient

    def predict_proba(self, X: Any) -> Floats:
        """Probabilities, in the order of `classes_`."""
        torch = require("torch", "torch")
        features = _finite(self._features(X))
        with torch.no_grad():
            logits = self.module_(torch.tensor(self.scaler_.transform(features)))
        return self._by_class(expit(logits.reshape(-1).numpy()))

    def predict(self, X: Any) -> np.ndarray:
        """The likelier class."""
        likelier = self.predict_proba(X).argmax(1)
        return np.asarray(self.classes_[likelier])


class _Adversary:
    """A multinomial logistic regression of the group on the sharpened score, which runs from -1 to 1.

    If it sees labels, each label has its own slopes and intercepts.
    """

    def __init__(self, people: People, weight: Floats, *, sees_label: bool) -> None:
        self._group = people.group
        self._weight = _balanced(people, weight, within_labels=sees_label)
        self._strata = np.array([people.y, 1 - people.y], dtype=float) if sees_label else np.ones((1, len(people)))
        self._slopes = np.zeros((len(people.groups), len(self._strata)))
        self._intercepts = np.zeros_like(self._slopes)

    def learn(self, logits: Singles, rows: Ints) -> Singles:
        """Take a step down the cross-entropy of these rows. Returns its slope in each logit, before the step."""
        score = np.tanh(_SHARPNESS / 2 * logits)
        strata = self._strata.take(rows, axis=1)
        slopes = self._slopes @ strata
        errors = softmax(slopes * score + self._intercepts @ strata, axis=0)  # (groups, rows)
        errors[self._group[rows], np.arange(len(rows))] -= 1
        errors *= self._weight[rows] / len(rows)
        self._slopes -= _ADVERSARY_RATE * (errors * score) @ strata.T
        self._intercepts -= _ADVERSARY_RATE * errors @ strata.T
        score_slope = _SHARPNESS / 2 * (1 - score**2)
        return np.asarray((errors * slopes).sum(axis=0) * score_slope, dtype=np.float32)


def _balanced(people: People, weight: Floats, *, within_labels: bool) -> Floats:
    """Weights under which the known groups count equally, so that the adversary cannot ignore a small one."""
    cell = 2 * people.group + people.y if within_labels else people.group
    cell_weight = np.bincount(cell, weight).clip(1e-300)[cell]
    balanced = np.where(people.fully_known[people.group], weight / cell_weight, 0)
    if not balanced.any():
        raise InputError("Nobody has every attribute, so the adversary has no group to guess. Check missing=.")
    return np.asarray(balanced / balanced.mean())


def _finite(X: Any) -> Floats:
    return np.asarray(check_array(X, dtype=np.float64))
