"""Overlapping groups in the adverse-impact report."""

from evenhand.govern.impact_tags import TagImpact
from evenhand.report.blocks import Block, Only, Section, Table, Text
from evenhand.report.impact_gaps import ImpactReport
from evenhand.report.phrasing import UNDEFINED, capital, ratio, with_interval


def tag_impact_section(report: ImpactReport, attribute: TagImpact) -> Section:
    """A row for each tag."""
    blocks: list[Block] = [_table(report, attribute)]
    if all(row.holders.ratio.value is None for row in attribute.tags):
        blocks.append(Text(f"No tag has a ratio, as nobody whom it would be compared with was {report.counted.event}."))
    if attribute.reference is None:
        blocks.append(Only("terminal", [Text("To compare with one tag, give --reference.")]))
    return Section(f"Four-fifths rule by {report.words.column(attribute.attribute)}, tag by tag", blocks)


def _table(report: ImpactReport, attribute: TagImpact) -> Table:
    words, counted = report.words, report.counted
    rows = []
    for row in attribute.tags:
        own = row.holders
        cells = [words.level(attribute.attribute, row.tag), f"{own.n:,}", f"{own.selected:,}", with_interval(own.rate)]
        if row.others is None:
            cells += ["the reference" if row.tag == attribute.reference else UNDEFINED, ""]
        else:
            cells += [with_interval(row.others.rate), with_interval(own.ratio, ratio)]
        rows.append(cells)
    caption = (
        f"Favoured is the number {counted.event}. Tags are known for {counted.number(attribute.known)}, and "
        f"{attribute.unknown:,} with unknown tags are left out. A person is under each tag that they hold, so do not "
        "add up a column. The ratios' intervals hold for all tags at once."
    )
    if attribute.reference is None:
        others = "The rest"
        caption += " The rest may include other groups that fare badly."
    else:
        others = f"{words.level(attribute.attribute, attribute.reference)} without it"
    header = ["Tag", capital(counted.many), "Favoured", capital(counted.event), others, "Impact ratio"]
    return Table(header, rows, caption)
