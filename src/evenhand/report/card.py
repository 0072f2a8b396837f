"""The model card: a short view of the board's packet."""

from evenhand.assess.auditing.audit import Audit
from evenhand.govern.review import Packet
from evenhand.report import review
from evenhand.report.blocks import Block, Document, Section, Table
from evenhand.report.gate import board_blocks, headline, limit_blocks
from evenhand.report.groups import PAGE_ROWS, group_table
from evenhand.report.inferred import inferred_table
from evenhand.report.phrasing import provenance
from evenhand.report.to_text import to_markdown
from evenhand.report.withheld import page_of


def markdown(packet: Packet) -> str:
    """Purpose, criteria, figures, caveats and approvals."""
    return to_markdown(page_of(packet, _layout))


def _layout(packet: Packet) -> Document:
    results = [headline(packet.gate, packet.board), *limit_blocks(packet.gate), _main_metrics(packet)]
    blocks: list[Block] = [
        review.purpose(packet),
        review.choice(packet),
        *review.given_up(packet),
        Section("Results", results),
        review.evidence_limits(packet),
        review.monitoring(packet),
        Section("Review", board_blocks(packet.board)),
        provenance(packet),
    ]
    reading = packet.reading.text if packet.reading else ()
    return Document(f"Model card: {packet.gate.model}", review.subtitle(packet), blocks, reading=reading)


def _main_metrics(packet: Packet) -> Table:
    """A row for each group of each attribute."""
    audit = packet.audit
    if isinstance(audit, Audit) and audit.inferred:
        return inferred_table(audit, [rate for rate in audit.inferred if rate.metric == audit.inferred[0].metric])
    definitions = audit.definitions
    main = [name for name, definition in definitions.items() if definition.headline or name == "accuracy"][:5]
    shares = [name for name in main if definitions[name].share]
    groups = audit.groups if isinstance(audit, Audit) else ()
    return group_table([entry for entry in groups if len(entry.group) == 1], main, PAGE_ROWS, shares)
