"""A gate's checks against their limits. A gap is drawn pair by pair, with the figures that its sentence gives."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from evenhand.govern.checks import LimitCheck
from evenhand.govern.contrasts import PairCheck
from evenhand.metrics.catalogue import title_of
from evenhand.metrics.table import by_name, group_name
from evenhand.parts import Estimate
from evenhand.report.blocks import Plot
from evenhand.report.phrasing import capital, times
from evenhand.report.plots import GREY, ORANGE, draw_intervals, label

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_PAIRS = 6


def check_name(check: LimitCheck) -> str:
    """A limit and its comparison."""
    return f"{capital(title_of(check.name))} by {by_name(check.by)}"


def scale_of(check: LimitCheck) -> int:
    """What turns a check's figures into those of its sentence."""
    return 100 if check.in_points else 1


def plotted(check: LimitCheck) -> list[tuple[str, Estimate]]:
    """The rows of a check's plot: the pair that its sentence names, and the other groups that did not pass."""
    if check.pair is None or check.estimators:
        return [("", times(check.estimate, scale_of(check)))]
    others = [one for one in check.groups if one.verdict != "pass"]
    others.sort(key=lambda one: one.verdict != "fail")
    pairs = [check.pair, *(one.pair for one in others if one.pair and one.pair != check.pair)]
    return [_row(check, pair) for pair in pairs[:_MOST_PAIRS]]


def _row(check: LimitCheck, pair: PairCheck) -> tuple[str, Estimate]:
    group, against = label(group_name(pair.group), 24), label(group_name(pair.against), 18)
    if check.bound.kind == "min_ratio":
        return f"{group} over {against}", pair.estimate
    side = pair.side or ("above" if (pair.estimate.value or 0) > 0 else "below")
    return f"{group} {side} {against}", times(pair.estimate, scale_of(check) * (1 if side == "above" else -1))


def limits_plot(checks: Sequence[LimitCheck]) -> Plot:
    """One panel for each check."""
    heights = [0.65 + 0.25 * len(plotted(check)) for check in checks]

    def draw(figure: "Figure") -> None:
        panels = figure.subplots(len(checks), 1, squeeze=False, height_ratios=[len(plotted(one)) for one in checks])
        for axes, check in zip(panels[:, 0], checks, strict=True):
            _draw_check(axes, check)

    caption = (
        "Each dot is the measured value and its bar its own interval. The dashed line is the limit, and the grey side "
        "breaks it. The verdict rests on the bound in the text, which can differ from the end of a bar."
    )
    return Plot(draw, caption, 0.2 + sum(heights))


def _draw_check(axes: "Axes", check: LimitCheck) -> None:
    bound, scale = check.bound, scale_of(check)
    names, estimates = zip(*plotted(check), strict=True)
    limit = scale * bound.value
    draw_intervals(axes, estimates)
    axes.axvline(limit, color=ORANGE, linestyle="--")
    always_shown = (0.6, 1.0) if bound.kind == "min_ratio" else (0.0, 0.0)
    left, right = axes.get_xlim()
    margin = 0.05 * (right - left)
    left = min(left - margin, always_shown[0])
    right = max(right + margin, always_shown[1])
    broken_from, broken_to = (left, limit) if bound.is_floor else (limit, right)
    axes.axvspan(broken_from, broken_to, color=GREY, alpha=0.15, linewidth=0)
    axes.set_xlim(left, right)
    axes.set_yticks(range(len(names)), names)
    axes.set_title(label(check_name(check), 44) + (", in points" if check.in_points else ""), loc="left")
