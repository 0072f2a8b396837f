"""The layout of two versions of a model, or two periods of a recommender, side by side."""

from collections.abc import Sequence

from evenhand.errors import listing
from evenhand.metrics.catalogue import title_of
from evenhand.monitor.side_by_side import Compared, GroupChange, SideBySide
from evenhand.parts import Estimate
from evenhand.report.blocks import Banner, Block, Document, Finding, Section, Table, Term, Text
from evenhand.report.charts import Line, Unit
from evenhand.report.monitor_limits import LIMIT_TERMS, allowed, figure, limit_title, period_of
from evenhand.report.next_steps import advice_blocks
from evenhand.report.phrasing import Style, capital, number, percent, points, span, with_interval
from evenhand.report.ranking_terms import RANKING_TERMS
from evenhand.report.vocabulary import Vocabulary

_MOST_CARDS = 3
_PARITY = Term("Parity", "The groups fare the same: a ratio of 1, or a difference of 0.")


def layout(result: SideBySide) -> Document:
    """What differs beyond chance, then each side under the limits, then every group's figures."""
    words = Vocabulary.of(result)
    first, second = result.first, result.second
    subtitle = f"Ranges in brackets are {100 * result.confidence:g}% intervals."
    if result.of == "versions":
        period = period_of(first.batches[0], first.batches[-1])
        subtitle = f"In {period}: {second.n:,} rows against {first.n:,}. {subtitle}"
    return Document(
        f"{result.model}: {_name(result, second)} against {_name(result, first)}",
        subtitle,
        [_limits(result, words), _figures(result, words), Section("Notes", advice_blocks(result.notes))],
        opening=_opening(result, words),
        terms=(_PARITY, *LIMIT_TERMS, *RANKING_TERMS),
    )


def _name(result: SideBySide, side: Compared) -> str:
    return f"version {side.name}" if result.of == "versions" else side.name


def _style(change: GroupChange) -> Style:
    if change.is_share:
        return points
    return number if change.figure == "difference" else "{:z.3f}".format


def _what(change: GroupChange, whom: str, words: Vocabulary) -> str:
    """A figure's name, as in "share approved for women over that for men"."""
    own = f"{words.name(change.metric)} for {whom}"
    if change.against is None:
        return own
    relation = "over" if change.figure == "ratio" else "less"
    return f"{own} {relation} that for {words.group(change.against)}" + (", in points" if change.is_share else "")


def _opening(result: SideBySide, words: Vocabulary) -> list[Block]:
    defined = [change for change in result.changes if change.difference.value is not None]
    if not defined:
        return [Banner("inconclusive", "No figure is defined on both sides, so nothing can be compared yet.")]
    outside = [
        f"In {_name(result, side)}, {limit_title(limit, words)} is outside its limit of {allowed(limit)}: "
        f"{figure(limit)}."
        for side in (result.second, result.first)
        for limit in side.limits
        if limit.lies_outside
    ]
    if len(outside) > _MOST_CARDS + 1:
        outside[_MOST_CARDS:] = [f'{len(outside) - _MOST_CARDS:,} more are outside, under "The limits".']
    is_outside = any(limit.lies_outside for limit in result.second.limits)
    differing = sorted((change for change in defined if change.differs), key=_widening, reverse=True)
    if not differing:
        sentence = "Nothing differs by more than chance could explain."
        loosest = max(defined, key=_could_be)
        return [Banner("fail" if is_outside else "", sentence, outside), _card(result, loosest, words)]

    wider = [change for change in differing if _widening(change) > 0]
    nearer = [change for change in differing if _widening(change) <= 0]
    sentence, *rest = (
        f"{capital(_name(result, result.second))} is {way} parity than {_name(result, result.first)} for "
        f"{listing(dict.fromkeys(_whom(result, change, words) for change in changes), _MOST_CARDS)}."
        for way, changes in (("further from", wider), ("nearer to", nearer))
        if changes
    )
    tone = "inconclusive" if wider else ""
    shown = _distinct(differing)[:_MOST_CARDS]
    blocks: list[Block] = [Banner("fail" if is_outside else tone, sentence, [*rest, *outside])]
    blocks += [_card(result, change, words) for change in shown]
    if len(shown) < len(differing):
        blocks.append(Text(f'All {len(differing):,} are under "Each group".', "quiet"))
    return blocks


def _whom(result: SideBySide, change: GroupChange, words: Vocabulary) -> str:
    """The group that a change is said of. Of a ratio between versions, it is the one that is lower in the canary."""
    is_inverted = result.of == "versions" and change.figure == "ratio" and (change.second.value or 0) > 1
    return words.group(change.against if is_inverted and change.against else change.group)


def _parity(change: GroupChange) -> float:
    return 0 if change.figure == "difference" else 1


def _widening(change: GroupChange) -> float:
    """How much further from parity the second side is."""
    first, second = (abs((one.value or 0) - _parity(change)) for one in (change.first, change.second))
    return second - first


def _could_be(change: GroupChange) -> float:
    return max(float("inf") if end is None else abs(end) for end in (change.difference.low, change.difference.high))


def _distinct(changes: Sequence[GroupChange]) -> list[GroupChange]:
    """One change for each group and metric, and none for a slice of a group that has its own."""
    kept: list[GroupChange] = []
    for change in changes:
        alike = [other.group.items() for other in changes if other.metric == change.metric]
        is_slice = any(group < change.group.items() for group in alike)
        if not is_slice and not any((one.metric, one.group) == (change.metric, change.group) for one in kept):
            kept.append(change)
    return kept


def _card(result: SideBySide, change: GroupChange, words: Vocabulary) -> Finding:
    if ratio_card := _ratio_card(result, change, words):
        return ratio_card
    style = _style(change)
    first, second, difference = (style(one.value or 0) for one in (change.first, change.second, change.difference))
    what = _what(change, words.group(change.group), words)
    sentence = (
        f"The {what}{',' if change.is_share else ''} is {second} in {_name(result, result.second)} and "
        f"{first} in {_name(result, result.first)}: a difference of {difference}."
    )
    if change.shares:
        before, after = change.shares
        sentence += (
            f" Its share of what was shown went from {percent(before.shown)} to {percent(after.shown)}, and the share "
            f"that it is due from {percent(before.due)} to {percent(after.due)}."
        )
    ends = span(change.difference, style)
    certainty = f"The difference is {ends}. It stands after allowing for every figure compared."
    if not change.differs:
        certainty = f"The difference could still be {ends}. No other figure leaves more room."
    unit: Unit = "points" if change.is_share else "number"
    return Finding(
        sentence,
        [(capital(_name(result, result.second)), change.second), (capital(_name(result, result.first)), change.first)],
        certainty=certainty,
        title=words.group(change.group),
        measure=capital(what),
        unit=unit,
        lines=[Line(_parity(change), "Parity")],
    )


def _ratio_card(result: SideBySide, change: GroupChange, words: Vocabulary) -> Finding | None:
    """A finding on two versions' ratios, said as a limit is: of the group that is lower in the canary."""
    if result.of != "versions" or change.figure != "ratio" or change.against is None or not change.differs:
        return None
    group, against = words.group(change.group), words.group(change.against)
    first, second = change.first, change.second
    if (second.value or 0) > 1:
        group, against = against, group
        first, second = _inverse(first), _inverse(second)
    if first.value is None or second.value is None:
        return None
    champion, canary = _name(result, result.first), _name(result, result.second)
    rate = f"{words.name(change.metric)} for {group}"
    return Finding(
        f"In {canary}, the {rate} is {second.value:.2f} times that for {against}. In {champion} it is "
        f"{first.value:.2f} times.",
        [(capital(canary), second), (capital(champion), first)],
        certainty="The difference stands after allowing for every figure compared.",
        title=group,
        measure=capital(f"{rate} over that for {against}"),
        unit="number",
        lines=[Line(1, "Parity")],
    )


def _inverse(ratio: Estimate) -> Estimate:
    if not ratio.value:
        return Estimate(None)
    low = 1 / ratio.high if ratio.high else 0.0
    return Estimate(1 / ratio.value, low=low, high=1 / ratio.low if ratio.low else None)


def _sides(result: SideBySide) -> list[str]:
    return [capital(_name(result, side)) for side in (result.first, result.second)]


def _figures(result: SideBySide, words: Vocabulary) -> Section:
    """A table for each metric, with a row for each group."""
    tables: dict[str, list[list[str]]] = {}
    for change in result.changes:
        figures = [with_interval(one, _style(change)) for one in (change.first, change.second, change.difference)]
        rows = tables.setdefault(f"For {title_of(change.limit)}, the {_what(change, 'each group', words)}:", [])
        rows.append([words.group(change.group), *figures, "yes" if change.differs else "no"])
    header = ["Group", *_sides(result), "Difference", "More than chance"]
    blocks: list[Block] = []
    for heading, rows in tables.items():
        blocks += [Text(heading), Table(header, rows)]
    return Section("Each group", blocks)


def _limits(result: SideBySide, words: Vocabulary) -> Section:
    rows = [
        [limit_title(first, words), allowed(first), figure(first), figure(second)]
        for first, second in zip(result.first.limits, result.second.limits, strict=True)
    ]
    caption = "Each figure is the worst over all groups. Gaps between percentages are in points."
    return Section("The limits", [Table(["Limit", "Allowed", *_sides(result)], rows, caption, labels=2)])
