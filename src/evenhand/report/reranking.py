"""The layout of a re-ranking."""

from typing import TYPE_CHECKING

from evenhand.errors import plural
from evenhand.parts import Json
from evenhand.report.blocks import Block, Document, Only, Plot, Section, Table, Text
from evenhand.report.phrasing import percent, provenance
from evenhand.report.plots import BLUE, ORANGE, as_percent

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def layout(data: Json) -> Document:
    """What was achieved, at what cost to whom, and the trade-off."""

    def draw(figure: "Figure") -> None:
        met = [point["floor_met"] for point in data["tradeoff"]]
        panels = {"relevance_kept": ("Relevance kept", BLUE), "user_gap": ("Gap in loss between user groups", ORANGE)}
        for axes, (key, (title, colour)) in zip(figure.subplots(1, 2), panels.items(), strict=True):
            axes.plot(met, [point[key] for point in data["tradeoff"]], "o-", color=colour, markersize=4)
            axes.axvline(1, color="black", linestyle="--", linewidth=1)
            axes.set(title=title, xlabel="The worst-served creators' exposure, against their floor")
            as_percent(axes.xaxis)
            as_percent(axes.yaxis)

    headline = (
        "Every demand is met." if data["met"] else "The candidates cannot meet every demand. These lists come closest."
    )
    creators = [
        [c["name"] or "(missing)", *(percent(c[key]) for key in ("before", "after", "least", "most"))]
        for c in data["creators"]
    ]
    users = [[u["name"] or "(missing)", f"{u['n']:,}", f"{u['loss']:.2%}"] for u in data["users"]]
    blocks: list[Block] = [
        Text(
            f"{headline} The lists keep {data['relevance_kept']:.2%} of the relevance, by the model's own scores.",
            "pass" if data["met"] else "fail",
        ),
        Section("Creators' shares of exposure", [Table(["Group", "Before", "After", "At least", "At most"], creators)]),
        Section("The cost to users", [Table(["Group", "Users", "Relevance lost"], users)]),
        *[
            Only(
                "page",
                [
                    Section(
                        "The trade-off",
                        [
                            Plot(
                                draw,
                                "Weaker and stronger floors, on up to 1,000 of the users. The dashed line is what "
                                "was asked.",
                                2.8,
                            )
                        ],
                    )
                ],
            )
        ]
        * bool(data["tradeoff"]),
    ]
    return Document(
        "Re-ranking",
        f"The top {data['settings']['k']} for {plural(data['rows'], 'user')}.",
        [*blocks, Only("page", [provenance(data)])],
    )
