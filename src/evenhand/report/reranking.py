"""The layout of a re-ranking."""

from collections.abc import Sequence

from evenhand.errors import plural
from evenhand.parts import Estimate
from evenhand.ranking.reranked import FloorCost, Reranking
from evenhand.report.blocks import Block, Document, Only, Section, Table, Text
from evenhand.report.charts import CurvePanel, Curves, Mark, Series
from evenhand.report.phrasing import percent, provenance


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


def _tradeoff_plot(points: Sequence[FloorCost]) -> Curves:
    met = [point.floor_met for point in points]
    asked = [Mark(1, "What was asked")]
    kept = Series("", met, [Estimate(point.relevance_kept) for point in points])
    gaps = Series("", met, [Estimate(point.user_gap) for point in points])
    return Curves(
        [
            CurvePanel("Relevance kept", [kept], marks=asked),
            CurvePanel("Gap in loss between user groups", [gaps], marks=asked),
        ],
        "Weaker and stronger floors, on up to 1,000 of the users.",
        "The worst-served creators' exposure, against their floor",
        x_unit="percent",
        same_scale=False,
    )
