"""The parts of an audit's report that put its gaps in context: strata, trade-offs and indices."""

from evenhand.metrics.catalogue import title_of
from evenhand.metrics.table import by_name, group_name
from evenhand.parts import Json
from evenhand.report.blocks import Block, Only, Section, Table, Text
from evenhand.report.groups import PAGE_ROWS
from evenhand.report.phrasing import capital, number, p_value, percent, points, ratio, row_name, with_interval


def strata_section(strata: Json) -> Section:
    """Pooled against within-strata differences, and each stratum."""
    pairs = [
        [
            f"{row_name(pair['group'])} against {row_name(pair['reference'])}",
            with_interval(pair["crude_difference"], points),
            with_interval(pair["mantel_haenszel_difference"], points),
            with_interval(pair["mantel_haenszel_odds_ratio"], ratio),
            p_value(pair["p_value"]),
            p_value(pair["breslow_day_p_value"]),
        ]
        for pair in strata["pairs"][:PAGE_ROWS]
    ]
    caption = (
        f"Differences in the {title_of(strata['metric'])}, in points. Within strata is Mantel and Haenszel's "
        f"estimate. A small "
        "Breslow-Day p means that the gap differs between strata, so read them one by one."
    )
    blocks: list[Block] = [
        Table(["Groups", "Pooled", "Within strata", "Odds ratio", "p", "Breslow-Day p"], pairs, caption)
    ]
    parity = strata["conditional_parity"]
    if parity["stratum"]:
        gap = with_interval(parity["difference"], points)
        blocks.append(
            Text(
                f"Conditional parity: the largest gap in any stratum is {gap} points, in {by_name(strata['control'])} "
                f"{row_name(parity['stratum'])}."
            )
        )
    rows = [
        [
            row_name(s["stratum"]) * (i == 0),
            row_name(g["group"]),
            f"{g['n']:,}",
            with_interval(g["metrics"][strata["metric"]]),
            with_interval(s["difference"], points) * (i == 0),
        ]
        for s in strata["within"]
        for i, g in enumerate(s["groups"])
    ]
    cut = f"The first {PAGE_ROWS} of {len(rows):,} rows; the JSON has them all." * (len(rows) > PAGE_ROWS)
    each = Table(
        ["Stratum", "Group", "People", capital(title_of(strata["metric"])), "Gap, points"],
        rows[:PAGE_ROWS],
        cut,
        labels=2,
    )
    return Section(
        f"Within {by_name(strata['control'])}", [*blocks, Only("page", [Section("Each stratum", [each], folded=True)])]
    )


def tradeoff_sentence(tradeoff: Json) -> str:
    """Whether the base rates put the criteria in conflict."""
    rates = " and ".join(f"{percent(g['base_rate']['value'])} for {group_name(g['group'])}" for g in tradeoff["groups"])
    if not tradeoff["base_rates_differ"]:
        return f"The base rates ({rates}) are not shown to differ, so the three families of criteria need not conflict."
    return (
        f"The base rate is {rates}. With unequal base rates, a model that is neither perfect nor useless can meet only "
        "one of independence, separation and sufficiency."
    )


def tradeoff_blocks(tradeoff: Json) -> list[Block]:
    """What meeting one family of criteria would force on the others."""
    held = {"separation": ", with equal true positive rates", "sufficiency": ", with equal positive predictive values"}
    rows = [
        [
            capital(c["meeting"]) + (held[c["forces"]] if c["meeting"] == "independence" else ""),
            f"{capital(c['forces'])}: {title_of(c['metric'])}",
            "impossible" if c["difference"]["value"] is None else with_interval(c["difference"], points),
        ]
        for c in tradeoff["conflicts"]
    ]
    caption = (
        "Each row holds the met criterion exactly, at the model's present overall rates. Impossible means that no "
        "rule can."
    )
    return [
        Text(tradeoff_sentence(tradeoff)),
        Table(["Meeting", "Would force a gap in", "Points"], rows, caption, labels=2),
    ]


def index_blocks(indices: Json) -> list[Block]:
    """The summaries that other toolkits report."""

    def estimates(entry: Json, suffix: str = "") -> list[list[str]]:
        named = {
            name: value
            for name, value in entry.items()
            if isinstance(value, dict) and "value" in value and name not in ("group", "reference")
        }
        return [
            [capital(name.replace("_", " ")) + suffix, with_interval(value, number)] for name, value in named.items()
        ]

    rows = estimates(indices)
    for reading in indices.get("inequality", []):
        rows += estimates(reading, f", if {reading['favorable']} is good" * (len(indices["inequality"]) > 1))
    for pair in indices.get("pairs", [])[:20]:
        rows += estimates(pair, f": {row_name(pair['group'])} against {row_name(pair['reference'])}")
    for entry in indices.get("treatment_equality", [])[:20]:
        rows += estimates(entry, f": {row_name(entry['group'])}")
    return [Table(["Index", "Value"], rows)]
