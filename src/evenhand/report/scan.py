"""The layout of a subgroup scan."""

from evenhand.errors import plural
from evenhand.metrics.catalogue import title_of
from evenhand.parts import Json
from evenhand.report.blocks import Block, Document, Items, Only, Section, Text
from evenhand.report.phrasing import capital, notes, p_value, percent, provenance, with_interval
from evenhand.report.plots import interval_plot


def layout(data: Json) -> Document:
    """The subgroups as sentences, then against everyone in a plot."""
    title, subgroups = title_of(data["settings"]["metric"]), data["subgroups"]
    names = [
        ", ".join(f"{column} {'missing' if value is None else value}" for column, value in s["where"].items())
        for s in subgroups
    ]
    sentences = [
        f"For the {plural(s['n'], 'person', 'people')} with {name}, the {title} was {with_interval(s['estimate'])}, "
        f"against {percent(s['rest']['value'])} for everyone else (p: {p_value(s['p_value'])})."
        for name, s in zip(names, subgroups, strict=True)
    ]
    blocks: list[Block] = [
        Text("No subgroup fared worse than chance would explain. A small or oddly shaped one could still be missed.")
    ]
    if subgroups:
        panel = capital(title)
        plot = interval_plot(
            names,
            {panel: [s["estimate"] for s in subgroups]},
            "The dashed line is everyone.",
            lines={panel: data["overall"]["value"]},
        )
        blocks = [Items(sentences, numbered=True), plot]
    method = (
        f"The {title} is {data['definition']}: overall {with_interval(data['overall'])}. The p-values and intervals "
        f"allow for all "
        f"{data['candidates']:,} possible subgroups. Each finding was sought among the people that earlier ones leave, "
        "and also holds against everyone else."
    )
    subtitle = f"{plural(data['rows'], 'row')}, searched over {plural(len(data['settings']['features']), 'column')}."
    return Document(
        "Subgroup scan",
        subtitle,
        [Section("Findings", [*blocks, Text(method, "quiet")]), *notes(data), Only("page", [provenance(data)])],
    )
