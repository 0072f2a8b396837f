"""A gate's workbook: a row for each check and for each of its groups, in the units of its sentences."""

from collections.abc import Sequence

from evenhand.govern.checks import LimitCheck
from evenhand.govern.contrasts import PairCheck
from evenhand.govern.gate import Gate
from evenhand.govern.judging import metric_title
from evenhand.metrics.table import group_name
from evenhand.parts import Estimate
from evenhand.report.gate_plot import check_name, scale_of
from evenhand.report.phrasing import capital, times
from evenhand.report.sheets import Row, estimate_columns, sheet_of_rows, sheets_of
from evenhand.workbook import Sheet

_OF_LIMITS = (
    '"Value" is that of the pair with the best evidence of a gap, which the summary quotes. "Worst of any group" takes '
    "its value and each end from whichever group is worst there, so its ends may belong to different groups."
)
_OF_GROUPS = (
    "A value is the group less the one that it is held against, or for a ratio over it. The bounds of a difference "
    'are on how far the group is on the "Side" named. A pass needs the passing bound inside the limit, and a failure '
    "the failing bound outside it."
)


def gate_sheets(gate: Gate) -> list[Sheet]:
    """The checks and their groups, then the board and who was left out."""
    favorable = gate.settings.favorable
    limits = [_limit_row(check, favorable) for check in gate.limits]
    groups = [row for check in gate.limits for row in _group_rows(check, favorable)]
    own = [sheet_of_rows("Limits", limits, _OF_LIMITS), sheet_of_rows("Limits by group", groups, _OF_GROUPS, labels=2)]
    rest = [sheet for sheet in sheets_of(gate) if not sheet.title.startswith(("Limits", "Totals"))]
    return [sheet for sheet in own if sheet.rows] + rest


def _unit(check: LimitCheck) -> str:
    if check.in_points:
        return "percentage points"
    if check.bound.kind == "min_ratio":
        return "ratio"
    return f"as {check.subject or 'the measure'}"


def _figures(check: LimitCheck, heading: str, estimate: Estimate) -> Row:
    return estimate_columns(heading, times(estimate, scale_of(check)))


def _bounds(check: LimitCheck, holder: LimitCheck | PairCheck) -> Row:
    bounds = {"Passing bound": holder.passing_bound, "Failing bound": holder.failing_bound}
    return {heading: None if bound is None else scale_of(check) * bound for heading, bound in bounds.items()}


def _pair(check: LimitCheck, pair: PairCheck, favorable: str) -> Row:
    row: Row = {"Against": group_name(pair.against), "Within": group_name(pair.stratum) if pair.stratum else None}
    row["Compared in"] = check.subject or metric_title(pair.metric, favorable)
    return row | _figures(check, "Value", pair.estimate)


def _limit_row(check: LimitCheck, favorable: str) -> Row:
    row: Row = {"Limit": check_name(check), "Verdict": check.verdict, "Binding": check.binding, "Waived": check.waived}
    row |= {"Factors": "; ".join(check.factors), "Unit": _unit(check)}
    row["At least" if check.bound.is_floor else "At most"] = scale_of(check) * check.bound.value
    if check.pair is None:
        row["Group"] = group_name(check.lowest) if check.lowest else None
        row |= _figures(check, "Value", check.estimate)
    else:
        row["Group"] = group_name(check.pair.group)
        row |= _pair(check, check.pair, favorable)
    row |= _bounds(check, check)
    if check.pair is not None:
        row["Passing bound set by"] = _setter_of_passing_bound(check)
        row |= _figures(check, "Worst of any group", check.estimate)
    for name, estimate in (check.estimators or {}).items():
        row |= _figures(check, f"{capital(name)} estimator", estimate)
    if check.incumbent is not None:
        row |= _figures(check, "Incumbent", check.incumbent.estimate)
        row |= estimate_columns("Change from the incumbent (points)", times(check.incumbent.difference_change, 100))
    return row | {"More people needed": check.more_people, "Rationale": check.rationale}


def _setter_of_passing_bound(check: LimitCheck) -> str | None:
    for one in check.groups:
        if one.pair and check.passing_bound is not None and one.pair.passing_bound == check.passing_bound:
            return f"{group_name(one.group)} ({one.people or one.n:,} people)"
    return None


def _group_rows(check: LimitCheck, favorable: str) -> Sequence[Row]:
    rows = []
    for one in check.groups:
        row: Row = {"Limit": check_name(check), "Group": group_name(one.group), "Verdict": one.verdict}
        row |= {"Number": one.n, "Different people": one.people, "Unit": _unit(check)}
        if one.pair is not None:
            row["Value is of"] = None if one.pair.group == one.group else group_name(one.pair.group)
            row |= _pair(check, one.pair, favorable)
            row["Side"] = None if check.bound.kind == "min_ratio" else one.pair.side
            row |= _bounds(check, one.pair)
        rows.append(row)
    for small in check.too_small:
        row = {"Limit": check_name(check), "Group": group_name(small.group), "Verdict": "too small to judge"}
        rows.append(row | {"Number": small.n, "Different people": small.people})
    return rows
