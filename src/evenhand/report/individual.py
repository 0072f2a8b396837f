"""The layout of a check of individual fairness."""

from collections.abc import Sequence

from evenhand.assess.causes.results import DistanceUsed, Individual, LipschitzCheck, SimilarPair
from evenhand.errors import listing, plural
from evenhand.metrics.table import group_name
from evenhand.report.blocks import Block, Document, Only, Section, Table, Text
from evenhand.report.groups import PAGE_ROWS
from evenhand.report.phrasing import notes, number, provenance, with_interval


def layout(result: Individual) -> Document:
    """Consistency, the distance behind it, and pairs for file review."""
    id_name = result.settings.id or "row (from 0)"
    blocks: list[Block] = [_findings(result)]
    if result.opposite_pairs:
        which = "Closest pairs across groups" if result.groups else "Closest pairs"
        header = [f"Negative: {id_name}", f"Positive: {id_name}", "Distance"]
        blocks.append(Section(f"{which} with opposite decisions", [_pairs(header, result.opposite_pairs)]))
    if result.lipschitz is not None:
        blocks.append(_lipschitz(result.lipschitz, id_name, _unit(result)))
    sample = f"{plural(result.rows, 'person', 'people')}, of whom"
    if result.settings.id:
        sample = f"{plural(result.rows, 'row')}, of which"
    subtitle = f"{sample} {result.checked:,} were compared with their neighbours."
    return Document("Individual fairness", subtitle, [*blocks, *notes(result), Only("page", [provenance(result)])])


def _unit(result: Individual) -> str:
    """What the counts are of. With an id, one person may have several rows."""
    return "rows" if result.settings.id else "people"


def _findings(result: Individual) -> Section:
    text = (
        f"Consistency is {with_interval(result.consistency, number)}. At 1, everyone has the same outcome as the "
        f"{result.settings.k - 1} people most like them. A model that treats everyone the same also scores 1."
    )
    rows = [
        [group_name(one.group), f"{one.n:,}", with_interval(one.metrics.consistency, number)]
        for one in result.groups[:PAGE_ROWS]
    ]
    by_group = Table(["Group", _unit(result).capitalize(), "Consistency"], rows)
    return Section("Findings", [Text(text), by_group, Text(_what_is_alike(result.distance))])


def _what_is_alike(distance: DistanceUsed) -> str:
    features = [name if weight == 1 else f"{name} (×{weight:g})" for name, weight in distance.weights.items()]
    units = "in standard deviations" if distance.scaled else "as they are"
    return f"People are alike by {distance.metric} distance on {listing(features, 40)}, with numbers {units}."


def _lipschitz(check: LipschitzCheck, id_name: str, unit: str) -> Section:
    text = (
        f"{with_interval(check.violating_share)} of {check.checked:,} {unit} have a partner whose score differs "
        f"from theirs by more than {check.constant:g} times their distance."
    )
    worst = _pairs([id_name, id_name, "Distance", "Difference"], check.worst_pairs)
    return Section("Lipschitz condition", [Text(text), worst])


def _pairs(header: Sequence[str], pairs: Sequence[SimilarPair]) -> Table:
    rows = []
    for pair in pairs:
        row = [*map(str, pair.ids), number(pair.distance)]
        if pair.difference is not None:
            row.append(number(pair.difference))
        rows.append(row)
    return Table(header, rows, labels=2)
