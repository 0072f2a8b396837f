"""Whether a user's own metric is given the scores or the decisions."""

import inspect
import re
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from evenhand.data.columns import Columns
from evenhand.errors import InputError, quoted

MetricFunction = Callable[..., Any]

_OF_SCORES = re.compile(r"prob|score|logit|margin|^pred_decision$", re.IGNORECASE)
_OF_DECISIONS = re.compile(r"pred|deci|hat$|label|class|selected|^d$", re.IGNORECASE)
_LOSSES_OF_SCORES = ("log_loss", "d2_log_loss_score")
"""Some versions of scikit-learn call their probabilities `y_pred`."""


def takes_scores(columns: Columns, name: str, function: MetricFunction) -> bool:
    """Whether a metric gets scores rather than decisions. It refuses one that the columns cannot serve."""
    if columns.label is None:
        raise InputError("metrics compare predictions with labels, so they need --label (in Python, label=).")
    arguments = list(inspect.signature(function).parameters)
    if columns.weight is not None and "sample_weight" not in arguments:
        raise InputError(f'The metric "{name}" takes no sample_weight, so the survey weights cannot reach it.')
    second = arguments[1] if len(arguments) > 1 else ""
    own_name = getattr(getattr(function, "func", function), "__name__", None)
    if not columns.decided or _OF_SCORES.search(second) or own_name in _LOSSES_OF_SCORES:
        if columns.score is None:
            raise InputError(f'The metric "{name}" takes scores. Give --score (in Python, score=).')
        return True
    if columns.score is not None and not _OF_DECISIONS.search(second) and _reads_both(function, columns):
        raise InputError(
            f'The metric "{name}" could take the scores or the decisions, and its value depends on which. Call its '
            "second argument y_score for the scores, or y_pred for the decisions."
        )
    return False


def _reads_both(function: MetricFunction, columns: Columns) -> bool:
    """Whether a metric accepts scores, and gives another value for them than for their decisions."""
    rng = np.random.default_rng(0)
    scores = rng.random(200)
    truth = (rng.random(200) < scores).astype(int)
    weights = {} if columns.weight is None else {"sample_weight": np.ones(200)}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            of_scores = function(truth, scores, **weights)
            of_decisions = function(truth, (scores >= 0.5).astype(int), **weights)
            return bool(np.isfinite(of_scores).all()) and not np.allclose(of_scores, of_decisions)
        except (ValueError, TypeError, LookupError, ArithmeticError, AssertionError):
            return False


def input_notes(columns: Columns, functions: Mapping[str, MetricFunction]) -> tuple[str, ...]:
    """Which metrics got the decisions, where there are scores that they might have been meant for."""
    if columns.score is None:
        return ()
    names = [name for name, function in functions.items() if not takes_scores(columns, name, function)]
    if not names:
        return ()
    return (
        f"Your own metrics that were given the decisions, and not the scores: {quoted(names)}. For the scores, "
        "rename the second argument (in Python, y_score).",
    )
