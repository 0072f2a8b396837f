"""The few plain sheets of adverse-impact tables and of hiring funnels, for a reader who has only the workbook."""

from collections.abc import Iterable, Mapping, Sequence

from msgspec import UNSET

from evenhand.assess.auditing.context import StratifiedPair
from evenhand.govern.impact import Impact, stratum_name
from evenhand.govern.impact_strata import PooledGap, StratumGap
from evenhand.govern.impact_tables import ImpactRow, ImpactTable
from evenhand.govern.membership import InferredGroup
from evenhand.metrics.table import by_name
from evenhand.parts import Estimate, Group
from evenhand.report.impact_gaps import ImpactReport
from evenhand.report.phrasing import row_name
from evenhand.report.sheets import estimate_cells
from evenhand.result import DataReading
from evenhand.workbook import PERCENT, Sheet

Row = dict[str, object]

_SHARES = ("Rate", "Rate of the other group", "Share of the group")
_ON_RATIOS = (
    "The impact ratio is a group's rate over that of the group it is compared with. A shortfall is how many more "
    "would have been selected. The p-values are for each pair alone."
)


def sheet(title: str, rows: Sequence[Mapping[str, object]], caption: str) -> list[Sheet]:
    """A sheet with the columns in which some row has a value, or none if there are no rows."""
    if not rows:
        return []
    headings = dict.fromkeys(heading for row in sorted(rows, key=len, reverse=True) for heading in row)
    header = [heading for heading in headings if any(row.get(heading) is not None for row in rows)]
    formats = {heading: PERCENT for heading in header if heading.split(",")[0] in _SHARES}
    labels = header.index("Group") + 1 if "Group" in header else 1
    return [Sheet(title, header, [[row.get(heading) for heading in header] for row in rows], caption, formats, labels)]


def figure(heading: str, estimate: Estimate | None) -> Row:
    """An estimate and the ends of its interval, in three columns."""
    cells = [None] * 3 if estimate is None else estimate_cells(estimate)
    return dict(zip([heading, f"{heading}, low", f"{heading}, high"], cells, strict=True))


def named(group: Group) -> Row:
    """The two columns that say which group a row is of."""
    return {"Attribute": by_name(tuple(group)), "Group": row_name(group)}


def table_rows(table: ImpactTable, counted: str, selected: str) -> list[Row]:
    """One row for each group of a table, under the given headings for its two counts."""
    return [
        named(row.group) | _comparison(row, table.reference, counted, selected) | {"Of unknown group": table.unknown}
        for row in table.groups
    ]


def within_strata_row(pair: StratifiedPair) -> Row:
    """One group against another, among people of the same stratum."""
    return {
        **named(pair.group),
        "Compared with": row_name(pair.reference),
        **figure("Difference in rates", pair.mantel_haenszel_difference),
        **figure("Odds ratio", pair.mantel_haenszel_odds_ratio),
        "p-value": pair.p_value,
    }


def left_out_sheet(reading: DataReading | None) -> list[Sheet]:
    """Those who are in no table, by group."""
    why = {"missing": "No {}", "exclude": "Excluded by {}", "where": "Not chosen by {}"}
    rows = [
        named(one.group) | {"Why": why[one.why].format(one.column), "Number": one.n, "Share of the group": one.share}
        for one in (reading.left_out if reading else ())
    ]
    return sheet("Left out", rows, "Those who are in no table. Each is listed once under each attribute.")


def impact_sheets(impact: Impact) -> list[Sheet]:
    """Everyone together, then within the strata, then tags and inferred groups."""
    control = by_name(impact.settings.control)
    counted = "Rows" if impact.settings.id else "People"

    def rows_of(rule: str, *, in_strata: bool) -> list[Row]:
        return [
            {"Within": stratum_name(table.stratum) if table.stratum else None} | row
            for table in impact.tables
            if table.rule == rule and bool(table.stratum) == in_strata
            for row in table_rows(table, counted, "Selected")
        ]

    pooled = [_pooled_row(gap) for across in impact.across_strata for gap in across.pooled]
    pairs = [within_strata_row(pair) for strata in impact.strata for pair in strata.pairs]
    single = [_single_row(gap, counted) for across in impact.across_strata for gap in across.single]
    on_pooled = (
        f"Each person is compared only with others of the same {control}, and the results are pooled "
        "(Mantel-Haenszel). Each group is set against the one that it is most surely below."
    )
    on_each = f"Each {control} alone. In small tables, many ratios fall under 0.80 by chance."
    on_law = "The tables of Local Law 144, which sets no pass mark."
    on_all = f"Everyone together. Selected means {ImpactReport(impact).counted.event}. {_ON_RATIOS}"
    return [
        *sheet("Impact ratios", rows_of("four_fifths", in_strata=False), on_all),
        *sheet(f"Within the same {control}", pooled, on_pooled),
        *sheet(f"Odds ratios within {control}", pairs, "Pooled likewise, against the reference or the largest group."),
        *sheet(f"Gaps in one {control}", single, f"The gaps that stand after allowing for every {control}."),
        *sheet(f"Each {control}", rows_of("four_fifths", in_strata=True), on_each),
        *sheet("Local Law 144", rows_of("local_law_144", in_strata=False), on_law),
        *sheet(f"Local Law 144, each {control}", rows_of("local_law_144", in_strata=True), on_each),
        *sheet("Tags", _tag_rows(impact, counted), f"A person is in the row of each tag that they hold. {_ON_RATIOS}"),
        *sheet("Inferred groups", _inferred_rows(impact.probabilities), "Two estimators. Neither need be right."),
        *left_out_sheet(impact.reading),
    ]


def _comparison(row: ImpactRow, reference: Group | None, counted: str, selected: str) -> Row:
    ratio = figure("Impact ratio", row.ratio)
    if row.group == reference and row.ratio.value:
        ratio = figure("Impact ratio", None) | {"Impact ratio": 1.0}
    short, unknown = row.shortfall, row.ratio_with_unknown
    return {
        "Different people": row.people,
        counted: row.n,
        selected: row.selected,
        **figure("Rate", row.rate),
        "Compared with": row_name(reference) if reference else None,
        **ratio,
        "Under 0.80": _yes_or_no(row.below),
        "z": _if_set(row.z),
        "p-value": _if_set(row.p_value),
        "Fisher p-value": _if_set(row.fisher_p_value),
        "Shortfall to equal rates, same number selected": short and short.same_total,
        "Shortfall to the other group's rate": short and short.to_parity,
        "Shortfall to four-fifths of it": short and short.to_four_fifths,
        "One selection reverses the order": _yes_or_no(row.one_person_reverses),
        "Least ratio, if unknown groups were known": unknown and unknown.least,
        "Greatest ratio, if unknown groups were known": unknown and unknown.most,
    }


def _pooled_row(gap: PooledGap) -> Row:
    return {
        **named(gap.group),
        "Compared with": row_name(gap.against),
        **figure("Impact ratio", gap.ratio),
        **figure("Difference in rates", gap.difference),
        "p-value": gap.p_value,
        "Stands after allowing for every comparison": _yes_or_no(gap.established),
        "Number compared": gap.compared,
        "Shortfall": gap.shortfall,
    }


def _single_row(gap: StratumGap, counted: str) -> Row:
    return {
        "Within": stratum_name(gap.stratum),
        **named(gap.group),
        counted: gap.n,
        "Selected": gap.selected,
        "Compared with": row_name(gap.against),
        f"{counted} of the other group": gap.against_n,
        "Selected of the other group": gap.against_selected,
        **figure("Impact ratio", gap.ratio),
        "p-value": gap.p_value,
    }


def _tag_rows(impact: Impact, counted: str) -> list[Row]:
    return [
        {
            "Attribute": attribute.attribute,
            "Group": row.tag,
            **_comparison(row.holders, row.others.group if row.others else None, counted, "Selected"),
            f"{counted} of the other group": row.others and row.others.n,
            "Selected of the other group": row.others and row.others.selected,
            "Of unknown tags": attribute.unknown,
        }
        for attribute in impact.tags
        for row in attribute.tags
    ]


def _inferred_rows(groups: Iterable[InferredGroup]) -> list[Row]:
    return [
        {
            "Group": group.name,
            "Estimator": estimator,
            "Expected number": group.n,
            **figure("Rate", rate),
            "Compared with": group.reference,
            **figure("Difference in rates", gap),
            **figure("Ratio", ratio),
            "Four-fifths, by both estimators": group.four_fifths,
        }
        for group in groups
        for estimator, rate, gap, ratio in (
            ("weighted", group.weighted_rate, group.weighted_gap, group.weighted_ratio),
            ("regression", group.regression_rate, group.regression_gap, group.regression_ratio),
        )
    ]


def _yes_or_no(answer: bool | None) -> str | None:
    return None if answer is None else "yes" if answer else "no"


def _if_set(value: object) -> object:
    return None if value is UNSET else value
