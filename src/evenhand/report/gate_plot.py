"""A gate's checks against their limits. A gap is drawn pair by pair, with the figures that its sentence gives."""

from collections.abc import Sequence

from evenhand.govern.checks import LimitCheck
from evenhand.govern.contrasts import PairCheck
from evenhand.metrics.catalogue import title_of
from evenhand.metrics.table import by_name
from evenhand.parts import Estimate
from evenhand.report.charts import DotPanel, Dots, Line, Unit
from evenhand.report.limit_words import standing_name
from evenhand.report.phrasing import capital, times
from evenhand.report.vocabulary import Vocabulary


def check_name(check: LimitCheck) -> str:
    """A limit and its comparison, by the names of its columns, for a workbook."""
    return f"{capital(title_of(check.name))} by {by_name(check.by)}"


def scale_of(check: LimitCheck) -> int:
    """What turns a check's figures into those of its sentence."""
    return 100 if check.in_points else 1


def plotted(check: LimitCheck, words: Vocabulary) -> list[tuple[str, Estimate]]:
    """The rows of a check's plot: the pair that its sentence names, and the other groups that did not pass."""
    if check.pair is None or check.estimators:
        return [("", times(check.estimate, scale_of(check)))]
    others = [one for one in check.groups if one.verdict != "pass"]
    others.sort(key=lambda one: one.verdict != "fail")
    pairs = [check.pair, *(one.pair for one in others if one.pair and one.pair != check.pair)]
    return [_row(check, pair, words) for pair in pairs]


def _row(check: LimitCheck, pair: PairCheck, words: Vocabulary) -> tuple[str, Estimate]:
    group, against = words.group(pair.group), words.group(pair.against)
    if check.bound.kind == "min_ratio":
        return f"{group} over {against}", pair.estimate
    side = pair.side or ("above" if (pair.estimate.value or 0) > 0 else "below")
    return f"{group} {side} {against}", times(pair.estimate, scale_of(check) * (1 if side == "above" else -1))


def limits_plot(checks: Sequence[LimitCheck], words: Vocabulary) -> Dots:
    """One panel for each check."""
    caption = (
        "Each dot is the measured value and its bar its own interval. The dashed line is the limit, and the shaded "
        "side breaks it. A verdict rests on a bound that can differ from the end of a bar. "
        "Groups that pass are drawn only where they have the strongest evidence of a gap."
    )
    return Dots([], [_panel(check, words) for check in checks], caption, names_title="Comparison")


def _panel(check: LimitCheck, words: Vocabulary) -> DotPanel:
    names, estimates = zip(*plotted(check, words), strict=True)
    title = f"{standing_name(check, words)}: {check.verdict}"
    limit = Line(check.bound.value, breaks="below" if check.bound.is_floor else "above")
    if check.in_points:
        shares = [times(estimate, 1 / scale_of(check)) for estimate in estimates]
        return DotPanel(title, shares, "points", [limit], names=names)
    unit: Unit = "ratio" if check.bound.kind == "min_ratio" else "number"
    return DotPanel(title, estimates, unit, [limit], names=names)
