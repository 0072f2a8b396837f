"""Mitigators that wrap one classifier and promise no limit: reweighing, and calibration by group."""

from typing import Any, Self

import numpy as np
from scipy.special import logit
from sklearn.frozen import FrozenEstimator
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.utils.metaestimators import available_if

from evenhand.assess.causes.models import positive_index
from evenhand.data.arrays import Missing, attribute_columns, flat
from evenhand.data.memory import check_aligned
from evenhand.errors import InputError
from evenhand.metrics.table import group_name
from evenhand.mitigate.base import BinaryMitigator, rows_of
from evenhand.mitigate.groups import groups_of
from evenhand.stats.bounds import Floats, Ints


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
    return _weights(
        groups_of({"y": flat(y)}, missing=[])[0],
        groups_of(attributes, missing)[0],
        None if sample_weight is None else np.asarray(sample_weight, dtype=float),
    )


def _weights(label: Ints, group: Ints, weight: Floats | None) -> Floats:
    width = label.max() + 1
    table = np.bincount(group * width + label, weight, (group.max() + 1) * width).reshape(-1, width)
    factors = np.outer(table.sum(1), table.sum(0)) / table.sum() / np.where(table > 0, table, 1)
    return np.asarray(factors[group, label] * (1 if weight is None else weight))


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
    estimator: Any

    def __init__(self, estimator: Any, *, groups: Any = None, missing: Missing = None, random_state: Any = 0) -> None:
        self.estimator = estimator
        self.groups = groups
        self.missing = missing
        self.random_state = random_state

    def _positive(self, classes: Any) -> int:
        return positive_index(classes, classes[-1])  # Neither class is special here.

    def fit(self, X: Any, y: Any, sensitive_features: Any = None, sample_weight: Any = None) -> Self:
        """Fit the estimator. The user's own weights are multiplied in."""
        if isinstance(self.estimator, FrozenEstimator):
            raise InputError("Reweighing retrains its estimator, so it cannot be frozen.")
        people = self._people(X, y, sensitive_features, sample_weight)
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

    def fit(self, X: Any, y: Any, sensitive_features: Any = None, sample_weight: Any = None) -> Self:
        """Fit one map for each group."""
        if self.method not in ("sigmoid", "isotonic"):
            raise InputError(f'method is "{self.method}". Give "sigmoid" or "isotonic".')
        people = self._people(X, y, sensitive_features, sample_weight)
        for group, totals in zip(people.groups, people.totals(), strict=True):
            if not totals.all():
                raise InputError(
                    f"{group_name(group)} has only one class, so its scores cannot be calibrated. Merge the group, or "
                    f"add rows."
                )
        self.estimator_ = None if self.estimator is None else self._fit_base(self.estimator, people)
        scores = self._score(self.estimator_, people.X).copy()
        if not isinstance(self.estimator, FrozenEstimator | None):
            for train, test in StratifiedKFold(3, shuffle=True, random_state=self.seed_).split(people.y, people.y):
                scores[test] = self._score(self._fit_base(self.estimator, people.take(train)), rows_of(people.X, test))
        self.on_log_odds_ = self.method == "sigmoid" and 0 <= scores.min() <= scores.max() <= 1
        self.calibrators_ = []
        for g in range(len(people.groups)):
            own = people.group == g
            fresh = LogisticRegression(C=100) if self.method == "sigmoid" else IsotonicRegression(out_of_bounds="clip")
            self.calibrators_.append(
                fresh.fit(
                    self._scaled(scores[own]), people.y[own], None if people.weight is None else people.weight[own]
                )
            )
        return self

    def _scaled(self, scores: Floats) -> Floats:
        return np.asarray(logit(scores.clip(1e-6, 1 - 1e-6)) if self.on_log_odds_ else scores)[:, None]

    def predict_proba(self, X: Any, sensitive_features: Any = None) -> Floats:
        """Calibrated probabilities, in the order of `classes_`."""
        features = self._features(X)
        scores = self._scaled(self._score(self.estimator_, features))
        group = self._places(X, sensitive_features)
        positive = np.empty(len(scores))
        for g in np.unique(group).tolist():
            calibrator, own = self.calibrators_[g], scores[group == g]
            positive[group == g] = (
                calibrator.predict_proba(own)[:, 1] if self.method == "sigmoid" else calibrator.predict(own)
            )
        return np.column_stack([1 - positive, positive][:: 1 if self.positive_ else -1])

    def predict(self, X: Any, sensitive_features: Any = None) -> np.ndarray:
        """The likelier class."""
        likelier = self.predict_proba(X, sensitive_features).argmax(1)
        return np.asarray(self.classes_[likelier])
