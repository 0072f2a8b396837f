"""Adversarial debiasing on PyTorch."""

import copy
import math
from typing import Any, Self

import numpy as np
from scipy.special import expit
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_array

from evenhand.data.arrays import Missing
from evenhand.errors import InputError, require
from evenhand.mitigate.base import BinaryMitigator, People
from evenhand.stats.bounds import Floats

_SHARPNESS = 4.0
"""The adversary sees a sharpened score, so that it is decisions, not mean scores, that become alike."""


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
        self.scaler_ = StandardScaler(with_mean=standardise, with_std=standardise).fit(_finite(people.X))
        with torch.random.fork_rng(devices=[]):  # The caller's own random state is left as it was.
            torch.manual_seed(self.seed_)
            layers = [torch.nn.Linear(self.scaler_.n_features_in_, 64), torch.nn.ReLU(), torch.nn.Linear(64, 1)]
            network = torch.nn.Sequential(*layers) if self.module is None else copy.deepcopy(self.module)
            self._train(torch, network.float().train(), people)
        self.module_ = network.double().eval()  # In double precision, the batch cannot change a decision.
        return self

    def _train(self, torch: Any, network: Any, people: People) -> None:
        def tensor(values: np.ndarray) -> Any:
            return torch.tensor(values, dtype=torch.float32)

        sees_label = self.constraint == "equalized_odds"
        weight = np.ones(len(people)) if people.weight is None else people.weight / people.weight.mean()
        features = tensor(self.scaler_.transform(_finite(people.X)))
        label = tensor(people.y)
        group = torch.tensor(people.group)
        own_weight = tensor(weight)
        balanced_weight = tensor(_balanced(people, weight, within_labels=sees_label))

        adversary = torch.nn.Linear(4 if sees_label else 1, len(people.groups))
        parameters = [parameter for parameter in network.parameters() if parameter.requires_grad]
        optimiser = torch.optim.Adam(parameters, self.learning_rate)
        adversary_optimiser = torch.optim.SGD(adversary.parameters(), 2.0)
        batches = math.ceil(len(people) / self.batch_size)
        epochs = max(self.epochs, math.ceil(30 * self.epochs / batches))  # Small data gets enough steps too.
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, epochs * batches)
        losses = torch.nn.functional

        for _ in range(epochs):
            for rows in torch.randperm(len(people)).tensor_split(batches):
                logits = network(features[rows]).reshape(len(rows))
                loss = losses.binary_cross_entropy_with_logits(logits, label[rows], own_weight[rows])
                step = _gradient(torch, loss, parameters)
                if self.adversary_loss_weight:
                    guesses = adversary(_adversary_inputs(torch, logits, label[rows] if sees_label else None))
                    errors = losses.cross_entropy(guesses, group[rows], reduction="none")
                    adversary_loss = (errors * balanced_weight[rows]).mean()
                    step = self._against(step, _gradient(torch, adversary_loss, parameters))
                    adversary_optimiser.zero_grad()
                    adversary_loss.backward(inputs=list(adversary.parameters()))
                    adversary_optimiser.step()
                _set_gradient(parameters, step)
                optimiser.step()
                schedule.step()

    def _against(self, step: Any, adversary_gradient: Any) -> Any:
        """The network's gradient, turned so that descending it raises the adversary's loss."""
        if self.projection:
            overlap = (step @ adversary_gradient).clamp(min=0)
            step = step - adversary_gradient * overlap / (adversary_gradient @ adversary_gradient + 1e-12)
        return step - self.adversary_loss_weight * adversary_gradient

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


def _balanced(people: People, weight: Floats, *, within_labels: bool) -> Floats:
    """Weights under which the known groups count equally, so that the adversary cannot ignore a small one."""
    cell = 2 * people.group + people.y if within_labels else people.group
    cell_weight = np.bincount(cell, weight).clip(1e-300)[cell]
    balanced = np.where(people.fully_known[people.group], weight / cell_weight, 0)
    if not balanced.any():
        raise InputError("Nobody has every attribute, so the adversary has no group to guess. Check missing=.")
    return np.asarray(balanced / balanced.mean())


def _adversary_inputs(torch: Any, logits: Any, label: Any) -> Any:
    """The sharpened score from -1 to 1. With labels, each label has its own slope and intercept."""
    score = 2 * torch.sigmoid(_SHARPNESS * logits) - 1
    if label is None:
        return score[:, None]
    return torch.stack([score * label, score * (1 - label), label, 1 - label], 1)


def _gradient(torch: Any, loss: Any, parameters: list[Any]) -> Any:
    """The gradient over all the parameters, as one vector."""
    parts = torch.autograd.grad(loss, parameters, retain_graph=True, materialize_grads=True)
    return torch.cat([part.reshape(-1) for part in parts])


def _set_gradient(parameters: list[Any], gradient: Any) -> None:
    parts = gradient.split([parameter.numel() for parameter in parameters])
    for parameter, part in zip(parameters, parts, strict=True):
        parameter.grad = part.view_as(parameter)


def _finite(X: Any) -> Floats:
    return np.asarray(check_array(X, dtype=np.float64))
