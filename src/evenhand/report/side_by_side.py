"""The layout of two versions of a model, or two periods of a recommender, side by side."""

from collections.abc import Sequence
from dataclasses import replace

from evenhand.errors import listing, plural
from evenhand.metrics.catalogue import title_of
from evenhand.monitor.side_by_side import Compared, GroupChange, Rates, SideBySide
from evenhand.monitor.status import LimitReading
from evenhand.monitor.units import size_in_words
from evenhand.ranking.tallies import EXPOSURES, QUALITIES
from evenhand.report.blocks import Banner, Block, Document, Finding, Section, Table, Term, Text
from evenhand.report.charts import Line, Unit
from evenhand.report.monitor_limits import (
    LIMIT_TERMS,
    allowed,
    limit_title,
    pair_figure,
    period_of,
    whose_figure,
)
from evenhand.report.next_steps import advice_blocks
from evenhand.report.phrasing import Style, capital, number, percent, points, ratio, span, with_interval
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
        subtitle = f"In {period}: {size_in_words(second.n, second.side)} against {first.n:,}. {subtitle}"
    return Document(
        f"{result.model}: {_name(result, second)} against {_name(result, first)}",
        subtitle,
        [_limits(result, words), _figures(result, words), Section("Notes", advice_blocks(result.notes))],
        opening=[*_opening(result, words), *_decision(result, words)],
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
        _outside(result, side, limit, words)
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
        f"{listing(dict.fromkeys(words.group(change.group) for change in changes), _MOST_CARDS)}."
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


def _outside(result: SideBySide, side: Compared, limit: LimitReading, words: Vocabulary) -> str:
    """A broken limit, with the pair that shows it. The worst figure may be that of a small group, which shows less."""
    start = f"In {_name(result, side)}, {limit_title(limit, words)} is outside its limit of {allowed(limit)}"
    if limit.pair is not None:
        return f"{start}: {pair_figure(limit, limit.pair, words)}."
    is_named = limit.lowest is not None or limit.estimate.value is None
    return f"{start}: {whose_figure(limit, words)}{'' if is_named else ' at worst, over all groups'}."


def _decision(result: SideBySide, words: Vocabulary) -> list[Block]:
    """What the decision is, where the policy gave it no words, and which way is good."""
    if result.settings is None or result.favorable is None or _is_of_lists(result):
        return []
    good = words.decision if result.favorable == "positive" else words.no_decision
    text = f"The policy counts being {good} as the good result for a person."
    if result.settings.decision and words.decision.endswith('"'):
        text = f'"{words.column(result.settings.decision)}" is the column that holds the decision. {text}'
    return [Text(text, "quiet")]


def _is_of_lists(result: SideBySide) -> bool:
    """Whether it is of a recommender, which makes no decisions."""
    return result.of == "periods" or any(change.metric in (*QUALITIES, *EXPOSURES) for change in result.changes)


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
    card = Finding(
        sentence,
        [(capital(_name(result, result.second)), change.second), (capital(_name(result, result.first)), change.first)],
        certainty=certainty,
        title=words.group(change.group),
        measure=capital(what),
        unit=unit,
        lines=[Line(_parity(change), "Parity")],
    )
    return _with_rates(card, result, change, words)


def _ratio_card(result: SideBySide, change: GroupChange, words: Vocabulary) -> Finding | None:
    """A finding on two versions' ratios."""
    if result.of != "versions" or change.figure != "ratio" or change.against is None or not change.differs:
        return None
    first, second = change.first, change.second
    if first.value is None or second.value is None:
        return None
    group, against = words.group(change.group), words.group(change.against)
    champion, canary = _name(result, result.first), _name(result, result.second)
    rate = f"{words.name(change.metric)} for {group}"
    card = Finding(
        f"In {canary}, the {rate} is {second.value:.2f} times that for {against}. In {champion} it is "
        f"{first.value:.2f} times.",
        [(capital(canary), second), (capital(champion), first)],
        certainty=(
            f"The ratio is {span(second, ratio)} in {canary}, and {span(first, ratio)} in {champion}. The difference "
            "stands after allowing for every figure compared."
        ),
        title=group,
        measure=capital(f"{rate} over that for {against}"),
        unit="ratio",
        lines=[Line(1, "Parity")],
    )
    return _with_rates(card, result, change, words)


def _with_rates(card: Finding, result: SideBySide, change: GroupChange, words: Vocabulary) -> Finding:
    """A card with both groups' rates on each side, and the people, where its figure is made of plain rates."""
    if change.rates is None or words.event(change.metric) is None:
        return card
    group, against = words.group(change.group), words.group(change.against)
    picture, figures = [], []
    for side, rates in ((result.second, change.rates[1]), (result.first, change.rates[0])):
        if rates.value.value is None or rates.against_value.value is None:
            return card
        name = _name(result, side)
        picture += [(f"{group}, {name}", rates.value), (f"{against}, {name}", rates.against_value)]
        figures.append(f"{percent(rates.value.value)} against {percent(rates.against_value.value)} in {name}")
    return replace(
        card,
        sentence=f"{card.sentence} The shares are {', and '.join(figures)}.",
        rates=picture,
        affected=_affected(result, change, change.rates[1], words),
        measure=words.heading(change.metric),
        unit="percent",
        lines=[],
    )


def _affected(result: SideBySide, change: GroupChange, rates: Rates, words: Vocabulary) -> str:
    """The change as a number of the second side's people. With an id they are decisions."""
    if rates.among is None or result.settings is None:
        return ""
    counted = plural(rates.among, "decision") if result.settings.id else words.count(rates.among)
    text = f"In {_name(result, result.second)}, the share rests on {counted} in the group {words.group(change.group)}."
    if result.settings.weight:
        return f"{text} It is weighted, so it is not turned into a count."
    if not change.differs:
        return text
    moved = (change.second.value or 0) - (change.first.value or 0)
    if change.figure == "ratio":
        moved *= rates.against_value.value or 0
    excess, event = moved * rates.among, words.event(change.metric)
    if event == words.no_decision:  # "Fewer were not approved" is hard to read.
        event, excess = words.decision, -excess
    return (
        f"{text} About {abs(excess):,.0f} {'more' if excess > 0 else 'fewer'} were {event} than at the "
        f"{change.figure} of {_name(result, result.first)}."
    )


def _sides(result: SideBySide) -> list[str]:
    return [capital(_name(result, side)) for side in (result.first, result.second)]


def _figures(result: SideBySide, words: Vocabulary) -> Section:
    """A table for each metric, with a row for each group."""
    tables: dict[str, list[list[str]]] = {}
    for change in result.changes:
        figures = [with_interval(one, _style(change)) for one in (change.first, change.second, change.difference)]
        rows = tables.setdefault(f"For {title_of(change.limit)}, the {_what(change, 'each group', words)}:", [])
        verdict = "yes" if change.differs else "no"
        rows.append(
            [words.group(change.group), *figures, "not measured" if change.difference.value is None else verdict]
        )
    header = ["Group", *_sides(result), "Difference", "More than chance"]
    blocks: list[Block] = []
    for heading, rows in tables.items():
        blocks += [Text(heading), Table(header, rows)]
    return Section("Each group", blocks)


def _worst(reading: LimitReading, words: Vocabulary) -> str:
    """A limit's figure. That of the pair which the opening quotes has the same interval here."""
    pair, widest = reading.pair, reading.widest
    if pair and widest and (pair.group, pair.against) == (widest.group, widest.against):
        return pair_figure(reading, pair, words)
    return whose_figure(reading, words)


def _limits(result: SideBySide, words: Vocabulary) -> Section:
    rows = [
        [limit_title(first, words), allowed(first), _worst(first, words), _worst(second, words)]
        for first, second in zip(result.first.limits, result.second.limits, strict=True)
    ]
    caption = (
        "A figure is the worst over all groups unless that is withheld. A small group can be the worst by chance. "
        "Gaps between percentages are in points."
    )
    return Section("The limits", [Table(["Limit", "Allowed", *_sides(result)], rows, caption, labels=2)])
