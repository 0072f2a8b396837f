"""The layout of an audit of a recommender."""

from evenhand.errors import plural
from evenhand.metrics.catalogue import title_of
from evenhand.metrics.table import by_name, group_name
from evenhand.parts import Json
from evenhand.report.blocks import Block, Document, Items, Only, Section, Text
from evenhand.report.groups import PAGE_ROWS, TERMINAL_ROWS, gaps_table, group_plot, group_table
from evenhand.report.phrasing import capital, notes, provenance, ratio, with_interval


def layout(data: Json) -> Document:
    """Findings, then creators, then users."""
    said = [
        f"By {by_name(low['by'])}, {group_name(low['group'])} has the least exposure: "
        f"{with_interval(low['estimate'], ratio)} times its share of the catalogue."
        for low in data["lowest"]
        if low["metric"] == "exposure_ratio" and low["estimate"]["value"] is not None
    ]
    measured = {tuple(gap["by"]) for gap in data["gaps"] if gap["difference"]["value"] is not None}
    said += [finding["text"] for finding in data["findings"][:5]] or [
        "The evidence establishes no gap between groups of users."
    ] * bool(measured)
    said += [
        f"By {by_name(by)}, there is nothing to compare: no measure is known for two or more groups of users."
        for by in dict.fromkeys(tuple(entry["group"]) for entry in data["users"])
        if by not in measured
    ]
    blocks: list[Block] = [Section("Findings", [Items(said)])]
    for side in (side for side in ("creators", "users") if data[side]):
        about = {name: one for name, one in data["definitions"].items() if one["family"] == side}
        own: list[Block] = [
            Text(" ".join(f"{capital(title_of(name))}: {one['meaning']}." for name, one in about.items()), "quiet")
        ]
        shares, size = (
            [name for name in about if about[name]["share"]],
            "Impressions" if side == "creators" else "Users",
        )
        for by in dict.fromkeys(tuple(entry["group"]) for entry in data[side]):
            groups, gaps = (
                [e for e in data[side] if tuple(e["group"]) == by],
                [gap for gap in data["gaps"] if tuple(gap["by"]) == by and side == "users"],
            )
            even = {"metrics": {name: {"value": 1} for name in about}} if side == "creators" else None
            page: list[Block] = [
                group_plot(groups, list(about), shares, even, "an even share"),
                group_table(groups, list(about), PAGE_ROWS, shares, size=size),
                *([gaps_table(gaps, shares)] if gaps else []),
            ]
            own.append(
                Section(
                    f"By {by_name(by)}",
                    [
                        Only("page", page),
                        Only("terminal", [group_table(groups, list(about), TERMINAL_ROWS, shares, size=size)]),
                    ],
                )
            )
        blocks.append(Section(capital(side), own + _catalogue(data["catalogue"]) if side == "creators" else own))
    top = f", of which the top {data['settings']['k']} of each list count" if "k" in data["settings"] else ""
    subtitle = (
        f"{plural(data['rows'], 'impression')}{top}. Ranges in brackets are {100 * data['settings']['confidence']:g}% "
        f"intervals, with the user as the unit."
    )
    return Document("Recommender audit", subtitle, [*blocks, *notes(data), Only("page", [provenance(data)])])


def _catalogue(found: Json) -> list[Block]:
    said = [
        f"Of {found[what]:,} {what}, {found[prefix + 'coverage']:.1%} were ever shown, and the Gini coefficient of "
        f"their impressions is {found[prefix + 'gini']:.2f}."
        for what, prefix in (("items", ""), ("creators", "creator_"))
        if found.get(prefix + "gini") is not None
    ]
    return [
        Text(
            " ".join(said)
            + (
                " A Gini of 0 is an even spread, and 1 is all on one. These describe this log alone, and move as "
                "it grows."
            )
        )
    ]
