"""The layout of two versions of a model, or two periods of a recommender, side by side."""

from collections.abc import Callable

from evenhand.metrics.catalogue import title_of
from evenhand.metrics.table import group_name
from evenhand.monitor.side_by_side import Compared, GroupChange, SideBySide
from evenhand.report.blocks import Block, Document, Items, Section, Table, Text
from evenhand.report.phrasing import capital, number, percent, points, span, with_interval


def layout(result: SideBySide) -> Document:
    """What differs beyond chance, then every group's figures, then each side under the limits."""
    first, second = result.first, result.second
    subtitle = f"Ranges in brackets are {100 * result.confidence:g}% intervals."
    if result.of == "versions":
        period = " to ".join(dict.fromkeys([first.batches[0], first.batches[-1]]))
        subtitle = f"In {period}: {second.n:,} rows against {first.n:,}. {subtitle}"
    blocks = [_findings(result), _figures(result), _limits(result, first), _limits(result, second)]
    blocks.append(Section("Notes", [Items(result.notes)]))
    return Document(f"{result.model}: {_name(result, second)} against {_name(result, first)}", subtitle, blocks)


def _name(result: SideBySide, side: Compared) -> str:
    return f"version {side.name}" if result.of == "versions" else side.name


def _style(change: GroupChange) -> Callable[[float], str]:
    if change.is_share:
        return points
    return number if change.figure == "difference" else "{:z.3f}".format


def _what(change: GroupChange, group: str) -> str:
    """A figure's name, as in "selection rate of f over that of m"."""
    own = f"{title_of(change.metric)} of {group}"
    if change.against is None:
        return own
    relation = "over" if change.figure == "ratio" else "less"
    return f"{own} {relation} that of {group_name(change.against)}" + (", in points" if change.is_share else "")


def _findings(result: SideBySide) -> Section:
    sentences = [_sentence(result, change) for change in result.changes if change.differs]
    blocks: list[Block] = [Items(sentences), Text("These stand after allowing for every figure compared.", "quiet")]
    if all(change.difference.value is None for change in result.changes):
        blocks = [Text("No figure is defined on both sides, so nothing can be compared yet.")]
    elif not sentences:
        blocks = [Text("Nothing differs by more than chance could explain. The intervals say how much it still might.")]
    return Section("Findings", blocks)


def _sentence(result: SideBySide, change: GroupChange) -> str:
    style = _style(change)
    first, second, difference = (style(one.value or 0) for one in (change.first, change.second, change.difference))
    what = _what(change, group_name(change.group))
    text = (
        f"The {what}{',' if change.is_share else ''} is {second} in {_name(result, result.second)} and "
        f"{first} in {_name(result, result.first)}: a difference of {difference} ({span(change.difference, style)})."
    )
    if change.shares:
        before, after = change.shares
        text += (
            f" Its share of what was shown went from {percent(before.shown)} to {percent(after.shown)}, and the share "
            f"that it is due from {percent(before.due)} to {percent(after.due)}."
        )
    return text


def _figures(result: SideBySide) -> Section:
    """A table for each metric, with a row for each group."""
    tables: dict[str, list[list[str]]] = {}
    for change in result.changes:
        figures = [with_interval(one, _style(change)) for one in (change.first, change.second, change.difference)]
        rows = tables.setdefault(f"For {change.limit}, the {_what(change, 'each group')}:", [])
        rows.append([group_name(change.group), *figures])
    header = ["Group", capital(_name(result, result.first)), capital(_name(result, result.second)), "Difference"]
    blocks: list[Block] = []
    for heading, rows in tables.items():
        blocks += [Text(heading), Table(header, rows)]
    return Section("Each group", blocks)


def _limits(result: SideBySide, side: Compared) -> Section:
    return Section(f"The limits in {_name(result, side)}", [Items([limit.text for limit in side.limits])])
