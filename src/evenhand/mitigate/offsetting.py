"""A sign that a model meets a limit by both estimators, and not between the true groups.

Each feature's part of a gap in the score is measured rightly by the weighted estimator if the feature goes with the
address, and by the regression if it goes with the group. While the parts all pull one way, the whole gap lies between
the two estimates however that falls out. Where they pull both ways it need not, and steering seeks such offsets.
"""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_array

from evenhand.assess.causes.boosters import booster_of
from evenhand.data.arrays import column_names
from evenhand.mitigate.certificate import Offset
from evenhand.mitigate.gauges import label_effects, pairs_of
from evenhand.mitigate.inferred import InferredPeople
from evenhand.mitigate.program import Goal, counted_labels
from evenhand.stats.bounds import Floats
from evenhand.stats.membership import Estimator

_MOST_ROWS = 4000
_CLEAR = 3.0
"""The standard errors from which a feature's part of a gap is not taken for noise."""


def offsets_of(model: Any, steering: InferredPeople, margins: Floats, threshold: float, goal: Goal) -> list[Offset]:
    """For each rate and pair in turn, how far the gap widens if every feature's part is the worse estimator's."""
    known = np.flatnonzero(steering.has_chances)
    rows = np.sort(np.random.default_rng(0).permutation(known)[:_MOST_ROWS])
    people = steering.take(rows)
    contributions = _contributions(model, people.X)
    if contributions is None or not people.memberships().separable:
        return []
    names = column_names(people.X) or [f"column {place}" for place in range(contributions.shape[1])]
    selected = margins[rows] >= threshold

    offsets = []
    for rate, effects in zip(goal.rates, label_effects(goal), strict=True):
        shares = _shares(people, counted_labels(rate))
        rises = np.sign(effects.sum())
        for higher, lower in pairs_of(goal).T:
            parts = _clear_parts(shares[:, lower] - shares[:, higher], rises * contributions)
            hidden = parts.sum(1).min() - parts.min(0).sum()
            shifted = margins[rows] - rises * hidden >= threshold
            fall = float(shares[0, lower] @ (selected != shifted))
            highest = shares[0, higher] @ (selected if rises > 0 else ~selected)
            widening = fall / max(highest, fall, 1e-12) if goal.ratio else fall
            helpers = [str(names[place]) for place in np.argsort(-parts[0]) if parts[0, place] > 0]
            offsets.append(Offset(people.groups[lower], tuple(helpers), float(widening)))
    return offsets


def _contributions(model: Any, X: Any) -> Floats | None:
    """(rows, features) parts of the raw score. A sparse X may be too wide for them."""
    if hasattr(X, "tocsr"):
        return None
    if (booster := booster_of(model)) is not None:
        return booster.contributions(X)
    return np.asarray(check_array(X, dtype=float) * model.coef_)


def _shares(people: InferredPeople, counted: Floats) -> Floats:
    """(estimators, groups, rows) each row's share in a group's mean among the `counted` labels, weighted first."""
    table = people.memberships()
    weight = counted[people.y] if people.weight is None else counted[people.y] * people.weight
    loadings = np.array([table.loadings(estimator) @ people.chances.T for estimator in Estimator]) * weight
    totals = loadings.sum(-1, keepdims=True)
    return np.asarray(np.divide(loadings, totals, out=np.zeros_like(loadings), where=totals > 0))


def _clear_parts(contrasts: Floats, contributions: Floats) -> Floats:
    """(estimators, features) gaps in the contributions, given (estimators, rows) contrasts. Noise counts as none."""
    parts = contrasts @ contributions
    errors = np.sqrt(contrasts**2 @ (contributions - contributions.mean(0)) ** 2)
    return np.asarray(parts * (np.abs(parts) > _CLEAR * errors).any(0))
