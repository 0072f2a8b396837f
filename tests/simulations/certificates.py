"""A population with a known truth, and the mitigators' certificates on it."""

import functools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, ndtri
from scipy.stats import qmc
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split

from evenhand import NotCertifiedError, metrics, mitigate
from evenhand.demo import SCORES

ESTIMATORS = (mitigate.GroupThresholds, mitigate.BlindThresholds, mitigate.ExponentiatedGradient, mitigate.RejectOption)


def population(rows, seed, groups=2):
    """Equal groups, whose first feature rises with the group. Left alone, a model has a parity gap of about 0.3."""
    rng = np.random.default_rng(seed)
    group = rng.integers(0, groups, rows)
    X = rng.normal(size=(rows, 3)) + np.outer(group / (groups - 1) - 0.5, [1.2, 0, 0.8])
    return X, (rng.random(rows) < expit(1.5 * X[:, 0] + 1.5 * X[:, 1])).astype(int), group


@dataclass(frozen=True)
class Design:
    """How a sample is drawn, and what is fitted to it.

    `model` is "logistic", "trees" (which learn their rows by heart), "scores" (the true chances) or "deciles" (of
    those). With `weighted`, half of the people with a low first feature are sampled, and weigh double.
    """

    rows: int
    shares: tuple[float, ...] = (0.5, 0.5)
    constraint: str = "demographic_parity"
    model: str = "logistic"
    tolerance: float = 0.05
    min_ratio: float | None = None
    copies: int = 1
    ids: bool = False
    weighted: bool = False

    def people(self, uniform):
        """Features, chances of the label and groups, from (people, 4) uniform numbers."""
        group = np.searchsorted(np.cumsum(self.shares)[:-1], uniform[:, 3])
        X = ndtri(uniform[:, :3]) + np.outer(group / (len(self.shares) - 1) - 0.5, [1.2, 0, 0.8])
        return X, expit(1.5 * X[:, 0] + 1.5 * X[:, 1]), group

    def inputs(self, X, chance):
        return {"scores": chance, "deciles": np.ceil(10 * chance)}.get(self.model, X)

    def sample(self, seed):
        """The arguments of `fit`."""
        rng = np.random.default_rng([seed, 1])
        size = self.rows // self.copies
        X, chance, group = self.people(rng.random((2 * size, 4)))
        y = (rng.random(2 * size) < chance).astype(int)
        weight = np.where(self.weighted & (X[:, 0] < 0), 2.0, 1.0)
        sampled = np.flatnonzero(rng.random(2 * size) < 1 / weight)[:size]
        rows = np.repeat(sampled, self.copies)
        weights = weight[rows] if self.weighted else None
        return self.inputs(X, chance)[rows], y[rows], group[rows], weights, rows if self.ids else None

    def estimator(self):
        return {"logistic": LogisticRegression(), "trees": ExtraTreesClassifier(10)}.get(self.model)


class Trials(NamedTuple):
    """The shares of runs that certify and that break the limit, and the mean accuracy of a certified rule."""

    certified: float
    broke: float
    accuracy: float


def trials(kind, design, runs):
    """Fit on many samples, and judge each rule on a population whose chances of the label are known.

    Its 131,072 people are evenly spread (Sobol's points), which gives true rates far more exactly than a sample would.
    """
    X, chance, group = design.people(qmc.Sobol(4, bits=52, seed=0).random_base2(17))
    inputs = design.inputs(X, chance)
    broke = 0
    accuracies = []
    for seed in range(runs):
        settings = {"random_state": seed, "favorable": "positive", "min_ratio": design.min_ratio}
        model = kind(design.estimator(), design.constraint, design.tolerance, **settings)
        try:
            model.fit(*design.sample(seed))
        except NotCertifiedError:
            continue
        decisions = model.decision_probability(inputs, group) if design.ids else model.predict(inputs, group)
        broke += _breaks_limit(design, decisions, chance, group)
        accuracies.append(np.mean(decisions * chance + (1 - decisions) * (1 - chance)))
    return Trials(len(accuracies) / runs, broke / runs, np.mean(accuracies) if accuracies else np.nan)


def _breaks_limit(design, decisions, chance, group):
    denominators = {
        "demographic_parity": [np.ones(len(chance))],
        "equal_opportunity": [chance],
        "false_positive_rate": [1 - chance],
        "equalized_odds": [chance, 1 - chance],
    }[design.constraint]
    rates = np.array([np.bincount(group, among * decisions) / np.bincount(group, among) for among in denominators])
    if design.min_ratio is not None:
        return bool((rates.min(1) < design.min_ratio * rates.max(1)).any())
    return bool(np.ptp(rates, axis=1).max() > design.tolerance)


@functools.cache
def _adult():
    data = pd.read_csv(SCORES)
    return (
        pd.get_dummies(data.drop(columns=["income", "split", "score", "sex"])).to_numpy(float),
        (data.income == ">50K").to_numpy(int),
        data.sex.to_numpy(),
    )


def adult(seed):
    """X, y and sex for training, and then for testing."""
    parts = train_test_split(*_adult(), test_size=0.3, random_state=seed)
    return parts[::2], parts[1::2]


def held_out(decisions, test):
    return np.mean(decisions == test[1]), metrics.demographic_parity_difference(
        test[1], decisions, sensitive_features=test[2]
    )


def booster():
    from lightgbm import LGBMClassifier

    return LGBMClassifier(verbose=-1, random_state=0)


def on_adult(kind, splits=20):
    """How many splits certify, and the mean accuracy that certifying costs."""
    lost = []
    for seed in range(splits):
        train, test = adult(seed)
        try:
            plain, sure = (
                held_out(kind(booster(), confidence=c).fit(*train).predict(test[0], test[2]), test)[0]
                for c in (None, 0.95)
            )
        except NotCertifiedError:
            continue
        lost.append(plain - sure)
    return len(lost), np.mean(lost)


def adversarial(seeds=10, **settings):
    """Each seed's held-out accuracy and gap."""
    train, test = adult(0)
    return np.array(
        [
            held_out(mitigate.AdversarialClassifier(random_state=seed, **settings).fit(*train).predict(test[0]), test)
            for seed in range(seeds)
        ]
    )
