"""One-line functions with Fairlearn's names and signatures, and scorers for scikit-learn.

They return a bare number, which is NaN if any group's rate is undefined. For intervals, use `evenhand.audit`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from evenhand.data.arrays import attribute_columns, flat, named_columns
from evenhand.data.columns import Columns
from evenhand.data.counting import tally
from evenhand.data.memory import check_aligned, factorize
from evenhand.data.outcomes import UnnamedValuesError, pos_label_advice
from evenhand.data.rows import load_rows
from evenhand.data.values import text_of
from evenhand.errors import InputError, closest
from evenhand.metrics.catalogue import check_favorable, metric_named, needs_label
from evenhand.metrics.criteria import CRITERIA
from evenhand.metrics.table import Confusion, Grouping
from evenhand.stats.bounds import Floats


def _rates(
    names: Sequence[str], y_true: Any, y_pred: Any, groups: Any, weights: Any, pos_label: Any
) -> tuple[Floats, Floats]:
    """(metrics, groups) rates, and the rates of everyone."""
    metrics = [metric_named(name) for name in names]
    attributes = attribute_columns(groups)
    attributes = {f"{name} " * (name in ("y_true", "y_pred")) + name: column for name, column in attributes.items()}
    given = {"y_true": y_true, "y_pred": y_pred, "sample_weight": weights}
    data = attributes | {name: flat(values) for name, values in given.items() if values is not None}
    label = "y_true" if any(map(needs_label, metrics)) else None
    outcomes = ["y_pred", "y_true"] if label else ["y_pred"]
    try:
        counted = tally(
            data,
            list(attributes),
            decision="y_pred",
            label=label,
            # y_true and y_pred share their classes, so a model that is worse than chance is just that.
            label_direction="same" if label else None,
            positive=None if pos_label is None else dict.fromkeys(outcomes, pos_label),
            weight=None if weights is None else "sample_weight",
        )
    except UnnamedValuesError as error:
        raise _unclear_classes(error, data[error.column]) from None
    grouping = Grouping.of(counted.cells, list(attributes))
    rates, overall = (Confusion.of(counted, g).values(metrics) for g in (grouping, Grouping.of(counted.cells, [])))
    return rates[:, grouping.known], overall


def _unclear_classes(error: UnnamedValuesError, values: Any) -> InputError:
    """The same refusal in the words of these functions, which have `pos_label` and no options for columns."""
    key = factorize(values)
    classes = [level for level, rows in zip(key.levels, key.totals(), strict=True) if rows and text_of(level)]
    if len(classes) > 2:
        return InputError(f"{error.holds} This needs two classes. For scores or more classes, use evenhand.audit.")
    return InputError(f"{error.holds} Say which is positive: {pos_label_advice(classes)}")


def _gap(ratio: bool, names: Sequence[str], method: str, agg: str, *arrays: Any) -> float:
    if method not in ("between_groups", "to_overall") or agg not in ("worst_case", "mean"):
        raise InputError('method must be "between_groups" or "to_overall", and agg "worst_case" or "mean".')
    rates, overall = _rates(names, *arrays)
    if rates.shape[1] < 2:
        return np.nan
    other = rates.max(1, keepdims=True) if method == "between_groups" else overall
    with np.errstate(invalid="ignore"):
        gaps = (np.minimum(rates, other) / np.maximum(rates, other)).min(1) if ratio else np.abs(rates - other).max(1)
    return float(gaps.mean() if agg == "mean" else gaps.min() if ratio else gaps.max())


class GapFunction(Protocol):
    """The signature of every `*_difference` and `*_ratio` function."""

    def __call__(
        self,
        y_true: Any,
        y_pred: Any,
        *,
        sensitive_features: Any,
        method: str = "between_groups",
        sample_weight: Any = None,
        agg: str = "worst_case",
        pos_label: Any = None,
    ) -> float: ...


def _pair(name: str, *rates: str) -> tuple[GapFunction, GapFunction]:
    def make(kind: str) -> GapFunction:
        def function(
            y_true: Any,
            y_pred: Any,
            *,
            sensitive_features: Any,
            method: str = "between_groups",
            sample_weight: Any = None,
            agg: str = "worst_case",
            pos_label: Any = None,
        ) -> float:
            return _gap(
                kind == "ratio", rates, method, agg, y_true, y_pred, sensitive_features, sample_weight, pos_label
            )

        function.__name__ = function.__qualname__ = f"{name}_{kind}"
        extreme = "smallest ratio" if kind == "ratio" else "largest difference"
        function.__doc__ = f"The {extreme} between two groups in {' and '.join(rates)}."
        return function

    return make("difference"), make("ratio")


demographic_parity_difference, demographic_parity_ratio = _pair(
    "demographic_parity", *CRITERIA["demographic_parity"].rates
)
equal_opportunity_difference, equal_opportunity_ratio = _pair("equal_opportunity", *CRITERIA["equal_opportunity"].rates)
equalized_odds_difference, equalized_odds_ratio = _pair("equalized_odds", *CRITERIA["equalized_odds"].rates)
selection_rate_difference, selection_rate_ratio = _pair("selection_rate", "selection_rate")
true_positive_rate_difference, true_positive_rate_ratio = _pair("true_positive_rate", "true_positive_rate")
true_negative_rate_difference, true_negative_rate_ratio = _pair("true_negative_rate", "true_negative_rate")
false_positive_rate_difference, false_positive_rate_ratio = _pair("false_positive_rate", "false_positive_rate")
false_negative_rate_difference, false_negative_rate_ratio = _pair("false_negative_rate", "false_negative_rate")
accuracy_score_difference, accuracy_score_ratio = _pair("accuracy_score", "accuracy")
zero_one_loss_difference, zero_one_loss_ratio = _pair("zero_one_loss", "error_rate")


class RateFunction(Protocol):
    """The signature of the functions that give one rate for everyone."""

    def __call__(self, y_true: Any, y_pred: Any, sample_weight: Any = None, pos_label: Any = None) -> float: ...


def _overall(name: str) -> RateFunction:
    def function(y_true: Any, y_pred: Any, sample_weight: Any = None, pos_label: Any = None) -> float:
        return float(
            _rates([name], y_true, y_pred, np.zeros(len(y_pred), dtype=int), sample_weight, pos_label)[1][0, 0]
        )

    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"The {name.replace('_', ' ')} of everyone together."
    return function


selection_rate = _overall("selection_rate")
true_positive_rate = _overall("true_positive_rate")
true_negative_rate = _overall("true_negative_rate")
false_positive_rate = _overall("false_positive_rate")
false_negative_rate = _overall("false_negative_rate")


def by_group(
    metric: Callable[..., float], y_true: Any, y_pred: Any, *, sensitive_features: Any, sample_weight: Any = None
) -> dict[tuple[str | None, ...], float]:
    """Any scikit-learn style metric for each group. Its `min` and `max` replace Fairlearn's `*_group_min`.

    Examples
    --------
    >>> from sklearn.metrics import recall_score
    >>> by_group(recall_score, [1, 1, 1], [1, 0, 1], sensitive_features=["a", "a", "b"])
    {('a',): 0.5, ('b',): 1.0}
    """
    attributes = attribute_columns(sensitive_features)
    check_aligned({**attributes, "y_true": flat(y_true)})
    grouping = Grouping.of(load_rows(attributes, Columns.of(groups=list(attributes))).cells, list(attributes))
    found = {}
    for group, rows in zip(grouping.groups(), grouping.members(), strict=True):
        weights = {} if sample_weight is None else {"sample_weight": np.asarray(sample_weight)[rows]}
        found[tuple(group.values())] = float(metric(np.asarray(y_true)[rows], np.asarray(y_pred)[rows], **weights))
    return found


@dataclass(frozen=True)
class Scorer:
    """A gap as a scikit-learn scorer, where greater is better: the negated difference, or the ratio.

    Parameters
    ----------
    criterion : str
        A criterion such as "equalized_odds", or a rate such as "false_positive_rate".
    groups
        The names or positions of columns of X. For a model that must not see them, a pandas Series or frame
        for the whole data instead, from which each fold's rows are taken by X's index.
    ratio : bool
    pos_label, favorable
        As in `evenhand.audit`.

    Examples
    --------
    >>> from sklearn.dummy import DummyClassifier
    >>> X, y = [[0], [0], [1], [1]], [1, 1, 1, 0]
    >>> Scorer("demographic_parity", groups=0, ratio=True)(DummyClassifier().fit(X, y), X, y)
    1.0
    """

    criterion: str
    groups: Any
    ratio: bool = False
    pos_label: Any = None
    favorable: str = "positive"

    def __post_init__(self) -> None:
        check_favorable(self.favorable)
        if self.criterion not in CRITERIA:
            try:
                metric_named(self.criterion)
            except InputError as error:
                raise InputError(f"{error} Or name a criterion. {closest(self.criterion, CRITERIA)}") from None

    def __call__(self, estimator: Any, X: Any, y: Any = None) -> float:
        if not hasattr(self.groups, "loc"):
            groups = named_columns(X, self.groups)
        elif hasattr(X, "loc") and self.groups.index.is_unique:
            groups = self.groups.loc[X.index]
        else:
            raise InputError("To look groups up by row, X must be a pandas frame and their index must be unique.")
        rates = CRITERIA[self.criterion].metrics(self.favorable) if self.criterion in CRITERIA else [self.criterion]
        gap = _gap(
            self.ratio, rates, "between_groups", "worst_case", y, estimator.predict(X), groups, None, self.pos_label
        )
        return gap if self.ratio else -gap
