"""The layout of adverse-impact tables."""

import math

from evenhand.errors import plural
from evenhand.govern.impact import stratum_name
from evenhand.metrics.table import by_name, group_name
from evenhand.parts import Json
from evenhand.report.blocks import Block, Document, Items, Only, Section, Table, Text
from evenhand.report.context import strata_section
from evenhand.report.groups import PAGE_ROWS
from evenhand.report.phrasing import UNDEFINED, notes, p_value, points, provenance, ratio, row_name, span, with_interval

_MOST_FINDINGS, _MOST_OPEN = 30, 10


def layout(data: Json) -> Document:
    """Sentences on the groups below four-fifths, then the tables."""
    rate = "Selection rate" if data["median"] is None else "Scoring rate"
    pooled = [table for table in data["tables"] if table["rule"] == "four_fifths" and not table["stratum"]]
    blocks: list[Block] = [_findings(data)] if pooled else []
    for table in pooled:
        within = [
            Section(group_name(t["stratum"]), _four_fifths(t, rate), folded=True)
            for t in data["tables"]
            if t["stratum"] and t["rule"] == "four_fifths" and t["by"] == table["by"]
        ]
        together = [strata_section(strata) for strata in data["strata"] if strata["by"] == table["by"]]
        blocks.append(
            Section(
                f"Four-fifths rule by {by_name(table['by'])}",
                [*_four_fifths(table, rate), *together, *within[:PAGE_ROWS]],
            )
        )
    if law := [table for table in data["tables"] if table["rule"] == "local_law_144"]:
        blocks.append(Section("New York City Local Law 144", _local_law(law, rate)))
    if data["probabilities"]:
        rows = [
            [
                g["name"],
                f"{g['n']:,.0f}",
                *(with_interval(g[f"{method}_rate"]) for method in ("weighted", "regression")),
                *(
                    with_interval(g[f"{method}_gap"], points) * (g["name"] != g["reference"])
                    for method in ("weighted", "regression")
                ),
            ]
            for g in data["probabilities"]
        ]
        caption = (
            f"Gaps are in points from {data['probabilities'][0]['reference']}. Weighting is right if decisions depend "
            f"on what the probabilities were made "
            "from, such as address. Regression is right if they depend on the group itself. The data cannot say which."
        )
        blocks.append(
            Section(
                "Inferred groups",
                [
                    Table(
                        [
                            "Group",
                            "Expected people",
                            "Rate, weighted",
                            "Rate, regression",
                            "Gap, weighted",
                            "Gap, regression",
                        ],
                        rows,
                        caption,
                    )
                ],
            )
        )
    side = "above" if data["settings"]["favorable"] == "positive" else "below"
    scored = (
        ""
        if data["median"] is None
        else f" Being selected means scoring {side} the whole sample's median, {data['median']:g}."
    )
    subtitle = (
        f"{plural(data['rows'], 'row')}. Ranges in brackets are {100 * data['settings']['confidence']:g}% "
        f"intervals.{scored}"
    )
    return Document("Adverse impact", subtitle, [*blocks, *notes(data), Only("page", [provenance(data)])])


def _findings(data: Json) -> Section:
    """Every ratio under four-fifths, pooled or in a stratum, with the best evidence first."""
    tables = [table for table in data["tables"] if table["rule"] == "four_fifths"]
    pairs = sum(math.comb(len(table["groups"]), 2) for table in tables if table["stratum"])
    level = (1 - data["settings"]["confidence"]) / max(pairs, 1)
    found = [_finding(table, row, level) for table in tables for row in table["groups"] if row.get("below")]
    said = [text for *_, text in sorted(found)]
    if more := said[_MOST_FINDINGS:]:
        said[_MOST_FINDINGS:] = [f"{len(more):,} more, with weaker evidence, are in the CSV (--csv) and the JSON."]
    where = ", pooled or in any stratum" * any(table["stratum"] for table in tables)
    clear = Text(f"No group's rate is below four-fifths of the rate it is compared with{where}.")
    warnings = [warning for strata in data["strata"] for warning in strata["warnings"]][:_MOST_FINDINGS]
    return Section("Findings", [Items(said) if said else clear, *[Items(warnings)] * bool(warnings)])


def _finding(table: Json, row: Json, level: float) -> tuple[int, float, str]:
    """Two keys that put stronger evidence first, and the sentence. In a stratum, p must also be under `level`."""
    high = math.inf if row["ratio"]["high"] is None else row["ratio"]["high"]
    if high >= 1:
        rank, evidence = 3, "The interval includes 1, so chance could explain the gap."
    elif table["stratum"] and row["fisher_p_value"] > level:
        rank, evidence = 2, "The interval excludes 1, but among so many comparisons this one could be chance."
    elif row["verdict"] == "fail":
        rank, evidence = 0, "The interval lies below 0.80."
    else:
        rank, evidence = 1, "The gap is real, but it is unsure whether the true ratio is under 0.80."
    where = f", within {stratum_name(table['stratum'])}" if table["stratum"] else ""
    text = (
        f"{group_name(row['group'])}{where}: selected at {ratio(row['ratio']['value'])} times the rate of "
        f"{group_name(table['reference'])} ({span(row['ratio'], ratio)}), which is below four-fifths. {evidence}"
    )
    if row["one_person_reverses"]:
        text += " Selecting one different person would reverse the order of the two rates."
    return rank, high, text


def _local_law(tables: list[Json], rate: str) -> list[Block]:
    """The three tables for everyone, then for each stratum."""
    parts: dict[str, list[Block]] = {}
    for table in tables:
        section = Section(f"By {by_name(table['by'])}", [_rates(table, rate)])
        parts.setdefault(stratum_name(table["stratum"] or {}), []).append(section)
    pooled = parts.pop("")
    within = [Section(f"Within {name}", own, folded=len(parts) > _MOST_OPEN) for name, own in parts.items()]
    text = "The law asks for these tables, and sets no pass mark."
    if len(within) > _MOST_OPEN:
        text += f" The report (--html) has up to {PAGE_ROWS} strata, and the CSV (--csv) all {len(within):,}."
    return [Text(text), *pooled, *within[:PAGE_ROWS]]


def _rates(table: Json, rate: str) -> Table:
    rows = [
        [
            row_name(r["group"]),
            f"{r['n']:,}",
            f"{r['selected']:,}",
            with_interval(r["rate"]),
            "1.00"
            if r["group"] == table["reference"] and r["ratio"]["value"]
            else "not given"
            if "under" in r["ratio"].get("reason", "")
            else with_interval(r["ratio"], ratio),
        ]
        for r in table["groups"][:PAGE_ROWS]
    ]
    caption = (
        f"Ratios are to {row_name(table['reference'])}. {plural(table['unknown'], 'person', 'people')} of unknown "
        f"category left out."
    )
    caption += f" The first {PAGE_ROWS} groups are shown." * (len(table["groups"]) > PAGE_ROWS)
    return Table(["Group", "People", "Selected", rate, "Impact ratio"], rows, caption)


def _four_fifths(table: Json, rate: str) -> list[Block]:
    unknown = bool(table["unknown"])
    rows = [
        [
            row_name(r["group"]),
            "yes" if r["below"] else "no",
            UNDEFINED if r["z"] is None else f"{r['z']:.2f}",
            p_value(r["fisher_p_value"]),
            " / ".join(f"{people:,.1f}" for people in r["shortfall"].values()),
            "yes" if r["one_person_reverses"] else "no",
            *[" to ".join("any" if end is None else ratio(end) for end in r["ratio_with_unknown"].values())] * unknown,
        ]
        for r in table["groups"][:PAGE_ROWS]
        if "below" in r
    ]
    header = [
        "Group",
        "Below 0.80",
        "z",
        "Fisher p",
        "Shortfall",
        "One person reverses",
        *["Ratio, if unknown were known"] * unknown,
    ]
    caption = (
        "Shortfalls are people: to equal rates with the same number selected / to the other group's rate / to "
        "four-fifths of it. The p-values are for each pair alone."
    )
    return [_rates(table, rate), Table(header, rows, caption)]
