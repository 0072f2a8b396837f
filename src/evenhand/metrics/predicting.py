"""A classifier's scores for its positive class."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from evenhand.data.outcomes import pos_label_advice
from evenhand.data.values import YES_NO, outcome_key
from evenhand.errors import InputError, quoted
from evenhand.stats.bounds import Bools, Floats


def positive_index(classes: Sequence[Any], pos_label: Any) -> int:
    """Which of two classes is positive. Sorted order would make "denied" beat "approved", so it is never used."""
    keys = [outcome_key(name) for name in classes]
    if len(keys) != 2:
        how_many = "is 1 class" if len(keys) == 1 else f"are {len(keys)} classes"
        raise InputError(f"Only binary classification is supported. There {how_many}: {quoted(classes)}.")
    if pos_label is None and sorted(YES_NO.get(key, -1) for key in keys) != [0, 1]:
        raise InputError(f"The classes are {quoted(classes)}. Say which is positive: {pos_label_advice(classes)}")
    wanted = "1" if pos_label is None else outcome_key(pos_label)
    for i, key in enumerate(keys):
        if YES_NO.get(key, key) == YES_NO.get(wanted, wanted):
            return i
    raise InputError(f'pos_label is "{pos_label}", but the classes are {quoted(classes)}.')


def own_cut_off(scores: Floats, positive: Bools, usual: float) -> float | None:
    """The score from which a model's own decisions are positive, if they are one cut-off and not the usual one."""
    disagrees = (positive != (scores >= usual)) & ~np.isclose(scores, usual)
    if not disagrees.any():
        return None
    if not positive.any():
        return float(np.nextafter(scores.max(), np.inf))
    lowest_positive = float(scores[positive].min())
    if positive.all():
        return lowest_positive
    highest_negative = float(scores[~positive].max())
    if highest_negative >= lowest_positive:
        return None
    # Any cut-off between the two decides alike, and the one that a person chose is likely the roundest.
    rounded = (round((highest_negative + lowest_positive) / 2, digits) for digits in range(1, 16))
    return next((cut for cut in rounded if highest_negative < cut <= lowest_positive), lowest_positive)


def class_scores(model: Any, X: Any, place: int) -> Floats:
    """The probability of the class at a place among the model's two, or else a margin that rises with it."""
    if hasattr(model, "predict_proba"):
        return np.asarray(model.predict_proba(X), dtype=float)[:, place]
    if hasattr(model, "decision_function"):
        margin = np.asarray(model.decision_function(X), dtype=float)
        return margin if place == 1 else -margin
    raise InputError("The estimator must give scores, through predict_proba or decision_function.")
