"""`ConstrainedModel` trained on probabilities of groups, and judged on the true groups."""

import functools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit, ndtri
from scipy.stats import qmc

from evenhand import NotCertifiedError
from evenhand.mitigate import ConstrainedModel
from simulations.constrained_models import ESTIMATORS


class Outcome(NamedTuple):
    """The shares of runs that certify and that break the limit, and the certified models' mean true gap or ratio."""

    certified: float
    broke: float
    truth: float


@dataclass(frozen=True)
class Inferred:
    """A minority of a quarter, whose calibrated probability comes from an address and a surname.

    The first feature is lower by `by_group` in the true minority. The second falls by `by_address` for each standard
    deviation of the address, and the third is neutral. With `reads_address`, the address is a feature too.
    """

    rows: int
    by_group: float = 0.0
    by_address: float = 0.0
    reads_address: bool = False
    model: str = "lightgbm"
    constraint: str = "demographic_parity"
    min_ratio: float | None = 0.8
    tolerance: float = 0.05
    top: float | None = 0.6
    lacking: float = 0.1
    copies: int = 1

    def people(self, normal, minority=None, rng=None):
        """Features, the chance of a positive label and the minority's probability, from (rows, 5) normal draws."""
        address, surname, *own = normal.T
        probability = expit(2 * address + 2 * surname - 2.2)
        if minority is None:
            minority = rng.random(len(normal)) < probability
        features = [own[0] - self.by_group * minority, own[1] - self.by_address * address, own[2]]
        chance = expit(sum(features) + 0.5)
        if self.reads_address:
            features.append(address)
        return np.column_stack(features), chance, probability

    def sample(self, seed):
        """The arguments of `fit`."""
        rng = np.random.default_rng(seed)
        persons = self.rows // self.copies
        X, chance, probability = self.people(rng.normal(size=(persons, 5)), rng=rng)
        y = rng.random(persons) < chance
        probability[rng.random(persons) < self.lacking] = np.nan
        person = np.repeat(np.arange(persons), self.copies)
        return {
            "X": X[person],
            "y": y[person].astype(int),
            "probabilities": {"minority": probability[person], "majority": 1 - probability[person]},
            "ids": person if self.copies > 1 else None,
        }

    @functools.cached_property
    def population(self):
        """For the minority and the majority: evenly spread people, their chance of the label, and their weight."""
        normal = ndtri(qmc.Sobol(5, bits=52, seed=0).random_base2(15))
        X, chance, probability = self.people(normal, minority=1)
        majority_X, majority_chance, _ = self.people(normal, minority=0)
        return (X, chance, probability), (majority_X, majority_chance, 1 - probability)

    def truth(self, model):
        """The ratio or the difference between the true groups."""
        rates = []
        for X, chance, weight in self.population:
            among = chance if self.constraint == "equal_opportunity" else 1
            rates.append(np.average(model.predict(X), weights=weight * among))
        return max(rates) - min(rates) if self.min_ratio is None else min(rates) / max(rates)

    def unfitted(self, seed, confidence=0.95):
        settings = {"min_ratio": self.min_ratio, "top": self.top, "favorable": "positive"}
        return ConstrainedModel(ESTIMATORS[self.model], self.constraint, self.tolerance, confidence, seed, **settings)


def trials(design, runs):
    """Fit on many samples, and judge each certified model on the true groups."""
    truths = []
    for seed in range(runs):
        try:
            truths.append(design.truth(design.unfitted(seed).fit(**design.sample(seed))))
        except NotCertifiedError:
            continue
    truths = np.array(truths)
    broke = truths > design.tolerance if design.min_ratio is None else truths < design.min_ratio
    return Outcome(len(truths) / runs, broke.sum() / runs, truths.mean() if len(truths) else np.nan)
