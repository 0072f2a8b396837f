"""A lender who knows the outcome only of those whom it approved, and what mitigators and searches promise it."""

from typing import NamedTuple

import numpy as np
from lightgbm import LGBMClassifier
from scipy.special import expit, ndtri
from scipy.stats import qmc
from sklearn.linear_model import LogisticRegression

from evenhand import NotCertifiedError, mitigate

SHARE = 0.6
LIMIT = 0.8
METHODS = {
    "GroupThresholds": lambda **shared: mitigate.GroupThresholds(LogisticRegression(), budget=SHARE, **shared),
    "RejectOption": lambda **shared: mitigate.RejectOption(LogisticRegression(), **shared),
    "BlindThresholds": lambda **shared: mitigate.BlindThresholds(LogisticRegression(), **shared),
    "ExponentiatedGradient": lambda **shared: mitigate.ExponentiatedGradient(LogisticRegression(), **shared),
    "ConstrainedModel": lambda **shared: mitigate.ConstrainedModel(LogisticRegression(), top=SHARE, **shared),
    "ConstrainedModel, LightGBM": lambda **shared: mitigate.ConstrainedModel(_booster(), top=SHARE, **shared),
}


def _booster():
    return LGBMClassifier(n_estimators=40, num_leaves=8, n_jobs=1, verbose=-1)


class Applicants(NamedTuple):
    """A fifth are in group 0, which is approved at about half the others' rate.

    Underwriters also saw something that bears on repayment and is in no feature. So labels are not missing at random,
    and a model of the booked loans is too kind to the rest.
    """

    X: np.ndarray
    chance: np.ndarray
    group: np.ndarray
    booked: np.ndarray

    @classmethod
    def of(cls, uniform):
        """From (people, 5) uniform numbers."""
        group = (uniform[:, 3] > 0.2).astype(int)
        X = ndtri(uniform[:, :3]) + np.outer(group - 0.8, [1.2, 0, 0.8])
        merit = 0.6 + 1.5 * X[:, 0] + 1.5 * X[:, 1] + 0.8 * ndtri(uniform[:, 4])
        return cls(X, expit(merit), group, merit > 0)

    def rates(self, decisions):
        return np.bincount(self.group, decisions) / np.bincount(self.group)


def everyone():
    """Evenly spread applicants, who give a rule's true rates."""
    return Applicants.of(qmc.Sobol(5, bits=52, seed=0).random_base2(16))


def sample(rows, seed, labels="booked"):
    """X, y and groups. `labels` is "all", "booked" (the others' are NaN) or "dropped" (the others are left out)."""
    rng = np.random.default_rng([seed, 2])
    people = Applicants.of(rng.random((rows, 5)))
    y = (rng.random(rows) < people.chance).astype(float)
    if labels == "dropped":
        return people.X[people.booked], y[people.booked], people.group[people.booked]
    return people.X, np.where(people.booked | (labels == "all"), y, np.nan), people.group


class Trials(NamedTuple):
    """The shares of runs that certify and that break the limit, and a certified rule's mean true accuracy."""

    certified: float
    broke: float
    accuracy: float


def trials(method, labels, runs, rows=8000):
    """Fit on many samples, and judge each rule on all applicants."""
    truth = everyone()
    broke = 0
    accuracies = []
    for seed in range(runs):
        model = METHODS[method](min_ratio=LIMIT, favorable="positive", random_state=seed)
        try:
            model.fit(*sample(rows, seed, labels))
        except NotCertifiedError:
            continue
        decisions = model.predict(truth.X, truth.group)
        rates = truth.rates(decisions)
        broke += rates.min() < LIMIT * rates.max()
        accuracies.append(np.mean(np.where(decisions, truth.chance, 1 - truth.chance)))
    return Trials(len(accuracies) / runs, broke / runs, np.mean(accuracies) if accuracies else np.nan)


def search_coverage(labels, runs, rows=8000):
    """How often a search's interval holds the baseline's true gap among all applicants, and its true share."""
    truth = everyone()
    covered = []
    for seed in range(runs):
        settings = {"methods": [], "top": SHARE, "random_state": seed}
        found = mitigate.compare(LogisticRegression(), *sample(rows, seed, labels), **settings)
        decisions = found.models["baseline"].predict(truth.X)
        gap, share = found.candidates[0].difference, found.candidates[0].selected
        covers_gap = gap.low <= np.ptp(truth.rates(decisions)) <= gap.high
        covered.append([covers_gap, share.low <= decisions.mean() <= share.high])
    return np.mean(covered, axis=0)
