"""A population with a known truth, and the mitigators' certificates on it."""

import functools

import numpy as np
import pandas as pd
from scipy.special import expit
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


def trials(kind, constraint, rows, runs, tolerance=0.05, groups=2):
    """The shares of runs that certify and that break the tolerance, and the lowest accuracy of a certified rule."""
    X, y, group = population(400_000, 10**6, groups)
    gap = getattr(metrics, f"{constraint}_difference")
    found = []
    for seed in range(runs):
        try:
            model = kind(LogisticRegression(), constraint, tolerance, random_state=seed, favorable="positive").fit(
                *population(rows, seed, groups)
            )
        except NotCertifiedError:
            continue
        decisions = model.predict(X, group)
        found.append((gap(y, decisions, sensitive_features=group) > tolerance, np.mean(decisions == y)))
    return (
        len(found) / runs,
        sum(broke for broke, _ in found) / runs,
        min((accuracy for _, accuracy in found), default=np.nan),
    )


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
