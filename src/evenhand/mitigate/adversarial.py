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
        self.scaler_ = StandardScaler(with_mean=self.module is None, with_std=self.module is None).fit(
            _finite(people.X)
        )
        with torch.random.fork_rng(devices=[]):  # The caller's own random state is left as it was.
            torch.manual_seed(self.seed_)
            layers = [torch.nn.Linear(self.scaler_.n_features_in_, 64), torch.nn.ReLU(), torch.nn.Linear(64, 1)]
            network = torch.nn.Sequential(*layers) if self.module is None else copy.deepcopy(self.module)
            self._train(torch, network.float().train(), people)
        self.module_ = network.double().eval()  # In double precision, the batch cannot change a decision.
        return self

    def _train(self, torch: Any, network: Any, people: People) -> None:
        weight = np.ones(len(people)) if people.weight is None else people.weight / people.weight.mean()
        odds = self.constraint == "equalized_odds"
        # Groups count equally for the adversary, so that a small one cannot be ignored.
        cell = 2 * people.group + people.y * odds
        known = np.array([None not in group.values() for group in people.groups])[people.group]
        balance = known * weight / np.bincount(cell, weight).clip(1e-300)[cell]
        features, y, own, equal = (
            torch.tensor(a, dtype=torch.float32)
            for a in (self.scaler_.transform(_finite(people.X)), people.y, weight, balance / balance.mean())
        )
        group = torch.tensor(people.group)
        adversary = torch.nn.Linear(4 if odds else 1, len(people.groups))
        parameters = [parameter for parameter in network.parameters() if parameter.requires_grad]
        optimisers = torch.optim.Adam(parameters, self.learning_rate), torch.optim.SGD(adversary.parameters(), 2.0)
        batches = math.ceil(len(people) / self.batch_size)
        epochs = max(self.epochs, math.ceil(30 * self.epochs / batches))  # Small data gets enough steps too.
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimisers[0], epochs * batches)
        functional = torch.nn.functional

        def flattened(loss: Any) -> Any:
            return torch.cat(
                [
                    g.reshape(-1)
                    for g in torch.autograd.grad(loss, parameters, retain_graph=True, materialize_grads=True)
                ]
            )

        for rows in (rows for _ in range(epochs) for rows in torch.randperm(len(people)).tensor_split(batches)):
            logits = network(features[rows]).reshape(len(rows))
            step = flattened(functional.binary_cross_entropy_with_logits(logits, y[rows], own[rows]))
            if self.adversary_loss_weight:
                seen, label = 2 * torch.sigmoid(_SHARPNESS * logits) - 1, y[rows]
                seen = torch.stack([seen * label, seen * (1 - label), label, 1 - label], 1) if odds else seen[:, None]
                guessing = (
                    functional.cross_entropy(adversary(seen), group[rows], reduction="none") * equal[rows]
                ).mean()
                leak = flattened(guessing)
                if self.projection:
                    step = step - leak * (step @ leak).clamp(min=0) / (leak @ leak + 1e-12)
                step = step - self.adversary_loss_weight * leak
                optimisers[1].zero_grad()
                guessing.backward(inputs=list(adversary.parameters()))
                optimisers[1].step()
            for parameter, part in zip(parameters, step.split([p.numel() for p in parameters]), strict=True):
                parameter.grad = part.view_as(parameter)
            optimisers[0].step()
            schedule.step()

    def predict_proba(self, X: Any) -> Floats:
        """Probabilities, in the order of `classes_`."""
        torch, features = require("torch", "torch"), _finite(self._features(X))
        with torch.no_grad():
            positive = expit(self.module_(torch.tensor(self.scaler_.transform(features))).reshape(-1).numpy())
        return np.column_stack([1 - positive, positive][:: 1 if self.positive_ else -1])

    def predict(self, X: Any) -> np.ndarray:
        """The likelier class."""
        likelier = self.predict_proba(X).argmax(1)
        return np.asarray(self.classes_[likelier])


def _finite(X: Any) -> Floats:
    return np.asarray(check_array(X, dtype=np.float64))
