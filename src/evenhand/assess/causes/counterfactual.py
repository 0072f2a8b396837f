"""`evenhand.counterfactual`: would the decision change if only the attribute had been different (Kusner et al.)?"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
from scipy.special import stdtrit

from evenhand.assess.causes.causal import Graph, Mechanism, Path, graphs_of, is_categorical
from evenhand.assess.causes.models import Model, decided_at
from evenhand.data.cells import Factor
from evenhand.data.columns import Columns, Names, by_column, names_of
from evenhand.data.options import RowOptions
from evenhand.data.rows import Feature, Rows, load_rows, take
from evenhand.data.table import open_table
from evenhand.data.values import fold
from evenhand.errors import InputError, closest, plural
from evenhand.parts import Estimate, Json
from evenhand.result import DictRecord, check_confidence
from evenhand.stats.bounds import Floats, Ints
from evenhand.stats.rates import rate_bounds

_MOST_ROWS, _REFITS, _ROWS_PER_REFIT, _MOST_GROUPS, _FEWEST = 100_000, 24, 4000, 12, 20
_EFFECTS = ("score_change", "absolute_score_change", "changed", "to_positive", "to_negative")


class Counterfactual(DictRecord):
    """The result of `evenhand.counterfactual`."""

    kind = "counterfactual"

    @property
    def flagged(self) -> bool:
        """Whether, under any graph, the evidence shows that the attribute moves the model."""
        return any(effect["flagged"] for effect in self.data["effects"])


def counterfactual(
    data: Any,
    groups: Names,
    *,
    graph: Any,
    model: Any,
    features: Names = None,
    legitimate: Iterable[Any] | None = None,
    mechanism: Any = "linear",
    threshold: float | None = None,
    pos_label: Any = None,
    reference: Mapping[str, Any] | None = None,
    categorical: Names = None,
    confidence: float = 0.95,
    seed: int = 0,
    **options: Unpack[RowOptions],
) -> Counterfactual:
    """Change each person's attribute, carry the change through a causal graph, and see what the model does.

    Numbers are taken to have additive noise, and categories Gumbel-max noise. The graph must include every
    common cause of its nodes. The data cannot confirm any of that.

    Parameters
    ----------
    graph
        Edges such as `["sex -> income", ("income", "savings")]`; or rivals as `{"graphs": {name: edges}}`; or
        a TOML file with `edges` and `legitimate`, or with `[graphs.NAME]` tables of them.
    model : estimator, function or "module:attribute"
    features : list of str, optional
        The model's inputs, if it does not know their names. The default is every column.
    legitimate : list, optional
        Nodes, edges or chains. An effect that passes through one is not counted.
    mechanism : "linear", "boosted", a scikit-learn model, or a dict of these by node
    threshold : float, optional
        Turns scores into decisions. The default for probabilities is 0.5.
    reference : dict, optional
        The group that others are changed into. The default is the largest; it is changed into the next.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> sex = rng.integers(0, 2, 500)
    >>> data = {"sex": sex, "height": 165 + 12 * sex + rng.normal(0, 6, 500)}
    >>> counterfactual(data, "sex", graph=["sex -> height"], model=lambda t: t["height"] > 170).flagged
    True
    """
    alpha = check_confidence(confidence)
    scorer = Model.of(model, pos_label)
    columns = Columns.for_job("counterfactual", groups=groups, **options).grouped()
    inputs = names_of(features) or tuple(scorer.inputs)
    source = open_table(data, columns, inputs)
    graphs = graphs_of(graph, source.columns, legitimate or ())
    spelled = {
        name: source.columns[source.position(name)]
        for name in [*columns.groups, *(inputs or filter(None, source.columns))]
    }
    nodes = [node for one in graphs.values() for node in one.parents]
    rows = load_rows(source, columns, [*spelled.values(), *nodes], categorical)
    if isinstance(mechanism, Mapping):
        mechanism = by_column("mechanism", mechanism, nodes)
    given = {name: spelled[name] for name in inputs or filter(None, source.columns)}
    rng = np.random.default_rng(seed)
    order = rng.permutation(len(rows))
    if len(rows) > _MOST_ROWS:
        rows.notes.append(f"A random {_MOST_ROWS:,} rows were used, and the intervals are for that sample.")
    first = scorer.scores(
        {name: take(rows.features[column], order[:_MOST_ROWS]) for name, column in given.items()}, source
    )
    threshold = decided_at(first, threshold)
    chosen = by_column("reference", reference, columns.groups)
    effects = []
    for group in columns.groups:
        people, moves = _moves(rows, group, order[:_MOST_ROWS], chosen.get(group))
        for name, one in graphs.items():
            if spelled[group] not in one.parents:
                raise InputError(f'The attribute "{group}" is not in the graph "{name}". Add its edges.')
            world = _World(rows, group, spelled[group], one, mechanism, scorer, given, threshold, moves)
            effects += [
                {"graph": name, **effect}
                for effect in world.effects(people, rng, alpha, len(graphs) * len(columns.groups))
            ]
    described = {
        name: {"edges": one.edges(), "legitimate": [" -> ".join(path) for path in one.legitimate]}
        for name, one in graphs.items()
    }
    settings = {
        "model": scorer.name,
        "mechanism": str(mechanism),
        "threshold": threshold,
        "confidence": confidence,
        "seed": seed,
    }
    return Counterfactual(rows.heading(**settings) | {"effects": effects, "graphs": described})


def _moves(rows: Rows, group: str, sample: Ints, reference: Any) -> tuple[Ints, dict[int, int]]:
    """The people whose group is large enough to model, and which group each group is changed into."""
    key = rows.cells.keys[group]
    sizes = np.bincount(key.codes[sample], minlength=len(key.levels))
    large = [
        i for i in np.argsort(-sizes, kind="stable").tolist() if key.levels[i] is not None and sizes[i] >= _FEWEST
    ][:_MOST_GROUPS]
    if len(large) < 2:
        raise InputError(f'"{group}" needs two groups of {_FEWEST} people or more.')
    names = {fold(key.levels[i]): i for i in large}
    if reference is not None and fold(reference) not in names:
        raise InputError(
            f'The reference "{reference}" is not one of the large groups of "{group}". {closest(str(reference), names)}'
        )
    base = large[0] if reference is None else names[fold(reference)]
    people = sample[np.isin(key.codes[sample], large)]
    if left := len(sample) - len(people):
        rows.notes.append(
            f'Left out {plural(left, "row")} whose "{group}" is missing, has under {_FEWEST} people, or is past the '
            f"{_MOST_GROUPS} largest."
        )
    return people, {i: base if i != base else next(j for j in large if j != base) for i in sorted(large)}


@dataclass(frozen=True)
class _World:
    """One attribute under one graph."""

    rows: Rows
    group: str
    root: str
    graph: Graph
    learner: Any
    model: Model
    inputs: Mapping[str, str]
    threshold: float | None
    moves: Mapping[int, int]

    def effects(self, people: Ints, rng: np.random.Generator, alpha: float, checks: int) -> list[Json]:
        """Each group's changes. Refitting on subsamples brings the mechanisms' own error into the intervals."""
        key, descendants = self.rows.cells.keys[self.group], self.graph.descendants(self.root)
        kinds = {node: is_categorical(take(self.rows.features[node], people)) for node in descendants}
        value = self._means(people, kinds, rng)
        members = {group: people[key.codes[people] == group] for group in self.moves}
        # Every group keeps its place in each subsample, and the small ones keep half their people.
        drawn = {
            g: min(len(rows) // 2, max(_ROWS_PER_REFIT * len(rows) // len(people), 200)) for g, rows in members.items()
        }
        draws = [
            self._means(
                rng.permutation(
                    np.concatenate([rng.choice(members[g], size, replace=False) for g, size in drawn.items()])
                ),
                kinds,
                rng,
            )
            for _ in range(_REFITS)
        ]
        found = []
        for i, (group, target) in enumerate(self.moves.items()):
            size, part = len(members[group]), max(drawn[g] / (len(members[g]) - drawn[g]) for g in (group, target))
            error = np.std(draws, axis=0, ddof=1)[i] * np.sqrt(part)
            reach, strict = (
                -stdtrit(_REFITS - 1, tail) * error for tail in (alpha / 2, alpha / 4 / checks / len(self.moves))
            )
            low, high = value[i] - reach, value[i] + reach
            counted = rate_bounds(value[i, 2:] * size, (1 - value[i, 2:]) * size, alpha / 2)
            low[1:], high[2:] = (
                np.r_[low[1], np.minimum(low[2:], counted.low)].clip(0),
                np.maximum(high[2:], counted.high).clip(max=1),
            )
            shown = _EFFECTS[:2] if self.threshold is None else _EFFECTS
            found.append(
                {
                    "group": {self.group: key.levels[group]},
                    "to": key.levels[target],
                    "n": size,
                    # A size is above zero by noise alone, so it must clear its error twice over.
                    "flagged": bool(abs(value[i, 0]) > strict[0] + 1e-9 or value[i, 1] > 2 * strict[1] + 1e-9),
                    **{name: Estimate.of(value[i, j], low[j], high[j]).to_dict() for j, name in enumerate(shown)},
                }
            )
        return found

    def _means(self, people: Ints, kinds: Mapping[str, bool], rng: np.random.Generator) -> Floats:
        """(groups, effects) for some people, with mechanisms that are fitted to them."""
        factual = {name: take(feature, people) for name, feature in self.rows.features.items()}
        codes = self.rows.cells.keys[self.group].codes[people]
        # Each person takes the attribute of someone in the target group, in whatever type the column has.
        donor = np.zeros(max(self.moves) + 1, dtype=np.intp)
        donor[list(self.moves)] = [(codes == target).argmax() for target in self.moves.values()]
        changed = take(factual[self.root], donor[codes])
        as_group = {self.root: Factor(codes, range(len(donor)))}
        solver = _Solver(
            self.graph,
            self.root,
            factual | as_group,
            Factor(codes[donor[codes]], range(len(donor))),
            self.learner,
            kinds,
            rng,
        )
        direct = changed if (self.root,) not in self.graph.legitimate else factual[self.root]
        altered = {
            name: direct if column == self.root else solver.value((column,)) for name, column in self.inputs.items()
        }
        before, after = (
            self.model.scores(table, self.rows.source)
            for table in ({n: factual[c] for n, c in self.inputs.items()}, altered)
        )
        flips = (
            np.zeros(len(people))
            if self.threshold is None
            else (after >= self.threshold) * 1.0 - (before >= self.threshold)
        )
        effects = np.column_stack([after - before, np.abs(after - before), flips != 0, flips > 0, flips < 0])
        return np.array([effects[codes == group].mean(0) for group in self.moves])


class _Solver:
    """Recovers each person's noise, and carries the change along the paths that are not legitimate."""

    def __init__(
        self,
        graph: Graph,
        root: str,
        factual: Mapping[str, Feature],
        changed: Feature,
        learner: Any,
        kinds: Mapping[str, bool],
        rng: np.random.Generator,
    ) -> None:
        self.graph, self.root, self.factual, self.changed = graph, root, factual, changed
        self.learner, self.kinds, self.rng = learner, kinds, rng
        self.memory = max(map(len, graph.legitimate), default=1)
        self.values: dict[Path, Feature] = {}
        self.fitted: dict[str, list[tuple[slice, Mechanism, Floats]]] = {}

    def value(self, path: Path) -> Feature:
        """The first node's value as it reaches the model along `path`."""
        node = path[0]
        if any(path[: len(allowed)] == allowed for allowed in self.graph.legitimate) or (
            node not in self.kinds and node != self.root
        ):
            return self.factual[node]
        if node == self.root:
            return self.changed
        path = path[: self.memory]
        if path not in self.values:
            parents = [self.value((parent, *path)) for parent in self.graph.parents[node]]
            same = all(new is self.factual[name] for name, new in zip(self.graph.parents[node], parents, strict=True))
            self.values[path] = self.factual[node] if same else self._propagate(node, parents)
        return self.values[path]

    def _propagate(self, node: str, parents: Sequence[Feature]) -> Feature:
        own = self.factual[node]
        old = own.codes if isinstance(own, Factor) else own
        new: Any = old.copy()
        for part, mechanism, noise in self._fit(node):
            predicted = mechanism([take(parent, part) for parent in parents])
            if mechanism.categories is None:
                new[part] = old[part] + (predicted - noise)
            else:
                winner = mechanism.categories[(noise / predicted.clip(1e-12)).argmin(1)]
                new[part] = np.where(np.isin(old[part], mechanism.categories), winner, old[part])
        return Factor(new, own.levels) if isinstance(own, Factor) else new

    def _fit(self, node: str) -> list[tuple[slice, Mechanism, Floats]]:
        if node not in self.fitted:
            own, parents = self.factual[node], [self.factual[name] for name in self.graph.parents[node]]
            # A flexible model would learn a person's own noise, so each half is served by a fit to the other.
            halves = [slice(None)] if self.learner == "linear" else [slice(0, None, 2), slice(1, None, 2)]
            self.fitted[node] = []
            for part, other in zip(halves, halves[::-1], strict=True):
                mechanism = Mechanism(
                    node,
                    take(own, other),
                    [take(p, other) for p in parents],
                    self.learner,
                    categorical=self.kinds[node],
                )
                noise = mechanism([take(parent, part) for parent in parents])
                if mechanism.categories is not None:
                    # Gumbel-max as a race of exponential clocks, drawn given that the real category won.
                    won = (own.codes if isinstance(own, Factor) else own)[part, None] == mechanism.categories
                    noise = noise.clip(1e-12) * self.rng.exponential(
                        size=(len(noise), 1)
                    ) + ~won * self.rng.exponential(size=noise.shape)
                self.fitted[node].append((part, mechanism, noise))
        return self.fitted[node]
