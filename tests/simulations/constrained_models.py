"""`ConstrainedModel`'s certificates on a population with a known truth."""

import functools
from dataclasses import dataclass

import numpy as np
from lightgbm import LGBMClassifier
from scipy.stats import qmc
from sklearn.linear_model import LogisticRegression
from xgboost import XGBClassifier

from evenhand import NotCertifiedError
from evenhand.mitigate import ConstrainedModel
from simulations.certificates import Design, Trials

ESTIMATORS = {
    "logistic": LogisticRegression(),
    "lightgbm": LGBMClassifier(n_estimators=40, num_leaves=8, learning_rate=0.2, verbose=-1, n_jobs=1),
    "deep": LGBMClassifier(
        n_estimators=40, num_leaves=255, min_child_samples=2, learning_rate=0.2, verbose=-1, n_jobs=1
    ),
    "xgboost": XGBClassifier(n_estimators=40, n_jobs=1),
}


@dataclass(frozen=True)
class Steered(Design):
    """A design whose `model` is one of `ESTIMATORS`. The first group is the worst off."""

    top: float | None = None

    @functools.cached_property
    def population(self):
        """As many evenly spread people from each group, so that a small group's true rates are as exact as any."""
        uniform = qmc.Sobol(3, bits=52, seed=0).random_base2(14)
        middles = np.cumsum(self.shares) - np.array(self.shares) / 2
        return self.people(np.vstack([np.column_stack([uniform, np.full(len(uniform), at)]) for at in middles]))

    def is_broken_by(self, decisions):
        _, chance, group = self.population
        denominators = {
            "demographic_parity": [np.ones(len(chance))],
            "equal_opportunity": [chance],
            "equalized_odds": [chance, 1 - chance],
        }[self.constraint]
        rates = np.array([np.bincount(group, among * decisions) / np.bincount(group, among) for among in denominators])
        if self.min_ratio is not None:
            return bool((rates.min(1) < self.min_ratio * rates.max(1)).any())
        return bool(np.ptp(rates, axis=1).max() > self.tolerance)


def trials(design, runs, confidence=0.95):
    """Fit on many samples, and judge each model on the population."""
    X, chance, group = design.population
    broke = 0
    accuracies = []
    for seed in range(runs):
        settings = {"min_ratio": design.min_ratio, "top": design.top, "favorable": "positive"}
        model = ConstrainedModel(
            ESTIMATORS[design.model], design.constraint, design.tolerance, confidence, seed, **settings
        )
        try:
            model.fit(*design.sample(seed))
        except NotCertifiedError:
            continue
        decisions = model.predict(X)
        broke += design.is_broken_by(decisions)
        right = np.where(decisions, chance, 1 - chance)
        accuracies.append(np.average(right, weights=np.array(design.shares)[group]))
    return Trials(len(accuracies) / runs, broke / runs, np.mean(accuracies) if accuracies else np.nan)
