"""The part of an audit on ids that were seen in two groups."""

from collections.abc import Sequence

from evenhand.assess.auditing.pairs import Flips, Pairs
from evenhand.errors import plural
from evenhand.report.blocks import Block, Items, Section, Text
from evenhand.report.phrasing import number, points, span, with_interval
from evenhand.report.vocabulary import Vocabulary

_MOST_LISTED = 15


def pair_blocks(pairs: Sequence[Pairs], words: Vocabulary) -> list[Block]:
    """A section with a few sentences for each two groups that share ids, or nothing if none do."""
    if not pairs:
        return []
    sentences = [_sentences(entry, words) for entry in sorted(pairs, key=lambda entry: -entry.n)]
    blocks: list[Block] = [Items(sentences[:_MOST_LISTED])]
    if rest := sentences[_MOST_LISTED:]:
        blocks.append(Section("Comparisons with fewer pairs", [Items(rest)], folded=True))
    caveats = ["A pair is an id that was seen in both groups. Each interval holds by itself, not for all at once."]
    if rest:
        caveats.append(f"The {_MOST_LISTED} comparisons with most pairs come first, of {len(pairs):,}.")
    if any(flips.n % 1 for entry in pairs for flips in (entry.gained, entry.lost) if flips):
        caveats.append("Fractions come from ids with several rows in a group, whose pairings of rows are averaged.")
    if any(entry.pooled for entry in pairs):
        caveats.append(
            "Several sets of counts were added, so only pairs within one are known, and an id may count in several."
        )
    blocks.append(Text(" ".join(caveats), "quiet"))
    return [Section("Pairs across groups", blocks)]


def whole_pairs(pairs: Pairs, words: Vocabulary) -> str:
    """How many ids went each way, where several rows on a side make that differ from the flips. Otherwise empty."""
    gained, lost = pairs.gained, pairs.lost
    if not gained or not lost or gained.ids is None or lost.ids is None or (gained.ids, lost.ids) == (gained.n, lost.n):
        return ""
    group, against = (words.group({pairs.attribute: name}) for name in (pairs.group, pairs.against))
    return (
        f"The share {words.decision} was higher as {against} in {plural(lost.ids, 'pair')}, higher as {group} in "
        f"{gained.ids:,}, and the same in {pairs.n - gained.ids - lost.ids:,}."
    )


def _sentences(pairs: Pairs, words: Vocabulary) -> str:
    group, against = (words.level(pairs.attribute, name) for name in (pairs.group, pairs.against))
    text = f"By {words.column(pairs.attribute)}, {group} against {against}: {plural(pairs.n, 'pair')}."
    if pairs.gained and pairs.lost and pairs.rate_change:
        start = "They"
        if whole := whole_pairs(pairs, words):
            text += f" {whole}"
            start = "Taking one row from each side, on average they"
        text += (
            f" {start} were {words.decision} only as {group} in {_flips(pairs.gained)}, and only as {against} in "
            f"{_flips(pairs.lost)}. The rate as {group} less that as {against} was "
            f"{with_interval(pairs.rate_change, points)} points."
        )
    if pairs.score_change:
        text += f" The mean score as {group} less that as {against} was {with_interval(pairs.score_change, number)}."
    return text


def _flips(flips: Flips) -> str:
    count = f"{flips.n:,.1f}" if flips.n % 1 else f"{flips.n:,.0f}"
    return f"{count} ({flips.share.value or 0:.1%}, {span(flips.share)})"
