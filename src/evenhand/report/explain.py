"""The layout of an explained change."""

from evenhand.errors import listing, plural
from evenhand.metrics.catalogue import title_of
from evenhand.metrics.table import group_name
from evenhand.parts import Json
from evenhand.report.blocks import Block, Document, Items, Only, Section, Table, Text
from evenhand.report.phrasing import capital, notes, provenance, ratio, row_name, with_interval
from evenhand.report.plots import interval_plot

_OPEN = 3


def _signed(value: float) -> str:
    return f"{value:+z.3f}"


def layout(data: Json) -> Document:
    """For each pair of groups: is it real, where is it from, and what next."""
    blocks: list[Block] = [
        Section(
            f"{group_name(change['group'])} against {group_name(change['reference'])}",
            change_blocks(change),
            folded=i >= _OPEN,
        )
        for i, change in enumerate(data["changes"])
    ]
    before, after = (f"{period['name']} ({plural(period['n'], 'person', 'people')})" for period in data["periods"])
    return Document(
        "Why the ratio moved", f"From {before} to {after}.", [*blocks, *notes(data), Only("page", [provenance(data)])]
    )


def summary(change: Json) -> str:
    """The change, whether it is real, and its likeliest cause."""
    if change["change"]["value"] is None:
        return f"The ratio is undefined. {change['change']['reason']}"
    moved = (
        f"The ratio of {title_of(change['metric'])}s went from {with_interval(change['before'], ratio)} to "
        f"{with_interval(change['after'], ratio)}, "
        f"a change of {with_interval(change['change'], _signed)}. That is "
        f"{'more than' if change['beyond_noise'] else 'within'} noise."
    )
    if change["cause"] not in ("noise", "unknown"):
        moved += f" The likeliest cause is {'a ' * change['cause'].startswith('changed m')}{change['cause']}."
    places = [f"{s['segment']} is {s['most_rate'] or 'missing'}" for s in change["segments"] if s.get("concentrated")]
    return moved + f" Most of the change is where {listing(places)}." * bool(places and change["beyond_noise"])


def change_blocks(change: Json) -> list[Block]:
    """One change in full."""
    blocks: list[Block] = [Text(summary(change)), Items(change["next_steps"])]
    if change["factors"]:
        causes = change["causes"]
        plot = interval_plot(
            [capital(title_of(name)) for name in causes],
            {"Part of the change": list(causes.values())},
            "The parts add up to the change in the ratio.",
            lines={"Part of the change": 0},
            shares=(),
        )
        rows = [
            [
                capital(title_of(f["factor"])),
                row_name(f["group"]),
                with_interval(f["before"]),
                with_interval(f["after"]),
                with_interval(f["part"], _signed),
            ]
            for f in change["factors"]
        ]
        rows += (
            [["People without a label", "", "", "", with_interval(causes["unlabelled"], _signed)]]
            if "unlabelled" in causes
            else []
        )
        caption = (
            "The equalized-odds difference is only the larger of the gaps in two of these rates, so it can stand "
            "still while the other moves."
        )
        blocks += [plot, Table(["Factor", "Group", "Before", "After", "Part of the change"], rows, caption, labels=2)]
    else:
        blocks.append(
            Text(
                f"It cannot be split into base rate and error rates. {change['causes']['base_rate']['reason']}", "quiet"
            )
        )
    segments = [
        [
            s["segment"],
            *(
                cell
                for part in ("mix", "rate")
                for cell in (with_interval(s[part], _signed), s[f"most_{part}"] or "(missing)")
            ),
        ]
        for s in change["segments"]
    ]
    features = [
        [
            f["feature"],
            *map(with_interval, [*f["shifts"], f["link_change"]]),
            with_interval(f["part"], _signed) if "part" in f else "",  # An alert from an older store has none.
        ]
        for f in change["features"]
    ]
    within = [f"Moved in {row_name(change[role])}" for role in ("group", "reference")]
    return [
        *blocks,
        Table(
            ["Segments", "From their mix", "Mostly in", "From their rates", "Mostly in"],
            segments,
            "Each row splits the whole change.",
        ),
        Table(
            ["Feature", *within, "Link to the attribute", "Part of the change"],
            features,
            "Moves are shares of people who would have to change value to undo them. The features' parts can overlap.",
        ),
    ]
