"""The layout of a comparison of mitigations."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from evenhand.errors import plural
from evenhand.metrics.catalogue import title_of
from evenhand.metrics.table import group_name
from evenhand.mitigate.comparison import Candidate, Comparison
from evenhand.parts import Estimate
from evenhand.report.blocks import Block, Document, Items, Only, Plot, Section, Table, Text
from evenhand.report.groups import PAGE_ROWS
from evenhand.report.phrasing import Style, percent, points, provenance, with_interval
from evenhand.report.plots import COLOURS, MARKERS, as_percent, label

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def layout(result: Comparison) -> Document:
    """Accuracy against the gap, then who gains and loses."""
    baseline, *others = result.candidates
    fitted = [candidate for candidate in others if candidate.error is None]
    failures = [f"{candidate.name}: {candidate.error}" for candidate in others if candidate.error is not None]
    blocks: list[Block] = [
        _trade_off_plot([baseline, *fitted], title_of(result.settings.constraint)),
        _trade_off_table(baseline, fitted),
    ]
    if failures:
        blocks += [Text("Tried, but not fitted:"), Items(failures)]
    return Document(
        "Alternatives compared",
        _summary(result),
        [
            Section("Accuracy against the gap", blocks),
            Section("Who gains and who loses", [_effects_table(fitted, result.settings.favorable)]),
            Only("page", [provenance(result)]),
        ],
    )


def _summary(result: Comparison) -> str:
    text = f"{plural(len(result.candidates), 'candidate')}, measured on {plural(result.test_rows, 'held-out row')}"
    if result.test_people is None:
        text += ". Each row was taken as a different person."
    else:
        text += f" of {plural(result.test_people, 'person', 'people')}."
    if result.settings.reference is not None:
        text += f" Gaps are from {group_name(result.settings.reference)}."
    return text


def _trade_off_plot(candidates: Sequence[Candidate], criterion: str) -> Plot:
    def draw(figure: "Figure") -> None:
        axes = figure.subplots()
        drawn = 0
        for candidate in candidates:
            gap = candidate.difference
            accuracy = candidate.accuracy
            if gap is None or gap.value is None or accuracy is None or accuracy.value is None:
                continue
            # Markers shift by one on each round, so that a colour comes back with another shape.
            rounds = drawn // len(MARKERS)
            axes.errorbar(
                gap.value,
                accuracy.value,
                xerr=_error_bar(gap.value, gap),
                yerr=_error_bar(accuracy.value, accuracy),
                fmt=MARKERS[(drawn + rounds) % len(MARKERS)],
                color=COLOURS[drawn % len(COLOURS)],
                elinewidth=0.8,
                label=label(candidate.name),
            )
            drawn += 1
        axes.set(xlabel=f"Gap in {criterion}", ylabel="Accuracy", xlim=(0, None))
        as_percent(axes.xaxis)
        as_percent(axes.yaxis)
        figure.legend(loc="outside right upper")

    return Plot(draw, "Up and to the left is better. Bars are each candidate's own intervals.", 3.6)


def _error_bar(value: float, interval: Estimate) -> list[list[float]]:
    """How far an interval reaches below and above one point, as matplotlib takes it."""
    below = 0 if interval.low is None else value - interval.low
    above = 0 if interval.high is None else interval.high - value
    return [[below], [above]]


def _cell(estimate: Estimate | None, style: Style = points) -> str:
    return "" if estimate is None else with_interval(estimate, style)


def _trade_off_table(baseline: Candidate, fitted: Sequence[Candidate]) -> Table:
    def own_figures(one: Candidate) -> list[str]:
        return [one.name, one.attribute_use, _cell(one.accuracy, percent), _cell(one.difference)]

    rows = [[*own_figures(baseline), "", ""]]
    for candidate in fitted:
        rows.append([*own_figures(candidate), _cell(candidate.accuracy_change), _cell(candidate.difference_change)])
    header = ["Candidate", "Uses the attribute", "Accuracy", "Gap, points", "Change in accuracy", "Change in gap"]
    caption = (
        "Changes are in points from the baseline, paired on the same people. Picking the best of many on these rows "
        "flatters it."
    )
    return Table(header, rows, caption, labels=2)


def _effects_table(fitted: Sequence[Candidate], favorable: str | None) -> Table:
    rows = []
    for candidate in fitted:
        for place, effect in enumerate(candidate.groups):
            name = candidate.name if place == 0 else ""
            rows.append([name, group_name(effect.group), _cell(effect.rate_change), _cell(effect.accuracy_change)])
    rate = "Favourable rate" if favorable else "Selection rate"
    header = ["Candidate", "Group", rate, "Accuracy"]
    return Table(header, rows[:PAGE_ROWS], "Changes from the baseline, in points.", labels=2)
