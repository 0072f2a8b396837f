"""Rates and gaps straight from arrays, as bare numbers, for the one-line functions and the scorer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from evenhand.data.arrays import attribute_columns, flat
from evenhand.data.counting import tally
from evenhand.data.memory import factorize
from evenhand.data.outcomes import UnnamedValuesError, pos_label_advice
from evenhand.data.values import text_of
from evenhand.errors import InputError
from evenhand.metrics.catalogue import metric_named, needs_label
from evenhand.metrics.table import Confusion, Grouping
from evenhand.stats.bounds import Floats


@dataclass(frozen=True)
class GroupRates:
    """Some rates of each group, and of everyone."""

    groups: Floats
    """(rates, groups), without the groups that have a missing attribute."""
    overall: Floats
    """(rates, 1)."""

    @classmethod
    def of(
        cls,
        names: Sequence[str],
        y_true: Any,
        y_pred: Any,
        groups: Any,
        weights: Any = None,
        pos_label: Any = None,
    ) -> "GroupRates":
        """Count arrays of any library."""
        metrics = [metric_named(name) for name in names]
        attributes = {_apart_from_outcomes(name): column for name, column in attribute_columns(groups).items()}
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
        everyone = Grouping.of(counted.cells, [])
        return cls(
            groups=Confusion.of(counted, grouping).values(metrics)[:, grouping.known],
            overall=Confusion.of(counted, everyone).values(metrics),
        )

    def difference(self, method: str = "between_groups", agg: str = "worst_case") -> float:
        """The largest difference in each rate, and of those the largest or the mean."""
        _check_choices(method, agg)
        if self.groups.shape[1] < 2:
            return np.nan
        differences = np.abs(self.groups - self._baseline(method)).max(1)
        return float(differences.mean() if agg == "mean" else differences.max())

    def ratio(self, method: str = "between_groups", agg: str = "worst_case") -> float:
        """The smallest ratio in each rate, and of those the smallest or the mean."""
        _check_choices(method, agg)
        if self.groups.shape[1] < 2:
            return np.nan
        baseline = self._baseline(method)
        with np.errstate(invalid="ignore"):
            ratios = (np.minimum(self.groups, baseline) / np.maximum(self.groups, baseline)).min(1)
        return float(ratios.mean() if agg == "mean" else ratios.min())

    def _baseline(self, method: str) -> Floats:
        if method == "to_overall":
            return self.overall
        return np.asarray(self.groups.max(1, keepdims=True))


def _check_choices(method: str, agg: str) -> None:
    if method not in ("between_groups", "to_overall") or agg not in ("worst_case", "mean"):
        raise InputError('method must be "between_groups" or "to_overall", and agg "worst_case" or "mean".')


def _apart_from_outcomes(attribute: str) -> str:
    """An attribute's name, changed if it would take the place of an outcome's column."""
    if attribute in ("y_true", "y_pred"):
        return f"{attribute} {attribute}"
    return attribute


def _unclear_classes(error: UnnamedValuesError, values: Any) -> InputError:
    """The same refusal in the words of these functions, which have `pos_label` and no options for columns."""
    key = factorize(values)
    classes = [level for level, rows in zip(key.levels, key.totals(), strict=True) if rows and text_of(level)]
    if len(classes) > 2:
        return InputError(f"{error.holds} This needs two classes. For scores or more classes, use evenhand.audit.")
    return InputError(f"{error.holds} Say which is positive: {pos_label_advice(classes)}")
