"""Features that an attribute does not cause, for training a counterfactually fair model."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from evenhand.assess.causes.causal import Mechanism, graphs_of, is_categorical
from evenhand.assess.causes.models import table_of
from evenhand.data.cells import Factor
from evenhand.data.columns import Columns, names_of
from evenhand.data.rows import load_rows
from evenhand.data.source import Source
from evenhand.data.table import open_table
from evenhand.errors import InputError, quoted


class CounterfactualResiduals(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Keep what the attributes do not cause, and the residuals of what they do (Kusner et al., level 3).

    The attributes are dropped. So are their categorical descendants, whose noise cannot be recovered. The
    attributes are read at decision time, to take their effect out.

    Parameters
    ----------
    graph
        Edges, or a TOML file, as in `evenhand.counterfactual`.
    groups : str or list of str
        The columns of X that hold the attributes.
    mechanism : "linear", "boosted", a scikit-learn regressor, or a dict of these by node

    Attributes
    ----------
    dropped_ : list of str

    Examples
    --------
    >>> X = {"sex": ["f", "f", "m", "m"], "pay": [1.0, 3.0, 5.0, 7.0]}
    >>> CounterfactualResiduals(["sex -> pay"], "sex").fit_transform(X)["pay"].round(6).tolist()
    [-1.0, 1.0, -1.0, 1.0]
    """

    attribute_use = "at decision time"

    def __init__(self, graph: Any, groups: Any, mechanism: Any = "linear") -> None:
        self.graph = graph
        self.groups = groups
        self.mechanism = mechanism

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _source(self, X: Any, *, reset: bool = True) -> Source:
        """X as a table. The columns of an array are called x0, x1 and so on."""
        if hasattr(X, "columns"):
            validate_data(self, X, skip_check_array=True, reset=reset)
        elif not isinstance(X, Mapping) or hasattr(X, "tocsr"):
            X = {
                f"x{i}": column
                for i, column in enumerate(validate_data(self, X, ensure_all_finite="allow-nan", reset=reset).T)
            }
        return open_table(X, Columns())

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit a mechanism for each numeric descendant."""
        source = self._source(X)
        roots = [source.columns[source.position(name)] for name in names_of(self.groups)]
        graphs = graphs_of(self.graph, source.columns)
        graph = next(iter(graphs.values()))
        if len(graphs) > 1 or graph.legitimate or not set(roots) <= set(graph.parents):
            raise InputError(
                "Give one graph that holds every attribute. To keep a legitimate effect, leave its edge out."
            )
        features = load_rows(source, Columns(), source.columns, roots).features
        descendants = graph.descendants(*roots)
        self.dropped_ = [*roots, *(node for node in descendants if is_categorical(features[node]))]
        self.parents_ = {node: graph.parents[node] for node in descendants if node not in self.dropped_}
        self.mechanisms_ = {
            node: Mechanism(
                node, features[node], [features[name] for name in parents], self.mechanism, categorical=False
            )
            for node, parents in self.parents_.items()
        }
        self.categories_ = {name: list(f.levels) for name, f in features.items() if isinstance(f, Factor)}
        self.roots_, self.columns_ = roots, list(source.columns)
        return self

    def transform(self, X: Any) -> Any:
        """The kept columns: an array for an array, and otherwise a pandas frame, or a dict without pandas."""
        check_is_fitted(self)
        rows = load_rows(self._source(X, reset=False), Columns(), self.columns_, list(self.categories_))
        features = dict(rows.features)
        for root in self.roots_:
            key = features[root]
            assert isinstance(key, Factor)
            if unseen := set(key.tolist()) - set(self.categories_[root]):
                raise InputError(
                    f'"{root}" has {quoted(sorted(map(str, unseen)))}, which fit did not see. Fit on data that has '
                    f"every group."
                )
        for node, mechanism in self.mechanisms_.items():
            features[node] = np.asarray(rows.features[node]) - mechanism(
                [rows.features[name] for name in self.parents_[node]]
            )
        table = table_of({name: features[name] for name in self.get_feature_names_out()}, rows.source)
        if not hasattr(X, "columns") and not isinstance(X, Mapping):
            return np.column_stack([np.asarray(table[name], dtype=float) for name in table])
        return table.set_axis(X.index) if hasattr(X, "iloc") else table

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of the kept columns."""
        return np.array([name for name in self.columns_ if name not in self.dropped_], dtype=object)
