"""One-line rates with Fairlearn's names and signatures, any metric by group, and a scorer for scikit-learn.

They return a bare number, which is NaN if a rate is undefined. For intervals, use `evenhand.audit`.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from evenhand.data.arrays import attribute_columns, flat, named_columns
from evenhand.data.columns import Columns
from evenhand.data.cutoffs import is_far
from evenhand.data.memory import check_aligned
from evenhand.data.rows import load_rows
from evenhand.errors import InputError, closest
from evenhand.metrics.arrays import GroupRates
from evenhand.metrics.catalogue import check_favorable, metric_named
from evenhand.metrics.criteria import CRITERIA
from evenhand.metrics.group_lookup import looked_up, warn_if_unrelated
from evenhand.metrics.predicting import class_scores, positive_index
from evenhand.metrics.table import Grouping
from evenhand.stats.bounds import Floats
from evenhand.stats.shares import cut_at_share

_SAME_FOR_EITHER_CLASS = ("demographic_parity", "selection_rate", "equalized_odds")


def _overall(name: str, y_true: Any, y_pred: Any, sample_weight: Any, pos_label: Any) -> float:
    one_group = np.zeros(len(y_pred), dtype=int)
    return float(GroupRates.of([name], y_true, y_pred, one_group, sample_weight, pos_label).overall.item())


def selection_rate(y_true: Any, y_pred: Any, sample_weight: Any = None, pos_label: Any = None) -> float:
    """The share of everyone with a positive decision."""
    return _overall("selection_rate", y_true, y_pred, sample_weight, pos_label)


def true_positive_rate(y_true: Any, y_pred: Any, sample_weight: Any = None, pos_label: Any = None) -> float:
    """The share with a positive decision, among people with a positive label."""
    return _overall("true_positive_rate", y_true, y_pred, sample_weight, pos_label)


def true_negative_rate(y_true: Any, y_pred: Any, sample_weight: Any = None, pos_label: Any = None) -> float:
    """The share with a negative decision, among people with a negative label."""
    return _overall("true_negative_rate", y_true, y_pred, sample_weight, pos_label)


def false_positive_rate(y_true: Any, y_pred: Any, sample_weight: Any = None, pos_label: Any = None) -> float:
    """The share with a positive decision, among people with a negative label."""
    return _overall("false_positive_rate", y_true, y_pred, sample_weight, pos_label)


def false_negative_rate(y_true: Any, y_pred: Any, sample_weight: Any = None, pos_label: Any = None) -> float:
    """The share with a negative decision, among people with a positive label."""
    return _overall("false_negative_rate", y_true, y_pred, sample_weight, pos_label)


def refuse_scorer(metric: Any) -> None:
    """Refuse a scorer in the place of a metric. It would need a model and its features."""
    if isinstance(metric, Scorer):
        raise InputError(f'A Scorer is for model selection. For its gap, use audit(...).gap("{metric.criterion}").')
    if hasattr(metric, "_score_func"):
        name = getattr(metric._score_func, "__name__", "f(y_true, y_pred)")
        raise InputError(f"A scorer needs a model, and a metric only predictions. Pass the function itself: {name}")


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
    refuse_scorer(metric)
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
        for the whole data instead, from which each fold's rows are taken by X's index. That index must not have been
        reset since.
    ratio : bool
    pos_label, favorable
        As in `evenhand.audit`.
    threshold : float, optional
        In place of `predict`, the decision is positive from this probability of the positive class. For a model
        without `predict_proba`, it is on the `decision_function`.
    top : float, optional
        In place of a threshold, this share of the scored rows gets the positive decision. The result is NaN, with a
        warning, if ties keep the share far from it, since a model that selects nearly everyone would look
        even-handed.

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
    threshold: float | None = None
    top: float | None = None
    _weight_request: bool | str | None = field(default=None, init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        check_favorable(self.favorable)
        Columns.of(score="score", threshold=self.threshold, top=self.top)  # It checks them as an audit would.
        if self.criterion not in CRITERIA:
            try:
                metric_named(self.criterion)
            except InputError as error:
                raise InputError(f"{error} Or name a criterion. {closest(self.criterion, CRITERIA)}") from None

    def __call__(self, estimator: Any, X: Any, y: Any = None, *, sample_weight: Any = None) -> float:
        is_by_index = hasattr(self.groups, "loc")
        groups = looked_up(self.groups, X) if is_by_index else named_columns(X, self.groups)
        weights = None if sample_weight is None else np.asarray(sample_weight, dtype=float).reshape(-1)
        names = CRITERIA[self.criterion].metrics(self.favorable) if self.criterion in CRITERIA else [self.criterion]
        decisions = self._decisions(estimator, X, weights)
        if decisions is None:
            return np.nan
        rates = GroupRates.of(names, y, decisions, groups, weights, self._positive_class(estimator))
        if is_by_index:
            warn_if_unrelated(groups, X, y, decisions)
        return rates.ratio() if self.ratio else -rates.difference()

    def set_score_request(self, *, sample_weight: bool | str | None) -> Self:
        """Under scikit-learn's metadata routing, say whether it takes the weights, or by which name."""
        from sklearn import get_config

        if not get_config()["enable_metadata_routing"]:
            raise InputError("A request needs metadata routing: sklearn.set_config(enable_metadata_routing=True)")
        # In place, as scikit-learn's own scorers do it, since callers may ignore what is returned.
        object.__setattr__(self, "_weight_request", sample_weight)
        return self

    def get_metadata_routing(self) -> Any:
        """Its request. Until one is set, scikit-learn refuses to route weights past it."""
        from sklearn.utils.metadata_routing import MetadataRequest

        request = MetadataRequest(owner=type(self).__name__)
        request.score.add_request(param="sample_weight", alias=self._weight_request)
        return request

    def _accept_sample_weight(self) -> bool:
        """Without routing, a search asks this of each of several scorers."""
        return True

    def _positive_class(self, estimator: Any) -> Any:
        """`pos_label`, or either of two classes where the gap is the same for both."""
        classes = getattr(estimator, "classes_", ())
        is_symmetric = self.criterion in _SAME_FOR_EITHER_CLASS and not self.ratio
        if self.pos_label is None and is_symmetric and len(classes) == 2:
            return np.asarray(classes).tolist()[1]
        return self.pos_label

    def _decisions(self, estimator: Any, X: Any, weights: Floats | None) -> Any:
        """Each row's class, or None if the scores are too tied to be cut at `top`."""
        if self.threshold is None and self.top is None:
            return estimator.predict(X)
        if not hasattr(estimator, "classes_"):
            raise InputError("A cut-off needs a fitted classifier with classes_. Leave out threshold and top.")
        classes = np.asarray(estimator.classes_)
        positive = positive_index(list(classes), self.pos_label)
        scores = class_scores(estimator, X, positive)
        if not np.isfinite(scores).all():
            raise InputError("Some of the model's scores are missing or infinite. Every person needs one.")
        if self.top is None:
            assert self.threshold is not None
            selected = scores >= self.threshold
        else:
            check_aligned({"X": scores} if weights is None else {"X": scores, "sample_weight": weights})
            selected = scores >= cut_at_share(scores, weights, self.top)
            share = float(np.average(selected, weights=weights))
            one_row = 1 / len(scores) if weights is None else weights.max() / weights.sum()
            misses_by_ties = abs(share - self.top) > one_row
            if misses_by_ties and is_far(share, self.top):
                warnings.warn(
                    f"The score is NaN: tied scores make top={self.top:g} select {share:.1%} of the rows. Use a model "
                    "with more distinct scores, or give threshold= in place of top.",
                    stacklevel=3,
                )
                return None
        return classes[np.where(selected, positive, 1 - positive)]
