"""The first screen of an explained change: whose ratio moved, by how many people, and why."""

from collections.abc import Sequence

from evenhand.assess.change.explanation import Cause, Change, Explanation
from evenhand.errors import listing, plural
from evenhand.report.blocks import Banner, Block, Finding, Section
from evenhand.report.next_steps import advice_blocks
from evenhand.report.phrasing import ratio, span
from evenhand.report.vocabulary import Vocabulary

_MOST_CARDS = 3
_CAUSES = {
    Cause.POPULATION_SHIFT: "The likeliest cause is population shift.",
    Cause.FEATURE_DRIFT: "The likeliest cause is feature drift.",
    Cause.LABEL_DRIFT: "The likeliest cause is label drift.",
    Cause.CHANGED_MODEL: "The likeliest cause is a changed model.",
    Cause.CHANGED_TREATMENT: "The likeliest cause is changed treatment.",
    Cause.SCORES_MOVED: "The scores moved, and the evidence does not say why.",
    Cause.ERROR_RATES_MOVED: "The error rates moved, and the evidence does not say why.",
}
_NO_CAUSE = (Cause.UNKNOWN, Cause.SCORES_MOVED, Cause.ERROR_RATES_MOVED)


def signed(value: float) -> str:
    """A change in a ratio."""
    return f"{value:+z.3f}"


def pair_of(change: Change, words: Vocabulary) -> str:
    """Whom a change is about."""
    return f"{words.group(change.group)} against {words.group(change.reference)}"


def cause_of(change: Change, words: Vocabulary) -> list[str]:
    """Sentences on why and where a change came about, as far as that is known."""
    sentences = [_CAUSES[change.cause]] if change.cause in _CAUSES else []
    places = [
        f"{words.column(split.segment)} is {words.level(split.segment, split.most_rate)}"
        for split in change.segments
        if split.concentrated
    ]
    if places and change.beyond_noise:
        sentences.append(f"Most of the change is where {listing(places)}.")
    return sentences


def opening(result: Explanation, words: Vocabulary) -> list[Block]:
    """The answer, the surest changes, and what to do about them."""
    defined = [change for change in result.changes if change.change.value is not None]
    if not defined:
        return [Banner("inconclusive", "No two groups can be compared in both periods.")]
    moved = [change for change in defined if change.beyond_noise]
    shown = _distinct(moved)[:_MOST_CARDS] or defined[:1]
    steps = list(dict.fromkeys(step for change in shown for step in change.next_steps))
    cards = [_card(change, result, words) for change in shown]
    return [_banner(defined, moved, words), *cards, Section("What to do", advice_blocks(steps))]


def _distinct(changes: Sequence[Change]) -> list[Change]:
    """The changes, without those of a slice of a group that has its own."""
    return [one for one in changes if not any(other.group.items() < one.group.items() for other in changes)]


def _banner(defined: Sequence[Change], moved: Sequence[Change], words: Vocabulary) -> Banner:
    if not moved:
        loosest = max(defined, key=_could_be)
        unseen = f"For {pair_of(loosest, words)}, the change could still be {span(loosest.change, signed)}."
        return Banner("", "No ratio moved by more than chance could explain.", [unseen])
    first = moved[0]
    before, after = first.before.value or 0, first.after.value or 0
    sentence = (
        f"The ratio of {pair_of(first, words)} {'rose' if after > before else 'fell'} from {ratio(before)} to "
        f"{ratio(after)}, which is more than noise."
    )
    if first.cause in _NO_CAUSE:
        sentence += " No cause was found."
    conditions = cause_of(first, words)
    if conditions:
        conditions.append("That is a reading of associations, and no proof.")
    conditions.append("That ratio is one group's rate over the other's. At 1.00 their rates are equal.")
    if len(defined) > 1:
        conditions.append(f"Of the {len(defined):,} ratios that are shown, {len(moved):,} moved by more than noise.")
    return Banner("inconclusive" if abs(after - 1) > abs(before - 1) else "", sentence, conditions)


def _could_be(change: Change) -> float:
    return max(float("inf") if end is None else abs(end) for end in (change.change.low, change.change.high))


def _card(change: Change, result: Explanation, words: Vocabulary) -> Finding:
    group, reference = words.group(change.group), words.group(change.reference)
    went = f"went from {ratio(change.before.value or 0)} to {ratio(change.after.value or 0)}"
    sentence = f"For the {words.name(change.metric)}, the ratio of {pair_of(change, words)} {went}."
    rates = []
    if change.rates and change.rates_reference:
        own, other = (
            " to ".join(words.figure(change.metric, rate.value or 0) for rate in periods)
            for periods in (change.rates, change.rates_reference)
        )
        sentence = (
            f"The {words.name(change.metric)} went from {own} in the group {group}, and from {other} in the group "
            f"{reference}. Their ratio {went}."
        )
        for name, periods in ((group, change.rates), (reference, change.rates_reference)):
            rates += [(f"{name}, before", periods[0]), (f"{name}, after", periods[1])]
    certainty = (
        f"The {100 * result.settings.confidence:g}% interval of the change is {span(change.change, signed)}. "
        f"That is {'more than' if change.beyond_noise else 'within'} noise, allowing for every group compared."
    )
    return Finding(
        sentence,
        rates,
        affected=_affected(change, result, words),
        certainty=certainty,
        title=pair_of(change, words),
        measure=words.heading(change.metric),
    )


def _affected(change: Change, result: Explanation, words: Vocabulary) -> str:
    """The change as a number of the later period's people, where the rate is a plain share of them all."""
    size = change.n[1]
    counted = plural(size, "decision") if result.settings.id else words.count(size)
    text = f"The group {words.group(change.group)} has {counted} in the later period."
    is_of_everyone = words.among(change.metric) == f"all {words.people}"
    if result.settings.weight or not (is_of_everyone and change.rates_reference and change.beyond_noise):
        return text
    excess = (change.change.value or 0) * (change.rates_reference[1].value or 0) * size
    return (
        f"{text} About {abs(excess):,.0f} {'more' if excess > 0 else 'fewer'} were {words.event(change.metric)} than "
        "if the ratio had held."
    )
