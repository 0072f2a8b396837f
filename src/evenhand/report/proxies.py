"""The layout of a search for proxies."""

from evenhand.errors import listing, plural
from evenhand.parts import Json
from evenhand.report.blocks import Block, Document, Only, Section, Table, Text
from evenhand.report.phrasing import notes, number, percent, points, provenance, with_interval
from evenhand.report.plots import interval_plot

_SHOWN = 15


def _two(value: float) -> str:
    return f"{value:.2f}"


def layout(data: Json) -> Document:
    """For each attribute, what gives it away and what its gap passes through."""
    blocks: list[Block] = []
    for together in data["together"]:
        group = together["group"]
        found = [proxy for proxy in data["proxies"] if proxy["group"] == group]
        sure = [proxy for proxy in found if proxy["established"]]
        text = f"All features together recover {group} with strength {with_interval(together['strength'], _two)}. "
        text += (
            f"The strongest proxy is {listing(sure[0]['features'])}, at {with_interval(sure[0]['strength'], _two)}."
            if sure
            else "No single feature or pair does better than chance."
        )
        text += "".join(
            f" {listing(p['features'])} leak more together than apart." for p in sure if len(p["features"]) > 1
        )
        names, strengths = [" + ".join(proxy["features"]) for proxy in found], [proxy["strength"] for proxy in found]
        rows = [[name, with_interval(strength, _two)] for name, strength in zip(names, strengths, strict=True)]
        plot = interval_plot(
            names[:_SHOWN],
            {"Strength": strengths[:_SHOWN]},
            f"How well each feature recovers {group} on held-out rows.",
            shares=(),
        )
        own: list[Block] = [
            Text(text),
            Only("terminal", [Table(["Feature", "Strength"], rows[:_SHOWN])]),
            Only("page", [plot, Section("Every feature", [Table(["Feature", "Strength"], rows)], folded=True)]),
        ]
        own += [_channels(channel) for channel in data["channels"] if channel["group"] == group]
        blocks.append(Section(f"Proxies for {group}", own))
    subtitle = (
        f"{plural(data['rows'], 'row')} and {plural(len(data['settings']['features']), 'feature')}. A strength of 0 "
        f"is chance, and 1 is full recovery."
    )
    return Document("Proxies", subtitle, [*blocks, *notes(data), Only("page", [provenance(data)])])


def _channels(channel: Json) -> Section:
    style, unit = (points, " points") if channel["share"] else (number, "")
    labelled = "label_gain" in channel["features"][0]
    rows = [
        [f["feature"], with_interval(f["gap"], style), *([with_interval(f["label_gain"], percent)] if labelled else [])]
        for f in channel["features"][:_SHOWN]
    ]
    rows.append(["(direct, or in combination)", with_interval(channel["unexplained"], style), *[""] * labelled])
    caption = "The parts are associations in an additive model, not causes."
    if labelled:
        caption += (
            " The last column is the share of the label's variance that only this feature predicts. A feature that "
            "carries "
            "much of the gap and adds little is the first to question; two that repeat each other both add little."
        )
    gap = channel["gap"]
    side = "lower" if gap["value"] < 0 else "higher"
    text = (
        f"On {channel['rows']:,} rows, {channel['highest']} has a {side} "
        f"{'rate of positive decisions' if channel['share'] else 'mean score'} than {channel['lowest']}: a gap of "
        f"{with_interval(gap, style)}{unit}."
    )
    text += " That could be chance." * (gap["low"] <= 0 <= gap["high"])
    header = ["Feature", f"Part of the gap{',' * bool(unit)}{unit}", *["Adds to predicting the label"] * labelled]
    return Section("What the gap passes through", [Text(text), Table(header, rows, caption)])
