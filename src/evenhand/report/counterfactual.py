"""The layout of a check of counterfactual fairness."""

from collections.abc import Sequence

from evenhand.assess.causes.results import AssumedGraph, Counterfactual, CounterfactualEffect
from evenhand.errors import listing, plural
from evenhand.metrics.table import group_name
from evenhand.parts import Estimate
from evenhand.report.blocks import Block, Document, Items, Only, Section, Table, Text
from evenhand.report.charts import Dots, interval_plot
from evenhand.report.phrasing import notes, number, provenance, with_interval

_SCORE = "Change in score"
_DECISION = "Decision changes"
_ASSUMED = (
    "Numbers have additive noise, categories have Gumbel-max noise, and no common cause is missing. The data "
    "cannot confirm this, and the intervals do not cover it."
)


def layout(result: Counterfactual) -> Document:
    """What changes for each group, with rival graphs side by side."""
    rivals = len(result.graphs) > 1
    effects = sorted(result.effects, key=lambda effect: group_name(effect.group))
    names = [_name(effect, rivals=rivals) for effect in effects]
    findings = [sentence for graph in result.graphs for sentence in _findings(graph, effects, rivals=rivals)]
    graphs = [_graph(name, graph) for name, graph in result.graphs.items()]
    blocks: list[Block] = [
        Section("Findings", [Items(findings), _plot(names, effects), _table(names, effects)]),
        Section("Assumptions", [Items(graphs), Text(_ASSUMED)]),
        *notes(result),
        Only("page", [provenance(result)]),
    ]
    return Document("Counterfactual fairness", f"{result.settings.model} on {plural(result.rows, 'row')}.", blocks)


def _name(effect: CounterfactualEffect, *, rivals: bool) -> str:
    name = f"{group_name(effect.group)} as {effect.to}"
    return f"{name} ({effect.graph})" if rivals else name


def _findings(graph: str, effects: Sequence[CounterfactualEffect], *, rivals: bool) -> list[str]:
    """What one graph shows, surest effect first."""
    under = f'Under "{graph}"' if rivals else "Under this graph"
    flagged = [effect for effect in effects if effect.graph == graph and effect.flagged]
    if not flagged:
        return [f"{under}, the evidence shows no dependence on the attribute."]
    flagged.sort(key=lambda effect: -(effect.absolute_score_change.low or 0))
    first, *others = map(_change, flagged)
    if rivals:
        others = [f"{under}: {sentence}" for sentence in others]
    return [f"{under}, the model depends on the attribute. {first}", *others]


def _change(effect: CounterfactualEffect) -> str:
    """Which way one group's scores and decisions would go. A direction is named only if the intervals show it."""
    text = f"Had people in {group_name(effect.group)} been {effect.to}, their scores would {_score_move(effect)}."
    up = effect.to_positive
    down = effect.to_negative
    if up is None or down is None:
        return text
    if _surely_above(up, down):
        way = "rise"
    elif _surely_above(down, up):
        way = "fall"
    else:
        way = "not clearly change"
    return (
        f"{text} Their rate of positive decisions would {way}: the decision would turn positive for "
        f"{with_interval(up)} and negative for {with_interval(down)}."
    )


def _score_move(effect: CounterfactualEffect) -> str:
    change = effect.score_change
    if change.value is not None and change.low is not None and change.high is not None:
        if change.low > 0:
            return f"rise by {with_interval(change, number)} on average"
        if change.high < 0:
            fall = Estimate(-change.value, -change.high, -change.low)
            return f"fall by {with_interval(fall, number)} on average"
    return f"move by {with_interval(effect.absolute_score_change, number)}, with no clear rise or fall overall"


def _surely_above(one: Estimate, other: Estimate) -> bool:
    return one.low is not None and other.high is not None and one.low > other.high


def _plot(names: Sequence[str], effects: Sequence[CounterfactualEffect]) -> Dots:
    panels = {_SCORE: [effect.score_change for effect in effects]}
    decisions = [effect.changed for effect in effects if effect.changed is not None]
    if decisions:
        panels[_DECISION] = decisions
    caption = "What would change if only the attribute had been different."
    return interval_plot(names, panels, caption, lines={_SCORE: 0}, shares=[_DECISION])


def _table(names: Sequence[str], effects: Sequence[CounterfactualEffect]) -> Table:
    header = ["Change", "People", _SCORE]
    if any(effect.changed is not None for effect in effects):
        header += [_DECISION, "To positive", "To negative"]
    rows = []
    for name, effect in zip(names, effects, strict=True):
        shares = (effect.changed, effect.to_positive, effect.to_negative)
        row = [name, f"{effect.n:,}", with_interval(effect.score_change, number)]
        rows.append(row + [with_interval(share) for share in shares if share is not None])
    return Table(header, rows)


def _graph(name: str, graph: AssumedGraph) -> str:
    text = f"{name}: {listing(graph.edges, 100)}."
    if graph.legitimate:
        text += f" Legitimate, and not counted: {listing(graph.legitimate)}."
    return text
