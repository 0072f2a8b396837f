"""The derivatives and the optimiser that adversarial training writes out, against PyTorch's."""

import copy

import numpy as np
import pytest
import torch

from evenhand.mitigate import AdversarialClassifier
from evenhand.mitigate.adversarial import _Adversary
from evenhand.mitigate.networks import Adam, Network, OneHiddenLayer

RNG = np.random.default_rng(0)
FEATURES = RNG.normal(size=(60, 5)).astype(np.float32)
SLOPES = RNG.normal(size=60).astype(np.float32)


def test_the_default_network_has_the_gradient_that_pytorch_finds():
    written_out = OneHiddenLayer(5)
    automatic = Network(copy.deepcopy(written_out.module))
    for network in (written_out, automatic):
        network.weights += 0.1
    assert written_out.logits(FEATURES) == pytest.approx(automatic.logits(FEATURES), abs=1e-4)
    assert written_out.gradient(SLOPES) == pytest.approx(automatic.gradient(SLOPES), abs=1e-4)


def test_adam_takes_the_steps_that_pytorch_takes():
    ours, theirs = SLOPES.copy(), torch.tensor(SLOPES)
    optimiser, peer = Adam(ours), torch.optim.Adam([theirs], 0.1)
    for gradient in FEATURES.T:
        optimiser.descend(gradient, 0.1)
        theirs.grad = torch.tensor(gradient)
        peer.step()
    assert ours == pytest.approx(theirs.numpy(), abs=1e-5)


@pytest.mark.parametrize("sees_label", [False, True])
def test_the_adversary_learns_as_a_linear_layer_does(sees_label):
    rows = np.arange(60)
    label, group = rows % 2, rows % 3  # The cells are equal, so balancing leaves the weights at 1.
    adversary = _Adversary(
        AdversarialClassifier()._people(FEATURES, label, group, None), np.ones(60), sees_label=sees_label
    )
    strata = torch.tensor(np.c_[label, 1 - label] if sees_label else np.ones((60, 1)), dtype=torch.float32)
    layer = torch.zeros(2 * strata.shape[1], 3, requires_grad=True)
    for values in FEATURES.T:
        logits = torch.tensor(values, requires_grad=True)
        score = 2 * torch.sigmoid(4 * logits[:, None]) - 1
        loss = torch.nn.functional.cross_entropy(torch.hstack([score * strata, strata]) @ layer, torch.tensor(group))
        in_logits, in_layer = torch.autograd.grad(loss, [logits, layer])
        layer = layer - 2 * in_layer
        assert adversary.learn(values, rows) == pytest.approx(in_logits.numpy(), abs=1e-6)


def test_frozen_and_unused_parameters_of_an_own_module_stay_as_they_were():
    own = torch.nn.Sequential(torch.nn.Linear(5, 4), torch.nn.BatchNorm1d(4), torch.nn.Linear(4, 1))
    own[0].requires_grad_(False)
    own.unused = torch.nn.Parameter(torch.ones(2))
    fitted = AdversarialClassifier(own, epochs=1).fit(FEATURES, SLOPES > 0, np.arange(60) % 2).module_.float()
    assert torch.equal(fitted[0].weight, own[0].weight)
    assert torch.equal(fitted.unused, own.unused)
    assert not torch.equal(fitted[2].weight, own[2].weight)
