"""The model card: a short view of the board's packet."""

from evenhand.assess.auditing.audit import Audit
from evenhand.govern.review import Packet
from evenhand.report import review, review_opening
from evenhand.report.blocks import Block, Document, Section, Table
from evenhand.report.gate import board_blocks, limit_blocks, reading_line
from evenhand.report.gate_opening import findings, scope
from evenhand.report.inferred import inferred_table
from evenhand.report.phrasing import capital, number, percent, provenance, with_interval
from evenhand.report.to_text import to_markdown
from evenhand.report.vocabulary import Vocabulary
from evenhand.report.withheld import page_of


def markdown(packet: Packet) -> str:
    """Purpose, criteria, figures, caveats and approvals."""
    return to_markdown(page_of(packet, _layout))


def _layout(packet: Packet) -> Document:
    gate = packet.gate
    blocks: list[Block] = [
        Section("Purpose", [*review.purpose(packet), review_opening.attribute_use(packet)]),
        Section("The criteria, and why", [*review.criteria(packet), *review.given_up(packet)]),
        Section("Results", [*limit_blocks(gate), _main_metrics(packet)]),
        Section("Against the model in use", [*review_opening.against_model_in_use(packet), *review.changes(packet)]),
        review.evidence_limits(packet),
        review.monitoring(packet),
        Section("The board's decisions", board_blocks(packet.board)),
        provenance(packet),
    ]
    return Document(
        f"Model card: {gate.model}",
        review.subtitle(packet),
        blocks,
        reading=packet.reading.text if packet.reading else (),
        opening=[review_opening.verdict(packet), *findings(gate), scope(gate)],
        reading_line=reading_line(gate),
        terms=review.terms(packet),
    )


def _main_metrics(packet: Packet) -> Table:
    """A row for each group of each attribute."""
    audit = packet.audit
    if isinstance(audit, Audit) and audit.inferred:
        return inferred_table(audit, [rate for rate in audit.inferred if rate.metric == audit.inferred[0].metric])
    words = Vocabulary.of(audit)
    main = [name for name, definition in audit.definitions.items() if definition.headline or name == "accuracy"][:5]
    rows = []
    for entry in audit.groups if isinstance(audit, Audit) else ():
        if len(entry.group) == 1:
            figures = [with_interval(entry.metrics[name], percent if words.is_share(name) else number) for name in main]
            rows.append([words.group(entry.group), f"{entry.people or entry.n:,}", *figures])
    is_of_rows = packet.settings.id is not None and packet.gate.people is None
    return Table(["Group", "Rows" if is_of_rows else capital(words.people), *map(words.heading, main)], rows)
