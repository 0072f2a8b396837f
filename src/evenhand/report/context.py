"""The parts of an audit's report that put its gaps in context: strata, trade-offs and indices."""

from evenhand.assess.auditing.context import IndexPart, Indices, Strata, Tradeoff
from evenhand.metrics.catalogue import title_of
from evenhand.metrics.table import by_name, group_name
from evenhand.report.blocks import Block, Only, Section, Table, Text
from evenhand.report.groups import PAGE_ROWS
from evenhand.report.phrasing import capital, number, p_value, percent, points, ratio, row_name, with_interval

_MOST_INDEXED_GROUPS = 20


def strata_section(strata: Strata) -> Section:
    """Pooled against within-strata differences, and each stratum."""
    pairs = [
        [
            f"{row_name(pair.group)} against {row_name(pair.reference)}",
            with_interval(pair.crude_difference, points),
            with_interval(pair.mantel_haenszel_difference, points),
            with_interval(pair.mantel_haenszel_odds_ratio, ratio),
            p_value(pair.p_value),
            p_value(pair.breslow_day_p_value),
        ]
        for pair in strata.pairs[:PAGE_ROWS]
    ]
    caption = (
        f"Differences in the {title_of(strata.metric)}, in points. Within strata is Mantel and Haenszel's "
        f"estimate. A small Breslow-Day p means that the gap differs between strata, so read them one by one."
    )
    blocks: list[Block] = [
        Table(["Groups", "Pooled", "Within strata", "Odds ratio", "p", "Breslow-Day p"], pairs, caption)
    ]
    parity = strata.conditional_parity
    if parity.stratum:
        gap = with_interval(parity.difference, points)
        blocks.append(
            Text(
                f"Conditional parity: the largest gap in any stratum is {gap} points, in {by_name(strata.control)} "
                f"{row_name(parity.stratum)}."
            )
        )
    blocks.append(Only("page", [Section("Each stratum", [_stratum_table(strata)], folded=True)]))
    return Section(f"Within {by_name(strata.control)}", blocks)


def _stratum_table(strata: Strata) -> Table:
    rows = []
    for stratum in strata.within:
        name = row_name(stratum.stratum)
        gap = with_interval(stratum.difference, points)
        for entry in stratum.groups:
            rows.append([name, row_name(entry.group), f"{entry.n:,}", with_interval(entry.metrics[strata.metric]), gap])
            name = gap = ""  # Only a stratum's first row has them.
    caption = f"The first {PAGE_ROWS} of {len(rows):,} rows; the JSON has them all." if len(rows) > PAGE_ROWS else ""
    header = ["Stratum", "Group", "People", capital(title_of(strata.metric)), "Gap, points"]
    return Table(header, rows[:PAGE_ROWS], caption, labels=2)


def tradeoff_sentence(tradeoff: Tradeoff) -> str:
    """Whether the base rates put the criteria in conflict."""
    rates = " and ".join(
        f"{percent(entry.base_rate.value or 0)} for {group_name(entry.group)}" for entry in tradeoff.groups
    )
    if not tradeoff.base_rates_differ:
        return f"The base rates ({rates}) are not shown to differ, so the three families of criteria need not conflict."
    return (
        f"The base rate is {rates}. With unequal base rates, a model that is neither perfect nor useless can meet only "
        "one of independence, separation and sufficiency."
    )


def tradeoff_blocks(tradeoff: Tradeoff) -> list[Block]:
    """What meeting one family of criteria would force on the others."""
    held = {"separation": ", with equal true positive rates", "sufficiency": ", with equal positive predictive values"}
    rows = []
    for conflict in tradeoff.conflicts:
        meeting = capital(conflict.meeting)
        if conflict.meeting == "independence":
            meeting += held[conflict.forces]
        size = "impossible" if conflict.difference.value is None else with_interval(conflict.difference, points)
        rows.append([meeting, f"{capital(conflict.forces)}: {title_of(conflict.metric)}", size])
    caption = (
        "Each row holds the met criterion exactly, at the model's present overall rates. Impossible means that no "
        "rule can."
    )
    return [
        Text(tradeoff_sentence(tradeoff)),
        Table(["Meeting", "Would force a gap in", "Points"], rows, caption, labels=2),
    ]


def index_blocks(indices: Indices) -> list[Block]:
    """The summaries that other toolkits report."""
    rows = _index_rows(indices)
    for reading in indices.inequality:
        rows += _index_rows(reading, f", if {reading.favorable} is good" if len(indices.inequality) > 1 else "")
    for pair in (indices.pairs or ())[:_MOST_INDEXED_GROUPS]:
        rows += _index_rows(pair, f": {row_name(pair.group)} against {row_name(pair.reference)}")
    for entry in (indices.treatment_equality or ())[:_MOST_INDEXED_GROUPS]:
        rows += _index_rows(entry, f": {row_name(entry.group)}")
    return [Table(["Index", "Value"], rows)]


def _index_rows(part: IndexPart, suffix: str = "") -> list[list[str]]:
    return [
        [capital(name.replace("_", " ")) + suffix, with_interval(value, number)]
        for name, value in part.estimates().items()
    ]
