"""The layout of a check of individual fairness."""

from collections.abc import Sequence

from evenhand.assess.causes.results import DistanceUsed, Individual, LipschitzCheck, SimilarPair
from evenhand.errors import listing, plural
from evenhand.report.blocks import Banner, Block, Document, Finding, Only, Section, Table, Term, Text
from evenhand.report.charts import Line
from evenhand.report.data_notes import READING_LINE, plain_notes
from evenhand.report.phrasing import capital, number, provenance, with_interval
from evenhand.report.vocabulary import Vocabulary

_CONSISTENCY = Term(
    "Consistency",
    "How far people get the same result as those most like them, from 0 to 1. A model that treats everyone the same "
    "scores 1, however poor it is.",
)
_DISTANCE = Term("Distance", "How unlike two people are on the chosen features. At 0 they are the same on all.")
_PAIRS = "Pairs to review"


def layout(result: Individual) -> Document:
    """Consistency, the distance behind it, and pairs for file review."""
    words = Vocabulary.of(result)
    opening: list[Block] = [_banner(result, words), _consistency_card(result, words)]
    if result.lipschitz is not None:
        opening.append(_lipschitz_card(result.lipschitz, _unit(result, words)))
    rows = [
        [words.group(one.group), f"{one.n:,}", with_interval(one.metrics.consistency, number)] for one in result.groups
    ]
    blocks: list[Block] = []
    if rows:
        blocks.append(Section("Each group", [Table(["Group", capital(_unit(result, words)), "Consistency"], rows)]))
    blocks += _pairs_to_review(result, words)
    blocks.append(Section("What counted as alike", [Text(_what_is_alike(result.distance, words))]))
    blocks += [*plain_notes(result), Only("page", [provenance(result)])]
    sample = f"{plural(result.rows, 'row')}, of which" if result.settings.id else f"{words.count(result.rows)}, of whom"
    subtitle = (
        f"{sample} {result.checked:,} were compared with those most like them. Ranges in brackets are "
        f"{100 * result.settings.confidence:g}% intervals."
    )
    return Document(
        "Individual fairness",
        subtitle,
        blocks,
        reading_line=READING_LINE,
        opening=opening,
        terms=[_CONSISTENCY, _DISTANCE],
    )


def _unit(result: Individual, words: Vocabulary) -> str:
    """What the counts are of. With an id, one person may have several rows."""
    return "rows" if result.settings.id else words.people


def _banner(result: Individual, words: Vocabulary) -> Banner:
    features = listing(map(words.column, result.distance.weights))
    return Banner(
        "",
        f"Are {words.people} who are alike treated alike? Consistency is {with_interval(result.consistency, number)}, "
        "where 1 means always.",
        [
            *_against_chance(result),
            f"Alike means close in {features}. Whatever else sets people apart was not looked at. There is no pass "
            "mark.",
        ],
    )


def _against_chance(result: Individual) -> list[str]:
    """How large the figure is. Its floor is far above 0, and higher where most people get the same result."""
    chance, consistency = result.by_chance, result.consistency
    if chance is None or consistency.value is None:
        return []
    if chance == 1:
        return ["Practically everyone got the same result, so the figure says nothing about who is treated alike."]
    baseline = f"The same results dealt out at random would score about {chance:.2f}"
    if (consistency.low or 0) <= chance:
        return [f"{baseline}, and this is not shown to be better."]
    return [f"{baseline}, so this is {(consistency.value - chance) / (1 - chance):.0%} of the way from chance to 1."]


def _consistency_card(result: Individual, words: Vocabulary) -> Finding:
    sentence = f"Each person's result was compared with those of the {result.settings.k - 1} most like them."
    measured = [one for one in result.groups if one.metrics.consistency.value is not None]
    measured.sort(key=lambda one: one.metrics.consistency.value or 0)
    ends = [measured[0], measured[-1]] if len(measured) > 1 else []
    picture = [(words.group(one.group), one.metrics.consistency) for one in ends]
    if picture:
        lowest, highest = (f"{name}, at {with_interval(estimate, number)}" for name, estimate in picture)
        sentence += f" Consistency is lowest for {lowest}, and highest for {highest}."
        if (picture[0][1].high or 1) >= (picture[1][1].low or 0):
            sentence += " Their intervals overlap, so the order may be chance."
    picture.append(("Everyone", result.consistency))
    lines = [] if result.by_chance is None else [Line(round(result.by_chance, 2), "At random")]
    return Finding(sentence, picture, measure="Consistency", unit="number", lines=lines)


def _lipschitz_card(check: LipschitzCheck, unit: str) -> Finding:
    share = check.violating_share
    return Finding(
        f"{with_interval(share)} of {check.checked:,} {unit} have a partner whose score differs from theirs by more "
        f"than {check.constant:g} times their distance.",
        [("Over the limit", share)],
        title="Scores that differ too much (the Lipschitz condition)",
    )


def _what_is_alike(distance: DistanceUsed, words: Vocabulary) -> str:
    features = [
        words.column(name) + ("" if weight == 1 else f" (×{weight:g})") for name, weight in distance.weights.items()
    ]
    units = "in standard deviations" if distance.scaled else "as they are"
    return (
        f"People are alike by {distance.metric} distance on {listing(features, len(features))}, with numbers {units}."
    )


def _pairs_to_review(result: Individual, words: Vocabulary) -> list[Block]:
    """A pair gives away two people's decisions, so a page has them only if it is to withhold nothing."""
    id_name = words.column(result.settings.id) if result.settings.id else "row (from 0)"
    tables: list[Block] = []
    if result.opposite_pairs:
        which = "Closest pairs across groups" if result.groups else "Closest pairs"
        header = [f"{capital(words.no_decision)}: {id_name}", f"{capital(words.decision)}: {id_name}", "Distance"]
        tables.append(Section(f"{which} with opposite decisions", [_pairs(header, result.opposite_pairs)]))
    if result.lipschitz is not None and result.lipschitz.worst_pairs:
        worst = _pairs([id_name, id_name, "Distance", "Difference"], result.lipschitz.worst_pairs)
        tables.append(Section("Pairs whose scores differ most for their distance", [worst]))
    if not tables:
        return []
    if result.withhold_under == 0:
        return [Section(_PAIRS, tables)]
    notice = Text("The pairs point to single people, so this page leaves them out. Whoever ran this report has them.")
    return [Section(_PAIRS, [Only("terminal", tables), Only("page", [notice])])]


def _pairs(header: Sequence[str], pairs: Sequence[SimilarPair]) -> Table:
    rows = []
    for pair in pairs:
        row = [*map(str, pair.ids), number(pair.distance)]
        if pair.difference is not None:
            row.append(number(pair.difference))
        rows.append(row)
    return Table(header, rows, labels=2)
