"""The layout of a check of individual fairness."""

from collections.abc import Sequence

from evenhand.errors import listing, plural
from evenhand.metrics.table import group_name
from evenhand.parts import Json
from evenhand.report.blocks import Block, Document, Only, Section, Table, Text
from evenhand.report.groups import PAGE_ROWS
from evenhand.report.phrasing import notes, number, provenance, with_interval


def layout(data: Json) -> Document:
    """Consistency, the distance behind it, and pairs for file review."""
    settings, distance = data["settings"], data["distance"]
    named = settings["id"] or "row (from 0)"
    text = (
        f"Consistency is {with_interval(data['consistency'], number)}. At 1, everyone has the same outcome as the "
        f"{settings['k'] - 1} people most like them. A model that treats everyone the same also scores 1."
    )
    by_group = [
        [group_name(g["group"]), f"{g['n']:,}", with_interval(g["metrics"]["consistency"], number)]
        for g in data["groups"][:PAGE_ROWS]
    ]
    weights = listing(
        (name if weight == 1 else f"{name} (×{weight:g})" for name, weight in distance["weights"].items()), 40
    )
    alike = (
        f"People are alike by {distance['metric']} distance on {weights}, with numbers "
        f"{'in standard deviations' if distance['scaled'] else 'as they are'}."
    )
    blocks: list[Block] = [
        Section("Findings", [Text(text), Table(["Group", "People", "Consistency"], by_group), Text(alike)])
    ]
    if pairs := data["opposite_pairs"]:
        title = f"Closest pairs {'across groups ' * bool(data['groups'])}with opposite decisions"
        blocks.append(Section(title, [_pairs([f"Negative: {named}", f"Positive: {named}", "Distance"], pairs)]))
    if lipschitz := data["lipschitz"]:
        text = (
            f"{with_interval(lipschitz['violating_share'])} of {lipschitz['checked']:,} people have a partner whose "
            f"score differs "
            f"from theirs by more than {lipschitz['constant']:g} times their distance."
        )
        blocks.append(
            Section(
                "Lipschitz condition",
                [Text(text), _pairs([named, named, "Distance", "Difference"], lipschitz["worst_pairs"])],
            )
        )
    subtitle = (
        f"{plural(data['rows'], 'person', 'people')}, of whom {data['checked']:,} were compared with their neighbours."
    )
    return Document("Individual fairness", subtitle, [*blocks, *notes(data), Only("page", [provenance(data)])])


def _pairs(header: Sequence[str], pairs: Sequence[Json]) -> Table:
    return Table(
        header,
        [[*map(str, pair["ids"]), *(number(v) for name, v in pair.items() if name != "ids")] for pair in pairs],
        labels=2,
    )
