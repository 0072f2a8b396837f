"""Rates of groups that are known only as probabilities."""

import numpy as np

from evenhand.data.cells import Factor
from evenhand.data.rows import Rows
from evenhand.data.tally import DECISION
from evenhand.errors import InputError
from evenhand.metrics.gaps import estimate
from evenhand.parts import Estimate, Part
from evenhand.stats.bounds import Bounds, Floats, Ints, normal_bounds

_SLACK = 0.02
"""How far from 1 a person's probabilities may add up to, as when they were rounded."""


class InferredGroup(Part, frozen=True, kw_only=True):
    """A group's selection rate, and its gap to the largest group, by two estimators."""

    name: str
    n: float
    """The expected number of people in it."""
    reference: str
    weighted_rate: Estimate
    weighted_gap: Estimate
    regression_rate: Estimate
    regression_gap: Estimate


def by_probability(rows: Rows, positive: bool, alpha: float) -> tuple[InferredGroup, ...]:
    """Each group's rate, and its gap to the largest group, by both estimators.

    Weighting by the probability is right if the decision depends only on what the probability was made from.
    Regression on it is right if the decision depends on the true group, and not otherwise on those inputs.

    With chances P (rows, groups) and selections y (rows,), the first is P'y / P'1 and the second (P'P)^-1 P'y.
    Each variance is the sum of the people's squared influences on the estimate (the sandwich estimator).
    """
    names, chances = _chances(rows)
    people = rows.cells.sums["n"]
    selected = rows.outcome(DECISION) == positive
    sizes = people @ chances
    gram = chances.T @ (chances * people[:, None])
    if len(names) < 2 or np.linalg.matrix_rank(gram) < len(names):
        raise InputError("The probabilities do not vary enough between people to tell the groups apart.")
    clusters = rows.clusters
    largest = int(sizes.argmax())

    def bounded(values: Floats, influence: Floats) -> Bounds:
        return normal_bounds(values, np.sqrt(_variance(influence, people, clusters)), alpha / 2)

    def rates_and_gaps(rates: Floats, influence: Floats) -> tuple[Bounds, Bounds]:
        gaps = bounded(rates - rates[largest], influence - influence[:, [largest]])
        return bounded(rates, influence), gaps

    expected_selected = (people * selected) @ chances
    weighted = expected_selected / sizes
    weighted_rates, weighted_gaps = rates_and_gaps(weighted, chances * (selected[:, None] - weighted) / sizes)

    inverse = np.linalg.inv(gram)
    fitted = inverse @ expected_selected
    residuals = selected - chances @ fitted
    fitted_rates, fitted_gaps = rates_and_gaps(fitted, (chances @ inverse) * residuals[:, None])

    return tuple(
        InferredGroup(
            name=name,
            n=float(sizes[i]),
            reference=names[largest],
            weighted_rate=estimate(weighted_rates[i]),
            weighted_gap=estimate(weighted_gaps[i]),
            regression_rate=estimate(fitted_rates[i]),
            regression_gap=estimate(fitted_gaps[i]),
        )
        for i, name in enumerate(names)
    )


def _variance(influence: Floats, counts: Floats, clusters: Ints | None) -> Floats:
    """(groups,) variances from (rows, groups) influences. Those of rows that share an id are added up first."""
    if clusters is None:
        return counts @ influence**2
    people = int(clusters.max()) + 1
    by_person = np.stack([np.bincount(clusters, counts * column) for column in influence.T])
    return np.asarray((by_person**2).sum(1) * people / max(people - 1, 1))


def _chances(rows: Rows) -> tuple[list[str], Floats]:
    """The groups' names, and each row's chance of each, as (rows, groups). What is left over is one more group."""
    for name, values in rows.features.items():
        if isinstance(values, Factor) or not ((values >= 0) & (values <= 1)).all():
            raise InputError(f'"{name}" must hold a probability from 0 to 1 in every row.')
    names = list(rows.features)
    chances = np.column_stack([np.asarray(values) for values in rows.features.values()])
    rest = 1 - chances.sum(1)
    if rest.min() < -_SLACK:
        raise InputError("The probabilities add up to more than 1 in some rows. Give groups that do not overlap.")
    if rest.max() > _SLACK:
        return [*names, "everyone else"], np.column_stack([chances, rest.clip(0)])
    return names, chances
