"""The layout of a search for proxies."""

from collections.abc import Sequence

from evenhand.assess.causes.results import GapChannels, Proxies, Proxy
from evenhand.errors import listing, plural
from evenhand.report.blocks import Block, Document, Only, Section, Table, Text
from evenhand.report.phrasing import notes, number, percent, points, provenance, with_interval
from evenhand.report.plots import interval_plot

_SHOWN = 15


def layout(result: Proxies) -> Document:
    """For each attribute, what gives it away and what its gap passes through."""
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
            blocks.append(Section(f"What {gap} passes through", [Text(_gap(channels)), _parts(channels)]))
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
        size = with_interval(gap, number)
    side = "lower" if (gap.value or 0) < 0 else "higher"
    text = (
        f"On {channels.rows:,} rows, {channels.highest} has a {side} {outcome} than {channels.lowest}: a gap of {size}."
    )
    if (gap.low or 0) <= 0 <= (gap.high or 0):
        text += " That could be chance."
    return text


def _parts(channels: GapChannels) -> Table:
    style = points if channels.share else number
    header = ["Feature", "Part of the gap, points" if channels.share else "Part of the gap"]
    caption = "The parts are associations in an additive model, not causes."
    rows = []
    for channel in channels.features[:_SHOWN]:
        row = [channel.feature, with_interval(channel.gap, style)]
        if channel.label_gain is not None:
            row.append(with_interval(channel.label_gain, percent))
        rows.append(row)
    rest = ["(direct, or in combination)", with_interval(channels.unexplained, style)]
    if channels.features[0].label_gain is not None:
        header.append("Adds to predicting the label")
        rest.append("")
        caption += (
            " The last column is the share of the label's variance that only this feature predicts. A feature that "
            "carries much of the gap and adds little is the first to question; two that repeat each other both add "
            "little."
        )
    return Table(header, [*rows, rest], caption)
