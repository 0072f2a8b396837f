"""How often the intervals at a `top` share hold the truth, when the cut-off comes from the same rows.

Scores are normal in each group, and the chance of a positive label is `ndtr(score)`. There are two truths: the rates
at the threshold that the result reports, and those at the cut-off of the whole population.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

import evenhand


class Design(NamedTuple):
    people: int
    top: float
    minority: float = 0.2
    shift: float = -0.6
    step: float = 0.002
    """Scores are multiples of this. A large step makes heavy ties."""
    weighted: bool = False


DESIGNS = {
    "300 people, top 75%": Design(300, 0.75),
    "3,000 people, top 75%": Design(3000, 0.75),
    "3,000 people, top 10%": Design(3000, 0.1),
    "equal groups far apart, top 50%": Design(3000, 0.5, minority=0.5, shift=-2),
    "a dozen different scores, top 30%": Design(3000, 0.3, step=0.5),
    "survey weights, top 50%": Design(3000, 0.5, weighted=True),
}


def coverage(design, runs, seed=0):
    """The share of runs that cover, by the truth ("reported" or "population") and the estimate."""
    rng = np.random.default_rng(seed)
    scores = np.arange(-7, 6, design.step).round(3)
    density = np.exp(-((scores - np.array([[0], [design.shift]])) ** 2) / 2)
    density /= density.sum(1, keepdims=True)
    chances = density * np.array([[1 - design.minority], [design.minority]])
    at_or_above = np.cumsum(chances.sum(0)[::-1])[::-1]
    population = _truth(scores, density, scores[np.abs(at_or_above - design.top).argmin()])
    covered = defaultdict(list)
    for _ in range(runs):
        group, level = np.divmod(rng.choice(chances.size, design.people, p=chances.ravel()), len(scores))
        data = {"g": group, "s": scores[level], "y": rng.random(design.people) < ndtr(scores[level])}
        data["w"] = rng.lognormal(0, 0.8, design.people)
        options = {"score": "s", "label": "y", "favorable": "positive", "weight": "w" if design.weighted else None}
        row = evenhand.audit(data, "g", tops=[design.top], reference={"g": 0}, **options).cut_offs[0].rows[0]
        found = {(name, i): rate for i, one in enumerate(row.groups) for name, rate in one.metrics.items()}
        found["ratio", 1] = row.groups[1].ratio
        for kind, truth in (("reported", _truth(scores, density, row.threshold)), ("population", population)):
            for key, value in truth.items():
                if found[key].value is not None:
                    covered[kind, *key].append(found[key].low <= value <= found[key].high)
    return {key: float(np.mean(hits)) for key, hits in covered.items()}


def _truth(scores, density, threshold):
    selected = scores >= threshold
    positives, negatives = density * ndtr(scores), density * ndtr(-scores)
    rates = {
        "favorable_rate": density @ selected,
        "true_positive_rate": positives @ selected / positives.sum(1),
        "false_positive_rate": negatives @ selected / negatives.sum(1),
        "positive_predictive_value": positives @ selected / (density @ selected),
    }
    truth = {(name, group): rate[group] for name, rate in rates.items() for group in (0, 1)}
    return truth | {("ratio", 1): rates["favorable_rate"][1] / rates["favorable_rate"][0]}
