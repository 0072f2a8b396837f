"""What every mitigator does with its arguments: groups, classes, weights and the wrapped estimator."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, OneToOneFeatureMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, has_fit_parameter, validate_data

from evenhand.data.arrays import (
    Missing,
    attribute_columns,
    column_names,
    column_positions,
    flat,
    id_array,
    named_columns,
    names_every_column,
    shaped,
    without_columns,
)
from evenhand.data.cells import Factor
from evenhand.data.memory import factorize
from evenhand.data.values import fold, text_of
from evenhand.errors import InputError
from evenhand.metrics.predicting import class_scores, positive_index
from evenhand.mitigate.containers import check_rows as check_rows
from evenhand.mitigate.containers import row_count as row_count
from evenhand.mitigate.containers import rows_of as rows_of
from evenhand.mitigate.groups import groups_of, known_groups
from evenhand.mitigate.hindsight import Sides, refuse_blank_until_approved
from evenhand.mitigate.people import People, check_class_weights, checked_scores, checked_weights, labelled_among
from evenhand.stats.bounds import Floats, Ints


def fit_weighted(estimator: Any, X: Any, y: Any, weight: Floats | None, seed: int) -> Any:
    """Fit a copy. Weights reach a pipeline's last step; a learner that takes none gets a seeded resample."""
    model = clone(estimator)
    if hasattr(model, "get_params"):
        seeds = [name for name, value in model.get_params().items() if name.endswith("random_state") and value is None]
        model.set_params(**dict.fromkeys(seeds, seed))
    if weight is None or isinstance(model, FrozenEstimator):
        return model.fit(X, y)
    last = model
    prefix = ""
    while isinstance(last, Pipeline):
        name, last = last.steps[-1]
        prefix += f"{name}__"
    if has_fit_parameter(last, "sample_weight"):
        with config_context(enable_metadata_routing=False):  # Routing would refuse a step's name as a prefix.
            return model.fit(X, y, **{f"{prefix}sample_weight": weight})
    rows = _systematic_resample(weight, seed)
    return model.fit(rows_of(X, rows), np.asarray(y)[rows])


def _systematic_resample(weight: Floats, seed: int) -> Ints:
    """As many rows as there are, each taken in proportion to its weight."""
    size = len(weight)
    evenly_spaced = (np.arange(size) + np.random.default_rng(seed).random()) / size
    return np.searchsorted(np.cumsum(weight) / weight.sum(), evenly_spaced).clip(max=size - 1)


class Mitigator(BaseEstimator):  # type: ignore[misc]
    """Finds the groups in `sensitive_features` or in the columns of X that `groups` names."""

    attribute_use: str
    """How it uses the protected attribute, which the law may care about."""
    groups: Any
    missing: Missing = None
    keep_groups = False
    random_state: Any = 0

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if hasattr(inner := getattr(self, "estimator", None), "__sklearn_tags__"):
            inputs = get_tags(inner).input_tags
            tags.input_tags.sparse = inputs.sparse
            tags.input_tags.allow_nan = inputs.allow_nan
        tags.input_tags.categorical = getattr(self, "groups", None) is not None  # X then holds the attributes.
        return tags

    def _keep(self, arguments: Mapping[str, Any]) -> None:
        """For a mitigator of your own: store its constructor's arguments untouched, as scikit-learn asks."""
        for name in arguments.keys() - {"self"}:
            setattr(self, name, arguments[name])

    def _attributes(self, X: Any, sensitive_features: Any) -> dict[str, Any]:
        if (self.groups is None) == (sensitive_features is None):
            raise InputError("Give the groups once: as sensitive_features=, or as groups= naming columns of X.")
        columns = attribute_columns(sensitive_features) if self.groups is None else named_columns(X, self.groups)
        check_rows(X, columns)
        return columns

    @property
    def _group_columns(self) -> Any:
        """The names or positions of the columns of X that tell the groups, or None."""
        return self.groups

    def _without_groups(self, X: Any) -> Any:
        """X as the estimator gets it: untouched, but for the columns that tell the groups."""
        if self._group_columns is None or self.keep_groups:
            return X
        positions = list(column_positions(X, self._group_columns).values())
        if not hasattr(X, "columns"):
            return without_columns(X, positions)
        names = [_feature_name(name) for name in column_names(X)]
        dropped = {names[position] for position in positions} - self._frozen_features()
        return without_columns(X, [i for i, name in enumerate(names) if name in dropped])

    def _frozen_features(self) -> set[str]:
        """The columns that a frozen model was trained on, and so needs. Any other model is trained afresh."""
        estimator = getattr(self, "estimator", None)
        if not hasattr(estimator, "feature_names_in_"):
            return set()
        return {_feature_name(name) for name in getattr(clone(estimator), "feature_names_in_", ())}

    def _places(self, X: Any, sensitive_features: Any) -> Ints:
        """Each row's place among the groups that fit saw."""
        return known_groups(self._attributes(X, sensitive_features), self.groups_, self.missing)

    def _people(self, X: Any, y: Any, sensitive_features: Any, sample_weight: Any = None, ids: Any = None) -> People:
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        X = self._checked(X, reset=True)
        if not hasattr(y, "shape"):
            y = np.asarray(y) if hasattr(y, "__array__") else y
        if np.ndim(y) != 1:
            y = column_or_1d(y, warn=True)
        if sample_weight is not None and not hasattr(sample_weight, "iloc"):
            sample_weight = np.asarray(sample_weight)
        attributes = self._attributes(X, sensitive_features)
        check_rows(X, attributes | {"y": y, "sample_weight": sample_weight, "ids": flat(ids)})
        if not row_count(X):
            raise InputError("X has no rows.")
        weight = None if sample_weight is None else checked_weights(sample_weight)
        group, self.groups_ = groups_of(attributes, self.missing)
        self.seed_ = _seed_of(self.random_state)
        features = self._without_groups(X)
        self.features_ = column_names(features)
        return People(
            X=features,
            y=self._target(y),
            group=group,
            groups=self.groups_,
            weight=weight,
            ids=None if ids is None else id_array(ids),
        )

    def _checked(self, X: Any, *, reset: bool) -> Any:
        """X, after scikit-learn's checks of its shape and names. With `reset`, these are remembered."""
        if hasattr(X, "__array__"):
            X = shaped(X)
        if self._group_columns is not None and not hasattr(X, "columns") and not hasattr(X, "tocsr"):
            # No wrapped estimator sees the whole of such an X, so none could refuse its shape.
            check_array(shaped(X), dtype=None, ensure_all_finite=False, ensure_min_samples=0)
        if reset or not self._finds_columns_itself():
            validate_data(self, X, skip_check_array=True, reset=reset)
        return X

    def _finds_columns_itself(self) -> bool:
        """Whether new columns are the wrapped estimator's to judge. A pipeline may pick its own by name.

        Groups that are found by position would be read from the wrong column of a table that is laid out anew.
        """
        return hasattr(self, "estimator") and (self.groups is None or names_every_column(self.groups))

    def _target(self, y: Any) -> np.ndarray:
        values = np.asarray(y, dtype=float)
        if not np.isfinite(values).all():
            raise InputError("y has NaN or infinite values. Leave those rows out.")
        return values

    def _features(self, X: Any) -> Any:
        """X for a fitted mitigator."""
        check_is_fitted(self)
        if self._comes_without_groups(X):
            return X
        return self._without_groups(self._checked(X, reset=False))

    def _comes_without_groups(self, X: Any) -> bool:
        """Whether X has just the model's own columns, which will do unless decisions use the attribute."""
        if self._group_columns is None or self.attribute_use == "at decision time":
            return False
        features = getattr(self, "features_", [])  # Older pickles lack it.
        is_named = bool(features) and all(isinstance(name, str) for name in features)
        return is_named and column_names(X) == features


def _seed_of(random_state: Any) -> int:
    if isinstance(random_state, int | np.integer):
        return int(random_state)
    return int(np.random.default_rng(random_state).integers(2**31))


def _feature_name(name: Any) -> str:
    """A column's name as models compare it. LightGBM writes a space as an underscore."""
    return fold(name).replace(" ", "_")


def checked_input_features(transformer: Any, input_features: Any) -> np.ndarray:
    """The names that `get_feature_names_out` was given, if they fit the X that the transformer saw."""
    return np.asarray(OneToOneFeatureMixin.get_feature_names_out(transformer, input_features))


class BinaryMitigator(ClassifierMixin, Mitigator):  # type: ignore[misc]
    """A mitigator for two classes, one of which is positive."""

    pos_label: Any = None
    _takes_unlabelled = False
    """Whether `y` may be missing, as it is for people who were turned down."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _positive(self, classes: Sequence[Any]) -> int:
        return positive_index(classes, self.pos_label)

    def _people(self, X: Any, y: Any, sensitive_features: Any, sample_weight: Any = None, ids: Any = None) -> People:
        people = super()._people(X, y, sensitive_features, sample_weight, ids)
        people = replace(people, y=(people.y == 1).astype(np.intp), labelled=labelled_among(people.y))
        check_class_weights(people, self._labels(np.array([False, True])))
        if people.labelled is not None:
            refuse_blank_until_approved(people.X, Sides(people.labelled))
        return people

    def _target(self, y: Any) -> np.ndarray:
        """1 for the positive class, 0 for the other and NaN for an unknown label."""
        key: Factor = factorize(y)
        used = [level for level, total in zip(key.levels, key.totals(), strict=True) if total]
        dtype = np.asarray(y).dtype
        known = [level for level in used if text_of(level) is not None]
        if self._takes_unlabelled and 0 < len(known) < len(used):
            used = known
            dtype = np.array(known).dtype  # A gap among the labels may be all that made them objects.
        if any(text_of(level) in (None, "inf", "-inf") for level in used):
            raise InputError("y has missing (NaN) or infinite labels. Leave those rows out.")
        if len(used) > 2 and any(isinstance(level, float) and level % 1 for level in used):
            raise InputError("Unknown label type: y is continuous. For regression, use BoundedGroupLoss.")
        self.classes_ = np.unique(np.array(used, dtype=dtype))
        self.positive_ = self._positive(list(self.classes_))
        is_positive = key.flags(lambda level: text_of(level) is not None and level == self._positive_label)
        return np.where(key.flags(lambda level: text_of(level) is None), np.nan, is_positive)

    @property
    def _positive_label(self) -> Any:
        return self.classes_[self.positive_]

    def _labels(self, positive: np.ndarray) -> np.ndarray:
        """Decisions in the user's own words."""
        return np.asarray(self.classes_[np.where(positive, self.positive_, 1 - self.positive_)])

    def _by_class(self, positive: Floats) -> Floats:
        """Probabilities of the positive class, as a column for each of `classes_`."""
        columns = [1 - positive, positive] if self.positive_ else [positive, 1 - positive]
        return np.column_stack(columns)

    def _fit_base(self, estimator: Any, people: People, weight: Floats | None = None) -> Any:
        """Fit on the user's own labels, so that settings such as `class_weight` keep their meaning."""
        if weight is not None:
            people = replace(people, weight=weight)
        people = people.with_labels()
        return fit_weighted(estimator, people.X, self._labels(people.y), people.weight, self.seed_)

    def _score(self, model: Any, X: Any) -> Floats:
        """The risk score, which rises with the positive class. Without a model, X is the scores."""
        if model is not None:
            scores = self._model_score(model, X)
        elif np.size(X) == row_count(X):
            scores = np.asarray(X, dtype=float).reshape(-1)
        else:
            raise InputError("Without an estimator, X must be one column of scores.")
        return checked_scores(scores)

    def _model_score(self, model: Any, X: Any) -> Floats:
        place = positive_index(list(getattr(model, "classes_", self.classes_)), self._positive_label)
        return class_scores(model, X, place)
