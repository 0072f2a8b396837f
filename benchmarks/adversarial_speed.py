"""`AdversarialClassifier` beside Fairlearn's on Adult: `python benchmarks/adversarial_speed.py [splits]`.

Both train 64 hidden units on one thread, and both times include standardising the features. Fairlearn's networks
oscillate at a constant learning rate, so its tuned runs get our schedule. All settings were chosen on other splits.
"""

import math
import sys
import time
import warnings

import numpy as np
import torch
from fairlearn.adversarial import AdversarialFairnessClassifier
from simulations.certificates import adult, held_out
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits
from timing import header, row

from evenhand.mitigate import AdversarialClassifier


def ours(**settings):
    return lambda train, seed: AdversarialClassifier(random_state=seed, **settings).fit(*train).predict


def falling_adam(rate, steps):
    """Adam on a cosine schedule. A hook costs Fairlearn less than its own callbacks do."""

    def make(network):
        optimiser = torch.optim.Adam(network.parameters(), rate)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
        optimiser.register_step_post_hook(lambda *_: schedule.step())
        return optimiser

    return make


def fairlearn(epochs, rate, alpha, adversary_rate=None, batch_size=512):
    """With an `adversary_rate` the adversary takes plain steps, as ours does, and the network's rate falls."""

    def fit(train, seed):
        X, y, sex = train
        optimisers = {}
        if adversary_rate is not None:
            optimisers["predictor_optimizer"] = falling_adam(rate, epochs * math.ceil(len(X) / batch_size))
            optimisers["adversary_optimizer"] = lambda network: torch.optim.SGD(network.parameters(), adversary_rate)
        model = AdversarialFairnessClassifier(
            backend="torch",
            predictor_model=[64, "relu"],
            adversary_model=[],
            alpha=alpha,
            learning_rate=rate,
            epochs=epochs,
            batch_size=batch_size,
            shuffle=True,
            random_state=seed,
            **optimisers,
        )
        scaler = StandardScaler()
        model.fit(scaler.fit_transform(X), y, sensitive_features=(sex == "Male").astype(int))
        return lambda new: model.predict(scaler.transform(new))

    return fit


def measured(fit, seed):
    """The seconds of CPU that a fit takes, and its held-out accuracy and gap."""
    train, test = adult(seed)
    start = time.process_time()
    predict = fit(train, seed)
    return time.process_time() - start, *held_out(predict(test[0]), test)


PAIRS = {
    "Our defaults; Fairlearn tuned for 10 epochs": (ours(), fairlearn(10, 0.003, 3, adversary_rate=0.5)),
    "Both tuned for 5 epochs": (ours(epochs=5, learning_rate=0.01), fairlearn(5, 0.003, 6, adversary_rate=0.5)),
    "The same, with Fairlearn's own optimisers": (ours(epochs=5, learning_rate=0.01), fairlearn(5, 0.01, 2)),
}


def main(splits=10):
    train, _ = adult(0)
    for fit in (ours(epochs=1), fairlearn(1, 0.01, 1)):  # PyTorch loads its parts late.
        fit([part[:1000] for part in train], 0)
    header("Settings", "Ours", "Accuracy, gap", "Fairlearn", "Accuracy, gap", "Its time over ours")
    for name, pair in PAIRS.items():
        runs = np.array([[measured(fit, seed) for fit in pair] for seed in range(splits)])
        cells = []
        for seconds, accuracy, gap in runs.mean(axis=0).tolist():
            cells += [seconds, f"{accuracy:.2%}, {gap:.4f}"]
        row(name, *cells, f"{cells[2] / cells[0]:.1f}x")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    with threadpool_limits(1):
        main(*map(int, sys.argv[1:]))
