"""Overlapping groups in the adverse-impact report."""

import math

from evenhand.data.tag_sides import others_name
from evenhand.errors import plural
from evenhand.govern.impact_tags import TagImpact, TagImpactRow
from evenhand.metrics.criteria import FOUR_FIFTHS
from evenhand.report.blocks import Block, Items, Section, Table, Text
from evenhand.report.phrasing import UNDEFINED, percent, ratio, span, with_interval

_MOST_FINDINGS = 30


def tag_impact_section(impact: TagImpact, unit: tuple[str, str]) -> Section:
    """Sentences on the tags below four-fifths, then a row for each tag. `unit` is what is counted: one, and many."""
    below = sorted(
        (row for row in impact.tags if row.holders.below), key=lambda row: row.holders.ratio.high or math.inf
    )
    sentences = [_finding(impact, row) for row in below[:_MOST_FINDINGS]]
    if impact.reference is None:
        sentences += [_finding_on_the_rest(row) for row in impact.tags if _rest_is_surely_below(row)]
    blocks: list[Block] = [Items(sentences)] if sentences else []
    if all(row.holders.ratio.value is None for row in impact.tags):
        blocks.append(Text("No tag has a ratio, as nobody whom it would be compared with was selected."))
    elif not below:
        blocks.append(Text("No tag's rate is below four-fifths of the rate it is compared with."))
    return Section(f"Four-fifths rule by {impact.attribute}, tag by tag", [*blocks, _table(impact, unit)])


def _finding(impact: TagImpact, row: TagImpactRow) -> str:
    estimate = row.holders.ratio
    if row.holders.verdict == "fail":
        evidence = "The interval lies below 0.80."
    elif (estimate.high or math.inf) < 1:
        evidence = "The gap is real, but it is unsure whether the true ratio is under 0.80."
    else:
        evidence = "The interval includes 1, so among these tags chance could explain the gap."
    return (
        f"{row.tag}: selected at {ratio(estimate.value or 0.0)} times the rate of "
        f"{others_name(row.tag, impact.reference)} ({span(estimate, ratio)}), which is below four-fifths. {evidence}"
    )


def _rest_is_surely_below(row: TagImpactRow) -> bool:
    estimate = row.holders.ratio
    return (estimate.value or 0) > 1 / FOUR_FIFTHS and (estimate.low or 0) > 1


def _finding_on_the_rest(row: TagImpactRow) -> str:
    estimate = row.holders.ratio
    return (
        f"{row.tag}: selected at {ratio(estimate.value or 0.0)} times the rate of {others_name(row.tag, None)} "
        f"({span(estimate, ratio)}), so the rest are below four-fifths of its rate."
    )


def _table(impact: TagImpact, unit: tuple[str, str]) -> Table:
    rows = []
    for row in impact.tags:
        own = row.holders
        cells = [row.tag, f"{own.n:,}", f"{own.selected:,}", with_interval(own.rate)]
        if row.others is None:
            cells += ["the reference" if row.tag == impact.reference else UNDEFINED, ""]
        else:
            cells += [percent(row.others.rate.value or 0.0), with_interval(own.ratio, ratio)]
        rows.append(cells)
    others = "The rest" if impact.reference is None else f"{impact.reference} without it"
    caption = (
        f"Tags are known for {plural(impact.known, *unit)}, and {impact.unknown:,} with unknown tags are left out. A "
        "person is under each tag that they hold, so do not add up a column. The ratios' intervals hold for all tags "
        "at once."
    )
    if impact.reference is None:
        caption += " The rest may include other groups that fare badly: to compare with one tag, give --reference."
    return Table(["Tag", unit[1].capitalize(), "Selected", "Rate", others, "Impact ratio"], rows, caption)
