"""The layout of a subgroup scan."""

from evenhand.assess.auditing.scan_result import Scan, Subgroup
from evenhand.errors import plural
from evenhand.metrics.catalogue import title_of
from evenhand.report.blocks import Block, Document, Items, Only, Section, Text
from evenhand.report.charts import interval_plot
from evenhand.report.phrasing import UNDEFINED, capital, notes, p_value, percent, provenance, with_interval

_NOTHING = "No subgroup fared worse than chance would explain. A small or oddly shaped one could still be missed."


def layout(result: Scan) -> Document:
    """The subgroups as sentences, then against everyone in a plot."""
    title = title_of(result.settings.metric)
    method = (
        f"The {title} is {result.definition}: overall {with_interval(result.overall)}. The p-values and intervals "
        f"allow for all {result.candidates:,} possible subgroups. Each finding was sought among the people that "
        "earlier ones leave, and also holds against everyone else."
    )
    findings = Section("Findings", [*_findings(result, title), Text(method, "quiet")])
    subtitle = f"{plural(result.rows, 'row')}, searched over {plural(len(result.settings.features), 'column')}."
    return Document("Subgroup scan", subtitle, [findings, *notes(result), Only("page", [provenance(result)])])


def _findings(result: Scan, title: str) -> list[Block]:
    if not result.subgroups:
        return [Text(_NOTHING)]
    panel = capital(title)
    plot = interval_plot(
        [_name(subgroup) for subgroup in result.subgroups],
        {panel: [subgroup.estimate for subgroup in result.subgroups]},
        "The dashed line is everyone.",
        lines={panel: result.overall.value},
    )
    return [Items([_sentence(subgroup, title) for subgroup in result.subgroups], numbered=True), plot]


def _name(subgroup: Subgroup) -> str:
    return ", ".join(f"{column} {'missing' if value is None else value}" for column, value in subgroup.where.items())


def _sentence(subgroup: Subgroup, title: str) -> str:
    rest = UNDEFINED if subgroup.rest.value is None else percent(subgroup.rest.value)
    return (
        f"For the {plural(subgroup.n, 'person', 'people')} with {_name(subgroup)}, the {title} was "
        f"{with_interval(subgroup.estimate)}, against {rest} for everyone else (p: {p_value(subgroup.p_value)})."
    )
