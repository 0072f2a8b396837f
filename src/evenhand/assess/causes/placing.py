"""Placing a model's inputs in a causal graph, so that none stays as it is while the thing that it encodes changes."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from evenhand.assess.causes.causal import Graph
from evenhand.assess.causes.copies import in_ranges, is_finer
from evenhand.assess.causes.formulas import Formula, ties_of
from evenhand.assess.causes.recodings import Node, Recoding
from evenhand.data.cells import Factor
from evenhand.data.rows import Feature
from evenhand.data.values import YES_NO, outcome_key
from evenhand.errors import InputError, quoted
from evenhand.stats.bounds import Bools, Floats

UNLESS_UNREAD = "If the model does not read it, name the inputs that it does with --feature (in Python, features=)."
_EXPECTED_TOGETHER = 10
"""Two flags exclude each other if no row has both, where chance would give this many."""
_EXPECTED_WITH_ONE_STEM = 3


@dataclass(frozen=True)
class Placement:
    """A graph with an edge from each node that the attribute affects to that node's recodings."""

    name: str
    graph: Graph
    root: str
    recodings: Mapping[str, Recoding]
    formulas: Mapping[str, Formula]
    """The affected nodes that are computed from their two parents."""
    inputs: Sequence[str]

    @classmethod
    def of(
        cls,
        name: str,
        graph: Graph,
        root: str,
        copies: Sequence[str],
        features: Mapping[str, Feature],
        inputs: Sequence[str],
    ) -> "Placement":
        """Find the recodings, and refuse what cannot follow its node. `copies` are those of the attribute."""
        others = {column: feature for column, feature in features.items() if column not in (root, *copies)}
        recodings: dict[str, Recoding] = {}
        nodes: dict[str, Node] = {}
        # A recoding may have children of its own, which the attribute then affects too.
        while fresh := [n for n in graph.descendants(root) if n in others and n not in nodes and n not in recodings]:
            nodes |= {node: Node(node, others[node]) for node in fresh}
            # A dummy of a region also follows from the town, but belongs to the region.
            for node in sorted(fresh, key=lambda node: len(nodes[node].key.levels)):
                for column in _may_follow(graph, root, node, [c for c in others if c not in recodings]):
                    if recoding := nodes[node].recoding(others[column]):
                        recodings[column] = recoding
                        if node not in graph.parents.get(column, ()):
                            graph = graph.with_children(node, [column])
        numbers = {column: feature for column, feature in others.items() if not isinstance(feature, Factor)}
        graph = _with_second_terms(graph, root, numbers, [column for column in nodes if column not in recodings])
        placed = cls(name, graph, root, recodings, _formulas(graph, root, numbers), inputs)
        drawn = [node for node in nodes.values() if node.name not in recodings and (node.name,) not in graph.legitimate]
        placed._refuse_separate_dummies([node.name for node in drawn], others)
        placed._refuse_finer(drawn, others)
        placed._refuse_broken_formulas(drawn, numbers)
        return placed

    def in_words(self) -> list[str]:
        """Lines that say what changed with what."""
        by_node: dict[str, list[str]] = {}
        for column, recoding in self.recodings.items():
            by_node.setdefault(recoding.node, []).append(column)
        lines = [
            f'Changed with "{node}", as the same thing in another form: {quoted(columns)}.'
            for node, columns in by_node.items()
        ]
        lines += [f'Computed anew from {quoted(self.graph.parents[node])}: "{node}".' for node in self.formulas]
        affected = {self.root, *self.graph.descendants(self.root)}
        if affected.isdisjoint(self.inputs):
            lines.append(f'In the graph "{self.name}", "{self.root}" affects no input of the model, so none changed.')
        elif fixed := [column for column in self.inputs if column not in affected]:
            lines.append(f'In the graph "{self.name}", "{self.root}" does not affect the inputs {quoted(fixed, 20)}.')
        return lines

    def _refuse_finer(self, nodes: Sequence[Node], features: Mapping[str, Feature]) -> None:
        unplaced = [column for column in self.inputs if column in features and column not in self.graph.parents]
        ranges = {column: in_ranges(features[column]) for column in unplaced}
        for node in nodes:
            if finer := [column for column in unplaced if is_finer(ranges[column], node.key)]:
                raise InputError(
                    f'The model is given {quoted(finer)}, from which "{node.name}" can be read, but the graph '
                    f'"{self.name}" changes only "{node.name}". Write "{finer[0]}" in its place in the edges. '
                    f"{UNLESS_UNREAD}"
                )

    def _refuse_broken_formulas(self, nodes: Sequence[Node], numbers: Mapping[str, Floats]) -> None:
        """The data cannot tell which of three tied columns is the computed one, so the graph must."""
        affected = self.graph.descendants(self.root)
        fixed_inputs = set(self.inputs) - set(affected)
        for node in (node for node in nodes if not node.is_categorical and not fixed_inputs.isdisjoint(numbers)):
            own_forms = [node.name, *(name for name, one in self.recodings.items() if one.node == node.name)]
            others = {column: values for column, values in numbers.items() if column not in own_forms}
            for pair in ties_of(numbers[node.name], others):
                tied = [node.name, *pair]
                follows_another = any(set(self.graph.descendants(one)) & set(tied) for one in tied if one in affected)
                is_computed = node.name in self.formulas and set(self.graph.parents[node.name]) == set(pair)
                if not (follows_another or is_computed or fixed_inputs.isdisjoint(pair)):
                    raise self._broken_formula(node.name, *sorted(pair, key=lambda column: column in fixed_inputs))

    def _broken_formula(self, node: str, other: str, fixed: str) -> InputError:
        return InputError(
            f'One of {quoted([node, other, fixed])} is computed from the other two, but the graph "{self.name}" '
            f'changes "{node}" and holds "{fixed}" fixed, which makes impossible people. Add an edge to the computed '
            f'one from each of the others. If that is "{fixed}", add "{node} -> {fixed}" and "{other} -> {fixed}". '
            f"{UNLESS_UNREAD}"
        )

    def _refuse_separate_dummies(self, drawn: Sequence[str], features: Mapping[str, Feature]) -> None:
        """Each node is drawn by itself, so dummies of one category would put people in none, or in several."""
        candidates = [column for column in dict.fromkeys([*drawn, *self.inputs]) if column in features]
        flags = {column: flag for column in candidates if (flag := _flag(features[column])) is not None}
        for node in (node for node in drawn if node in flags):
            rivals = [other for other in flags if self._are_rivals(node, other, flags, both_drawn=other in drawn)]
            if not rivals:
                continue
            family = [node]
            for other in [*rivals, *(column for column in flags if _stem(column) and _stem(column) == _stem(node))]:
                if not any((flags[other] & flags[member]).any() for member in family):
                    family.append(other)
            whole = _stem(node) or "category"
            raise InputError(
                f'Nobody has more than one of {quoted(family)}, but the graph "{self.name}" changes them separately, '
                "which makes impossible people. In the edges, write the one column that they encode in their place, "
                "and they will change with it. If the data lacks it, add it: "
                f'data["{whole}"] = pd.from_dummies(data[{family!r}], default_category="other")'
            )

    def _are_rivals(self, node: str, other: str, flags: Mapping[str, Bools], *, both_drawn: bool) -> bool:
        """Whether two flags exclude each other, and nothing in the graph keeps them so."""
        is_linked = node in self.graph.parents.get(other, ()) or other in self.graph.parents[node]
        if is_linked or (flags[node] & flags[other]).any():
            return False
        expected = flags[node].mean() * flags[other].sum()
        if _stem(node) and _stem(node) == _stem(other):
            return bool(expected >= _EXPECTED_WITH_ONE_STEM)
        return both_drawn and bool(expected >= _EXPECTED_TOGETHER)


def _with_second_terms(graph: Graph, root: str, numbers: Mapping[str, Floats], nodes: Sequence[str]) -> Graph:
    """A node that is computed from its only parent and an unaffected column gets an edge from that too."""
    unaffected = {name: values for name, values in numbers.items() if name not in graph.descendants(root)}
    for node in nodes:
        parent, *more = graph.parents[node]
        if more or node not in numbers or parent not in numbers:
            continue
        for first, second in ties_of(numbers[node], {parent: numbers[parent], **unaffected}):
            if first == parent and Formula.of(numbers[node], numbers[parent], numbers[second]):
                graph = graph.with_children(second, [node])
                break
    return graph


def _formulas(graph: Graph, root: str, numbers: Mapping[str, Floats]) -> dict[str, Formula]:
    found = {}
    for node in graph.descendants(root):
        columns = [numbers[name] for name in (node, *graph.parents[node]) if name in numbers]
        if len(columns) == 1 + len(graph.parents[node]) == 3 and (formula := Formula.of(*columns)):
            found[node] = formula
    return found


def _may_follow(graph: Graph, root: str, node: str, columns: Sequence[str]) -> list[str]:
    """The columns to which the graph gives no other way of changing, and which do not cause the node."""
    affected = graph.descendants(root)
    found = []
    for column in columns:
        if column in affected:
            if graph.parents[column] == (node,):
                found.append(column)
        elif node not in graph.descendants(column):
            found.append(column)
    return found


def _flag(feature: Feature) -> Bools | None:
    """The rows that say yes, if the column says only yes and no."""
    if isinstance(feature, Factor):
        meanings = [YES_NO.get(outcome_key(level)) for level in feature.levels if level is not None]
        if len(meanings) != 2 or set(meanings) != {0, 1}:
            return None
        return feature.flags(lambda level: level is not None and YES_NO[outcome_key(level)] == 1)
    is_flag = (feature == 1).any() and ((feature == 0) | (feature == 1) | np.isnan(feature)).all()
    return feature == 1 if is_flag else None


def _stem(name: str) -> str:
    """What encoders put before a category's name: "region" in "region_south" or "region=south"."""
    found = re.match(r"(.+)[_=.]", name)
    return found[1] if found else ""
