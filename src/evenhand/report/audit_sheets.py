"""An audit's workbook, in which the cut-offs and the quantiles have one sheet each."""

from dataclasses import replace

from evenhand.assess.auditing.cut_off_results import CutOffTable, QuantileTable
from evenhand.assess.auditing.result import Audit
from evenhand.metrics.catalogue import title_of
from evenhand.metrics.table import by_name
from evenhand.report.phrasing import capital, row_name
from evenhand.report.sheets import Row, estimate_columns, sheet_of_rows, sheets_of
from evenhand.workbook import Sheet

_PLAIN_TITLES = {
    "Scores - thresholds": "Rates at each threshold",
    "Scores - bands": "Score bands",
    "Scores - bands - groups": "Score bands by group",
    "Scores - standardized differences": "Standardized differences",
}
_SELECTIVE = "Who has a label depends on the decision or on the score"


def audit_sheets(result: Audit) -> list[Sheet]:
    """Every figure of an audit."""
    sheets = [sheet for sheet in sheets_of(result) if not sheet.title.startswith(("Cut-offs", "Quantiles"))]
    sheets = [replace(sheet, title=_PLAIN_TITLES.get(sheet.title, sheet.title)) for sheet in sheets]
    if result.cut_offs:
        caption = "Each group's rates if the decision were made at each threshold."
        if any(table.errors_withheld for table in result.cut_offs):
            caption += f" {_SELECTIVE}, so error rates are left out."
        rows = [row for table in result.cut_offs for row in _cut_off_rows(table)]
        sheets.append(sheet_of_rows("Cut-offs", rows, caption))
    if result.quantiles:
        caption = "Each group's people in each range of everyone's scores."
        if outcome := result.quantiles[0].outcome:
            caption += f" The outcome rate is the share with {outcome}, among those with a label."
        if any(table.labels_are_selective for table in result.quantiles):
            caption += f" {_SELECTIVE}, so they do not stand for the rest."
        rows = [row for table in result.quantiles for row in _quantile_rows(table)]
        sheets.append(sheet_of_rows("Quantiles", rows, caption))
    return sheets


def _cut_off_rows(table: CutOffTable) -> list[Row]:
    rows = []
    for cut in table.rows:
        for one in cut.groups:
            row: Row = {"Threshold": cut.threshold, "Top share asked (%)": cut.top, "Positive, of all (%)": cut.share}
            row |= {"Attribute": by_name(table.by), "Group": row_name(one.group), "Number": one.n}
            for name, rate in one.metrics.items():
                row |= estimate_columns(f"{capital(title_of(name))} (%)", rate)
            row["Reference"] = row_name(table.reference)
            rows.append(row | estimate_columns("Favourable rate over the reference's", one.ratio))
    return rows


def _quantile_rows(table: QuantileTable) -> list[Row]:
    rows = []
    for number, quantile in enumerate(table.rows, 1):
        for one in quantile.groups:
            row: Row = {"Quantile": number, "Score from": quantile.from_, "Score under": quantile.below}
            row |= {"Of everyone (%)": quantile.share, "Attribute": by_name(table.by)}
            row |= {"Group": row_name(one.group), "Number": one.n}
            row |= estimate_columns("Of the group (%)", one.share)
            rows.append(row | estimate_columns("Outcome rate (%)", one.outcome_rate))
    return rows
