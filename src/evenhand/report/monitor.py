"""The layout of the monitor's status, and of its dashboard."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from evenhand.errors import listing, plural
from evenhand.metrics.table import group_name
from evenhand.parts import Json
from evenhand.report.blocks import Block, Document, Items, Only, Plot, Section, Table, Text
from evenhand.report.explain import change_blocks, summary
from evenhand.report.gate import check_name
from evenhand.report.groups import PAGE_ROWS
from evenhand.report.phrasing import capital, notes, percent, provenance
from evenhand.report.plots import GREY, ORANGE, draw_series, label

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_AXES = {"min_ratio": "Lowest over highest", "max_difference": "Highest minus lowest", "min_value": "Lowest"}


def layout(data: Json) -> Document:
    """Open alerts first. A report adds the history."""
    alerts, latest, seen = data["alerts"], data["latest"], data.get("acknowledged_alerts", [])
    lasting = [alert["kind"] for alert in alerts + seen]
    said = [f"{plural(len(alerts), 'alert is', 'alerts are')} open."] * bool(alerts)
    for state, count in Counter(map(_lasting, seen)).items():
        said.append(f"{plural(count, 'alert is', 'alerts are')} {state}.")
    tone = "fail" if "breach" in lasting else "inconclusive" if lasting else "pass"
    blocks: list[Block] = [Text(" ".join(said) or "No alert is open.", tone)]
    if done := data.get("added"):
        blocks.insert(
            0,
            Text(
                " ".join(
                    f"{capital(what)}: {listing(name for name in done if done[name] == what)}."
                    for what in dict.fromkeys(done.values())
                )
            ),
        )
    plots = [_plot(data, i, limit) for i, limit in enumerate(data["limits"][:20])] if "series" in data else []
    blocks += [*plots[:2], *map(_alert, alerts)]
    if seen:
        lines = [
            f"Alert {a['id']}, {_lasting(a)}. {a['text']} Acknowledged on {a['acknowledged']['date']}"
            + (f": {a['acknowledged']['note']}" if a["acknowledged"]["note"] else ".")
            for a in seen
        ]
        blocks.append(Section("Acknowledged alerts", [Items(lines)]))
    promise = (
        f"One batch can be off by chance. Alerts pool the evidence, and the chance that a breach or drift alert is "
        f"ever false is at most "
        f"{100 * data['settings']['false_alarm_rate']:g}%. Silence is no proof that the limits are met."
    )
    blocks.append(
        Section(f"The latest batch: {latest['name']}", [_readings(data["limits"]), Text(promise, "quiet"), *plots[2:]])
    )
    if "series" in data:
        blocks += _history(data)
    subtitle = (
        f"{data['model']}{(latest['version'] and ', version ' + latest['version']) or ''}: "
        f"{plural(data['batches'], 'batch', 'batches')}."
    )
    return Document("Monitoring", subtitle, [*blocks, *notes(data), Only("page", [provenance(data)])])


def _lasting(alert: Json) -> str:
    return f"acknowledged, {'still in breach' if alert['kind'] == 'breach' else 'not recovered'}"


def _readings(limits: Sequence[Json]) -> Items:
    return Items([f"{check_name(limit)}. {limit['text']}" for limit in limits])


def _alert(alert: Json) -> Section:
    blocks: list[Block] = [Text(alert["text"])]
    for change in (alert.get("explanation") or {}).get("changes", []):
        caveat = Text("The alert chose these periods, which makes the change look somewhat larger than it is.", "quiet")
        blocks += [
            Text(summary(change)),
            Items(change["next_steps"]),
            Section("The change in detail", [*change_blocks(change)[2:], caveat], folded=True),
        ]
    return Section(f"Alert {alert['id']}: {alert['kind'].replace('_', ' ')}, at {alert['batch']}", blocks)


def _history(data: Json) -> list[Block]:
    quarter, everything = data["quarter"], sorted(data["alerts"] + data["past_alerts"], key=lambda alert: -alert["id"])
    raised = sum(alert["batch"] in quarter["batches"] for alert in everything)
    said = (
        f"From {quarter['batches'][0]} to {quarter['batches'][-1]}: {plural(quarter['n'], 'person', 'people')}, and "
        f"{plural(raised, 'new alert')}."
    )

    def state(alert: Json) -> str:
        seen = (
            alert["acknowledged"]
            and f"acknowledged on {alert['acknowledged']['date']} {alert['acknowledged']['note']}".strip()
        )
        return "; ".join(filter(None, [seen, alert["recovered"] and f"recovered at {alert['recovered']}"])) or "open"

    log = [[str(a["id"]), a["kind"].replace("_", " "), a["batch"], state(a), a["text"]] for a in everything[:PAGE_ROWS]]
    labelled = [
        [row["age"], group_name(row["group"]), f"{row['n']:,}", percent(row["labelled_share"])]
        for row in data["labelled"][:PAGE_ROWS]
    ]
    versions = [[version["version"] or "(not given)", version["from"]] for version in data["versions"][-PAGE_ROWS:]]
    return [
        Section("The last quarter", [Text(said), _readings(quarter["limits"])]),
        *[Section("Labels received", [Table(["Age of cohort", "Group", "People", "Labelled"], labelled, labels=2)])]
        * bool(labelled),
        Section("Versions", [Table(["Version", "From batch"], versions, labels=2)]),
        *[Only("page", [Section("Every alert", [Table(["Id", "Kind", "Batch", "State", "What"], log, labels=5)])])]
        * bool(log),
    ]


def _plot(data: Json, index: int, limit: Json) -> Plot:
    series = data["series"]
    place = {name: i for i, point in enumerate(series) for name in point["batches"]}
    kind = next(key for key in _AXES if key in limit)

    def draw(figure: "Figure") -> None:
        axes = figure.subplots()
        draw_series(axes, range(len(series)), [point["estimates"][index] for point in series])
        axes.update_datalim([(0, limit[kind])], updatex=False)
        axes.margins(y=0.12)  # It leaves room for the shade beyond the limit.
        axes.axhline(limit[kind], color=ORANGE, linestyle="--", linewidth=1.2)
        ends = axes.get_ylim()
        axes.axhspan(limit[kind], ends[kind.startswith("max")], color=ORANGE, alpha=0.08, linewidth=0)
        axes.set_ylim(ends)
        marks = [
            (place[v["from"]], f"version {v['version']}", GREY, 0.03, "bottom") for v in data["versions"][1:][-12:]
        ]
        alerts = [
            a
            for a in data["alerts"] + data["past_alerts"]
            if (a.get("limit"), a.get("by")) == (limit["name"], limit["by"]) and a["batch"] in place
        ]
        for x, text, colour, height, side in marks + [
            (place[a["batch"]], a["kind"], "black", 0.98, "top") for a in alerts[-20:]
        ]:
            axes.axvline(x, color=colour, linestyle=":", linewidth=1)
            axes.text(
                x,
                height,
                label(text, 20),
                color=colour,
                rotation=90,
                ha="right",
                va=side,
                fontsize=8,
                transform=axes.get_xaxis_transform(),
            )
        ticks = range(0, len(series), -(-len(series) // 8))
        axes.set_xticks(ticks, [label(series[i]["batches"][-1], 14) for i in ticks])
        axes.set(title=label(check_name(limit), 70), ylabel=_AXES[kind])

    pooled = f" Each point pools {len(series[-1]['batches'])} batches." * (len(series[-1]["batches"]) > 1)
    return Plot(
        draw,
        f"Each point has its own interval. The dashed line is the limit, and the shaded side breaks it. Dotted "
        f"lines are alerts and new versions.{pooled}",
        2.6,
    )
