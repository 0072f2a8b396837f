"""The layout of a search for proxies."""

import itertools
from collections.abc import Sequence

from evenhand.assess.causes.results import GapChannels, Proxies, Proxy
from evenhand.errors import plural, quoted
from evenhand.report.blocks import Banner, Block, Document, Finding, Only, Section, Table, Term, Text
from evenhand.report.charts import DotPanel, Dots, Line
from evenhand.report.data_notes import READING_LINE, plain_notes
from evenhand.report.phrasing import number, percent, points, provenance, with_interval
from evenhand.report.rate_gaps import MOST_CARDS
from evenhand.report.vocabulary import Vocabulary

_SHOWN = 15
_METHODS = {
    "association": (
        "The parts are associations in an additive regression, not causes. A feature that played no part in the "
        "decisions can have one, if it resembles a feature that did."
    ),
    "trees": "The parts are the gaps in the booster's own exact contributions.",
    "linear": "Each part is a coefficient times the gap in its feature.",
    "sampled": (
        "The parts are Shapley values, sampled by changing one group's inputs into the other's in random orders. The "
        "intervals allow for that sampling."
    ),
}
_TERMS = (
    Term("Proxy", "A feature from which a protected attribute can be guessed.", also=("proxies",)),
    Term(
        "Strength",
        "How well the attribute can be guessed, on rows that were kept aside. At 0 it is no better than chance, and at "
        "1 it is always right.",
    ),
    Term("Log-odds", "A model's own scale. A gap of 0.7 on it about doubles the odds."),
)
_ON_CARD = 3
_HALFWAY = 0.5


def layout(result: Proxies) -> Document:
    """For each attribute, what gives it away and how its gap splits among the features."""
    words = Vocabulary.of(result)
    leading = sorted(result.together, key=lambda together: -(together.strength.value or 0))
    cards = [_card(result, words, together) for together in leading[:MOST_CARDS]]
    opening: list[Block] = [_banner(result, words, leading), *cards]
    if rest := [together.group for together in leading[MOST_CARDS:]]:
        opening.append(Text(f"The sections below also cover {words.by(rest)}.", "quiet"))
    blocks: list[Block] = [_attribute(result, words, together) for together in result.together]
    blocks += [*plain_notes(result), Only("page", [provenance(result)])]
    subtitle = (
        f"{plural(result.rows, 'row')} and {plural(len(result.settings.features), 'feature')}. Ranges in brackets "
        f"are {100 * result.settings.confidence:g}% intervals."
    )
    return Document("Proxies", subtitle, blocks, reading_line=READING_LINE, opening=opening, terms=_TERMS)


def _strength(proxy: Proxy) -> str:
    return with_interval(proxy.strength, "{:z.2f}".format)


def _proxies_of(result: Proxies, attribute: str) -> list[Proxy]:
    return [proxy for proxy in result.proxies if proxy.group == attribute]


def _banner(result: Proxies, words: Vocabulary, leading: Sequence[Proxy]) -> Banner:
    revealed = [
        together.group
        for together in leading
        if together.established or any(proxy.established for proxy in _proxies_of(result, together.group))
    ]
    given = [
        f"The model is given {words.column(attribute)} itself, as {quoted(inputs)}."
        for attribute, inputs in result.attribute_inputs.items()
    ]
    if revealed:
        sentence = f"From the features, {words.by(revealed)} can be guessed better than by chance."
        return Banner("", sentence, given or [_meaning(result)])
    attributes = words.by([together.group for together in leading])
    highs = [together.strength.high for together in leading if together.strength.high is not None]
    if not highs:
        return Banner("inconclusive", f"There is too little data to look for proxies of {attributes}.", given)
    possible = f"Their strength together could still be {max(highs):.2f}, and a cleverer method may find more."
    return Banner("", f"The features were not shown to give away {attributes}.", [*given, possible])


def _meaning(result: Proxies) -> str:
    hidden = "So leaving the attribute out does not wholly hide it."
    if result.settings.model is None:
        return f"{hidden} That does not show that a model uses it."
    return f"{hidden} How much of the model's gap passes through each feature is given below."


def _card(result: Proxies, words: Vocabulary, together: Proxy) -> Finding:
    attribute, found = words.column(together.group), _proxies_of(result, together.group)
    sure = [proxy for proxy in found if proxy.established]
    sentence = f"All features together recover {attribute} with strength {_strength(together)}."
    sentence += _in_odds(result, words, together)
    certainty = "No single feature or pair does better than chance."
    if sure:
        sentence += f" The strongest proxy is {words.by(sure[0].features)}, at {_strength(sure[0])}."
        beat = plural(len(sure), "feature or pair beats", "features or pairs beat")
        certainty = f"{beat} chance, allowing for the number that were tried."
    picture = [("All features", together.strength)]
    picture += [(words.by(proxy.features), proxy.strength) for proxy in found[:_ON_CARD]]
    title = f"Proxies for {attribute}"
    return Finding(sentence, picture, "", certainty, title, "Strength", "ratio", [Line(0, "Chance")])


def _in_odds(result: Proxies, words: Vocabulary, together: Proxy) -> str:
    """How large a strength is, as the AUC that it was made from."""
    strength = together.strength
    if strength.value is None:
        return ""
    reference = result.settings.reference.get(together.group)
    other = "one outside it" if reference is None else f"one in the group {words.group({together.group: reference})}"
    text = (
        f" Given one person in a group and {other}, they pick the right one about {50 * (1 + strength.value):.0f} "
        "times in 100, on average over the groups. A coin gets 50."
    )
    if strength.high is not None and strength.high < _HALFWAY:
        return f"{text} That is nearer to a coin than to certainty."
    if strength.low is not None and strength.low > _HALFWAY:
        return f"{text} That is nearer to certainty than to a coin."
    return text


def _attribute(result: Proxies, words: Vocabulary, together: Proxy) -> Section:
    attribute, found = together.group, _proxies_of(result, together.group)
    sentences = [f"All features together have strength {_strength(together)}."]
    if attribute in result.settings.reference:
        sentences.append(
            f"Each group is told apart from {words.group({attribute: result.settings.reference[attribute]})}."
        )
    pairs = [proxy for proxy in found if proxy.established and len(proxy.features) > 1]
    sentences += [f"{words.by(pair.features)} leak more together than apart." for pair in pairs]

    header = ["Feature", "Strength", "Beats chance"]
    rows = [[words.by(proxy.features), _strength(proxy), "yes" if proxy.established else "no"] for proxy in found]
    first_few = f"The strongest {_SHOWN} of {len(rows):,}." if len(rows) > _SHOWN else ""
    panel = DotPanel("Strength", [proxy.strength for proxy in found[:_SHOWN]], "ratio", [Line(0, "Chance")])
    caption = f"How well each feature recovers {words.column(attribute)}. {first_few}".strip()
    chart = Dots([row[0] for row in rows[:_SHOWN]], [panel], caption, names_title="Feature")
    blocks: list[Block] = [
        Text(" ".join(sentences)),
        Only("terminal", [Table(header, rows[:_SHOWN], first_few)]),
        Only("page", [chart, Section("Every feature", [Table(header, rows)], folded=True)]),
    ]
    own = [channels for channels in result.channels if channels.group == attribute]
    for channels in own:
        lowest = words.group({attribute: channels.lowest})
        gap = f"the gap for {lowest}" if attribute in result.settings.reference else "the gap"
        verb = "is associated with" if channels.method == "association" else "passes through"
        blocks.append(Section(f"What {gap} {verb}", [Text(_gap(words, channels)), _parts(words, channels)]))
    if any(channels.method == "association" for channels in own):
        blocks.append(Only("terminal", [Text("To see what a model uses, give it with --model.")]))
    return Section(f"Proxies for {words.column(attribute)}", blocks)


def _gap(words: Vocabulary, channels: GapChannels) -> str:
    gap = channels.gap
    share = f"share {words.decision}"
    if channels.share:
        outcome = share
        size = f"{with_interval(gap, points)} points"
    else:
        outcome = "mean score"
        size = with_interval(gap, number) + (f" in {channels.scale}" if channels.scale else "")
    side = "lower" if (gap.value or 0) < 0 else "higher"
    first, second = (words.group({channels.group: value}) for value in (channels.highest, channels.lowest))
    sentences = [f"On {channels.rows:,} rows, {first} has a {side} {outcome} than {second}: a gap of {size}."]
    if (gap.low or 0) <= 0 <= (gap.high or 0):
        sentences.append("That could be chance.")
    if channels.decision_gap is not None:
        sentences.append(f"In the {share}, the gap is {with_interval(channels.decision_gap, points)} points.")
    if channels.positive_class is not None:
        sentences.append(f'A higher score, or a positive decision, speaks for the class "{channels.positive_class}".')
    if channels.sampled_rows is not None and channels.sampled_rows < channels.rows:
        sentences.append(
            f"The gap is that of all these rows. Its parts were measured on a random {channels.sampled_rows:,} of "
            "them, and their intervals allow for that."
        )
    return " ".join(sentences)


def _parts(words: Vocabulary, channels: GapChannels) -> Table:
    style = points if channels.share else number
    unit = "points" if channels.share else channels.scale
    header = ["Feature", f"Part of the gap, {unit}" if unit else "Part of the gap"]
    rows = [[words.column(channel.feature), with_interval(channel.gap, style)] for channel in channels.features]
    caption = _METHODS[channels.method]
    if channels.method == "association":
        rows.append(["(direct, or in combination)", with_interval(channels.unexplained, style)])
    else:
        caption += " They add up to the gap, and a feature that the model ignores gets none. Refitted without one "
        caption += "feature, a model may find the same gap in others."

    gains = [channel.label_gain for channel in channels.features]
    if any(gain is not None for gain in gains):
        header.append("Adds to predicting the outcome")
        for row, gain in itertools.zip_longest(rows, gains):
            row.append("" if gain is None else with_interval(gain, percent))
        caption += (
            " The last column is the share of the outcome's variance that only this feature predicts, on held-out "
            "rows; two that repeat each other both add little."
        )
    return Table(header, rows, caption)
