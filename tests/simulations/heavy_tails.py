"""Coverage of a regression's measures when the errors have a heavy tail, as those of incomes do."""

import functools

import numpy as np

import evenhand
from evenhand.stats.design import Totals
from evenhand.stats.means import POWERS, mean_bounds, mean_square_bounds


def error_coverage(groups, size, others, runs):
    """For each measure, each group's coverage when `size` of its errors are drawn, beside `others` from everyone."""
    rng = np.random.default_rng(0)
    everyone = np.concatenate(groups)
    totals = Totals.counted(np.array([*[size] * len(groups), others], dtype=float))
    measures = {
        "mean_error": (np.positive, mean_bounds),
        "mean_absolute_error": (np.abs, functools.partial(mean_bounds, limits=(0, np.inf))),
        "mean_squared_error": (np.square, mean_square_bounds),
    }
    found = {}
    for name, (quantity, bounds_of) in measures.items():
        truth = np.array([quantity(errors).mean() for errors in groups])
        held = []
        for _ in range(runs):
            drawn = [quantity(rng.choice(errors, size)) for errors in groups] + [quantity(rng.choice(everyone, others))]
            sums = {key: np.array([power(x, 1).sum() for x in drawn]) for key, power in POWERS.items()}
            bounds = bounds_of(totals, sums, 0.025)[:-1]
            held.append((bounds.low <= truth) & (truth <= bounds.high))
        found[name] = np.mean(held, axis=0)
    return found


def normal_errors_bounded(runs, size=100):
    """How often both of two groups keep the upper bound of their squared error, when errors have no heavy tail."""
    rng = np.random.default_rng(0)
    people = {"g": np.repeat([0, 1], size), "t": np.arange(2.0 * size)}
    bounded = []
    for _ in range(runs):
        predicted = people["t"] + rng.normal(size=2 * size)
        audit = evenhand.audit(people | {"x": predicted}, "g", score="x", label="t", task="regression")
        bounded.append(all(audit.rate("mean_squared_error", g=group).high is not None for group in (0, 1)))
    return np.mean(bounded)


def income_errors(path):
    """For each race with 300 people in the 2024 ACS file, the errors of a linear model of income."""
    import pandas as pd

    people = pd.read_csv(path).dropna(subset="income")
    features = pd.get_dummies(people[["age", "education", "hours_per_week", "sex"]]).fillna(0).assign(one=1)
    features = features.to_numpy(float)
    income = people["income"].to_numpy(float)
    errors = features @ np.linalg.lstsq(features, income)[0] - income
    return [errors[rows] for rows in people.groupby("race").indices.values() if len(rows) >= 300]
