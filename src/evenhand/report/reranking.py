"""The layout of a re-ranking."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from evenhand.errors import plural
from evenhand.ranking.reranked import FloorCost, Reranking
from evenhand.report.blocks import Block, Document, Only, Plot, Section, Table, Text
from evenhand.report.phrasing import percent, provenance
from evenhand.report.plots import BLUE, ORANGE, as_percent

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def layout(result: Reranking) -> Document:
    """What was achieved, at what cost to whom, and the trade-off."""
    creators = [
        [share.name or "(missing)", *map(percent, (share.before, share.after, share.least, share.most))]
        for share in result.creators
    ]
    users = [[group.name or "(missing)", f"{group.n:,}", f"{group.loss:.2%}"] for group in result.users]
    blocks: list[Block] = [
        _headline(result),
        Section("Creators' shares of exposure", [Table(["Group", "Before", "After", "At least", "At most"], creators)]),
        Section("The cost to users", [Table(["Group", "Users", "Relevance lost"], users)]),
    ]
    if result.tradeoff:
        blocks.append(Only("page", [Section("The trade-off", [_tradeoff_plot(result.tradeoff)])]))
    blocks.append(Only("page", [provenance(result)]))
    return Document("Re-ranking", f"The top {result.settings.k} for {plural(result.rows, 'user')}.", blocks)


def _headline(result: Reranking) -> Text:
    kept = f"The lists keep {result.relevance_kept:.2%} of the relevance, by the model's own scores."
    if result.met:
        return Text(f"Every demand is met. {kept}", "pass")
    return Text(f"The candidates cannot meet every demand. These lists come closest. {kept}", "fail")


def _tradeoff_plot(points: Sequence[FloorCost]) -> Plot:
    met = [point.floor_met for point in points]
    panels = [
        ("Relevance kept", [point.relevance_kept for point in points], BLUE),
        ("Gap in loss between user groups", [point.user_gap for point in points], ORANGE),
    ]

    def draw(figure: "Figure") -> None:
        for axes, (title, values, colour) in zip(figure.subplots(1, 2), panels, strict=True):
            axes.plot(met, values, "o-", color=colour, markersize=4)
            axes.axvline(1, color="black", linestyle="--", linewidth=1)
            axes.set(title=title, xlabel="The worst-served creators' exposure, against their floor")
            as_percent(axes.xaxis)
            as_percent(axes.yaxis)

    return Plot(
        draw, "Weaker and stronger floors, on up to 1,000 of the users. The dashed line is what was asked.", 2.8
    )
