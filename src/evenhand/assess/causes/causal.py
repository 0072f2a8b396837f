"""A causal graph as the user states it, and the mechanisms that are fitted along its edges."""

import graphlib
import itertools
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression

from evenhand.assess.causes.coding import Design, numbers_of, size_of
from evenhand.assess.causes.models import imported
from evenhand.data.cells import Factor
from evenhand.data.rows import Feature
from evenhand.data.source import find_column
from evenhand.data.toml import read_toml
from evenhand.errors import InputError, closest
from evenhand.stats.bounds import Floats

MAX_CATEGORIES = 100
Path = tuple[str, ...]


def _path(given: Any) -> Path:
    if not isinstance(given, str | list | tuple):
        raise InputError(f'{given!r} is not an edge. Write edges as "sex -> income" or ("sex", "income").')
    nodes = given.split("->") if isinstance(given, str) else given
    return tuple(str(node).strip() for node in nodes)


def _one_or_many(given: Any) -> Any:
    """Lone text stands for a list of one."""
    return [given] if isinstance(given, str) else given


@dataclass(frozen=True)
class Graph:
    """Each node's parents, in an order where parents come first, and the paths that may carry an effect."""

    parents: Mapping[str, Path]
    legitimate: tuple[Path, ...] = ()

    @classmethod
    def of(cls, edges: Any, columns: Sequence[str], legitimate: Iterable[Any] = ()) -> "Graph":
        """Check edges, given as pairs, as chains such as "a -> b -> c", or as a dict of each node's children."""
        if isinstance(edges, Mapping):
            edges = [(parent, child) for parent, children in edges.items() for child in _one_or_many(children)]

        def spelled(path: Path) -> Path:
            return tuple(columns[find_column(columns, node, "the data, but the graph names it")] for node in path)

        parents: dict[str, dict[str, None]] = {}
        for path in map(_path, _one_or_many(edges)):
            if len(path) < 2:
                raise InputError(f'"{path[0]}" is not an edge. Write edges as "sex -> income" or ("sex", "income").')
            for parent, child in itertools.pairwise(spelled(path)):
                parents.setdefault(parent, {})
                parents.setdefault(child, {})[parent] = None
        if not parents:
            raise InputError('A graph has no edges. Give some, as in edges = ["sex -> income"].')
        try:
            order = list(graphlib.TopologicalSorter(parents).static_order())
        except graphlib.CycleError as error:
            raise InputError(
                f"The graph has a cycle: {' -> '.join(error.args[1])}. Remove one of those edges."
            ) from None
        allowed = tuple(spelled(_path(path)) for path in _one_or_many(legitimate))
        for path in allowed:
            has_edges = all(parent in parents.get(child, ()) for parent, child in itertools.pairwise(path))
            if path[0] not in parents or not has_edges:
                raise InputError(
                    f'The legitimate path "{" -> ".join(path)}" is not in the graph. Add its edges, or remove it.'
                )
        return cls({node: tuple(parents[node]) for node in order}, allowed)

    def descendants(self, *roots: str) -> list[str]:
        """The nodes that the roots affect, parents first."""
        reached = dict.fromkeys(roots)
        for node, parents in self.parents.items():
            if any(parent in reached for parent in parents):
                reached[node] = None
        return [node for node in reached if node not in roots]

    def with_children(self, parent: str, children: Iterable[str]) -> "Graph":
        """The graph with an edge from a node to each of some others, none of which is its ancestor."""
        parents = {**self.parents, parent: self.parents.get(parent, ())}
        parents |= {child: (*self.parents.get(child, ()), parent) for child in children}
        order = graphlib.TopologicalSorter(parents).static_order()
        return Graph({node: parents[node] for node in order}, self.legitimate)

    def edges(self) -> list[str]:
        """The edges as text."""
        return [f"{parent} -> {node}" for node, parents in self.parents.items() for parent in parents]


def graphs_of(given: Any, columns: Sequence[str], legitimate: Iterable[Any] = ()) -> dict[str, Graph]:
    """Named graphs from edges, from a dict with `edges` or `graphs`, or from a TOML file of such a dict."""
    if isinstance(given, os.PathLike) or (isinstance(given, str) and "->" not in given):
        given = read_toml(given)
    elif not (isinstance(given, Mapping) and {"edges", "graphs"} & given.keys()):
        given = {"edges": given}
    if "graphs" not in given:
        rivals = {"graph": given}
    elif isinstance(given["graphs"], Mapping):
        rivals = {name: _with_keys(rival) for name, rival in given["graphs"].items()}
    else:
        rivals = {}
    found = {}
    for name, stated in rivals.items():
        for key in stated:
            if key not in ("edges", "legitimate"):
                raise InputError(f'A graph has no key "{key}". {closest(key, ["edges", "legitimate", "graphs"])}')
        allowed = [*stated.get("legitimate", ()), *_one_or_many(legitimate)]
        found[name] = Graph.of(stated.get("edges", ()), columns, allowed)
    if not found or ("graphs" in given and len(given) > 1):
        raise InputError(
            "Give either `edges`, or `graphs` with each rival's own `edges` and `legitimate` under its name."
        )
    return found


def _with_keys(rival: Any) -> Any:
    """A rival graph may be given as its edges alone."""
    if isinstance(rival, Mapping) and rival.keys() & {"edges", "legitimate"}:
        return rival
    return {"edges": rival}


def is_categorical(feature: Feature) -> bool:
    """Whether a node takes categories. A number with two values does too."""
    return isinstance(feature, Factor) or len(np.unique(feature[~np.isnan(feature)])) <= 2


class Mechanism:
    """How one node depends on its parents: a mean for a number, or a chance for each category."""

    def __init__(
        self, node: str, target: Feature, parents: Sequence[Feature], learner: Any, *, categorical: bool
    ) -> None:
        values = numbers_of(target)
        known = ~np.isnan(values)
        self.categories = np.unique(values[known]) if categorical else None
        if not known.any() or (self.categories is not None and len(self.categories) > MAX_CATEGORIES):
            raise InputError(
                f'"{node}" cannot be modelled: it needs values, and at most {MAX_CATEGORIES} categories. Merge some, '
                f"or leave it out."
            )
        self._design = Design(parents)
        self._model = None
        if self.categories is None:
            self._model = _learner(node, learner, categorical=False).fit(self._design(parents)[known], values[known])
        elif len(self.categories) > 1:
            classes = np.searchsorted(self.categories, values[known])
            self._model = _learner(node, learner, categorical=True).fit(self._design(parents)[known], classes)

    def __call__(self, parents: Sequence[Feature]) -> Floats:
        if self._model is None:
            return np.ones((size_of(parents[0]), 1))
        predict = self._model.predict if self.categories is None else self._model.predict_proba
        return np.asarray(predict(self._design(parents)))


def _learner(node: str, learner: Any, *, categorical: bool) -> Any:
    """The user's choice for a node. One model for every node serves those of its kind; the rest are linear."""
    named = isinstance(learner, Mapping)
    chosen = learner.get(node, "linear") if named else learner
    if isinstance(chosen, str) and chosen not in ("linear", "boosted"):
        if ":" not in chosen:
            raise InputError(
                f'mechanism is "{chosen}". Give "linear", "boosted" or a scikit-learn model as module:attribute.'
            )
        chosen = imported(chosen)
    if not isinstance(chosen, str):
        if is_classifier(chosen) == categorical:
            return clone(chosen)
        if named:
            raise InputError(f'"{node}" needs a {"classifier" if categorical else "regressor"} as its mechanism.')
    elif chosen == "boosted":
        kind = HistGradientBoostingClassifier if categorical else HistGradientBoostingRegressor
        return kind(
            max_iter=40,
            learning_rate=0.15,
            max_leaf_nodes=12,
            min_samples_leaf=40,
            early_stopping=False,
            random_state=0,
        )
    return LogisticRegression(C=100, solver="newton-cg") if categorical else LinearRegression()
