"""The layout of a model card: the packet's short form."""

from evenhand.parts import Json
from evenhand.report import review
from evenhand.report.blocks import Block, Document, Section
from evenhand.report.gate import board_blocks, limit_blocks
from evenhand.report.groups import PAGE_ROWS, group_table
from evenhand.report.phrasing import provenance


def layout(data: Json) -> Document:
    """Purpose, criteria, figures, caveats and approvals."""
    about = data["audit"]["definitions"]
    main = [name for name in about if about[name]["headline"] or name == "accuracy"][:5]
    table = group_table(
        [g for g in data["audit"].get("groups", []) if len(g["group"]) == 1],
        main,
        PAGE_ROWS,
        [name for name in main if about[name]["share"]],
    )
    blocks: list[Block] = [
        review.purpose(data),
        review.choice(data),
        *review.given_up(data),
        Section("Results", [review.headline(data), *limit_blocks(review.Gate.decoded(data["gate"])), table]),
        review.evidence_limits(data),
        review.monitoring(data, []),
        Section("Review", board_blocks(review.from_plain(data["board"], review.Board))),
        provenance(data),
    ]
    return Document(f"Model card: {data['gate']['model']}", review.subtitle(data), blocks)
