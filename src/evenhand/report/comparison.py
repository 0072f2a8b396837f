"""The layout of a comparison of mitigations."""

from typing import TYPE_CHECKING

from evenhand.errors import plural
from evenhand.metrics.catalogue import title_of
from evenhand.metrics.table import group_name
from evenhand.parts import Json
from evenhand.report.blocks import Block, Document, Items, Only, Plot, Section, Table, Text
from evenhand.report.groups import PAGE_ROWS
from evenhand.report.phrasing import points, provenance, with_interval
from evenhand.report.plots import COLOURS, MARKERS, as_percent, label

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def layout(data: Json) -> Document:
    """Accuracy against the gap, then who gains and loses."""
    fitted = [candidate for candidate in data["candidates"] if "error" not in candidate]
    criterion = title_of(data["settings"]["constraint"])

    def draw(figure: "Figure") -> None:
        axes = figure.subplots()
        for i, candidate in enumerate(c for c in fitted if c["difference"]["value"] is not None):
            x, y = candidate["difference"], candidate["accuracy"]
            reach = [[[e["value"] - e["low"]], [e["high"] - e["value"]]] for e in (x, y)]
            colour, marker = COLOURS[i % len(COLOURS)], MARKERS[(i + i // len(MARKERS)) % len(MARKERS)]
            axes.errorbar(
                x["value"],
                y["value"],
                reach[1],
                reach[0],
                marker,
                color=colour,
                elinewidth=0.8,
                label=label(candidate["name"]),
            )
        axes.set(xlabel=f"Gap in {criterion}", ylabel="Accuracy", xlim=(0, None))
        as_percent(axes.xaxis)
        as_percent(axes.yaxis)
        figure.legend(loc="outside right upper")

    rows = [
        [
            c["name"],
            c["attribute_use"],
            with_interval(c["accuracy"]),
            with_interval(c["difference"], points),
            *(with_interval(c[key], points) if i else "" for key in ("accuracy_change", "difference_change")),
        ]
        for i, c in enumerate(fitted)
    ]
    header = ["Candidate", "Uses the attribute", "Accuracy", "Gap, points", "Change in accuracy", "Change in gap"]
    caption = (
        "Changes are in points from the baseline, paired on the same people. Picking the best of many on these rows "
        "flatters it."
    )
    blocks: list[Block] = [
        Plot(draw, "Up and to the left is better. Bars are each candidate's own intervals.", 3.6),
        Table(header, rows, caption, labels=2),
    ]
    if failed := [f"{c['name']}: {c['error']}" for c in data["candidates"] if "error" in c]:
        blocks += [Text("Tried, but not fitted:"), Items(failed)]
    changes = [
        [
            c["name"] * (i == 0),
            group_name(g["group"]),
            with_interval(g["rate_change"], points),
            with_interval(g["accuracy_change"], points),
        ]
        for c in fitted[1:]
        for i, g in enumerate(c["groups"])
    ]
    rate = "Favourable rate" if data["settings"]["favorable"] else "Selection rate"
    who = Section(
        "Who gains and who loses",
        [
            Table(
                ["Candidate", "Group", rate, "Accuracy"],
                changes[:PAGE_ROWS],
                "Changes from the baseline, in points.",
                labels=2,
            )
        ],
    )
    subtitle = (
        f"{plural(len(data['candidates']), 'candidate')}, measured on {plural(data['test_rows'], 'held-out row')}."
    )
    return Document(
        "Alternatives compared",
        subtitle,
        [Section("Accuracy against the gap", blocks), who, Only("page", [provenance(data)])],
    )
