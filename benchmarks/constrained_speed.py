"""ConstrainedModel's time beside a plain fit's and Fairlearn's: `python benchmarks/constrained_speed.py`.

Times are of the processor, on one thread, and the quickest of a few runs that take turns.
"""

import time

import numpy as np
from constrained_peers import adult, booster
from fairlearn import reductions
from scipy.special import expit
from timing import header, row
from xgboost import XGBClassifier

from evenhand.mitigate import ConstrainedModel


def million_rows(features=20):
    rng = np.random.default_rng(0)
    group = (rng.random(10**6) < 0.3).astype(int)
    X = rng.normal(size=(10**6, features))
    X[:, :3] -= 0.6 * group[:, None]
    chance = expit(X @ np.linspace(1, 0, features) / 2 + X[:, 0] * X[:, 4] / 2)
    return X, (rng.random(10**6) < chance).astype(int), group


def seconds(job):
    start = time.process_time()
    job()
    return time.process_time() - start


def measure(name, estimator, data, runs, *, with_fairlearn=False):
    X, y, group = data
    jobs = [
        lambda: estimator.fit(X, y),
        lambda: ConstrainedModel(estimator, confidence=None).fit(X, y, group),
        lambda: ConstrainedModel(estimator).fit(X, y, group),
    ]
    plain, steered, certified = np.min([[seconds(job) for job in jobs] for _ in range(runs)], axis=0)
    lead = ""
    if with_fairlearn:
        reduction = reductions.ExponentiatedGradient(estimator, reductions.DemographicParity())
        lead = f"{seconds(lambda: reduction.fit(X, y, sensitive_features=group)) / steered:.0f}x"
    row(name, type(estimator).__name__, plain, f"{steered / plain:.2f}x", f"{certified / plain:.2f}x", lead)


if __name__ == "__main__":
    header("Data", "Estimator", "Plain fit", "Constrained", "Certified", "Speed against Fairlearn")
    train, _ = next(adult(1))
    for estimator in (booster(), XGBClassifier(n_jobs=1)):
        measure("Adult", estimator, train, runs=5, with_fairlearn=True)
    for estimator in (booster(), XGBClassifier(n_jobs=1)):
        measure("1M rows", estimator, million_rows(), runs=1)
