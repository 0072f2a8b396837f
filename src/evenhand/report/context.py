"""The parts of an audit's report that put its gaps in context: strata, trade-offs and indices."""

from collections.abc import Sequence

from evenhand.assess.auditing.context import IndexPart, Indices, Strata, StratifiedPair, Tradeoff
from evenhand.report.blocks import Block, Items, Only, Section, Table, Text
from evenhand.report.phrasing import capital, number, p_value, percent, points, ratio, with_interval
from evenhand.report.vocabulary import Vocabulary

_MOST_INDEXED_GROUPS = 200


def stratified_cells(pair: StratifiedPair) -> list[str]:
    """A pair's gap ignoring the strata and within them, its odds ratio, and the tests that it is zero and is common."""
    return [
        with_interval(pair.crude_difference, points),
        with_interval(pair.mantel_haenszel_difference, points),
        with_interval(pair.mantel_haenszel_odds_ratio, ratio),
        p_value(pair.p_value),
        p_value(pair.breslow_day_p_value),
    ]


def strata_section(strata: Strata, words: Vocabulary | None = None) -> Section:
    """Pooled against within-strata differences, and each stratum."""
    words = words or Vocabulary()
    pairs = [
        [f"{words.row(pair.group)} against {words.row(pair.reference)}", *stratified_cells(pair)]
        for pair in strata.pairs
    ]
    caption = (
        f"Differences in the {words.name(strata.metric)}, in points. Within strata is Mantel and Haenszel's "
        f"estimate. A small Breslow-Day p means that the gap differs between strata, so read them one by one."
    )
    blocks: list[Block] = [
        Table(["Groups", "Pooled", "Within strata", "Odds ratio", "p-value", "Breslow-Day p"], pairs, caption)
    ]
    parity = strata.conditional_parity
    if parity.stratum:
        gap = with_interval(parity.difference, points)
        blocks.append(
            Text(
                f"Conditional parity: the largest gap in any stratum is {gap} points, in {words.by(strata.control)} "
                f"{words.row(parity.stratum)}."
            )
        )
    blocks.append(Only("page", [Section("Every warning", [Items(strata.warnings)], folded=True)]))
    blocks.append(Only("page", [Section("Each stratum", [_stratum_table(strata, words)], folded=True)]))
    return Section(f"Within {words.by(strata.control)}", blocks)


def _stratum_table(strata: Strata, words: Vocabulary) -> Table:
    rows = []
    for stratum in strata.within:
        name = words.row(stratum.stratum)
        gap = with_interval(stratum.difference, points)
        for entry in stratum.groups:
            rows.append(
                [name, words.row(entry.group), f"{entry.n:,}", with_interval(entry.metrics[strata.metric]), gap]
            )
    header = ["Stratum", "Group", capital(words.people), words.heading(strata.metric), "Stratum's gap, points"]
    return Table(header, rows, labels=2)


def tradeoff_sentence(tradeoff: Tradeoff, words: Vocabulary) -> str:
    """Whether the base rates put the criteria in conflict."""
    rates = " and ".join(
        f"{percent(entry.base_rate.value or 0)} for {words.group(entry.group)}" for entry in tradeoff.groups
    )
    base_rates = f"The {words.name('base_rate')} (the base rate) is {rates}."
    if not tradeoff.base_rates_differ:
        return f"{base_rates} These are not shown to differ, so the three families of criteria need not conflict."
    return (
        f"{base_rates} With unequal base rates, a model that is neither perfect nor useless can meet only "
        "one of independence, separation and sufficiency."
    )


def tradeoff_blocks(tradeoffs: Sequence[Tradeoff], words: Vocabulary) -> list[Block]:
    """What meeting one family of criteria would force on the others."""
    if not tradeoffs:
        return []
    held = {"separation": ", with equal true positive rates", "sufficiency": ", with equal positive predictive values"}
    rows = []
    for tradeoff in tradeoffs:
        for conflict in tradeoff.conflicts:
            meeting = capital(conflict.meeting)
            if conflict.meeting == "independence":
                meeting += held[conflict.forces]
            size = "impossible" if conflict.difference.value is None else with_interval(conflict.difference, points)
            forced = f"{capital(conflict.forces)}: {words.name(conflict.metric)}"
            rows.append([capital(words.by(tradeoff.by)), meeting, forced, size])
    caption = (
        "Each row holds the met criterion exactly, at the model's present overall rates. Impossible means that no "
        "rule can."
    )
    return [
        *(Text(tradeoff_sentence(tradeoff, words)) for tradeoff in tradeoffs),
        Table(["By", "Meeting", "Would force a gap in", "Points"], rows, caption, labels=3),
    ]


def index_table(all_indices: Sequence[Indices], words: Vocabulary) -> Table:
    """The summaries that other toolkits report."""
    rows = []
    caption = ""
    for indices in all_indices:
        own = _index_rows(indices)
        for reading in indices.inequality:
            own += _index_rows(reading, f", if {reading.favorable} is good" if len(indices.inequality) > 1 else "")
        pairs, equalities = indices.pairs or (), indices.treatment_equality or ()
        for pair in pairs[:_MOST_INDEXED_GROUPS]:
            own += _index_rows(pair, f": {words.row(pair.group)} against {words.row(pair.reference)}")
        for entry in equalities[:_MOST_INDEXED_GROUPS]:
            own += _index_rows(entry, f": {words.row(entry.group)}")
        if max(len(pairs), len(equalities)) > _MOST_INDEXED_GROUPS:
            caption = f"Indices of single groups are given for the first {_MOST_INDEXED_GROUPS} of a comparison."
        rows += [[capital(words.by(indices.by)), *row] for row in own]
    return Table(["By", "Index", "Value"], rows, caption, labels=2)


def _index_rows(part: IndexPart, suffix: str = "") -> list[list[str]]:
    return [
        [capital(name.replace("_", " ")) + suffix, with_interval(value, number)]
        for name, value in part.estimates().items()
    ]
