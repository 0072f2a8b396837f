"""The layout of gaps that are adjusted for legitimate factors."""

from evenhand.assess.adjusting.results import Adjusted, AdjustedEffect, FactorForm
from evenhand.errors import listing, plural
from evenhand.metrics.table import by_name, group_name
from evenhand.report.adjusted_opening import EVERY_GROUP, AdjustedReport, opening
from evenhand.report.blocks import Block, Document, Items, Only, Section, Table, Term, Text
from evenhand.report.charts import DotPanel, Dots, Line
from evenhand.report.data_notes import READING_LINE, plain_notes
from evenhand.report.phrasing import (
    percent,
    provenance,
    ratio,
    times,
    with_interval,
)
from evenhand.report.sheets import Row, estimate_columns, left_out_sheets, sheet_of_rows
from evenhand.workbook import Sheet

_LIMITS = (
    "A gap that remains does not prove discrimination. A legitimate factor that was left out or badly measured, or a "
    "rule that combines two factors, can leave one.",
    "A gap that vanishes does not prove fair treatment. A factor may itself reflect unequal treatment or stand in for "
    "the group, and its use may still need to be justified.",
    "The gap is an average over everyone compared. It says nothing about any one person's case.",
)
_FORMS = {
    "categories": "categories",
    "line": "a straight line",
    "curve": "a curve",
    "redundant": "redundant: constant, or follows from those above",
}
_TERMS = (
    Term("Factor", "Something that may rightly bear on the result, such as income for a loan or grade for pay."),
    Term("Adjusted gap", "The gap that is left between people who are alike on the factors. The raw gap ignores them."),
    Term("Odds ratio", "The group's odds over the other's, for people alike on the factors. At 1 they are equal."),
    Term("Overlap", "How much of the two groups' spread of factors is common to both. With little, few are alike."),
)


def layout(result: Adjusted) -> Document:
    """The gaps that remain, every gap before and after, what they do not show, and how the factors were taken."""
    report = AdjustedReport(result)
    blocks: list[Block] = [
        Section(EVERY_GROUP, [_gaps(report), Items(_reasons(report)), *_chart(report)]),
        Section("What an adjusted gap does not show", [Items(_LIMITS)]),
    ]
    if result.missing_factors:
        blocks.append(Section("Missing factors", _missing(report)))
    if result.factors:
        blocks.append(Section("How the factors were taken", [_factors(report)]))
    blocks += [*plain_notes(result), Only("page", [provenance(result)])]
    factors = [report.words.column(factor) for factor in result.settings.factors]
    subtitle = f"{plural(result.rows, 'row')}. The factors allowed for are {listing(factors, len(factors))}."
    return Document("Adjusted gaps", subtitle, blocks, reading_line=READING_LINE, opening=opening(report), terms=_TERMS)


def sheets(result: Adjusted) -> list[Sheet]:
    """The tables of its workbook. Gaps in a rate are in points, as in the findings."""
    caption = f"Each group less its reference in {AdjustedReport(result).subject}."
    forms: list[Row] = [
        {"Attribute": form.attribute, "Factor": form.factor, "Taken as": _FORMS[form.form], "Terms": form.columns}
        | {f"Step {number} is above": cut for number, cut in enumerate(form.cuts, 1)}
        for form in result.factors
    ]
    lacking: list[Row] = [
        {
            "Factor": lack.factor,
            "Group": group_name(lack.group),
            "They were": "kept" if lack.kept else "left out",
            "People lacking it": lack.n,
            "Of the group (%)": lack.share,
        }
        for lack in result.missing_factors
    ]
    own = [
        sheet_of_rows("Adjusted gaps", [_effect_row(result, effect) for effect in result.effects], caption),
        sheet_of_rows("Factors", forms),
        sheet_of_rows("Missing factors", lacking),
    ]
    return [sheet for sheet in own if sheet.rows] + left_out_sheets(result)


def _effect_row(result: Adjusted, effect: AdjustedEffect) -> Row:
    outcome = result.settings.outcome
    unit, scale = ("points", 100) if outcome is None else (f"units of {outcome}", 1)
    row: Row = {"Group": group_name(effect.group), "Reference": group_name(effect.reference)}
    row |= {"Attribute": by_name(tuple(effect.group)), "People": effect.n, "Compared": effect.compared}
    gaps = {"Raw gap": effect.raw, "Raw gap of those compared": effect.raw_compared, "Adjusted gap": effect.adjusted}
    for name, gap in gaps.items():
        if gap is not None:
            row |= estimate_columns(f"{name} ({unit})", times(gap, scale))
    if outcome is None:
        row |= estimate_columns("Odds ratio", effect.odds_ratio)
    row |= {"Gap established": effect.established, "Overlap (%)": effect.overlap}
    return row | {"Cautions": " ".join(effect.cautions)}


def _gaps(report: AdjustedReport) -> Table:
    words, style = report.words, report.style
    header = ["Group", "Compared with", "Number compared", "Raw gap", "Adjusted gap", "Could be chance", "Overlap"]
    rows = []
    for effect in report.result.effects:
        row = [words.group(effect.group), words.group(effect.reference), f"{effect.compared:,}"]
        row += [with_interval(effect.raw, style), with_interval(effect.adjusted, style)]
        row.append("" if effect.adjusted.value is None else "no" if effect.established else "yes")
        row.append("" if effect.overlap is None else f"{effect.overlap:.0%}")
        rows.append([*row, with_interval(effect.odds_ratio, ratio)] if report.is_decision else row)
    caption = f"Each group less the one it is compared with, in {report.subject}."
    if report.is_decision:
        header.append("Odds ratio")
        caption += " Gaps are in percentage points."
    return Table(header, rows, caption, labels=2)


def _reasons(report: AdjustedReport) -> list[str]:
    """Why some groups have no adjusted gap."""
    lacking = [effect for effect in report.result.effects if effect.adjusted.value is None]
    return [f"{report.words.group(effect.group)}: {effect.adjusted.reason}" for effect in lacking]


def _chart(report: AdjustedReport) -> list[Block]:
    effects = report.result.effects
    if not effects:
        return []
    names, gaps = [], []
    for effect in effects:
        name = report.words.group(effect.group)
        names += [f"{name}: adjusted", f"{name}: raw"]
        gaps += [effect.adjusted, effect.raw]
    panel = DotPanel(f"Gap in {report.subject}", gaps, report.unit, [Line(0, "No gap")])
    return [Dots(names, [panel], "Gaps after and before the factors.", marked=names[::2])]


def _missing(report: AdjustedReport) -> list[Block]:
    words = report.words
    rows = []
    for lack in report.result.missing_factors:
        labels = [words.column(lack.factor), words.group(lack.group), "kept" if lack.kept else "left out"]
        rows.append([*labels, f"{lack.n:,}", percent(lack.share)])
    caption = "People who lack a factor cannot be compared on it. Those left out have no part in the adjusted gap."
    advice = "If the decision-maker lacked it too, --keep-missing keeps them, with missing as a value of its own."
    table = Table(["Factor", "Group", "They were", "Lacking it", "Share"], rows, caption, labels=3)
    return [table, Only("terminal", [Text(advice)])]


def _factors(report: AdjustedReport) -> Table:
    column = report.words.column
    rows = [
        [column(form.attribute), column(form.factor), _form(form), f"{form.columns:,}"]
        for form in report.result.factors
    ]
    return Table(["Attribute", "Factor", "Taken as", "Terms"], rows, labels=3)


def _form(form: FactorForm) -> str:
    if not form.cuts:
        return _FORMS[form.form]
    return f"{_FORMS[form.form]}, which steps above {listing((f'{cut:.6g}' for cut in form.cuts), 3)}"
