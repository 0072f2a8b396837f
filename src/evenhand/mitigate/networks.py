"""The networks that adversarial training moves, and the optimiser that moves them.

A step is small, so PyTorch's bookkeeping would cost more than its arithmetic. Only a user's own module needs it.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evenhand.errors import require

Singles = NDArray[np.float32]

_HIDDEN_UNITS = 64
_MEAN_DECAY, _SQUARE_DECAY = 0.9, 0.999


class Network:
    """Any module, differentiated by PyTorch. Its trainable parameters become views of one vector, `weights`."""

    def __init__(self, module: Any) -> None:
        self._torch = require("torch", "torch")
        self.module = module.float().train()
        self._parameters = [parameter for parameter in module.parameters() if parameter.requires_grad]
        vector = self._joined(self._parameters).detach()
        self._torch.nn.utils.vector_to_parameters(vector, self._parameters)
        self.weights: Singles = vector.numpy()

    def logits(self, features: Singles) -> Singles:
        """(rows,). It keeps what `gradient` needs."""
        self._logits = self.module(self._torch.from_numpy(features)).reshape(len(features))
        return np.asarray(self._logits.detach().numpy())

    def gradient(self, slopes: Singles) -> Singles:
        """A loss's gradient in `weights`, given its slope in each of the latest logits."""
        parts = self._torch.autograd.grad(
            self._logits, self._parameters, self._torch.from_numpy(slopes), retain_graph=True, materialize_grads=True
        )
        return np.asarray(self._joined(parts).detach().numpy())

    def _joined(self, parts: Sequence[Any]) -> Any:
        return self._torch.cat([part.reshape(-1) for part in parts])


class OneHiddenLayer(Network):
    """The default network, `relu(x W' + b) v + c`, with its derivative written out."""

    def __init__(self, inputs: int) -> None:
        nn = require("torch", "torch").nn
        super().__init__(nn.Sequential(nn.Linear(inputs, _HIDDEN_UNITS), nn.ReLU(), nn.Linear(_HIDDEN_UNITS, 1)))
        views = [parameter.detach().numpy() for parameter in self._parameters]
        self._inner, self._inner_bias, (self._outer,), self._outer_bias = views

    def logits(self, features: Singles) -> Singles:
        hidden = features @ self._inner.T
        hidden += self._inner_bias
        self._is_active = (hidden > 0).astype(np.float32)
        hidden *= self._is_active
        self._features, self._hidden = features, hidden
        return np.asarray(hidden @ self._outer + self._outer_bias)

    def gradient(self, slopes: Singles) -> Singles:
        by_unit = self._is_active * slopes[:, None]
        inner = (by_unit.T @ self._features) * self._outer[:, None]
        inner_bias = (slopes @ self._is_active) * self._outer
        return np.concatenate([inner.ravel(), inner_bias, slopes @ self._hidden, slopes.sum(keepdims=True)])


class Adam:
    """The optimiser of Kingma and Ba, which changes `weights` in place."""

    def __init__(self, weights: Singles) -> None:
        self._weights = weights
        self._mean, self._square = np.zeros_like(weights), np.zeros_like(weights)
        self._steps = 0

    def descend(self, gradient: Singles, rate: float) -> None:
        """Take one step."""
        self._steps += 1
        self._mean += (1 - _MEAN_DECAY) * (gradient - self._mean)
        self._square += (1 - _SQUARE_DECAY) * (gradient * gradient - self._square)
        size = np.sqrt(self._square / (1 - _SQUARE_DECAY**self._steps)) + 1e-8
        self._weights -= rate / (1 - _MEAN_DECAY**self._steps) * self._mean / size
