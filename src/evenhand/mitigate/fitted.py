"""A model that a search fitted, with all that it needs to decide for new people."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import narwhals as nw
import numpy as np

from evenhand.data.arrays import column_names, without_columns
from evenhand.data.hashing import Hashes
from evenhand.mitigate.alternatives import AT_DECISION
from evenhand.mitigate.base import BinaryMitigator, Mitigator, row_count
from evenhand.mitigate.certified import CertifiedMitigator
from evenhand.mitigate.constrained import ConstrainedModel
from evenhand.mitigate.fitted_features import FittedFeature
from evenhand.mitigate.measuring import Decided, attributes_of
from evenhand.mitigate.seen_rows import SeenRows
from evenhand.stats.bounds import Floats


@dataclass(frozen=True)
class Dropping:
    """How a model does without some columns."""

    removed: tuple[Any, ...] = ()
    constants: Mapping[Any, Any] = field(default_factory=dict)
    """Columns that keep their place and hold one value, given as a column of one row."""

    @classmethod
    def of(cls, estimator: Any, X: Any, columns: tuple[Any, ...]) -> "Dropping":
        """A constant suits pipelines that name columns, and settings by position. A linear model would weigh it."""
        if not columns:
            return cls()
        if type(estimator).__module__.startswith("sklearn.linear_model"):
            return cls(removed=columns)
        frame = nw.from_native(X, eager_only=True)
        known = {name: frame.get_column(name).drop_nulls() for name in columns}
        return cls(constants={name: values[[0]].to_native() for name, values in known.items() if len(values)})

    def applied(self, X: Any) -> Any:
        """X as the model takes it."""
        if self.removed:
            return without_columns(X, [place for place, name in enumerate(column_names(X)) if name in self.removed])
        if not self.constants:
            return X
        first_row = [0] * row_count(X)
        columns = [nw.from_native(value, series_only=True)[first_row] for value in self.constants.values()]
        return nw.from_native(X, eager_only=True).with_columns(columns).to_native()


@dataclass(frozen=True)
class SearchedTable:
    """What a search from a file learnt of it. `SavedCutOff` describes the fields that are saved."""

    blank_shares: Mapping[str, float]
    missing: Mapping[str, tuple[str, ...]]
    scales: Mapping[str, FittedFeature]
    seen_rows: SeenRows
    held_out: Floats
    """The `position` of each held-out row."""
    held_out_keys: Hashes
    """Their hashes, to check that a copy has the same rows."""


@dataclass(frozen=True)
class FittedModel:
    """One of `Comparison.models`. Its `predict` gives the decisions that were measured.

    Attributes
    ----------
    estimator
        The fitted classifier or mitigator. A `ConstrainedModel` holds its stock model in `model_`.
    threshold : float or None
        The positive decision is `risk_score(X) >= threshold`. None if the estimator decides in another way.
    """

    estimator: Any
    threshold: float | None
    dropping: Dropping
    reader: BinaryMitigator
    """It has read the labels and the groups."""
    categories: Mapping[str, tuple[Any, ...]]
    """The levels of each pandas categorical in X, in the order of their codes."""
    searched: SearchedTable | None = None
    """Only in a search from a file."""

    def predict(self, X: Any, sensitive_features: Any = None, ids: Any = None) -> np.ndarray:
        """Decisions in the labels' own words, for an X like that of the search."""
        attributes = None
        if self._needs_groups:
            attributes = attributes_of(self.reader.groups_, self.reader._places(X, sensitive_features))
        decided = self.decide(self.reader._without_groups(X), attributes, ids)
        return self.reader._labels(decided.positive)

    def risk_score(self, X: Any) -> Floats | None:
        """The score, which rises with the positive class. None unless the decision is one cut-off on it."""
        return self._scores(self.dropping.applied(self.reader._without_groups(X)))

    def decide(self, X: Any, attributes: Any, ids: Any) -> Decided:
        """For an X that has lost its group columns already."""
        X = self.dropping.applied(X)
        scores = self._scores(X)
        if scores is not None and self.threshold is not None:
            return Decided(scores >= self.threshold, scores)
        if isinstance(self.estimator, CertifiedMitigator):
            predicted = self.estimator.predict(X, attributes, ids=ids)
        elif self._needs_groups:
            predicted = self.estimator.predict(X, attributes)
        else:
            predicted = self.estimator.predict(X)
        return Decided(np.asarray(predicted) == self.reader._positive_label, scores)

    @property
    def _needs_groups(self) -> bool:
        return isinstance(self.estimator, Mitigator) and self.estimator.attribute_use == AT_DECISION

    def _scores(self, X: Any) -> Floats | None:
        model = self.estimator
        if isinstance(model, ConstrainedModel):
            return model.risk_score(X)
        has_own_rule = self._needs_groups or isinstance(model, CertifiedMitigator)
        if has_own_rule or not (hasattr(model, "predict_proba") or hasattr(model, "decision_function")):
            return None
        return self.reader._score(model, X)
