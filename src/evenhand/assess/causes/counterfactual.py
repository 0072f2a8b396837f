"""`evenhand.counterfactual`: would the decision change if only the attribute had been different (Kusner et al.)?"""

from collections.abc import Iterable, Mapping
from typing import Any, Unpack

import numpy as np

from evenhand.assess.causes.causal import Graph, graphs_of
from evenhand.assess.causes.copies import Attribute
from evenhand.assess.causes.deciding import opening_with
from evenhand.assess.causes.formulas import unread_terms
from evenhand.assess.causes.intervention import Intervention
from evenhand.assess.causes.models import Model
from evenhand.assess.causes.people import People
from evenhand.assess.causes.placing import UNLESS_UNREAD, Placement
from evenhand.assess.causes.results import AssumedGraph, Counterfactual, CounterfactualEffect, CounterfactualSettings
from evenhand.data.codes import notes_on_codes_as_amounts
from evenhand.data.columns import Columns, Names, by_column, names_of
from evenhand.data.options import RowOptions
from evenhand.data.rows import Rows, load_rows, take
from evenhand.data.table import open_table
from evenhand.data.values import fold
from evenhand.errors import InputError, closest, plural, quoted
from evenhand.result import check_confidence, takes_words
from evenhand.stats.bounds import Ints

__all__ = ["Counterfactual", "counterfactual"]

_MOST_ROWS = 100_000
_MOST_GROUPS = 12
_FEWEST_PEOPLE = 20


@takes_words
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
    id: str | None = None,
    **options: Unpack[RowOptions],
) -> Counterfactual:
    """Change each person's attribute, carry the change through a causal graph, and see what the model does.

    Numbers are taken to have additive noise, unless it makes a skewed amount negative, and categories Gumbel-max
    noise. The graph must include every common cause of its nodes. The data cannot confirm any of that. A copy of the
    attribute or of a node, such as a dummy, changes with it, and a sum, product or ratio is computed anew.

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
        Turns scores into decisions. The default is a classifier's own `predict`, or 0.5 for scores from 0 to 1.
    reference : dict, optional
        The group that others are changed into. The default is the largest; it is changed into the next.
    id : str, optional
        Rows that share it are one person, and stay together in subsamples and in cross-fitting.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> sex = rng.integers(0, 2, 500)
    >>> data = {"sex": sex, "height": 165 + 12 * sex + rng.normal(0, 6, 500)}
    >>> counterfactual(data, "sex", graph=["sex -> height"], model=lambda t: t["height"] > 170).flagged
    True
    """
    alpha = check_confidence(confidence)
    scorer = Model.of(model, pos_label, threshold)
    columns = Columns.for_job("counterfactual", groups=groups, id=id, **options).grouped()
    named = names_of(features) or tuple(scorer.inputs_in(data, columns))
    source = open_table(data, columns, named)
    graphs = graphs_of(graph, source.columns, legitimate or ())
    nodes = [node for one in graphs.values() for node in one.parents]

    def spelled(names: Iterable[str]) -> dict[str, str]:
        return {name: source.columns[source.position(name)] for name in names}

    roots = spelled(columns.groups)
    inputs = spelled(named or [name for name in source.columns if name and fold(name) != fold(columns.id)])
    affected = {node: None for one in graphs.values() for node in one.descendants(*roots.values())}
    terms = unread_terms(source, list(affected), list(inputs.values()))
    rows = load_rows(source, columns, [*roots.values(), *inputs.values(), *nodes, *terms], categorical)
    rows.refuse_codes(map(columns.spelled, nodes), top_codes=True)
    on_the_graph = {name: rows.features[name] for name in map(columns.spelled, nodes)}
    rows.notes.extend(notes_on_codes_as_amounts(on_the_graph, columns))
    if isinstance(mechanism, Mapping):
        mechanism = by_column("mechanism", mechanism, nodes)

    rng = np.random.default_rng(seed)
    sample = People(rows.clusters).shuffled(np.arange(len(rows)), rng)[:_MOST_ROWS]
    if len(rows) > _MOST_ROWS:
        rows.notes.append(f"A random {_MOST_ROWS:,} rows were used, and the intervals are for that sample.")
    sampled_inputs = {name: take(rows.features[column], sample) for name, column in inputs.items()}
    scores = scorer.scores(sampled_inputs, source)
    rule = scorer.rule(scores, sampled_inputs, source)
    reading = [scorer.rule_in_words(rule, scores)]

    references = by_column("reference", reference, columns.groups)
    effects: list[CounterfactualEffect] = []
    omitted: dict[str, list[str]] = {name: [] for name in graphs}
    for attribute, root in roots.items():
        people, targets = _people_and_targets(rows, attribute, sample, references.get(attribute))
        protected = Attribute(rows, attribute)
        copies = protected.copies_among([*inputs.values(), *nodes])
        finer = protected.finer_among(column for column in inputs.values() if column not in copies)
        differing = protected.differing_among(column for column in inputs.values() if column not in roots.values())
        compared = {column: take(feature, people) for column, feature in rows.features.items()}
        for name, one in graphs.items():
            if root not in one.parents:
                raise InputError(f'The attribute "{attribute}" is not in the graph "{name}". Add its edges.')
            unreached = [copy for copy in copies if copy not in one.descendants(root)]
            _refuse_held_fixed(name, one, root, unreached, finer)
            if unreached:
                reading.append(f'Changed with "{attribute}", as the same thing in another form: {quoted(unreached)}.')
            with_copies = one.with_children(root, unreached) if unreached else one
            placed = Placement.of(name, with_copies, root, copies, compared, list(inputs.values()))
            reading += placed.in_words()
            accounted_for = {*one.parents, *placed.graph.descendants(root)}
            omitted[name] += [column for column in differing if column not in accounted_for]
            intervention = Intervention(
                rows=rows,
                attribute=attribute,
                root=root,
                graph_name=name,
                graph=placed.graph,
                copies={copy: protected.implied(copy) for copy in unreached},
                recodings=placed.recodings,
                formulas=placed.formulas,
                learner=mechanism,
                model=scorer,
                inputs=inputs,
                rule=rule,
                targets=targets,
            )
            effects += intervention.effects(people, rng, alpha, checks=len(graphs) * len(roots))
            reading += intervention.in_words()
    return Counterfactual(
        **opening_with(rows, list(dict.fromkeys(reading))),
        settings=CounterfactualSettings.of(
            rows.columns,
            model=scorer.name,
            mechanism=str(mechanism),
            threshold=rule.threshold,
            confidence=confidence,
            seed=seed,
        ),
        rows=len(rows),
        effects=tuple(effects),
        graphs={name: _as_text(one, omitted[name]) for name, one in graphs.items()},
    )


def _refuse_held_fixed(name: str, graph: Graph, root: str, copies: list[str], finer: list[str]) -> None:
    """A model that reads the attribute from an input which stays as it is would seem not to depend on it."""
    for copy in copies:
        if root in graph.descendants(copy):
            raise InputError(
                f'"{copy}" is "{root}" in another form, but the graph "{name}" makes it a cause of "{root}", so it '
                f'would not change. Write "{root} -> {copy}" in place of that.'
            )
    if unplaced := [column for column in finer if column not in graph.parents]:
        edges = quoted((f"{root} -> {column}" for column in unplaced), len(unplaced))
        raise InputError(
            f'The model is given {quoted(unplaced)}, from which "{root}" can be read, but the graph "{name}" leaves '
            f"that unchanged. Add {edges} to its edges, and also to legitimate if that effect should not count. "
            f"{UNLESS_UNREAD}"
        )


def _as_text(graph: Graph, omitted: list[str]) -> AssumedGraph:
    return AssumedGraph(
        edges=tuple(graph.edges()),
        legitimate=tuple(" -> ".join(path) for path in graph.legitimate),
        omits=tuple(dict.fromkeys(omitted)),
    )


def _people_and_targets(rows: Rows, attribute: str, sample: Ints, reference: object) -> tuple[Ints, dict[int, int]]:
    """The people whose group is large enough to model, and which group each group is changed into."""
    key = rows.cells.keys[attribute]
    sizes = People(rows.clusters).count_by(sample, key)
    by_size = np.argsort(-sizes, kind="stable").tolist()
    large = [group for group in by_size if key.levels[group] is not None and sizes[group] >= _FEWEST_PEOPLE]
    large = large[:_MOST_GROUPS]
    if len(large) < 2:
        raise InputError(f'"{attribute}" needs two groups of {_FEWEST_PEOPLE} people or more.')

    by_name = {fold(key.levels[group]): group for group in large}
    if reference is not None and fold(reference) not in by_name:
        raise InputError(
            f'The reference "{reference}" is not one of the large groups of "{attribute}". '
            f"{closest(str(reference), by_name)}"
        )
    base = large[0] if reference is None else by_name[fold(reference)]
    targets = dict.fromkeys(sorted(large), base)
    targets[base] = next(group for group in large if group != base)

    people = sample[np.isin(key.codes[sample], large)]
    left_out = len(sample) - len(people)
    if left_out:
        rows.notes.append(
            f'Left out {plural(left_out, "row")} whose "{attribute}" is missing, has under {_FEWEST_PEOPLE} people, '
            f"or is past the {_MOST_GROUPS} largest."
        )
    return people, targets
