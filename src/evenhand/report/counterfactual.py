"""The layout of a check of counterfactual fairness."""

from collections.abc import Sequence
from dataclasses import replace

from evenhand.assess.causes.results import AssumedGraph, Counterfactual, CounterfactualEffect
from evenhand.errors import plural, quoted
from evenhand.metrics.table import group_name
from evenhand.parts import Estimate
from evenhand.report.blocks import Banner, Block, Document, Finding, Items, Only, Section, Table, Term, Text
from evenhand.report.charts import DotPanel, Dots, Line
from evenhand.report.data_notes import READING_LINE, plain_notes
from evenhand.report.phrasing import capital, number, provenance, with_interval
from evenhand.report.rate_gaps import MOST_CARDS
from evenhand.report.short_groups import some_groups
from evenhand.report.vocabulary import Vocabulary

_SCORE = "Change in score"
_DECISION = "Decision changes"
_ASSUMED = (
    "Numbers have additive noise, unless it makes a skewed amount negative. Categories have Gumbel-max noise, and no "
    "common cause is missing. The data cannot confirm this, and the intervals do not cover it."
)
_EVERY_CHANGE = "Every change"
_GRAPH = Term(
    "Graph",
    "A statement of what causes what. It is assumed, and the results are only as good as it is. Its name was chosen "
    "by whoever wrote it, and is no finding.",
)


def layout(result: Counterfactual) -> Document:
    """What changes for each group, with rival graphs side by side."""
    words = Vocabulary.of(result)
    leading = _leading(result)
    cards = [_card(result, words, effect) for effect in leading[:MOST_CARDS]]
    opening: list[Block] = [_banner(result, words), *cards]
    if len(result.effects) > len(cards) > 0:
        opening.append(Text(f'"{_EVERY_CHANGE}" has each group under each graph.', "quiet"))
    effects = sorted(result.effects, key=lambda effect: words.group(effect.group))
    names = [_name(result, words, effect) for effect in effects]
    graphs = [_graph(words, name, graph) for name, graph in result.graphs.items()]
    blocks: list[Block] = [
        Section(_EVERY_CHANGE, [_chart(names, effects), _table(result, words, names, effects)] if effects else []),
        Section("Assumptions", [Items(graphs), Text(_ASSUMED)]),
        *plain_notes(result),
        Only("page", [provenance(result)]),
    ]
    subtitle = (
        "Would the model treat people differently had they been in another group? "
        f"{plural(result.rows, 'row')}. Ranges in brackets are {100 * result.settings.confidence:g}% intervals."
    )
    return Document(
        "Counterfactual fairness", subtitle, blocks, reading_line=READING_LINE, opening=opening, terms=[_GRAPH]
    )


def _leading(result: Counterfactual) -> list[CounterfactualEffect]:
    """Each group's surest effect. Under another graph it is the same people again."""
    flagged = [effect for effect in result.effects if effect.flagged]
    surest: dict[str, CounterfactualEffect] = {}
    for effect in sorted(flagged, key=lambda effect: -(effect.absolute_score_change.low or 0)):
        surest.setdefault(group_name(effect.group), effect)
    return list(surest.values())


def _banner(result: Counterfactual, words: Vocabulary) -> Banner:
    if not result.effects:
        return Banner("inconclusive", "No group can be shown.")
    attribute = words.by(tuple(result.effects[0].group))
    flagged = [graph for graph in result.graphs if any(one.flagged for one in result.effects if one.graph == graph)]
    assumed = "This rests on what is assumed to cause what, which the data cannot confirm."
    if not flagged:
        largest = max(effect.absolute_score_change.high or 0 for effect in result.effects)
        possible = f"A group's scores could still move by {number(largest)} on average."
        if omitted := [column for graph in result.graphs.values() for column in graph.omits]:
            sentence = (
                f"The evidence shows no dependence of the model on {attribute} along the paths that were assumed."
            )
            left_out = (
                f"But the groups differ in {_columns(words, omitted)}, which the model is given and a graph leaves "
                "out. Any dependence through those was not measured. Add them to the graph."
            )
            return Banner("inconclusive", sentence, [left_out, possible, assumed])
        return Banner("", f"The evidence shows no dependence of the model on {attribute}.", [possible, assumed])
    if len(flagged) == len(result.graphs):
        under = "each graph" if len(flagged) > 1 else "the graph"
        return Banner(
            "fail",
            f"The model depends on {attribute}, under {under} that was assumed.",
            [*_disputed(result, words), assumed],
        )
    clear = [graph for graph in result.graphs if graph not in flagged]
    sentence = (
        f"The model depends on {attribute} under the graph {quoted(map(words.column, flagged))}. Under "
        f"{quoted(map(words.column, clear))}, the evidence shows no dependence."
    )
    return Banner("inconclusive", sentence, [assumed])


def _disputed(result: Counterfactual, words: Vocabulary) -> list[str]:
    """The groups for which the graphs give different answers."""
    names = [
        words.group(effect.group)
        for effect in _leading(result)
        if not all(rival.flagged for rival in _rivals(result, effect))
    ]
    if not names:
        return []
    return [f"That holds for some groups only. For {some_groups(names)}, the graphs disagree on whether it does."]


def _rivals(result: Counterfactual, effect: CounterfactualEffect) -> list[CounterfactualEffect]:
    """The same change under the other graphs."""
    same = [one for one in result.effects if (one.group, one.to) == (effect.group, effect.to)]
    return [one for one in same if one.graph != effect.graph]


def _under(words: Vocabulary, effect: CounterfactualEffect) -> str:
    return f'under the graph "{words.column(effect.graph)}"'


def _to(words: Vocabulary, effect: CounterfactualEffect) -> str:
    return words.group(dict.fromkeys(effect.group, effect.to))


def _name(result: Counterfactual, words: Vocabulary, effect: CounterfactualEffect) -> str:
    name = f"{words.group(effect.group)} as {_to(words, effect)}"
    return f"{name}, {_under(words, effect)}" if len(result.graphs) > 1 else name


def _card(result: Counterfactual, words: Vocabulary, effect: CounterfactualEffect) -> Finding:
    """One group's surest effect, beside what each other graph makes of the same change."""
    card, rivals = _under_one_graph(result, words, effect), _rivals(result, effect)
    if not rivals:
        return card
    others = [
        f"{capital(_under(words, rival))}, "
        + (f"their scores would {_score_move(rival)}." if rival.flagged else "the evidence shows no change.")
        for rival in rivals
    ]
    effects = [effect, *rivals]
    card = replace(
        card,
        title=f"{words.group(effect.group)} as {_to(words, effect)}",
        sentence=" ".join([f"{capital(_under(words, effect))}: {card.sentence}", *others]),
        certainty=f"Chance does not explain the change {_under(words, effect)}. The data cannot say which is right.",
    )
    shares = [(one, one.changed) for one in effects if one.changed is not None and one.changed.value is not None]
    if len(shares) < len(effects):
        scores = [(capital(_under(words, one)), one.score_change) for one in effects]
        return replace(card, rates=scores, measure=_SCORE, unit="number", lines=[Line(0, "No change")])
    counts = [f"about {(share.value or 0) * one.n:,.0f} {_under(words, one)}" for one, share in shares]
    size = _size(result, words, effect)
    return replace(
        card,
        rates=[(capital(_under(words, one)), share) for one, share in shares],
        affected=f"Of the {size} in this group, the decision would change for {', and '.join(counts)}.",
    )


def _size(result: Counterfactual, words: Vocabulary, effect: CounterfactualEffect) -> str:
    return plural(effect.n, "row") if result.settings.id else words.count(effect.n)


def _under_one_graph(result: Counterfactual, words: Vocabulary, effect: CounterfactualEffect) -> Finding:
    """Which way one group's scores and decisions would go. A direction is named only if the intervals show it."""
    group = words.group(effect.group)
    sentence = f"Had those in the group {group} been {_to(words, effect)}, their scores would {_score_move(effect)}."
    size = _size(result, words, effect)
    finding = Finding(
        sentence,
        [(_SCORE, effect.score_change)],
        f"It rests on {size} in this group.",
        "Chance does not explain it, even allowing for every group and graph.",
        _name(result, words, effect),
        unit="number",
        lines=[Line(0, "No change")],
        tone="fail",
    )
    up, down, changed = effect.to_positive, effect.to_negative, effect.changed
    if up is None or down is None or changed is None or changed.value is None:
        return finding
    if _surely_above(up, down):
        way = "rise"
    elif _surely_above(down, up):
        way = "fall"
    else:
        way = "not clearly change"
    return replace(
        finding,
        sentence=f"{sentence} The share {words.decision} would {way}.",
        rates=[(f"Newly {words.decision}", up), (f"No longer {words.decision}", down)],
        affected=f"The decision would change for about {changed.value * effect.n:,.0f} of the {size} in this group.",
        measure="Decisions that would change",
        unit="percent",
        lines=[],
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


def _chart(names: Sequence[str], effects: Sequence[CounterfactualEffect]) -> Dots:
    panels = [DotPanel(_SCORE, [effect.score_change for effect in effects], "number", [Line(0, "No change")])]
    if decisions := [effect.changed for effect in effects if effect.changed is not None]:
        panels.append(DotPanel(_DECISION, decisions))
    return Dots(names, panels, "What would change if only the attribute had been different.", names_title="Change")


def _table(
    result: Counterfactual, words: Vocabulary, names: Sequence[str], effects: Sequence[CounterfactualEffect]
) -> Table:
    header = ["Change", "Rows" if result.settings.id else capital(words.people), _SCORE]
    if any(effect.changed is not None for effect in effects):
        header += [_DECISION, f"Newly {words.decision}", f"No longer {words.decision}"]
    rows = []
    for name, effect in zip(names, effects, strict=True):
        shares = (effect.changed, effect.to_positive, effect.to_negative)
        row = [name, f"{effect.n:,}", with_interval(effect.score_change, number)]
        rows.append(row + [with_interval(share) for share in shares if share is not None])
    return Table(header, rows)


def _graph(words: Vocabulary, name: str, graph: AssumedGraph) -> str:
    text = f"{words.column(name)}: {_paths(words, graph.edges)}."
    if graph.legitimate:
        text += f" Legitimate, and not counted: {_paths(words, graph.legitimate)}."
    if graph.omits:
        text += f" Left out and held fixed, though the groups differ in them: {_columns(words, graph.omits)}."
    return text


def _columns(words: Vocabulary, columns: Sequence[str]) -> str:
    return quoted(map(words.column, dict.fromkeys(columns)))


def _paths(words: Vocabulary, paths: Sequence[str]) -> str:
    """As in "sex → hours per week; age → hours per week"."""
    return "; ".join(" → ".join(words.column(node.strip()) for node in path.split("->")) for path in paths)
