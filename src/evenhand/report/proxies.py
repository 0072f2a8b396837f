"""The layout of a search for proxies."""

import itertools
from collections.abc import Sequence

from evenhand.assess.causes.results import GapChannels, Proxies, Proxy
from evenhand.errors import listing, plural
from evenhand.report.blocks import Block, Document, Only, Section, Table, Text
from evenhand.report.charts import interval_plot
from evenhand.report.phrasing import notes, number, percent, points, provenance, with_interval

_SHOWN = 15
_METHODS = {
    "association": (
        "The parts are associations in an additive regression, not causes. A feature that played no part in the "
        "decisions can have one, if it resembles a feature that did. To see what a model uses, give it with --model."
    ),
    "trees": "The parts are the gaps in the booster's own exact contributions.",
    "linear": "Each part is a coefficient times the gap in its feature.",
    "sampled": (
        "The parts are Shapley values, sampled by changing one group's inputs into the other's in random orders. The "
        "intervals allow for that sampling."
    ),
}


def layout(result: Proxies) -> Document:
    """For each attribute, what gives it away and how its gap splits among the features."""
    blocks: list[Block] = [_attribute(result, together) for together in result.together]
    subtitle = (
        f"{plural(result.rows, 'row')} and {plural(len(result.settings.features), 'feature')}. A strength of 0 "
        f"is chance, and 1 is full recovery."
    )
    return Document("Proxies", subtitle, [*blocks, *notes(result), Only("page", [provenance(result)])])


def _strength(proxy: Proxy) -> str:
    return with_interval(proxy.strength, "{:.2f}".format)


def _attribute(result: Proxies, together: Proxy) -> Section:
    group = together.group
    found = [proxy for proxy in result.proxies if proxy.group == group]
    names = [" + ".join(proxy.features) for proxy in found]
    header = ["Feature", "Strength"]
    rows = [[name, _strength(proxy)] for name, proxy in zip(names, found, strict=True)]
    plot = interval_plot(
        names[:_SHOWN],
        {"Strength": [proxy.strength for proxy in found[:_SHOWN]]},
        f"How well each feature recovers {group} on held-out rows.",
        shares=(),
    )
    blocks: list[Block] = [
        Text(_summary(together, found, result.settings.reference.get(group))),
        Only("terminal", [Table(header, rows[:_SHOWN])]),
        Only("page", [plot, Section("Every feature", [Table(header, rows)], folded=True)]),
    ]
    for channels in result.channels:
        if channels.group == group:
            gap = f"the gap for {channels.lowest}" if group in result.settings.reference else "the gap"
            verb = "is associated with" if channels.method == "association" else "passes through"
            blocks.append(Section(f"What {gap} {verb}", [Text(_gap(channels)), _parts(channels)]))
    return Section(f"Proxies for {group}", blocks)


def _summary(together: Proxy, found: Sequence[Proxy], reference: str | None) -> str:
    sentences = [f"All features together recover {together.group} with strength {_strength(together)}."]
    if reference is not None:
        sentences.append(f"Each group is told apart from {reference}.")
    sure = [proxy for proxy in found if proxy.established]
    if sure:
        sentences.append(f"The strongest proxy is {listing(sure[0].features)}, at {_strength(sure[0])}.")
    else:
        sentences.append("No single feature or pair does better than chance.")
    pairs = [proxy for proxy in sure if len(proxy.features) > 1]
    sentences += [f"{listing(pair.features)} leak more together than apart." for pair in pairs]
    return " ".join(sentences)


def _gap(channels: GapChannels) -> str:
    gap = channels.gap
    if channels.share:
        outcome = "rate of positive decisions"
        size = f"{with_interval(gap, points)} points"
    else:
        outcome = "mean score"
        size = with_interval(gap, number) + (f" in {channels.scale}" if channels.scale else "")
    side = "lower" if (gap.value or 0) < 0 else "higher"
    sentences = [
        f"On {channels.rows:,} rows, {channels.highest} has a {side} {outcome} than {channels.lowest}: a gap of {size}."
    ]
    if (gap.low or 0) <= 0 <= (gap.high or 0):
        sentences.append("That could be chance.")
    if channels.decision_gap is not None:
        in_points = with_interval(channels.decision_gap, points)
        sentences.append(f"In the rate of positive decisions, the gap is {in_points} points.")
    if channels.positive_class is not None:
        sentences.append(f'A higher score, or a positive decision, speaks for the class "{channels.positive_class}".')
    if channels.sampled_rows is not None and channels.sampled_rows < channels.rows:
        sentences.append(
            f"The gap is that of all these rows. Its parts were measured on a random {channels.sampled_rows:,} of "
            "them, and their intervals allow for that."
        )
    return " ".join(sentences)


def _parts(channels: GapChannels) -> Table:
    style = points if channels.share else number
    unit = "points" if channels.share else channels.scale
    header = ["Feature", f"Part of the gap, {unit}" if unit else "Part of the gap"]
    rows = [[channel.feature, with_interval(channel.gap, style)] for channel in channels.features[:_SHOWN]]
    others = channels.features[_SHOWN:]
    if others:
        rows.append([f"({plural(len(others), 'other feature')})", style(sum(one.gap.value or 0 for one in others))])
    caption = _METHODS[channels.method]
    if channels.method == "association":
        rows.append(["(direct, or in combination)", with_interval(channels.unexplained, style)])
    else:
        caption += " They add up to the gap, and a feature that the model ignores gets none. Refitted without one "
        caption += "feature, a model may find the same gap in others."

    gains = [channel.label_gain for channel in channels.features[:_SHOWN]]
    if any(gain is not None for gain in gains):
        header.append("Adds to predicting the label")
        for row, gain in itertools.zip_longest(rows, gains):
            row.append("" if gain is None else with_interval(gain, percent))
        caption += (
            " The last column is the share of the label's variance that only this feature predicts, on held-out "
            "rows; two that repeat each other both add little."
        )
    return Table(header, rows, caption)
