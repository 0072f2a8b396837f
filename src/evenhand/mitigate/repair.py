"""Transformers that take an attribute's trace out of numeric features."""

from typing import Any, Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_array, check_is_fitted

from evenhand.data.arrays import Missing, column_names, column_positions, shaped
from evenhand.errors import InputError
from evenhand.metrics.table import group_name
from evenhand.mitigate.base import Mitigator, checked_input_features
from evenhand.mitigate.groups import groups_of
from evenhand.stats.bounds import Floats, Ints

_QUANTILES = 1001


class _Repair(TransformerMixin, Mitigator):  # type: ignore[misc]
    attribute_use = "at decision time"
    amount: float

    def __init__(self, amount: float = 1.0, *, groups: Any = None, missing: Missing = None) -> None:
        self.amount = amount
        self.groups = groups
        self.missing = missing

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _learn(self, values: Floats, group: Ints) -> None:
        raise NotImplementedError

    def _repaired(self, values: Floats, group: Ints) -> Floats:
        raise NotImplementedError

    def fit(self, X: Any, y: Any = None, sensitive_features: Any = None) -> Self:
        """Learn each group's distribution. Missing values are ignored, and stay missing."""
        self._fit(X, sensitive_features)
        return self

    def _fit(self, X: Any, sensitive_features: Any) -> tuple[Floats, Ints]:
        if not 0 <= self.amount <= 1:
            raise InputError(f"amount is {self.amount}. Give a share from 0, no change, to 1, full repair.")
        X = self._checked(shaped(X), reset=True)
        values = _numbers(self._without_groups(X))
        group, self.groups_ = groups_of(self._attributes(X, sensitive_features), self.missing)
        self._remember_columns(X)
        for name, column in zip(self.kept_, values.T, strict=True):
            known = np.bincount(group[~np.isnan(column)], minlength=len(self.groups_))
            if not known.all():
                lacking = group_name(self.groups_[int(known.argmin())])
                raise InputError(f'"{name}" is missing for everyone in {lacking}, so it cannot be repaired.')
        self._learn(values, group)
        return values, group

    def _remember_columns(self, X: Any) -> None:
        dropped = [] if self.groups is None else list(column_positions(X, self.groups).values())
        self.kept_positions_ = np.delete(np.arange(X.shape[1]), dropped)
        names = column_names(X) or [f"x{i}" for i in range(X.shape[1])]
        self.kept_ = np.array([str(names[position]) for position in self.kept_positions_], dtype=object)

    def transform(self, X: Any, sensitive_features: Any = None) -> Floats:
        """Repair any rows, each on its own, by what `fit` learnt. Columns that `groups` names are dropped."""
        X = shaped(X)
        values = _numbers(self._features(X))
        return self._moved(values, self._places(X, sensitive_features))

    def _moved(self, values: Floats, group: Ints) -> Floats:
        repaired = self._repaired(values, group)
        return repaired if self.amount == 1 else np.asarray(values + self.amount * (repaired - values))

    def fit_transform(self, X: Any, y: Any = None, sensitive_features: Any = None) -> Floats:
        """Fit, and repair the same rows."""
        return self._moved(*self._fit(X, sensitive_features))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of the repaired columns."""
        check_is_fitted(self)
        if input_features is None:
            return self.kept_.copy()
        return np.asarray(checked_input_features(self, input_features)[self.kept_positions_])


def _numbers(features: Any) -> Floats:
    return np.asarray(check_array(features, dtype=float, ensure_all_finite="allow-nan"))


def _by_group(values: np.ndarray, group: Ints) -> Floats:
    """The (groups, features) sums of some (rows, features) values."""
    return np.column_stack([np.bincount(group, column) for column in values.T])


class CorrelationRemover(_Repair):
    """Give every group the same mean on every feature, which removes all linear correlation with the groups.

    Parameters
    ----------
    amount : float
        From 0, no change, to 1.
    groups : names or positions of columns of X, optional
        In place of `sensitive_features`.
    missing
        As for `GroupThresholds`.

    Examples
    --------
    >>> CorrelationRemover().fit_transform([[1], [3], [11], [13]], sensitive_features=list("aabb")).ravel().tolist()
    [6.0, 8.0, 6.0, 8.0]
    """

    def _learn(self, values: Floats, group: Ints) -> None:
        known = ~np.isnan(values)
        sums = _by_group(np.where(known, values, 0), group)
        counts = _by_group(known, group)
        self.shifts_ = sums / counts - sums.sum(0) / counts.sum(0)

    def _repaired(self, values: Floats, group: Ints) -> Floats:
        return np.asarray(values - self.shifts_.take(group, axis=0))


class QuantileRepair(_Repair):
    """Move each value to the median, over groups, of the values at its rank (Feldman et al.).

    Order within a group is kept. Tied values move together, so features with few values are not fully
    equalised. The parameters are those of `CorrelationRemover`.

    Examples
    --------
    >>> repair = QuantileRepair().fit([[1], [2], [3], [11], [12], [13]], sensitive_features=list("aaabbb"))
    >>> repair.transform([[2]], ["a"]).tolist()
    [[7.0]]
    """

    def _learn(self, values: Floats, group: Ints) -> None:
        ranks = np.linspace(0, 1, _QUANTILES)

        def quantiles(column: Floats) -> Floats:
            known = np.sort(column[~np.isnan(column)])
            return np.interp(ranks * (len(known) - 1), np.arange(len(known)), known)

        self.quantiles_ = np.array(
            [[quantiles(column) for column in values[group == g].T] for g in range(len(self.groups_))]
        )
        self.target_ = np.median(self.quantiles_, axis=0)

    def _repaired(self, values: Floats, group: Ints) -> Floats:
        repaired = np.empty_like(values)
        for g in np.unique(group).tolist():
            rows = np.flatnonzero(group == g)
            for j, (own, target) in enumerate(zip(self.quantiles_[g], self.target_, strict=True)):
                knots, first, tied = np.unique(own, return_index=True, return_counts=True)
                middle_rank = first + (tied - 1) / 2
                knot_targets = np.interp(middle_rank, np.arange(_QUANTILES), target)
                repaired[rows, j] = np.interp(values[rows, j], knots, knot_targets)
        return np.where(np.isnan(values), np.nan, repaired)
