"""Mitigators that wrap one classifier and promise no limit: reweighing, and calibration by group."""

from typing import Any, Self

import numpy as np
from scipy.special import logit
from sklearn.frozen import FrozenEstimator
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression
from sklearn.utils.metaestimators import available_if

from evenhand.data.arrays import Missing, attribute_columns, flat
from evenhand.data.memory import check_aligned
from evenhand.errors import InputError
from evenhand.metrics.predicting import positive_index
from evenhand.metrics.table import group_name
from evenhand.mitigate.base import BinaryMitigator, rows_of
from evenhand.mitigate.groups import groups_of
from evenhand.mitigate.people import People
from evenhand.stats.bounds import Floats, Ints

_FOLDS = 3


def reweighing_weights(
    y: Any, sensitive_features: Any, sample_weight: Any = None, *, missing: Missing = None
) -> Floats:
    """Weights under which label and group are independent (Kamiran and Calders). They remove no proxy.

    Examples
    --------
    >>> reweighing_weights([1, 1, 0, 1, 0, 0], list("aaabbb")).tolist()
    [0.75, 0.75, 1.5, 1.5, 0.75, 0.75]
    """
    attributes = attribute_columns(sensitive_features)
    check_aligned({**attributes, "y": flat(y)})
    label, _ = groups_of({"y": flat(y)}, missing=[])
    group, _ = groups_of(attributes, missing)
    weight = None if sample_weight is None else np.asarray(sample_weight, dtype=float)
    return _weights(label, group, weight)


def _weights(label: Ints, group: Ints, weight: Floats | None) -> Floats:
    """Each row's weight, times its (group, label) cell's expected total over the observed one."""
    labels = label.max() + 1
    groups = group.max() + 1
    observed = np.bincount(group * labels + label, weight, groups * labels).reshape(groups, labels)
    expected = np.outer(observed.sum(1), observed.sum(0)) / observed.sum()
    factors = (expected / np.where(observed > 0, observed, 1))[group, label]
    return np.asarray(factors if weight is None else factors * weight)


class Reweighing(BinaryMitigator):
    """Train a classifier with `reweighing_weights`.

    Parameters
    ----------
    estimator : classifier
    groups, missing, random_state
        As for `GroupThresholds`.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> Reweighing(LogisticRegression()).fit([[0], [3]] * 2, [0, 1] * 2, list("aabb")).predict([[3]]).tolist()
    [1]
    """

    attribute_use = "in training only"
    _takes_unlabelled = True
    estimator: Any

    def __init__(self, estimator: Any, *, groups: Any = None, missing: Missing = None, random_state: Any = 0) -> None:
        self.estimator = estimator
        self.groups = groups
        self.missing = missing
        self.random_state = random_state

    def _positive(self, classes: Any) -> int:
        return positive_index(classes, classes[-1])  # Neither class is special here.

    def fit(self, X: Any, y: Any, sensitive_features: Any = None, sample_weight: Any = None) -> Self:
        """Fit the estimator on the rows that have a label. The user's own weights are multiplied in."""
        if isinstance(self.estimator, FrozenEstimator):
            raise InputError("Reweighing retrains its estimator, so it cannot be frozen.")
        people = self._people(X, y, sensitive_features, sample_weight).with_labels()
        self.estimator_ = self._fit_base(self.estimator, people, _weights(people.y, people.group, people.weight))
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The estimator's decisions."""
        features = self._features(X)
        return np.asarray(self.estimator_.predict(features))

    @available_if(lambda self: hasattr(self.estimator, "predict_proba"))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Floats:
        """The estimator's probabilities."""
        features = self._features(X)
        return np.asarray(self.estimator_.predict_proba(features))


class GroupCalibration(BinaryMitigator):
    """Map scores to probabilities within each group, so that a score means the same for all.

    Parameters
    ----------
    estimator : classifier, FrozenEstimator or None
        An unfitted one is calibrated on its out-of-fold scores. With None, X is the scores.
    method : {"sigmoid", "isotonic"}
        Isotonic follows any rising curve, and needs about a thousand people in each group.
    pos_label, groups, missing, keep_groups, random_state
        As for `GroupThresholds`.

    Examples
    --------
    >>> model = GroupCalibration(method="isotonic").fit([0.9] * 4, [1, 0, 1, 0], list("aaaa"))
    >>> model.predict_proba([0.9], ["a"]).tolist()
    [[0.5, 0.5]]
    """

    attribute_use = "at decision time"
    estimator: Any
    method: str

    def __init__(
        self,
        estimator: Any = None,
        method: str = "sigmoid",
        *,
        pos_label: Any = None,
        groups: Any = None,
        missing: Missing = None,
        keep_groups: bool = False,
        random_state: Any = 0,
    ) -> None:
        self.estimator = estimator
        self.method = method
        self.pos_label = pos_label
        self.groups = groups
        self.missing = missing
        self.keep_groups = keep_groups
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sensitive_features: Any = None, sample_weight: Any = None, ids: Any = None) -> Self:
        """Fit one map for each group. With `ids`, the rows of one person stay in one fold."""
        if self.method not in ("sigmoid", "isotonic"):
            raise InputError(f'method is "{self.method}". Give "sigmoid" or "isotonic".')
        people = self._people(X, y, sensitive_features, sample_weight, ids)
        for group, totals in zip(people.groups, people.totals(), strict=True):
            if not totals.all():
                raise InputError(
                    f"{group_name(group)} has only one class, so its scores cannot be calibrated. Merge the group, or "
                    f"add rows."
                )
        self.estimator_ = None if self.estimator is None else self._fit_base(self.estimator, people)
        if isinstance(self.estimator, FrozenEstimator | None):
            scores = self._score(self.estimator_, people.X)
        else:
            scores = self._out_of_fold_scores(people)
        self.on_log_odds_ = self.method == "sigmoid" and 0 <= scores.min() <= scores.max() <= 1
        self.calibrators_ = []
        for place in range(len(people.groups)):
            own = people.group == place
            weight = None if people.weight is None else people.weight[own]
            self.calibrators_.append(self._calibrator().fit(self._scaled(scores[own]), people.y[own], weight))
        return self

    def _out_of_fold_scores(self, people: People) -> Floats:
        """Each row's score from a model that was not trained on that person."""
        scores = np.empty(len(people))
        for held_out in people.folds(_FOLDS, self.seed_):
            others = np.setdiff1d(np.arange(len(people)), held_out, assume_unique=True)
            model = self._fit_base(self.estimator, people.take(others))
            scores[held_out] = self._score(model, rows_of(people.X, held_out))
        return scores

    def _calibrator(self) -> Any:
        if self.method == "sigmoid":
            return LogisticRegression(C=100)
        return IsotonicRegression(out_of_bounds="clip")

    def _scaled(self, scores: Floats) -> Floats:
        """Scores as the one column that a calibrator takes."""
        if self.on_log_odds_:
            scores = logit(scores.clip(1e-6, 1 - 1e-6))
        return scores[:, None]

    def predict_proba(self, X: Any, sensitive_features: Any = None) -> Floats:
        """Calibrated probabilities, in the order of `classes_`."""
        features = self._features(X)
        scores = self._scaled(self._score(self.estimator_, features))
        group = self._places(X, sensitive_features)
        positive = np.empty(len(scores))
        for place in np.unique(group).tolist():
            own = group == place
            calibrator = self.calibrators_[place]
            if self.method == "sigmoid":
                positive[own] = calibrator.predict_proba(scores[own])[:, 1]
            else:
                positive[own] = calibrator.predict(scores[own])
        return self._by_class(positive)

    def predict(self, X: Any, sensitive_features: Any = None) -> np.ndarray:
        """The likelier class."""
        likelier = self.predict_proba(X, sensitive_features).argmax(1)
        return np.asarray(self.classes_[likelier])
