"""The layout of a check of counterfactual fairness."""

from evenhand.errors import listing, plural
from evenhand.metrics.table import group_name
from evenhand.parts import Json
from evenhand.report.blocks import Block, Document, Items, Only, Section, Table, Text
from evenhand.report.phrasing import notes, number, provenance, with_interval
from evenhand.report.plots import interval_plot

_SHARES = {"changed": "Decision changes", "to_positive": "To positive", "to_negative": "To negative"}


def layout(data: Json) -> Document:
    """What changes for each group, with rival graphs side by side."""
    rivals = len(data["graphs"]) > 1
    effects = sorted(data["effects"], key=lambda effect: group_name(effect["group"]))
    shares = {name: title for name, title in _SHARES.items() if name in effects[0]}
    names = [f"{group_name(e['group'])} as {e['to']}" + f" ({e['graph']})" * rivals for e in effects]
    said = []
    for graph in data["graphs"]:
        under = f'Under "{graph}"' if rivals else "Under this graph"
        if flagged := [effect for effect in effects if effect["graph"] == graph and effect["flagged"]]:
            flagged.sort(key=lambda effect: -effect["absolute_score_change"]["low"])
            said.append(f"{under}, the model depends on the attribute. {_change(flagged[0])}")
            said += [f"{under}: " * rivals + _change(effect) for effect in flagged[1:]]
        else:
            said.append(f"{under}, the evidence shows no dependence on the attribute.")
    rows = [
        [name, f"{e['n']:,}", with_interval(e["score_change"], number), *(with_interval(e[key]) for key in shares)]
        for name, e in zip(names, effects, strict=True)
    ]
    panels = {"Change in score": [e["score_change"] for e in effects]} | {
        title: [e[key] for e in effects] for key, title in list(shares.items())[:1]
    }
    plot = interval_plot(
        names,
        panels,
        "What would change if only the attribute had been different.",
        lines={"Change in score": 0},
        shares=shares.values(),
    )
    graphs = [
        f"{name}: {listing(graph['edges'], 100)}."
        + f" Legitimate, and not counted: {listing(graph['legitimate'])}." * bool(graph["legitimate"])
        for name, graph in data["graphs"].items()
    ]
    assumed = Text(
        "Numbers have additive noise, categories have Gumbel-max noise, and no common cause is missing. The data "
        "cannot confirm this, and the intervals do not cover it."
    )
    blocks: list[Block] = [
        Section(
            "Findings", [Items(said), plot, Table(["Change", "People", "Change in score", *shares.values()], rows)]
        ),
        Section("Assumptions", [Items(graphs), assumed]),
    ]
    return Document(
        "Counterfactual fairness",
        f"{data['settings']['model']} on {plural(data['rows'], 'row')}.",
        [*blocks, *notes(data), Only("page", [provenance(data)])],
    )


def _change(effect: Json) -> str:
    """Which way one group's scores and decisions would go. A direction is named only if the intervals show it."""
    change = effect["score_change"]
    text = f"Had people in {group_name(effect['group'])} been {effect['to']}, their scores would "
    if change["low"] > 0:
        text += f"rise by {with_interval(change, number)} on average."
    elif change["high"] < 0:
        fall = {"value": -change["value"], "low": -change["high"], "high": -change["low"]}
        text += f"fall by {with_interval(fall, number)} on average."
    else:
        text += f"move by {with_interval(effect['absolute_score_change'], number)}, with no clear rise or fall overall."
    if "changed" in effect:
        up, down = effect["to_positive"], effect["to_negative"]
        way = "rise" if up["low"] > down["high"] else "fall" if down["low"] > up["high"] else "not clearly change"
        text += (
            f" Their rate of positive decisions would {way}: the decision would turn positive for "
            f"{with_interval(up)} and negative for {with_interval(down)}."
        )
    return text
