"""Rates of groups that are known only as probabilities."""

import numpy as np

from evenhand.data.cells import Factor
from evenhand.data.rows import Rows
from evenhand.data.tally import DECISION
from evenhand.errors import InputError
from evenhand.metrics.gaps import estimate
from evenhand.parts import Json
from evenhand.stats.bounds import normal_bounds


def by_probability(rows: Rows, positive: bool, alpha: float) -> list[Json]:
    """Each group's rate, and its gap to the largest group, by both estimators.

    Weighting by the probability is right if the decision depends only on what the probability was made from.
    Regression on it is right if the decision depends on the true group, and not otherwise on those inputs.
    """
    for name, values in rows.features.items():
        if isinstance(values, Factor) or not ((values >= 0) & (values <= 1)).all():
            raise InputError(f'"{name}" must hold a probability from 0 to 1 in every row.')
    names, chances = list(rows.features), np.column_stack([np.asarray(values) for values in rows.features.values()])
    rest = 1 - chances.sum(1)
    if rest.min() < -0.02:
        raise InputError("The probabilities add up to more than 1 in some rows. Give groups that do not overlap.")
    if rest.max() > 0.02:
        names, chances = [*names, "everyone else"], np.column_stack([chances, rest.clip(0)])
    people, selected = rows.cells.sums["n"], rows.outcome(DECISION) == positive
    sizes, gram = people @ chances, chances.T @ (chances * people[:, None])
    if len(names) < 2 or np.linalg.matrix_rank(gram) < len(names):
        raise InputError("The probabilities do not vary enough between people to tell the groups apart.")
    inverse, base = np.linalg.inv(gram), int(sizes.argmax())
    weighted, fitted = (people * selected) @ chances / sizes, inverse @ ((people * selected) @ chances)
    influences = {
        "weighted": (weighted, chances * (selected[:, None] - weighted) / sizes),
        "regression": (fitted, (chances @ inverse) * (selected - chances @ fitted)[:, None]),
    }
    found: list[Json] = [
        {"name": name, "n": float(size), "reference": names[base]} for name, size in zip(names, sizes, strict=True)
    ]
    for method, (rates, influence) in influences.items():
        for key, value, moved in (
            ("rate", rates, influence),
            ("gap", rates - rates[base], influence - influence[:, [base]]),
        ):
            bounds = normal_bounds(value, np.sqrt(people @ moved**2), alpha / 2)
            for i, entry in enumerate(found):
                entry[f"{method}_{key}"] = estimate(bounds[i]).to_dict()
    return found
