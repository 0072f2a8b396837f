"""Features that an attribute does not cause, for training a counterfactually fair model."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from evenhand.assess.causes.causal import Mechanism, graphs_of, is_categorical
from evenhand.assess.causes.models import table_of
from evenhand.data.arrays import column_names, column_position, listed
from evenhand.data.cells import Factor
from evenhand.data.columns import Columns
from evenhand.data.rows import load_rows
from evenhand.data.source import Source
from evenhand.data.table import open_table
from evenhand.errors import InputError, quoted
from evenhand.mitigate.base import checked_input_features


def _has_names(X: Any) -> bool:
    return hasattr(X, "columns") or isinstance(X, Mapping)


def _name(column: Any, source: Source) -> Any:
    """The name of a column that may be given by position."""
    if isinstance(column, int | np.integer):
        return source.columns[column_position(int(column), len(source.columns))]
    return column


def _with_names(graph: Any, source: Source) -> Any:
    """A graph in which no edge is a pair of positions."""
    if not isinstance(graph, list | tuple):
        return graph
    return [tuple(_name(end, source) for end in edge) if isinstance(edge, list | tuple) else edge for edge in graph]


class CounterfactualResiduals(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Keep what the attributes do not cause, and the residuals of what they do (Kusner et al., level 3).

    The attributes are dropped. So are their categorical descendants, whose noise cannot be recovered. The
    attributes are read at decision time, to take their effect out.

    Parameters
    ----------
    graph
        Edges, or a TOML file, as in `evenhand.counterfactual`. An edge may also be a pair of column positions.
    groups : names or positions of columns of X
        The attributes. The columns of an array are called x0, x1 and so on.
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
    by_name_ = True

    def __init__(self, graph: Any, groups: Any, mechanism: Any = "linear") -> None:
        self.graph = graph
        self.groups = groups
        self.mechanism = mechanism

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.categorical = True  # X holds the attributes.
        return tags

    def _source(self, X: Any, *, reset: bool) -> Source:
        """X as a table. If it or the X of `fit` has no names, columns go by position."""
        if isinstance(X, Mapping) and not hasattr(X, "tocsr"):  # One kind of sparse matrix is a Mapping too.
            return open_table(X, Columns())
        if hasattr(X, "columns") and (reset or self.by_name_ or set(column_names(X)) == set(self.columns_)):
            validate_data(self, X, skip_check_array=True, reset=reset)
            return open_table(X, Columns())
        matrix = validate_data(
            self, X, ensure_all_finite="allow-nan", ensure_min_features=2 if reset else 1, reset=reset
        )
        names = [f"x{i}" for i in range(matrix.shape[1])] if reset else self.columns_
        return open_table(dict(zip(names, matrix.T, strict=True)), Columns())

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit a mechanism for each numeric descendant."""
        source = self._source(X, reset=True)
        self.by_name_ = _has_names(X)
        roots = [source.columns[source.position(_name(column, source))] for column in listed(self.groups)]
        graphs = graphs_of(_with_names(self.graph, source), source.columns)
        graph = next(iter(graphs.values()))
        if len(graphs) > 1 or graph.legitimate or not set(roots) <= set(graph.parents):
            raise InputError(
                "Give one graph that holds every attribute. To keep a legitimate effect, leave its edge out."
            )
        features = load_rows(source, Columns(), source.columns, roots).features
        descendants = graph.descendants(*roots)
        self.dropped_ = [*roots, *(node for node in descendants if is_categorical(features[node]))]
        self.parents_ = {node: graph.parents[node] for node in descendants if node not in self.dropped_}
        self.mechanisms_ = {}
        for node, parents in self.parents_.items():
            causes = [features[name] for name in parents]
            self.mechanisms_[node] = Mechanism(node, features[node], causes, self.mechanism, categorical=False)
        self.categories_ = {name: list(f.levels) for name, f in features.items() if isinstance(f, Factor)}
        self.roots_ = roots
        self.columns_ = list(source.columns)
        self.n_features_in_ = len(self.columns_)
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
            explained = mechanism([rows.features[name] for name in self.parents_[node]])
            features[node] = np.asarray(rows.features[node]) - explained
        table = table_of({name: features[name] for name in self.get_feature_names_out()}, rows.source)
        if not _has_names(X):
            return np.column_stack([np.asarray(table[name], dtype=float) for name in table])
        return table.set_axis(X.index) if hasattr(X, "iloc") else table

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of the kept columns."""
        check_is_fitted(self)
        names = self.columns_ if input_features is None else checked_input_features(self, input_features)
        kept = [name for name, column in zip(names, self.columns_, strict=True) if column not in self.dropped_]
        return np.array(kept, dtype=object)
